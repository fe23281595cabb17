"""Which elements of an array a view of it shows, worked out from its address and strides.

NumPy makes the views, so every way of slicing, transposing, flipping and broadcasting is covered by
this one calculation. A Map gives each coordinate of the array in terms of the view's.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._native import array_address

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Terms: TypeAlias = tuple[tuple[int, int], ...]  # Each is an axis of the view, and a step.
Map: TypeAlias = tuple[tuple[int, Terms], ...]  # An offset and terms, for each axis of the array.
Box: TypeAlias = tuple[range, ...]  # The coordinates along each axis, rising.

INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})
NUMBERS = INTEGERS | {bool, float, complex} | {np.dtype(code).type for code in "?efdFD"}

_OVERLAP_WORK: Any = 1000  # NumPy's search for a shared element gives up after this, and says yes.
_LAYOUTS_KEPT = 1024  # A loop asks the same questions at each lap.
_STRIDED_BASE = type(np.lib.stride_tricks.as_strided(np.empty(1)).base)


def root_of(array: Array) -> Array:
    """The array that it is a view of, or itself."""
    while (base := array.base) is not None:
        if type(base) is _STRIDED_BASE:
            base = base.base
        if not isinstance(base, np.ndarray):
            break
        array = base
    return array


def is_same_view(a: Array, b: Array) -> bool:
    """Whether they have the same elements in the same places."""
    is_alike = a.shape == b.shape and a.strides == b.strides and a.dtype == b.dtype
    return is_alike and array_address(a) == array_address(b)


def overlap(a: Array, b: Array) -> bool:
    """Whether they may share an element."""
    return np.may_share_memory(a, b, _OVERLAP_WORK)


def is_in_c_order(array: Array) -> bool:
    """Whether its strides fall from axis to axis, so that NumPy's results from it are C arrays."""
    return _are_falling(array.strides, array.shape)


@lru_cache(_LAYOUTS_KEPT)
def _are_falling(strides: Shape, shape: Shape) -> bool:
    steps = [abs(s) for s, n in zip(strides, shape, strict=True) if s and n > 1]
    return steps == sorted(steps, reverse=True)


def miniature(array: Array) -> Array:
    """A corner with the same strides, on which NumPy can show how it would order a result."""
    return array[(slice(2),) * array.ndim + (...,)]


def axis_of(axis: Any, rank: int) -> int:
    """An axis as counted from the first. Raises if there is no such axis."""
    if isinstance(axis, bool):
        raise TypeError(axis)
    return range(rank)[operator.index(axis)]


def axes_of(axes: Any, rank: int) -> tuple[int, ...]:
    """One axis, or a tuple of different ones."""
    found = tuple(axis_of(axis, rank) for axis in (axes if type(axes) is tuple else [axes]))
    if len(set(found)) < len(found):
        raise ValueError(axes)
    return found


def identity(rank: int) -> Map:
    """The Map of an array to itself."""
    return tuple((0, ((axis, 1),)) for axis in range(rank))


def reach(offset: int, terms: Terms, shape: Shape) -> tuple[int, int]:
    """The least and the greatest value of a coordinate, over a view of this shape."""
    low = high = offset
    for axis, step in terms:
        if step > 0:
            high += step * (shape[axis] - 1)
        else:
            low += step * (shape[axis] - 1)
    return low, high


def locate(view: Array, root: Array) -> tuple[Map, int] | None:
    """The view's Map into a dense array, and its offset in bytes within each element.

    There is none if an axis of the view crosses from one row to the next, as after a `ravel`.
    """
    distance = array_address(view) - array_address(root)
    return _locate(distance, view.shape, view.strides, root.shape, root.strides)


