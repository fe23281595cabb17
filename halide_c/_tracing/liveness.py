"""Finds the last read of each local variable's value.

    d = a - b
    return (d * d).sum()

The sum must be computed at once, along with every pending array that is alive. If `d` lets go of
its array at the second read, that array is not among them, and never reaches memory.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from types import CodeType
from typing import Any

_SCOPES = (ast.Lambda, ast.FunctionDef, ast.ClassDef, ast.GeneratorExp)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)
# Their names are not evaluated from left to right.
_OUT_OF_ORDER = {ast.IfExp, ast.Starred, ast.NamedExpr}


def parts_of(*trees: ast.AST) -> list[ast.AST]:
    """Every node, in the order that it is written."""
    parts: list[ast.AST] = []
    stack: list[Any] = [*trees[::-1]]
    while stack:
        if type(node := stack.pop()) is list:
            stack += node[::-1]
        elif isinstance(node, ast.AST):
            parts.append(node)
            if type(node) is not ast.Name and type(node) is not ast.Constant:
                stack += [getattr(node, field, None) for field in node._fields[::-1]]
    return parts


def _mentioned(*trees: ast.AST) -> set[str]:
    return {node.id for node in parts_of(*trees) if type(node) is ast.Name}


def _pinned(body: Iterable[ast.stmt]) -> set[str]:
    """Names that an inner scope mentions, or a string: numexpr finds those in its caller."""
    names = set()
    for node in parts_of(*body):
        if isinstance(node, _SCOPES + _COMPREHENSIONS):
            names |= _mentioned(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names |= set(re.findall(r"\w+", node.value))
    return names


class _Analysis:
    """Goes backwards. `looping` is what is live wherever a `break` or a `continue` leads."""

    def __init__(self, candidates: set[str]) -> None:
        self.candidates = candidates
        self.last_reads: dict[ast.stmt, list[ast.Name]] = {}

    def block(self, body: list[ast.stmt], live: set[str], looping: set[str]) -> set[str]:
        for statement in reversed(body):
            live = self.statement(statement, live, looping)
        return live

    def statement(self, node: ast.stmt, live: set[str], looping: set[str]) -> set[str]:
        match node:
            case ast.Assign(targets, value):
                written = {each.id for each in targets if isinstance(each, ast.Name)}
                others = _mentioned(*(each for each in targets if not isinstance(each, ast.Name)))
                return self.expression(node, value, live - written | others)
            case ast.AugAssign(target, _, value):
                return self.expression(node, value, live | _mentioned(target))
            case ast.Expr(value):
                return self.expression(node, value, live)
            case ast.Return(value) if value:
                return self.expression(node, value, set())
            case ast.If(test, body, orelse):
                arms = self.block(body, live, looping) | self.block(orelse, live, looping)
                return arms | _mentioned(test)
            case ast.For() | ast.While():
                heading = [node.test] if isinstance(node, ast.While) else [node.target, node.iter]
                head = live | _mentioned(*heading) | self.block(node.orelse, live, looping)
                head |= self.block(node.body, head, head)
                self.block(node.body, head, head)
                return head
        # Anything else may be left at any point, so nothing inside it is a last read.
        return live | looping | _mentioned(node)

    def expression(self, statement: ast.stmt, value: ast.expr, live: set[str]) -> set[str]:
        parts = parts_of(value)
        last = {node.id: node for node in parts if type(node) is ast.Name}
        if _OUT_OF_ORDER.isdisjoint(map(type, parts)):
            self.last_reads[statement] = [last[n] for n in last.keys() & self.candidates - live]
        return live | last.keys()


def last_reads(definition: ast.FunctionDef, code: CodeType) -> set[ast.Name]:
    """The reads after which a variable is sure to be assigned before it is read again."""
    body = definition.body[1:] if ast.get_docstring(definition) else definition.body
    analysis = _Analysis(set(code.co_varnames) - set(code.co_cellvars) - _pinned(body))
    analysis.block(body, set(), set())
    return {name for names in analysis.last_reads.values() for name in names}
