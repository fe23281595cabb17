"""Reads through a clamp or a boundary condition.

`g[clamp(x + 1, lo, hi)]` cannot be solved for x, but it is `G[x + 1]` for an endless G that extends
g. So all such reads first gather into G's adjoint. Between the edges that is g's own, and only what
lies beyond them has to be scattered back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._lang import math
from .._lang.expr import Expr
from .._lang.func import Func
from .._lang.operators import select
from .._lang.variables import Var
from .nodes import Graph, Node, linear, substitute
from .transposition import Contribution, Span


class Edges(NamedTuple):
    """One dimension's limits, and what is read beyond them as a function of `variable`."""

    min: Node
    max: Node
    beyond: Node | None = None  # None for the nearest edge.
    variable: Node | None = None


def _split_clamp(node: Node) -> tuple[Node, Edges] | None:
    limits = {}
    for _ in range(2):
        node = node.bare()
        if node.op not in ("MIN", "MAX") or node.op in limits:
            return None
        limit, inner = sorted(node.args, key=Node.is_invariant, reverse=True)
        if not limit.is_invariant():
            return None
        limits[node.op], node = limit, inner
    return node.bare(), Edges(limits["MAX"], limits["MIN"])


def split_edges(graph: Graph, coordinate: Node) -> tuple[Node, Edges | None]:
    """The coordinate before it was confined, and how it was."""
    node = coordinate.bare()
    found = _split_clamp(node.args[2] if node.op == "SELECT" else node)
    if not found or coordinate.reads or not coordinate.variables:
        return coordinate, None
    inner, edges = found
    if node.op != "SELECT":
        atoms = (atom for atom in linear((inner, 1)).multiples if atom.variables)
        can_gather = all(atom.op in ("VAR", "RVAR", "DIV", "SHR") for atom in atoms)
        return found if can_gather else (coordinate, None)
    is_outside = graph((inner.expr < edges.min.expr) | (edges.max.expr < inner.expr))
    if inner.op != "VAR" or node.args[0] is not is_outside or len(node.variables) > 1:
        return coordinate, None
    return inner, edges._replace(beyond=node.args[1], variable=inner)


def fold_back(
    graph: Graph, adjoint: Func, box: Sequence[Span], edges: Sequence[Edges | None]
) -> Iterator[Contribution]:
    """What an extension's adjoint adds to its source's: the interior, then a border for each side.

    A border is beyond the edges in one dimension, and between them in those before it.
    """
    point = [graph(Var()) for _ in box]
    for border in (len(box), *(d for d, each in enumerate(edges) if each)):
        spans, read, written = {}, [], []
        for d, (at, span, each) in enumerate(zip(point, box, edges, strict=True)):
            place = at.expr
            if not each:
                span = Span(span.min, span.max, needs_mask=False)
            elif d < border:
                span = Span(each.min, each.max)
            elif d == border:
                # The points below the edges, and then those above.
                first, last, edge = span.min.expr, span.max.expr, each.min.expr
                width = math.max(each.max.expr - edge + 1, 0)
                low = math.min(first, math.max(first - width, edge))
                high = math.max(last - width, math.min(last, edge - 1))
                span = Span(graph(low), graph(high))
                place = select(place < edge, place, place + width)
            spans[at] = span
            read.append(place)
            written.append(graph(_confined(place, each)) if each and d >= border else at)
        yield Contribution(spans, written, Expr(adjoint[read]))


def _confined(place: Expr, edges: Edges) -> Expr:
    nearest = math.clamp(place, edges.min.expr, edges.max.expr)
    if not edges.beyond or not edges.variable:
        return nearest
    beyond = substitute([edges.beyond.expr], {edges.variable: place})[0]
    return select(nearest == place, nearest, beyond)
