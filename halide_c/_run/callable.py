"""Callable: a compiled pipeline that takes its inputs and outputs as arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._base import deferred
from .._base.enums import NumberedChoice
from .._base.support import in_order, listed, plain_name
from .._base.type import Handle, Type
from .._data.buffer import Buffer
from .._lang.param import OutputImageParam, Param
from .._lang.target_queries import user_contexts_in
from .._native import Executable, HalideError
from .running import Slot

if TYPE_CHECKING:
    from .._lang.parameter import ArgumentEstimates

__all__ = ["Argument", "ArgumentKind", "Callable"]


class ArgumentKind(NumberedChoice):
    """What an Argument stands for."""

    InputScalar = 0
    InputBuffer = 1
    OutputBuffer = 2


class Argument:
    """Describes a Param, an ImageParam or a Buffer, and stands for it in a list of arguments."""

    __slots__ = ("_source",)
    _source: Param | OutputImageParam | Buffer

    def __init__(self, *args: Param | OutputImageParam | Buffer, **keywords: Any) -> None:
        match in_order(args, keywords, "im", "param", "buffer"):
            case ():
                self._source = Param(Handle(), "nothing")
            case (Param() | OutputImageParam() | Buffer() as source,):
                self._source = source
            case given:
                raise TypeError(f"An Argument is a Param, an ImageParam or a Buffer, not {given}.")

    @property
    def name(self) -> str:
        """Its name."""
        return self._source.name()

    @property
    def type(self) -> Type:
        """The type of its value or its elements."""
        return self._source.type()

    @property
    def dimensions(self) -> int:
        """How many dimensions it has: 0 for a scalar."""
        return 0 if isinstance(self._source, Param) else self._source.dimensions()

    @property
    def kind(self) -> ArgumentKind:
        """Whether it is a scalar or an image, and which way it goes."""
        if isinstance(self._source, Param):
            return ArgumentKind.InputScalar
        is_output = type(self._source) is OutputImageParam
        return ArgumentKind.OutputBuffer if is_output else ArgumentKind.InputBuffer

    @property
    def argument_estimates(self) -> ArgumentEstimates:
        """Its default, limits and estimates."""
        if isinstance(self._source, Buffer):
            return deferred.parameter.ArgumentEstimates()
        return deferred.parameter.Parameter(self._source).get_argument_estimates()

    def __repr__(self) -> str:
        return f"<halide_c.Argument {self.name!r}>"


def executable_taking(
    pipeline: _native.PipelineBase, arguments: Any, target: Any
) -> tuple[Executable, tuple[int, ...]]:
    """A new Executable, and the slot that each of the arguments has in it."""
    is_one = isinstance(arguments, Param | OutputImageParam | np.ndarray)
    given = [arguments] if is_one else listed(arguments)
    sources = [each._source if isinstance(each, Argument) else each for each in given]
    if any(isinstance(each, np.ndarray) for each in sources):
        raise TypeError(
            "The inputs are the ImageParams and Params that the definitions read. Arrays come "
            "later, as in hl.jit(f, [image])(array)."
        )
    distinct = {id(each): each for each in sources if not isinstance(each, Buffer)}
    unlisted = [each for each in user_contexts_in(pipeline) if id(each) not in distinct]
    executable = pipeline._new_executable([*distinct.values(), *unlisted], target)
    positions = {id(each): position for position, each in enumerate(executable.originals)}
    for source in sources:
        if id(source) not in positions:
            raise HalideError(f"{source!r} is listed as an input, but no definition reads it.")
    return executable, tuple(positions[id(source)] for source in sources)


def slots_by_name(slots: Sequence[Slot], positions: Iterable[int]) -> dict[str, int]:
    """The position that each name means, or -1 if it could mean several.

    A name that was made distinct, such as "f$2", also answers to what the user called it.
    """
    exact: dict[str, int] = {}
    plain: dict[str, int] = {}
    for position in set(positions):
        name = slots[position].name
        for names, key in ((exact, name), (plain, plain_name(name))):
            names[key] = -1 if key in names else position
    return plain | exact


class Callable(_native.Caller):
    """A compiled pipeline: see `Pipeline.compile_to_callable`.

    Call it with the inputs that were listed and then the outputs, by position or by name. It takes
    ndarrays or Buffers, returns None, and may be called from many threads at once.
    """

    __slots__ = ("_positions", "_slots")

    def __init__(self, pipeline: _native.PipelineBase, arguments: Any, target: Any, /) -> None:
        executable, inputs = executable_taking(pipeline, arguments, target)
        _native.automate_if_vast(executable)
        self._slots = slots = executable.slots
        outputs = range(len(executable.originals), len(slots))
        self._positions = positions = (*inputs, *outputs)
        defaults = [
            None if position in inputs else _native.bound_value(unlisted)
            for position, unlisted in enumerate(executable.originals)
        ]
        self._configure(
            executable,
            f"The Callable for {slots[outputs[0]].name}",
            HalideError,
            slots_by_name(slots, positions),
            positions,
            (*defaults, *[None] * len(outputs)),
        )
        executable.prepare([None] * len(slots), False)

    def _finish(self, values: list[Any]) -> None:
        missing = [self._slots[each] for each in self._positions if values[each] is None]
        names = ", ".join(self._slots[each].name for each in self._positions)
        raise HalideError(f"{missing[0]} was given no value. The arguments are ({names}).")
