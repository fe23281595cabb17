"""Where a producer is computed, how much of it, and how often."""

import numpy as np
import pytest
from lowered import (
    grid,
    noted,
    producer_and_consumer,
    run,
    statement,
    stencil_of_grid,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)
from numpy.testing import assert_array_equal

import halide_c as hl


# The output is 8x6, and each of its points reads a 2x3 box of the producer.
@pytest.mark.parametrize(
    ("schedule", "count"),
    [
        ("f", 8 * 6 * 2),
        ("f.compute_root()", 9 * 8),
        ("f.compute_at(g, y)", 6 * 9 * 3),
        ("f.compute_at(g, x)", 8 * 6 * 2 * 3),
        ("f.compute_at(g.tile(x, y, xo, yo, xi, yi, 4, 3), xo)", 4 * 5 * 5),
        ("f.compute_at(g, y).store_root()", 9 * 8),
        ("f.compute_at(g, x).store_root()", 9 * 8),
        ("f.compute_at(g, x).store_at(g, y)", 6 * 9 * 3),
        ("f.compute_at(g.split(y, yo, yi, 3).parallel(yo), yi).store_at(g, yo)", 2 * 9 * 5),
        ("f.compute_at(g, y).hoist_storage_root()", 6 * 9 * 3),
    ],
)
def test_how_many_points_of_the_producer_are_computed(schedule, count, printed):
    f, g = producer_and_consumer(prints=True)
    eval(schedule, {"f": f, "g": g, "x": x, "y": y, "xo": xo, "yo": yo, "xi": xi, "yi": yi})
    assert_array_equal(g.realize([8, 6]), stencil_of_grid(8, 6))
    assert len(printed()) == count


def test_the_loop_nest_shows_storage_production_and_use(nest):
    f, g = producer_and_consumer()
    g.split(y, yo, yi, 4)
    f.store_at(g, yo).compute_at(g, yi)
    assert nest(g) == (
        "produce g:\n"
        "  for yo:\n"
        "    store f:\n"
        "      for yi in [0, 3]:\n"
        "        produce f:\n"
        "          for y:\n"
        "            for x:\n"
        "              f(...) = ...\n"
        "        consume f:\n"
        "          for x:\n"
        "            g(...) = ...\n"
    )


def two_consumers():
    f, g, h, out = hl.funcs("f g h out")
    f[x] = noted(x, x)
    g[x] = f[x] * 10
    h[x] = f[x + 100] * 100
    out[x] = g[x] + h[x]
    return f.compute_root(), g, h, out


def test_a_clone_computes_only_what_its_own_consumer_needs(printed):
    f, _, h, out = two_consumers()
    assert_array_equal(out.realize([2]), [10000, 10110])
    assert len(printed()) == 102
    f.clone_in(h).compute_root()
    assert_array_equal(out.realize([2]), [10000, 10110])
    assert sorted(printed()) == [(0,), (1,), (100,), (101,)]


def test_a_wrapper_stages_a_copy_for_one_consumer(nest):
    f, g, _, out = two_consumers()
    f.in_(g).compute_at(out, x)
    assert "  for x:\n      produce f_in_g:" in nest(out)
    text = statement(out, shape=(8,))
    (store,) = (line for line in text.splitlines() if line.lstrip().startswith("out["))
    assert "f_in_g[" in store
    assert " f[" in store


@pytest.mark.parametrize("by_position", [False, True])
def test_a_stage_that_a_select_leaves_unused_is_skipped(by_position, printed):
    f, g, limit = hl.Func("f"), hl.Func("g"), hl.Param(hl.Int(32), "limit")
    f[x, y] = noted(x + 10 * y, x, y)
    g[x, y] = hl.select((y if by_position else 0) < limit, f[x, y], -1)
    f.compute_at(g, y)
    kernel = hl.jit(g, [limit])
    assert_array_equal(kernel(0, shape=(3, 2)), np.full((3, 2), -1))
    assert printed() == []
    rows = 1 if by_position else 3
    assert_array_equal(kernel(1, shape=(3, 2))[:rows], grid(2, rows))
    assert len(printed()) == 2 * rows


def siblings(first_row=0):
    f, g, out = hl.funcs("f g out")
    f[x, y] = noted(x, 0, y)
    g[x, y] = noted(10 * (y - first_row), 1, y)
    out[x, y] = f[x, y] + g[x, y + first_row]
    return f.compute_root(), g.compute_root(), out


def test_compute_with_interleaves_two_stages_down_to_the_loop_named(printed, nest):
    f, g, out = siblings()
    g.compute_with(f, y)
    assert_array_equal(out.realize([2, 2]), grid(2, 2))
    assert printed() == [(stage, row) for row in (0, 1) for stage in (0, 0, 1, 1)]
    assert "for y (with f):" in nest(out)


