"""Minima, maxima, medians and other ranks of each element's neighbours."""

from __future__ import annotations

import importlib.util
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from . import _networks
from ._arguments import (
    LeftToSciPy,
    axes_of,
    covering,
    line_of,
    lines_of,
    per_axis,
    result_dtype,
)
from ._boxes import RADIX, Combine, levels_for, runs_of, window_pass
from ._calls import public, public_as
from ._images import Dtype, Image, Value, converted
from ._plans import Plan, Shape, Window, as_dtype, step, with_room_for

_MOST_UNROLLED = 9  # Elements of a footprint.
# Larger networks would take most of a second to compile. A box's is smaller, since it shares more.
_LARGEST_NETWORK, _LARGEST_BOX_NETWORK = 150, 256
_LONGEST_LINE = 128


# Minima and maxima.


@step
def _small_extreme(image: Image, *, places: Sequence[Shape], combine: Combine) -> Value:
    return reduce(combine, [image.beside(*offsets) for offsets in places])


@step
def _covered_extreme(image: Image, places: Image, *ends: Value, combine: Combine) -> Value:
    """`places` says where each run starts: the shortest first, and those of level k to ends[k]."""
    levels = runs_of(image.along(image.axes[-1]), len(ends), combine)
    levels = [runs.along(*image.axes) for runs in levels]
    best = image.like("best", levels[-1].listed(places, ends[-1] - 1))
    for runs, start, end in zip(levels, (0, *ends), ends, strict=False):
        r = hl.RDom([(start, end - start)])
        best.update(combine(best.here(), runs.listed(places, r.x)))
    return best.here()


@step
def _raised_extreme(
    image: Image, places: Image, heights: Image, count: Value, *, combine: Combine, given: Dtype
) -> Value:
    """As in SciPy, the first height is added in float64, and the rest in the image's own type."""
    r = hl.RDom([(1, count - 1)])
    best = image.like("best", hl.f64(image.listed(places, 0)) + heights.at(0))
    raised = image.listed(places, r.x) + converted(heights.at(r.x), given)
    best.update(combine(best.here(), hl.f64(raised)))
    return best.here()


def _cover(footprint: Array) -> tuple[Array, list[int]]:
    """Covers each stretch of a footprint's rows with the longest runs that fit in it."""
    edges = np.argwhere(np.diff(footprint, prepend=False, append=False)).tolist()
    by_level: list[list[Shape]] = [[] for _ in range(levels_for(footprint.shape[-1]))]
    for (*row, start), (*_, stop) in zip(edges[::2], edges[1::2], strict=True):
        level = levels_for(stop - start) - 1
        length = RADIX**level
        by_level[level] += [(*row, min(x, stop - length)) for x in range(start, stop, length)]
    while not by_level[-1]:
        by_level.pop()
    places = np.array([place for level in by_level for place in level], np.int32)
    return places, np.cumsum([*map(len, by_level)]).tolist()


def over_lines(plan: Plan, windows: Sequence[Window], combine: Combine, dtype: Dtype) -> Plan:
    """The extreme of a box, an axis at a time."""
    for window in windows:
        plan = with_room_for(window.cval, plan, window.mode, dtype)
        plan = window_pass(plan, window, combine, plan.dtype, dtype)
    return as_dtype(plan, dtype)


def over_footprint(
    plan: Plan, footprint: Array, window: Window, combine: Combine, dtype: Dtype
) -> Plan:
    """The extreme of the elements that a footprint has, of which there must be one."""
    if footprint.all():
        return over_lines(plan, window.lines(), combine, dtype)
    if np.count_nonzero(footprint) <= _MOST_UNROLLED:
        offsets = tuple(map(tuple, np.argwhere(footprint).tolist()))
        window = window._replace(is_fixed=True)
        return _small_extreme(plan, window=window, dtype=dtype, places=offsets, combine=combine)
    places, ends = _cover(footprint)
    return _covered_extreme(plan, places, *ends, window=window, dtype=dtype, combine=combine)


def as_footprint(values: Any) -> Array:
    """Bools whose bytes are 0 or 1."""
    return np.asarray(np.asarray(values) != 0)


