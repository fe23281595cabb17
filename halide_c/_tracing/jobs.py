"""Puts values into memory: decides which share a pass, and protects what is still to be read.

Results of one shape are computed together, as a Tuple. A result whose memory is still to be read,
as in `u[1:] = u[1:] + u[:-1]`, goes to a temporary array first. One that reads only the element
that it replaces, as in `u += v * w`, is an update of its output.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from .._native import call_with_pool
from . import graph
from .arithmetic import RULE, in_numpy
from .costs import Account
from .graph import MEMORY, Node
from .pipelines import Options, kernel_for, split
from .replay import Rehearsal
from .report import Journal
from .views import Array, is_same_view, overlap, root_of

# How many times `min_bytes` a graph's values must add up to, for it to run as a pipeline; and how
# many a lone copy or operation must, since all that it gains is the other cores.
_LEAST_WORK, _LEAST_LONE_WORK = 2, 6
REPLAY_SHARE = 16  # A step that will be replayed is worth so many times less.
MASK_REASON = "how many elements a mask selects depends on the data"
_MOST_RESULTS = 16  # In one pass.
_MOST_COMPILES = 100  # In one call. Past that, its steps are not repeating.


class Job(NamedTuple):
    """One value, and the memory for it."""

    node: Node
    memory: Array
    is_fresh: bool = True  # No graph reads the memory.
    is_final: bool = True  # No later job overwrites any of it.


def _is_lone(node: Node) -> bool:
    """Whether NumPy can do it in one step, with no temporary."""
    is_ufunc = node.op is RULE and isinstance(in_numpy(node.static), np.ufunc)
    return all(map(graph.is_copy, node.operands)) if is_ufunc else graph.is_copy(node)


def _suits_numpy(node: Node) -> bool:
    if not node.op.suits_numpy or any(each.op is not MEMORY for each in node.operands):
        return False
    return node.op.suits_numpy(*(each.data for each in node.operands))


def _may_join(group: list[Job], job: Job) -> bool:
    first = group[0]
    return (
        len(group) < _MOST_RESULTS
        and first.memory.shape == job.memory.shape
        and (first.memory.flags.fnc == job.memory.flags.fnc)
        and not any(graph.is_copy(each.node) for each in (first, job))
        and not any(not each.is_final and overlap(each.memory, job.memory) for each in group)
    )


def grouped(jobs: Sequence[Job]) -> list[list[Job]]:
    """Runs of jobs that can share a pass."""
    groups: list[list[Job]] = []
    for job in jobs:
        if groups and _may_join(groups[-1], job):
            groups[-1].append(job)
        else:
            groups.append([job])
    return groups


def _readers(nodes: list[Node], memory: Array) -> list[Node]:
    return [node for node in nodes if node.op is MEMORY and overlap(node.data, memory)]


def _is_update(nodes: list[Node], readers: list[Node], job: Job) -> bool:
    """Whether each element of the job's memory is read only to compute that same element."""
    if not all(is_same_view(reader.data, job.memory) for reader in readers):
        return False
    dependents = set(readers)
    for node in nodes if readers else ():
        if not dependents.isdisjoint(node.operands):
            if not node.op.is_pointwise:
                return False
            dependents.add(node)
    return True


def _copied(node: Node) -> Any:
    """The number or the view that a copy is of. None for any other Node."""
    source = node.operands[0] if node.op is graph.REMAP else node
    if source.op is MEMORY and source is not node:
        return node.op.evaluate(node, source.data)
    return source.data if source.op is MEMORY or graph.is_number(source) else None


def _assign(source: Any, *, out: Array) -> None:
    out[...] = source


def _one_step(node: Node) -> tuple[Callable[..., Any], list[Any]] | None:
    """NumPy's function for it, which takes `out`, and the arguments; if it needs no temporary."""
    if (source := _copied(node)) is not None:
        return _assign, [source]
    # NumPy 2.4's `negative` reads the wrong elements for some strides, if `out` has gaps too.
    if _is_lone(node) and node.op is RULE and node.static != "negative":
        operands = [*map(_copied, node.operands)]
        if all(each is not None for each in operands):
            return _quiet(node.static), operands
    return None


@cache
def _quiet(name: str) -> Callable[..., Any]:
    ufunc = in_numpy(name)
    return np.errstate(all="ignore")(lambda *operands, out: ufunc(*operands, out=out))


def _evaluate(nodes: list[Node], results: list[Node], outputs: list[Array]) -> None:
    """Has NumPy do it, and keeps no value for longer than it is needed."""
    last_reader = {operand: node for node in nodes for operand in node.operands}
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in nodes:
            operands = [values[operand] for operand in node.operands]
            value = np.asarray(node.op.evaluate(node, *operands))
            values[node] = (
                value if value.shape == node.shape else np.broadcast_to(value, node.shape)
            )
            for operand in node.operands:
                if last_reader[operand] is node and operand not in results:
                    values.pop(operand, None)
    for node, output in zip(results, outputs, strict=True):
        output[...] = values[node]


