"""Gathers that are staged and merged give the same values, and read nothing outside the array."""

import ctypes
import mmap

import numpy as np
import pytest
from sampling_model import coordinates, expected, f32

import halide_c as hl
from halide_c.testing import assert_same

x, y, c = hl.vars("x y c")


def fenced(array, at_end):
    """A contiguous copy that touches a page which cannot be read, after it or before it."""
    page = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for fence in (0, 2 * page):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + fence), page, 0) == 0
    start = 2 * page - array.nbytes if at_end else page
    copy = pages[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def warp_kernel(dtype, channels, sampler, target, lanes=8):
    image = hl.ImageParam(hl.Buffer(np.zeros(1, dtype)).type(), 3, "image", layout="hwc")
    points = hl.ImageParam(hl.Float(32), 2, "points")
    f = hl.Func()
    f[x, c] = hl.sample(image, sampler, (points[x, 0], points[x, 1]), c)
    f.bound(c, 0, channels).reorder(c, x).unroll(c).vectorize(x, lanes)
    return hl.jit(f, [image, points], target=target)


def check(kernel, image, sampler):
    height, width, channels = image.shape
    random = np.random.default_rng(0)
    inside = (random.random((2, 170)) - 0.5) * [[width - 3], [height - 3]]
    inside += [[width / 2], [height / 2]]
    points = np.hstack([f32(inside), coordinates(random, (width, height), False, 131)])
    result = kernel(image, points, shape=(channels, points.shape[1]))
    wanted = expected(image.transpose(2, 0, 1), sampler, points)
    assert_same(result, wanted.astype(result.dtype))


@pytest.mark.parametrize("target", ["host", "host-simulator"])
@pytest.mark.parametrize(
    ("dtype", "channels", "modes", "lanes", "is_staged"),
    [
        (np.uint8, 3, ("clamp_to_edge", "linear"), 8, True),
        (np.uint8, 3, ("clamp_to_edge", "nearest"), 16, False),
        (np.uint8, 4, ("repeat", "linear"), 8, False),
        (np.uint8, 1, ("clamp", "cubic"), 4, True),
        (np.int8, 2, ("clamp", "linear"), 32, True),
        (np.int16, 3, ("clamp_to_edge", "linear"), 8, True),
        (np.float16, 4, ("clamp_to_edge", "linear"), 8, True),
        (np.float32, 1, ("clamp_to_edge", "linear"), 8, True),
        (np.float32, 3, ("clamp_to_edge", "cubic"), 8, True),
    ],
)
def test_taps_inside_and_at_the_edges(target, dtype, channels, modes, lanes, is_staged):
    sampler = hl.Sampler(*modes, border=3)
    kernel = warp_kernel(dtype, channels, sampler, target, lanes)
    for shape in [(1, 1), (2, 1), (1, 2), (9, 12)]:
        image = np.random.default_rng(1).integers(-128, 128, (*shape, channels)).astype(dtype)
        check(kernel, fenced(image, at_end=True), sampler)
    check(kernel, fenced(image, at_end=False), sampler)
    assert ("staged" in kernel.source("stmt")) == is_staged


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(
    "view",
    [np.s_[::-1, :, :3], np.s_[:, ::-1, 1:], np.s_[..., 2::-1], np.s_[::2, ::2, 1:]],
    ids=str,
)
def test_views_are_read_within_their_span(view, at_end):
    image = np.random.default_rng(2).integers(0, 256, (5, 7, 4), np.uint8)
    kernel = warp_kernel(np.uint8, 3, hl.Sampler(), "host")
    check(kernel, fenced(image, at_end)[view], hl.Sampler())


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_clamped_neighbours_in_any_table_are_staged(target):
    keys = np.random.default_rng(3).integers(0, 256, 999, np.uint8)
    table, f = hl.funcs("table f")
    table[x] = hl.u16(x * x)
    key = hl.i32(hl.Buffer(keys)[x])
    taps = [table[hl.clamp(key + k, 3, 250)] for k in range(3)]
    f[x] = taps[2] - taps[0] * taps[1]
    table.compute_root()
    kernel = hl.jit(f.vectorize(x, 16), target=target)
    first, second, third = (np.clip(keys.astype(np.uint16) + k, 3, 250) ** 2 for k in range(3))
    assert_same(kernel(shape=999), third - first * second)
    assert "staged" in kernel.source("stmt")


def test_a_memory_that_the_loop_writes_is_read_as_it_changes():
    f, r = hl.Func(), hl.RDom([(0, 64)])
    f[x, y] = hl.u8(x + 3 * y)
    key = hl.i32(f[x, r]) % 60
    f[x, r + 1] = f[x, hl.clamp(key, 1, 50)] + f[x, hl.clamp(key + 1, 1, 50)]
    f.reorder_storage(y, x).compute_root().update().vectorize(x, 8)
    g = hl.Func()
    g[x, y] = f[x, y]
    results = [np.asarray(g.realize([16, 65], target=t)) for t in ["host", "host-reference"]]
    assert_same(*results)


def test_a_clamp_of_a_multiple_of_a_clamp_of_wild_data():
    x, lane = hl.vars("x lane")
    table, wild = np.arange(10, 20, dtype=np.int32), np.int32([2**31 - 9, 1, -(2**31), 2] * 4)
    first = 9 - 2 * hl.clamp(hl.Buffer(wild)[x], 0, 7)
    pairs = hl.lambda_func(x, sum(hl.Buffer(table)[hl.clamp(first + i, 0, 9)] for i in (0, 1)))
    pairs.split(x, x, lane, 4).vectorize(lane)
    for target in ("host", "host-simulator"):
        assert np.asarray(pairs.realize([16], target)).tolist() == [20, 35, 38, 31] * 4


@pytest.mark.parametrize("target", ["host", "host-simulator"])
@pytest.mark.parametrize("width", [1, 3, 41])
def test_lanes_of_a_tail_may_have_coordinates_that_were_never_computed(target, width):
    texels = np.arange(16, dtype=np.float32) ** 2
    place, sampled, result = hl.funcs("place sampled result")
    place[x] = hl.f32(x % 8 + 4) + 0.5
    sampled[x] = hl.sample(hl.Buffer(texels), hl.Sampler(filtering="cubic"), [place[x]])
    result[x] = sampled[x]
    place.compute_root()
    sampled.compute_root().vectorize(x, 4, hl.TailStrategy.RoundUp)
    actual = hl.jit(result, target=target)(shape=width)
    assert actual.tolist() == texels[np.arange(width) % 8 + 4].tolist()
