"""NumPy's arithmetic on one element, in the Func language, where it differs in many small ways."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

import halide_c as hl

from .graph import Dtype, Node, Operation, broadcast, is_number
from .views import Array, Shape

if TYPE_CHECKING:
    from .pipelines import Stage

Rule = Callable[..., Any]


def type_of(dtype: Dtype) -> hl.Type:
    """The language's type for a real dtype."""
    kinds = {"i": hl.Int, "u": hl.UInt, "f": hl.Float}
    return hl.Bool() if dtype.kind == "b" else kinds[dtype.kind](8 * dtype.itemsize)


def _like(model: Any, value: Any) -> Any:
    return hl.cast(model.type(), value)


def _bits(a: Any) -> Any:
    return hl.reinterpret(hl.Int(a.type().bits()), a)


def _copysign(a: Any, b: Any) -> Any:
    return hl.select(_bits(b) < 0, -hl.abs(a), hl.abs(a))


def _is_rounded_up(a: Any, b: Any) -> Any:
    """Whether the language's Euclidean quotient is above the floor."""
    return (b < 0) & (a % b != 0)


def _shift(a: Any, count: Any, shifted: Rule, beyond: Any) -> Any:
    bits = a.type().bits()
    return hl.select((count >= 0) & (count < bits), shifted(a, count & (bits - 1)), beyond)


def _logarithm(a: Any, base: int) -> Any:
    """Exact at the powers of the base, since code takes the floor of it."""
    rough = hl.log(a) * (1 / math.log(base))
    whole, error = hl.round(rough), 1.5 * float(np.finfo(f"f{a.type().bytes()}").eps)
    excess = hl.reinterpret(a.type(), _bits(rough - whole))  # Through bits, it has no slope.
    return hl.select(hl.abs(excess) <= hl.abs(whole) * error, rough - excess, rough)


def _log1p(a: Any) -> Any:
    """The quotient makes up for what the sum rounds away."""
    u = a + 1
    return hl.select((u == 1) | (a == math.inf), a, hl.log(u) * (a / (u - 1)))


def _expm1(a: Any) -> Any:
    u = hl.exp(a)
    return hl.select(u == 1, a, hl.abs(a) > 1, u - 1, (u - 1) * (a / hl.log(u)))


def _cbrt(a: Any) -> Any:
    rough = _copysign(hl.pow(hl.abs(a), _like(a, 1 / 3)), a)
    return hl.select((a == 0) | hl.is_inf(a), a, rough - (rough - a / (rough * rough)) / 3)


def _in_order(a: Any, b: Any) -> tuple[Any, Any]:
    """The lesser and the greater. At a tie each is one of them, which keeps gradients right."""
    return hl.select(a < b, a, b), hl.select(a < b, b, a)


def _logaddexp(a: Any, b: Any) -> Any:
    low, high = _in_order(a, b)
    return hl.select((a == b) & hl.is_inf(a), a, high + _log1p(hl.exp(low - high)))


def _modulus(real: Any, imag: Any) -> Any:
    x, y = hl.abs(real), hl.abs(imag)
    smaller, larger = _in_order(x, y)
    ratio = hl.select(larger == 0, larger, smaller / larger)
    usual = hl.sqrt(_multiply_add(ratio, ratio, _like(x, 1))) * larger
    is_infinite = hl.is_inf(x) | hl.is_inf(y)
    return hl.select(is_infinite, _like(x, math.inf), hl.is_nan(x + y), x + y, usual)


@cache
def _numpy_fuses_products() -> bool:
    """NumPy's complex product uses fused multiply-adds on the processors that have them."""
    z = np.full(64, (1 + 2.0**-30) * (1 + 1j))
    return bool((z * z).real[0])


def _multiply_add(a: Any, b: Any, c: Any) -> Any:
    return hl.fma(a, b, c) if _numpy_fuses_products() else a * b + c


