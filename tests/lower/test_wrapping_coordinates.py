"""A coordinate is the int32 that NumPy computes, wrapped or not, unless the call is refused.

Lowering turns arithmetic in coordinates into arithmetic that never wraps, and checks before the run
that it fits. What it cannot check must be left to wrap. Random expressions over values at the ends
of int32's range probe the line between the two.
"""

import random

import numpy as np
import pytest

import halide_c as hl

LEAST, MOST = -(2**31), 2**31 - 1
EDGES = [LEAST, LEAST + 1, -(2**28), -7, -1, 0, 1, 3, 2**25, 2**27, 2**28, 2**30, MOST]
COUNT = 16
INDICES = np.arange(COUNT)
x, xi = hl.vars("x xi")


def remainder(a, b):
    return np.where(b == 0, 0, a % np.maximum(abs(b), 1))


def quotient(a, b):
    return np.where(b == 0, 0, (a - remainder(a, b)) // np.where(b == 0, 1, b))


# Each is written for Exprs, and then for int64 arrays.
OPERATIONS = {
    "{} + {}": np.add,
    "{} - {}": np.subtract,
    "{} * {}": np.multiply,
    "{} / {}": quotient,
    "{} % {}": remainder,
    "{} ^ {}": np.bitwise_xor,
    "{} & {}": np.bitwise_and,
    "hl.min({}, {})": np.minimum,
    "hl.max({}, {})": np.maximum,
    "hl.i32(hl.absd({}, {}))": lambda a, b: abs(a - b),
    "hl.select(x % 2 == 0, {}, {})": lambda a, b: np.where(INDICES % 2 == 0, a, b),
    "hl.i32({} < {})": np.less,
    "hl.i32(hl.abs({}))": abs,
    "~{}": np.invert,
    "-{}": np.negative,
    "{} << 5": lambda a: a << 5,
    "{} >> 5": lambda a: a >> 5,
}


def draw(rng, leaves, depth):
    """An expression's text, and its values."""
    if depth == 0 or rng.random() < 0.15:
        number = rng.choice([edge for edge in EDGES if edge])
        return rng.choice([*leaves.items(), (f"hl.i32({number})", np.full(COUNT, number))])
    form, operation = rng.choice(list(OPERATIONS.items()))
    texts, values = zip(
        *(draw(rng, leaves, depth - 1) for _ in range(form.count("{}"))), strict=True
    )
    return f"({form.format(*texts)})", operation(*values).astype(np.int32).astype(np.int64)


USES = {
    "table[hl.clamp({}, 0, 9)]": lambda a: a.clip(0, 9),
    "table[{} % 10]": lambda a: a % 10,
    "table[{} & 7]": lambda a: a & 7,
    "table[hl.clamp(hl.i32(hl.f64({}) / 3), 0, 9)]": lambda a: a.clip(0, 27) // 3,
    "hl.select({} < 5, table[1], table[x % 10])": lambda a: np.where(a < 5, 1, INDICES % 10),
}
SCHEDULES = [
    lambda f, table: None,
    lambda f, table: f.vectorize(x, 4),
    lambda f, table: (f.vectorize(x, 16), table.compute_root()),
    lambda f, table: table.compute_at(f.split(x, x, xi, 8).vectorize(xi), x),
    lambda f, table: table.compute_at(f.split(x, x, xi, 4).vectorize(xi), xi),
    lambda f, table: f.gpu_tile(x, x, xi, 8),
    lambda f, table: table.compute_at(f.gpu_tile(x, x, xi, 8), xi),
]


def look_up(text, words, bytes_, p, q, schedule):
    """The values of an expression that reads a table of 0 to 9."""
    f, table = hl.funcs("f table")
    table[x] = hl.Buffer(np.arange(10))[x]
    names = {"hl": hl, "x": x, "words": hl.Buffer(words), "bytes": hl.Buffer(bytes_)}
    names |= {"p": hl.Param(hl.Int(32), "p", p), "q": hl.Param(hl.Int(32), "q", q), "table": table}
    f[x] = eval(text, names)
    schedule(f, table)
    return np.asarray(
        f.realize([COUNT], hl.Target("host-simulator" if schedule in SCHEDULES[-2:] else "host"))
    )


def check(seed):
    """Whether the random expression ran. If it did, it gave the right values."""
    rng = random.Random(seed)
    words, bytes_ = np.int32(rng.choices(EDGES, k=COUNT)), np.uint8(list(rng.randbytes(COUNT)))
    p, q = rng.choices(EDGES, k=2)
    leaves = {"x": INDICES, "p": p, "q": q, "words[x]": words, "hl.i32(bytes[x])": bytes_}
    leaves = {text: np.full(COUNT, value, np.int64) for text, value in leaves.items()}
    text, expected = draw(rng, leaves, rng.randint(1, 4))
    use, used = rng.choice(list(USES.items()))
    try:
        found = look_up(use.format(text), words, bytes_, p, q, rng.choice(SCHEDULES))
    except hl.BoundsError:
        return False
    np.testing.assert_array_equal(found, used(expected), f"{seed}: {text}, p={p}, q={q}")
    return True


@pytest.mark.parametrize("count", [300, pytest.param(6000, marks=pytest.mark.slow)])
def test_random_arithmetic_at_the_ends_of_int32(count):
    assert sum(map(check, range(count))) > 0.85 * count


WORDS, BYTES = np.full(COUNT, -1, np.int32), np.arange(COUNT, dtype=np.uint8) * 16


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(p + x) / words[x]", [0] + [9] * 15),
        ("p / ~(x ^ (x & 12))", [0, 9, 9, 9] * 4),
        ("~(hl.i32(bytes[x]) * q + 2**28)", [0, 0, 0, 0, 9, 9, 9, 9] * 2),
    ],
)
@pytest.mark.parametrize("schedule", SCHEDULES[:2])
def test_what_cannot_be_checked_before_the_run_wraps(text, expected, schedule):
    read = f"table[hl.clamp({text}, 0, 9)]"
    assert list(look_up(read, WORDS, BYTES, LEAST, 2**25, schedule)) == expected


