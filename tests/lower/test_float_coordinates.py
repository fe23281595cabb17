"""The regions that are read at coordinates computed in floats."""

import numpy as np
import pytest
from lowered import run, x, y
from numpy.testing import assert_array_equal

import halide_c as hl


@pytest.mark.parametrize(
    ("coordinate", "model"),
    [
        (lambda: hl.log(hl.abs(x + 1) + 1.0) * 3, lambda x: np.log(x + 2) * 3),
        (lambda: hl.exp(hl.min(x, 9) * 0.25), lambda x: np.exp(np.minimum(x, 9) * 0.25)),
    ],
)
def test_a_float_coordinate_stays_bounded_through_many_levels(coordinate, model):
    table, depth = hl.Buffer(np.arange(12, dtype=np.int32)), 5
    f, r = hl.lambda_func(x, table[hl.i32(coordinate())]), hl.RDom([(0, 2)])
    expected = model(np.arange(10)).astype(np.int32)
    for _ in range(depth):
        inner, f = f, hl.Func()
        f[x] += inner[x] + inner[r.x]
        expected = 2 * expected + expected[:2].sum()
    assert np.asarray(f.realize([10])).tolist() == expected.tolist()


@pytest.mark.parametrize("is_sliding", [False, True])
@pytest.mark.parametrize(
    "curve",
    [
        lambda m, a: m.log(a) * 3,
        lambda m, a: m.sqrt(a),
        lambda m, a: 10.5 / a,
        lambda m, a: 10.5 / m.sqrt(a),
        lambda m, a: m.exp(-a) * 9,
    ],
)
@pytest.mark.parametrize(
    "distance",
    [
        lambda m, x: m.abs(x) + 1.0,
        lambda m, x: (m.abs(x) + 1) * 1.0,
        lambda m, x: m.abs(x - 2.5) + 1,
        lambda m, x: (x - 2.5) * (x - 2.5) + 1,
    ],
)
def test_the_bounds_of_a_distance_stay_clear_of_zero_in_outer_loops(distance, curve, is_sliding):
    """The table's rows are so long that no machine has room for one at every int32."""
    rows = hl.Buffer(np.arange(32, dtype=np.int32).reshape(32, 1))
    table = hl.BoundaryConditions.repeat_edge(rows)
    looked_up = hl.lambda_func(x, table[x * 1000, hl.i32(curve(hl, distance(hl, x)))])
    middle = hl.lambda_func(x, looked_up[x] + 1)
    out = hl.lambda_func(x, middle[x - 2] * 3 + middle[x + 1])
    table.compute_root()
    looked_up.compute_at(middle, x)
    if is_sliding:
        middle.compute_at(out, x).store_root().unroll(x, 3)
    else:
        out.split(x, x, y, 4)
        middle.compute_at(out, x).split(x, x, y, 3)
    values = np.minimum(curve(np, distance(np, np.arange(-2, 8))).astype(np.int32), 31) + 1
    assert_array_equal(run(out, 7), values[:7] * 3 + values[3:])


def test_a_float_that_saturates_a_uint32_is_bounded_in_vector_lanes():
    squares = hl.lambda_func(x, x * x + 1)
    squares[0] = 7
    hundreds = hl.Buffer(np.full(8, 100, np.uint8))
    wrapped = hl.i32(hl.u32(hundreds[x] * (x * 1e7)))  # 0, 1e9, 2e9, and then negative.
    out = hl.lambda_func(x, squares[hl.clamp(wrapped, -3, 2)]).vectorize(x, 8)
    assert_array_equal(run(out, 8), [7, 5, 5, 10, 10, 2, 2, 2])


def test_an_exponential_that_underflows_has_a_bounded_root():
    table = hl.Buffer(np.arange(21, dtype=np.int32))
    out = hl.lambda_func(x, table[hl.i32(hl.sqrt(hl.exp(-x * 4.0)) * 20)])
    assert_array_equal(run(out, 30), (np.exp(-np.arange(30) * 2.0) * 20).astype(np.int32))
