"""A 3x3 box blur of 12-bit values in uint16, as two passes. Memory limits it."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, interleaved_photograph
from benchmarks.gpu import schedules


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(16), 2, "image")
    x, y, yi = hl.vars("x y yi")
    across, blur = hl.funcs("across blur")
    across[x, y] = (image[x, y] + image[x + 1, y] + image[x + 2, y]) / 3
    blur[x, y] = (across[x, y] + across[x, y + 1] + across[x, y + 2]) / 3

    if target.has_gpu_feature():
        return [image], schedules.blur(hl, blur, **sizes)
    lanes = target.natural_vector_size(hl.UInt(16))
    blur.split(y, y, yi, 32).parallel(y).vectorize(x, lanes)
    across.store_at(blur, y).compute_at(blur, x).vectorize(x, lanes)
    return [image], blur


def make_arrays(width, height):
    image = interleaved_photograph(width + 2, height + 2)[1].astype(np.uint16) * 16
    return [image], np.empty((height, width), np.uint16)


def expected(image):
    return correlate(correlate(image, [1, 1, 1], -1) // 3, [1, 1, 1], -2) // 3


BENCHMARK = Benchmark(define, make_arrays, expected, size=(4000, 3000))
