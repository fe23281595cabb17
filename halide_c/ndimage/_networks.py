"""Selection by networks of minima and maxima, which have no branches and so fill whole vectors.

Neighbouring windows overlap, and so can share work. Each column of a box is sorted once, for all
the windows that it is in. Sorted columns are merged in twos, fours and so on, and those too are
shared. The compiler drops the comparisons that the wanted rank does not depend on.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from ._images import Image, Value


def merged(a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
    """Batcher's merge of two sorted lists: of their even items, their odd items, then pairs."""
    if not a or not b:
        return [*a, *b]
    if len(a) == len(b) == 1:
        return [hl.min(a[0], b[0]), hl.max(a[0], b[0])]
    (first, *evens), odds = merged(a[::2], b[::2]), merged(a[1::2], b[1::2])
    count = min(len(evens), len(odds))
    pairs = [item for i in range(count) for item in merged([odds[i]], [evens[i]])]
    return [first, *pairs, *evens[count:], *odds[count:]]


def merged_all(lists: Sequence[Sequence[Value]]) -> list[Value]:
    """Merges any number of sorted lists."""
    half = len(lists) // 2
    return merged(merged_all(lists[:half]), merged_all(lists[half:])) if half else [*lists[0]]


def selected(lists: Sequence[Sequence[Value]], rank: int) -> Value:
    """The item of this rank among sorted lists.

    The lowest rank + 1 are the first few of one half and the first few of the other. The item is
    the greatest of them, and any other way to take that many has a greatest that is no less.
    """
    if len(lists) == 1:
        return lists[0][rank]
    a, b = merged_all(lists[: len(lists) // 2]), merged_all(lists[len(lists) // 2 :])
    takes = range(max(0, rank + 1 - len(b)), min(len(a), rank + 1) + 1)
    lasts = [[*a[:i][-1:], *b[: rank + 1 - i][-1:]] for i in takes]
    return reduce(hl.min, [reduce(hl.max, pair) for pair in lasts])


def in_footprint(image: Image, footprint: Array, rank: int) -> Value:
    """The item of this rank in the window. A column is a slice across its last long axis."""
    axis = max(i for i, size in enumerate(footprint.shape) if size > 1)
    slices = np.split(footprint, footprint.shape[axis], axis)
    columns = [tuple(map(tuple, np.argwhere(each).tolist())) for each in slices]

    def items(group: Image, x: int) -> list[Value]:
        values = group.beside(*(x * (i == axis) for i in range(footprint.ndim)))
        return values if isinstance(values, list) else [values]

    @cache
    def sorted_group(column: tuple[tuple[int, ...], ...], width: int) -> Image:
        if width == 1:
            return image.like("column", merged_all([[image.beside(*at)] for at in column]))
        half = sorted_group(column, width // 2)
        return image.like("columns", merged(items(half, 0), items(half, width // 2)))

    # A group pays only if the window has room for two of it.
    lists, x = [], 0
    while x < len(columns):
        width = 1
        while 4 * width <= len(columns) and columns[x : x + 2 * width] == [columns[x]] * 2 * width:
            width *= 2
        if columns[x]:
            lists.append(items(sorted_group(columns[x], width), x))
        x += width
    return selected(lists, rank)
