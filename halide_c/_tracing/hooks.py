"""What a rewritten function calls. Each step is sorted into one of three kinds.

| Kind | Such as | Is |
| Fusable | `a + b`, `np.pad(a, 1)` | Recorded by its handler |
| Harmless | `n + 1`, `a[1:]`, `items.append(a)` | Done at once: it looks at no pending memory |
| Anything else | `np.sort(a)`, a property, a generator | Done after a flush |
"""

from __future__ import annotations

import inspect
import itertools
import operator
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

import halide_c as hl

from . import creation, lookups, reductions, splicing, views
from .arithmetic import in_numpy
from .defined import FUSABLE, may_record, run_recording
from .elementwise import arrays_in, assign, call_ufunc, operate_quickly
from .known import (
    ADDRESSES,
    ATOMS,
    CONTAINERS,
    IN_TERMS_OF_OTHERS,
    PURE,
    QUIET_ITERABLES,
    QUIET_OWNERS,
    SEQUENCES,
    SHALLOW,
    SHALLOW_METHODS,
    are_small,
    is_basic,
    is_key,
    is_plain,
    is_stored,
)
from .loops import Loop, Mentions, Site
from .masks import assign_where
from .rewriting import LIST_CHANGES
from .signals import is_from_signal
from .storage import FlushNeeded, Temporary
from .trace import HANDLERS, Deferred, TooSmall, Trace, Unfusable
from .views import INTEGERS, NUMBERS

Thunk = Callable[[], Any]

_OPERATORS: dict[str, tuple[str, np.ufunc]] = {
    "Add": ("add", np.add),
    "Sub": ("sub", np.subtract),
    "Mult": ("mul", np.multiply),
    "Div": ("truediv", np.divide),
    "FloorDiv": ("floordiv", np.floor_divide),
    "Mod": ("mod", np.remainder),
    "Pow": ("pow", np.power),
    "MatMult": ("matmul", np.matmul),
    "LShift": ("lshift", np.left_shift),
    "RShift": ("rshift", np.right_shift),
    "BitAnd": ("and", np.bitwise_and),
    "BitOr": ("or", np.bitwise_or),
    "BitXor": ("xor", np.bitwise_xor),
    "Eq": ("eq", np.equal),
    "NotEq": ("ne", np.not_equal),
    "Lt": ("lt", np.less),
    "LtE": ("le", np.less_equal),
    "Gt": ("gt", np.greater),
    "GtE": ("ge", np.greater_equal),
    "USub": ("neg", np.negative),
    "UAdd": ("pos", np.positive),
    "Invert": ("invert", np.invert),
}
_UFUNCS = {name: ufunc for name, (_, ufunc) in _OPERATORS.items()}
_QUICK_UFUNCS = {name: ufunc for name, ufunc in _UFUNCS.items() if not ufunc.signature}
_IN_PYTHON = {name: getattr(operator, f"__{stem}__") for name, (stem, _) in _OPERATORS.items()}
_IN_PYTHON |= {"In": lambda a, b: a in b, "NotIn": lambda a, b: a not in b}
_IN_PLACE: dict[str, Any] = {
    name: getattr(operator, f"i{stem}", None) for name, (stem, _) in _OPERATORS.items()
}

_LAZY = (np.ndarray, Temporary)
_IDLE_CALLS = 50
_MOST_SETTINGS = 32  # A shape, a list of axes or of widths has no more integers than this.
_NOT_DONE = object()


def _nothing() -> None:
    pass


def _name_of(function: Any) -> str:
    name = getattr(function, "__name__", None) if inspect.isroutine(function) else None
    return str(name or getattr(function, "__qualname__", None) or type(function).__name__)


