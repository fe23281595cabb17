"""A pipeline's inputs, and what may be promised about the shapes of its buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

from .. import _native
from .._base import deferred
from .._base.advice import NotAnArray
from .._base.arrays import as_array, is_array_like
from .._base.enums import MemoryType
from .._base.type import Type, TypeLike
from .._data.buffer import Buffer
from .expr import Expr, ExprLike, Index, Operand, Ranges, flatten_ranges

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .func import Func
    from .parameter import Parameter

__all__ = ["Dimension", "ImageParam", "OutputImageParam", "Param"]

ImageLike: TypeAlias = "OutputImageParam | Buffer | NDArray[Any]"


class Param(Operand):
    """A scalar input, whose value can change from run to run without a new compilation.

    `Param(type, name, value)`; either of the last two may be left out. With no value bound,
    `realize` takes it as 0, and a Kernel must be given one.
    """

    __slots__ = ("__weakref__",)
    __hash__ = object.__hash__

    @overload
    def __init__(self, type: TypeLike, name: str = "", value: ExprLike | None = None) -> None: ...
    @overload
    def __init__(self, type: TypeLike, value: ExprLike, /) -> None: ...
    def __init__(self, type: TypeLike, name: Any = "", value: ExprLike | None = None) -> None:
        if value is None and not isinstance(name, str):
            name, value = "", name
        _native.new_param(self, type, name)
        if value is not None:
            self.set(value)

    def name(self) -> str:
        """Its name."""
        return _native.parameter_name(self)

    def type(self) -> Type:
        """The type of its value."""
        return _native.parameter_type(self)

    def parameter(self) -> Parameter:
        """The same object, as `deserialize_pipeline` takes it."""
        return deferred.parameter.Parameter(self)

    def set(self, value: ExprLike) -> None:
        """Binds a value. A float is rounded to a float type; any other loss is refused."""
        _native.set_value(self, value)

    def set_estimate(self, value: ExprLike) -> None:
        """Gives a typical value, as a hint for scheduling."""
        _native.set_value_estimate(self, value)

    def set_range(self, min: ExprLike | None, max: ExprLike | None, /) -> None:
        """Declares its least and greatest values. Either may be None or `Expr()`, for no limit.

        The compiler relies on them, and a run with a value outside them raises `ParamError`.
        """
        _native.set_range(self, min, max)

    def set_min_value(self, min: ExprLike | None, /) -> None:
        """Declares its least value: see `set_range`."""
        self.set_range(min, self.max_value())

    def set_max_value(self, max: ExprLike | None, /) -> None:
        """Declares its greatest value: see `set_range`."""
        self.set_range(self.min_value(), max)

    def min_value(self) -> Expr:
        """Its declared least value, or an undefined Expr."""
        return _native.range_min(self)

    def max_value(self) -> Expr:
        """Its declared greatest value, or an undefined Expr."""
        return _native.range_max(self)

    def __repr__(self) -> str:
        if not _native.is_initialized(self):
            return super().__repr__()
        return f"<halide_c.Param {self.name()!r} type {self.type()}>"


class Dimension:
    """One dimension of the buffers that an input or an output will be given: see `dim`.

    A constraint is checked on every run, and lets the compiler make better code. Setting one to
    None or `Expr()` removes it.
    """

    __slots__ = ("_image", "_index")

    def __init__(self, image: OutputImageParam, index: int, /) -> None:
        _native.check_dimension(image, index)
        self._image, self._index = image, index

    def min(self) -> Expr:
        """Its first coordinate."""
        return _native.image_min(self._image, self._index)

    def max(self) -> Expr:
        """Its last coordinate."""
        return _native.image_max(self._image, self._index)

    def extent(self) -> Expr:
        """How many coordinates it has."""
        return _native.image_extent(self._image, self._index)

    def stride(self) -> Expr:
        """How many elements apart its neighbours are in memory."""
        return _native.image_stride(self._image, self._index)

    def set_min(self, min: ExprLike | None) -> Self:
        """Requires this first coordinate."""
        _native.set_min(self._image, self._index, min)
        return self

    def set_extent(self, extent: ExprLike | None) -> Self:
        """Requires this extent."""
        _native.set_extent(self._image, self._index, extent)
        return self

    def set_stride(self, stride: ExprLike | None) -> Self:
        """Requires this stride, in elements."""
        _native.set_stride(self._image, self._index, stride)
        return self

    def set_bounds(self, min: ExprLike | None, extent: ExprLike | None) -> Self:
        """Requires this first coordinate and this extent."""
        _native.set_bounds(self._image, self._index, min, extent)
        return self

    def set_estimate(self, min: ExprLike, extent: ExprLike) -> Self:
        """Gives typical bounds, as a hint for scheduling."""
        _native.set_bounds_estimate(self._image, self._index, min, extent)
        return self

    def dim(self, dimension: int) -> Dimension:
        """Another dimension of the same buffer, so that calls can be chained."""
        return Dimension(self._image, dimension)


class OutputImageParam(_native.Reference, NotAnArray):
    """Stands for the buffer that an output will be given: see `Func.output_buffer`."""

    __slots__ = ("__weakref__",)
    _AS_ARRAY = "It stands for one to come, and has width(), height(), dimensions() and type()."

    def defined(self) -> bool:
        """False if it was made with no arguments."""
        return _native.is_initialized(self)

    def name(self) -> str:
        """Its name."""
        return _native.parameter_name(self)

    def type(self) -> Type:
        """The type of its elements."""
        return _native.parameter_type(self)

    def parameter(self) -> Parameter:
        """The same object, as `deserialize_pipeline` takes it."""
        return deferred.parameter.Parameter(self)

    def dimensions(self) -> int:
        """How many dimensions it has."""
        return _native.image_rank(self)

    def dim(self, dimension: int) -> Dimension:
        """One of its dimensions, to read or to constrain."""
        return Dimension(self, dimension)

    def width(self) -> Expr:
        """The extent of dimension 0."""
        return _native.image_extent(self, 0)

    def height(self) -> Expr:
        """The extent of dimension 1."""
        return _native.image_extent(self, 1)

    def channels(self) -> Expr:
        """The extent of dimension 2."""
        return _native.image_extent(self, 2)

    def left(self) -> Expr:
        """The first coordinate of dimension 0."""
        return _native.image_min(self, 0)

    def right(self) -> Expr:
        """The last coordinate of dimension 0."""
        return _native.image_max(self, 0)

    def top(self) -> Expr:
        """The first coordinate of dimension 1."""
        return _native.image_min(self, 1)

    def bottom(self) -> Expr:
        """The last coordinate of dimension 1."""
        return _native.image_max(self, 1)

    def host_alignment(self) -> int:
        """The number of bytes that its first element's address is a multiple of."""
        return _native.host_alignment(self) or self.type().bytes()

    def set_host_alignment(self, bytes: int, /) -> Self:
        """Requires that its first element's address is a multiple of this power of two."""
        _native.set_host_alignment(self, bytes)
        return self

    def store_in(self, memory_type: MemoryType) -> Self:
        """With `MemoryType.GPUTexture`, GPU kernels read or write it as a texture."""
        _native.store_image_in(self, memory_type)
        return self

    def set_estimates(self, estimates: Ranges) -> Self:
        """Gives a typical (min, extent) for every dimension, as a hint for scheduling."""
        flat = flatten_ranges(estimates)
        if len(flat) != 2 * self.dimensions():
            raise _native.HalideError(f"{self!r} was given {len(flat) // 2} estimates.")
        for dimension in range(self.dimensions()):
            self.dim(dimension).set_estimate(flat[2 * dimension], flat[2 * dimension + 1])
        return self

    def __repr__(self) -> str:
        name = f"halide_c.{type(self).__name__}"
        if not self.defined():
            return f"<undefined {name}>"
        return f"<{name} {self.name()!r}, dims: {self.dimensions()}, type: {self.type()}>"


