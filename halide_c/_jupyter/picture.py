"""Pictures: any image as a PNG that a person can look at, with a caption that says how it maps."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.bfloat import widened

_LONGEST_SIDE = 1024  # A larger image is shown at every nth point.
_SHORTEST_SIDE = 256
_PAUSE_SECONDS = 2
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # By the number of channels.
_NOT_FINITE = (255, 0, 255)  # Magenta, which photographs seldom hold.


class Picture(NamedTuple):
    """Pixels of shape (h, w, c), and notes on what was left out or rescaled."""

    pixels: Array
    notes: list[str]

    def width_on_page(self) -> int:
        """A small picture is magnified, by a whole factor."""
        height, width, _ = self.pixels.shape
        return int(width * max(_SHORTEST_SIDE // max(width, height), 1))

    def png(self) -> bytes:
        """The file's bytes."""
        return _png_file(self.pixels, [b"IDAT" + _compressed(self.pixels)])


def _compressed(pixels: Array) -> bytes:
    rows = np.zeros((len(pixels), 1 + pixels[0].size), np.uint8)  # Each starts with its filter.
    rows[:, 1:] = pixels.reshape(len(pixels), -1)
    return zlib.compress(rows.tobytes(), 1)


def _png_file(pixels: Array, chunks: list[bytes]) -> bytes:
    """Each chunk is its type and then its data."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[channels], 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, *chunks, b"IEND")
    )


def animated_png(frames: Sequence[Array], seconds_each: float) -> bytes:
    """It loops, pausing on the last frame, which is also all that a still viewer shows."""
    height, width, _ = frames[0].shape
    chunks = [b"acTL" + struct.pack(">II", len(frames), 0), b"IDAT" + _compressed(frames[-1])]
    for number, frame in enumerate(frames):
        delay = round(1000 * (_PAUSE_SECONDS if frame is frames[-1] else seconds_each))
        control = struct.pack(">5I2H2B", 2 * number, width, height, 0, 0, delay, 1000, 0, 0)
        chunks += [
            b"fcTL" + control,
            b"fdAT" + struct.pack(">I", 2 * number + 1) + _compressed(frame),
        ]
    return _png_file(frames[0], chunks)


def _plane(view: Array, notes: list[str]) -> Array:
    """The part of a view, indexed [x, y, c...], that is shown, as (h, w, c)."""
    kept = 3 if view.ndim > 2 and view.shape[2] in _PNG_COLOUR_TYPES else 2
    if view.ndim > kept:
        notes.append("first slice")
    view = view[(slice(None),) * min(kept, view.ndim) + (0,) * (view.ndim - kept) + (...,)]
    view = view[(...,) + (np.newaxis,) * (3 - view.ndim)]
    step = -(-max(view.shape[:2]) // _LONGEST_SIDE)
    if step > 1:
        notes.append(f"one point in {step}")
    return view[::step, ::step].transpose(1, 0, 2)


def _levels(plane: Array, notes: list[str]) -> Array:
    """uint8 is shown as it is, and so are floats from 0 to 1. All else is stretched to fit."""
    if plane.dtype == np.uint8:
        return plane
    halves = plane.astype(np.float64) / 2  # So that the difference of any two is finite.
    is_finite = np.isfinite(halves)
    low, high = (f(halves[is_finite]) if is_finite.any() else 0.0 for f in (np.min, np.max))
    if plane.dtype.kind in "fb" and low >= 0 and high <= 0.5:
        low, high = 0.0, 0.5
    else:
        notes.append(f"black is {2 * low:.6g} and white is {2 * high:.6g}")
    scaled = (np.where(is_finite, halves, low) - low) / ((high - low) or 1)
    pixels: Array = np.rint(scaled * 255).astype(np.uint8)
    if not is_finite.all():
        notes.append("magenta is NaN or infinite")
        pixels = pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels
        pixels[~is_finite.all(axis=2)] = _NOT_FINITE
    return pixels


def _colours_and_alpha(plane: Array, notes: list[str]) -> Array:
    """Alpha has a scale of its own, on which 0 is clear and 1, or else the greatest, is opaque."""
    if plane.shape[2] != 4 or plane.dtype == np.uint8:
        return _levels(plane, notes)
    alpha = plane[..., 3].astype(np.float64)
    is_finite = np.isfinite(alpha)
    opaque = max(alpha[is_finite].max(initial=0), 1)
    alpha = np.where(np.isfinite(plane).all(axis=2), np.clip(alpha / opaque, 0, 1), 1)
    colours = _levels(np.where(is_finite[..., np.newaxis], plane[..., :3], plane[..., 3:]), notes)
    return np.dstack([colours, np.rint(alpha * 255).astype(np.uint8)])


def picture_of(view: Array) -> Picture:
    """An empty view gives one clear pixel."""
    if not view.size:
        return Picture(np.zeros((1, 1, 4), np.uint8), ["empty"])
    notes: list[str] = []
    with np.errstate(invalid="ignore"):  # A signalling NaN is only another pixel.
        return Picture(_colours_and_alpha(widened(_plane(view, notes)), notes), notes)
