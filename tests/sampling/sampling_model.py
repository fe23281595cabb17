"""The formulas of docs/reference/sampling.md in NumPy, and what the sampling tests share."""

import functools
import itertools
import operator

import numpy as np
import pytest

import halide_c as hl

f32 = np.float32
ADDRESSING = ["none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"]
REPEATING = ADDRESSING[3:]
OPENCL_MODES = [
    modes
    for modes in itertools.product(ADDRESSING, ["nearest", "linear"], [False, True])
    if modes[2] or modes[0] not in REPEATING
]
ALL_MODES = list(itertools.product(ADDRESSING, ["nearest", "linear", "cubic"], [False, True]))
# PoCL takes about a second over each program.
SLOW_DEVICE = pytest.param("host-opencl", marks=pytest.mark.slow)
SIZES_ON_A_DEVICE = [(7, 5), *(pytest.param(s, marks=pytest.mark.slow) for s in [(7,), (7, 2, 3)])]
WILD = f32([np.nan, np.inf, -np.inf, 3e9, -3e9, 3e38, -3e38, 2**31, -(2**31), -1e-9, -0.0, 1e-42])


def weights_of(filtering, a):
    if filtering == "nearest":
        return [np.ones_like(a)]
    if filtering == "linear":
        return [1 - a, a]
    return [
        ((-0.5 * a + 1) * a - 0.5) * a,
        (1.5 * a - 2.5) * a * a + 1,
        ((-1.5 * a + 2) * a + 0.5) * a,
        (0.5 * a - 0.5) * a * a,
    ]


def taps_of(sampler, s, n, dtype):
    """(index, is_inside, weight) for each tap along an axis of n texels."""
    mode = sampler.addressing
    u = np.where(np.isfinite(s) if mode in REPEATING else ~np.isnan(s), s, f32(0))
    if sampler.normalized:
        folded = {"repeat": u - np.floor(u), "mirrored_repeat": abs(u - 2 * np.rint(u / 2))}
        u = folded.get(mode, u) * f32(n)
    u = u if sampler.filtering == "nearest" else u - f32(0.5)
    a = np.where(np.isinf(u), f32(0), u - np.floor(u)).astype(dtype)
    first = np.clip(np.floor(u), -(2**30), 2**30).astype(np.int64) - (sampler.filtering == "cubic")
    for k, weight in enumerate(weights_of(sampler.filtering, a)):
        i = first + k
        if mode == "repeat":
            i = i % n
        if mode == "mirrored_repeat":
            i = np.minimum(i % (2 * n), (-1 - i) % (2 * n))
        yield np.clip(i, 0, n - 1), (i >= 0) & (i < n), weight


@np.errstate(all="ignore")
def expected(image, sampler, coords, unorm=False):
    """`image`, whose last axis is x, at the float32 coordinates (x, y, ...)."""
    dtype = np.float64 if image.dtype == np.float64 else f32
    values = image.astype(dtype)
    if unorm and image.dtype.kind in "iu":
        values = np.maximum(values / dtype(np.iinfo(image.dtype).max), -1)
    sizes = image.shape[::-1]
    axes = [list(taps_of(sampler, s, n, dtype)) for s, n in zip(coords, sizes, strict=False)]
    products = []
    for taps in itertools.product(*axes[::-1]):
        indices, insides, weights = zip(*taps, strict=True)
        texel = values[(..., *indices)]
        if sampler.addressing == "clamp":
            texel = np.where(np.all(insides, axis=0), texel, dtype(sampler.border))
        products.append(functools.reduce(operator.mul, weights[::-1]) * texel)
    return functools.reduce(operator.add, products)


def coordinates(random, sizes, normalized, count=96, wild=True):
    """A row for each axis: texel centres, seams, points up to two periods outside, and worse."""
    rows = []
    for n in sizes:
        u = random.uniform(-2 * n - 2, 3 * n + 2, count)
        u[::2] = random.uniform(-1, n + 1, len(u[::2]))
        u[::3] = np.round(u[::3] * 2) / 2
        s = f32(u / n if normalized else u)
        if wild:
            s[random.choice(count, len(WILD), replace=False)] = WILD
        rows.append(s)
    return np.array(rows)


def place(func, target, x, lanes=8):
    """Puts the loop over x on the device, if the target has one, and otherwise in vectors."""
    if any(word in str(target) for word in ("opencl", "cuda", "simulator")):
        return func.gpu_tile(x, hl.Var(), hl.Var(), 32)
    return func.vectorize(x, lanes)


def lookup(dtype, rank, target, sampler=None, channels=False, **options):
    """A Kernel of (image, coordinates[, sampler]) that samples at each column of coordinates."""
    x, c = hl.vars("x c")
    element = hl.Buffer(np.zeros(1, dtype)).type()
    image = hl.ImageParam(element, rank + channels, "image")
    points = hl.ImageParam(hl.Float(32), 2, "points")
    chosen = sampler or hl.SamplerParam("sampler")
    indices = [c] if channels else []
    f = hl.Func("looked_up")
    coords = [points[x, d] for d in range(rank)]
    f[(x, *indices)] = hl.sample(image, chosen, coords, *indices, **options)
    place(f, target, x)
    return hl.jit(f, [image, points] + ([] if sampler else [chosen]), target=target)


def sample_in_every_mode(samplers, image, points, target):
    """(results, source), with a row of `points` for each sampler, all in one program."""
    x, f, points = hl.Var("x"), hl.Func("every_mode"), hl.Buffer(points)
    image = hl.Buffer(image)
    f[x] = tuple(
        hl.sample(image, sampler, [points[x, d, i] for d in range(image.dimensions())])
        for i, sampler in enumerate(samplers)
    )
    kernel = hl.jit(place(f, target, x), target=target)
    return kernel(shape=points.dim(0).extent()), kernel.source("opencl")
