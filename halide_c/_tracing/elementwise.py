"""Ufuncs, conversions and assignments. NumPy is asked for the dtypes and the memory order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from . import graph, views
from .arithmetic import CAST, RULE, pointwise, rule_for
from .graph import Dtype, Node, Pair, Value
from .storage import Temporary
from .trace import DTYPES, TooSmall, Trace, Unfusable, byte_count, fuses
from .views import Array, Shape

BOOL = np.dtype(bool)
_WEAK = (int, float, complex)  # Python's numbers, which take the dtype of what they meet.
_NUMPY_FLOATS = (np.float32, np.float64)
_broadcast_shapes = lru_cache(256)(np.broadcast_shapes)
_LARGEST_MULTIPLIED_POWER = 8  # Each multiplication rounds, so higher powers would be less exact.
_SPECIAL_POWERS = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal, 1: np.positive}


def as_operands(inputs: Sequence[Any]) -> list[Any]:
    """Lists of numbers become arrays, as they would in NumPy."""
    if any(type(each) in (list, tuple) and arrays_in(each) for each in inputs):
        raise Unfusable("an operand is a list of arrays")
    return [np.array(each) if type(each) in (list, tuple) else each for each in inputs]


def arrays_in(values: Sequence[Any]) -> list[Array]:
    """Those among them, and in their lists and tuples."""
    found = []
    for each in values:
        if type(each) is np.ndarray:
            found.append(each)
        elif type(each) in (list, tuple):
            found += arrays_in(each)
    return found


def value_of(trace: Trace, operand: Any) -> Any:
    """A Value, or one of Python's numbers."""
    if type(operand) is np.ndarray:
        return trace.read(operand)
    if type(operand) in _WEAK:
        return operand
    if isinstance(operand, bool | np.generic) and np.dtype(type(operand)) in DTYPES:
        return graph.scalar(operand, np.dtype(type(operand)))
    raise Unfusable(f"an operand is a {type(operand).__name__}")


def common_shape(values: Sequence[Any]) -> Shape:
    """What they broadcast to."""
    shape: Shape = ()
    for each in values:
        other = getattr(each, "shape", ())
        if other and other != shape:
            shape = _broadcast_shapes(shape, other) if shape else other
    return shape


def common_dtype(values: Sequence[Any]) -> Dtype:
    """What they promote to."""
    return np.result_type(*[each if type(each) in _WEAK else each.dtype for each in values])


def order_of(operands: Sequence[Any]) -> Array | None:
    """A model for the result of a ufunc, whose axes are in memory as its operands' are."""
    arrays = [each for each in operands if type(each) is np.ndarray]
    if all(map(views.is_in_c_order, arrays)):
        return None
    corners: list[Any] = [*map(views.miniature, arrays), None]
    return np.nditer(corners, op_dtypes=[None] * len(arrays) + [BOOL]).operands[-1]


def read_all(trace: Trace, operands: Sequence[Any], out: Array | None = None) -> list[Any]:
    """The values of operands that broadcast together, if they or their output are large enough."""
    arrays = [each for each in operands if type(each) is np.ndarray]
    if out is None:
        widest = max([each.itemsize for each in arrays], default=0)
        trace.require_large(math.prod(common_shape(arrays)) * widest, *arrays)
    elif type(out) is not np.ndarray:
        raise Unfusable("its output is not one ndarray")
    elif out.nbytes < trace.min_bytes and not any(map(trace.is_pending, [out, *arrays])):
        raise Unfusable("")  # It writes, so it is not harmless as other small steps are.
    return [value_of(trace, each) for each in operands]


def cast(value: Any, dtype: Dtype) -> Any:
    """As `astype`. One of Python's numbers must fit."""
    if type(value) in _WEAK:
        return graph.scalar(value, dtype)
    if value.dtype == dtype:
        return value
    if dtype not in DTYPES:
        raise Unfusable(f"arrays of {dtype} are not fused")
    if dtype.kind == "c":
        half = np.dtype(dtype.char.lower())
        imag = value.imag if type(value) is Pair else graph.literal(0, half)
        return Pair(cast(value.parts[0], half), graph.broadcast(cast(imag, half), value.shape))
    if type(value) is Pair:
        raise Unfusable("it discards an imaginary part")
    if value.dtype.kind == "f" and dtype.kind == "u" and dtype.itemsize >= 4:
        raise Unfusable(f"what a negative float gives as {dtype} depends on NumPy's loop")
    if graph.is_number(value) and np.can_cast(value.dtype, dtype):
        return graph.scalar(value.data, dtype)
    return Node(CAST, (value,), value.shape, dtype)


