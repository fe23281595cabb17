"""Multiscale interpolation: fills the holes in a planar RGBA image from a pyramid of averages."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, pad_edges, photograph
from benchmarks.gpu import schedules

LEVELS = 8


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 3, "image")
    x, y, c, yi = hl.vars("x y c yi")
    down, rows, wide, filled = (
        [hl.Func(f"{name}{j}") for j in range(LEVELS)]
        for name in ("down", "rows", "wide", "filled")
    )
    whole = hl.Func("whole")
    edge = hl.BoundaryConditions.repeat_edge(image)

    down[0][x, y, c] = hl.select(c < 3, edge[x, y, c] * edge[x, y, 3], edge[x, y, 3])
    for j in range(1, LEVELS):
        above, level, below = (down[j - 1][x, 2 * y + i, c] for i in (-1, 0, 1))
        rows[j][x, y, c] = above + 2 * level + below
        left, middle, right = (rows[j][2 * x + i, y, c] for i in (-1, 0, 1))
        down[j][x, y, c] = (left + 2 * middle + right) * 0.0625
    filled[-1] = down[-1]
    for j in reversed(range(LEVELS - 1)):
        wide[j][x, y, c] = filled[j + 1][x / 2, y, c] + filled[j + 1][(x + 1) / 2, y, c]
        soft = (wide[j][x, y / 2, c] + wide[j][x, (y + 1) / 2, c]) * 0.25
        filled[j][x, y, c] = down[j][x, y, c] + (1 - down[j][x, y, 3]) * soft
    whole[x, y, c] = filled[0][x, y, c] / filled[0][x, y, 3]

    image.dim(2).set_bounds(0, 4)
    whole.output_buffer().dim(0).set_min(0)
    if target.has_gpu_feature():
        return [image], schedules.interpolate(hl, down, filled, whole, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    for j in range(1, LEVELS):
        down[j].compute_root().reorder(x, c, y).split(y, y, yi, 8).parallel(y).vectorize(x, lanes)
    rows[1].compute_at(down[1], yi).reorder(c, x, y).unroll(c).vectorize(x, lanes)
    for j in range(2, LEVELS - 1):
        filled[j].compute_root().align_bounds(x, 2).reorder(x, c, y).parallel(y, 8)
        filled[j].vectorize(x, 2 * lanes, hl.TailStrategy.RoundUp)
    whole.bound(c, 0, 3).reorder(c, x, y).unroll(c).split(y, y, yi, 32).parallel(y)
    whole.vectorize(x, 2 * lanes, hl.TailStrategy.GuardWithIf)
    filled[1].store_at(whole, y).compute_at(whole, yi).align_bounds(x, 2)
    filled[1].vectorize(x, 2 * lanes, hl.TailStrategy.RoundUp)
    return [image], whole


def make_arrays(width, height):
    known = np.random.default_rng(0).random((1, height, width)) < 0.05
    image = np.concatenate([photograph(width, height), known], dtype=np.float32)
    return [image], np.empty((3, height, width), np.float32)


def expected(image):
    # With two points of margin at the coarsest level, repeating each level's edge is exact.
    margin = 2**LEVELS
    height, width = image.shape[1:]
    weighted = np.concatenate([image[:3] * image[3], image[3:]])
    down = [pad_edges(weighted, margin, [margin + -n % (margin // 2) for n in (height, width)])]
    while len(down) < LEVELS:
        rows = correlate(pad_edges(down[-1], 1), [1, 2, 1], -2, 2)
        down.append(correlate(rows, [1, 2, 1], -1, 2) / 16)
    filled = down.pop()
    for level in reversed(down):
        doubled = pad_edges(filled.repeat(2, -1).repeat(2, -2), 0, 1)
        filled = level + (1 - level[3]) * correlate(correlate(doubled, [1, 1], -1), [1, 1], -2) / 4
    filled = filled[:, margin:, margin:][:, :height, :width]
    return filled[:3] / filled[3]


BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600), tolerance=1e-5)
