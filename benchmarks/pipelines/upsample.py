"""A bilinear doubling of uint8, in tiles of two unrolled rows whose tails are shifted inwards."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph
from benchmarks.gpu import schedules


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    x, y, xi, yi = hl.vars("x y xi yi")
    across, doubled = hl.funcs("across doubled")
    across[x, y] = 3 * hl.u16(image[x / 2 + 1, y]) + image[x / 2 + 2 * (x % 2), y]
    doubled[x, y] = hl.u8((3 * across[x, y / 2 + 1] + across[x, y / 2 + 2 * (y % 2)] + 8) / 16)

    if target.has_gpu_feature():
        return [image], schedules.tiles(hl, doubled, **sizes)
    lanes = target.natural_vector_size(hl.UInt(8))
    doubled.output_buffer().dim(0).set_min(0).dim(1).set_min(0)
    doubled.tile(x, y, xi, yi, 2 * lanes, 2, hl.TailStrategy.ShiftInwards)
    doubled.vectorize(xi).unroll(yi).parallel(y, 16)
    return [image], doubled


def make_arrays(width, height):
    image = interleaved_photograph(width // 2 + 3, height // 2 + 3)[1].copy()
    return [image], np.empty((height // 2 * 2, width // 2 * 2), np.uint8)


def expected(image):
    def doubled_rows(array):
        rows = np.arange(2 * len(array) - 6)
        return 3 * array[rows // 2 + 1] + array[rows // 2 + 2 * (rows % 2)]

    return ((doubled_rows(doubled_rows(image.astype(np.uint16).T).T) + 8) // 16).astype(np.uint8)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(6000, 4000))
