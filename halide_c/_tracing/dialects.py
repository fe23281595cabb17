"""Whether another library would do with its arrays what NumPy does with their stand-ins.

Often it would not. In PyTorch `a.std()` divides by one less, and integers times 0.5 are float32;
in JAX `a += 1` makes a new array. So only the steps that all agree on are fused.

There is one exception. PyTorch and JAX cannot run NumPy's functions on their device. A function
that applies one to their arrays is written in NumPy, and has NumPy's meaning throughout.
"""

from __future__ import annotations

from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

import halide_c as hl

from .._run.libraries import Library
from .elementwise import arrays_in
from .hooks import Thunk
from .trace import Trace
from .views import Array, root_of
from .whole import Refusal, WholeHooks, refuse, with_place

_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_BITWISE = {np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert}
_ARITHMETIC = {np.add, np.subtract, np.multiply, np.divide, np.negative, np.absolute}
_OF_FLOATS = {"power", "sum", "mean", "clip"}
_COMMON_MEMBERS = {"shape", "ndim", "T", "reshape", "ravel", "sum", "mean", "clip", "min", "max"}
# In these a stand-in is unlike any library's array.
_OWN_MEMBERS = {"device", "to_device", "flags", "strides"}


def _is_common(step: Any, values: list[Any], result: Any) -> bool:
    """Whether every library has this operator or method, and gives it the same dtypes."""
    name = getattr(step, "__name__", None)
    if name in ("reshape", "ravel") or (name in ("min", "max") and len(values) == 1):
        return True
    dtypes = {each.dtype for each in values if isinstance(each, np.ndarray | np.generic)}
    numeric = dtypes - {np.dtype(bool)}
    if len(numeric) != 1:
        return not numeric and step in _BITWISE and result.dtype == bool
    (dtype,) = numeric
    if step in _COMPARISONS:
        return dtype.kind == "f" or float not in map(type, values)
    is_known = step in _ARITHMETIC | _BITWISE or step is abs
    return (is_known or (name in _OF_FLOATS and dtype.kind == "f")) and result.dtype == dtype


def _is_no_array(kind: Any) -> bool:
    """Whether no library's array is an instance of it, or of any in a tuple."""
    if type(kind) is tuple:
        return all(map(_is_no_array, kind))
    is_known = type(kind) is type and kind.__module__ in ("builtins", "numpy")
    return is_known and kind is not np.ndarray


class DialectHooks(WholeHooks):
    """An array is *theirs* if in the undecorated function it would be the library's."""

    def __init__(self, trace: Trace, enter: Callable[..., Any], library: Library) -> None:
        super().__init__(trace, enter)
        self.library = library
        self.roots = WeakValueDictionary[int, Any]()  # Of those that are theirs.
        self.stand_ins: set[int] = set()
        self.difference: str | None = None  # The first.
        self.is_in_numpy = self.is_numpy_calling = False

    def _is_theirs(self, value: Any) -> bool:
        return type(value) is np.ndarray and id(root_of(value)) in self.roots

    def _adopt(self, values: list[Any]) -> None:
        self.roots.update({id(root): root for root in map(root_of, arrays_in(values))})

    def _differ(self, reason: str) -> None:
        self.difference = self.difference or with_place(reason)

    def note_stand_in(self, array: Array) -> None:
        self.stand_ins.add(id(array))
        self._adopt([array])

    def note_results(self, arrays: list[Array]) -> None:
        if self.is_in_numpy and not self.library.is_like_numpy:
            return
        if self.difference:
            raise Refusal(self.difference)
        roots = {id(root_of(each)) for each in arrays}
        if len(roots) < len(arrays) or roots & self.stand_ins:
            raise Refusal("a result shares its memory with an argument, or with another result")
        if not all(map(self._is_theirs, arrays)):
            raise Refusal("a result is an array on the host")

    def _operate_quickly(self, *_: Any) -> None:
        """So that every step goes by way of `_attempt`."""

    def _attempt(self, what: Any, handler: Any, /, *values: Any, **named: Any) -> Any:
        steps, every = self.trace.steps, [*values, *named.values()]
        result = super()._attempt(what, handler, *values, **named)
        arrays = arrays_in(every)
        if not any(map(self._is_theirs, arrays)):
            return result
        target = values[0] if what == "assignment" else named.get("out")
        is_mixed = any(each.ndim and not self._is_theirs(each) for each in arrays)
        is_mixed &= not self.library.takes_ndarrays
        is_to_host = target is not None and not self._is_theirs(target)
        if type(what) is not hl.Kernel and self.trace.steps > steps:
            self.is_in_numpy |= self.is_numpy_calling or is_mixed or is_to_host
        self._adopt([result, target])
        is_same = self.library.is_like_numpy or type(what) is hl.Kernel
        is_same |= what == "indexing" and len(values) == 1  # One element.
        if not is_same and (self.is_numpy_calling or not _is_common(what, every, result)):
            name = getattr(what, "__name__", what)
            self._differ(f"{name}: with these operands, libraries differ from NumPy")
        return result

    def call(self, function: Any, /, *values: Any, **named: Any) -> Thunk:
        is_asking = function is type or (function is isinstance and not _is_no_array(values[-1]))
        if is_asking and self._is_theirs(values[0]):
            refuse("it asks for an array's type")
        is_method = type(function) is BuiltinMethodType and type(function.__self__) is np.ndarray
        self.is_numpy_calling = not is_method and function is not abs and function is not sum
        try:
            return super().call(function, *values, **named)
        finally:
            self.is_numpy_calling = False

    def _call_fusable(self, function: Any, values: Any, named: dict[str, Any]) -> Thunk:
        result = super()._call_fusable(function, values, named)()
        if any(map(self._is_theirs, arrays_in([*values, *named.values()]))):
            self.is_in_numpy |= function is hl.sample  # Unlike a filter, it takes only ndarrays.
            self._adopt([result])
        return lambda: result

    def owner(self, value: Any, name: str) -> Any:
        if self._is_theirs(value):
            if name in _OWN_MEMBERS or name.startswith("_") or not hasattr(np.ndarray, name):
                refuse(f"{name}: it is not fused")
            if name not in _COMMON_MEMBERS and not self.library.is_like_numpy:
                self._differ(f"{name}: libraries differ from NumPy")
        return super().owner(value, name)

    def in_place(self, name: str, a: Any, b: Any) -> Thunk:
        if self._is_theirs(a) and not (a.ndim and self.library.is_mutable):
            self._differ("libraries differ from NumPy in what is updated in place")
        return super().in_place(name, a, b)

    def begin_try(self) -> int:
        if not self.library.is_like_numpy:
            self._differ("libraries differ from NumPy in what they raise")
        return super().begin_try()
