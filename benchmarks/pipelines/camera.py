"""A camera's pipeline in fixed point, from a 10-bit Bayer mosaic to interleaved uint8.

It suppresses hot pixels, demosaics along edges, applies a colour matrix and looks up a curve.
"""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, photograph, require_interleaved
from benchmarks.gpu import schedules

MARGIN = 6  # Raw pixels on each side that are read but have no output.


def demosaic(stage, absd, select, green_r, red, blue, green_b):
    """The colours [c][row][column] of each 2x2 quad, for NumPy and for Halide alike.

    A plane is a function from an offset in quads to values, and `stage` makes one from a formula.
    A quad's first row is green, red and its second is blue, green.
    """

    def mean(a, b):
        return (a + b + 1) >> 1

    def smoother(a, b, c, d):
        return select(absd(a, b) < absd(c, d), mean(a, b), mean(c, d))

    at_red = stage(
        lambda x, y: smoother(green_r(x, y), green_r(x + 1, y), green_b(x, y - 1), green_b(x, y))
    )
    at_blue = stage(
        lambda x, y: smoother(green_b(x - 1, y), green_b(x, y), green_r(x, y), green_r(x, y + 1))
    )
    green = [[green_r(0, 0), at_red(0, 0)], [at_blue(0, 0), green_b(0, 0)]]

    def quad(plane, green_there, row, column):
        """Interpolates the difference from green of the colour that is sampled at (row, column)."""
        dx, dy = 1 - 2 * column, 1 - 2 * row

        def between(p, q):
            return mean(plane(*p), plane(*q)) - mean(green_there(*p), green_there(*q))

        falling, rising = ((0, 0), (dx, dy)), ((dx, 0), (0, dy))
        is_falling = absd(*(plane(*p) for p in falling)) < absd(*(plane(*p) for p in rising))
        colour = [[None, None], [None, None]]
        colour[row][column] = plane(0, 0)
        colour[row][1 - column] = green[row][1 - column] + between((0, 0), (dx, 0))
        colour[1 - row][column] = green[1 - row][column] + between((0, 0), (0, dy))
        diagonal = select(is_falling, between(*falling), between(*rising))
        colour[1 - row][1 - column] = green[1 - row][1 - column] + diagonal
        return colour

    return [quad(red, at_red, 0, 1), green, quad(blue, at_blue, 1, 0)]


def define(hl, target, **sizes):
    raw = hl.ImageParam(hl.Int(16), 2, "raw")
    matrix = hl.ImageParam(hl.Int(16), 2, "matrix")
    curve = hl.ImageParam(hl.UInt(8), 1, "curve")
    x, y, c, xi, yi, yii = hl.vars("x y c xi yi yii")
    denoised, planes, colour, corrected, picture = hl.funcs(
        "denoised planes colour corrected picture"
    )

    around = [raw[x + MARGIN + i, y + MARGIN + j] for i, j in [(-2, 0), (2, 0), (0, -2), (0, 2)]]
    denoised[x, y] = hl.min(raw[x + MARGIN, y + MARGIN], hl.max(*around))
    planes[x, y, c] = hl.mux(c, [denoised[2 * x + i, 2 * y + j] for j in (0, 1) for i in (0, 1)])

    greens = []

    def stage(formula):
        green = hl.Func("green")
        green[x, y] = formula(0, 0)
        greens.append(green)
        return lambda i, j: green[x + i, y + j]

    sites = [lambda i, j, k=k: planes[x + i, y + j, k] for k in range(4)]
    channels = []
    for rows in demosaic(stage, hl.absd, hl.select, *sites):
        quad = hl.Func("quad")
        quad[x, y] = (*rows[0], *rows[1])
        site = quad[x / 2, y / 2]
        top, bottom = (hl.select(x % 2 == 0, site[i], site[i + 1]) for i in (0, 2))
        channels.append(hl.select(y % 2 == 0, top, bottom))
    colour[x, y, c] = hl.mux(c, channels)

    red, green, blue = (hl.i32(matrix[k, c]) * colour[x, y, k] for k in range(3))
    corrected[x, y, c] = hl.u16(hl.clamp(hl.i16((red + green + blue + matrix[3, c]) >> 8), 0, 1023))
    picture[x, y, c] = curve[hl.min(corrected[x, y, c], hl.u16(1023))]

    require_interleaved(picture.output_buffer())
    picture.output_buffer().dim(0).set_min(0).dim(1).set_min(0)
    if target.has_gpu_feature():
        return [raw, matrix, curve], schedules.camera(hl, planes, picture, **sizes)
    lanes = target.natural_vector_size(hl.Int(16))
    picture.bound(c, 0, 3).reorder(c, x, y).unroll(c)
    picture.split(y, y, yi, 32, hl.TailStrategy.GuardWithIf).split(yi, yi, yii, 2).parallel(y)
    picture.vectorize(x, lanes)
    corrected.compute_at(picture, yi).align_bounds(x, 2).align_bounds(y, 2)
    corrected.tile(x, y, xi, yii, 2 * lanes, 2, hl.TailStrategy.RoundUp)
    corrected.reorder(xi, c, yii, x, y).vectorize(xi).unroll(c).unroll(yii)
    colour.compute_at(corrected, x).vectorize(x).unroll(y).unroll(c)
    planes.store_at(picture, y).compute_at(picture, yi).reorder(c, x, y).unroll(c)
    planes.vectorize(x, lanes)
    for green in greens:
        green.store_at(picture, y).compute_at(picture, yi).vectorize(x, lanes)
    greens[1].compute_with(greens[0], x)
    return [raw, matrix, curve], picture


def make_arrays(width, height):
    # The schedule works in whole vectors of quads, and so reads further to the right.
    scene = (photograph(width + 2 * MARGIN + 64, height + 2 * MARGIN) ** 2.2 * 1023).astype(
        np.int16
    )
    raw = scene[1].copy()
    raw[0::2, 1::2], raw[1::2, 0::2] = scene[0, 0::2, 1::2], scene[2, 1::2, 0::2]
    raw[np.random.default_rng(0).random(raw.shape) < 0.001] = 1023
    matrix = np.int16([[420, -130, -34, 128], [-60, 380, -64, 128], [10, -140, 386, 128]])
    curve = np.round(255 * np.linspace(0, 1, 1024) ** (1 / 2.2)).astype(np.uint8)
    return [raw, matrix, curve], np.empty((height, width, 3), np.uint8).transpose(2, 0, 1)


def expected(raw, matrix, curve):
    def stage(formula):
        values = formula(0, 0)
        return lambda x, y: np.roll(values, (-y, -x), (0, 1))

    # What rolls round from the other side stays within the margin.
    mosaic = stage(lambda x, y: raw)
    around = np.max([mosaic(-2, 0), mosaic(2, 0), mosaic(0, -2), mosaic(0, 2)], 0)
    denoised = np.minimum(raw, around)
    sites = [stage(lambda x, y, j=j, i=i: denoised[j::2, i::2]) for j, i in np.ndindex(2, 2)]
    quads = np.array(demosaic(stage, lambda a, b: abs(a - b), np.where, *sites))
    colour = quads.transpose(0, 3, 1, 4, 2).reshape(3, *raw.shape)
    colour = colour[:, MARGIN:-MARGIN, MARGIN : -MARGIN - 64]
    corrected = [correlate(colour, row[:3], -3)[0] + row[3] for row in matrix.astype(np.int32)]
    return curve[np.clip(np.array(corrected) >> 8, 0, 1023)]


BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1920), small_size=(202, 142))
