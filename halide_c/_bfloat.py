"""bfloat16 in arrays. NumPy has no such type, so its bits are the one field of a record."""

from __future__ import annotations

import math

import numpy as np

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
