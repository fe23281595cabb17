"""Calls a decorated function on arrays that NumPy cannot read, such as tensors or CUDA arrays.

Each is replaced by a *stand-in*: an ndarray of its shape that stays pending for the whole call. So
any step that would look at an element asks for a flush, and here that is an error. The graphs of
the results then become Kernels, which are given the real arrays.

A number that is computed from a stand-in, such as `a.mean()` or `a[0]`, cannot be a NumPy scalar.
It is a pending array with no axes.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from types import CellType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import halide_c as hl

from . import graph
from .float_errors import call_quietly
from .graph import Node, Operation, Value
from .hooks import Hooks, Thunk, _name_of
from .jobs import MASK_REASON, Runner
from .known import is_basic, is_plain
from .pipelines import Options, kernel_for, split
from .report import Journal
from .storage import FlushNeeded, Storage
from .trace import DTYPES, Trace, Unfusable
from .views import Array, Shape, root_of

if TYPE_CHECKING:
    from .function import FusedFunction

_MOST_STEPS = 2000
_REAL_DTYPES = {dtype.name for dtype in DTYPES if dtype.kind != "c"}
_UNKNOWN = Operation(None, lambda node: node.data)  # Memory that no proof of a range may look at.
_TAKING_ONLY_DATA = {"where", "select", "clip"}
_CROSSING = "it needs an array in memory, as for a reshape across rows or an unclipped index"


class Foreign(ABC):
    """The arrays of one call."""

    @abstractmethod
    def describe(self, value: Any) -> tuple[Shape, str] | None:
        """The shape and the dtype's name, if the argument is one of them."""

    def plain(self, value: Any) -> Any:
        """Any other argument, as the function is to see it."""
        return value

    @abstractmethod
    def constant(self, array: Array) -> Any:
        """An ndarray that the function reads, as `run` takes it."""

    @abstractmethod
    def run(self, kernel: hl.Kernel, arguments: list[Any], shapes: list[Shape]) -> list[Any]:
        """A Kernel's results."""


class _Refusal(BaseException):
    """It passes through the function's own handlers."""


def _refuse(reason: str) -> NoReturn:
    journal = Journal()
    journal.note_handover(reason)
    raise _Refusal(f"{reason}\n{journal.explanation()[-1]}")


class _NoRunner(Runner):
    def run(self, groups: Any, rehearsal: Any) -> None:
        _refuse(MASK_REASON)  # Nothing else is computed without a flush.


class _WholeTrace(Trace):
    def __init__(self, options: Options) -> None:
        super().__init__(options._replace(min_bytes=1), None)
        self.runner = _NoRunner(options, None)
        self.pending[0] = Storage.dead()  # The hooks let steps by if nothing is pending.

    def is_clean(self) -> bool:
        """So that no loop is cut."""
        return True

    def _admit(self, value: Value) -> None:
        if self.steps > _MOST_STEPS:
            _refuse(f"it has over {_MOST_STEPS} steps")
        self.steps_at_flush = self.steps
        for node in value.parts:
            node.is_chained = False
        super()._admit(value)

    def result(self, value: Value, model: Array | None = None) -> Any:
        if value.shape:
            return super().result(value, model)
        return self.hold(np.empty((), value.dtype), value)

    def write(self, view: Array, value: Value, *, is_update: bool = False) -> Any:
        storage = self.pending.get(id(root_of(view)))
        if not storage or not storage.is_fresh:
            _refuse("it writes to an argument, or to an array on the host")
        return super().write(view, value, is_update=is_update)

    def flush(self, last: Any = None) -> None:
        _refuse(_CROSSING)

    def leave(self, reason: str) -> None:
        _refuse(reason or "NumPy would look at an array")


class _WholeHooks(Hooks):
    called = ""  # The name of the latest function.

    def _hand_over(self, what: Any, reason: str, values: list[Any]) -> None:
        _refuse(f"{what if type(what) is str else _name_of(what)}: {reason or 'it is not fused'}")

    def _is_number(self, value: Any) -> bool:
        return type(value) is np.ndarray and not value.ndim and self.trace.is_pending(value)

    def call(self, function: Any, /, *values: Any, **named: Any) -> Thunk:
        self.called = _name_of(function)
        return super().call(function, *values, **named)

    def _settle_settings(self, values: list[Any]) -> None:
        """A flush is an error here, so it is only for what can really be a shape or an axis."""
        if self.called not in _TAKING_ONLY_DATA:
            is_first_data = self.called != "indices" and any(
                getattr(v, "ndim", 0) for v in values[:1]
            )
            rest = values[1:] if is_first_data else values
            super()._settle_settings([each for each in rest if not _is_floats(each)])

    def begin_try(self) -> int:
        return self.trace.steps

    def end_try(self, steps: int) -> None:
        pass

    def in_place(self, name: str, a: Any, b: Any) -> Thunk:
        """A number is replaced, as a NumPy scalar would be."""
        if self._is_number(a):
            result = self.binary(name, a, b)
            return lambda: result
        return super().in_place(name, a, b)

    def item(self, container: Any, index: Any) -> Any:
        is_pending = type(container) is np.ndarray and self.trace.is_pending(container)
        if is_pending and is_basic(index) and type(container[index]) is not np.ndarray:
            parts = index if type(index) is tuple else (index,)
            return self._attempt("indexing", _element, container[(*parts, ...)])
        return super().item(container, index)

    def _elements(self, array: Array) -> Iterator[Any]:
        return (self.item(array, position) for position in range(len(array)))


