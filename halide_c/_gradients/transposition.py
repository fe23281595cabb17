"""Turning "at each point v, add value(v) to g[c(v)]" into definitions of g.

Written as it stands that is a scatter, which runs in order. So each coordinate is solved for one of
the variables where it can be, and that dimension gathers instead:

    g[x + 1] += a(x)        g[u] = a(u - 1)
    g[2 * x + r] += a(x)    g[u] += a((u - r) / 2) where that divides exactly, for each r
    g[x / 2] += a(x)        g[u] += a(2 * u + j), for j in 0 and 1

The variables that are left become an RDom.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add, and_
from typing import TypeAlias

from .. import _native
from .._base.type import Float, Type
from .._lang import math as _math
from .._lang import reductions as _reductions
from .._lang.expr import Expr, ExprLike
from .._lang.func import Func
from .._lang.operators import cast, select
from .._lang.variables import RDom, Var
from .nodes import Graph, Linear, Node, linear, substitute

_SHORT_SUM = 256  # As in csrc/lang/sums.h.


@dataclass
class Span:
    """The values of a variable. What is added is 0 beyond them unless `needs_mask`."""

    min: Node
    max: Node
    needs_mask: bool = True

    def constant_extent(self) -> int | None:
        """How many there are, if that is plain."""
        difference = linear((self.max, 1), (self.min, -1))
        return None if difference.multiples else difference.constant + 1

    def size(self) -> float:
        """For comparing. What is not constant is taken to be large."""
        extent = self.constant_extent()
        return float("inf") if extent is None else extent

    def range(self) -> tuple[Expr, Expr]:
        """As (min, extent)."""
        return self.min.expr, _math.max(self.max.expr - self.min.expr + 1, 0)

    def holds(self, value: Expr) -> Expr:
        """Whether it has this value."""
        return (self.min.expr <= value) & (value <= self.max.expr)

    def clamp(self, value: Expr) -> Expr:
        """The nearest of its values."""
        return _math.clamp(_math.likely(value), self.min.expr, self.max.expr)


@dataclass
class Contribution:
    """`value` is added at `coordinates`, for each setting of the variables that passes the test."""

    spans: Mapping[Node, Span]  # Innermost first.
    coordinates: Sequence[Node]
    value: Expr
    predicate: Expr | None = None


# Where it adds, what, over which variables, and where among those.
_Update: TypeAlias = "tuple[list[Expr], Expr, dict[Node, Span], Expr | None]"


@dataclass
class _Solution:
    """The variables in terms of the coordinates."""

    graph: Graph
    spans: dict[Node, Span]
    has_predicate: bool
    coordinates: list[Expr | None] = field(default_factory=list)  # None where it gathers.
    solved: dict[Node, Expr] = field(default_factory=dict)
    kept: set[Node] = field(default_factory=set)  # Those that some solution is in terms of.
    conditions: list[Expr] = field(default_factory=list)

    def settle(self, variable: Node, value: Expr) -> None:
        span = self.spans.pop(variable)
        if span.needs_mask:
            self.conditions.append(span.holds(value))
            # The compiler bounds reads by a predicate only if that has no hint in it.
            ends = (span.min.expr, span.max.expr)
            value = _math.clamp(value, *ends) if self.has_predicate else span.clamp(value)
        self.solved[variable] = value

    def is_open(self, variable: Node, form: Linear, atom: Node) -> bool:
        others = (other for other in form.multiples if other is not atom)
        is_alone = not any(variable in other.variables for other in others)
        return variable in self.spans and variable not in self.kept and is_alone

    def remainder(self, at: Expr, form: Linear, *atoms: Node) -> Expr:
        """What the atoms' multiples must come to."""
        for other in form.multiples.keys() - atoms:
            self.kept |= other.variables
        return at - substitute([form.without(*atoms)], self.solved)[0]

    def solve_multiple(self, at: Expr, form: Linear) -> bool:
        unknowns = [atom for atom in form.multiples if self.is_open(atom, form, atom)]
        if not unknowns:
            return False
        variable = max(unknowns, key=lambda each: self.spans[each].size())
        factor = form.multiples[variable]
        # As in pooling, another variable may make up just the gaps between the multiples.
        fillers = [
            each
            for each in unknowns
            if form.multiples[each] == 1
            and each is not variable
            and self.spans[each].size() <= factor
        ][:1]
        total = self.remainder(at, form, variable, *fillers)
        for filler in fillers:
            start = self.spans[filler].min.expr
            total -= start
            self.settle(filler, start + total % factor)
        if abs(factor) > 1 and not fillers:
            self.conditions.append(total % abs(factor) == 0)
        self.settle(variable, total / factor if abs(factor) > 1 else total * factor)
        return True

    def solve_quotient(self, at: Expr, form: Linear) -> bool:
        for atom, factor in form.multiples.items():
            if atom.op not in ("DIV", "SHR") or atom.args[1].op != "CONST" or factor != 1:
                continue
            inner, count = linear((atom.args[0], 1)), atom.args[1].subject
            count = count if atom.op == "DIV" else 2 ** min(count, 31)
            variable = next(iter(atom.variables)) if len(atom.variables) == 1 else atom
            if not 0 < count <= 2**10 or inner.multiples.get(variable) != 1:
                continue
            if self.is_open(variable, form, atom) and self.is_open(variable, inner, variable):
                step = self.graph(Var())
                self.spans = {step: Span(self.graph(0), self.graph(count - 1)), **self.spans}
                self.kept.add(step)
                first = self.remainder(at, form, atom) * count - inner.without(variable)
                self.settle(variable, first + step.expr)
                return True
        return False


