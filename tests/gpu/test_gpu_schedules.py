"""GPU schedules give NumPy's answers. The simulator also shows that they are free of races."""

import itertools
import re

import numpy as np
import pytest
from probing import probed

import halide_c as hl

x, y, c, i, u, xo, xi, yi, lane = hl.vars("x y c i u xo xi yi lane")
GUARD = hl.TailStrategy.GuardWithIf
random = np.random.default_rng(4)


def box():
    image = hl.ImageParam(hl.UInt(16), 2, "image")
    edge = hl.BoundaryConditions.repeat_edge(image)
    across, down = hl.funcs("across down")
    across[x, y] = edge[x - 1, y] + edge[x, y] + edge[x + 1, y]
    down[x, y] = across[x, y - 1] + across[x, y] + across[x, y + 1]
    return image, across, down


def boxed(array):
    padded = np.pad(array, 1, "edge")
    across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return across[:-2] + across[1:-1] + across[2:]


def tiled(f):
    return f.gpu_tile(x, y, xi, yi, 8, 4)


BOX_SCHEDULES = {
    "inline": lambda g, f: tiled(f),
    "two kernels": lambda g, f: tiled(f) and tiled(g.compute_root()),
    "host, then device": lambda g, f: tiled(f) and g.compute_root().parallel(y),
    "device, then host": lambda g, f: f.parallel(y) and tiled(g.compute_root()),
    "launches in a host loop": lambda g, f: f.parallel(y, 8) and tiled(g.compute_at(f, y)),
    "a window on the device": lambda g, f: (
        g.store_root().compute_at(f.gpu_tile(x, xi, 8), y).gpu_tile(x, xi, 4)
    ),
    "local": lambda g, f: g.compute_at(tiled(f), x).gpu_threads(x, y),
    "local, by one work-item": lambda g, f: g.compute_at(tiled(f), x),
    "local, for each row of threads": lambda g, f: g.compute_at(tiled(f), yi).gpu_lanes(x),
    "local, for each work-item": lambda g, f: g.compute_at(tiled(f), xi).store_in(
        hl.MemoryType.GPUShared
    ),
    "local, sliding": lambda g, f: (
        g.compute_at(f.tile(x, y, xi, yi, 8, 4).gpu(x, xi), yi).store_at(f, x).gpu_threads(x)
    ),
    "registers": lambda g, f: g.compute_at(tiled(f), xi).store_in(hl.MemoryType.Register).unroll(y),
    "heap": lambda g, f: g.compute_at(tiled(f), x).store_in(hl.MemoryType.Heap).gpu_threads(x, y),
    "private, of any size": lambda g, f: g.compute_at(f.gpu_tile(y, yi, 2), yi),
    "threads of any number": lambda g, f: g.compute_at(f.gpu(y, x), y).gpu_threads(x),
    "copied there and back": lambda g, f: (
        g.compute_root().in_().compute_root().copy_to_device().in_().compute_root().copy_to_host()
    ),
    "one work-item": lambda g, f: f.gpu_single_thread(),
    "vectors": lambda g, f: tiled(f.vectorize(x, 4)),
    "odd vectors": lambda g, f: tiled(f.vectorize(x, 3, GUARD)),
    "a grid": lambda g, f: f.gpu_grid_stride([x, y], [4, 2], [2, 3], ilp=3),
    "a grid with local memory": lambda g, f: g.compute_at(
        f.gpu_grid_stride([x, y], [4, 2], [2, 1]), x
    ).gpu_threads(x, y),
    "specialized": lambda g, f: tiled(f.specialize(f.output_buffer().width() > 8)),
}


@pytest.mark.parametrize("name", BOX_SCHEDULES)
def test_a_stencil_under_each_schedule(name, target):
    image, across, down = box()
    BOX_SCHEDULES[name](across, down)
    kernel = hl.jit(down, [image], target=target)
    for shape in [(11, 80), (1, 1), (9, 13)]:
        array = random.integers(0, 1 << 16, shape, np.uint16)
        np.testing.assert_array_equal(kernel(array), boxed(array))