def _quotient(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    """(a + bi) / (c + di), by Smith's method."""
    is_wide, is_zero = hl.abs(c) >= hl.abs(d), (c == 0) & (d == 0)
    larger, smaller = hl.select(is_wide, c, d), hl.select(is_wide, d, c)
    ratio = smaller / larger
    scale = 1 / (larger + smaller * ratio)
    real = hl.select(is_wide, a + b * ratio, a * ratio + b) * scale
    imag = hl.select(is_wide, b - a * ratio, b * ratio - a) * scale
    return hl.select(is_zero, a / hl.abs(c), real), hl.select(is_zero, b / hl.abs(c), imag)


def _times_exp(factor: Any, a: Any) -> Any:
    """In two halves where e^a alone would overflow. An exact zero stays zero."""
    is_large = a > 80
    growth = hl.exp(hl.select(is_large, a / 2, a))
    product = factor * growth * hl.select(is_large, growth, _like(a, 1))
    return hl.select(
        (factor == 0) & hl.is_nan(product),
        factor,
        a == -math.inf,
        hl.select(hl.is_nan(factor), _like(a, 0), product),
        product,
    )


def _same(a: Any) -> Any:
    return a


_SPELLINGS = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2"}
_SPELLINGS |= {"arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh", "rint": "round"}
_SPELLINGS |= {"isnan": "is_nan", "isinf": "is_inf", "isfinite": "is_finite", "fabs": "abs"}
_SPELLINGS |= {"power": "pow", "float_power": "pow"}
_SPELLINGS |= {name: name for name in ("sqrt", "exp", "log", "hypot", "sin", "cos", "tan")}
_SPELLINGS |= {name: name for name in ("sinh", "cosh", "tanh")}

# For each ufunc, a rule for the kinds of dtype that its loop may have. The last operand's decides.
RULES: dict[str, dict[str, Rule]] = {
    **{name: {"f": getattr(hl, ours)} for name, ours in _SPELLINGS.items()},
    **{name: {"f": getattr(hl, name), "biu": _same} for name in ("floor", "ceil", "trunc")},
    "add": {"iuf": operator.add, "b": operator.or_},
    "subtract": {"iuf": operator.sub},
    "multiply": {"iuf": operator.mul, "b": operator.and_},
    "divide": {"f": operator.truediv},
    "floor_divide": {
        "uf": operator.floordiv,
        "i": lambda a, b: a // b - _like(a, _is_rounded_up(a, b)),
    },
    "remainder": {
        "uf": operator.mod,
        "i": lambda a, b: hl.select(_is_rounded_up(a, b), a % b + b, a % b),
    },
    "fmod": {
        "u": operator.mod,
        "i": lambda a, b: hl.select((a < 0) & (a % b != 0), a % b - _like(a, hl.abs(b)), a % b),
        "f": lambda a, b: _copysign(hl.abs(a) % hl.abs(b), a),
    },
    "negative": {"f": lambda a: -a, "iu": lambda a: 0 - a},
    "positive": {"iuf": _same},
    "conjugate": {"iuf": _same},
    "absolute": {"if": lambda a: _like(a, hl.abs(a)), "bu": _same},
    "sign": {
        "if": lambda a: hl.select(a > 0, _like(a, 1), a < 0, _like(a, -1), a == 0, _like(a, 0), a),
        "u": lambda a: _like(a, a > 0),
    },
    "square": {"iuf": lambda a: a * a},
    "reciprocal": {"f": lambda a: 1 / a},
    "maximum": {
        "iu": hl.max,
        "b": operator.or_,
        "f": lambda a, b: hl.select(hl.is_nan(a), a, hl.max(a, b)),
    },
    "minimum": {
        "iu": hl.min,
        "b": operator.and_,
        "f": lambda a, b: hl.select(hl.is_nan(a), a, hl.min(a, b)),
    },
    "fmax": {"iu": hl.max, "f": lambda a, b: hl.select(hl.is_nan(b), a, hl.max(a, b))},
    "fmin": {"iu": hl.min, "f": lambda a, b: hl.select(hl.is_nan(b), a, hl.min(a, b))},
    "equal": {"biuf": operator.eq},
    "not_equal": {"biuf": operator.ne},
    "less": {"iuf": operator.lt},
    "less_equal": {"iuf": operator.le},
    "greater": {"iuf": operator.gt},
    "greater_equal": {"iuf": operator.ge},
    "bitwise_and": {"biu": operator.and_},
    "bitwise_or": {"biu": operator.or_},
    "bitwise_xor": {"biu": operator.xor},
    "invert": {"biu": operator.invert},
    "logical_and": {"b": operator.and_},
    "logical_or": {"b": operator.or_},
    "logical_xor": {"b": operator.xor},
    "logical_not": {"b": operator.invert},
    "left_shift": {"iu": lambda a, b: _shift(a, b, operator.lshift, _like(a, 0))},
    "right_shift": {"iu": lambda a, b: _shift(a, b, operator.rshift, 0 - _like(a, a < 0))},
    "signbit": {"f": lambda a: _bits(a) < 0},
    "copysign": {"f": _copysign},
    "heaviside": {"f": lambda a, b: hl.select(a == 0, b, hl.is_nan(a), a, _like(a, a > 0))},
    "exp2": {"f": lambda a: hl.pow(_like(a, 2), a)},
    "expm1": {"f": _expm1},
    "log2": {"f": lambda a: _logarithm(a, 2)},
    "log10": {"f": lambda a: _logarithm(a, 10)},
    "log1p": {"f": _log1p},
    "logaddexp": {"f": _logaddexp},
    "erf": {"f": hl.erf},
    "expit": {"f": lambda a: 1 / (1 + hl.exp(-a))},
    "cbrt": {"f": _cbrt},
    **{name: {"f": lambda a: a * (math.pi / 180)} for name in ("deg2rad", "radians")},
    **{name: {"f": lambda a: a * (180 / math.pi)} for name in ("rad2deg", "degrees")},
    "where": {"biuf": hl.select},
    "modulus": {"f": _modulus},
    "exponential.real": {
        "f": lambda a, b: hl.select((a == math.inf) & ~hl.is_finite(b), a, _times_exp(hl.cos(b), a))
    },
    "exponential.imag": {"f": lambda a, b: _times_exp(hl.sin(b), a)},
    "product.real": {"f": lambda a, b, c, d: _multiply_add(a, c, -(b * d))},
    "product.imag": {"f": lambda a, b, c, d: _multiply_add(a, d, b * c)},
    "quotient.real": {"f": lambda *parts: _quotient(*parts)[0]},
    "quotient.imag": {"f": lambda *parts: _quotient(*parts)[1]},
}


def _complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast(real, imag).shape, real.dtype.char.upper())
    result.real, result.imag = real, imag
    return result


