"""Reading a spline between its points, in each of SciPy's modes.

Coordinates are always float64. Where each axis moves by itself there is a pass for each; otherwise
every point blends a whole box of taps.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from . import _splines
from ._images import Dtype, Image, Value, type_of
from ._plans import Plan, Shape, Window, as_dtype, step, stored, with_room_for

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_MOST_UNROLLED = 216  # Taps: those of the highest order in a volume.
_MARGIN = 12  # What SciPy adds to each side before it prefilters, in the modes that do not repeat.

# For each mode: how the taps go on past the edges, and how the prefilter's do.
EXTENSIONS = {
    "constant": ("mirror", "mirror"),
    "grid-constant": ("constant", "mirror"),
    "nearest": ("nearest", "reflect"),
    "mirror": ("mirror", "mirror"),
    "reflect": ("reflect", "reflect"),
    "wrap": ("mirror", "mirror"),
    "grid-wrap": ("wrap", "wrap"),
}


# The definitions.


def _is_inside(x: Value, extent: Value) -> Value:
    return (x >= 0) & (x <= hl.f64(extent - 1))


def _modulo(value: Value, period: Value) -> Value:
    return hl.select(period > 0, value - period * hl.floor(value / period), hl.f64(0))


def _folded(x: Value, extent: Value, mode: str) -> Value:
    """Brings a coordinate back to within one element of the array, in the modes that repeat."""
    length, last = hl.f64(extent), hl.f64(extent - 1)
    if mode == "grid-wrap":
        folded = _modulo(x, length)
    elif mode == "wrap":
        folded = hl.select(x < 0, last - _modulo(-x, last), _modulo(x, last))
    elif mode == "reflect":
        phase = _modulo(x + 0.5, 2 * length)
        folded = hl.min(phase, 2 * length - phase) - 0.5
    elif mode == "mirror":
        phase = _modulo(hl.abs(x), 2 * last)
        folded = hl.select(phase < hl.select(x < 0, last, length), phase, 2 * last - phase)
    else:
        return x
    return hl.select(_is_inside(x, extent), x, folded)


class _Taps(NamedTuple):
    """How a coordinate becomes taps. An *apron* is a border that is stored with the image."""

    order: int
    mode: str
    within: Dtype
    apron: int

    def about(self, x: Value, extent: Value) -> list[Value]:
        """The index of the first, and then each one's weight."""
        x = _folded(x, extent - 2 * self.apron, self.mode)
        start, weights = _splines.taps(x, self.order, type_of(self.within))
        return [self.clamped(hl.i32(start + self.apron), extent), *weights]

    def clamped(self, start: Value, extent: Value) -> Value:
        """Taps that would be further out have the same values."""
        return hl.clamp(start, self.apron - self.order - 1, extent - self.apron)


def _blend(weights: Sequence[Value], values: Sequence[Value]) -> Value:
    pairs = zip(weights, values, strict=True)
    terms = [weight * hl.cast(weight.type(), value) for weight, value in pairs]
    return reduce(operator.add, terms)


@step
def _sampled(image: Image, *coordinates: Image, taps: _Taps) -> Value:
    """Blends along the last axis, then blends those along the one before, and so on."""
    pairs = zip(coordinates, image.axes, strict=True)
    by_axis = [taps.about(x.here(), image.extents[axis]) for x, axis in pairs]

    def blended(*chosen: Value) -> Value:
        if len(chosen) == len(by_axis):
            return image.at(*chosen)
        start, *weights = by_axis[len(chosen)]
        return _blend(weights, [blended(*chosen, start + i) for i in range(len(weights))])

    # A loop takes the first axes, if all the taps would be too much code.
    rolled = next(n for n in count() if (taps.order + 1) ** (len(by_axis) - n) <= _MOST_UNROLLED)
    if not rolled:
        return blended()
    steps = [*zip(hl.RDom([(0, taps.order + 1)] * rolled), by_axis[rolled - 1 :: -1], strict=True)]
    weight = reduce(operator.mul, [hl.mux(i, weights) for i, (_, *weights) in steps])
    return hl.sum(weight * blended(*(start + i for i, (start, *_) in reversed(steps))))


@step
def _stretched(image: Image, line: Image, *, taps: _Taps) -> Value:
    """Along one axis, where `line` has the coordinate for each index."""
    extent = image.extents[image.axes[0]]
    table = line.like("taps", taps.about(line.here(), extent))
    start, *weights = table.along(0).at(*image.position)
    return _blend(weights, [image.at(taps.clamped(start, extent) + i) for i in range(len(weights))])


