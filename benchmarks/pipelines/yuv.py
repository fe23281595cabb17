"""Video's NV12 to interleaved RGB: a plane of luma, and one of chroma pairs at half size."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph, require_interleaved
from benchmarks.gpu import schedules

WEIGHTS = [(0, 102), (-25, -52), (129, 0)]  # Of each colour's chroma, in 64ths.


def define(hl, target, **sizes):
    luma, chroma = (hl.ImageParam(hl.UInt(8), 2, name) for name in ("luma", "chroma"))
    x, y, c = hl.vars("x y c")
    colour = hl.Func("colour")
    light = 74 * (hl.i32(luma[x, y]) - 16) + 32
    u, v = (hl.i16(chroma[x / 2 * 2 + i, y / 2]) - 128 for i in (0, 1))
    levels = [(light + (a * u + b * v)) >> 6 for a, b in WEIGHTS]
    colour[x, y, c] = hl.u8(hl.clamp(hl.mux(c, levels), 0, 255))

    require_interleaved(colour.output_buffer())
    colour.bound(c, 0, 3)
    if target.has_gpu_feature():
        return [luma, chroma], schedules.colours(hl, schedules.tiles(hl, colour, **sizes))
    colour.output_buffer().dim(0).set_min(0)
    lanes = target.natural_vector_size(hl.UInt(8))
    colour.reorder(c, x, y).unroll(c).vectorize(x, lanes, hl.TailStrategy.GuardWithIf)
    colour.parallel(y, 16)
    return [luma, chroma], colour


def make_arrays(width, height):
    width, height = width // 2 * 2, height // 2 * 2
    image = interleaved_photograph(width, height)
    chroma = image[::2, ::2, ::2].transpose(1, 2, 0).reshape(height // 2, width)
    return [image[1].copy(), chroma], np.empty_like(image)


def expected(luma, chroma):
    u, v = (chroma[:, i::2].repeat(2, 0).repeat(2, 1).astype(np.int32) - 128 for i in (0, 1))
    light = 74 * (luma.astype(np.int32) - 16) + 32
    return np.clip([(light + a * u + b * v) >> 6 for a, b in WEIGHTS], 0, 255).astype(np.uint8)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(3840, 2160))
