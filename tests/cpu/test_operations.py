"""Every operation on every type, as scalars and as vectors, gives exact arithmetic's answer."""

import operator

import numpy as np
import pytest
from machines import (
    FLOATS,
    INTEGERS,
    NATIVE,
    TARGETS,
    assert_same_bits,
    check,
    elementwise,
    jit,
    operands,
    type_of,
)

import halide_c as hl
from tools import emulators

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Scalar code hardly differs between targets.
forms = pytest.mark.parametrize(
    ("lanes", "target"),
    [
        (1, "host"),
        *((16, target) for target in NATIVE),
        pytest.param(64, emulators.AVX512, marks=pytest.mark.slow),
        pytest.param(16, emulators.NEON, marks=pytest.mark.slow),
    ],
)


def skip_if_the_emulator_converts_wrongly(target):
    if target == emulators.AVX512 and not emulators.has_exact_conversions():
        pytest.skip("this needs Bochs 3")


def wide(target):
    return 64 if target == emulators.AVX512 else 16


def exactly(function, dtype, *arrays):
    """The function of Python's unbounded numbers, wrapped into the type."""
    values = [function(*each) % 2**64 for each in zip(*(a.tolist() for a in arrays), strict=True)]
    return np.array(values, np.uint64).astype(dtype)


def remainder(a, b):
    return a % abs(b) if b else 0


def quotient(a, b):
    return (a - remainder(a, b)) // b if b else 0


def saturated(value, dtype):
    limits = np.iinfo(dtype)
    return 0 if value != value else int(max(limits.min, min(limits.max, value)))


COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]


