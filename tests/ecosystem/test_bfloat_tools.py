"""The tools around a Kernel take bfloat16 for the numbers that it holds, and not for its bits."""

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_matches, assert_same

BFLOAT = hl.BFloat(16)
x = hl.Var("x")


def bfloats(*numbers):
    return (np.float32(numbers).view("u4") >> 16).astype("u2").view([("bfloat16", "u2")])


def scaling():
    image, gain, f = hl.ImageParam(BFLOAT, 1, "image"), hl.Param(BFLOAT, "gain", 1.5), hl.Func()
    f[x] = image[x] * gain
    return f, [image, gain]


def test_displays():
    assert "black is -1 and white is 2" in hl.Buffer(bfloats(-1, 2))._repr_html_()
    assert "holding -1.0" in hl.Buffer(bfloats(-1))._repr_html_()
    assert ">1.5<" in hl.jit(*scaling())._repr_html_()


def test_comparisons():
    assert hl.Buffer(bfloats(0.0, -0.0)).all_equal(0)
    assert_same(bfloats(1.5, np.nan), [1.5, -np.nan])
    with pytest.raises(
        AssertionError, match=r"off by 2 ulps, is at \[0\]: got -1.0, expected -1.01"
    ):
        assert_same(bfloats(-1), bfloats(-1 - 2**-6))


def test_trials_and_tuning():
    kernel = hl.jit(*scaling())
    assert_matches(kernel, lambda image, gain: image, gain=1, sizes=[[40]])
    assert_same(kernel.tune(bfloats(2, -4), seconds=0.5)(bfloats(2, -4)), [3, -6])


def test_the_default_in_a_compiled_functions_metadata(tmp_path):
    f, inputs = scaling()
    f.compile_to_c(tmp_path / "f.c", inputs, "f")
    assert f"{{{bfloats(1.5).view('u2')[0]}U}}" in (tmp_path / "f.c").read_text()
