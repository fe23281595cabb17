"""The regions of a Kernel's results, from tensors that have sizes but perhaps no elements.

Under `torch.compile` a size may be a symbol. The Kernel works only with numbers, so it is asked
about several values of the symbols. An extent that is the same each time is a constant, and one
that keeps to its input's is that input's symbol. For any other, the symbols are fixed at their
present values, and PyTorch compiles again when those change.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch

import halide_c as hl

from .._base.arrays import Axes, dtype_of, inverse
from .._run.staging import check_inputs

_TRIALS: list[Callable[[int], int]] = [
    lambda n: n,
    lambda n: n // 2,
    lambda n: 2 * n + 1,
    lambda n: n + 10_000,
]


class Extent(NamedTuple):
    """Of one result."""

    mins: Sequence[int]  # For each dimension.
    shape: Sequence[Any]  # For each axis.


def _regions(
    kernel: hl.Kernel, values: Sequence[Any], shapes: Any, number: Callable[[Any], int]
) -> list[tuple[Any, Axes]]:
    """`number` says what stands for a symbol."""

    def plain(size: Any) -> Any:
        return number(size) if isinstance(size, torch.SymInt) else size

    inputs = []
    for slot, value in zip(kernel._slots, values, strict=False):
        if isinstance(value, torch.Tensor):
            zero = np.zeros((), dtype_of(slot.type))
            value = np.broadcast_to(zero, [*map(plain, value.shape)])
        inputs.append(plain(value))
    inputs = kernel._inputs(inputs, None)
    check_inputs(kernel._executable, inputs)
    return kernel._result_regions(inputs, shapes and [[*map(plain, each)] for each in shapes])


def _hint(size: Any) -> int:
    """A symbol's value in the call that is being compiled. One that depends on data has none."""
    return int(size.node.hint) if size.node.has_hint() else 2


def _source_size(kernel: hl.Kernel, values: Sequence[Any], number: int, d: int) -> Any:
    source = kernel._sources[number][d]
    if source is None or not isinstance(values[source[0]], torch.Tensor):
        return None
    return values[source[0]].shape[(kernel._slots[source[0]].axes or ())[source[1]]]


def _symbolic(kernel: hl.Kernel, values: Sequence[Any], shapes: Any) -> list[Extent] | None:
    trials = [
        _regions(kernel, values, shapes, lambda size, f=f: f(_hint(size)))  # type: ignore[misc]
        for f in _TRIALS
    ]
    extents = []
    for number, (region, axes) in enumerate(trials[0]):
        sizes = []
        for d, (low, size, _) in enumerate(region):
            lows, seen, _ = zip(*(trial[number][0][d] for trial in trials), strict=True)
            if len({*seen}) > 1:
                size = (
                    shapes[number][axes[d]] if shapes else _source_size(kernel, values, number, d)
                )
                if not isinstance(size, torch.SymInt) or seen != (
                    *(f(_hint(size)) for f in _TRIALS),
                ):
                    return None
            if {*lows} != {low}:
                return None
            sizes.append(size)
        extents.append(Extent([low for low, _, _ in region], [sizes[d] for d in inverse(axes)]))
    return extents


def _with_numbers(kernel: hl.Kernel, values: Sequence[Any], shapes: Any) -> Sequence[Any]:
    """A number for each Param's tensor. That is read only if the regions depend on it."""
    slots = kernel._slots
    params = [i for i, v in enumerate(values) if slots[i].axes is None and torch.is_tensor(v)]
    low, high = [*values], [*values]
    for i in params:
        low[i], high[i] = (False, True) if slots[i].type.is_bool() else (1, 100)
    if not params:
        return values
    regions = _regions(kernel, low, shapes, _hint)
    with suppress(hl.HalideError):
        if _regions(kernel, high, shapes, _hint) == regions:
            return low
    for i in params:
        if type(values[i]) not in (torch.Tensor, torch.nn.Parameter) or values[i].is_meta:
            raise hl.HalideError(
                f"The bounds of {kernel!r} depend on a Param that was given a tensor, whose value "
                "is not known yet. Pass a number, or shape=."
            )
        low[i] = values[i].item()
    return low


def extents_of(kernel: hl.Kernel, values: Sequence[Any], shapes: Any) -> list[Extent]:
    """For a value or None in each input slot, and None or a shape for each result."""
    values = _with_numbers(kernel, values, shapes)
    sizes = [n for each in (*values, *(shapes or ())) for n in _sizes_in(each)]
    if any(isinstance(size, torch.SymInt) for size in sizes):
        with suppress(hl.HalideError, ValueError):  # The Kernel may refuse a trial's sizes.
            if extents := _symbolic(kernel, values, shapes):
                return extents
    return [
        Extent([low for low, _, _ in region], [region[d][1] for d in inverse(axes)])
        for region, axes in _regions(kernel, values, shapes, int)
    ]


def _sizes_in(value: Any) -> Sequence[Any]:
    sizes = value.shape if isinstance(value, torch.Tensor) else value
    return sizes if isinstance(sizes, Sequence) else [sizes]
