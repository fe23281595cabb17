"""Expressions as a graph that Python can walk, in which equal expressions are one node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._base.type import Int
from .._lang.expr import Expr, ExprLike

CALLS = ("CALL_FUNC", "CALL_IMAGE", "PARAM")
# These have the value of their first operand.
HINTS = (
    "LIKELY",
    "LIKELY_IF_INNERMOST",
    "STRICT",
    "PROMISE",
    "EXPECT",
    "PRINT",
    "REQUIRE",
    "MEMOIZE_TAG",
)
COORDINATE = Int(32)


class Node:
    """One operation. `subject` is a constant's value, or the Func, image or Param that is read."""

    __slots__ = ("args", "expr", "number", "op", "reads", "slot", "subject", "type", "variables")

    def __init__(
        self, number: int, expr: Expr, op: str, args: Sequence[Node], subject: Any, slot: int
    ) -> None:
        self.number, self.expr, self.type = number, expr, expr.type()
        self.op, self.args, self.subject, self.slot = op, args, subject, slot
        own = [self] if op in ("VAR", "RVAR") else []
        self.variables: frozenset[Node] = frozenset(own).union(*(a.variables for a in args))
        self.reads: bool = op in CALLS[:2] or any(arg.reads for arg in args)

    def is_invariant(self) -> bool:
        """Whether it depends on nothing but parameters."""
        return not self.variables and not self.reads

    def bare(self) -> Node:
        """Without the hints around it."""
        node = self
        while node.op in HINTS or (node.op == "SAMPLE" and len(node.args) == 1):
            node = node.args[0]
        return node


class Graph:
    """Makes Nodes. Each has a greater number than its operands."""

    def __init__(self) -> None:
        self._by_address: dict[int, tuple[Node, Expr]] = {}  # The Expr keeps its address in use.
        self._by_parts: dict[tuple[object, ...], Node] = {}

    def __call__(self, value: ExprLike) -> Node:
        root = Expr(value)
        stack: list[tuple[Expr, Any]] = [(root, None)]
        while stack:
            expr, parts = stack.pop()
            address = _native.term_address(expr)
            if address in self._by_address:
                continue
            if parts is None:
                parts = _native.term_parts(expr)
                stack += [(expr, parts), *((arg, None) for arg in parts[1])]
            else:
                self._by_address[address] = self._intern(expr, *parts), expr
        return self._known(root)

    def _known(self, expr: Expr) -> Node:
        return self._by_address[_native.term_address(expr)][0]

    def _intern(self, expr: Expr, op: str, args: Sequence[Expr], subject: Any, slot: int) -> Node:
        operands = tuple(map(self._known, args))
        identity = repr(subject) if isinstance(subject, int | float | str) else id(subject)
        key = (op, expr.type(), operands, identity, slot)
        if key not in self._by_parts:
            self._by_parts[key] = Node(len(self._by_parts), expr, op, operands, subject, slot)
        return self._by_parts[key]


def beneath(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they are made of, operands first."""
    found = set(roots)
    stack = list(found)
    while stack:
        fresh = set(stack.pop().args) - found
        found |= fresh
        stack += fresh
    return sorted(found, key=lambda node: node.number)


def substitute(exprs: Sequence[ExprLike], values: Mapping[Node, ExprLike]) -> list[Expr]:
    """The expressions with variables, or calls of Funcs, replaced all at once."""
    olds = [node.expr for node in values]
    return list(_native.substitute(list(map(Expr, exprs)), olds, list(values.values())))


class Linear(NamedTuple):
    """A constant, plus multiples of nodes that are not sums or multiples themselves."""

    multiples: dict[Node, int]
    constant: int

    def without(self, *atoms: Node) -> Expr:
        """The sum of the rest."""
        total = Expr(self.constant)
        for atom, factor in self.multiples.items():
            if atom not in atoms:
                total += atom.expr * factor
        return total


def linear(*terms: tuple[Node, int]) -> Linear:
    """The sum of multiples of int32 nodes."""
    pending: dict[Node, int] = {}
    multiples, constant = {}, 0

    def add(node: Node, factor: int) -> None:
        pending[node.bare()] = pending.get(node.bare(), 0) + factor

    for term in terms:
        add(*term)
    while pending:
        node = max(pending, key=lambda each: each.number)
        factor = pending.pop(node)
        scale = next((arg for arg in node.args if arg.op == "CONST"), None)
        if node.op == "CONST":
            constant += factor * node.subject
        elif node.op in ("ADD", "SUB"):
            add(node.args[0], factor)
            add(node.args[1], factor if node.op == "ADD" else -factor)
        elif node.op == "MUL" and scale:
            add(node.args[node.args[0] is scale], factor * scale.subject)
        elif factor:
            multiples[node] = factor
    return Linear(multiples, constant)
