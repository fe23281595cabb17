"""Calls whose images cannot be used as they are.

The extension sends them here. Each image is refused, with the reason, or replaced by a copy that
compiled code can use: aligned, in the machine's byte order, and overlapping no output.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.arrays import COORDINATES, Array, address_of, allocate, dtype_of, inverse, type_of
from .._data.buffer import Buffer, as_buffer
from .._native import BoundsError, Executable, HalideError, ParamError
from .bounds_query import answer_queries, is_query
from .memory_maps import share_a_file
from .running import Slot, array_of, as_image, shapes_of

# Whether two strided arrays share an element is a hard problem, so NumPy's search has a limit.
_OVERLAP_WORK: Any = 100_000


def _image(slot: Slot, value: Any) -> Buffer | Array:
    if isinstance(value, Buffer) and not value.defined():
        raise BoundsError(f"{slot} was given an undefined Buffer.")
    if isinstance(image := as_image(slot, value), Buffer | np.ndarray):
        return image
    raise BoundsError(f"{slot} takes an ndarray or a Buffer, not {type(value).__name__}.")


def check_image(slot: Slot, array: Array) -> None:
    """Raises unless the slot can take the array, or a copy of it."""
    if type_of(array.dtype) != slot.type:
        dtype = dtype_of(slot.type)
        name = str(dtype) if dtype.names else f"np.{dtype.type.__name__}"
        fix = f"Make it with dtype={name}" if slot.is_output else f"Convert it with .astype({name})"
        if dtype.names and not slot.is_output:
            fix = f"Pass its bits with .view({name})"
        raise BoundsError(
            f"{slot} has type {slot.type}, but was given an array of {array.dtype.name}. {fix}, or "
            "change the type in the pipeline."
        )
    if array.ndim != slot.rank:
        fix = "Add an axis with np.newaxis" if array.ndim < slot.rank else "Index an axis away"
        raise BoundsError(
            f"{slot} has {slot.rank} dimensions, but was given an array with {array.ndim}, of "
            f"shape {array.shape}. {fix}, or change the dimensions in the pipeline."
        )
    if max(array.shape, default=0) not in COORDINATES:
        raise BoundsError(
            f"{slot} was given an array of shape {array.shape}, but each axis must be shorter "
            "than 2**31. Reshape it to have more axes."
        )
    if slot.alignment and address_of(array) % slot.alignment:
        raise BoundsError(
            f"{slot} must be aligned to {slot.alignment} bytes, but was given an array at "
            f"{address_of(array):#x}. Copy it to a new Buffer, or drop set_host_alignment."
        )
    if slot.is_output and not array.flags.writeable:
        raise BoundsError(f"{slot} was given a read-only array. Give it a copy, or a new array.")
    if slot.is_output and _overlaps_itself(array):
        raise BoundsError(
            f"{slot} was given an array whose elements overlap: it has shape {array.shape} and "
            f"strides of {array.strides} bytes. Give it a copy, or a new array."
        )


def _overlap(a: Array, b: Array) -> bool:
    return np.may_share_memory(a, b, _OVERLAP_WORK) or share_a_file(a, b)


def _overlaps_itself(array: Array) -> bool:
    """If two elements collide, so do two that differ first on some axis, one at its index 0."""
    for _ in range(array.ndim if array.size else 0):
        if np.may_share_memory(array[:1], array[1:], _OVERLAP_WORK):
            return True
        array = array[0, ...]
    return False


def checked_images(slots: Sequence[Slot], values: Sequence[Any]) -> dict[int, Buffer]:
    """Each image as a Buffer, by its position. Raises if one will not do, even as a copy."""
    images: dict[int, Buffer] = {}
    for position, (slot, value) in enumerate(zip(slots, values, strict=True)):
        if slot.axes is None:
            continue
        image = _image(slot, value)
        check_image(slot, array_of(image))
        for earlier, other in images.items():
            if slots[earlier].is_output and _overlap(other._view, array_of(image)):
                raise BoundsError(
                    f"{slots[earlier]} and {slot} were given arrays that overlap. "
                    "Give each an array of its own."
                )
        images[position] = as_buffer(image, slot.axes)
    return images


def _is_usable(view: Array) -> bool:
    offsets = (address_of(view), *view.strides)
    return view.dtype.isnative and not any(offset % view.itemsize for offset in offsets)


def _usable_copy(slot: Slot, image: Buffer) -> Buffer:
    """A copy. It has the same strides, which a pipeline may depend on, unless they are wasteful."""
    view, dtype = image._view, dtype_of(slot.type)
    keeps_strides = image.size_in_bytes() <= 4 * view.nbytes + 2**16 and not any(
        stride % view.itemsize for stride in view.strides
    )
    region = [
        (low, extent, stride if keeps_strides or step == 0 else None)
        for (low, extent, stride), step in zip(image._region(), view.strides, strict=True)
    ]
    copy = allocate(dtype, region, inverse([abs(step) for step in view.strides]), slot.alignment)
    distinct = (*(slice(None if step else 1) for step in view.strides), ...)
    copy[distinct] = view[distinct]
    return Buffer._of(copy, image._mins, image._axes)


def _outline_of(value: Any) -> Array | None:
    """An image's ndarray, for its shape and address. Nothing is fetched from a device."""
    if isinstance(value, Buffer):
        return value._outline if value.defined() else None
    return value if isinstance(value, np.ndarray) else None


def repeatable(slots: Sequence[Slot], values: Sequence[Any]) -> list[Any]:
    """The values, with a copy of each input that a run would overwrite."""
    views = {i: view for i, value in enumerate(values) if (view := _outline_of(value)) is not None}
    outputs = [view for i, view in views.items() if slots[i].is_output]
    result = list(values)
    for i, view in views.items():
        if not slots[i].is_output and any(_overlap(view, output) for output in outputs):
            result[i] = _usable_copy(slots[i], checked_images(slots, values)[i])
    return result


def _checked_after_parameters(executable: Executable, values: list[Any]) -> dict[int, Buffer]:
    """A failed requirement or range is reported before an image that will not do."""
    try:
        return checked_images(executable.slots[: len(values)], values)
    except BoundsError:
        try:
            executable.check_parameters(shapes_of(executable.slots, values))
        except ParamError as error:
            raise error from None
        except HalideError:
            pass
        raise


def check_inputs(executable: Executable, inputs: list[Any]) -> None:
    """Raises if one is no image of the right rank, which no result should be shaped after."""
    pairs = zip(executable.slots, map(_outline_of, inputs), strict=False)
    if any(s.axes is not None and (v is None or v.ndim != s.rank) for s, v in pairs):
        _checked_after_parameters(executable, inputs)


def run_staged(executable: Executable, values: list[Any]) -> None:
    """Runs it as if each image were a separate, ordinary array."""
    if any(map(is_query, values)):
        answer_queries(executable, values)
        return
    slots = executable.slots
    images = _checked_after_parameters(executable, values)
    outputs = {position: image for position, image in images.items() if slots[position].is_output}
    for position, image in images.items():
        is_overwritten = position not in outputs and any(
            _overlap(image._view, output._view) for output in outputs.values()
        )
        needs_copy = is_overwritten or not _is_usable(image._view)
        values[position] = _usable_copy(slots[position], image) if needs_copy else image
    executable.run_disjoint(values)
    for position, output in outputs.items():
        if values[position] is not output:
            output._view[...] = values[position]._view
