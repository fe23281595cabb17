"""The sampling benchmarks give NumPy's results at a small size."""

import numpy as np
import pytest

import halide_c as hl
from benchmarks.sampling import gpu, jobs
from benchmarks.sampling.__main__ import compiled, sampled


@pytest.mark.parametrize("job", jobs.jobs(byte_channels=3), ids=str)
def test_on_the_cpu(job):
    inputs = jobs.make_inputs(job, 203, 141)
    output = np.empty_like(inputs[0])
    compiled(hl, job, sampled, hl.get_host_target())(*jobs.as_halide_sees(job, [*inputs, output]))
    check = jobs.checker(job, inputs)
    check(output, "halide_c")
    with pytest.raises(AssertionError, match="is wrong by"):
        check(np.roll(output, 1, axis=1), "a shifted copy")


@pytest.mark.parametrize("way", gpu.TOLERANCES)
@pytest.mark.parametrize("job", jobs.jobs(byte_channels=4), ids=str)
def test_in_the_simulator(job, way):
    inputs = jobs.make_inputs(job, 70, 35)
    output = np.empty_like(inputs[0])
    function = gpu.compiled(job, way, gpu.SHAPES[1], "host-simulator")
    function(*jobs.as_halide_sees(job, [*inputs, output]))
    jobs.checker(job, inputs)(output, way)