@cache
def _loop(ufunc: np.ufunc, given: tuple[Any, ...]) -> tuple[Dtype, Dtype]:
    """The dtype that its operands are converted to, and its result's."""
    if ufunc.__name__.startswith("logical_"):
        return BOOL, BOOL
    *inputs, output = ufunc.resolve_dtypes((*given, None))
    if len(set(inputs)) > 1 or inputs[0] not in DTYPES or output not in DTYPES:
        raise Unfusable(f"its loop is for {' and '.join(map(str, inputs))}")
    return inputs[0], output


def _apply_complex(ufunc: np.ufunc, values: list[Pair], shape: Shape) -> Any:
    name, first, last = ufunc.__name__, values[0], values[-1]
    half = first.real.dtype
    if name in ("add", "subtract", "negative", "positive"):
        return Pair(*(apply(ufunc, *parts) for parts in zip(*values, strict=True)))
    if name in ("multiply", "square", "divide"):
        stem = "quotient" if name == "divide" else "product"
        return Pair(*(pointwise(f"{stem}.{p}", [*first, *last], shape, half) for p in Pair._fields))
    if name in ("equal", "not_equal", "isnan", "isinf", "isfinite"):
        join = np.logical_and if name in ("equal", "isfinite") else np.logical_or
        return apply(join, *(apply(ufunc, *parts) for parts in zip(*values, strict=True)))
    if name == "exp":
        return Pair(*(pointwise(f"exponential.{p}", [*first], shape, half) for p in Pair._fields))
    if name == "absolute":
        return pointwise("modulus", [*first], shape, half)
    if name == "conjugate":
        return Pair(first.real, apply(np.negative, first.imag))
    raise Unfusable("it is not fused for complex numbers")


