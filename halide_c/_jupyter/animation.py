"""Animating a schedule: a traced run's stores, replayed on a grid for each Func."""

from __future__ import annotations

import contextlib
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from html import escape
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array
from .._run.graph import name_shortener
from .display import caption, image_source
from .png import animated_png

# Of the first tuple element alone, since the others are stored with it.
_STORE = re.compile(r"^Store (.*)\.0\(([-\d, <>]*)\) = ", re.MULTILINE)
_LONGEST_TRACE = 1 << 22  # In characters: over a hundred thousand stores.
_MOST_FRAMES, _LONGEST_SIDE, _PANEL, _GAP = 192, 256, 200, 16
_SECONDS = 12

# Not yet stored; stored in this frame; stored once; stored more than once.
_COLOURS = np.array(
    [(128, 128, 128, 56), (255, 149, 0, 255), (43, 138, 226, 255), (148, 68, 214, 255)], np.uint8
)
_KEY = "Orange is being stored, blue has been stored once, and purple more than once."


class Store(NamedTuple):
    """One point of one Func."""

    func: str
    point: tuple[int, ...]


class _Trace(io.StringIO):
    def write(self, text: str) -> int:
        if self.tell() > _LONGEST_TRACE:
            raise ValueError("There are too many points to animate. Use smaller sizes and images.")
        return super().write(text)


def _points_in(text: str) -> Iterable[tuple[int, ...]]:
    """One point is written "3, 1", and a vector's are written "<2, 3>, <1, 1>"."""
    parts = [map(int, part.strip("<>").split(",")) for part in re.findall(r"<.*?>|-?\d+", text)]
    return zip(*parts, strict=True) if parts else [()]


def stores_of(run: Callable[[], object]) -> list[Store]:
    """What a run on a target with `TraceStores` stored, in order."""
    with contextlib.redirect_stdout(_Trace()) as trace:
        run()
    events = _STORE.findall(trace.getvalue())
    return [Store(func, point) for func, text in events for point in _points_in(text)]


class _Panel:
    """The states of one Func's points, seen along its first two dimensions."""

    def __init__(self, points: list[tuple[int, ...]]) -> None:
        places = np.array([(*point, 0, 0)[:2] for point in points])
        self.corner, self.extents = places.min(axis=0), np.ptp(places, axis=0) + 1
        if self.extents.max() > _LONGEST_SIDE:
            raise ValueError(
                f"A stage spans {self.extents.tolist()} points, and at most {_LONGEST_SIDE} to a "
                "side can be animated. Use smaller sizes and images."
            )
        self.states = np.zeros(self.extents[::-1], np.uint8)

    def index(self, point: tuple[int, ...]) -> tuple[int, int]:
        x, y = (*point, 0, 0)[:2] - self.corner
        return y, x

    def pixels(self, cell: int, width: int, height: int) -> Array:
        """Each point is a square, with a clear line between it and the next."""
        squares = _COLOURS[self.states].repeat(cell, axis=0).repeat(cell, axis=1)
        if cell > 3:
            squares[cell - 1 :: cell] = squares[:, cell - 1 :: cell] = 0
        return np.pad(squares, [(0, height - len(squares)), (0, width - squares.shape[1]), (0, 0)])


def _replay(stores: list[Store], panels: dict[str, _Panel]) -> Iterator[None]:
    """Yields once for each frame. Each has a power of two of stores, to keep vectors whole."""
    step = 1 << ((len(stores) - 1) // _MOST_FRAMES).bit_length()
    counts: Counter[Store] = Counter()
    settled: dict[tuple[str, tuple[int, int]], int] = {}
    for first in range(0, len(stores), step):
        places = [(func, panels[func].index(point)) for func, point in stores[first : first + step]]
        for store, place in zip(stores[first : first + step], places, strict=True):
            counts[store] += 1
            settled[place] = max(settled.get(place, 0), 2 if counts[store] == 1 else 3)
            panels[store.func].states[place[1]] = 1
        yield
        for func, index in places:
            panels[func].states[index] = settled[func, index]
    yield


def order_html(stores: list[Store]) -> str:
    """One animation, with a panel for each Func in the order of their first stores."""
    points: dict[str, list[tuple[int, ...]]] = {}
    for func, point in stores:
        points.setdefault(func, []).append(point)
    if not points:
        return caption("Nothing was stored.")
    panels = {func: _Panel(each) for func, each in points.items()}
    cell = int(np.clip(_PANEL // max(panel.extents.max() for panel in panels.values()), 1, 16))
    width, height = np.max([panel.extents for panel in panels.values()], axis=0) * cell
    width = max(width, _PANEL // 2) + _GAP
    frames = [
        np.hstack([panel.pixels(cell, width, height) for panel in panels.values()])
        for _ in _replay(stores, panels)
    ]
    short = name_shortener(points)
    labels = "".join(
        f'<div style="flex:0 1 {width}px;overflow:hidden">'
        f"{escape(short(func))}: {len(each):,} stores</div>"
        for func, each in points.items()
    )
    source = image_source(animated_png(frames, min(_SECONDS / len(frames), 0.25)))
    return (
        f'<div style="display:flex;font-size:90%">{labels}</div>'
        f'<img src="{source}" alt="The order of stores" style="max-width:100%">{caption(_KEY)}'
    )
