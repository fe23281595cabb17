"""A snapshot's Funcs and who reads whom, as plain data for displays and profiles."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from . import _native
from ._native import Executable

_SUFFIXED = re.compile(r"\w+\$\d+")


class Node(NamedTuple):
    """One Func. Producers come before their consumers."""

    name: str
    place: str
    definitions: int
    is_output: bool
    is_inline: bool
    host: str | None  # The Func in whose loop it is computed...
    loop: str | None  # ...and that loop.
    funcs: set[int]  # The positions of those that it reads...
    images: set[int]  # ...and the slots of the images.


def nodes_of(executable: Executable) -> list[Node]:
    """All the Funcs that its outputs reach."""
    return [Node(*fields) for fields in _native.describe_funcs(executable)]


def name_shortener(names: Iterable[str]) -> Callable[[str], str]:
    """What drops from a text each "$2" that is not needed to tell these names apart.

    Running a cell again makes every name in it a repeat, and so gives it a suffix.
    """
    uses = Counter(name.partition("$")[0] for name in set(names))

    def shorten(match: re.Match[str]) -> str:
        plain = match[0].partition("$")[0]
        return plain if uses[plain] <= 1 else match[0]

    return lambda text: _SUFFIXED.sub(shorten, text)


def where_computed(node: Node) -> str:
    """Its place in the schedule, in a few words."""
    if node.is_output:
        return "output"
    if node.is_inline:
        return "inline" if node.definitions == 1 else "at each use"
    return "root" if node.host is None else f"at {node.host}.{node.loop}"
