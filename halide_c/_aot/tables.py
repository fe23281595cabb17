"""The constant data that describes functions to the runtime, and to their callers.

The layouts are those of csrc/standalone/function.h and abi.h, as lists of eight-byte words.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._base.arrays import dtype_of
from .._base.bfloat import array_from
from .._base.target_enums import TargetFeature
from .._base.type import Int, Type
from .._data.buffer import Buffer
from .._native import HalideError
from .._run.callable import ArgumentKind
from .function import Argument, Function, identifier


class Symbol(NamedTuple):
    """The address of a datum or a function."""

    name: str
    type: str  # As LLVM spells it.


Word = int | Symbol

TASK = "i32 (i8*, i8*, i64, i64)"
CALL = "i32 (i8**)"


class Draft(NamedTuple):
    """One variant of a function, from csrc/aot/aot.h."""

    prologue: str
    body: str | None  # None for the one that answers bounds queries.
    value_words: int
    result_words: int
    messages: list[tuple[int, bytes]]
    module: list[Any] | None  # An HlcModule's words, in which a pointer is bytes or a list.
    kernels: str


class Export(NamedTuple):
    """A function that passes its arguments, and a table, to one of the runtime's."""

    function: Function
    callee: str
    table: Symbol
    metadata: Symbol


class Adapter(NamedTuple):
    """A function of the type CALL that calls an extern stage's."""

    name: str
    callee: str
    types: Sequence[Type | None]  # None for a buffer. Small integers are widened, as in C.


@dataclass
class Glue:
    """Everything in a library but its tasks. Each datum refers only to earlier ones."""

    data: dict[bytes | tuple[Word, ...], Symbol] = field(default_factory=dict)
    imports: list[Symbol] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)
    adapters: list[Adapter] = field(default_factory=list)

    def _add(self, content: bytes | tuple[Word, ...], element: str) -> Symbol:
        symbol = Symbol(f"hlc_data{len(self.data)}", f"[{len(content)} x {element}]")
        return self.data.setdefault(content, symbol)

    def text(self, text: bytes | str) -> Symbol:
        """Bytes, with a 0 after them."""
        return self._add((text.encode() if isinstance(text, str) else text) + b"\0", "i8")

    def table(self, *rows: Iterable[Word]) -> Symbol:
        """The rows end to end."""
        return self._add(tuple(word for row in rows for word in row) or (0,), "i64")

    def function(self, name: str | None, type: str) -> Word:
        """A function that is defined elsewhere, or NULL."""
        if name is None:
            return 0
        self.imports.append(Symbol(name, type))
        return self.imports[-1]


def _pair(low: int, high: int) -> int:
    """Two 32-bit fields."""
    return (low % 2**32) | (high % 2**32) << 32


def _type_field(element: Type) -> int:
    code, bits, lanes = element._fields
    return code | bits << 8 | lanes << 16


