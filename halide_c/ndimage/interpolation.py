"""Resampling with splines of orders 0 to 5.

Coordinates are always float64. `shift` and `zoom` move each axis by itself, so they take a pass for
each; the others blend a whole box of taps at each point.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl

from .._base.arrays import Array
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
from ._images import Dtype, Image, Value, type_of, variables
from ._plans import Plan, Shape, Window, as_dtype, step, stored, with_room_for

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_MARGIN = 12  # What SciPy adds to each side before it prefilters, in the modes that do not repeat.

# For each mode: how the taps go on past the edges, and how the prefilter's do.
_EXTENSIONS = {
    "constant": ("mirror", "mirror"),
    "grid-constant": ("constant", "mirror"),
    "nearest": ("nearest", "reflect"),
    "mirror": ("mirror", "mirror"),
    "reflect": ("reflect", "reflect"),
    "wrap": ("mirror", "mirror"),
    "grid-wrap": ("wrap", "wrap"),
}


# The definitions.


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


def _is_inside(x: Value, extent: Value) -> Value:
    return (x >= 0) & (x <= hl.f64(extent - 1))


def _taps(
    x: Value, extent: Value, order: int, mode: str, within: Dtype
) -> tuple[Value, list[Value]]:
    start, weights = _splines.taps(_folded(x, extent, mode), order, type_of(within))
    return hl.clamp(hl.i32(start), -order - 1, extent), weights


def _blend(weights: Sequence[Value], values: Sequence[Value]) -> Value:
    if len(weights) == 1:
        return values[0]
    return reduce(
        operator.add, (w * hl.cast(w.type(), v) for w, v in zip(weights, values, strict=True))
    )


@step
def _sampled(image: Image, *coordinates: Image, order: int, mode: str, within: Dtype) -> Value:
    """Blends along the last axis, then blends those along the one before, and so on."""
    extents = [image.extents[axis] for axis in image.axes]
    taps = [
        _taps(x.here(), n, order, mode, within) for x, n in zip(coordinates, extents, strict=True)
    ]

    def blended(*chosen: Value) -> Value:
        if len(chosen) == len(taps):
            return image.at(*chosen)
        start, weights = taps[len(chosen)]
        return _blend(weights, [blended(*chosen, start + i) for i in range(order + 1)])

    return blended()


@step
def _stretched(image: Image, line: Image, *, order: int, mode: str, within: Dtype) -> Value:
    """Along one axis, where `line` has the coordinate for each index."""
    start, weights = _taps(line.here(), image.extents[image.axes[0]], order, mode, within)
    start, *weights = line.like("taps", (start, *weights)).along(0).at(*image.position)
    start = hl.clamp(start, -order - 1, image.extents[image.axes[0]])
    return _blend(weights, [image.at(start + i) for i in range(order + 1)])


@step
def _line(before: Value, scale: Value, after: Value) -> Value:
    return (hl.f64(variables(1)[0]) + before) * scale + after


@step
def _plane(offset: Value, *slopes: Value, axes: Shape, rank: int) -> Value:
    indices = [hl.f64(variables(rank)[axis]) for axis in axes]
    return sum((x * slope for x, slope in zip(indices, slopes, strict=True)), offset)


@step
def _moved(image: Image, distance: Value) -> Value:
    return image.here() + distance


@step
def _padded(image: Image) -> Value:
    return image.here()


@step
def _masked(image: Image, cval: Value, *rest: Any, axes: Shape) -> Value:
    """`rest` is the coordinates, which are lines along any `axes`; and then the extents."""
    coordinates, extents = rest[: len(rest) // 2], rest[len(rest) // 2 :]
    lines = [
        x.along(0).at(*image.along(axis).position)
        for x, axis in zip(coordinates, axes, strict=False)
    ]
    is_inside = reduce(
        operator.and_, map(_is_inside, lines or [x.here() for x in coordinates], extents)
    )
    return hl.select(is_inside, image.here(), hl.cast(image.here().type(), cval))


@step
def _rounded(image: Image, *, to: Dtype) -> Value:
    """Halves go away from zero, and what does not fit saturates."""
    value = image.here()
    return hl.saturating_cast(type_of(to), value + hl.select(value > 0, 0.5, -0.5))


# Plans.


def _checked_order(order: Any, least: int = 0) -> int:
    if not least <= order <= 5:
        raise RuntimeError(
            f"The spline order is not supported: it must be {least} to 5, not {order}."
        )
    return operator.index(order)


def _checked_mode(mode: Any) -> str:
    plain = mode_of(mode)
    return plain if mode == "grid-mirror" else str(mode)


class _Spline(NamedTuple):
    """An array that is ready to be sampled."""

    plan: Plan
    axes: Shape
    margin: int
    order: int
    mode: str
    cval: float
    within: Dtype
    dtype: Dtype

    def window(self, *axes: int) -> Window:
        """Its taps along some axes."""
        mode, count = _EXTENSIONS[self.mode][0], len(axes)
        if self.order < 2 and mode != "constant" and self.mode in ("constant", "wrap", "reflect"):
            mode = "nearest"  # It is the same as far as any tap has weight, and is cheaper.
        return Window(axes, (0,) * count, (self.order + 1,) * count, mode, self.cval, True)

    def settings(self) -> dict[str, Any]:
        """The keywords of a step that samples it."""
        return {"order": self.order, "mode": self.mode, "within": self.within, "dtype": self.within}

    def finished(self, plan: Plan, coordinates: Sequence[Plan], lines: Shape) -> Plan:
        """Fills in `cval`, and rounds."""
        if self.mode == "constant":
            extents = [self.plan.shape[axis] for axis in self.axes]
            plan = _masked(plan, self.cval, *coordinates, *extents, axes=lines)
        if self.dtype.kind in "iu":
            plan = _rounded(plan, dtype=self.dtype, to=self.dtype)
        return as_dtype(plan, self.dtype)


def _spline(
    plan: Plan, axes: Shape, output: Any, order: Any, mode: Any, cval: Any, prefilter: Any
) -> _Spline:
    order, mode, cval, margin = _checked_order(order), _checked_mode(mode), real(cval), 0
    dtype = result_dtype(output, plan.dtype)
    is_narrow = order < 2 and dtype.char in "fbB" and np.can_cast(plan.dtype, _FLOAT32)
    within = _FLOAT32 if is_narrow else _FLOAT64
    if not plan.shape:
        raise RuntimeError("The input and output rank must be > 0.")
    if not math.prod(plan.shape):
        plan, mode = plan_of(np.full([n or 1 for n in plan.shape], cval)), "nearest"
    elif prefilter and order > 1:
        taps, filtering = _EXTENSIONS[mode]
        if taps in ("constant", "nearest"):
            margin, count = _MARGIN, len(axes)
            window = Window(axes, (-margin,) * count, (1,) * count, taps, cval, True)
            shape = tuple(n + 2 * margin * (axis in axes) for axis, n in enumerate(plan.shape))
            plan = _padded(plan, window=window, shape=shape)
        plan = stored(_splines.prefiltered(plan, order, axes, filtering, within))
    plan = with_room_for(cval, plan, _EXTENSIONS[mode][0], dtype)
    return _Spline(plan, axes, margin, order, mode, cval, within, dtype)


def _at_points(spline: _Spline, coordinates: Sequence[Plan]) -> Plan:
    if spline.margin:
        coordinates = [_moved(each, float(spline.margin)) for each in coordinates]
    window, shape = spline.window(*spline.axes), coordinates[0].shape
    plan = _sampled(spline.plan, *coordinates, window=window, shape=shape, **spline.settings())
    return spline.finished(plan, coordinates, ())


def _transformed(spline: _Spline, matrix: Array, offset: Any, shape: Shape, axes: Shape) -> Plan:
    """`axes` are the result's that the matrix has columns for."""
    coordinates = [
        _plane(float(start), *row, shape=shape, dtype=_FLOAT64, axes=axes, rank=len(shape))
        for start, row in zip(offset, matrix.tolist(), strict=True)
    ]
    return _at_points(spline, coordinates)


