"""A pipeline as a C function: its name, its arguments, and what was declared about them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _native
from .._base.enums import LinkageType
from .._base.support import plain_name
from .._base.target import Target
from .._base.target_enums import TargetFeature
from .._base.type import Handle, Type
from .._data.buffer import Buffer
from .._lang.param import Param
from .._lang.parameter import Parameter
from .._native import Executable, HalideError
from .._run.callable import ArgumentKind, executable_taking
from .._run.running import Slot
from .._saving.pipelines import saved_bytes

if TYPE_CHECKING:
    from .._run.pipeline import Pipeline

_NAME = re.compile(r"(?!hlc_)[A-Za-z_]\w*(::[A-Za-z_]\w*)*", re.ASCII)


def identifier(text: str) -> str:
    """The nearest C identifier to any text."""
    return re.sub(r"\W|^(?=\d|$)", "_", text, flags=re.ASCII)


@dataclass(frozen=True)
class Argument:
    """One of a function's arguments."""

    slot: Slot
    # A scalar's default, least, greatest and typical values, or a buffer's typical mins and
    # extents. Each is None if it was not declared.
    numbers: tuple[float | None, ...] = (None,) * 4

    @property
    def name(self) -> str:
        """What the user called it, before it was made distinct."""
        return re.sub(r"\$\d+", "", self.slot.name)

    @property
    def scalar_type(self) -> Type | None:
        """None for an image."""
        return self.slot.type if self.slot.axes is None else None

    @property
    def kind(self) -> ArgumentKind:
        """Whether it is a scalar or an image, and which way it goes."""
        if self.slot.axes is None:
            return ArgumentKind.InputScalar
        return ArgumentKind.OutputBuffer if self.slot.is_output else ArgumentKind.InputBuffer


_USER_CONTEXT = Argument(Slot("__user_context", "", Handle(), None, False, 0))


def _declared_numbers(source: Any) -> tuple[float | None, ...]:
    if isinstance(source, Buffer):
        return (None,) * (2 * source.dimensions())
    parameter = Parameter(source)
    if isinstance(source, Param):
        limits = (parameter.min_value(), parameter.max_value(), parameter.estimate())
        return (_native.bound_value(source), *map(_native.constant_value, limits))
    ranges = parameter.get_argument_estimates().buffer_estimates
    return tuple(_native.constant_value(e) for each in ranges for e in (each.min, each.extent))


@dataclass(frozen=True)
class Function:
    """All that compiling needs. Later changes to the pipeline do not affect it."""

    name: str  # Perhaps with C++ namespaces.
    target: Target
    linkage: LinkageType
    executable: Executable
    arguments: tuple[Argument, ...]
    positions: dict[int, int]  # For each slot that a caller fills, which argument does.
    images: dict[int, Buffer]  # For each of the others.
    saved: bytes

    @staticmethod
    def of(
        pipeline: Pipeline, inputs: Sequence[Any], name: str, target: Target, linkage: LinkageType
    ) -> Function:
        """The function that takes these inputs, and then the pipeline's outputs."""
        name = name or identifier(plain_name(pipeline.outputs()[0].name()))
        if not _NAME.fullmatch(name):
            raise HalideError(
                f"A function cannot be called {name!r}. Use a C identifier that does not begin "
                "with hlc_, perhaps after C++ namespaces."
            )
        if target.features_any_of([TargetFeature.Reference, TargetFeature.Simulator]):
            raise HalideError(f"The target {target} is interpreted, so it has no code to write.")
        executable, listed = executable_taking(pipeline, inputs, target)
        slots, originals = executable.slots, executable.originals
        outputs = [buffer for func in pipeline.outputs() for buffer in func.output_buffers()]
        sources = [*originals, *outputs]
        order = [*listed, *range(len(originals), len(slots))]
        context = [_USER_CONTEXT] if target.has_feature(TargetFeature.UserContext) else []
        positions = {slot: position for position, slot in enumerate(order, len(context))}
        for i, each in enumerate(originals):
            if isinstance(each, Param) and i not in positions:
                if not context:
                    raise HalideError("hl.user_context_value() needs a target with user_context.")
                positions[i] = 0
        return Function(
            name,
            target,
            linkage,
            executable,
            (*context, *(Argument(slots[i], _declared_numbers(sources[i])) for i in order)),
            positions,
            {i: each.copy() for i, each in enumerate(originals) if i not in positions},
            saved_bytes(executable),
        )

    @property
    def symbol(self) -> str:
        """Its name to the linker."""
        return self.name.replace("::", "__")

    @property
    def has_user_context(self) -> bool:
        """Whether its first argument is only passed on to the handlers."""
        return self.arguments[0] is _USER_CONTEXT

    def source(self) -> tuple[str, Executable, tuple[int, ...]]:
        """As the extension takes it. An output is laid out like the first input of its rank."""
        slots = self.executable.slots
        inputs = [slots[i] for i in self.positions if not slots[i].is_output]
        innermost = []
        for i, slot in enumerate(slots):
            models = (each for each in inputs if slot.is_output and each.rank == slot.rank)
            axes = next(models, slot).axes
            innermost.append(axes.index(slot.rank - 1) if axes and i in self.positions else 0)
        return self.symbol, self.executable, tuple(innermost)
