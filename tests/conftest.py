"""Keeps the tests out of the user's cache of compiled code, and finds those of CUDA a driver."""

import os
import tempfile

import pytest

from fuzz import stand_in_cuda


def pytest_configure(config: pytest.Config) -> None:
    folder = tempfile.TemporaryDirectory(prefix="halide_c-cache-")
    config.add_cleanup(folder.cleanup)
    os.environ["HALIDE_C_CACHE"] = folder.name
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Or JAX takes most of a shared GPU.


def pytest_runtest_setup(item: pytest.Item) -> None:
    if "cuda" in item.nodeid:
        stand_in_cuda.load_unless_real()
