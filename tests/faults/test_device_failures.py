"""Whichever OpenCL call fails, a job gives the right result or a DeviceError."""

import subprocess

import pytest
import scripts


@pytest.fixture(scope="module")
def faulty_loader(tmp_path_factory):
    """Its path, and the variables with which a process opens it in place of the real one."""
    folder = tmp_path_factory.mktemp("loader")
    path = scripts.build_library("failing_loader.c", folder / "libOpenCL.so.1")
    real = subprocess.check_output(["cc", "-print-file-name=libOpenCL.so.1"], text=True).strip()
    return path, {"LD_LIBRARY_PATH": folder, "REAL_LOADER": real}


def test_each_opencl_call_fails_in_turn(faulty_loader, tmp_path):
    path, variables = faulty_loader
    refusals = scripts.run(
        "fail_each_call.py", "opencl", path, HALIDE_C_CACHE=tmp_path, **variables
    )
    assert int(refusals) > 50


def test_later_processes_see_every_driver_though_the_loader_cuts_their_list(faulty_loader):
    drivers = "first.so:second.so:third.so"
    printed = scripts.run(
        "upsets.py", "list_drivers", OCL_ICD_FILENAMES=drivers, **faulty_loader[1]
    )
    assert printed == drivers
