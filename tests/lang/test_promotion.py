"""The type of every operator and function, and what Python's numbers mean beside them."""

import itertools
import operator

import numpy as np
import pytest

import halide_c as hl

x = hl.Var("x")

OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "eq"]
UNARY = [
    "abs",
    "sqrt",
    "floor",
    "round",
    "fract",
    "exp",
    "sin",
    "tanh",
    "is_nan",
    "is_finite",
    "popcount",
    "count_leading_zeros",
    "likely",
    "strict_float",
    "u8",
    "i16_sat",
    "u64_sat",
    "f64",
    "logical_not",
]
BINARY = [
    "min",
    "max",
    "absd",
    "pow",
    "atan2",
    "hypot",
    "div_round_to_zero",
    "mod_round_to_zero",
    "saturating_add",
    "saturating_sub",
]
FIXED_POINT = [
    "widening_add",
    "widening_sub",
    "widening_mul",
    "widening_shift_left",
    "widening_shift_right",
    "widen_right_add",
    "halving_add",
    "halving_sub",
    "rounding_halving_add",
    "rounding_shift_right",
]


def integers(module, widths=(8, 16, 32, 64)):
    return [make(bits) for make in (module.Int, module.UInt) for bits in widths]


def every_type(module):
    return [module.Bool(), *integers(module), *map(module.Float, (16, 32, 64))]


def all_but_float16(module):
    return [type for type in every_type(module) if type != module.Float(16)]


def result_types(module, find_function, types, arity, numbers=()):
    operands = [module.Expr(module.Param(type, "p")) for type in types(module)]
    results = {}
    for args in itertools.product([*operands, *numbers], repeat=arity):
        if not any(isinstance(arg, module.Expr) for arg in args):
            continue
        case = tuple(describe(arg.type()) if isinstance(arg, module.Expr) else arg for arg in args)
        try:
            results[case] = describe(find_function(module)(*args).type())
        except module.HalideError:
            results[case] = "refused"
    return results


def describe(type):
    return f"{type.code().name}{type.bits()}"


def assert_types_are_halides(*args, **options):
    halide = pytest.importorskip("halide")
    assert result_types(hl, *args, **options) == result_types(halide, *args, **options)


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_promote_as_in_halide(name):
    assert_types_are_halides(lambda _: getattr(operator, name), every_type, 2, [1, -1, 300, 0.5])


@pytest.mark.parametrize("name", ["and_", "or_", "xor"])
def test_bitwise_operators_promote_as_in_halide_and_refuse_floats(name):
    operate = getattr(operator, name)
    assert_types_are_halides(lambda _: operate, lambda m: [m.Bool(), *integers(m)], 2, [1, -1, 300])
    with pytest.raises(hl.HalideError, match="needs integers or bools"):
        operate(hl.f32(x), 1)


@pytest.mark.parametrize("name", ["lshift", "rshift"])
def test_shifts_keep_the_left_signedness_as_in_halide(name):
    assert_types_are_halides(lambda _: getattr(operator, name), integers, 2, [3])


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_functions_promote_as_in_halide(name):
    arity = 1 if name in UNARY else 2
    assert_types_are_halides(lambda module: getattr(module, name), every_type, arity, [3])


@pytest.mark.parametrize("name", FIXED_POINT)
def test_fixed_point_functions_promote_as_in_halide(name):
    assert_types_are_halides(lambda m: getattr(m, name), lambda m: integers(m, (8, 16, 32)), 2)


def test_select_and_clamp_accept_what_halide_does():
    def select(module):
        return lambda a, b: module.select(module.Var() > 0, a, b)

    def clamp(module):
        return lambda a, limit: module.clamp(a, limit, limit)

    assert_types_are_halides(select, every_type, 2, [1, 300])
    assert_types_are_halides(clamp, all_but_float16, 2, [1, -1, 300])


def test_float16_is_clamped_by_any_limit_that_it_holds():
    assert hl.clamp(hl.cast(hl.Float(16), x), hl.i8(x), hl.u8(x)).type() == hl.Float(16)
    with pytest.raises(hl.HalideError, match="limits that float16 can hold"):
        hl.clamp(hl.cast(hl.Float(16), x), 0, hl.i16(x))


def value_of(expr):
    f = hl.Func()
    f[x] = expr
    return np.asarray(f.realize([1], target="host-reference"))[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda one: one * 0.1,
        lambda one: 0.1 / one,
        lambda one: hl.cast(hl.Float(64), 0.1),
        lambda one: hl.min(one, 0.1),
        lambda one: hl.min(one, 0.2, 0.1),
        lambda one: hl.clamp(one, 0.0, 0.1),
        lambda one: hl.select(one > 0, 0.1, one),
        lambda one: hl.select(one < 0, one, one < 0, 0.2, 0.1),
        lambda one: hl.mux(x, [0.1, 0.2, one]),
        lambda one: hl.lerp(one * 0, one, 0.1),
        lambda one: hl.lerp(0.1, one, 0.0),
        lambda one: hl.fma(0.1, 1, one * 0),
        lambda one: hl.hypot(0.1, one * 0),
        lambda one: 0.1**one,
    ],
)
def test_a_float_keeps_its_precision_beside_float64(make):
    result = value_of(make(hl.f64(x + 1)))
    assert result.dtype == np.float64
    assert result == 0.1


def test_a_float_is_float32_elsewhere():
    result = value_of(hl.f32(x + 1) * 0.1)
    assert (result.dtype, result) == (np.float32, np.float32(0.1))
    assert value_of(hl.f64(hl.f32(x + 1) * 0.1)) == float(np.float32(0.1))


@pytest.mark.parametrize(
    ("cast", "number", "dtype"),
    [
        (hl.i64, 2**40, np.int64),
        (hl.u32, 2**32 - 1, np.uint32),
        (hl.u64, 2**64 - 1, np.uint64),
        (hl.i32, 2**40, np.int64),
        (hl.f64, 2**53 - 1, np.float64),
    ],
)
def test_an_integer_past_int32_takes_the_other_type_if_it_fits(cast, number, dtype):
    result = value_of(cast(x) + number)
    assert (result.dtype, int(result)) == (dtype, number)


@pytest.mark.parametrize(("cast", "number"), [(hl.u8, 256), (hl.u8, -1), (hl.i64, 2**63)])
def test_an_integer_that_would_change_is_refused(cast, number):
    with pytest.raises(hl.HalideError, match=f"number {number} .* cannot hold it"):
        cast(x) + number


def test_a_function_never_gives_back_a_literal():
    for three in (hl.i32(3), hl.cast(hl.Int(32), 3), hl.pow(3, 1), hl.mux(x, [3])):
        assert (hl.u8(x) + three).type() == hl.Int(32)


@pytest.mark.parametrize("own", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_a_numpy_integer_gives_numpys_type_in_arithmetic_selects_and_clamps(dtype, own):
    value, two = hl.Buffer(np.array([100], dtype))[hl.Var()], own(2)
    results = [value * two, hl.select(value > 0, value, value > 1, value, two)]
    results += [hl.clamp(value, two, own(120)), hl.mux(1, [two, value, value])]
    assert {str(each.type()) for each in results} == {np.promote_types(dtype, own).name}