@pytest.mark.parametrize(
    ("alignment", "order"),
    [
        ("NoAlign", [(0, 0), (0, 1), (1, 1), (1, 2)]),
        ("AlignStart", [(0, 0), (1, 1), (0, 1), (1, 2)]),
        ("AlignEnd", [(0, 0), (1, 1), (0, 1), (1, 2)]),
    ],
)
def test_compute_with_lines_up_ranges_that_differ(alignment, order, printed):
    f, g, out = siblings(first_row=1)
    g.compute_with(f, y, getattr(hl.LoopAlignStrategy, alignment))
    assert_array_equal(out.realize([1, 2]), grid(1, 2))
    assert printed() == order


def test_an_unscheduled_reduction_inside_every_point_is_warned_of():
    image = hl.Buffer(np.random.default_rng(0).integers(0, 256, (9, 9), np.uint8))
    histogram, total, out = hl.funcs("histogram total out")
    r, bins = hl.RDom([(0, 9), (0, 9)]), hl.RDom([(0, 256)])
    histogram[x] = 0
    histogram[hl.i32(image[r.x, r.y])] += 1
    total[x] = 0
    total[bins] = total[bins - 1] + histogram[bins]
    out[x, y] = total[hl.i32(image[x, y])]
    with pytest.warns(RuntimeWarning) as caught:
        result = out.realize([9, 9])
    pixels = np.asarray(image)
    assert_array_equal(result, np.cumsum(np.bincount(pixels.ravel()))[pixels])
    assert any(f"{histogram.name()}.compute_root()" in str(each.message) for each in caught)
    histogram.compute_root()
    total.compute_root()
    assert_array_equal(run(out, 9, 9), result)


def gradients(offset):
    """Two Funcs that read a third, and one that reads them `offset` rows apart."""
    f, across, down, out = hl.funcs("f across down out")
    f[x, y] = noted(x * x + y * y, x, y)
    across[x, y] = f[x + 1, y] - f[x, y]
    down[x, y] = f[x, y + 1] - f[x, y]
    out[x, y] = across[x, y] + 10 * down[x, y + offset]
    down.compute_root().compute_with(across.compute_root(), x)
    return f.compute_at(across, y), out


@pytest.mark.parametrize(("slides", "count"), [(False, 4 * 2 * 6), (True, 5 * 6)])
def test_stages_that_share_a_loop_share_what_is_computed_in_it(slides, count, printed):
    f, out = gradients(0)
    if slides:
        f.store_root()
    assert_array_equal(out.realize([5, 4]), 2 * grid(5, 1) + 20 * np.arange(4)[:, None] + 11)
    assert len(printed()) == count


@pytest.mark.parametrize("offset", [-7, -1, 2])
def test_a_shared_producer_serves_each_stage_over_its_own_range(offset):
    f, out = gradients(offset)
    rows = np.arange(4)[:, None] + offset
    assert_array_equal(run(out, 5, 4), 2 * grid(5, 1) + 20 * rows + 11)
    f.store_root()
    assert_array_equal(run(out, 5, 4), 2 * grid(5, 1) + 20 * rows + 11)


def test_the_tails_of_one_stages_producer_do_not_spoil_anothers():
    """memoize has each stage that shares the loop compute f for itself."""
    f, above, below, out = hl.funcs("f above below out")
    f[x, y] = x
    f[x, y] += 10 * y
    above[x, y], below[x, y] = f[x, y], f[x, y + 1]
    out[x, y] = above[x, y] + hl.lambda_func(x, y, below[x, y]).compute_root().memoize()[x, y]
    below.compute_root().compute_with(above.compute_root(), y)
    f.compute_at(above, y).store_root().unroll(y, 4)
    assert_array_equal(run(out, 5, 6), 2 * grid(5, 6) + 10)


def test_the_folds_of_one_stages_producer_do_not_spoil_anothers():
    f, near, far = hl.funcs("f near far")
    f[x, y] = hl.lambda_func(x, y, x + 10 * y).compute_root().memoize()[x, y]
    near[x, y], far[x, y] = f[x, y] + f[x, y + 1], f[x, y + 2] + f[x, y + 3]
    far.compute_with(near, y)
    f.compute_at(near, y).store_root()
    results = hl.jit([near, far], [])(shape=(9, 5))
    assert_array_equal(results, [2 * grid(5, 9) + 10, 2 * grid(5, 9) + 50])


def test_a_window_that_slides_by_one_row_has_no_loop_in_the_interior():
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(np.ones((9, 40), np.int32)))
    rows = hl.Func("rows")
    rows[x, y] = edge[x - 1, y] + edge[x + 1, y]
    total = hl.lambda_func(x, y, rows[x, y - 1] + rows[x, y + 1]).vectorize(x, 8)
    rows.compute_at(total, x).store_root().vectorize(x, 8)
    assert_array_equal(run(total, 40, 9), np.full((9, 40), 4))
    assert statement(total, shape=(9, 40)).count("for rows.y") == 1
