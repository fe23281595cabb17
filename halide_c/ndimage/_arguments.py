"""The arguments that most filters share, with the exceptions that SciPy raises for them."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from ._plans import Shape, Window
from ._running import LeftToSciPy

_MODES = {name: name for name in ("reflect", "constant", "nearest", "mirror", "wrap")}
_MODES |= {"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"}


def axis_of(axis: Any, rank: int) -> int:
    """One axis, counted from the first."""
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(f"Axis {axis} is out of range for {rank} dimensions.")
    return int(axis % rank)


def axes_of(axes: Any, rank: int) -> Shape:
    """All of them by default."""
    if axes is None:
        return tuple(range(rank))
    if not (np.isscalar(axes) or isinstance(axes, Iterable)):
        raise ValueError(f"axes must be an integer, an iterable of integers or None, not {axes}.")
    checked = tuple(axis_of(axis, rank) for axis in ([axes] if np.isscalar(axes) else axes))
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
    raise RuntimeError(f"The boundary mode {mode!r} is not supported. Use one of {[*_MODES]}.")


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
    return [line_of(axis, rank, int(n), *rest, cval) for axis, n, *rest in each if n > 1]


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


def warn_if_both(size: Any, footprint: Any) -> None:
    """A footprint wins. The warning points at the caller of a public function that calls this."""
    if size is not None and footprint is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=4)
