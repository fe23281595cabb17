"""Resizes planar float32 by a factor given at run time, with an eight-tap Lanczos filter."""

import numpy as np

from benchmarks.benchmark import Benchmark, photograph
from benchmarks.gpu import schedules

LOBES = 4
TAPS = 2 * LOBES
STEP = 1.25  # Input pixels for each output pixel.


def filter_bank(hl, step):
    """For each output coordinate, the first input coordinate and each tap's weights."""
    x, k = hl.vars("x k")
    first, raw, weights = hl.Func("first"), hl.Func("raw"), hl.Func("weights")
    centre = (x + 0.5) * step - 0.5
    first[x] = hl.i32(hl.floor(centre)) - (LOBES - 1)
    angle = (first[x] + k - centre) * np.pi
    windowed = LOBES * hl.sin(angle) * hl.sin(angle / LOBES) / (angle * angle)
    raw[x, k] = hl.select(hl.abs(angle) < 1e-4, 1.0, windowed)
    r = hl.RDom([(0, TAPS)])
    weights[x, k] = raw[x, k] / hl.sum(raw[x, r.x])
    return first, raw, weights


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 3, "image")
    step = hl.Param(hl.Float(32), "step")
    x, y, c, xi, yi = hl.vars("x y c xi yi")
    short, narrow, resized = hl.funcs("short narrow resized")
    banks = filter_bank(hl, step), filter_bank(hl, step)
    (left, _, across), (top, _, down) = banks

    def over_taps(tap):
        return sum((tap(k) for k in range(1, TAPS)), tap(0))

    last_x, last_y = image.width() - 1, image.height() - 1
    short[x, y, c] = over_taps(lambda k: down[y, k] * image[x, hl.clamp(top[y] + k, 0, last_y), c])
    narrow[x, y, c] = over_taps(
        lambda k: across[x, k] * short[hl.clamp(left[x] + k, 0, last_x), y, c]
    )
    resized[x, y, c] = narrow[x, y, c]

    if target.has_gpu_feature():
        return [image, step], schedules.lanczos(hl, banks, short, resized, **sizes)
    for first, raw, weights in banks:
        first.compute_root()
        weights.compute_root().reorder(hl.Var("k"), x)
        raw.compute_at(weights, x)
    # Transposing strips of rows lets the pass along x load whole vectors instead of gathering.
    lanes = target.natural_vector_size(hl.Float(32))
    strip = hl.Var("strip")
    resized.split(y, strip, y, 2 * lanes).tile(x, y, xi, yi, lanes, lanes)
    resized.reorder(xi, yi, y, x, c, strip).vectorize(xi).unroll(yi).parallel(strip)
    narrow.compute_at(resized, x).reorder_storage(y, x, c)
    narrow.reorder(y, x).vectorize(y, lanes).unroll(y)
    turned = short.in_(narrow).compute_at(resized, c).reorder_storage(y, x, c)
    turned.tile(x, y, xi, yi, lanes, lanes).vectorize(yi).unroll(xi)
    short.compute_at(turned, y).vectorize(x, 2 * lanes)
    return [image, step], resized


def make_arrays(width, height):
    image = photograph(width, height)
    return [image, STEP], np.empty((3, int(height / STEP), int(width / STEP)), np.float32)


def expected(image, step):
    for _ in range(2):
        length = image.shape[1]
        centre = (np.arange(int(length / step))[:, None] + 0.5) * step - 0.5
        taps = np.floor(centre).astype(int) + np.arange(1 - LOBES, LOBES + 1)
        weights = np.sinc(taps - centre) * np.sinc((taps - centre) / LOBES)
        weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
        rows = taps.clip(0, length - 1)
        image = sum(weights[:, k, None] * image[:, rows[:, k]] for k in range(TAPS))
        image = np.ascontiguousarray(image.transpose(0, 2, 1))
    return image


def opencv(image, step, output):
    import cv2

    for plane, resized in zip(image, output, strict=True):
        cv2.resize(plane, resized.shape[::-1], resized, interpolation=cv2.INTER_LANCZOS4)


BENCHMARK = Benchmark(
    define, make_arrays, expected, size=(3000, 2000), tolerance=1e-5, peers={"OpenCV": opencv}
)
