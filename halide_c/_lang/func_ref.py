"""What indexing a Func gives.

Usually that is a FuncRef that holds the call's expression. But a Func with several values has no
one expression, and `f[x] += 1` indexes a Func that may not be defined yet, so for those the call is
kept as it was written.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .. import _native
from .._base.support import is_sequence, listed
from .expr import Expr, Index, Operand

if TYPE_CHECKING:
    from .func import Func

__all__ = ["FuncRef", "FuncTupleElementRef"]


class FuncTupleElementRef(Operand):
    """One of the values of a call to a Func: `f[x][1]`."""

    __slots__ = ()

    def index(self) -> int:
        """Which of the values it is."""
        return _native.tuple_index(self)


class FuncRef(Operand):
    """A call to a Func: `f[x, y]`. If the Func has several values, index or unpack it."""

    __slots__ = ()

    def _elements(self) -> tuple[FuncTupleElementRef, ...]:
        element = FuncTupleElementRef()
        _native.new_expr(element, self)
        return (element,)

    def size(self) -> int:
        """How many values the Func has."""
        return len(self._elements())

    def __len__(self) -> int:
        return self.size()

    def __iter__(self) -> Iterator[FuncTupleElementRef]:
        return iter(self._elements())

    def __getitem__(self, index: int) -> FuncTupleElementRef:
        elements = self._elements()
        if not 0 <= index < len(elements):
            raise _native.HalideError(f"{self!r} has {len(elements)} values, so no value {index}.")
        return elements[index]


class WrittenCall(FuncRef):
    """A call to a Func that has several values, or is not defined yet."""

    __slots__ = ("func", "index")

    def __init__(self, func: Func, index: Index) -> None:
        self.func = func
        self.index = tuple(index) if isinstance(index, list) else index
        if func.defined():
            self._elements()  # A wrong call fails on the line that makes it.

    def _elements(self) -> tuple[FuncTupleElementRef, ...]:
        return _native.call_elements(self.func, self.index)

    def _resolve(self) -> Operand:
        elements = self._elements()
        if len(elements) > 1:
            name = self.func.name()
            raise _native.HalideError(
                f"Func {name} ({_native.func_place(self.func)}) has {len(elements)} values, so say "
                f"which one is meant, as in {name}[...][0]."
            )
        return elements[0]

    def __add__(self, other: Any) -> Expr:
        return super().__add__(other) if self.func.defined() else Accumulation(self, "+", other)

    def __sub__(self, other: Any) -> Expr:
        return super().__sub__(other) if self.func.defined() else Accumulation(self, "-", other)

    def __mul__(self, other: Any) -> Expr:
        return super().__mul__(other) if self.func.defined() else Accumulation(self, "*", other)

    def __truediv__(self, other: Any) -> Expr:
        return super().__truediv__(other) if self.func.defined() else Accumulation(self, "/", other)

    def __repr__(self) -> str:
        return f"<halide_c.FuncRef to {self.func.name()!r}>"


class Accumulation(Expr):
    """The first half of `f[x] += value` for an undefined Func. It can only be assigned to `f`."""

    __slots__ = ("call", "symbol", "value")

    def __init__(self, call: WrittenCall, symbol: str, value: Any) -> None:
        self.call, self.symbol, self.value = call, symbol, value

    def defined(self) -> bool:
        return True

    def _resolve(self) -> Operand:
        self.call._resolve()
        raise _native.HalideError(f"{self.call!r} was used before the Func was defined.")


def values_of(value: Any) -> Any:
    """A sequence, or a call to a Func with several values, as a tuple. The rest are unchanged."""
    if isinstance(value, WrittenCall):
        elements = value._elements()
        return elements if len(elements) > 1 else elements[0]
    return listed(value) if is_sequence(value) else value
