"""Float sums: accurate at any length, and in one order under every schedule and on every target."""

import itertools
import pickle

import numpy as np
import pytest
from aot.linking import linked

import halide_c as hl

x, y, xi, yi = hl.vars("x y xi yi")
RANDOM = np.random.default_rng(0)


def in_order(terms, errors=False):
    """The sum along the last axis, one term after another."""
    total, lost = (np.zeros(terms.shape[:-1], terms.dtype) for _ in range(2))
    for term in np.moveaxis(terms, -1, 0):
        new = total + term
        taken = new - total
        lost, total = lost + ((total - (new - taken)) + (term - taken)), new
    return total + lost if errors else total


def tile_totals(grid, size, errors=False, kept=0):
    """The first axis is the fastest. The last `kept` axes are not summed."""
    rank, sides = grid.ndim - kept, []
    for extent in grid.shape[:rank]:
        sides.append(min(extent, size))
        size //= sides[-1]
    padding = [(0, -extent % side) for extent, side in zip(grid.shape, sides, strict=False)]
    grid = np.pad(grid, padding + [(0, 0)] * kept)
    split = [(extent // side, side) for extent, side in zip(grid.shape, sides, strict=False)]
    tiles = grid.reshape(*itertools.chain(*split), *grid.shape[rank:])
    tiles = np.moveaxis(tiles, range(2 * rank - 1, 0, -2), range(-rank, 0))
    return in_order(tiles.reshape(*tiles.shape[:-rank], -1), errors)


def as_the_manual_says(array):
    grid, everything = array.T, 1 << 62
    if array.size <= 256:
        return tile_totals(grid, everything).item()
    grid = grid.astype(np.promote_types(grid.dtype, np.float32))
    if array.size <= 16384:
        return array.dtype.type(
            tile_totals(tile_totals(tile_totals(grid, 32), 32), everything).item()
        )
    axis = next((d for d, extent in enumerate(grid.shape[:2]) if extent >= 16), None)
    if axis is None:
        grid = tile_totals(grid, 32)
    else:
        grid = np.moveaxis(grid, axis, -1)
        grid = np.pad(grid, [(0, 0)] * (grid.ndim - 1) + [(0, -grid.shape[-1] % 16)])
        grid = np.moveaxis(grid.reshape(*grid.shape[:-1], -1, 16), -2, axis)
        grid = in_order(tile_totals(grid, 32, kept=1))
    return array.dtype.type(tile_totals(tile_totals(grid, 128, True), everything, True).item())


def whole_sum(rank, dtype=np.float32, extents=None):
    image = hl.ImageParam(hl.Float(8 * np.dtype(dtype).itemsize), rank, "image")
    r = hl.RDom(image) if extents is None else hl.RDom([(0, extent) for extent in extents])
    total = hl.Func("total")
    total[()] = hl.sum(image[list(r)])
    return total, image


SHAPES = {
    1: [(0,), (256,), (257,), (1000,), (16384,), (16385,), (70001,), (5,)],
    2: [(16, 16), (17, 17), (90, 7), (3, 700), (131, 257), (9000, 3), (700, 40), (2, 9001), (4, 0)],
    3: [(64, 3, 3), (3, 3, 64), (70, 90, 3), (3, 70, 90), (2000, 3, 3), (2, 2, 2)],
}


@pytest.mark.parametrize("rank", SHAPES)
@pytest.mark.parametrize(
    ("target", "automatic"),
    [("host-reference", False), ("host", False), ("host", True), ("host-simulator", True)],
)
def test_the_order_depends_on_the_extents_alone(rank, target, automatic):
    total, image = whole_sum(rank)
    kernel = hl.jit(total, [image], target=target, autoschedule=automatic)
    for shape in SHAPES[rank]:
        array = RANDOM.normal(1, 5, shape).astype(np.float32)
        assert kernel(array, shape=()) == (as_the_manual_says(array) if array.size else 0), shape


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("shape", [(200,), (33, 31), (130, 141)])
def test_so_it_does_for_constant_extents_and_other_types(dtype, shape):
    array = RANDOM.normal(0, 1, shape).astype(dtype)
    total, image = whole_sum(len(shape), dtype, shape[::-1])
    for target in ("host", "host-reference"):
        assert hl.jit(total, [image], target=target)(array, shape=()) == as_the_manual_says(array)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_schedule_for_one_length_is_right_for_the_others(dtype):
    total, image = whole_sum(2, dtype)
    image.set_estimates([(0, 4000), (0, 3000)])
    pipeline = hl.Pipeline(total)
    assert "split_sum([4000, 3000])" in pipeline.apply_autoscheduler("host").schedule_source
    kernel = pickle.loads(pickle.dumps(hl.jit(pipeline, [image])))
    for shape in SHAPES[2][:-1]:
        array = RANDOM.normal(0, 1, shape).astype(dtype)
        assert kernel(array, shape=()) == as_the_manual_says(array), shape


@pytest.mark.parametrize("value", [1, 0.1])
def test_a_large_image_is_summed_accurately_and_in_parallel(value):
    total, image = whole_sum(2)
    array = np.full((6000, 8000), value, np.float32)
    kernel = hl.jit(total, [image])
    assert kernel(array, shape=()) == pytest.approx(array.size * float(array[0, 0]), rel=3e-7)
    assert "parallel" in kernel.source("schedule")


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan, 3e38])
def test_special_values_survive_a_long_sum(special):
    total, image = whole_sum(1)
    array = np.ones(100_000, np.float32)
    array[[7, 70_007]] = special
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(hl.jit(total, [image])(array, shape=()), array.sum())


