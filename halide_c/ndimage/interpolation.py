"""Resampling with splines of orders 0 to 5. Each function says where the result's points lie."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from .._run.libraries import cuda_library
from . import _splines
from ._arguments import (
    Output,
    array_of,
    axis_of,
    mode_of,
    per_axis,
    plan_of,
    real,
    real_array,
    result_dtype,
)
from ._calls import public
from ._images import Value, variables
from ._plans import Plan, Shape, as_dtype, step
from ._sampling import EXTENSIONS, Spline

_FLOAT64 = np.dtype(np.float64)


@step
def _line(before: Value, scale: Value, after: Value) -> Value:
    return (hl.f64(variables(1)[0]) + before) * scale + after


@step
def _plane(offset: Value, *slopes: Value, axes: Shape, rank: int) -> Value:
    indices = [hl.f64(variables(rank)[axis]) for axis in axes]
    return sum((x * slope for x, slope in zip(indices, slopes, strict=True)), offset)


def _checked_order(order: Any, least: int = 0) -> int:
    if not least <= order <= 5:
        raise RuntimeError(
            f"The spline order is not supported: it must be {least} to 5, not {order}."
        )
    return operator.index(order)


def _checked_mode(mode: Any) -> str:
    """Here `grid-constant` and `grid-wrap` differ from `constant` and `wrap`."""
    mode_of(mode)
    return "reflect" if mode == "grid-mirror" else str(mode)


def _spline(
    plan: Plan, axes: Shape, output: Any, order: Any, mode: Any, cval: Any, prefilter: bool
) -> Spline:
    order, mode, cval = _checked_order(order), _checked_mode(mode), real(cval)
    dtype = result_dtype(output, plan.dtype)
    if not plan.shape:
        raise RuntimeError("The input and output rank must be > 0.")
    if 0 in plan.shape:  # Every point is outside it.
        plan, order, mode = plan_of(np.full([n or 1 for n in plan.shape], cval)), 0, "nearest"
    return Spline(plan, axes, dtype, order, mode, cval, prefilter)


def _transformed(spline: Spline, matrix: Array, offset: Any, shape: Shape, axes: Shape) -> Plan:
    """`axes` are the result's that the matrix has columns for."""
    settings = {"shape": shape, "dtype": _FLOAT64, "axes": axes, "rank": len(shape)}
    rows = zip(offset, matrix.tolist(), strict=True)
    return spline.at_points([_plane(float(start), *row, **settings) for start, row in rows])


def _scaled(
    plan: Plan,
    terms: Sequence[Sequence[float]],
    shape: Shape,
    output: Any,
    order: Any,
    mode: Any,
    cval: Any,
    prefilter: bool,
) -> Plan:
    """Index i of each axis comes from (i + before) * scale + after, which are its terms."""

    def is_still(axis: int) -> bool:
        before, scale, after = terms[axis]
        is_same = scale == 1 and before == -after and shape[axis] == plan.shape[axis] > 0
        return is_same and (prefilter or order < 2)

    axes = tuple(axis for axis in _all_axes(plan) if not is_still(axis)) or (0,)
    spline = _spline(plan, axes, output, order, mode, cval, prefilter)
    lines = [_line(*map(float, terms[a]), shape=(shape[a],), dtype=_FLOAT64) for a in axes]
    return spline.by_axis(lines)


def _all_axes(plan: Plan) -> Shape:
    return tuple(range(plan.ndim))


def _checked_shape(extents: Any) -> Shape:
    shape = tuple(map(operator.index, extents))
    if not shape:
        raise RuntimeError("The input and output rank must be > 0.")
    if min(shape) < 0:
        raise ValueError(f"Negative dimensions are not allowed, but the shape would be {shape}.")
    return shape


