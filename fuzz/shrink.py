"""Cuts a failing case down, by trying simpler ones and keeping any that fails in the same way."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from fuzz.syntax import TYPES, Case, Node, cast, source


def _beneath(tree: Node) -> Iterator[Node]:
    for part in tree.parts:
        yield part
        yield from _beneath(part)


def _replacements(tree: Node) -> Iterator[Node]:
    """Simpler nodes that could stand in this one's place, the simplest first."""
    if tree.kind == "number":
        number = int(tree.text)
        smaller = {0, 1, 2, number // 2, abs(number) - 1}
        yield from (Node("number", str(n)) for n in sorted(smaller) if abs(n) < abs(number))
    elif tree.kind == "layout" and "dense" not in tree.text:
        yield Node("layout", '"dense"')
    elif tree.kind == "option" and tree.text:
        yield Node("option", "")
    elif tree.kind == "func" and tree.text[0] == "f":
        yield from (Node("func", f"f{n}") for n in range(int(tree.text[1:])))
    elif tree.kind == "index":
        yield from (part for part in _beneath(tree) if part.kind == "index" and not part.parts)
        yield from (part for part in tree.parts if part.kind == "index" and part.parts)
        if tree.parts:
            yield Node("index", "0")
    elif tree.kind in TYPES:
        values = [
            Node("other", "1"),
            Node("other", "x"),
            *(p for p in tree.parts if p.kind in TYPES),
        ]
        candidates = (cast(tree.kind, value) for value in values)
        yield from (other for other in candidates if len(str(other)) < len(str(tree)))


def _simpler_trees(tree: Node) -> Iterator[Node]:
    yield from _replacements(tree)
    for at, part in enumerate(tree.parts):
        for simpler in _simpler_trees(part):
            yield replace(tree, parts=(*tree.parts[:at], simpler, *tree.parts[at + 1 :]))


def _without_name(case: Case, name: str) -> Case:
    return tuple(line for line in case if not re.search(rf"\b{name}\b", str(line)))


def _fewer_lines(case: Case) -> Iterator[Case]:
    yield tuple(line for line in case if line.kind != "schedule")
    for name in reversed(re.findall(r"^ *(\w+) = ", source(case), re.MULTILINE)):
        yield _without_name(case, name)
        yield tuple(
            line for line in case if line.kind != "schedule" or not str(line).startswith(name)
        )
    for at in reversed(range(len(case))):
        yield case[:at] + case[at + 1 :]


def _simpler_line(at: int) -> Callable[[Case], Iterator[Case]]:
    return lambda case: ((*case[:at], line, *case[at + 1 :]) for line in _simpler_trees(case[at]))


def _is_complete(case: Case) -> bool:
    """Whether it has an output and defines the names that it uses, which is quick to see."""
    text = source(case)
    used = set(re.findall(r"(?<![.\w])(?:in|[bfprstw])\d+\b", text))
    return "io.output" in text and used <= set(re.findall(r"(\w+) = ", text))


def shrink(case: Case, still_fails: Callable[[Case], bool], seconds: float) -> Case:
    """The simplest failing case that could be found in the time."""
    deadline = time.monotonic() + seconds
    tried = {source(case)}

    def fails(candidate: Case) -> bool:
        text = source(candidate)
        if text in tried or time.monotonic() > deadline or not _is_complete(candidate):
            return False
        tried.add(text)
        return still_fails(candidate)

    def descend(current: Case, moves: Callable[[Case], Iterator[Case]]) -> Case:
        while better := next(filter(fails, moves(current)), None):
            current = better
        return current

    before: Case = ()
    while case != before:
        before = case
        case = descend(case, _fewer_lines)
        for at in reversed(range(len(case))):
            case = descend(case, _simpler_line(at))
    return case
