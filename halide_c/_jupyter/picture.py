"""Pictures: any image as slices that a person can look at, with notes that say how it maps."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.bfloat import widened
from .shading import Style, display_range, shaded

# A notebook keeps its pictures, so a large image is shown at every nth point, and every nth slice.
_LONGEST_SIDE, _MOST_SLICES, _MOST_POINTS = 1024, 64, 1 << 22
_SHORTEST_SIDE = 256


class Picture(NamedTuple):
    """Pixels of shape (n, h, w, c), and notes on what was left out or rescaled."""

    slices: Array
    places: range  # Where each slice lies along the volume's last dimension.
    notes: list[str]

    def width_on_page(self) -> int:
        """A small picture is magnified, by a whole factor."""
        _, height, width, _ = self.slices.shape
        return int(width * max(_SHORTEST_SIDE // max(width, height), 1))


def _has_channels(view: Array, style: Style) -> bool:
    """A colormap is for single values, so with one, colour channels are slices."""
    counts = (1, 3, 4) if style.colours is None else (1,)
    return view.ndim > 2 and view.shape[2] in counts


def slice_dimension(view: Array, style: Style) -> int:
    """The one that a slider moves along, if the view has so many."""
    return 3 if _has_channels(view, style) else 2


def as_stack(view: Array, style: Style) -> Array:
    """A view that is indexed [x, y, ...], as (n, h, w, c). It drops any further dimensions."""
    view = view[(..., *[np.newaxis] * (2 - view.ndim))]
    if not _has_channels(view, style):
        view = view[:, :, np.newaxis]
    while view.ndim > 4:
        view = view[..., 0]
    view = view[..., np.newaxis] if view.ndim == 3 else view
    return view.transpose(3, 1, 0, 2)


def _thinned(stack: Array, notes: list[str]) -> Array:
    _, height, width, _ = stack.shape
    step = math.ceil(max(height, width) / _LONGEST_SIDE)
    while stack[:, ::step, ::step].size > _MOST_POINTS:
        step += 1
    if step > 1:
        notes.append(f"one point in {step}")
    return widened(stack[:, ::step, ::step])


def _with_alpha(stack: Array, low: float, high: float, style: Style, notes: list[str]) -> Array:
    """Alpha has a scale of its own, on which 0 is clear and 1, or else the greatest, is opaque."""
    colours, alpha = stack[..., :3], stack[..., 3:]
    if stack.dtype != np.uint8:
        is_finite = np.isfinite(alpha)
        colours = np.where(is_finite, colours, alpha)
        opaque = max(float(alpha[is_finite].max(initial=0)), 1)
        fractions = np.clip(alpha.astype(np.float64) / opaque, 0, 1)
        is_number = np.isfinite(colours).all(axis=-1, keepdims=True)
        alpha = np.rint(np.where(is_number, fractions, 1) * 255).astype(np.uint8)
    return np.concatenate([shaded(colours, low, high, style, notes), alpha], axis=-1)


def picture_of(view: Array, style: Style, place: int | None = None) -> Picture:
    """Slices through it, or else the one at `place`, all on the scale of the whole.

    An empty view gives one clear pixel.
    """
    if not view.size:
        return Picture(np.zeros((1, 1, 1, 4), np.uint8), range(1), ["empty"])
    stack, notes = as_stack(view, style), list[str]()
    if stack.size < view.size:
        notes.append("first slice of each further dimension")
    places = range(0, len(stack), math.ceil(len(stack) / _MOST_SLICES))
    shown = sample = _thinned(stack[:: places.step], notes if place is None else [])
    if place is not None:
        place = min(place, len(stack) - 1)
        places = range(place, place + 1)
        shown = _thinned(stack[place : place + 1], notes)
    elif places.step > 1:
        notes.append(f"one slice in {places.step}")
    # A signalling NaN is only another pixel, and the reach of an outlier may be infinite.
    with np.errstate(invalid="ignore", over="ignore"):
        low, high = display_range(sample[..., :3], style, notes)
        shade = _with_alpha if shown.shape[-1] == 4 else shaded
        return Picture(shade(shown, low, high, style, notes), places, notes)
