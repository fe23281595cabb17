"""The benchmark's pipelines, with their full schedules, give NumPy's results at a small size."""

import numpy as np
import pytest

import halide_c as hl
from benchmarks import pipelines, report
from benchmarks.contenders import CONTENDERS


@pytest.mark.parametrize("contender", ["exact", "fast"])
@pytest.mark.parametrize("name", pipelines.NAMES)
def test_pipeline_matches_numpy(name, contender):
    benchmark = pipelines.load(name)
    inputs, output = benchmark.make_arrays(*benchmark.small_size)
    output[...] = 77
    CONTENDERS[contender].compile(benchmark.define)(*inputs, output)
    benchmark.check(output, benchmark.expected(*inputs), name)


@pytest.mark.slow
@pytest.mark.parametrize("name", pipelines.NAMES)
def test_gpu_schedule_matches_numpy(name):
    benchmark, target = pipelines.load(name), hl.Target("host-opencl")
    inputs, output = benchmark.make_arrays(256, 160)
    output[...] = 77
    parameters, result = benchmark.define(hl, target)
    result.compile_to_callable(parameters, target)(*inputs, output)
    benchmark.check(output, benchmark.expected(*inputs), name)


@pytest.mark.parametrize("wrong", [0.01, np.nan])
def test_one_wrong_point_fails_the_check(wrong):
    expected = np.zeros((2, 3), np.float32)
    actual = expected.copy()
    actual[1, 2] = wrong
    with pytest.raises(AssertionError, match=r"wrong at 1 of 6 points; at \(1, 2\)"):
        pipelines.load("harris").check(actual, expected, "harris")


def test_speeds_are_ratios_with_a_geometric_mean():
    times = {"a": {"halide": 0.008, "fast": 0.001}, "b": {"halide": 0.001, "fast": 0.002}}
    rows = report.run_table(1, times).splitlines()[4:]
    assert [row.split("|")[-2].strip() for row in rows] == ["8.00x", "0.50x", "2.00x"]
