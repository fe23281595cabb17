"""A stand-in for NVIDIA's driver, which interprets PTX: see stand_in.h."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent


def build(library: Path) -> Path:
    flags = [
        "-O2",
        "-shared",
        "-fPIC",
        "-Wl,-soname,libcuda.so.1",
        f"-I{FOLDER.parents[1] / 'csrc'}",
    ]
    subprocess.run(["cc", *flags, *FOLDER.glob("*.c"), "-lm", "-o", library], check=True)
    return library


@functools.cache
def load_unless_real() -> ctypes.CDLL | None:
    """Once it is loaded, whoever opens the driver by name gets it. None if there is a real one."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        with tempfile.TemporaryDirectory() as folder:
            return ctypes.CDLL(str(build(Path(folder, "libcuda.so.1"))))
    return None