def test_a_quotient_by_data_of_either_sign_is_no_larger_than_its_dividend():
    divisors = np.int32([-1, 1, -2, 2] * 2)
    f = hl.Func()
    f[x] = hl.Buffer(np.arange(15))[x / hl.Buffer(divisors)[x] + 7]
    assert list(f.realize([8])) == list(quotient(np.arange(8), divisors) + 7)


def test_a_mask_that_is_needless_still_bounds():
    read = "table[(hl.i32(bytes[x] > 100) % words[x]) & 7]"
    assert list(look_up(read, -2 * WORDS, BYTES, 0, 0, SCHEDULES[-1])) == list(BYTES > 100)


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_the_bounds_of_a_remainder_of_data_do_not_overflow_a_lane(target):
    image, (table, f) = hl.ImageParam(hl.Int(8), 1), hl.funcs("table f")
    table[x] = hl.f32(3 * x)
    table[x] += 1
    # It may be any float16, infinities too, but here it is the middle of a texel.
    place = hl.cast(hl.Float(16), hl.f32(image[x]) * (hl.f32(x) * 1000 + 1) + 0.5)
    f[x] = hl.sample(table, hl.Sampler("repeat", "linear"), [hl.f32(place)], bounds=[(-1, 5)])
    f.vectorize(x, 4)
    result = hl.jit(f, [image], target=target)(np.int8([3, 1, 0, 0]))
    np.testing.assert_array_equal(result, [10, 4, 1, 1])


@pytest.mark.parametrize(
    "index",
    [
        lambda _, s: s * 100_000,
        lambda _, s: s - 2147483505,
        lambda _, s: s * s * s,
        lambda _, s: s // 2 * 200_000,
        lambda maximum, s: maximum(s, 0) * 100_000,
    ],
)
def test_a_narrow_integer_is_not_refused_for_what_its_type_could_hold(index):
    p, v = hl.ImageParam(hl.Int(32), 1), hl.Var()
    f = hl.lambda_func(v, p[hl.clamp(index(hl.max, hl.i32(hl.i16(v))), 0, 7)])
    values = np.arange(8, dtype=np.int32)
    expected = np.clip(index(np.maximum, values), 0, 7)
    np.testing.assert_array_equal(hl.jit(f, [p])(values), expected)


def test_a_product_whose_bounds_outgrow_64_bits_compiles():
    p, n, v, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.Var(), hl.Func()
    r = hl.RDom([(3, 4), (2, 4)])
    r.where(r.y >= -1)
    side = r.x * -1 + n * -3 + v + 1
    f[v] += p[side * side * (side * r.y) + 40]
    sides, factors = np.mgrid[1:5, 2:6]
    kernel = hl.jit(f, [p, n], target="host-simulator")
    values = np.arange(400, dtype=np.int32)
    with pytest.raises(hl.BoundsError):
        kernel(values, 2**31 - 2, shape=2)
    assert kernel(values, -2, shape=1) == (sides**3 * factors + 40).sum()


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "text", ["x * 1103515245 + 12345", "x << 29", "(x * -1640531535) >> 16", "x + 2147483640"]
)
def test_a_hash_of_a_var_wraps(text, use, schedule):
    expected = USES[use](eval(text, {"x": np.int32(INDICES)}).astype(np.int64))
    found = look_up(use.format(f"({text})"), WORDS, BYTES, 0, 0, schedule)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("(x << 20) // n", 2048),
        ("(x * 2073600 + 5) % 1920", 1000),
        ("(x + 2**30) // n", 9),
        ("(x * (2**28 + 1)) >> 27", 8),
    ],
)
def test_large_coordinates_that_do_not_wrap_need_only_what_they_read(text, count):
    image, n, f = hl.ImageParam(hl.Int(64), 1), hl.Param(hl.Int(32)), hl.Func()
    f[x] = image[eval(text, {"x": x, "n": n})]
    expected = eval(text, {"x": np.arange(count), "n": 3 << 19})
    found = hl.jit(f, [image, n])(np.arange(expected.max() + 1), 3 << 19, shape=count)
    np.testing.assert_array_equal(found, expected)
