"""The greatest float32 in each 15x15 window, along one axis and then the other."""

import numpy as np

from benchmarks.benchmark import Benchmark, pad_edges, photograph
from benchmarks.gpu import schedules

RADIUS = 7


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    x, y, yi = hl.vars("x y yi")
    down, greatest = hl.funcs("down greatest")
    edge, r = hl.BoundaryConditions.repeat_edge(image), hl.RDom([(-RADIUS, 2 * RADIUS + 1)])
    down[x, y] = hl.maximum(edge[x, y + r.x])
    greatest[x, y] = hl.maximum(down[x + r.x, y])

    if target.has_gpu_feature():
        schedules.tiles(hl, down, **sizes)
        return [image], schedules.tiles(hl, greatest, **sizes)
    lanes = 4 * target.natural_vector_size(hl.Float(32))
    greatest.split(y, y, yi, 32).parallel(y).vectorize(x, lanes)
    down.compute_at(greatest, yi).vectorize(x, lanes)
    return [image], greatest


def make_arrays(width, height):
    image = photograph(width, height)[1]
    return [image], np.empty_like(image)


def expected(image):
    padded = pad_edges(image, RADIUS)
    for axis in (0, 1):
        padded = np.lib.stride_tricks.sliding_window_view(padded, 2 * RADIUS + 1, axis).max(-1)
    return padded


def opencv(image, output):
    import cv2

    cv2.dilate(image, np.ones((2 * RADIUS + 1,) * 2, np.uint8), output)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600), peers={"OpenCV": opencv})
