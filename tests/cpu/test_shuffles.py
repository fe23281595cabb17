"""Irregular vector access gives NumPy's values, reads nothing more, and takes few instructions."""

import re

import numpy as np
import pytest
from machines import TARGETS, after_a_guard_page, before_a_guard_page, jit, type_of

import halide_c as hl

AVX2 = "x86-64-linux-avx2"
x, y, c, xi, yi = hl.vars("x y c xi yi")


def noise(dtype, *shape):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


@pytest.fixture(params=TARGETS)
def check(request):
    def check_on_target(func, images, arrays, expected):
        kernel = jit(func, images, request.param)
        for guarded in (before_a_guard_page, after_a_guard_page):
            actual = kernel(*map(guarded, arrays), shape=expected.shape)
            np.testing.assert_array_equal(actual, expected, guarded.__name__)

    return check_on_target


def source(kind, func, images, arrays, shape, target=AVX2):
    return hl.jit(func, images, target=target).source(kind, *arrays, shape=shape)


def transposition(dtype, lanes, rows):
    image, f = hl.ImageParam(type_of(dtype), 2), hl.Func()
    f[x, y] = image[y, x]
    return f.tile(x, y, xi, yi, lanes, rows).vectorize(xi).unroll(yi), [image]


@pytest.mark.parametrize(
    ("dtype", "lanes", "rows"),
    [
        ("u1", 16, 16),
        ("u1", 8, 3),
        ("i2", 8, 8),
        ("u2", 12, 2),
        ("f4", 8, 8),
        ("f4", 16, 16),
        ("f8", 4, 5),
    ],
)
def test_a_tile_is_transposed(check, dtype, lanes, rows):
    array = noise(dtype, 37, 21)
    check(*transposition(dtype, lanes, rows), [array], array.T)


def test_a_tile_of_floats_is_transposed_in_three_rounds():
    text = source("asm", *transposition("f4", 8, 8), [noise("f4", 64, 64)], (64, 64))
    assert len(re.findall(r"\tv(shuf|unpck|perm|insert|blend|movlh)", text)) <= 24


def test_a_tile_of_whole_avx512_registers_is_transposed_in_rounds_too():
    tile = transposition("f4", 16, 16)
    text = source("asm", *tile, [noise("f4", 64, 64)], (64, 64), "x86-64-linux-avx512_skylake")
    assert 0 < len(re.findall(r"\tv(shuf|unpck|perm|insert|blend|movlh)", text)) <= 80


@pytest.mark.parametrize(("dtype", "taps"), [("u1", 6), ("u1", 3), ("i2", 4), ("f4", 2), ("f4", 7)])
def test_neighbours_in_a_table_are_gathered_together(check, dtype, taps):
    table, places = hl.ImageParam(type_of(dtype), 1), hl.ImageParam(hl.UInt(8), 1)
    f = hl.Func()
    f[x] = sum((k + 1) * hl.i32(table[hl.i32(places[x]) + k]) for k in range(taps))
    f.bound(x, 0, 256).vectorize(x, 16)
    arrays = [noise(dtype, 255 + taps), np.arange(256, dtype=np.uint8)[::-1].copy()]
    expected = sum((k + 1) * arrays[0][k:][arrays[1]].astype(np.int32) for k in range(taps))
    check(f, [table, places], arrays, expected)
    words = re.findall(r"\.\.\+(\d+)\]", source("stmt", f, [table, places], arrays, (256,)))
    assert sum(int(length) < 16 for length in words) in (16, 32)


def pixels_to_pixels(formula, channels=3):
    image, f = hl.ImageParam(hl.UInt(8), 3, layout="hwc"), hl.Func()
    f[x, y, c] = formula(image)
    return f.bound(c, 0, channels).reorder(c, x, y).unroll(c).vectorize(x, 32), [image]


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_channels_that_are_treated_alike_are_never_parted(check, channels):
    pipeline = pixels_to_pixels(lambda a: hl.max(a[x, y, c], a[x + 1, y, c]) + hl.u8(c), channels)
    array = noise("u1", 3, 71, channels)
    expected = np.maximum(array[:, :-1], array[:, 1:]) + np.arange(channels, dtype=np.uint8)
    check(*pipeline, [array], expected)
    assert "shuffle<" not in source("stmt", *pipeline, [array], expected.shape)