def test_stages_take_turns_in_local_memory(either_target):
    image = hl.ImageParam(hl.Int(32), 1, "image")
    stages = [hl.BoundaryConditions.repeat_edge(image), *hl.funcs("a b c d e")]
    for source, stage in itertools.pairwise(stages):
        stage[x] = source[x - 1] + 3 * source[x + 1]
    stages[-1].gpu_grid_stride([x], [24], [2])
    for stage in stages[1:-1]:
        stage.compute_at(stages[-1], x).gpu_threads(x)
    array = random.integers(-99, 99, 200, np.int32)
    expected = np.pad(array, 5, "edge")
    for _ in range(5):
        expected = expected[:-2] + 3 * expected[2:]
    with hl.simulating(local_memory=4 * (32 + 32)):  # Room for two of the four.
        np.testing.assert_array_equal(
            hl.jit(stages[-1], [image], target=either_target)(array), expected
        )


@pytest.mark.parametrize("ilp", [1, 4])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_fixed_grid_visits_each_point_once(rank, ilp, target):
    axes, visits = [x, y, c][:rank], hl.Func("visits")
    visits[axes] = sum(axes[1:], x)
    visits[axes] += 1000
    visits.update().gpu_grid_stride(axes, [4, 2, 2][:rank], [3, 2, 1][:rank], ilp)
    kernel = hl.jit(visits, target=target)
    for shape in [(1, 1, 1), (5, 9, 53)]:
        expected = np.indices(shape[-rank:]).sum(0) + 1000
        np.testing.assert_array_equal(kernel(shape=expected.shape), expected)


def test_a_work_item_starts_at_its_global_id_and_steps_by_the_global_size(capsys):
    f = hl.Func("f")
    f[x] = hl.print(x)
    hl.jit(f.gpu_grid_stride([x], [2], [3]), target="host-simulator")(shape=14)
    # The simulator runs one group at a time.
    assert list(map(int, capsys.readouterr().out.split())) == [
        0,
        1,
        6,
        7,
        12,
        13,
        2,
        3,
        8,
        9,
        4,
        5,
        10,
        11,
    ]


def test_the_default_grid_comes_from_the_device():
    g, f = hl.funcs("g f")
    g[x] = x
    f[x] = g[x] + g[x + 1]
    g.compute_at(f.gpu_grid_stride([x], [1024]), x).gpu_tile(x, xi, 1).serial(x)
    grids = []
    for units in (1, 2):
        with hl.simulating(
            compute_units=units, on_barrier=lambda stop: grids.append(stop.groups[0])
        ):
            hl.jit(f, target="host-simulator")(shape=32 * 1024)
    assert sorted(set(grids)) == [16, 32]


def test_aligned_vectors_move_whole_and_others_do_not():
    image, f = hl.ImageParam(hl.UInt(8), 3, "image", layout="hwc"), hl.Func("f")
    f[x, y, c] = image[x, y, 2 - c]
    f.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 4).gpu_tile(x, y, xi, yi, 2, 2)
    kernel = hl.jit(f, [image], target="host-simulator")
    for width, is_wide in [(16, True), (17, False)]:
        array = random.integers(0, 256, (6, width, 3), np.uint8)
        np.testing.assert_array_equal(kernel(array), array[..., ::-1])
        source = kernel.source("opencl")
        assert source.count("global uchar4 *") == 6 * is_wide


def test_the_unrolled_steps_of_a_scan_load_before_any_stores(target):
    image = hl.ImageParam(hl.Int(32), 2, "image")
    running, r = hl.Func("running"), hl.RDom([(1, 8)])
    running[x, y] = image[x, y]
    running[x, r.x] = 3 * running[x, r.x - 1] + running[x, r.x]
    tiled(running).update().unroll(r.x).gpu_tile(x, xi, 8).reorder(r.x, xi, x)
    kernel = hl.jit(running, [image], target=target)
    array = random.integers(0, 100, (9, 16), np.int32)
    expected = list(itertools.accumulate(array, lambda before, row: 3 * before + row))
    np.testing.assert_array_equal(kernel(array), expected)
    scan = kernel.source("opencl").split("kernel void")[-1]
    accesses = re.findall(r"running\w+\[.*\]( =)?", scan)
    assert accesses == [""] * 9 + [" ="] * 8


