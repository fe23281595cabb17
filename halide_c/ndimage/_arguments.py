"""The arguments that most filters share, with the exceptions that SciPy raises for them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from .._run.libraries import cuda_library
from ._cuda import dtype_of
from ._images import Dtype
from ._plans import Plan, Shape, Window, source

_MODES = {name: name for name in ("reflect", "constant", "nearest", "mirror", "wrap")}
_MODES |= {"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"}
_PAD_MODES = {"edge": "nearest", "symmetric": "reflect"}  # From np.pad's names.
_AxisError = getattr(np, "exceptions", np).AxisError


class LeftToSciPy(Exception):
    """The arguments ask for something that is not a pipeline."""


class Output(NamedTuple):
    """What a plan may know of an array that was given as `output`."""

    dtype: Dtype
    shape: Shape


def real_dtype(dtype: Dtype) -> Dtype:
    """The same in the machine's byte order, if filters take it."""
    if dtype.char in "?bBhHiIlLqQfd":
        return dtype if dtype.isnative else dtype.newbyteorder()
    if dtype.kind == "c":
        raise LeftToSciPy
    raise RuntimeError(
        f"The data type {dtype} is not supported. Use bool, an integer, float32 or float64."
    )


def result_dtype(output: Any, default: Dtype) -> Dtype:
    """What the `output` argument asks for."""
    if output is None:
        return default
    return real_dtype(output.dtype if isinstance(output, Output) else np.dtype(output))


def array_of(data: Any) -> Any:
    """An ndarray, unless it is a Dask array or a CUDA array."""
    if cuda_library(data):
        return data
    if isinstance(data, hl.Func | hl.ImageParam | hl.FuncRef | hl.Expr):
        raise TypeError(
            f"A filter takes an array, not this {type(data).__name__}, which has no elements yet. "
            "To fuse a filter with a pipeline, call its Kernel and the filter in a function that "
            "hl.jit decorates."
        )
    if not type(data).__module__.startswith("dask.array") or not data.ndim:
        return np.asarray(data)
    if any(map(math.isnan, data.shape)):
        raise ValueError("The array has chunks of unknown sizes. Call compute_chunk_sizes() on it.")
    return data


def plan_of(data: Any) -> Plan:
    """A source for an array other than the input."""
    array = array_of(data)
    return source(array, tuple(array.shape), real_dtype(dtype_of(array)))


def axis_of(axis: Any, rank: int) -> int:
    """One axis, counted from the first."""
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise _AxisError(f"Axis {axis} is out of range for {rank} dimensions.")
    return int(axis % rank)


def axes_of(axes: Any, rank: int) -> Shape:
    """All of them by default."""
    if axes is None:
        return tuple(range(rank))
    axes = [axes] if isinstance(axes, int | float | np.generic) else axes
    if not isinstance(axes, Iterable):
        raise ValueError(f"axes must be an integer, an iterable of integers or None, not {axes}.")
    checked = tuple(axis_of(axis, rank) for axis in axes)
    if len(set(checked)) < len(checked):
        raise ValueError(f"axes must be unique, but they are {checked}.")
    return checked


def per_axis(value: Any, axes: Sequence[int], name: str) -> list[Any]:
    """One value for each axis, from one for all or a sequence."""
    if value is None or isinstance(value, int | float | str) or not np.iterable(value):
        return [value] * len(axes)
    values = list(value)
    if len(values) != len(axes):
        raise RuntimeError(
            f"The sequence argument must have length equal to input rank, or to len(axes): {name} "
            f"has {len(values)} items for {len(axes)} axes."
        )
    return values


def mode_of(mode: Any) -> str:
    """One of the five ways to extend an array."""
    if isinstance(mode, str) and mode in _MODES:
        return _MODES[mode]
    if not isinstance(mode, str) and isinstance(mode, Iterable):
        raise RuntimeError("A sequence of modes is not supported, except by separable filters.")
    meant = _PAD_MODES.get(str(mode))
    advice = f"Here it is called {meant!r}." if meant else f"Use one of {[*_MODES]}."
    raise RuntimeError(f"The boundary mode {mode!r} is not supported. {advice}")


def real(number: Any) -> float:
    """A `cval`. SciPy knows what to do with a complex one."""
    if isinstance(number, int | float):
        return float(number)
    if np.iscomplexobj(number):
        raise LeftToSciPy
    if isinstance(number, str):
        raise TypeError(f"cval must be a real number, not {number!r}.")
    return float(number)


def real_array(values: Any) -> Array:
    """Weights, as float64."""
    values = np.asarray(values)
    if values.dtype.kind == "c":
        raise LeftToSciPy
    return np.asarray(values, np.float64)


def window_of(axes: Shape, sizes: Shape, origin: Any, mode: Any, cval: Any) -> Window:
    """A box about each point. An origin of 0 centres it, and a positive one moves it back."""
    starts = []
    for size, each in zip(sizes, per_axis(origin, axes, "origin"), strict=True):
        before = size // 2 + operator.index(each)
        if not 0 <= before < size:
            raise ValueError(
                f"Invalid origin: for a size of {size} it must be from {-(size // 2)} to "
                f"{(size - 1) // 2}, not {each}."
            )
        starts.append(-before)
    return Window(axes, (*starts,), sizes, mode_of(mode), real(cval))


def line_of(axis: Any, rank: int, size: Any, origin: Any, mode: Any, cval: Any) -> Window:
    """The window of a filter along one axis."""
    axis = axis_of(axis, rank)
    if size < 1:
        raise RuntimeError(f"The filter size is incorrect: it must be at least 1, not {size}.")
    return window_of((axis,), (operator.index(size),), [origin], mode, cval)


def lines_of(axes: Shape, rank: int, size: Any, origin: Any, mode: Any, cval: Any) -> list[Window]:
    """The passes of a separable box. An axis whose size is 1 or less has none."""
    sizes, modes = per_axis(size, axes, "size"), per_axis(mode, axes, "mode")
    each = zip(axes, sizes, per_axis(origin, axes, "origin"), modes, strict=True)
    return [line_of(axis, rank, int(n), o, m, cval) for axis, n, o, m in each if n > 1]


def covering(
    array: Array, name: str, axes: Shape, rank: int, origin: Any, mode: Any, cval: Any
) -> Window:
    """The window of weights or a footprint.

    As in SciPy its dimensions go with the axes in rising order, and so do the origins if the axes
    are all of the image's.
    """
    axes = tuple(range(rank)) if len(axes) == rank else axes
    origins = dict(zip(axes, per_axis(origin, axes, "origin"), strict=True))
    if array.ndim != len(axes) or not array.size:
        count = np.count_nonzero(array.shape)
        raise RuntimeError(f"{name}.ndim ({count}) must match len(axes) ({len(axes)}).")
    axes = tuple(sorted(axes))
    return window_of(axes, array.shape, [origins[axis] for axis in axes], mode, cval)


def advice_on(arguments: Mapping[str, Any]) -> str | None:
    """The warning that SciPy gives for a call, in the words that filters of warnings look for."""
    if arguments.get("size") is not None and arguments.get("footprint") is not None:
        return "ignoring size because footprint is set"
    mode = arguments.get("mode", "constant")
    if arguments.get("grid_mode") and mode in ("constant", "wrap"):
        return f"It is recommended to use mode = grid-{mode} with grid_mode, and not {mode}."
    return None
