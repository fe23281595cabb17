"""B-splines: the weights of the taps about a coordinate, and the prefilter that makes them fit.

The prefilter undoes the blur of sampling a B-spline. It is usually a recursion along each whole
line, once for each pole z. But its response dies away fast, and it factors:

    1 / (1 - z q)  =  (1 + z q + z² q² + z³ q³) / (1 - z⁴ q⁴)     where q steps one element

So it is a short correlation, then another with taps four apart, and a dozen weights give every bit.
Those fill vectors, need no transpose, and can be done a tile or a chunk at a time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np

import halide_c as hl

from ._images import Dtype, Value
from ._plans import Plan
from ._sums import Weights, centred, examined

_SPACING = 4
_PRECISION = 2.0**-52


@cache
def _polynomials(order: int) -> list[list[float]]:
    """Each tap's weight as a polynomial in the phase, from the sum of shifted truncated powers."""

    def coefficient(tap: int, power: int) -> float:
        knots = range(order - tap + 1)
        terms = (
            (-1) ** k * math.comb(order + 1, k) * (order - tap - k) ** (order - power)
            for k in knots
        )
        return sum(terms) * math.comb(order, power) / math.factorial(order)

    return [[coefficient(tap, power) for power in range(order + 1)] for tap in range(order + 1)]


def taps(coordinate: Value, order: int, arithmetic: hl.Type) -> tuple[Value, list[Value]]:
    """Where the order + 1 taps start, as a float, and their weights."""
    centred_on = coordinate if order % 2 else coordinate + 0.5
    whole = hl.floor(centred_on)
    phase, weights = hl.cast(arithmetic, centred_on - whole), []
    for *rest, highest in _polynomials(order):
        weight = hl.cast(arithmetic, hl.f64(highest))
        for coefficient in reversed(rest):
            weight = weight * phase + coefficient if coefficient else weight * phase
        weights.append(weight)
    return whole - order // 2, weights


@cache
def _factors(order: int) -> tuple[Weights, Weights]:
    """The prefilter's close taps and its spaced ones, for both directions and all the poles."""
    blur = [np.polyval(each[::-1], 0 if order % 2 else 0.5) for each in _polynomials(order)]
    poles = [root.real for root in np.roots(blur[: order // 2 * 2 + 1]) if abs(root) < 1]
    powers = [pole ** np.arange(_SPACING) for pole in poles]
    close = reduce(np.convolve, [np.correlate(each, each, "full") for each in powers])
    radius = math.ceil(math.log(_PRECISION, max(map(abs, poles))) / _SPACING)
    distances = _SPACING * abs(np.arange(-radius, radius + 1))
    spaced = reduce(partial(np.convolve, mode="same"), [pole**distances for pole in poles])
    first, second = (examined((w + w[::-1]) / (2 * w.sum())) for w in (close, spaced))
    return first._replace(is_constant=True), second._replace(is_constant=True, spacing=_SPACING)


def prefiltered(plan: Plan, order: int, axes: Sequence[int], mode: Any, dtype: Dtype) -> Plan:
    """The coefficients of the spline that passes through every element."""
    close, spaced = _factors(order)
    for axis in axes:
        plan = centred(plan, close, axis, mode, 0.0, np.dtype(np.float64))
        plan = centred(plan, spaced, axis, mode, 0.0, dtype)
    return plan