def extreme(
    plan: Plan,
    combine: Combine,
    dtype: Dtype,
    size: Any,
    footprint: Any,
    structure: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
    is_flipped: bool = False,
) -> Plan:
    """Over a box or a footprint. A minimum subtracts a structure, and a maximum adds it."""
    axes = axes_of(axes, plan.ndim)
    if footprint is not None:
        footprint = as_footprint(footprint)
        if structure is None and not footprint.any():
            raise ValueError("All-zero footprint is not supported.")
        size = footprint.shape if footprint.all() else None
    elif size is None and structure is None:
        raise RuntimeError("No footprint was provided, and no size.")
    if structure is None and size is not None:
        lines = lines_of(axes, plan.ndim, size, origin, mode, cval)
        lines = [line.flipped() for line in lines] if is_flipped else lines
        return over_lines(plan, lines, combine, dtype)

    if footprint is None:
        footprint = np.ones(np.shape(structure), bool)
    window = covering(footprint, "footprint", axes, plan.ndim, origin, mode, cval)
    if is_flipped:
        footprint, window = np.flip(footprint), window.flipped()
    if structure is None:
        return over_footprint(plan, footprint, window, combine, dtype)
    structure = np.asarray(structure, np.float64)
    if structure.shape != footprint.shape or not footprint.any():
        raise RuntimeError(
            f"The structure array has shape {structure.shape}, and needs a footprint of that shape "
            "that is not all zero."
        )
    heights = (np.flip(structure) if is_flipped else structure)[footprint]
    heights = -heights if combine is hl.min else heights
    places = np.argwhere(footprint).astype(np.int32)
    settings = {"window": window, "dtype": dtype, "combine": combine, "given": plan.dtype}
    return _raised_extreme(plan, places, heights, len(heights), **settings)


def _extreme_filter1d(name: str, combine: Combine, summary: str) -> Callable[..., Any]:
    def filter1d(
        input: Any,
        size: int,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Any = 0.0,
        origin: int = 0,
    ) -> Any:
        window = line_of(axis, input.ndim, size, origin, mode, cval)
        return over_lines(input, [window], combine, result_dtype(output, input.dtype))

    return public_as(filter1d, name, summary)


