"""PNG files, still and animated, from uint8 pixels of shape (h, w, c)."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence

import numpy as np

from .._base.arrays import Array

_PAUSE_SECONDS = 2
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # By the number of channels.


def _compressed(pixels: Array) -> bytes:
    rows = np.zeros((len(pixels), 1 + pixels[0].size), np.uint8)  # Each starts with its filter.
    rows[:, 1:] = pixels.reshape(len(pixels), -1)
    return zlib.compress(rows.tobytes(), 1)


def _png_file(pixels: Array, chunks: list[bytes]) -> bytes:
    """Each chunk is its type and then its data."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, *chunks, b"IEND")
    )


def still_png(pixels: Array) -> bytes:
    """The file's bytes."""
    return _png_file(pixels, [b"IDAT" + _compressed(pixels)])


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
