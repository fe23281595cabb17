"""Nested vectors that reduce under guards read nothing for the lanes that are left out."""

import random

import numpy as np
import pytest
from lowered import ri, x, xi, y

import halide_c as hl

ROWS = 5
# Each is written once, for Exprs and for ndarrays: of the column, the step, and three tables.
CONDITIONS = [
    lambda i, k, p, s, q: k >= 0,
    lambda i, k, p, s, q: k >= 1,
    lambda i, k, p, s, q: i >= k,
    lambda i, k, p, s, q: p[i] > 1,
    lambda i, k, p, s, q: s[k] > 1,
    lambda i, k, p, s, q: q[i, k] > 1,
]
TERMS = [
    lambda i, k, p, s, q: p[i],
    lambda i, k, p, s, q: p[i // 2],
    lambda i, k, p, s, q: s[k],
    lambda i, k, p, s, q: q[i, k],
    lambda i, k, p, s, q: k % ROWS,
]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_guarded_scatter_is_numpys_and_stays_inside_its_inputs(seed):
    dice, numbers = random.Random(seed), np.random.default_rng(seed)
    width, steps = dice.randint(1, 13), dice.randint(1, 7)
    tables = [
        numbers.integers(0, ROWS, shape, np.int32) for shape in (width, steps, (width, steps))
    ]
    condition, row, term = dice.choice(CONDITIONS), dice.choice(TERMS), dice.choice(TERMS)

    f, r = hl.Func("f"), hl.RDom([(0, steps)], "r")
    exprs = (x, r.x, *(hl.Buffer(table.T) for table in tables))
    r.where(condition(*exprs))
    f[x, y] = 0
    f[x, hl.clamp(row(*exprs), 0, ROWS - 1)] += term(*exprs) + r.x
    update = f.update().atomic()
    update.split(x, x, xi, dice.choice([2, 3, 4, 8])).split(r.x, r.x, ri, dice.choice([2, 3, 4, 8]))
    update.reorder(*dice.sample([xi, ri], 2), r.x, x).vectorize(xi).vectorize(ri)

    arrays = (*np.indices((width, steps)), *tables)
    expected = np.zeros((ROWS, width), np.int32)
    added = (term(*arrays) + arrays[1]) * condition(*arrays)
    np.add.at(expected, (row(*arrays), arrays[0]), added)
    np.testing.assert_array_equal(f.realize([width, ROWS], "host-simulator"), expected)
