"""Sums, minima and maxima over a long window along one axis, from runs of 1, 4, 16... elements.

Each run is four of the last, so a window of 200 takes four passes over the data, and a window of
3 takes one. Nothing is subtracted, so a float sum is accurate and a NaN stays within its windows.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import TypeAlias

import halide_c as hl

from ._images import Image, Value

Combine: TypeAlias = Callable[[Value, Value], Value]
RADIX = 4


def levels_for(size: int) -> int:
    """How many lengths of run a window needs: its digits, in the radix."""
    return 1 + levels_for(size // RADIX) if size >= RADIX else 1


def runs_of(image: Image, levels: int, combine: Combine) -> list[Image]:
    """Element x of the k-th combines the RADIX ** k elements from x on."""
    runs = [image]
    for level in range(levels - 1):
        parts = [runs[-1].beside(i * RADIX**level) for i in range(RADIX)]
        runs.append(image.like("runs", reduce(combine, parts)))
    return runs


def window_sum(image: Image, levels: int) -> Value:
    """Each digit of the window's size says how many runs of one length it takes."""
    (size,), terms = image.sizes, []
    if isinstance(size, int):
        return reduce(add, map(image.beside, range(size)))
    for level, runs in enumerate(runs_of(image, levels, add)):
        length = RADIX**level
        start, digit = size % length, size // length % RADIX
        for i in range(RADIX - 1):
            run = runs.beside(hl.min(start + i * length, size - length))
            terms.append(hl.select(i < digit, run, hl.cast(run.type(), 0)))
    return reduce(add, terms)


def window_extreme(image: Image, levels: int, combine: Combine) -> Value:
    """The longest runs that fit cover the window, and it does no harm that they overlap."""
    (size,) = image.sizes
    if isinstance(size, int):
        return reduce(combine, map(image.beside, range(size)))
    runs, length = runs_of(image, levels, combine)[-1], RADIX ** (levels - 1)
    return reduce(combine, [runs.beside(hl.min(i * length, size - length)) for i in range(RADIX)])
