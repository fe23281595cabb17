"""A decorated function that is given CUDA arrays runs where they are, if it fuses whole."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

import halide_c as hl

from .._run.libraries import Library, cuda_library
from .views import Array, Shape
from .whole import Foreign

_LONGEST_CONTAINER, _DEEPEST_CONTAINER = 256, 3  # That is searched for arrays.


def _library_of(value: Any) -> Library | None:
    with suppress(Exception):  # One with no single device, such as JAX's tracer, raises.
        return cuda_library(value)
    return None


class CudaArrays(Foreign):
    """The first of them leads, as in a Kernel's call."""

    def __init__(self, library: Library, leader: Any) -> None:
        self.library, self.leader = library, leader

    def describe(self, value: Any) -> tuple[Shape, str] | None:
        if not _library_of(value):
            return None
        return tuple(value.shape), str(value.dtype).removeprefix("torch.")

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
        if library := _library_of(value):
            return CudaArrays(library, value)
        is_container = type(value) in (list, dict) or isinstance(value, tuple)
        if depth and is_container and len(value) <= _LONGEST_CONTAINER:
            items = value.values() if isinstance(value, dict) else value
            if found := cuda_arrays(items, depth - 1):
                return found
    return None
