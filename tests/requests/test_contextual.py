"""Random numbers, undef, scatter and gather, and evaluate."""

import subprocess
import sys

import numpy as np
import pytest

import halide_c as hl

x, y = hl.vars("x y")
everywhere = pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])


def test_random_numbers_are_halides():
    program = """import halide_c as hl, numpy as np
x, y = hl.vars("x y")
for point, make in ((x, hl.random_uint), ((x, y), hl.random_float), (x, lambda: hl.random_int(7))):
    f = hl.Func()
    f[point] = make()
    print(*np.ravel(f.realize([3, 1][: f.dimensions()])))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    unsigned, real, signed = (list(map(float, line.split())) for line in output.splitlines())
    assert unsigned == [1506744128, 1769903622, 4114726240]
    assert real == pytest.approx([0.00067556, 0.54325294, 0.5704682], abs=1e-7)
    assert signed == [-1292506070, 1374964284, 1829051764]


def test_random_floats_are_uniform_and_depend_on_the_seed_but_not_the_schedule():
    seed, f = hl.Param(hl.Int(32), "seed", 1), hl.Func()
    same = hl.random_float(seed)
    f[x, y] = (same, same, hl.random_float(seed))
    first, again, other = map(np.array, f.realize([100, 100], "host-reference"))
    assert (first == again).all()
    assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.05
    assert np.histogram(first, 10, (0, 1))[0] == pytest.approx(np.full(10, 1000), abs=150)
    f.vectorize(x, 8).parallel(y)
    assert (np.array(f.realize([100, 100])[0]) == first).all()
    seed.set(2)
    assert (np.array(f.realize([100, 100])[0]) != first).mean() > 0.99


@everywhere
def test_random_numbers_vary_over_a_domain_and_its_predicate(target):
    r, heads = hl.RDom([(0, 1000)]), hl.Func()
    r.where(hl.random_float() < 0.5)
    heads[x] = (0, 0.0)
    heads[x] = (heads[x][0] + 1, heads[x][1] + hl.random_float() + 0 * r)
    count, total = map(np.array, heads.realize([4], target))
    assert count == pytest.approx([500] * 4, abs=80)
    assert total == pytest.approx([250] * 4, abs=60)
    assert len(set(total)) == 4


@everywhere
def test_undef_updates_an_output_in_place(target):
    f, r = hl.Func(), hl.RDom([(1, 7)])
    f[x] = hl.undef(hl.Int(32))
    f[r] += f[r - 1]
    data = np.arange(8, dtype=">i4")
    f.realize(dst=data, target=target)
    assert list(data) == list(np.cumsum(range(8)))


@everywhere
def test_what_is_computed_from_undef_is_not_stored(target):
    f, nothing = hl.Func(), hl.undef(hl.Int(32))
    f[x] = (hl.select(x % 2 == 0, x, nothing) + 1, nothing * 2)
    f[x] = (nothing, hl.select(x < 3, nothing, hl.select(x < 7, f[x][0], nothing)))
    f.vectorize(x, 4)
    a, b = np.full(9, -1, np.int32), np.full(9, -2, np.int32)
    f.realize([a, b], target)
    assert list(a) == [1, -1, 3, -1, 5, -1, 7, -1, 9]
    assert list(b) == [-2, -2, -2, -1, 5, -1, 7, -2, -2]


@everywhere
def test_a_sorting_network_swaps_with_scatter_and_gather(target):
    data = np.random.default_rng(1).integers(0, 99, (4, 19), np.int32)
    f = hl.Func()
    f[x, y] = hl.Buffer(data)[x, y]
    for a, b in ((0, 1), (2, 3), (0, 2), (1, 3), (1, 2)):
        f[x, hl.scatter([a, b])] = hl.gather([hl.min(f[x, a], f[x, b]), hl.max(f[x, a], f[x, b])])
        f.update(f.num_update_definitions() - 1).vectorize(x, 4)
    assert (np.array(f.realize([19, 4], target)) == np.sort(data, axis=0)).all()


@everywhere
def test_gather_reads_everything_before_it_stores_and_the_last_store_wins(target):
    f, g, r = hl.Func(), hl.Func(), hl.RDom([(0, 3)])
    f[x] = 10 * x
    f[hl.scatter([r, 6 - r])] = f[hl.gather([6 - r, r])]
    f[hl.scatter([0, 0])] = hl.gather([1, f[0] + 1])
    g[x] = f[x] + hl.gather([1000, 0])
    f.compute_root()
    assert list(np.array(g.realize([3], target))) == [61, 50, 40]


def define(left, right):
    f = hl.Func()
    f[x] = 0
    f[left] = right(f)
    return f


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: hl.random_float(0.5), "int32 seed"),
        (lambda: hl.random_int(hl.u8(1)), "int32 or uint32 seed"),
        (lambda: hl.RDom([(0, hl.random_int())]), "only"),
        (lambda: hl.gather([]), "at least one"),
        (lambda: hl.gather([hl.u8(x), hl.f32(x)]), "one type"),
        (lambda: define(hl.scatter([0, 1]), lambda f: hl.gather([0, 1, 2])), "same length"),
        (lambda: define(hl.undef(hl.Int(32)), lambda f: 0), "not a coordinate"),
        (lambda: hl.evaluate(x + 1), "Var x"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(hl.HalideError, match=message):
        mistake()


def test_a_scatter_is_not_taken_for_independent_or_associative():
    r = hl.RDom([(0, 8)])
    where = r + hl.scatter([0, 1])
    with pytest.raises(hl.ScheduleError):
        define(where, lambda f: f[where] + 1).update().parallel(r)
    with pytest.raises(hl.ScheduleError):
        define(where, lambda f: f[where] + 1).update().rfactor(r, y)


def test_evaluate_gives_python_numbers():
    p = hl.Param(hl.Int(32), "p", 4)
    values = hl.evaluate((p * 2, hl.f64(0.1), hl.u8(3) > 2))
    assert values == (8, 0.1, True)
    assert list(map(type, values)) == [int, float, bool]
    assert hl.evaluate_may_gpu(hl.sum(hl.RDom([(0, 5)]).x)) == 10


def test_tiles_that_keep_old_values_do_not_overlap():
    f, data = (
        hl.lambda_func(x, hl.select(x % 2 == 0, x, hl.undef(hl.Int(32)))),
        np.full(20, -1, "i4"),
    )
    f.gpu_tile(x, y, 8).realize(dst=data, target="host-simulator")
    assert list(data) == [-1 if i % 2 else i for i in range(20)]


def test_undef_and_gather_are_scheduled_automatically():
    f = hl.Func()
    f[x, y] = hl.undef(hl.Int(32))
    f[x, hl.scatter([0, 1])] = f[x, hl.gather([1, 0])]
    data = np.arange(3000, dtype=np.int32).reshape(3, -1)
    assert (hl.jit(f)(out=data.copy()) == data[[1, 0, 2]]).all()
