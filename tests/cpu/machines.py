"""What the back end's tests share: the targets, native or emulated, and awkward data."""

import ctypes
import mmap

import numpy as np
import pytest

import halide_c as hl
from tools import emulators

_HOST = hl.get_host_target()
NATIVE = ["host"]
if _HOST.arch is hl.TargetArch.X86:
    NATIVE.append("x86-64-linux")
    if _HOST.has_feature(hl.TargetFeature.AVX512):
        NATIVE.append("x86-64-linux-avx2")
TARGETS = [*NATIVE, *(pytest.param(t, marks=pytest.mark.slow) for t in emulators.TARGETS)]

INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(f"float{bits}") for bits in (16, 32, 64)]

x = hl.Var("x")


def type_of(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return hl.Bool()
    return {"i": hl.Int, "u": hl.UInt, "f": hl.Float}[dtype.kind](8 * dtype.itemsize)


def edge_values(dtype):
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 3, 7, 8, 31, 64, high // 2, high - 1, high, low, low + 1]
        return np.array(values + ([-1, -2, -7] if low else []), dtype)
    sizes = [0, 0.5, 1, 1.5, 2.5, 127.5, 255.5, 65504, 65520, 2**31, 2**32, 2**63, 2**64, np.inf]
    sizes += [float(np.finfo(dtype).smallest_subnormal), 3e-8]
    with np.errstate(over="ignore"):
        return np.array([np.nan, *sizes, *(-float(size) for size in sizes)]).astype(dtype)


def operands(dtype, count=2048):
    """Two arrays that hold every pair of edge values, and then random values of every size."""
    edges = edge_values(dtype)
    random = np.random.default_rng(1)
    if dtype.kind == "f":
        rest = random.normal(size=(2, count)) * 2.0 ** random.integers(-12, 12, (2, count))
    else:
        rest = np.frombuffer(random.bytes(2 * count * dtype.itemsize), dtype).reshape(2, count)
        rest = rest >> random.integers(0, 8 * dtype.itemsize, (2, count)).astype(dtype)
    pairs = np.array(np.meshgrid(edges, edges)).reshape(2, -1)
    first, second = np.concatenate([pairs, rest.astype(dtype)], axis=1)[:, :count]
    return first.copy(), second.copy()


class Emulated:
    """Is called like a Kernel, and runs on an emulator. The host only makes the outputs."""

    def __init__(self, func, inputs, target):
        self.func, self.inputs, self.target = func, inputs, target
        self.on_host = hl.jit(func, inputs, autoschedule=False)
        self.source = hl.jit(func, inputs, target=target, autoschedule=False).source

    def __call__(self, *values, **keywords):
        results = self.on_host(*values, **keywords)
        outputs = results if isinstance(results, tuple) else [results]
        for output in outputs:
            output[...] = output == 0  # So that the host's answer cannot pass for the emulator's.
        arguments = [
            np.dtype(str(slot.type)).type(value)
            if slot.axes is None
            else hl.Buffer(value, layout=slot.axes)
            for slot, value in zip(self.on_host._slots, [*values, *outputs], strict=True)
        ]
        given = list(zip(self.inputs, arguments, strict=False))
        emulators.run(hl.Pipeline(self.func), given, arguments[len(given) :], self.target)
        return results


def jit(func, inputs, target):
    if target in emulators.TARGETS:
        return Emulated(func, inputs, target)
    return hl.jit(func, inputs, target=target, autoschedule=False)


def elementwise(formulas, arrays, lanes, target="host", params=()):
    """A Kernel of the values that `formulas` gives for one element of each array."""
    images = [hl.ImageParam(type_of(array.dtype), 1) for array in arrays]
    f = hl.Func("f")
    f[x] = tuple(formulas(*(image[x] for image in images)))
    if lanes > 1:
        f.vectorize(x, lanes)
    return jit(f, [*images, *params], target)


def assert_same_bits(actual, expected, what=""):
    """Equal types and values, where zeros have signs and one NaN is as good as another."""
    assert actual.dtype == expected.dtype, what
    np.testing.assert_array_equal(actual, expected, err_msg=what)
    if expected.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(
            np.signbit(actual[numbers]), np.signbit(expected[numbers]), err_msg=what
        )


def check(cases, arrays, lanes, target):
    """Each case is a name, a function of Exprs, and the array that it must give."""
    kernel = elementwise(lambda *args: [case[1](*args) for case in cases], arrays, lanes, target)
    results = kernel(*arrays)
    for (name, _, expected), actual in zip(
        cases, results if len(cases) > 1 else [results], strict=True
    ):
        assert_same_bits(actual, expected, name)


def before_a_guard_page(values):
    """A copy whose last element is followed by memory that faults when touched."""
    size = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, size + mmap.PAGESIZE)
    array = np.frombuffer(memory, values.dtype, values.size, size - values.nbytes)
    guard = ctypes.c_void_p(array.ctypes.data + values.nbytes)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    array[:] = values.ravel()
    return array.reshape(values.shape)


def after_a_guard_page(values):
    """A copy whose first element follows memory that faults when touched."""
    memory = mmap.mmap(-1, mmap.PAGESIZE + values.nbytes)
    array = np.frombuffer(memory, values.dtype, values.size, mmap.PAGESIZE)
    guard = ctypes.c_void_p(array.ctypes.data - mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    array[:] = values.ravel()
    return array.reshape(values.shape)
