"""Runs a pipeline with instructions that this machine lacks: AVX-512 on Bochs, NEON on qemu.

The target "host" stands for portable C, which runs natively, with clang's checks for undefined
behaviour.

Bochs emulates a whole PC, and so needs the firmware and the system calls that are beside this file.
It has faults of its own: `vpsravq` by exactly 64 does not shift, and two functions below name more.
"""

import functools
import os
import platform
import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

import halide_c as hl

TARGETS = AVX512, NEON = "x86-64-linux-avx512_zen4", "arm-64-linux-arm_dot_prod"

_HERE = Path(__file__).parent
_PROGRAM, _SECTOR = 0x400000, 512  # As in memory_map.h.
_CYLINDERS = 16 * 63 * _SECTOR * 128  # Bochs infers a disk's shape only from whole ones.
_MOST_DIMENSIONS, _SMALL_STRIDE, _SECONDS = 16, 4, 300
_BOCHS_SETTINGS = """
cpu: model=tigerlake, reset_on_triple_fault=0
megs: 256
romimage: file=../rom
vgaromimage: file=../rom
ata0-master: type=disk, path=disk, mode=flat
port_e9_hack: enabled=1
display_library: term
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
"""


class EmulationError(Exception):
    """The program crashed, was refused, or gave two different answers."""


def _run(*command: object, **options: Any) -> bytes:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, check=False, timeout=_SECONDS, **options)
    if done.returncode and b"<end>" not in done.stdout:
        raise EmulationError(f"{words[0]} failed. {done.stderr[-3000:].decode(errors='replace')}")
    return bytes(done.stdout)


def _is_arm(target: str) -> bool:
    return hl.Target(target).arch is hl.TargetArch.ARM


def _compiler(is_arm: bool) -> str:
    return f"{'aarch64' if is_arm else 'x86_64'}-linux-gnu-gcc"


@functools.cache
def _workshop(is_arm: bool) -> tempfile.TemporaryDirectory[str]:
    """A folder with all that every program for an architecture shares."""
    workshop = tempfile.TemporaryDirectory()
    folder = Path(workshop.name)
    build = functools.partial(_run, _compiler(is_arm), "-O1", cwd=folder)
    build("-c", _HERE / "call.c", f"-I{_HERE.parents[1] / 'csrc'}")
    hl.compile_standalone_runtime(folder / "runtime.o", NEON if is_arm else AVX512)
    if not is_arm:
        build("-c", _HERE / "monitor.c", "-mgeneral-regs-only", "-fno-stack-protector", "-fno-pie")
        flat = "-Wl,--oformat=binary,-Ttext=0,-e0,--build-id=none"
        build(_HERE / "reset.S", "-static", "-nostdlib", flat, "-o", "rom")
    return workshop


def _loaded(program: bytes) -> bytearray:
    """The memory of a static ELF executable, from its first address."""
    (table,), (count,) = struct.unpack_from("Q", program, 32), struct.unpack_from("H", program, 56)
    memory = bytearray()
    for i in range(count):
        kind, offset, address, size, room = struct.unpack_from("I4xQQ8xQQ", program, table + 56 * i)
        if kind == 1:
            memory += bytes(address - _PROGRAM - len(memory))
            memory += program[offset : offset + size].ljust(room, b"\0")
    return memory


@functools.cache
def has_exact_conversions() -> bool:
    """Before version 3, Bochs is wrong about float16's ties, and about 2**63 as a uint64."""
    said = subprocess.run(["bochs", "--help"], capture_output=True, text=True, check=False)
    return "Emulator 2." not in said.stdout + said.stderr


def _through_a_low_register(gather: re.Match[str]) -> str:
    before, size, index, after = gather.groups()
    spare = 1 if re.search(r"mm0\b", gather[0]) else 0
    return (
        f"vmovups %zmm{spare}, spill(%rip); vmovaps %zmm{index}, %zmm{spare}; "
        f"{before}%{size}mm{spare}{after}; vmovups spill(%rip), %zmm{spare}"
    )


def _mended(assembly: str) -> str:
    """Bochs clears a 16-bit mask that is shifted by 15, doubles a short offset in `vpinsrb`, and
    cannot decode a gather or a scatter whose indices are in the upper 16 registers."""
    assembly = assembly.replace("vpinsrb", "{disp32} vpinsrb")
    assembly = re.sub(
        r"(kshift[lr]w)\t\$15, (%k\d), (%k\d)", r"\1 $14, \2, \3; \1 $1, \3, \3", assembly
    )
    high = r"(vp?(?:gather|scatter).*\([^,)]*,)%([xyz])mm(1[6-9]|[23]\d)([^#\n]*)"
    return re.sub(high, _through_a_low_register, assembly) + ".lcomm spill, 64\n"


def _on_bochs(folder: Path, given: bytes) -> bytes:
    program = _loaded((folder / "a.out").read_bytes())
    end = _PROGRAM + len(program)
    with (folder / "disk").open("wb") as disk:
        disk.write(struct.pack("QQ", end, end + len(given)).ljust(_SECTOR) + program + given)
        disk.truncate(_CYLINDERS)
    (folder / "bochsrc").write_text(_BOCHS_SETTINGS)
    return _run(
        "bochs",
        "-q",
        "-f",
        "bochsrc",
        input=b"continue\nquit\n",
        cwd=folder,
        env={**os.environ, "TERM": "dumb"},
    )


