"""The Harris corner response of a planar float32 photograph: many small stencils, fused."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, photograph
from benchmarks.gpu import schedules

LUMA = [0.299, 0.587, 0.114]
SENSITIVITY = 0.04


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 3, "image")
    x, y, yi = hl.vars("x y yi")
    grey, dx, dy, response = hl.funcs("grey dx dy response")

    def sobel(difference):
        return (difference(0) + 2 * difference(1) + difference(2)) * (1 / 12)

    def window(a, b):
        terms = [a[x + i, y + j] * b[x + i, y + j] for j in range(3) for i in range(3)]
        return sum(terms[1:], terms[0])

    grey[x, y] = LUMA[0] * image[x, y, 0] + LUMA[1] * image[x, y, 1] + LUMA[2] * image[x, y, 2]
    dx[x, y] = sobel(lambda i: grey[x + 2, y + i] - grey[x, y + i])
    dy[x, y] = sobel(lambda i: grey[x + i, y + 2] - grey[x + i, y])
    xx, xy, yy = window(dx, dx), window(dx, dy), window(dy, dy)
    response[x, y] = xx * yy - xy * xy - SENSITIVITY * (xx + yy) * (xx + yy)

    if target.has_gpu_feature():
        return [image], schedules.harris(hl, grey, response, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    response.split(y, y, yi, 64).parallel(y).vectorize(x, 2 * lanes)
    for stage in (grey, dx, dy):
        stage.store_at(response, y).compute_at(response, yi).vectorize(x, 2 * lanes)
    dx.compute_with(dy, x)
    return [image], response


def make_arrays(width, height):
    return [photograph(width + 4, height + 4)], np.empty((height, width), np.float32)


def expected(image):
    def separable(array, across, down):
        return correlate(correlate(array, across, -1), down, -2)

    grey = correlate(image, LUMA, -3)[0]
    dx = separable(grey, [-1, 0, 1], [1, 2, 1]) / 12
    dy = separable(grey, [1, 2, 1], [-1, 0, 1]) / 12
    xx, xy, yy = (separable(a, [1, 1, 1], [1, 1, 1]) for a in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - SENSITIVITY * (xx + yy) ** 2


def opencv(image, output):
    import cv2

    grey = cv2.addWeighted(image[0], LUMA[0], image[1], LUMA[1], 0)
    cv2.scaleAdd(image[2], LUMA[2], grey, grey)
    output[...] = cv2.cornerHarris(grey, 3, 3, SENSITIVITY)[2:-2, 2:-2]


BENCHMARK = Benchmark(
    define, make_arrays, expected, size=(2560, 1600), tolerance=1e-6, peers={"OpenCV": opencv}
)
