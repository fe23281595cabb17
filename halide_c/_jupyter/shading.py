"""Shading: the range of values that a picture spans, and the colour that each value gets."""

from __future__ import annotations

import importlib
import math
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array

_NOT_FINITE = (255, 0, 255)  # Magenta, which photographs seldom hold.
_GREY = np.arange(256, dtype=np.uint8)[:, np.newaxis]
_NEARLY_BLACK = 1 / 32

# Outliers are among the highest or lowest thousandth of the values, and are further beyond the
# others than twice those span.
_TAIL, _REACH = 1000, 2
_FEWEST_FOR_OUTLIERS = 16


class Style(NamedTuple):
    """What the user chose. None leaves it to the values."""

    colours: Array | None = None  # uint8, with a row for each level.
    vmin: float | None = None
    vmax: float | None = None


def _colour_table(cmap: Any) -> Array:
    if isinstance(cmap, str):
        if cmap in ("gray", "grey"):
            return _GREY
        try:
            cmap = importlib.import_module("matplotlib").colormaps.get_cmap(cmap)
        except ImportError as error:
            raise ImportError(
                f'Any colormap but "gray", such as {cmap!r}, needs matplotlib. Install it with: '
                "pip install matplotlib",
                name=error.name,
            ) from error
    table = np.asarray(cmap(np.linspace(0, 1, len(_GREY))) if callable(cmap) else cmap)
    is_table = table.ndim == 2 and len(table) and table.shape[1] in (3, 4)
    if is_table and table.dtype == np.uint8:
        return table[:, :3]
    if not (is_table and table.dtype.kind in "iuf" and ((table >= 0) & (table <= 1)).all()):
        raise ValueError(
            "cmap is a name, a matplotlib Colormap, or rows of red, green and blue from 0 to 1."
        )
    colours: Array = np.rint(table[:, :3] * 255).astype(np.uint8)
    return colours


def style_of(cmap: Any = None, vmin: float | None = None, vmax: float | None = None) -> Style:
    """From the arguments of `show` and `interact`."""
    limits = [float(each) for each in (vmin, vmax) if each is not None]
    if not all(map(math.isfinite, limits)) or limits != sorted(set(limits)):
        raise ValueError(f"vmin and vmax must be finite and in order, not {vmin} and {vmax}.")
    vmin, vmax = (None if each is None else float(each) for each in (vmin, vmax))
    return Style(None if cmap is None else _colour_table(cmap), vmin, vmax)


def _middle(values: Array) -> tuple[float, float]:
    """The range of all but the tails."""
    tail = -(-len(values) // _TAIL) if len(values) >= _FEWEST_FOR_OUTLIERS else 0
    low, high = np.partition(values, [tail, -1 - tail])[[tail, -1 - tail]]
    return float(low), float(high)


def _range_without_outliers(values: Array) -> tuple[float, float]:
    low, high = _middle(values)
    if low == high and (values != low).any():  # A flat background, so the rest is the subject.
        ends = (low, *_middle(values[values != low]))
        low, high = min(ends), max(ends)
    reach = _REACH * (high - low)
    kept = values[(values >= low - reach) & (values <= high + reach)]
    return float(kept.min()), float(kept.max())


def display_range(values: Array, style: Style, notes: list[str]) -> tuple[float, float]:
    """The values at the two ends of the scale.

    With no colormap, uint8 is shown as it is, and so are floats from 0 to 1.
    """
    is_plain = all(each is None for each in style)
    if is_plain and values.dtype == np.uint8:
        return 0, 255
    finite = values[np.isfinite(values)].astype(np.float64)
    low, high = _range_without_outliers(finite) if finite.size else (0, 0)
    is_fraction = values.dtype.kind in "fb" and low >= 0 and high <= 1
    if is_plain and is_fraction and not 0 < high < _NEARLY_BLACK:
        low, high = 0, 1
    else:
        low = low if style.vmax is None else min(low, style.vmax)
        low = low if style.vmin is None else style.vmin
        high = max(high, low) if style.vmax is None else style.vmax
        ends = "black is {} and white is {}" if style.colours is None else "colours span {} to {}"
        notes.append(ends.format(f"{low:.6g}", f"{high:.6g}"))
    if finite.size and finite.min() < low:
        notes.append(f"values go down to {finite.min():.6g}")
    if finite.size and finite.max() > high:
        notes.append(f"values go up to {finite.max():.6g}")
    return low, high


def shaded(values: Array, low: float, high: float, style: Style, notes: list[str]) -> Array:
    """uint8 pixels. The last axis is of channels, of which a colormap takes one."""
    is_finite = np.isfinite(values)
    halves = np.where(is_finite, values, 0).astype(np.float64) / 2  # So differences are finite.
    fractions = (halves.clip(low / 2, high / 2) - low / 2) / ((high / 2 - low / 2) or 1)
    if style.colours is None:
        pixels = np.rint(fractions * 255).astype(np.uint8)
    else:
        count = len(style.colours)
        pixels = style.colours[np.minimum((fractions[..., 0] * count).astype(np.intp), count - 1)]
    if not is_finite.all():
        notes.append("magenta is NaN or infinite")
        pixels = pixels.repeat(3, axis=-1) if pixels.shape[-1] == 1 else pixels
        pixels[~is_finite.all(axis=-1)] = _NOT_FINITE
    return np.asarray(pixels)
