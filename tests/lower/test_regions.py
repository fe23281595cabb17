"""How much input a pipeline needs, what it sees beyond the edge, and pipelines of many stages."""

import numpy as np
import pytest
from lowered import Tail, grid, run, statement, x, xi, xo, y, yi
from numpy.testing import assert_array_equal

import halide_c as hl

Edge = hl.BoundaryConditions


def zero_exterior(source):
    return Edge.constant_exterior(source, 0)


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(
    ("condition", "values", "radius", "expected"),
    [
        (Edge.repeat_image, [1, 2, 4, 8], 1, [11, 7, 14, 13]),
        (Edge.repeat_edge, [1, 2, 4, 8], 1, [4, 7, 14, 20]),
        (Edge.mirror_interior, [1, 2, 4, 8], 1, [5, 7, 14, 16]),
        (Edge.mirror_image, [1, 2, 4, 8], 2, [10, 16, 23, 26]),
        (zero_exterior, [1, 2, 4, 8], 1, [3, 7, 14, 12]),
        (Edge.repeat_image, [1, 10], 3, [43, 34]),
        (Edge.repeat_edge, [1, 10], 3, [34, 43]),
    ],
)
def test_sums_across_the_edge(condition, values, radius, expected, lanes):
    source, f = condition(hl.Buffer(np.array(values, np.int32))), hl.Func()
    f[x] = sum(source[x + offset] for offset in range(-radius, radius + 1))
    assert_array_equal(run(f.vectorize(x, lanes), len(values)), expected)


def test_both_arms_of_a_select_count_and_the_clamp_that_is_suggested_works():
    first, second = (hl.Buffer(np.array(values, np.int32)) for values in ([1, 2, 3], [8, 9]))
    with pytest.raises(hl.BoundsError, match=r"Both arms of a select.*hl\.clamp\(x, 0, [12]\)"):
        hl.lambda_func(x, hl.select(x < 3, first[x], second[x - 3])).realize([5])
    joined = hl.select(x < 3, first[hl.clamp(x, 0, 2)], second[hl.clamp(x - 3, 0, 1)])
    assert_array_equal(run(hl.lambda_func(x, joined), 5), [1, 2, 3, 8, 9])


