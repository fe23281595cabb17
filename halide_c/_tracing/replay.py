"""Repeats what statements did without running them, so that a time step costs only its Kernels.

A Rehearsal watches statements from one moment when nothing is pending to the next. It notes each
value that they read, and each call that fills memory. Meanwhile every array counts as pending, so
Python can look at no element, and run no unknown code, without a flush; and that spoils it.

So unspoiled statements are a function of what they read, apart from the elements of arrays. Given
equal numbers, the same objects, and arrays that are laid out and shared alike, they would make the
same calls. A Recipe checks that, and makes them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import halide_c as hl

from .._native import array_address, call_with_pool, view_of
from .signals import SignalsHeld
from .variables import Variables, contents_of, names_in
from .views import NUMBERS, Array, root_of

Read: TypeAlias = tuple[Callable[[Any, Any], Any], Any, Any]  # A getter, an owner and a key.
# A register and None, a register and the arguments of `view_of`, or None and a constant.
Source: TypeAlias = tuple[int | None, Any]

_MOST_CALLS = 16
_MOST_MARKS = 256
# The hooks look into these with no flush, and a description does not list what they hold.
_OPAQUE = {set, frozenset, itertools.product, np.ndindex}
_OPAQUE |= {type({}.items()), type({}.keys()), type({}.values())}
_MUTABLE = (np.ndarray, list, dict)  # The hooks call some methods of these with no flush.


class Unrepeatable(Exception):
    """Statements read or made something that a Recipe cannot describe."""


class _Description:
    """All that statements can learn from some values without a flush."""

    def __init__(self) -> None:
        self.marks: list[Any] = []
        self.arrays: list[Any] = []  # Each array and each root, once. These are the registers.
        self.registers: dict[int, int] = {}
        self.objects: dict[int, Any] = {}

    def register(self, array: Array) -> int:
        number = self.registers.setdefault(id(array), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array)
        return number

    def add(self, values: Iterable[Any]) -> None:
        marks = self.marks
        for value in values:
            kind = type(value)
            if kind is np.ndarray:
                if value.dtype.hasobject:
                    raise Unrepeatable
                marks.append(
                    (self.register(value), value.shape, value.strides, value.dtype, value.flags.num)
                )
                if value.base is not None:
                    root = root_of(value)
                    if root.base is not None:
                        raise Unrepeatable
                    offset = array_address(value) - array_address(root)
                    marks.append(
                        (self.register(root), offset, root.shape, root.strides, root.dtype)
                    )
            elif kind in NUMBERS:  # Zeros are equal whatever their signs.
                marks += kind, (value if value.real and not value.imag else repr(value))
            elif kind is tuple or kind is list or kind is dict:
                marks += kind, len(value)
                if len(marks) + len(value) > _MOST_MARKS:
                    raise Unrepeatable
                self.add([*value, *value.values()] if kind is dict else value)
            elif kind is MethodType:
                self.add([value.__func__, value.__self__])
            elif kind in _OPAQUE or (
                kind is BuiltinMethodType and type(value.__self__) in _MUTABLE
            ):
                raise Unrepeatable
            else:
                marks.append(id(value))
                self.objects[id(value)] = value


def _fetch(sources: Sequence[Source], registers: list[Any]) -> list[Any]:
    return [
        rest if at is None else registers[at] if rest is None else view_of(registers[at], *rest)
        for at, rest in sources
    ]


class _Call(NamedTuple):
    function: Callable[..., Any]
    made: list[tuple[int, tuple[Any, ...]]]  # Each is a register, and the arguments of `np.empty`.
    arguments: list[Source]
    outputs: list[Source]
    dropped: list[int]  # The registers that are not needed again.


class Recipe(NamedTuple):
    """What some statements read, the calls that they made, and what they assigned."""

    names: list[str]
    reads: list[Read]
    marks: list[Any]
    objects: dict[int, Any]  # It keeps them alive, since their ids are among the marks.
    spare_registers: list[None]
    calls: list[_Call]
    assigned: list[tuple[list[str], Source]]

    def replay(self, variables: Variables) -> bool:
        """Returns False, having done nothing, unless it is sure to do what the statements would."""
        now = _Description()
        try:
            now.add(variables.values(self.names))
            now.add([get(owner, key) for get, owner, key in self.reads])
        except (Unrepeatable, AttributeError):
            return False
        if now.marks != self.marks:
            return False
        registers = now.arrays + self.spare_registers
        with SignalsHeld():
            for function, made, arguments, outputs, dropped in self.calls:
                for register, form in made:
                    registers[register] = call_with_pool(np.empty, *form)
                out = _fetch(outputs, registers)
                function(*_fetch(arguments, registers), out=(*out,) if out[1:] else out[0])
                del out
                for register in dropped:
                    registers[register] = None
            values = _fetch([source for _, source in self.assigned], registers)
            for (names, _), value in zip(self.assigned, values, strict=True):
                for name in names:
                    variables.cells[name].cell_contents = value
        return True


class Rehearsal:
    """Notes what statements read and do."""

    def __init__(self, variables: Variables) -> None:
        self.variables, self.is_spoiled = variables, False
        self.has_large_step = False  # Among those since nothing was pending.
        self._seen = _Description()
        self._given: dict[str, Any] = {}
        self._read: dict[tuple[int, Any], tuple[Read, Any]] = {}
        self._assigned: dict[str, int] = {}  # The id of each one's cell.
        self._made: dict[int, Array] = {}
        self._calls: list[tuple[Callable[..., Any], Sequence[Any], Sequence[Array]]] = []

    def _see(self, value: Any) -> Any:
        try:
            self._seen.add([value])
        except Unrepeatable:
            self.is_spoiled = True
        return value

    def note_reads(self, names: Sequence[str]) -> None:
        """A statement that mentions these variables is about to run."""
        for name, value in zip(names, self.variables.values(names), strict=True):
            if name not in self._assigned and name not in self._given:
                self._given[name] = self._see(value)

    def note_assignments(self, names: Sequence[str]) -> None:
        """A statement has assigned these."""
        self._assigned |= {name: id(self.variables.cells[name]) for name in names}

    def note_attribute(
        self, owner: Any, key: Any, get: Callable[[Any, Any], Any] = getattr
    ) -> None:
        """An owner that it has not seen was made by the statements, from what it has seen."""
        if id(owner) in self._seen.objects and (id(owner), key) not in self._read:
            with suppress(AttributeError):
                self._read[id(owner), key] = (get, owner, key), self._see(get(owner, key))

    def note_function(self, function: FunctionType) -> None:
        """It is about to be called."""
        if id(function) not in self._seen.objects:
            return
        scope, cells = function.__globals__, function.__closure__ or ()
        self._seen.objects |= {id(each): each for each in (scope, *cells)}
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            self.note_attribute(function, name)
        for name in names_in(function.__code__):
            if name in scope:
                self.note_attribute(scope, name, dict.get)
        for cell in cells:
            self.is_spoiled |= id(cell) in self._assigned.values()
            self.note_attribute(cell, None, contents_of)

    def note_new(self, array: Array) -> None:
        """The calls are to fill an array whose memory is untouched."""
        self._made[id(array)] = array

    def note_call(self, call: tuple[Any, list[Any]] | None, outputs: Sequence[Array]) -> None:
        """A function has filled the outputs from these arguments. None is for any other way."""
        if call and len(self._calls) < _MOST_CALLS and all(each.ndim for each in outputs):
            self._calls.append((*call, outputs))
            self.has_large_step |= type(call[0]) is hl.Kernel
        else:
            self.is_spoiled = True

    def recipe(self) -> Recipe | None:
        """For when nothing is pending again. There is none unless a Kernel has run."""
        with suppress(Unrepeatable):
            if not self.is_spoiled and any(type(call[0]) is hl.Kernel for call in self._calls):
                return self._recipe()
        return None

    def _recipe(self) -> Recipe:
        then = _Description()
        then.add([*self._given.values(), *(value for _, value in self._read.values())])
        given_count, calls = len(then.arrays), list[_Call]()
        for function, arguments, outputs in self._calls:
            made = []
            for root in map(root_of, outputs):
                if id(root) in self._made and id(root) not in then.registers:
                    if not root.flags.forc:
                        raise Unrepeatable
                    order = "C" if root.flags.c_contiguous else "F"
                    made.append((then.register(root), (root.shape, root.dtype, order)))
            sources = [[_source(then, each) for each in group] for group in (arguments, outputs)]
            calls.append(_Call(function, made, sources[0], sources[1], []))
        assigned: dict[int, tuple[list[str], Source]] = {}
        for name, value in zip(self._assigned, self.variables.values(self._assigned), strict=True):
            assigned.setdefault(id(value), ([], _source(then, value)))[0].append(name)
        last_use = {at: call for call in calls for at, _ in call.arguments + call.outputs}
        for register in last_use.keys() - {at for _, (at, _) in assigned.values()} - {None}:
            assert register is not None
            last_use[register].dropped.append(register)
        reads, spare = [read for read, _ in self._read.values()], len(then.arrays) - given_count
        return Recipe(
            [*self._given],
            reads,
            then.marks,
            then.objects,
            [None] * spare,
            calls,
            [*assigned.values()],
        )


def _source(then: _Description, value: Any) -> Source:
    if type(value) is np.ndarray:
        if id(value) in then.registers:
            return then.registers[id(value)], None
        if id(root := root_of(value)) in then.registers:
            offset = array_address(value) - array_address(root)
            form = offset, value.shape, value.strides, value.dtype, value.flags.writeable
            return then.registers[id(root)], form
    elif (
        {*map(type, value if type(value) is tuple else [value])} <= NUMBERS
        or value is None
        or id(value) in then.objects
    ):
        return None, value
    raise Unrepeatable