@lru_cache(_LAYOUTS_KEPT)
def _locate(
    rest: int, shape: Shape, view_strides: Shape, extents: Shape, strides: Shape
) -> tuple[Map, int] | None:
    axes = [axis for axis, extent in enumerate(extents) if extent > 1]
    axes.sort(key=strides.__getitem__, reverse=True)
    offsets, terms = [0] * len(extents), list[Terms]([()] * len(extents))
    for axis in axes:
        offsets[axis], rest = divmod(rest, strides[axis])
    for view_axis, stride in enumerate(view_strides):
        if stride and shape[view_axis] > 1:
            for axis in axes:
                if stride % strides[axis] == 0:
                    terms[axis] += ((view_axis, stride // strides[axis]),)
                    break
            else:
                return None
    for axis in axes:
        low, high = reach(offsets[axis], terms[axis], shape)
        if low < 0 or high >= extents[axis]:
            return None
    return tuple(zip(offsets, terms, strict=True)), rest


@lru_cache(_LAYOUTS_KEPT)
def compose(outer: Map, inner: Map) -> Map:
    """The Map of a view of a view. `inner` gives the middle one's coordinates."""
    result = []
    for offset, terms in outer:
        combined: list[tuple[int, int]] = []
        for middle, step in terms:
            offset += step * inner[middle][0]
            combined += [(axis, step * each) for axis, each in inner[middle][1]]
        result.append((offset, tuple(combined)))
    return tuple(result)


@lru_cache(_LAYOUTS_KEPT)
def invert(where: Map, shape: Shape) -> tuple[Box, Map] | None:
    """The box that a view fills, and the Map from its long axes back to the view, if it is one."""
    box, kept = [], 0
    back = list[tuple[int, Terms]]([(0, ())] * len(shape))
    for offset, terms in where:
        if len(terms) > 1:
            return None
        low, high = reach(offset, terms, shape)
        box.append(range(low, high + 1, abs(terms[0][1]) if terms else 1))
        for axis, step in terms:
            back[axis] = (0, ((kept, 1),)) if step > 0 else (shape[axis] - 1, ((kept, -1),))
            kept += 1
    return (tuple(box), tuple(back)) if kept == sum(extent > 1 for extent in shape) else None


@lru_cache(_LAYOUTS_KEPT)
def shape_of(box: Box) -> Shape:
    """Its long axes: those with more than one element."""
    return tuple([len(side) for side in box if len(side) > 1])


@lru_cache(_LAYOUTS_KEPT)
def within(where: Map, shape: Shape, box: Box) -> Map | None:
    """The view's Map into a box's long axes, if all of the view is in the box."""
    result = []
    for (offset, terms), side in zip(where, box, strict=True):
        low, high = reach(offset, terms, shape)
        if low not in side or high not in side or any(step % side.step for _, step in terms):
            return None
        if len(side) > 1:
            steps = tuple([(axis, step // side.step) for axis, step in terms])
            result.append(((offset - side.start) // side.step, steps))
    return tuple(result)


@lru_cache(_LAYOUTS_KEPT)
def misses(where: Map, shape: Shape, box: Box) -> bool:
    """Whether the view is sure to have no element in the box."""
    for (offset, terms), side in zip(where, box, strict=True):
        low, high = reach(offset, terms, shape)
        if high < side[0] or low > side[-1]:
            return True
        if (offset - side.start) % side.step and not any(step % side.step for _, step in terms):
            return True
    return False


@lru_cache(_LAYOUTS_KEPT)
def map_of(box: Box) -> Map:
    """The Map of the view that `part` gives."""
    long_axes = iter(range(len(box)))
    return tuple((s.start, ((next(long_axes), s.step),) if len(s) > 1 else ()) for s in box)


def part(array: Array, box: Box) -> Array:
    """A view of a box's long axes."""
    return array[(*[slice(s.start, s.stop, s.step) if len(s) > 1 else s.start for s in box], ...)]


def around(box: Box, shape: Sequence[int]) -> Iterator[Box]:
    """Boxes that cover all of an array but for one that has no gaps."""
    for axis, side in enumerate(box):
        for rest in (range(side.start), range(side[-1] + 1, shape[axis])):
            if rest:
                yield (*box[:axis], rest, *map(range, shape[axis + 1 :]))
