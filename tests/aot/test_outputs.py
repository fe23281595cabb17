"""Each kind of file, built into a program or a library and run."""

import ctypes
import importlib.util
import os
import platform
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from glob import glob

import numpy as np
import pytest
from aot.linking import FOREIGN, WARNINGS, Library, blur, blurred, check_blur, noise, run

import halide_c as hl

Kind = hl.OutputFileType
x = hl.Var("x")

# Asks what input is needed, supplies it, and prints the result and what the metadata says.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "soft.h"
#include "soft.h"

int main(void) {
    static float result[21][37];
    static halide_dimension_t shapes[2][2];
    static halide_buffer_t in, out;
    in.dimensions = out.dimensions = 2;
    in.dim = shapes[0], out.dim = shapes[1];
    out.dim[0].extent = out.dim[1].stride = 37, out.dim[1].extent = 21;
    if (soft(&in, 1.5f, &out)) return 1;
    int count = in.dim[0].extent * in.dim[1].extent;
    in.host = (uint8_t *)malloc(count), out.host = (uint8_t *)result;
    for (int i = 0; i < count; i++) in.host[i] = (uint8_t)(i * i % 251);
    float gain = 9;
    void *arguments[] = {&in, &gain, &out};
    if (soft_argv(arguments) != halide_error_code_param_too_large) return 2;
    halide_set_num_threads(3);
    if (soft(&in, 1.5f, &out)) return 3;
    const struct halide_filter_argument_t *scalar = &soft_metadata()->arguments[1];
    printf("%s %d %s %g\n", soft_metadata()->name, soft_metadata()->num_arguments, scalar->name,
           scalar->scalar_max->u.f32);
    for (int i = 0; i < 21 * 37; i++) printf("%.1f\n", result[i / 37][i % 37]);
}
"""


def check_program(folder, *files, compiler=("cc",), emulator=()):
    (folder / "main.c").write_text(PROGRAM)
    run(*compiler, *WARNINGS, "main.c", "-x", "none", *files, "-lm", "-lpthread", cwd=folder)
    head, *values = run(*emulator, "./a.out", cwd=folder).splitlines()
    assert head == "soft 3 gain 4"
    pixels = (np.arange(23 * 39) ** 2 % 251).reshape(23, 39)
    np.testing.assert_array_equal(np.array(values, float), blurred(pixels, 1.5).ravel())


METADATA = r"""
#include <stdio.h>
#include "f.h"

