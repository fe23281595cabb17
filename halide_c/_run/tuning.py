"""Tuning: timing other automatic schedules than the cost model's first choice.

The scheduler has *knobs*, small integers that bias its choices. The search is a hill climb. It
first steps each knob for the whole pipeline, for as long as that is faster. Then it turns a few at
random, most often for one Func alone. It ends when time is up, or when that finds nothing new.
"""

from __future__ import annotations

import contextlib
import math
import random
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
from .running import Slot, array_of, new_buffer, shapes_of, warn

if TYPE_CHECKING:
    from .kernel import Kernel

# A turn of each knob for all Funcs; then a Func, a knob and a turn for each that is one Func's own.
Knobs: TypeAlias = tuple[int, ...]

_KNOB_COUNT, _FURTHEST_TURN, _MOST_OWN_TURNS, _OWN_KNOBS = _native.knob_limits()
_PATIENCE = 200  # Random turns in a row that give no new schedule.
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
        knobs = kernel._settings.knobs or ()
        self.knobs: Knobs = knobs + (0,) * (_KNOB_COUNT - len(knobs))
        self.seen = {_native.scheduled_encoding(kernel._executable, self.shapes)}
        self.gain = 1.0
        self.checked = list(map(_on_host, kernel._slots, arguments))
        given = [result.copy() for result in self.results()]
        kernel._executable.run(self.checked)
        self.expected = [result.copy() for result in self.results()]
        # Each check starts from wrong answers, unless the pipeline reads what its outputs held.
        self.starts = [widened(expected) == 0 for expected in self.expected]
        if not self.gives_expected(kernel):
            self.starts = given
        # A candidate is not begun unless there is time for the longest so far.
        self.longest = _elapsed(kernel, arguments)

    def results(self) -> list[Any]:
        outputs = self.checked[len(self.original._settings.defaults) :]
        return [np.asarray(array_of(output)) for output in outputs]

    def share_spent(self) -> float:
        return (time.perf_counter() - self.start) / self.seconds

    def has_time(self) -> bool:
        return self.share_spent() + self.longest / self.seconds < 1

    def gives_expected(self, candidate: Kernel) -> bool:
        for result, start in zip(self.results(), self.starts, strict=True):
            np.copyto(result, start, casting="unsafe")
        candidate._executable.run(self.checked)
        is_exact = not self.original._settings.resolved_target().has_feature(TargetFeature.FastMath)
        pairs = zip(self.results(), self.expected, strict=True)
        return all(_agree(result, expected, is_exact) for result, expected in pairs)

    def is_right(self, candidate: Kernel) -> bool:
        """A schedule may be too large, for memory or a device, but not give another result."""
        try:
            if self.gives_expected(candidate):
                return True
        except (HalideError, MemoryError):
            return False
        if not self.original._settings.resolved_target().has_feature(TargetFeature.FastMath):
            warn(
                f"Tuning passed over a schedule for {self.original!r} that gave another result. "
                "Unless the pipeline has a race or is not pure, that is a fault in halide_c."
            )
        return False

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
        while abs(knobs[which] + step) <= _FURTHEST_TURN and self.has_time():
            knobs[which] += step
            wins = self.try_knobs(tuple(knobs))
            show(self)
            if wins is False:
                break
            has_won |= bool(wins)
        return has_won

    def varied(self, chance: random.Random) -> Knobs:
        """The best knobs so far, with one to three more turns."""
        common, own = list(self.knobs[:_KNOB_COUNT]), self.knobs[_KNOB_COUNT:]
        for _ in range(chance.randint(1, 3)):
            turn = chance.choice([-_FURTHEST_TURN, -2, -1, -1, 1, 1, 2, _FURTHEST_TURN])
            if chance.random() < 0.25:
                common[chance.randrange(_KNOB_COUNT)] = turn
            else:
                # Scheduling may add Funcs.
                func = chance.randrange(2 * _native.count_funcs(self.original._executable))
                own += (func, chance.choice(_OWN_KNOBS), turn)
        return (*common, *own[-3 * _MOST_OWN_TURNS :])

    def run(self, show: Callable[[_Search], None]) -> None:
        self.try_knobs(self.knobs)
        for which in range(_KNOB_COUNT):
            if not self.step_knob(which, 1, show):
                self.step_knob(which, -1, show)
        chance, repeats = random.Random(0), 0
        while self.has_time() and repeats < _PATIENCE:
            repeats = repeats + 1 if self.try_knobs(self.varied(chance)) is None else 0
            show(self)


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
    key = (kernel._executable, search.shapes, kernel._settings.keeps_directives)
    remembered, searched_for = _native.tuned_knobs(*key, None)
    with _progress_bar(progress) as show, contextlib.suppress(KeyboardInterrupt):
        if searched_for:
            search.try_knobs(remembered)
        if searched_for < seconds:
            search.run(show)
            _native.tuned_knobs(*key, search.knobs, seconds)
        show(search)
    for result, expected in zip(search.results(), search.expected, strict=True):
        np.copyto(result, expected)
    return kernel._with_knobs(kernel._settings.knobs) if search.best is kernel else search.best
