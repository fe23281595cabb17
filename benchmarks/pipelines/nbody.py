"""The pull of gravity on each of many bodies from all the others: a sum over every pair."""

import numpy as np

from benchmarks.benchmark import Benchmark
from benchmarks.gpu import schedules

SOFTENING = 0.01


def define(hl, target, **sizes):
    bodies = hl.ImageParam(hl.Float(32), 2, "bodies")  # Rows of x, y, z and mass.
    i, axis, ii = hl.vars("i axis ii")
    total, pull = hl.funcs("total pull")
    other = hl.RDom([(0, bodies.width())])
    gaps = [bodies[other.x, k] - bodies[i, k] for k in range(3)]
    square = sum((gap * gap for gap in gaps), SOFTENING)
    strength = bodies[other.x, 3] / (square * hl.sqrt(square))
    total[i] = (0.0, 0.0, 0.0)
    total[i] = tuple(total[i][k] + strength * gaps[k] for k in range(3))
    pull[i, axis] = hl.mux(axis, [total[i][k] for k in range(3)])

    pull.bound(axis, 0, 3)
    if target.has_gpu_feature():
        return [bodies], schedules.nbody(hl, other, total, pull, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    pull.split(i, i, ii, 2 * lanes).reorder(ii, axis, i)
    pull.vectorize(ii).unroll(axis).parallel(i)
    total.compute_at(pull, i).vectorize(i).update().reorder(i, other.x).vectorize(i)
    return [bodies], pull


def make_arrays(width, height):
    count = width * height // 64
    bodies = np.random.default_rng(0).random((4, count), np.float32)
    bodies[3] /= count
    return [bodies], np.empty((3, count), np.float32)


def expected(bodies):
    def pull_on(positions):
        gaps = bodies[:3, None, :] - positions[:, :, None]
        return (gaps * (bodies[3] * ((gaps * gaps).sum(0) + SOFTENING) ** -1.5)).sum(-1)

    return np.concatenate(list(map(pull_on, np.array_split(bodies[:3], 16, 1))), 1)


BENCHMARK = Benchmark(
    define, make_arrays, expected, size=(640, 600), gpu_size=(2048, 2048), tolerance=1e-4
)
