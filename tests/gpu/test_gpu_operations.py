"""A device gives the reference evaluator's bits, for every operation and type, and any name."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_same

x, xi = hl.vars("x xi")
TYPES = {
    np.int8: hl.Int(8), np.int16: hl.Int(16), np.int32: hl.Int(32), np.int64: hl.Int(64),
    np.uint8: hl.UInt(8), np.uint16: hl.UInt(16), np.uint32: hl.UInt(32), np.uint64: hl.UInt(64),
    np.float16: hl.Float(16), np.float32: hl.Float(32), np.float64: hl.Float(64),
}  # fmt: skip
QUICK = (np.int8, np.float32)


def operands(dtype):
    """Every pair of some awkward values."""
    random = np.random.default_rng(1)
    if np.issubdtype(dtype, np.integer):
        info = np.iinfo(dtype)
        awkward = [0, 1, 2, 7, info.bits, info.min, info.max, info.max - 1, max(info.min, -1)]
        values = np.concatenate(
            [np.array(awkward, dtype), random.integers(info.min, info.max, 7, dtype)]
        )
    else:
        info = np.finfo(dtype)
        awkward = [0, -0.0, 0.5, -2.5, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal]
        values = np.array([*awkward, *random.normal(0, 40, 7)], dtype)
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def operations(a, b, p):
    common = [a + b, a - b, a * b, a / b, a / 7, hl.min(a, b), hl.max(a, p), hl.abs(a), -a]
    common += [a < b, a == b, hl.select((a <= b) & ~(a == p), a, b)]
    common += [hl.f32(hl.select(a < b, a, b))]
    common += [hl.cast(each, a) for each in (*TYPES.values(), hl.Bool())]
    if not a.type().is_float():
        counts = [hl.popcount(a), hl.count_leading_zeros(a), hl.count_trailing_zeros(a)]
        return [
            *common,
            *counts,
            a % b,
            a % 7,
            a << b,
            a >> b,
            a & b,
            a | b,
            a ^ b,
            ~a,
            hl.absd(a, b),
        ]
    exact = [
        hl.sqrt(a),
        hl.floor(a),
        hl.ceil(a),
        hl.round(a),
        hl.trunc(a),
        hl.fma(a, b, p),
        a * b + p,
    ]
    if a.type().bits() == 32:
        exact += [hl.exp(a), hl.log(a), hl.sin(a), hl.pow(a, b), hl.atan2(a, b), hl.tanh(a)]
    return common + exact


ON_OPENCL = [
    pytest.param(t, "host-opencl", marks=[] if t in QUICK else pytest.mark.slow) for t in TYPES
]


@pytest.mark.parametrize(("dtype", "device"), [*ON_OPENCL, *((t, "host-cuda") for t in TYPES)])
def test_every_operation_has_the_same_bits(dtype, device):
    a, b = (hl.ImageParam(TYPES[dtype], 1, name) for name in "ab")
    p, f = hl.Param(TYPES[dtype], "p"), hl.Func("f")
    f[x] = tuple(operations(a[x], b[x], hl.Expr(p)))
    f.gpu_tile(x, xi, 32)
    actual, expected = (
        hl.jit(f, [a, b, p], target=target)(*operands(dtype), 7)
        for target in (device, "host-reference")
    )
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    "device", ["host-cuda", pytest.param("host-opencl", marks=pytest.mark.slow)]
)
def test_float64_functions_have_the_same_bits(device):
    a, b = (hl.ImageParam(hl.Float(64), 1, name) for name in "ab")
    f, names = hl.Func("f"), "exp log sin cos tan asin acos atan sinh tanh asinh atanh erf"
    f[x] = (
        *(getattr(hl, n)(a[x]) for n in names.split()),
        hl.pow(a[x], b[x]),
        hl.atan2(a[x], b[x]),
    )
    f.gpu_tile(x, xi, 16)
    actual, expected = (
        hl.jit(f, [a, b], target=target)(*operands(np.float64))
        for target in (device, "host-reference")
    )
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs)


def test_division_and_boolean_vectors(either_target):
    data, least = hl.ImageParam(hl.UInt(8), 1, "data"), hl.Param(hl.Int(32), "least")
    padded = hl.BoundaryConditions.constant_exterior(data, 9)
    f = hl.Func("f")
    f[x] = (60 // (x - 2), least // (x - 2), padded[x - 2], padded[x - 2] < 3)
    f.vectorize(x, 4).gpu_tile(x, xi, 2)
    kernel = hl.jit(f, [data, least], target=either_target)
    quotients, overflowed, values, tests = kernel(np.uint8([1, 2, 3, 4]), -(2**31), shape=8)
    assert quotients[:5].tolist() == [-30, -60, 0, 60, 30]
    assert overflowed[1] == -(2**31)
    assert values.tolist() == [9, 9, 1, 2, 3, 4, 9, 9]
    assert tests.view(np.uint8).tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint32, np.int64])
@pytest.mark.parametrize("device", ["host-cuda", "host-opencl"])
def test_a_clamp_can_be_compared_with_what_it_clamps(device, dtype):
    """Each comparison has a kernel of its own, where a compiler may fuse it with the clamp."""
    data, limit = hl.ImageParam(TYPES[dtype], 1, "data"), hl.Param(TYPES[dtype], "limit")
    clamps = [
        lambda m, a, n: m.maximum(m.minimum(a, n), m.zero),
        lambda m, a, n: m.minimum(m.maximum(a, m.zero), n),
        lambda m, a, n: m.maximum(m.minimum(a, n), m.zero + 1),
        lambda m, a, n: m.minimum(a, n),
    ]
    tests = [
        lambda c, a, n: c == a,
        lambda c, a, n: c != n,
        lambda c, a, n: c < a,
        lambda c, a, n: a <= c,
    ]
    values, funcs, expected = np.arange(-8, 8).astype(dtype), [], []
    for clamp, test in itertools.product(clamps, tests):
        clamped = clamp(
            SimpleNamespace(minimum=hl.min, maximum=hl.max, zero=hl.cast(TYPES[dtype], 0)),
            data[x],
            limit,
        )
        funcs.append(hl.Func())
        funcs[-1][x] = hl.select(test(clamped, data[x], limit), clamped, 77)
        funcs[-1].gpu_tile(x, xi, 8)
        clamped = clamp(SimpleNamespace(minimum=np.minimum, maximum=np.maximum, zero=0), values, 3)
        expected.append(np.where(test(clamped, values, 3), clamped, 77).tolist())
    results = hl.jit(funcs, [data, limit], target=device)(values, 3)
    assert [k for k, result in enumerate(results) if result.tolist() != expected[k]] == []


def test_any_name_is_safe():
    names = [
        "kernel",
        "float4",
        "M_PI",
        "größe",
        "画像",
        "2 */ x",
        "a\\",
        "a??/\n#error",
        "cl_khr_fp64",
        "_",
        "t",
    ]
    params = [hl.Param(hl.Int(32), name, 1) for name in names]
    loop, inner = hl.Var("for"), hl.Var("é\n")
    stages = [hl.Func(name) for name in names]
    for k, stage in enumerate(stages):
        stage[loop] = (stages[k - 1][loop] if k else loop) * 2 + params[k]
    stages[-1].gpu_tile(loop, inner, 4)
    for stage in stages[:-1]:
        stage.compute_at(stages[-1], inner)
    kernel = hl.jit(stages[-1], params, target="host-opencl")
    np.testing.assert_array_equal(kernel(shape=8), (np.arange(8) + 1) * 2 ** len(names) - 1)
    assert kernel.source("opencl").isascii()


def test_kernels_print_and_fail_requirements(either_target, capsys):
    limit, (g, f) = hl.Param(hl.Int(32), "limit"), hl.funcs("g f")
    g[x] = hl.require(
        x < limit, hl.print_when(x == 5, x, "is", hl.f32(x) / 2, hl.i8(-x)), "too far:", x
    )
    f[x] = g[x] + g[x + 1]
    g.compute_at(f.gpu_tile(x, xi, 4), x).gpu_threads(x)
    kernel = hl.jit(f, [limit], target=either_target)
    with pytest.raises(hl.HalideError, match="too far: 8"):
        kernel(8, shape=8)
    capsys.readouterr()
    assert kernel(9, shape=8).tolist() == list(range(1, 17, 2))
    assert capsys.readouterr().out == "5 is 2.500000 -5\n"


@pytest.mark.parametrize("dtype", [np.int32, np.uint16, np.uint8, np.int64])
def test_products_with_one_factor_in_common_keep_their_own_powers_of_two(target, dtype):
    x, xi = hl.vars("x xi")
    rows, results = hl.ImageParam(dtype, 2, "rows"), hl.Func("results")
    results[x] = [
        rows[x, 0] * rows[x, 1 + i] * power + rows[x, 4] for i, power in enumerate([4, 4, 2])
    ]
    given = np.random.default_rng(0).integers(1, 100, (5, 32)).astype(dtype)
    found = hl.jit(results.gpu_tile(x, xi, 32), [rows], target=target)(given, shape=32)
    np.testing.assert_array_equal(found, given[0] * given[1:4] * dtype([[4], [4], [2]]) + given[4])


def test_tests_of_one_value_that_become_a_table_of_jumps(target):
    f, r = hl.Func("f"), hl.RDom([(0, 8)])
    r.where(x + r.x == 9)
    f[x] = x
    f[x] *= r.x + 2
    f.gpu_tile(x, xi, 8).update().gpu_tile(x, xi, 8).unroll(r.x)
    expected = [i * (11 - i) if 2 <= i <= 9 else i for i in range(16)]
    assert hl.jit(f, target=target)(shape=16).tolist() == expected


@pytest.mark.parametrize("device", ["host-cuda", "host-opencl"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_choice_between_zeros_keeps_the_sign_of_the_one_chosen(dtype, device):
    a, f = hl.ImageParam(TYPES[dtype], 2), hl.Func()
    plus, minus = (hl.cast(TYPES[dtype], zero) for zero in (0.0, -0.0))
    less, more = a[x, 2], a[x, 3]
    f[x] = (
        hl.min(a[x, 0], plus),
        hl.max(a[x, 1], minus),
        hl.select(less < plus, less, plus),
        hl.select(more > minus, more, minus),
    )
    zeros = np.tile(np.array([0.0, -0.0], dtype), (4, 1))
    results = hl.jit(f.gpu_threads(x), [a], target=device)(zeros, shape=2)
    assert np.signbit(results).tolist() == [[False] * 2, [True] * 2] * 2


@pytest.mark.parametrize("device", ["host-cuda", "host-opencl"])
def test_a_choice_between_zeros_keeps_the_sign_of_one_that_was_widened(device):
    a = hl.ImageParam(hl.Float(32), 1)
    f = hl.lambda_func(x, hl.max(hl.f64(0.0), hl.f64(a[x]))).gpu_threads(x)
    assert np.signbit(hl.jit(f, [a], target=device)(np.float32([0, -0.0]))).tolist() == [0, 1]