def test_channels_may_be_divided_by_different_constants(check):
    pipeline = pixels_to_pixels(lambda a: a[x, y, c] // hl.u8(c + 2) + a[x, y, 0])
    array = noise("u1", 3, 70, 3)
    check(*pipeline, [array], array // np.uint8([2, 3, 4]) + array[..., :1])


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_halving_and_doubling(check, dtype):
    image, (half, double) = hl.ImageParam(type_of(dtype), 1), hl.funcs("half double")
    half[x] = image[2 * x] + image[2 * x + 1] * 2 - image[2 * x + 3]
    double[x] = hl.select(x % 2 == 0, image[x // 2], image[(x + 1) // 2] - image[x // 2])
    half.vectorize(x, 32)
    double.vectorize(x, 32, hl.TailStrategy.GuardWithIf)
    array = noise(dtype, 152)
    check(half, [image], [array], array[:-2:2] + array[1:-1:2] * 2 - array[3::2])
    check(double, [image], [array], np.stack([array[:-1], np.diff(array)], 1).ravel())


@pytest.mark.parametrize(("dtype", "step"), [("u1", 3), ("i2", -2), ("f4", 50)])
def test_a_strided_store_leaves_the_gaps_alone(dtype, step):
    f, whole = hl.Func(), np.zeros(37 * abs(step), dtype)
    f[x] = hl.cast(type_of(dtype), x + 1)
    hl.jit(f.vectorize(x, 16), [])(out=whole[::step])
    np.testing.assert_array_equal(whole[::step], np.arange(1, 38))
    assert np.count_nonzero(whole) == 37


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
@pytest.mark.parametrize(("step", "lanes"), [(3, 16), (3, 32), (5, 16), (6, 32), (7, 16), (10, 16)])
def test_channels_of_bytes_are_widened(check, dtype, step, lanes):
    image, pixels = hl.ImageParam(hl.UInt(8), 1), noise("u1", 70 * step) * 2 + 9
    taps = [hl.cast(type_of(dtype), image[step * x + i]) * (i + 1) for i in range(step)]
    expected = pixels.reshape(-1, step).astype(dtype) @ np.arange(1, step + 1).astype(dtype)
    check(hl.lambda_func(x, sum(taps)).vectorize(x, lanes), [image], [pixels], expected)


def test_a_shifted_tail_does_not_hide_that_neighbours_share_a_load():
    image, pixels = hl.ImageParam(hl.Float(32), 2), noise("f4", 9, 30)
    f = hl.lambda_func(x, y, sum(image[x / 2 + i, y / 2] * (i + 2) for i in range(9)))
    f.tile(x, y, xi, yi, 16, 2).vectorize(xi).unroll(yi)
    expected = sum(pixels[:, i : i + 22] * (i + 2) for i in range(9)).repeat(2, 0).repeat(2, 1)
    kernel = hl.jit(f, [image])
    np.testing.assert_array_equal(kernel(pixels, shape=(17, 43)), expected[:17, :43])
    loops = kernel.source("stmt").split("for ")
    assert min(loop.count("..+8]") for loop in loops if "..+8]" in loop) == 2 * 9


def test_halving_crosses_the_middle_of_a_register_once():
    image, f = hl.ImageParam(hl.Float(32), 1), hl.Func()
    f[x] = image[2 * x] + image[2 * x + 1] * image[2 * x + 2] + image[2 * x + 3]
    text = source(
        "asm", f.bound(x, 0, 99 * 8).vectorize(x, 8), [image], [noise("f4", 1600)], (792,)
    )
    assert text.count("\tvshufps") == 4 * text.count("\tvperm") > 0


MODES = {"repeat_edge": "edge", "mirror_interior": "reflect", "repeat_image": "wrap"}


@pytest.mark.parametrize("condition", MODES)
@pytest.mark.parametrize(("dtype", "lanes", "step"), [("u1", 32, 1), ("u1", 16, 3), ("i2", 16, -1)])
def test_borders_of_short_elements(condition, dtype, lanes, step):
    image, f = hl.ImageParam(type_of(dtype), 1), hl.Func()
    padded = getattr(hl.BoundaryConditions, condition)(image)
    f[x] = padded[x - 100] - padded[x - 97]
    kernel = hl.jit(f.vectorize(x, lanes), [image])
    for width in [2, 5, 15, 16, 17, 31, 33, 70]:
        for guarded in (before_a_guard_page, after_a_guard_page):
            array = guarded(noise(dtype, (width - 1) * abs(step) + 1))[::step]
            wide = np.pad(array, (100, 103), MODES[condition])
            np.testing.assert_array_equal(kernel(array, shape=(width + 200,)), wide[:-3] - wide[3:])


@pytest.mark.parametrize(("dtype", "lanes", "step"), [("u1", 64, 1), ("u1", 64, 3), ("i2", 32, 4)])
def test_borders_of_long_vectors(check, dtype, lanes, step):
    image, f = hl.ImageParam(type_of(dtype), 1), hl.Func()
    f[x] = image[step * hl.clamp(hl.likely(x - 5), 0, 149)]
    array = noise(dtype, 149 * step + 1)
    check(f.vectorize(x, lanes), [image], [array], np.pad(array[::step], (5, 70), "edge"))


@pytest.mark.parametrize(("lanes", "count"), [(8, 2), (16, 3), (32, 5)])
def test_sums_of_short_products(check, lanes, count):
    image, f = hl.ImageParam(hl.Int(16), 1), hl.Func()
    f[x] = sum((hl.i32(image[x + k]) * image[x + 2 * k] for k in range(count)), x)
    f.vectorize(x, lanes)
    array = np.random.default_rng(0).integers(-(2**15), 2**15, 64 + 2 * count, np.int16)
    array[:12] = -(2**15)
    products = (array[k:][:66].astype(np.int32) * array[2 * k :][:66] for k in range(count))
    check(f, [image], [array], sum(products, np.arange(66, dtype=np.int32)))
    assert "vpmaddwd" in source("asm", f, [image], [array], (66,))


@pytest.mark.parametrize("rows", [1, 2])
def test_a_piece_of_a_vector_with_no_active_lane_reads_nothing(check, rows):
    image, pixels = hl.ImageParam(hl.Float(32), 2), noise("f4", rows, 5)
    f = hl.lambda_func(x, y, image[x, y] + image[0, y])
    f.tile(x, y, xi, yi, 5, 3, hl.TailStrategy.GuardWithIf).vectorize(xi).vectorize(yi)
    check(f, [image], [pixels], pixels + pixels[:, :1])
