"""Types of values."""

from __future__ import annotations

from contextlib import suppress
from operator import index
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _native
from .enums import TypeCode

if TYPE_CHECKING:
    from .._lang.expr import Expr

__all__ = ["BFloat", "Bool", "Float", "Handle", "Int", "Type", "UInt"]

TypeLike: TypeAlias = "Type | np.dtype[Any] | type | str"

_INT, _UINT, _FLOAT, _HANDLE, _BFLOAT = (int(code) for code in TypeCode)
_SIGNIFICAND_BITS = {16: 11, 32: 24, 64: 53}


class Type:
    """The type of a value: a kind, a width in bits and a number of lanes.

    Make one with `Int`, `UInt`, `Float` or `Bool`. Expressions have one lane, and are bools,
    integers of 8, 16, 32 or 64 bits, or floats of 16, 32 or 64. Whatever takes a Type also takes
    a NumPy dtype, as `np.uint8`, `array.dtype` or `"uint8"`.
    """

    __slots__ = ("_fields",)
    _fields: tuple[int, int, int]

    def __init__(self, code: TypeCode = TypeCode.Handle, bits: int = 0, lanes: int = 0) -> None:
        if not isinstance(code, TypeCode):
            raise TypeError(f"Expected a TypeCode, not {type(code).__name__}.")
        self._fields = Type._of(int(code), bits, lanes)._fields

    @staticmethod
    def _of(code: int, bits: int, lanes: int) -> Type:
        bits, lanes = index(bits), index(lanes)
        if not (0 <= bits < 2**8 and 0 <= lanes < 2**16):
            raise _native.HalideError(f"There is no type of {bits} bits and {lanes} lanes.")
        result = object.__new__(Type)
        result._fields = (code, bits, lanes)
        return result

    def code(self) -> TypeCode:
        """Its kind."""
        return TypeCode(self._fields[0])

    def bits(self) -> int:
        """The width of one lane in bits."""
        return self._fields[1]

    def bytes(self) -> int:
        """The size of one lane in memory."""
        return (self.bits() + 7) // 8

    def lanes(self) -> int:
        """How many values it holds side by side."""
        return self._fields[2]

    def with_code(self, code: TypeCode) -> Type:
        """The same width and lanes, of another kind."""
        return Type(code, self.bits(), self.lanes())

    def with_bits(self, bits: int) -> Type:
        """The same kind and lanes, at another width."""
        return Type(self.code(), bits, self.lanes())

    def with_lanes(self, lanes: int) -> Type:
        """The same kind and width, with another number of lanes."""
        return Type(self.code(), self.bits(), lanes)

    def element_of(self) -> Type:
        """The type of one lane."""
        return self.with_lanes(1)

    def is_bool(self) -> bool:
        """Whether it is the one-bit unsigned integer."""
        return self._fields[:2] == (_UINT, 1)

    def is_int(self) -> bool:
        """Whether it is a signed integer."""
        return self._fields[0] == _INT

    def is_uint(self) -> bool:
        """Whether it is an unsigned integer, as a bool is."""
        return self._fields[0] == _UINT

    def is_float(self) -> bool:
        """Whether it is a float or a bfloat."""
        return self._fields[0] in (_FLOAT, _BFLOAT)

    def is_bfloat(self) -> bool:
        """Whether it is a bfloat: the top half of a float32."""
        return self._fields[0] == _BFLOAT

    def is_handle(self) -> bool:
        """Whether it is an opaque pointer."""
        return self._fields[0] == _HANDLE

    def same_handle_type(self, other: TypeLike) -> bool:
        """Whether they point to one C++ type. Python's handles name none, so this always holds."""
        as_type(other)
        return True

    def is_scalar(self) -> bool:
        """Whether it has one lane."""
        return self.lanes() == 1

    def is_vector(self) -> bool:
        """Whether it has any other number of lanes."""
        return self.lanes() != 1

    def min(self) -> Expr:
        """Its least value, which for a float is minus infinity."""
        return _native.type_limit(self, False)

    def max(self) -> Expr:
        """Its greatest value, which for a float is infinity."""
        return _native.type_limit(self, True)

    def _integers(self) -> range:
        """The values of an integer type, or none."""
        count = 1 << self.bits()
        if self.is_int():
            return range(-(count // 2), count // 2)
        return range(count if self.is_uint() else 0)

    def is_min(self, value: int) -> bool:
        """Whether it is an integer type whose least value is `value`."""
        return index(value) in self._integers()[:1]

    def is_max(self, value: int) -> bool:
        """Whether it is an integer type whose greatest value is `value`."""
        return index(value) in self._integers()[-1:]

    def can_represent(self, other: TypeLike) -> bool:
        """Whether it holds every value of `other` exactly."""
        other = as_type(other)
        if self == other or self.lanes() != other.lanes():
            return self == other
        theirs = other._integers()
        if not theirs:
            return self.is_float() and other.is_float() and other.bits() < self.bits()
        if self.is_float():
            digits = 8 if self._fields[0] == _BFLOAT else _SIGNIFICAND_BITS.get(self.bits(), 0)
            return other.bits() <= digits
        return theirs[0] in self._integers() and theirs[-1] in self._integers()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, np.dtype | type):
            with suppress(TypeError):
                other = as_type(other)
        return self._fields == other._fields if isinstance(other, Type) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._fields)

    def __str__(self) -> str:
        element = "bool" if self.is_bool() else f"{self.code().name.lower()}{self.bits()}"
        return f"{element}x{self.lanes()}" if self.lanes() > 1 else element

    def __repr__(self) -> str:
        return f"<halide_c.Type {self}>"


