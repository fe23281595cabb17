"""Buffer: an array with a name, and coordinates that need not start at 0."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np

from .. import _native
from .._base import bfloat, deferred
from .._base.arrays import (
    COORDINATES,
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
    span_in_bytes,
    type_of,
)
from .._base.support import in_order, listed, plain_number
from .._base.type import Type
from .._native import BoundsError
from .residence import Residence

if TYPE_CHECKING:
    from .._lang.expr import Index

__all__ = ["Buffer", "BufferDimension", "to_device"]

_serial_numbers = itertools.count()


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


class _Dropped(NamedTuple):
    """What `deallocate` keeps, for `allocate`."""

    dtype: np.dtype[Any]
    region: Region


class Buffer(Residence):
    """An array as a pipeline sees it, indexed `[x, y, ...]` by absolute coordinates.

        Buffer(array, name="", reverse_axes=True, *, layout=None)
        Buffer(type, sizes, [storage_order], name="", *, layout=None)

    The first form shares the array's memory; the second allocates, and does not initialise.
    `np.asarray(buffer)` shares it back. Both ways, the axes are reversed unless `layout` says
    otherwise: "hwc" for an array of shape (h, w, c), or a tuple of each dimension's axis.
    """

    __slots__ = ("__weakref__", "_axes", "_dropped")
    _axes: Axes

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self,
        type: Type,
        sizes: Sequence[int],
        storage_order: Sequence[int],
        name: str = "",
        *,
        layout: Layout = None,
    ) -> None: ...
    @overload
    def __init__(
        self, type: Type, sizes: Sequence[int], name: str = "", *, layout: Layout = None
    ) -> None: ...
    @overload
    def __init__(
        self, buffer: Any, name: str = "", reverse_axes: bool = True, *, layout: Layout = None
    ) -> None: ...
    def __init__(self, *args: Any, **keywords: Any) -> None:
        self._is_dirty = False
        self._forget_device()
        self._dropped: _Dropped | None = None
        if isinstance(args[0] if args else keywords.get("type"), Type):
            if len(args) > 2 and isinstance(args[2], str):
                args = (*args[:2], None, *args[2:])
            self._allocate_new(*args, **keywords)
        elif args or keywords:
            self._share(*args, **keywords)

    def _allocate_new(
        self,
        type: Type,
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
        view = allocate(dtype_of(type), [(0, extent, None) for extent in extents], order)
        self._become(view, (0,) * len(extents), axes)._christen(name)

    def _share(
        self, buffer: Any, name: str = "", reverse_axes: bool = True, *, layout: Layout = None
    ) -> None:
        if isinstance(buffer, Buffer):
            layout = buffer._axes if layout is None and buffer.defined() else layout
            buffer = buffer._array()
        if not is_array_like(buffer):
            raise TypeError(f"A Buffer is made from an array, or a type and sizes, not {buffer!r}.")
        array = np.asarray(as_array(buffer))
        if type_of(array.dtype) is None:
            raise ValueError(f"A Buffer cannot hold {array.dtype}. It can hold {SUPPORTED}.")
        checked_sizes(array.shape)
        axes = _native.layout_axes(layout, array.ndim)
        if not reverse_axes and axes != reversal(array.ndim):
            raise ValueError("Give a Buffer either a layout or reverse_axes=False, not both.")
        view = array.transpose(axes) if reverse_axes else array.view()
        self._become(view, (0,) * array.ndim, axes)._christen(name)
        self._is_dirty = True

    def _christen(self, name: str) -> None:
        self.set_name(name if name != "" else f"b{next(_serial_numbers)}")

    def _become(self, view: Array, mins: Sequence[int], axes: Axes | None = None) -> Self:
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

    @staticmethod
    def _of(view: Array, mins: Sequence[int], axes: Axes, name: str = "") -> Buffer:
        buffer = Buffer()
        buffer._become(view, mins, axes)._christen(name)
        return buffer

    def _alias(self) -> Buffer:
        return Buffer._of(self._outline, self._mins, self._axes)._share_device_with(self)

    def _array(self) -> Array:
        view = self._readable().copy(order="K") if self._is_resident else self._outline
        return view.transpose(inverse(self._axes))

    def _region(self) -> list[tuple[int, int, int]]:
        view = self._outline
        strides = [stride // view.itemsize for stride in view.strides]
        if self._is_query and self._dropped and len(self._dropped.region) == view.ndim:
            strides = [stride or 0 for _, _, stride in self._dropped.region]
        return list(zip(self._mins, view.shape, strides, strict=True))

    # Other ways to make one.

    @staticmethod
    def make_scalar(type: Type, name: str = "") -> Buffer:
        """A new Buffer with no dimensions and one element."""
        return Buffer(type, [], name)

    @staticmethod
    def make_interleaved(
        type: Type, width: int, height: int, channels: int, name: str = ""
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
    def make_bounds_query(type: Type, sizes: Sequence[int], name: str = "") -> Buffer:
        """A Buffer with no memory. A run that is given one only sets its shape to what it needs.

        `allocate` then makes it an ordinary Buffer.
        """
        extents = checked_sizes(listed(sizes))
        strides = choose_strides([(0, extent, None) for extent in extents], range(len(extents)))
        query = Buffer()
        query._ask_for(type, [(0, *pair) for pair in zip(extents, strides, strict=True)])
        query._christen(name)
        return query

    def _ask_for(self, element: Type, region: Region) -> None:
        nothing = np.zeros((), dtype_of(element))
        view = np.broadcast_to(nothing, [extent for _, extent, _ in region])
        self._become(view, [low for low, _, _ in region], reversal(len(region)))
        self._dropped, self._is_query = _Dropped(nothing.dtype, region), True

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
        self._become(*state[:3])._christen(state[3])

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
        return deferred.display.buffer_html(self) if self.defined() else None

    # Its shape.

    def type(self) -> Type:
        """The type of its elements."""
        element = type_of(self._outline.dtype)
        assert element is not None
        return element

    def dimensions(self) -> int:
        """How many dimensions it has."""
        return self._outline.ndim

    def _checked(self, dimension: int, spare: int = 0) -> int:
        if not 0 <= operator.index(dimension) < self.dimensions() + spare:
            raise IndexError(f"{self!r} has no dimension {dimension}.")
        return operator.index(dimension)

    def dim(self, dimension: int) -> BufferDimension:
        """The min, extent and stride of one dimension."""
        return BufferDimension(*self._region()[self._checked(dimension)])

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
        where = where if isinstance(where, tuple | list) else (where,)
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
        if isinstance(number, int) and np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            return number
        raise RuntimeError(f"Buffer {self.name()} holds {self.type()}, which {value!r} is not.")

    def __getitem__(self, where: Index) -> Any:
        """An element; or an Expr that reads one, unless the coordinates are all integers."""
        offsets = self._offsets(where)
        if offsets is None:
            return self._load(where)
        element = self._readable().item(offsets)
        return bfloat.from_bits(*element) if isinstance(element, tuple) else element

    def __setitem__(self, where: int | Sequence[int], value: float) -> None:
        offsets = self._offsets(where)
        if offsets is None:
            raise TypeError("To set an element of a Buffer, give integer coordinates.")
        self._view[offsets] = self._element(value)
        self._is_dirty = True

    __iter__ = None  # Otherwise Python would index it with 0, 1, 2...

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

    # Changing its coordinates. Each has a twin that returns a new Buffer over the same memory.

    def set_min(self, mins: Sequence[int]) -> None:
        """Sets the first coordinate of each of its first few dimensions."""
        mins = self._leading(mins)
        self._become(self._outline, (*mins, *self._mins[len(mins) :]))

    def translate(self, *args: Any, **keywords: Any) -> None:
        """Adds to its coordinates: `translate(dimension, dx)` or `translate([dx, dy, ...])`."""
        args = in_order(args, keywords, "dimension, dx", "delta")
        delta = [0] * self._checked(args[0]) + [args[1]] if len(args) == 2 else self._leading(*args)
        self.set_min([low + operator.index(dx) for low, dx in zip(self._mins, delta, strict=False)])

    def crop(self, *args: Any, **keywords: Any) -> None:
        """Keeps a part: `crop(dimension, min, extent)` or `crop([(min, extent), ...])`."""
        args = in_order(args, keywords, "dimension, min, extent", "rect")
        parts = (
            [(self._checked(args[0]), args[1:])]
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
        self._become(view, mins)

    def slice(self, dimension: int, pos: int | None = None) -> None:
        """Removes a dimension, keeping what is at `pos`: by default, at its min."""
        d = self._checked(dimension)
        view = self.cropped(d, self._mins[d] if pos is None else pos, 1)._outline.squeeze(d)
        axes = inverse(inverse(self._axes[:d] + self._axes[d + 1 :]))
        self._become(view, self._mins[:d] + self._mins[d + 1 :], axes)

    def embed(self, dimension: int, pos: int = 0) -> None:
        """Inserts a dimension, whose one coordinate is `pos`."""
        d, view = self._checked(dimension, spare=1), self._outline
        stride = view.shape[-1] * view.strides[-1] if view.ndim else view.itemsize
        shape, strides, mins = list(view.shape), list(view.strides), list(self._mins)
        shape[d:d], strides[d:d], mins[d:d] = [1], [stride], [pos]
        view = np.lib.stride_tricks.as_strided(view, shape, strides)
        self._become(view, mins, reversal(view.ndim))

    def add_dimension(self) -> None:
        """Adds a last dimension, whose one coordinate is 0."""
        self.embed(self.dimensions())

    def transpose(self, *args: Any, **keywords: Any) -> None:
        """Swaps two dimensions, or with a list moves each dimension d to `order[d]`."""
        args = in_order(args, keywords, "d1, d2", "order")
        order = list(range(self.dimensions()))
        if len(args) == 2:
            first, second = map(self._checked, args)
            order[first], order[second] = second, first
        elif sorted(self._leading(*args)) == order:
            order = list(inverse(*args))
        else:
            raise ValueError(f"The order {args[0]} must name each dimension of {self!r} once.")
        self._become(self._outline.transpose(order), [self._mins[d] for d in order])

    def _changed(self, change: Callable[..., None], *args: Any, **keywords: Any) -> Buffer:
        result = self._alias()
        change(result, *args, **keywords)
        return result

    def translated(self, *args: Any, **keywords: Any) -> Buffer:
        """The same memory at other coordinates: see `translate`."""
        return self._changed(Buffer.translate, *args, **keywords)

    def cropped(self, *args: Any, **keywords: Any) -> Buffer:
        """A part of the same memory: see `crop`."""
        return self._changed(Buffer.crop, *args, **keywords)

    def sliced(self, dimension: int, pos: int | None = None) -> Buffer:
        """A part of the same memory, with a dimension less: see `slice`."""
        return self._changed(Buffer.slice, dimension, pos)

    def embedded(self, dimension: int, pos: int = 0) -> Buffer:
        """The same memory, with a dimension more: see `embed`."""
        return self._changed(Buffer.embed, dimension, pos)

    def transposed(self, *args: Any, **keywords: Any) -> Buffer:
        """The same memory, with its dimensions in another order: see `transpose`."""
        return self._changed(Buffer.transpose, *args, **keywords)

    def reverse_axes(self) -> Buffer:
        """The same memory, with its dimensions in the opposite order."""
        return self.transposed(reversal(self.dimensions()))

    # Its memory.

    def _blueprint(self) -> _Dropped:
        if self._dropped is None or self.defined():
            return _Dropped(dtype_of(self.type()), self._region())
        return self._dropped

    def deallocate(self) -> None:
        """Lets go of its memory. It is undefined until `allocate` gives it more."""
        self._dropped = self._blueprint()
        self._forget_device()
        self._point_at(None, ())

    def allocate(self) -> None:
        """Gives it new, uninitialised memory of its own, with the same strides."""
        dtype, region = self._blueprint()
        self._forget_device()
        self._become(allocate(dtype, region, ()), self._mins)
        self._is_query = False


def as_buffer(image: Any, axes: Axes | None = None) -> Buffer:
    """A Buffer itself, or one over an array's memory."""
    return image if isinstance(image, Buffer) else Buffer(image, layout=axes)


def to_device(array: Any, layout: Layout = None) -> Buffer:
    """A copy of an array or a Buffer that stays on the current device from call to call.

    A Kernel that is given one returns one, without waiting for the device. `np.asarray` of it is a
    copy on the host. Its memory returns to the device's pool when it is dropped.
    """
    source = Buffer(array, layout=layout) if not isinstance(array, Buffer) else array
    result = Buffer.make_with_shape_of(source)._add_mirror(is_resident=True)
    if layout is not None:
        result._axes = _native.layout_axes(layout, source.dimensions())
    result._view[...] = source._readable()
    result.copy_to_device()
    return result
