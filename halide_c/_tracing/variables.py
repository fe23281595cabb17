"""Reads a function's variables from outside it: its cells, and the globals that it may mention."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

_UNBOUND = object()


def contents_of(cell: CellType, _: object = None) -> Any:
    """Even an empty cell has some. It takes a key, and ignores it, to be called as `getattr` is."""
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it mentions, or that its inner functions do."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


class Variables:
    """Those of a running function, by way of an inner function that mentions them."""

    def __init__(self, inner: FunctionType) -> None:
        self.cells = dict(zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True))
        self.globals = inner.__globals__

    def values(self, names: Iterable[str]) -> list[Any]:
        """A builtin's is None."""
        cells = self.cells
        return [
            contents_of(cells[name]) if name in cells else self.globals.get(name) for name in names
        ]
