"""Where arrays enter and leave: sources, results, targets, and the calls that are left to SciPy."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, ParamSpec

import numpy as np

from .._base.arrays import Array
from .._base.support import import_extra
from .._base.target import TargetLike, jit_target
from .._native import call_with_pool
from . import _chunks
from ._images import Dtype
from ._plans import Plan, Shape, in_order, kernel_for, split

_P = ParamSpec("_P")
_SMALL = 4096  # An array of so few elements is copied, which spares a compile for its strides.
_target: ContextVar[str | None] = ContextVar("target", default=None)

FILTERS: list[Callable[..., Any]] = []


class LeftToSciPy(Exception):
    """The arguments ask for something that is not a pipeline."""


def in_scipy(name: str) -> Any:
    """SciPy's own function."""
    return getattr(import_extra("scipy.ndimage", "ndimage"), name)


def public(function: Callable[_P, Any]) -> Callable[_P, Any]:
    """Lists a filter, and hands SciPy the calls that it declines."""

    @wraps(function)
    def call(*arguments: _P.args, **named: _P.kwargs) -> Any:
        try:
            return function(*arguments, **named)
        except LeftToSciPy:
            pass
        return in_scipy(function.__name__)(*arguments, **named)

    FILTERS.append(call)
    return call


def named(function: Callable[_P, Any], name: str, summary: str) -> Callable[_P, Any]:
    """Tells apart functions that one definition made."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return function


@contextmanager
def running_on(target: TargetLike) -> Iterator[None]:
    """Runs this thread's filters on a target, such as "host-opencl", inside a `with` block."""
    token = _target.set(str(jit_target(target, False)))
    try:
        yield
    finally:
        _target.reset(token)


def real_dtype(dtype: Dtype) -> Dtype:
    """The same in the machine's byte order, if filters take it."""
    if dtype.char in "?bBhHiIlLqQfd":
        return dtype if dtype.isnative else dtype.newbyteorder()
    if dtype.kind == "c":
        raise LeftToSciPy
    raise RuntimeError(
        f"The data type {dtype} is not supported. Use bool, an integer, float32 or float64."
    )


class Foreign:
    """An array that something other than a plain call computes with."""

    array: Array

    def run(self, plan: Plan, output: Array | None) -> Any:
        """As `result`."""
        raise NotImplementedError

    def like(self, array: Array) -> Foreign:
        """Another array of its kind."""
        raise NotImplementedError


def source(data: Any) -> Plan:
    """A plan for an array that exists."""
    if isinstance(data, Foreign):
        return Plan(None, (data,), data.array.shape, real_dtype(data.array.dtype))
    if type(data) is not np.ndarray and not _chunks.is_dask(data):
        data = np.asarray(data)
    return Plan(None, (data,), data.shape, real_dtype(data.dtype))


def components(data: Any) -> list[Plan]:
    """A source for each item along an array's first axis."""
    if isinstance(data, Foreign):
        return [source(data.like(each)) for each in data.array]
    if isinstance(data, list | tuple) and any(isinstance(each, Foreign) for each in data):
        return [*map(source, data)]
    return [*map(source, source(data).values[0])]


def result_dtype(output: Any, default: Dtype) -> Dtype:
    """What the `output` argument asks for."""
    if output is None:
        return default
    return real_dtype(output.dtype if isinstance(output, np.ndarray) else np.dtype(output))


def _owner(plans: Sequence[Plan]) -> Any:
    """The source's data that decides how they are run, or None for NumPy's arrays."""
    for plan in plans:
        if plan.define is None and type(plan.values[0]) is not np.ndarray:
            return plan.values[0]
    return None


def result(plan: Plan, output: Any = None) -> Any:
    """Computes a plan, into `output` if that is an array."""
    if not isinstance(output, np.ndarray):
        output = None
    elif output.shape != plan.shape:
        raise RuntimeError(f"The output shape is not correct: {output.shape}, not {plan.shape}.")
    elif not output.flags.writeable:
        raise ValueError("The output array is read-only.")
    plans = in_order(plan)
    owner = _owner([*plans])
    if isinstance(owner, Foreign):
        return owner.run(plan, output)
    target = _target.get() or os.environ.get("HL_JIT_TARGET")
    if owner is not None:
        return _chunks.run(plan, output, compute, target)
    return compute(plans, target, output)


def stored(plan: Plan) -> Plan:
    """Ends a pipeline here, so that it and the next are each compiled once for all their uses."""
    owner, array = _owner([*in_order(plan)]), result(plan)
    return source(owner.like(array) if isinstance(owner, Foreign) else array)


@lru_cache(1024)
def _merging(shape: Shape, moving: frozenset[int]) -> tuple[Shape, Shape]:
    """Neighbouring axes that no window spans act as one: each axis's new number, and the shape."""
    numbers, extents = [], list[int]()
    for axis, extent in enumerate(shape):
        if not extents or axis in moving or axis - 1 in moving:
            extents.append(1)
        extents[-1] *= extent
        numbers.append(len(extents) - 1)
    return (*numbers,), (*extents,)


def _plain(array: Array) -> Array:
    if array.size <= _SMALL:
        array = np.ascontiguousarray(array)
    return array.view(np.uint8) if array.dtype.kind == "b" else array


def compute(plans: dict[Plan, int], target: str | None, output: Array | None = None) -> Array:
    """Runs the last of some plans whose sources are NumPy's arrays."""
    last = next(reversed(plans))
    if output is None:
        output = call_with_pool(np.empty, last.shape, last.dtype)
    if not output.size:
        return output
    out, numbers, shape = np.asarray(output), None, None
    out = out.view(np.uint8) if out.dtype.kind == "b" else out
    if not last.shape:
        numbers, shape = (0,), (1,)
    elif len(last.shape) > 1 and all(_is_dense(plan, last.shape) for plan in plans):
        moving = frozenset(axis for plan in plans if plan.window for axis in plan.window.axes)
        numbers, shape = _merging(last.shape, moving)
        if not out.flags.c_contiguous or max(shape) >= 2**31:
            numbers = shape = None
    program, arguments = split(plans, numbers)
    for i, argument in enumerate(arguments):
        if type(argument) is Plan:
            array = _plain(argument.values[0])
            arguments[i] = array.reshape(shape) if shape else array
    kernel_for(program, target)(*arguments, out=out.reshape(shape) if shape else out)
    return output


def _is_dense(plan: Plan, shape: Shape) -> bool:
    is_copied = math.prod(shape) <= _SMALL
    return plan.shape == shape and bool(
        plan.define or is_copied or plan.values[0].flags.c_contiguous
    )
