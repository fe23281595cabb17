"""The calls: each as `scipy.ndimage` spells it, and as OpenCV does if it has the operation."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import skimage.data

IMAGE, VOLUME = (2000, 2000), (96, 200, 200)


class Call(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    ndimage: Callable  # Takes the module and the array.
    opencv: Callable | None = None


@cache
def pixels(dtype, shape):
    """A photograph with a little noise. In a volume it drifts from each plane to the next."""
    *planes, height, width = shape
    count = planes[0] if planes else 1
    photo = np.pad(skimage.data.camera(), [(0, height + count), (0, width)], "symmetric")
    values = np.stack([photo[z : z + height, :width] for z in range(count)]).reshape(shape)
    values = (values + 8 * np.random.default_rng(0).random(shape, np.float32)) / 264
    if dtype == "bool":
        return values > 0.5
    return values if dtype == "float32" else (values * np.iinfo(dtype).max).astype(dtype)


def disk(radius):
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)


def square(side):
    return np.ones((side, side), np.uint8)


WEIGHTS = {n: np.random.default_rng(n).random((n, n), np.float32) / (n * n / 2) for n in (3, 9)}
DISKS = {radius: disk(radius) for radius in (1, 7)}
TURN = np.array([[0.94, 0.34, -150], [-0.34, 0.94, 220]])


def gaussian(dtype, sigma):
    side = 2 * int(4 * sigma + 0.5) + 1
    return Call(
        dtype,
        IMAGE,
        lambda ndi, a: ndi.gaussian_filter(a, sigma),
        lambda cv, a: cv.GaussianBlur(a, (side, side), sigma, borderType=cv.BORDER_REFLECT),
    )


def box(dtype, side):
    return Call(
        dtype,
        IMAGE,
        lambda ndi, a: ndi.uniform_filter(a, side),
        lambda cv, a: cv.blur(a, (side, side), borderType=cv.BORDER_REFLECT),
    )


def correlation(dtype, side):
    return Call(
        dtype,
        IMAGE,
        lambda ndi, a: ndi.correlate(a, WEIGHTS[side]),
        lambda cv, a: cv.filter2D(a, -1, WEIGHTS[side], borderType=cv.BORDER_REFLECT),
    )


def maximum(dtype, side):
    return Call(
        dtype,
        IMAGE,
        lambda ndi, a: ndi.maximum_filter(a, side),
        lambda cv, a: cv.dilate(a, square(side)),
    )


def median(dtype, side, is_in_opencv=True):
    return Call(
        dtype,
        IMAGE if side < 7 else (1000, 1000),
        lambda ndi, a: ndi.median_filter(a, side, mode="nearest"),
        (lambda cv, a: cv.medianBlur(a, side)) if is_in_opencv else None,
    )


def warp_in_opencv(cv, a):
    flags = cv.INTER_LINEAR | cv.WARP_INVERSE_MAP
    matrix = TURN[::-1, [1, 0, 2]]
    return cv.warpAffine(a, matrix, a.shape[::-1], flags=flags, borderMode=cv.BORDER_REPLICATE)


CALLS = {
    "Gaussian, sigma 1, float32": gaussian("float32", 1),
    "Gaussian, sigma 8, float32": gaussian("float32", 8),
    "Gaussian, sigma 2, uint8": gaussian("uint8", 2),
    "Gaussian, sigma 3, uint16": gaussian("uint16", 3),
    "Gaussian, sigma 2, 3-D float32": Call(
        "float32", VOLUME, lambda ndi, a: ndi.gaussian_filter(a, 2)
    ),
    "Gradient magnitude, sigma 1.5, float32": Call(
        "float32", IMAGE, lambda ndi, a: ndi.gaussian_gradient_magnitude(a, 1.5)
    ),
    "Box 3, uint8": box("uint8", 3),
    "Box 31, float32": box("float32", 31),
    "Box 9, 3-D uint16": Call("uint16", VOLUME, lambda ndi, a: ndi.uniform_filter(a, 9)),
    "Sobel, float32": Call(
        "float32",
        IMAGE,
        lambda ndi, a: ndi.sobel(a),
        lambda cv, a: cv.Sobel(a, -1, 1, 0, borderType=cv.BORDER_REFLECT),
    ),
    "Laplace, uint8 to int16": Call(
        "uint8",
        IMAGE,
        lambda ndi, a: ndi.laplace(a, np.int16),
        lambda cv, a: cv.Laplacian(a, cv.CV_16S, borderType=cv.BORDER_REFLECT),
    ),
    "Correlate 3x3, float32": correlation("float32", 3),
    "Correlate 9x9, float32": correlation("float32", 9),
    "Maximum 3, uint8": maximum("uint8", 3),
    "Maximum 15, float32": maximum("float32", 15),
    "Maximum 51, uint16": maximum("uint16", 51),
    "Minimum 7, 3-D uint8": Call("uint8", VOLUME, lambda ndi, a: ndi.minimum_filter(a, 7)),
    "Median 3, uint8": median("uint8", 3),
    "Median 5, float32": median("float32", 5),
    "Median 7, uint16": median("uint16", 7, is_in_opencv=False),
    "Median 15, uint8": median("uint8", 15),
    "Median 3, 3-D uint16": Call("uint16", (48, 200, 200), lambda ndi, a: ndi.median_filter(a, 3)),
    "Erosion by a disk of 15, uint8": Call(
        "uint8",
        (1000, 1000),
        lambda ndi, a: ndi.grey_erosion(a, footprint=DISKS[7]),
        lambda cv, a: cv.erode(a, DISKS[7], borderType=cv.BORDER_REFLECT),
    ),
    "Top-hat 21, uint8": Call(
        "uint8",
        IMAGE,
        lambda ndi, a: ndi.white_tophat(a, 21),
        lambda cv, a: cv.morphologyEx(a, cv.MORPH_TOPHAT, square(21)),
    ),
    "Binary dilation": Call(
        "bool",
        IMAGE,
        lambda ndi, a: ndi.binary_dilation(a),
        lambda cv, a: cv.dilate(a.view(np.uint8), DISKS[1]),
    ),
    "Binary opening, 3-D": Call("bool", VOLUME, lambda ndi, a: ndi.binary_opening(a)),
    "Linear zoom by 2, uint8": Call(
        "uint8",
        (1000, 1000),
        lambda ndi, a: ndi.zoom(a, 2, order=1, mode="nearest", grid_mode=True),
        lambda cv, a: cv.resize(a, None, fx=2, fy=2),
    ),
    "Linear affine, float32": Call(
        "float32",
        IMAGE,
        lambda ndi, a: ndi.affine_transform(a, TURN, order=1, mode="nearest"),
        warp_in_opencv,
    ),
    "Cubic rotation, float32": Call("float32", (1000, 1000), lambda ndi, a: ndi.rotate(a, 30)),
    "Cubic zoom by 1.5, 3-D uint16": Call(
        "uint16", (48, 100, 100), lambda ndi, a: ndi.zoom(a, 1.5)
    ),
}
