"""Keeps the tests, and the processes that they start, out of the user's cache of compiled code."""

import os
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    folder = tempfile.TemporaryDirectory(prefix="halide_c-cache-")
    config.add_cleanup(folder.cleanup)
    os.environ["HALIDE_C_CACHE"] = folder.name
