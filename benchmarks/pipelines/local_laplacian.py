"""Local Laplacian filters on planar uint16: about a hundred stages, in data-dependent pyramids.

The luma is remapped around each of several intensities. Each point of the output's Laplacian
pyramid blends the two remapped pyramids whose intensities lie either side of the luma there.
"""

import numpy as np

from benchmarks.benchmark import Benchmark, correlate, pad_edges, photograph
from benchmarks.gpu import schedules

LEVELS = 8
INTENSITIES = 8
STEPS = 256 * (INTENSITIES - 1)  # The remapping is tabulated at this many steps of luma.
LUMA = [0.299, 0.587, 0.114]
EPSILON = 0.01


def downsample(hl, fine):
    x, y = hl.vars("x y")
    rows, coarse = hl.Func("rows"), hl.Func("coarse")
    taps = [fine[x, 2 * y + i, hl._] for i in (-1, 0, 1, 2)]
    rows[x, y, hl._] = (taps[0] + 3 * (taps[1] + taps[2]) + taps[3]) * 0.125
    taps = [rows[2 * x + i, y, hl._] for i in (-1, 0, 1, 2)]
    coarse[x, y, hl._] = (taps[0] + 3 * (taps[1] + taps[2]) + taps[3]) * 0.125
    return coarse, rows


def upsample(hl, coarse):
    x, y = hl.vars("x y")
    wide, fine = hl.Func("wide"), hl.Func("fine")
    before, after = coarse[(x - 1) / 2, y, hl._], coarse[(x + 1) / 2, y, hl._]
    wide[x, y, hl._] = hl.lerp(before, after, 0.75 - 0.5 * hl.f32(x % 2))
    before, after = wide[x, (y - 1) / 2, hl._], wide[x, (y + 1) / 2, hl._]
    fine[x, y, hl._] = hl.lerp(before, after, 0.75 - 0.5 * hl.f32(y % 2))
    return fine


def pyramid(hl, base):
    levels, rows = [base], [None]
    while len(levels) < LEVELS:
        coarse, halved = downsample(hl, levels[-1])
        levels.append(coarse)
        rows.append(halved)
    return levels, rows


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(16), 3, "image")
    boost = hl.Param(hl.Float(32), "boost")
    x, y, c, k, yi = hl.vars("x y c k yi")
    remap, luma, remapped, enhanced = hl.funcs("remap luma remapped enhanced")
    edge = hl.BoundaryConditions.repeat_edge(image)

    distance = hl.f32(x) / 256
    remap[x] = boost * distance * hl.exp(-distance * distance / 2)
    red, green, blue = (LUMA[i] / 65535 * edge[x, y, i] for i in range(3))
    luma[x, y] = red + green + blue
    remapped[x, y, k] = luma[x, y] + remap[hl.clamp(hl.i32(luma[x, y] * STEPS), 0, STEPS) - 256 * k]
    guide, _ = pyramid(hl, luma)
    stack, stack_rows = pyramid(hl, remapped)

    result = [hl.Func(f"result{j}") for j in range(LEVELS)]
    for j in reversed(range(LEVELS)):
        intensity = guide[j][x, y] * (INTENSITIES - 1)
        low = hl.clamp(hl.i32(intensity), 0, INTENSITIES - 2)
        bands, base = [stack[j][x, y, low + i] for i in (0, 1)], 0.0
        if j + 1 < LEVELS:
            soft = upsample(hl, stack[j + 1])
            bands = [band - soft[x, y, low + i] for i, band in enumerate(bands)]
            base = upsample(hl, result[j + 1])[x, y]
        result[j][x, y] = base + hl.lerp(bands[0], bands[1], intensity - low)
    gain = (result[0][x, y] + EPSILON) / (luma[x, y] + EPSILON)
    enhanced[x, y, c] = hl.u16(hl.clamp(image[x, y, c] * gain, 0.0, 65535.0))

    if target.has_gpu_feature():
        return [image, boost], schedules.local_laplacian(
            hl, remap, luma, (guide, stack, result), enhanced, **sizes
        )
    lanes = target.natural_vector_size(hl.Float(32))
    remap.compute_root().vectorize(x, lanes)
    luma.compute_root().parallel(y, 32).vectorize(x, lanes)
    enhanced.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, lanes)
    enhanced.split(y, y, yi, 64).parallel(y)
    result[0].compute_at(enhanced, yi).vectorize(x, lanes)
    for j in range(1, 5):
        guide[j].compute_root().parallel(y, 16).vectorize(x, lanes)
        stack[j].compute_root().split(y, y, yi, 16).reorder(x, yi, hl._0, y)
        stack[j].parallel(y).vectorize(x, lanes)
        stack_rows[j].compute_at(stack[j], yi).vectorize(x, lanes)
        result[j].store_at(enhanced, y).compute_at(enhanced, yi).vectorize(x, lanes)
    sliding = remapped.clone_in(stack_rows[1])
    sliding.store_at(stack[1], hl._0).compute_at(stack[1], yi).vectorize(x, lanes)
    for j in range(5, LEVELS):
        for stage in (guide[j], stack[j], result[j]):
            stage.compute_root()
    return [image, boost], enhanced


def make_arrays(width, height):
    image = (photograph(width, height) * 65535).astype(np.uint16)
    return [image, 0.125], np.empty_like(image)


def expected_pyramid(base):
    levels, weights = [base], [0.125, 0.375, 0.375, 0.125]
    while len(levels) < LEVELS:
        levels.append(
            correlate(correlate(pad_edges(levels[-1], 1), weights, -2, 2), weights, -1, 2)
        )
    return levels


def expected_upsample(coarse):
    for axis in (-1, -2):
        doubled = coarse.repeat(2, axis)
        padding = [(1, 1) if i == doubled.ndim + axis else (0, 0) for i in range(doubled.ndim)]
        coarse = correlate(np.pad(doubled, padding, "edge"), [0.25, 0.5, 0.25], axis)
    return coarse


def expected(image, boost):
    # With two points of margin at the coarsest level, repeating each level's edge is exact.
    margin = 2**LEVELS
    height, width = image.shape[1:]
    luma = correlate(image.astype(np.float32), [weight / 65535 for weight in LUMA], -3)[0]
    padded = pad_edges(luma, margin, [margin + -side % (margin // 2) for side in luma.shape])
    distance = np.arange(-STEPS, STEPS + 1, dtype=np.float32) / 256
    remap = boost * distance * np.exp(-distance * distance / 2)
    step = np.clip((padded * STEPS).astype(np.int32), 0, STEPS)
    guide = expected_pyramid(padded)
    result = [np.zeros_like(level) for level in guide]
    for k in range(INTENSITIES):
        stack = expected_pyramid(padded + remap[step + (STEPS - 256 * k)])
        for j in range(LEVELS):
            band = stack[j] - expected_upsample(stack[j + 1]) if j + 1 < LEVELS else stack[j]
            result[j] += np.maximum(0, 1 - abs(guide[j] * (INTENSITIES - 1) - k)) * band
    for j in reversed(range(LEVELS - 1)):
        result[j] += expected_upsample(result[j + 1])
    gain = (result[0][margin:, margin:][:height, :width] + EPSILON) / (luma + EPSILON)
    return np.clip(image * gain, 0, 65535).astype(np.uint16)


# A luma on the boundary between two steps of the table may round to either.
BENCHMARK = Benchmark(define, make_arrays, expected, size=(2560, 1600), tolerance=128)
