"""The passes that change only how memory is reached: each acts where it should, and only there."""

import re

import numpy as np
import pytest
from lowered import c, statement, x, y, yi

import halide_c as hl

IMAGE = np.random.default_rng(0).integers(0, 9, (40, 300)).astype(np.float32)


def fused_stencil():
    image, (first, second) = hl.ImageParam(hl.Float(32), 2, "image"), hl.funcs("first second")
    first[x, y] = image[x, y] * image[x, y + 1]
    second[x, y] = sum(first[x + i, y + j] for i in range(3) for j in range(3))
    second.split(y, y, yi, 16).vectorize(x, 16)
    first.store_at(second, y).compute_at(second, yi).vectorize(x, 16)
    return image, second


def test_a_fused_stage_prefetches_only_the_row_that_is_new():
    image, f = fused_stencil()
    assert statement(f, IMAGE, inputs=[image], shape=(37, 298)).count("prefetch image") == 1
    products = IMAGE[:-1] * IMAGE[1:]
    expected = sum(products[j:][:37, i:][:, :298] for i in range(3) for j in range(3))
    np.testing.assert_array_equal(hl.jit(f, [image])(IMAGE, shape=(37, 298)), expected)


def test_a_loop_over_taps_has_its_last_row_prefetched():
    image, (down, across) = hl.ImageParam(hl.Float(32), 2, "image"), hl.funcs("down across")
    r = hl.RDom([(0, 15)])
    down[x, y] = hl.sum(image[x, y + r.x])
    across[x, y] = hl.sum(down[x + r.x, y] * 2 + 1)
    down.compute_at(across.vectorize(x, 16), y).vectorize(x, 16)
    text = statement(across, IMAGE, inputs=[image], shape=(26, 286))
    assert re.search(r"prefetch image\[.*stride\.1 \* 15", text)
    windows = np.lib.stride_tricks.sliding_window_view(IMAGE, (15, 15))
    result = hl.jit(across, [image])(IMAGE, shape=(26, 286))
    np.testing.assert_array_equal(result, 2 * windows.sum((2, 3)) + 15)


@pytest.mark.parametrize(("lanes", "lines"), [(8, 0), (32, 4)])
def test_a_lone_loop_prefetches_if_a_step_takes_many_lines(lanes, lines):
    image, pixels = hl.ImageParam(np.int32, 2, "image"), np.arange(9000, dtype="i4").reshape(9, -1)
    f = hl.lambda_func(x, y, image[2 * x, y] * 3 + image[2 * x + 1, y]).vectorize(x, lanes)
    assert statement(f, pixels, inputs=[image], shape=(9, 500)).count("prefetch image") == lines
    result = hl.jit(f, [image])(pixels, shape=(9, 500))
    np.testing.assert_array_equal(result, pixels[:, ::2] * 3 + pixels[:, 1::2])


@pytest.mark.skipif(hl.get_host_target().arch is not hl.TargetArch.X86, reason="x86 alone streams")
@pytest.mark.parametrize("offset", [0, 1])
def test_a_large_output_is_streamed_whatever_its_alignment(offset):
    f = hl.Func("f")
    f[x, y] = x ^ y
    f.vectorize(x, 8).parallel(y, 64)
    out = np.zeros((2048, 3001), np.int32)[:, offset:]
    kernel = hl.jit(f, [])
    kernel(out=out)
    assert "movnt" in kernel.source("asm")
    np.testing.assert_array_equal(out, np.arange(2048)[:, None] ^ np.arange(3001 - offset))


def test_several_streams_go_through_the_caches():
    f = hl.Func("f")
    f[x, y, c] = x ^ y ^ c
    f.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 8)
    assert "streaming" not in statement(f, shape=(3, 64, 64))


SCANS = {
    "forward": (lambda f, r: (r, f[r - 1, y] + f[r, y]), True),
    "backward": (lambda f, r: (299 - r, f[300 - r, y] - f[299 - r, y]), True),
    "two back": (lambda f, r: (r, f[hl.max(r - 2, 0), y] + f[r - 1, y] * 0.5), True),
    "ahead": (lambda f, r: (r - 1, f[r, y] + f[r - 1, y]), False),
}


@pytest.mark.parametrize("unrolling", [1, 4])
@pytest.mark.parametrize("name", SCANS)
def test_a_scan_keeps_its_last_value_in_a_register(name, unrolling):
    update, is_carried = SCANS[name]
    image, f, r = hl.ImageParam(hl.Float(32), 2), hl.Func("f"), hl.RDom([(1, 299)])
    f[x, y] = image[x, y]
    place, value = update(f, r.x)
    f[place, y] = value
    f.update().unroll(r.x, unrolling)
    expected = hl.jit(f, [image], target="host-reference")(IMAGE)
    for target in ("host", "host-simulator"):
        np.testing.assert_array_equal(hl.jit(f, [image], target=target)(IMAGE), expected)
    assert ("carried" in statement(f, IMAGE, inputs=[image])) == is_carried


@pytest.mark.parametrize(("taps", "is_unrolled"), [(5, True), (50, False)])
def test_a_tiny_loop_is_unrolled(taps, is_unrolled):
    image, f, r = hl.ImageParam(hl.Float(32), 2), hl.Func("f"), hl.RDom([(0, taps)], "r")
    f[x, y] = hl.sum(image[x + r.x, y])
    text = statement(f, IMAGE, inputs=[image], shape=(40, 250))
    assert ("for sum" not in text) == is_unrolled


def test_a_large_result_keeps_its_pages_while_any_view_of_it_lives():
    f, k = hl.Func("f"), hl.Param(hl.Int(32), "k")
    f[x] = x * k
    kernel = hl.jit(f.vectorize(x, 8), [k])
    views = [kernel(factor, shape=(1 << 21,))[-2:] for factor in range(4)]
    np.testing.assert_array_equal(views, np.outer(range(4), [(1 << 21) - 2, (1 << 21) - 1]))


def test_a_running_sum_is_carried_through_both_borders():
    image, f, r = hl.ImageParam(hl.Float(32), 2), hl.Func("f"), hl.RDom([(1, 299)])
    edge = hl.BoundaryConditions.repeat_edge(image)
    f[x, y] = 0.0
    f[r.x, y] = f[r.x - 1, y] + edge[r.x + 2, y] - edge[r.x - 3, y]
    f.update().partition(r.x, hl.Partition.Always)
    wide = np.pad(IMAGE, [(0, 0), (2, 2)], "edge")
    expected = np.pad(np.cumsum(wide[:, 5:] - wide[:, :-5], axis=1), [(0, 0), (1, 0)])
    np.testing.assert_array_equal(hl.jit(f, [image])(IMAGE), expected)


def test_a_stage_that_reuses_nothing_does_not_stop_its_producer_from_warming_up():
    image, (copy, column, f) = hl.ImageParam(hl.Float(32), 2), hl.funcs("copy column f")
    copy[x, y] = image[x, y]
    column[x, y] = copy[x, y] + copy[x, y + 2]
    f[x, y] = column[x, y] + column[x + 1, y]
    f.split(y, y, yi, 8)
    for stage in (copy, column):
        stage.store_at(f, y).compute_at(f, yi)
    assert "for f.yi from -2 to 7" in statement(f, IMAGE, inputs=[image], shape=(38, 299))
    sums = IMAGE[:-2] + IMAGE[2:]
    result = hl.jit(f, [image])(IMAGE, shape=(38, 299))
    np.testing.assert_array_equal(result, sums[:, :-1] + sums[:, 1:])
