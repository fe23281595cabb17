"""Test programs in C, which are linked with the objects that the extension was made from."""

import filecmp
import shlex
import subprocess
from pathlib import Path

from halide_c import _native

ROOT = Path(__file__).parents[1]


def link_command():
    """The words of the command that linked the extension, as setup.py recorded them."""
    built = ROOT.glob("build/*/_native.so")
    library = next(path for path in built if filecmp.cmp(path, _native.__file__))
    return shlex.split(library.with_suffix(".command").read_text())


def build_program(source, folder):
    """Compiles `source` into `folder`. It has the extension's sanitizers, and may not use LLVM."""
    words, program, archive = link_command(), folder / source.stem, folder / "csrc.a"
    objects = [ROOT / word for word in words if "/csrc/" in word]
    subprocess.run(["ar", "qcsT", archive, *objects], check=True)
    flags = ["-std=gnu11", "-O1", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'csrc'}"]
    flags += [word for word in words if word.startswith(("-fsanitize", "--coverage"))]
    subprocess.run(["cc", *flags, source, archive, "-lm", "-pthread", "-o", program], check=True)
    return program
