"""Sums, extremes, running sums and products of matrices."""

from __future__ import annotations

import math
import string
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

import halide_c as hl

from . import graph, views
from .arithmetic import in_numpy
from .elementwise import BOOL, apply, call_ufunc, cast, choose, order_of
from .graph import Dtype, Node, Operation, Value
from .trace import HANDLERS, Trace, Unfusable, byte_count, fuses
from .views import Array

if TYPE_CHECKING:
    from .pipelines import Stage

Axes = tuple[int, ...]
_INTP = np.dtype(np.intp)
_FOLDS = {"sum": hl.sum, "prod": hl.product, "min": hl.minimum, "max": hl.maximum}
_FOLDS_TO_PLACES = {"argmin": hl.argmin, "argmax": hl.argmax}
_LONG_ROW = 64  # From here on, the cost of starting one of NumPy's inner loops is small.
_THIN = 8  # BLAS gains nothing on a matrix with no more rows and columns than this.


def _define_reduce(stage: Stage, source: Stage) -> Any:
    kind, axes = stage.static
    domain = hl.RDom([(0, extent) for extent in reversed(stage.sizes)])
    reduced, kept = dict(zip(reversed(axes), domain, strict=True)), iter(stage.axes)
    term = source.at([reduced[i] if i in reduced else next(kept) for i in range(len(source.axes))])
    name = f"{stage.name} {kind}"
    if kind in _FOLDS:
        return _FOLDS[kind](domain, term, name)
    *places, _ = _FOLDS_TO_PLACES[kind](domain, term, name)
    flat = hl.i64(places.pop())
    for extent in stage.sizes[1:]:
        flat = flat * extent + places.pop()
    return flat


def _evaluate_reduce(node: Node, array: Array) -> Any:
    kind, axes = node.static
    if kind in _FOLDS:
        return getattr(array, kind)(axes).astype(node.dtype, copy=False)
    return getattr(array, kind)(axes[0] if len(axes) == 1 else None)


def _has_long_rows(array: Array) -> bool:
    rows = zip(array.shape, array.strides, strict=True)
    return any(extent >= _LONG_ROW and stride == array.itemsize for extent, stride in rows)


REDUCE = Operation(_define_reduce, _evaluate_reduce, suits_numpy=_has_long_rows)


def _fold(kind: str, value: Value, axes: Axes) -> Any:
    """The last of the axes is innermost."""
    shape = tuple(n for axis, n in enumerate(value.shape) if axis not in axes)
    if not axes or (value.dtype.kind == "c" and kind != "sum"):
        raise Unfusable("it has no axis to reduce, or complex numbers to order")
    size = math.prod(value.shape)
    is_whole = type(value) is Node and not shape and [*axes] == sorted(axes)
    if (
        is_whole
        and size <= graph.LARGEST_EXTENT
        and (line := graph.reshaped(value.parts[0], (size,)))
    ):
        value, axes = line, (0,)  # One long row, however short the array's are.
    sizes, static = [value.shape[axis] for axis in axes], (kind, axes)
    dtype = _INTP if kind in _FOLDS_TO_PLACES else value.parts[0].dtype
    return graph.joined([Node(REDUCE, (n,), shape, dtype, static, sizes) for n in value.parts])


def _restored(result: Value, shape: views.Shape, axes: Axes) -> Any:
    return graph.spread(result, shape, [axis for axis in range(len(shape)) if axis not in axes])


def _total_dtype(own: Dtype, asked: Any) -> Dtype:
    if asked is None:
        return np.dtype({"b": np.int_, "i": np.int_, "u": np.uint}.get(own.kind, own))
    if np.dtype(asked) == BOOL or not np.can_cast(own, asked, "same_kind"):
        raise Unfusable(f"{own} is not summed as {np.dtype(asked)}")
    return np.dtype(asked)  # type: ignore[no-any-return]


def _is_number(value: Value) -> Any:
    return apply(np.equal, value, value)


def _without_nans(value: Value, stand_in: float) -> Any:
    if value.dtype.kind not in "fc":
        return value
    return choose(_is_number(value), value, stand_in, value.dtype)


