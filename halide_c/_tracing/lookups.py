"""Integer arrays as indices: reading through them, and counting them.

An index out of range must raise on its own line. So its range is either proved from its graph, as
after `np.clip`, or measured, which means computing it first.
"""

from __future__ import annotations

import itertools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import halide_c as hl

from . import graph, masks, views
from .arithmetic import CAST, RULE
from .elementwise import apply, as_operands, cast, choose, common_shape, value_of
from .graph import Node, Operation, Value
from .jobs import MASK_REASON
from .shaping import EXTEND, REPEAT
from .trace import Trace, Unfusable, byte_count, fuses
from .views import Array

if TYPE_CHECKING:
    from .pipelines import Stage

_INTP, _INT32 = np.dtype(np.intp), np.dtype(np.int32)
_PROOF_DEPTH = 8
_MONOTONIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_MONOTONIC |= {"minimum": min, "maximum": max}
_MOST_INDICES_BY_HAND = 4096  # Measuring so few costs nothing.


def _range_of(node: Node, depth: int = _PROOF_DEPTH) -> tuple[int, int]:
    """Bounds on an integer value."""
    if node.dtype.kind == "b":
        return 0, 1
    limits = np.iinfo(node.dtype)
    low, high = _unwrapped_range(node, depth) or (limits.min, limits.max)
    return (low, high) if limits.min <= low and high <= limits.max else (limits.min, limits.max)


def _unwrapped_range(node: Node, depth: int) -> tuple[int, int] | None:
    if graph.is_number(node) or (
        node.op is graph.MEMORY and node.data.size < _MOST_INDICES_BY_HAND
    ):
        return int(node.data.min()), int(node.data.max())
    if node.op is graph.INDEX:
        return 0, node.shape[0] - 1
    if not depth or any(each.dtype.kind == "f" for each in node.operands):
        return None
    ranges = [_range_of(each, depth - 1) for each in node.operands]
    if node.op in (graph.REMAP, CAST, EXTEND, REPEAT):
        return ranges[0]
    name = node.static if node.op is RULE else None
    if name in _MONOTONIC:
        corners = [*itertools.starmap(_MONOTONIC[name], itertools.product(*ranges))]
        return min(corners), max(corners)
    if name == "where":
        return min(ranges[1][0], ranges[2][0]), max(ranges[1][1], ranges[2][1])
    if name in ("remainder", "bitwise_and") and ranges[1][0] > 0:
        return 0, ranges[1][1] - (name == "remainder")
    if name in ("floor_divide", "right_shift") and ranges[0][0] >= 0 and ranges[1][0] > 0:
        divisor = ranges[1][0] if name == "floor_divide" else 2 ** min(ranges[1][0], 64)
        return 0, ranges[0][1] // divisor
    return None


def _checked(trace: Trace, index: Array, extent: int) -> tuple[Node, bool]:
    """An index as an int32, and whether it may be negative. Raises unless it is in range."""
    if index.dtype.kind not in "iu" or index.dtype == np.uint64:
        raise Unfusable(MASK_REASON)
    trace.stop_rehearsing()  # A proof may look at elements.
    node = trace.read(index)
    low, high = _range_of(node)
    if low < -extent or high >= extent:
        low, high = int(trace.settled(index).min()), int(index.max())
        if low < -extent or high >= extent:
            raise Unfusable("an index is out of range")
    return cast(node, _INT32), low < 0


def _define_gather(stage: Stage, table: Stage, *indices: Stage) -> Any:
    first, sources, wraps = stage.static
    own = stage.axes[first : first + len(indices[0].axes)]
    found = []
    for index, last in zip(indices, stage.sizes, strict=True):
        at = index.at(own)
        if wraps:
            at = hl.select(at < 0, hl.clamp(at, -1 - last, 0) + last + 1, at)
        found.append(hl.clamp(at, 0, last))
    return table.at([found.pop(0) if axis is None else stage.axes[axis] for axis in sources])


def _evaluate_gather(node: Node, table: Array, *indices: Array) -> Any:
    given = iter(indices)
    return table[tuple(next(given) if axis is None else slice(None) for axis in node.static[1])]


GATHER = Operation(_define_gather, _evaluate_gather)


def gather(table: Value, indices: dict[int, Node], wraps: bool = False) -> Value:
    """Indexes some axes of a table, with int32s that are in range. `wraps` allows negative ones."""
    axes, inner = sorted(indices), common_shape([*indices.values()])
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0  # As NumPy places the new axes.
    others = [axis for axis in range(len(table.shape)) if axis not in indices]
    places = {axis: i + len(inner) * (i >= first) for i, axis in enumerate(others)}
    extents = [table.shape[axis] for axis in others]
    shape = (*extents[:first], *inner, *extents[first:])
    static = first, tuple(map(places.get, range(len(table.shape)))), wraps
    operands = [graph.broadcast(indices[axis], inner) for axis in axes]
    sizes = [table.shape[axis] - 1 for axis in axes]
    return graph.joined(
        [Node(GATHER, (part, *operands), shape, part.dtype, static, sizes) for part in table.parts]
    )


