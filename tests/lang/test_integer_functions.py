"""Every integer function against Python's unbounded integers, at the edges of each type."""

import itertools

import numpy as np
import pytest

import halide_c as hl

x = hl.Var("x")
DTYPES = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
on_targets = pytest.mark.parametrize("target", ["host-reference", "host"])


def short_name(dtype):
    return f"{dtype.kind}{8 * dtype.itemsize}"


def limits(dtype):
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def saturated(value, dtype):
    low, high = limits(dtype)
    return min(max(value, low), high)


def wrapped(value, dtype):
    low, high = limits(dtype)
    return (value - low) % (high - low + 1) + low


def samples(dtype):
    low, high = limits(dtype)
    values = {0, 1, 2, 3, 7, -1, -2, -7, low, low + 1, high // 2, high // 2 + 1, high - 1, high}
    values |= set(np.random.default_rng(0).integers(low, high, 3, dtype).tolist())
    return sorted(value for value in values if low <= value <= high)


def check(target, columns, cases):
    """`columns` are (values, dtype); `cases` maps a name to the function and its specification."""
    rows = list(itertools.product(*(values for values, _ in columns)))
    inputs = [
        hl.Buffer(np.array(column, dtype))[x]
        for column, (_, dtype) in zip(zip(*rows, strict=True), columns, strict=True)
    ]
    f = hl.Func()
    f[x] = tuple(function(*inputs) for function, _ in cases.values())
    f.vectorize(x, 8)
    results = map(np.asarray, f.realize([len(rows)], target=target))
    for (name, (_, specification)), result in zip(cases.items(), results, strict=True):
        expected = {row: wrapped(specification(*row), result.dtype) for row in rows}
        assert dict(zip(rows, result.tolist(), strict=True)) == expected, name


def truncated_quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def shifted_right(a, count):
    return a >> count if count >= 0 else a << -count


def rounded_right(a, count):
    return (a + (1 << count - 1)) >> count if count > 0 else a << -count


@on_targets
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arithmetic(dtype, target):
    specifications = {
        "absd": lambda a, b: abs(a - b),
        "saturating_add": lambda a, b: saturated(a + b, dtype),
        "saturating_sub": lambda a, b: saturated(a - b, dtype),
        "halving_add": lambda a, b: (a + b) >> 1,
        "halving_sub": lambda a, b: (a - b) >> 1,
        "rounding_halving_add": lambda a, b: (a + b + 1) >> 1,
        "div_round_to_zero": truncated_quotient,
        "mod_round_to_zero": lambda a, b: a - b * truncated_quotient(a, b) if b else 0,
    }
    cases = {name: (getattr(hl, name), value) for name, value in specifications.items()}
    if dtype.itemsize < 8:
        mask = 256**dtype.itemsize - 1
        cases |= {
            "widening_add": (hl.widening_add, lambda a, b: a + b),
            "widening_sub": (hl.widening_sub, lambda a, b: a - b),
            "widening_mul": (hl.widening_mul, lambda a, b: a * b),
            "mixed signs": (
                lambda a, b: hl.widening_mul(a, hl.cast(hl.UInt(8 * dtype.itemsize), b)),
                lambda a, b: a * (b & mask),
            ),
            "widen_right_sub": (
                lambda a, b: hl.widen_right_sub(hl.widening_mul(a, a), b),
                lambda a, b: a * a - b,
            ),
            "concat_bits": (
                lambda a, b: hl.concat_bits([a, b]),
                lambda a, b: (a & mask) + b * (mask + 1),
            ),
        }
    check(target, [(samples(dtype), dtype)] * 2, cases)


@on_targets
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_casts_and_bit_counts(dtype, target):
    bits = 8 * dtype.itemsize
    cases = {
        "abs": (hl.abs, abs),
        "popcount": (hl.popcount, lambda a: (a % 2**bits).bit_count()),
        "leading": (hl.count_leading_zeros, lambda a: bits - (a % 2**bits).bit_length()),
        "trailing": (hl.count_trailing_zeros, lambda a: (a & -a).bit_length() - 1 if a else bits),
        "extract_bits": (lambda a: hl.extract_bits(hl.Int(16), a, 3), lambda a: a % 2**bits >> 3),
        "cube": (lambda a: a**3, lambda a: a**3),
    }
    for to in DTYPES:
        cases[str(to)] = (getattr(hl, short_name(to) + "_sat"), lambda a, to=to: saturated(a, to))
    check(target, [(samples(dtype), dtype)], cases)


@on_targets
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_shifts(dtype, target):
    bits = 8 * dtype.itemsize
    counts = [0, 1, 3, bits - 1, bits, bits + 1, 127, -1, -3, -bits, -bits - 1, -128]
    shifts = {
        ">>": (lambda a, n: a >> n, shifted_right),
        "<<": (lambda a, n: a << n, lambda a, n: shifted_right(a, -n)),
        "rounding >>": (hl.rounding_shift_right, rounded_right),
        "rounding <<": (hl.rounding_shift_left, lambda a, n: rounded_right(a, -n)),
    }
    if bits < 64:
        shifts["widening <<"] = (hl.widening_shift_left, lambda a, n: shifted_right(a, -n))
        shifts["widening >>"] = (hl.widening_shift_right, shifted_right)
    cases = dict(shifts)
    for (name, (function, value)), n in itertools.product(shifts.items(), [0, 3, bits, -bits, 300]):
        cases[f"{name} {n}"] = (
            lambda a, _, function=function, n=n: function(a, n),
            lambda a, _, value=value, n=n: value(a, n),
        )
    check(target, [(samples(dtype), dtype), (counts, np.int8)], cases)


@on_targets
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_multiply_and_shift(dtype, target):
    bits = 8 * dtype.itemsize
    counts = [0, 1, bits - 1, bits, bits + 1, 2 * bits - 1, 2 * bits, 255]
    cases = {}
    for name, shift in [
        ("mul_shift_right", shifted_right),
        ("rounding_mul_shift_right", rounded_right),
    ]:
        for fixed in (None, 1, bits - 1, bits, bits + 1):
            cases[f"{name} {fixed}"] = (
                lambda a, b, q, name=name, n=fixed: getattr(hl, name)(a, b, n or q),
                lambda a, b, q, shift=shift, n=fixed: saturated(shift(a * b, n or q), dtype),
            )
    check(target, [(samples(dtype), dtype)] * 2 + [(counts, np.uint8)], cases)


@on_targets
@pytest.mark.parametrize("dtype", [d for d in DTYPES if d.itemsize < 8], ids=str)
def test_lerp(dtype, target):
    low, high = limits(dtype)
    whole = high - low

    def blend(a, b, weight):
        return ((a - low) * (whole - weight) + (b - low) * weight + whole // 2) // whole + low

    cases = {
        "uint8": (hl.lerp, lambda a, b, w: blend(a, b, w * (whole // 255))),
        "uint64": (
            lambda a, b, w: hl.lerp(a, b, hl.u64(w) << 56),
            lambda a, b, w: blend(a, b, w * (whole + 1) // 256),
        ),
        "float": (
            lambda a, b, w: hl.lerp(a, b, hl.f32(w) / 256),
            lambda a, b, w: blend(a, b, w * whole // 256),
        ),
    }
    check(target, [(samples(dtype), dtype)] * 2 + [([0, 1, 127, 128, 254, 255], np.uint8)], cases)


@on_targets
def test_bool_is_a_one_bit_unsigned_integer(target):
    operations = {
        "+": lambda a, b: a + b,
        "-": lambda a, b: a - b,
        "*": lambda a, b: a * b,
        "<": lambda a, b: a < b,
        ">=": lambda a, b: a >= b,
        "<<": lambda a, b: a << b,
    }
    cases = {
        name: (lambda a, b, f=f: hl.u8(f(a, b)), lambda a, b, f=f: f(a, b) % 2)
        for name, f in operations.items()
    }
    check(target, [([0, 1], np.bool_)] * 2, cases)