def _sum(value: Value, axes: Axes, skips_nans: bool, dtype: Any = None) -> Any:
    value = _without_nans(value, 0) if skips_nans else value
    return _fold("sum", cast(value, _total_dtype(value.dtype, dtype)), axes)


def _prod(value: Value, axes: Axes, skips_nans: bool, dtype: Any = None) -> Any:
    value = cast(value, _total_dtype(value.dtype, dtype))
    if value.dtype.kind not in "iu":
        raise Unfusable("only products of integers are fused")
    return _fold("prod", value, axes)


def _count(value: Value, axes: Axes, skips_nans: bool) -> Any:
    if skips_nans and value.dtype.kind in "fc":
        return _sum(_is_number(value), axes, False)
    return math.prod(value.shape[axis] for axis in axes)


def _divided(total: Value, count: Any) -> Any:
    return graph.joined([apply(np.divide, part, cast(count, part.dtype)) for part in total.parts])


def _mean(value: Value, axes: Axes, skips_nans: bool, dtype: Any = None) -> Any:
    dtype = dtype or (value.dtype if value.dtype.kind in "fc" else float)
    if np.dtype(dtype).kind not in "fc":
        raise Unfusable("a mean is fused only in floats")
    return _divided(_sum(value, axes, skips_nans, dtype), _count(value, axes, skips_nans))


def _var(value: Value, axes: Axes, skips_nans: bool, *, ddof: int = 0) -> Any:
    count = _count(value, axes, skips_nans)
    if value.dtype.kind == "c" or type(ddof) is not int or (type(count) is int and ddof >= count):
        raise Unfusable("it needs real numbers, and degrees of freedom")
    mean = _restored(_mean(value, axes, skips_nans), value.shape, axes)
    squares = apply(np.square, apply(np.subtract, value, mean))
    if type(count) is int:
        return _divided(_fold("sum", squares, axes), count - ddof)
    total = _fold("sum", choose(_is_number(value), squares, 0, squares.dtype), axes)
    freedom = apply(np.subtract, count, ddof)
    return choose(apply(np.greater, freedom, 0), _divided(total, freedom), math.nan, total.dtype)


def _std(value: Value, axes: Axes, skips_nans: bool, *, ddof: int = 0) -> Any:
    return apply(np.sqrt, _var(value, axes, skips_nans, ddof=ddof))


def _extreme(kind: str, value: Value, axes: Axes, skips_nans: bool) -> Any:
    if value.dtype == BOOL:
        return cast(_fold(kind, cast(value, np.dtype(np.uint8)), axes), BOOL)
    if not skips_nans or value.dtype.kind != "f":
        return _fold(kind, value, axes)
    found = _fold(kind, _without_nans(value, math.inf if kind == "min" else -math.inf), axes)
    return choose(_extreme("max", _is_number(value), axes, False), found, math.nan, value.dtype)


def _truth(kind: str, value: Value, axes: Axes, skips_nans: bool) -> Any:
    return _extreme(kind, cast(value, BOOL), axes, False)


def _count_nonzero(value: Value, axes: Axes, skips_nans: bool) -> Any:
    if len(axes) == len(value.shape) and not isinstance(np.count_nonzero([1]), np.generic):
        raise Unfusable("this NumPy gives a Python int")
    return _sum(cast(value, BOOL), axes, False)


def _place(kind: str, value: Value, axes: Axes, skips_nans: bool) -> Any:
    value = (
        _without_nans(value, math.inf if kind == "argmin" else -math.inf) if skips_nans else value
    )
    value = cast(value, np.dtype(np.uint8)) if value.dtype == BOOL else value
    return _fold(kind, value, tuple(sorted(axes)))


