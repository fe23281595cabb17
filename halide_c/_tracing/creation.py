"""Functions that make an array from nothing."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from . import graph
from .elementwise import apply, cast
from .graph import Dtype
from .trace import DTYPES, Trace, Unfusable, byte_count, fuses
from .views import Array, Shape

# From this size the system gives zeros for nothing, and a sparse array may count on that.
_FREE_ZEROS_BYTES = 32 << 20
_FLOAT = np.dtype(float)


def as_shape(shape: Any) -> Shape:
    """An integer, or several."""
    return tuple(map(operator.index, shape if type(shape) in (tuple, list) else [shape]))


def filled(
    trace: Trace, shape: Shape, dtype: Dtype, fill: Any, model: Array | None = None
) -> Array:
    """A pending array of one number, or with None, of any."""
    if not shape or dtype not in DTYPES:
        raise Unfusable(f"arrays of {dtype}, and those with no axes, are not fused")
    value = graph.broadcast(
        graph.memory(np.full((), fill if fill is not None else 0, dtype)), shape
    )
    is_zero = type(fill) is int and not fill
    if is_zero and model is None and byte_count(shape, dtype) >= _FREE_ZEROS_BYTES:
        trace.stop_rehearsing()
        return trace.hold(np.zeros(shape, dtype), value, is_there=True)
    return trace.hold(trace.allocate(shape, dtype, model), value, is_there=fill is None)


def _new(fill: Any, trace: Trace, /, shape: Any, dtype: Any = None) -> Array:
    shape, dtype = as_shape(shape), np.dtype(dtype)
    trace.require_large(byte_count(shape, dtype))
    return filled(trace, shape, dtype, fill)


def _new_like(fill: Any, trace: Trace, a: Array, /, dtype: Any = None) -> Array:
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    trace.require_large(byte_count(a.shape, dtype), a)
    return filled(trace, a.shape, dtype, fill, None if a.flags.c_contiguous else a)


for _name, _fill in {"zeros": 0, "ones": 1, "empty": None}.items():
    fuses(getattr(np, _name))(partial(_new, _fill))
    fuses(getattr(np, f"{_name}_like"))(partial(_new_like, _fill))


def _number(fill: Any) -> Any:
    if not isinstance(fill, int | float | complex | np.number | np.bool_):
        raise Unfusable("only an array of one number is fused")
    return fill


@fuses(np.full)
def _full(trace: Trace, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    dtype = np.array(_number(fill_value)).dtype if dtype is None else dtype
    return _new(_number(fill_value), trace, shape, dtype)


@fuses(np.full_like)
def _full_like(trace: Trace, a: Array, fill_value: Any, dtype: Any = None) -> Array:
    return _new_like(_number(fill_value), trace, a, dtype)


@fuses(np.arange)
def _arange(trace: Trace, *limits: Any, dtype: Any = None) -> Any:
    if any(type(each) not in (int, float) for each in limits):
        raise Unfusable("its limits are not Python's numbers")
    start, stop, step = ((0, *limits, 1), (*limits, 1), limits)[len(limits) - 1]
    count, natural = math.ceil((stop - start) / step), np.result_type(*limits)
    dtype = natural if dtype is None else np.dtype(dtype)
    trace.require_large(count * dtype.itemsize)
    if natural.kind == "i":
        largest = np.iinfo(dtype).max if dtype.kind == "i" else 2 ** np.finfo(dtype).nmant
        is_exact = max(abs(start), abs(stop)) < min(largest, 2**52) // 2
    else:  # NumPy takes the first two values, and goes on by their difference.
        start, second = float(start), start + step
        step = second - start
        is_exact = dtype == _FLOAT and start + step == second and str(start) != "-0.0"
    if not is_exact:
        raise Unfusable("its values would be rounded")
    return trace.result(
        cast(apply(np.add, apply(np.multiply, graph.index(count), step), start), dtype)
    )


@fuses(np.linspace)
def _linspace(trace: Trace, start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    trace.require_large(operator.index(num) * _FLOAT.itemsize)
    if any(type(each) not in (int, float, np.float64) for each in (start, stop)):
        raise Unfusable("its limits are not float64")
    step = (float(stop) - float(start)) / (num - bool(endpoint))
    if not step:
        raise Unfusable("its step is zero")
    value = apply(np.add, apply(np.multiply, graph.index(num), float(step)), float(start))
    if endpoint:
        value = graph.patch(value, (range(num - 1, num),), graph.scalar(stop, _FLOAT))
    return trace.result(value)


@fuses(np.meshgrid)
def _meshgrid(trace: Trace, *lines: Array, indexing: str = "xy") -> Any:
    axes = [*range(len(lines))]
    if {"xy": True, "ij": False}[indexing] and len(axes) > 1:
        axes[:2] = 1, 0
    shape = tuple(lines[axis].size for axis in axes)
    trace.require_large(byte_count(shape, lines[0].dtype), *lines)
    values = [
        graph.spread(trace.read(a), shape, [axis]) for a, axis in zip(lines, axes, strict=True)
    ]
    return tuple(map(trace.result, values))


def _coordinates(trace: Trace, starts: list[int], shape: Shape, dtype: Dtype) -> Array:
    trace.require_large(len(shape) * byte_count(shape, dtype))
    result = filled(trace, (len(shape), *shape), dtype, None)
    for axis, (start, count) in enumerate(zip(starts, shape, strict=True)):
        line = cast(apply(np.add, graph.index(count), start), dtype)
        trace.write(result[axis], graph.spread(line, shape, [axis]))
    return result


@fuses(np.indices)
def _indices(trace: Trace, dimensions: Any, dtype: Any = int) -> Array:
    shape = as_shape([*dimensions])
    return _coordinates(trace, [0] * len(shape), shape, np.dtype(dtype))


def mgrid(trace: Trace, index: tuple[slice, ...]) -> Array:
    """`np.mgrid[index]`."""
    is_plain = all(s.step is None and {type(s.start or 0), type(s.stop)} == {int} for s in index)
    if not is_plain or len(index) < 2:
        raise Unfusable("only steps of 1 between integers are fused")
    starts = [each.start or 0 for each in index]
    shape = tuple(each.stop - start for each, start in zip(index, starts, strict=True))
    return _coordinates(trace, starts, shape, np.dtype(int))
