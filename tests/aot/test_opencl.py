"""Functions that launch OpenCL kernels."""

import os
import sys

import numpy as np
import pytest
from aot.linking import WARNINGS, Library, noise, run

import halide_c as hl

Kind = hl.OutputFileType
x, y, xi, yi, lane = hl.vars("x y xi yi lane")


def on_the_gpu():
    image, limit = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Param(hl.Int(32), "limit")
    wide, pairs, last = hl.funcs("wide pairs last")
    wide[x, y] = hl.require(image[x, y] <= limit, hl.i32(image[x, y]), "Found", image[x, y])
    pairs[x, y] = wide[x, y] + wide[x, y + 1]
    last[x, y] = pairs[x, y] * 2
    pairs.compute_root().split(x, x, lane, 4).vectorize(lane).gpu_tile(x, y, xi, yi, 4, 4)
    wide.compute_at(pairs, x)
    return last, [image, limit]


@pytest.mark.parametrize("kind", ["object", pytest.param("c_source", marks=pytest.mark.slow)])
def test_kernels_run_and_report(tmp_path, kind):
    last, inputs = on_the_gpu()
    files = [tmp_path / {"object": "f.o", "c_source": "f.c"}[kind]]
    last.compile_to(
        {Kind[kind]: files[0], Kind.device_code: tmp_path / "f.cl"}, inputs, "f", "host-opencl"
    )
    assert "kernel void" in (tmp_path / "f.cl").read_text()
    if kind == "c_source":
        files.append(tmp_path / "runtime.c")
        hl.compile_standalone_runtime({Kind.c_source: files[1]}, "host-opencl")
    library = Library(*files, flags=WARNINGS, libraries=["-lm"])
    for pixels in (noise(17, 32), noise(6, 7)):
        result = np.zeros_like(pixels[1:], np.int32)
        assert library.call("f", pixels, 255, result) == 0, library.errors
        np.testing.assert_array_equal(result, 2 * (pixels[1:].astype(int) + pixels[:-1]))
    assert library.call("f", pixels, int(pixels.max()) - 1, result) == -27
    assert f"Found {pixels.max()}" in library.errors[-1]


WITHOUT_A_DEVICE = """
import numpy as np, sys
from aot.linking import Library, noise
library = Library(sys.argv[1])
print(library.call("f", noise(3, 4), 255, np.zeros((2, 4), np.int32)), library.errors)
"""


@pytest.mark.slow
def test_having_no_device_is_an_error(tmp_path):
    last, inputs = on_the_gpu()
    last.compile_to_object(tmp_path / "f.o", inputs, "f", "host-opencl")
    (tmp_path / "vendors").mkdir()
    settings = {"OCL_ICD_VENDORS": str(tmp_path / "vendors"), "PYTHONPATH": ":".join(sys.path)}
    said = run(sys.executable, "-c", WITHOUT_A_DEVICE, tmp_path / "f.o", env=os.environ | settings)
    assert said.startswith("-29 ")
    assert "OpenCL" in said


@pytest.mark.slow
def test_a_hardware_sampler_reads_its_texture(tmp_path):
    image, f = hl.ImageParam(hl.Float(32), 2), hl.Func()
    sampler = hl.Sampler(filtering="nearest", hardware=True)
    f[x, y] = hl.sample(image, sampler, (x + 0.5, y + 0.5))
    f.gpu_tile(x, y, xi, yi, 4, 4).compile_to_object(tmp_path / "f.o", [image], "f", "host-opencl")
    library, pixels = Library(tmp_path / "f.o"), noise(6, 9).astype(np.float32)
    result = np.zeros_like(pixels)
    assert library.call("f", pixels, result) == 0, library.errors
    np.testing.assert_array_equal(result, pixels)


def test_the_runtime_is_one_valid_c_file(tmp_path):
    hl.compile_standalone_runtime({Kind.c_source: tmp_path / "runtime.c"}, "host-opencl")
    run("cc", "-fsyntax-only", *WARNINGS, tmp_path / "runtime.c")
