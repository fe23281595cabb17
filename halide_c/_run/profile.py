"""Profiles: each Func's time, memory and recomputation, from runs on a target with `Profile`."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._base import deferred
from .._native import Executable
from .graph import labels_of, nodes_of, where_computed
from .running import shapes_of

__all__ = ["FuncProfile", "Profile"]

_SECONDS = 0.2  # Long enough for a thousand samples.


class FuncProfile(NamedTuple):
    """One row of a Profile.

    `computed` says where: "output", "root", "at blur.y" or "at each use". `seconds` is its share of
    one run, without its producers', and `threads` how many were at work on average meanwhile.
    `bytes` sums each thread's largest allocation, and is 0 for an output. `points` counts those
    computed in one run, and `recomputation` divides that by the points in the box that holds them.
    Both are 0 for a Func that begins as `undef`.
    """

    name: str
    computed: str
    seconds: float
    threads: float
    bytes: int
    points: int
    recomputation: float


def _quantity(value: float, units: tuple[str, ...], step: int) -> str:
    scale = 0
    while value >= 999.5 and scale < len(units) - 1:
        value, scale = value / step, scale + 1
    return f"{value:.3g} {units[scale]}"


def duration_text(seconds: float) -> str:
    """Three figures, and a unit."""
    return _quantity(seconds * 1e9, ("ns", "µs", "ms", "s"), 1000)


class Profile(Mapping[str, FuncProfile]):
    """What `Kernel.profile` measured: a FuncProfile for each Func's name, producers first.

    It prints as a table, and Jupyter adds a chart. `seconds` is the mean time of the `runs` that
    were measured. `merged` names the Funcs that have no row, because they are inlined, or computed
    within a vector or on a device: they count as part of their consumers.
    """

    __slots__ = ("_rows", "merged", "runs", "seconds")

    def __init__(self, rows: list[FuncProfile], merged: list[str], seconds: float, runs: int, /):
        self._rows = {row.name: row for row in rows}
        self.merged, self.seconds, self.runs = tuple(merged), seconds, runs

    def __getitem__(self, name: str) -> FuncProfile:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def _cells(self) -> Sequence[tuple[str, ...]]:
        """The table's heading, and then its rows."""
        return [("Func", "Computed", "Time", "Share", "Threads", "Memory", "Recomputation")] + [
            (
                row.name,
                row.computed,
                duration_text(row.seconds) if row.seconds else "-",
                f"{row.seconds / self.seconds:.0%}",
                f"{row.threads:.1f}" if row.threads else "-",
                _quantity(row.bytes, ("B", "KiB", "MiB", "GiB"), 1024) if row.bytes else "-",
                f"{row.recomputation:,.2f}x" if row.points else "-",
            )
            for row in self.values()
        ]

    def _summary(self) -> str:
        runs = f", the mean of {self.runs:,} runs" if self.runs > 1 else ""
        merged = f" Counted in their consumers: {', '.join(self.merged)}." if self.merged else ""
        return f"{duration_text(self.seconds)}{runs}.{merged}"

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.ljust] * 2 + [str.rjust] * (len(widths) - 2)
        lines = (
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
            for row in cells
        )
        return "\n".join([*lines, self._summary()])

    def _repr_html_(self) -> str:
        return deferred.display.profile_html(self)


def _measure(executable: Executable, values: list[Any], seconds: float) -> Profile:
    """Runs it once, and then again until the time is up."""
    runs, elapsed = 0, 0.0

    def work() -> None:
        nonlocal runs, elapsed
        start = time.perf_counter()
        while not runs or elapsed < seconds:
            executable.run(values)
            runs, elapsed = runs + 1, time.perf_counter() - start

    counts, nodes = _native.take_profile(executable, work), nodes_of(executable)
    labels = labels_of(nodes, executable.slots)
    total, rows, merged = sum(count[0] for count in counts), [], []
    for node, label, count in zip(nodes, labels, counts, strict=True):
        samples, threads, points, distinct, size = count
        if not (distinct or samples):
            merged.append(label)
            continue
        spent = elapsed / runs * samples / total if samples else 0.0
        where, points = where_computed(node, nodes, labels), points // runs
        threads = threads / samples if samples else 0.0
        rows.append(
            FuncProfile(label, where, spent, threads, size, points, points / (distinct or 1))
        )
    return Profile(rows, merged, elapsed / runs, runs)


def profile_runs(executable: Executable, values: list[Any]) -> Profile:
    """Leaves out the first run, which compiles, and finds memory and caches cold."""
    _measure(executable, values, 0)
    return _measure(executable, values, _SECONDS)


def report_run(executable: Executable, values: list[Any]) -> None:
    """What any other run does on a target with `Profile`."""
    executable.prepare(shapes_of(executable.slots, values), True)
    print(_measure(executable, values, 0))
