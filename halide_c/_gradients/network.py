"""The quantities that have adjoints, what reads each, and the adjoints themselves.

A quantity is an image, a Param, a Func as one of its definitions leaves it, or the extension of one
of those beyond some edges. Its adjoint is the sum of what its readers pass back, and is 0 wherever
the output does not depend on it. Adjoints are defined only as they are asked for.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from operator import and_
from typing import Any, NamedTuple

from .._base.type import Type
from .._lang import math
from .._lang.expr import Expr, ExprLike
from .._lang.func import Func
from .._lang.operators import cast, select
from .._lang.variables import Var
from .._native import BoundsError
from .edges import Edges, fold_back, split_edges
from .intervals import Interval, Intervals
from .nodes import Graph, Node
from .transposition import Contribution, Span, Sum
from .updates import Definition, elements


class Use(NamedTuple):
    """One call or Param in a definition."""

    reader: Quantity
    read: Node
    coordinates: Sequence[Node]


@dataclass(eq=False)
class Quantity:
    """`subject` is the Func, the image or the Param."""

    subject: Any
    rank: int
    size: int  # How many values it has at each point.
    definition: Definition | None = None
    edges: Sequence[Edges | None] = ()  # For an extension.
    next: Quantity | None = None  # The Func after its next definition.
    uses: list[Use] = field(default_factory=list)
    extensions: dict[tuple[Edges | None, ...], Quantity] = field(default_factory=dict)

    box: list[Interval] | None = None
    adjoints: list[Func | None] | None = None  # One for each value; None for zero.
    stored_adjoints: list[Expr | None] | None = None

    def readers(self) -> list[Quantity]:
        """Those whose adjoints its own is made from."""
        following = [self.next] if self.next else []
        return [*(use.reader for use in self.uses), *self.extensions.values(), *following]

    def variables(self) -> list[Var]:
        """The Vars of its adjoint."""
        if isinstance(self.subject, Func):
            return self.subject.args()
        return list(map(Var.implicit, range(self.rank)))


class Network:
    """All that an output depends on. `seed` is the output's adjoint, over `region`."""

    def __init__(
        self, output: Func, seed: Func, region: Sequence[tuple[ExprLike, ExprLike]], element: Type
    ) -> None:
        self.graph = graph = Graph()
        self.element, self._seed, self._intervals = element, seed, Intervals(graph)
        self._region = [Span(graph(low), graph(Expr(low) + extent - 1)) for low, extent in region]
        # By the `id` of a subject: each version of it.
        self.versions: dict[int, list[Quantity]] = {}
        self._unread: list[Quantity] = []
        self._output = self._quantity(output)
        while self._unread:
            self._note_reads(self._unread.pop())

    # What reads what.

    def _quantity(self, subject: Any, rank: int = 0) -> Quantity:
        if id(subject) not in self.versions and not isinstance(subject, Func):
            self.versions[id(subject)] = [Quantity(subject, rank, 1)]
        if id(subject) not in self.versions:
            versions = self.versions[id(subject)] = []
            definition = None
            for _ in range(subject.num_update_definitions() + 1):
                definition = Definition(self.graph, subject, definition, self.element)
                versions.append(
                    Quantity(subject, subject.dimensions(), subject.outputs(), definition)
                )
            for earlier, later in pairwise(versions):
                earlier.next = later
                assert earlier.definition
                assert later.definition
                if later.definition.keep_steps():
                    self.versions[id(earlier.definition.result)] = [earlier]
            self._unread += versions
        return self.versions[id(subject)][-1]

    def _note_reads(self, reader: Quantity) -> None:
        definition = reader.definition
        assert definition
        for read in definition.reads():
            source, coordinates = self._quantity(read.subject, len(read.args)), read.args
            if read.subject is definition.func:
                source = self.versions[id(read.subject)][definition.index - 1]
            pairs = [split_edges(self.graph, arg) for arg in read.args]
            edges = tuple(each for _, each in pairs)
            if any(edges):
                extension = Quantity(source.subject, source.rank, source.size, edges=edges)
                source = source.extensions.setdefault(edges, extension)
                coordinates = [coordinate for coordinate, _ in pairs]
            source.uses.append(Use(reader, read, coordinates))

    @staticmethod
    def _readers_first(quantity: Quantity, wanted: str) -> Iterator[Quantity]:
        """It and all that read it, apart from those that already have the attribute wanted."""
        stack, entered = [(quantity, False)], set()
        while stack:
            top, is_ready = stack.pop()
            if is_ready:
                yield top
            elif getattr(top, wanted) is None and top not in entered:
                entered.add(top)
                stack += [(top, True), *((reader, False) for reader in top.readers())]

    def adjoints(self, quantity: Quantity) -> list[Func | None]:
        """The adjoint of each of its values."""
        for each in self._readers_first(quantity, "adjoints"):
            each.adjoints = [self._sum(each, slot) for slot in range(each.size)]
        assert quantity.adjoints is not None
        return quantity.adjoints

    # Regions. A quantity's is found when it is first needed, after those of its readers.

    def box(self, quantity: Quantity) -> list[Interval]:
        """The part of it that the output depends on."""
        for each in self._readers_first(quantity, "box"):
            boxes = list(self._footprints(each))
            each.box = [reduce(self._intervals.union, side) for side in zip(*boxes, strict=True)]
        assert quantity.box is not None
        return quantity.box

    def _footprints(self, quantity: Quantity) -> Iterator[Sequence[Interval]]:
        if quantity is self._output:
            yield [Interval(span.min, span.max) for span in self._region]
        if quantity.next:
            yield self.box(quantity.next)
        for reader, _, coordinates in quantity.uses:
            assert reader.definition
            ranges = dict(zip(reader.definition.args, self.box(reader), strict=True))
            ranges = {arg: interval for arg, interval in ranges.items() if arg.op == "VAR"}
            ranges |= {rvar: Interval(s.min, s.max) for rvar, s in reader.definition.rvars.items()}
            yield self._intervals.of(coordinates, ranges)
        for extension in quantity.extensions.values():
            pairs = zip(self.box(extension), extension.edges, strict=True)
            yield [self._confined(interval, edges) for interval, edges in pairs]

    def _confined(self, interval: Interval, edges: Edges | None) -> Interval:
        if not edges:
            return interval
        low, high = Interval(edges.min, edges.min), Interval(edges.max, edges.max)
        if edges.beyond:
            return Interval(edges.min, edges.max)
        return self._intervals.clamped([interval, low, high])

    def _spans(self, quantity: Quantity) -> list[Span]:
        spans = []
        for d, (low, high) in enumerate(self.box(quantity)):
            if not low or not high:
                raise BoundsError(
                    f"Cannot differentiate through {quantity.subject.name()}, because it is read "
                    f"at a coordinate that could be anything, in dimension {d}. Bound that with "
                    "hl.clamp(..., least, greatest)."
                )
            spans.append(Span(low, high))
        return spans

    # Adjoints.

    def _sum(self, quantity: Quantity, slot: int) -> Func | None:
        following = quantity.next and quantity.next.definition
        name = f"d_{quantity.subject.name()}{'_extended' if quantity.edges else ''}"
        total = Sum(self.graph, name, quantity.rank, self.element)
        if quantity is self._output:
            total.add_term(self._seed_at(total.point, slot))
        for use in quantity.uses:
            if use.read.slot == slot and (contribution := self._contribution(use)):
                total.add(contribution)
        for extension in quantity.extensions.values():
            if (adjoint := self.adjoints(extension)[slot]) is not None:
                for part in fold_back(self.graph, adjoint, self._spans(extension), extension.edges):
                    total.add(part)
        later = self.adjoints(quantity.next)[slot] if quantity.next else None
        if following and later is not None:
            following.check()
            if following.only_adds and total.is_empty():
                return later
            kept = Expr(later[total.point])
            is_kept = following.only_adds or following.writer[total.point] < 0
            total.add_term(kept if is_kept is True else select(is_kept, kept, 0))
        return None if total.is_empty() else total.func(quantity.variables())

    def _seed_at(self, point: Sequence[Var], slot: int) -> Expr:
        pairs = list(zip(self._region, map(Expr, point), strict=True))
        value = cast(self.element, elements(self._seed, [s.clamp(at) for s, at in pairs])[slot])
        if not pairs:
            return value
        return select(reduce(and_, (span.holds(at) for span, at in pairs)), math.likely(value), 0)

    def _contribution(self, use: Use) -> Contribution | None:
        reader, read, coordinates = use
        definition = reader.definition
        assert definition
        is_own = read.subject is definition.func
        if is_own and definition.only_adds:
            return None
        if reader.stored_adjoints is None:
            reader.stored_adjoints = definition.stored_adjoints(self.adjoints(reader))
        share = definition.share(read, reader.stored_adjoints)
        if share is None:
            return None
        if is_own and (is_new := definition.sees_earlier_step(read)) is not None:
            share = select(is_new, 0, share)
        # Beyond the reader's region its adjoint is 0, but what else is read there may not exist.
        sensitive = definition.variables_read(read).union(
            *(c.variables for c in coordinates if c.reads)
        )
        spans = dict(definition.rvars)
        for arg, span in zip(definition.args, self._spans(reader), strict=True):
            if arg.op == "VAR":
                spans[arg] = Span(span.min, span.max, arg in sensitive)
        predicate = definition.predicate.expr if definition.predicate else None
        return Contribution(spans, coordinates, share, predicate)