def _on_qemu(folder: Path, given: bytes) -> bytes:
    return _run("qemu-aarch64", folder / "a.out", input=given)


def _memory_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """All the bytes from its lowest element to its highest."""
    if not array.size:
        return np.empty(0, np.uint8)
    low, high = byte_bounds(array)
    corner = array[(*(slice(-1, None) if step < 0 else slice(1) for step in array.strides), ...)]
    return as_strided(corner.reshape(1).view(np.uint8), (high - low,), (1,))


def _described(value: Any, *, is_output: bool) -> bytes:
    """As call.c reads an argument."""
    if not isinstance(value, hl.Buffer):
        fields, shape, contents = [0, 0, 0, 0, -1], [], value.tobytes()
    else:
        array, axes = np.asarray(value), [value.dim(d) for d in range(value.dimensions())]
        memory, element = _memory_of(array), value.type()
        first = array.ctypes.data - memory.ctypes.data if array.size else 0
        fields = [first, is_output, int(element.code()), element.bits(), len(axes)]
        shape, contents = [(a.min(), a.extent(), a.stride(), 0) for a in axes], memory.tobytes()
    padded = shape + [(0, 0, 0, 0)] * (_MOST_DIMENSIONS - len(shape))
    return bytes(
        np.array([len(contents), *fields, *np.ravel(padded)], np.int32).tobytes() + contents
    )


def _constrain_strides(parameter: Any, value: Any) -> None:
    """The JIT compiles for small strides, which is what makes shuffles of them."""
    for d in range(value.dimensions() if isinstance(value, hl.Buffer) else 0):
        stride = value.dim(d).stride()
        parameter.dim(d).set_stride(stride if abs(stride) <= _SMALL_STRIDE else hl.Expr())


def _emulated(code: Path, given: bytes, is_arm: bool) -> bytes:
    if not is_arm:
        code.write_text(_mended(code.read_text()))
    with tempfile.TemporaryDirectory(dir=_workshop(is_arm).name) as name:
        folder = Path(name)
        objects = [code, *sorted(folder.parent.glob("*.o")), *["-eboot"] * (not is_arm)]
        _run(_compiler(is_arm), "-static", *objects, "-lm", cwd=folder)
        return (_on_qemu if is_arm else _on_bochs)(folder, given)


def _sanitized(code: Path, given: bytes) -> bytes:
    shared = Path(_workshop(platform.machine() == "aarch64").name)
    flags = ["-O2", "-w", "-fsanitize=undefined", "-fsanitize-trap=undefined", "-pthread", "-lm"]
    with tempfile.TemporaryDirectory() as folder:
        _run("clang", code, shared / "call.o", shared / "runtime.o", *flags, cwd=folder)
        return _run(Path(folder, "a.out"), input=given)


def _call(code: Path, inputs: Sequence[Any], outputs: Sequence[hl.Buffer], target: str) -> None:
    """Fills the outputs by calling `f`, which is in an object for qemu, assembly for Bochs, or C.

    Inputs are Buffers and NumPy scalars.
    """
    given = b"".join(_described(value, is_output=False) for value in inputs)
    given += b"".join(_described(value, is_output=True) for value in outputs)
    said = _sanitized(code, given) if target == "host" else _emulated(code, given, _is_arm(target))
    memories = [_memory_of(np.asarray(output)) for output in outputs]
    pattern = rb"<status 0>(.{%d})<status 0>\1<end>" % sum(map(len, memories))
    answers = re.search(pattern, said, re.DOTALL)
    if not answers:
        statuses = re.findall(rb"[ -~]*<status -?\d+>", said)
        raise EmulationError(f"The calls failed, or disagree. {statuses}")
    results = np.frombuffer(answers[1], np.uint8)
    for memory in memories:
        memory[:], results = results[: memory.size], results[memory.size :]


def run(
    pipeline: hl.Pipeline,
    inputs: Sequence[tuple[Any, Any]],
    outputs: Sequence[hl.Buffer],
    target: str,
) -> None:
    """Fills the outputs of a pipeline, whose parameters are paired with their values.

    It is left constrained to these strides.
    """
    planes = [plane for func in pipeline.outputs() for plane in func.output_buffers()]
    for parameter, value in [*inputs, *zip(planes, outputs, strict=True)]:
        _constrain_strides(parameter, value)
    suffix = ".c" if target == "host" else ".o" if _is_arm(target) else ".s"
    kinds = hl.OutputFileType
    kind = {".c": kinds.c_source, ".o": kinds.object, ".s": kinds.assembly}[suffix]
    with tempfile.NamedTemporaryFile(suffix=suffix) as file:
        code = Path(file.name)
        pipeline.compile_to({kind: code}, [each for each, _ in inputs], "f", f"{target}-no_runtime")
        _call(code, [value for _, value in inputs], outputs, target)
