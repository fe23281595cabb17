"""The assembly holds the instructions that one would have written, and little else."""

import re

import numpy as np
import pytest
from c_programs import link_command
from machines import elementwise, type_of, x

import halide_c as hl

AVX2, AVX512, ARM = "x86-64-linux-avx2", "x86-64-linux-avx512_zen4", "arm-64-linux-arm_dot_prod"

# A formula, the type of its operands, and its instruction on x86 and on ARM.
IDIOMS = {
    "saturating sum": (lambda a, b: hl.u8_sat(hl.i32(a) + b), "u1", "vpaddusb", "uqadd"),
    "saturating difference": (lambda a, b: hl.u8_sat(hl.i32(a) - b), "u1", "vpsubusb", "uqsub"),
    "signed saturating sum": (hl.saturating_add, "i2", "vpaddsw", "sqadd"),
    "average": (lambda a, b: hl.u8((hl.i32(a) + b + 1) // 2), "u1", "vpavgb", "urhadd"),
    "high product": (lambda a, b: hl.i16(hl.i32(a) * b >> 16), "i2", "vpmulhw", "smull2"),
    "rounding product": (
        lambda a, b: hl.rounding_mul_shift_right(a, b, 15),
        "i2",
        "vpmulhrsw",
        "sqrdmulh",
    ),
    "narrow quotient": (lambda a, b: hl.u8((hl.i32(a) + b + a) // 3), "u1", "vpmulhuw", "umull2"),
    "saturating pack": (lambda a, b: hl.u8_sat(a - b), "i2", "vpackuswb|vpmovuswb", "sqxtun"),
    "minimum": (hl.min, "f4", "vminps", "fcmgt"),
    "fused": (lambda a, b: hl.fma(a, b, a), "f4", r"vfmadd\d+ps", "fmla"),
    "float16": (lambda a, b: a * b, "f2", "vcvtps2ph", "fcvtn"),
}
BEYOND_OLDER_LLVMS = {"narrow quotient", "saturating pack", "float16"}


@pytest.mark.parametrize("target", [AVX2, AVX512, ARM])
@pytest.mark.parametrize("name", IDIOMS)
def test_idioms(name, target):
    if name in BEYOND_OLDER_LLVMS and re.search(r"/llvm-1\d/", " ".join(link_command())):
        pytest.skip("this LLVM selects a longer sequence")
    formula, dtype, on_x86, on_arm = IDIOMS[name]
    arrays = [np.zeros(256, dtype)] * 2
    lanes = 2 * hl.Target(target).natural_vector_size(type_of(dtype))
    kernel = elementwise(lambda a, b: [formula(a, b)], arrays, lanes, target)
    registers = {AVX2: "%ymm", AVX512: "%zmm", ARM: r"v\d+\."}[target]
    instruction = on_arm if target == ARM else on_x86
    assert re.search(rf"\t({instruction})\t.*{registers}", kernel.source("asm", *arrays))


@pytest.mark.parametrize(
    ("target", "first", "second", "instruction"),
    [(AVX2, "i2", "i2", "vpmaddwd"), (AVX512, "u1", "i1", "vpdpbusd"), (ARM, "u1", "u1", "udot")],
)
def test_dot_products(target, first, second, instruction):
    a, b = hl.ImageParam(type_of(first), 1), hl.ImageParam(type_of(second), 1)
    r = hl.RDom([(0, 256)])
    f = hl.Func("f")
    f[x] = 0
    f[x] += hl.i32(a[r.x]) * hl.i32(b[r.x + x])
    f.update().atomic().vectorize(r.x, 64)
    kernel = hl.jit(f, [a, b], target=target)
    assert instruction in kernel.source(
        "asm", np.zeros(256, first), np.zeros(259, second), shape=(4,)
    )


@pytest.mark.parametrize(
    ("target", "dtype", "mark"),
    [
        (AVX2, "f4", "vmaskmovps"),
        (AVX512, "u1", "{%k"),
        (AVX2, "u1", "hlc_write_lanes"),
        (ARM, "u1", "hlc_write_lanes"),
    ],
)
def test_masked_tails_have_no_branch_for_each_lane(target, dtype, mark):
    image = hl.ImageParam(type_of(dtype), 1)
    f = hl.Func("f")
    f[x] = image[x] * 3
    f.vectorize(x, 64, hl.TailStrategy.Predicate)
    text = hl.jit(f, [image], target=target).source("asm", np.zeros(1000, dtype))
    assert mark in text.replace("vpmaskmovd", "vmaskmovps")
    assert text.count("\n.LBB") < 32


def stencil_chain(length):
    image = hl.ImageParam(hl.UInt(32), 2)
    y = hl.Var("y")
    last = image
    for _ in range(length):
        f = hl.Func()
        f[x, y] = last[x, y] + last[x + 2, y + 1] * 3 + last[x + 1, y + 2]
        f.compute_root().vectorize(x, 8)
        last = f
    return hl.jit(last, [image])


def test_the_stages_of_a_chain_share_their_code():
    source = np.random.default_rng(5).integers(0, 2**32, (100, 120), np.uint32)
    expected = source
    for _ in range(40):
        expected = expected[:-2, :-2] + expected[1:-1, 2:] * np.uint32(3) + expected[2:, 1:-1]
    kernel = stencil_chain(40)
    np.testing.assert_array_equal(kernel(source, shape=expected.shape), expected)
    assert kernel.source("llvm").count("\ndefine ") <= 8


@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_stages_that_differ_only_in_weights_share_their_code(dtype):
    expected = source = np.arange(100).astype(dtype)
    f = image = hl.ImageParam(hl.Buffer(source).type(), 1)
    for i in range(2, 32):
        weight, bias = (1 / i, i % 5 + 0.5) if dtype is np.float32 else (3, i * i)
        f = hl.lambda_func(x, f[x] * weight + bias - f[x + 1]).compute_root().vectorize(x, 8)
        expected = expected[:-1] * dtype(weight) + dtype(bias) - expected[1:]
    kernel = hl.jit(f, [image])
    np.testing.assert_array_equal(kernel(source, shape=expected.shape), expected)
    assert kernel.source("llvm").count("\ndefine ") <= 12


def test_names_never_reach_the_code():
    image = hl.ImageParam(hl.Int(32), 1, "confidential_image")
    f = hl.Func("confidential_func")
    f[x] = image[x] + 1
    f.parallel(x)
    assert "confidential" not in hl.jit(f, [image]).source("llvm", np.zeros(8, np.int32))


def test_a_mask_of_many_comparisons_is_not_packed_into_bytes():
    def formula(a, b):
        return [hl.select((a > 1) & (b < 7) & (a != b) | (b < -5), a * b, a + 1)]

    a, b = np.random.default_rng(0).integers(-9, 9, (2, 256)).astype(np.float32)
    assert "vpackss" not in elementwise(formula, [a, b], 32, AVX2).source("asm", a, b)
    expected = np.where((a > 1) & (b < 7) & (a != b) | (b < -5), a * b, a + 1)
    np.testing.assert_array_equal(elementwise(formula, [a, b], 32, "host")(a, b), expected)


def test_a_store_leaves_values_from_other_memory_in_their_registers():
    # The compiler tells symbols apart quickly by one of 64 bits, so every collision is tried.
    c, counts = hl.Var("c"), set()
    for spare in range(64, 128):
        table, image = hl.ImageParam(hl.Float(32), 1), hl.ImageParam(hl.UInt(8), 1)
        f = hl.lambda_func(x, c, table[image[x]] + c)
        f.bound(c, 0, 2).reorder(c, x).unroll(c).vectorize(x, 8)
        numbers = [hl.Param(hl.Int(32)) for _ in range(spare)]
        kernel = hl.jit(f, [table, image, *numbers], target=AVX2)
        arguments = np.zeros(256, np.float32), np.zeros(64, np.uint8), *[0] * spare
        counts.add(kernel.source("llvm", *arguments, shape=(2, 64)).count("\n"))
    assert len(counts) == 1


def test_a_long_function_is_compiled_in_pieces():
    image = hl.ImageParam(hl.Int(32), 1)
    edge = hl.BoundaryConditions.repeat_edge(image)
    f = hl.lambda_func(x, sum(edge[x + i] * (i + 50) for i in range(-20, 21))).vectorize(x, 16)
    kernel, pixels = hl.jit(f, [image], target="host"), np.arange(300, dtype=np.int32) ** 2
    assert "@piece" in kernel.source("llvm", pixels)
    expected = np.correlate(np.pad(pixels, 20, "edge"), np.arange(30, 71))
    np.testing.assert_array_equal(kernel(pixels), expected)


def test_the_inside_of_a_tile_is_not_called_for_each_tile():
    image, k = hl.ImageParam(hl.Int(32), 1), hl.Var("k")
    f = hl.lambda_func(x, sum(image[x + i] * (i + 30) for i in range(41)))
    kernel = hl.jit(f.split(x, x, k, 256).vectorize(k, 16), [image], target="host")
    pixels = np.arange(600, dtype=np.int32) ** 2
    assert "@piece" not in kernel.source("llvm", pixels, shape=(560,))
    expected = np.correlate(pixels, np.arange(30, 71))
    np.testing.assert_array_equal(kernel(pixels, shape=(560,)), expected)
