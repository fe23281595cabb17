"""Random predicates, whose arithmetic may wrap: a call gives NumPy's sum, or its input is short."""

import operator
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

SMALL, VAST = [-4, -3, -1, 1, 1, 2, 3, 6], [2**30 + 1, -1640531535, 2**31 - 1, 65536]
TESTS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
DOMAIN, WIDTH, MIDDLE = [(-2, 5), (1, 3)], 2, 16


def draw(seed, *variables):
    """A predicate and a coordinate, of Exprs or of int32 arrays."""
    pick = random.Random(seed).choice
    factors = SMALL + VAST * (seed % 2)

    def term():
        a, b = (pick(variables) * pick(factors) + pick(factors) for _ in range(2))
        return pick([a, a + b, a + b, (a + b) // 2, (a + b) ^ 3, a % 5, a * b])

    def test():
        return pick(TESTS)(term(), pick([0, pick(factors), variables[-1]]))

    predicate = pick([test(), test() & test(), test() | test(), (test() | test()) & test()])
    r, s, x, _ = variables
    return predicate, pick([r, x + s, r + s + x, (r + s) ^ 1, (r * 3 - s) & 7]) + MIDDLE


@pytest.mark.parametrize("seed", range(60))
def test_a_predicated_sum_is_right_or_its_input_is_refused(seed):
    p, n, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.Func()
    x, r = hl.Var(), hl.RDom(DOMAIN)
    predicate, coordinate = draw(seed, r.x, r.y, x, n)
    r.where(predicate)
    f[x] += p[coordinate] * r.y
    if seed % 3 == 0:
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        f.update().split(r.x, outer, inner, 2).rfactor(inner, hl.Var())
    kernel = hl.jit(f, [p, n], target="host-simulator")
    ranges = (slice(low, low + extent) for low, extent in DOMAIN)
    xs, rs, ss = np.mgrid[(slice(WIDTH), *ranges)].astype(np.int32)
    values = np.arange(2 * MIDDLE, dtype=np.int32) ** 2 + 1
    for value in (0, 3, -4, 2**31 - 2):
        holds, at = draw(seed, rs, ss, xs, np.full_like(xs, value))
        expected = (values[at] * ss * holds).sum((1, 2))
        assert_array_equal(kernel(values, value, shape=WIDTH), expected)
        if holds.any():
            with pytest.raises(hl.BoundsError):
                kernel(values[: at[holds].max()], value, shape=WIDTH)


@pytest.mark.parametrize("first, extent", [(5, 2), (3, 9), (10, 20)])
@pytest.mark.parametrize("factor", [2_000_000_000, 2_000_000_001])
def test_a_predicate_whose_products_outgrow_64_bits_needs_all_that_it_reads(first, extent, factor):
    def holds(r, s, n):
        return (r * factor + s * (factor % 2)) // 2 * factor < n

    p, n, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.Func()
    r = hl.RDom([(first, extent), (1, 3)])
    r.where(holds(r.x, r.y, n) & holds(r.x, r.y, 0))
    f[()] += p[r.x]
    kernel, values = hl.jit(f, [p, n]), np.arange(32, dtype=np.int32) ** 2 + 1
    rs, ss = np.mgrid[first : first + extent, 1:4].astype(np.int32)
    read = rs[holds(rs, ss, 0)]
    assert kernel(values, 0) == values[read].sum()
    with pytest.raises(hl.BoundsError):
        kernel(values[: read.max()], 0)