def Int(bits: int, lanes: int = 1) -> Type:
    """A signed integer type, whose arithmetic wraps."""
    return Type._of(_INT, bits, lanes)


def UInt(bits: int, lanes: int = 1) -> Type:
    """An unsigned integer type, whose arithmetic wraps."""
    return Type._of(_UINT, bits, lanes)


def Float(bits: int, lanes: int = 1) -> Type:
    """An IEEE floating-point type."""
    return Type._of(_FLOAT, bits, lanes)


def BFloat(bits: int, lanes: int = 1) -> Type:
    """With 16 bits, the top half of a float32: its range, with 8 bits of precision."""
    return Type._of(_BFLOAT, bits, lanes)


def Bool(lanes: int = 1) -> Type:
    """The type of a comparison."""
    return Type._of(_UINT, 1, lanes)


def Handle(lanes: int = 1) -> Type:
    """The type of an opaque pointer."""
    return Type._of(_HANDLE, 64, lanes)


_BY_NAME = {
    str(each): each
    for each in (
        Bool(),
        BFloat(16),
        *(kind(bits) for kind in (Int, UInt) for bits in (8, 16, 32, 64)),
        *map(Float, (16, 32, 64)),
    )
}


def is_type_like(value: object) -> bool:
    """Whether it is meant as a type, though it may be one that `as_type` refuses."""
    return (
        value in _BY_NAME if isinstance(value, str) else isinstance(value, Type | np.dtype | type)
    )


def as_type(value: Any) -> Type:
    """The Type that a dtype or its name stands for."""
    if isinstance(value, Type):
        return value
    if value is int or value is float:  # They have 64 bits in NumPy, and 32 in an Expr.
        name = value.__name__
        raise TypeError(f"Say how wide the {name} is: np.{name}32 or np.{name}64.")
    name = value if isinstance(value, str) else ""
    if isinstance(value, np.dtype | type):
        with suppress(TypeError):
            dtype = np.dtype(value)
            name = "bfloat16" if dtype.names == ("bfloat16",) else dtype.name
    if name not in _BY_NAME:
        given = "an array. Pass its dtype" if isinstance(value, np.ndarray) else repr(value)
        raise TypeError(f"Expected a Type, such as hl.UInt(8) or np.float32, not {given}.")
    return _BY_NAME[name]
