"""Means, minima and maxima over a window along one axis, in time that hardly depends on its length.

Nothing is subtracted, as it is in a running sum. So floats lose no accuracy, a NaN stays within its
own windows, and one definition serves all three.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import TypeAlias

import halide_c as hl

from ._images import Dtype, Image, Value, type_of
from ._plans import Plan, Window, step, stored

Combine: TypeAlias = Callable[[Value, Value], Value]  # `add` stands for a mean.
RADIX = 4
LONGEST_UNROLLED = 5
_LEAST_BLOCK = {add: 16, hl.min: 65, hl.max: 65}
_LEAST_LANES = 32  # Elements from one step of a scan to the next, for it to fill vectors.


def levels_for(size: int) -> int:
    """How many lengths of run fit in a window: its digits, in the radix."""
    return 1 + levels_for(size // RADIX) if size >= RADIX else 1


def runs_of(image: Image, levels: int, combine: Combine) -> list[Image]:
    """Element x of the k-th combines RADIX ** k elements from x on, as four of the one before."""
    runs = [image]
    for level in range(levels - 1):
        parts = [runs[-1].beside(i * RADIX**level) for i in range(RADIX)]
        runs.append(image.like("runs", reduce(combine, parts)))
    return runs


def _finished(total: Value, size: Value, combine: Combine, dtype: Dtype) -> Value:
    if combine is not add:
        return total
    if dtype.kind == "f":
        total = total if total.type().is_float() else hl.cast(type_of(dtype), total)
    size = hl.cast(total.type(), size)
    return total / size if total.type().is_float() else hl.div_round_to_zero(total, size)


@step
def _by_runs(image: Image, *, combine: Combine, within: Dtype, to: Dtype, levels: int) -> Value:
    """Covers the window with runs of 1, 4, 16... elements."""
    image, (size,) = image.converted(within), image.sizes
    if isinstance(size, int):
        parts = [image.beside(i) for i in range(size)]
    elif combine is add:  # Each digit of the size says how many runs of one length it takes.
        parts = []
        for level, runs in enumerate(runs_of(image, levels, add)):
            length = RADIX**level
            start, digit = size % length, size // length % RADIX
            for i in range(RADIX - 1):
                # Only the longest runs could reach past the window, and widen the halo.
                run = runs.beside(
                    start + length * (hl.min(i, digit - 1) if level == levels - 1 else i)
                )
                parts.append(hl.select(i < digit, run, hl.cast(run.type(), 0)))
    else:  # The longest runs will do, since they may overlap.
        runs, length = runs_of(image, levels, combine)[-1], RADIX ** (levels - 1)
        parts = [runs.beside(hl.min(i * length, size - length)) for i in range(RADIX)]
    return _finished(reduce(combine, parts), size, combine, to)


@step
def _by_blocks(image: Image, *, combine: Combine, within: Dtype, to: Dtype) -> Value:
    """Van Herk's method: cut into blocks of its size, a window is one's tail and the next's head.

    The result has a new first axis for the block, and the window's axis for the place in it.
    """
    image, (size,), (axis,) = image.converted(within), image.sizes, image.axes
    blocks = Image(None, [None, *image.extents], (0, axis + 1))
    (block, i), r = blocks.position, hl.RDom([(1, size - 1)])
    tail = blocks.like("tail", image.at(block * size + i))
    tail.update(
        combine(tail.at(block, size - r), tail.at(block, size - 1 - r)), block, size - 1 - r
    )
    head = blocks.like("head", image.at((block + 1) * size + i - 1))
    before = head.at(block, r - 1)
    before = hl.select(r > 1, before, hl.cast(before.type(), 0)) if combine is add else before
    head.update(combine(before, head.at(block, r.x)), block, r.x)
    total = hl.select(i > 0, combine(tail.here(), head.here()), tail.here())
    return _finished(total, size, combine, to)


@step
def _unblocked(blocks: Image, size: Value, *, axis: int) -> Value:
    blocks = blocks.along(0, axis + 1)
    _, index = blocks.position
    return blocks.at(index // size, index % size)


def slid(plan: Plan, window: Window, combine: Combine, within: Dtype, dtype: Dtype) -> Plan:
    """Combines what is in the window, in the dtype `within`."""
    (axis,), (size,), shape = window.axes, window.sizes, plan.shape
    settings = {"combine": combine, "within": within, "to": dtype, "dtype": dtype}
    is_wide = math.prod(shape[axis + 1 :]) >= _LEAST_LANES
    if size >= _LEAST_BLOCK[combine] and is_wide and not plan.is_lazy:
        blocked = (-(-shape[axis] // size), *shape[:axis], size, *shape[axis + 1 :])
        blocks = stored(_by_blocks(plan, window=window, shape=blocked, **settings))
        return _unblocked(blocks, size, shape=shape, axis=axis)
    window = window._replace(is_fixed=size <= LONGEST_UNROLLED)
    levels = levels_for(size if combine is add else size - 1)
    return _by_runs(plan, window=window, levels=levels, **settings)
