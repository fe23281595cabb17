"""A device's compiler fuses neighbours, and may forget that the first of two wraps."""

import re

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_same

x, xi = hl.vars("x xi")


def own(value, like):
    return hl.cast(like.type(), value)


def sign_mask(a):
    return -own(a < 0, a)


FIRST = {
    "abs": lambda a, b: own(hl.abs(a), a),
    "abs by select": lambda a, b: hl.select(a < 0, -a, a),
    "abs by maximum": lambda a, b: hl.max(a, -a),
    "abs by mask": lambda a, b: (a + sign_mask(a)) ^ sign_mask(a),
    "abs by shift": lambda a, b: (a ^ (a >> a.type().bits() - 1)) - (a >> a.type().bits() - 1),
    "abs of a difference": lambda a, b: own(hl.abs(a - b), a),
    "absd": lambda a, b: own(hl.absd(a, b), a),
    "negation": lambda a, b: -a,
    "negation by complement": lambda a, b: ~a + 1,
    "wide negation": lambda a, b: own(-hl.i64(a), a),
    "negated product": lambda a, b: -(a * b),
    "complement": lambda a, b: ~a,
    "sum": lambda a, b: a + b,
    "successor": lambda a, b: a + 1,
    "difference": lambda a, b: a - b,
    "difference from 1": lambda a, b: 1 - a,
    "product": lambda a, b: a * b,
    "triple": lambda a, b: a * 3,
    "double": lambda a, b: a << 1,
    "shift": lambda a, b: a << b,
    "quotient": lambda a, b: a / b,
    "remainder": lambda a, b: a % b,
}
SECOND = [
    lambda a, b: a < 0,
    lambda a, b: a > 0,
    lambda a, b: a < b,
    lambda a, b: a == b,
    lambda a, b: hl.min(a, 0),
    lambda a, b: hl.max(a, b),
    lambda a, b: hl.abs(a),
    lambda a, b: hl.i32(a),
    lambda a, b: hl.i64(a) + 1,
    lambda a, b: hl.f32(a),
    lambda a, b: a >> 1,
    lambda a, b: a >> b,
    lambda a, b: a / 7,
    lambda a, b: a % 10,
    lambda a, b: a / b,
    lambda a, b: hl.i64(a) * hl.i64(b),
    lambda a, b: hl.count_leading_zeros(a),
]


def kernel(first, dtype, target):
    """Each pair reads a row of its own, so that it shares no value with another."""
    a, b = (hl.ImageParam(dtype, 2, name) for name in "ab")
    f = hl.Func("f")
    f[x] = tuple(then(FIRST[first](a[x, y], b[x, y]), b[x, y]) for y, then in enumerate(SECOND))
    return hl.jit(f.gpu_tile(x, xi, 32), [a, b], target=target)


def operands(dtype):
    info = np.iinfo(dtype)
    ends = [info.min, info.min + 1, max(info.min, -1), 0, 1, 3, info.max // 2 + 1, info.max]
    grids = np.meshgrid(*[np.array(ends, dtype)] * 2)
    return [np.tile(grid.ravel(), (len(SECOND), 1)) for grid in grids]


@pytest.mark.slow
@pytest.mark.parametrize("device", ["host-cuda", "host-opencl"])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint16, np.int32, np.int64])
@pytest.mark.parametrize("first", FIRST)
def test_the_second_operation_sees_the_wrapped_value(first, dtype, device):
    a, b = operands(dtype)
    actual, expected = (
        kernel(first, dtype, target)(a, b, shape=a.shape[1])
        for target in (device, "host-reference")
    )
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
@pytest.mark.parametrize("first", ["abs", "abs by mask", "negation by complement"])
def test_the_least_integer_stays_negative_without_the_faulty_instructions(first, dtype):
    cuda, (a, b) = kernel(first, dtype, "host-cuda"), operands(dtype)
    assert not re.search(r"abs\.s|neg\.s16", cuda.source("ptx", a, b, shape=a.shape[1]))
    is_negative = cuda(a, b, shape=a.shape[1])[0]
    assert is_negative[a[0] == np.iinfo(dtype).min].all()