class ImageParam(OutputImageParam):
    """An input array of a given type and rank, to be supplied when the pipeline runs.

    `layout` says how it reads an ndarray: "hwc" indexes an array of shape (h, w, c) as [x, y, c],
    and a tuple gives each dimension's axis. By default the axes are reversed.
    """

    __slots__ = ()

    def __init__(
        self,
        type: TypeLike | None = None,
        dimensions: int | None = None,
        name: str = "",
        *,
        layout: str | tuple[int, ...] | None = None,
    ) -> None:
        if type is not None or dimensions is not None:
            if not hasattr(dimensions, "__index__"):
                raise TypeError(
                    "An ImageParam takes a type and a number of dimensions, as in "
                    "hl.ImageParam(array.dtype, array.ndim). Its size comes with each call."
                )
            _native.new_image(self, type, dimensions, name)
            _native.set_layout(self, layout)

    def set(self, image: Buffer | NDArray[Any], /) -> None:
        """Binds a Buffer or an array, without copying it."""
        if isinstance(image, Buffer):
            _native.set_image(self, image if image.defined() else None)
        else:
            _native.set_image(self, as_array(image) if is_array_like(image) else image)

    def get(self) -> Buffer:
        """The Buffer that is bound, or an undefined one."""
        bound = _native.bound_image(self)
        return Buffer() if bound is None else bound

    def reset(self) -> None:
        """Unbinds its Buffer."""
        _native.set_image(self, None)

    def in_(self, consumers: Func | Sequence[Func] = (), /) -> Func:
        """A Func that copies it, and that `consumers` (by default, all) read instead."""
        return _native.wrapper(self, consumers)

    def trace_loads(self) -> None:
        """Prints each value that is read from it."""
        _native.trace_image(self)

    def __getitem__(self, index: Index) -> Expr:
        return _native.call_image(self, index)

    __iter__ = None  # Otherwise Python would index it with 0, 1, 2... for ever.
