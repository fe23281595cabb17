"""A decorated function that is given CUDA arrays is fused whole, or else runs as it was written.

Recording has no effects, so a function that is refused can start again on the real arrays. What
came of a recording is kept, with all that the function read on the way. While that is the same,
a call goes straight to the Kernels, or to the function.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import halide_c as hl

from .._run.libraries import Library, cuda_library, name_of
from .dialects import DialectHooks
from .float_errors import is_trapping
from .known import ATOMS
from .replay import Read, Unrepeatable
from .signals import is_from_signal
from .variables import contents_of, names_in
from .views import NUMBERS, Array, Shape
from .whole import Foreign, Recording, Refusal, Script

if TYPE_CHECKING:
    from .function import FusedFunction

_LONGEST_CONTAINER, _DEEPEST_CONTAINER = 256, 3  # That is searched for arrays.
_SCRIPTS_KEPT = 64  # By each function.
# All that can be learned from one of these without a flush is in its attributes, or never changes.
_LASTING = ATOMS | {ModuleType, FunctionType, type, type(np.sum), CodeType}


class CudaArrays(Foreign):
    """The first of them leads, as in a Kernel's call."""

    def __init__(self, library: Library, leader: Any) -> None:
        self.library, self.leader = library, leader

    def describe(self, value: Any) -> tuple[Shape, str] | None:
        library = cuda_library(value)
        if not library:
            return None
        if library is not self.library:
            raise Refusal("its arrays are from two libraries")
        if not library.is_ordinary(value):
            raise Refusal(
                "an array is of a subclass, is being traced, or needs a gradient, which "
                "halide_c.torch.function can give it"
            )
        return tuple(value.shape), name_of(value.dtype)

    def constant(self, array: Array) -> Any:
        """A Kernel takes a small one along, and refuses to copy a large one."""
        return array

    def run(self, kernel: hl.Kernel, arguments: list[Any], shapes: list[Shape]) -> list[Any]:
        results = kernel(*arguments, shape=shapes)
        return [
            self.library.from_host(self.leader, each) if type(each) is np.ndarray else each
            for each in (results if type(results) is tuple else [results])
        ]


def cuda_arrays(values: Iterable[Any], depth: int = _DEEPEST_CONTAINER) -> CudaArrays | None:
    """None unless there is one among the values, or in their containers."""
    for value in values:
        if library := cuda_library(value):
            return CudaArrays(library, value)
        is_container = type(value) in (list, dict) or isinstance(value, tuple)
        if depth and is_container and len(value) <= _LONGEST_CONTAINER:
            items = value.values() if isinstance(value, dict) else value
            if found := cuda_arrays(items, depth - 1):
                return found
    return None


def _unrepeatable(_: Any) -> Any:
    raise Unrepeatable


def _mark(value: Any, other: Callable[[Any], Any] = _unrepeatable) -> Any:
    """Equal only for values that a recording cannot tell apart. An ndarray has none."""
    kind = type(value)
    if kind in NUMBERS:
        return kind, repr(value)  # Zeros are equal whatever their signs.
    if kind in _LASTING or (kind is BuiltinFunctionType and type(value.__self__) in _LASTING):
        return kind, value
    if kind in (tuple, list, dict) and len(value) <= _LONGEST_CONTAINER:
        items = itertools.chain(*value.items()) if kind is dict else value
        return kind, *[_mark(each, other) for each in items]
    return other(value)


class _Reader(DialectHooks):
    """Notes each global, closure variable and attribute that the function could have read."""

    def __init__(self, recording: Recording, library: Library) -> None:
        super().__init__(recording.trace, self._enter, library)
        self.rewritten = recording.enter
        self.reads: dict[tuple[int, Any], Read] | None = {}

    def _note(self, get: Callable[[Any, Any], Any], owner: Any, key: Any) -> None:
        if self.reads is not None:
            self.reads[id(owner), key] = get, owner, key

    def _enter(self, function: Any, is_known: bool = False) -> Any:
        entered = self.rewritten(function, is_known)
        if entered and type(function) is not FunctionType:
            self.reads = None
        elif entered and not is_known:
            for name in ("__code__", "__defaults__", "__kwdefaults__"):
                self._note(getattr, function, name)
            for name in names_in(function.__code__):
                self._note(dict.get, function.__globals__, name)
            for cell in function.__closure__ or ():
                self._note(contents_of, cell, None)
        return entered

    def owner(self, value: Any, name: str) -> Any:
        super().owner(value, name)
        if type(value) in (ModuleType, FunctionType, type):
            self._note(getattr, value, name)
        return value