class Runner:
    """Runs the jobs of one call."""

    def __init__(self, options: Options, journal: Journal | None) -> None:
        self.options, self.journal, self.compiles = options, journal, 0
        self.account = Account(options.min_bytes)

    def run(self, groups: list[list[Job]], rehearsal: Rehearsal | None) -> None:
        """Every graph reads memory as it is now. Each group is removed once it is done."""
        delayed: list[tuple[Array, Array]] = []
        while groups:
            group = groups[0]
            results, outputs = [job.node for job in group], [job.memory for job in group]
            nodes, own = self._with_selections_made(results), dict[Node, int]()
            stored = {
                job.node: i for i, job in enumerate(group) if job.is_final and job.memory.ndim
            }
            for i, job in enumerate(group):
                if not job.is_fresh:
                    later = graph.in_order([e.node for rest in groups[1:] for e in rest], [*stored])
                    is_needed = any(overlap(job.memory, memory) for memory, _ in delayed)
                    readers = _readers(nodes, job.memory)
                    if not (is_needed or _readers(later, job.memory)) and _is_update(
                        nodes, readers, job
                    ):
                        own |= dict.fromkeys(readers, i)
                        continue
                    outputs[i] = call_with_pool(np.empty_like, job.memory)
                    delayed.append((job.memory, outputs[i]))
                if rehearsal:
                    rehearsal.note_new(root_of(outputs[i]))
            self._compute(nodes, results, outputs, own, rehearsal)
            for node, i in stored.items():
                node.become(outputs[i])
            del groups[0]
        for memory, temporary in delayed:
            copy = [graph.memory(temporary)]
            self._compute(copy, copy, [memory], {}, rehearsal)

    def _with_selections_made(self, results: list[Node]) -> list[Node]:
        """The nodes in order, once NumPy has done what no pipeline can."""
        nodes = graph.in_order(results)
        selections = [node for node in nodes if node.op is graph.SELECTED]
        for node in selections:
            node.become(node.op.evaluate(node, *(each.data for each in node.operands)))
            if self.journal:
                self.journal.note_handover(f"indexing: {MASK_REASON}", node.place)
        return graph.in_order(results) if selections else nodes

    def _is_worth_compiling(
        self, nodes: list[Node], results: list[Node], rehearsal: Rehearsal | None
    ) -> bool:
        least = self.options.min_bytes
        if len(results) == 1 and _is_lone(results[0]):
            least *= _LEAST_WORK if rehearsal else _LEAST_LONE_WORK
        elif rehearsal:  # It could not repeat NumPy's several steps.
            least = 0 if rehearsal.has_large_step else least * _LEAST_WORK // REPLAY_SHARE
        else:
            least *= _LEAST_WORK
        for node in nodes:
            if (node.operands or node in results) and not _suits_numpy(node):
                touched = [node] if node.op is graph.REMAP else [node, *node.operands]
                least -= max([math.prod(each.shape) * each.dtype.itemsize for each in touched])
                if least <= 0:
                    return self.compiles < _MOST_COMPILES
        return False

    def _compute(
        self,
        nodes: list[Node],
        results: list[Node],
        outputs: list[Array],
        own: dict[Node, int],
        rehearsal: Rehearsal | None,
    ) -> None:
        call = None
        if self._is_worth_compiling(nodes, results, rehearsal):
            call = self._run_kernel(nodes, results, outputs, own)
        self.account.note_pass(nodes, results, bool(call))
        if not call and len(results) == 1 and (call := _one_step(results[0])):
            call[0](*call[1], out=outputs[0])
        if not call:
            _evaluate(nodes, results, outputs)
        if rehearsal:
            rehearsal.note_call(call, outputs)

    def _run_kernel(
        self, nodes: list[Node], results: list[Node], outputs: list[Array], own: dict[Node, int]
    ) -> tuple[Callable[..., Any], list[Any]] | None:
        """Returns it and its arguments, or None if NumPy must do the work after all."""
        program, arguments = split(nodes, results, own)
        try:
            misses = kernel_for.cache_info().misses
            kernel = kernel_for(program, self.options.target, self.options.fast_math)
            self.compiles += kernel_for.cache_info().misses - misses
            kernel(*arguments, out=outputs[0] if len(outputs) == 1 else tuple(outputs))
        except hl.DeviceError:
            raise
        except (hl.HalideError, MemoryError) as refusal:
            if own and isinstance(refusal, MemoryError):  # Some elements may have been updated.
                raise
            if self.journal:
                self.journal.note_refusal(refusal)
            return None
        if self.journal:
            self.journal.note_pipeline(kernel, nodes, arguments, outputs)
        return kernel, arguments
