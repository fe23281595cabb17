"""Puts values into memory: decides which share a pass, and protects what is still to be read.

Results of one shape are computed together, as a Tuple. A result whose memory is still to be read,
as in `u[1:] = u[1:] + u[:-1]`, goes to a temporary array first. One that reads only the element
that it replaces, as in `u += v * w`, is an update of its output.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from .._native import call_with_pool
from . import graph
from .arithmetic import RULE, in_numpy
from .graph import MEMORY, Node
from .pipelines import Options, kernel_for, split
from .report import Journal
from .views import Array, is_same_view, overlap

# How many times `min_bytes` a graph's values must add up to, for it to run as a pipeline; and how
# many a lone copy or operation must, since all that it gains is the other cores.
_LEAST_WORK, _LEAST_LONE_WORK = 2, 6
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


def _evaluate(nodes: list[Node], results: list[Node], outputs: list[Array]) -> None:
    """Has NumPy do it, and keeps no value for longer than it is needed."""
    if len(results) == 1 and graph.is_copy(results[0]) and nodes[0].op is not graph.INDEX:
        is_view = results[0].op is graph.REMAP and nodes[0].shape
        outputs[0][...] = (
            results[0].op.evaluate(results[0], nodes[0].data) if is_view else nodes[0].data
        )
        return
    last_reader = {operand: node for node in nodes for operand in node.operands}
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in nodes:
            operands = [values[operand] for operand in node.operands]
            if [node] == results and node.op is RULE and _is_lone(node):
                in_numpy(node.static)(*operands, out=outputs[0])
                return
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

    def run(self, groups: list[list[Job]]) -> None:
        """Every graph reads memory as it is now."""
        delayed: list[tuple[Array, Array]] = []
        for position, group in enumerate(groups):
            results, outputs = [job.node for job in group], [job.memory for job in group]
            nodes, own = graph.in_order(results), dict[Node, int]()
            for i, job in enumerate(group):
                if job.is_fresh:
                    continue
                later = graph.in_order(
                    [each.node for rest in groups[position + 1 :] for each in rest]
                )
                is_needed = any(overlap(job.memory, memory) for memory, _ in delayed)
                readers = _readers(nodes, job.memory)
                if is_needed or _readers(later, job.memory) or not _is_update(nodes, readers, job):
                    outputs[i] = call_with_pool(np.empty_like, job.memory)
                    delayed.append((job.memory, outputs[i]))
                else:
                    own |= dict.fromkeys(readers, i)
            self._compute(nodes, results, outputs, own)
            for job, output in zip(group, outputs, strict=True):
                if job.is_final and output.ndim and (job.is_fresh or output is not job.memory):
                    job.node.become(output)
        for memory, temporary in delayed:
            copy = [graph.memory(temporary)]
            self._compute(copy, copy, [memory], {})

    def _is_worth_compiling(self, nodes: list[Node], results: list[Node]) -> bool:
        least = _LEAST_LONE_WORK if len(results) == 1 and _is_lone(results[0]) else _LEAST_WORK
        least *= self.options.min_bytes
        for node in nodes:
            if (node.operands or node in results) and not _suits_numpy(node):
                touched = [node] if node.op is graph.REMAP else [node, *node.operands]
                least -= max([math.prod(each.shape) * each.dtype.itemsize for each in touched])
            if least <= 0:
                return self.compiles < _MOST_COMPILES
        return False

    def _compute(
        self, nodes: list[Node], results: list[Node], outputs: list[Array], own: dict[Node, int]
    ) -> None:
        if not self._is_worth_compiling(nodes, results):
            _evaluate(nodes, results, outputs)
            return
        program, arguments = split(nodes, results, own)
        out = outputs[0] if len(outputs) == 1 else tuple(outputs)
        try:
            misses = kernel_for.cache_info().misses
            kernel = kernel_for(program, self.options.target, self.options.fast_math)
            self.compiles += kernel_for.cache_info().misses - misses
            kernel(*arguments, out=out)
        except hl.DeviceError:
            raise
        except hl.HalideError as refusal:
            if self.journal:
                self.journal.note_refusal(refusal)
            _evaluate(nodes, results, outputs)
        else:
            if self.journal:
                self.journal.note_pipeline(kernel, nodes, arguments, outputs)