def _marks_of(reads: list[Read]) -> list[Any] | None:
    try:
        return [_mark(get(owner, key)) for get, owner, key in reads]
    except (Unrepeatable, AttributeError, RecursionError):
        return None


class _Outcome(NamedTuple):
    script: Script | str  # Or why there is none.
    reads: list[Read]
    marks: list[Any] | None  # Of what those gave. None if that says too little.


def _record(recording: Recording, library: Library, values: Any, named: Any) -> _Outcome:
    hooks = _Reader(recording, library)
    script: Script | str
    try:
        script = recording.script(hooks, values, named)
    except Refusal as refusal:
        script = str(refusal)
    finally:
        del hooks.enter  # It refers to the hooks.
    reads = [*(hooks.reads or {}).values()]
    return _Outcome(script, reads, _marks_of(reads) if reads else None)


class Scripts:
    """One function's, by their arguments."""

    def __init__(self) -> None:
        self.outcomes: dict[Any, _Outcome] = {}

    def _script_for(
        self, function: FusedFunction[..., Any], foreign: CudaArrays, values: Any, named: Any
    ) -> tuple[Script | str, list[Any]]:
        """With the arrays that it takes."""
        arrays: dict[int, tuple[int, Any]] = {}

        def mark_array(value: Any) -> Any:
            description = foreign.describe(value) or _unrepeatable(value)
            return description, arrays.setdefault(id(value), (len(arrays), value))[0]

        try:
            key = _mark((values, named), mark_array), foreign.library, is_trapping()
        except Unrepeatable:
            key = None
        except Refusal as refusal:
            return str(refusal), []
        outcome = self.outcomes.get(key)
        if outcome and _marks_of(outcome.reads) == outcome.marks:
            return outcome.script, [array for _, array in arrays.values()]
        recording = Recording(function, foreign)
        outcome = _record(recording, foreign.library, values, named)
        if key and outcome.marks:
            if len(self.outcomes) >= _SCRIPTS_KEPT:
                self.outcomes.clear()
            self.outcomes[key] = outcome
        return outcome.script, recording.arrays

    def _fused(
        self, function: FusedFunction[..., Any], foreign: CudaArrays, values: Any, named: Any
    ) -> tuple[Any, Script | str]:
        """What the function returns and its Script, or else None and why it was not fused."""
        try:
            script, arrays = self._script_for(function, foreign, values, named)
            return (None if isinstance(script, str) else script.run(foreign, arrays)), script
        except Exception as error:  # The function itself raises what it should, if anything.
            if is_from_signal(error):
                raise
            return None, f"fusing it raised {type(error).__name__}: {error}"

    def call(
        self, function: FusedFunction[..., Any], foreign: CudaArrays, values: Any, named: Any
    ) -> Any:
        """What the function returns."""
        result, script = self._fused(function, foreign, values, named)
        if not isinstance(script, str):
            return result
        try:
            return function.__wrapped__(*values, **named)
        except Exception as error:
            error.add_note(_as_written(function, script))
            raise

    def explain(
        self, function: FusedFunction[..., Any], foreign: CudaArrays, values: Any, named: Any
    ) -> str:
        """The pipelines that a call runs, or why it runs none."""
        _, script = self._fused(function, foreign, values, named)
        if isinstance(script, str):
            return _as_written(function, script)
        lines = [
            f"Pipeline {number}: "
            + ", ".join(f"{name}{[*shapes[0]]}" for name in kernel._dtype_names)
            for number, (kernel, _, shapes) in enumerate(script.calls, 1)
        ]
        return "\n".join([f"{function.__qualname__} fuses whole on these CUDA arrays.", *lines])


def _as_written(function: FusedFunction[..., Any], reason: str) -> str:
    return f"On these CUDA arrays {function.__qualname__} runs as it was written, because {reason}"
