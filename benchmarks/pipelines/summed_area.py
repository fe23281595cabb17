"""A 31x31 box blur of uint8 from a summed-area table: a scan along each axis, then four reads."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph
from benchmarks.gpu import schedules

SIDE = 31


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    x, y, xi, yi = hl.vars("x y xi yi")
    across, table, blur = hl.funcs("across table blur")
    column, row = hl.RDom([(1, image.width() - 1)]), hl.RDom([(1, image.height() - 1)])
    across[x, y] = hl.u32(image[x, y])
    across[column.x, y] += across[column.x - 1, y]
    table[x, y] = across[x, y]
    table[x, row.x] += table[x, row.x - 1]
    box = table[x + SIDE, y + SIDE] - table[x, y + SIDE] - table[x + SIDE, y] + table[x, y]
    blur[x, y] = hl.u8(box / SIDE**2)

    if target.has_gpu_feature():
        return [image], schedules.summed_area(hl, column, row, across, table, blur, **sizes)
    lanes = target.natural_vector_size(hl.UInt(32))
    guarded = hl.TailStrategy.GuardWithIf
    blur.parallel(y, 16).vectorize(x, 4 * lanes)
    table.compute_root().split(y, y, yi, 4).parallel(y).vectorize(x, lanes)
    table.update().split(x, x, xi, 512, guarded).reorder(xi, row.x, x).parallel(x)
    table.update().vectorize(xi, lanes)
    # Four rows' sums are independent, which hides the wait for each.
    across.compute_at(table, y).vectorize(x, lanes)
    across.update().reorder(y, column.x).unroll(y)
    return [image], blur


def make_arrays(width, height):
    image = np.ascontiguousarray(interleaved_photograph(width + SIDE, height + SIDE)[1])
    return [image], np.empty((height, width), np.uint8)


def expected(image):
    table = image.cumsum(0, np.uint32).cumsum(1, np.uint32)
    rows = table[SIDE:] - table[:-SIDE]
    return ((rows[:, SIDE:] - rows[:, :-SIDE]) // SIDE**2).astype(np.uint8)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600))
