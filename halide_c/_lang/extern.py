"""Extern stages: Funcs that a C function or a Python function computes, a box at a time."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from .. import _native
from .._base.arrays import Array, dtype_of
from .._base.enums import Choice
from .._base.type import Type
from .._data.buffer import as_buffer
from .._native import HalideError
from .expr import Expr, ExprLike, Ranges, flatten_ranges

if TYPE_CHECKING:
    from .func import Func
    from .variables import Var

__all__ = ["ExternFuncArgument", "NameMangling"]

# An address, a type, each dimension's (min, extent, stride), and what keeps the memory alive.
RawBuffer: TypeAlias = tuple[int, Type, Sequence[tuple[int, int, int]], object]


class NameMangling(Choice):
    """Whether a function's symbol is its plain name, as by default, or its name in C++."""

    Default = 0
    C = 1
    CPlusPlus = 2


class ExternFuncArgument:
    """One argument of an extern stage: a Func, an image or a scalar. Any of those serves as well.

    `region` says what each point of the stage needs of a Func or an image, as a `(min, extent)` for
    each dimension, in terms of the stage's Vars: `[(x - 1, 3), (y, 1)]`.
    """

    __slots__ = ("_region", "_value")

    def __init__(self, value: Any = None, /, region: Ranges | None = None) -> None:
        self._value: Any = as_buffer(value) if isinstance(value, np.ndarray) else value
        self._region = None if region is None else flatten_ranges(region)
        if self.is_expr():
            self._value = Expr(value)
            if region is not None:
                raise TypeError(f"Only a Func or an image has a region, and {value!r} is neither.")

    def defined(self) -> bool:
        """False for `ExternFuncArgument()`."""
        return self._value is not None

    def is_func(self) -> bool:
        """Whether it is a Func."""
        return hasattr(self._value, "is_extern")

    def is_buffer(self) -> bool:
        """Whether it is a Buffer."""
        return _native.is_image(self._value)

    def is_image_param(self) -> bool:
        """Whether it is an ImageParam."""
        return hasattr(self._value, "host_alignment")

    def is_expr(self) -> bool:
        """Whether it is a scalar."""
        return self.defined() and not (self.is_func() or self.is_buffer() or self.is_image_param())

    def _corners(self, variables: Sequence[Var], answers_queries: bool) -> list[Sequence[ExprLike]]:
        """The ends of the region that one point needs. A C function says, in a bounds query."""
        source, rank = self._value, self._value.dimensions()
        if self._region is not None:
            mins, extents = self._region[::2], self._region[1::2]
            return [mins, [Expr(a) + b - 1 for a, b in zip(mins, extents, strict=True)]]
        if answers_queries:
            return [[0] * rank]
        if not self.is_func():
            ends = (_native.image_min, _native.image_max)
            return [[end(source, d) for d in range(rank)] for end in ends]
        if rank != len(variables):
            raise HalideError(
                f"An extern stage of {len(variables)} dimensions reads {source.name()}, which has "
                f"{rank}. Say what it needs, with hl.ExternFuncArgument({source.name()}, region)."
            )
        return [variables, variables]

    def _terms(self, variables: Sequence[Var], answers_queries: bool) -> list[Expr]:
        """A scalar, or a buffer for each value of a Func or an image."""
        if not self.defined():
            raise HalideError("An extern stage was given an undefined ExternFuncArgument.")
        if self.is_expr():
            return [self._value]
        corners = self._corners(variables, answers_queries)
        calls = [_native.call_elements(self._value, corner) for corner in corners]
        return [_native.region(pair) for pair in zip(*calls, strict=True)]


# Python functions.


class _Memory:
    """Shows a pipeline's memory to NumPy, and keeps it alive for as long as any array is."""

    def __init__(self, raw: RawBuffer, is_writable: bool) -> None:
        address, element, region, self._owner = raw
        size = element.bytes()
        self.__array_interface__ = {
            "version": 3,
            "data": (address, not is_writable),
            "typestr": f"|V{size}",
            "shape": tuple(extent for _, extent, _ in reversed(region)),
            "strides": tuple(stride * size for _, _, stride in reversed(region)),
        }


def _view(raw: RawBuffer, is_writable: bool) -> Array:
    return np.asarray(_Memory(raw, is_writable)).view(dtype_of(raw[1]))


