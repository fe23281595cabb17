"""Kernel: a pipeline as a function from ndarrays to ndarrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NamedTuple,
    get_args,
)

import numpy as np

from .. import _native
from .._base import deferred
from .._base.arrays import Axes, Region, checked_sizes
from .._base.target import Target, jit_target
from .._base.target_enums import TargetFeature
from .._data.buffer import Buffer, as_buffer, to_device
from .._native import BoundsError, DeviceError, Executable, HalideError
from .callable import slots_by_name
from .cuda import CudaCall, on_host
from .libraries import cuda_library, dtype_name
from .param_map import as_param_map
from .running import as_image, new_buffer, run_into_new, shape_of, shapes_of
from .staging import check_inputs, checked_images, repeatable

if TYPE_CHECKING:
    from .profile import Profile

__all__ = ["Kernel"]

SourceKind = Literal["schedule", "stmt", "llvm", "asm", "opencl", "ptx"]
_MOST_CHANNELS = 4  # As in pyext/axis_order.c.
_KEYWORDS = ("out", "shape", "param_map")  # In the order of their slots in pyext/caller.c.


def check_source_kind(kind: Any) -> None:
    """It is easy to leave it out, and to give the first array in its place."""
    if not isinstance(kind, str):
        raise TypeError(
            f"source takes a kind first, as in source('stmt', array), not a {type(kind).__name__}. "
            f"The kinds are {get_args(SourceKind)}."
        )
    if kind not in get_args(SourceKind):
        raise ValueError(f"The kinds of source are {get_args(SourceKind)}, not {kind!r}.")


class Settings(NamedTuple):
    """All that a Kernel is, apart from its snapshot. Nothing here depends on the process."""

    target: str | None
    fast_math: bool
    positions: tuple[int, ...]  # The slot of each positional argument.
    defaults: tuple[Any, ...]  # For each input: a number, an embedded Buffer, or None.
    layouts: tuple[Axes | None, ...]  # For each input; and for each output that `jit` gave one.
    knobs: tuple[int, ...] | None = None  # The automatic scheduler's, if that is used.
    keeps_directives: bool = False  # Whether that only completes the Funcs' own schedule.

    def resolved_target(self) -> Target:
        return jit_target(self.target, self.fast_math)


class _CallSignature:
    """A Kernel's own arguments, for `help` and Jupyter's tooltips. The class itself has none."""

    def __get__(self, kernel: Kernel | None, owner: type) -> Any:
        return None if kernel is None else deferred.display.signature_of(kernel)


class Kernel(_native.Caller):
    """A compiled pipeline that takes and returns ndarrays: see `jit`.

        kernel(*values, shape=None, out=None, param_map=None, **values_by_name)

    A scalar that is left out has the value that was bound when the Kernel was made. The result is
    an ndarray, or a tuple of them. `out` gives the arrays to fill, and `shape` the NumPy shape of
    new ones. With neither, each dimension of a result has the extent of the image dimension that
    its Var indexes, unless `Func.bound` fixes it.

    A Kernel is immutable, can be pickled, and may be called from many threads at once.
    """

    __slots__ = (
        "__weakref__",
        "_dtype_names",
        "_executable",
        "_for_cuda",
        "_models",
        "_settings",
        "_slots",
        "_sources",
    )
    __signature__ = _CallSignature()

    def __init__(self, executable: Executable, settings: Settings, /) -> None:
        self._executable, self._settings = executable, settings
        slots, count = executable.slots, len(settings.defaults)
        order = dict.fromkeys([*settings.positions, *sorted(range(count), key=self._is_embedded)])
        # For each result: the input with its layout, and the input dimension with each extent.
        models, self._sources = zip(*executable.plan_results([*order]), strict=True)
        self._models: Sequence[int | None] = models
        layouts = [*settings.layouts]
        for position, model in enumerate(models, count):
            if layouts[position] is None and model is not None:
                layouts[position] = layouts[model]
        executable.set_layouts(layouts)
        if settings.knobs is not None:
            _native.automate(executable, settings.knobs, settings.keeps_directives)
        self._slots = slots = executable.slots
        self._dtype_names = [dtype_name(slot.type) for slot in slots[count:]]
        self._for_cuda: Kernel | None = None

        named = (i for i in range(count) if i in settings.positions or not self._is_embedded(i))
        keywords = {name: len(slots) + offset for offset, name in enumerate(_KEYWORDS)}
        self._configure(
            executable,
            f"The Kernel for {slots[count].name}",
            TypeError,
            slots_by_name(slots, named) | keywords,
            settings.positions,
            (*settings.defaults, *[None] * len(models)),
        )

    def _is_embedded(self, position: int) -> bool:
        return isinstance(self._settings.defaults[position], Buffer)

    def _is_default(self, position: int, value: Any) -> bool:
        return (
            position < len(self._settings.defaults) and value is self._settings.defaults[position]
        )

    def _chosen(self, given: Sequence[Any], param_map: Mapping[Any, Any] | None) -> list[Any]:
        """Each input's argument, mapped value or default, or else None."""
        mapped, originals = as_param_map(param_map), self._executable.originals
        # A Kernel that was unpickled has only its parameters' names to go by.
        by_name = {} if originals else {key.name(): value for key, value in mapped.items()}
        inputs = []
        for position, default in enumerate(self._settings.defaults):
            slot = self._slots[position]
            override = mapped.get(originals[position]) if originals else by_name.get(slot.name)
            if override is not None and given[position] is not None:
                raise TypeError(f"{slot} was given both as an argument and in param_map.")
            choices = [each for each in (given[position], override, default) if each is not None]
            inputs.append(choices[0] if choices else None)
        return inputs

    def _inputs(self, given: Sequence[Any], param_map: Mapping[Any, Any] | None) -> list[Any]:
        inputs = self._chosen(given, param_map)
        for slot, value in zip(self._slots, inputs, strict=False):
            if value is None:
                raise TypeError(f"{slot} was given no value.")
        return inputs

    def _result_axes(self, inputs: Sequence[Any]) -> list[Axes]:
        result = []
        for position, model in enumerate(self._models, len(inputs)):
            slot = self._slots[position]
            image = None if model is None or self._settings.layouts[position] else inputs[model]
            if isinstance(image, Buffer) and image.defined() and image.dimensions() == slot.rank:
                result.append(image._axes)
            else:
                result.append(slot.axes or ())
        return result

    def _shapes(self, shape: Any) -> list[Axes | None]:
        """The NumPy shape that was asked of each result."""
        outputs = self._slots[len(self._settings.defaults) :]
        if shape is None:
            return [None] * len(outputs)
        items = tuple(shape) if np.iterable(shape) else (shape,)
        is_one_each = len(items) == len(outputs) and all(map(np.iterable, items))
        shapes = list(map(checked_sizes, items if is_one_each else [items] * len(outputs)))
        for slot, each in zip(outputs, shapes, strict=True):
            if len(each) != slot.rank:
                raise BoundsError(f"{slot} has {slot.rank} dimensions, so not the shape {each}.")
        return [*shapes]

    def _result_regions(self, inputs: Sequence[Any], shape: Any) -> list[tuple[Region, Axes]]:
        shapes, all_axes = shapes_of(self._slots, inputs), self._result_axes(inputs)
        for i, (asked, axes) in enumerate(zip(self._shapes(shape), all_axes, strict=True)):
            if asked is not None:
                shapes[len(inputs) + i] = [(0, asked[axis], 0) for axis in axes]
        return list(zip(self._executable.result_regions(shapes), all_axes, strict=True))

    def _check_layouts(self, given: Sequence[Any], shape: Any) -> None:
        """From grey to colour, the reversed axes would give a picture a few points wide."""
        greys = [each.shape for each in given if isinstance(each, np.ndarray) and each.ndim == 2]
        for number, asked in enumerate(self._shapes(shape) if greys else ()):
            position = len(self._settings.defaults) + number
            is_settled = self._settings.layouts[position] or self._models[number] is not None
            if not asked or len(asked) != 3 or is_settled:
                continue
            if asked[2] <= _MOST_CHANNELS < asked[0] and asked[:2] in greys:
                raise BoundsError(
                    f"The shape {asked} is read in reverse, so {self._slots[position]} would be "
                    f"{asked[2]} wide. If it is (height, width, channels), make the Kernel with "
                    'layout="hwc". To keep that width, make it with layout=(2, 1, 0).'
                )

    def _listed(self, out: Any) -> list[Any]:
        results = list(out) if isinstance(out, tuple | list) else [out]
        if len(results) != len(self._models):
            raise TypeError(
                f"{self!r} has {len(self._models)} results, but out has {len(results)}."
            )
        return results

    def _given_results(self, inputs: Sequence[Any], out: Any, shape: Any) -> list[Any]:
        asked = self._shapes(shape)
        results = list(map(as_image, self._slots[len(inputs) :], self._listed(out)))
        for i, axes in enumerate(self._result_axes(inputs)):
            if asked[i] is not None and np.shape(results[i]) != asked[i]:
                raise BoundsError(f"shape is {asked[i]}, but out has {np.shape(results[i])}.")
            is_array = isinstance(results[i], np.ndarray) and results[i].ndim == len(axes)
            if is_array and axes != self._slots[len(inputs) + i].axes:
                results[i] = Buffer(results[i], layout=axes)
        return results

    def _apply(self, run: Callable[[list[Any]], object], values: list[Any]) -> Any:
        *given, out, shape, param_map = values
        inputs = list(map(as_image, self._slots, self._inputs(given, param_map)))
        if out is not None:
            run(inputs + self._given_results(inputs, out, shape))
            return tuple(out) if isinstance(out, list) else out
        check_inputs(self._executable, inputs)
        pairs = zip(self._slots[len(inputs) :], self._result_regions(inputs, shape), strict=True)
        results = [new_buffer(slot, region, axes) for slot, (region, axes) in pairs]
        if any(isinstance(each, Buffer) and each._is_resident for each in inputs):
            target = self._settings.resolved_target()
            results = [result._add_mirror(True, target) for result in results]
            results = run_into_new(self._executable, inputs, results, run)
            results = [
                each if each._is_resident else to_device(each, target=target) for each in results
            ]
            return results[0] if len(results) == 1 else tuple(results)
        results = run_into_new(self._executable, inputs, results, run)
        return results[0]._array() if len(results) == 1 else tuple(map(Buffer._array, results))

    def _finish(self, values: list[Any]) -> Any:
        """The rest of a user's call."""
        *given, _, shape, _ = values
        if shape is not None:
            self._check_layouts(given, shape)
        return self._dispatch(values)

    def _dispatch(self, values: list[Any]) -> Any:
        *given, out, shape, param_map = values
        inputs = given[: len(self._settings.defaults)]
        for position, value in enumerate(inputs):
            if value is None:
                inputs[position] = self._settings.defaults[position]
        if param_map is not None or any(each is None for each in inputs):
            inputs = self._inputs(given, param_map)
        outputs = [] if out is None else self._listed(out)
        for leader in inputs + outputs:
            if library := cuda_library(leader):
                break
        else:
            return self._apply(self._executable.run, values)
        call = CudaCall(self._on_cuda(), library, leader)
        if out is None:
            return call.into_new(inputs, shape)
        for asked, output in zip(self._shapes(shape), outputs, strict=True):
            if asked is not None and tuple(output.shape) != asked:
                raise BoundsError(f"shape is {asked}, but out has {tuple(output.shape)}.")
        call.into(inputs, outputs)
        return tuple(out) if isinstance(out, list) else out

    def _on_cuda(self) -> Kernel:
        """One that was given no target runs where its arrays are. A CPU's schedule is set aside."""
        if self._for_cuda:
            return self._for_cuda
        settings, target = self._settings, self._settings.resolved_target()
        if target.has_feature(TargetFeature.CUDA):
            self._for_cuda = self
            return self
        if settings.target is not None:
            raise DeviceError(
                f'{self!r} has the target "{settings.target}", but was given a CUDA array. Give it '
                'no target or "host-cuda", or move the array to the host.'
            )
        if not target.has_gpu_feature():
            settings = settings._replace(knobs=(), keeps_directives=False)
        target = target.without_feature(TargetFeature.OpenCL).with_feature(TargetFeature.CUDA)
        self._for_cuda = _decode(self._executable.encoding, settings._replace(target=str(target)))
        return self._for_cuda

    def _inspected(self, values: list[Any]) -> tuple[Kernel, list[Any]]:
        """What a call would run, and its values with each CUDA array copied to the host."""
        *given, out, shape, param_map = values
        outputs = [] if out is None else self._listed(out)
        if not any(map(cuda_library, given + outputs)):
            return self, values
        inputs = on_host(self._inputs(given, param_map))
        values = [*inputs, *given[len(inputs) :], on_host(outputs) or None, shape, None]
        return self._on_cuda(), values

    def _call_on(self, inputs: Sequence[Any], out: Any = None, shape: Any = None) -> Any:
        """A call, with a value for each input slot."""
        return self._dispatch([*inputs, *[None] * len(self._models), out, shape, None])

    def profile(self, /, *values: Any, **keywords: Any) -> Profile:
        """Measures each Func's time, memory and recomputation, in a call with these arguments.

        It repeats the call for a fifth of a second, with a copy of the code that says which Func
        each thread is in. Ordinary calls are not slowed.
        """
        kernel, bound = self._inspected(self._bind(*values, **keywords))
        target = kernel._settings.resolved_target()
        if target.has_feature(TargetFeature.Reference):
            raise HalideError("The reference target ignores the schedule, so it has no profile.")
        profiles: list[Profile] = []

        def measure(arguments: list[Any]) -> None:
            arguments = repeatable(self._slots, arguments)
            pinned = kernel._pinned(shapes_of(self._slots, arguments))
            profiled = pinned._retargeted(str(target.with_feature(TargetFeature.Profile)))
            profiles.append(deferred.profile.profile_runs(profiled._executable, arguments))

        kernel._apply(measure, bound)
        return profiles[-1]

    def tune(
        self, /, *values: Any, seconds: float = 10, progress: bool | None = None, **keywords: Any
    ) -> Kernel:
        """A Kernel with the fastest schedule that it finds for a call with these arguments.

        It times automatic schedules against this Kernel's own for about `seconds`, and takes only
        one that is clearly faster and gives the same results. Ctrl-C ends the search early. The
        winner of a search that was not interrupted is kept in the disk cache, for any later `tune`
        that has no more time. `progress` says whether to show a bar; by default a terminal or a
        notebook has one.
        """
        if not seconds > 0:
            raise ValueError(f"seconds must be positive, not {seconds!r}.")
        kernel, bound = self._inspected(self._bind(*values, **keywords))
        kernels: list[Kernel] = []

        def search(arguments: list[Any]) -> None:
            arguments = repeatable(self._slots, arguments)
            if kernel is not self:  # So that no transfer is timed.
                target = kernel._settings.resolved_target()
                arguments = [
                    each
                    if slot.axes is None
                    else to_device(as_buffer(each, slot.axes), target=target)
                    for slot, each in zip(self._slots, arguments, strict=True)
                ]
            kernels.append(deferred.tuning.tuned(kernel, arguments, float(seconds), progress))

        kernel._apply(search, bound)
        return kernels[-1]

    def source(self, kind: SourceKind, /, *values: Any, **keywords: Any) -> str:
        """Shows its "schedule" as Python, its lowered "stmt", "llvm", "asm", "opencl" or "ptx".

        The code depends on the arrays' strides and sizes. This describes what a call with the
        other arguments would run, or without them what the latest call ran. Nothing is run.
        """
        check_source_kind(kind)
        kernel = self._on_cuda() if kind == "ptx" and self._settings.target is None else self
        if not values and not keywords:
            return kernel._executable.source(kind, None)
        kernel, bound = kernel._inspected(self._bind(*values, **keywords))
        texts = []

        def describe(arguments: list[Any]) -> None:
            images = checked_images(self._slots, arguments)
            arguments = [images.get(position, each) for position, each in enumerate(arguments)]
            texts.append(kernel._executable.source(kind, map(shape_of, self._slots, arguments)))

        kernel._apply(describe, bound)
        return texts[-1]

    def _pinned(self, shapes: Sequence[Any] | None = None) -> Kernel:
        """A Kernel that keeps the schedule that these shapes would get, or the latest call got."""
        encoding = _native.scheduled_encoding(self._executable, shapes)
        return _decode(encoding, self._settings._replace(knobs=None))

    def _with_knobs(self, knobs: tuple[int, ...] | None) -> Kernel:
        return _decode(self._executable.encoding, self._settings._replace(knobs=knobs))

    def _retargeted(self, target: str) -> Kernel:
        """The same definitions and schedule, for another target, which says if floats are exact."""
        settings = self._settings._replace(target=target, fast_math=False)
        return _decode(self._executable.encoding, settings)

    def _argument_order(self) -> Sequence[int]:
        """The slots of the inputs that a caller gives."""
        count = len(self._settings.defaults)
        return self._settings.positions or [i for i in range(count) if not self._is_embedded(i)]

    def __reduce__(self) -> tuple[Any, ...]:
        settings, format = self._settings, deferred.format
        saved = format.Saved(self._executable.encoding, settings.defaults, settings.layouts)
        fields = tuple(settings._replace(defaults=(), layouts=()))
        return Kernel._unpickle, (format.pack(saved), fields)

    @classmethod
    def _unpickle(cls, content: bytes, fields: tuple[Any, ...]) -> Kernel:
        """Pickles call it by this name."""
        encoding, values, layouts = deferred.format.unpack(content)
        settings = Settings(*fields)._replace(defaults=(*values,), layouts=(*layouts,))
        return _decode(encoding, settings)

    def __copy__(self) -> Kernel:
        return self

    def _repr_html_(self) -> str:
        return deferred.display.kernel_html(self)

    def __repr__(self) -> str:
        count = len(self._settings.defaults)
        inputs = ", ".join(self._slots[position].name for position in self._argument_order())
        outputs = ", ".join(slot.name for slot in self._slots[count:])
        return f"<halide_c.Kernel ({inputs}) -> {outputs}>"


def _decode(encoding: bytes, settings: Settings) -> Kernel:
    target = settings.resolved_target()
    return Kernel(_native.decode_executable(encoding, target, 0, None), settings)