@step
def _moved(image: Image, distance: Value) -> Value:
    return image.here() + distance


@step
def _masked(image: Image, cval: Value, x: Image, extent: Value, *, along: int | None) -> Value:
    """`x` has one axis's coordinate for each point, or for each index `along` an axis."""
    here = x.here() if along is None else x.along(0).at(*image.along(along).position)
    return hl.select(_is_inside(here, extent), image.here(), hl.cast(image.here().type(), cval))


@step
def _rounded(image: Image, *, to: Dtype) -> Value:
    """Halves go away from zero, and what does not fit saturates."""
    value = image.here()
    return hl.saturating_cast(type_of(to), value + hl.select(value > 0, 0.5, -0.5))


@step
def _shifted(image: Image) -> Value:
    return image.here()


# Plans.


def _padded(plan: Plan, axes: Shape, width: int, mode: str, cval: float) -> Plan:
    window = Window(axes, (-width,) * len(axes), (1,) * len(axes), mode, cval, is_fixed=True)
    shape = tuple(n + 2 * width * (axis in axes) for axis, n in enumerate(plan.shape))
    return _shifted(plan, window=window, shape=shape)


class Spline:
    """An array that is ready to be sampled along some of its axes, for a result of `dtype`."""

    def __init__(
        self,
        plan: Plan,
        axes: Shape,
        dtype: Dtype,
        order: int,
        mode: str,
        cval: float,
        prefilter: bool,
    ) -> None:
        self.axes, self.dtype, self.cval, self.shape, self.margin = axes, dtype, cval, plan.shape, 0
        is_narrow = order < 2 and dtype.char in "fbB" and np.can_cast(plan.dtype, _FLOAT32)
        apron, (beyond, filtering) = (order + 1) * (order > 1), EXTENSIONS[mode]
        self.taps = _Taps(order, mode, _FLOAT32 if is_narrow else _FLOAT64, apron)
        if prefilter and order > 1:
            if beyond in ("constant", "nearest"):
                plan, self.margin = _padded(plan, axes, _MARGIN, beyond, cval), _MARGIN
            plan = _splines.prefiltered(plan, order, axes, filtering, _FLOAT64)
        self.plan = with_room_for(cval, plan, beyond, dtype)
        if apron:
            self.plan = stored(_padded(self.plan, axes, apron, beyond, cval))
        # A clamp is cheapest, and in these cases it changes no tap that has any weight.
        self.beyond = "nearest" if apron or mode in ("constant", "wrap", "reflect") else beyond

    def at_points(self, coordinates: Sequence[Plan]) -> Plan:
        """Each of its axes has a coordinate for every point of the result."""
        moved, shape = map(self._in_margins, coordinates), coordinates[0].shape
        plan = _sampled(self.plan, *moved, shape=shape, **self._reading(*self.axes))
        return self._finished(plan, coordinates, is_by_axis=False)

    def by_axis(self, lines: Sequence[Plan]) -> Plan:
        """Each of its axes has a coordinate for every index along it."""
        plan, passes = self.plan, [*zip(self.axes, lines, strict=True)]
        # The last pass is the one with gathers, so it goes first if there will be more rows.
        if math.prod(line.shape[0] / (self.shape[axis] or 1) for axis, line in passes[:-1]) > 1:
            passes.reverse()
        for axis, line in passes:
            shape = (*plan.shape[:axis], *line.shape, *plan.shape[axis + 1 :])
            plan = _stretched(plan, self._in_margins(line), shape=shape, **self._reading(axis))
        return self._finished(plan, lines, is_by_axis=True)

    def _in_margins(self, coordinates: Plan) -> Plan:
        return _moved(coordinates, float(self.margin)) if self.margin else coordinates

    def _reading(self, *axes: int) -> dict[str, Any]:
        sizes = (self.taps.order + 1,) * len(axes)
        window = Window(axes, (0,) * len(axes), sizes, self.beyond, self.cval, is_fixed=True)
        return {"window": window, "taps": self.taps, "dtype": self.taps.within}

    def _finished(self, plan: Plan, coordinates: Sequence[Plan], is_by_axis: bool) -> Plan:
        if self.taps.mode == "constant":
            for axis, x in zip(self.axes, coordinates, strict=True):
                along = axis if is_by_axis else None
                plan = _masked(plan, self.cval, x, self.shape[axis], along=along)
        if self.dtype.kind in "iu":
            plan = _rounded(plan, dtype=self.dtype, to=self.dtype)
        return as_dtype(plan, self.dtype)
