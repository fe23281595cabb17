"""Functions that move elements about: views, borders, repeats, differences and joins."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

import halide_c as hl

from . import graph, views
from .creation import as_shape, filled
from .elementwise import apply, arrays_in, cast, value_of
from .graph import Node, Operation, Value
from .storage import FlushNeeded
from .trace import Trace, Unfusable, fuses
from .views import Array, Shape

if TYPE_CHECKING:
    from .pipelines import Stage

# These never look at the elements of an ndarray.
_VIEWING: list[Any] = [
    *(np.transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.expand_dims, np.squeeze, np.rot90),
    *(np.flip, np.fliplr, np.flipud, np.broadcast_to, np.broadcast_arrays, np.real, np.imag),
    *(np.atleast_1d, np.atleast_2d, np.atleast_3d, np.diagonal),
    *(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj, np.isscalar),
    *(np.shares_memory, np.may_share_memory, np.lib.stride_tricks.sliding_window_view),
]
_BOUNDARIES = {
    "edge": hl.BoundaryConditions.repeat_edge,
    "wrap": hl.BoundaryConditions.repeat_image,
    "symmetric": hl.BoundaryConditions.mirror_image,
    "reflect": hl.BoundaryConditions.mirror_interior,
}


def _view(function: Callable[..., Any], trace: Trace, /, *values: Any, **named: Any) -> Any:
    if arrays_in([each for each in (*values, *named.values()) if type(each) is not np.ndarray]):
        raise Unfusable("it was given a list of arrays")
    return function(*values, **named)


def _split(
    function: Callable[..., Any], trace: Trace, ary: Array, indices_or_sections: Any, axis: int = 0
) -> Any:
    """The indices are the one setting that can be an array of any length."""
    if type(indices_or_sections) is np.ndarray:
        trace.settled(indices_or_sections)
    return _view(function, trace, ary, indices_or_sections, axis)


for _function in (np.split, np.array_split):
    fuses(_function)(partial(_split, _function))
for _function in _VIEWING:
    fuses(_function)(partial(_view, _function))
for _name in ("transpose", "swapaxes", "squeeze", "diagonal", "view"):
    fuses(_name)(partial(_view, getattr(np.ndarray, _name)))


def _dense(trace: Trace, a: Array) -> Array:
    """Itself in C order, or a pending copy that is."""
    if a.flags.c_contiguous:
        return a
    trace.require_large(a.nbytes, a)
    return trace.hold(trace.allocate(a.shape, a.dtype), trace.read(a))


@fuses("reshape")
def _reshape_method(trace: Trace, a: Array, /, *shape: Any) -> Array:
    if a.flags.c_contiguous:
        return a.reshape(*shape)
    try:
        return a.reshape(*shape, copy=False)
    except ValueError:
        return _dense(trace, a).reshape(*shape)


@fuses(np.reshape)
def _reshape(trace: Trace, a: Array, shape: Any, /) -> Array:
    return _reshape_method(trace, a, shape)


@fuses(np.ravel, "ravel")
def _ravel(trace: Trace, a: Array, /) -> Array:
    return _dense(trace, a).ravel()


def _define_extend(stage: Stage, source: Stage) -> Any:
    mode, is_extended = stage.static
    sizes, bounds, coordinates = iter(stage.sizes), list[Any](), []
    for axis, extends in zip(stage.axes, is_extended, strict=True):
        coordinates.append(axis - next(sizes) if extends else axis)
        bounds.append((0, next(sizes)) if extends else (hl.Expr(), hl.Expr()))
    return _BOUNDARIES[mode](source.source, bounds[::-1])[(*coordinates[::-1],)]


def _evaluate_extend(node: Node, array: Array) -> Array:
    if node.shape == array.shape:
        return np.roll(array, node.data, (*range(array.ndim),))
    after = np.subtract(node.shape, array.shape) - node.data
    return np.pad(array, np.transpose([node.data, after]), node.static[0])


EXTEND = Operation(_define_extend, _evaluate_extend)


@lru_cache(256)
def _extension(own: Shape, before: Shape, shape: Shape) -> tuple[tuple[bool, ...], list[int]]:
    """Which axes change, and the sizes that say how."""
    changes = [(b, n) if b or n != m else () for b, n, m in zip(before, own, shape, strict=True)]
    return tuple(map(bool, changes)), [size for pair in changes for size in pair]


@graph.partwise
def extended(node: Node, mode: str, before: Sequence[int], shape: Shape) -> Node:
    """A value that goes on beyond its edges as in `np.pad`, moved along by `before`."""
    changes, sizes = _extension(node.shape, tuple(before), shape)
    return (
        Node(EXTEND, (node,), shape, node.dtype, (mode, changes), sizes, before) if sizes else node
    )


def _read_large(trace: Trace, a: Array, growth: int = 1) -> Any:
    trace.require_large(getattr(a, "nbytes", 0) * growth, a)
    if not a.ndim:
        raise Unfusable("the array has no axes")
    return trace.read(a)


@fuses(np.pad)
def _pad(trace: Trace, array: Array, pad_width: Any, mode: str = "constant", **named: Any) -> Any:
    value, widths = _read_large(trace, array), np.asarray(pad_width)
    pairs = np.broadcast_to(widths, (array.ndim, 2)).tolist()
    if widths.dtype.kind != "i" or widths.min() < 0:
        raise Unfusable("the widths are not counts")
    before, model = [first for first, _ in pairs], array if array.flags.fnc else None
    shape = tuple(n + sum(pair) for n, pair in zip(array.shape, pairs, strict=True))
    if (
        mode == "constant"
        and not any(map(np.ndim, named.values()))
        and not arrays_in([*named.values()])
    ):
        fill = np.pad(np.zeros(1, array.dtype), 1, **named)[0] if named else 0
        result = filled(trace, shape, array.dtype, fill, model)
        inside = tuple(slice(b, b + n) for b, n in zip(before, array.shape, strict=True))
        trace.write(result[inside], value)
        return result
    is_wide = any(max(pair) >= n for n, pair in zip(array.shape, pairs, strict=True))
    if named or mode not in _BOUNDARIES or (is_wide and mode != "edge"):
        raise Unfusable(f"the mode {mode!r} is not fused with these arguments")
    return trace.result(extended(value, mode, before, shape), model)


@lru_cache(256)
def _shifts(shape: Shape, amounts: Shape, axes: Shape) -> Shape:
    """The shortest shift along each axis that makes a roll."""
    totals = [0] * len(shape)
    for amount, axis in np.broadcast(amounts, axes):
        totals[views.axis_of(axis, len(shape))] += int(amount)
    return tuple((total + n // 2) % n - n // 2 for total, n in zip(totals, shape, strict=True))


@fuses(np.roll)
def _roll(trace: Trace, a: Array, shift: Any, axis: Any = None) -> Any:
    value = _read_large(trace, a)
    if axis is None and a.ndim > 1:
        raise Unfusable("it rolls the flattened array")
    before = _shifts(a.shape, as_shape(shift), as_shape(0 if axis is None else axis))
    return trace.result(extended(value, "wrap", before, a.shape), a)


@fuses(np.tile)
def _tile(trace: Trace, a: Array, /, reps: Any) -> Any:
    counts = as_shape(reps)
    value = _read_large(trace, a, int(np.prod(counts)))
    if min(counts) < 1 or not a.flags.c_contiguous:
        raise Unfusable("only a C array is tiled")
    rank = max(a.ndim, len(counts))
    own, counts = (1,) * (rank - a.ndim) + a.shape, (1,) * (rank - len(counts)) + counts
    shape = tuple(map(operator.mul, own, counts))
    value = graph.broadcast(
        value, tuple(n if n > 1 else m for n, m in zip(own, shape, strict=True))
    )
    return trace.result(extended(value, "wrap", [0] * rank, shape))


def _define_repeat(stage: Stage, source: Stage) -> Any:
    coordinates = [*stage.axes]
    coordinates[stage.static] //= stage.sizes[0]
    return source.at(coordinates)


REPEAT = Operation(_define_repeat, lambda node, array: array.repeat(node.sizes[0], node.static))


@fuses(np.repeat, "repeat")
def _repeat(trace: Trace, a: Array, repeats: Any, axis: Any = None) -> Any:
    if type(repeats) is not int or (axis is None and np.ndim(a) > 1):
        raise Unfusable("only one count, along one axis, is fused")
    value = _read_large(trace, a, repeats)
    axis = views.axis_of(axis or 0, a.ndim)
    shape = (*a.shape[:axis], a.shape[axis] * repeats, *a.shape[axis + 1 :])
    parts = [Node(REPEAT, (node,), shape, node.dtype, axis, [repeats]) for node in value.parts]
    return trace.result(graph.joined(parts))


def _sliced(value: Value, axis: int, start: int, count: int) -> Any:
    where = [*views.identity(len(value.shape))]
    where[axis] = (start, ((axis, 1),))
    return graph.remap(value, (*value.shape[:axis], count, *value.shape[axis + 1 :]), (*where,))


def _along(array: Array, axis: int, start: int, count: int) -> Array:
    return array[(slice(None),) * axis + (slice(start, start + count),)]


@fuses(np.diff)
def _diff(trace: Trace, a: Array, n: int = 1, axis: int = -1) -> Any:
    value, axis = _read_large(trace, a), views.axis_of(axis, a.ndim)
    if not 0 < n < min(a.shape[axis], 8) or not views.is_in_c_order(a):
        raise Unfusable("only a few differences of a C array are fused")
    for count in range(a.shape[axis] - 1, a.shape[axis] - 1 - n, -1):
        later, earlier = _sliced(value, axis, 1, count), _sliced(value, axis, 0, count)
        value = apply(np.not_equal if a.dtype == bool else np.subtract, later, earlier)
    return trace.result(value)


@fuses(np.gradient)
def _gradient(trace: Trace, f: Array, *spacings: Any, axis: Any = None) -> Any:
    value = _read_large(trace, f)
    axes = range(f.ndim) if axis is None else views.axes_of(axis, f.ndim)
    spacings = spacings * len(axes) if len(spacings) == 1 else spacings or (1.0,) * len(axes)
    if f.dtype.kind not in "iuf" or any(type(h) not in (int, float, np.float64) for h in spacings):
        raise Unfusable("only real numbers, evenly spaced, are fused")
    value, results = cast(value, f.dtype if f.dtype.kind == "f" else np.dtype(float)), []
    for each, spacing in zip(axes, spacings, strict=True):
        if (n := f.shape[each]) < 3:
            raise Unfusable("an axis is too short")
        results.append(filled(trace, f.shape, value.dtype, None, f))
        for at, count, low, gap in ((1, n - 2, 0, 2), (0, 1, 0, 1), (n - 1, 1, n - 2, 1)):
            ends = _sliced(value, each, low + gap, count), _sliced(value, each, low, count)
            run = value_of(trace, float(gap) * spacing)
            slope = cast(apply(np.divide, apply(np.subtract, *ends), run), value.dtype)
            trace.write(_along(results[-1], each, at, count), slope)
    return results[0] if len(results) == 1 else tuple(results)


def _check_pieces(trace: Trace, arrays: Any) -> None:
    if type(arrays) not in (list, tuple):
        raise Unfusable("it was not given a list")
    trace.require_large(sum(each.nbytes for each in arrays_in(arrays)), *arrays)
    if not all(type(each) is np.ndarray for each in arrays):
        raise Unfusable("only arrays are joined")


@fuses(np.concatenate)
def _concatenate(trace: Trace, arrays: Sequence[Array], /, axis: int = 0) -> Array:
    _check_pieces(trace, arrays)
    shape, axis = [*arrays[0].shape], views.axis_of(axis, arrays[0].ndim)
    shape[axis] = sum(each.shape[axis] for each in arrays)
    values = [trace.read(each) for each in arrays]
    with np.errstate(all="ignore"):
        model = np.concatenate([*map(views.miniature, arrays)], axis)
    result, start = filled(trace, (*shape,), model.dtype, None, model), 0
    for value in values:
        place = _along(result, axis, start, value.shape[axis])
        if place.shape != value.shape:
            raise Unfusable("the shapes do not match")
        try:
            trace.write(place, cast(value, result.dtype))
        except FlushNeeded:
            raise Unfusable("there are too many pieces") from None
        start += value.shape[axis]
    return result


@fuses(np.stack)
def _stack(trace: Trace, arrays: Sequence[Array], axis: int = 0) -> Array:
    _check_pieces(trace, arrays)
    return _concatenate(trace, [np.expand_dims(a, operator.index(axis)) for a in arrays], axis)


@fuses(np.vstack)
def _vstack(trace: Trace, tup: Sequence[Array]) -> Array:
    _check_pieces(trace, tup)
    return _concatenate(trace, [*map(np.atleast_2d, tup)], 0)


@fuses(np.hstack)
def _hstack(trace: Trace, tup: Sequence[Array]) -> Array:
    _check_pieces(trace, tup)
    return _concatenate(trace, tup, min(tup[0].ndim - 1, 1))


@fuses(np.dstack)
def _dstack(trace: Trace, tup: Sequence[Array]) -> Array:
    _check_pieces(trace, tup)
    return _concatenate(trace, [*map(np.atleast_3d, tup)], 2)
