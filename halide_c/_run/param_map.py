"""ParamMap: values for parameters that hold for one call alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, TypeAlias

from .._data.buffer import Buffer
from .._lang.param import ImageParam, Param

__all__ = ["ParamMap"]

Key: TypeAlias = Param | ImageParam


class ParamMap(MutableMapping[Key, Any]):
    """Maps Params to numbers and ImageParams to arrays, to pass as `param_map=`.

        f.realize([640, 480], param_map=hl.ParamMap({gain: 2.0, photo: pixels}))

    Its values override the bound ones for that call, and nothing is rebound or compiled, so threads
    can share a pipeline. Keys are told apart by identity, never by name.
    """

    __slots__ = ("_entries", "_outputs")

    def __init__(self, values: Mapping[Any, Any] | Iterable[tuple[Key, Any]] = (), /) -> None:
        # By `id`, because == on a Param builds an expression.
        self._entries: dict[int, tuple[Key, Any]] = {}
        self._outputs: set[int] = set()
        self.update(values)

    def __getitem__(self, key: Key) -> Any:
        if id(key) not in self._entries:
            raise KeyError(key)
        return self._entries[id(key)][1]

    def __setitem__(self, key: Key, value: Any) -> None:
        if not isinstance(key, Param | ImageParam):
            raise TypeError(f"A ParamMap's keys are Params and ImageParams, not {key!r}.")
        if value is None:
            raise TypeError(f"Cannot map {key!r} to None. Delete it, to use its bound value.")
        self._entries[id(key)] = key, value
        self._outputs.discard(id(key))

    def __delitem__(self, key: Key) -> None:
        if self._entries.pop(id(key), None) is None:
            raise KeyError(key)
        self._outputs.discard(id(key))

    def __iter__(self) -> Iterator[Key]:
        return (key for key, _ in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    def __copy__(self) -> ParamMap:
        result = ParamMap(self)
        result._outputs = set(self._outputs)
        return result

    def __repr__(self) -> str:
        entries = ", ".join(f"{key.name()}: {value!r}" for key, value in self.items())
        return f"<halide_c.ParamMap {{{entries}}}>"

    def set_output(self, image: ImageParam) -> None:
        """Asks `infer_input_bounds` to leave here a new Buffer of the region it needs of `image`.

        The image's own binding is neither used nor changed. Until then it maps to an undefined
        Buffer.
        """
        if not isinstance(image, ImageParam):
            raise TypeError(f"Only an ImageParam has bounds to infer, and this is {image!r}.")
        self._leave(image, Buffer())

    def _leave(self, image: ImageParam, buffer: Buffer) -> None:
        self[image] = buffer
        self._outputs.add(id(image))

    def _is_output(self, key: object) -> bool:
        return id(key) in self._outputs


def as_param_map(value: Mapping[Any, Any] | None) -> ParamMap:
    """What a `param_map=` argument means."""
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"param_map must be an hl.ParamMap, not {type(value).__name__}.")
    return value if isinstance(value, ParamMap) else ParamMap(value or ())
