"""What a call needs of its buffers comes from the definitions, whatever the schedule."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x, y, xo, xi = map(hl.Var, ("x", "y", "xo", "xi"))
P = np.arange(32, dtype=np.int32) * 3 + 1
X = np.arange(32)

SCHEDULES = {
    "plain": lambda f, g: None,
    "stored": lambda f, g: g.compute_root(),
    "vectors": lambda f, g: (f.vectorize(x, 8), g.compute_root().vectorize(x, 16)),
    "wide vectors": lambda f, g: f.vectorize(x, 64),
    "tiles": lambda f, g: (f.split(x, xo, xi, 5), g.compute_at(f, xo).unroll(x, 3)),
    "sliding": lambda f, g: g.store_root().compute_at(f, x),
    "aligned": lambda f, g: g.compute_root().align_bounds(x, 64, 5),
    "bounded": lambda f, g: g.compute_root().bound(x, -10, 100),
    "automatic": lambda f, g: None,
}

# It overflows, so a pipeline that reads here gets the variant in which values wrap.
HASH = hl.clamp(hl.i32(hl.f32(x * 1103515245)), 0, 31)
HASHED = np.clip((X * np.int64(1103515245)).astype(np.int32), 0, 31)

COORDINATES = {
    "remainder": (x - x % 4, X - X % 4),
    "select": (hl.select(x > 0, x - 1, 0), np.maximum(X - 1, 0)),
    "related terms": (x + hl.min(31 - x, 3), np.minimum(X + 3, 31)),
    "two conditions": (hl.select((x >= 2) & (x < 30), x + 2, x), X + 2 * ((X >= 2) & (X < 30))),
    "neighbour": (x ^ 1, X ^ 1),
    "butterfly": ((31 - x) ^ 5, (31 - X) ^ 5),
    "radius": (hl.i32(hl.sqrt((x - 9) * (x - 9))), abs(X - 9)),
    "float radius": (hl.i32(hl.sqrt((x - 9.0) * (x - 9.0))), abs(X - 9)),
    "large product": (hl.clamp(hl.i32(hl.f32(x * 100000)), 0, 31), np.where(X, 31, 0)),
    "larger product": (hl.clamp(hl.i32(hl.f32(x * 300000)), 0, 31), np.where(X, 31, 0)),
}


def kernel_for(coordinate, schedule, *inputs):
    p = hl.ImageParam(hl.Int(32), 1, "p")
    g = hl.lambda_func(x, p[x] + 1)
    f = hl.lambda_func(x, g[coordinate])
    SCHEDULES[schedule](f, g)
    return f, p, hl.jit(f, [p, *inputs], autoschedule=schedule == "automatic")


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("name", COORDINATES)
def test_every_schedule_needs_the_same_input(name, schedule):
    coordinate, read = COORDINATES[name]
    f, p, kernel = kernel_for(coordinate, schedule)
    enough = P[: read.max() + 1]
    assert_array_equal(kernel(enough, shape=32), P[read] + 1)
    with pytest.raises(hl.BoundsError, match="The input p"):
        kernel(enough[:-1], shape=32)
    f.infer_input_bounds([32])
    assert (p.get().dim(0).min(), p.get().dim(0).max()) == (read.min(), read.max())


SMALL_COORDINATES = {
    "magnitude": (hl.i32(hl.f32(hl.abs(x * 2 - 9))) + 2, abs(X * 2 - 9) + 2),
    "magnitude of a sum": (hl.i32(hl.f32(hl.abs(x - 3))), abs(X - 3)),
    "shift": (hl.i32(hl.floor((x << 1) * 0.25)) * -9 + 40, X // 2 * -9 + 40),
    "minimum": (hl.min(hl.i32(hl.f32(x * 2)) + 2, 9) * 2, np.minimum(X * 2 + 2, 9) * 2),
    "set bits": ((x | 3) * 2 - 9, (X | 3) * 2 - 9),
    "cleared bits": ((x - 7 & ~3) + 2, (X - 7 & ~3) + 2),
    "two variables": ((x ^ x // 2 - 3) * 2, (X ^ X // 2 - 3) * 2),
    "distance": ((hl.i32(hl.absd(x - 1, 3)) & -4) + 2, (abs(X - 4) & -4) + 2),
    "unsigned": (hl.i32(hl.u32(x) * 2 + 1) - 9, X * 2 - 8),
}


@pytest.mark.parametrize("has_hash", [False, True])
@pytest.mark.parametrize("schedule", ["plain", "stored", "vectors", "tiles", "automatic"])
@pytest.mark.parametrize("name", SMALL_COORDINATES)
def test_small_arithmetic_is_not_taken_to_overflow(name, schedule, has_hash):
    coordinate, read = SMALL_COORDINATES[name]
    p = hl.ImageParam(hl.Int(32), 1, "p")
    g = hl.lambda_func(x, hl.BoundaryConditions.repeat_edge(p)[x])
    value, expected = g[coordinate], P[np.clip(read, 0, 31)]
    if has_hash:
        value += p[HASH]
        expected += P[HASHED]
    f = hl.lambda_func(x, value)
    SCHEDULES[schedule](f, g)
    assert_array_equal(hl.jit(f, [p], autoschedule=schedule == "automatic")(P, shape=32), expected)


@pytest.mark.parametrize("schedule", ["plain", "stored", "vectors", "tiles", "automatic"])
@pytest.mark.parametrize("name", SMALL_COORDINATES)
def test_a_func_that_is_read_at_bounded_data_has_bounded_reads(name, schedule):
    coordinate, read = SMALL_COORDINATES[name]
    p, q = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1)
    g = hl.lambda_func(x, p[coordinate])
    f = hl.lambda_func(x, g[x + hl.clamp(q[x], 0, 1)])
    SCHEDULES[schedule](f, g)
    first, count = needs_of(f, p, [31])
    assert count < 1000
    ramp = hl.Buffer(np.arange(first, first + count, dtype=np.int32)).translated(0, first)
    kernel = hl.jit(f, [p, q], autoschedule=schedule == "automatic")
    assert_array_equal(kernel(ramp, P % 4 - 1, shape=31), read[(X + (P % 4 > 1))[:31]])


@pytest.mark.parametrize("schedule", ["plain", "stored", "vectors", "automatic"])
def test_an_offset_from_one_element_is_looked_at_before_the_run(schedule):
    q = hl.ImageParam(hl.Int(32), 1, "q")
    kernel = kernel_for(x // 2 + q[0], schedule, q)[2]
    for offset in (3, 16, 0):
        assert_array_equal(kernel(P, np.int32([offset]), shape=32), P[X // 2 + offset] + 1)
    assert "produce" in kernel.source("stmt", P, np.int32([1]), shape=32)
    for offset in (17, -1, 2**31 - 1):
        with pytest.raises(hl.BoundsError):
            kernel(P, np.int32([offset]), shape=32)


@pytest.mark.parametrize("schedule", ["plain", "stored", "vectors", "automatic"])
def test_an_int64_clamp_bounds_a_coordinate(schedule):
    data, n = hl.ImageParam(hl.Int(64), 1), hl.Param(hl.Int(64))
    kernel = kernel_for(hl.i32(hl.clamp(data[x], 0, n)), schedule, data, n)[2]
    values = np.int64([-(2**40), 5, 2**40, 31, 2**32 + 1])
    assert_array_equal(kernel(P, values, 31, shape=5), P[np.clip(values, 0, 31)] + 1)
    with pytest.raises(hl.BoundsError):
        kernel(P, values, 32, shape=5)


@pytest.mark.parametrize("autoschedule", [False, True])
def test_a_where_pads_a_sum_with_zeros(autoschedule):
    p, r, f = hl.ImageParam(hl.Int(32), 1), hl.RDom([(-1, 3)]), hl.Func()
    r.where((x + r >= 0) & (x + r < 32))
    f[x] += p[x + r]
    assert_array_equal(
        hl.jit(f, [p], autoschedule=autoschedule)(P), np.convolve(P, [1] * 3, "same")
    )


def test_a_diagonal_needs_only_what_is_on_it():
    p = hl.ImageParam(hl.Int(32), 1)
    g = hl.lambda_func(x, y, p[x - y]).compute_root()
    assert_array_equal(hl.jit(hl.lambda_func(x, g[x, x]), [p])(P[:1], shape=9), [1] * 9)


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_arm_that_a_constant_coordinate_rules_out_is_not_needed(is_stored):
    p = hl.ImageParam(hl.Int(32), 2)
    g = hl.lambda_func(x, y, hl.select(y == 1, 255, p[x, y]))
    if is_stored:
        g.compute_root()
    f = hl.lambda_func(x, g[x, 0] + g[x, 1])
    assert_array_equal(hl.jit(f, [p])(P[None], shape=32), P + 255)


def test_a_mirror_works_on_an_axis_of_over_a_billion():
    n = 1_200_000_000
    ramp, offset = hl.lambda_func(x, x), hl.Param(hl.Int(32))
    for condition, edge in (("mirror_image", 1), ("mirror_interior", 0)):
        mirrored = getattr(hl.BoundaryConditions, condition)(ramp, [(0, n)])
        kernel = hl.jit(hl.lambda_func(x, mirrored[x + offset]), [offset])
        assert kernel(-3, shape=4).tolist() == [3 - edge, 2 - edge, 1 - edge, 0]
        assert kernel(n - 1, shape=3).tolist() == [n - 1, n - 2 + edge, n - 3 + edge]


def test_a_requirement_fixes_an_extent_for_unrolling():
    p = hl.ImageParam(hl.Int(32), 1)
    f = hl.lambda_func(x, p[x] * 2).unroll(x)
    pipeline = hl.Pipeline(f)
    pipeline.add_requirement(f.output_buffer().width() == 4)
    kernel = hl.jit(pipeline, [p])
    assert_array_equal(kernel(P[:4]), P[:4] * 2)
    with pytest.raises(hl.ParamError):
        kernel(P[:5])


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_input_that_nothing_needs_may_be_empty(is_stored):
    p, q, n = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32))
    g, f, r = hl.lambda_func(x, y, hl.select(y == 0, p[x], q[x])), hl.Func(), hl.RDom([(0, n)])
    f[x] = g[x, 0]
    f[x] += q[x + r]
    if is_stored:
        g.compute_root()
    kernel = hl.jit(f, [p, q, n], autoschedule=False)
    assert_array_equal(kernel(P, P[:0], 0, shape=32), P)
    with pytest.raises(hl.BoundsError):
        kernel(P, P[:0], 1, shape=32)


def test_an_update_whose_predicate_is_false_needs_nothing():
    p, yes, r, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Bool()), hl.RDom([(0, 32)]), hl.Func()
    r.where(yes)
    f[()] += p[r]
    kernel = hl.jit(f, [p, yes])
    assert (kernel(P[:2], False), kernel(P, True)) == (0, P.sum())
    with pytest.raises(hl.BoundsError):
        kernel(P[:2], True)


PREDICATES = {
    "below": lambda r, n: r < n - 4,
    "above": lambda r, n: r > 8 - n,
    "equal": lambda r, n: r == n - 5,
    "between": lambda r, n: (r > 1) & (r < n - 2),
    "square": lambda r, n: r * r > 20 - n,
}


@pytest.mark.parametrize("is_factored", [False, True])
@pytest.mark.parametrize("predicate", PREDICATES.values(), ids=PREDICATES)
def test_an_update_needs_nothing_if_its_predicate_holds_nowhere(predicate, is_factored):
    p, n, r, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.RDom([(0, 5)]), hl.Func()
    r.where(predicate(r.x, n))
    f[x] += p[x] * (r + 1)
    if is_factored:
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        f.update().split(r.x, outer, inner, 4).rfactor(inner, y)
    kernel, steps = hl.jit(f, [p, n]), np.arange(5)
    assert not predicate(steps, 4).any()
    assert_array_equal(kernel(P[:0], 4, shape=32), np.zeros(32))
    assert_array_equal(kernel(P, 5, shape=32), P * (steps + 1)[predicate(steps, 5)].sum())
    with pytest.raises(hl.BoundsError):
        kernel(P[:31], 5, shape=32)


@pytest.mark.parametrize("is_factored", [False, True])
@pytest.mark.parametrize(
    ("predicate", "coordinate", "size"),
    [
        (lambda r: r >= 1, lambda r: r ^ 5, 8),
        (lambda r: r == 1, lambda r: (r + 4) // 2 - 2, 1),
        (lambda r: (r >= 1) | (r < -4), lambda r: r - 1, 3),
    ],
    ids=["beneath a mask", "beneath a quotient", "by its only alternative"],
)
def test_a_predicate_narrows_what_is_needed(predicate, coordinate, size, is_factored):
    p, r, f = hl.ImageParam(hl.Int(32), 1), hl.RDom([(-4, 8)]), hl.Func()
    r.where(predicate(r.x))
    f[()] += p[coordinate(r.x)]
    if is_factored:
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        f.update().split(r.x, outer, inner, 2).rfactor(inner, y)
    steps = np.arange(-4, 4)
    assert hl.jit(f, [p])(P[:size]) == P[coordinate(steps[predicate(steps)])].sum()


@pytest.mark.parametrize(
    "predicate",
    [
        lambda r, s, n: r * 1000000007 + s > 0,
        lambda r, s, n: r * -1073741827 + s * 6 - 2 <= 1,
        lambda r, s, n: (r * -3 + n * 3 + 13) // 2 >= 0,
    ],
)
def test_a_predicate_that_wraps_is_not_taken_to_hold_nowhere(predicate):
    p, n, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.Func()
    r = hl.RDom([(3, 5), (1, 3)])
    r.where(predicate(r.x, r.y, n))
    f[()] += p[r.x]
    kernel, large = hl.jit(f, [p, n]), np.array([2**31 - 2], np.int32)
    s, steps = np.mgrid[1:4, 3:8].astype(np.int32)
    read = steps[predicate(steps, s, large)]
    assert kernel(P, large[0]) == P[read].sum()
    with pytest.raises(hl.BoundsError):
        kernel(P[: read.max()], large[0])


def test_what_is_memoized_beyond_the_need_is_not_taken_for_needed_values():
    k, h = hl.lambda_func(x, x).compute_root(), hl.lambda_func(x, 10 * x).compute_root()
    g = hl.lambda_func(x, h[k[x]]).compute_root().bound(x, 0, 8).memoize()
    f = hl.lambda_func(x, g[x])
    for count in (3, 8):
        assert_array_equal(f.realize([count]), 10 * X[:count])


def test_what_a_query_gives_is_accepted_under_an_explicit_tail():
    p = hl.ImageParam(hl.Int(32), 1)
    g = hl.lambda_func(x, p[x]).compute_root().split(x, xo, xi, 2, hl.TailStrategy.ShiftInwards)
    f = hl.lambda_func(x, hl.select(x >= x - 1, g[x], g[x + 1]))
    f.infer_input_bounds([1])
    p.get().fill(7)
    assert f.realize([1])[0] == 7


@pytest.mark.parametrize("tile", [1, 4])
@pytest.mark.parametrize("name", SMALL_COORDINATES)
def test_an_explicit_tail_in_each_tile_asks_for_little_more(name, tile):
    coordinate, read = SMALL_COORDINATES[name]
    p = hl.ImageParam(hl.Int(32), 1)
    g = hl.lambda_func(x, p[x])
    f = hl.lambda_func(x, g[coordinate]).split(x, xo, xi, tile)
    g.compute_at(f, xo).split(x, xo, xi, 2, hl.TailStrategy.RoundUp)
    first, count = needs_of(f, p, [32])
    assert count < 1000
    np.asarray(p.get())[:] = first + np.arange(count)
    assert_array_equal(f.realize([32]), read)


def test_the_root_of_a_squared_distance_stays_bounded_under_a_tail():
    p = hl.ImageParam(hl.Int(32), 2)
    source = hl.lambda_func(x, y, p[y, x])
    g = hl.lambda_func(x, y, source[x, hl.i32(hl.sqrt(hl.i32(hl.absd(y, 3)) ** 2 + 1))])
    f = hl.lambda_func(x, y, g[x, y] + source[x, y])
    g.compute_at(f, x).split(y, y, xi, 2, hl.TailStrategy.RoundUp)
    source.compute_at(f, x)
    assert needs_of(f, p, [2, 8])[1] < 20


def test_a_long_sum_under_a_tail_accepts_what_a_query_gives():
    p, r = hl.ImageParam(hl.UInt(16), 2), hl.RDom([(2, 530)])
    g = hl.lambda_func(x, y, hl.sum(hl.f32(p[hl.i32(p[x, (y + r.x) ^ 5] % 2), y])))
    row = hl.RDom([(1, 2)]).x * 2 + 1
    g[x, row] = g[x, row] + 1
    g.unroll(x, 1, hl.TailStrategy.RoundUp)
    f = hl.lambda_func(x, g[x, hl.clamp(x, 0, 5)])
    f.infer_input_bounds([1])
    p.get().fill(3)
    assert f.realize([1])[0] == 3 * 530


def test_reads_with_no_bounds_do_not_keep_later_ones_from_being_expanded():
    p, mixed = hl.ImageParam(hl.Int(32), 1), x
    for i in range(20):
        mixed = (mixed * 3) ^ (x + i)
    wild, half = hl.lambda_func(x, mixed), hl.lambda_func(x, x / 2)
    edge = hl.BoundaryConditions.repeat_edge(p)
    g = hl.lambda_func(x, sum(edge[wild[x + i]] for i in range(16)) + p[half[x]])
    f = hl.lambda_func(x, g[x + hl.clamp(p[x], 0, 1)])
    assert_array_equal(hl.jit(f, [p], autoschedule=False)(np.ones(32, "i4"), shape=32), 17)


def test_a_distance_keeps_its_bounds_where_its_operand_is_known_to_go_below_zero():
    p = hl.ImageParam(hl.Int(32), 1)
    g = hl.lambda_func(x, p[hl.i32(hl.absd(x, 3)) | 1])
    f = hl.lambda_func(x, g[-1] + sum(g[x + i] for i in range(9)))
    assert 9 <= needs_of(f, p, [4])[1] < 20


def test_the_logarithm_of_a_magnitude_stays_bounded_in_fused_loops():
    table = hl.lambda_func(x, y, 7 * x).compute_root()
    g = hl.lambda_func(x, y, 0)
    g[x, y] = table[hl.i32(hl.log(hl.abs(x) + 1.0) * 3), y]
    half, ones = hl.lambda_func(x, y, g[x / 2, y]), hl.lambda_func(x, y, 1)
    f = hl.lambda_func(x, half[x, x] + ones[x - 1, x]).split(x, xo, xi, 2)
    ones.compute_at(f, xo)
    half.compute_at(f, xo).compute_with(ones, y, hl.LoopAlignStrategy.AlignEnd)
    g.compute_at(ones, y).update().vectorize(x, 2)
    assert_array_equal(f.realize([8]), 7 * (np.log(X[:8] // 2 + 1) * 3).astype(int) + 1)


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_tuples_element_is_needed_only_where_it_is_read(is_stored):
    a, b, unread = (hl.ImageParam(hl.Int(32), 1) for _ in range(3))
    triple, f = hl.funcs("triple f")
    triple[x] = a[x], b[x], hl.sum(unread[x + hl.RDom([(0, 2)]).x])
    f[x] = triple[x][0] + triple[x + 9][1]
    if is_stored:
        triple.compute_root()
    first, second = np.arange(20, dtype=np.int32), np.arange(29, dtype=np.int32)
    kernel = hl.jit(f, [a, b, unread], autoschedule=False)
    assert_array_equal(kernel(first, second, first[:0], shape=20), first + second[9:])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_query_leaves_out_an_unused_read_of_an_image_that_is_sampled_in_hardware(is_stored):
    image, x = hl.ImageParam(hl.UInt(32), 1), hl.Var()
    sampler = hl.Sampler("clamp", "nearest", hardware=True)
    texel = hl.sample(image, sampler, [hl.f32(1)], bounds=[(0, 16)])
    pair = hl.lambda_func(x, (image[x], texel))
    if is_stored:
        pair.compute_root()
    f = hl.lambda_func(x, pair[x - 1][1])
    f.infer_input_bounds([30], "host-simulator")
    assert (image.get().dim(0).min(), image.get().dim(0).extent()) == (0, 16)
    image.get().fill(7)
    assert list(f.realize([30], "host-simulator")) == [7] * 30


def test_a_query_bounds_the_reads_that_choose_a_textures_channel():
    texture, table = hl.ImageParam(hl.UInt(8), 2), hl.ImageParam(hl.UInt(8), 1)
    shift, x = hl.Param(hl.Int(32), "shift", 1), hl.Var()
    channel = hl.i32(table[hl.i32(table[x] % 2) + shift + shift] % 3)
    sampler = hl.Sampler("clamp", "nearest", hardware=True)
    f = hl.lambda_func(x, hl.sample(texture, sampler, [hl.f32(x)], channel, bounds=[(0, 5)]))
    f.infer_input_bounds([3], "host-simulator")
    assert (table.get().dim(0).min(), table.get().dim(0).extent()) == (0, 4)


@pytest.mark.parametrize("name", SMALL_COORDINATES)
def test_an_automatic_schedule_stores_nothing_that_its_loops_cannot_bound(name):
    coordinate, read = SMALL_COORDINATES[name]
    costly = hl.lambda_func(x, sum((x + i) ** 2 % (i + 7) for i in range(30)))
    f = hl.lambda_func(x, costly[coordinate] + costly[coordinate + 1])
    expected = sum((read + j + i) ** 2 % (i + 7) for i in range(30) for j in range(2))
    assert_array_equal(hl.jit(f)(shape=10**5)[:32], expected)


def random_coordinate(dice, depth):
    if depth == 0:
        return "x"
    a, b = (random_coordinate(dice, depth - 1) for _ in range(2))
    operand = dice.choice([a, b, str(dice.randint(-9, 9)), str(dice.randint(-9, 9))])
    return f"({a} {dice.choice('+-*&|^')} {operand})"


@pytest.mark.parametrize("first", [-40, -3, 0, 21])
def test_the_input_that_masks_and_products_need_holds_all_that_they_read(first):
    dice = random.Random(first)
    for _ in range(100):
        text = random_coordinate(dice, dice.randint(1, 2))
        read = eval(text, {"x": np.arange(first, first + 7)})
        p = hl.ImageParam(hl.UInt(8), 1)
        f = hl.lambda_func(x, p[eval(text, {"x": x})])
        output = hl.Buffer(hl.UInt(8), [7])
        output.set_min([first])
        f.infer_input_bounds(output)
        assert p.get().dim(0).min() <= read.min(), text
        assert p.get().dim(0).max() >= read.max(), text
        assert p.get().dim(0).extent() < 10**7, text


def test_a_hash_wraps_beneath_a_mask():
    kernel = kernel_for(((x * 1103515245) ^ 5) & 31, "vectors")[2]
    assert_array_equal(kernel(P, shape=32), P[((X * np.int64(1103515245)) ^ 5) & 31] + 1)


ROUGH_COORDINATES = {
    "product": (hl.i32((2 * x + 1) * 0.25), X // 2),
    "radius": (hl.i32(hl.sqrt(x * x + 1)), np.maximum(X, 1)),
}


@pytest.mark.parametrize("schedule", ["plain", "stored", "vectors", "tiles", "sliding"])
@pytest.mark.parametrize("name", ROUGH_COORDINATES)
def test_a_hash_does_not_cost_other_coordinates_their_bounds(name, schedule):
    coordinate, read = ROUGH_COORDINATES[name]
    p = hl.ImageParam(hl.Int(32), 1, "p")
    g = hl.lambda_func(x, p[x] + 1)
    f = hl.lambda_func(x, g[coordinate] + p[HASH])
    SCHEDULES[schedule](f, g)
    assert_array_equal(hl.jit(f, [p], autoschedule=False)(P), P[read] + 1 + P[HASHED])


@pytest.mark.parametrize("name", ROUGH_COORDINATES)
def test_a_query_follows_products_through_an_explicit_tail(name):
    coordinate, read = ROUGH_COORDINATES[name]
    f, p, _ = kernel_for(coordinate, "plain")
    f.split(x, xo, xi, 4, hl.TailStrategy.RoundUp).infer_input_bounds([32])
    assert (p.get().dim(0).min(), p.get().dim(0).max()) == (read.min(), read.max())


NEAR = np.arange(-4, 12, dtype=np.int32)
LARGE_ON_THE_WAY = {
    "cube": ((x ^ x >> 1) ** 3, (NEAR ^ NEAR >> 1) ** 3),
    "lost bound": ((((x + 64) | 5) ^ 65535) * (x + 200 >> 6), (NEAR + 64 | 5) ^ 65535),
    "uint32 mask": (hl.u32(x) ^ 16, NEAR.astype(np.uint32) ^ 16),
    "uint32 shift": (hl.u32(x) >> 26, NEAR.astype(np.uint32) >> 26),
    "int64 sum": (hl.i64(x) + (2**31 - 1), NEAR.astype(np.int64) + 2**31 - 1),
    "int64 scale": (hl.i64(x) * 2**30 // 2**28, NEAR * 4),
}


@pytest.mark.parametrize("place", ["root", "lane", "block", "thread"])
@pytest.mark.parametrize("name", LARGE_ON_THE_WAY)
def test_bounds_are_computed_with_enough_bits(name, place):
    value, expected = LARGE_ON_THE_WAY[name]
    g = hl.lambda_func(x, 3 * x + 1)
    f = hl.lambda_func(x, g[hl.i32(hl.clamp(value, 0, 100))])
    if place in ("block", "thread"):
        g.compute_at(f.gpu_tile(x, xo, xi, 4), xo if place == "block" else xi)
    elif place == "lane":
        g.compute_at(f.split(x, xo, xi, 4).vectorize(xi), xi)
    else:
        g.compute_root()
    output = hl.Buffer(hl.Int(32), [NEAR.size])
    output.set_min([-4])
    f.realize(output, "host-simulator")
    assert_array_equal(output, 3 * np.clip(expected, 0, 100) + 1)


@pytest.mark.parametrize("shift", [16, 27, 30])
def test_the_interior_of_a_fixed_point_coordinate_is_found_on_a_gpu(shift):
    p, n = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32))
    f = hl.lambda_func(x, hl.BoundaryConditions.repeat_edge(p)[(n - x) >> shift])
    kernel = hl.jit(f.gpu_tile(x, xo, xi, 4), [p, n], target="host-simulator")
    row = np.arange(1, 140000, dtype=np.int32)
    assert_array_equal(kernel(row, 5, shape=32), row[np.maximum((5 - X) >> shift, 0)])


@pytest.mark.parametrize("offset", [-(2**31), 2])
def test_a_clamp_of_an_extreme_coordinate_is_partitioned_on_a_gpu(offset):
    p, q, n = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.UInt(8), 1), hl.Param(hl.Int(32))
    g = hl.lambda_func(x, hl.BoundaryConditions.repeat_edge(p)[x] + x)
    value = g[hl.clamp(hl.i32(hl.f32(hl.min(hl.i32(q[x]) ^ n, x))), -200, 300)]
    f = hl.lambda_func(x, value + p[HASH])
    g.compute_at(f.gpu_tile(x, xo, xi, 4), xi)
    read = np.clip(np.minimum(X ^ offset, X), -200, 300)
    kernel = hl.jit(f, [p, q, n], target="host-simulator", autoschedule=False)
    expected = P[np.clip(read, 0, 31)] + read + P[HASHED]
    assert_array_equal(kernel(P, np.uint8(X), offset), expected)


@pytest.mark.parametrize("is_stored", [False, True])
def test_what_an_update_only_writes_needs_no_input(is_stored):
    p, r = hl.ImageParam(hl.Int(32), 1), hl.RDom([(2, 7)])
    g = hl.lambda_func(x, p[x])
    g[r.x] = -1
    if is_stored:
        g.compute_root()
    result = hl.jit(hl.lambda_func(x, g[x] + 1), [p])(P[:3], shape=3)
    assert_array_equal(result, [P[0] + 1, P[1] + 1, 0])


def needs_of(func, image, size):
    func.infer_input_bounds(size)
    return image.get().dim(0).min(), image.get().dim(0).extent()


def crowded():
    """A Func's points are merged here, and only then are aliases pooled."""
    ramp = hl.lambda_func(x, 7 * x).in_()
    return sum(ramp[x + i] for i in range(10))


