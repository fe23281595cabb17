"""Float32 math against NumPy's float64, and float64 math against its long double."""

import itertools
import math

import numpy as np
import pytest
from mpmath import mp

import halide_c as hl

UNARY = {
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": np.vectorize(math.erf),
}
BINARY = {"pow": np.power, "atan2": np.arctan2}
# Among them the ends of exp's range, and the float32 that is nearest to a multiple of pi/2.
MAGNITUDES = [0, 1e-45, 1e-39, 0.5, 1 - 2**-24, 1, 1 + 2**-23, 2, 3, np.pi / 2, np.pi, 88.72283]
MAGNITUDES += [88.7229, 103.9, 2**17, 2**24 - 1, 2**24, 16367173 * 2.0**72, 3.4028234e38, np.inf]
SPECIAL = np.array([*MAGNITUDES, *(-float(m) for m in MAGNITUDES), np.nan], np.float32)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def apply(name, *arrays, target="host", fast_math=False, bits=32):
    x, out = hl.Var("x"), hl.Func("out")
    images = [hl.ImageParam(hl.Float(bits), 1) for _ in arrays]
    out[x] = getattr(hl, name)(*(image[x] for image in images))
    out.vectorize(x, 8)
    kernel = hl.jit(out, images, target=target, fast_math=fast_math)
    return kernel(*(np.asarray(array, f"float{bits}") for array in arrays))


def samples(seed, count=40_000):
    """Arbitrary bit patterns, and everyday values at three scales."""
    random = np.random.default_rng(seed)
    anything = random.integers(0, 2**32, count, np.uint32).view(np.float32)
    everyday = [random.uniform(-scale, scale, count).astype(np.float32) for scale in (1, 4, 105)]
    return np.concatenate([anything, *everyday])


def assert_within(result, exact, ulps):
    rounded = exact.astype(result.dtype)
    special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(result[special], rounded[special])
    np.testing.assert_array_equal(np.signbit(result[exact == 0]), np.signbit(exact[exact == 0]))
    limits = np.finfo(result.dtype)
    exponent = np.maximum(np.frexp(exact[~special])[1] - 1, limits.minexp)
    unit = np.ldexp(1.0, exponent - limits.nmant)
    assert np.max(np.abs(result[~special] - exact[~special]) / unit) <= ulps


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions_are_within_4_ulp(name):
    x = np.concatenate([SPECIAL, samples(1)])
    assert_within(apply(name, x), UNARY[name](x.astype(np.float64)), 4)


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_are_within_4_ulp(name):
    pairs = np.array(list(itertools.product(SPECIAL, repeat=2))).T
    x, y = np.concatenate([pairs, [samples(2), samples(3)]], axis=1)
    assert_within(apply(name, x, y), BINARY[name](x.astype(np.float64), y.astype(np.float64)), 4)


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_evaluation_and_compiled_code_give_the_same_bits(name):
    x = np.concatenate([SPECIAL, samples(4, 500)])
    arrays = [x, x[::-1]][: 1 + (name in BINARY)]
    np.testing.assert_array_equal(
        apply(name, *arrays), apply(name, *arrays, target="host-reference")
    )


def test_pow_is_accurate_where_the_logarithms_error_is_most_magnified():
    random = np.random.default_rng(5)
    x = random.uniform(0.6, 1.5, 100_000).astype(np.float32).astype(np.float64)
    y = (random.uniform(-150, 128, x.size) / np.log2(x)).astype(np.float32)
    assert_within(apply("pow", x, y), x**y, 4)


def test_pow_is_exact_when_a_whole_power_is_a_float():
    x, y = np.meshgrid(np.arange(-4096.0, 4097.0), np.arange(0.0, 25.0))
    fits = np.abs(x**y) <= 2**24
    x, y = x[fits], y[fits]
    np.testing.assert_array_equal(apply("pow", x, y), x**y)
    np.testing.assert_array_equal(apply("pow", x / 16, y), (x / 16) ** y)


def test_sine_and_cosine_peak_at_exactly_one():
    near_peak = (
        np.float32(np.pi / 2).view(np.int32) + np.arange(-50_000, 50_000, dtype=np.int32)
    ).view(np.float32)
    assert apply("sin", near_peak).max() == 1
    cosines = apply("cos", np.linspace(0, 0.01, 50_000))
    assert cosines[0] == cosines.max() == 1


@pytest.mark.parametrize(
    ("name", "low", "high", "fast_math"),
    [
        ("exp", -86, 88, True),
        ("log", 1e-3, 3, True),
        ("fast_exp", -86, 88, False),
        ("fast_log", 1e-3, 3, False),
    ],
)
def test_quick_exp_and_log_are_within_5_ulp_of_normal_results(name, low, high, fast_math):
    x = np.linspace(low, high, 100_000, dtype=np.float32)
    exact = UNARY[name.removeprefix("fast_")](x.astype(np.float64))
    assert_within(apply(name, x, fast_math=fast_math), exact, 5)


