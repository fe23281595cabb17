"""NumPy's elementwise functions, given Exprs: `np.sqrt(e)` builds what `hl.sqrt(e)` does.

Types are promoted as the language's operators promote them. Where a function of ours differs from
its namesake in more than that, as `hl.max` does for NaN, NumPy's name keeps NumPy's meaning.
"""

from __future__ import annotations

import dis
import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._base.advice import INSTEAD, not_an_expr
from .._base.type import Bool, Float, Int, TypeLike, as_type
from .._native import Operand, functions

if TYPE_CHECKING:
    from .expr import Expr


def _operate(name: str, reflected: str, a: Any, b: Any) -> Any:
    """`a + b` would come back to NumPy if `a` were one of its scalars."""
    if isinstance(a, Operand):
        return getattr(a, f"__{name}__")(b)
    return getattr(b, f"__{reflected}__")(a)


def _alike(*values: Any) -> list[Any]:
    """The values, in the type of their sum."""
    common = _native.expr_type(sum(values[1:], values[0] + _zero_beside(values)))
    return [_native.cast(common, value) for value in values]


def _zero_beside(values: tuple[Any, ...]) -> Expr:
    """An Expr for numbers to take their type from: the first among them, if there is one."""
    for value in values:
        if isinstance(value, Operand):
            return _native.cast(_native.expr_type(value), 0)
    is_bool = all(isinstance(value, bool | np.bool_) for value in values)
    return _native.cast(Bool() if is_bool else Int(32), 0)


def _is_float(value: Any) -> bool:
    return _native.expr_type(_alike(value)[0]).is_float()


def _as_float(value: Any) -> Any:
    return value if _is_float(value) else _native.cast(Float(32), value)


def _truth(value: Any) -> Expr:
    (expr,) = _alike(value)
    result: Expr = expr if _native.expr_type(expr).is_bool() else expr != 0
    return result


def converted(value: Any, type: TypeLike) -> Expr:
    """`astype`. A cast to bool would keep the lowest bit."""
    return _truth(value) if as_type(type) == Bool() else _native.cast(type, value)


def magnitude(value: Any) -> Expr:
    """`abs`, in the value's own type."""
    return _native.cast(_native.expr_type(_alike(value)[0]), functions["abs"](value))


def _whole(name: str, value: Any) -> Expr:
    result: Expr = functions[name](value) if _is_float(value) else _alike(value)[0]
    return result


def rounded(value: Any) -> Expr:
    """`round`, with ties to even."""
    return _whole("round", value)


def _extreme(name: str, a: Any, b: Any) -> Expr:
    """Ours give their second operand if either is NaN, so a plain number is best put first."""
    a, b = (b, a) if isinstance(a, Operand) else (a, b)
    may_be_nan = isinstance(a, Operand) or a != a
    a, b = _alike(a, b)
    result = functions[name](a, b)
    if may_be_nan and _is_float(a):
        return _native.select([functions["is_nan"](a), a, result])
    return result


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a_min, a_max = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if a_min is None else _extreme("max", a, a_min)
    return a if a_max is None else _extreme("min", a, a_max)


def _where(condition: Any, x: Any, y: Any) -> Expr:
    return _native.select([_truth(condition), *_alike(x, y)])


def _sign(value: Any) -> Expr:
    return _where(value > 0, 1, _where(value < 0, -1 * _is_signed(value), value))


def _is_signed(value: Any) -> bool:
    return not _native.expr_type(_alike(value)[0]).is_uint()


def _divide(a: Any, b: Any) -> Any:
    """With a NumPy scalar on the left, this may be the operator, which keeps integers whole."""
    is_operator = isinstance(a, np.generic | np.ndarray)
    return _operate("truediv", "rtruediv", a, b if is_operator or _is_float(a) else _as_float(b))


_ARITHMETIC = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "left_shift": "lshift",
    "right_shift": "rshift",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
}
_COMPARISONS = {
    "less": ("lt", "gt"),
    "less_equal": ("le", "ge"),
    "greater": ("gt", "lt"),
    "greater_equal": ("ge", "le"),
    "equal": ("eq", "eq"),
    "not_equal": ("ne", "ne"),
}
_ANGLES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

_UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: partial(_operate, stem, f"r{stem}") for name, stem in _ARITHMETIC.items()},
    **{name: partial(_operate, *stems) for name, stems in _COMPARISONS.items()},
    **{name: functions[name] for name in ("sqrt", "exp", "log", "hypot", *_ANGLES)},
    **{f"arc{name}": functions[f"a{name}"] for name in (*_ANGLES, "tan2")},
    **{name: partial(_whole, name) for name in ("floor", "ceil", "trunc")},
    "isnan": lambda a: functions["is_nan"](_as_float(a)),
    "isinf": lambda a: functions["is_inf"](_as_float(a)),
    "isfinite": lambda a: functions["is_finite"](_as_float(a)),
    "divide": _divide,
    "negative": lambda a: -a,
    "invert": lambda a: ~a,
    "square": lambda a: a * a,
    "absolute": magnitude,
    "rint": lambda a: rounded(_as_float(a)),
    "sign": _sign,
    "minimum": partial(_extreme, "min"),
    "maximum": partial(_extreme, "max"),
    "logical_and": lambda a, b: _truth(a) & _truth(b),
    "logical_or": lambda a, b: _truth(a) | _truth(b),
    "logical_not": lambda a: ~_truth(a),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "clip": _clip,
    "round": rounded,
    "around": rounded,
}
_REDUCTIONS = {"sum", "prod", "mean", "average", "std", "var", "any", "all"}
_REDUCTIONS |= {f"{prefix}{name}" for prefix in ("", "a", "arg") for name in ("min", "max")}
_SUBSCRIPT = 26  # The argument of BINARY_OP that replaces BINARY_SUBSCR from Python 3.14.


def _check_single(values: Any) -> None:
    for value in values:
        if advice := not_an_expr(value):
            raise TypeError(advice)


def _unsupported(name: str) -> TypeError:
    way = " in this way" if name in _UFUNCS | _FUNCTIONS else ""
    return TypeError(
        f"np.{name} cannot be applied to an Expr{way}. Write it with operators and halide_c's "
        "functions."
    )


def apply_ufunc(_: Operand, ufunc: np.ufunc, method: str, *values: Any, **keywords: Any) -> Any:
    """`Operand.__array_ufunc__`. An operator with a NumPy scalar on its left comes here too."""
    _check_single(values)
    if method != "__call__" or keywords or ufunc.__name__ not in _UFUNCS:
        raise _unsupported(ufunc.__name__)
    return _UFUNCS[ufunc.__name__](*values)


def apply_function(_: Operand, function: Any, _types: Any, values: Any, keywords: Any) -> Any:
    """`Operand.__array_function__`. To the rest of NumPy, an Expr is an object like any other."""
    name = function.__name__
    if name in _REDUCTIONS:
        raise TypeError(f"np.{name} reduces an array, and an Expr is not one. Use {INSTEAD[name]}.")
    if name not in _FUNCTIONS:
        return function._implementation(*values, **keywords)
    _check_single(values)
    try:
        inspect.signature(_FUNCTIONS[name]).bind(*values, **keywords)
    except TypeError:
        raise _unsupported(name) from None
    return _FUNCTIONS[name](*values, **keywords)


def refuse_as_index(_: Operand) -> Any:
    """`Operand.__array_interface__`, which is not there, unless the Expr is indexing an ndarray.

    NumPy asks for it whenever it converts an object, and that is our one chance to speak.
    """
    frame = sys._getframe(1)
    opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    step = dis.opname[opcode]
    if step == "BINARY_SUBSCR" or (step, argument) == ("BINARY_OP", _SUBSCRIPT):
        raise IndexError(
            "An ndarray cannot be indexed by an Expr, but a Buffer can: hl.Buffer(array)[x, y]. "
            "Its coordinates are the array's axes in reverse."
        )
    raise AttributeError("__array_interface__")
