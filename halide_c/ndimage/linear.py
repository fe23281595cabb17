"""Weighted sums of neighbours.

As in SciPy, a separable filter is a pass along each axis, and each pass is rounded to the result's
dtype. Rounding to an integer truncates, which makes the last bit of a sum matter. So those sums are
exact, or else are in float64 and add their terms in the order that gives SciPy's bits.
"""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from ._arguments import (
    axes_of,
    axis_of,
    covering,
    line_of,
    lines_of,
    per_axis,
    real_array,
    result_dtype,
)
from ._boxes import LONGEST_UNROLLED, slid
from ._calls import public
from ._images import Dtype, Image, Value
from ._plans import Plan, Shape, Window, as_dtype, step, with_room_for

_INT16, _INT32, _FLOAT32, _FLOAT64 = map(np.dtype, "hifd")
_LARGEST_UNROLLED = 27  # Weights in a box.
_LONGEST_IN_FLOAT32 = 1024  # Rounding errors grow with the number of terms.
_NEGLIGIBLE = 1e-15  # A sigma.


# The definitions.


def _plus(total: Value, weight: Value, value: Value) -> Value:
    is_fused = weight.type() == hl.Float(32)
    return hl.fma(weight, value, total) if is_fused else total + weight * value


@step
def _line_sum(image: Image, weights: Image, *, symmetry: int, spacing: int) -> Value:
    """Taps that have the same weight, or opposite ones, are paired before they are multiplied."""
    wide = image.like("wide", hl.cast(weights.func.type(), image.here()))
    last = (image.sizes[0] - 1) // spacing

    def added(total: Value, i: Value) -> Value:
        near, far = wide.beside(i * spacing), wide.beside((last - i) * spacing)
        return _plus(total, weights.at(i), {0: near, 1: near + far, -1: near - far}[symmetry])

    count = last // 2 if symmetry else last
    total = image.like("total", weights.at(count) * wide.beside(count * spacing))
    if isinstance(count, int):
        return reduce(added, range(count), total.here())
    total.update(added(total.here(), hl.RDom([(0, count)]).x))
    return total.here()


@step
def _box_sum(image: Image, weights: Image, *, has_zeros: bool) -> Value:
    """A weight of zero hides a NaN, as it does in SciPy."""
    wide = image.like("wide", hl.cast(weights.func.type(), image.here()))

    def added(total: Value, place: Sequence[Value]) -> Value:
        more = _plus(total, weights.at(*place), wide.beside(*place))
        return hl.select(weights.at(*place) == 0, total, more) if has_zeros else more

    total = image.like("total", hl.cast(weights.func.type(), 0))
    if isinstance(image.sizes[0], int):
        return reduce(added, np.ndindex(*image.sizes), total.here())
    r = hl.RDom([(0, size) for size in reversed(image.sizes)])
    total.update(added(total.here(), [r[i] for i in reversed(range(r.dimensions()))]))
    return total.here()


@step
def _listed_sum(image: Image, weights: Image, places: Image, count: Value) -> Value:
    """`places` has the offsets of the weights that are not zero."""
    wide = image.like("wide", hl.cast(weights.func.type(), image.here()))
    r = hl.RDom([(0, count)])
    offsets = [hl.clamp(places.at(r.x, i), 0, size - 1) for i, size in enumerate(image.sizes)]
    total = image.like("total", hl.cast(weights.func.type(), 0))
    total.update(_plus(total.here(), weights.at(r.x), wide.beside(*offsets)))
    return total.here()


@step
def _total(*images: Image) -> Value:
    return sum((image.here() for image in images[1:]), images[0].here())


@step
def _length(*images: Image) -> Value:
    squares = [image.here() * image.here() for image in images]
    total = sum(squares[1:], squares[0])
    is_wide = total.type().bits() >= 32 and not total.type().is_float()
    return hl.sqrt(hl.f64(total) if is_wide else total)


# Choosing the arithmetic.


class Weights(NamedTuple):
    """Weights, and what is worth knowing about them."""

    values: Array
    symmetry: int  # 1 if even, -1 if odd, or else 0.
    gain: float  # The sum of their magnitudes if they are whole numbers, or else infinity.
    spacing: int = 1  # From each tap to the next.


def examined(values: Array) -> Weights:
    forward = values.tolist()
    half, backward = len(forward) // 2, forward[::-1]
    is_odd = forward[:half] == [-weight for weight in backward[:half]]
    symmetry = len(forward) % 2 * (1 if forward == backward else -is_odd)
    is_whole = all(weight.is_integer() for weight in forward)
    return Weights(values, symmetry, sum(map(abs, forward)) if is_whole else np.inf)


_SLOPE, _CURVATURE = examined(np.array([-1.0, 0, 1])), examined(np.array([1.0, -2, 1]))
_TENT, _FLAT = examined(np.array([1.0, 2, 1])), examined(np.ones(3))


