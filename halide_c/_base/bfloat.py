"""bfloat16 in arrays. NumPy has no such type, so its bits are the one field of a record."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .arrays import Array

DTYPE = np.dtype([("bfloat16", np.uint16)])
_DIGITS, _LEAST_EXPONENT = 8, -133


def to_bits(number: float) -> int:
    """The nearest bfloat16, with ties to even."""
    if math.isfinite(number) and abs(number) < 2.0**128:
        unit = 2.0 ** max(math.frexp(number)[1] - _DIGITS, _LEAST_EXPONENT)
        number = math.copysign(round(number / unit) * unit, number)
    with np.errstate(over="ignore"):
        return int(np.float32(number).view(np.uint32)) >> 16


def from_bits(bits: int) -> float:
    """The value of a bfloat16."""
    return float(np.uint32(bits << 16).view(np.float32))


def array_from(numbers: Any, dtype: np.dtype[Any]) -> Array:
    """`np.asarray`, which would take a number for the bits of a bfloat16."""
    if dtype != DTYPE:
        return np.asarray(numbers, dtype)
    wide = np.asarray(numbers, np.float64)
    return np.array([*map(to_bits, wide.flat)], np.uint16).reshape(wide.shape).view(DTYPE)


def widened(array: Array) -> Array:
    """An array of bfloat16 as float32, which NumPy can compute with. Any other as it is."""
    if array.dtype != DTYPE:
        return array
    return np.asarray(array.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