COPIES = {
    "none": lambda f, g, near: None,
    "clone": lambda f, g, near: f.clone_in(near),
    "wrapper": lambda f, g, near: f.in_(near),
    "clone of a wrapper": lambda f, g, near: f.in_().clone_in(near),
    "clone with a wrapper": lambda f, g, near: g.in_(f.clone_in(near)),
}


@pytest.mark.parametrize("has_update", [False, True])
@pytest.mark.parametrize("taps", [5, 9, 20])
@pytest.mark.parametrize("copy", COPIES)
def test_wrappers_and_clones_need_no_more_input(copy, taps, has_update):
    p = hl.ImageParam(hl.Int(32), 1)
    g = hl.lambda_func(x, y, p[x - y])
    f = hl.lambda_func(x, g[x, x] + g[x + 1, x] + g[x + 2, x])
    if has_update:
        f[x] += x
    near = hl.lambda_func(x, sum(f[x + i] for i in range(taps)))
    far = hl.lambda_func(x, sum(f[x + taps + i] for i in range(5)))
    result = hl.lambda_func(x, near[x] + far[x])
    COPIES[copy](f, g, near)
    assert needs_of(result, p, [32]) == (0, 3)
    expected = sum(P[:3].sum() + (X + i) * has_update for i in range(taps + 5))
    assert_array_equal(hl.jit(result, [p])(P[:3], shape=32), expected)


