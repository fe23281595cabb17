"""The interior of a partitioned loop."""

import numpy as np
import pytest
from lowered import Tail, c, grid, run, statement, x, y, yi

import halide_c as hl

PADDINGS = {
    "repeat_edge": "edge",
    "repeat_image": "wrap",
    "mirror_image": "symmetric",
    "mirror_interior": "reflect",
    "constant_exterior": "constant",
}


def three_taps(boundary, dtype, lanes, channels=None):
    image = hl.ImageParam(np.dtype(dtype), 2 if channels else 1, "image")
    extend, point = getattr(hl.BoundaryConditions, boundary), (c,) * bool(channels)
    edge = extend(image, 0) if boundary == "constant_exterior" else extend(image)
    f = hl.Func("f")
    f[*point, x] = edge[*point, x - 1] + 2 * edge[*point, x] + 3 * edge[*point, x + 1]
    f.vectorize(x, lanes)
    if channels:
        f.bound(c, 0, channels).vectorize(c)
    return f, image


@pytest.mark.parametrize("boundary", PADDINGS)
@pytest.mark.parametrize(
    ("dtype", "lanes", "channels"), [("u1", 32, None), ("f4", 16, None), ("i4", 8, 3)]
)
def test_the_ends_of_a_row_are_right_however_wide_they_are(boundary, dtype, lanes, channels):
    f, image = three_taps(boundary, dtype, lanes, channels)
    kernels = [hl.jit(f, [image], target=target) for target in ("host", "host-simulator")]
    rest = (channels,) * bool(channels)
    for length in (2, lanes, lanes + 1, lanes + 2, 2 * lanes + 3):
        pixels = np.random.default_rng(length).integers(0, 40, (length, *rest)).astype(dtype)
        for beyond in (0, 1, lanes // 4, lanes + 1):
            padded = np.pad(pixels, [(1, 1 + beyond), *[(0, 0)] * len(rest)], PADDINGS[boundary])
            expected = padded[:-2] + 2 * padded[1:-1] + 3 * padded[2:]
            for kernel in kernels:
                np.testing.assert_array_equal(kernel(pixels, shape=expected.shape), expected)


def test_vectors_that_an_unrolled_loop_spreads_along_a_row_are_right():
    f, image = three_taps("repeat_edge", "f4", 16)
    third = hl.Var("third")
    f.bound(x, 0, 1000).split(x, third, x, 21).reorder(third, x).unroll(third)
    pixels = np.arange(1000, dtype=np.float32) % 17
    padded = np.pad(pixels, 1, "edge")
    expected = padded[:-2] + 2 * padded[1:-1] + 3 * padded[2:]
    np.testing.assert_array_equal(hl.jit(f, [image], target="host")(pixels), expected)


def test_a_boundary_of_one_point_has_scalar_code():
    f, image = three_taps("repeat_image", "u1", 32)
    stores = [
        line
        for line in statement(f, np.zeros(99, "u1"), inputs=[image]).split("\n")
        if "] = " in line
    ]
    assert {"..+32] = " in line for line in stores} == {True, False}


def test_what_is_computed_for_a_guarded_vector_is_masked_only_in_its_tail():
    image, total, half = hl.ImageParam(hl.Int(32), 1, "image"), *hl.funcs("total half")
    total[x] += image[x / 4 * 4 + hl.RDom([(0, 4)]).x]
    half[x] = total[x] / 2
    half.vectorize(x, 16, hl.TailStrategy.GuardWithIf)
    total.compute_at(half, x).vectorize(x, 16).update().vectorize(
        x, 16, hl.TailStrategy.GuardWithIf
    )
    kernel, pixels = hl.jit(half, [image]), np.arange(44, dtype=np.int32) ** 2
    np.testing.assert_array_equal(
        kernel(pixels, shape=44), pixels.reshape(-1, 4).sum(1).repeat(4) // 2
    )
    interior = kernel.source("stmt", pixels, shape=44).split("for half")[1]
    assert "produce total" in interior
    assert " where " not in interior


def test_a_table_of_scaled_data_needs_no_wide_indices():
    image, table = hl.ImageParam(hl.Int(32), 1, "image"), hl.ImageParam(hl.Int(32), 1, "table")
    edge = hl.BoundaryConditions.mirror_image(image)
    f = hl.lambda_func(x, table[hl.clamp((edge[x - 1] + edge[x + 1]) / 7 + 3, 0, 9)])
    f.vectorize(x, 8)
    pixels, values = np.arange(-50, 50, dtype=np.int32) ** 3, np.arange(10, dtype=np.int32) * 5
    padded = np.pad(pixels, 1, "symmetric")
    expected = values[np.clip((padded[:-2] + padded[2:]) // 7 + 3, 0, 9)]
    kernel = hl.jit(f, [image, table], target="host")
    np.testing.assert_array_equal(kernel(pixels, values, shape=100), expected)
    assert "add <8 x i64>" not in kernel.source("llvm", pixels, values, shape=100)


def test_a_guard_around_whole_rows_does_not_copy_them():
    f = hl.lambda_func(x, y, x + 10 * y).split(y, y, yi, 2, Tail.GuardWithIf).unroll(yi)
    f.vectorize(x, 8, Tail.ShiftInwards)
    assert statement(f, shape=(41, 50)).count("extent.0 + -8") == 2  # One tail for each row.
    np.testing.assert_array_equal(run(f, 50, 41), grid(50, 41))


@pytest.mark.parametrize("offset", [0, 1])
def test_halves_of_unknown_parity_are_interleaved_once(offset):
    image, shift = hl.ImageParam(hl.UInt(16), 1, "image"), hl.Param(hl.Int(32), "shift", 0)
    shift.set_range(0, 1)
    at = (x + shift) / 2
    f = hl.lambda_func(x, image[at] * 3 + image[at + 1] * 5 + image[at + 2]).vectorize(x, 64)
    pixels, places = np.arange(200, dtype="u2") ** 2, (np.arange(130) + offset) // 2
    text = statement(f, pixels, offset, inputs=[image, shift], shape=(130,))
    assert text.count("shuffle") == text.count("] = ")
    expected = pixels[places] * 3 + pixels[places + 1] * 5 + pixels[places + 2]
    np.testing.assert_array_equal(hl.jit(f, [image, shift])(pixels, offset, shape=(130,)), expected)
