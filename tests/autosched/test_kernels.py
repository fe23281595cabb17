"""Automatic schedules for a GPU: what goes in local memory, and the device's limits."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import c, histogram, line_of, noise, product, schedule_for, x, y

import halide_c as hl

SIMULATOR, SLOW = "host-simulator", pytest.mark.slow


@pytest.fixture(params=[SIMULATOR, "host-cuda", pytest.param("host-opencl", marks=SLOW)])
def target(request):
    return request.param


def costly_blur():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    costly, blur = hl.funcs("costly blur")
    costly[x, y] = hl.exp(hl.sin(image[x, y]))
    blur[x, y] = sum(costly[x + i, y + j] for i in range(5) for j in range(5))
    return [image], blur


@pytest.mark.parametrize("shape", [(35, 37), (33, 132)])
def test_a_costly_producer_is_shared_in_local_memory(shape):
    inputs, blur = costly_blur()
    kernel = hl.jit(blur, inputs, target=SIMULATOR)
    schedule = schedule_for(kernel, (4004, 4004), shape=(4000, 4000))
    assert re.search(r"compute_at\(blur.*vectorize.*gpu_threads", line_of(schedule, "costly"))
    assert "gpu_blocks" in line_of(schedule, "blur")
    pixels = noise((shape[0] + 4, shape[1] + 4))
    expected = hl.jit(blur, inputs, target="host-reference")(pixels, shape=shape)
    assert_array_equal(kernel._pinned()(pixels, shape=shape), expected)


@pytest.mark.parametrize(("threads", "local_memory"), [(64, 4096), (24, 600), (1, 0)])
def test_a_smaller_device_gets_a_schedule_within_its_limits(threads, local_memory):
    inputs, blur = costly_blur()
    blur.set_estimates([(0, 4000), (0, 4000)])
    kernel, pixels = hl.jit(blur, inputs, target=SIMULATOR), noise((37, 136))
    expected = kernel(pixels, shape=(33, 132))
    with hl.simulating(threads=threads, local_memory=local_memory):
        assert_array_equal(kernel(pixels, shape=(33, 132)), expected)


@pytest.mark.parametrize("threads", [256, 48])
def test_each_group_counts_a_strip_of_a_histogram_in_local_memory(threads):
    inputs, counts = histogram()
    kernel, pixels = hl.jit(counts, inputs, target=SIMULATOR), noise((7, 301), np.uint8)
    with hl.simulating(threads=threads):
        schedule = schedule_for(kernel, (4000, 4000), dtype=np.uint8)
        assert_array_equal(kernel._pinned()(pixels), np.bincount(pixels.ravel(), minlength=256))
    assert re.search(r"\.compute_at.*\n.*atomic", schedule)


def test_bins_that_the_caller_sizes_stay_in_global_memory():
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    counts, r = hl.Func("counts"), hl.RDom([(0, image.width()), (0, image.height())])
    counts[x] = 0
    counts[hl.i32(image[r.x, r.y])] += 1
    kernel, pixels = hl.jit(counts, [image], target=SIMULATOR), noise((2, 301), np.uint8)
    with hl.simulating(local_memory=2048):
        schedule_for(kernel, (4000, 4000), dtype=np.uint8, shape=(256,))
        result = kernel._pinned()(pixels, shape=(600,))
    assert_array_equal(result, np.bincount(pixels.ravel(), minlength=600))


@pytest.mark.parametrize("obstacle", [None, "bound", "wrapper"])
def test_each_work_item_counts_its_own_cell_in_local_memory(obstacle):
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    cells, middle = hl.funcs("cells middle")
    r = hl.RDom([(0, 4), (0, 4)])
    cells[x, y, c] = 0
    cells[x, y, hl.i32(image[4 * x + r.x, 4 * y + r.y] / 32)] += 1
    middle[x, y] = cells[x, y, 3] + cells[x + 1, y, 4]
    if obstacle == "bound":
        cells.bound(x, 0, 41)
    if obstacle == "wrapper":
        cells.in_(middle)
    kernel = hl.jit(middle, [image], target=SIMULATOR, autoschedule=True)
    schedule = schedule_for(kernel, (4000, 164), dtype=np.uint8, shape=(1000, 40))
    assert ("GPUShared" in schedule) == (obstacle != "bound")
    pixels = noise((20, 164), np.uint8)
    bins = (pixels // 32).reshape(5, 4, 41, 4)
    expected = (bins == 3).sum((1, 3))[:, :-1] + (bins == 4).sum((1, 3))[:, 1:]
    assert_array_equal(kernel._pinned()(pixels, shape=(5, 40)), expected)


def test_neighbouring_work_items_sum_neighbouring_elements_of_a_row():
    image = hl.ImageParam(hl.Int(32), 2, "image")
    total, r = hl.Func("total"), hl.RDom([(0, image.width())])
    total[y] += image[r.x, y]
    kernel = hl.jit(total, [image], target=SIMULATOR)
    schedule = schedule_for(kernel, (4000, 4000), dtype=np.int32, shape=(4000,))
    assert "reorder_storage(lane, y)" in schedule
    pixels = noise((9, 70), np.int32)
    assert_array_equal(kernel._pinned()(pixels, shape=(9,)), pixels.sum(1))


def test_a_group_reduces_a_row_and_then_goes_over_it_again(target):
    image = hl.ImageParam(hl.Int(32), 2, "image")
    total, centred = hl.funcs("total centred")
    r = hl.RDom([(0, image.width())])
    total[y] += image[r.x, y]
    centred[x, y] = image[x, y] - total[y]
    kernel = hl.jit(centred, [image], target=target)
    schedule = schedule_for(kernel, (4000, 4000), dtype=np.int32)
    assert schedule.count("gpu_blocks") == 1
    for shape in [(3, 1), (2, 1301)]:
        pixels = noise(shape, np.int32)
        assert_array_equal(kernel._pinned()(pixels), pixels - pixels.sum(1, keepdims=True))


def test_a_group_takes_every_level_of_a_rows_float_sum_at_any_length(target):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    r = hl.RDom([(0, image.width())])
    share = hl.lambda_func(x, y, image[x, y] / hl.lambda_func(y, hl.sum(image[r.x, y]))[y])
    kernel = hl.jit(share, [image], target=target)
    assert schedule_for(kernel, (4000, 4000)).count("compute_root") == 1
    reference = hl.jit(share, [image], target="host-reference")
    with hl.simulating(local_memory=1024):
        for shape in [(3, 1), (2, 1301), (1, 20000)]:
            assert_array_equal(kernel._pinned()(noise(shape)), reference(noise(shape)))


def test_a_plan_for_a_sum_with_no_lanes_serves_one_that_has_them():
    image = hl.ImageParam(hl.Float(64), 2, "image")
    totals = hl.lambda_func(y, hl.sum(image[hl.RDom([(0, image.width())]).x, y]))
    kernel, pixels = hl.jit(totals, [image], target=SIMULATOR), noise((2, 17000), np.float64)
    assert "compute_at" in line_of(schedule_for(kernel, (4000, 5000), dtype=np.float64), "sum_runs")
    np.testing.assert_allclose(kernel._pinned()(pixels), pixels.sum(1), 1e-14)


@pytest.mark.parametrize("machine", [SIMULATOR, "host"])
@pytest.mark.parametrize("planned", [(4000, 4000), (300, 300, 300)])
def test_a_plan_for_a_huge_sum_serves_a_short_one(machine, planned):
    image = hl.ImageParam(hl.Float(32), len(planned), "image")
    r, total = hl.RDom(image), hl.Func("total")
    total[()] = hl.sum(image[tuple(r[d] for d in range(len(planned)))])
    kernel = hl.jit(total, [image], target=machine)
    schedule_for(kernel, planned)
    pixels = np.floor(noise((3, 30, 40)[-len(planned) :]))
    assert kernel._pinned()(pixels) == pixels.sum(dtype=np.float64)


def test_a_whole_sum_is_not_finished_again_by_each_group_that_reads_it():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    r, (mean, spread) = hl.RDom(image), hl.funcs("mean spread")
    mean[()] = hl.sum(image[r.x, r.y]) / 7
    spread[()] = hl.sum((image[r.x, r.y] - mean[()]) ** 2)
    schedule = schedule_for(hl.jit(spread, [image], target=SIMULATOR), (4000, 4000))
    assert "compute_root" in line_of(schedule, "mean")


def test_the_lanes_of_a_rows_maximum_have_their_own_work_items():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    peak = hl.lambda_func(y, hl.maximum(image[hl.RDom([(0, image.width())]).x, y]))
    schedule = schedule_for(hl.jit(peak, [image], target=SIMULATOR), (4000, 4000))
    assert re.search(r"compute_root\(\).reorder_storage\(lane, y\).*gpu_threads\(lane", schedule)


def test_a_reduction_at_the_root_is_one_kernel():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    peak = hl.lambda_func(x, hl.maximum(image[x, hl.RDom([(0, 20)]).x]))
    kernel = hl.jit(hl.lambda_func(x, y, peak[x] + peak[y]), [image], target=SIMULATOR)
    pixels = noise((20, 4000))
    assert kernel.source("opencl", pixels, shape=(4000, 4000)).count("kernel void") == 2


def test_a_group_shares_what_each_step_of_a_sum_needs(target):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    costly, total, half = hl.funcs("costly total half")
    r = hl.RDom([(0, 20)])
    costly[x, y, c] = hl.exp(hl.sin(image[x, y] + c))
    total[x, y] += sum(costly[x + i, y + j, r.x] for i in range(5) for j in range(5))
    half[x, y] = total[x, y] / 2
    kernel = hl.jit(half, [image], target=target)
    schedule = schedule_for(kernel, (4004, 4004), shape=(4000, 4000))
    assert re.search(r"compute_at\(hl.LoopLevel\(total.*gpu_threads", line_of(schedule, "costly"))
    pixels = noise((23, 41))
    expected = hl.jit(half, [image], target="host-reference")(pixels, shape=(19, 37))
    assert_array_equal(kernel._pinned()(pixels, shape=(19, 37)), expected)


def test_the_lines_of_a_scan_lie_side_by_side():
    image = hl.ImageParam(hl.Int(32), 2, "image")
    running, doubled = hl.funcs("running doubled")
    r = hl.RDom([(1, image.width() - 1)])
    running[x, y] = image[x, y]
    running[r.x, y] += running[r.x - 1, y]
    doubled[x, y] = 2 * running[x, y]
    kernel = hl.jit(doubled, [image], target=SIMULATOR)
    schedule = schedule_for(kernel, (4000, 4000), dtype=np.int32)
    assert "reorder_storage(y, x)" in line_of(schedule, "running")
    pixels = noise((9, 70), np.int32)
    assert_array_equal(kernel._pinned()(pixels), 2 * pixels.cumsum(1))


@pytest.mark.parametrize(("stride", "rows"), [(None, 8), (4000, 16)])
def test_a_products_block_is_taller_if_its_rows_need_no_pointers(stride, rows):
    (a, b), total = product()
    if stride:
        a.dim(1).set_stride(stride)
    kernel = hl.jit(total, [a, b], target=SIMULATOR)
    assert f"yu, {rows}, " in schedule_for(kernel, (4000, 4000), (4000, 4000))
    left, right = np.floor(noise((19, 4000)))[:, :7], np.floor(noise((7, 21)))
    assert_array_equal(kernel._pinned()(left, right, shape=(19, 21)), left @ right)


def test_a_work_item_has_two_layers_of_a_volume():
    volume, total = hl.ImageParam(hl.Int(32), 3, "volume"), hl.Func("total")
    total[x, y, c] = sum(volume[x, y, c + i] for i in range(5))
    kernel = hl.jit(total, [volume], target=SIMULATOR)
    schedule = schedule_for(kernel, (304, 300, 300), dtype=np.int32, shape=(300, 300, 300))
    assert "split(c, c, cu, 2)" in schedule
    voxels = noise((7, 5, 6), np.int32)
    expected = sum(voxels[i : i + 3] for i in range(5))
    assert_array_equal(kernel._pinned()(voxels, shape=(3, 5, 6)), expected)


def test_a_func_that_is_sampled_in_hardware_is_whole_before_the_kernel():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    doubled, moved = hl.funcs("doubled moved")
    doubled[x, y] = 2 * image[x, y]
    sampler = hl.Sampler(filtering="nearest", hardware=True)
    moved[x, y] = hl.sample(doubled, sampler, (x + 0.5, y + 0.5), bounds=[(0, 12), (0, 9)])
    pixels = noise((9, 12))
    assert_array_equal(hl.jit(moved, [image], target="host-opencl")(pixels), 2 * pixels)


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_products_sums_stay_in_registers(is_inline):
    a, b = (hl.ImageParam(hl.Float(32), 2) for _ in "ab")
    r, total = hl.RDom([(0, a.width())]), hl.lambda_func(x, y, 0.0)
    total[x, y] += a[r.x, y] * b[x, r.x]
    f = hl.lambda_func(x, y, hl.sum(a[r.x, y] * b[x, r.x])) if is_inline else total
    square = np.empty((2048, 2048), np.float32)
    code = hl.jit(f, [a, b], target="host-cuda").source("ptx", square, square)
    assert "mul.rn.f32" in code
    assert ".local" not in code
    assert ".shared" not in code


def along_rows(random):
    """A few reductions and scans of rows, each of which is applied to the row that it came from."""
    dtype = random.choice([np.float32, np.float64, np.int32, np.uint8])
    rank = int(random.integers(2, 4))
    image, rest = hl.ImageParam(dtype, rank, "image"), [y, c][: rank - 1]
    value, r = hl.lambda_func(x, *rest, image[x, *rest]), hl.RDom([(0, image.width())])
    for _ in range(random.integers(1, 4)):
        kind, latest = random.integers(4), hl.Func("latest")
        if kind == 3:
            later = hl.RDom([(1, image.width() - 1)]).x
            latest[x, *rest] = value[x, *rest]
            latest[later, *rest] += latest[later - 1, *rest]
        else:
            reduced = [hl.sum, hl.sum, hl.maximum][kind](value[r.x, *rest])
            latest[x, *rest] = value[x, *rest] - hl.lambda_func(*rest, reduced)[*rest] // 64
        value = latest
    return image, value, dtype


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(n, marks=SLOW) for n in range(3, 24))])
def test_a_plan_for_long_rows_is_right_for_any(target, seed):
    random = np.random.default_rng(seed)
    image, result, dtype = along_rows(random)
    layers = (3,) * (image.dimensions() - 2)
    kernel = hl.jit(result, [image], target=target)
    schedule_for(kernel, (*layers, 3000, random.choice([300, 1000, 5000])), dtype=dtype)
    pinned, reference = kernel._pinned(), hl.jit(result, [image], target="host-reference")
    for width in random.integers(1, [70, 1200]):
        pixels = noise((*layers, 35 if width < 70 else 2, width), dtype)
        assert_array_equal(pinned(pixels), reference(pixels))
