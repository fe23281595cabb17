"""Calls a decorated function on arrays that NumPy cannot read, such as tensors or CUDA arrays.

Each is replaced by a *stand-in*: an ndarray of its shape that stays pending for the whole call. So
any step that would look at an element asks for a flush, and here that is an error. The graphs of
the results then become Kernels, in a Script that is run on the real arrays.

Whatever others could see, such as a `print` or a store to a global, asks for a flush too. So
recording a Script has no effects, whether it succeeds or not.

A number that is computed from a stand-in, such as `a.mean()` or `a[0]`, cannot be a NumPy scalar.
It is a pending array with no axes.
"""

from __future__ import annotations

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import CellType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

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
_ITERATORS = (itertools.product, np.ndindex)  # The hooks take their items with no flush.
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


class Refusal(BaseException):
    """It passes through the function's own handlers."""


def with_place(reason: str) -> str:
    """And beneath it the user's line that is being recorded."""
    journal = Journal()
    journal.note_handover(reason)
    return f"{reason}\n{journal.explanation()[-1]}"


def refuse(reason: str) -> NoReturn:
    """Ends the recording."""
    raise Refusal(with_place(reason))


class _NoRunner(Runner):
    def run(self, groups: Any, rehearsal: Any) -> None:
        refuse(MASK_REASON)  # Nothing else is computed without a flush.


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
            refuse(f"it has over {_MOST_STEPS} steps")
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
            refuse("it writes to an argument, or to an array on the host")
        return super().write(view, value, is_update=is_update)

    def flush(self, last: Any = None) -> None:
        refuse(_CROSSING)

    def leave(self, reason: str) -> None:
        refuse(reason or "NumPy would look at an array")


class WholeHooks(Hooks):
    """They refuse a step that the usual hooks would flush for."""

    called = ""  # The name of the latest function.

    def __init__(self, trace: Trace, enter: Callable[..., Any]) -> None:
        super().__init__(trace, enter)
        self.iterators: list[Any] = []  # Those that the function has made.

    def note_stand_in(self, array: Array) -> None:
        """Precedes the call."""

    def note_results(self, arrays: list[Array]) -> None:
        """Follows the call."""

    def _hand_over(self, what: Any, reason: str, values: list[Any]) -> None:
        refuse(f"{what if type(what) is str else _name_of(what)}: {reason or 'it is not fused'}")

    def _is_number(self, value: Any) -> bool:
        return type(value) is np.ndarray and not value.ndim and self.trace.is_pending(value)

    def call(self, function: Any, /, *values: Any, **named: Any) -> Thunk:
        self.called = _name_of(function)
        thunk = super().call(function, *values, **named)
        if any(function is each for each in _ITERATORS):
            self.iterators.append(iterator := thunk())
            return lambda: iterator
        return thunk

    def iterate(self, items: Any, depth: int) -> Iterable[Any]:
        if type(items) in _ITERATORS and items not in self.iterators:
            refuse("it uses up an iterator")
        return super().iterate(items, depth)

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


@dataclass
class _Given:
    """One of the foreign arguments, and another shape for it or None."""

    number: int
    shape: Shape | None


@dataclass
class _Made:
    """One of the results of a Script's Kernels."""

    number: int


class Script(NamedTuple):
    """All that a call does. Results of one shape share a Kernel."""

    calls: list[tuple[hl.Kernel, list[Any], list[Shape]]]
    returned: Any

    def run(self, foreign: Foreign, arrays: Sequence[Any]) -> Any:
        """It takes each foreign argument once, in the order of their first places in the call."""

        def argument(value: Any) -> Any:
            if type(value) is not _Given:
                return foreign.constant(value) if type(value) is np.ndarray else value
            array = arrays[value.number]
            return array if value.shape is None else array.reshape(value.shape)

        made: list[Any] = []
        for kernel, arguments, shapes in self.calls:
            made += foreign.run(kernel, [*map(argument, arguments)], shapes)
        return _mapped(lambda v: made[v.number] if type(v) is _Made else v, self.returned)


