"""Bounds on coordinates, as expressions of the parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from .. import _native
from .._base.type import Type
from .._lang import math
from .._lang.expr import Expr
from .._lang.operators import cast
from .nodes import COORDINATE, Graph, Node, beneath, linear

_RISING = ("FLOOR", "CEIL", "ROUND", "TRUNC", "EXP", "TANH", "ATAN")


class Interval(NamedTuple):
    """Inclusive. None is no bound."""

    min: Node | None = None
    max: Node | None = None


def _is_exact(element: Type) -> bool:
    """Whether its arithmetic may be taken not to wrap."""
    return element.is_float() or (element.is_int() and element.bits() >= 32)


class Intervals:
    """Interval analysis over one Graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._calls: dict[tuple[object, ...], Interval] = {}

    def extreme(self, a: Node, b: Node, is_max: bool) -> Node:
        """The greater or the lesser."""
        if a is b:
            return a
        if a.type == COORDINATE and not (difference := linear((a, 1), (b, -1))).multiples:
            return a if (difference.constant > 0) == is_max else b
        return self.graph((math.max if is_max else math.min)(a.expr, b.expr))

    def union(self, a: Interval, b: Interval) -> Interval:
        """The least interval that holds both."""
        return Interval(
            *(
                p and q and self.extreme(p, q, i > 0)
                for i, (p, q) in enumerate(zip(a, b, strict=True))
            )
        )

    def of(self, roots: Sequence[Node], ranges: Mapping[Node, Interval]) -> list[Interval]:
        """Bounds on each root while the variables range."""
        known = dict(ranges)
        for node in beneath(roots):
            if node.is_invariant():
                known[node] = Interval(node, node)
            elif node not in known:
                found = self._of_operation(node, [known[arg] for arg in node.args])
                known[node] = self._within_type(node.type, found)
        return [known[root] for root in roots]

    def _within_type(self, element: Type, found: Interval) -> Interval:
        if element.is_float() or element.bits() > 16:
            return found
        return Interval(
            found.min or self.graph(element.min()), found.max or self.graph(element.max())
        )

    def _map(self, function: Callable[..., Expr], *operands: Interval) -> Interval:
        """For a function that rises with each of its operands."""
        ends = zip(*operands, strict=True)
        return Interval(
            *(self.graph(function(*(e.expr for e in end))) if all(end) else None for end in ends)
        )

    def _of_operation(self, node: Node, args: Sequence[Interval]) -> Interval:
        op, is_exact = node.op, _is_exact(node.type)
        if node.bare() is not node:
            return self.clamped(args) if op == "PROMISE" else args[0]
        if op in ("MIN", "MAX"):
            return self._of_extreme(args[0], args[1], op == "MAX")
        if op in ("SELECT", "GATHER"):
            return reduce(self.union, args[op == "SELECT" :])
        if op == "CAST":
            return self._of_cast(node, args[0])
        if op == "CALL_FUNC":
            return self._of_call(node, args)
        if op in _RISING:
            return self._map(_native.functions[op.lower()], args[0])
        if op == "ADD" and is_exact:
            return self._map(lambda a, b: a + b, *args)
        if op == "SUB" and is_exact:
            return self._map(lambda a, b: a - b, args[0], Interval(*args[1][::-1]))
        if op == "NEG":
            return self._map(lambda a: -a, Interval(*args[0][::-1]))
        if op in ("DIV", "SHR") or (op in ("MUL", "SHL") and is_exact):
            return self._of_scaling(node, *args)
        if op in ("MOD", "AND", "ABS"):
            return self._of_magnitude(node, args)
        return Interval()

    def _of_extreme(self, a: Interval, b: Interval, is_max: bool) -> Interval:
        ends = []
        for side, (p, q) in enumerate(zip(a, b, strict=True)):
            alone = (p or q) if (side > 0) != is_max else None
            ends.append(self.extreme(p, q, is_max) if p and q else alone)
        return Interval(*ends)

    def clamped(self, args: Sequence[Interval]) -> Interval:
        """Bounds on `clamp` of the three."""
        return self._of_extreme(self._of_extreme(args[0], args[2], False), args[1], True)

    def _of_cast(self, node: Node, operand: Interval) -> Interval:
        source = node.args[0].type
        keeps_order = source.is_float() or _is_exact(node.type) or node.type.can_represent(source)
        if source.bits() >= 32 and not source.is_float() and not node.type.is_float():
            keeps_order &= node.type.can_represent(source) or all(operand)
        if not keeps_order or node.type.is_bool():
            return Interval()
        found = self._map(lambda a: cast(node.type, a), operand)
        if source.is_float() and not node.type.is_float() and node.reads:  # NaN becomes 0.
            zero = self.graph(cast(node.type, 0))
            return self.union(found, Interval(zero, zero))
        return found

    def _of_call(self, node: Node, args: Sequence[Interval]) -> Interval:
        func = node.subject
        if func.has_update_definition() or func.is_extern():
            return Interval()
        key = (id(func), node.slot, *args)
        if key not in self._calls:
            ranges = dict(zip(map(self.graph, func.args()), args, strict=True))
            self._calls[key] = self.of([self.graph(func.values()[node.slot])], ranges)[0]
        return self._calls[key]

    def _of_scaling(self, node: Node, a: Interval, b: Interval) -> Interval:
        operate: Callable[[Expr, Expr], Expr] = {
            "MUL": Expr.__mul__,
            "DIV": Expr.__truediv__,
            "SHL": Expr.__lshift__,
            "SHR": Expr.__rshift__,
        }[node.op]
        factor = node.args[1]
        if factor.op == "CONST":
            ordered = Interval(*a[::-1]) if factor.subject < 0 else a
            return self._map(lambda end: operate(end, factor.expr), ordered)
        if node.op != "MUL" and not factor.is_invariant():
            return Interval()
        corners = [p and q and self.graph(operate(p.expr, q.expr)) for p in a for q in b]
        return reduce(self.union, (Interval(corner, corner) for corner in corners))

    def _of_magnitude(self, node: Node, args: Sequence[Interval]) -> Interval:
        zero, last = self.graph(cast(node.type, 0)), node.args[-1]
        if node.op == "AND":
            is_mask = last.op == "CONST" and last.subject >= 0
            return Interval(zero, last) if is_mask else Interval()
        low, high = args[-1]
        if not low or not high:
            return Interval(zero)
        most = cast(node.type, math.max(math.abs(low.expr), math.abs(high.expr)))
        return Interval(
            zero, self.graph(most if node.op == "ABS" else math.max(most, cast(node.type, 1)) - 1)
        )