class Hooks:
    """`enter(function)` gives a rewritten form of a function to call in its place, or None."""

    slice = slice

    def __init__(self, trace: Trace, enter: Callable[..., Any]) -> None:
        self.trace, self.pending, self.enter = trace, trace.pending, enter
        self.idle_calls: dict[int, tuple[int, int]] = {}
        self.sites: dict[int, Site] = {}
        self.newest_loop: Loop | None = None  # Of a comprehension.
        self.private = 0  # The id of a container that only a local variable refers to.

    def _attempt(
        self, what: Any, handler: Callable[..., Any], /, *values: Any, **named: Any
    ) -> Any:
        """Returns _NOT_DONE if the step is to be done as written, which it is then safe to do."""
        trace, reason = self.trace, "it cannot be recorded"
        for _ in range(2):
            try:
                return handler(trace, *values, **named)
            except FlushNeeded:
                pass
            except TooSmall:
                arrays = arrays_in([*values, *named.values()]) if self.pending else ()
                if "out" not in named and not any(map(trace.is_pending, arrays)):
                    return _NOT_DONE
                reason = ""
                break
            except Unfusable as error:
                reason = str(error)
                break
            except Exception as error:  # The step itself raises what it should, if anything.
                if is_from_signal(error):
                    raise
                reason = "these arguments are not fused"
                break
            trace.chains += 1
            trace.flush()
        self._hand_over(what, reason, [*values, *named.values()])
        return _NOT_DONE

    def _hand_over(self, what: Any, reason: str, values: list[Any]) -> None:
        trace = self.trace
        is_noted = trace.journal and reason and bool(self.pending or self._has_large(values))
        trace.leave("")
        if is_noted and trace.journal:
            trace.journal.note_handover(
                f"{what if type(what) is str else _name_of(what)}: {reason}"
            )

    def _has_large(self, values: list[Any]) -> bool:
        least = self.trace.min_bytes
        return any(type(each) is np.ndarray and each.nbytes >= least for each in values)

    def _operate(self, name: str, operands: tuple[Any, ...], **named: Any) -> Any:
        """Returns _NOT_DONE if Python is to apply the operator, which it is then safe to do."""
        kinds, ufunc = {*map(type, operands)}, _UFUNCS.get(name)
        if kinds <= ATOMS or (kinds <= {*SEQUENCES, int} and name in ("Add", "Mult")):
            return _NOT_DONE
        if not all(map(is_plain, operands)):
            self._hand_over(ufunc or "in", "an operand is not a number or an array", [*operands])
        elif np.ndarray not in kinds or not ufunc:
            if arrays_in(operands):
                self._hand_over(ufunc or "in", "it is not fused for these operands", [*operands])
        elif ufunc is np.matmul:
            return self._attempt(ufunc, reductions.matmul, *operands, **named)
        else:
            return self._attempt(ufunc, call_ufunc, ufunc, *operands, **named)
        return _NOT_DONE

    def binary(
        self, name: str, a: Any, b: Any, is_inner: bool = False, is_literal: bool = False
    ) -> Any:
        """`a + b`, `a < b` and the rest. An inner one's result goes straight to another."""
        if type(a) in _LAZY or type(b) in _LAZY:
            if not self.pending and are_small(a, b, self.trace.min_bytes) and name != "MatMult":
                return _IN_PYTHON[name](a, b)
            if (result := self._operate_quickly(name, a, b, is_inner, is_literal)) is not None:
                return result
            a, b = self.trace.realize(a), self.trace.realize(b)
        elif type(a) in NUMBERS and type(b) in NUMBERS:
            return _IN_PYTHON[name](a, b)
        result = self._operate(name, (a, b), **({"is_literal": True} if is_literal else {}))
        if result is _NOT_DONE:
            return _IN_PYTHON[name](a, b)
        return result() if type(result) is Deferred else result

    def _operate_quickly(self, name: str, a: Any, b: Any, is_inner: bool, is_literal: bool) -> Any:
        """Returns None for whatever is out of the ordinary, which is then tried the long way."""
        trace = self.trace
        try:
            value = operate_quickly(trace, _QUICK_UFUNCS[name], a, b, is_literal)
            if value is None or not value.shape:
                return None
            result = trace.temporary(value) if is_inner else trace.result(value)
        except Exception as error:
            if is_from_signal(error):
                raise
            return None
        if type(a) is Temporary:
            del self.pending[id(a)]
        if type(b) is Temporary:
            del self.pending[id(b)]
        return result

    def unary(self, name: str, a: Any) -> Any:
        """`-a`, `+a` and `~a`."""
        result = self._operate(name, (a,))
        if result is _NOT_DONE:
            return _IN_PYTHON[name](a)
        return result() if type(result) is Deferred else result

    def in_place(self, name: str, a: Any, b: Any) -> Thunk:
        """`a += b` and the rest."""
        if type(a) is np.ndarray:
            result = self._operate(name, (a, b), out=a)
        elif type(a) in NUMBERS:
            result = self._operate(name, (a, b))
        else:
            result = _NOT_DONE
            if not (type(a) is tuple and type(b) is tuple):
                self.trace.leave(f"a {type(a).__name__} is updated")
        return partial(_IN_PLACE[name], a, b) if result is _NOT_DONE else _as_thunk(result)

    def sliced(self, container: Any) -> Any:
        """Precedes `container[1:, ::2]` and the like."""
        if type(container) is not np.ndarray and type(container) not in CONTAINERS:
            self.trace.leave(f"a {type(container).__name__} is indexed")
        return container

    def item(self, container: Any, index: Any) -> Any:
        """`container[index]`."""
        result = _NOT_DONE
        if type(container) is np.ndarray and is_basic(index):
            result = container[index]
            if type(result) is not np.ndarray and self.trace.is_pending(container):
                self.trace.leave("one element is read")
                result = _NOT_DONE
        elif type(container) is np.ndarray and is_plain((container, index)):
            result = self._attempt("indexing", lookups.look_up, container, index)
        elif container is np.mgrid and type(index) is tuple and is_basic(index):
            result = self._attempt("mgrid", creation.mgrid, index)
        elif self.pending and not is_key(container, index):
            self.trace.leave(f"a {type(container).__name__} is indexed")
        return container[index] if result is _NOT_DONE else result

    def store(self, value: Any, container: Any, index: Any) -> Thunk:
        """`container[index] = value`."""
        result = _NOT_DONE
        if not self.pending and type(index) is not np.ndarray and not self.trace.journal:
            pass
        elif type(container) is not np.ndarray or not is_plain((container, index, value)):
            is_simple = is_key(container, index) and type(index) is not slice
            if self.pending and not (is_simple and self._is_private(container)):
                self.trace.leave(f"a {type(container).__name__} is written to")
        elif type(index) is np.ndarray and index.dtype == bool:
            result = self._attempt("assignment", assign_where, container, index, value)
        elif not is_basic(index):
            self._hand_over("assignment", "a scatter is not fused", [container])
        elif self.pending:
            view = container[index]
            if type(view) is not np.ndarray:
                self.trace.leave("one element is written")
            elif type(value) is np.ndarray and views.is_same_view(view, value):
                return _nothing if view.flags.writeable else partial(view.fill, 0)
            else:
                result = self._attempt("assignment", assign, view, value)
        if result is _NOT_DONE:
            return partial(operator.setitem, container, index, value)
        return result if type(result) is Deferred else _nothing

    def call(self, function: Any, /, *values: Any, **named: Any) -> Thunk:
        """`function(*values, **named)`."""
        handler, given = HANDLERS.get(id(function)), values
        if type(function) is types.BuiltinMethodType and type(function.__self__) is np.ndarray:
            handler, given = HANDLERS.get(function.__name__), (function.__self__, *values)
        elif type(function) is types.BuiltinMethodType and type(function.__self__) is np.ufunc:
            handler, given = (
                reductions.UFUNC_METHODS.get(function.__name__),
                (function.__self__, *values),
            )
        elif type(function) is np.ufunc and in_numpy(function.__name__) is function:
            if not handler:
                handler, given = call_ufunc, (function, *values)
        elif type(function) is hl.Kernel:
            handler, given = splicing.call_kernel, (function, *values)
        elif type(function) is types.FunctionType and function in FUSABLE:
            return self._call_fusable(function, values, named)
        elif function is sum and len(values) == 1 and type(values[0]) in SEQUENCES and not named:
            return _as_thunk(self.total(iter(values[0])))
        elif id(function) in IN_TERMS_OF_OTHERS and self._is_worth_entering(
            [*values, *named.values()]
        ):
            return partial(self.enter(function.__wrapped__, True) or function, *values, **named)
        elif not handler and (rewritten := self._entered(function)):
            return partial(rewritten, *values, **named)
        every = [*given, *named.values()]
        if handler and all(map(is_plain, every)):
            if self.pending and handler is not call_ufunc:
                self._settle_settings(every)
            result = self._attempt(function, handler, *given, **named)
            if result is not _NOT_DONE:
                return _as_thunk(result)
        elif (self.pending or self.trace.journal) and not self._is_harmless(function, every):
            self._hand_over(function, "it is not fused", every)
        return partial(function, *values, **named)

    def _call_fusable(self, function: Any, values: Any, named: dict[str, Any]) -> Thunk:
        every = [*values, *named.values()]
        if all(map(is_plain, every)) and may_record(self.trace, function, values, named):
            return partial(run_recording, self.trace, function, *values, **named)
        self._hand_over(function, "it is not fused with these arguments", every)
        return partial(function, *values, **named)

    def _is_worth_entering(self, values: list[Any]) -> bool:
        is_large = self._has_large(values) or any(map(self.trace.is_pending, arrays_in(values)))
        return is_large and all(map(is_plain, values))

    def _entered(self, function: Any) -> Any:
        """A helper that is called again and again with nothing recorded is let be, as a loop is."""
        if type(function) is types.FunctionType:
            steps, count = self.idle_calls.get(id(function.__code__), (-1, 0))
            count = count + 1 if steps == self.trace.steps else 0
            self.idle_calls[id(function.__code__)] = self.trace.steps, count
            if count > _IDLE_CALLS:
                return None
        return self.enter(function)

    def _settle_settings(self, values: list[Any]) -> None:
        """Handlers look at shapes and axes, which may have been given as arrays."""
        for each in arrays_in(values):
            is_setting = each.size <= _MOST_SETTINGS and each.dtype.kind in "biu" and each.ndim <= 2
            if (is_setting or each.size == 1) and self.trace.is_pending(each):
                self.trace.leave("")

    def _is_harmless(self, function: Any, values: list[Any]) -> bool:
        is_method = type(function) is types.BuiltinMethodType
        if is_method and type(function.__self__) is list and function.__name__ in LIST_CHANGES:
            is_simple = function.__name__ == "append" or {*map(type, values[:1])} <= INTEGERS
            return is_simple and self._is_private(function.__self__)
        if is_method and function.__name__ in SHALLOW_METHODS.get(type(function.__self__), ()):
            return True
        if id(function) in SHALLOW and len(values) == 1:
            is_sized = type(values[0]) is np.ndarray and function not in (list, tuple)
            return is_sized or type(values[0]) in CONTAINERS or type(values[0]) in ATOMS
        if (function is isinstance or function is issubclass) and len(values) == 2:
            kinds = values[1] if type(values[1]) is tuple else [values[1]]
            return is_plain(values[0]) and all(type(kind) is type for kind in kinds)
        is_pure = id(function) in PURE and all(map(is_plain, values))
        return is_pure and not any(map(self.trace.is_pending, arrays_in(values)))

    def local(self, pair: tuple[Any, Any]) -> Any:
        """Precedes a change to a variable's container. It comes with a probe that has one variable.

        They are in a tuple because Python counts some arguments as references, and not others.
        """
        self.private = id(pair[0]) if sys.getrefcount(pair[0]) == sys.getrefcount(pair[1]) else 0
        return pair[0]

    def _is_private(self, container: Any) -> bool:
        """Whether it can be changed with no flush. Otherwise another thread may be watching."""
        self.trace.stop_rehearsing()
        is_private, self.private = self.private == id(container), 0
        return is_private

    def is_builtin_sum(self, function: Any) -> bool:
        """Whether `total` can stand in for it."""
        return function is sum

    def is_array(self, value: Any) -> bool:
        """Whether its `resize` is NumPy's."""
        return issubclass(type(value), np.ndarray)

    def total(self, terms: Iterator[Any], source: Loop | None = None) -> Any:
        """`sum(terms)`. Once a generator's Loop is idle, its terms need nothing to be pending."""
        result = next(terms, 0)
        if type(result) is not np.ndarray:
            return sum(map(self.shown, itertools.chain([result], terms)))
        terms, result, loop = itertools.chain(iter([result]), terms), 0, Loop(self.trace, Site())
        for term in terms:
            if loop.is_idle or (source and source.is_idle):
                return sum(map(self.shown, itertools.chain([term], terms)), result)
            result = self.binary("Add", result, term)
            del term
            loop.begin_lap()
        return result

    def owner(self, value: Any, name: str) -> Any:
        """Precedes `value.name`."""
        if self.pending:
            kind = type(value)
            if kind is np.ndarray:
                is_quiet = name not in ADDRESSES
            elif kind is types.ModuleType:
                is_quiet = name in vars(value)
            else:
                is_quiet = kind in QUIET_OWNERS or is_stored(value, name)
            if not is_quiet:
                self.trace.leave(f"the attribute {name} may run any code")
            elif self.trace.rehearsal and kind not in QUIET_OWNERS:
                self.trace.rehearsal.note_attribute(value, name)
        return value

    def published(self, value: Any) -> Any:
        """Precedes setting an attribute or a global, which another thread may be waiting for."""
        self.trace.leave("a value is stored where other code can see it")
        return value

    def tested(self, value: Any) -> Any:
        """Precedes `bool(value)`."""
        return value if not self.pending or type(value) in CONTAINERS else self.shown(value)

    def shown(self, value: Any) -> Any:
        """Precedes anything that looks into a value."""
        if type(value) not in ATOMS:
            self.trace.leave(f"Python looks at a {type(value).__name__}")
        return value

    def flushed(self, value: Any) -> Any:
        """Precedes any other step."""
        self.trace.leave("this kind of Python runs as it is written")
        return value

    def begin_try(self) -> int:
        """Precedes a `try`, whose handlers must not hide the failure of an earlier update."""
        if not all(storage.is_fresh for storage in [*self.pending.values()]):
            self.trace.flush()
        return self.trace.steps

    def end_try(self, steps: int) -> None:
        """Ends its body, inside which its own steps must run out of memory if they are going to."""
        if self.trace.steps != steps:
            self.trace.leave("a try statement ends")

    def released(self, value: Any, name: str) -> Any:
        """What a variable holds after its last read."""
        if type(value) is np.ndarray and self.pending:
            storage = self.pending.get(id(views.root_of(value)))
            if storage and storage.is_fresh:
                storage.last_name = name
                return None
        return value

    def _is_unpackable(self, value: Any, depth: int) -> bool:
        if type(value) in SEQUENCES:
            return depth == 1 or all(self._is_unpackable(each, depth - 1) for each in value)
        if type(value) is np.ndarray:
            return value.ndim > depth or (is_plain(value) and not self.trace.is_pending(value))
        return type(value) in ATOMS

    def unpacked(self, value: Any, depth: int) -> Any:
        """Precedes `a, b = value`."""
        if self.pending and not self._is_unpackable(value, depth):
            self.trace.leave(f"a {type(value).__name__} is unpacked")
        return value

    def iterate(self, items: Any, depth: int) -> Iterable[Any]:
        """Stands for what a loop runs over. Each item is to be unpacked to this depth."""
        is_array = type(items) is np.ndarray
        if type(items) not in QUIET_ITERABLES and not (is_array and items.ndim != 1):
            items = self._elements(items) if is_array else self._guarded(items)
        return self._unpacking(items, depth)

    def iterate_call(self, depth: int, function: Any, /, *values: Any, **named: Any) -> Any:
        """Stands for `zip(...)` and its kind, as what a loop runs over."""
        if function is zip or (function is enumerate and len(values) == 1):
            guarded: list[Any] = [self.iterate(each, 0) for each in values]
            items = function(*guarded, **named)
        elif function is reversed and len(values) == 1 and type(values[0]) in CONTAINERS:
            items = function(*values, **named)
        else:
            return self.iterate(self.call(function, *values, **named)(), depth)
        return self._unpacking(items, depth)

    def _unpacking(self, items: Iterable[Any], depth: int) -> Iterable[Any]:
        return map(self.unpacked, items, itertools.repeat(depth)) if depth else items

    def _elements(self, array: views.Array) -> Iterator[Any]:
        for position in range(len(array)):
            if self.pending and self.trace.is_pending(array):
                self.trace.leave("one element is read")
            yield array[position]

    def _guarded(self, items: Iterable[Any]) -> Iterator[Any]:
        reason = f"a {type(items).__name__} may run any code"
        self.trace.leave(reason)
        for item in items:
            try:
                yield item
            finally:  # The loop may be leaving, and then a generator is closed.
                if self.pending:
                    self.trace.leave(reason)

    def loop(self, number: int, statements: tuple[Mentions, ...], inner: Any) -> Loop:
        """Precedes a loop. `inner` is a function that mentions the variables of its statements."""
        site = self.sites.get(number) or self.sites.setdefault(number, Site(statements))
        return Loop(self.trace, site, inner)

    def with_loop(self, items: Iterable[Any]) -> Iterator[tuple[Any, Loop]]:
        """Stands for what a comprehension runs over, since it has nowhere else to keep its Loop."""
        self.newest_loop = Loop(self.trace, Site())
        return zip(items, itertools.repeat(self.newest_loop))


def _as_thunk(result: Any) -> Thunk:
    return result if type(result) is Deferred else lambda: result
