"""`python -m halide_c`: what is installed and what it can run on, as a bug report needs them."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
from pathlib import Path

import numpy as np

from . import __version__, _native
from ._base.target import get_host_target
from ._data.devices import devices


def _cache_state() -> str:
    folder = _native.cache_folder()
    if not folder:
        return "off"
    sizes = [path.stat().st_size for path in Path(folder).glob("?/*.halide_c")]
    return f"{folder}: {len(sizes):,} entries, {sum(sizes) / 2**20:.1f} MiB"


def _device_list() -> str:
    try:
        found = [f"{each.name} ({each.kind}, {each.platform} {each.driver})" for each in devices()]
    except _native.DeviceError as error:
        return f"none. {error}"
    return f"\n{'':10}".join(found) or "none"


def _version_of(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def _main() -> None:
    description = "Prints halide_c's versions, CPU features, devices and the state of its cache."
    argparse.ArgumentParser("python -m halide_c", description=description).parse_args()
    facts = {
        "halide_c": f"{__version__} in {Path(__file__).parent}",
        "LLVM": _native.llvm_version(),
        "Python": f"{platform.python_version()} on {platform.platform()}",
        "NumPy": np.__version__,
        "Extras": ", ".join(map(_version_of, ("dask", "imageio", "ipywidgets", "tifffile"))),
        "Host": get_host_target(),
        "Threads": _native.set_num_threads(0),
        "Devices": _device_list(),
        "Cache": _cache_state(),
    }
    for name, fact in facts.items():
        print(f"{name:10}{fact}")


if __name__ == "__main__":
    _main()
