"""Weighted sums of neighbours, and the arithmetic that each needs.

As in SciPy, a separable filter is a pass along each axis, and each pass is rounded to the result's
dtype. Rounding to an integer truncates, which makes the last bit of a sum matter. So those sums are
exact, or else are in float64 and add their terms in the order that gives SciPy's bits.

Sums in float32 stand in for SciPy's in float64. So that they cannot overflow on the way, their
weights are divided by a power of two, the *scale*, which the total is multiplied by. So that their
rounding errors do not grow with their length, they are added in short batches.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from ._arguments import line_of
from ._boxes import LONGEST_UNROLLED
from ._images import Dtype, Image, Value
from ._plans import Plan, Window, step, with_room_for

_INT16, _INT32, _FLOAT32, _FLOAT64 = map(np.dtype, "hifd")
_LARGEST_UNROLLED = 27  # Weights in a box.
_RADII = (range(1), range(1, 2), range(2, 5), range(5, 9))  # The size classes that are unrolled.
_BATCH = 8  # Terms that are added to each other before they join a total in float32.
_LONGEST_CHAIN = 32  # Additions in float32 from any term to the result. Each one rounds.
_MOST_AXES = 16  # Of a Func.
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_WIDEST_EXPONENT = 60  # Of weights that float32 holds, however they are scaled.


# The definitions.


def _is_float32(value: Value) -> bool:
    return bool(value.type() == hl.Float(32))


def _plus(total: Value, weight: Value, value: Value) -> Value:
    return hl.fma(weight, value, total) if _is_float32(weight) else total + weight * value


def _widened(image: Image, weights: Image) -> Image:
    return image.like("wide", hl.cast(weights.here().type(), image.here()))


def _summed(image: Image, added: Callable[..., Value], first: Value, count: Value) -> Value:
    """Starts with `first`, and does `total = added(total, i)` for each i below `count`."""
    if isinstance(count, int):
        return reduce(added, range(count), first)
    singles = count % _BATCH if _is_float32(first) else count
    total = image.like("total", first)
    total.update(added(total.here(), hl.RDom([(0, singles)]).x))
    if not _is_float32(first):
        return total.here()
    start = hl.min(singles + _BATCH * hl.RDom([(0, count // _BATCH)]).x, count - _BATCH)
    batch = reduce(added, [start + i for i in range(_BATCH)], hl.f32(0))
    total.update(total.here() + batch)
    return total.here()


def _unscaled(total: Value, scale: Value) -> Value:
    """`total * scale`, which is finite if only rounding errors take it past the largest float32.

    After the clamp it adds just under half a unit in the last place. That changes nothing, unless
    the product was further out than such errors go: then it overflows, as it should.
    """
    if not _is_float32(total):
        return total
    clamped = hl.clamp(total * hl.f32(scale), -_LARGEST_FLOAT32, _LARGEST_FLOAT32)
    nudge = hl.f32(scale) * (2.0**-25 - 2.0**-45)
    return hl.fma(total, nudge, clamped)


@step
def _line_sum(image: Image, weights: Image, scale: Value) -> Value:
    wide, last = _widened(image, weights), image.sizes[0] - 1

    def added(total: Value, i: Value) -> Value:
        return _plus(total, weights.at(i), wide.beside(i))

    return _unscaled(_summed(image, added, weights.at(last) * wide.beside(last), last), scale)


@step
def _paired_sum(
    image: Image,
    weights: Image,
    scale: Value,
    radius: Value,
    *,
    symmetry: int,
    spacing: int,
    radii: range | None,
) -> Value:
    """Taps that have the same weight, or opposite ones, are paired before they are multiplied.

    The sum is unrolled if the radius is known to be among `radii`.
    """
    wide = _widened(image, weights)
    wide = wide.like("centred", wide.beside(image.sizes[0] // 2))
    if _is_float32(wide.here()):  # Or a pair could overflow.
        wide, scale = wide.like("halved", wide.here() * 0.5), scale * 2

    def added(total: Value, distance: Value) -> Value:
        reach = hl.min(distance, radius) if radii and distance > radii[0] else distance
        before, after = wide.beside(-reach * spacing), wide.beside(reach * spacing)
        pair = before + after if symmetry > 0 else before - after
        return _plus(total, weights.at(distance), pair)

    total, has_nans = weights.at(0) * wide.here(), image.here().type().is_float()
    if radii is None:
        return _unscaled(_summed(image, lambda t, i: added(t, radius - i), total, radius), scale)
    for distance in range(radii[-1], radii[0], -1):
        more = added(total, distance)  # Past the radius its weight is 0, which only a NaN survives.
        total = hl.select(distance <= radius, more, total) if has_nans else more
    return _unscaled(reduce(added, range(radii[0], 0, -1), total), scale)


@step
def _box_sum(image: Image, weights: Image, scale: Value, *, has_zeros: bool) -> Value:
    """A weight of zero hides a NaN, as it does in SciPy."""
    wide, zero = _widened(image, weights), hl.cast(weights.here().type(), 0)

    def added(total: Value, place: Sequence[Value]) -> Value:
        more = _plus(total, weights.at(*place), wide.beside(*place))
        return hl.select(weights.at(*place) == 0, total, more) if has_zeros else more

    if isinstance(image.sizes[0], int):
        places = [*np.ndindex(*image.sizes)]
        size = _BATCH if _is_float32(zero) else len(places)
        batches = [reduce(added, places[i : i + size], zero) for i in range(0, len(places), size)]
        return _unscaled(sum(batches[1:], batches[0]), scale)
    total, r = image.like("total", zero), hl.RDom([(0, size) for size in reversed(image.sizes)])
    total.update(added(total.here(), [r[i] for i in range(r.dimensions())][::-1]))
    return total.here()


@step
def _sum_of_rows(image: Image, weights: Image, scale: Value) -> Value:
    """A box in float32, where each row is a batch. They are numbered along a new first axis."""
    wide, (*heights, width) = _widened(image, weights), image.sizes
    rows = image.blank([None, *image.extents], (0,)).like("rows", hl.f32(0))
    place = [rows.position[0] // math.prod(heights[i + 1 :]) % n for i, n in enumerate(heights)]
    place.append(hl.RDom([(0, width)]).x)
    rows.update(_plus(rows.here(), weights.at(*place), wide.beside(*place)))
    total = image.like("total", hl.f32(0))
    total.update(total.here() + rows.at(hl.RDom([(0, math.prod(heights))]).x))
    return _unscaled(total.here(), scale)


@step
def _listed_sum(image: Image, weights: Image, scale: Value, places: Image, count: Value) -> Value:
    """`places` has the offsets of the weights that are not zero."""
    wide, zero = _widened(image, weights), hl.cast(weights.here().type(), 0)

    def added(total: Value, i: Value) -> Value:
        return _plus(total, weights.at(i), wide.listed(places, i))

    return _unscaled(_summed(image, added, zero, count), scale)


# Choosing the arithmetic.


class Weights(NamedTuple):
    """Weights, and what is worth knowing about them."""

    values: Array
    symmetry: int  # 1 if even, -1 if odd, or else 0.
    gain: float  # The sum of their magnitudes if they are whole numbers, or else infinity.
    spacing: int = 1  # From each tap to the next.
    is_constant: bool = False  # Whether their number may be part of the code.


def examined(values: Array) -> Weights:
    """From a line of float64."""
    forward = values.tolist()
    half, backward = len(forward) // 2, forward[::-1]
    is_odd = forward[:half] == [-weight for weight in backward[:half]]
    symmetry = len(forward) % 2 * (1 if forward == backward else -is_odd)
    is_whole = all(weight.is_integer() for weight in forward)
    return Weights(values, symmetry, sum(map(abs, forward)) if is_whole else np.inf)


def arithmetic_for(given: Dtype, wanted: Dtype, gain: float) -> Dtype:
    """The narrowest dtype in which a sum is as good as SciPy's."""
    largest = np.inf if given.kind == "f" else max(gain, 1) * 256.0**given.itemsize
    if largest <= 2**31:
        return _INT16 if largest <= 2**15 else _INT32
    return _FLOAT32 if wanted == _FLOAT32 and np.can_cast(given, _FLOAT32) else _FLOAT64


