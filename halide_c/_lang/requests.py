"""What a Func can ask of the runtime: tracing, memoizing, concurrency and extern functions."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from .. import _native
from .._base.arrays import MAX_DIMENSIONS
from .._base.enums import DeviceAPI
from .._base.support import listed, spread, wrong_call
from .._base.type import TypeLike, as_type
from . import extern
from .expr import Expr, ExprLike
from .extern import NameMangling
from .variables import Var

if TYPE_CHECKING:
    from .func import Func

__all__ = ["EvictionKey", "evict_memoized", "memoize_tag", "set_memoization_cache_size"]


class EvictionKey:
    """An integer that a memoized Func's values are filed under, for `evict_memoized`."""

    __slots__ = ("_key",)

    def __init__(self, key: ExprLike | None = None, /) -> None:
        self._key = Expr(key)


def memoize_tag(result: ExprLike, *keys: ExprLike) -> Expr:
    """`result`, of which a memoized Func assumes that it changes only when the keys do."""
    return _native.memoize_tag(result, keys)


def set_memoization_cache_size(size: int, /) -> int:
    """Sets how many bytes all memoized Funcs may keep together, and returns the old number."""
    if not 0 <= operator.index(size) < 2**63:
        raise ValueError(f"The cache's size must be from 0 to 2**63 - 1 bytes, not {size}.")
    return _native.set_memo_size(operator.index(size))


def evict_memoized(key: int, /) -> None:
    """Forgets the values that were memoized with this EvictionKey."""
    _native.evict_memos(operator.index(key) % 2**64)


class Requests:
    """The methods of Func that involve the runtime."""

    __slots__ = ()

    def trace_loads(self) -> Self:
        """Prints each value that is read from it. An inlined Func has no loads."""
        _native.trace_loads(self)
        return self

    def trace_stores(self) -> Self:
        """Prints each value that is stored in it. An inlined Func has no stores."""
        _native.trace_stores(self)
        return self

    def trace_realizations(self) -> Self:
        """Prints the (min, extent) of each region of it that is stored, produced or consumed."""
        _native.trace_realizations(self)
        return self

    def add_trace_tag(self, trace_tag: str) -> Self:
        """Prints this text at the start of a run, if anything is traced."""
        _native.add_trace_tag(self, trace_tag)
        return self

    def debug_to_file(self, filename: str | os.PathLike[str], /) -> None:
        """Writes its values to a .npy, .mat, .tiff or .tmp file each time that it is computed."""
        if _native.stage_count(self) and len(_native.func_types(self)) > 1:
            raise _native.HalideError(
                f"Func {_native.func_name(self)} ({_native.func_place(self)}) has several values, "
                "but a debug file holds one. Copy one into a Func of its own."
            )
        _native.debug_to_file(self, os.fsencode(filename))

    def memoize(self, eviction_key: EvictionKey | ExprLike | None = None) -> Self:
        """Keeps its values from run to run, for as long as all that they depend on is the same."""
        key = eviction_key._key if isinstance(eviction_key, EvictionKey) else eviction_key
        _native.memoize(self, key)
        return self

    def async_(self) -> Self:
        """Computes it on another thread, beside whatever does not need it yet.

        If it is stored outside the loop that computes it, it also runs ahead of that loop.
        """
        _native.async_(self)
        return self

    def ring_buffer(self, extent: ExprLike, /) -> Self:
        """Gives it `extent` copies of its storage, used in turn. It needs `hoist_storage`."""
        _native.ring_buffer(self, extent)
        return self

    def define_extern(
        self,
        function_name: str | Callable[..., object],
        params: Sequence[Any],
        types: TypeLike | Sequence[TypeLike] | None = None,
        arguments: Sequence[Var] | int | None = None,
        mangling: NameMangling = NameMangling.Default,
        device_api: DeviceAPI = DeviceAPI.Host,
        *,
        type: TypeLike | None = None,
        dimensionality: int | None = None,
    ) -> None:
        """Defines it by a function, which is given `params` and then a box of each output to fill.

        A C function is named by its symbol and takes `halide_buffer_t *`. A Python function takes
        ndarrays that share the pipeline's memory; if it has a parameter called `mins`, that gets
        the first coordinates of each. `arguments` is the Func's Vars, or how many there are.
        """
        results = type if types is None else types
        shape = dimensionality if arguments is None else arguments
        if results is None or shape is None or not isinstance(mangling, NameMangling):
            raise wrong_call("function_name, params, type or types, dimensionality or arguments")
        if device_api is not DeviceAPI.Host:
            raise _native.HalideError(f"An extern stage runs on the host, not on {device_api}.")
        if isinstance(shape, Sequence):
            variables = list(shape)
        elif 0 <= operator.index(shape) <= MAX_DIMENSIONS:
            variables = list(map(Var.implicit, range(shape)))
        else:
            raise _native.HalideError(f"A Func has 0 to {MAX_DIMENSIONS} dimensions, not {shape}.")
        func = cast("Func", self)
        elements = [*map(as_type, spread((results,)))]
        extern.define(func, function_name, listed(params), elements, variables, mangling)

    def is_extern(self) -> bool:
        """Whether `define_extern` defined it."""
        return self.extern_function_name() != ""

    def extern_function_name(self) -> str:
        """The name of the function that computes it, or ""."""
        return _native.extern_name(self)
