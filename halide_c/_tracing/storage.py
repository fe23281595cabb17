"""What one pending array should hold: a value for all of it, and values for boxes on top of that.

    out = np.zeros(shape)        the base
    out[1:-1, 1:-1] = inside     a patch
    out[0] = 1                   another

Each patch is computed straight into its own box, so a border costs only the border.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._native import call_with_pool
from . import graph, views
from .graph import Node, Pair, Value
from .jobs import Job
from .views import Array, Box, Map, Shape

_MOST_PATCHES = 16
_MOST_SELECTS = 6  # For one read that crosses patches.
_MOST_CHANNELS = 4
_MOST_COVER = 1.5  # How many times over the patches may cover their array.


class FlushNeeded(Exception):
    """A step cannot be recorded on top of what is pending. It is tried again after a flush."""


class Patch(NamedTuple):
    """A box, and the value of its long axes."""

    box: Box
    value: Value


def _is_solid(box: Box) -> bool:
    return all(side.step == 1 for side in box)


def _area(box: Box) -> int:
    return math.prod(map(len, box))


def _covers(box: Box, other: Box) -> bool:
    return box == other or views.within(views.map_of(other), views.shape_of(other), box) is not None


def _are_apart(box: Box, other: Box) -> bool:
    return views.misses(views.map_of(other), views.shape_of(other), box)


def _patched(value: Value, patches: Sequence[Patch]) -> Value:
    for box, new in patches:
        pairs = zip(value.parts, new.parts, strict=True)
        value = graph.joined([graph.patch(old, box, part) for old, part in pairs])
    return value


class Storage:
    """The future of an array that owns its memory.

    It is *fresh* if we allocated it and nothing has been put there. Otherwise its base is what the
    memory holds already.
    """

    is_fresh = True
    holds_base = False  # Whether the memory will do for the base as it is.
    is_carried = False  # Whether an earlier lap of a loop wrote it.
    last_name = ""  # Of a variable that has let go of it early.
    patches: Sequence[Patch] = ()
    written = 0  # The serial of the latest write.

    def __init__(self, reference: weakref.ref[Array], base: Value) -> None:
        self.reference, self.base, self.written = reference, base, next(graph.serials)

    @classmethod
    def dead(cls) -> Storage:
        """One whose array has died."""
        return cls(weakref.ref(np.empty(0)), graph.index(0))

    def array(self) -> Array | None:
        """The array, unless it has died."""
        return self.reference()

    def _marked(self, value: Value) -> Value:
        if self.is_carried:
            for node in value.parts:
                node.is_carried = not graph.is_copy(node)
        return value

    def read(self, view: Array, root: Array) -> Any:
        """The value of a view."""
        if view is root and not self.patches:
            return self._marked(self.base)
        found = views.locate(view, root)
        if not found:
            return self._read_across_rows(view, root)
        value: Value = self._read(found[0], view.shape)
        offset = found[1]
        if view.dtype == root.dtype and not offset:
            return value
        if isinstance(value, Pair) and view.dtype == value.real.dtype:
            return value.parts[(0, view.itemsize).index(offset)]
        raise FlushNeeded

    def _read_across_rows(self, view: Array, root: Array) -> Any:
        """After a `ravel`, or a `reshape` that joins axes."""
        base = self._marked(self.base)
        is_simple = root.flags.c_contiguous and view.dtype == root.dtype and not self.patches
        if is_simple and isinstance(base, Node) and root.size <= graph.LARGEST_EXTENT:
            frame = view if view.flags.c_contiguous and view.size == root.size else root.ravel()
            found, value = views.locate(view, frame), graph.reshaped(base, frame.shape)
            if value and found and not found[1]:
                return graph.remap(value, view.shape, found[0])
        raise FlushNeeded

    def _read(self, where: Map, shape: Shape) -> Any:
        crossed: list[Patch] = []
        for patch in reversed(self.patches):
            if not crossed and (inside := views.within(where, shape, patch.box)) is not None:
                return graph.remap(self._marked(patch.value), shape, inside)
            if not views.misses(where, shape, patch.box):
                crossed.insert(0, patch)
        # To select from the memory's old values would keep it from being updated in place.
        if crossed and (self.is_carried or not self.is_fresh or not self._can_select(crossed)):
            raise FlushNeeded
        return graph.remap(_patched(self._marked(self.base), crossed), shape, where)

    def _can_select(self, patches: Sequence[Patch]) -> bool:
        return len(patches) <= _MOST_SELECTS and all(_is_solid(box) for box, _ in patches)

    def write(self, view: Array, root: Array, value: Value) -> None:
        """Gives a view a value of its shape and dtype."""
        if view is root:
            self.base, self.patches, self.holds_base = value, [], False
        else:
            found = view.dtype == root.dtype and views.locate(view, root)
            inverse = found and not found[1] and views.invert(found[0], view.shape)
            if not inverse:
                raise FlushNeeded
            self._write_box(inverse[0], graph.remap(value, views.shape_of(inverse[0]), inverse[1]))
        self.written = next(graph.serials)

    def _write_box(self, box: Box, value: Value) -> None:
        shape = self.base.shape
        if tuple(map(len, box)) == shape:
            long_axes = [axis for axis, extent in enumerate(shape) if extent > 1]
            self.base, self.patches = graph.spread(value, shape, long_axes), []
            self.holds_base = False
            return
        kept = [patch for patch in self.patches if not _covers(box, patch.box)]
        # A loop that fills one plane after another would have its body compiled for each.
        is_growing = self.is_carried and kept and len(kept) == len(self.patches)
        if is_growing or len(kept) >= _MOST_PATCHES:
            raise FlushNeeded
        self.patches = [*kept, Patch(box, value)]
        # After `q[1:] -= a` and `q[:-1] -= b`, one pass for all is less work than one for each.
        cover = sum(_area(each.box) for each in self.patches) / math.prod(shape)
        if cover > _MOST_COVER and self.is_fresh and self._can_select(self.patches):
            self.base, self.patches, self.holds_base = _patched(self.base, self.patches), [], False

    def _pieces(self, root: Array) -> Iterator[tuple[Array, Value, bool]]:
        """Each view to fill, its value, and whether it keeps that."""
        patches, shape = self.patches, root.shape
        is_by_channel = len(patches) > 1 and all(len(box[-1]) < shape[-1] for box, _ in patches)
        is_interleaved = root.flags.c_contiguous and shape[-1] <= _MOST_CHANNELS
        if self.is_fresh and is_by_channel and is_interleaved and self._can_select(patches):
            yield root, _patched(self.base, patches), True  # Whole pixels make dense stores.
            return
        if not self.holds_base:
            solid = [box for box, _ in patches if _is_solid(box)]
            if solid and all(map(graph.is_copy, self.base.parts)):
                largest = max(solid, key=_area)
                for box in views.around(largest, shape):
                    value = graph.remap(self.base, views.shape_of(box), views.map_of(box))
                    yield views.part(root, box), value, False
            else:
                yield root, self.base, not patches
        for i, (box, value) in enumerate(patches, 1):
            yield views.part(root, box), value, all(_are_apart(box, p.box) for p in patches[i:])

    def jobs(self, root: Array) -> Iterator[tuple[int, Job]]:
        """What fills it, each with a key that puts it after all that it reads or overwrites."""
        key = 0
        for view, value, is_final in self._pieces(root):
            for node, memory in parts_in(view, value):
                key = max(key, (node.operands[0] if node.op is graph.REMAP else node).serial)
                yield key, Job(node, memory, self.is_fresh, is_final)


class Temporary(Storage):
    """The `b * c` of `a + b * c`. Only the next operator sees it, so it need not be an array.

    It is pending all the same, and gets memory if a flush comes first.
    """

    memory: Array | None = None

    def __init__(self, base: Value) -> None:
        self.base = base

    def array(self) -> Array:
        """Its memory, in C order."""
        if self.memory is None:
            self.memory = call_with_pool(np.empty, self.base.shape, self.base.dtype)
        return self.memory


def parts_in(view: Array, value: Value) -> list[tuple[Node, Array]]:
    """Each part of a value, and where it goes."""
    if isinstance(value, Node):
        return [(value, view)]
    return [(value.real, view.real), (value.imag, view.imag)]
