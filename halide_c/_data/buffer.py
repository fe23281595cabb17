"""Buffer: an array with a name, and coordinates that need not start at 0."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from .. import _native
from .._base import bfloat, deferred
from .._base.advice import NotAnArray
from .._base.arrays import (
    SUPPORTED,
    Array,
    Axes,
    Layout,
    Region,
    allocate,
    as_array,
    checked_sizes,
    choose_strides,
    dtype_of,
    inverse,
    is_array_like,
    reversal,
    type_of,
)
from .._base.support import listed, plain_number, spread
from .._base.target import TargetLike
from .._base.type import Type, TypeLike, as_type, is_type_like
from .._native import BoundsError
from .coordinates import Allocation, Coordinates

if TYPE_CHECKING:
    from .._lang.expr import Index

__all__ = ["Buffer", "to_device"]

_serial_numbers = itertools.count()


class Buffer(Coordinates, NotAnArray):
    """An array as a pipeline sees it, indexed `[x, y, ...]` by absolute coordinates.

        Buffer(array, name="", reverse_axes=True, *, layout=None)
        Buffer(type, sizes, [storage_order], name="", *, layout=None)

    The first form shares the array's memory; the second allocates, and does not initialise.
    `np.asarray(buffer)` shares it back. Both ways, the axes are reversed unless `layout` says
    otherwise: "hwc" for an array of shape (h, w, c), or a tuple of each dimension's axis.
    """

    __slots__ = ("__weakref__",)
    _AS_ARRAY = "np.asarray(buffer) gives one, with no copy."

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        type: TypeLike,
        sizes: Sequence[int],
        storage_order: Sequence[int],
        name: str = "",
        *,
        layout: Layout = None,
    ) -> None: ...
    @overload
    def __init__(
        self, type: TypeLike, sizes: Sequence[int], name: str = "", *, layout: Layout = None
    ) -> None: ...
    @overload
    def __init__(
        self, buffer: Any, name: str = "", reverse_axes: bool = True, *, layout: Layout = None
    ) -> None: ...
    def __init__(self, *args: Any, **keywords: Any) -> None:
        self._is_dirty = False
        self._forget_device()
        self._planned = None
        if is_type_like(args[0] if args else keywords.get("type")):
            if len(args) > 2 and isinstance(args[2], str):
                args = (*args[:2], None, *args[2:])
            self._allocate_new(*args, **keywords)
        elif args or keywords:
            self._share(*args, **keywords)

    def _allocate_new(
        self,
        type: TypeLike,
        sizes: Sequence[int],
        storage_order: Sequence[int] | None = None,
        name: str = "",
        *,
        layout: Layout = None,
    ) -> None:
        extents = checked_sizes(listed(sizes))
        axes = _native.layout_axes(layout, len(extents))
        order = inverse(axes)[::-1] if storage_order is None else listed(storage_order)
        if sorted(order) != list(range(len(extents))):
            raise ValueError(f"The storage order {list(order)} must name each dimension once.")
        view = allocate(dtype_of(as_type(type)), [(0, extent, None) for extent in extents], order)
        self._set_view(view, (0,) * len(extents), axes)._set_name_or_default(name)

    def _share(
        self, buffer: Any, name: str = "", reverse_axes: bool = True, *, layout: Layout = None
    ) -> None:
        if isinstance(buffer, Buffer):
            layout = buffer._axes if layout is None and buffer.defined() else layout
            buffer = buffer._array()
        if not is_array_like(buffer):
            raise TypeError(
                f"A Buffer is made from an array, or a type and sizes, not {buffer!r}. Make one "
                "of a list with np.array, or of a file with halide_c.imageio.imread."
            )
        array = np.asarray(as_array(buffer))
        if type_of(array.dtype) is None:
            raise ValueError(f"A Buffer cannot hold {array.dtype}. It can hold {SUPPORTED}.")
        checked_sizes(array.shape)
        axes = _native.layout_axes(layout, array.ndim)
        if not reverse_axes and axes != reversal(array.ndim):
            raise ValueError("Give a Buffer either a layout or reverse_axes=False, not both.")
        view = array.transpose(axes) if reverse_axes else array.view()
        self._set_view(view, (0,) * array.ndim, axes)._set_name_or_default(name)
        self._is_dirty = True

    def _set_name_or_default(self, name: str) -> None:
        self.set_name(name if name != "" else f"b{next(_serial_numbers)}")

    @staticmethod
    def _of(view: Array, mins: Sequence[int], axes: Axes, name: str = "") -> Buffer:
        buffer = Buffer()
        buffer._set_view(view, mins, axes)._set_name_or_default(name)
        return buffer

    def _alias(self) -> Buffer:
        return Buffer._of(self._outline, self._mins, self._axes)._share_device_with(self)

    def _array(self) -> Array:
        view = self._readable().copy(order="K") if self._is_resident else self._outline
        return view.transpose(inverse(self._axes))

    # Other ways to make one.

    @staticmethod
    def make_scalar(type: TypeLike, name: str = "") -> Buffer:
        """A new Buffer with no dimensions and one element."""
        return Buffer(type, [], name)

    @staticmethod
    def make_interleaved(
        type: TypeLike, width: int, height: int, channels: int, name: str = ""
    ) -> Buffer:
        """A new Buffer, indexed [x, y, c], with each pixel's channels together in memory."""
        return Buffer(type, [width, height, channels], [2, 0, 1], name)

    @staticmethod
    def make_with_shape_of(src: Buffer | Array, name: str = "") -> Buffer:
        """A new, dense Buffer with the type, the coordinates and the order in memory of `src`."""
        model = as_buffer(src)
        region = [(low, extent, None) for low, extent, _ in model._region()]
        order = inverse([abs(stride) for stride in model._outline.strides])
        view = allocate(dtype_of(model.type()), region, order)
        return Buffer._of(view, model._mins, model._axes, name)

    @staticmethod
    def make_bounds_query(type: TypeLike, sizes: Sequence[int], name: str = "") -> Buffer:
        """A Buffer with no memory. A run that is given one only sets its shape to what it needs.

        `allocate` then makes it an ordinary Buffer.
        """
        extents = checked_sizes(listed(sizes))
        strides = choose_strides([(0, extent, None) for extent in extents], range(len(extents)))
        query = Buffer()
        query._ask_for(as_type(type), [(0, *pair) for pair in zip(extents, strides, strict=True)])
        query._set_name_or_default(name)
        return query

    def _ask_for(self, element: Type, region: Region) -> None:
        nothing = np.zeros((), dtype_of(element))
        view = np.broadcast_to(nothing, [extent for _, extent, _ in region])
        self._set_view(view, [low for low, _, _ in region], reversal(len(region)))
        self._planned, self._is_query = Allocation(nothing.dtype, region), True

    def copy(self) -> Buffer:
        """A new Buffer with the same coordinates and values."""
        result = Buffer.make_with_shape_of(self)
        result._view[...] = self._readable()
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.defined():
            return Buffer, ()
        return Buffer, (), (self._readable(), self._mins, self._axes, self.name())

    def __setstate__(self, state: tuple[Array, Axes, Axes, str]) -> None:
        self._set_view(*state[:3])._set_name_or_default(state[3])

    # As an array, whose axes are in the order that `np.asarray` gives.

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `np.asarray(buffer)`."""
        return tuple(self._outline.shape[d] for d in inverse(self._axes))

    @property
    def ndim(self) -> int:
        """How many axes it has."""
        return self._outline.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of its elements."""
        return self._outline.dtype

    def _shared_array(self, error: type[Exception] = BufferError) -> Array:
        if self._is_resident:
            raise error(f"Buffer {self.name()} is on a device, so the host can have only a copy.")
        return self._array()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = self._shared_array(ValueError) if copy is False else self._array()
        return np.asarray(array, dtype) if copy is None else np.array(array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        array = self._shared_array() if options.get("copy") is False else self._array()
        return array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._outline.__dlpack_device__()

    def _repr_html_(self) -> str | None:
        return (
            deferred.display.buffer_html(self)
            if self.defined() and not self.type().is_handle()
            else None
        )

    def same_as(self, other: Buffer) -> bool:
        """Whether they are one Buffer, and not just equal ones."""
        return self is other

    def __repr__(self) -> str:
        if not self.defined():
            return "<undefined halide_c.Buffer>"
        shape = ",".join("[{},{},{}]".format(*dimension) for dimension in self._region())
        return f"<halide_c.Buffer of type {self.type()} shape:[{shape}]>"

    # Its elements.

    def _offsets(self, where: Any) -> Axes | None:
        """The index into its view, or None if the coordinates are not all plain integers."""
        where = spread((where,))
        if not all(isinstance(at, int | np.integer) for at in where):
            return None
        shape = self._outline.shape
        if len(where) != len(shape):
            raise ValueError(f"{self!r} was given {len(where)} coordinates.")
        offsets = tuple(map(operator.sub, map(int, where), self._mins))
        if any(map(operator.ge, offsets, shape)) or min(offsets, default=0) < 0:
            raise IndexError(f"The coordinates {list(where)} are outside {self!r}.")
        return offsets

    def _element(self, value: object) -> bool | int | float | tuple[int]:
        number = value if isinstance(value, int | float) else plain_number(value)
        dtype = self._outline.dtype
        if number is not None and dtype == bfloat.DTYPE:
            return (bfloat.to_bits(number),)
        if number is not None and dtype.kind in "fb":
            return number
        if isinstance(number, int):
            limits = np.iinfo(dtype[0] if dtype.names else dtype)  # A handle is a record.
            if limits.min <= number <= limits.max:
                return (number,) if dtype.names else number
        raise RuntimeError(f"Buffer {self.name()} holds {self.type()}, which {value!r} is not.")

    def __getitem__(self, where: Index) -> Any:
        """An element; or an Expr that reads one, unless the coordinates are all integers."""
        offsets = self._offsets(where)
        if offsets is None:
            return self._load(where)
        element = self._readable().item(offsets)
        if not isinstance(element, tuple):
            return element
        return element[0] if self.type().is_handle() else bfloat.from_bits(*element)

    def __setitem__(self, where: int | Sequence[int], value: float) -> None:
        offsets = self._offsets(where)
        if offsets is None:
            raise TypeError("To set an element of a Buffer, give integer coordinates.")
        self._view[offsets] = self._element(value)
        self._is_dirty = True

    def __iter__(self) -> Iterator[Any]:
        if self.dimensions() != 1:
            raise TypeError(f"Only a 1-D Buffer can be iterated over. Use np.asarray on {self!r}.")
        return map(self.__getitem__, range(self.left(), self.right() + 1))

    def fill(self, value: float) -> None:
        """Sets every element."""
        self._view[...] = self._element(value)
        self._is_dirty = True

    def all_equal(self, value: float) -> bool:
        """Whether every element has this value."""
        wanted = np.array(self._element(value), self._outline.dtype)
        return bool((bfloat.widened(self._readable()) == bfloat.widened(wanted)).all())

    def for_each_element(self, f: Callable[[list[int]], object]) -> None:
        """Calls `f` with the coordinates of each element, the first changing fastest."""
        ranges = [range(low, low + extent) for low, extent, _ in reversed(self._region())]
        for where in itertools.product(*ranges):
            f(list(reversed(where)))

    def copy_from(self, source: Buffer | Array, /) -> None:
        """Copies the elements whose coordinates both have."""
        source = as_buffer(source)
        if (source.type(), source.dimensions()) != (self.type(), self.dimensions()):
            raise BoundsError(f"Cannot copy {source!r} to {self!r}: the types or ranks differ.")
        shared = []
        for (a, a_extent, _), (b, b_extent, _) in zip(
            self._region(), source._region(), strict=True
        ):
            shared.append((max(a, b), min(a + a_extent, b + b_extent) - max(a, b)))
        if all(extent > 0 for _, extent in shared):
            self.cropped(shared)._view[...] = source.cropped(shared)._readable()
            self._is_dirty = True

    # Its memory.

    def _allocation(self) -> Allocation:
        if self._planned is None or self.defined():
            return Allocation(dtype_of(self.type()), self._region())
        return self._planned

    def deallocate(self) -> None:
        """Lets go of its memory. It is undefined until `allocate` gives it more."""
        self._planned = self._allocation()
        self._forget_device()
        self._point_at(None, ())

    def allocate(self) -> None:
        """Gives it new, uninitialised memory of its own, with the same strides."""
        dtype, region = self._allocation()
        self._forget_device()
        self._set_view(allocate(dtype, region, ()), self._mins)
        self._is_query = False


def as_buffer(image: Any, axes: Axes | None = None) -> Buffer:
    """A Buffer itself, or one over an array's memory."""
    return image if isinstance(image, Buffer) else Buffer(image, layout=axes)


def to_device(array: Any, layout: Layout = None, *, target: TargetLike = None) -> Buffer:
    """A copy of an array or a Buffer that stays on `current_device(target)` from call to call.

    A Kernel that is given one returns one, without waiting for the device. `np.asarray` of it is a
    copy on the host. Its memory returns to the device's pool when it is dropped.
    """
    source = Buffer(array, layout=layout) if not isinstance(array, Buffer) else array
    result = Buffer.make_with_shape_of(source)._add_mirror(True, target)
    if layout is not None:
        result._axes = _native.layout_axes(layout, source.dimensions())
    result._view[...] = source._readable()
    result.copy_to_device()
    return result