def _narrowed(values: Array, within: Dtype, chain: int) -> tuple[Array, float]:
    """The weights in their sum's dtype, or in float64 if float32 will not do; and their scale."""
    if within != _FLOAT32:
        return values.astype(within), 1.0
    exponents = np.log2(abs(values[values != 0]))
    if chain > _LONGEST_CHAIN or not (abs(exponents) < _WIDEST_EXPONENT).all():
        return values, 1.0
    scale = 2.0 ** math.frexp(abs(values).sum() * 1.01)[1]  # With room for rounding errors.
    return (values / scale).astype(within), scale


def line_pass(plan: Plan, weights: Weights, window: Window, dtype: Dtype) -> Plan:
    """The window is along one axis."""
    plan = with_room_for(window.cval, plan, window.mode, dtype)
    within = arithmetic_for(plan.dtype, dtype, weights.gain)
    terms = len(weights.values) // (2 if weights.symmetry else 1)
    values, scale = _narrowed(weights.values, within, _BATCH + terms // _BATCH)
    if not weights.symmetry:
        window = window._replace(is_fixed=len(values) <= LONGEST_UNROLLED)
        return _line_sum(plan, values, scale, window=window, dtype=dtype)
    radius, spacing = len(values) // 2, weights.spacing
    radii = next((each for each in _RADII if radius in each), None)
    radii = range(radius, radius + 1) if weights.is_constant else radii
    if radii:  # All the radii of a class have the window of the largest.
        start = window.starts[0] - (radii[-1] - radius) * spacing
        sizes = (2 * radii[-1] * spacing + 1,)
        window = window._replace(starts=(start,), sizes=sizes, is_fixed=True)
    form = {"symmetry": weights.symmetry, "spacing": spacing, "radii": radii}
    outwards = np.append(values[radius::-1], np.zeros(len(radii or ()), values.dtype))
    return _paired_sum(plan, outwards, scale, radius, window=window, dtype=dtype, **form)


def centred(plan: Plan, weights: Weights, axis: int, mode: Any, cval: Any, dtype: Dtype) -> Plan:
    """One pass with an odd number of weights, or with its origin at 0."""
    size = (len(weights.values) - 1) * weights.spacing + 1
    window = line_of(axis, plan.ndim, size, 0, mode, cval)
    return line_pass(plan, weights, window, dtype)


def box_pass(plan: Plan, weights: Array, window: Window, dtype: Dtype) -> Plan:
    """The weights have a dimension for each of the window's axes.

    As in SciPy, tiny ones and NaNs are left out.
    """
    is_used = abs(weights) > np.finfo(np.float64).eps
    weights, count = np.where(is_used, weights, 0), int(np.count_nonzero(is_used))
    plan = with_room_for(window.cval, plan, window.mode, dtype)
    within = arithmetic_for(plan.dtype, dtype, examined(weights.ravel()).gain)
    has_zeros = count < weights.size and plan.dtype.kind == "f"
    if weights.ndim and weights.size <= _LARGEST_UNROLLED:
        window, chain = window._replace(is_fixed=True), _BATCH + weights.size // _BATCH
    elif has_zeros or 2 * count < weights.size or weights.ndim < 2 or plan.ndim == _MOST_AXES:
        places = np.argwhere(is_used).astype(np.int32)
        used, scale = _narrowed(weights[is_used], within, _BATCH + count // _BATCH)
        return _listed_sum(plan, used, scale, places, count, window=window, dtype=dtype)
    else:
        chain = weights.shape[-1] + math.prod(weights.shape[:-1])
    weights, scale = _narrowed(weights, within, chain)
    if weights.dtype == _FLOAT32 and not window.is_fixed:
        return _sum_of_rows(plan, weights, scale, window=window, dtype=dtype)
    return _box_sum(plan, weights, scale, window=window, dtype=dtype, has_zeros=has_zeros)
