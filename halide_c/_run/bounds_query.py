"""Buffers that have a shape and no memory, and the runs that only fill in their shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._base.arrays import Region, choose_strides
from .._data.buffer import Buffer
from .._native import BoundsError, Executable
from .running import shapes_of


def is_query(value: Any) -> bool:
    """Whether it is from `Buffer.make_bounds_query`, and has not been allocated."""
    return isinstance(value, Buffer) and value._is_query


def answer_query(query: Buffer, region: Region) -> None:
    """Gives it the region, with dense strides where any would do."""
    strides = choose_strides(region, range(len(region)))
    query._ask_for(query.type(), [(*ends[:2], s) for ends, s in zip(region, strides, strict=True)])


def answer_queries(executable: Executable, values: Sequence[Any]) -> None:
    """Gives each query the shape that a run would need of it."""
    slots = executable.slots
    queries = {position: value for position, value in enumerate(values) if is_query(value)}
    for position, query in queries.items():
        slot = slots[position]
        if (query.type(), query.dimensions()) != (slot.type, slot.rank) or slot.axes is None:
            raise BoundsError(f"{slot} is {slot.type} with {slot.rank} dimensions, not {query!r}.")
    regions = executable.query_bounds(shapes_of(slots, values), tuple(queries))
    for query, region in zip(queries.values(), regions, strict=True):
        answer_query(query, region)
