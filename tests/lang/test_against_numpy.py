"""Every public math function, cast and reduction beside NumPy's, in every dtype.

The values are ordinary, huge, tiny and special. Where a case's NumPy form is not the function of
the same name, the difference is one that docs/reference/language.md lists.
"""

import math

import numpy as np
import pytest

import halide_c as hl
from halide_c._lang import math as _math
from halide_c.testing import assert_same

x = hl.Var("x")
FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, *FLOATS]
TARGETS = ["host-reference", "host"]
COUNT = 1500


def type_of(dtype):
    return hl.Buffer(np.zeros(1, dtype)).type()


def draw(dtype, seed):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    anything = rng.integers(0, 256, (COUNT, dtype.itemsize), np.uint8).view(dtype)[:, 0]
    if dtype.kind == "b":
        return rng.random(COUNT) < 0.5
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.5, 1, 1.5, 2, 2.5, 360, np.pi]
        sizes += [127, 128, 255.5, 256, 2**15, 1e9, 2**31, 2**32, 2**63, 2**64, info.max, np.inf]
        special = np.array([*sizes, *(-float(size) for size in sizes), np.nan]).astype(dtype)
        ordinary = (rng.normal(size=COUNT) * 10 ** rng.uniform(-2, 2, COUNT)).astype(dtype)
        anything = np.where(np.isnan(anything), special[-1], anything)  # Not signalling ones.
    else:
        info = np.iinfo(dtype)
        edges = [info.min, info.min + 1, max(info.min, -1), 0, 1, 2, info.max - 1, info.max]
        special, ordinary = np.array(edges, dtype), rng.integers(-99, 99, COUNT).astype(dtype)
    return np.choose(rng.integers(0, 3, COUNT), [anything, ordinary, rng.choice(special, COUNT)])


def evaluate(functions, arrays, target):
    """Each function of the arrays' elements, by name."""
    images = [hl.ImageParam(type_of(each.dtype), 1, f"p{i}") for i, each in enumerate(arrays)]
    funcs = [hl.lambda_func(x, f(*(image[x] for image in images))) for f in functions.values()]
    return dict(zip(functions, hl.jit(funcs, images, target=target)(*arrays), strict=True))


def check(cases, arrays, target):
    """A case is our function, NumPy's, and perhaps how many ulps apart they may be."""
    results = evaluate({name: case[0] for name, case in cases.items()}, arrays, target)
    for name, (_, theirs, *ulps) in cases.items():
        try:
            assert_same(results[name], theirs(*arrays), ulps=sum(ulps))
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def rounded(function, dtype):
    """NumPy's in more precision, since its float32 forms are themselves a few ulps out."""
    return lambda *arrays: function(*(a.astype(np.longdouble) for a in arrays)).astype(dtype)


def erf(array):
    return np.vectorize(math.erf)(array.astype(np.float64))


WAVES = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
TRANSCENDENTALS = {
    **{name: getattr(np, name) for name in ["exp", "log", *WAVES]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in WAVES},
    "erf": erf,
}
ROUNDINGS = {"floor": np.floor, "ceil": np.ceil, "round": np.rint, "trunc": np.trunc}
TESTS = {"is_nan": np.isnan, "is_inf": np.isinf, "is_finite": np.isfinite}
OPERATORS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "negative": lambda a, b: -a,
    "<": lambda a, b: a < b,
    ">=": lambda a, b: a >= b,
    "==": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
}


def alike(functions):
    return {name: (function, function) for name, function in functions.items()}


def unary(functions, ulps=0, convert=lambda f: f):
    return {
        name: (lambda a, b, name=name: getattr(hl, name)(a), lambda a, b, f=f: convert(f)(a), ulps)
        for name, f in functions.items()
    }


