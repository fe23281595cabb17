"""A recursive blur: a first-order filter down and up the columns, then both ways along the rows."""

import functools

import numpy as np

from benchmarks.benchmark import Benchmark, photograph
from benchmarks.gpu import schedules


def blur_columns_and_transpose(hl, target, source, length, alpha, sizes):
    x, y, c, xi, yi, strip = hl.vars("x y c xi yi strip")
    scan, transposed = hl.Func("scan"), hl.Func("transposed")
    r = hl.RDom([(1, length - 1)])
    back = length - 1 - r.x
    scan[x, y, c] = source[x, y, c]
    scan[x, r.x, c] = (1 - alpha) * scan[x, r.x - 1, c] + alpha * scan[x, r.x, c]
    scan[x, back, c] = (1 - alpha) * scan[x, back + 1, c] + alpha * scan[x, back, c]
    transposed[x, y, c] = scan[y, x, c]

    if target.has_gpu_feature():
        return schedules.iir_pass(hl, r, scan, transposed, **sizes)
    lanes = target.natural_vector_size(hl.Float(32))
    transposed.split(y, strip, y, 64).tile(x, y, xi, yi, lanes, lanes)
    transposed.vectorize(xi).unroll(yi).parallel(strip)
    block = scan.in_(transposed).compute_at(transposed, x)
    block.reorder_storage(y, x, c).vectorize(x).unroll(y)
    scan.compute_at(transposed, strip).vectorize(x, lanes).unroll(x)
    for update in (0, 1):
        scan.update(update).reorder(x, r.x).vectorize(x, lanes).unroll(x)
    return transposed


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 3, "image")
    alpha = hl.Param(hl.Float(32), "alpha")
    sideways = blur_columns_and_transpose(hl, target, image, image.height(), alpha, sizes)
    blurred = blur_columns_and_transpose(hl, target, sideways, image.width(), alpha, sizes)
    if not target.has_gpu_feature():
        sideways.compute_at(blurred, hl.Var("c"))
    return [image, alpha], blurred


def make_arrays(width, height):
    image = photograph(width, height)
    return [image, 0.125], np.empty_like(image)


def expected(image, alpha):
    for _ in range(2):
        image = image.copy()
        for rows in (image, image[:, ::-1]):
            for y in range(1, rows.shape[1]):
                rows[:, y] = (1 - alpha) * rows[:, y - 1] + alpha * rows[:, y]
        image = image.transpose(0, 2, 1)
    return image


def scipy(image, alpha, output):
    from scipy.signal import lfilter

    for axis in (1, 1, 2, 2):
        start = (1 - alpha) * image.take([0], axis)
        filtered, _ = lfilter(np.float32([alpha]), np.float32([1, alpha - 1]), image, axis, start)
        image = np.flip(filtered, axis)
    output[...] = image


@functools.cache
def numba_kernel():
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def blur(image, alpha, output):
        keep = np.float32(1) - alpha
        height, width = image.shape
        for strip in numba.prange(-(-width // 256)):
            source, scan = (image[:, strip * 256 :][:, :256], output[:, strip * 256 :][:, :256])
            scan[0] = source[0]
            for y in range(1, height):
                for x in range(scan.shape[1]):
                    scan[y, x] = keep * scan[y - 1, x] + alpha * source[y, x]
            for y in range(height - 2, -1, -1):
                for x in range(scan.shape[1]):
                    scan[y, x] = keep * scan[y + 1, x] + alpha * scan[y, x]
        for y in numba.prange(height):
            for x in range(1, width):
                output[y, x] = keep * output[y, x - 1] + alpha * output[y, x]
            for x in range(width - 2, -1, -1):
                output[y, x] = keep * output[y, x + 1] + alpha * output[y, x]

    return blur


def numba(image, alpha, output):
    for plane, blurred in zip(image, output, strict=True):
        numba_kernel()(plane, np.float32(alpha), blurred)


BENCHMARK = Benchmark(
    define,
    make_arrays,
    expected,
    size=(2560, 1600),
    tolerance=1e-5,
    peers={"SciPy": scipy, "Numba": numba},
)
