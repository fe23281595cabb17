"""The pipelines in CuPy: `ndimage` for filters, and `fuse` for what lies between them.

Interleaved images are (h, w, c). The bilateral grid and the local Laplacian filter are the NumPy
references, which CuPy runs as they are.
"""

import functools
from unittest import mock

import cupy
from cupyx.scipy import ndimage

from benchmarks import benchmark
from benchmarks.gpu.bandwidth import BINOMIAL
from benchmarks.pipelines import bilateral_grid, harris, histogram, local_laplacian, stencil_chain
from benchmarks.pipelines import unsharp as unsharp_mask


@functools.cache
def weights_of(across, down):
    return cupy.outer(cupy.asarray(down, cupy.float32), cupy.asarray(across, cupy.float32))


def filtered(array, across, down):
    return ndimage.correlate(array, weights_of(tuple(across), tuple(down)), mode="nearest")


def separably(array, weights):
    return filtered(filtered(array, weights, [1]), [1], weights)


@cupy.fuse()
def pointwise(image):
    return cupy.minimum(cupy.maximum(image * 1.25 - 0.125, 0), 1)


@cupy.fuse()
def mean_of_three(a, b, c):
    return (a + b + c) // 3


def blur(image):
    across = mean_of_three(image[:, :-2], image[:, 1:-1], image[:, 2:])
    return mean_of_three(across[:-2], across[1:-1], across[2:])


def weigher(weights, result, ending=""):
    terms = " + ".join(
        f"{weight}{ending} * {name}" for weight, name in zip(weights, "rgb", strict=True)
    )
    total = terms if ending else f"({terms} + 128) >> 8"
    return cupy.ElementwiseKernel(
        "T r, T g, T b", f"{result} luma", f"luma = {total}", f"luma_{result}"
    )


luma_as_float = weigher(unsharp_mask.LUMA, "float32", "f")
luma_as_byte = weigher(histogram.LUMA, "uint8")
sharpened = cupy.ElementwiseKernel(
    "uint8 pixel, float32 luma, float32 soft, float32 amount",
    "uint8 sharp",
    "sharp = fminf(fmaxf(pixel + (amount * (luma - soft) + 0.5f), 0.0f), 255.0f)",
    "sharpened",
)
lifted = cupy.ElementwiseKernel(
    "uint8 pixel, uint8 luma, raw int16 lift",
    "uint8 equal",
    "equal = min(max(pixel + lift[luma], 0), 255)",
    "lifted",
)


def unsharp(image, amount):
    luma = luma_as_float(*image.transpose(2, 0, 1))
    soft = separably(luma, unsharp_mask.GAUSSIAN)
    return sharpened(image, luma[..., None], soft[..., None], cupy.float32(amount))


@cupy.fuse()
def response(xx, xy, yy):
    return (xx * yy - xy * xy - harris.SENSITIVITY * (xx + yy) * (xx + yy)) * (1 / 12**4)


def corners(image):
    grey = luma_as_float(*image)
    dx, dy = filtered(grey, [-1, 0, 1], [1, 2, 1]), filtered(grey, [1, 2, 1], [-1, 0, 1])
    sums = (filtered(a, [1, 1, 1], [1, 1, 1]) for a in (dx * dx, dx * dy, dy * dy))
    return response(*sums)[2:-2, 2:-2]


def equalised(image):
    luma = luma_as_byte(*image.transpose(2, 0, 1))
    counts = cupy.bincount(luma.ravel(), minlength=256)
    lift = (counts.cumsum() * 255 // luma.size - cupy.arange(256)).astype(cupy.int16)
    return lifted(image, luma[..., None], lift)


def chain(image):
    margin = 2 * stencil_chain.STAGES
    array = cupy.pad(image, margin, "edge")
    for _ in range(stencil_chain.STAGES):
        height, width = (side - 4 for side in array.shape)
        array = weighted_sum(
            *(array[j : j + height, i : i + width] for j in range(5) for i in range(5))
        )
    return array


weighted_sum = cupy.ElementwiseKernel(
    ", ".join(f"uint16 tap{k}" for k in range(25)),
    "uint16 total",
    "total = " + " + ".join(f"{w} * tap{k}" for k, w in enumerate(stencil_chain.WEIGHTS.ravel())),
    "weighted_sum",
)


class Namespace:
    """CuPy, with the little that the references need and only NumPy has."""

    def __getattr__(self, name):
        return getattr(benchmark.np if name in ("prod", "ndindex") else cupy, name)

    def indices(self, shape, dtype=int, sparse=True):
        return cupy.arange(shape[0], dtype=dtype)[:, None], cupy.arange(shape[1], dtype=dtype)

    def reshape(self, arrays, shape):
        return cupy.stack(arrays).reshape(shape)


def reference_of(module):
    def run(*inputs):
        with mock.patch.object(module, "np", Namespace()):
            return module.expected(*inputs)

    return run


FORMULATIONS = {
    "pointwise": {"": pointwise},
    "blur_5x5": {
        "separable": lambda image: separably(image, BINOMIAL),
        "at once": lambda image: filtered(image, BINOMIAL, BINOMIAL),
    },
    "blur": {"": blur},
    "unsharp": {"": unsharp},
    "harris": {"": corners},
    "histogram": {"": equalised},
    "bilateral_grid": {"": reference_of(bilateral_grid)},
    "local_laplacian": {"": reference_of(local_laplacian)},
    "stencil_chain": {"": chain},
}
