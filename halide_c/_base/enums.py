"""The enumerations. Their members have Halide's numbers, which the C code shares."""

from enum import Enum

__all__ = [
    "DeviceAPI",
    "LinkageType",
    "LoopAlignStrategy",
    "MemoryType",
    "OutputFileType",
    "Partition",
    "PrefetchBoundStrategy",
    "StmtOutputFormat",
    "TailStrategy",
    "TypeCode",
]


class Choice(Enum):
    """An enumeration whose members convert to their numbers."""

    _value_: int

    def __index__(self) -> int:
        return self._value_


class NumberedChoice(Choice):
    """One whose members also equal their numbers, as those of Halide's unscoped enums do."""

    def __eq__(self, other: object) -> bool:
        return self._value_ == other if isinstance(other, int) else self is other

    def __hash__(self) -> int:
        return self._value_


class TypeCode(NumberedChoice):
    """The kind of a Type. Bool is the one-bit UInt."""

    Int = 0
    UInt = 1
    Float = 2
    Handle = 3
    BFloat = 4


class TailStrategy(Choice):
    """What a split does when its factor does not divide the loop's extent.

    - `RoundUp` computes up to a multiple of the factor, so it needs larger buffers.
    - `GuardWithIf` and `Predicate` skip the excess points.
    - `PredicateLoads` and `PredicateStores` skip only the excess loads, or only the stores.
    - `ShiftInwards` moves the last tile back and recomputes some points. An update cannot.
    - `ShiftInwardsAndBlend` and `RoundUpAndBlend` leave the excess points with their old values.
    - `Auto` chooses one that works for the sizes of each call.
    """

    RoundUp = 0
    GuardWithIf = 1
    Predicate = 2
    PredicateLoads = 3
    PredicateStores = 4
    ShiftInwards = 5
    ShiftInwardsAndBlend = 6
    RoundUpAndBlend = 7
    Auto = 8


class MemoryType(Choice):
    """Where `Func.store_in` keeps a Func's values. `GPUShared` is a work-group's local memory."""

    Auto = 0
    Heap = 1
    Stack = 2
    Register = 3
    GPUShared = 4
    GPUTexture = 5
    LockedCache = 6
    VTCM = 7


class Partition(Choice):
    """Whether a loop is cut into borders and an interior that is free of boundary conditions."""

    Auto = 0
    Never = 1
    Always = 2


class LoopAlignStrategy(Choice):
    """How `compute_with` lines up two loops of different bounds."""

    AlignStart = 0
    AlignEnd = 1
    NoAlign = 2
    Auto = 3


class PrefetchBoundStrategy(Choice):
    """What `prefetch` does about addresses outside the buffer."""

    Clamp = 0
    GuardWithIf = 1
    NonFaulting = 2


class StmtOutputFormat(NumberedChoice):
    """How `compile_to_lowered_stmt` writes its file."""

    Text = 0
    HTML = 1


class DeviceAPI(Choice):
    """A kind of device."""

    vars()["None"] = 0
    Host = 1
    Default_GPU = 2
    CUDA = 3
    OpenCL = 4
    Metal = 5
    Hexagon = 6
    Vulkan = 9


class OutputFileType(Choice):
    """The kinds of file that `compile_to` and `Module.compile` write."""

    assembly = 0
    bitcode = 1
    c_header = 2
    c_source = 3
    compiler_log = 4
    cpp_stub = 5
    featurization = 6
    function_info_header = 7
    hlpipe = 8
    llvm_assembly = 9
    object = 10
    python_extension = 11
    pytorch_wrapper = 12
    registration = 13
    schedule = 14
    static_library = 15
    stmt = 16
    conceptual_stmt = 17
    stmt_html = 18
    conceptual_stmt_html = 19
    device_code = 20


class LinkageType(Choice):
    """Which of `name`, `name_argv` and `name_metadata` a compiled function exports."""

    External = 0
    ExternalPlusMetadata = 1
    ExternalPlusArgv = 2
    Internal = 3

    @property
    def _has_argv(self) -> bool:
        return self in (LinkageType.ExternalPlusArgv, LinkageType.ExternalPlusMetadata)
