"""The sampling benchmarks give NumPy's results at a small size."""

import numpy as np
import pytest

import halide_c as hl
from benchmarks.sampling import jobs
from benchmarks.sampling.__main__ import compiled, sampled


@pytest.mark.parametrize("job", jobs.jobs(byte_channels=3), ids=str)
def test_on_the_cpu(job):
    inputs = jobs.make_inputs(job, 203, 141)
    output = np.empty_like(inputs[0])
    compiled(hl, job, sampled, hl.get_host_target())(*jobs.as_halide_sees(job, [*inputs, output]))
    jobs.check(job, inputs, output, "halide_c")
    with pytest.raises(AssertionError, match="is wrong by"):
        jobs.check(job, inputs, np.roll(output, 1, axis=1), "a shifted copy")