def _by_axis(spline: _Spline, terms: Sequence[Sequence[float]], shape: Shape) -> Plan:
    """Index i of each axis comes from (i + before) * scale + after, which are its terms."""
    plan, lines = spline.plan, []
    for extent, (before, scale, after) in zip(shape, terms, strict=True):
        line = _line(float(before), float(scale), float(after), shape=(extent,), dtype=_FLOAT64)
        lines.append(_moved(line, float(spline.margin)) if spline.margin else line)
    # The last axis needs gathers, so its pass comes when there are the fewest rows.
    is_growing = math.prod(shape[:-1]) > math.prod(plan.shape[:-1])
    for axis in spline.axes[::-1] if is_growing else spline.axes:
        so_far = (*plan.shape[:axis], shape[axis], *plan.shape[axis + 1 :])
        window, settings = spline.window(axis), spline.settings()
        plan = _stretched(plan, lines[axis], window=window, shape=so_far, **settings)
    return spline.finished(plan, lines, spline.axes)


def _all_axes(plan: Plan) -> Shape:
    return tuple(range(plan.ndim))


def _checked_shape(extents: Any) -> Shape:
    shape = tuple(map(operator.index, extents))
    if not shape:
        raise RuntimeError("The input and output rank must be > 0.")
    if min(shape) < 0:
        raise ValueError(f"Negative dimensions are not allowed, but the shape would be {shape}.")
    return shape


