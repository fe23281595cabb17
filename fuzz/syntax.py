"""Cases as trees of source text, which are easy both to cut down and to print as a script."""

import re
import textwrap
from dataclasses import dataclass

TYPES = {
    "bool": "hl.Bool()",
    **{f"u{bits}": f"hl.UInt({bits})" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"hl.Int({bits})" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"hl.Float({bits})" for bits in (16, 32, 64)},
}


@dataclass(frozen=True)
class Node:
    """Source text with a `{}` for each part.

    The kind is a key of TYPES for a value, and otherwise says what could stand in its place:
    "index", "number", "layout", "option", "func", "definition", "schedule" or "other".
    """

    kind: str
    text: str
    parts: tuple["Node", ...] = ()

    def __str__(self) -> str:
        return self.text.format(*self.parts)


Case = tuple[Node, ...]


def node(kind: str, text: str, *parts: Node | int) -> Node:
    """A Node, with any ints among the parts as numbers."""
    return Node(
        kind, text, tuple(Node("number", str(p)) if isinstance(p, int) else p for p in parts)
    )


def listed(*parts: Node | int) -> Node:
    """The parts with commas between."""
    return node("other", ", ".join(["{}"] * len(parts)) or "()", *parts)


def cast(to: str, value: Node) -> Node:
    """The value converted to a type, unless it has that type."""
    if value.kind == to:
        return value
    if to in ("bool", "f16"):
        return node(to, f"hl.cast({TYPES[to]}, {{}})", value)
    return node(to, f"hl.{to}({{}})", value)


def source(case: Case) -> str:
    """The `define` function that the harness takes."""
    schedule = [str(line) for line in case if line.kind == "schedule"]
    lines = ['x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")']
    lines += [str(line) for line in case if line.kind != "schedule"]
    if schedule:
        names = sorted(set(re.findall(r"\br?u\d+\b", "\n".join(schedule))))
        made = [f'hl.{"RVar" if name[0] == "r" else "Var"}("{name}")' for name in names]
        declaration = [f"{', '.join(names)} = {', '.join(made)}"] if names else []
        lines += ["if io.is_scheduled:", _indented(declaration + schedule)]
    return "def define(hl, io):\n" + _indented(lines) + "\n"


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