@public
def spline_filter1d(
    input: Any, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Any:
    """The coefficients of the B-spline through the elements along one axis."""
    order = _checked_order(order)
    dtype = result_dtype(output, input.dtype)
    if order > 1:
        axes, mode = [axis_of(axis, input.ndim)], EXTENSIONS[_checked_mode(mode)][1]
        return _splines.prefiltered(input, order, axes, mode, dtype)
    return as_dtype(input, dtype)


@public
def spline_filter(
    input: Any, order: int = 3, output: Any = np.float64, mode: str = "mirror"
) -> Any:
    """`spline_filter1d` along every axis."""
    order = _checked_order(order, 2)
    dtype, mode = result_dtype(output, input.dtype), EXTENSIONS[_checked_mode(mode)][1]
    plan = _splines.prefiltered(input, order, _all_axes(input), mode, dtype)
    return as_dtype(plan, dtype)


def _coordinates_of(given: Any) -> list[Plan]:
    rows = given if type(given) in (list, tuple) else [given]
    if not any(map(cuda_library, rows)):
        given = array_of(given)
        if given.dtype.kind in "biu":  # Or each of their types would need a compile.
            given = given.astype(np.float64)
    plans = [*map(plan_of, given)]
    if len({each.shape for each in plans}) > 1:
        raise ValueError(f"The coordinates differ in shape: {[each.shape for each in plans]}.")
    return plans


@public
def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    """Samples at any points. `coordinates[k]` has the place of each along axis k."""
    coordinates = _coordinates_of(coordinates)
    if coordinates and not coordinates[0].shape:
        raise RuntimeError("The input and output rank must be > 0.")
    if len(coordinates) != input.ndim:
        raise RuntimeError(
            f"Invalid shape for the coordinate array: its first extent is {len(coordinates)}, but "
            f"the input has {input.ndim} axes."
        )
    spline = _spline(input, _all_axes(input), output, order, mode, cval, prefilter)
    return spline.at_points([as_dtype(each, _FLOAT64) for each in coordinates])


@public
def affine_transform(
    input: Any,
    matrix: Any,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    """Samples at `matrix @ index + offset`. The matrix may be a diagonal, or be homogeneous."""
    matrix = real_array(matrix)
    if output_shape is None:
        output_shape = output.shape if isinstance(output, Output) else input.shape
    shape, axes = _checked_shape(output_shape), _all_axes(input)
    rank = len(axes)
    if matrix.shape in ((rank, rank + 1), (rank + 1, rank + 1)):
        if len(matrix) > rank and matrix[rank].tolist() != [0] * rank + [1]:
            raise ValueError(
                f"A homogeneous matrix's last row must be 0, ..., 1, not {matrix[rank]}."
            )
        matrix, offset = matrix[:rank, :rank], matrix[:rank, rank]
    is_diagonal = matrix.shape == (rank,) and len(shape) == rank
    if not is_diagonal and matrix.shape != (rank, len(shape)):
        raise RuntimeError(
            f"The affine matrix has the wrong shape: {matrix.shape}, not {(rank, len(shape))}."
        )
    offset = real_array(per_axis(offset, axes, "offset"))
    if offset.ndim != 1:
        raise RuntimeError(f"The offset must be a number or a vector, not of shape {offset.shape}.")
    if is_diagonal:
        terms = [(b / a, a, 0) if a else (0, 0, b) for a, b in zip(matrix, offset, strict=True)]
        return _scaled(input, terms, shape, output, order, mode, cval, prefilter)
    spline = _spline(input, axes, output, order, mode, cval, prefilter)
    return _transformed(spline, matrix, offset, shape, tuple(range(len(shape))))


@public
def shift(
    input: Any,
    shift: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    """Moves the contents along each axis, by amounts that need not be whole."""
    terms = [(-each, 1, 0) for each in per_axis(shift, input.shape, "shift")]
    return _scaled(input, terms, input.shape, output, order, mode, cval, prefilter)


@public
def zoom(
    input: Any,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Any:
    """Resizes. The end elements' centres stay put, or with `grid_mode` their outer edges do."""
    factors = per_axis(zoom, input.shape, "zoom")
    shape = _checked_shape(
        round(float(n * each)) for n, each in zip(input.shape, factors, strict=True)
    )
    if prefilter and all(each == 1 for each in factors):
        _checked_order(order)
        return as_dtype(input, result_dtype(output, input.dtype))
    pairs = zip(input.shape, shape, strict=True)
    if grid_mode:
        terms = [(0.5, old / new if new else 1, -0.5) for old, new in pairs]
    else:
        terms = [(0, (old - 1) / (new - 1) if new > 1 else 1, 0) for old, new in pairs]
    return _scaled(input, terms, shape, output, order, mode, cval, prefilter)


def _rotation(degrees: float) -> Array:
    """Whole quarter turns are taken out first, so that they are exact.

    At 45 degrees many points lie midway between two elements, and the last bit of the sine chooses.
    Rounding half a quarter turn away from zero gives SciPy's bit.
    """
    quarters = int(degrees / 90 + math.copysign(0.5, degrees))
    rest = math.radians(degrees - 90 * quarters)
    cosine, sine = math.cos(rest), math.sin(rest)
    for _ in range(quarters % 4):
        cosine, sine = -sine, cosine
    return np.array([[cosine, sine], [-sine, cosine]])


@public
def rotate(
    input: Any,
    angle: float,
    axes: Any = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Any = 0.0,
    prefilter: bool = True,
) -> Any:
    """Turns each plane of two axes about its centre, by degrees. `reshape` makes room for it."""
    axes = list(axes)
    rank = input.ndim
    is_valid = all(float(axis).is_integer() and -rank <= axis < rank for axis in axes)
    if rank < 2 or len(axes) != 2 or not is_valid or (axes[0] - axes[1]) % rank == 0:
        raise ValueError(f"The axes must be two different ones of the input's {rank}, not {axes}.")
    axes = tuple(sorted(int(axis) % rank for axis in axes))
    matrix, old = _rotation(float(angle)), np.array([input.shape[axis] for axis in axes])
    corners = matrix @ [[0, 0, old[0], old[0]], [0, old[1], 0, old[1]]]
    new = (np.ptp(corners, axis=1) + 0.5).astype(int) if reshape else old
    offset = (old - 1) / 2 - matrix @ ((new - 1) / 2)
    extents = dict(zip(axes, new.tolist(), strict=True))
    shape = tuple(extents.get(*each) for each in enumerate(input.shape))
    spline = _spline(input, axes, output, order, mode, cval, prefilter)
    return _transformed(spline, matrix, offset, shape, axes)
