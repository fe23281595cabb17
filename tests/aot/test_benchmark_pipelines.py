"""The benchmarks' pipelines give the JIT's bits when they are compiled ahead of time."""

import numpy as np
import pytest
from aot.linking import Library

import halide_c as hl
from benchmarks import pipelines


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["object", "c_source"])
@pytest.mark.parametrize("name", pipelines.NAMES)
def test_the_bits_are_the_jits(tmp_path, name, kind):
    benchmark = pipelines.load(name)
    parameters, output = benchmark.define(hl, hl.get_host_target())
    path = tmp_path / {"object": "f.o", "c_source": "f.c"}[kind]
    output.compile_to({hl.OutputFileType[kind]: path}, parameters, "f")
    hl.compile_standalone_runtime(tmp_path / "runtime.o", "host")
    inputs, expected = benchmark.make_arrays(*benchmark.small_size)
    output.compile_to_callable(parameters)(*inputs, expected)
    values = [
        np.dtype(str(parameter.type())).type(value) if isinstance(parameter, hl.Param) else value
        for parameter, value in zip(parameters, inputs, strict=True)
    ]
    library, result = Library(path, tmp_path / "runtime.o"), np.zeros_like(expected)
    assert library.call("f", *values, result) == 0, library.errors
    np.testing.assert_array_equal(result, expected)
