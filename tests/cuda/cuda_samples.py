"""Small pipelines, with what they should give."""

import numpy as np

import halide_c as hl

x, y, xi, yi = hl.vars("x y xi yi")


def noise(shape, dtype=np.float32):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


def scaling(type=None, **options):
    image, result = hl.ImageParam(type or hl.Float(32), 2, "image"), hl.Func("scaled")
    gain = hl.Param(image.type(), "gain", 2)
    result[x, y] = image[x, y] * gain
    return hl.jit(result, [image, gain], **options)


def two_passes(**options):
    """It needs scratch memory, and reads its neighbours."""
    image, (rows, result) = hl.ImageParam(hl.Float(32), 2, "image"), hl.funcs("rows result")
    edge = hl.BoundaryConditions.repeat_edge(image)
    rows[x, y] = edge[x - 1, y] + edge[x + 1, y]
    result[x, y] = rows[x, y - 1] + rows[x, y + 1]
    rows.compute_root().gpu_tile(x, y, xi, yi, 8, 4)
    return hl.jit(result.gpu_tile(x, y, xi, yi, 8, 4), [image], target="host-cuda", **options)


def corner_sums(pixels):
    padded = np.pad(pixels, 1, "edge")
    return padded[:-2, :-2] + padded[:-2, 2:] + padded[2:, :-2] + padded[2:, 2:]
