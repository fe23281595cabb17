"""A snapshot's Funcs and who reads whom, as plain data for displays and profiles."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .. import _native
from .._native import Executable
from .running import Slot

# The names that the language gives to Funcs that it makes. A long sum has several levels.
_REDUCTION = re.compile(
    "(sum(_runs|_lanes|_tiles|_whole)?|product|m(in|ax)imum|argm(in|ax))(_intm)?"
)
_BOUNDARY = re.compile("constant_exterior|repeat_(edge|image)|mirror_(image|interior)")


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


def _without_suffixes(text: str) -> str:
    """Running a cell again makes every name in it a repeat, and so gives it a suffix like "$2"."""
    return re.sub(r"\$(?=[xyzw])", ".", re.sub(r"\$\d+", "", text))


def _numbered(labels: Iterable[str]) -> list[str]:
    """The second of a kind is "blur#2"."""
    uses: Counter[str] = Counter()
    result = []
    for label in labels:
        uses[label] += 1
        result.append(label if uses[label] == 1 else f"{label}#{uses[label]}")
    return result


def name_shortener(names: Iterable[str]) -> Callable[[str], str]:
    """A function that drops the suffixes from a text. It numbers those of `names` that clash."""
    distinct = [*dict.fromkeys(names)]
    labels = dict(zip(distinct, _numbered(map(_without_suffixes, distinct)), strict=True))
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w$])(?:{longest_first})(?![\w]|\$\d)")
    return lambda text: _without_suffixes(pattern.sub(lambda m: labels.get(m[0], ""), text))


def labels_of(nodes: Sequence[Node], slots: Sequence[Slot]) -> list[str]:
    """What to call each. One that the user did not name is told by its neighbours.

    So a sum is "sum in blur", after the Func that it was written in, and a boundary condition is
    "repeat_edge of image".
    """
    names = [_without_suffixes(node.name) for node in nodes]
    first_reader = {
        read: i for i, node in reversed([*enumerate(nodes)]) for read in node.funcs - {i}
    }

    def is_reduction(position: int) -> bool:
        return position in first_reader and _REDUCTION.fullmatch(names[position]) is not None

    def label(position: int) -> str:
        node, owner = nodes[position], position
        while is_reduction(owner):
            owner = first_reader[owner]
        if owner != position:
            return f"{names[position]} in {names[owner]}"
        if _BOUNDARY.fullmatch(names[position]) and (node.funcs or node.images):
            source = nodes[min(node.funcs)] if node.funcs else slots[min(node.images)]
            return f"{names[position]} of {_without_suffixes(source.name)}"
        return names[position]

    return _numbered(map(label, range(len(nodes))))


def where_computed(node: Node, nodes: Sequence[Node], labels: Sequence[str]) -> str:
    """Its place in the schedule, in a few words."""
    if node.is_output:
        return "output"
    if node.is_inline:
        return "inline" if node.definitions == 1 else "at each use"
    if node.host is None:
        return "root"
    hosts = (label for other, label in zip(nodes, labels, strict=True) if other.name == node.host)
    host = next(hosts, _without_suffixes(node.host))
    return f"at {host}.{_without_suffixes(node.loop or '')}"
