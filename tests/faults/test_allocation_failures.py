"""Whichever of our own allocations fails, a call gives the right result or a MemoryError."""

import shutil
import subprocess
from pathlib import Path

import pytest
import scripts
from c_programs import ROOT, link_command

from halide_c import _native

ALLOCATORS = ["malloc", "calloc", "realloc", "aligned_alloc", "mmap"]


@pytest.fixture(scope="module")
def faulty_library(tmp_path_factory):
    """The extension in a copy of the package. Our objects in it call failing_allocator.c."""
    folder = tmp_path_factory.mktemp("faulty")
    shutil.copytree(ROOT / "halide_c", folder / "halide_c", ignore=shutil.ignore_patterns("*.so"))
    words, ours = link_command(), folder / "ours.o"
    objects = [word for word in words if word.endswith(".o")]
    subprocess.run(["ld", "-r", *objects, "-o", ours], cwd=ROOT, check=True)
    renames = [f"--redefine-sym={name}=failing_{name}" for name in ALLOCATORS]
    subprocess.run(["objcopy", *renames, ours], check=True)
    exports = folder / "exports.map"
    exports.write_text("{ global: PyInit__native; calls_left; local: *; };")
    compiler, *flags = (word for word in words if word not in objects and "-script" not in word)
    library = folder / "halide_c" / Path(_native.__file__).name
    inputs = [ours, scripts.HERE / "failing_allocator.c", f"-Wl,--version-script={exports}"]
    subprocess.run([compiler, *inputs, *flags, "-o", library], cwd=ROOT, check=True)
    return library


@pytest.mark.parametrize(
    "job",
    [
        "host",
        *(
            pytest.param(job, marks=pytest.mark.slow)
            for job in ("automatic", "reference", "simulator", "opencl", "runtime")
        ),
    ],
)
def test_each_allocation_fails_in_turn(faulty_library, job, tmp_path):
    cache = "off" if job in ("automatic", "runtime") else tmp_path
    variables = {"PYTHONPATH": faulty_library.parents[1], "HALIDE_C_CACHE": cache}
    assert int(scripts.run("fail_each_call.py", job, faulty_library, **variables)) > 30
