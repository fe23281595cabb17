"""Operations that are written in the Func language. They run at once, or fuse with their caller.

    def _define(image, gain, radius):      # The arrays, then the numbers, then what is static.
        edge = hl.BoundaryConditions.repeat_edge(image.func, image.bounds)
        ...
        return blurred

    @fusable("input")
    def blur(input, gain, radius=1):
        return compute(_define, [input], [np.float32(gain)], input.shape, np.float32, radius)

Inside a decorated function, `input` and the results of `compute` may be pending. So a fusable
function looks only at their shapes, dtypes and views, unless it has first called `finished`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._native import call_with_pool
from . import graph
from .elementwise import arrays_in
from .graph import Node, Operation
from .pipelines import kernel_for, split
from .storage import FlushNeeded
from .trace import Trace, Unfusable, byte_count
from .views import Array, Shape

if TYPE_CHECKING:
    from .pipelines import Stage

Function = TypeVar("Function", bound=Callable[..., Any])

# Each function's signature, and the parameters whose arrays may be pending.
FUSABLE: dict[Any, tuple[inspect.Signature, tuple[str, ...]]] = {}
_OUTPUTS = ("out", "output")
_recording = ContextVar[Trace | None]("recording", default=None)


class Image(NamedTuple):
    """An array as a definition sees it. Dimension 0 is NumPy's last axis, and every min is 0."""

    func: Any  # A Func or an ImageParam. It must not be read out of bounds.
    extents: list[Any]  # Int32 Params, or Python's ints where they are small.
    reader: str  # A name for the step that reads it, which has the user's line.

    @property
    def bounds(self) -> list[tuple[int, Any]]:
        """As boundary conditions and RDoms take them."""
        return [(0, extent) for extent in self.extents]


def inputs_of(stage: Stage, operands: Sequence[Stage]) -> list[Any]:
    """An Image or a Param for each operand. The stage's sizes are their shapes, end to end."""
    sizes = iter(stage.sizes)
    return [
        Image(each.source, [next(sizes) for _ in each.axes][::-1], stage.name)
        if each.axes
        else each.source
        for each in operands
    ]


def new_node(
    op: Operation, operands: Sequence[Node], shape: Shape, dtype: graph.Dtype, static: Hashable
) -> Node:
    """A Node whose definition can use `inputs_of`."""
    return Node(op, operands, shape, dtype, static, [n for each in operands for n in each.shape])


def _define(stage: Stage, *operands: Stage) -> Any:
    define, static = stage.static
    return define(*inputs_of(stage, operands), *static)


def _evaluate(node: Node, *values: Array) -> Array:
    return _run([*map(_operand, values)], node.shape, node.dtype, node.static)


DEFINED = Operation(_define, _evaluate)


def _operand(value: Any) -> Node:
    if not value.ndim:
        return graph.scalar(value, value.dtype)  # type: ignore[no-any-return]
    return Node(graph.MEMORY, (), value.shape, value.dtype, data=value)


def _run(operands: list[Node], shape: Shape, dtype: graph.Dtype, static: Hashable) -> Array:
    node = new_node(DEFINED, operands, shape, dtype, static)
    program, arguments = split([*operands, node], [node], {})
    result: Array = call_with_pool(np.empty, shape, dtype)
    kernel_for(program, None, False)(*arguments, out=result)
    return result


def compute(
    define: Callable[..., Any],
    arrays: Sequence[Array],
    numbers: Sequence[np.generic],
    shape: Shape,
    dtype: DTypeLike,
    *static: Hashable,
) -> Array:
    """A new C array that holds the Func `define(*images, *numbers, *static)`.

    Each array comes to `define` as an Image, and each NumPy scalar as a Param of its dtype. It is
    called once for each set of static values, dtypes and ranks, so it depends on nothing else, and
    is the same object at each call. Arrays and the result have real dtypes and at least one axis.
    """
    dtype, scalars, trace = np.dtype(dtype), [*map(_operand, numbers)], _recording.get()
    for _ in range(2 if trace else 0):
        assert trace
        try:
            trace.require_large(
                max([byte_count(shape, dtype), *(a.nbytes for a in arrays)]), *arrays
            )
            operands = [*map(trace.read, arrays), *scalars]
            node = new_node(DEFINED, operands, shape, dtype, (define, static))
            return trace.hold(trace.allocate(shape, dtype), node)
        except FlushNeeded:
            trace.chains += 1
            trace.flush()
        except Unfusable:
            break
    return _run([*map(_operand, map(finished, arrays)), *scalars], shape, dtype, (define, static))


def is_recording() -> bool:
    """Whether `compute` would try to fuse."""
    return _recording.get() is not None


def finished(array: Array) -> Array:
    """An array whose elements NumPy is about to read or write."""
    if trace := _recording.get():
        trace.leave("a step of this function is not fused")
    return array


def fusable(*names: str) -> Callable[[Function], Function]:
    """Lets a decorated function call this one while the arrays of these parameters are pending.

    It is not fused if another argument is pending, or if `out` or `output` is an array.
    """

    def register(function: Function) -> Function:
        FUSABLE[function] = inspect.signature(function), names
        return function

    return register


def may_record(trace: Trace, function: Any, values: Sequence[Any], named: dict[str, Any]) -> bool:
    """Whether a call of a fusable function is one that can be fused."""
    signature, names = FUSABLE[function]
    try:
        arguments = signature.bind(*values, **named).arguments
    except TypeError:
        return False
    return not any(
        name in _OUTPUTS or trace.is_pending(array)
        for name, value in arguments.items()
        if name not in names
        for array in arrays_in([value])
    )


def run_recording(trace: Trace, function: Any, /, *values: Any, **named: Any) -> Any:
    """Calls a fusable function, so that `compute` records."""
    token = _recording.set(trace)
    try:
        return function(*values, **named)
    finally:
        _recording.reset(token)
