"""Builds the extension: finds LLVM, compiles what is out of date in parallel, and links.

`pip install .` links LLVM statically. `make dev` passes `--quick`, which trades the speed and the
independence of the result for the speed of the build.
"""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import numpy as np
from setuptools import Command, Extension, setup
from setuptools.command.build_ext import build_ext

LLVM_VERSIONS = range(14, 23)
LLVM_COMPONENTS = ["orcjit", "passes", "bitwriter", "x86codegen", "aarch64codegen", "nvptxcodegen"]
# What those components may need of the system. Naming each by its soname spares the user the
# development packages, which LLVM's own do not bring in.
LLVM_SYSTEM_LIBRARIES = {"z": "libz.so.1", "zstd": "libzstd.so.1", "tinfo": "libtinfo.so.6"}

SOURCES = sorted([*Path("csrc").rglob("*.c"), *Path("pyext").glob("*.c")])
VERSION_SOURCE = Path("csrc/driver/version.c")
EXPORTS = Path("pyext/exports.map")

# What code that is compiled ahead of time links with, and the files that go with it.
RUNTIME_FOLDERS = [
    Path("csrc", name) for name in ("runtime", "standalone", "device", "device/opencl")
]
RUNTIMES = {
    "runtime-opencl": [
        *(Path("csrc/os", name) for name in ("libraries.c", "limits.c", "mapping.c", "threads.c")),
        *(path for path in SOURCES if path.parent in RUNTIME_FOLDERS),
    ]
}
RUNTIMES["runtime"] = [
    path
    for path in RUNTIMES["runtime-opencl"]
    if not re.search("device|opencl|libraries", str(path))
]
SHIPPED_SOURCES = [
    Path("csrc/standalone/abi.h"),
    Path("csrc/standalone/prelude.h"),
    Path("pyext/template/extension.c"),
]
SHIPPED = Path("halide_c/_aot/shipped")

# Contraction would fuse multiplies and adds, and the reference evaluator must round each.
C_FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-ffp-contract=off", "-fvisibility=hidden", "-Icsrc"]
C_FLAGS += ["-Werror=implicit-function-declaration"]
PYTHON_MACROS = ["-DPy_LIMITED_API=0x030B0000", "-DNPY_TARGET_VERSION=NPY_1_23_API_VERSION"]


def c_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "cc"))


def ask(llvm_config: str, *questions: str) -> list[str]:
    return shlex.split(subprocess.check_output([llvm_config, *questions], text=True))


def llvm_version(llvm_config: str) -> int:
    return int(ask(llvm_config, "--version")[0].split(".")[0])


def is_usable(llvm_config: str) -> bool:
    """A distribution may install llvm-config without the headers and libraries that it names."""
    return (
        shutil.which(llvm_config) is not None
        and llvm_version(llvm_config) in LLVM_VERSIONS
        and Path(ask(llvm_config, "--includedir")[0], "llvm-c/LLJIT.h").exists()
    )


def find_llvm_config() -> str:
    """LLVM_CONFIG if it is set, else the newest that is installed."""
    chosen = os.environ.get("LLVM_CONFIG")
    names = [chosen] if chosen else ["llvm-config", *(f"llvm-config-{n}" for n in LLVM_VERSIONS)]
    usable = [name for name in names if is_usable(name)]
    if not usable:
        problem = f"LLVM_CONFIG={chosen} is not one of those" if chosen else "None was found"
        sys.exit(
            f"halide_c needs LLVM {LLVM_VERSIONS[0]} to {LLVM_VERSIONS[-1]}, with its headers. "
            f"{problem}.\nOn Debian or Ubuntu, run:\n\n    sudo apt-get install llvm-dev\n\n"
            "or set LLVM_CONFIG to the path of an llvm-config."
        )
    return max(usable, key=llvm_version)


def source_flags(llvm_config: str) -> list[str]:
    # NumPy's come first, because Debian's Python headers carry an older copy of them.
    folders = [np.get_include(), sysconfig.get_path("include"), *ask(llvm_config, "--includedir")]
    return [*C_FLAGS, *PYTHON_MACROS, *(f"-isystem{Path(folder).resolve()}" for folder in folders)]


def static_llvm_flags(llvm_config: str) -> list[str]:
    needed = " ".join(ask(llvm_config, "--link-static", "--system-libs"))
    system = [f"-l:{soname}" for name, soname in LLVM_SYSTEM_LIBRARIES.items() if name in needed]
    return [
        *ask(llvm_config, "--link-static", "--libs", *LLVM_COMPONENTS),
        "-Wl,--gc-sections,--exclude-libs,ALL,--as-needed",
        *(shlex.split(os.environ.get("LLVM_LIBS", "")) or ["-lstdc++", *system]),
    ]


