"""What a plan costs, counted in points, lanes, tasks and code rather than in seconds."""

import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import LARGE, box_blur, line_of, noise, schedule_for, x, y

import halide_c as hl
from benchmarks.corpus import jobs
from halide_c._run import profile

c = hl.Var("c")
PADDINGS = {"mirror_image": "symmetric", "mirror_interior": "reflect", "repeat_image": "wrap"}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(profile, "_SECONDS", 0.001)


def window_sums(pixels, radius, mode="edge"):
    padded = np.pad(pixels, [(radius, radius)] * 2 + [(0, 0)] * (pixels.ndim - 2), mode)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * radius + 1,) * 2, (0, 1))
    return windows.sum((-2, -1), pixels.dtype)


def blurred_twice(boundary):
    image = result = hl.ImageParam(hl.Int(32), 2, "image")
    for _ in range(2):
        edge = getattr(hl.BoundaryConditions, boundary)(
            result, [(0, image.width()), (0, image.height())]
        )
        rows = hl.lambda_func(x, y, sum(edge[x + i, y] for i in range(-4, 5)))
        result = hl.lambda_func(x, y, sum(rows[x, y + i] for i in range(-4, 5)))
    return hl.jit(result, [image])


@pytest.mark.parametrize("boundary", PADDINGS)
def test_a_func_behind_any_boundary_is_computed_about_once(boundary):
    kernel, pixels, mode = blurred_twice(boundary), noise((600, 500), np.int32), PADDINGS[boundary]
    assert_array_equal(kernel(pixels), window_sums(window_sums(pixels, 4, mode), 4, mode))
    assert max(each.recomputation for each in kernel.profile(pixels).values()) < 1.7


@pytest.mark.parametrize("boundary", ["mirror_image", "mirror_interior"])
@pytest.mark.parametrize("height", [1, 3, 40])
def test_a_tile_needs_only_what_is_near_it_of_a_mirrored_func(boundary, height):
    image, (source, result), yi = hl.ImageParam(hl.Int(32), 2), hl.funcs("source result"), hl.Var()
    source[x, y] = image[x, y]
    edge = getattr(hl.BoundaryConditions, boundary)(
        source, [(0, image.width()), (0, image.height())]
    )
    result[x, y] = sum(edge[x + i, y + j] for i in range(-4, 5) for j in range(-4, 5))
    source.compute_at(result.split(y, y, yi, 8), y)
    kernel, pixels = hl.jit(result, [image]), noise((height, 9), np.int32)
    assert_array_equal(kernel(pixels), window_sums(pixels, 4, PADDINGS[boundary]))
    assert kernel.profile(pixels)["source"].recomputation <= 2


@pytest.mark.parametrize("channels", [5, 7, 12])
def test_interleaved_channels_share_vectors_with_pixels(channels):
    image, r = hl.ImageParam(hl.UInt(16), 3, "image", layout="hwc"), hl.RDom([(-2, 5)] * 2)
    edge, box = hl.BoundaryConditions.repeat_edge(image), hl.Func("box")
    box[x, y, c] = hl.sum(edge[x + r.x, y + r.y, c])
    kernel, pixels = hl.jit(box, [image]), noise((90, 301, channels), np.uint16)
    assert_array_equal(kernel(pixels), window_sums(pixels, 2))
    assert "vectorize(cv).vectorize(xv)" in line_of(kernel.source("schedule"), "box")
    other = noise((3, 5, channels + 1), np.uint16)
    assert_array_equal(kernel._pinned()(other), window_sums(other, 2))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("reduce", ["count", "maximum", "argmax"])
def test_a_whole_reduction_has_lanes_along_memory_and_threads(reduce, order):
    image, total = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("total")
    r, pixels = hl.RDom(image), np.asarray(noise((700, 900)).round(2), order=order)
    value = image[r.x, r.y]
    if reduce == "argmax":
        column, row, _ = hl.argmax(value)
        total[()], expected = row * 900 + column, pixels.argmax()
    elif reduce == "maximum":
        total[()], expected = hl.maximum(value), pixels.max()
    else:
        total[()], expected = hl.sum(value > 0.5), (pixels > 0.5).sum()
    kernel = hl.jit(total, [image])
    assert kernel(pixels, shape=()) == expected
    schedule = kernel.source("schedule")
    assert "parallel" in schedule
    if reduce != "argmax":
        assert re.search(rf"split\(\w+_{'x' if order == 'C' else 'y'}, \w+, lanes", schedule)