def _is_floats(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind == "f"


def _element(trace: Trace, view: Array) -> Any:
    return trace.result(trace.read(view))


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """The same tuples, lists and dicts around new items."""
    if type(value) is dict:
        return {key: _mapped(change, each) for key, each in value.items()}
    if type(value) is list or isinstance(value, tuple):
        items = [_mapped(change, each) for each in value]
        return items if type(value) is list else getattr(value, "_make", tuple)(items)
    return change(value)


class _Call:
    def __init__(self, options: Options, foreign: Foreign) -> None:
        self.options, self.foreign = options, foreign
        self.trace = _WholeTrace(options)
        self.stand_ins: dict[int, Array] = {}  # By the id of the real array.
        self.originals: dict[int, Any] = {}  # By the id of the stand-in.
        self.results: dict[Shape, dict[int, Node]] = {}  # Each by the id of its pending array.

    def stand_in(self, value: Any) -> Any:
        description = self.foreign.describe(value)
        if description is None:
            return self.foreign.plain(value)
        if id(value) not in self.stand_ins:
            shape, dtype = description
            if dtype not in _REAL_DTYPES or not all(shape):
                raise _Refusal(f"an argument of {dtype}{[*shape]} is not fused")
            array = self.stand_ins[id(value)] = np.zeros(shape, dtype)
            self.originals[id(array)] = value
            op = graph.MEMORY if _is_floats(array) else _UNKNOWN
            self.trace._track(array, Node(op, (), shape, array.dtype, data=array)).is_fresh = False
        return self.stand_ins[id(value)]

    def note_result(self, value: Any) -> None:
        if type(value) is not np.ndarray:
            if not is_plain(value):  # It may hold arrays that would never be filled.
                raise _Refusal(f"it returns a {type(value).__name__}")
            return
        try:
            node = self.trace.read(value)
        except FlushNeeded:
            raise _Refusal(f"for a result, {_CROSSING}") from None
        except Unfusable as reason:
            raise _Refusal(f"for a result, {reason}") from None
        if not isinstance(node, Node):
            raise _Refusal("a result is complex")
        self.results.setdefault(value.shape, {})[id(value)] = node

    def argument(self, value: Any) -> Any:
        if type(value) is not np.ndarray:
            return value
        original = self.originals.get(id(root_of(value)))
        if original is None:
            return self.foreign.constant(value)
        return original if id(value) in self.originals else original.reshape(value.shape)

    def computed(self, shape: Shape, results: list[Node]) -> list[Any]:
        nodes = graph.in_order(results)
        for node in nodes:
            if node.op is graph.SELECTED:
                raise _Refusal(MASK_REASON)
            if node.op is _UNKNOWN:
                node.become(node.data)
        program, arguments = split(nodes, results, {})
        kernel = kernel_for(program, self.options.target, self.options.fast_math)
        return self.foreign.run(kernel, [*map(self.argument, arguments)], [shape] * len(results))

    def run(self, function: FusedFunction[..., Any], values: Any, named: Any) -> Any:
        if function._obstacle:
            raise _Refusal(function._obstacle)
        cell, trace = CellType(), self.trace
        cell.cell_contents = _WholeHooks(trace, functools.partial(function._entered, trace, cell))
        try:
            entered = function._entered(trace, cell, function.__wrapped__)
            if not entered:
                raise _Refusal("its source cannot be followed")
            returned = call_quietly(entered, *_mapped(self.stand_in, (values, named)))
        finally:
            del cell.cell_contents  # It refers to itself.
        _mapped(self.note_result, returned)
        made: dict[int, Any] = {}
        for shape, nodes in self.results.items():
            made |= zip(nodes, self.computed(shape, [*nodes.values()]), strict=True)
        return _mapped(lambda each: made.get(id(each), each), returned)


def call_whole(function: FusedFunction[..., Any], values: Any, named: Any, foreign: Foreign) -> Any:
    """What it returns, with foreign arrays for ndarrays. Those of one shape share a pipeline."""
    try:
        return _Call(function._options, foreign).run(function, values, named)
    except _Refusal as refusal:
        raise hl.HalideError(
            f"{function.__qualname__} must fuse whole to take these arrays, but {refusal}"
        ) from None
