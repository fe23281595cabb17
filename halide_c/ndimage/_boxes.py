"""Means, minima and maxima over a window along one axis, in time that hardly depends on its length.

Short windows are made of runs of 1, 4, 16... elements, at a few operations for each length of run.
Long ones use van Herk's method, which takes three operations whatever their length. It cuts the
axis into blocks as long as the window, so that every window is one's tail and the next one's head:

    | a b c d | e f g h |        the window at c is (c + d) + (e + f)

Nothing is subtracted, as it is in a running sum. So a large value or a NaN affects only its own
windows, and one definition serves all three filters.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import TypeAlias

import numpy as np

import halide_c as hl

from ._images import Dtype, Image, Value, type_of
from ._plans import Plan, Window, step, stored

Combine: TypeAlias = Callable[[Value, Value], Value]  # `add` stands for a mean.
RADIX = 4
LONGEST_UNROLLED = 5
_LEAST_LINES = 32  # A scan is vectorized across lines, so it needs this many.
# About where van Herk's method overtakes runs. That is later along a row, where it must transpose.
_LEAST_SIZE_ACROSS_ROWS = {add: 8, hl.min: 65, hl.max: 65}
_LEAST_SIZE_IN_FLOAT32 = 64  # Scans add in float64, or their errors would grow with the size.
_LEAST_BYTES_ALONG_ROWS = 1024


# The definitions.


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


def _identity(combine: Combine, dtype: Dtype) -> Value:
    kind = type_of(dtype)
    return hl.cast(kind, 0) if combine is add else kind.max() if combine is hl.min else kind.min()


def _finished(total: Value, size: Value, combine: Combine, dtype: Dtype) -> Value:
    """Turns a sum into a mean."""
    if combine is not add:
        return total
    if dtype.kind == "f" and not total.type().is_float():
        total = hl.cast(type_of(dtype), total)
    size = hl.cast(total.type(), size)
    return total / size if total.type().is_float() else hl.div_round_to_zero(total, size)


@step
def _extreme_by_runs(image: Image, *, combine: Combine, levels: int) -> Value:
    """The longest runs will do, since they may overlap."""
    (size,) = image.sizes
    if isinstance(size, int):
        return reduce(combine, map(image.beside, range(size)))
    runs, length = runs_of(image, levels, combine)[-1], RADIX ** (levels - 1)
    return reduce(combine, [runs.beside(hl.min(i * length, size - length)) for i in range(RADIX)])


@step
def _mean_by_runs(image: Image, *, within: Dtype, to: Dtype, levels: int) -> Value:
    """Each digit of the size says how many runs of one length it takes.

    Sums in float32 shrink at each level by as much as they grow, so that they cannot overflow.
    """
    image, (size,) = image.converted(within), image.sizes
    shrink = 1 / RADIX if within == np.float32 else 1
    if isinstance(size, int):
        parts = [image.beside(i) * shrink**levels for i in range(size)]
        return _finished(reduce(add, parts), size * shrink**levels, add, to)
    total = zero = _identity(add, within)
    run = image.here()
    for level in range(levels):
        length, runs, total = RADIX**level, image.like("runs", run * shrink), total * shrink
        start, digit = size % length, size // length % RADIX
        for i in range(RADIX - 1):
            # Only the longest runs could reach past the window, and widen the halo.
            index = hl.min(i, digit - 1) if level == levels - 1 else i
            total += hl.select(i < digit, runs.beside(start + length * index), zero)
        run = reduce(add, [runs.beside(i * length) for i in range(RADIX)])
    return _finished(total, size * shrink**levels, add, to)


@step
def _by_scans(image: Image, *, combine: Combine, within: Dtype, to: Dtype) -> Value:
    """Van Herk's method, by scans of the whole axis that start afresh at each block."""
    image, (size,), (axis,) = image.converted(within), image.sizes, image.axes
    extent, empty = image.extents[axis], _identity(combine, within)
    tail, head = (image.like(name, hl.undef(empty.type())) for name in ("tail", "head"))

    end = (extent + size - 1) // size * size
    x = end - 1 - hl.RDom([(0, end)]).x
    tail.update(empty, end)
    tail.update(combine(image.at(x), hl.select((x + 1) % size == 0, empty, tail.at(x + 1))), x)

    x = hl.RDom([(0, extent)]).x
    head.update(empty, -1)
    head.update(hl.select(x % size == 0, empty, combine(head.at(x - 1), image.at(x + size - 1))), x)
    return _finished(combine(tail.here(), head.here()), size, combine, to)


@step
def _by_blocks(image: Image, *, combine: Combine, within: Dtype, to: Dtype) -> Value:
    """The same with a new first axis for the block, so that a block's scans stay in the cache."""
    image, (size,), (axis,) = image.converted(within), image.sizes, image.axes
    blocks, empty = image.blank([None, *image.extents], (0, axis + 1)), _identity(combine, within)
    tail, head = (blocks.like(name, hl.undef(empty.type())) for name in ("tail", "head"))
    block, _ = blocks.position

    i = size - 1 - hl.RDom([(0, size)]).x
    tail.update(empty, block, size)
    tail.update(combine(image.at(block * size + i), tail.at(block, i + 1)), block, i)

    i = hl.RDom([(1, size - 1)]).x
    head.update(empty, block, 0)
    head.update(combine(head.at(block, i - 1), image.at((block + 1) * size + i - 1)), block, i)
    return _finished(combine(tail.here(), head.here()), size, combine, to)


@step
def _unblocked(blocks: Image, size: Value, *, axis: int) -> Value:
    blocks = blocks.along(0, axis + 1)
    _, index = blocks.position
    return blocks.at(index // size, index % size)


# Choosing among them.


def window_pass(plan: Plan, window: Window, combine: Combine, within: Dtype, dtype: Dtype) -> Plan:
    """Combines what is in a window along one axis, in the dtype `within` or a wider one."""
    (axis,), (size,), shape = window.axes, window.sizes, plan.shape
    before, after = shape[:axis], shape[axis + 1 :]
    is_across_rows = math.prod(after) >= _LEAST_LINES
    is_float32_mean = combine is add and within == np.float32
    if is_across_rows and is_float32_mean:
        is_long = size >= _LEAST_SIZE_IN_FLOAT32
    elif is_across_rows:
        is_long = size >= _LEAST_SIZE_ACROSS_ROWS[combine]
    else:
        is_long = size * within.itemsize >= _LEAST_BYTES_ALONG_ROWS

    if not is_long or plan.is_local or math.prod(before + after) < _LEAST_LINES:
        window = window._replace(is_fixed=size <= LONGEST_UNROLLED)
        if combine is add:
            form = {"within": within, "to": dtype, "levels": levels_for(size)}
            return _mean_by_runs(plan, window=window, dtype=dtype, **form)
        levels = levels_for(size - 1)
        return _extreme_by_runs(plan, window=window, dtype=dtype, combine=combine, levels=levels)
    within = np.dtype(np.float64) if is_float32_mean else within
    settings = {"combine": combine, "within": within, "to": dtype, "dtype": dtype}
    if not is_across_rows:
        return _by_scans(plan, window=window, **settings)
    blocked = (-(-shape[axis] // size), *before, size, *after)
    blocks = stored(_by_blocks(plan, window=window, shape=blocked, **settings))
    return _unblocked(blocks, size, shape=shape, axis=axis)
