"""Where a Buffer's elements are: on the host, or on a device.

A Buffer always has an ndarray, and may have a mirror of that on a device. If it is *resident*,
nobody else has the ndarray, so either side may be the newer, and the ndarray's pages may never be
touched. Otherwise the ndarray is the truth, and each call copies it afresh.

`_outline` is the ndarray for one who needs only its shape: its elements may be out of date.
`_readable()` brings them up to date, and `_view` also marks the host's side as the newer.
"""

from __future__ import annotations

from typing import Any, Self

from .. import _native
from .._base.arrays import Array, Axes, lowest_address, span_in_bytes
from .._base.enums import DeviceAPI
from .._base.target import Target, TargetLike, device_address
from .._native import DeviceError, HalideError


class Residence(_native.BufferBase):
    """The part of Buffer that deals with devices."""

    __slots__ = ("_is_device_dirty", "_is_dirty", "_is_resident", "_mins")
    _is_dirty: bool
    _mins: Axes

    def _forget_device(self) -> None:
        self._mirror = None
        self._is_resident = self._is_device_dirty = False

    def _share_device_with(self, other: Residence) -> Self:
        self._mirror, self._is_resident = other._mirror, other._is_resident
        return self

    def _add_mirror(self, is_resident: bool, target: TargetLike) -> Self:
        """Gives it memory on the target's device. Nothing is copied either way."""
        view = self._outline
        device, lowest = device_address(target), lowest_address(view)
        self._mirror = _native.new_mirror(
            device, view, lowest, span_in_bytes(view), not is_resident
        )
        self._is_resident = is_resident
        return self

    def _is_on_cuda(self, ordinal: int) -> bool:
        device = _native.mirror_device(self._mirror) if self._is_resident else None
        return device in _native.list_devices(True)[ordinal : ordinal + 1]

    def _readable(self) -> Array:
        """Its ndarray, up to date, for reading only."""
        if self._is_resident:
            _native.use_mirror(self._mirror, False, False)
        return self._outline

    def _require_defined(self, action: str) -> None:
        if not self.defined():
            raise HalideError(f"An undefined Buffer has no elements to {action}.")

    def host_dirty(self) -> bool:
        """Whether it is marked as changed on the host. No result depends on the mark."""
        return self._is_dirty

    def set_host_dirty(self, dirty: bool = True) -> None:
        """Sets the mark that `host_dirty` reads."""
        self._is_dirty = bool(dirty)

    def device_dirty(self) -> bool:
        """Whether the device has newer elements than the host, or it is marked so."""
        return self._is_device_dirty or (
            self._is_resident and _native.is_newer_on_device(self._mirror)
        )

    def set_device_dirty(self, dirty: bool = True) -> None:
        """Sets a mark that `device_dirty` reads. No result depends on the mark."""
        self._is_device_dirty = bool(dirty)

    def has_device_allocation(self) -> bool:
        """Whether it has memory on a device."""
        return self._mirror is not None

    def device_malloc(self, *args: Target | DeviceAPI, **keywords: Target | DeviceAPI) -> int:
        """Gives it memory on the current device, unless it has some, and returns 0.

        device_malloc([device_api], target)
        """
        self._require_defined("put on a device")
        chosen = _target_among(*args, *keywords.values())
        if self._mirror is None:
            self._add_mirror(False, chosen)
            _native.use_mirror(self._mirror, False, True)
        return 0

    def copy_to_device(self, *args: Target | DeviceAPI, **keywords: Target | DeviceAPI) -> int:
        """`device_malloc`, and then brings the device's elements up to date. Returns 0.

        Calls still copy a Buffer that shares an array each time. Use `hl.to_device` to spare that.
        """
        self.device_malloc(*args, **keywords)
        _native.use_mirror(self._mirror, True, False)
        self._is_dirty = False
        return 0

    def copy_to_host(self) -> int:
        """Brings the host's elements up to date, as reading them would, and returns 0."""
        self._require_defined("copy to the host")
        self._readable()
        self._is_device_dirty = False
        return 0

    def device_sync(self) -> int:
        """Waits for the kernels that have been launched on its device, and returns 0."""
        if self._mirror is not None:
            _native.finish_device(_native.mirror_device(self._mirror))
        return 0

    def device_free(self) -> int:
        """Moves its elements to the host, lets go of its memory on the device, and returns 0."""
        if self._is_resident:  # Its parts and aliases go on using the device, and the old ndarray.
            self._point_at(self._readable().copy(order="K"), self._mins)
        self._forget_device()
        return 0

    def device_deallocate(self) -> None:
        """The same as `device_free`."""
        self.device_free()

    def device_detach_native(self) -> int:
        """The same as `device_free`, since its memory on a device is always its own."""
        return self.device_free()


_TARGETS = {DeviceAPI.OpenCL: "host-opencl", DeviceAPI.CUDA: "host-cuda"}


def _target_among(*choices: Any) -> TargetLike:
    """One that has the device which the first of these to name any does."""
    named: list[str] = []
    for choice in choices:
        if not isinstance(choice, DeviceAPI | Target):
            raise TypeError(f"Expected a Target or a DeviceAPI, not {type(choice).__name__}.")
        ours = [
            api
            for api in _TARGETS
            if (choice.supports_device_api(api) if isinstance(choice, Target) else choice is api)
        ]
        if not ours and choice is not DeviceAPI.Default_GPU:
            raise DeviceError(
                f'{choice} is not a CUDA or OpenCL device. Use "host-cuda" or "host-opencl".'
            )
        named += map(_TARGETS.__getitem__, ours)
    return named[0] if named else None