# The public functions.


@public
def spline_filter1d(
    input: Any, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Any:
    """The coefficients of the B-spline through the elements along one axis."""
    order = _checked_order(order)
    dtype = result_dtype(output, input.dtype)
    if order > 1:
        axes, mode = [axis_of(axis, input.ndim)], _EXTENSIONS[_checked_mode(mode)][1]
        return _splines.prefiltered(input, order, axes, mode, dtype)
    return as_dtype(input, dtype)


@public
def spline_filter(
    input: Any, order: int = 3, output: Any = np.float64, mode: str = "mirror"
) -> Any:
    """`spline_filter1d` along every axis."""
    order = _checked_order(order, 2)
    dtype, mode = result_dtype(output, input.dtype), _EXTENSIONS[_checked_mode(mode)][1]
    plan = _splines.prefiltered(input, order, _all_axes(input), mode, dtype)
    return as_dtype(plan, dtype)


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
    coordinates = [*map(plan_of, array_of(coordinates))]
    if coordinates and not coordinates[0].shape:
        raise RuntimeError("The input and output rank must be > 0.")
    if len(coordinates) != input.ndim:
        raise RuntimeError(
            f"Invalid shape for the coordinate array: its first extent is {len(coordinates)}, but "
            f"the input has {input.ndim} axes."
        )
    spline = _spline(input, _all_axes(input), output, order, mode, cval, prefilter)
    return _at_points(spline, [as_dtype(each, _FLOAT64) for each in coordinates])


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
    spline = _spline(input, axes, output, order, mode, cval, prefilter)
    if is_diagonal:
        terms = [(b / a, a, 0) if a else (0, 0, b) for a, b in zip(matrix, offset, strict=True)]
        return _by_axis(spline, terms, shape)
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
    spline = _spline(input, _all_axes(input), output, order, mode, cval, prefilter)
    return _by_axis(spline, terms, input.shape)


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
    spline = _spline(input, _all_axes(input), output, order, mode, cval, prefilter)
    return _by_axis(spline, terms, shape)


def _rotation(degrees: float) -> Array:
    """Whole quarter turns are taken out first, so that they are exact."""
    quarters = round(degrees / 90)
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