def shared_llvm_flags(llvm_config: str) -> list[str]:
    folder = ask(llvm_config, "--libdir")[0]
    return [*ask(llvm_config, "--link-shared", "--libs"), f"-Wl,-rpath,{folder}"]


def build_id() -> str:
    """A hash of the compiler's source, which keeps one build from using another's cached code."""
    digest = hashlib.sha256()
    for path in sorted(Path("csrc").rglob("*")):
        if path.is_file():
            digest.update(bytes(path) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:32]


def make(target: Path, command: list[str], inputs: list[Path]) -> bool:
    """Runs `command` unless it has already made `target` from these inputs. False if it fails."""
    record = target.with_suffix(".command")
    if target.exists() and record.exists() and record.read_text() == shlex.join(command):
        made = record.stat().st_mtime_ns
        if all(path.exists() and path.stat().st_mtime_ns < made for path in inputs):
            return True
    target.parent.mkdir(parents=True, exist_ok=True)
    # Written first, so that an input which is edited while the command runs counts as newer.
    target.unlink(missing_ok=True)
    record.write_text(shlex.join(command))
    return subprocess.run([*command, "-o", target], check=False).returncode == 0


def included_by(object_file: Path) -> list[Path]:
    """The files that the compiler read when it last made this object."""
    rule = object_file.with_suffix(".d")
    words = rule.read_text().split()[1:] if rule.exists() else []
    return [Path(word) for word in words if word != "\\"]


def for_each(sources: list[Path], succeeds: Callable[[Path], bool], complaint: str) -> None:
    """Works on all cores, and exits if any source failed."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = dict(zip(sources, pool.map(succeeds, sources), strict=True))
    if failed := [str(source) for source in sources if not results[source]]:
        sys.exit(f"{complaint} {', '.join(failed)}.")


def with_headers(path: Path, seen: set[Path]) -> str:
    """A file's text, with our own headers pasted in where they are first included."""

    def paste(include: re.Match[str]) -> str:
        header = Path("csrc", include[1])
        return "" if header in seen else with_headers(header, seen)

    seen.add(path)
    text = re.sub(r"#pragma once\n|#define _GNU_SOURCE\n", "", path.read_text())
    return re.sub(r'#include "(.*)".*\n', paste, text)


def runtime_source(sources: list[Path]) -> str:
    """The runtime as one file. A static name that an earlier file has used gains a suffix."""
    parts, seen, taken = ["#define _GNU_SOURCE"], set(), set()
    for path in sources:
        text = with_headers(path, seen)
        names = set(re.findall(r"^(?:\S+ )?static [^(=]*?(\w+)[(;]", path.read_text(), re.M))
        for name in sorted(names & taken):
            text = re.sub(rf"\b{name}\b", f"{name}_in_{path.parent.name}_{path.stem}", text)
        parts.append(text)
        taken |= names
    return "\n".join(parts)


def ship_runtime(destination: Path, machine: str, compiler: list[str]) -> None:
    """Builds each runtime as one object, with whatever it needs of the compiler's own library."""
    objects = {
        source: Path("build", machine, source.with_suffix(".o"))
        for source in RUNTIMES["runtime-opencl"]
    }
    command = [*compiler, *C_FLAGS, "-O2", "-fPIC", "-fno-asynchronous-unwind-tables", "-MMD", "-c"]

    def compile_one(source: Path) -> bool:
        return make(
            objects[source], [*command, str(source)], [source, *included_by(objects[source])]
        )

    for_each(list(objects), compile_one, f"For {machine}, could not compile")
    for name, sources in RUNTIMES.items():
        whole, parts = (
            Path("build", machine, f"{name}-{machine}.o"),
            [*map(objects.__getitem__, sources)],
        )
        if not make(whole, [*compiler, "-r", "-nostdlib", *map(str, parts), "-lgcc"], parts):
            sys.exit(f"Could not link the runtime for {machine}.")
        shutil.copy(whole, destination)


def ship_runtimes(destination: Path) -> None:
    """For the extension's machine, for the other if its compiler is here, and as source."""
    destination.mkdir(parents=True, exist_ok=True)
    for path in SHIPPED_SOURCES:
        shutil.copy(path, destination)
    for name, sources in RUNTIMES.items():
        (destination / f"{name}.c").write_text(runtime_source(sources))
    triple = subprocess.check_output([*c_compiler(), "-dumpmachine"], text=True)
    for machine in ("x86_64", "aarch64"):
        if triple.startswith(machine):
            ship_runtime(destination, machine, c_compiler())
        elif shutil.which(f"{machine}-linux-gnu-gcc"):
            ship_runtime(destination, machine, [f"{machine}-linux-gnu-gcc"])


