"""A logarithm and a power of each float32 pixel."""

import numpy as np

from benchmarks.benchmark import Benchmark, photograph
from benchmarks.gpu import schedules


def define(hl, target, **sizes):
    image, gamma = hl.ImageParam(hl.Float(32), 3, "image"), hl.Param(hl.Float(32), "gamma")
    x, y, c = hl.vars("x y c")
    toned = hl.Func("toned")
    toned[x, y, c] = hl.pow(hl.log(1.5 + 8 * image[x, y, c]), gamma)

    if target.has_gpu_feature():
        return [image, gamma], schedules.tiles(hl, toned, **sizes).gpu_blocks(c)
    toned.vectorize(x, 2 * target.natural_vector_size(hl.Float(32))).parallel(y, 8)
    return [image, gamma], toned


def make_arrays(width, height):
    image = photograph(width, height)
    return [image, 0.45], np.empty_like(image)


def expected(image, gamma):
    return np.log(1.5 + 8 * image) ** gamma


BENCHMARK = Benchmark(define, make_arrays, expected, size=(1920, 1080), tolerance=1e-4)