def float_cases(dtype):
    return {
        **alike(OPERATORS),
        **alike({"/": lambda a, b: a / b, "//": lambda a, b: a // b, "%": lambda a, b: a % b}),
        **unary(ROUNDINGS | TESTS | {"sqrt": np.sqrt, "abs": np.abs}),
        **unary(TRANSCENDENTALS, 4, lambda f: rounded(f, dtype)),
        "atan2": (hl.atan2, rounded(np.arctan2, dtype), 4),
        "pow": (hl.pow, rounded(np.power, dtype), 4),
        "hypot": (hl.hypot, rounded(np.hypot, dtype), 1),
        "absd": (hl.absd, lambda a, b: np.abs(a - b)),
        "fract": (lambda a, b: hl.fract(a), lambda a, b: a - np.trunc(a)),
        "min": (hl.min, lambda a, b: np.where(a < b, a, b)),
        "max": (hl.max, lambda a, b: np.where(a > b, a, b)),
        "clamp": (
            lambda a, b: hl.clamp(hl.select(hl.is_nan(a), 0, a), 1, 2),
            lambda a, b: np.clip(np.nan_to_num(a), 1, 2),
        ),
    }


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_floats(dtype, target):
    check(float_cases(dtype), [draw(dtype, 0), draw(dtype, 1)], target)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("power", [-40, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 7, 1.5, 30])
def test_constant_powers(dtype, power):
    """A whole power is a product, each factor of which may round."""
    exact = rounded(lambda a: np.power(a, np.full_like(a, power)), dtype)
    case = (lambda a: hl.pow(a, power), exact, 4 + int(abs(power)))
    check({"pow": case, "**": (lambda a: a**power, *case[1:])}, [draw(dtype, 2)], "host")


def exactly(function, dtype):
    """In Python's integers, and then wrapped."""

    def apply(*arrays):
        values = [
            function(*each) % 2**64 for each in zip(*(a.tolist() for a in arrays), strict=True)
        ]
        return np.array(values, np.uint64).astype(dtype)

    return apply


def integer_cases(dtype):
    info, unsigned = np.iinfo(dtype), "u" + dtype.lstrip("u")
    mask, half = 2**info.bits - 1, info.bits // 2

    def clip(value):
        return min(max(value, info.min), info.max)

    def toward_zero(a, b):
        return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    def shifted(function):
        return lambda a, b: function(a, hl.cast(a.type(), half))

    specifications = {
        "/": (lambda a, b: a / b, lambda a, b: b and (a - a % abs(b)) // b),
        "%": (lambda a, b: a % b, lambda a, b: b and a % abs(b)),
        "div_round_to_zero": (hl.div_round_to_zero, toward_zero),
        "mod_round_to_zero": (hl.mod_round_to_zero, lambda a, b: b and a - b * toward_zero(a, b)),
        "saturating_add": (hl.saturating_add, lambda a, b: clip(a + b)),
        "saturating_sub": (hl.saturating_sub, lambda a, b: clip(a - b)),
        "halving_add": (hl.halving_add, lambda a, b: (a + b) >> 1),
        "halving_sub": (hl.halving_sub, lambda a, b: (a - b) >> 1),
        "rounding_halving_add": (hl.rounding_halving_add, lambda a, b: (a + b + 1) >> 1),
        "rounding_shift_left": (shifted(hl.rounding_shift_left), lambda a, b: a << half),
        "rounding_shift_right": (
            shifted(hl.rounding_shift_right),
            lambda a, b: (a + (1 << half - 1)) >> half,
        ),
        "mul_shift_right": (
            lambda a, b: hl.mul_shift_right(a, b, half),
            lambda a, b: clip(a * b >> half),
        ),
        "rounding_mul_shift_right": (
            lambda a, b: hl.rounding_mul_shift_right(a, b, half),
            lambda a, b: clip((a * b + (1 << half - 1)) >> half),
        ),
        "popcount": (lambda a, b: hl.popcount(a), lambda a, b: (a & mask).bit_count()),
        "count_leading_zeros": (
            lambda a, b: hl.count_leading_zeros(a),
            lambda a, b: info.bits - (a & mask).bit_length(),
        ),
        "count_trailing_zeros": (
            lambda a, b: hl.count_trailing_zeros(a),
            lambda a, b: ((a & -a) - 1 & mask).bit_count(),
        ),
    }
    real = {name: f for name, f in TRANSCENDENTALS.items() if name != "erf"} | {"sqrt": np.sqrt}
    return {
        **alike(OPERATORS | {"&": lambda a, b: a & b, "|": lambda a, b: a | b}),
        **alike({"^": lambda a, b: a ^ b, "~": lambda a, b: ~a}),
        **alike({"<<": lambda a, b: a << (b & 7), ">>": lambda a, b: a >> (b & 7)}),
        **{name: (ours, exactly(f, dtype)) for name, (ours, f) in specifications.items()},
        **unary(real, 4, lambda f: lambda a: rounded(f, "float32")(a.astype("float32"))),
        "min": (hl.min, np.minimum),
        "max": (hl.max, np.maximum),
        "abs": (lambda a, b: hl.abs(a), exactly(lambda a, b: abs(a), unsigned)),
        "absd": (hl.absd, exactly(lambda a, b: abs(a - b), unsigned)),
        "hypot": (hl.hypot, rounded(np.hypot, "float32"), 2),
        "atan2": (hl.atan2, rounded(np.arctan2, "float32"), 4),
    }


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_functions_of_integers(dtype, target):
    check(integer_cases(dtype), [draw(dtype, 3), draw(dtype, 4)], target)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_rounding_an_integer_keeps_its_value(dtype):
    array = draw(dtype, 5)
    results = evaluate({name: getattr(hl, name) for name in ROUNDINGS}, [array], "host")
    for result in results.values():
        assert_same(result, array.astype(result.dtype))


def saturated(array, dtype):
    if dtype in FLOATS:
        return np.clip(array.astype(np.longdouble), np.finfo(dtype).min, np.finfo(dtype).max)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return [0 if each != each else int(min(max(each, low), high)) for each in array.tolist()]


def converted(array, dtype):
    """NumPy leaves a float that an integer type cannot hold undefined. We saturate it."""
    if array.dtype.kind == "f" and dtype in INTEGERS:
        return np.array(saturated(array, dtype), dtype)
    if array.dtype.kind in "iu" and dtype == "bool":
        return array & 1 != 0  # It is a one-bit integer, as in Halide.
    return array.astype(dtype)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", DTYPES)
def test_casts(source, target):
    cases = {
        to: (lambda a, to=to: hl.cast(type_of(to), a), lambda a, to=to: converted(a, to))
        for to in DTYPES
    }
    for to in INTEGERS:
        name = f"{to[0]}{np.iinfo(to).bits}"
        cases[name] = (getattr(hl, name), cases[to][1])
        cases[f"{name}_sat"] = (
            getattr(hl, f"{name}_sat"),
            lambda a, to=to: np.array(saturated(a, to), to),
        )
    check(cases, [draw(source, 6)], target)


def test_no_function_is_left_out():
    """The rest are hints, approximations and widenings, which have tests of their own."""
    covered = {*float_cases("float32"), *integer_cases("int8")}
    prefixes = ("fast_", "likely", "widen", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64")
    others = {"f32", "f64", "fma", "lerp", "logical_not", "strict_float", "unsafe_promise_clamped"}
    assert {name for name in _math.__all__ if not name.startswith(prefixes)} - covered == others


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_reductions(dtype, target):
    rows = draw(dtype, 7).reshape(-1, 3)
    image, r = hl.ImageParam(type_of(dtype), 2, "image"), hl.RDom([(0, 3)])
    each, counts = image[r.x, x], "int32" if dtype == "bool" else dtype
    values = [hl.maximum(each), hl.minimum(each), *hl.argmax(each), *hl.argmin(each), hl.sum(each)]
    expected = [rows.max(1), rows.min(1)]
    for where in (rows.argmax(1), rows.argmin(1)):
        expected += [where.astype(np.int32), np.take_along_axis(rows, where[:, None], 1)[:, 0]]
    expected.append(np.add.accumulate(rows, 1, dtype=counts)[:, -1])
    values.append(hl.product(each))
    expected.append(np.multiply.accumulate(rows, 1, dtype=dtype)[:, -1])
    kernel = hl.jit([hl.lambda_func(x, value) for value in values], [image], target=target)
    for result, wanted in zip(kernel(rows), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


def test_a_numpy_integer_widens_a_narrow_expression():
    image, weights = hl.ImageParam(hl.UInt(8), 1, "image"), np.array([1, 2, 1])
    smooth = hl.lambda_func(x, sum(weights[i] * image[x + i] for i in range(3)) / 4)
    assert_same(hl.jit(smooth, [image])(np.full(5, 200, np.uint8), shape=3), np.int32([200] * 3))
    assert (image[x] + np.uint16(1)).type() == hl.UInt(16)
    assert (hl.i64(x) + np.int8(1)).type() == hl.Int(64)


def test_lerp_keeps_the_precision_of_a_float64_weight():
    weights = np.linspace(0, 1, 7)
    results = evaluate({"lerp": lambda w: hl.lerp(0.1, 0.2, w), "w": hl.f64}, [weights], "host")
    assert_same(results["lerp"], 0.1 * (1 - weights) + 0.2 * weights)


@pytest.mark.parametrize("target", TARGETS)
def test_an_int64_is_rounded_to_bfloat16_once(target):
    """It is just above half way, by less than a float32 or a float64 can tell."""
    values = np.int64([2**62 + 2**54 + 1, -(2**62) - 2**54 - 1, 2**62 + 2**54])
    narrowed = {"bfloat": lambda a: hl.f64(hl.cast(hl.BFloat(16), a)), "f64": hl.f64}
    expected = [2.0**62 + 2.0**55, -(2.0**62) - 2.0**55, 2.0**62]
    assert_same(evaluate(narrowed, [values], target)["bfloat"], expected)