def test_a_maximum_of_zeros_has_one_sign_in_any_order():
    image, total = hl.ImageParam(hl.Float(32), 1), hl.Func()
    total[()] = hl.maximum(image[hl.RDom(image).x])
    for place in (0, 77, 4999):
        zeros = np.zeros(5000, np.float32)
        zeros[place] = -0.0
        for automatic in (False, True):
            assert np.signbit(hl.jit(total, [image], autoschedule=automatic)(zeros, shape=()))


def test_butterflies_are_not_inlined_until_they_are_refused():
    image = result = hl.ImageParam(hl.Int(32), 1, "image")
    expected = row = noise((1 << 16,), np.int32)
    for half in (1 << level for level in range(16)):
        low = x / (2 * half) * (2 * half) + x % half
        a, b = result[low], result[low + half]
        result = hl.lambda_func(x, hl.select(x % (2 * half) < half, a + b, a - b))
        a, b = expected.reshape(-1, 2, half).transpose(1, 0, 2)
        expected = np.stack([a + b, a - b], 1).ravel()
    kernel = hl.jit(result, [image])
    assert_array_equal(kernel(row, shape=row.shape), expected)
    assert len(kernel.source("stmt")) < 200_000


def test_funcs_are_not_inlined_until_one_that_is_too_vast_to_store_is_refused():
    def looked_up(table, func, clamp):
        """For Funcs or for plain functions. A line is taken from a vast volume."""
        volume = func(3, lambda i, j, k: sum(table((i * n + j + 5 * k) % 64) for n in range(16)))
        soft = func(3, lambda i, j, k: sum(volume(i + n, j - n * n, k + n % 3) for n in range(16)))
        line = func(1, lambda i: i + soft(100 * i, 100 * i, 100 * i) % 7)
        near = func(1, lambda i: sum(line(i + n) for n in range(16)))
        far = func(1, lambda i: sum(near(i + 16 * n) for n in range(16)))
        sparse = func(2, lambda i, j: 31 * i + j)  # It would take 16 GiB, and is no use stored.

        def result(i):
            a, b = table(i % 64) * 999 % 65536, table(i % 61) * 999 % 65536
            return table(clamp(far(i) // 5000, 0, 63)) + sparse(a, b) + sparse(b, a)

        return result

    def func(rank, formula):
        f, variables = hl.Func(f"rank_{rank}"), (x, y, c)[:rank]
        f[variables] = formula(*variables)
        return lambda *at: f[at]

    image, values = hl.ImageParam(hl.Int(32), 1), np.arange(64, dtype=np.int32) ** 2 % 61
    kernel = hl.jit(hl.lambda_func(x, looked_up(image.__getitem__, func, hl.clamp)(x)), [image])
    expected = looked_up(values.take, lambda _, formula: formula, np.clip)(np.arange(0, 1000, 111))
    assert "rank_2" not in kernel.source("stmt", values, shape=1000)
    assert_array_equal(kernel(values, shape=1000)[::111], expected)
    assert len(kernel.source("stmt")) < 200_000


def test_a_pyramid_deeper_than_its_image_is_not_inlined_until_it_is_refused():
    image = level = hl.ImageParam(hl.Int(32), 2, "image")
    width, height, edges = image.width(), image.height(), []
    for _ in range(12):
        edges.append(hl.BoundaryConditions.repeat_edge(level, [(0, width), (0, height)]))
        width, height = (width + 1) / 2, (height + 1) / 2
        level = hl.lambda_func(x, y, edges[-1][2 * x, 2 * y] + edges[-1][2 * x + 1, 2 * y + 1])
    for edge in reversed(edges):
        taps = sum(level[x / 2 + i, y / 2 + j] for i in (0, 1) for j in (0, 1))
        level = hl.lambda_func(x, y, edge[x, y] + taps)
    result = hl.jit(level, [image])(np.ones((32, 32), np.int32), shape=(32, 32))
    assert_array_equal(result, np.int64(sum(8**depth for depth in range(13))).astype(np.int32))


@pytest.mark.parametrize("target", ["host", "host-opencl"])
def test_code_is_no_larger_for_a_small_image(target):
    image = u = hl.ImageParam(hl.Float(32), 2, "image")
    for _ in range(6):
        e = hl.BoundaryConditions.repeat_edge(u, [(0, image.width()), (0, image.height())])
        u = hl.lambda_func(x, y, (e[x - 1, y] + e[x + 1, y] + e[x, y - 1] + e[x, y + 1]) / 4)
    small, large = (
        len(hl.jit(u, [image], target=target).source("stmt", np.empty((n, n), np.float32)))
        for n in (64, 1000)
    )
    assert small < 2 * large


def test_it_plans_again_when_a_param_changes_the_footprints():
    image, bound = hl.ImageParam(hl.Int(32), 2, "image"), hl.Param(hl.Int(32), "bound")
    gain, (table, result) = hl.Param(hl.Float(32), "gain", 1), hl.funcs("table result")
    table[x] = hl.sqrt(hl.exp(hl.sin(hl.f32(x))) * 0 + x)
    result[x, y] = gain * table[hl.clamp(image[x, y], 0, bound)]
    kernel, pixels = hl.jit(result, [image, bound, gain]), np.full((200, 200), 49, np.int32)
    assert_array_equal(kernel(pixels, 255), 7)
    assert line_of(kernel.source("schedule"), "table")
    before = hl._native.compilation_count()
    assert_array_equal(kernel(pixels, 1100, 1000), 7000)  # Planned again, to the same plan.
    assert hl._native.compilation_count() == before
    assert_array_equal(kernel(pixels, 2**31 - 2), 7)
    assert not line_of(kernel.source("schedule"), "table")


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_an_extern_stage_leaves_the_rest_free(target):
    image, (doubled, total) = hl.ImageParam(hl.Int(32), 2, "image"), hl.funcs("doubled total")

    def double(given, out):
        out[...] = 2 * given

    doubled.define_extern(double, [hl.lambda_func(x, y, image[x, y])], hl.Int(32), [x, y])
    r = hl.RDom(image)
    total[()] = hl.sum(doubled[r.x, r.y])
    kernel, pixels = hl.jit(total, [image], target=target), noise((400, 500), np.int32)
    assert kernel(pixels, shape=()) == (2 * pixels).sum(dtype=np.int32)
    assert "rfactor" in kernel.source("schedule")
    assert ("gpu_" in kernel.source("schedule")) == (target != "host")


def test_a_schedule_is_kept_on_disk(tmp_path):
    program = """
import numpy as np, halide_c as hl
from samples import box_blur, box_sums, noise
image, blur = box_blur()
kernel, pixels = hl.jit(blur, [image]), noise((300, 400))
assert np.array_equal(kernel(pixels), box_sums(pixels))
print(kernel.source("schedule"))
"""
    paths = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    environment = os.environ | {"HALIDE_C_CACHE": str(tmp_path), "PYTHONPATH": paths}

    def run():
        text = subprocess.check_output([sys.executable, "-c", program], env=environment)
        return text, {path: path.stat().st_ino for path in tmp_path.rglob("*.halide_c")}

    text, entries = run()
    assert any(text.strip() in path.read_bytes() for path in entries)
    assert run() == (text, entries)  # An entry that is made again is a new file.


@pytest.mark.parametrize("threads", [16, 64])
def test_there_are_tasks_enough_for_many_threads(threads):
    image, blur = box_blur()
    before = hl.set_num_threads(threads)
    try:
        schedule = schedule_for(hl.jit(blur, [image]), LARGE)
    finally:
        hl.set_num_threads(before)
    tasks = int(re.search(r"(\d+) tasks", line_of(schedule, "blur"))[1])
    assert tasks / (threads * math.ceil(tasks / threads)) > 0.75


@pytest.mark.parametrize(
    "seed", [s if s < 12 else pytest.param(s, marks=pytest.mark.slow) for s in range(4, 50)]
)
def test_a_generated_pipeline_gives_what_its_plain_schedule_does(seed):
    job, plain = jobs.draw(seed), jobs.draw(seed)
    jobs.schedule_plainly(plain)
    assert_array_equal(job.run(job.kernel()), plain.run(plain.kernel(autoschedule=False)))


@pytest.mark.parametrize(("first", "second"), [((0, 1), (0, 3)), ((100, 101), (100, 160))])
def test_it_plans_again_when_params_come_to_another_extent(first, second):
    image, low, high = hl.ImageParam(hl.Float(32), 2), hl.Param(hl.Int(32)), hl.Param(hl.Int(32))
    dear = hl.lambda_func(x, y, hl.exp(hl.BoundaryConditions.repeat_edge(image)[x, y]))
    total = hl.lambda_func(x, y, hl.sum(dear[x, y + hl.RDom([(low, high - low)]).x]))
    used, fresh = (hl.jit(total, [image, low, high]) for _ in range(2))
    pixels = noise((500, 600))
    before = used.source("schedule", pixels, *first)
    after = used.source("schedule", pixels, *second)
    assert before != after == fresh.source("schedule", pixels, *second)


def test_histograms_that_threads_fill_side_by_side_share_no_cache_lines():
    image = hl.ImageParam(hl.UInt(8), 3, "image", layout="hwc")
    counts, below, equalized = hl.funcs("counts below equalized")
    r, bins = hl.RDom([(0, image.width()), (0, image.height())]), hl.RDom([(1, 255)])
    counts[image[r.x, r.y, c], c] += 1
    below[x, c] = counts[x, c]
    below[bins, c] += below[bins - 1, c]
    equalized[x, y, c] = below[image[x, y, c], c]
    kernel, pixels = hl.jit(equalized, [image]), noise((65, 240, 4), np.uint8)
    schedule = kernel.source("schedule", pixels)
    assert not (
        re.search(r"counts.*parallel\(c\)", schedule)
        and re.search(r"counts.*reorder_storage\(c", schedule)
    )
    assert_array_equal(kernel(pixels)[3, 5], (pixels <= pixels[3, 5]).sum((0, 1)))


def test_it_plans_again_for_many_more_threads():
    image, blur = box_blur()
    kernel, before = hl.jit(blur, [image]), hl.set_num_threads(2)
    try:
        few = schedule_for(kernel, LARGE)
        hl.set_num_threads(64)
        assert few != schedule_for(kernel, LARGE) == schedule_for(hl.jit(blur, [image]), LARGE)
    finally:
        hl.set_num_threads(before)


@pytest.mark.parametrize("planes", [9, 19])
def test_planes_that_a_mux_chooses_among_are_unrolled(planes):
    image = hl.ImageParam(hl.Int(32), 3, "image")
    mass = sum(image[x, y, k] for k in range(planes))
    result = hl.lambda_func(x, y, c, hl.mux(c, [image[x, y, k] * k + mass for k in range(planes)]))
    kernel = hl.jit(result, [image])
    for count in (planes, planes + 1):
        cells = noise((count, 200, 300), np.int32)
        expected = cells[:planes] * np.arange(planes)[:, None, None] + cells[:planes].sum(0)
        assert_array_equal(kernel(cells, shape=expected.shape), expected.astype(np.int32))
    assert "select" not in kernel.source("stmt").partition("produce")[2]


def test_threads_count_into_bins_of_their_own():
    values, counts = hl.ImageParam(hl.UInt(8), 1), hl.lambda_func(x, hl.i64(0))
    counts[hl.i32(values[hl.RDom(values).x])] += 1
    kernel, given = hl.jit(counts, [values]), noise((9_000_000,), np.uint8)
    assert_array_equal(kernel(given, shape=256), np.bincount(given, minlength=256))
    assert "parallel(strip)" in kernel.source("schedule")
    assert "reorder_storage(strip" not in kernel.source("schedule")


@pytest.mark.parametrize("shape", [(12, 40000), (600, 160, 4)])
def test_rows_take_turns_at_a_scan_that_fills_no_vector(shape):
    image, total = hl.ImageParam(hl.Float(32), len(shape), "image"), hl.Func("total")
    r, channel = hl.RDom([(1, image.dim(len(shape) - 2).extent() - 1)]), (c,) * (len(shape) - 2)
    total[*channel, x, y] = image[*channel, x, y]
    total[*channel, r.x, y] += total[*channel, r.x - 1, y] / 2
    kernel = hl.jit(hl.lambda_func(*channel, x, y, total[*channel, x, y]), [image])
    update = re.search(r"^total\.update.*", schedule_for(kernel, shape), re.MULTILINE)[0]
    assert re.search(r"(unroll|vectorize)\(y[uv]\)", update)


def test_a_count_of_ten_channels_has_no_masked_lanes():
    image = hl.ImageParam(hl.Float(64), 3, "image")
    r = hl.RDom([(0, image.width()), (0, image.height())])
    kernel = hl.jit(hl.lambda_func(c, hl.sum(image[r.x, r.y, c] > 100)), [image])
    pixels = (noise((346, 367, 10), np.float64) * 200).transpose(2, 0, 1)
    assert_array_equal(kernel(pixels, shape=10), (pixels > 100).sum((1, 2)))
    updates = re.findall(r"update.*split\(c, c, cv, (\d+), hl.Tail", kernel.source("schedule"))
    assert set(updates) == {"10"}


@pytest.mark.parametrize("columns", [8, 11, 16])
def test_short_dense_rows_are_summed_a_vector_at_a_time(columns):
    image, total = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("total")
    r, pixels = hl.RDom(image), noise((20000, columns), np.int32)
    total[()] = hl.sum(image[r.x, r.y])
    kernel = hl.jit(total, [image])
    assert kernel(pixels, shape=()) == pixels.sum(dtype=np.int32)
    assert re.search(rf"split\(\w+_x, \w+, lanes\w*, {columns}\b", kernel.source("schedule"))
    other = noise((5, columns + 3), np.int32)
    assert kernel._pinned()(other, shape=()) == other.sum(dtype=np.int32)


@pytest.mark.parametrize("height", [1, 3, 4, 401])
def test_rows_that_are_computed_together_serve_any_height(height):
    image, tall = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("tall")
    edge = hl.BoundaryConditions.repeat_edge(image)
    tall[x, y] = sum(edge[x, y + j] * edge[x, y + j] for j in range(-3, 4))
    kernel, pixels = hl.jit(tall, [image]), noise((height, 300), np.int32)
    kernel(noise((400, 300), np.int32))
    assert "unroll(y" in line_of(kernel.source("schedule"), "tall")
    padded = np.pad(pixels * pixels, [(3, 3), (0, 0)], "edge")
    assert_array_equal(kernel._pinned()(pixels), sum(padded[j:][:height] for j in range(7)))


def test_the_channels_of_short_rows_are_reduced_together():
    image, radius = hl.ImageParam(hl.Int(32), 3, "image"), hl.Param(hl.Int(32), "radius")
    r, peak = hl.RDom([(0, radius)] * 2), hl.Func("peak")
    peak[x, y, c] = hl.maximum(image[x + r.x, y + r.y, c])
    kernel, pixels = hl.jit(peak, [image, radius]), noise((3, 100, 24), np.int32)
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (5, 5), (1, 2))
    assert_array_equal(kernel(pixels, 5, shape=(3, 96, 20)), windows.max((-2, -1)))
    assert re.search(r"update\(0\).*unroll\(cu\)", kernel.source("schedule"))


@pytest.mark.parametrize("channels", [3, 4, 8])
@pytest.mark.parametrize("sums_first", [False, True])
def test_packed_pixels_are_gathered_with_no_call_to_the_runtime(channels, sums_first):
    image = hl.ImageParam(hl.UInt(16), 3, "image", layout="hwc")
    curve, (toned, soft) = hl.ImageParam(hl.UInt(16), 1, "curve"), hl.funcs("toned soft")
    pixels, table = noise((300, 404, channels), np.uint16), noise(256, np.uint16)
    if sums_first:  # The gather then has the lanes of the sum.
        r = hl.RDom([(0, 5)] * 2)
        toned[x, y, c] = curve[hl.sum(image[x + r.x, y + r.y, c]) & 255]
        result, expected = toned, table[window_sums(pixels, 2)[2:-2, 2:-2] & 255]
    else:
        toned[x, y, c] = curve[image[x, y, c] & 255]
        soft[x, y, c] = sum(toned[x + i, y + j, c] for i in range(3) for j in range(3))
        result, expected = soft, window_sums(table[pixels & 255], 1)[1:-1, 1:-1]
    shape = expected.shape
    wide = hl.jit(result, [image, curve], target="x86-64-linux-avx512_skylake")
    assert "vectorize(cv)" in line_of(wide.source("schedule", pixels, table, shape=shape), "toned")
    assert "hlc_read_lanes" not in wide.source("llvm", pixels, table, shape=shape)
    assert_array_equal(hl.jit(result, [image, curve])(pixels, table, shape=shape), expected)
