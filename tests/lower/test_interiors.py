"""The interior of a partitioned loop."""

import numpy as np

import halide_c as hl


def test_what_is_computed_for_a_guarded_vector_is_masked_only_in_its_tail():
    x = hl.Var("x")
    image, total, half = hl.ImageParam(hl.Int(32), 1, "image"), *hl.funcs("total half")
    total[x] += image[x / 4 * 4 + hl.RDom([(0, 4)]).x]
    half[x] = total[x] / 2
    half.vectorize(x, 16, hl.TailStrategy.GuardWithIf)
    total.compute_at(half, x).vectorize(x, 16).update().vectorize(
        x, 16, hl.TailStrategy.GuardWithIf
    )
    kernel, pixels = hl.jit(half, [image]), np.arange(44, dtype=np.int32) ** 2
    np.testing.assert_array_equal(
        kernel(pixels, shape=44), pixels.reshape(-1, 4).sum(1).repeat(4) // 2
    )
    interior = kernel.source("stmt", pixels, shape=44).split("for half")[1]
    assert "produce total" in interior
    assert " where " not in interior
