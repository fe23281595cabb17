"""The Mandelbrot set: an orbit of complex numbers for each pixel, and the step of its escape."""

import numpy as np

from benchmarks.benchmark import Benchmark
from benchmarks.gpu import schedules

STEPS = 12


def define(hl, target, **sizes):
    real, imaginary = (hl.ImageParam(hl.Float(32), 1, name) for name in ("real", "imaginary"))
    x, y, t = hl.vars("x y t")
    orbit, escape = hl.funcs("orbit escape")
    r = hl.RDom([(0, STEPS)])
    orbit[x, y, t] = (hl.f32(0), hl.f32(0))
    u, v = orbit[x, y, r.x][0], orbit[x, y, r.x][1]
    orbit[x, y, r.x + 1] = (u * u - v * v + real[x], 2 * u * v + imaginary[y])
    u, v = orbit[x, y, r.x + 1][0], orbit[x, y, r.x + 1][1]
    escape[x, y] = hl.u8(hl.argmin(u * u + v * v < 4)[0])

    if target.has_gpu_feature():
        return [real, imaginary], schedules.tiles(hl, escape, **sizes)
    lanes = 2 * target.natural_vector_size(hl.Float(32))
    escape.vectorize(x, lanes).parallel(y, 8)
    orbit.compute_at(escape, x).vectorize(x, lanes).update().vectorize(x, lanes)
    return [real, imaginary], escape


def make_arrays(width, height):
    axes = [np.linspace(*ends, dtype=np.float32) for ends in [(-2, 1, width), (-1, 1, height)]]
    return axes, np.empty((height, width), np.uint8)


def expected(real, imaginary):
    u = v = np.zeros((len(imaginary), len(real)), np.float32)
    is_inside = []
    with np.errstate(all="ignore"):
        for _ in range(STEPS):
            u, v = u * u - v * v + real, 2 * u * v + imaginary[:, None]
            is_inside.append(u * u + v * v < 4)
    return np.argmin(is_inside, 0).astype(np.uint8)


# Rounding in another order changes the count of a few points, by anything.
BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600), share_of_strays=1e-4)
