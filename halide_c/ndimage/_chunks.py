"""Plans over Dask arrays. `halide_c.dask.apply` finds the halo that each chunk needs."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.support import import_extra
from ._plans import Plan, kernel_for, split


def _periodic_halos(plans: Sequence[Plan]) -> dict[int, int]:
    """How far the result reaches along each axis on which every window wraps around."""
    reach, others = dict[int, int](), set()
    for window in filter(None, (plan.window for plan in plans)):
        for axis, start, size in zip(window.axes, window.starts, window.sizes, strict=True):
            reach[axis] = reach.get(axis, 0) + max(-start, start + size - 1, 1)
            if window.mode != "wrap":
                others.add(axis)
    shape, is_stencil = plans[-1].shape, not any(plan.is_resized for plan in plans)
    return {a: n for a, n in reach.items() if is_stencil and a not in others and n < shape[a]}


def _cut(array: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return array[(slice(None),) * axis + (slice(start, stop),)]


def run(
    plans: Mapping[Plan, int], sources: Sequence[Any], target: str | None, output: Array | None
) -> Any:
    """A lazy array, or `output` once it has been filled.

    A box that holds a halo from the far side of an array holds the whole axis. So the ends of such
    an axis are first copied beyond each other, and it is then filtered as if it did not wrap.
    """
    da, apply = import_extra("dask.array", "dask"), importlib.import_module("halide_c.dask").apply
    *_, last = plans
    halos, arrays = _periodic_halos([*plans]), [*map(da.asarray, sources)]
    models = [each for each in sources if isinstance(each, da.Array) and each.shape == last.shape]
    chunks = models[0].chunks if models else None
    if 0 in last.shape:
        return da.empty(last.shape, dtype=last.dtype) if output is None else output
    for axis, n in halos.items():
        ends = ((_cut(each, axis, -n, None), each, _cut(each, axis, 0, n)) for each in arrays)
        arrays = [da.concatenate(parts, axis) for parts in ends]

    program, arguments = split(plans)
    program = tuple(
        each._replace(window=each.window._replace(mode="nearest"))
        if each.window and halos.keys() >= set(each.window.axes) and each.window.mode == "wrap"
        else each
        for each in program
    )
    remaining = (each.astype(np.uint8) if each.dtype == bool else each for each in arrays)
    arguments = [next(remaining) if type(each) is Plan else each for each in arguments]
    shape = arrays[0].shape if halos else last.shape
    if chunks:
        chunks = [(halos[a], *own, halos[a]) if a in halos else own for a, own in enumerate(chunks)]
    lazy = apply(kernel_for(program, target), *arguments, shape=shape, chunks=chunks and (*chunks,))
    for axis, n in halos.items():
        lazy = _cut(lazy, axis, n, -n)
    if output is None:
        return lazy.astype(last.dtype)
    output[...] = lazy.compute()  # All is read before any is written, in case they share memory.
    return output
