"""Setting up the "host-simulator" target: the device that it imitates, and who watches it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._base.arrays import dtype_of
from .devices import Device, DeviceLimits

__all__ = ["Barrier", "simulating"]

_LARGEST_LIMIT = 2**48


class Barrier(NamedTuple):
    """A simulated work-group, all of whose work-items have reached a barrier.

    It is `group` of `groups`, with `threads` work-items, and is past `number` barriers of `stage`.
    `local` has a copy of each Func in its local memory, with axes reversed as usual, and with what
    has not been computed masked. One whose size varies, or that has several copies, is flat.
    """

    stage: str
    number: int
    group: tuple[int, int, int]
    groups: tuple[int, int, int]
    threads: tuple[int, int, int]
    local: dict[str, np.ma.MaskedArray[Any, Any]]


_Settings = tuple[DeviceLimits, Callable[..., None] | None]
_settings: ContextVar[_Settings] = ContextVar("simulator")


def settings() -> _Settings:
    """What the extension sets the simulator up with, for this thread's calls."""
    return _settings.get(None) or (DeviceLimits(*_native.default_limits()), None)


def _stop(callback: Callable[[Barrier], object], stage: bytes, number: int, *rest: Any) -> None:
    group, groups, threads, arrays = rest
    local: dict[str, np.ma.MaskedArray[Any, Any]] = {}
    for name, type_, shape, elements, is_defined in arrays:
        values = np.frombuffer(elements, dtype_of(type_)).reshape(shape)
        key = name.decode(errors="replace")
        while key in local:  # The elements of a Tuple have one name.
            key += "'"
        local[key] = np.ma.MaskedArray(values, ~np.frombuffer(is_defined, bool).reshape(shape))
    callback(Barrier(stage.decode(errors="replace"), number, group, groups, threads, local))


@contextmanager
def simulating(
    like: Device | DeviceLimits | None = None,
    *,
    on_barrier: Callable[[Barrier], object] | None = None,
    **limits: Any,
) -> Iterator[DeviceLimits]:
    """Within a `with` block, sets up the "host-simulator" target for this thread's calls.

        with hl.simulating(threads=256, local_memory=16384, on_barrier=print):
            kernel(image)

    It has the limits of `like`, by default 1,024 threads and 48 KiB of local memory, but for those
    given by the names in `DeviceLimits`. `on_barrier` is called, on another thread, each time that
    a work-group reaches a barrier. What it raises ends the run.
    """
    if on_barrier is not None and not callable(on_barrier):
        raise TypeError(f"on_barrier must be a function, not {type(on_barrier).__name__}.")
    model = like.limits if isinstance(like, Device) else like or settings()[0]
    chosen = DeviceLimits(**(DeviceLimits(*model)._asdict() | limits))
    sizes = (chosen.threads, *chosen.threads_per_dimension, chosen.allocation, chosen.compute_units)
    if len(chosen.threads_per_dimension) != 3 or not all(
        0 < operator.index(size) <= _LARGEST_LIMIT for size in (*sizes, chosen.local_memory + 1)
    ):
        raise ValueError(f"The limits must be from 1 to 2**48, for three dimensions: {chosen}.")
    token = _settings.set((chosen, on_barrier and partial(_stop, on_barrier)))
    try:
        yield chosen
    finally:
        _settings.reset(token)
