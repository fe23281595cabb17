"""What a pending array should hold: a graph of operations on whole arrays.

Each Operation says what it means twice. `define` says it in the Func language. `evaluate` says it
in NumPy, which runs the graphs that are too small to be worth a compile.

Nodes are real-valued. A complex array is a Pair of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache, reduce, wraps
from operator import and_
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeAlias

import numpy as np

import halide_c as hl

from .._native import view_of
from . import views
from .views import Array, Box, Map, Shape

if TYPE_CHECKING:
    from .pipelines import Stage

Dtype: TypeAlias = np.dtype[Any]
_Rest = ParamSpec("_Rest")
LARGEST_EXTENT = 2**31 - 1
serials = itertools.count()


class Operation:
    """A kind of Node.

    `define(stage, *operands)` gives an Expr of `stage.axes`, or a Func. It sees no shape, only the
    Node's `static` and its `sizes`, so that its code serves any. `evaluate(node, *arrays)` gives an
    array. A pointwise operation reads its operands only at its own coordinates.
    `suits_numpy(*arrays)` says whether NumPy runs it at the speed of memory, with nothing to fuse.
    """

    def __init__(
        self,
        define: Callable[..., Any] | None,
        evaluate: Callable[..., Any],
        *,
        is_pointwise: bool = False,
        suits_numpy: Callable[..., bool] | None = None,
    ) -> None:
        self.suits_numpy = suits_numpy
        self.define, self.evaluate, self.is_pointwise = define, evaluate, is_pointwise


class Node:
    """An array's value, which no later write changes.

    `static` is part of the code, and `sizes` are integers that the code takes as Params, unless
    they are small. `data` is for whatever else. A Node is *carried* if it depends on what an
    earlier lap of a loop left pending, and *chained* if it reads such a Node at other coordinates.
    """

    __slots__ = (
        *("data", "dtype", "is_carried", "is_chained", "op", "operands"),
        *("place", "serial", "shape", "sizes", "static"),
    )

    def __init__(
        self,
        op: Operation,
        operands: Sequence[Node],
        shape: Shape,
        dtype: Dtype,
        static: Hashable = None,
        sizes: Sequence[int] = (),
        data: Any = None,
    ) -> None:
        self.op, self.operands, self.shape, self.dtype = op, operands, shape, dtype
        self.static: Any = static
        self.sizes, self.data, self.serial, self.place = sizes, data, next(serials), ""
        self.is_carried = self.is_chained = False
        for operand in operands:
            if operand.is_carried:
                self.is_carried = True
                self.is_chained |= operand.is_chained or not op.is_pointwise

    def become(self, array: Array) -> None:
        """From now on it is read from memory that has been given its value."""
        self.op, self.operands, self.static, self.sizes, self.data = MEMORY, (), None, (), array

    @property
    def parts(self) -> tuple[Node, ...]:
        """Itself, as a Pair has two."""
        return (self,)


class Pair(NamedTuple):
    """A complex value."""

    real: Node
    imag: Node

    @property
    def shape(self) -> Shape:
        """That of each part."""
        return self.real.shape

    @property
    def dtype(self) -> Dtype:
        """The complex one."""
        return np.dtype(self.real.dtype.char.upper())

    @property
    def is_chained(self) -> bool:
        """Whether either part is."""
        return self.real.is_chained or self.imag.is_chained

    @property
    def parts(self) -> tuple[Node, ...]:
        """Both."""
        return self


Value: TypeAlias = Node | Pair


def partwise(
    function: Callable[Concatenate[Node, _Rest], Node],
) -> Callable[Concatenate[Value, _Rest], Any]:
    """Lets a function of a Node take a Pair too."""

    @wraps(function)
    def apply(value: Value, /, *rest: _Rest.args, **named: _Rest.kwargs) -> Value:
        if isinstance(value, Node):
            return function(value, *rest, **named)
        return Pair(function(value.real, *rest, **named), function(value.imag, *rest, **named))

    return apply


def joined(parts: Sequence[Node]) -> Value:
    """The value with these `parts`."""
    return parts[0] if len(parts) == 1 else Pair(*parts)


def in_order(roots: Sequence[Node], known: Sequence[Node] = ()) -> list[Node]:
    """All that the roots depend on, operands first, in an order that only the graph decides.

    It does not look behind those that are `known`.
    """
    seen = dict.fromkeys(known)
    stack: list[tuple[Any, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for operand in stack[-1][1]:
            if operand not in seen:
                if operand.operands:
                    stack.append((operand, iter(operand.operands)))
                    break
                seen[operand] = None
        else:
            seen[stack.pop()[0]] = None
    return [*seen][:-1]


MEMORY = Operation(None, lambda node: node.data)
SCALAR = Operation(None, lambda node: node.data)
SELECTED = Operation(None, lambda node, array, mask: array[mask])  # Both are in memory.
LITERAL = Operation(lambda stage: stage.constant(stage.static), lambda node: node.data)


def memory(array: Array) -> Any:
    """What is in an array now. Whoever is about to write to it must flush first."""
    if array.dtype.kind == "c":
        return joined([*memory(array.real).parts, *memory(array.imag).parts])
    if not array.ndim:
        return scalar(array[()], array.dtype)
    return Node(MEMORY, (), array.shape, array.dtype, data=array)


def scalar(number: Any, dtype: Dtype) -> Any:
    """A number that the code takes as a Param. Raises if it is an integer that does not fit."""
    number = dtype.type(number)
    if dtype.kind == "c":
        return Pair(scalar(number.real, number.real.dtype), scalar(number.imag, number.real.dtype))
    return Node(SCALAR, (), (), dtype, data=number)


def literal(number: Any, dtype: Dtype) -> Node:
    """A number that is part of the code. It is not a negative zero or NaN, which compare badly."""
    return Node(LITERAL, (), (), dtype, dtype.type(number).item(), data=dtype.type(number))


def is_number(node: Node) -> bool:
    """Whether it is one number, known now."""
    return node.op is SCALAR or node.op is LITERAL


def is_copy(node: Node) -> bool:
    """Whether it only repeats or rearranges a number or memory."""
    return not (node.operands[0] if node.op is REMAP else node).operands and node.op is not INDEX


def _define_remap(stage: Stage, source: Stage) -> Any:
    sizes = iter(stage.sizes)
    return source.at(
        [sum((stage.axes[a] * next(sizes) for a in axes), next(sizes)) for axes in stage.static]
    )


def _evaluate_remap(node: Node, source: Array) -> Array:
    strides = [0] * len(node.shape)
    for (_, terms), stride in zip(node.data, source.strides, strict=True):
        for axis, step in terms:
            strides[axis] += step * stride
    first = source[(*[offset for offset, _ in node.data], ...)]
    return view_of(first, 0, node.shape, (*strides,), first.dtype, False)


REMAP = Operation(_define_remap, _evaluate_remap)


@partwise
def remap(node: Node, shape: Shape, where: Map) -> Node:
    """A view of a value."""
    if node.op is REMAP:
        node, where = node.operands[0], views.compose(node.data, where)
    if form := _remap_form(node.shape, shape, where):
        return Node(REMAP, (node,), shape, node.dtype, *form)
    return node


@lru_cache(1024)
def _remap_form(source: Shape, shape: Shape, where: Map) -> tuple[Any, list[int], Map] | None:
    """A Node's static part, sizes and data. There is no Node for a view of the whole."""
    where = tuple((at, tuple(t for t in terms if shape[t[0]] > 1)) for at, terms in where)
    axes, sizes, is_whole = [], [], shape == source
    for axis, (offset, terms) in enumerate(where):
        is_whole = is_whole and not offset and (terms == ((axis, 1),) or shape[axis] == 1)
        axes.append(tuple(each for each, _ in terms))
        sizes += [offset, *(step for _, step in terms)]
    return None if is_whole else (tuple(axes), sizes, where)


