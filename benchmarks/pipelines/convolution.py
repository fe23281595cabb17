"""A neural network's layer: a 3x3 convolution of 128 channels, with a bias and a ReLU."""

import numpy as np

from benchmarks.benchmark import Benchmark
from benchmarks.gpu import schedules

CHANNELS = 128
BATCH = 2
WIDTH, HEIGHT = 96, 80


def define(hl, target, **sizes):
    image = hl.ImageParam(hl.Float(32), 4, "image")
    weights = hl.ImageParam(hl.Float(32), 4, "weights")
    bias = hl.ImageParam(hl.Float(32), 1, "bias")
    c, x, y, n, ci, xi, task = hl.vars("c x y n ci xi task")
    total, layer = hl.funcs("total layer")
    r = hl.RDom([(0, CHANNELS), (0, 3), (0, 3)])
    total[c, x, y, n] = bias[c]
    total[c, x, y, n] += weights[c, r.x, r.y, r.z] * image[r.x, x + r.y, y + r.z, n]
    layer[c, x, y, n] = hl.max(total[c, x, y, n], 0.0)

    for array in (image, weights, layer.output_buffer()):
        array.dim(0).set_bounds(0, CHANNELS).dim(1).set_stride(CHANNELS)
    layer.bound(c, 0, CHANNELS)
    if target.has_gpu_feature():
        return [image, weights, bias], schedules.convolution(hl, r, image, total, layer, **sizes)
    # A tile of sums fills most of the registers: 16 with AVX2, and 32 with AVX-512 or NEON.
    lanes = target.natural_vector_size(hl.Float(32))
    vectors = 2 if lanes == 8 else 4
    layer.tile(c, x, ci, xi, vectors * lanes, 6).reorder(ci, xi, x, c, y, n)
    layer.vectorize(ci, lanes).unroll(ci).unroll(xi).fuse(y, n, task).parallel(task)
    total.compute_at(layer, x).vectorize(c, lanes).unroll(c).unroll(x)
    total.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, lanes).unroll(c).unroll(x)
    total.update().unroll(r.x, 4)
    packed = weights.in_().compute_at(layer, c)
    packed.vectorize(hl._0, lanes).unroll(hl._0)
    return [image, weights, bias], layer


def make_arrays(width, height):
    random = np.random.default_rng(0)
    image = random.standard_normal((BATCH, height + 2, width + 2, CHANNELS), np.float32)
    weights = random.standard_normal((3, 3, CHANNELS, CHANNELS), np.float32) / 32
    bias = random.standard_normal(CHANNELS, np.float32)
    return [image, weights, bias], np.empty((BATCH, height, width, CHANNELS), np.float32)


def expected(image, weights, bias):
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (1, 2))
    return np.maximum(np.tensordot(windows.transpose(0, 1, 2, 4, 5, 3), weights, 3) + bias, 0)


def openblas(image, weights, bias, output):
    """Nine matrix products, each of the whole batch at one offset, with no copy of the input."""
    rows, pitch = image.reshape(-1, CHANNELS), image.shape[2]
    count = len(rows) - 2 * pitch - 2
    total = np.broadcast_to(bias, rows.shape).copy()
    for j, i in np.ndindex(3, 3):
        total[:count] += rows[j * pitch + i :][:count] @ weights[j, i]
    np.maximum(total.reshape(image.shape)[:, :-2, :-2], 0, out=output)


BENCHMARK = Benchmark(
    define,
    make_arrays,
    expected,
    size=(WIDTH, HEIGHT),
    small_size=(13, 5),
    gpu_size=(384, 256),
    tolerance=1e-4,
    peers={"OpenBLAS": openblas},
    operations=2 * 9 * CHANNELS**2 * BATCH * WIDTH * HEIGHT,
)
