"""Targets for the GPU tests. A missing OpenCL device is a failure, not a reason to skip."""

import pytest

import halide_c as hl
from halide_c import _native


@pytest.fixture(autouse=True)
def no_binaries(monkeypatch):
    """PoCL compiles a kernel a second time to make a binary of it."""
    monkeypatch.setenv("HALIDE_C_CACHE", "off")


@pytest.fixture(
    params=["host-simulator", "host-cuda", pytest.param("host-opencl", marks=pytest.mark.slow)]
)
def target(request):
    """The simulator and CUDA; and in the full run OpenCL, for which each build takes a second."""
    return request.param


@pytest.fixture(params=["host-simulator", "host-cuda", "host-opencl"])
def either_target(request):
    return request.param


@pytest.fixture
def device():
    yield hl.current_device()
    hl.set_device(None)


@pytest.fixture
def discrete(device):
    """The device, which copies even if it shares the host's memory."""
    _native.force_copies(device._address, True)
    yield device
    _native.force_copies(device._address, False)