def test_an_update_that_the_user_wrote_stays_a_loop():
    image, total = hl.ImageParam(hl.Float(32), 1), hl.Func("sum")
    total[()] += image[hl.RDom(image).x]
    array = RANDOM.random(20_000, np.float32)
    assert hl.jit(total, [image])(array, shape=()) == in_order(array)


def scheduled_products():
    def blocked(product, sums, scaled, k):
        product.tile(x, y, xi, yi, 8, 2).vectorize(xi).unroll(yi).parallel(y)
        sums.compute_at(product, x).vectorize(x).unroll(y)
        sums.update().split(k, k, hl.RVar("step"), 4).reorder(x, y, hl.RVar("step"), k)
        sums.update().vectorize(x).unroll(y).unroll(hl.RVar("step"))
        scaled.compute_at(sums, k)

    def at_root(product, sums, scaled, k):
        sums.compute_root().update().split(x, x, xi, 4).reorder(xi, k, x).vectorize(xi)
        sums.update().fuse(x, y, y).parallel(y)
        scaled.compute_at(sums, y)

    def fused_with_a_var(product, sums, scaled, k):
        sums.compute_root().update().fuse(k, x, hl.RVar("both"))
        scaled.compute_at(sums, y)

    def inside_vectors(product, sums, scaled, k):
        product.vectorize(x, 4)

    def on_a_gpu(product, sums, scaled, k):
        product.gpu_tile(x, y, xi, yi, 4, 2)

    return [blocked, at_root, fused_with_a_var, inside_vectors, on_a_gpu]


@pytest.mark.parametrize("schedule", scheduled_products())
def test_a_sum_keeps_its_schedule_and_its_order_when_it_is_long(schedule):
    a, b = hl.ImageParam(hl.Float(32), 2, "a"), hl.ImageParam(hl.Float(32), 2, "b")
    product, scaled = hl.funcs("product scaled")
    r = hl.RDom([(0, a.width())])
    r.where(r.x % 7 != 3)
    scaled[x, y] = b[x, y] * 2
    product[x, y] = hl.sum(a[r.x, y] * scaled[x, r.x])
    schedule(product, hl.Pipeline(product).get_func(1), scaled, r.x)
    target = "host-simulator" if "gpu" in schedule.__name__ else "host"
    kernel = hl.jit(product, [a, b], target=target)
    for length in (40, 301, 16400):
        left, right = RANDOM.random((3, length), np.float32), RANDOM.random((length, 9), np.float32)
        terms = left[:, None, :] * (right.T * 2) * (np.arange(length) % 7 != 3)
        wanted = [[as_the_manual_says(each) for each in row] for row in terms]
        np.testing.assert_array_equal(kernel(left, right, shape=(3, 9)), np.float32(wanted))


def test_split_sum_is_refused_for_any_other_stage():
    f = hl.Func("f")
    f[x] += hl.f32(hl.RDom([(0, 999)]).x)
    with pytest.raises(hl.ScheduleError, match=r"update of an hl\.sum of floats"):
        f.update().split_sum([999])


