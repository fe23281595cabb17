"""What a Generator's class declares: its options, its inputs and its outputs.

A declaration is only a description. Each instance makes ordinary Params, ImageParams and Funcs of
it, and those are what `generate` finds on `self`.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from .. import _native
from .._base.type import Float, Int, Type, TypeLike, as_type
from .._data.buffer import Buffer
from .._lang.func import Func
from .._lang.param import ImageParam, Param
from .._native import HalideError

__all__ = ["GeneratorParam", "InputBuffer", "InputScalar", "OutputBuffer", "OutputScalar"]


def _to_type(value: TypeLike) -> Type:
    """In a Generator, as in Halide, Python's int and float have 32 bits."""
    try:
        return Int(32) if value is int else Float(32) if value is float else as_type(value)
    except TypeError as error:
        raise HalideError(*error.args) from None


def _to_types(value: TypeLike | Sequence[TypeLike] | None) -> tuple[Type, ...]:
    if isinstance(value, str):
        value = value.split(",")
    if isinstance(value, Sequence):
        return tuple(map(_to_type, value))
    return () if value is None else (_to_type(value),)


def _to_bool(value: Any) -> bool:
    if not isinstance(value, str):
        return bool(value)
    if value.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"Expected true or false, not {value!r}.")
    return value.lower() in ("true", "1")


class Field:
    """Anything that a Generator declares. On an instance it is read-only, and is its value."""

    _name = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else instance._value_of(self._name)

    def __set__(self, instance: Any, value: Any) -> None:
        raise AttributeError(
            f"A Generator cannot assign to {self._name}. Define an output as `self.name[x] = ...`."
        )


class GeneratorParam(Field):
    """An option that is fixed before `generate` runs: a bool, an int, a float, a str or a Type.

    A new value is converted to the kind of the default, so it may be given as text.
    """

    def __init__(self, value: Any) -> None:
        self._value = value

    def _converted(self, value: Any) -> Any:
        for kind, convert in ((bool, _to_bool), (int, int), (float, float), (str, str)):
            if isinstance(self._value, kind):
                return convert(value)
        return _to_type(value) if isinstance(self._value, Type) else value


class Port(Field):
    """An input or an output. What it leaves as None, the options name.type and name.dim give."""

    def __init__(self, types: TypeLike | Sequence[TypeLike] | None, dimensions: int | None) -> None:
        self._types = _to_types(types)
        self._rank = None if dimensions in (None, -1) else operator.index(dimensions)

    def _completed(self, name: str, options: dict[str, Any]) -> Self:
        """A copy for one Generator. It removes the options that it uses."""
        port = copy(self)
        port._name = name
        for key, is_declared in (
            (f"{name}.type", self._types),
            (f"{name}.dim", self._rank is not None),
        ):
            if key in options and is_declared:
                raise HalideError(f"{key} cannot be set, because the Generator's class fixes it.")
        port._types = port._types or _to_types(options.pop(f"{name}.type", None))
        if f"{name}.dim" in options:
            port._rank = int(options.pop(f"{name}.dim"))
        return port

    def _form(self) -> tuple[Type, int]:
        if len(self._types) != 1 or self._rank is None:
            raise HalideError(
                f"The input {self._name} needs one type and a number of dimensions. Declare them, "
                f"or give the options {self._name}.type and {self._name}.dim."
            )
        return self._types[0], self._rank

    def _check(self, given: Any, types: Sequence[Type], rank: int) -> None:
        if (self._types and self._types != tuple(types)) or self._rank not in (None, rank):
            raise HalideError(
                f"The input {self._name} takes {self._rank} dimensions of "
                f"{', '.join(map(str, self._types))}, but was given {given!r}."
            )

    def _make(self) -> Any:
        """What stands for it when the Generator is compiled."""
        raise NotImplementedError

    def _adopt(self, given: Any) -> Any:
        """What stands for it when `call` is given this."""
        raise NotImplementedError


class InputBuffer(Port):
    """An image that a Generator takes. In `generate` it is an ImageParam."""

    def __init__(self, type: TypeLike | None, dimensions: int | None) -> None:
        super().__init__(type, dimensions)

    def _make(self) -> ImageParam:
        return ImageParam(*self._form(), self._name)

    def _adopt(self, given: Any) -> ImageParam | Func:
        if isinstance(given, Func):
            self._check(given, given.types(), given.dimensions())
            return given
        given = Buffer(given) if isinstance(given, np.ndarray) else given
        if not isinstance(given, ImageParam | Buffer) or not given.defined():
            raise HalideError(f"The input {self._name} takes an image or a Func, not {given!r}.")
        self._check(given, [given.type()], given.dimensions())
        if isinstance(given, ImageParam):
            return given
        image = ImageParam(given.type(), given.dimensions(), self._name)
        image.set(given)
        return image


class InputScalar(Port):
    """A number that a Generator takes. In `generate` it is a Param."""

    def __init__(self, type: TypeLike | None) -> None:
        super().__init__(type, 0)

    def _make(self) -> Param:
        return Param(self._form()[0], self._name)

    def _adopt(self, given: Any) -> Any:
        if isinstance(given, _native.Operand):
            self._check(given, [_native.expr_type(given)], 0)
            return given
        if not isinstance(given, int | float | np.integer | np.floating | np.bool_):
            raise HalideError(f"The input {self._name} takes a Param or a number, not {given!r}.")
        return Param(self._types[0] if self._types else _native.expr_type(given), self._name, given)


class OutputBuffer(Port):
    """An image that a Generator gives. In `generate` it is a Func to define."""

    def _make(self) -> Func:
        return Func(self._types, -1 if self._rank is None else self._rank, self._name)


class OutputScalar(OutputBuffer):
    """An output of no dimensions, defined as `self.name[()] = ...`."""

    def __init__(self, types: TypeLike | Sequence[TypeLike] | None) -> None:
        super().__init__(types, 0)
