"""What `hl.jit` makes of a Python function."""

from __future__ import annotations

import functools
import inspect
import operator
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

import halide_c as hl

from .._run.kernel import check_source_kind
from . import sampling as sampling  # These two register themselves.
from . import shaping as shaping
from .float_errors import call_quietly
from .hooks import Hooks
from .on_cuda import Scripts, cuda_arrays
from .pipelines import Options
from .report import Explanation, Journal
from .rewriting import Rewritten, rewrite
from .sources import UntraceableError
from .trace import Trace
from .views import INTEGERS, NUMBERS

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Recording a step costs about as long as NumPy takes over so many bytes.
MIN_BYTES = 1 << 19
# After a small call that fused nothing, so many like it are not traced. A global may grow.
_PLAIN_CALLS = 64
_MOST_SIGNATURES = 256
_DEEPEST_GLANCE, _WIDEST_GLANCE = 3, 32  # Into the containers and objects among its arguments.
_SIZELESS = NUMBERS - INTEGERS | {str, type(None), type, ModuleType}
_CONTAINERS = (tuple, list, dict)
_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *(str(Path(module.__file__ or "").parent) + "/" for module in (np, hl)),
)

# Each is a Rewritten, or why there is none. Equal code may come from different files.
_rewritten = WeakKeyDictionary[CodeType, dict[str, Rewritten | str]]()


def _rewritten_form(function: FunctionType) -> Rewritten | str:
    code = function.__code__
    by_file = _rewritten.get(code) or _rewritten.setdefault(code, {})
    if code.co_filename not in by_file:
        try:
            by_file[code.co_filename] = rewrite(function)
        except UntraceableError as error:
            by_file[code.co_filename] = str(error)
    return by_file[code.co_filename]


def _innermost(function: Any) -> FunctionType | None:
    """The Python function that a call comes to first, if it does."""
    if type(function) is functools.partial:
        return _innermost(function.func)
    if type(function) is MethodType:
        return _innermost(function.__func__)
    found = function if type(function) is FunctionType else type(function).__call__
    return found if type(found) is FunctionType else None


