"""Job: a plan that is ready to run, on any kind of array, or inside a decorated function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from .._native import call_with_pool
from .._run.libraries import cuda_library
from . import _chunks, _cuda, _fusing
from ._plans import Loop, Plan, Shape, in_order, kernel_for, split

_SMALL = 4096  # An array of so few elements is copied, which spares a compile for its strides.
_REPEATS_BETWEEN_CHECKS = 32


def _merged(plans: Sequence[Plan]) -> tuple[Shape, Shape] | None:
    """Neighbouring axes that no window spans can be one, so that a pipeline serves many ranks.

    Gives each axis's new number and the new shape, if that changes anything.
    """
    shape, numbers, extents = plans[-1].shape, [], list[int]()
    if not shape:
        return (0,), (1,)
    moving = {axis for plan in plans if plan.window for axis in plan.window.axes}
    for axis, extent in enumerate(shape):
        if not extents or axis in moving or axis - 1 in moving or extents[-1] * extent >= 2**31:
            extents.append(1)
        extents[-1] *= extent
        numbers.append(len(extents) - 1)
    is_stencil = not any(plan.is_resized for plan in plans)
    return ((*numbers,), (*extents,)) if is_stencil and len(extents) < len(shape) else None


def _plain(array: Array) -> Array:
    return array.view(np.uint8) if array.dtype.kind == "b" else array


class Job:
    """It remembers all that does not depend on the elements, so a repeated call costs little."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.plans = plan, in_order(plan)
        self.sources = [each.values[0] for each in self.plans if each.define is None]
        self.inner = {
            part: Job(part)
            for each in self.sources
            if type(each) is Loop
            for part in (each.start, each.body)
            if part
        }
        self.merging = _merged([*self.plans])
        self.prepared: dict[Any, tuple[hl.Kernel, list[Any], list[int]]] = {}

    @cached_property
    def _on_cuda(self) -> _cuda.Launcher:
        return _cuda.Launcher(self.plans)

    def run(self, input: Any, target: str | None, output: Array | None = None) -> Any:
        """Returns `output`, or a new array of the same kind as the sources."""
        arrays = [self._array(each, input, target) for each in self.sources]
        if any(map(cuda_library, (*arrays, output))):
            return self._on_cuda.run(arrays, output)
        if any(type(each) is not np.ndarray for each in arrays):
            return _chunks.run(self.plans, arrays, target, output)
        if 0 in self.plan.shape:
            return np.empty(self.plan.shape, self.plan.dtype) if output is None else output
        if _fusing.is_recording():
            if all(each.shape for each in self.plans):
                return _fusing.record(self.plans, arrays)
            arrays = [*map(_fusing.finished, arrays)]
        if output is None:
            output = call_with_pool(np.empty, self.plan.shape, self.plan.dtype)
        arrays = [
            _plain(each if each.size > _SMALL else np.asarray(each, order="C")) for each in arrays
        ]
        self._launch(arrays, _plain(np.asarray(output)), target)
        return output

    def _launch(self, arrays: list[Array], out: Array, target: str | None) -> None:
        numbers = None
        if self.merging and all(each.flags.c_contiguous for each in (out, *arrays)):
            numbers, shape = self.merging
            out, *arrays = (each.reshape(shape) for each in (out, *arrays))
        if (numbers, target) not in self.prepared:
            program, arguments = split(self.plans, numbers)
            places = [i for i, each in enumerate(arguments) if type(each) is Plan]
            self.prepared[numbers, target] = kernel_for(program, target), arguments, places
        kernel, arguments, places = self.prepared[numbers, target]
        arguments = arguments.copy()
        for place, array in zip(places, arrays, strict=True):
            arguments[place] = array
        kernel(*arguments, out=out)

    def _array(self, source: Any, input: Any, target: str | None) -> Any:
        if type(source) is not Loop:
            return input if source is None else source
        array = self._value(source.start, input, target)
        for done in range(1, source.repeats + 1):
            old, array = array, self._value(source.body, array, target)
            is_checked = done % _REPEATS_BETWEEN_CHECKS == 0 and type(array) is np.ndarray
            if is_checked and np.array_equal(array, old):
                break
        return array

    def _value(self, plan: Any, input: Any, target: str | None) -> Any:
        job = self.inner[plan]
        if plan.define:
            return _fusing.finished(job.run(input, target))
        return job._array(job.sources[0], input, target)