@pytest.mark.parametrize("place", [1, 2])
def test_a_load_waits_for_a_store_that_may_be_to_its_element(target, place):
    f, at = hl.Func("f"), hl.Param(hl.Int(32), "at")
    r = hl.RDom([(0, 3)])
    f[x, y] = x + 10 * y
    f[x, r.x] = f[x, hl.clamp(at, 0, 2)] * 2 + f[x, r.x]
    tiled(f).update().unroll(r.x).gpu_tile(x, xi, 8).reorder(r.x, xi, x)
    expected = np.add.outer(10 * np.arange(3), np.arange(8))
    for row in range(3):
        expected[row] += 2 * expected[place]
    np.testing.assert_array_equal(hl.jit(f, [at], target=target)(place, shape=(3, 8)), expected)


@pytest.mark.parametrize("is_unrolled", [False, True])
def test_the_host_reads_an_element_afresh_after_each_launch(is_unrolled):
    row, f = hl.funcs("row f")
    row[x, y] = x + 10 * y
    f[x, y] = row[x, y]
    f.bound(x, 0, 4).bound(y, 0, 3).unroll(x)
    row.store_root().compute_at(f, y).fold_storage(y, 1).gpu_blocks(x)
    if is_unrolled:
        f.unroll(y)
    result = hl.jit(f, target="host-opencl")(shape=(3, 4))
    np.testing.assert_array_equal(result, np.add.outer([0, 10, 20], np.arange(4)))


def test_atomics_of_every_width(either_target):
    data, r = hl.ImageParam(hl.UInt(8), 1, "data"), hl.RDom([(0, 300)])
    array = random.integers(0, 7, 300, np.uint8)
    cases = [
        (hl.Int(32), np.int32, lambda a, b: a + b, np.add),
        (hl.UInt(32), np.uint32, hl.max, np.maximum),
        (hl.Int(32), np.int32, lambda a, b: a * (b | 1), lambda a, b: a * (b | 1)),
        (hl.Int(64), np.int64, lambda a, b: a + b, np.add),
        (hl.UInt(8), np.uint8, lambda a, b: a + b, np.add),
        (hl.Int(16), np.int16, lambda a, b: a ^ b, np.bitwise_xor),
        (hl.Float(32), np.float32, lambda a, b: a + b, np.add),  # Whole numbers add exactly.
        (hl.Float(64), np.float64, hl.max, np.maximum),
    ]
    bins, expected = [], []
    for element, dtype, combine, in_numpy in cases:
        f, values = hl.Func(), np.ones(7, dtype)
        f[i] = hl.cast(element, 1)
        at = hl.clamp(hl.i32(data[r.x]), 0, 6)
        f[at] = combine(f[at], hl.cast(element, r.x % 100))
        f.update().atomic().gpu_tile(r.x, hl.RVar("ri"), 32)
        for k, place in enumerate(array):
            values[[place]] = in_numpy(values[[place]], dtype(k % 100))
        bins.append(f)
        expected.append(values)
    results = hl.jit(bins, [data], target=either_target)(array, shape=7)
    for result, values in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, values)


def test_a_histogram_is_gathered_in_local_memory(either_target):
    image, counts = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Func("counts")
    r = hl.RDom(image)
    counts[hl.i32(image[r.x, r.y])] += 1
    partial = counts.update().rfactor(r.y, u)
    (level,) = counts.args()
    counts.gpu_threads(level)
    counts.update().atomic().reorder(level, r.y).gpu(r.y, level)
    partial.compute_at(counts, r.y).gpu_threads(level).update().atomic().gpu_threads(r.x)
    array = random.integers(0, 256, (5, 70), np.uint8)
    result = hl.jit(counts, [image], target=either_target)(array, shape=256)
    np.testing.assert_array_equal(result, np.bincount(array.ravel(), minlength=256))


