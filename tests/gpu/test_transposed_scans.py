"""Scans along the dense axis, whose rows a work-group moves through local memory."""

import numpy as np
import pytest

import halide_c as hl

x, y, z, xi, yi, zi = hl.vars("x y z xi yi zi")


def running_sum(dtype, steps, rows, layers, backwards=False):
    image = hl.ImageParam(dtype, 3, "image")
    total, r = hl.Func("total"), hl.RDom([(1, image.width() - 1)])
    total[x, y, z] = image[x, y, z]
    here, step = (image.width() - 1 - r.x, 1) if backwards else (r.x, -1)
    total[here, y, z] = total[here + step, y, z] + image[here, y, z]
    total.gpu_tile(x, y, xi, yi, 8, 4, hl.TailStrategy.GuardWithIf)
    total.update().unroll(r.x, steps).gpu_tile(y, z, yi, zi, rows, layers)
    return total, [image]


@pytest.mark.parametrize(
    ("dtype", "steps", "rows", "layers", "backwards"),
    [
        (np.float32, 32, 32, 1, False),
        (np.uint8, 16, 24, 2, True),
        (np.float64, 8, 8, 3, False),
    ],
)
def test_a_scan_gives_numpys_sums(target, dtype, steps, rows, layers, backwards):
    kernel = hl.jit(*running_sum(dtype, steps, rows, layers, backwards), target=target)
    order = slice(None, None, -1 if backwards else 1)
    for shape in [(1, 1, 1), (4, 35, 2 * steps + 1), (2, 5, 77)]:
        pixels = (np.random.default_rng(0).random(shape) * 200).astype(dtype)
        expected = np.cumsum(pixels[..., order], -1, dtype)[..., order]
        np.testing.assert_array_equal(kernel(pixels), expected)
    assert "barrier" in kernel.source("stmt", pixels)


def test_a_device_with_no_room_for_the_tiles_scans_without_them():
    kernel = hl.jit(*running_sum(np.float64, 32, 32, 1), target="host-simulator")
    pixels = np.random.default_rng(0).random((1, 33, 70))
    assert "barrier" in kernel.source("stmt", pixels)
    with hl.simulating(local_memory=4096):
        np.testing.assert_array_equal(kernel(pixels), pixels.cumsum(-1))


def test_tiles_that_would_not_fit_are_not_made():
    kernel = hl.jit(*running_sum(np.float64, 32, 32, 4), target="host-simulator")
    pixels = np.random.default_rng(0).random((4, 33, 70))
    np.testing.assert_array_equal(kernel(pixels), pixels.cumsum(-1))
    assert "barrier" not in kernel.source("stmt", pixels)
