"""Each folder of C includes only those beneath it, and each library has its own users."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "os",
    "base",
    "runtime",
    "device",
    "standalone",
    "ir",
    "arith",
    "lang",
    "interp",
    "lower",
    "autosched",
    "llvm",
    "cpu",
    "c_text",
    "opencl",
    "driver",
    "aot",
]
ALLOWED = {folder: set(LAYERS[: i + 1]) for i, folder in enumerate(LAYERS)}
ALLOWED["runtime"] = {"os", "runtime"}  # Its source can ship by itself.
ALLOWED["device"] = {"os", "runtime", "device"}
ALLOWED["standalone"] = {"os", "runtime", "device", "standalone"}
ALLOWED["interp"] -= {"arith"}  # The oracle shares no analysis with what it checks.
ALLOWED["pyext"] = {"os", "base", "ir", "runtime", "lang", "driver", "aot"}
ALLOWED["c_text"] -= {"llvm", "cpu"}
ALLOWED["opencl"] -= {"llvm", "cpu"}
SYSTEM_HEADERS = ["sys", "dirent.h", "dlfcn.h", "fcntl.h", "semaphore.h", "signal.h"]
LIBRARY_USERS = {
    "Python.h": {"pyext"},
    "numpy": {"pyext"},
    "llvm-c": {"llvm", "cpu", "aot"},
    "CL": {"device"},
    "unistd.h": {"os", "pyext"},
    **{header: {"os"} for header in SYSTEM_HEADERS},
}
FOLDERS = [*sorted((ROOT / "csrc").iterdir()), ROOT / "pyext"]


def includes(folder):
    for path in sorted(folder.rglob("*.[ch]")):
        for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M):
            yield path.name, header.split("/")[0]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_folder_includes_only_what_it_may(folder):
    forbidden = {"..", *LAYERS} - ALLOWED[folder.name]
    forbidden |= {library for library, users in LIBRARY_USERS.items() if folder.name not in users}
    found = list(includes(folder))
    assert found
    assert [(file, header) for file, header in found if header in forbidden] == []