def test_code_compiled_ahead_of_time_has_the_same_order(tmp_path):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    r, total = hl.RDom(image), hl.Func("total")
    total[()] = hl.sum(image[r.x, r.y])
    library = linked(tmp_path, total, [image])
    for shape in [(3, 50), (40, 33), (900, 7), (5, 7000), (3000, 9)]:
        array, result = RANDOM.random(shape, np.float32), np.zeros((), np.float32)
        assert library.call("f", array, result) == 0
        assert result == as_the_manual_says(array)


def test_the_sums_in_a_gradient_are_accurate():
    image, table = hl.ImageParam(hl.Float(32), 2, "image"), hl.ImageParam(hl.Float(32), 1, "table")
    gain, r, loss = hl.Param(hl.Float(32), "gain", 1), hl.RDom(image), hl.Func("loss")
    pixel = image[r.x, r.y]
    loss[()] = hl.sum(
        gain * pixel + table[1] * pixel + table[hl.clamp(hl.i32(pixel), 0, 1)] * pixel
    )
    d = hl.propagate_adjoints(loss)
    tenths = np.full((2000, 3000), 0.1, np.float32)
    d_gain, d_table = hl.jit([d[gain], d[table]], [image, table, gain])(tenths, np.ones(2, "f"))
    np.testing.assert_allclose([d_gain, *d_table], tenths.sum(dtype=np.float64), rtol=1e-6)


@pytest.mark.parametrize("directive", ["atomic", "allow_race_conditions"])
def test_leave_to_reorder_costs_no_accuracy(directive):
    r = hl.RDom([(0, 5000), (0, 4000)])
    f = hl.lambda_func(hl.sum(hl.f32(r.x + r.y >= 0)))
    getattr(hl.Pipeline(f).get_func(0).compute_root().update(), directive)()
    assert f.realize()[()] == 20_000_000


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_a_shifted_tail_over_a_level_reads_nothing_before_the_terms(target):
    image, total = hl.ImageParam(hl.Float(32), 1, "image"), hl.Func("total")
    total[()] = hl.sum(image[hl.RDom(image).x])
    runs = hl.Pipeline(total).get_func(0).update(0).split_sum([1000])[0]
    copy = runs.in_().compute_root().vectorize(hl.Var("tile0"), 8)
    runs.compute_at(copy, hl.Var("tile0"))
    kernel = hl.jit(total, [image], target=target, autoschedule=False)
    assert kernel(np.arange(70, dtype=np.float32), shape=()) == 70 * 69 / 2


CHOSEN = {
    "below": lambda where, r: where(r < 5, r, 0),
    "between": lambda where, r: where((r > 3) & (r < 70), r, 5),
    "halved": lambda where, r: where(r < 100, r // 2, 0),
    "equal": lambda where, r: where(r == 7, r, 0),
}


@pytest.mark.parametrize("form", CHOSEN)
@pytest.mark.parametrize(("first", "count"), [(3, 257), (0, 512), (1, 20000)])
@pytest.mark.parametrize("way", ["automatic", "plain", "split", "simulated"])
def test_a_long_sum_needs_only_what_a_select_lets_it_read(form, first, count, way):
    image, r = hl.ImageParam(hl.Float(32), 1), hl.RDom([(first, count)])
    f = hl.Func("f")
    f[x] = hl.sum(image[CHOSEN[form](hl.select, r.x)])
    if way == "split":
        hl.Pipeline(f).get_func(0).update().split_sum([count])
    target = "host-simulator" if way == "simulated" else "host"
    kernel = hl.jit(f, [image], target=target, autoschedule=way == "automatic")
    places = CHOSEN[form](np.where, np.arange(first, first + count))
    values = np.arange(1, places.max() + 2, dtype=np.float32)
    assert kernel(values, shape=1) == values[places].sum()
    with pytest.raises(hl.BoundsError):
        kernel(values[:-1], shape=1)


def test_a_level_that_is_read_on_its_own_needs_just_its_tiles():
    image, r, total = hl.ImageParam(hl.Float(32), 1), hl.RDom([(0, 512)]), hl.Func("total")
    total[()] = hl.sum(image[r.x])
    runs = hl.Pipeline(total).get_func(0).update().split_sum([512])[0]
    kernel, values = hl.jit(hl.lambda_func(x, runs[x]), [image]), np.arange(512, dtype=np.float32)
    assert kernel(values[:64], shape=2).tolist() == [values[:32].sum(), values[32:64].sum()]
    with pytest.raises(hl.BoundsError):
        kernel(values, shape=17)
