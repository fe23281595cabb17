"""Tuning: timing automatic schedules that the cost model rates nearly as well as its first choice.

The scheduler has a few *knobs*, small integers that bias its choices. The search is a hill climb:
it steps one knob at a time, and goes on for as long as that is faster. When no step is, it tries
pairs of steps. It ends when none of those is faster either, or time is up.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _native
from .._base.bfloat import widened
from .._base.target_enums import TargetFeature
from .._data.buffer import Buffer
from .._native import HalideError
from .running import Slot, array_of, new_buffer, shapes_of

if TYPE_CHECKING:
    from .kernel import Kernel

Knobs: TypeAlias = tuple[int, ...]

# As in csrc/autosched/plan.h.
_KNOB_COUNT, _LARGEST_KNOB = 6, 3
_WINNING_RATIO = 0.97  # A candidate must take at most this much of the best's time, twice running.
_TIMING_SECONDS, _FEWEST_ROUNDS = 0.03, 3
_BAR_WIDTH = 30


def _is_on_device(value: Any) -> bool:
    return isinstance(value, Buffer) and value.has_device_allocation()


def _on_host(slot: Slot, value: Any) -> Any:
    """For an output on a device, one like it that can be read and written here."""
    is_replaced = slot.is_output and _is_on_device(value)
    return new_buffer(slot, value._region(), value._axes) if is_replaced else value


def _elapsed(kernel: Kernel, arguments: Sequence[Any]) -> float:
    start = time.perf_counter()
    kernel._executable.run(arguments)
    if _is_on_device(arguments[-1]):
        arguments[-1].device_sync()
    return time.perf_counter() - start


def _agree(actual: Any, expected: Any, is_exact: bool) -> bool:
    """Under fast_math, schedules round differently, so allow 1/256 of the largest value."""
    actual, expected = widened(actual), widened(expected)
    if is_exact or expected.dtype.kind == "b" or expected.size == 0:
        return bool(np.array_equal(actual, expected, equal_nan=expected.dtype.kind == "f"))
    scale = np.abs(expected[np.isfinite(expected)], dtype=np.float64).max(initial=0)
    tolerance = scale / 256 + (expected.dtype.kind != "f")
    return bool(np.allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True))


class _Search:
    def __init__(self, kernel: Kernel, arguments: list[Any], seconds: float) -> None:
        self.start, self.seconds = time.perf_counter(), seconds
        self.original = self.best = kernel
        self.arguments, self.shapes = arguments, shapes_of(kernel._slots, arguments)
        self.knobs: Knobs = kernel._settings.knobs or (0,) * _KNOB_COUNT
        self.seen = {_native.scheduled_encoding(kernel._executable, self.shapes)}
        self.gain = 1.0
        # A candidate is not begun unless there is time for the longest so far.
        self.longest = _elapsed(kernel, arguments)
        self.checked = list(map(_on_host, kernel._slots, arguments))
        kernel._executable.run(self.checked)
        self.expected = [result.copy() for result in self.results()]

    def results(self) -> list[Any]:
        outputs = self.checked[len(self.original._settings.defaults) :]
        return [np.asarray(array_of(output)) for output in outputs]

    def share_spent(self) -> float:
        return (time.perf_counter() - self.start) / self.seconds

    def has_time(self) -> bool:
        return self.share_spent() + self.longest / self.seconds < 1

    def is_right(self, candidate: Kernel) -> bool:
        # So that the last candidate's answer cannot pass for this one's.
        for result, expected in zip(self.results(), self.expected, strict=True):
            np.copyto(result, widened(expected) == 0, casting="unsafe")
        try:
            candidate._executable.run(self.checked)
        except (HalideError, MemoryError):
            return False
        is_exact = not self.original._settings.resolved_target().has_feature(TargetFeature.FastMath)
        pairs = zip(self.results(), self.expected, strict=True)
        return all(_agree(result, expected, is_exact) for result, expected in pairs)

    def relative_time(self, candidate: Kernel) -> float:
        """The candidate's best time over the best's, from runs that alternate."""
        ours = theirs = math.inf
        end, rounds = time.perf_counter() + _TIMING_SECONDS, 0
        while rounds < _FEWEST_ROUNDS or time.perf_counter() < end:
            theirs = min(theirs, _elapsed(self.best, self.arguments))
            ours = min(ours, _elapsed(candidate, self.arguments))
            rounds += 1
            if ours > 2 * theirs:
                break
        return ours / theirs

    def try_knobs(self, knobs: Knobs) -> bool | None:
        """Whether they beat the best so far. None if their schedule is one that has been tried."""
        begun, candidate = time.perf_counter(), self.original._with_knobs(knobs)
        encoding = _native.scheduled_encoding(candidate._executable, self.shapes)
        if encoding in self.seen:
            return None
        self.seen.add(encoding)
        ratio = self.relative_time(candidate) if self.is_right(candidate) else math.inf
        if ratio < _WINNING_RATIO:
            ratio = max(ratio, self.relative_time(candidate))
        if ratio < _WINNING_RATIO:
            self.best, self.knobs, self.gain = candidate, knobs, self.gain / ratio
        self.longest = max(self.longest, time.perf_counter() - begun)
        return ratio < _WINNING_RATIO

    def step_knob(self, which: int, step: int, show: Callable[[_Search], None]) -> bool:
        """Steps one knob until that is slower. Returns whether any step was faster."""
        knobs, has_won = list(self.knobs), False
        while abs(knobs[which] + step) <= _LARGEST_KNOB and self.has_time():
            knobs[which] += step
            wins = self.try_knobs(tuple(knobs))
            show(self)
            if wins is False:
                break
            has_won |= bool(wins)
        return has_won

    def try_pairs(self, show: Callable[[_Search], None]) -> bool:
        """Tries two steps at once, until a pair is faster."""
        steps = itertools.product(range(_KNOB_COUNT), (1, -1))
        for (first, a), (second, b) in itertools.combinations_with_replacement(steps, 2):
            knobs = list(self.knobs)
            knobs[first] += a
            knobs[second] += b
            if max(map(abs, knobs)) <= _LARGEST_KNOB and self.has_time():
                wins = self.try_knobs(tuple(knobs))
                show(self)
                if wins:
                    return True
        return False

    def run(self, show: Callable[[_Search], None]) -> None:
        self.try_knobs(self.knobs)
        while self.has_time():
            wins = [
                self.step_knob(i, 1, show) or self.step_knob(i, -1, show)
                for i in range(_KNOB_COUNT)
            ]
            if not any(wins) and not self.try_pairs(show):
                return


@contextlib.contextmanager
def _progress_bar(is_wanted: bool | None) -> Iterator[Callable[[_Search], None]]:
    if is_wanted is None:
        is_wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    def show(search: _Search) -> None:
        if is_wanted:
            bar = "#" * round(min(search.share_spent(), 1) * _BAR_WIDTH)
            status = f"{len(search.seen)} schedules, {search.gain:.2f}x"
            print(f"\rTuning [{bar:.<{_BAR_WIDTH}}] {status}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if is_wanted:
            print(file=sys.stderr)


def tuned(kernel: Kernel, arguments: list[Any], seconds: float, progress: bool | None) -> Kernel:
    """The fastest Kernel found for a value for each slot. The outputs are left right."""
    search = _Search(kernel, arguments, seconds)
    remembered = _native.tuned_knobs(kernel._executable, search.shapes, None)
    with _progress_bar(progress) as show, contextlib.suppress(KeyboardInterrupt):
        if remembered is not None:
            search.try_knobs(remembered)
        else:
            search.run(show)
            _native.tuned_knobs(kernel._executable, search.shapes, search.knobs)
        show(search)
    for result, expected in zip(search.results(), search.expected, strict=True):
        np.copyto(result, expected)
    return kernel._with_knobs(kernel._settings.knobs) if search.best is kernel else search.best
