"""The pending arrays of one call, and the reads and writes that NumPy's functions are made of.

Three rules keep memory right.

- A graph reads memory as it was when the graph was recorded, so every real write flushes first.
- After a flush nothing is pending. A step that needs one midway raises FlushNeeded and restarts.
- A write to memory that is not pending is done at once. So a time loop runs the same few pipelines
  at each step. Only `+=` and its kind wait, since more of them tend to follow.
"""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._native import call_with_pool
from . import graph
from .float_errors import is_trapping
from .graph import Dtype, Value
from .jobs import Job, Runner, grouped
from .pipelines import Options
from .replay import Rehearsal
from .report import Journal
from .signals import SignalsHeld
from .storage import FlushNeeded, Storage, Temporary, parts_in
from .views import Array, Shape, root_of

DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfdFD"))
_MOST_STEPS = 300  # In one graph, wherever that falls.

Handler = TypeVar("Handler", bound=Callable[..., Any])
HANDLERS: dict[Any, Callable[..., Any]] = {}


class Unfusable(Exception):
    """Says why NumPy must do a step. Nothing has been changed."""


class TooSmall(Unfusable):
    """The step reads no pending array and writes to none, and NumPy is quicker at its size."""


class Deferred(partial[Any]):
    """The rest of a step, to be called once its arguments have been let go of."""


def fuses(*functions: Any) -> Callable[[Handler], Handler]:
    """Registers `handler(trace, *arguments)` for these functions, or for ndarray's methods by name.

    It is given only arrays, numbers and other plain values. If it raises anything, including for
    arguments that it does not take, the function itself is called, and raises what it should.
    """

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys([f if type(f) is str else id(f) for f in functions], handler))
        return handler

    return register


