"""Target: the machine that a pipeline is compiled for, and the options that go with it."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, overload

from .. import _native
from .enums import DeviceAPI
from .target_enums import TargetArch, TargetFeature, TargetOS, TargetProcessorTune
from .type import TypeLike, as_type

# The system, architecture, width and tuning, then the features as two words of bits.
_Numbers = tuple[int, int, int, int, int, int]

_DEVICE_FEATURES = {
    "CUDA": TargetFeature.CUDA,
    "OpenCL": TargetFeature.OpenCL,
    "Metal": TargetFeature.Metal,
    "Vulkan": TargetFeature.Vulkan,
    "D3D12Compute": TargetFeature.D3D12Compute,
    "WebGPU": TargetFeature.WebGPU,
    "Hexagon": TargetFeature.HVX,
}
_GPU_FEATURES = [each for each in _DEVICE_FEATURES.values() if each is not TargetFeature.HVX]
_OUR_DEVICES = {TargetFeature.OpenCL, TargetFeature.CUDA}
# What a device needs for float64, where it needs anything. No target has FeatureEnd.
_FLOAT64_FEATURES = {
    TargetFeature.OpenCL: TargetFeature.CLDoubles,
    TargetFeature.Vulkan: TargetFeature.VulkanFloat64,
    TargetFeature.Metal: TargetFeature.FeatureEnd,
    TargetFeature.D3D12Compute: TargetFeature.FeatureEnd,
    TargetFeature.WebGPU: TargetFeature.FeatureEnd,
}


def _bit(feature: TargetFeature) -> int:
    if not isinstance(feature, TargetFeature):
        raise TypeError(f"A feature is a member of hl.TargetFeature, not {feature!r}.")
    return 0 if feature is TargetFeature.FeatureEnd else 1 << operator.index(feature)


class Target:
    """A machine to compile for, with options: `Target("host")`, `Target("x86-64-linux-avx2")`.

    `Target()` is the unknown target, which stands for the default wherever one is optional.
    """

    __slots__ = ("_features", "arch", "bits", "os", "processor_tune")

    os: TargetOS
    arch: TargetArch
    bits: int
    processor_tune: TargetProcessorTune
    _features: int

    @overload
    def __init__(self, name: str = ..., /) -> None: ...
    @overload
    def __init__(
        self, os: TargetOS, arch: TargetArch, bits: int, features: Sequence[TargetFeature] = ..., /
    ) -> None: ...
    @overload
    def __init__(
        self,
        os: TargetOS,
        arch: TargetArch,
        bits: int,
        processor_tune: TargetProcessorTune,
        features: Sequence[TargetFeature] = ...,
        /,
    ) -> None: ...
    def __init__(self, *args: Any) -> None:
        self._assign((0, 0, 0, 0, 0, 0))
        match args:
            case ():
                pass
            case (str(name),):
                self._assign(_native._parse_target(name))
            case (TargetOS(), TargetArch(), bits, *rest):
                self.os, self.arch, self.bits = args[0], args[1], operator.index(bits)
                if rest and isinstance(rest[0], TargetProcessorTune):
                    self.processor_tune = rest.pop(0)
                if len(rest) > 1:
                    raise TypeError("Target takes its features as one list, after the width.")
                self.set_features(rest[0] if rest else ())
            case _:
                raise TypeError(
                    f"Target takes a string, or a TargetOS, a TargetArch and a width, not {args!r}."
                )

    def _assign(self, numbers: _Numbers) -> None:
        os, arch, self.bits, tune, low, high = numbers
        self.os, self.arch = TargetOS(os), TargetArch(arch)
        self.processor_tune = TargetProcessorTune(tune)
        self._features = high << 64 | low

    def _numbers(self) -> _Numbers:
        high, low = divmod(self._features, 1 << 64)
        index = operator.index
        return index(self.os), index(self.arch), self.bits, index(self.processor_tune), low, high

    def __eq__(self, other: object) -> bool:
        return self._numbers() == other._numbers() if isinstance(other, Target) else NotImplemented

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"<halide_c.Target {self}>"

    def to_string(self) -> str:
        """The string that `Target` parses back to this."""
        return _native._target_string(self._numbers())

    @staticmethod
    def validate_target_string(name: str) -> bool:
        """Whether `Target(name)` would succeed."""
        try:
            _native._parse_target(name)
        except _native.HalideError:
            return False
        return True

    def has_feature(self, feature: TargetFeature) -> bool:
        """Whether the feature is set."""
        return bool(self._features & _bit(feature))

    def features_any_of(self, features: Iterable[TargetFeature]) -> bool:
        """Whether at least one of the features is set."""
        return any(map(self.has_feature, features))

    def features_all_of(self, features: Iterable[TargetFeature]) -> bool:
        """Whether all of the features are set."""
        return all(map(self.has_feature, features))

    def set_feature(self, f: TargetFeature, value: bool = True) -> None:
        """Sets or clears a feature."""
        self._features = self._features | _bit(f) if value else self._features & ~_bit(f)

    def set_features(self, features: Iterable[TargetFeature], value: bool = True) -> None:
        """Sets or clears each of the features."""
        for feature in features:
            self.set_feature(feature, value)

    def with_feature(self, feature: TargetFeature) -> Target:
        """A copy that has the feature."""
        target = _from_numbers(self._numbers())
        target.set_feature(feature)
        return target

    def without_feature(self, feature: TargetFeature) -> Target:
        """A copy that lacks the feature."""
        target = _from_numbers(self._numbers())
        target.set_feature(feature, False)
        return target

    def has_gpu_feature(self) -> bool:
        """Whether it names a GPU interface, such as OpenCL."""
        return self.features_any_of(_GPU_FEATURES)

    def has_large_buffers(self) -> bool:
        """Whether it has `LargeBuffers`. Buffers of any size work without it, too."""
        return self.bits == 64 and self.has_feature(TargetFeature.LargeBuffers)

    def maximum_buffer_size(self) -> int:
        """The size in bytes that Halide allows a buffer on this target."""
        return 2**63 - 1 if self.has_large_buffers() else 2**31 - 1

    def natural_vector_size(self, type: TypeLike) -> int:
        """How many elements of the type fill a vector register."""
        if self.os is TargetOS.OSUnknown or self.arch is TargetArch.ArchUnknown or not self.bits:
            raise _native.HalideError(
                f"The target {self} has no natural vector size. Use hl.get_host_target()."
            )
        return _native._target_vector_lanes(self._numbers(), type)

    def supported(self) -> bool:
        """Whether code can be generated for it, even if this machine could not run that."""
        is_ours = _devices_of(self) <= _OUR_DEVICES
        return is_ours and _native._target_is_supported(self._numbers())

    def supports_device_api(self, device: DeviceAPI) -> bool:
        """Whether it has the feature that a loop on that device needs."""
        if device.name == "Default_GPU":
            return self.has_gpu_feature()
        return device.name not in _DEVICE_FEATURES or self.has_feature(
            _DEVICE_FEATURES[device.name]
        )

    def supports_type(self, type: TypeLike, device: DeviceAPI | None = None) -> bool:
        """Whether Halide allows the type on it, or on one device. A launch asks the device."""
        type = as_type(type)
        if not (type.is_float() and type.bits() == 64):
            return True
        if device is None or device is DeviceAPI.Default_GPU:
            devices = list(filter(self.has_feature, _FLOAT64_FEATURES))
        else:
            devices = [target_feature_for_device_api(device)]
        return self.features_all_of(
            _FLOAT64_FEATURES[each] for each in devices if each in _FLOAT64_FEATURES
        )


TargetLike: TypeAlias = Target | str | None


def _devices_of(target: Target) -> set[TargetFeature]:
    return set(filter(target.has_feature, _DEVICE_FEATURES.values()))


def _from_numbers(numbers: _Numbers) -> Target:
    target = Target.__new__(Target)
    target._assign(numbers)
    return target


def get_host_target() -> Target:
    """This machine, with every instruction set that its processor has."""
    return Target("host")


def get_target_from_environment() -> Target:
    """The target that `HL_TARGET` names, or the host."""
    return _from_numbers(_native._target_from_environment(False))


def get_jit_target_from_environment() -> Target:
    """The target that `HL_JIT_TARGET` names, or the host: the default of `realize`."""
    return _from_numbers(_native._target_from_environment(True))


def target_or_default(target: TargetLike) -> Target:
    """What is compiled for ahead of time: a copy of the target, or else HL_TARGET or the host."""
    if not isinstance(target, Target | str | None):
        raise TypeError(f"A target is an hl.Target or its string, not {target!r}.")
    is_default = target is None or target == Target()
    return get_target_from_environment() if is_default else Target(str(target))


def jit_target(name: str | None, fast_math: bool) -> Target:
    """What a Kernel runs on in this process: the named target, or HL_JIT_TARGET or the host."""
    target = get_jit_target_from_environment() if name is None else Target(name)
    return target.with_feature(TargetFeature.FastMath) if fast_math else target


def target_feature_for_device_api(device: DeviceAPI) -> TargetFeature:
    """The feature that enables a device, or `FeatureEnd` if none does."""
    return _DEVICE_FEATURES.get(device.name, TargetFeature.FeatureEnd)


def device_address(target: TargetLike) -> int:
    """The runtime's name for `hl.current_device(target)`."""
    resolved = jit_target(None if target is None else str(target), False)
    return _native.current_device(resolved.has_feature(TargetFeature.CUDA))


def _has_device(feature: TargetFeature) -> bool:
    try:
        return bool(_native.current_device(feature is TargetFeature.CUDA))
    except _native.DeviceError:
        return False


def host_supports_target_device(target: Target) -> bool:
    """Whether the target can run here as far as devices go: there is each kind that it names."""
    named = _devices_of(target)
    return named <= _OUR_DEVICES and all(map(_has_device, named))