def _looked_up(trace: Trace, table: Array, indices: dict[int, Array]) -> Value:
    rest = tuple(n for axis, n in enumerate(table.shape) if axis not in indices)
    inner = common_shape([*indices.values()])
    trace.require_large(byte_count(inner + rest, table.dtype), table, *indices.values())
    if not inner:
        raise Unfusable("the index has no axes")
    nodes, signs = zip(
        *(_checked(trace, i, table.shape[a]) for a, i in indices.items()), strict=True
    )
    return gather(trace.read(table), dict(zip(indices, nodes, strict=True)), any(signs))


def look_up(trace: Trace, array: Array, index: Any) -> Any:
    """`array[index]`, for an index with integer arrays in it."""
    items = as_operands(index if type(index) is tuple else [index])
    if type(index) is np.ndarray and index.dtype == bool:
        return masks.select(trace, array, index)
    if any(type(each) is np.ndarray and each.dtype == bool for each in items):
        raise Unfusable(MASK_REASON)
    if any(each is None for each in items):
        raise Unfusable("it has both a new axis and an array")
    for position in [i for i, each in enumerate(items) if each is ...][:1]:
        if len(items) > array.ndim:
            raise Unfusable("its ellipsis stands for nothing")
        items[position : position + 1] = [slice(None)] * (array.ndim + 1 - len(items))
    table = array[tuple(each if type(each) is slice else slice(None) for each in items)]
    indices = {i: np.asarray(each) for i, each in enumerate(items) if type(each) is not slice}
    value = _looked_up(trace, table, indices)
    zeros = {axis: np.zeros_like(views.miniature(each)) for axis, each in indices.items()}
    model = views.miniature(table)[tuple(zeros.get(i, slice(None)) for i in range(table.ndim))]
    return trace.result(value, model)


@fuses(np.take, "take")
def _take(trace: Trace, a: Array, indices: Any, axis: Any = None) -> Any:
    if axis is None and a.ndim != 1:
        raise Unfusable("it indexes the flattened array")
    index = np.asarray(as_operands([indices])[0])
    return trace.result(_looked_up(trace, a, {views.axis_of(axis or 0, a.ndim): index}))


def _define_count(stage: Stage, bins: Stage, weights: Stage) -> Any:
    last, *extents = stage.sizes
    everywhere = [*hl.RDom([(0, extent) for extent in reversed(extents)])][::-1]
    counts = stage.new_func(stage.constant(0))
    counts[hl.clamp(bins.at(everywhere), 0, last)] += weights.at(everywhere)
    return counts


def _evaluate_count(node: Node, bins: Array, weights: Array) -> Array:
    return np.bincount(bins.ravel(), weights.ravel(), node.shape[0]).astype(node.dtype)


COUNT = Operation(_define_count, _evaluate_count)


def _counted(bins: Node, weights: Node, count: int) -> Node:
    operands = cast(bins, _INT32), graph.broadcast(weights, bins.shape)
    return Node(COUNT, operands, (count,), weights.dtype, None, [count - 1, *bins.shape])


@fuses(np.bincount)
def _bincount(trace: Trace, x: Array, /, weights: Any = None, minlength: int = 0) -> Any:
    trace.require_large(np.size(x) * _INTP.itemsize, x, weights)
    if x.ndim != 1 or not np.can_cast(x.dtype, _INTP) or operator.index(minlength) < 0:
        raise Unfusable("it needs a line of integers")
    if weights is not None and (weights.shape != x.shape or not np.can_cast(weights.dtype, float)):
        raise Unfusable("the weights do not match")
    trace.stop_rehearsing()
    bins = trace.read(x)
    low, high = _range_of(bins)
    if low < 0 or high >= minlength:
        low, high = int(trace.settled(x).min()), int(x.max())
    if low < 0:
        raise Unfusable("a value is negative")
    each = (
        graph.literal(1, _INTP) if weights is None else cast(trace.read(weights), np.dtype(float))
    )
    return trace.result(_counted(bins, each, max(high + 1, int(minlength))))


@fuses(np.histogram)
def _histogram(trace: Trace, a: Array, bins: Any = 10, range: Any = None) -> Any:
    trace.require_large(np.size(a) * _INTP.itemsize, a, bins, range)
    if type(bins) is not int or a.dtype.kind not in "iuf" or not a.ndim:
        raise Unfusable("only a number of equal bins is fused")
    ends = np.zeros(1, a.dtype) if range else np.array([trace.settled(a).min(), a.max()])
    edges = np.histogram_bin_edges(ends, bins, range)
    x, table = cast(trace.read(a), edges.dtype), trace.read(edges)
    low, high = value_of(trace, edges[0]), value_of(trace, edges[-1])
    is_inside = apply(
        np.logical_and, apply(np.greater_equal, x, low), apply(np.less_equal, x, high)
    )
    x = choose(is_inside, x, low, edges.dtype)
    share = apply(np.divide, apply(np.subtract, x, low), apply(np.subtract, high, low))
    guess = apply(np.minimum, cast(apply(np.multiply, share, bins), _INT32), bins - 1)
    # Rounding may have put the guess in the next bin.
    guess = apply(np.subtract, guess, apply(np.less, x, gather(table, {0: guess})))
    is_past = apply(np.greater_equal, x, gather(table, {0: apply(np.add, guess, 1)}))
    found = apply(np.minimum, apply(np.add, guess, is_past), bins - 1)
    return trace.result(_counted(found, cast(is_inside, _INTP), bins)), edges
