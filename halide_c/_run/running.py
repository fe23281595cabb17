"""What realize, Callables and Kernels share: describing values, and allocating results.

An Executable takes a list with one value for each of its slots: the inputs, then the outputs.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import (
    COORDINATES,
    Array,
    Axes,
    Region,
    allocate,
    as_array,
    dtype_of,
    inverse,
    shared_array,
)
from .._base.support import plain_name
from .._base.type import Type
from .._data.buffer import Buffer
from .._native import BoundsError, Executable


class Slot(NamedTuple):
    """One of an Executable's parameters."""

    name: str
    place: str
    type: Type
    axes: Axes | None  # How it reads an ndarray. None for a scalar.
    is_output: bool
    alignment: int
    is_sampler: bool = False

    @property
    def rank(self) -> int:
        """How many dimensions an image has."""
        return len(self.axes or ())

    def __str__(self) -> str:
        role = "Param" if self.axes is None else "Output" if self.is_output else "Input"
        return f"{role} {plain_name(self.name)} (defined at {self.place})"


def show(text: str) -> None:
    """Writes what a pipeline has printed."""
    print(text, end="")


def warn(text: str) -> None:
    """Gives one of the compiler's warnings, at the user's line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == "halide_c":
        frame, level = frame.f_back, level + 1
    warnings.warn(text, RuntimeWarning, stacklevel=level)


def as_image(slot: Slot, value: Any) -> Any:
    """Another library's array as an ndarray, with no copy if it can share. Anything else as it is.

    An output must share, or the results would be lost with the copy.
    """
    if slot.axes is None or value is None or isinstance(value, Buffer):
        return value
    try:
        array = shared_array(value)
        if array is None and not slot.is_output:
            with suppress(ValueError):  # A ragged list.
                array = as_array(value)
    except BoundsError as error:
        raise BoundsError(f"{slot} cannot take what it was given. {error}") from error.__cause__
    return value if array is None or array.dtype.kind in "OU" else array


class Shape(list[Any]):
    """A region, with the image that has it: what is read may depend on one of its elements."""

    def __init__(self, region: Region, image: Any) -> None:
        super().__init__(region)
        self.image = image


def shape_of(slot: Slot, value: Any) -> Any:
    """A value as an Executable takes it when it needs no memory. An image's rank is made to fit."""
    if slot.axes is None:
        return value
    value = as_image(slot, value)
    if isinstance(value, Buffer) and value.defined():
        region = value._region()
    elif isinstance(value, np.ndarray):
        view = value.transpose(slot.axes) if value.ndim == slot.rank else value.T
        pairs = zip(view.shape, view.strides, strict=True)
        size = max(view.itemsize, 1)
        region = [(0, min(extent, COORDINATES[-1]), stride // size) for extent, stride in pairs]
    else:
        return None
    return Shape(region + [(0, 1, 0)] * (slot.rank - len(region)), value)


def shapes_of(slots: Sequence[Slot], values: Sequence[Any]) -> list[Any]:
    """`shape_of` for each slot. Those past the last value are left to be guessed."""
    return [*map(shape_of, slots, values), *[None] * (len(slots) - len(values))]


def new_buffer(slot: Slot, region: Region, axes: Axes) -> Buffer:
    """Uninitialised memory that suits the slot, in the order that makes its ndarray contiguous."""
    view = allocate(dtype_of(slot.type), region, inverse(axes)[::-1], slot.alignment)
    return Buffer._of(view, [low for low, _, _ in region], axes)


def _covers(needed: Region, wanted: Region) -> bool:
    return all(
        low <= wanted_low and wanted_low + wanted_extent <= low + extent
        for (low, extent, _), (wanted_low, wanted_extent, _) in zip(needed, wanted, strict=True)
    )


def _suits(needed: Region, given: Region) -> bool:
    pairs = zip(needed, given, strict=True)
    return all(need[:2] == side[:2] and need[2] in (None, side[2]) for need, side in pairs)


def run_into_new(
    executable: Executable,
    inputs: Sequence[Any],
    outputs: list[Buffer],
    run: Callable[[list[Any]], object],
) -> list[Buffer]:
    """Runs it into outputs that nobody has seen yet, and so may be swapped for parts of others.

    That is done where the pipeline insists on other sizes or strides.
    """
    slots, wholes = executable.slots, outputs
    wanted = [output._region() for output in outputs]
    if executable.constrains_outputs and all(array_of(output).size for output in outputs):
        positions = tuple(range(len(inputs), len(slots)))
        regions = executable.query_bounds(shapes_of(slots, [*inputs, *outputs]), positions)
        if all(map(_covers, regions, wanted)) and not all(map(_suits, regions, wanted)):
            all_axes = (output._axes for output in outputs)
            wholes = list(map(new_buffer, slots[len(inputs) :], regions, all_axes))
    run([*inputs, *wholes])
    for whole, region in zip(wholes, wanted, strict=True) if wholes is not outputs else ():
        whole.crop([(low, extent) for low, extent, _ in region])
    return wholes


def array_of(image: Buffer | Array) -> Array:
    """The ndarray that holds an image's elements."""
    return image._view if isinstance(image, Buffer) else np.asarray(image)
