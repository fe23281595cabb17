"""Histogram equalisation of the luma of interleaved uint8: a scatter, a scan and a gather."""

import numpy as np

from benchmarks.benchmark import Benchmark, interleaved_photograph, require_interleaved
from benchmarks.gpu import schedules

LUMA = [77, 150, 29]  # In 256ths.


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    x, y, c, i, strip = hl.vars("x y c i strip")
    luma, counts, running, curve, lift, equal = hl.funcs("luma counts running curve lift equal")
    red, green, blue = (hl.u16(image[x, y, k]) * LUMA[k] for k in range(3))
    luma[x, y] = hl.u8((red + green + blue + 128) >> 8)

    pixel = hl.RDom([(0, image.width()), (0, image.height())])
    counts[i] = 0
    counts[hl.i32(luma[pixel.x, pixel.y])] += 1
    level = hl.RDom([(1, 255)])
    running[i] = counts[0]
    running[level.x] = running[level.x - 1] + counts[level.x]
    curve[i] = hl.i16(hl.i64(running[i]) * 255 / (image.width() * image.height()) - i)
    lift[x, y] = curve[hl.i32(luma[x, y])]
    equal[x, y, c] = hl.u8_sat(hl.i16(image[x, y, c]) + lift[x, y])

    require_interleaved(image)
    require_interleaved(equal.output_buffer())
    if target.has_gpu_feature():
        return [image], schedules.histogram(hl, pixel, counts, running, curve, equal, **sizes)
    lanes = target.natural_vector_size(hl.UInt(8))
    outer, row = hl.RVar("outer"), hl.RVar("row")
    partial = counts.update().split(pixel.y, outer, row, 64).rfactor(outer, strip)
    partial.compute_root().vectorize(i, lanes // 4).update().parallel(strip).unroll(pixel.x, 4)
    counts.compute_root().vectorize(i, lanes // 4).update().vectorize(i, lanes // 4)
    luma.clone_in(partial).compute_at(partial, row).vectorize(x, lanes)
    running.compute_root()
    curve.compute_root()
    equal.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, lanes)
    equal.parallel(y, 16)
    return [image], equal


def make_arrays(width, height):
    image = interleaved_photograph(width, height)
    return [image], np.empty_like(image)


def lift_by_level(counts):
    return (np.cumsum(counts) * 255 // counts.sum() - np.arange(256)).astype(np.int16)


def expected(image):
    weighted = sum(np.uint16(weight) * plane for weight, plane in zip(LUMA, image, strict=True))
    luma = (weighted + 128) >> 8
    lift = lift_by_level(np.bincount(luma.ravel(), minlength=256))
    return np.clip(image + lift[luma], 0, 255).astype(np.uint8)


def opencv(image, output):
    import cv2

    pixels = image.transpose(1, 2, 0)
    # The offset, too small to change any other sum, makes halves round upwards.
    luma = cv2.transform(pixels, np.float32([[*LUMA, 0.25]]) / 256)
    counts = cv2.calcHist([luma], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    lift = cv2.LUT(luma, lift_by_level(counts))
    cv2.add(pixels, cv2.merge([lift] * 3), output.transpose(1, 2, 0), dtype=cv2.CV_8U)


BENCHMARK = Benchmark(define, make_arrays, expected, size=(3000, 2000), peers={"OpenCV": opencv})