def _solve(graph: Graph, contribution: Contribution, point: Sequence[Var]) -> _Solution:
    solution = _Solution(graph, dict(contribution.spans), contribution.predicate is not None)
    for at, coordinate in zip(map(Expr, point), contribution.coordinates, strict=True):
        form = linear((coordinate, 1))
        gathers = not coordinate.reads and (
            solution.solve_multiple(at, form) or solution.solve_quotient(at, form)
        )
        solution.coordinates.append(None if gathers else coordinate.expr)
    return solution


def new_func(name: str, point: Sequence[ExprLike], values: Sequence[Expr]) -> Func:
    """A Func that is computed once, unless it is given another schedule."""
    func = Func(name)
    func[list(point)] = list(values)
    _native.prefer_root(func)
    return func


def update(
    func: Func, point: Sequence[ExprLike], values: Sequence[Expr], rdom: RDom | None
) -> None:
    """An update that loops over `rdom` whether or not it mentions it."""
    _native.define_over(func, list(map(Expr, point)), list(values), rdom)


class Sum:
    """A Func that is the sum of some contributions."""

    def __init__(self, graph: Graph, name: str, rank: int, element: Type) -> None:
        self._graph, self._name, self._zero = graph, name, cast(element, 0)
        # Fresh Vars, which the contributions' own cannot be mistaken for.
        self.point = [Var() for _ in range(rank)]
        self._terms: list[Expr] = []
        self._updates: list[_Update] = []
        self._is_wide = False  # Data may send any number of terms to one point, one after another.

    def is_empty(self) -> bool:
        """Whether nothing has been added."""
        return not self._terms and not self._updates

    def add_term(self, value: Expr) -> None:
        """Adds an expression of `point`."""
        self._terms.append(value)

    def add(self, contribution: Contribution) -> None:
        """Adds a contribution."""
        solution = _solve(self._graph, contribution, self.point)
        places = [
            at if each is None else each
            for at, each in zip(self.point, solution.coordinates, strict=True)
        ]
        test = contribution.predicate
        value, *left = substitute([contribution.value, *places], solution.solved)
        if solution.conditions:
            value = select(reduce(and_, solution.conditions), _math.likely(value), 0)
        gathers = all(each is None for each in solution.coordinates)
        if gathers and not solution.spans and test is None:
            self.add_term(value)
            return
        test = None if test is None else substitute([test], solution.solved)[0]
        spans = solution.spans
        if math.prod(span.size() for span in spans.values()) > _SHORT_SUM:
            moving = frozenset().union(*(self._graph(each).variables for each in left))
            if test is None or gathers:
                value, spans, test = self._summed(value, spans, test, moving)
            self._is_wide |= any(self._graph(each).reads for each in left)
        self._updates.append((left, value, spans, test))

    def _summed(
        self, value: Expr, spans: dict[Node, Span], test: Expr | None, moving: frozenset[Node]
    ) -> tuple[Expr, dict[Node, Span], Expr | None]:
        """Leaves to `sum`, which is accurate, the variables that all add to the same point."""
        summed = {variable: span for variable, span in spans.items() if variable not in moving}
        if not summed:
            return value, spans, test
        rdom = RDom([span.range() for span in summed.values()])
        outer = {variable: Var() for variable in spans if variable in moving}
        names: dict[Node, ExprLike] = {**outer, **dict(zip(summed, rdom, strict=True))}
        if test is not None:
            rdom.where(substitute([test], names)[0])
        total = _reductions.sum(rdom, substitute([value], names)[0], f"{self._name}_sum")
        _native.prefer_root(self._graph(total).subject)
        back = {self._graph(var): variable.expr for variable, var in outer.items()}
        return substitute([total], back)[0], {variable: spans[variable] for variable in outer}, None

    def func(self, variables: Sequence[Var]) -> Func:
        """The Func, with these Vars."""
        names = dict(zip(map(self._graph, self.point), variables, strict=True))
        total = reduce(add, self._terms) if self._terms else self._zero
        is_wide = self._is_wide and total.type() != Float(64)
        start = substitute([cast(Float(64), total) if is_wide else total], names)
        func = new_func(f"{self._name}_wide" if is_wide else self._name, variables, start)
        for each in self._updates:
            _accumulate(func, each, names)
        if is_wide:
            return new_func(self._name, variables, [cast(total.type(), func[list(variables)])])
        return func


def _accumulate(func: Func, what: _Update, names: Mapping[Node, Var]) -> None:
    places, value, spans, test = what
    ranges = [span.range() for span in spans.values()] or [(Expr(0), Expr(1))]
    rdom = RDom(ranges) if spans or test is not None else None
    values: dict[Node, ExprLike] = dict(names)
    if rdom is not None:
        values.update(zip(spans, rdom, strict=False))
    if rdom is not None and test is not None:
        rdom.where(substitute([test], values)[0])
    value, *places = substitute([value, *places], values)
    update(func, places, [func[places] + value], rdom)
