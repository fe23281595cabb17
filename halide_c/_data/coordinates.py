"""A Buffer's coordinates: reading them, and changing them without touching its elements."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.arrays import (
    COORDINATES,
    Array,
    Axes,
    Region,
    checked_sizes,
    inverse,
    reversal,
    span_in_bytes,
    type_of,
)
from .._base.support import in_order, listed
from .._base.type import Type
from .._native import BoundsError
from .residence import Residence

__all__ = ["BufferDimension"]


class BufferDimension:
    """The coordinates of one dimension of a Buffer, and how they are laid out."""

    __slots__ = ("_extent", "_min", "_stride")

    def __init__(self, min: int, extent: int, stride: int, /) -> None:
        self._min, self._extent, self._stride = min, extent, stride

    def min(self) -> int:
        """Its first coordinate."""
        return self._min

    def max(self) -> int:
        """Its last coordinate."""
        return self._min + self._extent - 1

    def extent(self) -> int:
        """How many coordinates it has."""
        return self._extent

    def stride(self) -> int:
        """How many elements apart its neighbours are in memory."""
        return self._stride


class Allocation(NamedTuple):
    """The memory that `allocate` will give a bounds query, or a Buffer after `deallocate`."""

    dtype: np.dtype[Any]
    region: Region


class Coordinates(Residence):
    """The part of Buffer that deals with mins, extents and strides."""

    __slots__ = ("_axes", "_planned")
    _axes: Axes
    _planned: Allocation | None

    def _set_view(self, view: Array, mins: Sequence[int], axes: Axes | None = None) -> Self:
        """Changes its memory or coordinates. It keeps its layout unless given another."""
        mins = tuple(map(operator.index, mins))
        for low, extent in zip(mins, checked_sizes(view.shape), strict=True):
            if low not in COORDINATES or low + extent > COORDINATES.stop:
                raise BoundsError(
                    f"The coordinates of Buffer {self.name()} must fit in 32 bits, but its mins "
                    f"would be {list(mins)} and its extents {list(view.shape)}."
                )
        self._point_at(view, mins)
        self._mins = mins
        if axes is not None:
            self._axes = axes
        return self

    def _alias(self) -> Self:
        """Another Buffer over the same memory."""
        raise NotImplementedError

    def _region(self) -> list[tuple[int, int, int]]:
        view = self._outline
        strides = [stride // view.itemsize for stride in view.strides]
        if self._is_query and self._planned and len(self._planned.region) == view.ndim:
            strides = [stride or 0 for _, _, stride in self._planned.region]
        return list(zip(self._mins, view.shape, strides, strict=True))

    # Its shape.

    def type(self) -> Type:
        """The type of its elements."""
        element = type_of(self._outline.dtype)
        assert element is not None
        return element

    def dimensions(self) -> int:
        """How many dimensions it has."""
        return self._outline.ndim

    def _checked_dimension(self, dimension: int, spare: int = 0) -> int:
        if not 0 <= operator.index(dimension) < self.dimensions() + spare:
            raise IndexError(f"{self!r} has no dimension {dimension}.")
        return operator.index(dimension)

    def dim(self, dimension: int) -> BufferDimension:
        """The min, extent and stride of one dimension."""
        return BufferDimension(*self._region()[self._checked_dimension(dimension)])

    def _dim_or_unit(self, dimension: int) -> BufferDimension:
        return self.dim(dimension) if dimension < self.dimensions() else BufferDimension(0, 1, 0)

    def width(self) -> int:
        """The extent of dimension 0, or 1 if it has none."""
        return self._dim_or_unit(0).extent()

    def height(self) -> int:
        """The extent of dimension 1, or 1 if it has none."""
        return self._dim_or_unit(1).extent()

    def channels(self) -> int:
        """The extent of dimension 2, or 1 if it has none."""
        return self._dim_or_unit(2).extent()

    def left(self) -> int:
        """The first coordinate of dimension 0."""
        return self._dim_or_unit(0).min()

    def right(self) -> int:
        """The last coordinate of dimension 0."""
        return self._dim_or_unit(0).max()

    def top(self) -> int:
        """The first coordinate of dimension 1."""
        return self._dim_or_unit(1).min()

    def bottom(self) -> int:
        """The last coordinate of dimension 1."""
        return self._dim_or_unit(1).max()

    def number_of_elements(self) -> int:
        """The product of its extents."""
        return self._outline.size

    def size_in_bytes(self) -> int:
        """The memory from its lowest element to its highest, gaps included."""
        return span_in_bytes(self._outline)

    def _leading(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Values for its first few dimensions."""
        values = listed(values)
        if len(values) > self.dimensions():
            raise ValueError(f"{self!r} has fewer dimensions than the {len(values)} given.")
        return values

    def contains(self, coords: Sequence[int]) -> bool:
        """Whether it has these coordinates, in its first few dimensions."""
        pairs = zip(self._leading(coords), self._region(), strict=False)
        return all(0 <= operator.index(at) - low < extent for at, (low, extent, _) in pairs)

    # Changing its coordinates. Each has a twin that returns a new Buffer over the same memory.

    def set_min(self, mins: Sequence[int]) -> None:
        """Sets the first coordinate of each of its first few dimensions."""
        mins = self._leading(mins)
        self._set_view(self._outline, (*mins, *self._mins[len(mins) :]))

    def translate(self, *args: Any, **keywords: Any) -> None:
        """Adds to its coordinates: `translate(dimension, dx)` or `translate([dx, dy, ...])`."""
        args = in_order(args, keywords, "dimension, dx", "delta")
        delta = (
            [0] * self._checked_dimension(args[0]) + [args[1]]
            if len(args) == 2
            else self._leading(*args)
        )
        self.set_min([low + operator.index(dx) for low, dx in zip(self._mins, delta, strict=False)])

    def crop(self, *args: Any, **keywords: Any) -> None:
        """Keeps a part: `crop(dimension, min, extent)` or `crop([(min, extent), ...])`."""
        args = in_order(args, keywords, "dimension, min, extent", "rect")
        parts = (
            [(self._checked_dimension(args[0]), args[1:])]
            if len(args) == 3
            else list(enumerate(self._leading(*args)))
        )
        view, mins = self._outline, list(self._mins)
        for d, (low, extent) in parts:
            start, extent = operator.index(low) - mins[d], operator.index(extent)
            if not 0 <= start <= start + extent <= view.shape[d]:
                raise BoundsError(
                    f"Dimension {d} of {self!r} does not have min {low} and extent {extent} in it."
                )
            view, mins[d] = view[(slice(None),) * d + (slice(start, start + extent),)], low
        self._set_view(view, mins)

    def slice(self, dimension: int, pos: int | None = None) -> None:
        """Removes a dimension, keeping what is at `pos`: by default, at its min."""
        d = self._checked_dimension(dimension)
        view = self.cropped(d, self._mins[d] if pos is None else pos, 1)._outline.squeeze(d)
        axes = inverse(inverse(self._axes[:d] + self._axes[d + 1 :]))
        self._set_view(view, self._mins[:d] + self._mins[d + 1 :], axes)

    def embed(self, dimension: int, pos: int = 0) -> None:
        """Inserts a dimension, whose one coordinate is `pos`."""
        d, view = self._checked_dimension(dimension, spare=1), self._outline
        stride = view.shape[-1] * view.strides[-1] if view.ndim else view.itemsize
        shape, strides, mins = list(view.shape), list(view.strides), list(self._mins)
        shape[d:d], strides[d:d], mins[d:d] = [1], [stride], [pos]
        view = np.lib.stride_tricks.as_strided(view, shape, strides)
        self._set_view(view, mins, reversal(view.ndim))

    def add_dimension(self) -> None:
        """Adds a last dimension, whose one coordinate is 0."""
        self.embed(self.dimensions())

    def transpose(self, *args: Any, **keywords: Any) -> None:
        """Swaps two dimensions, or with a list moves each dimension d to `order[d]`."""
        args = in_order(args, keywords, "d1, d2", "order")
        order = list(range(self.dimensions()))
        if len(args) == 2:
            first, second = map(self._checked_dimension, args)
            order[first], order[second] = second, first
        elif sorted(self._leading(*args)) == order:
            order = list(inverse(*args))
        else:
            raise ValueError(f"The order {args[0]} must name each dimension of {self!r} once.")
        self._set_view(self._outline.transpose(order), [self._mins[d] for d in order])

    def _changed(self, change: Callable[..., None], *args: Any, **keywords: Any) -> Self:
        result = self._alias()
        change(result, *args, **keywords)
        return result

    def translated(self, *args: Any, **keywords: Any) -> Self:
        """The same memory at other coordinates: see `translate`."""
        return self._changed(Coordinates.translate, *args, **keywords)

    def cropped(self, *args: Any, **keywords: Any) -> Self:
        """A part of the same memory: see `crop`."""
        return self._changed(Coordinates.crop, *args, **keywords)

    def sliced(self, dimension: int, pos: int | None = None) -> Self:
        """A part of the same memory, with a dimension less: see `slice`."""
        return self._changed(Coordinates.slice, dimension, pos)

    def embedded(self, dimension: int, pos: int = 0) -> Self:
        """The same memory, with a dimension more: see `embed`."""
        return self._changed(Coordinates.embed, dimension, pos)

    def transposed(self, *args: Any, **keywords: Any) -> Self:
        """The same memory, with its dimensions in another order: see `transpose`."""
        return self._changed(Coordinates.transpose, *args, **keywords)

    def reverse_axes(self) -> Self:
        """The same memory, with its dimensions in the opposite order."""
        return self.transposed(reversal(self.dimensions()))
