"""The derivative of one expression with respect to each thing that it reads.

A derivative keeps apart the condition under which it is not zero. So the arm that a select discards
adds exactly nothing, even where its own derivative is infinite or NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._base.type import Type
from .._lang import math as m
from .._lang.expr import Expr
from .._lang.operators import cast, select
from .nodes import CALLS, Node, beneath

# For each operand, its derivative in terms of the result and then the operands.
_RULES: dict[str, tuple[Callable[..., Any], ...]] = {
    "ADD": (lambda *_: None, lambda *_: None),
    "SUB": (lambda *_: None, lambda *_: -1),
    "NEG": (lambda *_: -1,),
    "MUL": (lambda r, a, b: b, lambda r, a, b: a),
    "DIV": (lambda r, a, b: 1 / b, lambda r, a, b: -r / b),
    "FLOAT_MOD": (lambda *_: None, lambda r, a, b: -(a // b)),
    "HYPOT": (lambda r, a, b: a / r, lambda r, a, b: b / r),
    "FMA": (lambda r, a, b, c: b, lambda r, a, b, c: a, lambda *_: None),
    "ABS": (lambda r, a: select(a > 0, cast(a.type(), 1), -1),),
    "SQRT": (lambda r, a: 0.5 / r,),
    "EXP": (lambda r, a: r,),
    "LOG": (lambda r, a: 1 / a,),
    "POW": (
        lambda r, a, b: select(b == 0, 0, b * m.pow(a, b - 1)),
        lambda r, a, b: select(a == 0, 0, r * m.log(a)),
    ),
    "SIN": (lambda r, a: m.cos(a),),
    "COS": (lambda r, a: -m.sin(a),),
    "TAN": (lambda r, a: 1 + r * r,),
    "ASIN": (lambda r, a: 1 / m.sqrt(1 - a * a),),
    "ACOS": (lambda r, a: -1 / m.sqrt(1 - a * a),),
    "ATAN": (lambda r, a: 1 / (1 + a * a),),
    "ATAN2": (lambda r, a, b: b / (a * a + b * b), lambda r, a, b: -a / (a * a + b * b)),
    "SINH": (lambda r, a: m.cosh(a),),
    "COSH": (lambda r, a: m.sinh(a),),
    "TANH": (lambda r, a: 1 - r * r,),
    "ASINH": (lambda r, a: 1 / m.sqrt(a * a + 1),),
    "ACOSH": (lambda r, a: 1 / m.sqrt(a * a - 1),),
    "ATANH": (lambda r, a: 1 / (1 - a * a),),
    "ERF": (lambda r, a: m.exp(-a * a) * (2 / math.sqrt(math.pi)),),
    "INVERSE": (lambda r, a: -r * r,),
    "INVERSE_SQRT": (lambda r, a: -0.5 * r * r * r,),
}
_ON_INTEGERS = ("ADD", "SUB", "MUL", "ABS")
# What is read beneath these has a derivative that we cannot write down.
OPAQUE = {
    "EXTERN": "it is an extern stage",
    "GATHER": "it has a scatter or a gather",
    "SAMPLE": "it samples with a SamplerParam, and only a Sampler has one formula",
}


class Partial(NamedTuple):
    """`factor` where `condition` holds, and 0 elsewhere. None is 1, or true."""

    factor: Expr | None = None
    condition: Expr | None = None

    def times(self, factor: Expr | None) -> Partial:
        """Multiplied by something, or by None."""
        if factor is None or self.factor is None:
            return Partial(self.factor if factor is None else factor, self.condition)
        return Partial(self.factor * factor, self.condition)

    def where(self, condition: Expr | None) -> Partial:
        """Zero where a condition fails."""
        if condition is None or self.condition is None:
            return Partial(self.factor, self.condition if condition is None else condition)
        return Partial(self.factor, self.condition & condition)

    def value(self, element: Type) -> Expr:
        """As one expression."""
        factor = cast(element, 1) if self.factor is None else self.factor
        return factor if self.condition is None else select(self.condition, factor, 0)

    def plus(self, other: Partial, element: Type) -> Partial:
        """The sum."""
        if self.condition is other.condition:
            total = Partial(self.factor).value(element) + Partial(other.factor).value(element)
            return Partial(total, self.condition)
        total = self.value(element) + other.value(element)
        if self.condition is None or other.condition is None:
            return Partial(total)
        return Partial(total, self.condition | other.condition)


def _choice(node: Node) -> Expr:
    """Whether a min or a max takes its first operand, which at a tie is the one that varies."""
    a, b = (arg.expr for arg in node.args[:: 1 if node.op == "MIN" else -1])
    return a <= b if node.args[0].reads or not node.args[1].reads else a < b


def _steps(node: Node, own: Partial, element: Type) -> list[tuple[Node, Partial]]:
    """What the operands get of a node's derivative."""
    args, op = node.args, node.op.removeprefix("FAST_")
    if node.bare() is not node:
        return [(args[0], own)]
    if op == "CAST":
        return [(args[0], own)] if node.type.is_float() or not args[0].type.is_float() else []
    if op in ("SELECT", "MIN", "MAX"):
        is_first = args[0].expr if op == "SELECT" else _choice(node)
        return [(args[-2], own.where(is_first)), (args[-1], own.where(~is_first))]
    if op not in _RULES or not (node.type.is_float() or op in _ON_INTEGERS):
        return []
    values = [cast(element, each.expr) for each in (node, *args)]
    steps = []
    for arg, rule in zip(args, _RULES[op], strict=True):
        factor = rule(*values) if arg.op != "CONST" else None
        steps.append((arg, own.times(None if factor is None else cast(element, factor))))
    return steps


def partials(root: Node, element: Type) -> dict[Node, Partial | str]:
    """For each call and Param that has a derivative: that, or the reason why it is unknown."""
    known = {root: Partial()}
    found: dict[Node, Partial | str] = {}
    for node in reversed(beneath([root])):
        if node not in known or node.type.is_bool():
            continue
        if node.op in CALLS:
            found.setdefault(node, known[node])
        elif node.op in OPAQUE and node.bare() is node:
            found |= {read: OPAQUE[node.op] for read in beneath([node]) if read.op in CALLS}
        else:
            for arg, step in _steps(node, known[node], element):
                known[arg] = known[arg].plus(step, element) if arg in known else step
    return found
