"""Weighted sums of neighbours, and the arithmetic that each needs.

As in SciPy, a separable filter is a pass along each axis, and each pass is rounded to the result's
dtype. Rounding to an integer truncates, which makes the last bit of a sum matter. So those sums are
exact, or else are in float64 and add their terms in the order that gives SciPy's bits.
"""

from __future__ import annotations

from collections.abc import Sequence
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
_LONGEST_IN_FLOAT32 = 1024  # Rounding errors grow with the number of terms.


# The definitions.


def _plus(total: Value, weight: Value, value: Value) -> Value:
    is_fused = weight.type() == hl.Float(32)
    return hl.fma(weight, value, total) if is_fused else total + weight * value


def _widened(image: Image, weights: Image) -> Image:
    return image.like("wide", hl.cast(weights.here().type(), image.here()))


@step
def _line_sum(image: Image, weights: Image) -> Value:
    wide, last = _widened(image, weights), image.sizes[0] - 1

    def added(total: Value, i: Value) -> Value:
        return _plus(total, weights.at(i), wide.beside(i))

    total = image.like("total", weights.at(last) * wide.beside(last))
    if isinstance(last, int):
        return reduce(added, range(last), total.here())
    total.update(added(total.here(), hl.RDom([(0, last)]).x))
    return total.here()


@step
def _paired_sum(
    image: Image, weights: Image, radius: Value, *, symmetry: int, spacing: int, radii: range | None
) -> Value:
    """Taps that have the same weight, or opposite ones, are paired before they are multiplied.

    The sum is unrolled if the radius is known to be among `radii`.
    """
    wide = _widened(image, weights)
    wide = wide.like("centred", wide.beside(image.sizes[0] // 2))

    def added(total: Value, distance: Value) -> Value:
        reach = hl.min(distance, radius) if radii and distance > radii[0] else distance
        before, after = wide.beside(-reach * spacing), wide.beside(reach * spacing)
        pair = before + after if symmetry > 0 else before - after
        return _plus(total, weights.at(distance), pair)

    total = image.like("total", weights.at(0) * wide.here())
    if radii is None:
        total.update(added(total.here(), radius - hl.RDom([(0, radius)]).x))
        return total.here()
    value, has_nans = total.here(), image.here().type().is_float()
    for distance in range(radii[-1], radii[0], -1):
        more = added(value, distance)  # Past the radius its weight is 0, which only a NaN survives.
        value = hl.select(distance <= radius, more, value) if has_nans else more
    return reduce(added, range(radii[0], 0, -1), value)


@step
def _box_sum(image: Image, weights: Image, *, has_zeros: bool) -> Value:
    """A weight of zero hides a NaN, as it does in SciPy."""
    wide = _widened(image, weights)

    def added(total: Value, place: Sequence[Value]) -> Value:
        more = _plus(total, weights.at(*place), wide.beside(*place))
        return hl.select(weights.at(*place) == 0, total, more) if has_zeros else more

    total = image.like("total", hl.cast(weights.here().type(), 0))
    if isinstance(image.sizes[0], int):
        return reduce(added, np.ndindex(*image.sizes), total.here())
    r = hl.RDom([(0, size) for size in reversed(image.sizes)])
    total.update(added(total.here(), [r[i] for i in range(r.dimensions())][::-1]))
    return total.here()


@step
def _listed_sum(image: Image, weights: Image, places: Image, count: Value) -> Value:
    """`places` has the offsets of the weights that are not zero."""
    wide, r = _widened(image, weights), hl.RDom([(0, count)])
    total = image.like("total", hl.cast(weights.here().type(), 0))
    total.update(_plus(total.here(), weights.at(r.x), wide.listed(places, r.x)))
    return total.here()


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


def arithmetic_for(given: Dtype, wanted: Dtype, gain: float, count: int) -> Dtype:
    """The narrowest dtype in which a sum is as good as SciPy's."""
    largest = np.inf if given.kind == "f" else max(gain, 1) * 256.0**given.itemsize
    if largest <= 2**31:
        return _INT16 if largest <= 2**15 else _INT32
    is_narrow = wanted == _FLOAT32 and np.can_cast(given, _FLOAT32)
    return _FLOAT32 if is_narrow and count <= _LONGEST_IN_FLOAT32 else _FLOAT64


def line_pass(plan: Plan, weights: Weights, window: Window, dtype: Dtype) -> Plan:
    """The window is along one axis."""
    plan = with_room_for(window.cval, plan, window.mode, dtype)
    values = weights.values.astype(arithmetic_for(plan.dtype, dtype, weights.gain, window.sizes[0]))
    if not weights.symmetry:
        window = window._replace(is_fixed=len(values) <= LONGEST_UNROLLED)
        return _line_sum(plan, values, window=window, dtype=dtype)
    radius, spacing = len(values) // 2, weights.spacing
    radii = next((each for each in _RADII if radius in each), None)
    radii = range(radius, radius + 1) if weights.is_constant else radii
    if radii:  # All the radii of a class have the window of the largest.
        start = window.starts[0] - (radii[-1] - radius) * spacing
        sizes = (2 * radii[-1] * spacing + 1,)
        window = window._replace(starts=(start,), sizes=sizes, is_fixed=True)
    form = {"symmetry": weights.symmetry, "spacing": spacing, "radii": radii}
    outwards = np.append(values[radius::-1], np.zeros(len(radii or ()), values.dtype))
    return _paired_sum(plan, outwards, radius, window=window, dtype=dtype, **form)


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
    weights = weights.astype(
        arithmetic_for(plan.dtype, dtype, examined(weights.ravel()).gain, count)
    )
    has_zeros = count < weights.size and plan.dtype.kind == "f"
    if weights.ndim and weights.size <= _LARGEST_UNROLLED:
        window = window._replace(is_fixed=True)
    elif has_zeros or 2 * count < weights.size or not weights.ndim:
        places = np.argwhere(is_used).astype(np.int32)
        return _listed_sum(plan, weights[is_used], places, count, window=window, dtype=dtype)
    return _box_sum(plan, weights, window=window, dtype=dtype, has_zeros=has_zeros)