def _extreme_filter(name: str, combine: Combine, summary: str) -> Callable[..., Any]:
    def filter(
        input: Any,
        size: Any = None,
        footprint: Any = None,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Any:
        dtype = result_dtype(output, input.dtype)
        return extreme(input, combine, dtype, size, footprint, None, mode, cval, origin, axes)

    return public_as(filter, name, summary)


minimum_filter1d = _extreme_filter1d(
    "minimum_filter1d", hl.min, "The least of `size` neighbours along one axis."
)
maximum_filter1d = _extreme_filter1d(
    "maximum_filter1d", hl.max, "The greatest of `size` neighbours along one axis."
)
minimum_filter = _extreme_filter(
    "minimum_filter", hl.min, "The least in a box or a footprint about each element."
)
maximum_filter = _extreme_filter(
    "maximum_filter", hl.max, "The greatest in a box or a footprint about each element."
)


# Other ranks.


@step
def _by_network(image: Image, *, footprint: bytes, rank: int) -> Value:
    return _networks.in_footprint(image, np.frombuffer(footprint, bool).reshape(image.sizes), rank)


def _ordered_bits(value: Value, like: hl.Type) -> Value:
    """Turns a number's bits into a signed integer that sorts as it does, or turns them back."""
    bits = hl.reinterpret(hl.Int(like.bits()), value)
    if like.is_float():
        return hl.select(bits < 0, bits ^ bits.type().max(), bits)
    return bits if like.is_int() else bits ^ bits.type().min()


@step
def _by_bits(image: Image, footprint: Image, rank: Value, *, is_box: bool) -> Value:
    """Finds the answer a bit at a time: a bit is set if at most `rank` neighbours are then less.

    The guess is what is known so far, with the bit on trial set. One row after the window's last,
    the count decides that bit and starts again.
    """
    given = image.here().type()
    keys = image.like("keys", _ordered_bits(image.here(), given))
    key, unsigned, counter = keys.here().type(), hl.UInt(given.bits()), footprint.func.type()
    rows, *others = image.sizes
    r = hl.RDom([(0, n) for n in (*reversed(others), rows + 1, given.bits())])
    trial, row, *rest = (r[i] for i in reversed(range(r.dimensions())))
    is_counting, place = row < rows, (hl.min(row, rows - 1), *rest)
    r.where(reduce(operator.and_, [is_counting | (each == 0) for each in rest], hl.Expr(True)))

    search = image.like("search", (hl.cast(key, 0), hl.cast(counter, 0)))
    guess, count = search.here()
    is_below = keys.beside(*place) < guess
    counted = hl.select(is_below, count + (1 if is_box else footprint.at(*place)), count)
    bit = hl.cast(unsigned, 1) << hl.cast(unsigned, given.bits() - 1 - trial)
    known = hl.select(count > hl.cast(counter, rank), guess - hl.cast(key, bit), guess)
    search.update(
        (
            hl.select(is_counting, hl.likely(guess), known + hl.cast(key, bit >> 1)),
            hl.select(is_counting, hl.likely(counted), hl.cast(counter, 0)),
        )
    )
    return hl.reinterpret(given, _ordered_bits(search.here()[0], given))


def _ranked(
    input: Any,
    choose: Callable[[int], int],
    size: Any,
    footprint: Any,
    output: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
) -> Any:
    """`choose` gives the rank, from the number of elements."""
    dtype, axes = result_dtype(output, input.dtype), axes_of(axes, input.ndim)
    if footprint is not None:
        footprint = as_footprint(footprint)
    elif size is not None:
        footprint = np.ones(per_axis(size, axes, "size"), bool)
    else:
        raise RuntimeError("No footprint was provided, and no size.")
    window = covering(footprint, "footprint", axes, input.ndim, origin, mode, cval)
    count = int(np.count_nonzero(footprint))
    rank = choose(count)
    if not -count <= rank < count:
        raise RuntimeError(f"The rank {rank} is not within the footprint's {count} elements.")
    rank %= count
    if rank in (0, count - 1):
        return over_footprint(input, footprint, window, hl.max if rank else hl.min, dtype)
    is_box = count == footprint.size
    is_long_line = is_box and input.ndim == 1 and _LONGEST_LINE < count <= input.shape[0]
    # SciPy's time grows as the logarithm of a line's window, so it wins on long ones. It is never
    # given an `output`, since it writes past the end of one whose dtype is narrower.
    if is_long_line and output is None and not input.is_local and importlib.util.find_spec("scipy"):
        raise LeftToSciPy
    largest = _LARGEST_BOX_NETWORK if is_box else _LARGEST_NETWORK
    if input.dtype.itemsize == 8:  # A search through 64 bits is slow enough to be worth the wait.
        largest *= 2
    if count <= largest:
        window, pattern = window._replace(is_fixed=True), footprint.tobytes()
        return _by_network(input, window=window, dtype=dtype, footprint=pattern, rank=rank)
    counts = footprint.astype(f"u{max(np.min_scalar_type(count).itemsize, input.dtype.itemsize)}")
    return _by_bits(input, counts, rank, window=window, dtype=dtype, is_box=is_box)


@public
def rank_filter(
    input: Any,
    rank: int,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The neighbour that would be at this index if they were sorted. -1 is the greatest."""
    rank = operator.index(rank)
    return _ranked(input, lambda _: rank, size, footprint, output, mode, cval, origin, axes)


@public
def median_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The middle one of each element's neighbours, or the greater of the middle two."""
    return _ranked(input, lambda n: n // 2, size, footprint, output, mode, cval, origin, axes)


@public
def percentile_filter(
    input: Any,
    percentile: float,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The neighbour that this percentage of them are below. A negative one counts from 100."""
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"Invalid percentile: it must be from -100 to 100, not {percentile}.")
    share = percentile + 100.0 if percentile < 0 else percentile

    def choose(count: int) -> int:
        return min(int(float(count) * share / 100.0), count - 1)

    return _ranked(input, choose, size, footprint, output, mode, cval, origin, axes)
