"""What one call fused and what it left to NumPy, for `explain`, `source` and `profile`."""

from __future__ import annotations

import itertools
import linecache
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import halide_c as hl

from .graph import Node, in_order
from .views import Array


class Explanation(str):
    """Text that a prompt shows as it is."""

    def __repr__(self) -> str:
        return str(self)


class Pipeline(NamedTuple):
    """A Kernel, and its first run."""

    kernel: hl.Kernel
    places: list[str]
    arguments: list[Any]
    outputs: list[Array]


class Journal:
    """Steps that recur are counted, and listed once."""

    def __init__(self) -> None:
        self.events: Counter[hl.Kernel | tuple[str, str]] = Counter()
        self.pipelines: dict[hl.Kernel, Pipeline] = {}
        self.refusals: list[Exception] = []
        self._lines: dict[str, str] = {}

    def _place(self) -> str:
        frame: FrameType | None = sys._getframe()
        while frame and str(frame.f_globals.get("__name__")).startswith(("halide_c.", "numpy.")):
            frame = frame.f_back
        assert frame
        filename, line = frame.f_code.co_filename, frame.f_lineno
        place = f"{Path(filename).name}:{line}"
        self._lines[place] = linecache.getline(filename, line).strip()
        return place

    def name_nodes(self, results: Sequence[Node]) -> None:
        """Gives the user's line to those that have none."""
        place = self._place()
        for node in in_order(results):
            node.place = node.place or place

    def note_handover(self, reason: str, place: str = "") -> None:
        """NumPy or Python is about to do a step."""
        self.events[place or self._place(), reason] += 1

    def note_refusal(self, refusal: Exception) -> None:
        """NumPy is about to do what the compiler would not."""
        self.refusals.append(refusal)
        self.note_handover(f"the compiler refused the pipeline: {refusal}")

    def note_pipeline(
        self, kernel: hl.Kernel, nodes: list[Node], arguments: list[Any], outputs: list[Array]
    ) -> None:
        """A Kernel has run."""
        steps = sorted((node for node in nodes if node.operands), key=lambda node: node.serial)
        places = [*dict.fromkeys(node.place for node in steps if node.place)]
        self.pipelines.setdefault(kernel, Pipeline(kernel, places, arguments, outputs))
        self.events[kernel] += 1

    def note_replay(self, functions: Sequence[Any]) -> None:
        """These have run again, and some are Kernels."""
        self.events.update(each for each in functions if isinstance(each, hl.Kernel))

    def explanation(self) -> list[str]:
        """Lines of text."""
        lines, numbers = [], itertools.count(1)
        for event, count in self.events.items():
            times = f", {count} times" if count > 1 else ""
            if isinstance(event, tuple):
                places = [event[0]]
                lines.append(f"NumPy took over{times}: {event[1]}")
            else:
                _, places, _, outputs = self.pipelines[event]
                results = ", ".join(f"{each.dtype}{list(each.shape)}" for each in outputs)
                lines.append(f"Pipeline {next(numbers)}{times}: {results}")
            lines += [f"    {place}  {self._lines[place]}" for place in places]
        return lines

    def profile(self) -> hl.Profile:
        """The pipelines' profiles as one, each counted as often as it ran."""
        rows, merged, seconds, runs = [], [], 0.0, []
        for number, (kernel, _, arguments, outputs) in enumerate(self.pipelines.values(), 1):
            profile = kernel.profile(*arguments, out=tuple(each.copy("K") for each in outputs))
            count, prefix = self.events[kernel], f"{number}: " * (len(self.pipelines) > 1)
            for row in profile.values():
                scaled = row._replace(seconds=row.seconds * count, points=row.points * count)
                rows.append(scaled._replace(name=prefix + row.name))
            merged += [prefix + name for name in profile.merged]
            seconds += profile.seconds * count
            runs.append(profile.runs)
        return hl.Profile(rows, merged, seconds, min(runs))
