"""Linear filters: correlations, Gaussians and their derivatives, differences and boxes."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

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
from ._boxes import window_pass
from ._calls import public
from ._images import Dtype, Image, Value
from ._plans import Plan, Shape, Window, as_dtype, step, stored, with_room_for
from ._sums import Weights, arithmetic_for, box_pass, centred, examined, line_pass

_NEGLIGIBLE = 1e-15  # A sigma.
_MOST_FUSED_AXES = 4  # Derivatives take the square of this many passes, which apart share code.
_SLOPE, _CURVATURE = examined(np.array([-1.0, 0, 1])), examined(np.array([1.0, -2, 1]))
_TENT, _FLAT = examined(np.array([1.0, 2, 1])), examined(np.ones(3))


@step
def _total(*images: Image) -> Value:
    return sum((image.here() for image in images[1:]), images[0].here())


@step
def _length(*images: Image) -> Value:
    squares = [image.here() * image.here() for image in images]
    total = sum(squares[1:], squares[0])
    is_wide = total.type().bits() >= 32 and not total.type().is_float()
    return hl.sqrt(hl.f64(total) if is_wide else total)


# Any weights.


def _correlate1d(
    input: Any, weights: Array, axis: int, output: Any, mode: Any, cval: Any, origin: int
) -> Any:
    if weights.ndim != 1 or not weights.size:
        raise RuntimeError(f"No filter weights were given: they have shape {weights.shape}.")
    window = line_of(axis, input.ndim, len(weights), origin, mode, cval)
    return line_pass(input, examined(weights), window, result_dtype(output, input.dtype))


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
    origin = -origin - (1 - len(weights) % 2)
    return _correlate1d(input, weights, axis, output, mode, cval, origin)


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
    return box_pass(input, weights, window, result_dtype(output, input.dtype))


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
    return box_pass(input, np.flip(weights), window.flipped(), result_dtype(output, input.dtype))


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
            if plan.ndim > _MOST_FUSED_AXES and plan.define and not plan.is_local:
                plan = stored(plan)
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
        within = arithmetic_for(plan.dtype, dtype, window.sizes[0])
        if within.kind == "i" and plan.dtype.kind != "i":
            within = np.dtype(within.char.upper())  # It is quicker to divide.
        plan = window_pass(plan, window, operator.add, within, dtype)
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
