"""Dtypes, regions and fresh memory: what Buffers and calls both need of NumPy.

A *view* here is an ndarray whose axis d is dimension d, whatever its order in memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from operator import index
from typing import Any, TypeAlias

import numpy as np

from .._native import BoundsError, new_bytes
from . import bfloat
from .type import BFloat, Bool, Float, Handle, Int, Type, UInt

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Axes: TypeAlias = tuple[int, ...]
Layout: TypeAlias = str | Axes | None
# Each dimension's min, extent and stride in elements, which is None if any will do.
Region: TypeAlias = Sequence[tuple[int, int, int | None]]

MAX_DIMENSIONS = 16
COORDINATES = range(-(2**31), 2**31)
_ALIGNMENT = 128

_DTYPES: dict[Type, np.dtype[Any]] = {
    each: np.dtype(str(each))
    for each in (
        Bool(),
        *(kind(bits) for kind in (Int, UInt) for bits in (8, 16, 32, 64)),
        *map(Float, (16, 32, 64)),
    )
}
_DTYPES[BFloat(16)] = bfloat.DTYPE
_DTYPES[Handle()] = np.dtype([("handle", np.uint64)])
_TYPES = {dtype: each for each, dtype in _DTYPES.items()}
SUPPORTED = "bool, integers of 8 to 64 bits, float16, float32 and float64"


def dtype_of(element: Type) -> np.dtype[Any]:
    """The dtype of an array of this type."""
    if element not in _DTYPES:
        raise ValueError(f"An array cannot hold {element}. It can hold {SUPPORTED}.")
    return _DTYPES[element]


def type_of(dtype: np.dtype[Any]) -> Type | None:
    """The type of an array's elements, in either byte order, if it is one of ours."""
    return _TYPES.get(dtype if dtype.isnative else dtype.newbyteorder())


def _without_mask(array: Array) -> Array:
    if np.ma.is_masked(array):
        raise BoundsError(
            "The array has masked elements, and a pipeline would read what lies under the mask. "
            "Say what stands for them, as in array.filled(0)."
        )
    return np.asarray(array)


def shared_array(value: Any) -> Array | None:
    """An ndarray over the memory of anything with the buffer protocol or DLPack, else None."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "V" and dtype.name == "bfloat16":
        return _without_mask(np.asanyarray(value)).view(bfloat.DTYPE)  # That of ml_dtypes and JAX.
    if isinstance(value, np.ndarray):
        return value if type(value) is np.ndarray else _without_mask(value)
    with suppress(TypeError, BufferError):
        return np.asarray(memoryview(value))
    if not hasattr(value, "__dlpack__"):
        return None
    try:
        array: Array = np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise BoundsError(
            f"The {type(value).__name__} cannot share its memory: {str(error).rstrip('.')}. It "
            f"must be on the CPU, and hold one of {SUPPORTED}."
        ) from error
    if not array.flags.writeable and hasattr(value, "__array__"):
        # Before DLPack 1.0 nothing could say that it was writable, but its own view does.
        own = np.asarray(value)
        return own if address_of(own) == address_of(array) else array
    return array


def is_array_like(value: Any) -> bool:
    """Whether it has one of the array protocols, as a list or a number does not."""
    names = ("__array__", "__array_interface__", "__dlpack__")
    return any(hasattr(value, name) for name in names) or shared_array(value) is not None


def as_array(value: Any) -> Array:
    """`shared_array`, or failing that whatever NumPy makes of it."""
    array = shared_array(value)
    return _without_mask(np.asanyarray(value)) if array is None else array


def reversal(rank: int) -> Axes:
    """The default layout, in which dimension 0 is the last axis."""
    return tuple(range(rank - 1, -1, -1))


def inverse(axes: Sequence[int]) -> Axes:
    """The permutation that undoes `axes`, or that sorts any other numbers."""
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def address_of(array: Array) -> int:
    """Where its first element is."""
    return int(array.__array_interface__["data"][0])


def lowest_address(array: Array) -> int:
    """Where its lowest element is."""
    steps = zip(array.shape, array.strides, strict=True)
    return address_of(array) + (
        sum((n - 1) * min(step, 0) for n, step in steps) if array.size else 0
    )


def span_in_bytes(array: Array) -> int:
    """The memory from its lowest element to its highest, gaps included."""
    steps = zip(array.shape, array.strides, strict=True)
    return array.itemsize + sum((n - 1) * abs(step) for n, step in steps) if array.size else 0


def checked_sizes(sizes: Sequence[int]) -> Axes:
    """The extents that a user gave, as integers."""
    extents = tuple(map(index, sizes))
    if len(extents) > MAX_DIMENSIONS:
        raise BoundsError(f"An image has at most {MAX_DIMENSIONS} dimensions, not {len(extents)}.")
    for extent in extents:
        if not 0 <= extent < COORDINATES.stop:
            raise BoundsError(f"Each extent must be from 0 to 2**31 - 1, but they are {extents}.")
    return extents


def choose_strides(region: Region, innermost_first: Sequence[int]) -> list[int]:
    """Gives each dimension with no stride the least one at which no elements overlap."""
    strides = [stride or 0 for _, _, stride in region]
    taken = [(abs(stride), extent) for _, extent, stride in region if stride]
    for d in innermost_first:
        _, extent, fixed = region[d]
        if fixed is not None:
            continue
        stride, extent = 1, max(extent, 1)
        for other, other_extent in sorted(taken):
            if stride * extent > other or other_extent == 1:
                stride = max(stride, other * other_extent)
        strides[d] = stride
        taken.append((stride, extent))
    return strides


def allocate(
    dtype: np.dtype[Any], region: Region, innermost_first: Sequence[int], alignment: int = 0
) -> Array:
    """A view of uninitialised memory, whose first element is aligned for any vector."""
    extents = [extent for _, extent, _ in region]
    strides = [stride * dtype.itemsize for stride in choose_strides(region, innermost_first)]
    alignment = max(alignment, _ALIGNMENT)
    before = after = 0
    if all(extents):
        for extent, stride in zip(extents, strides, strict=True):
            before += (extent - 1) * max(-stride, 0)
            after += (extent - 1) * max(stride, 0)
    try:
        memory = new_bytes(before + after + dtype.itemsize + alignment)
        offset = before + -(address_of(memory) + before) % alignment
        return np.ndarray(extents, dtype, memory, offset, strides)
    except (ValueError, OverflowError, MemoryError):
        raise MemoryError(f"An image of {dtype} with extents {extents} is too large.") from None
