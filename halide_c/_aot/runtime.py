"""The runtime that compiled functions link with. setup.py builds it, and it ships as files."""

from __future__ import annotations

from pathlib import Path

from .._native import HalideError
from .._target import Target
from .._target_enums import TargetArch
from .elf import merged

_FOLDER = Path(__file__).parent / "shipped"
_OBJECTS = {TargetArch.X86: "x86_64.o", TargetArch.ARM: "aarch64.o"}


def shipped_text(name: str) -> str:
    """One of the C files."""
    return (_FOLDER / name).read_text(encoding="utf-8")


def with_runtime(target: Target, *objects: bytes) -> bytes:
    """One object with these and the runtime. Its symbols are weak, so that copies are harmless."""
    if not target.supported() or target.arch not in _OBJECTS:
        raise HalideError(f"There is no runtime for {target}: only for x86-64 and AArch64 Linux.")
    path = _FOLDER / _OBJECTS[target.arch]
    if not path.exists():
        raise HalideError(
            f"halide_c has no runtime for {target}, because {path.stem}-linux-gnu-gcc was not "
            "there when it was built. Install that and build it again. Or else add no_runtime to "
            "the target, and compile the runtime's C source, which "
            "hl.compile_standalone_runtime({hl.OutputFileType.c_source: path}, target) writes."
        )
    return merged(objects, weak=path.read_bytes())
