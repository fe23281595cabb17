"""The float functions that are written in terms of other operations, bit for bit against NumPy."""

import numpy as np
import pytest

import halide_c as hl

x = hl.Var("x")
VALUES = [0.0, -0.0, 0.1, 1, -1.5, 2.5, 3, -7.25, 60000, np.inf, -np.inf, np.nan]
CASES = {
    "negate": (lambda a, b: -a, lambda a, b: -a),
    "fract": (lambda a, b: hl.fract(a), lambda a, b: a - np.trunc(a)),
    "absd": (hl.absd, lambda a, b: np.abs(a - b)),
    "lerp": (lambda a, b: hl.lerp(a, b, 0.25), lambda a, b: a * 0.75 + b * 0.25),
    "square": (lambda a, b: hl.pow(a, 2.0), lambda a, b: a * a),
    "zeroth power": (lambda a, b: hl.pow(a, 0.0), lambda a, b: np.ones_like(a)),
    "min": (hl.min, lambda a, b: np.where(a < b, a, b)),
    "max": (hl.max, lambda a, b: np.where(a > b, a, b)),
    "greater": (lambda a, b: a >= b, lambda a, b: a >= b),
}
CLASSES = {
    "is_nan": (lambda a, b: hl.is_nan(a), lambda a, b: np.isnan(a)),
    "is_inf": (lambda a, b: hl.is_inf(a), lambda a, b: np.isinf(a)),
    "is_finite": (lambda a, b: hl.is_finite(a), lambda a, b: np.isfinite(a)),
}


def check(cases, dtype, target):
    a, b = (grid.ravel().astype(dtype) for grid in np.meshgrid(VALUES, VALUES))
    f = hl.Func()
    f[x] = tuple(function(hl.Buffer(a)[x], hl.Buffer(b)[x]) for function, _ in cases.values())
    f.vectorize(x, 8)
    results = map(np.asarray, f.realize([a.size], target=target))
    for (name, (_, specification)), result in zip(cases.items(), results, strict=True):
        with np.errstate(all="ignore"):
            expected = specification(a, b)
        np.testing.assert_array_equal(result, expected, name, strict=True)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]), name)


@pytest.mark.parametrize("target", ["host-reference", "host"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_composite_functions(dtype, target):
    check(CASES | CLASSES, dtype, target)


def test_special_values_are_found_even_with_fast_math():
    check(CLASSES, np.float32, hl.get_host_target().with_feature(hl.TargetFeature.FastMath))


def test_saturating_casts_of_floats():
    a = hl.Buffer(np.array([-1e9, -0.5, 0.5, 1.5, 254.9, 1e9, np.nan], np.float32))[x]
    f = hl.Func()
    f[x] = (hl.u8_sat(a), hl.saturating_cast(hl.Bool(), a), hl.saturating_cast(hl.Float(16), a))
    bytes_, bools, halves = map(np.asarray, f.realize([7]))
    assert bytes_.tolist() == [0, 0, 0, 1, 254, 255, 0]
    assert bools.tolist() == [False, False, False, True, True, True, False]
    np.testing.assert_array_equal(
        halves, np.float16([-65504, -0.5, 0.5, 1.5, 254.9, 65504, np.nan])
    )
