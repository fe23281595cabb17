"""Portable C gives the bits that the reference evaluator does, on both architectures."""

import shutil

import numpy as np
import pytest
from aot.linking import FOREIGN, WARNINGS, Library, blur, check_blur, run
from aot.test_outputs import check_program, foreign_tools

import halide_c as hl
from halide_c.testing import assert_same

x, y = hl.vars("x y")
TRAPS = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]


def from_c(folder, output, inputs):
    output.compile_to_c(folder / "f.c", inputs, "f")
    hl.compile_standalone_runtime(folder / "runtime.o", "host")
    flags = [*WARNINGS, "-O2", "-march=native", *TRAPS]
    return Library(folder / "f.c", folder / "runtime.o", flags=flags)


def test_a_parallel_stencil_runs(tmp_path):
    check_blur(from_c(tmp_path, *blur()))


def test_it_compiles_for_the_other_architecture(tmp_path):
    soft, inputs = blur()
    kinds = {hl.OutputFileType.c_source: "soft.c", hl.OutputFileType.c_header: "soft.h"}
    soft.compile_to({kind: tmp_path / name for kind, name in kinds.items()}, inputs, "soft")
    hl.compile_standalone_runtime(tmp_path / "runtime.o", FOREIGN[1])
    check_program(tmp_path, "soft.c", "runtime.o", **foreign_tools())


def integer_operations(a, b):
    yield from (a + b, a - b, a * b, a / b, a % b, a << b, a >> b, ~a ^ b, hl.absd(a, b))
    yield from (hl.min(a, b), hl.popcount(a), hl.count_leading_zeros(hl.max(a, b)))
    yield from (hl.count_trailing_zeros(a), hl.saturating_add(a, b), hl.select(a < b, a, 3))
    yield hl.mul_shift_right(a, b, a.type().bits())


def float_operations(a, b):
    yield from (a * b + a, a / b, hl.fma(a, b, a), hl.min(a, b), hl.abs(a), -a, hl.sqrt(a))
    yield from (hl.round(a), hl.floor(b), hl.exp(a), hl.i8(a), hl.u32(b), hl.i64(a), a == b)


@pytest.mark.parametrize(
    "dtype",
    ["uint16", "float32"]
    + [
        pytest.param(each, marks=pytest.mark.slow)
        for each in [
            "int8",
            "int64",
            "uint8",
            "int16",
            "int32",
            "uint32",
            "uint64",
            "float16",
            "float64",
        ]
    ],
)
def test_operations_give_the_references_bits(tmp_path, dtype):
    is_float = dtype.startswith("float")
    limits = (np.finfo if is_float else np.iinfo)(dtype)
    specials = [np.inf, np.nan, -0.0, 2.5, -1.5, 0.1] if is_float else [limits.max // 3, 2, 7]
    values = np.array([limits.min, limits.max, 0, 1, *specials], dtype)
    image = hl.ImageParam(hl.Buffer(values).type(), 1)
    f = hl.Func()
    f[x, y] = tuple((float_operations if is_float else integer_operations)(image[x], image[y]))
    expected = hl.jit(f, [image], target="host-reference")(values, shape=[len(values)] * 2)
    results = [np.zeros_like(each) for each in expected]
    assert from_c(tmp_path, f, [image]).call("f", values, *results) == 0
    for result, wanted in zip(results, expected, strict=True):
        assert_same(result, wanted)


@pytest.mark.skipif(not shutil.which("clang"), reason="this needs Clang")
def test_clang_does_not_take_a_choice_of_zero_for_arms_minimum(tmp_path):
    """Those instructions would give -0.0 for -0.0, where the second operand is wanted."""
    a = hl.ImageParam(hl.Float(32), 1)
    hl.lambda_func(x, hl.min(a[x], 0.0)).compile_to_c(tmp_path / "f.c", [a], "f")
    run("clang", "--target=aarch64-linux-gnu", "-O2", "-S", tmp_path / "f.c", "-o", tmp_path / "s")
    assert "fcmp" in (tmp_path / "s").read_text()
    assert "fmin" not in (tmp_path / "s").read_text()


def test_atomics_memos_and_requirements(tmp_path):
    image, counts, total = hl.ImageParam(hl.UInt(8), 1), hl.Func("*/ \\"), hl.Func()
    r = hl.RDom([(0, image.width())])
    counts[x] = (0, 0.0)
    old = counts[image[r] % 4]
    counts[image[r] % 4] = (old[0] + 1, old[1] + hl.require(image[r] < 200, 0.5, "too bright"))
    total[x] = counts[x][0] + counts[x][1]
    counts.compute_root().memoize().update().atomic(True).parallel(r.x)
    library, result = from_c(tmp_path, total, [image]), np.zeros(4, np.float32)
    pixels = np.random.default_rng(0).integers(0, 200, 9999, np.uint8)
    assert library.call("f", pixels | 200, result) == -27
    assert library.call("f", pixels, result) == 0
    np.testing.assert_array_equal(result, np.bincount(pixels % 4) * 1.5)
