"""Boolean masks as indices.

    out[m] = np.sqrt(a[m]) + b[m]    becomes    out[...] = np.where(m, np.sqrt(a) + b, out)

`a[m]` is pending, since its length is quick to count. If its elements are needed in any other way,
NumPy selects them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from . import graph
from .elementwise import choose, stored
from .graph import SELECTED, Node
from .jobs import MASK_REASON, Job
from .trace import Trace, Unfusable
from .views import Array, overlap

_SPARSEST = 32  # If under one element in so many is selected, it is quicker to visit only those.


def _now(trace: Trace, mask: Array) -> Array:
    """Its elements, without the flush that would compute the selections too."""
    if not trace.is_pending(mask):
        return mask
    test, elements = trace.read(mask), trace.allocate(mask.shape, mask.dtype)
    trace.runner.run([[Job(test, elements)]], None)
    return elements


def select(trace: Trace, array: Array, mask: Array) -> Any:
    """`array[mask]`."""
    trace.require_large(array.nbytes, array, mask)
    value, mask = trace.read(trace.settled(array)), _now(trace, mask)
    count = int(np.count_nonzero(mask))
    if mask.shape != array.shape or not mask.ndim or count * _SPARSEST < mask.size or count < 2:
        raise Unfusable(MASK_REASON)
    test = graph.memory(mask)
    parts = [Node(SELECTED, (part, test), (count,), part.dtype) for part in value.parts]
    return trace.result(graph.joined(parts))


def _unselected(trace: Trace, source: Array, mask: Array) -> Any:
    """A value of the mask's shape, of which the source is the part that the mask selects."""
    if source.ndim > 1 or not trace.is_pending(source) or trace.rehearsal:
        raise Unfusable(MASK_REASON)
    value = trace.read(source)
    leaves = {n: n.operands[0] for n in graph.in_order(value.parts) if n.op is SELECTED}
    parts = [graph.rebuilt(part, mask.shape, leaves.get) for part in value.parts]
    if not leaves or None in parts:
        raise Unfusable(MASK_REASON)
    mask = _now(trace, mask)
    others = {id(other := leaf.operands[1].data): other for leaf in leaves}
    if not all(each is mask or np.array_equal(each, mask) for each in others.values()):
        raise Unfusable(MASK_REASON)
    return graph.joined([part for part in parts if part])


def assign_where(trace: Trace, array: Array, mask: Array, source: Any) -> Any:
    """`array[mask] = source`."""
    if not mask.ndim or mask.shape != array.shape[: mask.ndim]:
        raise Unfusable(MASK_REASON)
    if array.nbytes < trace.min_bytes and not trace.is_pending(array):
        raise Unfusable("")
    if overlap(mask, array):
        raise Unfusable("NumPy reads the mask as it writes over it")
    if not np.ndim(source):
        value = stored(trace, source, array.dtype)
    elif type(source) is np.ndarray and mask.ndim == array.ndim:
        value = _unselected(trace, source, mask)
    else:
        raise Unfusable(MASK_REASON)
    test = graph.spread(trace.read(mask), array.shape, range(mask.ndim))
    return trace.write(array, choose(test, value, trace.read(array), array.dtype), is_update=True)