class BuildExtension(build_ext):
    user_options: ClassVar = [
        *build_ext.user_options,
        ("quick", None, "optimize little, keep debugging information and link LLVM shared"),
        ("sanitize", None, "build with AddressSanitizer and UndefinedBehaviorSanitizer"),
    ]
    boolean_options: ClassVar = [*build_ext.boolean_options, "quick", "sanitize"]

    def initialize_options(self) -> None:
        super().initialize_options()
        self.quick = False
        self.sanitize = False

    def build_extension(self, ext: Extension) -> None:
        llvm_config = find_llvm_config()
        flavour = ("quick" if self.quick else "release") + ("-sanitized" if self.sanitize else "")
        folder = Path("build", flavour)
        compiler = [*c_compiler(), "-fPIC", "-pthread"]
        if self.sanitize:
            compiler += ["-fsanitize=address,undefined", "-fno-omit-frame-pointer"]
        objects = self.compile_sources(compiler, llvm_config, folder)

        library = folder / "_native.so"
        llvm_flags = shared_llvm_flags if self.quick else static_llvm_flags
        link = [*compiler, "-shared", *map(str, objects), f"-Wl,--version-script={EXPORTS}"]
        link += [f"-L{ask(llvm_config, '--libdir')[0]}", *llvm_flags(llvm_config)]
        link += ["-lm", "-ldl"]
        link += shlex.split(os.environ.get("LDFLAGS", ""))
        if not make(library, link, [*objects, EXPORTS]):
            sys.exit("Could not link the extension.")
        destination = Path(self.get_ext_fullpath(ext.name))
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.unlink(missing_ok=True)  # A running process may have the old one mapped.
        shutil.copy(library, destination)
        ship_runtimes(Path(self.build_lib, SHIPPED))

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        shutil.copytree(Path(self.build_lib, SHIPPED), SHIPPED, dirs_exist_ok=True)

    def compile_sources(self, compiler: list[str], llvm_config: str, folder: Path) -> list[Path]:
        command = [*compiler, *source_flags(llvm_config), "-MMD", "-c"]
        # With the folder's name left out of the objects, ccache shares them between checkouts.
        command += ["-O1", "-g", f"-fdebug-prefix-map={Path.cwd()}=."] if self.quick else ["-O2"]
        command += ["-Werror"] if os.environ.get("CI") else []
        command += shlex.split(os.environ.get("CFLAGS", ""))
        if self.quick and shutil.which("ccache"):
            command.insert(0, "ccache")
        objects = {source: folder / source.with_suffix(".o") for source in SOURCES}

        def compile_one(source: Path) -> bool:
            macros = [f'-DHALIDE_C_BUILD_ID="{build_id()}"'] if source == VERSION_SOURCE else []
            inputs = [source, *included_by(objects[source])]
            return make(objects[source], [*command, *macros, str(source)], inputs)

        for_each(SOURCES, compile_one, "Could not compile")
        return list(objects.values())


class Tidy(Command):
    description = "run clang-tidy on all the C code, with the flags that it is built with"
    user_options: ClassVar = [
        (
            "analyze",
            None,
            "also follow paths through each function, which takes four times as long",
        ),
        ("folders=", None, "only these, with commas between them"),
    ]
    boolean_options: ClassVar = ["analyze"]

    def initialize_options(self) -> None:
        self.analyze = False
        self.folders = "csrc,pyext,tests,fuzz"

    def finalize_options(self) -> None:
        pass

    def run(self) -> None:
        flags = [*source_flags(find_llvm_config()), '-DHALIDE_C_BUILD_ID=""']
        checks = [] if self.analyze else ["--checks=-clang-analyzer-*"]
        sources = [path for name in self.folders.split(",") for path in Path(name).rglob("*.c")]
        sources = [path for path in sources if path not in SHIPPED_SOURCES]

        def tidy_one(source: Path) -> bool:
            command = ["clang-tidy", "--quiet", *checks, source, "--", *flags]
            return subprocess.run(command, check=False).returncode == 0

        for_each(sources, tidy_one, "clang-tidy objects to")


if sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit(
        "halide_c does not run on a free-threaded Python: it uses the stable ABI, which this Python"
        " lacks, and relies on the GIL to guard its objects.\nUse an ordinary Python 3.11 or newer."
        " Pipelines release the GIL and run on all cores there."
    )

setup(
    ext_modules=[Extension("halide_c._native", list(map(str, SOURCES)), py_limited_api=True)],
    cmdclass={"build_ext": BuildExtension, "tidy": Tidy},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
