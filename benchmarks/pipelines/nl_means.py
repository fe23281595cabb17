"""Non-local means: averages each pixel's neighbours, weighted by how alike their patches are."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, pad_edges, photograph
from benchmarks.gpu import schedules

PATCH = 3  # Radii, in pixels.
SEARCH = 3


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 3, "image")
    sigma = hl.Param(hl.Float(32), "sigma")
    x, y, c, dx, dy, xi, yi = hl.vars("x y c dx dy xi yi")
    difference, column, weight, total, clean = hl.funcs("difference column weight total clean")
    edge = hl.BoundaryConditions.repeat_edge(image)

    def over_patch(tap):
        return sum((tap(i) for i in range(1 - PATCH, PATCH + 1)), tap(-PATCH))

    red, green, blue = (edge[x, y, k] - edge[x + dx, y + dy, k] for k in range(3))
    difference[x, y, dx, dy] = red * red + green * green + blue * blue
    column[x, y, dx, dy] = over_patch(lambda i: difference[x, y + i, dx, dy])
    distance = over_patch(lambda i: column[x + i, y, dx, dy])
    weight[x, y, dx, dy] = hl.exp(distance * (-1 / (sigma * sigma * (2 * PATCH + 1) ** 2)))
    # Channel 3 sums the weights.
    r = hl.RDom([(-SEARCH, 2 * SEARCH + 1)] * 2)
    neighbour = hl.mux(c, [*(edge[x + r.x, y + r.y, k] for k in range(3)), 1.0])
    total[x, y, c] = 0.0
    total[x, y, c] += weight[x, y, r.x, r.y] * neighbour
    clean[x, y, c] = total[x, y, c] / total[x, y, 3]

    image.dim(2).set_bounds(0, 3)
    total.bound(c, 0, 4)
    if target.has_gpu_feature():
        return [image, sigma], schedules.nl_means(hl, r, difference, column, total, clean, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    clean.bound(c, 0, 3).tile(x, y, xi, yi, 64, 32).reorder(xi, yi, c, x, y)
    clean.parallel(y).vectorize(xi, lanes)
    edge.compute_at(clean, x).vectorize(edge.args()[0], lanes)
    total.compute_at(clean, x).vectorize(x, lanes)
    total.update().reorder(c, x, y, r.x, r.y).unroll(c).vectorize(x, lanes)
    difference.compute_at(total, r.x).vectorize(x, lanes)
    column.compute_at(total, r.x).vectorize(x, lanes)
    return [image, sigma], clean


def make_arrays(width, height):
    noise = np.random.default_rng(0).standard_normal((3, height, width), np.float32)
    image = photograph(width, height) + 0.05 * noise
    return [image, 0.25], np.empty_like(image)


def expected(image, sigma):
    height, width = image.shape[1:]
    padded = pad_edges(image, PATCH + SEARCH)
    centre = padded[:, SEARCH:-SEARCH, SEARCH:-SEARCH]
    box = [1] * (2 * PATCH + 1)
    total = weights = 0
    for dy, dx in np.ndindex(2 * SEARCH + 1, 2 * SEARCH + 1):
        other = padded[:, dy:, dx:][:, : height + 2 * PATCH, : width + 2 * PATCH]
        distance = correlate(correlate(((centre - other) ** 2).sum(0), box, -2), box, -1)
        weight = np.exp(-distance / (sigma * len(box)) ** 2)
        total += weight * other[:, PATCH:-PATCH, PATCH:-PATCH]
        weights += weight
    return total / weights


BENCHMARK = Benchmark(define, make_arrays, expected, size=(1280, 800), tolerance=2e-5)
