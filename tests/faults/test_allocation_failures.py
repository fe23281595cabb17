"""Whichever of our own allocations fails, a call gives the right result or a MemoryError."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from c_programs import ROOT, link_command

from halide_c import _native

HERE = Path(__file__).parent
ALLOCATORS = ["malloc", "calloc", "realloc", "aligned_alloc", "mmap"]


@pytest.fixture(scope="module")
def faulty_package(tmp_path_factory):
    """A folder with a copy of the package, in which our objects call failing_allocator.c."""
    folder = tmp_path_factory.mktemp("faulty")
    shutil.copytree(ROOT / "halide_c", folder / "halide_c", ignore=shutil.ignore_patterns("*.so"))
    words, ours = link_command(), folder / "ours.o"
    objects = [word for word in words if word.endswith(".o")]
    subprocess.run(["ld", "-r", *objects, "-o", ours], cwd=ROOT, check=True)
    renames = [f"--redefine-sym={name}=failing_{name}" for name in ALLOCATORS]
    subprocess.run(["objcopy", *renames, ours], check=True)
    exports = folder / "exports.map"
    exports.write_text("{ global: PyInit__native; allocations_left; local: *; };")
    compiler, *flags = (word for word in words if word not in objects and "-script" not in word)
    library = folder / "halide_c" / Path(_native.__file__).name
    inputs = [ours, HERE / "failing_allocator.c", f"-Wl,--version-script={exports}"]
    subprocess.run([compiler, *inputs, *flags, "-o", library], cwd=ROOT, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])
def test_each_allocation_fails_in_turn(faulty_package, target):
    run = subprocess.run(
        [sys.executable, HERE / "fail_each_allocation.py", target],
        env={**os.environ, "PYTHONPATH": str(faulty_package), "HALIDE_C_CACHE": "off"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 30