def _reduction(
    compute: Callable[..., Value],
    skips_nans: bool,
    trace: Trace,
    /,
    a: Array,
    axis: Any = None,
    *,
    keepdims: bool = False,
    **named: Any,
) -> Any:
    trace.require_large(getattr(a, "nbytes", 0), a)
    is_one_pass = not skips_nans and compute not in (_var, _std)
    if axis is None and is_one_pass and a.flags.forc and not keepdims and not trace.is_pending(a):
        raise Unfusable("")  # There is nothing to fuse, before it or after.
    if (skips_nans or compute is _count_nonzero) and a.ndim > 2 and 0 in a.strides:
        raise Unfusable("NumPy orders the result by a copy of the broadcast array")
    value = trace.read(a)
    axes = (*range(a.ndim),) if axis is None else views.axes_of(axis, a.ndim)
    axes = tuple(sorted(axes, key=lambda each: -abs(a.strides[each])))
    result = compute(value, axes, skips_nans, **named)
    if keepdims:
        result = _restored(
            result, tuple(1 if i in axes else n for i, n in enumerate(a.shape)), axes
        )
    if len(result.shape) < 2 or views.is_in_c_order(a) or getattr(compute, "func", 0) is _place:
        return trace.result(result)
    return trace.result(result, np.asarray(views.miniature(a).any(axes, keepdims=keepdims)))


def _arg_reduction(
    kind: str,
    skips_nans: bool,
    trace: Trace,
    /,
    a: Array,
    axis: Any = None,
    *,
    keepdims: bool = False,
) -> Any:
    if type(axis) is tuple:
        raise Unfusable("it takes one axis")
    # A line of nothing but NaNs must raise here, so the array is looked at.
    if skips_nans and np.isnan(np.fmax.reduce(trace.settled(np.asarray(a)), axis)).any():
        raise Unfusable("a line is all NaN")
    return _reduction(partial(_place, kind), skips_nans, trace, a, axis, keepdims=keepdims)


_COMPUTED: dict[str, Callable[..., Value]] = {
    "sum": _sum,
    "prod": _prod,
    "mean": _mean,
    "var": _var,
    "std": _std,
    **{kind: partial(_extreme, kind) for kind in ("min", "max")},
}
for _name, _compute in _COMPUTED.items():
    fuses(_name, getattr(np, _name))(partial(_reduction, _compute, False))
    fuses(getattr(np, f"nan{_name}"))(partial(_reduction, _compute, True))
for _name in _FOLDS_TO_PLACES:
    fuses(_name, getattr(np, _name))(partial(_arg_reduction, _name, False))
    fuses(getattr(np, f"nan{_name}"))(partial(_arg_reduction, _name, True))
fuses(np.amin)(partial(_reduction, _COMPUTED["min"], False))
fuses(np.amax)(partial(_reduction, _COMPUTED["max"], False))
fuses("any", np.any)(partial(_reduction, partial(_truth, "max"), False))
fuses("all", np.all)(partial(_reduction, partial(_truth, "min"), False))
fuses(np.count_nonzero)(partial(_reduction, _count_nonzero, False))


def _define_scan(stage: Stage, source: Stage) -> Any:
    totals, later = stage.new_func(source.here()), hl.RDom([(1, stage.sizes[0])]).x
    here, before = [*stage.axes], [*stage.axes]
    here[stage.static], before[stage.static] = later, later - 1
    totals[(*here[::-1],)] += totals[(*before[::-1],)]
    return totals


SCAN = Operation(_define_scan, lambda node, array: array.cumsum(node.static, node.dtype))


@fuses(np.cumsum, "cumsum")
def _cumsum(trace: Trace, a: Array, axis: Any = None, dtype: Any = None) -> Any:
    trace.require_large(getattr(a, "nbytes", 0), a)
    if axis is None and a.ndim != 1:
        raise Unfusable("it runs along the flattened array")
    axis = views.axis_of(axis or 0, a.ndim)
    value, steps = cast(trace.read(a), _total_dtype(a.dtype, dtype)), [a.shape[axis] - 1]
    parts = [Node(SCAN, (node,), a.shape, node.dtype, axis, steps) for node in value.parts]
    return trace.result(graph.joined(parts), order_of([a]))


