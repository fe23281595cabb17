"""From a call to a job. Each public function only makes a plan; `public` remembers and runs it."""

from __future__ import annotations

import copy
import inspect
import os
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeAlias

import numpy as np

import halide_c as hl

from .._base.support import import_extra
from .._base.target import TargetLike
from .._run.libraries import cuda_library
from . import _cuda, _fusing
from ._arguments import LeftToSciPy, Output, advice_on, array_of, real_dtype
from ._jobs import Job
from ._plans import source

_P = ParamSpec("_P")
_Prepared: TypeAlias = tuple[Job | None, str | None]  # No job if it is SciPy's; and any warning.
_JOBS_KEPT = 64  # By each function.
_LARGEST_KEY = 1 << 14  # Bytes of weights or a footprint that are worth hashing.
_PLAIN = frozenset([type(None), bool, int, str, type, Output])
_target: ContextVar[str | None] = ContextVar("target", default=None)


def in_scipy(name: str) -> Any:
    """SciPy's own function."""
    return getattr(import_extra("scipy.ndimage", "ndimage"), name)


@contextmanager
def running_on(target: TargetLike) -> Iterator[None]:
    """Runs this thread's filters on a target, such as "host-opencl", inside a `with` block."""
    token = _target.set(None if target is None else str(target))
    try:
        yield
    finally:
        _target.reset(token)


def _key(value: Any) -> tuple[Any, ...]:
    """Equal only for arguments that mean the same. Raises LookupError if there is no such key."""
    kind = type(value)
    if kind in _PLAIN or isinstance(value, np.dtype):
        return kind, value
    if kind is float:
        return float, value.hex()
    if kind is tuple or kind is list:
        return tuple, *map(_key, value)
    is_numpy = kind is np.ndarray or isinstance(value, np.generic)
    if is_numpy and value.nbytes <= _LARGEST_KEY and not value.dtype.hasobject:
        return kind, value.dtype, value.shape, value.tobytes()
    raise LookupError


@cache
def _is_gpu(target: str | None) -> bool:
    return bool(target and hl.Target(target).has_gpu_feature())


class _Filter:
    """One function's jobs, by their arguments."""

    def __init__(self, planner: Callable[..., Any]) -> None:
        self.planner, self.signature = planner, inspect.signature(planner)
        self.names = [*self.signature.parameters][1:]
        self.output_position = self.names.index("output")
        self.jobs: dict[Hashable, _Prepared] = {}

    def __call__(self, input: Any, /, *values: Any, **named: Any) -> Any:
        if type(input) is not np.ndarray:
            input = array_of(_fusing.finished(input))  # It may be a list of pending arrays.
            if cuda_library(input):
                values = (*map(_cuda.as_setting, self.names, values), *values[len(self.names) :])
                named = {name: _cuda.as_setting(name, value) for name, value in named.items()}
        position, output = self.output_position, None
        asked: Any = values[position] if position < len(values) else named.get("output")
        if isinstance(asked, np.ndarray) or cuda_library(asked):
            output = asked
            outline = Output(_cuda.dtype_of(output), tuple(output.shape))
            if position < len(values):
                values = (*values[:position], outline, *values[position + 1 :])
            else:
                named["output"] = outline
        target = _target.get() or os.environ.get("HL_JIT_TARGET")
        is_local = type(input) is not np.ndarray or _fusing.is_recording() or _is_gpu(target)
        job, advice = self.job_for(input, is_local, values, named)
        if job is None:
            raise LeftToSciPy
        if advice:
            warnings.warn(advice, UserWarning, stacklevel=3)
        if output is not None and output.shape != job.plan.shape:
            raise RuntimeError(
                f"The output shape is {output.shape}, and should be {job.plan.shape}."
            )
        if isinstance(output, np.ndarray) and not output.flags.writeable:
            raise ValueError("The output array is read-only.")
        result = job.run(input, target, output)
        is_swapped = isinstance(asked, str | np.dtype) and not np.dtype(asked).isnative
        return result.astype(asked, copy=False) if is_swapped else result

    def job_for(
        self, input: Any, is_local: bool, values: tuple[Any, ...], named: dict[str, Any]
    ) -> _Prepared:
        """A job that is kept has its own copy of the arguments, since the caller's may change."""
        try:
            keys = [*map(_key, (*values, *named.values()))]
        except LookupError:
            return self.new_job(input, is_local, values, named)
        dtype = _cuda.dtype_of(input)
        key = (input.shape, dtype, dtype.char, is_local, *named, *keys)
        if not (found := self.jobs.get(key)):
            found = self.new_job(input, is_local, *copy.deepcopy((values, named)))
            if len(self.jobs) >= _JOBS_KEPT:
                self.jobs.clear()
            self.jobs[key] = found
        return found

    def new_job(
        self, input: Any, is_local: bool, values: tuple[Any, ...], named: dict[str, Any]
    ) -> _Prepared:
        try:
            given = source(None, tuple(input.shape), real_dtype(_cuda.dtype_of(input)), is_local)
            plan = self.planner(given, *values, **named)
        except LeftToSciPy:
            return None, None
        return Job(plan), advice_on(self.signature.bind(input, *values, **named).arguments)


def public(planner: Callable[_P, Any]) -> Callable[_P, Any]:
    """Makes a filter of a function that is given a plan as its `input`, and returns a plan."""
    run = _Filter(planner)

    @wraps(planner)
    def call(input: Any, *values: Any, **named: Any) -> Any:
        try:
            return run(input, *values, **named)
        except LeftToSciPy:
            pass
        _cuda.refuse_scipy(planner.__name__, (input, *values, *named.values()))
        return in_scipy(planner.__name__)(_fusing.finished(input), *values, **named)

    return _fusing.register(call)


def public_as(planner: Callable[_P, Any], name: str, summary: str) -> Callable[_P, Any]:
    """As `public`, for one of several functions that one definition makes."""
    planner.__name__ = planner.__qualname__ = name
    planner.__doc__ = summary
    return public(planner)
