"""The meaning of each operation, as the reference evaluator gives it, against Python and NumPy."""

import itertools
import operator

import numpy as np
import pytest

import halide_c as hl

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def evaluate(function, *arrays):
    x, out = hl.Var("x"), hl.Func("out")
    out[x] = function(*(hl.Buffer(np.ascontiguousarray(array))[x] for array in arrays))
    return np.asarray(out.realize([len(arrays[0])], hl.Target("host-reference")))


def type_of(dtype):
    return hl.Buffer(np.zeros(1, dtype)).type()


def edges(dtype):
    limits = np.iinfo(dtype)
    values = {0, 1, 2, 7, limits.bits - 1, limits.bits, limits.max - 1, limits.max, limits.min}
    return sorted(values | ({-1, -2, -7, limits.min + 1} if limits.min else set()))


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def remainder(a, b):
    return a % abs(b) if b else 0


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_wraps_and_division_is_euclidean(dtype):
    pairs = list(itertools.product(edges(dtype), repeat=2))
    operators = [operator.add, operator.sub, operator.mul, operator.and_, operator.xor, operator.lt]
    meanings = [(op, op) for op in operators] + [
        (operator.mod, remainder),
        (operator.truediv, lambda a, b: (a - remainder(a, b)) // b if b else 0),
        (hl.min, min),
        (hl.max, max),
    ]
    for function, meaning in meanings:
        result = evaluate(function, *np.array(pairs, dtype).T)
        np.testing.assert_array_equal(result, wrapped([meaning(a, b) for a, b in pairs], dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifting_by_the_width_or_more_gives_zero_or_the_sign(dtype):
    pairs = list(itertools.product(edges(dtype), [0, 1, 7, 8, 31, 32, 63, 64, 100]))
    for shift in (operator.lshift, operator.rshift):
        result = evaluate(shift, *np.array(pairs, dtype).T)
        np.testing.assert_array_equal(result, wrapped([shift(a, b) for a, b in pairs], dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bits_are_counted_within_the_type(dtype):
    bits, values = np.iinfo(dtype).bits, np.array(edges(dtype), dtype)
    texts = [f"{value % 2**bits:0{bits}b}" for value in edges(dtype)]
    assert evaluate(hl.popcount, values).tolist() == [text.count("1") for text in texts]
    for function, strip in (
        (hl.count_leading_zeros, str.lstrip),
        (hl.count_trailing_zeros, str.rstrip),
    ):
        assert evaluate(function, values).tolist() == [bits - len(strip(t, "0")) for t in texts]


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_arithmetic_gives_numpys_bits(dtype):
    size = np.dtype(dtype).itemsize
    a, b = np.random.default_rng(0).integers(0, 256, (2, 4000 * size), np.uint8).view(dtype)
    b[::2] = a[::2] * 0.7
    for op in (operator.add, operator.sub, operator.mul, operator.truediv, operator.le):
        np.testing.assert_array_equal(evaluate(op, a, b), op(a, b))
    for name in ("sqrt", "floor", "ceil", "round", "trunc", "abs"):
        np.testing.assert_array_equal(evaluate(getattr(hl, name), a), getattr(np, name)(a))
    np.testing.assert_array_equal(evaluate(hl.min, a, b), np.where(a < b, a, b))
    np.testing.assert_array_equal(evaluate(hl.max, a, b), np.where(a > b, a, b))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_floats_become_integers_by_truncating_and_saturating(dtype):
    limits = np.iinfo(dtype)
    finite = [0.9, -0.9, 2.5, -2.5, 127.9, 255.9, 2.0**31, -(2.0**31), 2.0**63, 2.0**64, -1e30]
    result = evaluate(lambda v: hl.cast(type_of(dtype), v), np.array([*finite, np.nan, np.inf]))
    expected = [min(max(int(value), limits.min), limits.max) for value in finite]
    assert result.tolist() == [*expected, 0, limits.max]


def test_casts_to_floats_round_once():
    just_past_a_tie = np.array([2**60 + 2**36 + 1])
    assert evaluate(hl.f32, just_past_a_tie).tolist() == [2**60 + 2**37]
    half = evaluate(lambda v: hl.cast(hl.Float(16), v), np.array([1 + 2**-11 + 2**-40]))
    assert half.tolist() == [1 + 2**-10]


def test_fma_rounds_once():
    a = np.array([1 + 2**-12], np.float32)
    assert evaluate(lambda v: hl.fma(v, v, hl.f32(-1)), a).tolist() == [2**-11 + 2**-24]
