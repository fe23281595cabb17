"""A bilinear demosaic of a uint8 Bayer image, to interleaved RGB."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph, require_interleaved
from benchmarks.gpu import schedules


def estimates(at, mean):
    """The colours at each place in a quad, of which the top left is red."""
    own, cross = at(0, 0), mean(at(-1, 0), at(1, 0), at(0, -1), at(0, 1))
    across, down = mean(at(-1, 0), at(1, 0)), mean(at(0, -1), at(0, 1))
    corners = mean(at(-1, -1), at(1, -1), at(-1, 1), at(1, 1))
    return [[own, cross, corners], [across, own, down], [down, own, across], [corners, cross, own]]


def define(hl, target, **sizes):
    raw = hl.ImageParam(hl.UInt(8), 2, "raw")
    x, y, c, yi = hl.vars("x y c yi")
    colour = hl.Func("colour")

    def mean(*taps):
        return hl.u8(sum(map(hl.u16, taps), hl.u16(len(taps) // 2)) / len(taps))

    quad = [hl.mux(c, each) for each in estimates(lambda i, j: raw[x + 1 + i, y + 1 + j], mean)]
    rows = [hl.select(x % 2 == 0, *pair) for pair in (quad[:2], quad[2:])]
    colour[x, y, c] = hl.select(y % 2 == 0, *rows)

    require_interleaved(colour.output_buffer())
    colour.bound(c, 0, 3)
    if target.has_gpu_feature():
        return [raw], schedules.colours(hl, schedules.tiles(hl, colour, **sizes))
    colour.output_buffer().dim(0).set_min(0).dim(1).set_min(0)
    guard, lanes = hl.TailStrategy.GuardWithIf, target.natural_vector_size(hl.UInt(8))
    colour.split(y, y, yi, 2, guard).reorder(c, x, yi, y).unroll(c).unroll(yi)
    colour.vectorize(x, lanes, guard).parallel(y, 8)
    return [raw], colour


def make_arrays(width, height):
    image = interleaved_photograph(width + 2, height + 2)
    rows, columns = np.indices(image.shape[1:])
    raw = image[2 - rows % 2 - columns % 2, rows, columns]
    return [raw], np.empty((*raw.shape, 3), np.uint8)[1:-1, 1:-1].transpose(2, 0, 1)


def expected(raw):
    height, width = len(raw) - 2, raw.shape[1] - 2
    wide, colour = raw.astype(np.uint16), np.empty((3, height, width), np.uint8)
    quad = estimates(
        lambda i, j: wide[1 + j :, 1 + i :][:height, :width],
        lambda *taps: (sum(taps) + len(taps) // 2) // len(taps),
    )
    for (j, i), each in zip(np.ndindex(2, 2), quad, strict=True):
        colour[:, j::2, i::2] = [plane[j::2, i::2] for plane in each]
    return colour


def opencv(raw, output):
    """It fills the border around the output too."""
    import cv2

    cv2.cvtColor(raw, cv2.COLOR_BayerRG2RGB, output.base)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(4000, 3000), peers={"OpenCV": opencv})
