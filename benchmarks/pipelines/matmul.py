"""A float32 matrix product, from packed panels and a tile of sums that stays in registers."""

import numpy as np

from benchmarks.benchmark import Benchmark
from benchmarks.gpu import schedules

SIDE = 1152


def define(hl, target, **sizes):
    a, b = hl.ImageParam(hl.Float(32), 2, "a"), hl.ImageParam(hl.Float(32), 2, "b")
    x, y, xi, yi = hl.vars("x y xi yi")
    total, product = hl.funcs("total product")
    k = hl.RDom([(0, a.width())])
    total[x, y] = 0.0
    total[x, y] += a[k.x, y] * b[x, k.x]
    product[x, y] = total[x, y]

    if target.has_gpu_feature():
        return [a, b], schedules.matmul(hl, k, a, total, product, **sizes)
    # A tile of sums fills most of the registers: 16 with AVX2, and 32 with AVX-512 or NEON.
    lanes = target.natural_vector_size(hl.Float(32))
    vectors, rows = (3, 4) if lanes == 8 else (4, 6)
    product.tile(x, y, xi, yi, vectors * lanes, rows).reorder(xi, yi, y, x).parallel(x)
    product.vectorize(xi, lanes).unroll(xi).unroll(yi)
    total.compute_at(product, y).vectorize(x, lanes).unroll(x).unroll(y)
    total.update().reorder(x, y, k.x).vectorize(x, lanes).unroll(x).unroll(y)
    total.update().unroll(k.x, 4)
    b.in_().compute_at(product, x).vectorize(hl._0, lanes).unroll(hl._0)
    return [a, b], product


def make_arrays(width, height):
    random = np.random.default_rng(0)
    a = random.standard_normal((height, width), np.float32)
    b = random.standard_normal((width, width), np.float32)
    return [a, b], np.empty_like(a)


BENCHMARK = Benchmark(
    define,
    make_arrays,
    np.matmul,
    size=(SIDE, SIDE),
    gpu_size=(3072, 3072),
    tolerance=2e-3,
    peers={"OpenBLAS": np.matmul},
    operations=2 * SIDE**3,
)
