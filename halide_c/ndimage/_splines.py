"""B-splines: the weights of the taps about a coordinate, and the prefilter that makes them fit.

The prefilter undoes the blur of sampling a B-spline. It is usually run as a recursion along each
whole line. But its response dies away so fast that a few dozen taps give every bit of it, and a
plain correlation fills vectors, needs no transpose, and can be done a tile or a chunk at a time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

import halide_c as hl

from ._images import Dtype, Value
from ._plans import Plan
from .linear import Weights, centred, examined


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
def _inverse(order: int, precision: Dtype) -> Weights:
    blur = [np.polyval(each[::-1], 0 if order % 2 else 0.5) for each in _polynomials(order)]
    # The response is a sum of decaying powers: one for each root inside the unit circle.
    polynomial = np.array(blur[: 2 * (order // 2) + 1])
    poles = [root.real for root in np.roots(polynomial) if abs(root) < 1]
    radius = math.ceil(math.log(np.finfo(precision).eps / 4, max(map(abs, poles))))
    distances = abs(np.arange(-radius, radius + 1)) + order // 2 - 1
    response = sum(pole**distances / np.polyval(np.polyder(polynomial), pole) for pole in poles)
    return examined(response / np.sum(response))


def prefiltered(plan: Plan, order: int, axes: Sequence[int], mode: Any, dtype: Dtype) -> Plan:
    """The coefficients of the spline that passes through every element."""
    precision = dtype if dtype.kind == "f" else np.dtype(np.float64)
    for axis in axes:
        plan = centred(plan, _inverse(order, precision), axis, mode, 0.0, dtype)
    return plan
