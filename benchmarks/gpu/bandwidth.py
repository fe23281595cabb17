"""Two pipelines that only memory should limit, which are held against the speed of a copy."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, pad_edges

BINOMIAL = [0.0625, 0.25, 0.375, 0.25, 0.0625]
SIZE = (8192, 8192)


def schedule(hl, target, output, threads, rows):
    x, y = hl.vars("x y")
    if target.has_gpu_feature():
        output.vectorize(x, 4, hl.TailStrategy.GuardWithIf)
        output.gpu_grid_stride([x, y], threads, ilp=rows)
    else:
        output.vectorize(x, 16).parallel(y)
    return output


def define_pointwise(hl, target, rows=2, across=128, down=2):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    x, y = hl.vars("x y")
    graded = hl.Func("graded")
    graded[x, y] = hl.clamp(image[x, y] * 1.25 - 0.125, 0.0, 1.0)
    return [image], schedule(hl, target, graded, [across, down], rows)


def define_blur(hl, target, rows=4, across=32, down=4):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    x, y = hl.vars("x y")
    wide, soft = hl.funcs("wide soft")
    edge = hl.BoundaryConditions.repeat_edge(image)

    def binomial(tap):
        outer, inner, middle = BINOMIAL[:3]
        return outer * (tap(-2) + tap(2)) + inner * (tap(-1) + tap(1)) + middle * tap(0)

    wide[x, y] = binomial(lambda i: edge[x + i, y])
    soft[x, y] = binomial(lambda i: wide[x, y + i])
    return [image], schedule(hl, target, soft, [across, down], rows)


def make_arrays(width, height):
    image = np.random.default_rng(0).random((height, width), np.float32)
    return [image], np.empty_like(image)


def graded(image):
    return np.clip(image * 1.25 - 0.125, 0, 1)


def blurred(image):
    return correlate(correlate(pad_edges(image, 2), BINOMIAL, -1), BINOMIAL, -2)


BENCHMARKS = {
    name: Benchmark(define, make_arrays, expected, SIZE, gpu_size=SIZE, tolerance=1e-6)
    for name, define, expected in [
        ("pointwise", define_pointwise, graded),
        ("blur_5x5", define_blur, blurred),
    ]
}
