"""An unsharp mask on interleaved uint8: adds the luma's fine detail to each colour."""

import numpy as np

from benchmarks.benchmark import (
    Benchmark,
    correlate,
    interleaved_photograph,
    pad_edges,
    require_interleaved,
)
from benchmarks.gpu import schedules

LUMA = [0.299, 0.587, 0.114]
GAUSSIAN = [0.03663, 0.11128, 0.21675, 0.27068, 0.21675, 0.11128, 0.03663]


def gaussian(tap):
    total = GAUSSIAN[3] * tap(0)
    for i in (1, 2, 3):
        total += GAUSSIAN[3 + i] * (tap(-i) + tap(i))
    return total


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    amount = hl.Param(hl.Float(32), "amount")
    x, y, c, yi = hl.vars("x y c yi")
    luma, down, detail, sharp = hl.funcs("luma down detail sharp")
    edge = hl.BoundaryConditions.repeat_edge(image)
    luma[x, y] = LUMA[0] * edge[x, y, 0] + LUMA[1] * edge[x, y, 1] + LUMA[2] * edge[x, y, 2]
    down[x, y] = gaussian(lambda i: luma[x, y + i])
    detail[x, y] = amount * (luma[x, y] - gaussian(lambda i: down[x + i, y])) + 0.5
    sharp[x, y, c] = hl.u8_sat(image[x, y, c] + detail[x, y])

    require_interleaved(image)
    require_interleaved(sharp.output_buffer())
    if target.has_gpu_feature():
        return [image, amount], schedules.unsharp(hl, luma, down, sharp, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    sharp.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 2 * lanes)
    sharp.split(y, y, yi, 64).parallel(y)
    luma.store_at(sharp, y).compute_at(sharp, yi).vectorize(x, 2 * lanes)
    down.store_at(sharp, y).compute_at(sharp, yi).vectorize(x, lanes)
    return [image, amount], sharp


def make_arrays(width, height):
    image = interleaved_photograph(width, height)
    return [image, 1.5], np.empty_like(image)


def expected(image, amount):
    luma = sum(np.float32(weight) * plane for weight, plane in zip(LUMA, image, strict=True))
    soft = correlate(correlate(pad_edges(luma, 3), GAUSSIAN, -2), GAUSSIAN, -1)
    return np.clip(image + (amount * (luma - soft) + 0.5), 0, 255).astype(np.uint8)


def opencv(image, amount, output):
    import cv2

    pixels = image.transpose(1, 2, 0)
    luma = cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)
    taps = np.float32(GAUSSIAN)
    soft = cv2.sepFilter2D(luma, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)
    detail = cv2.addWeighted(luma, amount, soft, -amount, 0, dtype=cv2.CV_16S)
    cv2.add(pixels, cv2.merge([detail] * 3), output.transpose(1, 2, 0), dtype=cv2.CV_8U)


def scipy(image, amount, output):
    from scipy import ndimage

    luma = np.tensordot(np.float32(LUMA), image, 1)
    soft = ndimage.gaussian_filter(luma, 1.5, mode="nearest", radius=3)
    output[...] = np.clip(image + (amount * (luma - soft) + 0.5), 0, 255)


BENCHMARK = Benchmark(
    define,
    make_arrays,
    expected,
    size=(3000, 2000),
    tolerance=1,
    peers={"OpenCV": opencv, "SciPy": scipy},
)
