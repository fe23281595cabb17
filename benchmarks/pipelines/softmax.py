"""The softmax of each row of a float32 matrix: two reductions along the dense dimension."""

import numpy as np

from benchmarks.benchmark import Benchmark
from benchmarks.gpu import schedules


def define(hl, target, **sizes):
    scores = hl.ImageParam(hl.Float(32), 2, "scores")
    x, y, lane, yi = hl.vars("x y lane yi")
    peak, raised, total, softmax = hl.funcs("peak raised total softmax")
    r = hl.RDom([(0, scores.width())])
    peak[y] = -np.inf
    peak[y] = hl.max(peak[y], scores[r.x, y])
    raised[x, y] = hl.exp(scores[x, y] - peak[y])
    total[y] = 0.0
    total[y] += raised[r.x, y]
    softmax[x, y] = raised[x, y] * (1 / total[y])

    if target.has_gpu_feature():
        return [scores], schedules.softmax(hl, r, (peak, total), softmax, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    softmax.split(y, y, yi, 8).parallel(y).vectorize(x, 2 * lanes)
    raised.compute_at(softmax, yi).vectorize(x, 2 * lanes)
    outer, inner = hl.RVar("outer"), hl.RVar("inner")
    for reduction in (peak, total):
        partial = reduction.update().split(r.x, outer, inner, 4 * lanes).rfactor(inner, lane)
        reduction.compute_at(softmax, yi)
        partial.compute_at(softmax, yi).vectorize(lane).update().vectorize(lane)
    return [scores], softmax


def make_arrays(width, height):
    scores = 3 * np.random.default_rng(0).standard_normal((height, width), np.float32)
    return [scores], np.empty_like(scores)


def expected(scores):
    raised = np.exp(scores - scores.max(1, keepdims=True))
    return raised / raised.sum(1, keepdims=True)


BENCHMARK = Benchmark(
    define, make_arrays, expected, size=(2000, 2000), tolerance=1e-5, is_reordered=True
)
