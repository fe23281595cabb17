"""The directives that reshape one stage's loops, and what each tail strategy computes."""

import re

import numpy as np
import pytest
from lowered import Tail, grid, noted, run, statement, x, xi, xo, y, yi, yo
from numpy.testing import assert_array_equal

import halide_c as hl


def visit_order(schedule, printed):
    f = hl.Func("f")
    f[x, y] = noted(x + 10 * y, x, y)
    schedule(f)
    assert_array_equal(f.realize([4, 4]), grid(4, 4))
    return printed()


@pytest.mark.parametrize(
    ("schedule", "key"),
    [
        (lambda f: f, lambda i, j: (j, i)),
        (lambda f: f.reorder(y, x), lambda i, j: (i, j)),
        (lambda f: f.split(x, xo, xi, 2).reorder(xo, xi), lambda i, j: (j, i % 2, i // 2)),
        (lambda f: f.tile(x, y, xo, yo, xi, yi, 2, 2), lambda i, j: (j // 2, i // 2, j, i)),
        (lambda f: f.fuse(y, x, xo), lambda i, j: (i, j)),
        (
            lambda f: f.fuse(x, y, x).split(x, xo, xi, 3).reorder(xo, xi),
            lambda i, j: ((i + 4 * j) % 3, j, i),
        ),
    ],
    ids=["default", "reorder", "split", "tile", "fuse", "fuse and split"],
)
def test_points_are_visited_in_the_order_asked_for(schedule, key, printed):
    assert visit_order(schedule, printed) == sorted(np.ndindex(4, 4), key=lambda at: key(*at))


def test_each_kind_of_loop_reaches_the_loop_nest_and_the_statement(nest):
    f = hl.Func("f")
    f[x, y] = x + 10 * y
    f.tile(x, y, xo, yo, xi, yi, 8, 3).vectorize(xi).unroll(yi).parallel(yo).rename(xo, x)
    assert nest(f) == (
        "produce f:\n"
        "  parallel yo:\n"
        "    for x:\n"
        "      unrolled yi in [0, 2]:\n"
        "        vectorized xi in [0, 7]:\n"
        "          f(...) = ...\n"
    )
    text = statement(f, shape=(30, 64))
    assert re.findall(r"(for|parallel) f\.(\w+)", text)[:2] == [("parallel", "yo"), ("for", "x")]
    assert "f.yi" not in text
    assert text.count("..+8] =") % 3 == 0 < text.count("..+8] =")
    assert_array_equal(run(f, 19, 7), grid(19, 7))


@pytest.mark.parametrize(("width", "planes"), [(3, 3), (3, 7), (7, 3)])
def test_nested_vectors_read_nothing_for_planes_that_a_guard_leaves_out(width, planes):
    g, f, z = *hl.funcs("g f"), hl.Var("z")
    g[x, y, z] = 3 * x + z
    f[x, y, z] = g[z, y, z] + x
    g.compute_root()
    f.bound(z, 0, planes).vectorize(x, width).vectorize(z, planes + 1)
    result = np.asarray(f.realize([width, 1, planes], "host-simulator"))
    assert_array_equal(result[:, 0], np.add.outer(4 * np.arange(planes), np.arange(width)))


def test_nested_vectors_multiply_their_lanes():
    f = hl.Func("f")
    f[x, y] = x + 10 * y
    f.tile(x, y, xo, yo, xi, yi, 4, 2).vectorize(xi).vectorize(yi)
    assert re.search(r"int32x8|indexx8", statement(f, shape=(32, 32)))
    assert_array_equal(run(f, 9, 5), grid(9, 5))


@pytest.mark.parametrize(
    ("tail", "points"),
    [
        (Tail.RoundUp, range(12)),
        (Tail.GuardWithIf, range(10)),
        (Tail.Predicate, range(10)),
        (Tail.PredicateLoads, range(10)),
        (Tail.PredicateStores, range(10)),
        (Tail.ShiftInwards, [*range(8), 6, 7, 8, 9]),
        (Tail.ShiftInwardsAndBlend, [*range(8), 6, 7, 8, 9]),
        (Tail.RoundUpAndBlend, range(12)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_points_that_a_tail_strategy_computes(tail, points, printed):
    f, g = hl.funcs("f g")
    f[x] = noted(x * x, x)
    g[x] = f[x]
    f.compute_root().split(x, xo, xi, 4, tail)
    assert_array_equal(g.realize([10]), np.arange(10) ** 2)
    assert printed() == [(at,) for at in points]


UPDATE_TAILS = ["Auto", "GuardWithIf", "Predicate", "RoundUp"]
UPDATE_TAILS += ["RoundUpAndBlend", "ShiftInwardsAndBlend"]


@pytest.mark.parametrize("tail", UPDATE_TAILS)
def test_an_update_reaches_each_point_once(tail):
    f, g = hl.funcs("f g")
    f[x] = 10 * x
    f[x] += 3
    g[x] = f[x]
    f.compute_root().update().vectorize(x, 4, getattr(Tail, tail))
    for size in (3, 17):
        assert_array_equal(run(g, size), 10 * np.arange(size) + 3)


@pytest.mark.parametrize("inner", ["Auto", "GuardWithIf", "RoundUpAndBlend"])
@pytest.mark.parametrize("vectorized", [None, xo, yi], ids=["scalar", "outermost", "innermost"])
def test_an_update_that_is_split_twice_reaches_each_point_once(inner, vectorized):
    f, g = hl.funcs("f g")
    f[x] = 10 * x
    f[x] += 3
    g[x] = f[x]
    update = (
        f.compute_root().update().split(x, xo, xi, 5).split(xi, yo, yi, 3, getattr(Tail, inner))
    )
    if vectorized is not None:
        update.vectorize(vectorized, 3)
    assert_array_equal(run(g, 17), 10 * np.arange(17) + 3)


def test_lanes_that_overlap_in_a_blend_do_not_undo_each_other():
    f = hl.Func("f")
    f[x] = x
    f[x] += 1
    f.update().split(x, xo, xi, 4, Tail.ShiftInwardsAndBlend).vectorize(xo, 2)
    for size in (4, 6, 7):
        assert_array_equal(run(f, size), np.arange(size) + 1)


def test_a_blend_does_not_undo_points_that_an_outer_tail_moves_it_onto():
    f = hl.lambda_func(x, x + 1)
    f.split(x, xo, xi, 2).split(xo, yo, yi, 2, Tail.RoundUpAndBlend).vectorize(yi)
    assert_array_equal(run(f, 6), np.arange(6) + 1)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_sliding_region_that_is_split_twice_needs_no_more_input(factor):
    image, width, f, g = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), *hl.funcs("f g")
    f[x] = image[x]
    g[x] = f[x]
    g.split(x, x, xi, width).vectorize(xi, 2)
    f.store_at(g, x).compute_at(g, xi).split(x, xo, xi, factor).split(xo, yo, yi, 2)
    assert_array_equal(hl.jit(g, [image, width])(np.array([4, 5], np.int32), 1), [4, 5])


def test_a_region_whose_ends_move_apart_needs_no_more_input_for_being_split():
    image, f, g = hl.ImageParam(hl.Int(32), 1), hl.Func("f"), hl.Func("g")
    f[x] = image[x]
    g[x] = f[1] + f[x]
    f.compute_at(g.split(x, xo, xi, 2), xo).split(x, xo, xi, 1).split(xo, yo, yi, 2)
    for size in (3, 5):
        values = np.arange(size, dtype=np.int32)
        assert_array_equal(hl.jit(g, [image])(values), values + 1)


@pytest.mark.parametrize("size", [1, 5, 31, 33])
def test_default_tails_need_no_more_input_and_no_more_output(size):
    image, f, g = hl.ImageParam(hl.Int(32), 2), hl.Func("f"), hl.Func("g")
    f[x, y] = image[x, y] + image[x + 1, y]
    g[x, y] = f[x, y]
    g[x, y] += f[x, y + 1]
    f.compute_root().tile(x, y, xo, yo, xi, yi, 32, 4).vectorize(xi).unroll(yi)
    g.vectorize(x, 32).update().vectorize(x, 32)
    out = np.zeros((size, size), np.int32)
    hl.jit(g, [image])(grid(size + 1, size + 1), out=out)
    assert_array_equal(out, 4 * grid(size, size) + 22)


def test_a_default_tail_neither_prints_nor_fails_at_points_that_nobody_needs(printed):
    f, g, out = hl.funcs("f g out")
    f[x] = x + 1
    g[x] = 0
    g[x] += noted(hl.require(f[x] == x + 1, f[x]), x)
    out[x] = g[x]
    f.compute_root()
    g.compute_root().update().vectorize(x, 8)
    assert_array_equal(out.realize([3]), [1, 2, 3])
    assert printed() == [(0,), (1,), (2,)]


def test_a_tail_may_test_a_predicate_on_points_that_were_never_computed():
    f, g, out = hl.funcs("f g out")
    r = hl.RDom([(0, 3)])
    f[x] = x
    r.where(f[x + r] % 2 == 1)
    g[x] += r + 1
    out[x] = g[x]
    f.compute_root()
    g.compute_root().update().vectorize(x, 4, Tail.RoundUp)
    assert_array_equal(run(out, 3), [2, 4, 2])


@pytest.mark.parametrize("order", [(x, y), (y, x)], ids=["x inside", "y inside"])
def test_fusing_loops_whose_lengths_vary_needs_no_more_input(order):
    image, f, g = hl.ImageParam(hl.Int(32), 2), hl.Func("f"), hl.Func("g")
    f[x, y] = image[x, y]
    g[x, y] = f[2, y] + f[x, y + 1]
    f.compute_at(g, x).fuse(*order, xo)
    result = hl.jit(g, [image])(grid(5, 4), shape=(3, 5))
    assert_array_equal(result, grid(5, 4)[:3, 2:3] + grid(5, 4)[1:])


def test_each_value_of_a_tuple_is_stored_interleaved():
    f = hl.Func("f")
    f[x, y] = (x + 10 * y, hl.f32(x - y))
    f[x, y] = (hl.i32(f[x, y][1]), hl.f32(f[x, y][0]))
    for stage in (f, f.update()):
        stage.split(x, xo, xi, 2).unroll(xi).vectorize(xo, 8)
    text = statement(f, shape=(2, 64))
    assert len(re.findall(r"f\.0\[.* \.\.\+16\], f\.1\[.* \.\.\+16\] =", text)) == 2
    first, second = f.realize([64, 2])
    assert_array_equal(first, np.arange(64) - np.arange(2)[:, None])
    assert_array_equal(second, grid(64, 2))


def test_bound_makes_an_extent_constant_and_is_checked(nest):
    f = hl.Func("f")
    f[x, y] = x + 10 * y
    f.bound(x, 0, 3).unroll(x)
    assert "unrolled x in [0, 2]" in nest(f)
    assert_array_equal(run(f, 3, 2), grid(3, 2))
    with pytest.raises(hl.BoundsError, match=r"bounded to \[0, 2\] in x, but \[0, 3\]"):
        f.realize([4, 2])


@pytest.mark.parametrize(
    ("directive", "first", "last"),
    [
        (lambda f: f, 3, 7),
        (lambda f: f.bound(x, -1, 12), -1, 10),
        (lambda f: f.bound_extent(x, 7), 3, 9),
        (lambda f: f.align_bounds(x, 4), 0, 7),
        (lambda f: f.align_bounds(x, 4, 1), 1, 8),
        (lambda f: f.align_extent(x, 4), 3, 10),
    ],
    ids=["none", "bound", "bound_extent", "align_bounds", "with a remainder", "align_extent"],
)
def test_the_region_that_is_computed(directive, first, last, printed):
    f, g = hl.funcs("f g")
    f[x] = noted(2 * x, x)
    g[x] = f[x + 3]
    directive(f.compute_root())
    assert_array_equal(g.realize([5]), [6, 8, 10, 12, 14])
    assert printed() == [(at,) for at in range(first, last + 1)]


def loops_over_x(f, image):
    """The body of each loop over x."""
    text = statement(f, np.zeros(100, np.int32), inputs=[image])
    return re.findall(r"for f\.x .*\{\n([^}]*)\}", text)


def three_point_sum():
    image, f = hl.ImageParam(hl.Int(32), 1, "image"), hl.Func("f")
    edge = hl.BoundaryConditions.repeat_edge(image)
    f[x] = edge[x - 1] + edge[x] + edge[x + 1]
    return f, image


def test_a_boundary_condition_stays_out_of_the_interior_unless_partition_is_never():
    assert any("min(" not in body for body in loops_over_x(*three_point_sum()))
    f, image = three_point_sum()
    (body,) = loops_over_x(f.partition(x, hl.Partition.Never), image)
    assert "min(" in body


@pytest.mark.parametrize("mark", [hl.likely, hl.Expr], ids=["likely", "unmarked"])
def test_likely_says_which_arm_gets_a_loop_of_its_own(mark):
    image, f = hl.ImageParam(hl.Int(32), 1, "image"), hl.Func("f")
    f[x] = hl.select(x < 7, -1, mark(image[x] * 2))
    assert any("select" not in body for body in loops_over_x(f, image)) == (mark is hl.likely)
    assert_array_equal(hl.jit(f, [image])(np.ones(9, np.int32)), [-1] * 7 + [2, 2])


def test_specialize_chooses_loops_for_each_call(printed):
    f, mode = hl.Func("f"), hl.Param(hl.Int(32), "mode")
    f[x, y] = noted(x + 10 * y, x, y)
    f.specialize(mode == 1).reorder(y, x)
    f.specialize(mode == 2)
    f.specialize_fail("The mode is 1 or 2.")
    kernel = hl.jit(f, [mode])
    for value, second in [(1, (0, 1)), (2, (1, 0))]:
        assert_array_equal(kernel(value, shape=(2, 2)), grid(2, 2))
        assert printed()[1] == second
    with pytest.raises(hl.HalideError, match="The mode is 1 or 2"):
        kernel(3, shape=(2, 2))


def test_a_specialization_is_simplified_by_its_condition():
    image, f, scale = hl.ImageParam(hl.Int(32), 1), hl.Func("f"), hl.Param(hl.Int(32), "scale")
    f[x] = image[x] * scale
    f.specialize(scale == 1)
    text = statement(f, np.zeros(9, np.int32), 1, inputs=[image, scale])
    stores = re.findall(r"f\[.*\] = (.*)", text)
    assert ["scale" in value for value in stores] == [False, True]


def test_prefetch_asks_for_a_later_iterations_lines():
    image, f = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("f")
    f[x, y] = image[x, y] + 1
    kernel = hl.jit(f.prefetch(image, y, y, 2), [image])
    assert_array_equal(kernel(grid(40, 9)), grid(40, 9) + 1)
    assert re.search(r"prefetch image\S*\[.*stride\.1 \* 2", kernel.source("stmt"))
    assert re.search("prefetch|prfm", kernel.source("asm"))


def test_a_prefetch_with_nothing_to_fetch_is_a_warning():
    f, g = hl.funcs("f g")
    f[x, y] = x + 10 * y
    g[x, y] = f[x, y]
    with pytest.warns(RuntimeWarning, match="nothing to prefetch"):
        assert_array_equal(g.prefetch(f, y, y, 1).realize([3, 2]), grid(3, 2))


def test_a_prefetch_leaves_alone_what_another_reader_has_inlined():
    counts, ahead = hl.lambda_func(x, y, x), hl.Func()
    counts[x, y] += 10 * y
    ahead[x, y] = counts[x, y]
    f = hl.lambda_func(x, y, ahead[x, y] + counts[x, y])
    ahead.compute_at(f, x).store_root().async_().prefetch(counts, y, y, 1)
    with pytest.warns(RuntimeWarning, match="nothing to prefetch"):
        assert_array_equal(f.realize([3, 2]), [[0, 2, 4], [20, 22, 24]])
