"""Extern stages whose C functions are linked with the compiled pipeline."""

import numpy as np
import pytest
from aot.linking import Library, buffer_of

import halide_c as hl

x = hl.Var("x")

# Adds neighbours `gap` apart. It fails with code 7 for a negative scale.
STAGE = r"""
#include "f.h"
int spread(int8_t gap, float scale, halide_buffer_t *in, halide_buffer_t *out) {
    if (!in->host) {
        in->dim[0].min = out->dim[0].min + gap;
        in->dim[0].extent = out->dim[0].extent - gap;
        return 0;
    }
    const float *from = (float *)in->host + (out->dim[0].min - in->dim[0].min);
    for (int i = 0; i < out->dim[0].extent; i++)
        ((float *)out->host)[i * out->dim[0].stride] = (from[i] + from[i + gap]) * scale;
    return scale < 0 ? 7 : 0;
}
"""


@pytest.fixture(scope="module", params=["object", "c_source"])
def library(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("externs")
    image, scale = hl.ImageParam(hl.Float(32), 1, "image"), hl.Param(hl.Float(32), "scale")
    before, first, second, after = hl.funcs("before first second after")
    before[x] = image[x] + 1
    first.define_extern("spread", [hl.i8(-2), scale, before.compute_root()], hl.Float(32), 1)
    second.define_extern("spread", [hl.i8(-1), hl.f32(1), first.compute_root()], hl.Float(32), 1)
    after[x] = second[x + 3]
    second.compute_root()
    path = folder / {"object": "f.o", "c_source": "f.c"}[request.param]
    files = {hl.OutputFileType[request.param]: path, hl.OutputFileType.c_header: folder / "f.h"}
    after.compile_to(files, [image, scale], "f")
    hl.compile_standalone_runtime(folder / "runtime.o", "host")
    (folder / "stage.c").write_text(STAGE)
    return Library(path, folder / "stage.c", folder / "runtime.o")


def test_each_stage_is_asked_what_it_needs_and_then_run(library):
    values, result = np.arange(13, dtype=np.float32) ** 2, np.zeros(10, np.float32)
    assert library.call("f", values, np.float32(0.5), result) == 0
    first = (values[2:] + values[:-2] + 2) / 2
    np.testing.assert_array_equal(result, first[1:] + first[:-1])
    assert library.call("f", values[:12], np.float32(0.5), result) == -4


def test_a_bounds_query_passes_through_them(library):
    image = buffer_of(np.zeros(0, np.float32), host=None)
    assert library.call("f", image, np.float32(1), buffer_of(np.zeros(10, np.float32), [5])) == 0
    assert image.shape() == [(5, 13, 1)]


def test_a_stages_code_is_the_functions(library):
    assert library.call("f", np.zeros(4, np.float32), np.float32(-1), np.zeros(1, np.float32)) == 7
    assert library.errors[-1] == "The extern stage spread returned 7."


@pytest.mark.parametrize("length", [10, 5000])
def test_a_stage_may_follow_a_sum_that_is_split(tmp_path, length):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    total, spread = hl.funcs("total spread")
    total[x] = hl.sum(image[hl.RDom([(0, image.width())]).x, x])
    spread.define_extern("spread", [hl.i8(-1), hl.f32(1), total.compute_root()], hl.Float(32), 1)
    after = hl.Func("after")
    after[x] = spread.compute_root()[x + 1]
    after.compile_to_file(str(tmp_path / "f"), [image], "f")
    (tmp_path / "stage.c").write_text(STAGE)
    rows, result = np.arange(4, dtype=np.float32), np.zeros(3, np.float32)
    values = np.repeat(rows[:, None], length, axis=1)
    assert Library(tmp_path / "f.o", tmp_path / "stage.c").call("f", values, result) == 0
    np.testing.assert_array_equal(result, (rows[1:] + rows[:-1]) * length)


def test_what_needs_python_is_refused(tmp_path):
    f = hl.Func("dumped")
    f[x] = x
    f.debug_to_file(str(tmp_path / "dump.npy"))
    with pytest.raises(hl.HalideError, match="debug_to_file needs Python"):
        f.compile_to_object(tmp_path / "f.o", [])