class Trace:
    """The state of one call."""

    def __init__(self, options: Options, journal: Journal | None) -> None:
        self.min_bytes, self.journal = options.min_bytes, journal
        self.runner = Runner(options, journal)
        self.pending: dict[int, Storage] = {}  # By the id of the array, which a death removes.
        self.steps = self.steps_at_flush = 0
        self.chains = 0  # How often a step has needed a flush before it could be recorded.
        self.kept: dict[str, Array] = {}
        self.rehearsal: Rehearsal | None = None

    def rehearse(self, rehearsal: Rehearsal, names: Sequence[str]) -> None:
        """From now on every array counts as pending, and something always is."""
        self.rehearsal, self.steps_at_flush, self.pending[0] = rehearsal, self.steps, Storage.dead()
        rehearsal.note_reads(names)

    def stop_rehearsing(self) -> None:
        """If it is midway, something has happened that a Recipe could not repeat."""
        if self.rehearsal:
            self.rehearsal = None
            del self.pending[0]

    def is_clean(self) -> bool:
        """Whether a flush would do nothing."""
        return len(self.pending) == bool(self.rehearsal)

    def is_pending(self, array: Array) -> bool:
        """Whether its memory may be out of date, or may not be looked at for a rehearsal's sake."""
        return bool(self.pending) and (self.rehearsal is not None or self._is_stale(root_of(array)))

    def _is_stale(self, root: Array) -> bool:
        if root.base is None:
            return id(root) in self.pending
        # Memory that came through the buffer protocol could be any older array's.
        return not all(storage.is_fresh for storage in [*self.pending.values()])

    def require_large(self, size: int, *arrays: Any) -> None:
        """Raises unless a step on so many bytes is worth recording, or must be."""
        if size < self.min_bytes:
            for each in arrays:
                if type(each) is np.ndarray and self.is_pending(each):
                    return
            raise TooSmall

    def settled(self, array: Array) -> Array:
        """An array that a handler is about to look at."""
        if self.is_pending(array):
            raise FlushNeeded
        return array

    def read(self, array: Array) -> Any:
        """Its value now."""
        if type(array) is not np.ndarray or not array.size:
            raise Unfusable("an operand is empty, or is not an ndarray")
        if array.dtype not in DTYPES:
            raise Unfusable(f"arrays of {array.dtype} are not fused")
        if self.pending:
            root = root_of(array)
            if storage := self.pending.get(id(root)):
                # NumPy is quicker with a border than a pipeline of its own is to compile.
                if array.nbytes < self.min_bytes and 4 * array.size < root.size:
                    raise FlushNeeded
                return storage.read(array, root)
            if root.base is not None or not array.ndim:
                self.settled(array)
        return graph.memory(array)

    def _admit(self, value: Value) -> None:
        if not self.pending:
            self.steps_at_flush = self.steps
            if is_trapping():
                raise Unfusable("np.errstate asks for floating-point errors")
        for extent in value.shape:
            if not 0 < extent <= graph.LARGEST_EXTENT:
                raise Unfusable("an axis is empty, or too long")
        if value.is_chained or self.steps - self.steps_at_flush > _MOST_STEPS:
            raise FlushNeeded
        self.steps += 1
        if self.journal:
            self.journal.name_nodes(value.parts)

    def _track(self, array: Array, value: Value) -> Storage:
        reference = weakref.ref(array, partial(self.pending.pop, id(array)))
        storage = self.pending[id(array)] = Storage(reference, value)
        return storage

    def temporary(self, value: Value) -> Temporary:
        """A result for the next operator alone, which must forget it or `realize` it."""
        self._admit(value)
        temporary = Temporary(value)
        self.pending[id(temporary)] = temporary
        return temporary

    def realize(self, operand: Any) -> Any:
        """An operand as it would be in NumPy."""
        if type(operand) is not Temporary:
            return operand
        if self.pending.pop(id(operand), None):
            self._track(operand.array(), operand.base)
        return operand.array()

    def allocate(self, shape: Shape, dtype: Dtype, model: Array | None = None) -> Array:
        """Untouched memory, with its axes in the order of a model of the same rank, or else C's."""
        if model is None:
            return call_with_pool(np.empty, shape, dtype)
        return call_with_pool(np.empty_like, model, dtype, "K", False, shape)

    def hold(self, array: Array, value: Value, *, is_there: bool = False) -> Array:
        """Makes a new array pending. `is_there` says that the memory will do for the value."""
        if array.dtype not in DTYPES:
            raise Unfusable(f"arrays of {array.dtype} are not fused")
        self._admit(value)
        self._track(array, value).holds_base = is_there
        return array

    def result(self, value: Value, model: Array | None = None) -> Any:
        """What a function returns. A NumPy scalar cannot be filled in later, so is computed now."""
        if value.shape:
            return self.hold(self.allocate(value.shape, value.dtype, model), value)
        self._admit(value)
        memory = np.empty((), value.dtype)
        return Deferred(lambda: self._write_now(memory, value, True)[()])

    def write(self, view: Array, value: Value, *, is_update: bool = False) -> Any:
        """Gives a view a value of its own shape and dtype. Returns it, or a Deferred that does."""
        if not view.flags.writeable or view.dtype not in DTYPES:
            raise Unfusable("the array is read-only, or its dtype is not fused")
        root = root_of(view)
        storage = self.pending.get(id(root))
        if not storage and self._is_stale(root):
            raise FlushNeeded
        self._admit(value)
        if storage:
            storage.write(view, root, value)
            return view
        is_owner = type(root) is np.ndarray and root.base is None and root.flags.forc
        if is_update and is_owner and root.ndim:
            storage = self._track(root, graph.memory(root))
            storage.is_fresh, storage.holds_base = False, True
            try:
                storage.write(view, root, value)
                return view
            except FlushNeeded:
                del self.pending[id(root)]
        return Deferred(self._write_now, view, value, False)

    def _write_now(self, view: Array, value: Value, is_fresh: bool) -> Array:
        self.flush([Job(node, memory, is_fresh) for node, memory in parts_in(view, value)])
        return view

    def flush(self, last: list[Job] | None = None) -> None:
        """Computes every pending array, and then any other jobs."""
        with SignalsHeld():
            storages, jobs = [*self.pending.values()], list[tuple[int, Job]]()
            for storage in storages:
                if (root := storage.array()) is not None:
                    jobs += storage.jobs(root)
            self.pending.clear()
            if self.rehearsal:
                self.pending[0], self.steps_at_flush = Storage.dead(), self.steps
            jobs.sort(key=operator.itemgetter(0))
            groups = grouped([job for _, job in jobs] + (last or []))
            del jobs
            try:
                self.runner.run(groups, self.rehearsal)
            finally:
                if groups:
                    self._keep_pending(storages, groups)
        if self.rehearsal and self.rehearsal.is_spoiled:
            self.stop_rehearsing()

    def _keep_pending(self, storages: list[Storage], groups: list[list[Job]]) -> None:
        """Memory has run out. Whoever needs a new array that is not finished tries again."""
        self.stop_rehearsing()
        unfinished = {id(root_of(job.memory)) for group in groups for job in group if job.is_fresh}
        for storage in storages:
            if type(storage) is Storage and id(root := storage.array()) in unfinished:
                self.pending[id(root)] = storage

    def leave(self, reason: str) -> None:
        """Flushes, because code is about to run that we cannot see into."""
        self.stop_rehearsing()
        if self.pending:
            for storage in [*self.pending.values()]:
                # That code may take the address of an array, and count on a variable to keep it.
                if storage.last_name and (root := storage.array()) is not None:
                    self.kept[storage.last_name] = root
            self.flush()
            if self.journal and reason:
                self.journal.note_handover(reason)


def byte_count(shape: Shape, dtype: Dtype) -> int:
    """The size of such an array."""
    return math.prod(shape) * dtype.itemsize
