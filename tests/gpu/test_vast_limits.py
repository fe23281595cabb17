"""A kernel works out bounds in 32 bits, from conditions whose limits may be any integer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x, y, xo, xi, yo, yi = hl.vars("x y xo xi yo yi")
VALUES = np.arange(64, dtype=np.int32) ** 2 + 1
THIRD = 2**31 // 3 + 1  # Three times this wraps to just above the least int32.
LIMITS = [3, -2, 5_000_000, -5_000_000, THIRD, -THIRD, 2**31 - 1, -(2**31)]
CONDITIONS = {
    "below a product": lambda a, b, n: a + b + 5 < n * 3,
    "above a product": lambda a, b, n: a - b - 25 > n * 3,
    "less than a product": lambda a, b, n: a - 30 < n * 3,
    "more than a product": lambda a, b, n: a + 30 > n * 3,
    "a quotient below": lambda a, b, n: (a * 137 + b) // 1000 < n // 2,
    "a quotient above": lambda a, b, n: (a + 3000 * b) // 1000 > n * 3,
    "a float": lambda a, b, n: as_float((a + 990) // 1000 + n) >= as_float(b),
    "a moving limit": lambda a, b, n: (a + 990) // 1000 >= n * b,
}

each_condition = pytest.mark.parametrize("holds", CONDITIONS.values(), ids=CONDITIONS)


def as_float(value):
    return hl.f32(value) if isinstance(value, hl.Expr) else value.astype(np.float32)


def parameters():
    return hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32))


@each_condition
@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_predicate_picks_the_terms_of_a_sum(holds, is_scheduled):
    (p, n), f, r = parameters(), hl.Func(), hl.RDom([(0, 30), (1, 20)])
    r.where(holds(r.x, r.y, n))
    f[x] += p[r.y]
    if is_scheduled:
        f.gpu_tile(x, xo, xi, 2).update().gpu_tile(x, xo, xi, 2)
    kernel = hl.jit(f, [p, n], target="host-simulator")
    a, b = np.mgrid[0:30, 1:21].astype(np.int32)
    for limit in LIMITS:
        total = (VALUES[b] * holds(a, b, np.int32([limit]))).sum()
        assert_array_equal(kernel(VALUES, limit, shape=2), [total, total])


@each_condition
@pytest.mark.parametrize("producer", ["in a group", "in a thread", "inline"])
@pytest.mark.parametrize("hint", [hl.likely, hl.Expr])
def test_a_select_skips_only_what_it_does_not_use(holds, producer, hint):
    (p, n), (f, g) = parameters(), hl.funcs("f g")
    g[x, y] = p[x] + y
    f[x, y] = hl.select(holds(x, y, n), hint(g[x, y] + g[x + 1, y]), -1)
    if producer == "in a group":
        f.gpu_tile(x, y, xo, yo, xi, yi, 8, 4)
        g.compute_at(f, xo).gpu_threads(x, y)
    else:
        f.split(x, xo, xi, 8 if producer == "in a thread" else 4).unroll(xi).gpu_tile(y, yo, yi, 4)
    if producer == "in a thread":
        g.compute_at(f, xo)
    kernel = hl.jit(f, [p, n], target="host-simulator")
    b, a = np.mgrid[0:8, 0:32].astype(np.int32)
    for limit in LIMITS:
        expected = np.where(holds(a, b, np.int32([limit])), VALUES[a] + VALUES[a + 1] + 2 * b, -1)
        assert_array_equal(kernel(VALUES, limit, shape=(8, 32)), expected)


@pytest.mark.parametrize(
    "pick",
    [
        lambda where, a, b, n: where(n * b < a - b - 25, a + 1, a + 3),
        lambda where, a, b, n: where(a + n < 0, a * 100, a),
    ],
    ids=["a product in the condition", "a multiple in an arm"],
)
def test_a_select_picks_a_coordinate(pick):
    (_, n), (f, g) = parameters(), hl.funcs("f g")
    g[x, y] = x * x + y
    f[x, y] = g[pick(hl.select, x, y, n), y]
    f.split(x, xo, xi, 8).gpu_tile(y, yo, yi, 4)
    g.compute_at(f, xo)
    kernel = hl.jit(f, [n], target="host-simulator")
    b, a = np.mgrid[0:8, 0:32]
    for limit in [1, -5_000_000, 30_000_000]:
        assert_array_equal(kernel(limit, shape=(8, 32)), pick(np.where, a, b, limit) ** 2 + b)