def _embedded_buffer(glue: Glue, image: Buffer) -> Symbol:
    view = np.asarray(image._view, order="F")
    dimensions = [
        (_pair(low, extent), _pair(stride // view.itemsize, 0))
        for low, extent, stride in zip(image._mins, view.shape, view.strides, strict=True)
    ]
    host, form = glue.text(view.tobytes("F")), _pair(_type_field(image.type()), view.ndim)
    return glue.table((0, 0, host, 0, form, glue.table(*dimensions), 0))


def _parameter(glue: Glue, function: Function, index: int) -> Sequence[Word]:
    argument = Argument(function.executable.slots[index])
    slot, image = argument.slot, function.images.get(index)
    return (
        glue.text(argument.name),
        function.positions.get(index, 0),
        0 if image is None else _embedded_buffer(glue, image),
        int(argument.kind),
        *slot.type._fields[:2],
        slot.rank,
        max(slot.alignment, slot.type.bytes()),
    )


def _number(glue: Glue, element: Type, value: float | None) -> Word:
    if value is None or element.is_handle():
        return 0
    return glue.table([int.from_bytes(array_from(value, dtype_of(element)).tobytes(), "little")])


def _argument(glue: Glue, argument: Argument, name: str) -> Sequence[Word]:
    slot, values = argument.slot, argument.numbers
    numbers: list[Word]
    if argument.kind is ArgumentKind.InputScalar:
        numbers = [*(_number(glue, slot.type, value) for value in values), 0]
    else:
        estimates = [0 if value is None else glue.table([int(value)]) for value in values]
        numbers = [0, 0, 0, 0, glue.table(estimates) if any(estimates) else 0]
    return glue.text(name), _pair(int(argument.kind), slot.rank), _type_field(slot.type), *numbers


def _metadata(glue: Glue, function: Function, targets: str, names: Mapping[str, str]) -> Symbol:
    rows = [_argument(glue, each, names.get(each.name, each.name)) for each in function.arguments]
    version = _pair(1, len(rows))
    return glue.table((version, glue.table(*rows), glue.text(targets), glue.text(function.name)))


def _pointer(glue: Glue, target: Any) -> Word:
    if isinstance(target, list):
        return glue.table([_pointer(glue, word) for word in target])
    return glue.text(target) if isinstance(target, bytes) else int(target)


def _variant(glue: Glue, draft: Draft) -> Sequence[Word]:
    messages = glue.table(*((code, glue.text(text)) for code, text in draft.messages))
    prologue, body = glue.function(draft.prologue, TASK), glue.function(draft.body, TASK)
    if draft.module is None:
        return prologue, body, messages, 0
    offload = glue.table((body, _pointer(glue, draft.module), glue.text(draft.kernels)))
    return prologue, glue.function("hlc_run_on_opencl", TASK), messages, offload


def _passed_as(element: Type) -> Type:
    return Int(32) if element.bits() < 32 else element


def _extern(glue: Glue, name: str, operands: Sequence[tuple[Type, int, int]]) -> Symbol:
    if identifier(name) != name:
        raise HalideError(f"An extern stage calls {name!r}, which is not a C identifier.")
    types = [_passed_as(element) if rank < 0 else None for element, rank, _ in operands]
    adapter = Adapter(f"hlc_adapter{len(glue.adapters)}", name, types)
    glue.adapters.append(adapter)
    rows = glue.table(*((*element._fields[:2], *rest) for element, *rest in operands))
    return glue.table((glue.text(name), Symbol(adapter.name, CALL), len(operands), rows))


def add_function(
    glue: Glue, function: Function, drafts: Sequence[Draft], names: Mapping[str, str]
) -> None:
    """Adds a function, given its blueprint. `names` renames arguments in its metadata."""
    *variants, query = (_variant(glue, draft) for draft in drafts)
    count, value_words = len(function.executable.slots), drafts[0].value_words
    stages = _native.extern_stages(function.executable)
    externs: list[Word] = [0 if each is None else _extern(glue, *each) for each in stages]
    table = glue.table(
        (int(function.has_user_context), count, value_words),
        [value_words + max(draft.result_words for draft in drafts)],
        [glue.table(*(_parameter(glue, function, index) for index in range(count)))],
        [glue.table(*variants)],
        [0 if function.target.has_feature(TargetFeature.NoBoundsQuery) else glue.table(query)],
        [glue.table(externs if any(externs) else ())],
    )
    metadata = _metadata(glue, function, str(function.target), names)
    glue.exports.append(Export(function, "hlc_call_function", table, metadata))


def add_dispatcher(glue: Glue, function: Function, versions: Sequence[Function]) -> None:
    """Adds a function that calls the first of its versions that can run, or else the last."""
    needs = [*(_native.instruction_sets(each.target) for each in versions[:-1]), 0]
    calls = (glue.function(f"{each.symbol}_argv", CALL) for each in versions)
    table = glue.table(*zip(needs, calls, strict=True))
    metadata = _metadata(glue, function, ",".join(str(each.target) for each in versions), {})
    glue.exports.append(Export(function, "hlc_call_version", table, metadata))
