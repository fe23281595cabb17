"""The files that `debug_to_file` writes. The extension of the name chooses the format."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .._base.arrays import Array
from .._base.support import import_extra
from .._native import HalideError
from .extern import RawBuffer, borrow

# Each dtype's number in a .tmp file, and its class and its type of data in a .mat file.
_CODES = {
    "float32": (0, 7, 7),
    "float64": (1, 6, 9),
    "uint8": (2, 9, 2),
    "int8": (3, 8, 1),
    "uint16": (4, 11, 4),
    "int16": (5, 10, 3),
    "uint32": (6, 13, 6),
    "int32": (7, 12, 5),
    "uint64": (8, 15, 13),
    "int64": (9, 14, 12),
}


def _extents(array: Array, count: int) -> list[int]:
    """The innermost first, padded with ones."""
    return [*array.shape[::-1], *[1] * (count - array.ndim)]


def _write_tmp(file: BinaryIO, array: Array, name: str) -> None:
    file.write(struct.pack("<5i", *_extents(array, 4), _CODES[array.dtype.name][0]))
    array.tofile(file)


def _mat_element(kind: int, data: bytes) -> bytes:
    return struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)


def _write_mat(file: BinaryIO, array: Array, name: str) -> None:
    int8, int32, uint32, matrix = 1, 5, 6, 14
    _, array_class, data_type = _CODES[array.dtype.name]
    name = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in name)
    parts = (
        _mat_element(uint32, struct.pack("<2I", array_class, 1)),
        _mat_element(int32, np.array(_extents(array, 2), "<i4").tobytes()),
        _mat_element(int8, (name if name[:1].isalpha() else f"v{name}").encode()),
        _mat_element(data_type, array.tobytes()),
    )
    file.write(b"MATLAB 5.0 MAT-file, produced by halide_c".ljust(124) + b"\0\1IM")
    file.write(_mat_element(matrix, b"".join(parts)))


def _write_tiff(file: BinaryIO, array: Array, name: str) -> None:
    pages = array.reshape(-1, *_extents(array, 2)[1::-1])
    import_extra("tifffile", "tiff").imwrite(file, pages, photometric="minisblack", metadata=None)


def dump(filename: bytes, buffers: Sequence[RawBuffer]) -> None:
    """Writes a Func's values."""
    path, array = Path(os.fsdecode(filename)), borrow(buffers[0])
    suffix = path.suffix.lower()
    write = {".mat": _write_mat, ".tif": _write_tiff, ".tiff": _write_tiff}.get(suffix, _write_tmp)
    if suffix != ".npy":
        array = array.view(np.uint8) if array.dtype == np.bool_ else array
        if array.dtype.name not in _CODES or array.ndim > 4 or array.nbytes >= 2**31:
            raise HalideError(
                f"{path} cannot hold an array of {buffers[0][1]} with shape {array.shape}. Give "
                "debug_to_file a name that ends in .npy."
            )
    try:
        with path.open("wb") as file:
            if suffix == ".npy":
                np.save(file, array)
            else:
                write(file, array, path.stem)
    except OSError as error:
        raise HalideError(f"debug_to_file cannot write {path}: {error.strerror}.") from error
