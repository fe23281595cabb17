"""The functions that take more than expressions: types, tuples, lists, messages or domains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

from .. import _native
from .._base.support import listed
from .._base.type import TypeLike, as_type
from .expr import Expr, ExprLike, Tuple
from .func_ref import values_of

__all__ = [
    "cast",
    "concat_bits",
    "extract_bits",
    "mux",
    "print",
    "print_when",
    "reinterpret",
    "require",
    "saturating_cast",
    "select",
]


def cast(type: TypeLike, value: ExprLike, /) -> Expr:
    """`value` converted. Integers wrap; a float becomes an integer by truncating and saturating."""
    return _native.cast(as_type(type), value)


def saturating_cast(type: TypeLike, value: ExprLike, /) -> Expr:
    """`value` clamped to the range of `type`, and converted to it."""
    return _native.saturating_cast(type, value)


def reinterpret(type: TypeLike, value: ExprLike, /) -> Expr:
    """The bits of `value`, read as another type of the same width."""
    return _native.reinterpret(type, value)


def extract_bits(type: TypeLike, value: ExprLike, lowest: ExprLike, /) -> Expr:
    """As many bits of `value` as `type` has, starting from bit `lowest`."""
    return _native.extract_bits(type, value, lowest)


def concat_bits(pieces: Sequence[ExprLike], /) -> Expr:
    """The bits of all the pieces in one wider value, the first piece least significant."""
    return _native.concat_bits(listed(pieces))


def _is_tuple(value: object) -> bool:
    return isinstance(value, tuple)


def _columns(function: str, rows: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The first element of every tuple, then the second of every tuple, and so on."""
    if not all(_is_tuple(row) and len(row) == len(rows[0]) for row in rows):
        raise _native.HalideError(f"{function} was given tuples, but not all of the same size.")
    return list(zip(*rows, strict=True))


@overload
def select(condition: ExprLike, value: ExprLike, /, *others: ExprLike) -> Expr: ...
@overload
def select(
    condition: ExprLike | Sequence[ExprLike],
    value: Sequence[ExprLike],
    /,
    *others: ExprLike | Sequence[ExprLike],
) -> tuple[Expr, ...]: ...
def select(*args: Any) -> Any:
    """`select(c1, v1, c2, v2, ..., default)` is the value after the first condition that holds.

    The values have one type, or are tuples of one size. Every value may be computed, whichever is
    chosen, so a condition does not keep an access within bounds: `clamp` does.
    """
    if len(args) < 3 or len(args) % 2 == 0:
        raise ValueError(
            f"select takes pairs of a condition and a value, then a default, not {len(args)} "
            "arguments."
        )
    rows = [values_of(arg) for arg in args]
    if not any(map(_is_tuple, rows)):
        return _native.select(rows)
    conditions = rows[:-1:2]
    if len({*map(_is_tuple, conditions)}) > 1:
        raise _native.HalideError(
            "The conditions of a select must be all Tuples or all Exprs. Write an "
            "Expr once for each element, as in (condition, condition)."
        )
    if _is_tuple(rows[-1]) and not _is_tuple(conditions[0]):
        rows[:-1:2] = [(condition,) * len(rows[-1]) for condition in conditions]
    return tuple(_native.select(column) for column in _columns("select", rows))


@overload
def mux(index: ExprLike, values: Sequence[ExprLike], /) -> Expr: ...
@overload
def mux(index: ExprLike, values: Sequence[Sequence[ExprLike]], /) -> Tuple: ...
def mux(index: ExprLike, values: Sequence[Any], /) -> Expr | Tuple:
    """`values[index]`, or the last value if `index` is out of range."""
    rows = [values_of(value) for value in listed(values_of(values))]
    if not any(map(_is_tuple, rows)):
        return _native.mux(index, rows)
    return Tuple(_native.mux(index, column) for column in _columns("mux", rows))


def print(value: ExprLike, /, *others: ExprLike | str) -> Expr:
    """`value`, which is printed on a line with the others each time that it is computed."""
    return _native.print((value, *others))


def print_when(condition: ExprLike, value: ExprLike, /, *others: ExprLike | str) -> Expr:
    """`value`, which is printed on a line with the others wherever `condition` holds."""
    return _native.print_when(condition, (value, *others))


def require(condition: ExprLike, value: ExprLike, /, *message: ExprLike | str) -> Expr:
    """`value`. Wherever it is computed and `condition` is false, the run fails with the message."""
    return _native.require(condition, value, message)