@pytest.mark.parametrize(
    ("name", "exact", "relative"),
    [
        ("fast_sin", np.sin, 0),
        ("fast_cos", np.cos, 0),
        ("fast_inverse", np.reciprocal, 1.5 * 2**-12),
        ("fast_inverse_sqrt", lambda x: x**-0.5, 1.5 * 2**-12),
    ],
)
def test_other_fast_functions_are_close(name, exact, relative):
    x = np.linspace(0.5, 100, 10_000, dtype=np.float32)
    np.testing.assert_allclose(apply(name, x), exact(x.astype(np.float64)), relative, atol=3e-7)


def test_quick_pow_handles_zero_and_negative_bases():
    x, y = np.array(
        [[0, 2.2], [0, 0.01], [0, 0], [0, -1], [-2, 3], [-2, 2], [-2, 0.5], [0.3, 2.2]]
    ).T
    np.testing.assert_allclose(apply("pow", x, y, fast_math=True), x**y, rtol=1e-6)
    np.testing.assert_allclose(apply("fast_pow", [0, 0.3], [2.2, 2.2]), [0, 0.3**2.2], rtol=2e-6)


# Among them the ends of exp's range, and the float64 that is nearest to a multiple of pi/2.
MAGNITUDES64 = [0, 5e-324, 1e-310, 1e-200, 0.5, 1 - 2**-53, 1, 1 + 2**-52, 2, 3, np.pi / 2, np.pi]
MAGNITUDES64 += [709.782712893384, 709.79, 710.47, 745.13, 2**22, 2**53 - 1, 2**53, 1e200, np.inf]
MAGNITUDES64 += [6381956970095103 * 2.0**797, np.finfo(float).max]
SPECIAL64 = np.array([*MAGNITUDES64, *(-float(m) for m in MAGNITUDES64), np.nan])
WITHIN_ONE_ULP = ("exp", "log", "pow", "sin", "cos", "tan")


def samples64(seed, count=10_000):
    random = np.random.default_rng(seed)
    anything = random.integers(0, 2**64, count, np.uint64).view(float)
    everyday = [random.uniform(-scale, scale, count) for scale in (1, 4, 30, 750, 1e7)]
    near_one = 1 + random.normal(size=count) * 10 ** random.uniform(-15, 0, count)
    return np.concatenate([anything, *everyday, near_one, np.arange(count) * (np.pi / 2)])


def arguments64(name, count):
    if name in UNARY:
        return [np.concatenate([SPECIAL64, samples64(6, count)])]
    pairs = np.array(list(itertools.product(SPECIAL64, repeat=2))).T
    return np.concatenate([pairs, [samples64(7, count), samples64(8, count)]], axis=1)


def long_erf(x):
    with mp.workprec(80):
        values = [np.longdouble(str(mp.erf(each))) for each in x.astype(float)]
    return np.copysign(values, x)


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_float64_functions_are_within_3_ulp_and_the_usual_ones_within_1(name):
    arrays = arguments64(name, 300 if name == "erf" else 10_000)
    exact = (UNARY | BINARY | {"erf": long_erf})[name](*np.array(arrays, np.longdouble))
    assert_within(apply(name, *arrays, bits=64), exact, 1 if name in WITHIN_ONE_ULP else 3)


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_float64_has_one_answer_even_with_fast_math(name):
    arrays = arguments64(name, 50)
    np.testing.assert_array_equal(
        apply(name, *arrays, bits=64, fast_math=True),
        apply(name, *arrays, bits=64, target="host-reference"),
    )


def test_float64_pow_is_accurate_where_magnified_and_exact_where_it_can_be():
    random = np.random.default_rng(9)
    x = random.uniform(0.6, 1.5, 100_000)
    y = random.uniform(-745, 709, x.size) / np.log(x)
    assert_within(apply("pow", x, y, bits=64), x.astype(np.longdouble) ** y, 1.2)
    pairs = [(x, y) for x in range(-999, 1000) for y in range(54) if abs(x**y) <= 2**53]
    assert apply("pow", *np.transpose(pairs), bits=64).tolist() == [x**y for x, y in pairs]
    np.testing.assert_array_equal(apply("pow", x * 0 + 2, y // 1, bits=64), 2 ** (y // 1))


def test_float64_gives_the_values_that_everyone_knows():
    known = {
        "exp": [0, 1],
        "log": [1, math.e],
        "atan": [1, math.inf],
        "asin": [1],
        "acos": [-1, 0, 1],
    }
    known |= {name: [0, math.pi / 4, math.pi / 2, math.pi] for name in ("sin", "cos", "tan")}
    for name, points in known.items():
        assert apply(name, points, bits=64).tolist() == [*map(getattr(math, name), points)], name
    y, x = np.array(list(itertools.product([-1, 0, 1], repeat=2))).T
    assert apply("atan2", y, x, bits=64).tolist() == [*map(math.atan2, y, x)]