@forms
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_operations(dtype, lanes, target):
    a, b = operands(dtype)
    if target == emulators.AVX512 and dtype == np.int64:
        b[b == 64] = 65  # Bochs gets that one shift wrong.
    bits = 8 * dtype.itemsize
    unsigned = np.dtype(f"uint{bits}")
    plain = [operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor]
    cases = [(op.__name__, op, op(a, b)) for op in plain + COMPARISONS]

    def count(b):
        return hl.cast(type_of(unsigned), b)

    def case(name, ours, exact, result=dtype):
        cases.append((name, ours, exactly(exact, result, a, b)))

    case("//", operator.floordiv, quotient)
    case("%", operator.mod, remainder)
    case("min", hl.min, min)
    case("max", hl.max, max)
    case("~", lambda a, b: ~a, lambda a, b: ~a)
    case("abs", lambda a, b: hl.abs(a), lambda a, b: abs(a), unsigned)
    case("absd", hl.absd, lambda a, b: abs(a - b), unsigned)
    case("<<", lambda a, b: a << count(b), lambda a, b: a << min(b % 2**bits, 64))
    case(">>", lambda a, b: a >> count(b), lambda a, b: a >> min(b % 2**bits, 64))
    case("popcount", lambda a, b: hl.popcount(a), lambda a, b: (a % 2**bits).bit_count())
    case(
        "leading zeros",
        lambda a, b: hl.count_leading_zeros(a),
        lambda a, b: bits - (a % 2**bits).bit_length(),
    )
    case(
        "trailing zeros",
        lambda a, b: hl.count_trailing_zeros(a),
        lambda a, b: (a & -a).bit_length() - 1 if a else bits,
    )
    case("saturating +", hl.saturating_add, lambda a, b: saturated(a + b, dtype))
    case("saturating -", hl.saturating_sub, lambda a, b: saturated(a - b, dtype))
    case("halving +", hl.halving_add, lambda a, b: (a + b) // 2)
    case("rounding halving +", hl.rounding_halving_add, lambda a, b: (a + b + 1) // 2)
    if bits < 64:
        case("high *", lambda a, b: hl.mul_shift_right(a, b, bits), lambda a, b: a * b >> bits)
        case(
            "rounding *",
            lambda a, b: hl.rounding_mul_shift_right(a, b, bits - 1),
            lambda a, b: saturated((a * b + 2 ** (bits - 2)) >> (bits - 1), dtype),
        )
    check(cases, [a, b], lanes, target)


@forms
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_float_operations(dtype, lanes, target):
    if dtype == np.float16:
        skip_if_the_emulator_converts_wrongly(target)
    a, b = operands(dtype)
    plain = [operator.add, operator.sub, operator.mul, operator.truediv]
    cases = [(op.__name__, op, op(a, b)) for op in plain + COMPARISONS]
    cases += [
        ("min", hl.min, np.where(a < b, a, b)),
        ("max", hl.max, np.where(a > b, a, b)),
        ("negation", lambda a, b: -a, -a),
        ("no contraction", lambda a, b: a * b + a, a * b + a),
    ]
    for name in ("abs", "sqrt", "floor", "ceil", "round", "trunc"):
        cases.append((name, lambda a, b, name=name: getattr(hl, name)(a), getattr(np, name)(a)))
    check(cases, [a, b], lanes, target)


@forms
def test_fma_rounds_once_with_or_without_the_instruction(lanes, target):
    a = np.random.default_rng(2).uniform(1, 2, 64).astype(np.float32)
    error = (a.astype(np.float64) ** 2 - a * a).astype(np.float32)
    assert error.any()
    check([("fma", lambda a: hl.fma(a, a, -(a * a)), error)], [a], lanes, target)


@forms
@pytest.mark.parametrize("source", [np.dtype(bool), *INTEGERS, *FLOATS], ids=str)
def test_casts(source, lanes, target):
    skip_if_the_emulator_converts_wrongly(target)
    a = np.arange(64) % 3 == 0 if source.kind == "b" else operands(source)[0]
    cases = []
    for dtype in INTEGERS + FLOATS:
        if source.kind == "f" and dtype.kind != "f":
            expected = exactly(lambda value, dtype=dtype: saturated(value, dtype), dtype, a)
        else:
            expected = a.astype(dtype)
        cases.append((str(dtype), lambda a, dtype=dtype: hl.cast(type_of(dtype), a), expected))
    check(cases, [a], lanes, target)


@forms
@pytest.mark.parametrize("limits", [(0, 255), (-5, 9), (3, 1000), (-9, -2), (0, 2**30 + 1)])
def test_a_cast_from_float_that_is_then_clamped(limits, lanes, target):
    a = operands(np.dtype("float32"))[0]
    expected = exactly(lambda value: saturated(value, np.int32), np.int32, a).clip(*limits)
    check([("clamp", lambda a: hl.clamp(hl.i32(a), *limits), expected)], [a], lanes, target)


@forms
def test_float16_conversions_are_right_beside_every_tie(lanes, target):
    skip_if_the_emulator_converts_wrongly(target)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    check([("widen", hl.f32, halves.astype(np.float32))], [halves], lanes, target)
    finite = np.append(halves[:0x7C00].astype(np.float64), 65536)
    for dtype in (np.float32, np.float64):
        ties = ((finite[1:] + finite[:-1]) / 2).astype(dtype)
        near = np.concatenate([np.nextafter(ties, dtype(0)), ties, -np.nextafter(ties, dtype(1e9))])
        cases = [("round", lambda a: hl.cast(hl.Float(16), a), near.astype(np.float16))]
        check(cases, [near], lanes, target)


@pytest.mark.parametrize("target", TARGETS)
def test_transcendental_functions_have_the_reference_bits(target):
    names = [
        "exp",
        "log",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
        "erf",
    ]

    def formulas(a, b):
        return [*(getattr(hl, name)(a) for name in names), hl.pow(a, b), hl.atan2(a, b)]

    for dtype in FLOATS:
        arrays = operands(dtype, 1200)
        expected = elementwise(formulas, arrays, 1, "host-reference")(*arrays)
        actual = elementwise(formulas, arrays, wide(target) // 4, target)(*arrays)
        for name, ours, theirs in zip([*names, "pow", "atan2"], actual, expected, strict=True):
            assert_same_bits(ours, theirs, f"{name} of {dtype}")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_division_by_constants(dtype, target):
    limits = np.iinfo(dtype)
    a = np.arange(256).astype(dtype) if limits.bits == 8 else operands(dtype)[0]
    divisors = [0, 1, 3, 7, 8, 10, 127, limits.max // 2 + 2, limits.max]
    divisors += [-1, -7, -8, limits.min] if limits.min else []
    cases = []
    for d in divisors:
        for name, ours, exact in (
            ("//", operator.floordiv, quotient),
            ("%", operator.mod, remainder),
        ):
            expected = exactly(lambda a, d=d, exact=exact: exact(a, d), dtype, a)
            cases.append((f"{name} {d}", lambda a, d=d, ours=ours: ours(a, d), expected))
    check(cases, [a], wide(target), target)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_division_by_a_param(dtype):
    a, b = operands(dtype, 512)
    divisor = hl.Param(type_of(dtype), "divisor")
    kernel = elementwise(lambda a: [a // divisor, a % divisor], [a], 16, params=[divisor])
    for d in set(b.tolist()[::5]):
        results = kernel(a, d)
        for actual, exact in zip(results, (quotient, remainder), strict=True):
            expected = exactly(lambda a, d=d, exact=exact: exact(a, d), dtype, a)
            assert_same_bits(actual, expected, f"by {d}")


@pytest.mark.parametrize("lanes", [1, 4, 5])
@pytest.mark.parametrize("target", TARGETS)
def test_division_through_zero_and_at_the_overflow(lanes, target):
    x = hl.Var("x")
    f = hl.Func("f")
    f[x] = 60 // (x - 2)
    if lanes > 1:
        f.vectorize(x, lanes)
    assert jit(f, [], target)(shape=(5,)).tolist() == [-30, -60, 0, 60, 30]
    least = np.full(5, -(2**31), np.int32)
    check([("//", operator.floordiv, least)], [least, np.full(5, -1, np.int32)], lanes, target)


@pytest.mark.parametrize("target", TARGETS)
def test_wide_arithmetic_on_narrow_values(target):
    formulas = [
        lambda a, b: (a + 2 * b + 2) // 4,
        lambda a, b: a - b,
        lambda a, b: (a - b) // 3 + a % 5,
        lambda a, b: (a * b + 127) // 255,
        lambda a, b: a * b * a - 70000,
        lambda a, b: ((a * 257) * (b * 200)) >> 17,
        lambda a, b: (a - 128) // (b + 1),
        lambda a, b: (a << 7 | b) ^ 0x7F00,
    ]
    a, b = (each.ravel() for each in np.mgrid[0:256:3, 1:256:2].astype(np.uint8))
    cases = []
    for i, formula in enumerate(formulas):
        exact = formula(a.astype(np.int32), b.astype(np.int32))
        for finish, expected in (
            (hl.i32, exact),
            (hl.u8, exact.astype(np.uint8)),
            (hl.u8_sat, exact.clip(0, 255).astype(np.uint8)),
            (hl.i16_sat, exact.clip(-32768, 32767).astype(np.int16)),
        ):
            cases.append(
                (
                    f"{i} as {expected.dtype}",
                    lambda a, b, f=formula, g=finish: g(f(hl.i32(a), hl.i32(b))),
                    expected,
                )
            )
    check(cases, [a, b], wide(target), target)


@forms
def test_a_choice_between_zeros_keeps_the_sign_of_the_one_chosen(lanes, target):
    zeros = np.float32([0.0, -0.0] * 64)
    plus, wide = np.zeros_like(zeros), zeros.astype(np.float64)
    cases = [
        ("min", lambda a, _: hl.min(a, 0.0), plus),
        ("max", lambda a, _: hl.max(a, -0.0), -plus),
        ("widened", lambda _, b: hl.max(hl.f64(0.0), hl.f64(b)), wide),
        ("select", lambda _, b: hl.select(hl.f64(b) < 0, hl.f64(b), 0), abs(wide)),
    ]
    check(cases, [zeros, zeros], lanes, target)
