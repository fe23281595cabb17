"""Devices: listing them, choosing one, and working in another library's queue."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import _native
from .._base.target import TargetLike, device_address
from .._native import DeviceError

__all__ = ["Device", "DeviceLimits", "DeviceUsage", "current_device", "devices", "set_device"]


class DeviceLimits(NamedTuple):
    """What a device allows. Sizes are in bytes, and threads are those of one work-group.

    `image_side` is in texels, for images of one or two dimensions, and is 0 if it has no images.
    """

    threads: int
    threads_per_dimension: tuple[int, int, int]
    local_memory: int
    allocation: int
    compute_units: int
    float64: bool
    atomics64: bool
    image_side: int
    image_side_3d: int
    image_writes_3d: bool


class DeviceUsage(NamedTuple):
    """The bytes that are allocated on a device now, and all that has been asked of it so far."""

    in_use: int
    pooled: int
    uploaded: int
    downloaded: int
    launches: int
    image_copies: int


@dataclass(frozen=True)
class Device:
    """A device, with the queue that pipelines use on it: see `devices`.

    `name`, `platform` and `driver` are text, `kind` is "gpu", "cpu" or "other", and `api` is
    "OpenCL" or "CUDA". It has `memory` bytes, which may be the host's own (`shares_host_memory`),
    and its `limits` are DeviceLimits.
    """

    name: str
    kind: str
    platform: str
    api: str
    driver: str = field(repr=False)
    memory: int = field(repr=False)
    shares_host_memory: bool = field(repr=False)
    limits: DeviceLimits = field(repr=False)
    _address: int = field(repr=False)

    @staticmethod
    def adopt(*, context: Any = None, queue: Any = None) -> Device:
        """The device of an existing queue, which must be in order, or else of a context.

        Each is a PyOpenCL object, or the address of a `cl_command_queue` or a `cl_context`.
        """
        addresses = [getattr(each, "int_ptr", each) or 0 for each in (context, queue)]
        if not any(addresses) or not all(type(each) is int for each in addresses):
            raise TypeError("Expected a PyOpenCL context or queue, or the address of one.")
        return device_at(_native.adopt_device(*addresses))

    def finish(self) -> None:
        """Waits for all the kernels that have been launched on it."""
        _native.finish_device(self._address)

    def usage(self) -> DeviceUsage:
        """Its memory in use, and counts of copies and launches."""
        return DeviceUsage(*_native.device_usage(self._address))

    def empty_pool(self) -> None:
        """Gives the driver back the memory that is kept for later calls."""
        _native.empty_device_pool(self._address)

    def __reduce__(self) -> Any:
        raise TypeError("A Device belongs to one process. Send its name, for hl.set_device.")


def device_at(address: int) -> Device:
    """The Device for one of the runtime's."""
    *texts, memory, shares, limits = _native.describe_device(address)
    name, kind, platform, api, driver = (text.decode(errors="replace").strip() for text in texts)
    return Device(name, kind, platform, api, driver, memory, shares, DeviceLimits(*limits), address)


def devices() -> list[Device]:
    """OpenCL's devices, GPUs first, and then CUDA's. Raises DeviceError if it can ask neither."""
    found, errors = [], []
    for is_cuda in (False, True):
        try:
            found += _native.list_devices(is_cuda)
        except DeviceError as error:
            errors.append(str(error))
    if len(errors) == 2:
        raise DeviceError(" ".join(errors))
    return list(map(device_at, found))


def current_device(target: TargetLike = None) -> Device:
    """The device that "host-cuda" means, if the target has CUDA, or else that "host-opencl" does.

    The target is HL_JIT_TARGET by default. Unless `set_device` has chosen one, the device is number
    HL_GPU_DEVICE among those of its `api`, or the first.
    """
    return device_at(device_address(target))


def _named(choice: int | str) -> list[Device]:
    """The first that matches, of each API."""
    found = devices()
    matches = {
        device.api: device
        for number, device in reversed([*enumerate(found)])
        if choice == number
        or (
            isinstance(choice, str) and choice.lower() in f"{device.name} {device.platform}".lower()
        )
    }
    if matches:
        return [*matches.values()]
    listing = "; ".join(f"{number}: {device.name}" for number, device in enumerate(found))
    raise DeviceError(f"There is no device {choice!r}. There are: {listing or 'none'}.")


def set_device(device: Device | int | str | Any | None) -> None:
    """Chooses where "host-opencl" runs, or for a CUDA device "host-cuda", for every thread.

    Give a Device, its position in `devices()`, a part of its or its platform's name, or a PyOpenCL
    CommandQueue or Context to work in. None restores both defaults.
    """
    chosen: list[Any] = [device]
    if isinstance(device, int | str):
        chosen = _named(device)
    elif type(device).__name__ in ("CommandQueue", "Context") and hasattr(device, "int_ptr"):
        is_queue = hasattr(device, "flush")
        chosen = [Device.adopt(queue=device) if is_queue else Device.adopt(context=device)]
    elif device is not None and not isinstance(device, Device):
        raise TypeError(f"Expected a Device, its number or its name, not {type(device).__name__}.")
    for each in chosen:
        _native.choose_device(0 if each is None else each._address)
