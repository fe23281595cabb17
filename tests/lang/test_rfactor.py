"""rfactor keeps an integer reduction's result exactly, ties and all, or refuses."""

import numpy as np
import pytest

import halide_c as hl

x, xi, u, v = hl.vars("x xi u v")
ro, ri, rf = hl.RVar("ro"), hl.RVar("ri"), hl.RVar("rf")
DATA = np.random.default_rng(3).integers(1, 9, (5, 7)).astype(np.uint8)
POINTS = [(i, j) for j in range(5) for i in range(7) if (i + j) % 5]

# Each factors the update of a Func of x over a 7 by 5 domain whose mins are 2 and -1.
IN_ORDER = {
    "outer": lambda s, r: s.rfactor(r.y, u),
    "both": lambda s, r: s.rfactor([(r.x, u), (r.y, v)]),
    "split outer": lambda s, r: s.split(r.y, ro, ri, 2).rfactor(ro, u),
    "fused": lambda s, r: s.fuse(r.x, r.y, rf).split(rf, ro, ri, 4).rfactor(ro, u),
    "split var": lambda s, r: s.split(x, x, xi, 2).rfactor(r.y, u),
}
OUT_OF_ORDER = {
    "inner": lambda s, r: s.rfactor(r.x, u),
    "split inner": lambda s, r: s.split(r.x, ro, ri, 4).rfactor(ri, u),
}
FACTORINGS = IN_ORDER | OUT_OF_ORDER


def choose(condition, new, old):
    if isinstance(condition, bool):
        return new if condition else old
    return hl.select(condition, new, old)


# The starting values, and a step that works on Exprs and on Python's integers alike.
FOLDS = {
    "tuple": (
        (5, 1, 7, 0),
        lambda f, e, i, j: (f[0] - e + i, (e % 2 + 1) * f[1], f[2] ^ e, e | f[3]),
    ),
    "min": ((99,), lambda f, e, i, j: (choose(e * i < f[0], e * i, f[0]),)),
    "complex": ((1, 1), lambda f, e, i, j: (f[0] * 1 - f[1] * (e % 2), f[1] * 1 + (e % 2) * f[0])),
    "argmax": ((0, -9, -9), lambda f, e, i, j: choose(e > f[0], (e, i, j), tuple(f))),
    "argmin tied at the start": (
        (1, 50, 50),
        lambda f, e, i, j: choose(f[0] <= e, tuple(f), (e, i, j)),
    ),
    "last argmin": ((99, 0, 0), lambda f, e, i, j: choose(e <= f[0], (e, i, j), tuple(f))),
}


def reduction(start, step):
    r = hl.RDom([(2, 7), (-1, 5)])
    r.where((r.x + r.y - 1) % 5 != 0)
    f = hl.Func()
    f[x] = start
    old = [f[x][i] for i in range(len(start))] if len(start) > 1 else [f[x]]
    f[x] = tuple(step(old, hl.i32(hl.Buffer(DATA)[r.x - 2, r.y + 1]) + x, r.x, r.y))
    return f, r


def results(f, size, target):
    buffers = f.realize([size], target=target)
    return np.array([np.asarray(b) for b in (buffers if f.outputs() > 1 else [buffers])]).T.tolist()


def folded(start, step, offset):
    for i, j in POINTS:
        start = step(start, int(DATA[j, i]) + offset, i + 2, j - 1)
    return list(start)


@pytest.mark.parametrize("factoring", FACTORINGS)
@pytest.mark.parametrize("fold", FOLDS)
def test_the_result_is_that_of_the_plain_loop(fold, factoring):
    f, r = reduction(*FOLDS[fold])
    if fold == "last argmin" and factoring in OUT_OF_ORDER:
        with pytest.raises(hl.ScheduleError, match="not commutative"):
            FACTORINGS[factoring](f.update(), r)
    else:
        FACTORINGS[factoring](f.update(), r).compute_root()
    expected = [folded(*FOLDS[fold], offset) for offset in range(3)]
    assert results(f, 3, "host-reference") == expected
    assert results(f, 3, "host-simulator") == expected


