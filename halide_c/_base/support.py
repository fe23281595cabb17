"""Small helpers for arguments, names, files and optional dependencies."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from .._native import BufferBase, HalideError, Operand

FilePath: TypeAlias = str | os.PathLike[str]

# The Python object that stands for each Func and parameter, by the address of the one in C.
owners: WeakValueDictionary[int, object] = WeakValueDictionary()


def import_extra(module: str, extra: str) -> Any:
    """Imports an optional dependency, or says which of the package's extras brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise type(error)(
            f"This part of halide_c needs {module.partition('.')[0]} ({error}). Install it with: "
            f"pip install 'halide_c[{extra}]'",
            name=error.name,
        ) from error


def write_file(path: FilePath, content: bytes | str) -> None:
    """Writes bytes, or text as UTF-8."""
    try:
        with open(os.fspath(path), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise HalideError(f"Could not write a file: {error}.") from error


def plain_name(name: str) -> str:
    """What the user called it, before a suffix such as "$2" made it distinct."""
    return name.partition("$")[0]


def plain_number(value: Any) -> bool | int | float | None:
    """The Python number that a NumPy scalar or the like stands for, if it stands for one."""
    if hasattr(value, "dtype"):
        if getattr(value, "ndim", None) != 0:
            return None
        convert = {"b": bool, "i": int, "u": int, "f": float}.get(getattr(value.dtype, "kind", ""))
        return convert(value) if convert else None
    # Or `vectorize(x, TailStrategy.GuardWithIf)` would have one lane.
    if isinstance(value, Enum | Operand):
        return None
    if hasattr(type(value), "__index__"):
        return int(value)
    return float(value) if hasattr(type(value), "__float__") else None


def in_order(args: tuple[Any, ...], keywords: dict[str, Any], *forms: str) -> tuple[Any, ...]:
    """An overloaded call's arguments by position. Each form lists one overload's parameters."""
    if not keywords:
        return args
    for form in forms:
        names = form.split(", ")[len(args) :][: len(keywords)]
        if keywords.keys() == set(names):
            return (*args, *(keywords[name] for name in names))
    raise wrong_call(*forms)


def wrong_call(*forms: str) -> TypeError:
    """The error for arguments that fit none of an overloaded call's forms."""
    return TypeError("Expected the arguments " + " or ".join(f"({form})" for form in forms) + ".")


def is_sequence(value: Any) -> bool:
    """Whether it has a length and can be indexed, as a user's class of complex numbers might.

    Text, arrays and expressions do not count, since each is one value.
    """
    if isinstance(value, tuple | list):
        return True
    if isinstance(value, Operand | str | bytes | Mapping | np.dtype) or hasattr(value, "dtype"):
        return False
    return hasattr(type(value), "__len__") and hasattr(type(value), "__getitem__")


def listed(values: Any) -> tuple[Any, ...]:
    """The items of a sequence or an iterable, but not of text, an expression or a Buffer."""
    is_iterable = getattr(values, "__iter__", None) is not None
    if is_iterable and not isinstance(values, str | Operand | BufferBase):
        return tuple(values)
    if is_sequence(values):
        return tuple(values[i] for i in range(len(values)))
    raise TypeError(f"Expected a list, not {type(values).__name__}.")


def spread(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments of a call that takes either several things or one sequence of them."""
    return listed(args[0]) if len(args) == 1 and is_sequence(args[0]) else args
