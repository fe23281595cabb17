"""Whether two arrays are views of the same bytes of a file, mapped at different addresses."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from .._base.arrays import Array, lowest_address, span_in_bytes
from .._native import memory_map_of


class _Place(NamedTuple):
    """Where a file is mapped."""

    file: tuple[str, str]  # The device and the inode.
    origin: int  # The address that its byte 0 would have.
    addresses: range  # Some that are known to be in the mapping.


# For each mmap, since reading the system's list takes longer than many calls do.
_places = WeakKeyDictionary[object, _Place]()


def _look_up(address: int) -> _Place:
    with open("/proc/self/maps", errors="replace") as lines:
        for span, _, offset, device, inode, *_ in map(str.split, lines):
            start, end = (int(each, 16) for each in span.split("-"))
            if start <= address < end:
                return _Place((device, inode), start - int(offset, 16), range(start, end))
    raise ValueError("The array's memory map has been closed.")


def _place_of(owner: object, array: Array) -> tuple[_Place, int, int]:
    """Its place, and the offsets in the file that it lies between."""
    low, place = lowest_address(array), _places.get(owner)
    if not place or low not in place.addresses:  # An mmap that is resized may move.
        place = _places[owner] = _look_up(low)
    return place, low - place.origin, low - place.origin + span_in_bytes(array)


def share_a_file(a: Array, b: Array) -> bool:
    """Arrays that lie in one mapping do not count: their addresses say whether they overlap."""
    owners = memory_map_of(a), memory_map_of(b)
    if not (a.size and b.size) or None in owners:
        return False
    (one, start, end), (other, other_start, other_end) = map(_place_of, owners, (a, b))
    is_same_file = one.file == other.file and one.file[1] != "0"
    return is_same_file and one.origin != other.origin and start < other_end and other_start < end