@pytest.mark.parametrize(
    "step",
    [
        lambda f, e, i, j: (e - f[0], f[1]),
        lambda f, e, i, j: (f[0] * 2 + e, f[1]),
        lambda f, e, i, j: (f[0] + f[0] + e, f[1]),
        lambda f, e, i, j: (f[0] + e, f[1] + f[0]),
        lambda f, e, i, j: (e, f[1]),
        lambda f, e, i, j: (hl.saturating_add(f[0], e), f[1]),
        lambda f, e, i, j: (hl.i32(hl.i8(f[0] + e)), f[1]),
        lambda f, e, i, j: (hl.max(f[0], e), hl.select(e < f[0], i, f[1])),
        lambda f, e, i, j: (hl.min(f[0], e), hl.select(e + 1 < f[0], i, f[1])),
        lambda f, e, i, j: (hl.select(e < f[0], e + 1, f[0]), f[1]),
    ],
)
def test_what_is_not_associative_is_refused(step):
    f, r = reduction((0, 0), step)
    with pytest.raises(hl.ScheduleError, match="not known to be associative"):
        f.update().rfactor(r.y, u)


@pytest.mark.parametrize(("cast", "scale"), [(hl.u8, 1), (hl.u8, 4), (hl.u64, 1), (hl.u64, 2**58)])
def test_unsigned_saturating_sums(cast, scale):
    r = hl.RDom(hl.Buffer(DATA))
    f = hl.Func()
    f[x] = cast(0)
    f[x] = hl.saturating_add(f[x], cast(hl.Buffer(DATA)[r.x, r.y]) * scale)
    f.update().rfactor(r.x, u)
    greatest = 2 ** f.type().bits() - 1
    assert results(f, 1, "host") == [[min(int(DATA.sum()) * scale, greatest)]]


def test_a_histogram_by_parallel_rows():
    image = hl.Buffer(DATA)
    r = hl.RDom(image)
    f = hl.Func()
    f[image[r.x, r.y]] += 1
    f.update().rfactor(r.y, u).compute_root().update().parallel(u)
    np.testing.assert_array_equal(f.realize([256]), np.bincount(DATA.ravel(), minlength=256))


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_part_that_finds_nothing_wins_no_tie(is_mirrored, times):
    """A depth buffer, in which one pixel is never drawn and one is drawn only at the far plane."""
    depths, places = np.uint8([[9, 255, 4], [9, 5, 6]]), np.int32([[0, 1, 3], [0, 3, 3]])
    r = hl.RDom([(0, 3), (0, 2)])
    depth, at = hl.Buffer(depths)[r.x, r.y], hl.clamp(hl.Buffer(places)[r.x, r.y], 0, 3)
    f = hl.Func()
    f[x] = (hl.u8(255), 7)
    new, old = (depth, 100 + r.x + 10 * r.y), (f[at][0], f[at][1])
    f[at] = (
        hl.select(old[0] < depth, old, new) if is_mirrored else hl.select(depth <= old[0], new, old)
    )
    rows = f.update().rfactor(r.y, u)
    if times == 2:
        rows.update().rfactor(r.x, v)
    for target in ("host-reference", "host"):
        assert results(f, 4, target) == [[9, 110], [255, 101], [255, 7], [4, 102]]


def test_ties_with_an_undefined_start_cannot_be_reordered():
    f, r = reduction((hl.undef(hl.Int(32)), 50, 50), FOLDS["argmax"][1])
    with pytest.raises(hl.ScheduleError, match="not commutative"):
        f.update().rfactor(r.x, u)


def test_a_sum_of_any_length_factored_twice_into_vectors_and_threads():
    values = hl.ImageParam(hl.Int(32), 1)
    r = hl.RDom(values)
    f = hl.Func()
    f[()] += values[r]
    rows = f.update().split(r.x, ro, ri, 64).rfactor(ro, u)
    rows.compute_root().update().parallel(u)
    lanes = rows.update().split(ri, ro, ri, 8).rfactor(ri, v)
    lanes.compute_at(rows, u).vectorize(v).update().reorder(v, ro).vectorize(v)
    total = hl.jit(f, [values])
    for size in (0, 1, 63, 64, 1000):
        assert total(np.arange(size, dtype=np.int32), shape=()) == size * (size - 1) // 2


@pytest.mark.parametrize(
    ("factor", "reason"),
    [
        (lambda s, r: s.rfactor(r.y, x), "x must be a Var that it does not use"),
        (lambda s, r: s.rfactor([(r.x, u), (r.y, u)]), "u must be a Var that it does not use"),
        (lambda s, r: s.rfactor([(r.x, u), (r.x, v)]), "named once"),
        (lambda s, r: s.rfactor(ro, u), "no such loop"),
        (lambda s, r: s.fuse(r.y, x, rf).rfactor(r.x, u), "fused with a Var"),
    ],
)
def test_wrong_variables_are_refused(factor, reason):
    f, r = reduction(*FOLDS["min"])
    with pytest.raises(hl.ScheduleError, match=reason):
        factor(f.update(), r)
    assert results(f, 1, "host-reference") == [folded(*FOLDS["min"], 0)]
