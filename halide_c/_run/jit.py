"""`jit`: a Kernel from Funcs, or a fused function from a NumPy one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeVar, overload

from .. import _native
from .._base import deferred
from .._base.arrays import Axes, Layout
from .._base.target import Target, TargetLike, jit_target
from .._data.buffer import Buffer
from .._lang.func import Func
from .._lang.param import ImageParam, Param
from .callable import Argument, executable_taking
from .kernel import Kernel, Settings
from .pipeline import Pipeline
from .running import Slot, shapes_of

if TYPE_CHECKING:
    from .._tracing.function import FusedFunction

__all__ = ["jit"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _default_for(original: Any) -> Any:
    if isinstance(original, Buffer):
        return original._alias()
    return _native.bound_value(original) if isinstance(original, Param) else None


def _output_layouts(outputs: Sequence[Slot], layout: Layout) -> list[Axes | None]:
    """A layout applies to the outputs of its rank, of which there must be one."""
    if layout is None:
        return [None] * len(outputs)
    axes = _native.layout_axes(layout, -1)
    if all(slot.rank != len(axes) for slot in outputs):
        raise ValueError(
            f"The layout {layout!r} is for {len(axes)} dimensions, but {outputs[0]} has "
            f"{outputs[0].rank}."
        )
    return [axes if slot.rank == len(axes) else None for slot in outputs]


class _Decorator(Protocol):
    def __call__(self, function: Callable[_P, _R], /) -> FusedFunction[_P, _R]: ...


@overload
def jit(
    outputs: Func | Sequence[Func] | Pipeline,
    inputs: Sequence[Param | ImageParam | Argument] | Param | ImageParam | None = None,
    *,
    target: TargetLike = None,
    layout: Layout = None,
    fast_math: bool = False,
    autoschedule: bool | Literal["rest"] | None = None,
) -> Kernel: ...
@overload
def jit(
    outputs: Callable[_P, _R],
    *,
    target: TargetLike = None,
    fast_math: bool = False,
    min_bytes: int | None = None,
) -> FusedFunction[_P, _R]: ...
@overload
def jit(
    *, target: TargetLike = None, fast_math: bool = False, min_bytes: int | None = None
) -> _Decorator: ...
def jit(
    outputs: Any = None,
    inputs: Sequence[Param | ImageParam | Argument] | Param | ImageParam | None = None,
    *,
    target: TargetLike = None,
    layout: Layout = None,
    fast_math: bool = False,
    autoschedule: bool | Literal["rest"] | None = None,
    min_bytes: int | None = None,
) -> Any:
    """Compiles Funcs into a Kernel, or fuses the array operations of a NumPy function.

        @hl.jit
        def contrast(pixels):
            return (pixels - pixels.mean()) / pixels.std()

    A function does what it did undecorated, and gains `explain`, `source` and `profile`. NumPy
    still does its steps on arrays of under `min_bytes`, which is 512 KiB by default.

    A Kernel computes `outputs` as they are defined and scheduled now.

        sharpen = hl.jit(sharp, [photo, amount])
        result = sharpen(pixels, amount=1.5)

    `inputs` gives the order of positional arguments; without it, values go by name. `layout` is
    that of the results, which otherwise take it from the image that shapes them. `fast_math`
    lets float arithmetic be fused, reordered and approximated.

    A pipeline is scheduled automatically, to suit its calls, unless it has a directive that says
    more than where a Func is computed or stored. `autoschedule="rest"` keeps any directives and
    chooses the others, True ignores them, and False adds none. The Funcs are not changed.
    """
    if isinstance(target, Target):
        target = None if target == Target() else target.to_string()
    resolved = jit_target(target, fast_math)
    is_function = callable(outputs) and not isinstance(outputs, Func | Pipeline)
    is_function |= isinstance(outputs, classmethod | property | cached_property)
    if is_function or (outputs is None and inputs is None):
        if not (inputs is None and layout is None and autoschedule is None):
            raise TypeError("inputs, layout and autoschedule are for Funcs, not for a function.")
        if outputs is None:
            return partial(jit, target=target, fast_math=fast_math, min_bytes=min_bytes)
        return deferred.function.fuse(outputs, target, bool(fast_math), min_bytes)
    if min_bytes is not None:
        raise TypeError("min_bytes is for a NumPy function, not for Funcs.")
    if isinstance(autoschedule, str) and autoschedule != "rest":
        raise ValueError(f'autoschedule is True, False, "rest" or None, not {autoschedule!r}.')
    pipeline = outputs if isinstance(outputs, Pipeline) else Pipeline(outputs)
    if inputs is None:
        executable, positions = pipeline._new_executable(None, resolved), tuple[int, ...]()
    else:
        executable, positions = executable_taking(pipeline, inputs, resolved)
    slots, defaults = executable.slots, tuple(map(_default_for, executable.originals))
    layouts = (
        *(slot.axes for slot in slots[: len(defaults)]),
        *_output_layouts(slots[len(defaults) :], layout),
    )
    if autoschedule is None:
        autoschedule = "rest" if _native.is_only_placed(executable) else False
    keeps_directives = autoschedule == "rest" and _native.has_schedule(executable)
    knobs = () if autoschedule else None
    settings = Settings(
        target, bool(fast_math), positions, defaults, layouts, knobs, keeps_directives
    )
    kernel = Kernel(executable, settings)
    if keeps_directives or not autoschedule:  # So that a bad schedule raises here.
        executable.prepare(shapes_of(slots, defaults), False)
    return kernel