@pytest.mark.parametrize("lanes", [1, 4])
def test_division_by_a_coordinate_is_euclidean_and_never_traps(lanes):
    least = np.iinfo(np.int32).min
    assert_array_equal(
        run(hl.lambda_func(x, 60 // (x - 2)).vectorize(x, lanes), 5), [-30, -60, 0, 60, 30]
    )
    assert_array_equal(
        run(hl.lambda_func(x, least // (x - 1)).vectorize(x, lanes), 3), [least, 0, least]
    )


@pytest.mark.parametrize("shift", [1, hl.Param(hl.Int(32), "shift", 1)], ids=["number", "param"])
def test_integer_arithmetic_beneath_a_float_coordinate_is_bounded(shift):
    table = hl.Buffer(np.int32([10, 20, 30, 40]))
    f = hl.lambda_func(x, table[hl.i32((2 * x + shift) * 0.3)])
    assert_array_equal(run(f, 7), [10, 10, 20, 30, 30, 40, 40])


@pytest.mark.parametrize(
    ("coordinate", "model"),
    [
        (lambda: hl.f32(x >> 1), lambda x: x >> 1),
        (lambda: (x + hl.Buffer(np.ones(10, bool))[x]) * 0.5, lambda x: (x + 1) * 0.5),
        (lambda: hl.f32(x << 1), lambda x: x << 1),
        (lambda: x >> (1 - x % 2), lambda x: x >> (1 - x % 2)),
        (lambda: hl.i64(x) >> 1, lambda x: x >> 1),
        (lambda: ~x + 10, lambda x: ~x + 10),
        (lambda: hl.f32(hl.abs(x - 12)), lambda x: abs(x - 12)),
        (lambda: hl.abs(x + 2.5), lambda x: x + 2.5),
        (lambda: hl.absd(x + 2, 6), lambda x: abs(x - 4)),
        (lambda: hl.halving_add(x, 3), lambda x: (x + 3) // 2),
        (lambda: hl.log(x + 1) * 3, lambda x: np.log(x + 1) * 3),
        (lambda: hl.exp(x * 0.3 + 1), lambda x: np.exp(x * 0.3 + 1)),
    ],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_coordinate_needs_only_the_elements_that_it_reaches(coordinate, model, is_nested):
    reached = model(np.arange(10)).astype(np.int32)
    table = hl.Buffer(np.arange(reached.min(), reached.max() + 1, dtype=np.int32))
    table.set_min([int(reached.min())])
    f = hl.lambda_func(x, table[hl.i32(coordinate())])
    g = hl.lambda_func(x, f[x])
    if is_nested:
        f.compute_at(g.split(x, y, x, 5, hl.TailStrategy.GuardWithIf), x)
    assert_array_equal(run(g, 10), reached)


@pytest.mark.parametrize("factor", [3, 1103515245])
def test_a_hash_beneath_a_float_coordinate_wraps(factor):
    table = hl.lambda_func(x, 7 * x)
    f = hl.lambda_func(x, table[hl.i32((x * factor - 5) * 2.0**-28)])
    table.compute_at(f.split(x, y, x, 4).vectorize(x), x)
    wrapped = np.arange(8, dtype=np.int32) * np.int32(factor) - np.int32(5)
    assert_array_equal(run(f, 8), 7 * (np.float32(wrapped) * 2.0**-28).astype(np.int32))


def test_a_shift_by_an_rvar_is_a_bounded_coordinate():
    f, r = hl.lambda_func(x, 0), hl.RDom([(0, 3)])
    f[1 << r.x] = r.x + 1
    assert_array_equal(run(f, 5), [0, 1, 2, 0, 3])


def test_a_stored_func_bounds_one_side_of_a_coordinate():
    table, limited = hl.Buffer(np.int32([5, 6, 7])), hl.lambda_func(x, hl.min(x - 1, 2))
    f = hl.lambda_func(x, table[hl.max(limited.compute_root()[x], 0)])
    assert_array_equal(run(f, 5), [5, 5, 6, 7, 7])


def test_gathers_of_gathers_compile_in_linear_time():
    values = np.arange(256, dtype=np.uint8)[::-1] // 3
    table, ours, theirs = hl.Buffer(values), hl.u8(x), np.arange(8, dtype=np.uint8)
    for _ in range(40):
        ours, theirs = table[ours] + table[ours + 1], values[theirs] + values[theirs + 1]
    assert_array_equal(run(hl.lambda_func(x, ours).vectorize(x, 4), 8), theirs)


def test_a_clamped_hash_and_a_param_make_a_bounded_float_coordinate():
    data, shift = hl.Buffer(np.int32([1, -5, 70])), hl.Param(hl.Int(32), "shift", 2)
    place = hl.clamp(data[x] ^ 3, 0, 4) + shift
    table = hl.Buffer(np.int32([5, 6, 7, 8]))
    assert_array_equal(run(hl.lambda_func(x, table[hl.i32(place * 0.5)]), 3), [7, 6, 8])


def test_a_fused_loop_that_a_tail_leaves_empty_reads_nothing():
    data, (outer, inner, fused, step) = hl.Buffer(np.int32([7])), hl.vars("outer inner fused step")
    first = hl.lambda_func(x, data[x])
    second = hl.lambda_func(x, y, first[x])
    last = hl.lambda_func(x, y, second[x, y])
    last.split(x, x, outer, 2).split(outer, outer, inner, 1).vectorize(inner, 2)
    second.compute_at(last, inner).fuse(x, y, fused).split(fused, fused, step, 1)
    first.compute_at(second, fused)
    assert_array_equal(run(last, 1, 1), [[7]])


def test_a_fused_tile_of_varying_width_needs_no_more_input():
    data, fused = hl.Buffer(np.arange(9, dtype=np.int32).reshape(3, 3)), hl.Var()
    counted = hl.lambda_func(x, y, 1)
    counted[x, y] += data[x, y]
    tile = hl.lambda_func(x, y, counted[x, y])
    diagonal = hl.lambda_func(x, tile[x, x]).unroll(x, 2)
    tile.compute_at(diagonal, x).fuse(x, y, fused)
    counted.update().unroll(x, 2)
    assert_array_equal(run(diagonal, 3), [1, 5, 9])


def test_a_random_float_is_a_bounded_coordinate():
    table = hl.Buffer(np.int32([5, 6, 7]))
    assert set(run(hl.lambda_func(x, table[hl.i32(hl.random_float() * 3)]), 100)) == {5, 6, 7}


@pytest.mark.parametrize("directive", ["bound_extent", "align_extent"])
def test_a_window_does_not_keep_what_its_producer_was_not_computed_for(directive):
    first = hl.lambda_func(x, y, 10 * y + 1)
    second = hl.lambda_func(x, y, first[0, y])
    last, row = hl.lambda_func(x, y, second[0, y]), hl.Var()
    last.split(y, y, row, 2).bound(x, 0, 1)
    first.compute_at(last, row)
    getattr(second.compute_at(last, x).store_at(last, y), directive)(y, 2)
    assert_array_equal(run(last, 1, 4), [[1], [11], [21], [31]])


@pytest.mark.parametrize("directive", ["bound_extent", "align_extent"])
def test_nor_does_a_window_inside_another(directive):
    first = hl.lambda_func(y, y * y + 1)
    second = hl.lambda_func(y, first[y] * 3)
    third = hl.lambda_func(y, second[y] + second[y + 1])
    last = hl.lambda_func(y, third[y] + third[y + 1])
    first.compute_at(last, y)
    getattr(second.compute_at(third, y).store_root(), directive)(y, 3)
    third.compute_at(last, y).store_root()
    expected = np.convolve(3 * (np.arange(9) ** 2 + 1), [1, 2, 1], "valid")
    assert_array_equal(run(last, 7), expected)


def test_a_window_inside_another_relies_on_no_iteration_that_skipped_it():
    first = hl.lambda_func(y, y * y)
    second = hl.lambda_func(y, hl.select(y % 3 == 0, first[y] + first[y + 1], 1))
    last = hl.lambda_func(y, second[y] + second[y + 1])
    first.compute_at(second, y).store_root()
    second.compute_at(last, y).store_root()
    rows = np.arange(9)
    expected = np.where(rows % 3 == 0, rows**2 + (rows + 1) ** 2, 1)
    assert_array_equal(run(last, 8), expected[:-1] + expected[1:])


def test_a_clamped_read_is_accepted_however_loosely_its_loops_are_bounded():
    squares = np.arange(23, dtype=np.int32) ** 2
    first = hl.lambda_func(x, y, hl.Buffer(squares)[hl.clamp(2 * y + 2, 0, 22)])
    second = hl.lambda_func(x, y, first[x, hl.min(y + 1, 4)] + first[x, hl.min(y, 4)])
    last = hl.lambda_func(x, y, second[x, y + 1] + second[x, y - 2])
    second.compute_at(last, y).store_root().vectorize(x, 4, hl.TailStrategy.RoundUp)
    first.compute_at(second, y).store_root().align_extent(y, 3)
    rows = np.arange(7)[:, None]
    reads = [np.clip(2 * np.minimum(rows + i, 4) + 2, 0, 22) for i in (2, 1, -1, -2)]
    assert_array_equal(run(last, 1, 7), squares[reads].sum(axis=0))


def test_an_index_from_data_must_be_provably_bounded():
    table = hl.Buffer(np.arange(256, dtype=np.int32) * 2)
    data = hl.Buffer(np.array([3, 1000, -5], np.int32))
    with pytest.raises(hl.BoundsError, match=r"could be anything.*hl\.clamp"):
        hl.lambda_func(x, table[data[x]]).realize([3])
    assert_array_equal(run(hl.lambda_func(x, table[hl.u8(data[x])]), 3), [6, 464, 502])
    assert_array_equal(run(hl.lambda_func(x, table[data[x] % 7]), 3), [6, 12, 4])


def test_the_values_of_a_func_bound_an_index_even_in_a_tail():
    table, slot, f, out = hl.Buffer(np.array([5, 6, 7], np.int32)), *hl.funcs("slot f out")
    slot[x] = x % 3
    f[x] = table[slot[x]]
    out[x] = f[x]
    slot.compute_root()
    f.compute_root().vectorize(x, 8, hl.TailStrategy.RoundUp)
    assert_array_equal(run(out, 4), [5, 6, 7, 5])


def chain(length, step):
    image = last = hl.ImageParam(hl.Int(32), 1)
    for _ in range(length):
        f = hl.Func()
        f[x] = step(last)
        last = f.compute_root()
    return last, image


def test_a_thousand_root_stages_each_add_one():
    out, image = chain(1000, lambda before: before[x] + 1)
    assert_array_equal(hl.jit(out, [image])(np.arange(50, dtype=np.int32)), np.arange(1000, 1050))


def test_the_statement_for_a_chain_of_stencils_grows_in_step_with_it():
    def size(length):
        out, image = chain(length, lambda before: before[x] + before[x + 1])
        return len(statement(out, np.zeros(600, np.int32), inputs=[image], shape=(50,)))

    assert size(400) < 12 * size(40)


def test_inlined_stencils_of_stencils_do_not_grow_exponentially():
    last = hl.lambda_func(x, y, hl.u32(x * x + y))
    expected = np.add.outer(np.arange(20), np.arange(20) ** 2).astype(np.uint32)
    for _ in range(16):
        last = hl.lambda_func(x, y, last[x, y] + last[x + 1, y] + last[x, y + 1])
        expected = expected[:-1, :-1] + expected[:-1, 1:] + expected[1:, :-1]
    assert_array_equal(last.realize([4, 4]), expected)


@pytest.mark.parametrize("first", [0, 2**30], ids=["narrow", "wide"])
def test_the_input_that_a_query_asks_for_is_enough(first):
    image, f = hl.ImageParam(hl.Int(32), 1), hl.Func()
    f[x] = hl.select(x + 1 == x, image[x - 5], image[x])
    out = hl.Buffer(np.zeros(3, np.int32))
    out.set_min([first])
    f.infer_input_bounds(out)
    image.get().fill(7)
    f.realize(out)
    assert_array_equal(out, [7, 7, 7])


def test_an_index_from_data_wraps_even_where_it_also_depends_on_a_coordinate():
    table, data = hl.Buffer(np.arange(4, dtype=np.int32)), hl.ImageParam(hl.Int(32), 1)
    f = hl.lambda_func(x, table[hl.clamp(hl.i32(hl.f32(data[x]) * x) + 3, 0, 3)])
    values = np.array([7, -2, 2**30], np.int32)
    assert_array_equal(hl.jit(f, [data], autoschedule=False)(values), [3, 1, 0])


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (lambda data: -(2**31) - hl.i32(hl.u8(data)), [0, 3, 3]),
        (lambda data: hl.i32(hl.u8(data)) << 30, [0, 3, 0]),
        (lambda data: hl.select(x < 2, 1, data) * (x - 3), [0, 0, 0]),
    ],
    ids=["difference", "shift", "select"],
)
def test_arithmetic_on_data_wraps_before_it_is_clamped(index, expected):
    table, data = hl.Buffer(np.arange(4, dtype=np.int32)), hl.Buffer(np.array([0, 1, 2], np.int32))
    assert_array_equal(run(hl.lambda_func(x, table[hl.clamp(index(data[x]), 0, 3)]), 3), expected)


def test_data_times_a_param_wraps_before_it_is_clamped():
    table, data = hl.Buffer(np.arange(4, dtype=np.int32)), hl.Buffer(np.array([0, 1, 2], np.uint8))
    gain = hl.Param(hl.Int(32), "gain", 2**30)
    f = hl.lambda_func(x, table[hl.clamp(hl.i32(data[x]) * gain, 0, 3)])
    assert_array_equal(run(f, 3), [0, 3, 0])


def test_a_fused_loop_over_a_moving_range_needs_no_more_input():
    image, t, u = hl.ImageParam(hl.Int(32), 2), hl.Var(), hl.Var()
    copy = hl.lambda_func(x, y, image[x, y])
    column = hl.lambda_func(x, y, copy[0, y])
    out = hl.lambda_func(x, y, column[0, y]).fuse(x, y, t).vectorize(t, 2)
    copy.compute_at(column.compute_at(out, t).fuse(x, y, u), u)
    image.set(np.array([[4], [5], [6]], np.int32))
    assert_array_equal(run(out, 1, 3), [[4], [5], [6]])


def test_one_coordinate_that_wraps_leaves_another_bounded():
    x = hl.Var("x")
    table, step = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32), "step")
    small = hl.i32(hl.u8(table[x]))
    wrapped = hl.clamp(hl.i32(hl.u16(table[x])) * step * 9000, 0, 4)
    kernel = hl.jit(hl.lambda_func(x, table[small + step - 1] + table[wrapped]), [table, step])
    assert kernel(np.arange(300, dtype=np.int32), 4, shape=(3,)).tolist() == [3, 8, 9]


def test_data_in_some_arms_of_a_clamped_select_needs_only_what_the_clamp_allows():
    image, table = hl.ImageParam(hl.Float(32), 1), hl.Func("table")
    table[x, y] = hl.select(y - 1 <= y, hl.f32(x), image[x])
    table[0, y] = 5.0
    index = hl.mux((x + 1) % 4, [hl.i32(table[0, 1]), hl.i32(table[x + 5, 1]), 2, 3])
    image.set(np.zeros(9, np.float32))
    assert_array_equal(run(hl.lambda_func(x, table[hl.clamp(index, 1, 8), 1]), 4), [5, 2, 3, 5])


def test_a_bound_past_int32_holds_in_vector_lanes():
    squares, halved = hl.lambda_func(x, x * x), hl.Func("halved")
    squares[0] = 7
    shift = hl.Param(hl.Int(32), "shift", 2)
    halved[x] = squares[hl.clamp(hl.i32(hl.i64(x - 3) >> 1), -9, 20)] + squares[shift]
    halved[0] = 1
    out = hl.lambda_func(x, halved[2 * x + shift]).vectorize(x, 8)
    assert_array_equal(run(out, 8), [5, 11, 5, 8, 13, 20, 29, 40])


def test_a_predicate_still_bounds_the_input_after_an_uneven_rfactor():
    image, r, total = hl.ImageParam(hl.Int(32), 1), hl.RDom([(0, 3)]), hl.Func("total")
    outer, inner = hl.RVar("outer"), hl.RVar("inner")
    r.where(r.x == x)
    total[x] += image[r.x]
    total.update().split(r.x, outer, inner, 2).rfactor(inner, y)
    image.set(np.array([6], np.int32))
    assert_array_equal(run(total, 1), [6])


def test_one_point_that_is_split_twice_needs_one_point_of_a_repeated_image():
    u, v = hl.vars("u v")
    doubled = hl.lambda_func(x, hl.Buffer(np.int32([5]))[x - 2] * 2)
    f = hl.lambda_func(x, doubled[(x + 2) % 7])
    f.compute_root().split(x, x, u, 8).split(u, u, v, 2)
    doubled.compute_at(f, v)
    assert_array_equal(run(hl.lambda_func(x, f[0] + x), 2), [10, 11])


def test_loops_that_are_split_and_fused_within_a_tile_need_no_more_input():
    u, a, b, c, d, fused = hl.vars("u a b c d fused")
    image = hl.Buffer(np.int32([1, 2, 3]))
    copied = hl.lambda_func(x, image[x])
    g = hl.lambda_func(x, copied[x] * 2)
    f = hl.lambda_func(x, g[x] + 1).compute_root().split(x, x, u, 2)
    g.compute_at(f, x).split(x, x, d, 1).split(x, a, b, 3).split(b, b, c, 1).fuse(b, a, fused)
    copied.compute_at(g, c)
    assert_array_equal(run(hl.lambda_func(x, f[x] + f[2]), 3), [10, 12, 14])


@pytest.mark.parametrize("directive", ["unroll", "vectorize"])
def test_fused_loops_within_a_tile_stay_bounded_for_an_output_smaller_than_it(directive):
    xi, yi, fused = hl.vars("xi yi fused")
    g = hl.lambda_func(x, y, x + 10 * y)
    f = hl.lambda_func(x, y, g[x, y] + g[x + 1, y]).tile(x, y, xi, yi, 4, 4)
    getattr(g.compute_at(f, x).fuse(x, y, fused), directive)(fused)
    assert_array_equal(run(f, 3, 2), [[1, 3, 5], [21, 23, 25]])


def test_a_tangle_of_fused_loops_needs_no_more_input():
    a, b, c, d, e, xi, fused = hl.vars("a b c d e xi fused")
    image = hl.Buffer(np.int32([[1, 2, 3]]))
    copied = hl.lambda_func(x, y, image[x, y])
    g = hl.lambda_func(x, y, copied[x, y] * 2)
    f = hl.lambda_func(x, y, g[x, y] + 1).split(y, y, a, 1).tile(x, a, xi, b, 2, 1)
    f.reorder(xi, a, y, x, b).fuse(xi, a, fused).tile(fused, y, c, d, 2, 1)
    g.compute_at(f, fused).split(x, x, xi, 3).fuse(x, y, fused).tile(xi, fused, d, e, 1, 1)
    copied.compute_at(g, e)
    assert_array_equal(run(f, 3, 1), [[3, 5, 7]])


@pytest.mark.parametrize("addressing", ["repeat", "mirrored_repeat"])
@pytest.mark.parametrize("filtering", ["linear", "cubic"])
def test_a_repeating_sample_computed_at_each_point_stays_within_its_bounds(addressing, filtering):
    image, sampler = hl.ImageParam(hl.Float(32), 1), hl.Sampler(addressing, filtering, False)
    g = hl.lambda_func(x, hl.sample(image, sampler, [(x - 1) * 0.5 + 3.5], bounds=[(0, 16)]))
    f = hl.lambda_func(x, g[x] + 1)
    image.set(hl.Buffer(np.arange(16, dtype=np.float32)))
    wanted = run(f, 80)
    g.compute_at(f, x)
    assert_array_equal(run(f, 80), wanted)
    image.reset()
    f.infer_input_bounds([80])
    assert (image.get().dim(0).min(), image.get().dim(0).extent()) == (0, 16)


def test_a_clamp_that_one_point_does_not_need_still_bounds_the_input():
    image = hl.Buffer(np.arange(16, dtype=np.float32))
    image.set_min([-2])
    sampler = hl.Sampler("mirrored_repeat", "nearest", False)
    g = hl.lambda_func(x, hl.sample(image, sampler, [(x - 1) * 0.5 + 3.5], bounds=[(-2, 16)]))
    f = hl.lambda_func(x, g[x] + 1)
    wanted = run(f, 80)
    g.compute_at(f, x)
    assert_array_equal(run(f, 80), wanted)


@pytest.mark.parametrize("kind", ["load", "param", "constant", "quotient"])
@pytest.mark.parametrize(
    "clip", [lambda v: hl.clamp(hl.i32(v), 0, 3), lambda v: hl.min(v, hl.cast(v.type(), 3))]
)
def test_a_bound_past_int32_is_not_computed_in_vector_lanes(kind, clip):
    twos = hl.Buffer(np.full(8, 2, np.uint32))
    large = hl.Param(hl.UInt(32), "large", 4_000_000_000)
    value = {
        "load": hl.select(x < 4, hl.u32(0), twos[x]),
        "param": hl.select(x < 4, hl.u32(0), hl.min(twos[x], large)),
        "constant": hl.select(x < 4, hl.i64(0), hl.clamp(hl.i64(twos[x]), 0, hl.i64(1 << 32))),
        "quotient": hl.select(x < 4, hl.u32(0), twos[x] / hl.u32(hl.clamp(x - 6, 1, 2))),
    }[kind]
    squares = hl.lambda_func(x, x * x + 1)
    squares[0] = 7
    out = hl.lambda_func(x, squares[hl.i32(clip(value))]).vectorize(x, 8)
    assert_array_equal(run(out, 8), [7, 7, 7, 7, 5, 5, 5, 5])


@pytest.mark.parametrize("level", ["x", "y", "yi"])
def test_a_rotation_by_a_param_bounds_what_each_tile_needs(level):
    image, sine = hl.ImageParam(hl.Int(32), 2, "image"), hl.Param(hl.Float(32), "sine")
    edge, turned = hl.BoundaryConditions.repeat_edge(image), hl.Func("turned")
    turned[x, y] = edge[hl.i32(hl.floor(x + sine * y)) + 1, hl.i32(hl.floor(y - sine * x)) + 1]
    edge.compute_at(turned.tile(x, y, xi, yi, 8, 8), hl.Var(level))
    pixels, (rows, columns) = grid(30, 20), np.indices((20, 30))
    down = (np.floor(rows - columns / 4).astype(int) + 1).clip(0, 19)
    across = (np.floor(columns + rows / 4).astype(int) + 1).clip(0, 29)
    result = hl.jit(turned, [image, sine])(pixels, 0.25, shape=(20, 30))
    np.testing.assert_array_equal(result, pixels[down, across])


@pytest.mark.parametrize("tail", [Tail.RoundUp, Tail.ShiftInwards])
def test_a_tail_of_fused_loops_strays_no_further_than_its_factor(tail):
    image, (f, g) = hl.ImageParam(hl.Int(32), 2), hl.funcs("f g")
    f[x, y] = image[x, y] + 1
    g[x, y] = f[x, y]
    g.tile(x, y, xi, yi, 16, 16, Tail.GuardWithIf)
    f.compute_at(g, x).fuse(x, y, xo).vectorize(xo, 8, tail)
    g.infer_input_bounds([33, 35])
    rows, pixels = image.get().dim(1), np.asarray(image.get())
    assert rows.extent() <= 35 + 2 * 7
    pixels[...] = 4
    assert (run(g, 33, 35) == 5).all()


@pytest.mark.parametrize("mask", [lambda v: v & -4, lambda v: v | 3])
def test_a_mask_of_a_guarded_coordinate_keeps_its_bounds(mask):
    f, g = hl.funcs("f g")
    f[x] = 3 * x
    g[x] = f[mask(x)] + f[x]
    g.split(x, xo, xi, 2, Tail.GuardWithIf)
    f.compute_at(g, xi)
    assert "21474836" not in statement(g, shape=9)
    assert_array_equal(run(g, 9), 3 * (mask(np.arange(9)) + np.arange(9)))


def test_a_guard_on_a_split_by_a_param_adds_no_limit_on_its_other_side():
    n, (f, g, h) = hl.Param(hl.Int(32), "n", 1), hl.funcs("f g h")
    a, b, c, d = hl.vars("a b c d")
    f[x, y] = x + y
    g[x] = f[x, x]
    h[x] = g[x]
    h.vectorize(x, 3)
    g.compute_at(h, x).split(x, xo, xi, n, Tail.RoundUp).fuse(xo, xi, a).split(a, a, b, 1)
    g.vectorize(b, 2)
    branch = f.compute_at(g, b).specialize(n < 0)
    branch.split(x, xo, xi, n, Tail.GuardWithIf).tile(xi, xo, a, b, c, d, 1, 2)
    assert_array_equal(h.realize([6]), 2 * np.arange(6))
