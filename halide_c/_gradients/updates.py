"""A Func's definitions, and how an adjoint passes back through one that reads the Func itself.

An update that only adds leaves the adjoint as it is. Any other overwrites, so each of its reads saw
either the previous definition's value or what an earlier iteration wrote. The first kind passes its
share back to that definition. The second makes a scan, whose adjoint is a scan in reverse.

That needs each point to be written once. A reduction such as a product or a maximum is therefore
first rewritten to keep all its steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add, and_

from .. import _native
from .._base.type import Type
from .._lang.expr import Expr, ExprLike
from .._lang.func import Func
from .._lang.operators import cast, mux, select
from .._lang.variables import RDom, Var
from .nodes import CALLS, Graph, Node, beneath, linear, substitute
from .partials import OPAQUE, Partial, partials
from .transposition import Span, new_func, update


def elements(func: Func, point: Sequence[ExprLike]) -> list[Expr]:
    """Each of a Func's values at a point."""
    return list(map(Expr, _native.call_elements(func, list(point))))


class Definition:
    """One of a Func's definitions. Adjoints have the type `element`."""

    def __init__(
        self, graph: Graph, func: Func, previous: Definition | None, element: Type
    ) -> None:
        self.graph, self.func, self.previous, self.element = graph, func, previous, element
        self.index: int = previous.index + 1 if previous else 0
        stage = func.update(self.index - 1) if previous else func
        predicate = _native.stage_predicate(stage)
        self._read(
            _native.stage_args(stage), _native.stage_values(stage), _native.stage_rdom(stage)
        )
        self.predicate = graph(predicate) if predicate.defined() else None

    def _read(self, args: Sequence[Expr], values: Sequence[Expr], rdom: RDom | None) -> None:
        graph = self.graph
        self.args, self.values, self.rdom = list(map(graph, args)), list(map(graph, values)), rdom
        self.rvars = {
            graph(rvar): Span(graph(rvar.min()), graph(rvar.min() + rvar.extent() - 1))
            for rvar in (() if rdom is None else rdom)
        }
        self.partials = [partials(value, self.element) for value in self.values]

    def controls(self) -> list[Node]:
        """What decides where it stores."""
        return [*self.args, self.predicate] if self.predicate else self.args

    def reads(self, roots: Sequence[Node] | None = None) -> list[Node]:
        """The calls and Params in it, or in part of it."""
        nodes = beneath([*self.controls(), *self.values] if roots is None else roots)
        return [node for node in nodes if node.op in CALLS]

    def own_reads(self, roots: Sequence[Node] | None = None) -> list[Node]:
        """Those that are of its own Func."""
        return [read for read in self.reads(roots) if read.subject is self.func]

    def is_in_place(self, read: Node) -> bool:
        """Whether a read of its own Func is of the point that it stores."""
        return list(read.args) == self.args

    @cached_property
    def only_adds(self) -> bool:
        """Whether each value is the old one plus something that does not depend on the Func."""
        for slot, value in enumerate(self.values):
            pending, count = [value], 0
            while pending:
                node = pending.pop().bare()
                if node.subject is self.func and node.slot == slot and self.is_in_place(node):
                    count += 1
                elif node.op in ("ADD", "SUB") and self.own_reads([node]):
                    pending += node.args[: 2 if node.op == "ADD" else 1]
                    count += 2 * (node.op == "SUB" and bool(self.own_reads(node.args[1:])))
                elif self.own_reads([node]):
                    return False
            if count != 1:
                return False
        return True

    @cached_property
    def writes_once(self) -> bool:
        """Whether the point that it stores tells which iteration it is in."""
        unknown = {rvar for rvar, span in self.rvars.items() if span.constant_extent() != 1}
        for _ in self.rvars:
            for arg in self.args:
                atoms = [atom for atom in linear((arg, 1)).multiples if atom.variables & unknown]
                if len(atoms) == 1:
                    unknown -= set(atoms)
        return not unknown

    @cached_property
    def _obstacle(self) -> str | None:
        coordinates = [arg for read in self.own_reads() for arg in read.args]
        if self.own_reads([*self.controls(), *coordinates]):
            return "where it reads or stores depends on its own values"
        if any(node.op == "GATHER" for node in beneath(self.args)):
            return OPAQUE["GATHER"]
        if self.own_reads() and not self.only_adds and not self.writes_once:
            return "it may overwrite a point several times. Add to it, or keep each step in a scan"
        return None

    def check(self, reason: str | None = None) -> None:
        """Raises if adjoints cannot pass through it, or if given a reason."""
        if reason := reason or self._obstacle:
            raise _native.HalideError(
                f"Cannot differentiate definition {self.index} of {self.func.name()} "
                f"({_native.func_place(self.func)}), because {reason}."
            )

    @cached_property
    def result(self) -> Func:
        """A Func with the values that this definition leaves."""
        if self.index == self.func.num_update_definitions():
            return self.func
        copy = Func(f"{self.func.name()}_after_{self.index}")
        for index in range(self.index + 1):
            stage = self.func.update(index - 1) if index else self.func
            args, values = _native.stage_args(stage), _native.stage_values(stage)
            nodes = beneath(map(self.graph, values))
            calls = {
                node: elements(copy, [arg.expr for arg in node.args])[node.slot]
                for node in nodes
                if node.subject is self.func
            }
            update(copy, args, substitute(values, calls), _native.stage_rdom(stage))
        if self.index:
            _native.prefer_root(copy)
        return copy

    # Reductions that keep their steps.

    def keep_steps(self) -> bool:
        """If it is a reduction that does more than add, makes it read the end of a scan instead."""
        own = self.own_reads() if self.previous else []
        if not self.previous or not own or self.only_adds or self.writes_once:
            return False
        moves = any(arg.variables & self.rvars.keys() for arg in self.args)
        if moves or self.own_reads(self.controls()) or not all(map(self.is_in_place, own)):
            return False
        variables = [arg.expr for arg in self.args if arg.op == "VAR"]
        start = elements(self.previous.result, [arg.expr for arg in self.args])
        steps = new_func(f"{self.func.name()}_steps", [*variables, Var()], start)
        count, rvars = Expr(1), {}
        step = RDom([(0, reduce(Expr.__mul__, (span.range()[1] for span in self.rvars.values())))])
        for rvar, span in self.rvars.items():
            rvars[rvar] = span.min.expr + step.x / count % span.range()[1]
            count *= span.range()[1]
        before = elements(steps, [*variables, step.x])
        values = substitute([value.expr for value in self.values], {r: before[r.slot] for r in own})
        if self.predicate:
            values = list(select(self.predicate.expr, values, before))
        update(steps, [*variables, step.x + 1], substitute(values, rvars), step)
        self._read([arg.expr for arg in self.args], elements(steps, [*variables, count]), None)
        self.predicate = None
        del self.only_adds, self.writes_once
        return True

    # Overwriting.

    def iteration(self, values: Sequence[Expr] | None = None) -> Expr:
        """The number of the current iteration, or of that with these values of the RVars."""
        number = Expr(0)
        values = [rvar.expr for rvar in self.rvars] if values is None else values
        for value, span in reversed(list(zip(values, self.rvars.values(), strict=True))):
            number = number * span.range()[1] + (value - span.min.expr)
        return number

    @cached_property
    def writer(self) -> Func:
        """For each point, the last iteration that stores it, or -1."""
        point, name = self.func.args(), f"{self.func.name()}_writer"
        solved: dict[Node, Expr] = {}
        conditions = [Expr(True)]
        for at, arg in zip(point, self.args, strict=True):
            form = linear((arg, 1))
            rvar = next(iter(arg.variables)) if len(arg.variables) == 1 else arg
            if arg.is_invariant():
                conditions.append(at == arg.expr)
            elif rvar in self.rvars.keys() - solved and abs(form.multiples.get(rvar, 0)) == 1:
                if not self.graph(form.without(rvar)).is_invariant():
                    break
                solved[rvar] = (at - form.without(rvar)) * form.multiples[rvar]
                conditions.append(self.rvars[rvar].holds(solved[rvar]))
            elif arg.op != "VAR":
                break
        else:
            if not self.predicate and len(solved) == len(self.rvars):
                writer = Func(name)
                number = self.iteration([solved[rvar] for rvar in self.rvars])
                writer[point] = select(reduce(and_, conditions), number, -1)
                return writer
        writer = new_func(name, point, [Expr(-1)])
        update(writer, [arg.expr for arg in self.args], [self.iteration()], self.rdom)
        return writer

    def sees_earlier_step(self, read: Node) -> Expr | None:
        """Whether a read of its own Func finds what this same update stored. None for never."""
        if not self.rvars or self.is_in_place(read):
            return None
        number = self.writer[[arg.expr for arg in read.args]]
        return (number >= 0) & (number < self.iteration())

    @cached_property
    def _values_read(self) -> dict[Node, Expr]:
        values = {}
        for read in self.own_reads():
            assert self.previous
            point = [arg.expr for arg in read.args]
            values[read] = elements(self.previous.result, point)[read.slot]
            if (is_new := self.sees_earlier_step(read)) is not None:
                values[read] = select(is_new, elements(self.result, point)[read.slot], values[read])
        return values

    def partial(self, slot: int, read: Node) -> Partial | None:
        """The derivative of one value, in terms of what can be computed afterwards."""
        found = self.partials[slot].get(read)
        if found is None:
            return None
        self.check(found if isinstance(found, str) else None)
        assert isinstance(found, Partial)
        if self.only_adds or not self.index:
            return found
        return Partial(
            *(None if e is None else substitute([e], self._values_read)[0] for e in found)
        )

    def variables_read(self, read: Node) -> frozenset[Node]:
        """The variables that a read's share depends on, other than by way of an adjoint."""
        parts = [self.predicate] if self.predicate else []
        parts += [arg for arg in self.args if arg.reads]
        for slot in range(len(self.values)):
            found = self.partials[slot].get(read)
            if isinstance(found, Partial):
                parts += [self.graph(each) for each in found if each is not None]
        if self.rvars and not self.only_adds:  # The reverse scan reads more.
            parts += self.args
        return frozenset().union(*(part.variables for part in parts))

    def share(self, read: Node, adjoints: Sequence[Expr | None]) -> Expr | None:
        """What a read gets in one iteration, given the adjoint of each value that is stored."""
        terms = [
            partial.times(adjoint).value(self.element)
            for slot, adjoint in enumerate(adjoints)
            if adjoint is not None and (partial := self.partial(slot, read))
        ]
        return reduce(add, terms) if terms else None

    def stored_adjoints(self, after: Sequence[Func | None]) -> list[Expr | None]:
        """The adjoint of each value that an iteration stores, given those of the result."""
        point = [arg.expr for arg in self.args]
        reads = [] if self.only_adds else self.own_reads()
        links = {
            read: is_new for read in reads if (is_new := self.sees_earlier_step(read)) is not None
        }
        if links:
            return list(elements(self._reverse_scan(after, links), point))
        adjoints = [None if func is None else Expr(func[point]) for func in after]
        if self.only_adds or self.writes_once:
            return adjoints
        is_last = self.writer[point] == self.iteration()
        return [None if each is None else select(is_last, each, 0) for each in adjoints]

    def _reverse_scan(self, after: Sequence[Func | None], links: dict[Node, Expr]) -> Func:
        point, zero = self.func.args(), cast(self.element, 0)
        start = [zero if func is None else Expr(func[point]) for func in after]
        scan = new_func(f"d_{self.func.name()}_scan", point, start)
        stored = elements(scan, [arg.expr for arg in self.args])
        link, *rvars = rdom = RDom(
            [(0, len(links)), *(span.range() for span in self.rvars.values())]
        )
        backwards = {
            rvar: span.min.expr + span.max.expr - new
            for (rvar, span), new in zip(self.rvars.items(), rvars, strict=True)
        }
        if self.predicate:
            rdom.where(substitute([self.predicate.expr], backwards)[0])
        place = [
            column[0].expr if len(set(column)) == 1 else mux(link, [each.expr for each in column])
            for column in zip(*(read.args for read in links), strict=True)
        ]
        values = elements(scan, place)
        for number, (read, is_new) in enumerate(links.items()):
            if (share := self.share(read, stored)) is not None:
                values[read.slot] += select(is_new & (link == number), share, 0)
        update(scan, substitute(place, backwards), substitute(values, backwards), rdom)
        return scan
