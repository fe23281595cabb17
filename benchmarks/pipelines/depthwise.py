"""A depthwise 3x3 convolution of 64 interleaved channels, with a ReLU."""

import numpy as np

from benchmarks.benchmark import Benchmark

CHANNELS = 64


def define(hl, target):
    image, weights = (hl.ImageParam(hl.Float(32), 3, name) for name in ("image", "weights"))
    c, x, y, ci, xi = hl.vars("c x y ci xi")
    total, layer = hl.funcs("total layer")
    r = hl.RDom([(0, 3), (0, 3)])
    total[c, x, y] = 0.0
    total[c, x, y] += weights[c, r.x, r.y] * image[c, x + r.x, y + r.y]
    layer[c, x, y] = hl.max(total[c, x, y], 0.0)

    for array in (image, weights, layer.output_buffer()):
        array.dim(0).set_bounds(0, CHANNELS).dim(1).set_stride(CHANNELS)
    layer.bound(c, 0, CHANNELS)
    if target.has_gpu_feature():
        return [image, weights], layer.gpu_tile(c, x, ci, xi, CHANNELS, 4).gpu_blocks(y)
    lanes = target.natural_vector_size(hl.Float(32))
    layer.tile(c, x, ci, xi, lanes, 4).vectorize(ci).unroll(xi).parallel(y, 4)
    total.compute_at(layer, c).vectorize(c).unroll(x)
    total.update().reorder(c, x, r.x, r.y).vectorize(c).unroll(x).unroll(r.x).unroll(r.y)
    return [image, weights], layer


def make_arrays(width, height):
    random = np.random.default_rng(0)
    image = random.standard_normal((height + 2, width + 2, CHANNELS), np.float32)
    weights = random.standard_normal((3, 3, CHANNELS), np.float32)
    return [image, weights], np.empty((height, width, CHANNELS), np.float32)


def expected(image, weights):
    height, width = len(image) - 2, image.shape[1] - 2
    taps = (weights[j, i] * image[j : j + height, i : i + width] for j, i in np.ndindex(3, 3))
    return np.maximum(sum(taps), 0)


BENCHMARK = Benchmark(
    define, make_arrays, expected, (224, 224), (13, 5), gpu_size=(1024, 1024), tolerance=1e-4
)
