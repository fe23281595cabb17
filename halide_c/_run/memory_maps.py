"""Whether two arrays are views of the same bytes of a file, mapped at different addresses."""

from __future__ import annotations

from .. import _native
from .._base.arrays import Array, lowest_address, span_in_bytes


def _file_ranges(array: Array, mappings: list[list[str]]) -> list[tuple[object, int, int, int]]:
    """For each mapping that it lies in: the file, where its byte 0 is, and the offsets covered."""
    low = lowest_address(array)
    high = low + span_in_bytes(array)
    ranges: list[tuple[object, int, int, int]] = []
    for addresses, _, offset, device, inode, *_ in mappings:
        start, end = (int(each, 16) for each in addresses.split("-"))
        if inode != "0" and start < high and low < end:
            origin = start - int(offset, 16)
            ranges.append(
                ((device, inode), origin, max(low, start) - origin, min(high, end) - origin)
            )
    return ranges


def share_a_file(a: Array, b: Array) -> bool:
    """Arrays that lie in one mapping do not count: their addresses say whether they overlap."""
    if not (a.size and b.size and all(map(_native.is_memory_map, (a, b)))):
        return False
    with open("/proc/self/maps", errors="replace") as lines:
        mappings = [line.split(maxsplit=5) for line in lines]
    return any(
        file == other_file and origin != other_origin and start < other_end and other_start < end
        for file, origin, start, end in _file_ranges(a, mappings)
        for other_file, other_origin, other_start, other_end in _file_ranges(b, mappings)
    )
