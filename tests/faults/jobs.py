"""Small jobs for faults to befall. Each defines a pipeline, runs it and checks its result."""

import numpy as np

import halide_c as hl

x, y, xi, yi = hl.vars("x y xi yi")
PIXELS = np.random.default_rng(0).integers(0, 256, (70, 1000), np.uint8)


def count_means(target="host", *, autoschedule=False):
    pixels = PIXELS if target == "host" else PIXELS[:2]
    image, halves, counts = hl.ImageParam(hl.UInt(8), 2), hl.Func(), hl.Func()
    r = hl.RDom([(0, image.width()), (0, image.height() - 1)])
    halves[x, y] = image[x, y] // 2
    counts[x] = hl.i64(0)
    counts[hl.i32(halves[r.x, r.y]) + halves[r.x, r.y + 1]] += 1
    halves.compute_root().vectorize(x, 16).parallel(y)
    result = hl.jit(counts, [image], target=target, autoschedule=autoschedule)(pixels, shape=256)
    expected = np.bincount((pixels[:-1] // 2 + pixels[1:] // 2).ravel(), minlength=256)
    np.testing.assert_array_equal(result, expected)


def scaler(factor):
    """A Kernel of two parallel stages. No two factors share their code."""
    image = hl.ImageParam(hl.UInt(8), 2)
    scaled = hl.lambda_func(x, y, hl.i32(image[x, y]) * factor).compute_root()
    result = hl.lambda_func(x, y, scaled[x, y] + 1)
    for func in (scaled, result):
        func.vectorize(x, 8).parallel(y)
    return hl.jit(result, [image])


def scale(factor, kernel=None):
    result = (kernel or scaler(factor))(PIXELS)
    np.testing.assert_array_equal(result, PIXELS.astype(np.int32) * factor + 1)


def use_a_device(target="host-opencl"):
    """Copies both ways, a resident Buffer, a host stage between kernels, and a texture."""
    pixels = PIXELS[:8, :16]
    image = hl.ImageParam(hl.UInt(8), 2)
    sampler = hl.Sampler("clamp_to_edge", "nearest", hardware=True)
    first = hl.lambda_func(x, y, hl.sample(image, sampler, (x + 0.5, y + 0.5)) // 2)
    second = hl.lambda_func(x, y, first[x, y] + 1).compute_root()
    third = hl.lambda_func(x, y, second[x, y] + image[x, y] // 4)
    for func in (first.compute_root(), third):
        func.gpu_tile(x, y, xi, yi, 8, 4)
    kernel = hl.jit(third, [image], target=target)
    if target == "host-opencl":
        hl._native.force_copies(hl.current_device()._address, True)
    for given in [pixels, *([hl.to_device(pixels)] if target == "host-opencl" else [])]:
        np.testing.assert_array_equal(np.asarray(kernel(given)), pixels // 2 + 1 + pixels // 4)


def use_the_runtime():
    """A memoized stage, one that runs ahead, and one in Python."""
    squares, copy = hl.lambda_func(x, x * x).compute_root().memoize(), hl.Func()
    copy.define_extern(lambda given, out: np.copyto(out, given), [squares], hl.Int(32), 1)
    ahead = hl.lambda_func(x, y, copy[x] + y)
    result = hl.lambda_func(x, y, ahead[x, y] + ahead[x, y + 1])
    ahead.store_root().compute_at(result, y).async_()
    expected = np.add.outer(2 * np.arange(9) + 1, 2 * np.arange(5000) ** 2)
    np.testing.assert_array_equal(hl.jit(result, [])(shape=(9, 5000)), expected)
