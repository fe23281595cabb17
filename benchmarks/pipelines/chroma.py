"""The two planes of chroma of interleaved uint8, at half size: every read has a stride of six."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph, require_interleaved
from benchmarks.gpu import schedules

WEIGHTS = [(-38, -74, 112), (112, -94, -18)]


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    x, y, c = hl.vars("x y c")
    mean, chroma = hl.funcs("mean chroma")
    quad = [hl.i16(image[2 * x + i, 2 * y + j, c]) for j in (0, 1) for i in (0, 1)]
    mean[x, y, c] = (sum(quad[1:], quad[0]) + 2) / 4
    planes = [r * mean[x, y, 0] + g * mean[x, y, 1] + b * mean[x, y, 2] for r, g, b in WEIGHTS]
    chroma[x, y, c] = hl.u8(((hl.mux(c, planes) + 128) >> 8) + 128)

    require_interleaved(image)
    chroma.bound(c, 0, 2)
    if target.has_gpu_feature():
        return [image], schedules.tiles(hl, chroma, **sizes).gpu_blocks(c)
    chroma.reorder(c, x, y).unroll(c).vectorize(x, target.natural_vector_size(hl.UInt(8)))
    chroma.parallel(y, 16)
    return [image], chroma


def make_arrays(width, height):
    image = interleaved_photograph(width // 2 * 2, height // 2 * 2)
    return [image], np.empty((2, height // 2, width // 2), np.uint8)


def expected(image):
    wide = image.astype(np.int16)
    mean = (sum(wide[:, j::2, i::2] for j, i in np.ndindex(2, 2)) + 2) // 4
    planes = np.array([r * mean[0] + g * mean[1] + b * mean[2] for r, g, b in WEIGHTS])
    return (((planes + 128) >> 8) + 128).astype(np.uint8)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(4000, 3000))
