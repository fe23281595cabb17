"""Python's operators, numbers and truth, on everything that stands for an expression."""

import operator
from fractions import Fraction

import numpy as np
import pytest

import halide_c as hl

x = hl.Var("x")

BINARY = "add sub mul floordiv mod lshift rshift and_ or_ xor lt le eq ne gt ge".split()  # noqa: SIM905


def values(expr, count):
    return np.asarray(hl.lambda_func(x, expr).realize([count]))


def operands():
    """One of each kind, all of type int32."""
    single, pair = hl.lambda_func(x, x), hl.lambda_func(x, (x, x))
    r = hl.RDom([(0, 4)])
    return [x, x + 1, r, r.x, hl.Param(hl.Int(32)), single[x], pair[x][1]]


def test_every_operator_gives_numpys_answer_with_a_number_on_either_side():
    f = hl.Func()
    sides = [(x + 1, 3), (3, x + 1)]
    f[x] = [getattr(operator, name)(*pair) for name in BINARY for pair in sides]
    results = iter(f.realize([6]))
    for name in BINARY:
        for pair in [(np.arange(1, 7), 3), (3, np.arange(1, 7))]:
            np.testing.assert_array_equal(next(results), getattr(operator, name)(*pair), name)


def test_the_other_operators():
    n = np.arange(5)
    np.testing.assert_array_equal(values(-x, 5), -n)
    np.testing.assert_array_equal(values(~x, 5), ~n)
    np.testing.assert_array_equal(values(x**3, 5), n**3)
    np.testing.assert_array_equal(values(2.0**x, 5), 2.0**n)
    np.testing.assert_array_equal(values((x - 3) / 2, 5), (n - 3) // 2)
    np.testing.assert_array_equal(values((x < 2).logical_not(), 5), n >= 2)


def test_every_kind_of_operand_meets_every_other():
    for a in operands():
        assert hl.Expr(a).type() == (-a).type() == hl.Int(32)
        for b in [*operands(), 2, np.int64(2)]:
            assert (a * b).type() == (b - a).type() == hl.min(a, b).type() == hl.Int(32)
            assert (a < b).type() == (b == a).type() == hl.Bool()


@pytest.mark.parametrize(
    ("number", "type"),
    [
        (True, hl.Bool()),
        (np.True_, hl.Bool()),
        (2**31 - 1, hl.Int(32)),
        (-(2**31), hl.Int(32)),
        (np.uint8(3), hl.Int(32)),
        (np.array(3), hl.Int(32)),
        (2**31, hl.Int(64)),
        (-(2**63), hl.Int(64)),
        (2**64 - 1, hl.UInt(64)),
        (2**64, hl.Float(32)),
        (0.5, hl.Float(32)),
        (np.float16(0.5), hl.Float(32)),
        (np.float64(0.5), hl.Float(32)),
        (Fraction(1, 2), hl.Float(32)),
    ],
)
def test_a_number_by_itself(number, type):
    assert hl.Expr(number).type() == type
    assert values(number, 1)[0] == number


def test_an_integer_beside_an_operator_takes_the_other_type():
    for one in (1, True, np.uint8(1)):
        assert (hl.u8(x) + one).type() == (one + hl.u8(x)).type() == hl.UInt(8)
    assert (hl.u32(x) & 0xFFFFFFFF).type() == hl.UInt(32)
    assert values(hl.i64(x) + 2**40, 2).tolist() == [2**40, 2**40 + 1]
    with pytest.raises(hl.HalideError, match="300"):
        hl.u8(x) + 300


def test_an_integer_as_an_argument_or_an_expr_is_int32():
    assert hl.min(hl.u8(x), 3).type() == (hl.u8(x) + hl.Expr(3)).type() == hl.Int(32)


@pytest.mark.filterwarnings("error")
def test_a_float_keeps_its_precision_where_float64_is_wanted():
    param = hl.Param(hl.Float(64), "p", 0.1)
    for expr in (hl.f64(x + 1) * 0.1, hl.cast(hl.Float(64), 0.1), hl.f64(np.float64(0.1)), param):
        assert values(expr, 1).item() == 0.1
    assert values(hl.f32(x + 1) * 0.1, 1).item() == np.float32(0.1).item()


@pytest.mark.parametrize("other", [None, "1", [1], 1j, np.complex64(1), np.arange(2), hl.Func()])
def test_what_is_not_a_number_is_refused(other):
    for attempt in (lambda: x + other, lambda: other + x, lambda: hl.sqrt(other)):
        with pytest.raises(TypeError):
            attempt()


def test_comparing_with_a_stranger_is_pythons_own_business():
    assert (x == None) is False  # noqa: E711
    assert (x != "x") is True


def test_truth_is_refused():
    for operand in [*operands()[1:], hl.Func()[x], hl.Expr()]:
        with pytest.raises(ValueError, match=r"hl\.select"):
            bool(operand)
    with pytest.raises(ValueError):
        assert 0 < x < 5
    with pytest.raises(ValueError):
        max(x, 3)
    assert x


def test_parameters_and_funcs_are_keys_by_identity():
    keys = [hl.Param(hl.Int(32), "k"), hl.Param(hl.Int(32), "k"), hl.ImageParam(hl.Int(8), 1)]
    table = {key: i for i, key in enumerate([*keys, hl.Func()])}
    assert [table[key] for key in keys] == [0, 1, 2]
    with pytest.raises(TypeError):
        hash(x + 1)


@pytest.mark.parametrize(
    ("operand", "reason"),
    [
        (hl.Expr(), "Expr is undefined"),
        (hl.RDom(), "RDom is undefined"),
        (hl.RVar("lonely"), "lonely is not a dimension"),
        (hl.RDom([(0, 1)], "line").y, r"line\S*y is not a dimension"),
        (hl.RDom([(0, 1), (0, 1)], "square"), "square.* has 2 dimensions"),
        (hl.lambda_func(x, (x, x))[x], "has 2 values"),
        (hl.Func("blank")[x], "blank.* not been defined"),
        (hl.Func("blank")[x] + 1, "blank.* not been defined"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_operand_with_no_value_says_why(operand, reason):
    with pytest.raises(hl.HalideError, match=reason):
        1 + operand


def test_a_huge_expression_has_a_short_repr():
    expr = x
    for _ in range(100_000):
        expr = expr + expr
    assert len(repr(expr)) < 5000


def test_select_and_mux_take_tuples():
    pair = hl.lambda_func(x, (x * 10, hl.f32(x)))
    choices = [
        hl.select(x == 0, (-1, -1.0), x == 1, pair[x], (7, 7.0)),
        hl.select((x == 0, x == 0), (-1, -1.0), hl.select(x == 1, pair[x], hl.Tuple([7, 7.0]))),
        hl.mux(x, [(-1, -1.0), pair[x], (7, 7.0)]),
    ]
    for choice in choices:
        whole, real = hl.lambda_func(x, choice).realize([4])
        assert np.asarray(whole).tolist() == [-1, 10, 7, 7]
        assert np.asarray(real).tolist() == [-1, 1, 7, 7]
    for wrong in [((1, 2), (1, 2, 3)), ((1, 2), 3), (3, (1, 2))]:
        with pytest.raises(hl.HalideError, match="same size"):
            hl.select(x == 0, *wrong)


def test_mux_takes_any_sequence():
    assert values(hl.mux(x, range(3, 6)), 4).tolist() == [3, 4, 5, 5]
    assert values(hl.mux(x, hl.lambda_func(x, (x, -x))[9]), 2).tolist() == [9, -9]


def test_print_and_require(capfd):
    assert values(hl.print_when(x == 1, x * 5, "100% of", x), 3).tolist() == [0, 5, 10]
    assert capfd.readouterr().out == "5 100% of 1\n"
    assert values(hl.print(x + 4), 1).tolist() == [4]
    assert capfd.readouterr().out == "4\n"
    checked = hl.require(x < 3, x, "too far:", x)
    assert values(checked, 3).tolist() == [0, 1, 2]
    with pytest.raises(hl.HalideError, match="too far: 3"):
        values(checked, 4)