@lru_cache(1024)
def _arithmetic(given: Dtype, wanted: Dtype, gain: float, count: int) -> Dtype:
    """The narrowest dtype in which a sum is as good as SciPy's."""
    largest = np.inf if given.kind == "f" else max(gain, 1) * 256.0**given.itemsize
    if largest <= 2**31:
        return _INT16 if largest <= 2**15 else _INT32
    is_narrow = wanted == _FLOAT32 and np.can_cast(given, _FLOAT32)
    return _FLOAT32 if is_narrow and count <= _LONGEST_IN_FLOAT32 else _FLOAT64


def _pass(plan: Plan, weights: Weights, window: Window, dtype: Dtype) -> Plan:
    plan = with_room_for(window.cval, plan, window.mode, dtype)
    values = weights.values.astype(_arithmetic(plan.dtype, dtype, weights.gain, window.sizes[0]))
    if len(values) <= LONGEST_UNROLLED:
        window = window._replace(is_fixed=True)
    form = {"symmetry": weights.symmetry, "spacing": weights.spacing}
    return _line_sum(plan, values, window=window, dtype=dtype, **form)


def centred(plan: Plan, weights: Weights, axis: int, mode: Any, cval: Any, dtype: Dtype) -> Plan:
    """One pass with an odd number of weights, or with its origin at 0."""
    size = (len(weights.values) - 1) * weights.spacing + 1
    window = line_of(axis, plan.ndim, size, 0, mode, cval)
    return _pass(plan, weights, window, dtype)


# Any weights.


def _flipped_origin(origin: int, size: int) -> int:
    return -origin - (1 - size % 2)


def _correlate1d(
    input: Any, weights: Array, axis: int, output: Any, mode: Any, cval: Any, origin: int
) -> Any:
    if weights.ndim != 1 or not weights.size:
        raise RuntimeError(f"No filter weights were given: they have shape {weights.shape}.")
    window = line_of(axis, input.ndim, len(weights), origin, mode, cval)
    return _pass(input, examined(weights), window, result_dtype(output, input.dtype))


@public
def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """The weighted sum of each element's neighbours along one axis."""
    return _correlate1d(input, real_array(weights), axis, output, mode, cval, origin)


@public
def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """As `correlate1d`, with the weights reversed."""
    weights = real_array(weights)[::-1]
    origin = _flipped_origin(origin, len(weights))
    return _correlate1d(input, weights, axis, output, mode, cval, origin)


def _correlate(plan: Plan, weights: Array, window: Window, output: Any) -> Any:
    dtype = result_dtype(output, plan.dtype)
    is_used = ~(abs(weights) <= np.finfo(np.float64).eps)
    weights, count = np.where(is_used, weights, 0), int(np.count_nonzero(is_used))
    plan = with_room_for(window.cval, plan, window.mode, dtype)
    weights = weights.astype(_arithmetic(plan.dtype, dtype, examined(weights.ravel()).gain, count))
    has_zeros = count < weights.size and plan.dtype.kind == "f"
    if weights.ndim and weights.size <= _LARGEST_UNROLLED:
        window = window._replace(is_fixed=True)
    elif has_zeros or 2 * count < weights.size or not weights.ndim:
        places = np.argwhere(is_used).astype(np.int32)
        return _listed_sum(plan, weights[is_used], places, count, window=window, dtype=dtype)
    return _box_sum(plan, weights, window=window, dtype=dtype, has_zeros=has_zeros)


@public
def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The weighted sum of each element's neighbours. `weights` has a dimension for each axis."""
    weights = real_array(weights)
    window = covering(weights, "weights", axes_of(axes, input.ndim), input.ndim, origin, mode, cval)
    return _correlate(input, weights, window, output)


@public
def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """As `correlate`, with the weights reversed along every axis."""
    weights = real_array(weights)
    window = covering(weights, "weights", axes_of(axes, input.ndim), input.ndim, origin, mode, cval)
    return _correlate(input, np.flip(weights), window.flipped(), output)


# Gaussians.


@lru_cache(256)
def _gaussian_weights(sigma: float, order: int, radius: int) -> Weights:
    """Each derivative is the bell times a polynomial: (p * bell)' = (p' - p x / sigma²) * bell."""
    x, variance = np.arange(-radius, radius + 1), sigma * sigma
    bell = np.exp(-0.5 / variance * x**2)
    factor = np.ones(1)
    for _ in range(order):
        factor = np.polysub(np.polyder(factor), np.append(factor, 0) / variance)
    return examined(np.polyval(factor, -x) * (bell / bell.sum()))


def _gaussian(sigma: Any, order: Any, truncate: float, radius: Any) -> Weights:
    if radius is None:
        radius = int(truncate * float(sigma) + 0.5)
    if not isinstance(radius, numbers.Integral) or int(radius) < 0:
        raise ValueError(f"Radius must be a nonnegative integer, not {radius!r}.")
    if order < 0:
        raise ValueError(f"The order must be non-negative, not {order}.")
    return _gaussian_weights(float(sigma), order, int(radius))


