"""A 3x3 median of interleaved uint8, from a network of mins and maxes that columns share."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph, pad_edges, require_interleaved
from benchmarks.gpu import schedules


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    x, y, c, yi = hl.vars("x y c yi")
    column, median = hl.funcs("column median")
    edge = hl.BoundaryConditions.repeat_edge(image)

    def middle(a, b, c):
        return hl.max(hl.min(hl.max(a, b), c), hl.min(a, b))

    taps = [edge[x, y + i, c] for i in (-1, 0, 1)]
    column[x, y, c] = (hl.min(*taps), middle(*taps), hl.max(*taps))
    lows, middles, highs = ([column[x + i, y, c][k] for i in (-1, 0, 1)] for k in range(3))
    median[x, y, c] = middle(hl.max(*lows), middle(*middles), hl.min(*highs))

    require_interleaved(image)
    require_interleaved(median.output_buffer())
    if target.has_gpu_feature():
        return [image], schedules.median(hl, median, **sizes)
    lanes = target.natural_vector_size(hl.UInt(8))
    median.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, lanes)
    median.split(y, y, yi, 32).parallel(y)
    for stage in (edge, column):
        across, _, channel = stage.args()
        stage.store_at(median, y).compute_at(median, yi)
        stage.reorder(channel, across).unroll(channel).vectorize(across, lanes)
    return [image], median


def make_arrays(width, height):
    image = interleaved_photograph(width, height)
    return [image], np.empty_like(image)


def expected(image):
    windows = np.lib.stride_tricks.sliding_window_view(pad_edges(image, 1), (3, 3), (1, 2))
    return np.sort(windows.reshape(*image.shape, 9))[..., 4]


def opencv(image, output):
    import cv2

    cv2.medianBlur(image.transpose(1, 2, 0), 3, output.transpose(1, 2, 0))


BENCHMARK = Benchmark(define, make_arrays, expected, size=(3000, 2000), peers={"OpenCV": opencv})