def rebuilt(value: Node, shape: Shape, replace: Callable[[Node], Node | None]) -> Node | None:
    """The same pointwise steps in another shape, if `replace` has something for all they read."""
    twins: dict[Node, Node | None] = {}
    for node in in_order([value]):
        operands = [twin for each in node.operands if (twin := twins[each])]
        if is_number(node):
            twins[node] = node
        elif node.op is REMAP and is_number(node.operands[0]):
            twins[node] = broadcast(node.operands[0], shape)
        elif node.op.is_pointwise and len(operands) == len(node.operands):
            twin = twins[node] = Node(node.op, operands, shape, node.dtype, node.static)
            twin.place, twin.is_carried = node.place, node.is_carried
        else:
            twins[node] = replace(node)
    return twins[value]


def reshaped(value: Node, shape: Shape) -> Node | None:
    """As `reshape`, if all that it takes is to reshape the arrays that the value is made from."""

    def replace(node: Node) -> Node | None:
        is_whole = node.op is MEMORY and node.data.flags.c_contiguous and node.shape == value.shape
        return memory(node.data.reshape(shape)) if is_whole else None

    return rebuilt(value, shape, replace)


def spread(value: Value, shape: Shape, axes: Sequence[int]) -> Any:
    """Broadcasts a value, whose axes are to be these axes of the shape."""
    pairs = zip(value.shape, axes, strict=True)
    return remap(value, shape, tuple([(0, ((axis, 1),) if n > 1 else ()) for n, axis in pairs]))


def broadcast(value: Value, shape: Shape) -> Any:
    """As `np.broadcast_to`, for a shape that is known to suit."""
    if value.shape == shape:
        return value
    return spread(value, shape, range(len(shape) - len(value.shape), len(shape)))


INDEX = Operation(
    lambda stage: stage.cast(stage.axes[0]),
    lambda node: np.arange(node.shape[0]).astype(node.dtype),
)


def index(count: int) -> Node:
    """As `np.arange`."""
    return Node(INDEX, (), (count,), np.dtype(np.intp))


def _define_patch(stage: Stage, old: Stage, new: Stage) -> Any:
    tests, coordinates, sizes = [], [], iter(stage.sizes)
    for axis, (is_partial, is_long) in zip(stage.axes, stage.static, strict=True):
        coordinate: Any = axis
        if is_partial and is_long:
            start, last = next(sizes), next(sizes)
            tests.append((axis >= start) & (axis <= start + last))
            coordinate = hl.clamp(hl.likely(axis - start), 0, last)
        elif is_partial:
            tests.append(axis == next(sizes))
        coordinates += [coordinate] * is_long
    inside, outside = new.at(coordinates), old.at(stage.axes)
    if all(is_long or not is_partial for is_partial, is_long in stage.static):
        return hl.select(reduce(and_, tests), hl.likely(inside), outside)
    return hl.select(reduce(and_, tests), inside, hl.likely(outside))


def _evaluate_patch(node: Node, old: Array, new: Array) -> Array:
    result = old.copy()
    views.part(result, node.data)[...] = new
    return result


PATCH = Operation(_define_patch, _evaluate_patch)


def patch(old: Node, box: Box, new: Node) -> Node:
    """`old`, with `new` in a box that has no gaps and is not all of it."""
    static, sizes = [], []
    for side, extent in zip(box, old.shape, strict=True):
        static.append((len(side) < extent, len(side) > 1))
        if len(side) < extent:
            sizes += [side.start, len(side) - 1] if len(side) > 1 else [side.start]
    return Node(PATCH, (old, new), old.shape, old.dtype, (*static,), sizes, box)
