"""An edge-preserving blur: splats pixels into a coarse 3D grid, blurs that, and slices it."""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, pad_edges, photograph
from benchmarks.gpu import schedules

CELL = 8  # Pixels along each side of a cell.
BINS = 10  # Cells from black to white.
BINOMIAL = [1, 4, 6, 4, 1]


def binomial(tap):
    return tap(-2) + tap(2) + 4 * (tap(-1) + tap(1)) + 6 * tap(0)


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    x, y, z, c, yi = hl.vars("x y z c yi")
    grid, blur_z, blur_x, blur_y, smooth = hl.funcs("grid blur_z blur_x blur_y smooth")
    edge = hl.BoundaryConditions.repeat_edge(image)

    # Channel 0 sums values and channel 1 counts them.
    r = hl.RDom([(0, CELL), (0, CELL)])
    value = hl.clamp(edge[x * CELL + r.x - CELL // 2, y * CELL + r.y - CELL // 2], 0.0, 1.0)
    grid[x, y, z, c] = 0.0
    grid[x, y, hl.clamp(hl.i32(value * BINS + 0.5), 0, BINS), c] += hl.mux(c, [value, 1.0])
    blur_z[x, y, z, c] = binomial(lambda i: grid[x, y, z + i, c])
    blur_x[x, y, z, c] = binomial(lambda i: blur_z[x + i, y, z, c])
    blur_y[x, y, z, c] = binomial(lambda i: blur_x[x, y + i, z, c])

    depth = hl.clamp(image[x, y], 0.0, 1.0) * BINS
    low = hl.clamp(hl.i32(depth), 0, BINS)

    def trilinear(channel):
        def row(j, k):
            left, right = (blur_y[x / CELL + i, y / CELL + j, low + k, channel] for i in (0, 1))
            return hl.lerp(left, right, hl.f32(x % CELL) / CELL)

        near, far = (hl.lerp(row(0, k), row(1, k), hl.f32(y % CELL) / CELL) for k in (0, 1))
        return hl.lerp(near, far, depth - low)

    smooth[x, y] = trilinear(0) / trilinear(1)

    if target.has_gpu_feature():
        return [image], schedules.bilateral_grid(hl, r, grid, blur_z, blur_y, smooth, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    blur_z.compute_root().reorder(c, z, x, y).parallel(y).vectorize(x, lanes).unroll(c)
    grid.compute_at(blur_z, y).vectorize(x, lanes)
    grid.update().reorder(c, r.x, r.y, x, y).unroll(c)
    blur_x.compute_root().reorder(c, x, z, y).parallel(y).vectorize(x, lanes).unroll(c)
    blur_y.compute_at(smooth, y).vectorize(x, lanes)
    smooth.split(y, y, yi, 32).parallel(y).vectorize(x, lanes)
    return [image], smooth


def make_arrays(width, height):
    image = photograph(width, height)[1]
    return [image], np.empty_like(image)


def expected(image):
    # The grid reaches two cells past each side of what is sliced, for the blurs to use up.
    shape = (BINS + 6, *((side - 1) // CELL + 6 for side in image.shape))
    padded = pad_edges(image, 2 * CELL + CELL // 2, 4 * CELL)[: shape[1] * CELL, : shape[2] * CELL]
    y, x = np.indices(padded.shape, sparse=True)
    bins = (padded * BINS + 0.5).astype(int) + 2
    cells = ((bins * shape[1] + y // CELL) * shape[2] + x // CELL).ravel()
    sums = [np.bincount(cells, weights, np.prod(shape)) for weights in (padded.ravel(), None)]
    grid = np.reshape(sums, (2, *shape)).astype(np.float32)
    for axis in (-3, -1, -2):
        grid = correlate(grid, BINOMIAL, axis)

    y, x = np.indices(image.shape, np.float32, sparse=True)
    position = (image * BINS, y / CELL, x / CELL)
    low = [p.astype(int) for p in position]
    weights = [(1 - p % 1, p % 1) for p in position]
    values, counts = sum(
        weights[0][k]
        * (weights[1][j] * weights[2][i])
        * grid[:, low[0] + k, low[1] + j, low[2] + i]
        for k, j, i in np.ndindex(2, 2, 2)
    )
    return values / counts


BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600), tolerance=1e-5)