@pytest.mark.parametrize("copy", COPIES)
def test_wrappers_and_clones_give_an_extern_stage_nothing_that_is_not_needed(copy):
    p, total = hl.ImageParam(hl.Int(32), 1), hl.Func()
    source = hl.lambda_func(x, p[x] + 1)
    total.define_extern(lambda given, out: out.fill(given.sum()), [source], hl.Int(32), 1)
    g = hl.lambda_func(x, y, total[x - y])
    f = hl.lambda_func(x, g[x, x] + g[x + 1, x] + g[x + 2, x])
    near, far = (hl.lambda_func(x, sum(f[x + start + i] for i in range(5))) for start in (0, 5))
    result = hl.lambda_func(x, near[x] + far[x])
    COPIES[copy](f, g, near)
    assert needs_of(result, p, [32]) == (0, 3)
    assert_array_equal(hl.jit(result, [p])(P[:3], shape=32), 30 * (P[:3] + 1).sum())


def test_funcs_that_are_nearly_copies_keep_their_own_needs():
    p, q = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1)
    of_p, of_q = (hl.lambda_func(x, image[x] + 1) for image in (p, q))
    pair = hl.lambda_func(x, (of_p[x], of_q[x]))
    swapped = hl.lambda_func(x, (pair[x][1], pair[x][0]))
    square = hl.lambda_func(x, y, swapped[x][0] + swapped[y][1])
    turned = hl.lambda_func(x, y, square[y, x])
    assert needs_of(hl.lambda_func(x, turned[x, x + 5] + crowded()), p, [4]) == (0, 4)
    assert (q.get().dim(0).min(), q.get().dim(0).extent()) == (5, 4)


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("branches", [0, 1, 3])
def test_rfactor_in_a_branch_needs_no_more_input(branches, is_split):
    p, n = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32), "n", 0)
    r, ro, ri = hl.RDom([(0, 7)]), hl.RVar("ro"), hl.RVar("ri")
    g = hl.lambda_func(x, y, p[x - y])
    f = hl.lambda_func(x, 0)
    f[x] += sum(g[x + r.x + i, x + r.x] for i in range(6))
    for value in range(branches):
        branch = f.update().specialize(n == value)
        branch.split(r.x, ro, ri, 2).rfactor(ro, y) if is_split else branch.rfactor(r.x, y)
    assert needs_of(f, p, [32]) == (0, 6)
    assert_array_equal(hl.jit(f, [p, n])(P[:6], 0, shape=32), 7 * P[:6].sum())