_IN_NUMPY: dict[str, Rule] = {
    "modulus": lambda a, b: abs(_complex(a, b)),
    "exponential.real": lambda a, b: np.exp(_complex(a, b)).real,
    "exponential.imag": lambda a, b: np.exp(_complex(a, b)).imag,
    "product.real": lambda a, b, c, d: (_complex(a, b) * _complex(c, d)).real,
    "product.imag": lambda a, b, c, d: (_complex(a, b) * _complex(c, d)).imag,
    "quotient.real": lambda a, b, c, d: (_complex(a, b) / _complex(c, d)).real,
    "quotient.imag": lambda a, b, c, d: (_complex(a, b) / _complex(c, d)).imag,
}


def in_numpy(name: str) -> Any:
    """NumPy's own form of a rule, or SciPy's if that has been imported. Otherwise None."""
    special = sys.modules.get("scipy.special") if name in ("erf", "expit") else None
    return _IN_NUMPY.get(name) or vars(special or np).get(name)


@cache
def rule_for(name: str, kind: str) -> Rule | None:
    """None if there is none for that kind of dtype."""
    return next((rule for kinds, rule in RULES.get(name, {}).items() if kind in kinds), None)


def _define_rule(stage: Stage, *operands: Stage) -> Any:
    rule = rule_for(stage.static, operands[-1].dtype.kind)
    assert rule
    return rule(*(operand.here() for operand in operands))


RULE = Operation(_define_rule, lambda node, *a: in_numpy(node.static)(*a), is_pointwise=True)


def pointwise(name: str, operands: list[Node], shape: Shape, dtype: Dtype) -> Node:
    """A rule, applied to operands that have its loop's dtypes, and that broadcast to `shape`."""
    operands = [n if n.shape == shape or is_number(n) else broadcast(n, shape) for n in operands]
    return Node(RULE, operands, shape, dtype, name)


@cache
def _numpy_saturates() -> bool:
    """A float that fits no int32 gives the nearest on Arm, and the least on x86."""
    with np.errstate(invalid="ignore"):
        return bool(np.array([1e30]).astype(np.int32)[0] > 0)


def _define_cast(stage: Stage, operand: Stage) -> Any:
    value, dtype = operand.here(), stage.dtype
    if dtype.kind == "b":
        return value != 0
    if operand.dtype.kind == "f" and dtype.kind != "f":
        # As in C, a narrow integer is the low bits of a wide one, so -1.0 gives a uint8 of 255.
        wide = hl.Int(max(8 * dtype.itemsize, 32))
        whole = hl.cast(wide, value)
        is_held = _numpy_saturates() or value < 2.0 ** (wide.bits() - 1)
        value = whole if is_held is True else hl.select(is_held, whole, wide.min())
    return stage.cast(value)


CAST = Operation(_define_cast, lambda node, array: array.astype(node.dtype), is_pointwise=True)
