"""Masked, gathered, scattered, shuffled and atomic accesses touch what they should and no more."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from machines import TARGETS, assert_same_bits, before_a_guard_page, jit, type_of, x

import halide_c as hl

targets = pytest.mark.parametrize("target", TARGETS)
dtypes = pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.float32, np.int64])


def numbers(count, dtype):
    return np.random.default_rng(3).integers(0, 2 if dtype is bool else 100, count).astype(dtype)


@targets
@dtypes
@pytest.mark.parametrize("lanes", [3, 8, 96])
def test_masked_tails_stop_at_the_end(dtype, lanes, target):
    image = hl.ImageParam(type_of(dtype), 1)
    f = hl.Func("f")
    f[x] = image[x]
    f.vectorize(x, lanes, hl.TailStrategy.Predicate)
    kernel = jit(f, [image], target)
    for size in (2, lanes + 1, 3 * lanes - 1):
        source = before_a_guard_page(numbers(size, dtype))
        out = before_a_guard_page(np.zeros(size, dtype))
        kernel(source, out=out)
        assert_same_bits(out, source)


@targets
def test_a_wide_load_with_a_constant_mask_stops_at_the_end(target):
    image, (y, inner) = hl.ImageParam(hl.Float(64), 2), hl.vars("y inner")
    column = hl.u8(hl.i32(image[x + 1, y + 4]) << hl.i32(image[x + 1, y]) % 32) % 6
    f = hl.lambda_func(x, y, hl.u32(image[hl.i32(column), y + 3]) + hl.u32(image[x + 2, y + 4]))
    f.split(x, x, inner, 2).vectorize(inner, 8)
    source = before_a_guard_page(numbers(18 * 16, np.float64)).reshape(18, 16)
    expected = hl.jit(f, [image], target="host-reference")(source, shape=(14, 14))
    assert_same_bits(jit(f, [image], target)(source, shape=(14, 14)), expected)


@targets
@pytest.mark.parametrize(("wide", "narrow"), [("u2", "u1"), ("u4", "u1"), ("u8", "u4")])
@pytest.mark.parametrize(("used", "lanes"), [(1, 4), (1, 16), (17, 32), (33, 64)])
def test_a_narrowed_store_of_one_lane_spares_the_next(wide, narrow, used, lanes, target):
    image, inner = hl.ImageParam(type_of(wide), 1), hl.Var("inner")
    f = hl.lambda_func(x, hl.cast(type_of(narrow), image[x]))
    f.split(x, x, inner, used).vectorize(inner, lanes, hl.TailStrategy.GuardWithIf)
    source, result = numbers(3 * used, wide), np.full(3 * used + 8, 77, narrow)
    jit(f, [image], target)(source, out=result[:-8])
    assert_same_bits(result, np.append(source.astype(narrow), np.full(8, 77, narrow)))


@targets
@dtypes
@pytest.mark.parametrize("lanes", [4, 32, 80])
def test_gathers(dtype, lanes, target):
    table, index = hl.ImageParam(type_of(dtype), 1), hl.ImageParam(hl.UInt(8), 1)
    f = hl.Func("f")
    f[x] = (table[hl.i32(index[x])], table[x * x % 256])
    f.vectorize(x, lanes, hl.TailStrategy.GuardWithIf)
    values, picks = before_a_guard_page(numbers(256, dtype)), numbers(203, np.uint8) + 156
    by_data, by_position = jit(f, [table, index], target)(values, picks, shape=(203,))
    assert_same_bits(by_data, values[picks])
    assert_same_bits(by_position, values[np.arange(203) ** 2 % 256])


def test_a_gather_whose_index_shares_many_subexpressions_compiles():
    table, image = hl.ImageParam(hl.UInt(8), 1), hl.ImageParam(hl.Float(32), 1)
    value = image[x]
    for _ in range(30):  # 3**30 paths, along which 0 stays 0 and 1 grows without bound.
        value = hl.fma(value, value, value)
    f = hl.Func("f")
    f[x] = table[hl.i32(hl.u8(value))]
    f.vectorize(x, 128)
    values, starts = numbers(256, np.uint8), np.arange(128) % 2
    result = hl.jit(f, [image, table])(starts.astype(np.float32), values)
    assert_same_bits(result, values[255 * starts])


@targets
@dtypes
def test_strides_that_are_known_only_at_run_time(dtype, target):
    image = hl.ImageParam(type_of(dtype), 1)
    f = hl.Func("f")
    f[x] = image[x]
    f.vectorize(x, 16, hl.TailStrategy.GuardWithIf)
    source, out = numbers(7 * 37, dtype), np.zeros(9 * 37, dtype)
    jit(f, [image], target)(source[::-7], out=out[::9])
    expected = np.zeros_like(out)
    expected[::9] = source[::-7]
    assert_same_bits(out, expected)


@targets
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_interleaved_channels(channels, dtype, target):
    y, c = hl.Var("y"), hl.Var("c")
    image = hl.ImageParam(type_of(dtype), 3, layout="hwc")
    f = hl.Func("f")
    f[x, y, c] = image[x, y, channels - 1 - c] + image[x, y, 0]
    f.bound(c, 0, channels).reorder(c, x, y).unroll(c).vectorize(x, 32 // np.dtype(dtype).itemsize)
    pixels = before_a_guard_page(numbers((2, 70, channels), dtype))
    result = jit(f, [image], target)(pixels)
    assert_same_bits(result, pixels[..., ::-1] + pixels[..., :1])


@targets
def test_a_masked_atomic_histogram_reads_no_further_than_its_input(target):
    image = hl.ImageParam(hl.Int(32), 1)
    r = hl.RDom([(0, image.width())])
    counts = hl.Func("counts")
    counts[x] = 0
    counts[hl.clamp(image[r.x], 0, 3)] += 1
    counts.update().atomic().vectorize(r.x, 4)
    values = before_a_guard_page(np.array([0, 1, 1, 2, 2, 2, 3], np.int32))
    assert jit(counts, [image], target)(values, shape=(4,)).tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("with_maximum", [False, True])
def test_parallel_atomic_updates_lose_nothing(dtype, with_maximum):
    image = hl.ImageParam(hl.UInt(8), 1)
    r = hl.RDom([(0, image.width())])
    value, slot = hl.cast(type_of(dtype), image[r.x]), hl.i32(image[r.x] % 2)
    zero = hl.cast(type_of(dtype), 0)
    f = hl.Func("f")
    if with_maximum:
        f[x] = (zero, zero)
        f[slot] = (f[slot][0] + value, hl.max(f[slot][1], value))
    else:
        f[x] = zero
        f[slot] += value
    f.update().atomic().parallel(r.x, 1000)
    values = numbers(200_000, np.uint8)
    result = hl.jit(f, [image])(values, shape=(2,))
    groups = [values[values % 2 == parity].astype(dtype) for parity in (0, 1)]
    sums = np.array([group.sum(dtype=dtype) for group in groups])
    assert_same_bits(result[0] if with_maximum else result, sums)
    if with_maximum:
        assert_same_bits(result[1], np.array([group.max() for group in groups]))


@targets
@pytest.mark.parametrize(
    ("first", "second"),
    [(np.int16, np.int16), (np.uint8, np.int8), (np.uint8, np.uint8), (np.uint16, np.uint16)],
)
def test_dot_products(first, second, target):
    a, b = hl.ImageParam(type_of(first), 1), hl.ImageParam(type_of(second), 1)
    r = hl.RDom([(0, 64)])
    f = hl.Func("f")
    f[x] = 0
    f[x] += hl.i32(a[64 * x + r.x]) * hl.i32(b[64 * x + r.x])
    f.update().atomic().vectorize(r.x, 32)
    bits = np.random.default_rng(4).integers(0, 2**16, (2, 640))
    bits[:, :64] = 0x8000
    left, right = bits[0].astype(first), bits[1].astype(second)
    expected = (left.astype(np.int32) * right).reshape(10, 64).sum(axis=1, dtype=np.int32)
    assert_same_bits(jit(f, [a, b], target)(left, right, shape=(10,)), expected)


@pytest.mark.parametrize("narrow", ["bool", "uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_an_index_that_is_narrowed_from_int32_stays_narrow(narrow, dtype):
    table, index = hl.ImageParam(type_of(dtype), 1), hl.ImageParam(hl.Int(32), 1)
    f = hl.Func("f")
    f[x] = table[hl.i32(hl.cast(type_of(narrow), index[x])) + 32768]
    values, wide = (
        numbers(3 << 15, dtype),
        np.int32([5, 70_000, -3, 2**31 - 1, 257, 2, -(2**30), 1]),
    )
    picks = wide & 1 if narrow == "bool" else wide.astype(narrow).astype(int)
    result = hl.jit(f.vectorize(x, 8), [table, index])(values, wide, shape=(8,))
    assert_same_bits(result, values[picks + 32768])


def test_an_index_is_parted_from_the_lane_beside_it():
    words, f = np.int32([-(2**31), 70, -100, 2**31 - 1] * 4), hl.Func()
    f[x] = hl.Buffer(np.arange(10))[hl.min(hl.i32(hl.abs(hl.Buffer(words)[x] >> 5)), 9)]
    assert list(f.vectorize(x, 4).realize([16])) == [9, 2, 4, 9] * 4


@pytest.mark.skipif(not shutil.which("llc-22"), reason="LLVM 22 is not installed.")
def test_llvm_22_still_has_the_fault_that_masks_are_disguised_for():
    source = Path(__file__).with_name("narrowing_store.ll")
    assert b"vmovss" in subprocess.check_output(["llc-22", "-mtriple=x86_64", source, "-o", "-"])


@pytest.mark.skipif(not shutil.which("llc-22"), reason="LLVM 22 is not installed.")
def test_llvm_22_still_has_the_fault_that_pairs_of_lanes_are_fenced_for():
    source = Path(__file__).with_name("low_half.ll")
    assert b"movl" not in subprocess.check_output(["llc-22", "-mtriple=x86_64", source, "-o", "-"])
