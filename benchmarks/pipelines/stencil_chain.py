"""A chain of 32 stencils, each 5x5 in wrapping uint16: recomputation against memory traffic."""

import itertools

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, interleaved_photograph, pad_edges
from benchmarks.gpu import schedules

STAGES = 32
# The weights have an odd sum, so that no bit of the input is ever shifted out.
WEIGHTS = np.arange(1, 26, dtype=np.uint16).reshape(5, 5)


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(16), 2, "image")
    x, y, yi = hl.vars("x y yi")
    stages = [hl.Func(f"stage{i}") for i in range(STAGES + 1)]
    stages[0][x, y] = hl.BoundaryConditions.repeat_edge(image)[x, y]
    for source, stage in itertools.pairwise(stages):
        terms = [int(w) * source[x + i - 2, y + j - 2] for (j, i), w in np.ndenumerate(WEIGHTS)]
        stage[x, y] = sum(terms[1:], terms[0])

    if target.has_gpu_feature():
        return [image], schedules.stencil_chain(hl, stages, **sizes)
    # Groups of stages slide down each strip together.
    lanes = target.natural_vector_size(hl.UInt(16))
    group = 4
    for end in range(group, STAGES + 1, group):
        last = stages[end].compute_root()
        last.split(y, y, yi, 128).parallel(y).vectorize(x, lanes)
        for stage in stages[end - group + (end > group) : end]:
            stage.store_at(last, y).compute_at(last, yi).vectorize(x, lanes)
    return [image], stages[-1]


def make_arrays(width, height):
    image = interleaved_photograph(width, height)[1].astype(np.uint16)
    return [image], np.empty_like(image)


def expected(image):
    image = pad_edges(image, 2 * STAGES)
    for _ in range(STAGES):
        height = len(image) - 4
        image = sum(correlate(image[j : j + height], row, -1) for j, row in enumerate(WEIGHTS))
    return image


BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600))
