"""A short form of `make test-load`."""

import pytest
import scripts


def test_threads_share_kernels_and_compile_new_ones(tmp_path):
    assert "32 threads did" in scripts.run("load.py", 3, 0, 0, HALIDE_C_CACHE=tmp_path)


@pytest.mark.measures_memory
def test_cycles_and_calls_leave_memory_flat():
    assert "Over 50000 calls" in scripts.run("load.py", 0, 600, 50_000, HALIDE_C_CACHE="off")
