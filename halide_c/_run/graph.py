"""A snapshot's Funcs and who reads whom, as plain data for displays and profiles."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .. import _native
from .._native import Executable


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
    """A function that drops suffixes such as "$2" from a text, unless names would then clash.

    Running a cell again makes every name in it a repeat, and so gives it a suffix.
    """
    plain = {name: re.sub(r"\$\d+", "", name) for name in names}
    uses = Counter(plain.values())
    pattern = re.compile("|".join(map(re.escape, sorted(plain, key=len, reverse=True))))

    def shorten(match: re.Match[str]) -> str:
        return plain[match[0]] if uses[plain[match[0]]] == 1 else match[0]

    return lambda text: pattern.sub(shorten, text)


def where_computed(node: Node) -> str:
    """Its place in the schedule, in a few words."""
    if node.is_output:
        return "output"
    if node.is_inline:
        return "inline" if node.definitions == 1 else "at each use"
    return "root" if node.host is None else f"at {node.host}.{node.loop}"
