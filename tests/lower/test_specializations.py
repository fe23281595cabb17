"""Specializations beside the other directives."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x, y, xo, xi, u = map(hl.Var, ("x", "y", "xo", "xi", "u"))
P = np.arange(32, dtype=np.int32) * 3 + 1


@pytest.mark.parametrize("count", [5, 8, 16])
def test_a_specialization_narrows_what_its_tail_reaches(count):
    p = hl.ImageParam(hl.Int(32), 1)
    f = hl.lambda_func(x, p[x])
    f.specialize(f.output_buffer().width() >= 8).vectorize(x, 8, hl.TailStrategy.RoundUp)
    assert_array_equal(hl.jit(f, [p])(P[:count], out=np.empty(count, np.int32)), P[:count])


def test_a_producer_needs_no_place_in_a_branch_that_fails():
    p, yes = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Bool())
    g = hl.lambda_func(x, p[x] + 1)
    f = hl.lambda_func(x, g[x] * 2)
    f.specialize(yes).split(x, xo, xi, 8)
    f.specialize_fail("no")
    g.compute_at(f, xo)
    kernel = hl.jit(f, [p, yes])
    assert_array_equal(kernel(P, True), (P + 1) * 2)
    with pytest.raises(hl.HalideError, match="no"):
        kernel(P, False)


@pytest.mark.parametrize("flag", [False, True])
def test_a_func_is_computed_with_a_specialized_one(flag):
    yes = hl.Param(hl.Bool())
    a, b = hl.lambda_func(x, y, x + y).compute_root(), hl.lambda_func(x, y, x * y).compute_root()
    b.specialize(yes).vectorize(x, 4)
    a.compute_with(b, y)
    rows, columns = np.indices((3, 9))
    result = hl.jit(hl.lambda_func(x, y, a[x, y] + b[x, y]), [yes])(flag, shape=(3, 9))
    assert_array_equal(result, rows + columns + rows * columns)


@pytest.mark.parametrize("factored", ["first", "nested", "second", "default", "all"])
def test_any_branch_of_an_update_can_be_factored(factored):
    p, mode = hl.ImageParam(hl.Int(32), 2), hl.Param(hl.Int(32))
    r, f = hl.RDom([(0, 8), (0, 4)]), hl.Func()
    f[()] = 5
    f[()] += p[r.x, r.y]
    f[()] *= 2
    first = f.update().specialize(mode < 2)
    nested = first.specialize(mode == 0)
    second = f.update().specialize(mode < 3)
    branches = {"first": first, "nested": nested, "second": second, "default": f.update()}
    for name, branch in branches.items():
        if factored in (name, "all"):
            branch.rfactor(r.y, u).compute_root().update().parallel(u)
    assert f.num_update_definitions() == 2
    kernel = pickle.loads(pickle.dumps(hl.jit(f, [p, mode])))
    assert [kernel(P.reshape(4, 8), i) for i in range(4)] == [(P.sum() + 5) * 2] * 4


@pytest.mark.parametrize("directive", ["rfactor", "atomic"])
@pytest.mark.parametrize("keeps_if_true", [False, True])
def test_a_sum_that_a_select_may_skip_is_associative(directive, keeps_if_true):
    p, r, f = hl.ImageParam(hl.Int(32), 2), hl.RDom([(0, 8), (0, 4)]), hl.Func()
    value = p[r.x, r.y]
    f[()] = 0
    if keeps_if_true:
        f[()] = hl.select(value % 2 == 0, f[()], f[()] + value)
    else:
        f[()] = hl.select(value % 2 == 1, f[()] + value, f[()])
    if directive == "rfactor":
        f.update().rfactor(r.x, u).compute_root().update().vectorize(u)
    else:
        f.update().atomic().parallel(r.y).vectorize(r.x)
    assert hl.jit(f, [p])(P.reshape(4, 8)) == P[P % 2 == 1].sum()
