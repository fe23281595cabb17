"""The runtime that compiled functions link with. setup.py builds it, and it ships as files."""

from __future__ import annotations

from pathlib import Path

from .._base.target import Target
from .._base.target_enums import TargetArch, TargetFeature
from .._native import HalideError, join_objects

_FOLDER = Path(__file__).parent / "shipped"
_MACHINES = {TargetArch.X86: "x86_64", TargetArch.ARM: "aarch64"}


def shipped_text(name: str) -> str:
    """One of the C files."""
    return (_FOLDER / name).read_text(encoding="utf-8")


def _stem(target: Target) -> str:
    return "runtime-opencl" if target.has_feature(TargetFeature.OpenCL) else "runtime"


def runtime_source(target: Target) -> str:
    """The runtime as one file of C."""
    return shipped_text(f"{_stem(target)}.c")


def with_runtime(target: Target, *objects: bytes) -> bytes:
    """One object with these and the runtime. Its symbols are weak, so that copies are harmless."""
    if not target.supported() or target.arch not in _MACHINES:
        raise HalideError(f"There is no runtime for {target}: only for x86-64 and AArch64 Linux.")
    machine = _MACHINES[target.arch]
    path = _FOLDER / f"{_stem(target)}-{machine}.o"
    if not path.exists():
        raise HalideError(
            f"halide_c has no runtime for {target}, because {machine}-linux-gnu-gcc was not "
            "there when it was built. Install that and build it again. Or else add no_runtime to "
            "the target, and compile the runtime's C source, which "
            "hl.compile_standalone_runtime({hl.OutputFileType.c_source: path}, target) writes."
        )
    return join_objects(*objects, path.read_bytes())
