"""The file in which a pipeline is saved or pickled: docs/internals/file-format.md describes it.

It wraps the encoding of csrc/lang/encoding.h, and adds what is bound to the parameters.
"""

from __future__ import annotations

import hashlib
import json
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._base.arrays import Axes, dtype_of
from .._base.type import Type
from .._data.buffer import Buffer
from .._native import HalideError, Sampler

MAGIC = b"halide_c"
VERSION = 2
MOST_BYTES = 1 << 32
_HEADER = struct.Struct("<8sIQQQ")  # With the sizes of the encoding, the bindings and the data.
_DIGEST_BYTES = 32


class Saved(NamedTuple):
    """What a file holds."""

    encoding: bytes
    values: Sequence[Any]  # For each input: None, a number, a Sampler or an embedded Buffer.
    layouts: Sequence[Axes | None]  # For each input, and perhaps for each output.


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise HalideError(
            f"A saved pipeline of {size} bytes is past the limit of {MOST_BYTES}. Pass large "
            "arrays through ImageParams, whose contents are not saved."
        )


def _plain_value(value: Any, data: bytearray) -> Any:
    if isinstance(value, Sampler):
        modes = [value.addressing.value, value.filtering.value, value.normalized]
        return {"sampler": modes, "border": value.border, "hardware": value.hardware}
    if not isinstance(value, Buffer):
        return value
    start = len(data)
    data += value._view.tobytes("F")
    return {
        "buffer": value.name(),
        "type": value.type()._fields[:2],
        "mins": value._mins,
        "extents": value._view.shape,
        "axes": value._axes,
        "offset": start,
    }


def pack(saved: Saved) -> bytes:
    """The bytes of a file."""
    _check_size(sum(value._view.nbytes for value in saved.values if isinstance(value, Buffer)))
    data = bytearray()
    values = [_plain_value(value, data) for value in saved.values]
    bindings = json.dumps({"values": values, "layouts": saved.layouts}).encode()
    parts = (saved.encoding, bindings, data)
    _check_size(sum(map(len, parts)))
    content = b"".join([_HEADER.pack(MAGIC, VERSION, *map(len, parts)), *parts])
    return content + hashlib.sha256(content).digest()


def _live_value(plain: Any, data: bytes) -> Any:
    if not isinstance(plain, dict):
        return plain
    if "sampler" in plain:
        return Sampler(*plain["sampler"], border=plain["border"], hardware=plain["hardware"])
    code, bits = plain["type"]
    dtype, axes = dtype_of(Type._of(code, bits, 1)), tuple(plain["axes"])
    view = np.ndarray(plain["extents"], dtype, data, plain["offset"], order="F").copy("F")
    if sorted(axes) != list(range(view.ndim)):
        raise ValueError(f"{axes} are not the axes of {view.shape}")
    return Buffer._of(view, plain["mins"], axes, plain["buffer"])


def _looks_like_halides(content: bytes) -> bool:
    """Halide writes a FlatBuffer, which begins with a short offset to its root table."""
    return len(content) > 8 and 8 <= int.from_bytes(content[:4], "little") <= 64


def _part_sizes(content: bytes) -> list[int]:
    if _looks_like_halides(content):
        raise HalideError(
            "This seems to be a pipeline that Halide saved, and halide_c reads only its own "
            "format. Run the program that defined it with halide_c, and save it again."
        )
    if not MAGIC.startswith(content[: len(MAGIC)]):
        raise HalideError("These bytes are not a saved pipeline.")
    if len(content) < _HEADER.size:
        raise HalideError(f"The saved pipeline is truncated: it has only {len(content)} bytes.")
    _, version, *sizes = _HEADER.unpack_from(content)
    if version > VERSION:
        raise HalideError(
            f"This pipeline was saved in version {version} of the format, and this halide_c reads "
            f"up to version {VERSION}. Install a newer one."
        )
    if sum(sizes) > MOST_BYTES:
        raise HalideError(
            f"The saved pipeline is damaged: it claims {sum(sizes)} bytes, which is past the limit "
            f"of {MOST_BYTES}."
        )
    return sizes


def read(file: BinaryIO) -> bytes:
    """The bytes of a file, whose header is checked before any more of it is read."""
    header = file.read(_HEADER.size)
    return header + file.read(sum(_part_sizes(header)) + _DIGEST_BYTES + 1)


def _sections(content: bytes) -> tuple[bytes, bytes, bytes]:
    sizes = _part_sizes(content)
    end = _HEADER.size + sum(sizes)
    if len(content) < end + _DIGEST_BYTES:
        raise HalideError(
            f"The saved pipeline is truncated: it has {len(content)} of its "
            f"{end + _DIGEST_BYTES} bytes."
        )
    if hashlib.sha256(content[:end]).digest() != content[end:]:
        raise HalideError("The saved pipeline is damaged: its checksum is wrong.")
    first, second = _HEADER.size + sizes[0], end - sizes[2]
    return content[_HEADER.size : first], content[first:second], content[second:end]


def unpack(content: bytes) -> Saved:
    """What the bytes hold. The encoding is checked by whoever decodes it."""
    encoding, text, data = _sections(content)
    try:
        bindings = json.loads(text)
        values = [_live_value(plain, data) for plain in bindings["values"]]
        layouts = [None if each is None else tuple(each) for each in bindings["layouts"]]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise HalideError(f"The saved pipeline's bindings are damaged: {error!r}.") from None
    return Saved(encoding, values, layouts)