def _smoothed(
    plan: Plan,
    sigma: Any,
    order: Any,
    dtype: Dtype,
    mode: Any,
    cval: Any,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Plan:
    axes = axes_of(axes, plan.ndim)
    given = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    columns = [per_axis(value, axes, name) for name, value in given.items()]
    for axis, sigma, order, mode, radius in zip(axes, *columns, strict=True):
        if sigma > _NEGLIGIBLE:
            plan = centred(plan, _gaussian(sigma, order, truncate, radius), axis, mode, cval, dtype)
    return as_dtype(plan, dtype)


@public
def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """Convolves one axis with a Gaussian, or a derivative of one, cut off at `truncate` sigmas."""
    weights = _gaussian(sigma, order, truncate, radius)
    dtype = result_dtype(output, input.dtype)
    return centred(input, weights, axis, mode, cval, dtype)


@public
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    """`gaussian_filter1d` along each axis, which may have its own sigma, order, mode and radius."""
    dtype = result_dtype(output, input.dtype)
    return _smoothed(input, sigma, order, dtype, mode, cval, truncate, radius, axes)


def _derivatives(
    plan: Plan, sigma: Any, order: int, dtype: Dtype, mode: Any, cval: Any, axes: Shape, **rest: Any
) -> list[Plan]:
    """One along each of the axes, which is smoothed along all of the array's."""
    return [
        _smoothed(plan, sigma, order * (np.arange(plan.ndim) == axis), dtype, each, cval, **rest)
        for axis, each in zip(axes, per_axis(mode, axes, "mode"), strict=True)
    ]


@public
def gaussian_laplace(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """The sum of the second Gaussian derivatives. It takes `truncate` and `radius` too."""
    dtype, axes = result_dtype(output, input.dtype), axes_of(axes, input.ndim)
    if len(axes) < input.ndim:
        own = dict(zip(axes, per_axis(sigma, axes, "sigma"), strict=True))
        sigma = [own.get(axis, 0) for axis in range(input.ndim)]
    parts = _derivatives(input, sigma, 2, dtype, mode, cval, axes, **kwargs)
    return _total(*parts) if parts else as_dtype(input, dtype)


@public
def gaussian_gradient_magnitude(
    input: Any,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """The length of the first Gaussian derivatives. It takes `truncate` and `radius` too."""
    dtype, axes = result_dtype(output, input.dtype), axes_of(axes, input.ndim)
    parts = _derivatives(input, sigma, 1, dtype, mode, cval, axes, **kwargs)
    return _length(*parts) if parts else as_dtype(input, dtype)


# Differences.


def _edges(input: Any, axis: int, across: Weights, output: Any, mode: Any, cval: Any) -> Any:
    dtype, axes = result_dtype(output, input.dtype), range(input.ndim)
    axis, modes = axis_of(axis, len(axes)), per_axis(mode, axes, "mode")
    plan = centred(input, _SLOPE, axis, modes[axis], cval, dtype)
    for other in axes:
        if other != axis:
            plan = centred(plan, across, other, modes[other], cval, dtype)
    return plan


@public
def sobel(
    input: Any, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    """The central difference along one axis, smoothed by 1, 2, 1 along the others."""
    return _edges(input, axis, _TENT, output, mode, cval)


@public
def prewitt(
    input: Any, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    """The central difference along one axis, smoothed by 1, 1, 1 along the others."""
    return _edges(input, axis, _FLAT, output, mode, cval)


@public
def laplace(
    input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Any:
    """The sum of the second differences along each axis."""
    dtype, axes = result_dtype(output, input.dtype), axes_of(axes, input.ndim)
    pairs = zip(axes, per_axis(mode, axes, "mode"), strict=True)
    parts = [centred(input, _CURVATURE, axis, each, cval, dtype) for axis, each in pairs]
    return _total(*parts) if parts else as_dtype(input, dtype)


# Boxes.


def _averaged(plan: Plan, windows: Sequence[Window], output: Any) -> Any:
    dtype = result_dtype(output, plan.dtype)
    for window in windows:
        plan = with_room_for(window.cval, plan, window.mode, dtype)
        within = _arithmetic(plan.dtype, dtype, window.sizes[0], window.sizes[0])
        if within.kind == "i" and plan.dtype.kind != "i":
            within = np.dtype(within.char.upper())  # It is quicker to divide.
        plan = slid(plan, window, operator.add, within, dtype)
    return as_dtype(plan, dtype)


@public
def uniform_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """The mean of `size` neighbours along one axis."""
    return _averaged(input, [line_of(axis, input.ndim, size, origin, mode, cval)], output)


@public
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The mean of a box about each element."""
    axes = axes_of(axes, input.ndim)
    return _averaged(input, lines_of(axes, input.ndim, size, origin, mode, cval), output)