@pytest.mark.parametrize("updates", [8, 40])
def test_one_point_that_is_read_under_many_conditions_is_needed(updates):
    p, n = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32), "n")
    g = hl.lambda_func(x, p[x] + 1)
    f = hl.lambda_func(x, g[5])
    for i in range(updates):
        f[x] += g[5] + hl.RDom([(0, n - i)]).x
    kernel = hl.jit(f, [p, n], autoschedule=False)
    assert_array_equal(kernel(P[:6], 1, shape=4), 2 * (P[5] + 1))
    with pytest.raises(hl.BoundsError, match=r"read over \[5, 5\]"):
        kernel(P[:3], 1, shape=4)


def test_funcs_that_differ_only_in_their_domains_keep_their_own_needs():
    p, n = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32), "n", 0)
    never, twice = (hl.sum(hl.RDom([(0, steps)]), p[x]) for steps in (n, n + 2))
    assert needs_of(hl.lambda_func(x, never + twice + p[x + 2] + crowded()), p, [4]) == (0, 6)


@pytest.mark.parametrize("schedule", ["plain", "stored", "factored"])
def test_a_scatter_needs_old_values_only_where_its_result_is_read(schedule):
    p, r = hl.ImageParam(hl.Int(32), 1), hl.RDom([(1, 7)])
    g = hl.lambda_func(x, p[x])
    g[r.x] += r.x
    if schedule == "stored":
        g.compute_root()
    if schedule == "factored":
        g.update().rfactor(r.x, y)
    assert_array_equal(hl.jit(hl.lambda_func(x, g[x] + 1), [p])(P[:3], shape=3), P[:3] + X[:3] + 1)


