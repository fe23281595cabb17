"""Stereo by block matching: for each pixel, the shift whose 7x7 patch differs least."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, interleaved_photograph
from benchmarks.gpu import schedules

SHIFTS = 32
PATCH = 7


def define(hl, target, **sizes):
    left, right = (hl.ImageParam(hl.UInt(8), 2, name) for name in ("left", "right"))
    x, y, d, xi, yi = hl.vars("x y d xi yi")
    difference, column, cost, best, depth = hl.funcs("difference column cost best depth")

    def over_patch(tap):
        return sum((tap(i) for i in range(1, PATCH)), tap(0))

    difference[x, y, d] = hl.u16(hl.absd(left[x, y], right[x + d, y]))
    column[x, y, d] = over_patch(lambda i: difference[x, y + i, d])
    cost[x, y, d] = over_patch(lambda i: column[x + i, y, d])
    r = hl.RDom([(0, SHIFTS)])
    best[x, y] = (hl.u16(65535), hl.u16(0))
    least, shift = best[x, y][0], best[x, y][1]
    is_better = cost[x, y, r.x] < least
    best[x, y] = (hl.min(cost[x, y, r.x], least), hl.select(is_better, hl.u16(r.x), shift))
    depth[x, y] = hl.u8(best[x, y][1])

    if target.has_gpu_feature():
        return [left, right], schedules.stereo(hl, r, best, depth, **sizes)
    lanes = target.natural_vector_size(hl.UInt(16))
    depth.tile(x, y, xi, yi, 128, 32).parallel(y).vectorize(xi, 2 * lanes)
    best.compute_at(depth, x).vectorize(x, lanes)
    best.update().reorder(x, y, r.x).vectorize(x, lanes)
    for stage in (difference, column):
        stage.compute_at(best, r.x).vectorize(x, lanes)
    return [left, right], depth


def make_arrays(width, height):
    scene = interleaved_photograph(width + PATCH + SHIFTS, height + PATCH - 1)
    left, right = scene[1, :, 9:][:, : width + PATCH - 1], scene[0]
    return list(map(np.ascontiguousarray, (left, right))), np.empty((height, width), np.uint8)


def expected(left, right):
    def cost(shift):
        difference = np.abs(left.astype(np.int16) - right[:, shift:][:, : left.shape[1]])
        return correlate(correlate(difference, [1] * PATCH, -2), [1] * PATCH, -1)

    return np.argmin([cost(shift) for shift in range(SHIFTS)], 0).astype(np.uint8)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(1920, 1080))
