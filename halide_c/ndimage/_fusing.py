"""Inside a function that `hl.jit` has decorated, a plan becomes part of its pipeline."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from .._tracing import defined
from .._tracing.defined import finished, is_recording
from ._images import Image, type_of
from ._plans import Plan, Program, define, signature, split

__all__ = ["finished", "is_recording", "record", "register"]


def register(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a filter be given an input that has not been computed yet."""
    return defined.fusable("input")(function)


def _define(*given: Any) -> hl.Func:
    """It is given the arrays, then the numbers, then the program."""
    program: Program = given[-1]
    kinds = [*signature(program)]
    arrays, numbers = iter(given), iter(given[sum(rank > 0 for _, rank in kinds) :])
    arguments: list[Any] = []
    for dtype, rank in kinds:
        if rank:
            array = next(arrays)
            image = Image(array.func, array.extents[::-1], range(rank), prefix=array.reader + " ")
            arguments.append(image.like("input", hl.cast(type_of(dtype), image.here())))
        else:
            arguments.append(hl.Expr(next(numbers)))
    last = define(program, arguments)
    func: hl.Func = (
        last.like("truth", last.here() != 0) if program[-1].dtype == bool else last
    ).func
    return func


def record(plans: Mapping[Plan, int], sources: Sequence[Array]) -> Array:
    """The last plan's array, which is filled in when the decorated function first needs it."""
    (program, arguments), remaining = split(plans), iter(sources)
    arrays, numbers = [], []
    for argument, (dtype, rank) in zip(arguments, signature(program), strict=True):
        if rank:
            array = next(remaining) if type(argument) is Plan else argument
            arrays.append(np.asarray(array, dtype))
        else:
            numbers.append(dtype.type(argument))
    *_, last = plans
    return defined.compute(_define, arrays, numbers, last.shape, last.dtype, program)
