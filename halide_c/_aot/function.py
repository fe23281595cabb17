"""A pipeline as a C function: its name, its arguments, and what was declared about them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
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
from .._native import Executable, HalideError
from .._run.callable import executable_taking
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
    index: int  # Of the slot, or -1 for the user context.
    default: float | None = None

    @property
    def name(self) -> str:
        """What the user called it, before it was made distinct."""
        return re.sub(r"\$\d+", "", self.slot.name)

    @property
    def scalar_type(self) -> Type | None:
        """None for an image."""
        return self.slot.type if self.slot.axes is None else None


_USER_CONTEXT = Argument(Slot("__user_context", "", Handle(), None, False, 0), -1)


def _default_of(source: Any) -> float | None:
    is_number = isinstance(source, Param) and not source.type().is_handle()
    return _native.bound_value(source) if is_number else None


def _embedded(image: Buffer) -> tuple[bytes, Sequence[int], Sequence[int]]:
    return image._view.tobytes("F"), image._mins, image._view.shape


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
        defaults = dict(enumerate(map(_default_of, originals)))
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
            (*context, *(Argument(slots[i], i, defaults.get(i)) for i in order)),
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

    def _innermost(self) -> list[int]:
        """Each slot's likely dense dimension. An output is like the first input of its rank."""
        slots = self.executable.slots
        inputs = [slots[i] for i in self.positions if not slots[i].is_output]
        innermost = []
        for i, slot in enumerate(slots):
            models = (each for each in inputs if slot.is_output and each.rank == slot.rank)
            axes = next(models, slot).axes
            innermost.append(axes.index(slot.rank - 1) if axes and i in self.positions else 0)
        return innermost

    def description(self, names: Mapping[str, str], versions: Sequence[Function] = ()) -> object:
        """As pyext/ahead.c reads it. `names` renames arguments in its metadata.

        Given versions, it only calls the first of them that the processor can run, or the last.
        """
        return (
            self.symbol,
            self.name,
            ",".join(str(each.target) for each in versions or [self]),
            int(self.linkage),
            not self.target.has_feature(TargetFeature.NoBoundsQuery),
            self.executable,
            self._innermost(),
            tuple((names.get(a.name, a.name), a.index, a.default) for a in self.arguments),
            tuple(
                _embedded(self.images[i]) if i in self.images else self.positions[i]
                for i in range(len(self.executable.slots))
            ),
            tuple((each.symbol, each.target) for each in versions),
        )
