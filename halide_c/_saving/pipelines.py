"""Saving a pipeline's definitions and schedules, and loading them as Funcs again."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal, overload

from .. import _native
from .._base.arrays import reversal
from .._base.support import FilePath, write_file
from .._data.buffer import Buffer
from .._lang.param import ImageParam, Param
from .._lang.parameter import Parameter
from .._native import Executable, HalideError
from .._run.pipeline import Pipeline
from .format import Saved, pack, read, unpack

__all__ = ["deserialize_parameters", "deserialize_pipeline", "serialize_pipeline"]

_ANY_TARGET = "host"  # A snapshot does not depend on it.


def saved_bytes(executable: Executable) -> bytes:
    """Its snapshot, with what its scalars are bound to and the Buffers that it embeds."""

    originals = executable.originals
    values = [
        None if isinstance(each, ImageParam) else _native.bound_value(each) for each in originals
    ]
    layouts = [slot.axes for slot in executable.slots[: len(originals)]]
    return pack(Saved(executable.encoding, values, layouts))


def _by_name(inputs: tuple[Any, ...]) -> dict[str, Parameter]:
    return {each.name(): Parameter(each) for each in inputs if not isinstance(each, Buffer)}


@overload
def serialize_pipeline(
    pipeline: Pipeline, *, get_params: Literal[False] | None = None
) -> bytes: ...
@overload
def serialize_pipeline(
    pipeline: Pipeline, filename: FilePath | None = None, *, get_params: bool | None = None
) -> Any: ...
def serialize_pipeline(
    pipeline: Pipeline, filename: FilePath | None = None, *, get_params: bool | None = None
) -> Any:
    """Writes a Pipeline to a file, or without one returns its bytes.

    It keeps the definitions, the schedules, the scalars' values and any embedded Buffers, but not
    the images that ImageParams are bound to. With `get_params` it also returns the Parameters by
    name: alone if there is a file, and otherwise after the bytes.
    """
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"Expected a Pipeline, not {pipeline!r}. Make one with hl.Pipeline(f).")
    executable = pipeline._new_executable(None, _ANY_TARGET)
    content, parameters = saved_bytes(executable), _by_name(executable.originals)
    if filename is None:
        return (content, parameters) if get_params else content
    write_file(filename, content)
    return parameters if get_params else None


def _content(data: bytes | FilePath | None, filename: FilePath | None) -> bytes:

    source = filename if data is None else data
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if source is None:
        raise TypeError("Expected the bytes of a saved pipeline, or its file's name.")
    try:
        with open(os.fspath(source), "rb") as file:
            return read(file)
    except OSError as error:
        raise HalideError(f"Could not read a saved pipeline: {error}.") from error


def _load(content: bytes, user_params: Mapping[str, Any]) -> tuple[Pipeline, tuple[Any, ...]]:

    saved = unpack(content)
    slots = _native.decode_executable(saved.encoding, _ANY_TARGET, 0, None).slots
    names = [slot.name for slot in slots if not slot.is_output]
    if len(saved.values) != len(names) or len(saved.layouts) < len(names):
        raise HalideError("The saved pipeline is damaged: its bindings do not fit its inputs.")
    stand_ins = [
        Parameter(user_params[name])._source
        if name in user_params
        else (value if isinstance(value, Buffer) else None)
        for name, value in zip(names, saved.values, strict=True)
    ]
    pipeline = Pipeline()
    inputs = pipeline._revive(saved.encoding, tuple(stand_ins))
    try:
        for each, stand_in, value, layout in zip(inputs, stand_ins, *saved[1:], strict=False):
            if stand_in is None and isinstance(each, Param) and value is not None:
                each.set(value)
            elif stand_in is None and layout and layout != reversal(len(layout)):
                _native.set_layout(each, layout)
    except (TypeError, ValueError, OverflowError) as error:
        raise HalideError(f"The saved pipeline's bindings are damaged: {error!r}.") from None
    return pipeline, inputs


def deserialize_pipeline(
    data: bytes | FilePath | None = None,
    user_params: Mapping[str, Parameter | Param | ImageParam] | None = None,
    *,
    filename: FilePath | None = None,
) -> Pipeline:
    """A new Pipeline from bytes or a file that `serialize_pipeline` wrote.

    Its inputs are new too, except those that `user_params` gives by name.
    """
    return _load(_content(data, filename), user_params or {})[0]


def deserialize_parameters(
    data: bytes | FilePath | None = None, *, filename: FilePath | None = None
) -> dict[str, Parameter]:
    """A new Parameter for each input of a saved pipeline, to bind and pass as `user_params`."""
    return _by_name(_load(_content(data, filename), {})[1])
