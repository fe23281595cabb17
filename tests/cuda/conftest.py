import ctypes
import functools

import pytest
from array_libraries import library_named

from fuzz import stand_in_cuda


@pytest.fixture
def named(monkeypatch):
    return functools.partial(library_named, monkeypatch=monkeypatch)


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(request, named):
    return named(request.param)


@pytest.fixture(params=["torch", "cupy"])
def mutable(request, named):
    """A library that has views, writes and streams."""
    return named(request.param)


@pytest.fixture
def stand_in():
    library = stand_in_cuda.load_unless_real()
    if not library:
        pytest.skip("There is a real driver.")
    library.stand_in_calls.restype = ctypes.c_char_p
    library.stand_in_holdings.restype = ctypes.c_size_t
    library.stand_in_fail.restype = ctypes.c_bool
    return library


@pytest.fixture
def torch(named):
    named("torch")
    return pytest.importorskip("torch")