def test_a_scan_needs_the_old_values_that_it_carries():
    p, r = hl.ImageParam(hl.Int(32), 1), hl.RDom([(1, 7)])
    g = hl.lambda_func(x, p[x])
    g[r.x] += g[r.x - 1]
    last = hl.lambda_func(x, g[7])
    assert needs_of(last, p, [1]) == (0, 8)
    assert_array_equal(hl.jit(last, [p])(P[:8], shape=1), [P[:8].sum()])


def zero_through_a_stored_index():
    index, values = (hl.lambda_func(x, x).compute_root() for _ in range(2))
    return values[index[x]] - x


@pytest.mark.parametrize("source", ["func", "image"])
def test_a_true_promise_holds_at_points_that_are_not_needed(source):
    p, r = hl.ImageParam(hl.Int(32), 1), hl.RDom([(1, 5)])
    table = hl.lambda_func(x, x * 3 + 1).compute_root()
    zero = zero_through_a_stored_index() if source == "func" else p[x] - x
    g = hl.lambda_func(x, table[hl.unsafe_promise_clamped(zero * 100_000_000, 0, 3)])
    g[r.x] += 7
    kernel = hl.jit(hl.lambda_func(x, g[x]), [p], autoschedule=False)
    assert_array_equal(kernel(np.int32(X[:3]), shape=3), [1, 8, 8])


