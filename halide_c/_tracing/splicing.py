"""Kernels that a decorated function calls. Their Funcs become part of its pipelines.

The Kernel itself checks the call, so a mistake raises what it would, on the same line.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import halide_c as hl

from .._base.arrays import dtype_of, inverse
from .._native import can_be_spliced
from .._run.running import Slot, shapes_of
from . import graph
from .defined import inputs_of, new_node
from .graph import Node, Operation
from .trace import Trace, Unfusable, byte_count
from .views import Array

if TYPE_CHECKING:
    from .pipelines import Stage

_OBJECT = np.dtype(object)


def _define(stage: Stage, *operands: Stage) -> Any:
    kernel, number, axes = stage.static
    shared, key = (operands[0] if operands else stage).shared, (kernel, operands)
    if key not in shared:
        pipeline = hl.Pipeline()
        stand_ins = map(_stand_in, kernel._slots, inputs_of(stage, operands))
        pipeline._revive(kernel._executable.encoding, (*stand_ins,))
        shared[key] = [(func, i) for func in pipeline.outputs() for i in range(func.outputs())]
    func, element = shared[key][number]
    return func[tuple(stage.axes[axis] for axis in axes)][element]


def _stand_in(slot: Slot, given: Any) -> Any:
    """An image's dimensions are put in the order of the slot's layout."""
    if slot.axes is None:
        return given
    func, coordinates = hl.Func(slot.name), [hl.Var(f"d{d}") for d in range(slot.rank)]
    func[(*coordinates,)] = given.func[tuple(coordinates[d] for d in inverse(slot.axes)[::-1])]
    return func, [given.extents[-1 - axis] for axis in slot.axes]


def _evaluate(node: Node, *values: Array) -> Array:
    kernel, number, _ = node.static
    results = kernel._call_on([each if each.ndim else each[()] for each in values], None, node.data)
    return results[number] if type(results) is tuple else results  # type: ignore[no-any-return]


SPLICE = Operation(_define, _evaluate)


def _check_kernel(trace: Trace, kernel: hl.Kernel) -> None:
    settings, options = kernel._settings, trace.runner.options
    if settings.knobs is None:
        raise Unfusable("it keeps the schedule that it was given")
    if settings.fast_math != options.fast_math or settings.target not in (None, options.target):
        raise Unfusable("its target or its fast_math is not the function's")
    if not can_be_spliced(kernel._executable) or any(s.axes == () for s in kernel._slots):
        raise Unfusable("it does more than compute arrays from arrays")


def _array_for(slot: Slot, value: Any) -> Array:
    if isinstance(value, hl.Buffer) and not any(value._mins):  # One that the Kernel embeds.
        assert slot.axes
        value = value._view.transpose(inverse(slot.axes))
    if type(value) is not np.ndarray or (value.dtype, value.ndim) != (
        dtype_of(slot.type),
        slot.rank,
    ):
        raise Unfusable(f"{slot.name} is not an ndarray of its own type and rank")
    return value


def _operand(trace: Trace, slot: Slot, value: Any) -> Any:
    if slot.is_sampler:
        return Node(graph.SCALAR, (), (), _OBJECT, data=value)
    return graph.scalar(value, dtype_of(slot.type)) if slot.axes is None else trace.read(value)


def call_kernel(trace: Trace, kernel: hl.Kernel, /, *values: Any, **named: Any) -> Any:
    """Handles a call of any Kernel."""
    _check_kernel(trace, kernel)
    *given, out, shape, param_map = kernel._bind(*values, **named)
    slots, inputs = kernel._slots, kernel._inputs(given, param_map)
    for slot, value in zip(slots, inputs, strict=False):
        if slot.axes is None and type(value) is np.ndarray:
            trace.settled(value)
    inputs = [
        v if s.axes is None else _array_for(s, v) for s, v in zip(slots, inputs, strict=False)
    ]
    outputs = slots[len(inputs) :]
    if out is not None and (len(outputs) > 1 or shape is not None):
        raise Unfusable("only one array for out, with no shape, is fused")
    regions = kernel._result_regions(
        inputs, shape if out is None else _array_for(outputs[0], out).shape
    )
    if any(low for region, _ in regions for low, _, _ in region):
        raise Unfusable("a result does not start at 0")
    shapes = [tuple(region[d][1] for d in inverse(axes)) for region, axes in regions]
    dtypes = [dtype_of(slot.type) for slot in outputs]
    arrays = [each for each in (*inputs, out) if type(each) is np.ndarray]
    sizes = [*map(byte_count, shapes, dtypes), *(each.nbytes for each in arrays)]
    trace.require_large(max(sizes), *arrays)
    results = [*map(trace.allocate, shapes, dtypes)] if out is None else [out]
    kernel._executable.check(shapes_of(slots, inputs + results))

    operands = [_operand(trace, slot, value) for slot, value in zip(slots, inputs, strict=False)]
    for number, (result, (_, axes)) in enumerate(zip(results, regions, strict=True)):
        node = new_node(SPLICE, operands, result.shape, result.dtype, (kernel, number, axes))
        node.data = shapes
        if out is not None:
            return trace.write(out, node)
        trace.hold(result, node)
    return results[0] if len(results) == 1 else tuple(results)