def _reduce(
    trace: Trace,
    ufunc: np.ufunc,
    a: Array,
    /,
    axis: Any = 0,
    dtype: None = None,
    out: None = None,
    keepdims: bool = False,
) -> Any:
    if ufunc not in _REDUCERS or dtype is not None or out is not None:
        raise Unfusable("it is not fused with these arguments")
    return HANDLERS[_REDUCERS[ufunc]](trace, a, axis, keepdims=keepdims)


def _outer_of(trace: Trace, ufunc: np.ufunc, a: Array, b: Array, /) -> Any:
    if in_numpy(ufunc.__name__) is not ufunc or not (a.ndim and b.ndim):
        raise Unfusable("it is not fused with these arguments")
    return call_ufunc(trace, ufunc, a[(..., *[None] * b.ndim)], b)


_REDUCERS = {np.add: "sum", np.maximum: "max", np.minimum: "min"}
UFUNC_METHODS: dict[str, Callable[..., Any]] = {"reduce": _reduce, "outer": _outer_of}


def _contract(trace: Trace, arrays: Sequence[Array], labels: Sequence[str], kept: str) -> Any:
    """As `np.einsum`, with a letter for every axis."""
    extents: dict[str, int] = {}
    for array, letters in zip(arrays, labels, strict=True):
        for letter, extent in zip(letters, array.shape, strict=True):
            if extents.setdefault(letter, extent) != extent:
                raise Unfusable("the shapes do not match exactly")
    order, dtype = [*kept, *(each for each in extents if each not in kept)], np.result_type(*arrays)
    shape = tuple(extents[letter] for letter in order)
    trace.require_large(byte_count(shape, dtype), *arrays)
    if dtype == BOOL or len(set(kept)) < len(kept):
        raise Unfusable("booleans and repeated results are not fused")
    factors = [
        graph.spread(cast(trace.read(array), dtype), shape, [*map(order.index, letters)])
        for array, letters in zip(arrays, labels, strict=True)
    ]
    terms, summed = reduce(partial(apply, np.multiply), factors), range(len(kept), len(order))
    return _fold("sum", terms, (*summed,)) if summed else terms


@fuses(np.matmul, np.dot, "dot")
def matmul(trace: Trace, a: Array, b: Array, /) -> Any:
    """`a @ b`, where b is a matrix or a vector, so that `dot` means the same."""
    trace.require_large(max(a.nbytes, b.nbytes, a.size * b.size // max(len(b), 1)), a, b)
    is_thin = max(b.shape) <= _THIN or max(a.shape) <= _THIN
    is_one_pass = b.ndim == 1 and (trace.is_pending(a) or trace.is_pending(b))
    if not (is_thin or is_one_pass or np.result_type(a, b).kind in "iu"):
        raise Unfusable("BLAS is quicker")
    if b.ndim > 2 or not a.ndim or (a.ndim > 2 and not views.is_in_c_order(a)):
        raise Unfusable("stacks of products are not fused")
    rows, columns = string.ascii_uppercase[: a.ndim - 1], "n" * (b.ndim - 1)
    return trace.result(_contract(trace, [a, b], [f"{rows}k", f"k{columns}"], rows + columns))


@fuses(np.outer)
def _outer(trace: Trace, a: Array, b: Array) -> Any:
    return trace.result(_contract(trace, [a, b], ["i", "j"], "ij"))


@fuses(np.einsum)
def _einsum(trace: Trace, subscripts: str, /, *arrays: Array) -> Any:
    left, arrow, kept = subscripts.replace(" ", "").partition("->")
    labels, spare = left.split(","), ""
    for i, (array, letters) in enumerate(zip(arrays, [*labels], strict=True)):
        if "..." in letters:
            own = string.digits[: array.ndim + len("...") - len(letters)][::-1]
            labels[i], spare = letters.replace("...", own), max(spare, own, key=len)
    once = sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
    kept = kept.replace("...", spare) if arrow else spare + "".join(once)
    if len(arrays) == 1 and set(labels[0]) <= set(kept):
        raise Unfusable("its result is a view")
    value = _contract(trace, arrays, labels, kept)
    with np.errstate(all="ignore"):  # This also checks the subscripts.
        model = np.einsum(subscripts, *map(views.miniature, arrays))
    return trace.result(value, model)
