"""Random calls of every filter give SciPy's results: on the CPU, on a GPU, in chunks, and fused."""

import dask.array as da
import pytest
from random_calls import NAMES, Call

import halide_c as hl
import halide_c.ndimage as ndi


def seeds(quick, count):
    return [pytest.param(n, marks=[pytest.mark.slow] * (n >= quick)) for n in range(count)]


@pytest.mark.parametrize("seed", seeds(3, 25))
@pytest.mark.parametrize("name", NAMES)
def test_on_small_arrays(name, seed):
    call = Call(name, seed)
    call.check(call.outcome(ndi))


@pytest.mark.parametrize("seed", seeds(0, 5))
@pytest.mark.parametrize("name", NAMES)
def test_on_arrays_that_are_not_copied(name, seed):
    call = Call(name, 100 + seed, is_large=True)
    call.check(call.outcome(ndi))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["host-simulator", "host-opencl"])
@pytest.mark.parametrize("name", NAMES)
def test_on_a_gpu(name, target):
    call = Call(name, 200)
    with ndi.running_on(target):
        call.check(call.outcome(ndi))


@pytest.mark.filterwarnings("ignore:.*needed whole")
@pytest.mark.parametrize("seed", seeds(0, 3))
@pytest.mark.parametrize("name", NAMES)
def test_in_chunks(name, seed):
    call = Call(name, 300 + seed)
    chunks = [int(call.random.integers(n // 3 + 1, n + 1)) for n in call.input.shape]
    lazy = call.outcome(ndi, da.from_array(call.input, tuple(chunks)))
    assert isinstance(lazy, da.Array | type)
    call.check(lazy)


@pytest.mark.parametrize("seed", seeds(0, 3))
@pytest.mark.parametrize("name", NAMES)
def test_inside_a_decorated_function(name, seed):
    call, function = Call(name, 400 + seed), getattr(ndi, name)

    @hl.jit(min_bytes=0)
    def fused(input, **named):
        return function(input.copy(), **named).copy()

    call.check(call.outcome(type("Library", (), {name: fused})))
