"""Parameter: one view of both Params and ImageParams, through which their promises can be read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native
from .._base.enums import MemoryType
from .._base.type import Type, is_type_like
from .._native import HalideError
from .expr import Expr, ExprLike, Range
from .param import Dimension, ImageParam, OutputImageParam, Param

if TYPE_CHECKING:
    from .._data.buffer import Buffer

__all__ = ["ArgumentEstimates", "Parameter"]


@dataclass(eq=False, slots=True)
class ArgumentEstimates:
    """A scalar's default, limits and estimate, or an image's estimated bounds."""

    scalar_def: Expr = field(default_factory=Expr)
    scalar_min: Expr = field(default_factory=Expr)
    scalar_max: Expr = field(default_factory=Expr)
    scalar_estimate: Expr = field(default_factory=Expr)
    buffer_estimates: list[Range] = field(default_factory=list)


class BufferConstraint(NamedTuple):
    """What has been declared about one dimension. Each is an undefined Expr if nothing has."""

    min: Expr
    extent: Expr
    stride: Expr
    min_estimate: Expr
    extent_estimate: Expr


class Parameter:
    """Stands for a Param or an ImageParam: see their `parameter`, and `deserialize_pipeline`.

    `Parameter(type, is_buffer, dimensions, name="")` makes a new one.
    """

    __slots__ = ("_wrapped",)
    _wrapped: Param | OutputImageParam | None

    def __init__(self, p: Any = None, *form: Any) -> None:
        if is_type_like(p) and len(form) in (2, 3):
            is_buffer, dimensions, *name = form
            if dimensions and not is_buffer:
                raise HalideError(f"A scalar Parameter cannot have {dimensions} dimensions.")
            p = ImageParam(p, dimensions, *name) if is_buffer else Param(p, *name)
        elif form or not isinstance(p, Parameter | Param | OutputImageParam | None):
            raise TypeError("Expected (), (parameter) or (type, is_buffer, dimensions[, name]).")
        self._wrapped = p._wrapped if isinstance(p, Parameter) else p

    @property
    def _source(self) -> Param | OutputImageParam:
        if self._wrapped is None:
            raise HalideError("The Parameter is undefined.")
        return self._wrapped

    @property
    def _scalar(self) -> Param:
        if not isinstance(self._source, Param):
            raise HalideError(f"{self!r} is an image, not a scalar.")
        return self._source

    @property
    def _image(self) -> OutputImageParam:
        if isinstance(self._source, Param):
            raise HalideError(f"{self!r} is a scalar, not an image.")
        return self._source

    @property
    def _input_image(self) -> ImageParam:
        if not isinstance(self._image, ImageParam):
            raise HalideError(f"{self!r} is an output, so nothing is bound to it.")
        return self._image

    def defined(self) -> bool:
        """False if it was made with no arguments."""
        return self._wrapped is not None and _native.is_initialized(self._wrapped)

    def same_as(self, other: Parameter) -> bool:
        """Whether both stand for one Param or ImageParam."""
        return self._wrapped is other._wrapped

    def name(self) -> str:
        """Its name."""
        return self._source.name()

    def type(self) -> Type:
        """The type of its value or its elements."""
        return self._source.type()

    def is_buffer(self) -> bool:
        """Whether it is an image."""
        return not isinstance(self._source, Param)

    def dimensions(self) -> int:
        """How many dimensions it has: 0 for a scalar."""
        return self._image.dimensions() if self.is_buffer() else 0

    def get_argument_estimates(self) -> ArgumentEstimates:
        """Its default, limits and estimates together."""
        if not self.is_buffer():
            numbers = self.default_value(), self.min_value(), self.max_value(), self.estimate()
            return ArgumentEstimates(*numbers)
        ranges = [Range(*each[-2:]) for each in self.buffer_constraints()]
        return ArgumentEstimates(buffer_estimates=ranges)

    def __repr__(self) -> str:
        if not self.defined():
            return "<undefined halide_c.Parameter>"
        return f"<halide_c.Parameter {self.name()!r} type {self.type()}>"

    # Scalars.

    def scalar(self) -> Any:
        """The value that is bound."""
        value = _native.bound_value(self._scalar)
        if value is None:
            raise HalideError(f"{self!r} has not been given a value.")
        return value

    def scalar_expr(self) -> Expr:
        """The value that is bound, as a constant."""
        return _native.cast(self.type(), self.scalar())

    def set_scalar(self, value: ExprLike) -> None:
        """Binds a value."""
        self._scalar.set(value)

    def default_value(self) -> Expr:
        """What a Kernel or a compiled function's metadata would default to: the bound value."""
        return Expr() if _native.bound_value(self._scalar) is None else self.scalar_expr()

    def set_default_value(self, expr: ExprLike) -> None:
        """Binds a value, which is also its default."""
        self._scalar.set(expr)

    def min_value(self) -> Expr:
        """Its declared least value, or an undefined Expr."""
        return self._scalar.min_value()

    def set_min_value(self, expr: ExprLike | None) -> None:
        """Declares its least value."""
        self._scalar.set_min_value(expr)

    def max_value(self) -> Expr:
        """Its declared greatest value, or an undefined Expr."""
        return self._scalar.max_value()

    def set_max_value(self, expr: ExprLike | None) -> None:
        """Declares its greatest value."""
        self._scalar.set_max_value(expr)

    def estimate(self) -> Expr:
        """Its typical value, or an undefined Expr."""
        return _native.declared_terms(self._scalar, 0)[0]

    def set_estimate(self, expr: ExprLike) -> None:
        """Gives a typical value."""
        self._scalar.set_estimate(expr)

    # Images.

    def buffer(self) -> Buffer:
        """The Buffer that is bound, or an undefined one."""
        return self._input_image.get()

    def set_buffer(self, buffer: Buffer) -> None:
        """Binds a Buffer or an ndarray."""
        self._input_image.set(buffer)

    def host_alignment(self) -> int:
        """The number of bytes that its first element's address is a multiple of."""
        return self._image.host_alignment()

    def set_host_alignment(self, bytes: int) -> None:
        """Requires that its first element's address is a multiple of this power of two."""
        self._image.set_host_alignment(bytes)

    def memory_type(self) -> MemoryType:
        """How GPU kernels reach it: GPUTexture, or else Auto."""
        return MemoryType.GPUTexture if _native.is_texture(self._source) else MemoryType.Auto

    def store_in(self, memory_type: MemoryType) -> None:
        """Chooses how GPU kernels reach it."""
        self._image.store_in(memory_type)

    def _dimension(self, dim: int) -> Dimension:
        return self._image.dim(dim)

    def _declared(self, dim: int) -> BufferConstraint:
        _native.check_dimension(self._image, dim)
        return BufferConstraint(*_native.declared_terms(self._image, dim))

    def buffer_constraints(self) -> list[BufferConstraint]:
        """For each dimension: (min, extent, stride, min_estimate, extent_estimate)."""
        return [self._declared(dim) for dim in range(self._image.dimensions())]

    def min_constraint(self, dim: int) -> Expr:
        """The first coordinate that a dimension must have, or an undefined Expr."""
        return self._declared(dim).min

    def set_min_constraint(self, dim: int, expr: ExprLike | None) -> None:
        """Requires this first coordinate."""
        self._dimension(dim).set_min(expr)

    def extent_constraint(self, dim: int) -> Expr:
        """The extent that a dimension must have, or an undefined Expr."""
        return self._declared(dim).extent

    def set_extent_constraint(self, dim: int, expr: ExprLike | None) -> None:
        """Requires this extent."""
        self._dimension(dim).set_extent(expr)

    def stride_constraint(self, dim: int) -> Expr:
        """The stride that a dimension must have, or an undefined Expr."""
        return self._declared(dim).stride

    def set_stride_constraint(self, dim: int, expr: ExprLike | None) -> None:
        """Requires this stride, in elements."""
        self._dimension(dim).set_stride(expr)

    def min_constraint_estimate(self, dim: int) -> Expr:
        """A dimension's typical first coordinate, or an undefined Expr."""
        return self._declared(dim).min_estimate

    def set_min_constraint_estimate(self, dim: int, expr: ExprLike) -> None:
        """Gives a typical first coordinate."""
        self._dimension(dim).set_estimate(expr, self._declared(dim).extent_estimate)

    def extent_constraint_estimate(self, dim: int) -> Expr:
        """A dimension's typical extent, or an undefined Expr."""
        return self._declared(dim).extent_estimate

    def set_extent_constraint_estimate(self, dim: int, expr: ExprLike) -> None:
        """Gives a typical extent."""
        self._dimension(dim).set_estimate(self._declared(dim).min_estimate, expr)