def _package_of(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _is_from_library(function: FunctionType) -> bool:
    filename = function.__code__.co_filename
    return filename.startswith(_LIBRARIES) or "site-packages" in filename


def _signature(values: Iterable[Any], depth: int = _DEEPEST_GLANCE) -> tuple[Any, ...] | None:
    """What can be seen at a glance of the sizes of a call's arrays. None if one is not NumPy's."""
    sizes: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            sizes += value.shape, value.nbytes
        elif kind in _SIZELESS:
            pass
        elif kind in INTEGERS:
            sizes.append(int(value).bit_length())
        elif kind not in _CONTAINERS and hasattr(kind, "shape"):
            return None
        elif depth:
            if (inner := _signature(_first_parts(value, kind), depth - 1)) is None:
                return None
            sizes += inner
    return tuple(sizes)


def _first_parts(value: Any, kind: type) -> Iterable[Any]:
    """Its items or its attributes, got without running any of its own code."""
    if kind is list or kind is tuple:
        return value[:_WIDEST_GLANCE]  # type: ignore[no-any-return]
    if issubclass(kind, tuple):
        return islice(tuple.__iter__(value), _WIDEST_GLANCE)
    try:
        members = value if kind is dict else object.__getattribute__(value, "__dict__")
        return [*islice(members.values(), _WIDEST_GLANCE)]
    except AttributeError:
        return ()


def _copied(value: Any) -> Any:
    return value.copy("K") if type(value) is np.ndarray and value.flags.writeable else value


class FusedFunction(Generic[Arguments, Result]):
    """A NumPy function that does what it did, with its array operations fused: see `jit`.

    `explain`, `source` and `profile` each call it once, on copies of their array arguments.
    """

    __wrapped__: Callable[Arguments, Result]
    __qualname__: str

    def __init__(self, function: Callable[Arguments, Result], options: Options, /) -> None:
        self._options = options
        self._plain_calls: dict[tuple[Any, ...] | None, int] = {}
        self._scripts = Scripts()
        functools.update_wrapper(self, function, updated=["__dict__"] * inspect.isroutine(function))
        inner = _innermost(function)
        self.__qualname__ = vars(self).get("__qualname__") or getattr(
            inner, "__qualname__", repr(function)
        )
        self._package = inner and _package_of(inner)
        form = _rewritten_form(inner) if inner else "it is not written in Python"
        self._obstacle = form if isinstance(form, str) else None
        if self._obstacle:
            message = f"{self.__qualname__} will not be fused, because {self._obstacle}."
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def __call__(self, /, *values: Arguments.args, **named: Arguments.kwargs) -> Result:
        signature = _signature((*values, *named.values()) if named else values)
        if left := self._plain_calls.get(signature):
            self._plain_calls[signature] = left - 1
            return call_quietly(self.__wrapped__, values, named)  # type: ignore[no-any-return]
        if signature is None and (arrays := cuda_arrays((*values, *named.values()))):
            return self._scripts.call(self, arrays, values, named)  # type: ignore[no-any-return]
        trace = Trace(self._options, None)
        result = self._run(trace, values, named)
        if not trace.steps and signature is not None and self._is_small(signature):
            if len(self._plain_calls) > _MOST_SIGNATURES:
                self._plain_calls.clear()
            self._plain_calls[signature] = _PLAIN_CALLS
        return result

    def _is_small(self, signature: tuple[Any, ...]) -> bool:
        """A call with a large array may have returned early, and says nothing about the next."""
        return all(type(each) is tuple or each < self._options.min_bytes for each in signature)

    def _entered(self, trace: Trace, cell: CellType, function: Any, is_known: bool = False) -> Any:
        """The user's own functions are rewritten, and so are those of this one's package."""
        if type(function) is MethodType:
            inner = self._entered(trace, cell, function.__func__)
            return inner and MethodType(inner, function.__self__)
        if type(function) is FusedFunction and function._options == self._options:
            if trace.rehearsal:
                trace.rehearsal.note_attribute(function, "__wrapped__")
            return function._entered(trace, cell, function.__wrapped__)
        if type(function) is functools.partial:
            trace.stop_rehearsing()
            inner = self._entered(trace, cell, function.func)
            return inner and functools.partial(inner, *function.args, **function.keywords)
        if type(function) is not FunctionType:
            method = vars(type(function)).get("__call__")
            if type(method) is not FunctionType:
                return None
            trace.stop_rehearsing()
            return self._entered(trace, cell, MethodType(method, function))
        if not is_known and _package_of(function) != self._package and _is_from_library(function):
            return None
        form = _rewritten_form(function)
        if trace.rehearsal:
            trace.rehearsal.note_function(function)
        return None if isinstance(form, str) else form.bind(function, cell)

    def _run(self, trace: Trace, values: Any, named: Any) -> Result:
        cell = CellType()
        cell.cell_contents = Hooks(trace, functools.partial(self._entered, trace, cell))
        function: Callable[..., Result] = (
            self._entered(trace, cell, self.__wrapped__) or self.__wrapped__
        )
        try:
            return call_quietly(function, values, named)  # type: ignore[no-any-return]
        finally:
            del cell.cell_contents  # It refers to itself.
            trace.kept.clear()
            trace.stop_rehearsing()
            if trace.pending:
                trace.flush()

    def _journal(self, values: Any, named: Any, min_bytes: int | None = None) -> Journal:
        journal = Journal()
        options = self._options._replace(min_bytes=min_bytes or self._options.min_bytes)
        copies = {id(each): _copied(each) for each in (*values, *named.values())}
        named = {name: copies[id(each)] for name, each in named.items()}
        self._run(Trace(options, journal), [copies[id(each)] for each in values], named)
        return journal

    def _inspect(self, values: Any, named: Any) -> tuple[Journal, bool]:
        """With small arrays, it records what would be done with large ones, and says so."""
        sizes = [each.nbytes for each in (*values, *named.values()) if type(each) is np.ndarray]
        is_small = 0 < max(sizes, default=0) < self._options.min_bytes
        return self._journal(values, named, max(sizes) // 32 + 1 if is_small else None), is_small

    def explain(self, /, *values: Arguments.args, **named: Arguments.kwargs) -> str:
        """Lists the pipelines that a call runs, and each place where NumPy takes over, and why."""
        if self._obstacle:
            return Explanation(f"NumPy runs all of {self.__qualname__}, because {self._obstacle}.")
        if arrays := cuda_arrays((*values, *named.values())):
            return Explanation(self._scripts.explain(self, arrays, values, named))
        journal, is_small = self._inspect(values, named)
        lines = journal.explanation() + ["Nothing was fused."] * (not journal.pipelines)
        if is_small and journal.pipelines:
            least = self._options.min_bytes
            lines.append(f"In a real call, NumPy does most steps on under {least:,} bytes.")
        return Explanation("\n".join(lines))

    def _pipelines(self, values: Any, named: Any) -> Journal:
        journal, _ = self._inspect(values, named)
        if not journal.pipelines:
            raise hl.HalideError(f"{self.__qualname__} fused nothing. Its `explain` says why.")
        return journal

    def source(self, kind: Any, /, *values: Any, **named: Any) -> str:
        """As `Kernel.source`, for each pipeline of a call in turn."""
        check_source_kind(kind)
        kernels = self._pipelines(values, named).pipelines
        return "\n".join(kernel.source(kind) for kernel in kernels)

    def profile(self, /, *values: Arguments.args, **named: Arguments.kwargs) -> hl.Profile:
        """As `Kernel.profile`, for all the pipelines of a call. It leaves out NumPy's own steps."""
        return self._pipelines(values, named).profile()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: Any = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self:
            return str(self.__qualname__)
        return functools.partial(hl.jit, **self._options._asdict()), (self.__wrapped__,)

    def __repr__(self) -> str:
        return f"<halide_c fused function {self.__qualname__}>"


def fuse(function: Any, target: str | None, fast_math: bool, min_bytes: int | None) -> Any:
    """`hl.jit(function)`."""
    min_bytes = MIN_BYTES if min_bytes is None else max(operator.index(min_bytes), 1)
    inner = function
    if isinstance(function, staticmethod | classmethod):
        inner = function.__func__
    elif isinstance(function, property):
        inner = function.fget
    elif isinstance(function, functools.cached_property):
        inner = function.func
    plain = inner.__wrapped__ if isinstance(inner, FusedFunction) else inner
    fused = FusedFunction(plain, Options(target, fast_math, min_bytes))
    if isinstance(function, property):
        return function.getter(fused)
    return fused if inner is function else type(function)(fused)
