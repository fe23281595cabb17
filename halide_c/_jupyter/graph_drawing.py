"""Drawing a pipeline as SVG: boxes in rows, each below all that it reads."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from statistics import fmean
from typing import NamedTuple

ACCENT = "#2b8ae2"  # Distinct from white and from black.

# In pixels.
_LETTER, _HEIGHT, _GAP, _ROW = 7.3, 38, 18, 64


class Box(NamedTuple):
    """One image or Func. Its sources come before it."""

    name: str
    detail: str
    tooltip: str
    sources: list[int]
    is_stored: bool = True


def _width(box: Box) -> float:
    return max(len(box.name), 0.85 * len(box.detail)) * _LETTER + 16


def _place(boxes: Sequence[Box]) -> list[tuple[float, float]]:
    """The middle of each box's top edge. Within a row, boxes are in the order of their sources."""
    depths: list[int] = []
    for box in boxes:
        depths.append(1 + max((depths[source] for source in box.sources), default=-1))
    places = [(0.0, 0.0)] * len(boxes)
    for depth in range(max(depths) + 1):
        row = [i for i in range(len(boxes)) if depths[i] == depth]
        row.sort(key=lambda i: fmean([places[source][0] for source in boxes[i].sources] or [0]))
        left = -(sum(_width(boxes[i]) + _GAP for i in row) - _GAP) / 2
        for i in row:
            places[i] = (left + _width(boxes[i]) / 2, depth * _ROW)
            left += _width(boxes[i]) + _GAP
    return places


def _arrow(start: tuple[float, float], end: tuple[float, float], lane: float) -> str:
    """One that skips rows goes round them, out at `lane`."""
    (x0, y0), (x1, y1) = (start[0], start[1] + _HEIGHT), end
    turn = (_ROW - _HEIGHT) / 2
    path = f"M{x0:.0f} {y0:.0f} "
    if y1 - y0 > _ROW:
        path += f"C{x0:.0f} {y0 + turn} {lane:.0f} {y0} {lane:.0f} {y0 + 2 * turn} "
        path += f"V{y1 - 2 * turn} "
        x0, y0 = lane, y1 - 2 * turn
    path += f"C{x0:.0f} {y0 + turn} {x1:.0f} {y1 - 1.5 * turn} {x1:.0f} {y1 - 1} m-3 -5 l3 5 l3 -5"
    return f'<path d="{path}" fill="none" stroke="currentColor" stroke-opacity=".55"/>'


def _shape(box: Box, x: float, y: float) -> str:
    paint = f'fill="{ACCENT}" fill-opacity=".15" stroke="{ACCENT}"'
    if not box.is_stored:
        paint = 'fill="none" stroke="currentColor" stroke-opacity=".55" stroke-dasharray="3"'
    return (
        f'<g><title>{escape(box.tooltip)}</title><rect x="{x - _width(box) / 2:.0f}" y="{y}" '
        f'width="{_width(box):.0f}" height="{_HEIGHT}" rx="5" {paint}/>'
        f'<text x="{x:.0f}" y="{y + 16}" font-size="12">{escape(box.name)}</text>'
        f'<text x="{x:.0f}" y="{y + 30}" font-size="10" opacity=".75">{escape(box.detail)}</text>'
        "</g>"
    )


def draw_graph(boxes: Sequence[Box]) -> str:
    """Funcs that have no memory of their own are dashed."""
    places = _place(boxes)
    edges = [(abs(x) + _width(box) / 2, y) for box, (x, y) in zip(boxes, places, strict=True)]
    reach, arrows = max(edge for edge, _ in edges), []
    for box, end in zip(boxes, places, strict=True):
        for start in (places[source] for source in box.sources):
            passed = [edge for edge, y in edges if start[1] < y < end[1]]
            lane = max(passed, default=0) + 6 + 4 * min(len(passed), 12)
            reach = max(reach, lane)
            arrows.append(_arrow(start, end, lane if start[0] + end[0] >= 0 else -lane))
    width, height = 2 * round(reach + 2), max(y for _, y in places) + _HEIGHT + 4
    shapes = (_shape(box, *place) for box, place in zip(boxes, places, strict=True))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-width // 2} -2 {width} {height}" fill="currentColor" font-family="monospace" '
        f'text-anchor="middle">{"".join(arrows)}{"".join(shapes)}</svg>'
    )