def test_a_requirement_sees_true_old_values():
    r, g = hl.RDom([(1, 5)]), hl.lambda_func(x, zero_through_a_stored_index() + 1)
    r.where(hl.require(g[r.x] == 1, g[r.x], "got", g[r.x]) > 0)
    g[r.x] += 1
    assert_array_equal(hl.lambda_func(x, g[x]).realize([3]), [1, 2, 2])


def test_equal_funcs_keep_their_own_regions():
    p, q = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1)
    inlined, stored, index = (hl.lambda_func(x, x * scale) for scale in (10, 10, 1))
    stored.compute_root().bound(x, 0, 8)
    index.compute_root()
    near, far = (hl.lambda_func(x, y, p[x - y] + 1) for _ in range(2))
    taps = sum(near[x + i, x] + far[x + 5 + i, x] for i in range(5))
    f = hl.lambda_func(x, inlined[q[x]] + stored[index[x]] + taps)
    expected = 10 * P[:4] + 10 * X[:4] + P[:10].sum() + 10
    assert_array_equal(hl.jit(f, [p, q], autoschedule=False)(P[:10], P[:4], shape=4), expected)


def test_a_func_that_samples_itself_is_unlike_one_that_samples_it():
    p, q = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1)
    r, (f, g) = hl.RDom([(0, 2)]), hl.funcs("f g")
    for func in (f, g):
        func[x] = hl.f32(p[x])
        func[r.x] = hl.sample(f, hl.Sampler("clamp", "nearest"), [r.x + 20.0], bounds=[(20, 4)])
        func[x] += q[x]
    assert needs_of(hl.lambda_func(x, g[x] + crowded()), q, [4]) == (0, 22)