def _multiplied(base: Value, exponent: int) -> Any:
    if exponent == 1:
        return base
    square = apply(np.square, _multiplied(base, exponent // 2))
    return apply(np.multiply, square, base) if exponent % 2 else square


def _power(base: Value, exponent: Any, is_literal: bool) -> Any:
    """A power with no call to `pow`, if there is one. NumPy has the special cases too."""
    kind = base.dtype.kind
    if type(exponent) not in (int, float):
        return None
    if exponent == 2 or (kind == "f" and exponent in _SPECIAL_POWERS):
        return apply(_SPECIAL_POWERS[exponent], base)
    is_small = is_literal and kind == "f" and exponent in range(1, _LARGEST_MULTIPLIED_POWER + 1)
    return _multiplied(base, int(exponent)) if is_small or (kind in "iu" and exponent > 0) else None


def apply(ufunc: np.ufunc, *operands: Any, is_literal: bool = False) -> Any:
    """A ufunc of Values and Python's numbers. `is_literal` says that the last never changes."""
    name, last = ufunc.__name__, operands[-1]
    given: Any = tuple([type(each) if type(each) in _WEAK else each.dtype for each in operands])
    loop, dtype = _loop(ufunc, given)
    values = [cast(each, loop) for each in operands]
    shape = common_shape(values)
    if name == "power":
        if getattr(operands[0], "dtype", None) == BOOL:
            raise Unfusable("the operator and the function differ for booleans")
        exponent = last.data.item() if type(last) is Node and graph.is_number(last) else last
        if (result := _power(values[0], exponent, is_literal)) is not None:
            return graph.broadcast(result, shape)
    if loop.kind == "c":
        return _apply_complex(ufunc, values, shape)
    if not rule_for(name, loop.kind):
        raise Unfusable(f"it is not fused for {loop}")
    if is_literal and type(last) in _WEAK and last and name not in ("add", "subtract", "multiply"):
        values[-1] = graph.literal(values[-1].data, loop)
    return pointwise(name, values, shape, dtype)


def choose(test: Value, yes: Any, no: Any, dtype: Dtype) -> Any:
    """As `np.where`."""
    test, shape = cast(test, BOOL), common_shape([test, yes, no])
    arms = zip(cast(yes, dtype).parts, cast(no, dtype).parts, strict=True)
    return graph.joined([pointwise("where", [*test.parts, a, b], shape, a.dtype) for a, b in arms])


def fitted(value: Value, array: Array) -> Any:
    """A value as it would be stored in an array."""
    if common_shape([value, array]) != array.shape:
        raise Unfusable("the shapes do not match")
    return graph.broadcast(cast(value, array.dtype), array.shape)


def call_ufunc(
    trace: Trace, ufunc: np.ufunc, *inputs: Any, out: Any = None, is_literal: bool = False
) -> Any:
    """Handles any of NumPy's ufuncs that works element by element."""
    if len(inputs) == ufunc.nin + 1 and out is None and ufunc.nout == 1:
        inputs, out = inputs[:-1], inputs[-1]
    if len(inputs) != ufunc.nin or ufunc.nout != 1 or ufunc.signature:
        raise Unfusable("it is not one result for each element")
    operands = as_operands(inputs)
    value = apply(ufunc, *read_all(trace, operands, out), is_literal=is_literal)
    return delivered(trace, value, operands, out)


def delivered(trace: Trace, value: Value, operands: Sequence[Any], out: Array | None) -> Any:
    """A ufunc's result, in a new array or in `out`."""
    if out is None:
        return trace.result(value, order_of(operands))
    if not np.can_cast(value.dtype, out.dtype, "same_kind"):
        raise Unfusable("the result cannot be stored there")
    return trace.write(out, fitted(value, out), is_update=any(each is out for each in operands))


@cache
def _plain_loop(ufunc: np.ufunc, *given: Any) -> tuple[Dtype, Dtype] | None:
    """As `_loop`, if the step is one rule with no conversion of an array."""
    loop, dtype = _loop(ufunc, given)
    is_plain = ufunc is not np.power and rule_for(ufunc.__name__, loop.kind)
    return (loop, dtype) if is_plain and all(type(e) is type or e == loop for e in given) else None


def _quick_value(trace: Trace, operand: Any) -> Any:
    kind = type(operand)
    if kind is Temporary:
        return operand.base if operand.memory is None else None
    if kind is np.ndarray:
        is_usual = operand.nbytes >= trace.min_bytes and views.is_in_c_order(operand)
        return trace.read(operand) if is_usual else None
    if kind in _NUMPY_FLOATS:
        return value_of(trace, operand)
    return operand if kind in _WEAK else None


def operate_quickly(trace: Trace, ufunc: np.ufunc, a: Any, b: Any, is_literal: bool) -> Any:
    """The value of the usual operator: on large C arrays, Temporaries and numbers. Or else None."""
    if (a := _quick_value(trace, a)) is None or (b := _quick_value(trace, b)) is None:
        return None
    if type(a) is Node and type(b) is Node:
        if a.shape == b.shape and (found := _plain_loop(ufunc, a.dtype, b.dtype)):
            return Node(RULE, (a, b), a.shape, found[1], ufunc.__name__)
    elif (
        type(b) is Node and type(a) in _WEAK and (found := _plain_loop(ufunc, a.__class__, b.dtype))
    ):
        return Node(RULE, (graph.scalar(a, found[0]), b), b.shape, found[1], ufunc.__name__)
    return apply(ufunc, a, b, is_literal=is_literal)


def stored(trace: Trace, source: Any, dtype: Dtype) -> Any:
    """The right side of an assignment. Numbers are converted by NumPy, as it would convert them."""
    if type(source) is np.ndarray:
        return trace.read(source)
    if arrays_in([source]):
        raise Unfusable("the value is a list of arrays")
    holder = np.empty(np.shape(source), dtype)
    holder[...] = source
    return trace.read(holder) if holder.ndim or dtype not in DTYPES else graph.memory(holder)


def assign(trace: Trace, view: Array, source: Any) -> Any:
    """`view[...] = source`."""
    is_source_pending = type(source) is np.ndarray and trace.is_pending(source)
    if not is_source_pending and not trace.is_pending(view):
        raise Unfusable("")  # A plain copy, which NumPy does as well as we would.
    if view.ndim == 1 and is_source_pending and views.overlap(view, source):
        raise Unfusable("")  # NumPy copies a line onto itself one element at a time.
    return trace.write(view, fitted(stored(trace, source, view.dtype), view))


@fuses(abs)
def _abs(trace: Trace, operand: Any, /) -> Any:
    if type(operand) in (list, tuple):
        raise Unfusable("a list has no absolute value")
    return call_ufunc(trace, np.absolute, operand)


@fuses("conj", "conjugate")
def _conjugate(trace: Trace, array: Array, /) -> Any:
    return call_ufunc(trace, np.conjugate, array) if array.dtype.kind == "c" else array


@fuses(np.where)
def _where(trace: Trace, test: Any, yes: Any, no: Any, /) -> Any:
    operands = as_operands([test, yes, no])
    test, yes, no = read_all(trace, operands)
    value = choose(test, yes, no, common_dtype([yes, no]))
    if not value.shape:
        raise Unfusable("its result has no axes")
    return trace.result(value, order_of(operands))


@fuses(np.select)
def _select(trace: Trace, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if type(condlist) is np.ndarray or type(choicelist) is np.ndarray:
        raise Unfusable("it was given an array in place of a list")
    *values, result = read_all(trace, as_operands([*condlist, *choicelist, default]))
    tests, choices = values[: len(condlist)], values[len(condlist) :]
    if not common_shape(tests) or any(test.dtype != BOOL for test in tests):
        raise Unfusable("the conditions are not arrays of booleans")
    dtype = common_dtype([*choices, result])
    if dtype.kind == "u" and int in map(type, choices):
        raise Unfusable("NumPy takes Python's integers here as signed")
    for test, choice in reversed([*zip(tests, choices, strict=True)]):
        result = choose(test, choice, result, dtype)
    return trace.result(result)


@fuses(np.clip)
def _clip(trace: Trace, a: Array, a_min: Any, a_max: Any, out: Array | None = None) -> Any:
    operands = as_operands([a, *(each for each in (a_min, a_max) if each is not None)])
    values = read_all(trace, operands, out)
    dtype = common_dtype(values)
    if type(a) is not np.ndarray or len(values) == 1 or dtype.kind not in "iuf":
        raise Unfusable("it needs an array of real numbers, and a limit")
    value, *limits = (cast(each, dtype) for each in values)
    ufuncs = [np.maximum] * (a_min is not None) + [np.minimum] * (a_max is not None)
    keeps_ties = len(limits) == 2 and not common_shape(limits)  # As NumPy keeps a zero's sign.
    for ufunc, limit in zip(ufuncs, limits, strict=True):
        value = apply(ufunc, limit, value) if keeps_ties else apply(ufunc, value, limit)
    return delivered(trace, value, operands, out)


@fuses("clip")
def _clip_method(trace: Trace, a: Array, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return _clip(trace, a, min, max, out)


@fuses(np.round, np.around, "round")
def _round(trace: Trace, a: Array, decimals: int = 0) -> Any:
    (value,) = read_all(trace, [a])
    if a.dtype.kind != "f" or type(decimals) is not int or abs(decimals) > 8:
        raise Unfusable("only floats are rounded, to at most 8 decimals")
    if not decimals:
        return trace.result(apply(np.rint, value), order_of([a]))
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(decimals)
    value = apply(back, apply(np.rint, apply(there, value, scale)), scale)
    return trace.result(value, a if a.flags.fnc else None)


@fuses(np.nan_to_num)
def _nan_to_num(
    trace: Trace, x: Array, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    (value,) = read_all(trace, [x])
    if (
        x.dtype.kind != "f"
        or not x.ndim
        or not {*map(type, (nan, posinf or 0, neginf or 0))} <= {int, float}
    ):
        raise Unfusable("only floats are fused, with Python's numbers in their place")
    largest = float(np.finfo(x.dtype).max)
    result = choose(apply(np.isnan, value), nan, value, x.dtype)
    for sign, given in ((1, posinf), (-1, neginf)):
        stand_in = sign * largest if given is None else given
        result = choose(apply(np.equal, value, sign * math.inf), stand_in, result, x.dtype)
    return trace.result(result, x)


def converted(trace: Trace, a: Array, dtype: Any, order: str, copy: bool | None) -> Any:
    """As `np.array`, for an array."""
    if type(a) is not np.ndarray:
        trace.require_large(len(arrays_in([a])) * trace.min_bytes)
        raise Unfusable("it was given a list of arrays")
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    if order not in ("K", "C") or not a.ndim:
        raise Unfusable("only the orders K and C are fused")
    if not copy and dtype == a.dtype and (order == "K" or a.flags.c_contiguous):
        return np.asarray(a, dtype)
    trace.require_large(max(a.nbytes, byte_count(a.shape, dtype)), a)
    return trace.result(cast(trace.read(a), dtype), a if order == "K" else None)


@fuses("astype", getattr(np, "astype", "astype"))
def _astype(trace: Trace, a: Array, /, dtype: Any, *, order: str = "K", copy: bool = True) -> Any:
    if type(a) is not np.ndarray:
        raise TooSmall
    return converted(trace, a, np.dtype(dtype), order, copy)


@fuses(np.asarray, np.asanyarray)
def _asarray(trace: Trace, a: Any, dtype: Any = None) -> Any:
    return converted(trace, a, dtype, "K", False)


@fuses(np.ascontiguousarray)
def _ascontiguousarray(trace: Trace, a: Any, dtype: Any = None) -> Any:
    return converted(trace, a, dtype, "C", False)


@fuses(np.array)
def _array(trace: Trace, a: Any, /, dtype: Any = None) -> Any:
    return converted(trace, a, dtype, "K", True)


@fuses(np.copy)
def _copy(trace: Trace, a: Any, order: str = "K") -> Any:
    return converted(trace, a, None, order, True)


@fuses("copy")
def _copy_method(trace: Trace, a: Array, order: str = "C") -> Any:
    return converted(trace, a, None, order, True)


for _kind in {dtype.type for dtype in DTYPES}:  # `np.float32(a)` is `astype`.
    fuses(_kind)(lambda trace, a, /, *, kind=_kind: converted(trace, a, kind, "K", False))