def test_a_sum_is_factored_across_work_items(target):
    data, total = hl.ImageParam(hl.Int(32), 1, "data"), hl.Func("total")
    r, outer, inner = hl.RDom(data), hl.RVar("outer"), hl.RVar("inner")
    total[()] += data[r.x]
    partial = total.update().split(r.x, outer, inner, 32).rfactor(inner, u)
    partial.compute_root().gpu_threads(u).update().reorder(outer, u).gpu_threads(u)
    total.gpu_single_thread().update().gpu_single_thread()
    array = random.integers(-1000, 1000, 1001, np.int32)
    assert hl.jit(total, [data], target=target)(array) == array.sum()


def test_a_matrix_product_stages_its_tiles(target):
    a, b = (hl.ImageParam(hl.Float(32), 2, name) for name in "ab")
    r, ro, ri = hl.RDom([(0, 12)]), hl.RVar("ro"), hl.RVar("ri")
    product, result = hl.funcs("product result")
    product[x, y] += a[r.x, y] * b[x, r.x]
    result[x, y] = product[x, y]
    product.compute_at(result.gpu_tile(x, y, xi, yi, 4, 4), x).gpu_threads(x, y)
    product.update().split(r.x, ro, ri, 4).reorder(ri, x, y, ro).gpu_threads(x, y).unroll(ri)
    for image in (a, b):
        image.in_().compute_at(product, ro).gpu_threads(hl._0, hl._1)
    left, right = (
        random.integers(-9, 9, shape).astype(np.float32) for shape in [(7, 12), (12, 10)]
    )
    np.testing.assert_array_equal(
        hl.jit(result, [a, b], target=target)(left, right, shape=(7, 10)), left @ right
    )


def test_fused_stages_share_a_kernel(target):
    f, g = hl.funcs("f g")
    f[x, y], g[x, y] = x + y, x * y
    tiled(g).compute_with(tiled(f), x)
    kernel = hl.jit([f, g], target=target)
    sums, products = kernel(shape=[(9, 20), (5, 30)])
    np.testing.assert_array_equal(sums, np.indices((9, 20)).sum(0))
    np.testing.assert_array_equal(products, np.indices((5, 30)).prod(0))
    assert kernel.source("opencl").count("kernel void") == 1


def test_an_update_in_place_keeps_the_rest_of_the_output(either_target, discrete):
    f, r = hl.Func("f"), hl.RDom([(2, 3)])
    f[x] = hl.undef(hl.Int(32))
    f[r.x] *= 2
    f.update().gpu_threads(r.x)
    array = np.arange(7, dtype=np.int32)
    hl.jit(f, target=either_target)(out=array)
    assert array.tolist() == [0, 1, 4, 6, 8, 5, 6]


def test_wide_indices_give_the_same(target):
    image, across, down = box()
    across.compute_at(tiled(down), x).gpu_threads(x, y)
    kernel = probed(hl.jit(down, [image], target=target), cautions=2)
    array = random.integers(0, 1 << 16, (9, 13), np.uint16)
    np.testing.assert_array_equal(kernel(array), boxed(array))
    assert "const long thread_x" in kernel.source("opencl")


@pytest.mark.slow
def test_a_grid_may_be_long_in_any_dimension():
    f = hl.Func("f")
    f[x, y, c] = hl.u8(x + 3 * y + 5 * c)
    kernel = hl.jit(f.gpu_blocks(x, y, c), target="host-opencl")
    for shape in [(2, 70_000, 2), (70_000, 2, 2)]:
        channels, rows, columns = np.indices(shape)
        np.testing.assert_array_equal(
            kernel(shape=shape), (columns + 3 * rows + 5 * channels) % 256
        )


