"""Pipeline: one or more Funcs that are computed together, and the ways to run them."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _native
from .._base import deferred
from .._base.arrays import Array, as_array, checked_sizes, is_array_like, reversal
from .._base.support import listed
from .._base.target import Target, TargetLike
from .._data.buffer import Buffer
from .._lang.compiling import Compilable
from .._lang.func import Func
from .._lang.param import ImageParam, Param
from .._lang.sampler import SamplerParam
from .._native import BoundsError, Executable, HalideError
from .bounds_query import answer_query, is_query
from .callable import Argument, Callable
from .param_map import ParamMap, as_param_map
from .running import Slot, new_buffer, run_into_new, shapes_of

if TYPE_CHECKING:
    from .autoscheduler import AutoschedulerParams, AutoSchedulerResults

__all__ = ["Pipeline"]

Destination: TypeAlias = "Buffer | Array | Sequence[Buffer | Array]"


def _is_sizes(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "iu"
    if isinstance(value, Buffer):
        return False
    if is_array_like(value):
        return _is_sizes(as_array(value))
    return not any(
        is_array_like(item) and not isinstance(item, np.generic) for item in listed(value)
    )


def _extents(outputs: Sequence[Slot], sizes: Any) -> tuple[int, ...]:
    extents = checked_sizes(listed(sizes))
    for slot in outputs:
        if slot.rank != len(extents):
            raise BoundsError(
                f"{slot} has {slot.rank} dimensions, but the sizes {list(extents)} are for "
                f"{len(extents)}. Give one size for each dimension, or pass the buffers to fill."
            )
    return extents


def _destinations(outputs: Sequence[Slot], given: Any) -> list[Any]:
    images = [given] if is_array_like(given) else list(listed(given))
    if len(images) != len(outputs):
        names = ", ".join(slot.name for slot in outputs)
        raise HalideError(f"The outputs are ({names}), but {len(images)} buffers were given.")
    return images


def _input_values(executable: Executable, param_map: ParamMap | None) -> list[Any]:
    """What each input is mapped or bound to. An unset Param is 0, and an unbound image None."""
    values = []
    for original in executable.originals:
        value = None if param_map is None else param_map.get(original)
        if value is None:
            value = _native.bound_value(original)
        is_number = isinstance(original, Param) and not isinstance(original, SamplerParam)
        values.append(0 if value is None and is_number else value)
    return values


class Pipeline(_native.PipelineBase, Compilable):
    """Funcs that are computed in one run, sharing their producers.

    Changes to their definitions and schedules take effect on the next `realize`. A Func has most
    of these methods too.
    """

    __slots__ = ("__weakref__", "_target")

    def __init__(self, outputs: Func | Sequence[Func] | None = None, /) -> None:
        self._target: TargetLike = None
        if isinstance(outputs, _native.Operand | str | np.ndarray):
            raise TypeError(
                f"The outputs are Funcs, not this {type(outputs).__name__}. Make one with "
                "f = hl.Func(), define it with f[x, y] = ..., and pass f."
            )
        if outputs is not None:
            self._set_outputs([outputs] if isinstance(outputs, Func) else listed(outputs))

    def get_func(self, index: int) -> Func:
        """One of the Funcs that it computes, counting with producers before their consumers."""
        funcs = self._funcs()
        if not 0 <= operator.index(index) < len(funcs):
            raise HalideError(f"{self!r} has Funcs 0 to {len(funcs) - 1}, and no Func {index}.")
        return funcs[index]

    def _chosen(self, target: TargetLike) -> TargetLike:
        is_default = target is None or (isinstance(target, Target) and target == Target())
        return self._target if is_default else target

    def realize(
        self,
        sizes: Sequence[int] | Destination = (),
        target: TargetLike = None,
        *,
        dst: Destination | None = None,
        param_map: Mapping[Any, Any] | None = None,
    ) -> Any:
        """Compiles it if need be, and runs it with its parameters' bound values.

        Given `[width, height, ...]`, it returns a new Buffer, or a tuple of one for each output.
        Given a Buffer or an ndarray, or a list of them, it fills those and returns None. A 1-D
        array of integers counts as sizes unless it is passed as `dst`.

        `target` defaults to that of the last `compile_jit`, and else to HL_JIT_TARGET or the host.
        `param_map` overrides bound values for this call alone.
        """
        if isinstance(target, int | np.integer):
            raise TypeError(f"The sizes go in one list: realize([{sizes}, {target}]).")
        executable = self._current_executable(self._chosen(target))
        inputs = _input_values(executable, None if param_map is None else as_param_map(param_map))
        slots = executable.slots
        for slot, value in zip(slots, inputs, strict=False):
            if value is None and slot.axes is not None:
                raise BoundsError(f"{slot} has no image. Bind one with `set`, or use a ParamMap.")
        outputs = slots[len(inputs) :]
        if dst is not None or not _is_sizes(sizes):
            executable.run(inputs + _destinations(outputs, sizes if dst is None else dst))
            return None
        region = [(0, extent, None) for extent in _extents(outputs, sizes)]
        results = [new_buffer(slot, region, reversal(slot.rank)) for slot in outputs]
        results = run_into_new(executable, inputs, results, executable.run)
        return results[0] if len(results) == 1 else tuple(results)

    def infer_input_bounds(
        self,
        dst: Sequence[int] | Destination,
        target: TargetLike = None,
        *,
        param_map: Mapping[Any, Any] | None = None,
    ) -> None:
        """Binds each unbound ImageParam to a new Buffer of the region that `realize(dst)` needs.

        Fetch them with `get`, and fill them. An image that `param_map.set_output` has named gets
        its Buffer in the map instead, whether or not it is bound.
        """
        executable = self._current_executable(self._chosen(target))
        mapped = as_param_map(param_map)
        slots, originals = executable.slots, executable.originals
        inputs = _input_values(executable, mapped)
        outputs = slots[len(inputs) :]
        if _is_sizes(dst):
            nothing: Any = np.broadcast_to(False, _extents(outputs, dst)[::-1])
            results = [nothing] * len(outputs)
        else:
            results = _destinations(outputs, dst)
        shapes = shapes_of(slots, inputs + results)
        wanted = tuple(
            position
            for position, original in enumerate(originals)
            if inputs[position] is None or mapped._is_output(original)
        )
        for position, slot in enumerate(slots):
            if position in wanted:
                shapes[position] = [(0, 0, 0)] * slot.rank
            elif shapes[position] is None:
                raise BoundsError(f"{slot} was given something other than a defined image.")
        # New results are made as large as the pipeline insists on, and so are queries.
        is_open = [_is_sizes(dst) or is_query(result) for result in results]
        opened = tuple(itertools.compress(range(len(inputs), len(slots)), is_open))
        regions = executable.query_bounds(shapes, wanted + opened)
        for position, region in zip(wanted + opened, regions, strict=True):
            if position in opened:
                if is_query(result := results[position - len(inputs)]):
                    answer_query(result, region)
                continue
            image: ImageParam = originals[position]
            buffer = new_buffer(slots[position], region, slots[position].axes or ())
            if mapped._is_output(image):
                mapped._leave(image, buffer)
            else:
                image.set(buffer)

    def compile_jit(self, target: TargetLike = None) -> None:
        """Compiles it now, for the images that are bound, and keeps the target for `realize`."""
        executable = self._current_executable(target)
        inputs = _input_values(executable, None)
        executable.prepare(shapes_of(executable.slots, inputs), True)
        self._target = Target(target.to_string()) if isinstance(target, Target) else target

    def apply_autoscheduler(
        self, target: TargetLike = None, autoscheduler_params: AutoschedulerParams | None = None
    ) -> AutoSchedulerResults:
        """Replaces the schedules of its Funcs with an automatic one, which is right at any size.

        It is tailored to the estimates that have been set, or else to the bound images and values.
        """
        executable = self._new_executable(None, "host")
        inputs = _input_values(executable, None)
        return deferred.autoscheduler.schedule_in_place(
            self, executable, inputs, target, autoscheduler_params
        )

    def invalidate_cache(self) -> None:
        """Lets go of its compiled code, and forgets the target of the last `compile_jit`."""
        self._forget_executable()
        self._target = None

    def compile_to_callable(
        self, arguments: Sequence[Param | ImageParam | Argument], target: TargetLike = None
    ) -> Callable:
        """A function of these inputs and then the outputs, which later changes do not affect."""
        return Callable(self, arguments, target)

    def infer_arguments(self) -> list[Argument]:
        """The ImageParams that it reads and then the Params, each in order of name."""
        originals = self._current_executable(self._target).originals
        arguments = [Argument(each) for each in originals if not isinstance(each, Buffer)]
        return sorted(arguments, key=lambda each: (-int(each.kind), each.name))

    def print_loop_nest(self) -> None:
        """Prints the loops that its schedule describes."""
        print(self._current_executable(self._target).source("loop nest", None), end="")

    def _repr_html_(self) -> str | None:
        if not self.defined() or not all(output.defined() for output in self.outputs()):
            return None
        return deferred.display.graph_html(self._new_executable(None, "host"))

    def _pipeline(self) -> Pipeline:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.defined():
            return Pipeline, ()
        saving = deferred.pipelines
        return saving.deserialize_pipeline, (saving.serialize_pipeline(self),)

    def __repr__(self) -> str:
        if not self.defined():
            return "<undefined halide_c.Pipeline>"
        return f"<halide_c.Pipeline {[output.name() for output in self.outputs()]}>"