def borrow(raw: RawBuffer, is_writable: bool = False) -> Array:
    """The buffer as an array. The interpreters' memory cannot be kept alive, so it is copied."""
    if raw[3] is not None:
        return _view(raw, is_writable)
    copy = _view(raw, False).copy()
    copy.flags.writeable = is_writable
    return copy


class _Function:
    """A Python function, under a name that no other has had in this process."""

    def __init__(self, function: Callable[..., object]) -> None:
        import inspect  # Here, to keep importing the package quick.

        self.function = function
        title = getattr(function, "__qualname__", type(function).__qualname__)
        title = f"{getattr(function, '__module__', None)}.{title}"
        self.name = f"{title}#{next(_serial_numbers[title])}"
        try:
            self.takes_mins = "mins" in inspect.signature(function).parameters
        except ValueError:
            self.takes_mins = False
        _by_name[self.name] = _by_identity[id(function)] = self

    def __call__(self, inputs: Sequence[Any], outputs: Sequence[RawBuffer]) -> None:
        values = [borrow(each) if isinstance(each, tuple) else each for each in inputs]
        results = [borrow(each, True) for each in outputs]
        keywords = {}
        if self.takes_mins:
            buffers = [each for each in (*inputs, *outputs) if isinstance(each, tuple)]
            keywords["mins"] = [tuple(low for low, _, _ in each[2]) for each in buffers]
        returned = self.function(*values, *results, **keywords)
        if returned is not None and not any(returned is result for result in results):
            raise TypeError(
                f"The extern function {self.name} returned {type(returned).__name__}. It should "
                "write its result into its last argument, as in `out[...] = result`."
            )
        for raw, result in zip(outputs, results, strict=True):
            if raw[3] is None:
                np.copyto(_view(raw, True), result)


# The Funcs and the compiled pipelines that call a function are what keep it here.
_by_name: WeakValueDictionary[str, _Function] = WeakValueDictionary()
_by_identity: WeakValueDictionary[int, _Function] = WeakValueDictionary()
_serial_numbers: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)


def find_function(name: str) -> _Function:
    """The function that a pipeline calls by this name."""
    function = _by_name.get(name)
    if function is None:
        raise HalideError(
            f"This pipeline calls the Python function {name}, which is not saved with it. Pass the "
            "function to define_extern in this process before loading it."
        )
    return function


# C++ names.

_CPP_CODES = {
    "int8": "a",
    "int16": "s",
    "int32": "i",
    "int64": "l",
    "float32": "f",
    "float64": "d",
    "uint8": "h",
    "uint16": "t",
    "uint32": "j",
    "uint64": "m",
    "bool": "b",
}


def _mangled(name: str, types: Sequence[Type | None]) -> str:
    """The Itanium symbol of `name`. None stands for `halide_buffer_t *`."""
    path = name.split("::")
    spelled = "".join(f"{len(part.encode())}{part}" for part in path)
    symbol = f"_ZN{spelled}E" if len(path) > 1 else f"_Z{spelled}"
    # A repeated type is a back reference, numbered after each namespace and the struct itself.
    buffer, again = "P15halide_buffer_t", f"S{np.base_repr(len(path) - 1, 36)}_"
    for element in types:
        if element is None:
            symbol, buffer = symbol + buffer, again
        elif str(element) in _CPP_CODES:
            symbol += _CPP_CODES[str(element)]
        else:
            raise HalideError(f"The C++ function {name} cannot take a {element}.")
    return symbol


def define(
    func: Func,
    function: str | Callable[..., object],
    params: Sequence[Any],
    types: Sequence[Type],
    variables: Sequence[Var],
    mangling: NameMangling,
) -> None:
    """Makes `func` an extern stage."""
    if not function or not (isinstance(function, str) or callable(function)):
        raise TypeError(f"Expected a C function's name or a Python function, not {function!r}.")
    terms: list[Expr] = []
    signature: list[Type | None] = []
    for param in params:
        argument = param if isinstance(param, ExternFuncArgument) else ExternFuncArgument(param)
        for term in argument._terms(variables, isinstance(function, str)):
            terms.append(term)
            signature.append(term.type() if argument.is_expr() else None)
    host = None
    if not isinstance(function, str):
        host = _by_identity.get(id(function)) or _Function(function)
        function = host.name
    elif mangling is NameMangling.CPlusPlus:
        function = _mangled(function, signature + [None] * len(types))
    _native.define_extern(func, function, terms, tuple(types), list(variables), host)