def test_copies_of_an_allocation_that_would_not_all_fit_in_private_memory(target):
    table, f, r = hl.Func("table"), hl.Func("f"), hl.RDom([(0, 3000)])
    table[i, x, y] = i * x + y
    f[x, y] = hl.sum(table[r.x, x, y])
    f.split(y, y, u, 2).reorder(u, x, y).unroll(u).gpu_tile(x, xi, 4).gpu_blocks(y)
    table.compute_at(f, u)
    expected = np.add.outer(3000 * np.arange(2), 2999 * 1500 * np.arange(4))
    np.testing.assert_array_equal(f.realize([4, 2], target), expected)


def test_a_load_stays_behind_the_barrier_that_it_follows(either_target):
    f, r = hl.Func("f"), hl.RDom([(0, 7), (0, 3)])
    f[x, y] = 0
    f[r.x + r.y % 2, y] += 1
    f.update().allow_race_conditions().unroll(r.y).gpu_threads(r.x).gpu_blocks(y)
    result = hl.jit(f, target=either_target)(shape=(1, 8))
    assert result.tolist() == [[2, 3, 3, 3, 3, 3, 3, 1]]


@pytest.mark.parametrize("lanes", [2, 4, 8])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.float16])
def test_cuda_picks_narrow_lanes_with_an_operand_that_its_assembler_cannot_know(dtype, lanes):
    image, values = hl.ImageParam(dtype, 1), (np.arange(256) * 37 - 900).astype(dtype)
    f = hl.lambda_func(x, hl.f32(image[x])).vectorize(x, lanes).gpu_tile(x, xi, 32)
    kernel = hl.jit(f, [image], target="host-cuda")
    np.testing.assert_array_equal(kernel(values), values)
    picks = re.findall(r"prmt.b32 %r\d+, %r\d+, %r\d+", kernel.source("ptx", values))
    assert len(picks) >= lanes


@pytest.mark.parametrize("blend", ["RoundUpAndBlend", "ShiftInwardsAndBlend"])
def test_a_blend_does_not_read_what_an_inner_split_overruns_into(blend):
    (g, f), tails, xii = hl.funcs("g f"), hl.TailStrategy, hl.Var("xii")
    g[x, y] = x + 12 * y
    f[x, y] = g[x, y]
    g.compute_root().split(x, x, xi, 4, tails.RoundUp).split(xi, xi, xii, 3, tails.RoundUp)
    g.gpu_blocks(x).unroll(y, 2, getattr(tails, blend))
    expected = np.arange(36).reshape(3, 12)
    np.testing.assert_array_equal(f.realize([12, 3], "host-simulator"), expected)


def test_a_blend_does_not_read_what_an_overlapping_block_writes():
    n, (g, f) = hl.Param(hl.Int(32), "n", 0), hl.funcs("g f")
    g[x, y] = x + y
    f[x, y] = g[x, y]
    g.compute_root().split(x, x, xi, 3).gpu_blocks(x)
    g.specialize(n < 1).unroll(y, 2, hl.TailStrategy.RoundUpAndBlend)
    np.testing.assert_array_equal(f.realize([4, 1], "host-simulator"), [np.arange(4)])


@pytest.mark.parametrize("target", ["host-simulator", "host-opencl"])
def test_a_loop_is_not_partitioned_by_the_limits_of_a_sum_that_wraps(target):
    def holds(r, s, x, n):
        first, second = n * 6 + r * 4 + 1, r * 6 - s - x + 1
        either = (first >= 0) | (s <= first) | (second == first) | (s < 0)
        return either & ((second <= 0) | (n + r + x * 3 + 1 > second))

    p, n, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.Func()
    r = hl.RDom([(0, 4), (1, 4)])
    r.where(holds(r.x, r.y, x, n))
    f[x] += p[r.y]
    kernel, values = hl.jit(f, [p, n], target=target), np.arange(5, dtype=np.int32)
    xs, rs, ss = np.mgrid[0:2, 0:4, 1:5].astype(np.int32)
    for value in (2**31 - 2, 3):
        expected = (ss * holds(rs, ss, xs, np.int32([value]))).sum((1, 2))
        np.testing.assert_array_equal(kernel(values, value, shape=2), expected)