int main(void) {
    const struct halide_filter_argument_t *image = f_metadata()->arguments, *step = image + 1;
    for (const struct halide_filter_argument_t *each = image; each < image + 3; each++)
        printf("%s %d %d %d %d\n", each->name, each->kind, each->dimensions, each->type.code,
               each->type.bits);
    printf("%d %d %d %d\n", step->scalar_def->u.i16, step->scalar_min->u.i16, !step->scalar_max,
           step->scalar_estimate->u.i16);
    printf("%d %ld %ld %d\n", !image->buffer_estimates[0], *image->buffer_estimates[2],
           *image->buffer_estimates[3], !image[2].buffer_estimates);
}
"""


@pytest.mark.parametrize("path", ["f.o", "f.c"])
def test_metadata_has_what_was_declared(tmp_path, path):
    image, step = hl.ImageParam(hl.Float(64), 2, "image"), hl.Param(hl.Int(16), "step", -3)
    step.set_min_value(-9)
    step.set_estimate(5)
    image.dim(1).set_estimate(-2, 480)
    result = hl.Func("result")
    result[x] = hl.u8(image[x, step])
    kind = Kind.object if path == "f.o" else Kind.c_source
    result.compile_to({kind: tmp_path / path, Kind.c_header: tmp_path / "f.h"}, [image, step], "f")
    hl.compile_standalone_runtime(tmp_path / "runtime.o", "host")
    (tmp_path / "main.c").write_text(METADATA)
    run("cc", "main.c", path, "runtime.o", "-lm", "-lpthread", cwd=tmp_path)
    arguments = ["image 1 2 2 64", "step 0 0 0 16", "result 2 1 1 8"]
    assert run("./a.out", cwd=tmp_path).splitlines() == [*arguments, "-3 -9 1 5", "1 -2 480 1"]


def test_a_name_that_the_library_needs_is_refused(tmp_path):
    soft, inputs = blur()
    modules = [soft.compile_to_module(inputs, name) for name in ("f", "f_argv")]
    with pytest.raises(hl.HalideError, match="needs the name f_argv for two things"):
        hl.link_modules("both", modules).compile({Kind.object: tmp_path / "both.o"})


@pytest.mark.parametrize("compiler", [("cc", "-std=c99"), ("c++", "-x", "c++")])
def test_a_program_links_with_an_object(tmp_path, compiler):
    soft, inputs = blur()
    soft.compile_to_file(tmp_path / "soft", inputs)
    check_program(tmp_path, "soft.o", compiler=compiler)


def test_a_program_may_use_halides_own_header(tmp_path):
    import halide

    soft, inputs = blur()
    soft.compile_to_static_library(tmp_path / "soft", inputs)
    flags = [f"-isystem{halide.install_dir()}/include", "-include", "HalideRuntime.h"]
    check_program(tmp_path, "soft.a", compiler=["cc", *flags])


def foreign_tools(*emulated):
    machine = FOREIGN[0]
    return {
        "compiler": [f"{machine}-linux-gnu-gcc", "-static"],
        "emulator": [f"qemu-{machine}", *emulated],
    }


def test_a_program_for_the_other_architecture_runs(tmp_path):
    soft, inputs = blur()
    soft.compile_to_file(tmp_path / "soft", inputs, target=FOREIGN[1])
    check_program(tmp_path, "soft.o", **foreign_tools())


def test_two_objects_each_with_a_runtime_link_together(tmp_path):
    soft, inputs = blur()
    soft.compile_to_object(tmp_path / "f.o", inputs, "f")
    soft.compile_to_static_library(tmp_path / "g", inputs, "g")
    soft.compile_to_object(tmp_path / "h.o", inputs, "h", "host-no_runtime")
    library = Library(tmp_path / "f.o", tmp_path / "g.a", tmp_path / "h.o")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check_blur, [library] * 30, "fgh" * 10))
    assert "U hlc_parallel_for" in run("nm", tmp_path / "h.o")


def test_assembly_links_with_the_runtime(tmp_path):
    soft, inputs = blur()
    soft.compile_to_assembly(tmp_path / "f.s", inputs, hl.get_host_target())
    assert hl.compile_standalone_runtime(tmp_path / "runtime.o", "host") is None
    check_blur(Library(tmp_path / "f.s", tmp_path / "runtime.o"), "soft")


@pytest.mark.parametrize("method", ["compile_to_bitcode", "compile_to_llvm_assembly"])
def test_llvm_compiles_its_own_forms(tmp_path, method):
    soft, inputs = blur()
    getattr(soft, method)(tmp_path / "f.ir", inputs, "f")
    assert (tmp_path / "f.ir").read_bytes().startswith(b"BC" if "bitcode" in method else b"; Mod")
    config = os.environ.get("LLVM_CONFIG")
    folder = run(config, "--bindir").strip() if config else max(glob("/usr/lib/llvm-??/bin"))
    run(
        f"{folder}/llc", "-filetype=obj", "-relocation-model=pic", "f.ir", "-o", "f.o", cwd=tmp_path
    )
    outputs = {Kind.static_library: tmp_path / "runtime.a"}
    assert hl.compile_standalone_runtime(outputs, hl.get_host_target()) == outputs
    check_blur(Library(tmp_path / "f.o", tmp_path / "runtime.a"))


def test_the_runtime_compiles_from_its_source(tmp_path):
    soft, inputs = blur()
    soft.compile_to_file(tmp_path / "soft", inputs, target="host-no_runtime")
    hl.compile_standalone_runtime({Kind.c_source: tmp_path / "runtime.c"}, "host")
    check_program(tmp_path, "soft.o", "runtime.c")


def test_a_name_with_namespaces_is_called_from_cpp(tmp_path):
    f = hl.Func()
    f[()] = 42
    f.compile_to_file(tmp_path / "f", [], "deep::down::f", "host-c_plus_plus_name_mangling")
    (tmp_path / "main.cpp").write_text(
        '#include "f.h"\nint main() { int n = 0; halide_buffer_t b = {};'
        " b.host = (uint8_t *)&n; b.type = {0, 32, 1}; return deep::down::f(&b) || n != 42; }"
    )
    run("c++", *WARNINGS, "main.cpp", "f.o", "-lm", "-lpthread", cwd=tmp_path)
    run(tmp_path / "a.out")


def test_a_python_extension_takes_arrays(tmp_path):
    soft, inputs = blur()
    module = soft.compile_to_module(inputs, "smooth")
    module.remap_metadata_name("soft", "result")
    module.compile({Kind.python_extension: tmp_path / "m.c", Kind.object: tmp_path / "m.o"})
    flags = [*WARNINGS, f"-I{sysconfig.get_path('include')}"]
    run("cc", *flags, "-shared", "-fPIC", "m.c", "m.o", "-o", "smooth.so", cwd=tmp_path)
    run("c++", *flags, "-fsyntax-only", "-x", "c++", "m.c", cwd=tmp_path)
    spec = importlib.util.spec_from_file_location("smooth", tmp_path / "smooth.so")
    smooth = importlib.util.module_from_spec(spec).smooth

    pixels, result = noise(39, 23).T, np.zeros((21, 37), np.float32)
    assert smooth(pixels, result=result, gain=1.5) is None
    np.testing.assert_array_equal(result, blurred(pixels, 1.5))
    without_strides = (ctypes.c_float * 37 * 21)()
    smooth(np.ctypeslib.as_ctypes(pixels.copy()), 2, without_strides)
    np.testing.assert_array_equal(without_strides, blurred(pixels, 2))
    with pytest.raises(RuntimeError, match=r"-10.*must be at most 4"):
        smooth(pixels, 5, result)
    with pytest.raises(ValueError, match="image needs 2 dimensions"):
        smooth(result, 1, result)
    with pytest.raises(ValueError, match="read-only"):
        smooth(pixels, 1, np.broadcast_to(result, result.shape))
    with pytest.raises(TypeError, match="result was given no value"):
        smooth(pixels, 1, out=result)


DISPATCHED = r"""
#include <stdio.h>
#include "f.h"
%s
int main(void) { printf("%%d", f(0)); }
"""


@pytest.mark.parametrize(
    "machine, features, processors",
    [
        (
            "x86_64",
            ["-avx512_skylake", "-avx2", "-sse41", ""],
            ["", "Haswell", "Nehalem", "qemu64"],
        ),
        ("aarch64", ["-arm_dot_prod-arm_fp16", ""], ["max", "cortex-a53"]),
    ],
)
def test_the_first_target_that_the_processor_has_is_called(tmp_path, machine, features, processors):
    base = {"x86_64": "x86-64-linux", "aarch64": "arm-64-linux"}[machine]
    f, numbers = hl.Func("f"), range(len(features))
    f[()] = 0
    targets = [base + each for each in features]
    f.compile_to_multitarget_object_files(tmp_path / "f", [], targets, [f"v{i}" for i in numbers])
    assert sorted(os.listdir(tmp_path)) == sorted(
        ["f.h", "f_runtime.o", "f_wrapper.o", *(f"f-v{i}.o" for i in numbers)]
    )
    # Stand-ins for the versions say which was chosen.
    stand_ins = "".join(f"int f_v{i}_argv(void **a) {{ return {i}; }}\n" for i in numbers)
    (tmp_path / "main.c").write_text(DISPATCHED % stand_ins)
    compiler = "cc" if machine == platform.machine() else f"{machine}-linux-gnu-gcc"
    run(compiler, "-static", "main.c", "f_wrapper.o", "f_runtime.o", "-lm", cwd=tmp_path)
    for number, processor in enumerate(processors):
        if processor:
            assert run(f"qemu-{machine}", "-cpu", processor, "a.out", cwd=tmp_path) == str(number)


def test_a_library_for_several_targets_runs(tmp_path):
    soft, inputs = blur()
    plain = hl.Target(hl.TargetOS.Linux, hl.get_host_target().arch, 64)
    soft.compile_to_multitarget_static_library(
        tmp_path / "soft",
        inputs,
        [hl.get_host_target(), plain.with_feature(hl.TargetFeature.Debug)],
    )
    check_program(tmp_path, "soft.a")


def test_statements_and_schedules_are_text(tmp_path):
    f = hl.Func("<b>")
    f[x] = x
    f.vectorize(x, 4)
    kinds = [Kind.stmt, Kind.conceptual_stmt, Kind.stmt_html, Kind.schedule, Kind.hlpipe]
    f.compile_to({kind: tmp_path / kind.name for kind in kinds}, [], "f")
    assert "vectorized" in (tmp_path / "conceptual_stmt").read_text()
    assert "vectorized" not in (tmp_path / "stmt").read_text()
    assert "&lt;b&gt;" in (tmp_path / "stmt_html").read_text()
    assert ".vectorize(" in (tmp_path / "schedule").read_text()
    assert list(np.asarray(hl.deserialize_pipeline(tmp_path / "hlpipe").realize([2]))) == [0, 1]


def test_users_names_stay_text(tmp_path):
    nasty = '*/ "\\ %s ??/\n#error é'
    first, second, f = hl.Param(hl.Int(32), nasty), hl.Param(hl.Int(32), "int"), hl.Func(nasty)
    first.set_range(0, 1)
    f[()] = first + second
    f.compile_to_file(tmp_path / "f", [first, second], "f")
    run("cc", *WARNINGS, "-fsyntax-only", tmp_path / "f.h")
    library = Library(tmp_path / "f.o")
    assert library.call("f", 2, 0, np.zeros((), np.int32)) == -10
    assert nasty in library.errors[0]


def sampled():
    image, sampler, f = hl.ImageParam(hl.Float(32), 1), hl.SamplerParam("how"), hl.Func()
    f[x] = hl.sample(image, sampler, (hl.f32(x),))
    f.compile_to_object("o", [image, sampler])


@pytest.mark.parametrize(
    "words, attempt",
    [
        ("cannot be called 'a b'", lambda f, inputs: f.compile_to_object("o", inputs, "a b")),
        ("Add it to the list", lambda f, inputs: f.compile_to_object("o", inputs[:1])),
        ("Could not write", lambda f, inputs: f.compile_to_header("no/such/folder", inputs)),
        ("x86-64-osx", lambda f, inputs: f.compile_to_module(inputs, "f", "x86-64-osx")),
        ("interpreted", lambda f, inputs: f.compile_to_module(inputs, "f", "host-reference")),
        ("to cpp_stub", lambda f, inputs: f.compile_to({Kind.cpp_stub: "o"}, inputs, "f")),
        (
            "at least one",
            lambda f, inputs: f.compile_to_multitarget_static_library("o", inputs, []),
        ),
        (
            "architectures",
            lambda f, inputs: f.compile_to_multitarget_static_library(
                "o", inputs, ["arm-64-linux", "x86-64-linux"]
            ),
        ),
        (
            "two functions",
            lambda f, inputs: hl.link_modules("m", [f.compile_to_module(inputs)] * 2).compile({}),
        ),
        ("with a Sampler", lambda f, inputs: sampled()),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(tmp_path, monkeypatch, words, attempt):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hl.HalideError, match=words):
        attempt(*blur())
    assert os.listdir() == []


def test_no_statement_is_written_for_a_sampler_that_is_not_known(tmp_path):
    x, image = hl.Var(), hl.ImageParam(hl.Float(32), 1)
    sampler = hl.SamplerParam("sampler", hl.Sampler("repeat", "cubic"))
    f = hl.lambda_func(x, hl.sample(image, sampler, [x * 0.3]))
    with pytest.raises(hl.HalideError, match="one Sampler at a time"):
        f.compile_to_lowered_stmt(tmp_path / "f.stmt", [image, sampler])
