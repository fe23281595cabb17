"""Estimates whether fusing a loop is quicker than leaving it to NumPy.

Time is counted in the bytes that NumPy would add up meanwhile. No clock is read, because the same
call must take the same path every time, and so give the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from .arithmetic import CAST, RULE
from .graph import MEMORY, PATCH, REMAP, Node
from .views import root_of

# What each of these takes in Python, as a multiple of `min_bytes`.
_NUMPY_STEP = 0.1
_RECORDED_STEP = 1
_PIPELINE = 2.5
_JOB_IN_NUMPY = 1
_REPLAY = 1
_REPLAYED_CALL = 0.25

# What NumPy takes over a byte: in a quick step on dense arrays or on rows, and in any other step.
_DENSE, _BY_ROWS, _SLOW = 0.5, 1.25, 6
_CACHE_BYTES = 16 << 20
_ROW_START = 16  # Starting a row takes as long as so many elements.
_QUICK_RULES = {"add", "subtract", "multiply", "divide", "negative", "absolute", "square"}
_QUICK_RULES |= {"minimum", "maximum", "less", "less_equal", "greater", "greater_equal"}


def _size(node: Node) -> int:
    return math.prod(node.shape) * node.dtype.itemsize


def _is_dense(node: Node) -> bool:
    """A plane of a huge array does not count, since it comes from beyond the caches."""
    if node.op is MEMORY:
        return bool(node.data.flags.forc) and root_of(node.data).nbytes < _CACHE_BYTES
    return node.op is not REMAP


def _time_in_numpy(node: Node) -> float:
    widest = max(node, node.operands[0], key=_size)
    row_starts = _ROW_START / widest.shape[-1] if widest.shape else 0
    if node.op.suits_numpy:  # A reduction.
        return _size(widest) * (_DENSE + row_starts)
    if node.op is CAST or (node.op is RULE and node.static in _QUICK_RULES):
        is_dense = all(map(_is_dense, node.operands))
        return _size(widest) * (_DENSE if is_dense else _BY_ROWS + row_starts)
    return _size(widest) * _SLOW


class Account:
    """The time that one call's pipelines have saved, and the time that its Python has spent."""

    def __init__(self, min_bytes: int) -> None:
        self.unit, self.saved, self.spent = min_bytes, 0.0, 0.0

    def balance(self) -> float:
        """It falls while NumPy would have been quicker."""
        return self.saved - self.spent

    def note_pass(self, nodes: Sequence[Node], results: Sequence[Node], is_compiled: bool) -> None:
        """These have been recorded, and then computed."""
        steps = [n for n in nodes if n.operands and n.op is not REMAP and n.op is not PATCH]
        overhead = _PIPELINE if is_compiled else _JOB_IN_NUMPY
        self.spent += self.unit * (overhead + _RECORDED_STEP * len(steps))
        if is_compiled:
            stores = sum(map(_size, results))  # Several cores make them in half of NumPy's time.
            in_numpy = sum(map(_time_in_numpy, steps)) + self.unit * _NUMPY_STEP * len(steps)
            self.saved += max(in_numpy, stores) - stores / 2

    def note_replay(self, calls: int, saved: float) -> None:
        """Calls that saved so much when they were rehearsed have been made again."""
        self.spent += self.unit * (_REPLAY + _REPLAYED_CALL * calls)
        self.saved += saved
