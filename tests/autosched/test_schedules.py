"""Automatic schedules: right at every size, with the structure that each kind of pipeline needs."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from probing import probed
from samples import (
    LARGE,
    box_blur,
    box_sums,
    histogram,
    line_of,
    noise,
    product,
    schedule_for,
    transposed,
    whole_sum,
    x,
    y,
)

import halide_c as hl
from benchmarks import pipelines
from benchmarks.unscheduled import without_schedule


def assert_pasting_gives_the_same_loops(schedule, kernel, output, inputs, target="host"):
    def loop_nest(each):
        return re.sub(r"\$\d+", "", each._executable.source("loop nest", None))

    names = {each.name().replace("$", "_"): each for each in inputs}
    exec(schedule, {"hl": hl, "pipeline": hl.Pipeline(output), **names})
    assert loop_nest(hl.jit(output, inputs, target=target, autoschedule=False)) == loop_nest(kernel)


def test_a_separable_stencil_slides_down_parallel_strips():
    image, blur = box_blur()
    schedule = schedule_for(hl.jit(blur, [image]), LARGE)
    assert re.search(r"compute_at\(blur.*store_at\(blur.*vectorize", line_of(schedule, "rows"))
    assert re.search(r"vectorize\(xv\).*parallel", line_of(schedule, "blur"))


def test_lanes_follow_the_layout():
    image, blur = box_blur()
    column_major = np.empty(LARGE, np.float32, order="F")
    schedule = hl.jit(blur, [image]).source("schedule", column_major, out=column_major.copy("F"))
    assert "vectorize(yv)" in line_of(schedule, "blur")
    image, blur = box_blur(3, layout="hwc")
    schedule = schedule_for(hl.jit(blur, [image]), (*LARGE, 3))
    assert re.search(r"reorder\(c[uv], xv.*(unroll\(cu|vectorize\(cv)", line_of(schedule, "blur"))


@pytest.mark.parametrize("features", ["sse41", "avx2", "avx512_skylake"])
def test_a_costly_table_is_computed_once_and_a_cheap_func_is_inlined(features):
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    curve, inverted, graded = hl.funcs("curve inverted graded")
    curve[x] = hl.pow(x / 255.0, 2.2)
    inverted[x, y] = 255 - image[x, y]
    graded[x, y] = curve[hl.i32(inverted[x, y])]
    kernel = hl.jit(graded, [image], target=f"x86-64-linux-{features}")
    schedule = schedule_for(kernel, LARGE, dtype=np.uint8)
    assert "compute_root" in line_of(schedule, "curve")
    assert not line_of(schedule, "inverted")


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_a_schedule_for_a_large_image_is_right_for_any(target):
    image, blur = box_blur(3, layout="hwc")
    kernel = hl.jit(blur, [image], target=target)
    schedule_for(kernel, (*LARGE, 3))
    pinned = kernel._pinned()
    for shape in [(1, 1, 1), (5, 37, 3), (35, 9, 4)]:
        pixels = noise(shape)
        assert_array_equal(pinned(pixels), box_sums(pixels))


def test_it_schedules_again_only_for_a_very_different_call():
    image, blur = box_blur()
    kernel = hl.jit(blur, [image])
    kernel(noise((300, 400)))
    before, schedule = hl._native.compilation_count(), kernel.source("schedule")
    for shape in [(301, 399), (150, 900), (1000, 200)]:
        assert_array_equal(kernel(noise(shape)), box_sums(noise(shape)))
    assert hl._native.compilation_count() == before
    assert schedule_for(kernel, (4, 100_000)) != schedule
    assert schedule_for(kernel, (300, 400)) == schedule


def test_estimates_count_for_more_than_the_call():
    image, blur = box_blur()
    assert "parallel" not in schedule_for(hl.jit(blur, [image]), (20, 20))
    blur.set_estimates([(0, 2000), (0, 2000)])
    assert "parallel" in schedule_for(hl.jit(blur, [image]), (20, 20))


def test_only_a_pipeline_with_no_directive_is_scheduled_and_its_funcs_stay_as_they_were():
    image, blur = box_blur()
    default = hl.jit(blur, [image], autoschedule=False).source("schedule")
    assert schedule_for(hl.jit(blur, [image]), LARGE) != default
    assert hl.jit(blur, [image], autoschedule=False).source("schedule") == default
    blur.unroll(x, 7)
    assert "vectorize" not in schedule_for(hl.jit(blur, [image]), LARGE)
    forced = schedule_for(hl.jit(blur, [image], autoschedule=True), LARGE)
    assert "vectorize" in forced
    assert ", 7)" not in forced


@pytest.mark.parametrize(
    ("define", "dtype", "word"),
    [
        (lambda: ([(pair := box_blur())[0]], pair[1]), np.float32, "store_at"),
        (product, np.float32, "rfactor([])"),
        (histogram, np.uint8, "rfactor([(strips, strip)])"),
        (lambda: whole_sum(hl.Int(32)), np.int32, "(lanes, lane), (strips, strip)"),
        (transposed, np.float32, ".in_()"),
    ],
)
def test_the_schedule_can_be_pasted(define, dtype, word):
    inputs, output = define()
    kernel, arrays = hl.jit(output, inputs), [np.empty((900, 900), dtype)] * len(inputs)
    shape = {} if output.dimensions() else {"shape": ()}
    schedule = kernel.source("schedule", *arrays, **shape)
    assert word in schedule
    assert_pasting_gives_the_same_loops(schedule, kernel, output, inputs)


def test_a_float_sum_keeps_its_order_unless_math_is_fast():
    inputs, total = whole_sum(hl.Float(32))
    pixels = noise((500, 700))
    exact, fast = (hl.jit(total, inputs, fast_math=each) for each in (False, True))
    assert exact(pixels, shape=()) == np.cumsum(pixels, dtype=np.float32)[-1]
    assert "rfactor" not in exact.source("schedule")
    assert_allclose(fast(pixels, shape=()), pixels.sum(dtype=np.float64), rtol=1e-5)
    assert "rfactor" in fast.source("schedule")


def test_a_product_is_blocked_and_still_adds_in_order():
    inputs, total = product()
    kernel, a, b = hl.jit(total, inputs), noise((61, 50)), noise((50, 75))
    expected = np.cumsum(a[:, :, None] * b, axis=1, dtype=np.float32)[:, -1]
    assert_array_equal(kernel(a, b, shape=(61, 75)), expected)
    assert re.search(r"update\(0\).*unroll\(xu\).unroll\(yu\)", kernel.source("schedule"))


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_a_histogram_is_shared_out_and_exact(target):
    inputs, counts = histogram()
    kernel, pixels = hl.jit(counts, inputs, target=target), noise((333, 401), np.uint8)
    assert_array_equal(kernel(pixels), np.bincount(pixels.ravel(), minlength=256))
    assert "rfactor" in kernel.source("schedule")


def test_a_scan_along_rows_is_vectorized_across_them():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    scan, result = hl.funcs("scan result")
    r = hl.RDom([(1, image.height() - 1)])
    scan[x, y] = image[x, y]
    scan[x, r.x] += scan[x, r.x - 1]
    result[x, y] = scan[x, y]
    kernel, pixels = hl.jit(result, [image]), noise((200, 301))
    assert_array_equal(kernel(pixels), np.cumsum(pixels, 0))
    assert re.search(r"update\(0\).*vectorize\(xv\)", kernel.source("schedule"))


def test_storing_never_asks_for_more_input():
    row = hl.ImageParam(hl.Float(32), 1, "row")
    sheared, index, diagonal, looked_up = hl.funcs("sheared index diagonal looked_up")
    sheared[x, y] = hl.exp(hl.sin(row[x - y]))
    diagonal[x, y] = sheared[x, x] + sheared[x + 1, x + 1] + sheared[x + 2, x + 2]
    result = hl.jit(diagonal, [row])(np.zeros(1, np.float32), shape=(300, 300))
    assert_array_equal(result, 3)
    index[x] = hl.clamp(hl.i32(hl.sqrt(hl.f32(x)) * 3), 0, 9999)
    looked_up[x, y] = row[index[x]]
    result = hl.jit(looked_up, [row])(np.arange(64, dtype=np.float32), shape=(300, 400))
    assert_array_equal(result[7], (np.sqrt(np.arange(400, dtype=np.float32)) * 3).astype(int))


def test_a_one_element_sum():
    inputs, total = whole_sum(hl.Int(32))
    assert hl.jit(total, inputs)(np.int32([[7]]), shape=()) == 7


def test_an_argmax_written_as_a_hundred_pointwise_stages():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    best, where = hl.lambda_func(x, y, hl.f32(-1)), hl.lambda_func(x, y, 0)
    for i in range(25):
        tap = hl.lambda_func(x, y, image[x + i % 5, y + i // 5])
        wins = hl.lambda_func(x, y, tap[x, y] > best[x, y])
        best = hl.lambda_func(x, y, hl.select(wins[x, y], tap[x, y], best[x, y]))
        where = hl.lambda_func(x, y, hl.select(wins[x, y], i, where[x, y]))
    pixels = noise((104, 204))
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (5, 5)).reshape(100, 200, 25)
    assert_array_equal(hl.jit(where, [image])(pixels, shape=(100, 200)), windows.argmax(-1))


def test_a_read_that_only_inlining_keeps_is_planned_for():
    """A coordinate cannot wrap, so stored, `choice` never reads `total`. Data can."""
    data, total = hl.ImageParam(hl.Int(32), 1), hl.lambda_func(x, x)
    total[x] += 5
    choice = hl.lambda_func(x, hl.select(x + 1 >= x, 2, total[0]))
    kernel = hl.jit(hl.lambda_func(x, choice[hl.i32(hl.f32(data[x]))]), [data])
    assert_array_equal(kernel(np.arange(5000, dtype=np.int32)), 2)


QUICK = {"blur", "camera", "iir_blur", "lanczos", "matmul", "nl_means", "softmax", "stereo"}


@pytest.mark.parametrize(
    "name",
    [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in pipelines.NAMES],
)
def test_the_benchmarks_with_their_schedules_removed(name):
    benchmark = pipelines.load(name)
    parameters, result = without_schedule(benchmark.define)(hl, hl.get_host_target())
    inputs, output = benchmark.make_arrays(*benchmark.small_size)
    kernel = hl.jit(result, parameters)
    benchmark.check(kernel(*inputs, out=output), benchmark.expected(*inputs), name)
    assert "vectorize" in kernel.source("schedule")


def test_a_read_that_only_a_wrapping_variant_keeps_finds_its_func():
    image = hl.ImageParam(hl.Int(32), 2, "image")
    costly, result = hl.funcs("costly result")
    costly[x, y] = hl.exp(hl.sin(hl.f32(image[x, y])))
    result[x, y] = hl.select(4 * x + 1 == x + 2, costly[x, y], 0.0)
    result[x, y] += sum(costly[x + i, y + j] for i in range(3) for j in range(3))
    kernel, pixels = hl.jit(result, [image]), noise((12, 22), np.int32)
    schedule_for(kernel, (1202, 1602), dtype=np.int32, shape=LARGE)
    wide = probed(kernel._pinned(), cautions=2)
    assert_array_equal(wide(pixels, shape=(10, 20)), kernel(pixels, shape=(10, 20)))


@pytest.mark.parametrize(
    ("name", "target", "word"),
    [("local_laplacian", "host", "clone_in"), ("bilateral_grid", "host-simulator", "GPUShared")],
)
def test_a_benchmarks_schedule_can_be_pasted(name, target, word):
    benchmark = pipelines.load(name)
    inputs, output = without_schedule(benchmark.define)(hl, hl.Target("host"))
    values, out = benchmark.make_arrays(*benchmark.size)
    kernel = hl.jit(output, inputs, target=target)
    schedule = kernel.source("schedule", *values, out=out)
    assert word in schedule
    assert_pasting_gives_the_same_loops(schedule, kernel, output, inputs, target)


def test_a_reader_of_a_scan_keeps_its_rows_whole():
    benchmark = pipelines.load("summed_area")
    inputs, blur = without_schedule(benchmark.define)(hl, hl.Target("host"))
    schedule = schedule_for(hl.jit(blur, inputs), (1631, 2591), dtype=np.uint8, shape=(1600, 2560))
    assert "parallel(y)" in line_of(schedule, "blur")


@pytest.mark.parametrize("is_param", [False, True])
def test_a_sample_that_only_the_simulator_reads_is_still_a_reader(is_param):
    image, sampler = hl.ImageParam(hl.Int(32), 2, "image"), hl.Sampler("none", "nearest")
    table, total = hl.funcs("table total")
    r = hl.RDom([(0, 4)])
    table[x, y] = hl.i32(hl.exp(hl.sin(image[x, y] / 1e6)))
    sampler = hl.SamplerParam("sampler", sampler) if is_param else sampler
    sampled = hl.sample(table, sampler, (hl.f32(x), 0.5), bounds=[(0, 8), (0, 8)])
    total[x, y] = hl.i32(hl.cast(hl.Bool(), 1) | (sampled > 0))
    total[x, y] += table[x + r.x, y]
    kernel = hl.jit(total, [image, sampler][: 1 + is_param], target="host-simulator")
    schedule_for(kernel, (4000, 4003), dtype=np.int32, shape=(4000, 4000))
    result = kernel._pinned()(noise((8, 11), np.int32), shape=(8, 8))
    assert result.tolist() == [[5] * 8] * 8


def test_a_gradients_schedule_can_be_pasted():
    def gradient():
        image = hl.ImageParam(hl.Float(32), 1, "image")
        squared, loss, r = hl.Func("squared"), hl.Func("loss"), hl.RDom([(0, 64)])
        squared[x] = image[x] * image[x]
        loss[()] = hl.sum(hl.exp(squared[r.x]))
        return hl.propagate_adjoints(loss)[image], image

    slope, image = gradient()
    text = hl.jit(slope, [image]).source("schedule", noise(64))
    assert "compute_inline" in text
    exec(text, {"hl": hl, "pipeline": hl.Pipeline(slope), "image": image})
    pasted = hl.jit(slope, [image], autoschedule=False).source("schedule", noise(64))
    assert pasted.count("compute_root") == text.count("compute_root")