class Recording:
    """The making of one Script."""

    def __init__(self, function: FusedFunction[..., Any], foreign: Foreign) -> None:
        self.function, self.foreign = function, foreign
        self.trace, self.cell = _WholeTrace(function._options), CellType()
        self.enter = functools.partial(function._entered, self.trace, self.cell)
        self.arrays: list[Any] = []  # The foreign ones.
        self.stand_ins: dict[int, Array] = {}  # By the id of the foreign array.
        self.numbers: dict[int, int] = {}  # By the id of the stand-in.

    def _stand_in(self, value: Any) -> Any:
        description = self.foreign.describe(value)
        if description is None:
            return self.foreign.plain(value)
        if id(value) not in self.stand_ins:
            shape, dtype = description
            if dtype not in _REAL_DTYPES or not all(shape):
                raise Refusal(f"an argument of {dtype}{[*shape]} is not fused")
            array = self.stand_ins[id(value)] = np.zeros(shape, dtype)
            self.numbers[id(array)] = len(self.arrays)
            self.arrays.append(value)
            op = graph.MEMORY if _is_floats(array) else _UNKNOWN
            self.trace._track(array, Node(op, (), shape, array.dtype, data=array)).is_fresh = False
            self.cell.cell_contents.note_stand_in(array)
        return self.stand_ins[id(value)]

    def _node_of(self, result: Array) -> Node:
        try:
            node = self.trace.read(result)
        except FlushNeeded:
            raise Refusal(f"for a result, {_CROSSING}") from None
        except Unfusable as reason:
            raise Refusal(f"for a result, {reason}") from None
        if not isinstance(node, Node):
            raise Refusal("a result is complex")
        return node

    def _argument(self, value: Any) -> Any:
        number = self.numbers.get(id(root_of(value))) if type(value) is np.ndarray else None
        if number is None:
            return value
        return _Given(number, None if id(value) in self.numbers else value.shape)

    def _call_for(self, results: list[Node]) -> tuple[hl.Kernel, list[Any], list[Shape]]:
        nodes, options = graph.in_order(results), self.function._options
        for node in nodes:
            if node.op is graph.SELECTED:
                raise Refusal(MASK_REASON)
            if node.op is _UNKNOWN:
                node.become(node.data)
        program, arguments = split(nodes, results, {})
        kernel = kernel_for(program, options.target, options.fast_math)
        return kernel, [*map(self._argument, arguments)], [each.shape for each in results]

    def script(self, hooks: WholeHooks, values: Any, named: Any) -> Script:
        """Raises Refusal, or what the function raises. The hooks are for `trace` and `enter`."""
        if self.function._obstacle:
            raise Refusal(self.function._obstacle)
        self.cell.cell_contents = hooks
        try:
            entered = hooks.enter(self.function.__wrapped__)
            if not entered:
                raise Refusal("its source cannot be followed")
            returned = call_quietly(entered, *_mapped(self._stand_in, (values, named)))
        finally:
            del self.cell.cell_contents  # It refers to itself.
        results = _arrays_of(returned)
        hooks.note_results([*results.values()])
        groups: dict[Shape, dict[int, Node]] = {}
        for key, result in results.items():
            groups.setdefault(result.shape, {})[key] = self._node_of(result)
        made = {key: _Made(i) for i, key in enumerate(itertools.chain(*groups.values()))}
        calls = [self._call_for([*group.values()]) for group in groups.values()]
        return Script(calls, _mapped(lambda each: made.get(id(each), each), returned))


def _arrays_of(returned: Any) -> dict[int, Array]:
    """By their ids."""
    arrays = {}

    def note(value: Any) -> None:
        if type(value) is np.ndarray:
            arrays[id(value)] = value
        elif not is_plain(value):  # It may hold arrays that would never be filled.
            raise Refusal(f"it returns a {type(value).__name__}")

    _mapped(note, returned)
    return arrays


def call_whole(function: FusedFunction[..., Any], values: Any, named: Any, foreign: Foreign) -> Any:
    """What it returns, with foreign arrays for ndarrays."""
    recording = Recording(function, foreign)
    try:
        script = recording.script(WholeHooks(recording.trace, recording.enter), values, named)
    except Refusal as refusal:
        raise hl.HalideError(
            f"{function.__qualname__} must fuse whole to take these arrays, but {refusal}"
        ) from None
    return script.run(foreign, recording.arrays)
