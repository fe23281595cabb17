"""Image: a Func whose rank does not matter, so that each filter is defined once.

A filter works along some of an array's axes and leaves the rest alone. An Image knows which:

    blurred = image.like("blurred", (image.beside(0) + image.beside(1) + image.beside(2)) / 3)

Axes are in NumPy's order throughout.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

import halide_c as hl

from .._base import arrays

Dtype: TypeAlias = np.dtype[Any]
Value: TypeAlias = Any  # An Expr, a Tuple of them, or a number.

_BOUNDARIES = {
    "nearest": hl.BoundaryConditions.repeat_edge,
    "wrap": hl.BoundaryConditions.repeat_image,
    "reflect": hl.BoundaryConditions.mirror_image,
    "mirror": hl.BoundaryConditions.mirror_interior,
}


def type_of(dtype: Dtype) -> hl.Type:
    """As in SciPy, a bool is a byte, which between two passes may be more than 1."""
    return hl.UInt(8) if dtype.kind == "b" else arrays.type_of(dtype) or hl.Type()


def converted(value: Value, dtype: Dtype) -> hl.Expr:
    """As C converts: to an integer type it truncates, and then wraps."""
    value, target = hl.Expr(value), type_of(dtype)
    if value.type().is_float() and dtype.kind != "f":
        if dtype == np.uint64:
            return hl.select(value < 0, hl.u64(hl.i64(value)), hl.u64(value))
        value = hl.i32(value) if np.can_cast(dtype, np.int32) else hl.i64(value)
    return hl.cast(target, value)


def variables(rank: int) -> tuple[hl.Var, ...]:
    """One for each axis. The last is Halide's first."""
    return tuple(hl.Var(f"d{d}") for d in reversed(range(rank)))


@dataclass(frozen=True)
class Image:
    """A Func or an ImageParam, seen through a window that spans `sizes` along `axes`."""

    func: Any
    extents: Sequence[Value]
    axes: Sequence[int] = ()
    sizes: Sequence[Value] = ()
    prefix: str = ""  # Of its Funcs' names: in a decorated function, the line of the call.

    @property
    def position(self) -> list[hl.Var]:
        """The Var of each of the window's axes."""
        return [variables(len(self.extents))[axis] for axis in self.axes]

    def _point(self, coordinates: Sequence[Value]) -> tuple[Value, ...]:
        given = dict(zip(self.axes, coordinates, strict=True))
        return tuple(given.get(*each) for each in enumerate(variables(len(self.extents))))[::-1]

    def at(self, *coordinates: Value) -> Value:
        """Its value at these coordinates of the window's axes."""
        value = self.func[self._point(coordinates)]
        is_tuple = isinstance(self.func, hl.Func) and self.func.outputs() > 1
        if is_tuple:
            return [hl.Expr(value[i]) for i in range(self.func.outputs())]
        return hl.Expr(value)

    def beside(self, *offsets: Value) -> Value:
        """Its value so far along each of the window's axes."""
        return self.at(*(x + offset for x, offset in zip(self.position, offsets, strict=True)))

    def listed(self, places: Image, row: Value) -> Value:
        """Its value at the offsets in a row of a table, which are within the window."""
        sides = enumerate(self.sizes)
        return self.beside(*(hl.clamp(places.at(row, i), 0, size - 1) for i, size in sides))

    def here(self) -> Value:
        """Its value at the point that is being defined."""
        return self.at(*self.position)

    def like(self, name: str, value: Value) -> Image:
        """Defines another Func over the same axes."""
        image = replace(self, func=hl.Func(self.prefix + name))
        image.update(value)
        return image

    def blank(self, extents: Sequence[Value], axes: Sequence[int] = ()) -> Image:
        """One of another shape, that is yet to be defined with `like`."""
        return Image(None, extents, axes, prefix=self.prefix)

    def update(self, value: Value, *coordinates: Value) -> None:
        """Gives its Func one more definition, at these coordinates or else at every point."""
        self.func[self._point(coordinates or self.position)] = value

    def converted(self, dtype: Dtype) -> Image:
        """The same values, in a type that holds them."""
        return self.like("converted", hl.cast(type_of(dtype), self.here()))

    def along(self, *axes: int) -> Image:
        """The same Func, with a window along other axes."""
        return replace(self, axes=axes)

    def extended(self, mode: str, cval: Value) -> Image:
        """Goes on past both ends of the window's axes, as one of SciPy's modes says."""
        bounds = [
            (0, extent) if axis in self.axes else (hl.Expr(), hl.Expr())
            for axis, extent in enumerate(self.extents)
        ][::-1]
        if mode == "constant":
            func = hl.BoundaryConditions.constant_exterior(self.func, cval, bounds)
        else:
            func = _BOUNDARIES[mode](self.func, bounds)
        return replace(self, func=func)
