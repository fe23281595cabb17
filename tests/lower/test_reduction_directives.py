"""What rfactor, atomic and vectorizing make of an update."""

import re

import numpy as np
import pytest
from lowered import noted, ri, ro, run, statement, x, xi, y
from numpy.testing import assert_array_equal

import halide_c as hl

VALUES = np.random.default_rng(2).integers(0, 8, 100).astype(np.int32)


def total():
    f, r = hl.Func("f"), hl.RDom([(0, VALUES.size)], "r")
    f[()] += hl.Buffer(VALUES)[r]
    return f, r


def histogram():
    f, r = hl.Func("f"), hl.RDom([(0, VALUES.size)], "r")
    f[x] = 0
    f[hl.clamp(hl.Buffer(VALUES)[r], 0, 7)] += 1
    return f, r


def test_rfactor_turns_an_rvar_into_a_loop_that_can_be_parallel(nest):
    f, r = total()
    partial = f.update().split(r.x, ro, ri, 16).rfactor(ro, y)
    partial.compute_root().update().parallel(y)
    assert re.search(r"produce f_intm:.*parallel y.*for ri.*consume f_intm:.*for ro", nest(f), re.S)
    assert run(f) == VALUES.sum()
    assert_array_equal(run(partial, 7), np.add.reduceat(VALUES, range(0, 100, 16)))


def test_a_vectorized_atomic_sum_adds_its_lanes_together_first():
    f, r = total()
    f.update().atomic().vectorize(r.x, 8)
    text = statement(f, shape=())
    assert "reduce<+" in text
    assert "atomic" not in text
    assert run(f) == VALUES.sum()


def test_nested_vectors_reduce_only_the_lanes_that_share_an_element():
    f, r = hl.Func("f"), hl.RDom([(0, 4)], "r")
    f[x] += hl.Buffer(VALUES)[4 * x + r]
    f.bound(x, 0, 24).update().split(x, x, xi, 8).atomic().vectorize(r.x).vectorize(xi)
    assert "reduce<+, 8>" in statement(f, shape=(24,))
    assert_array_equal(run(f, 24), VALUES[:96].reshape(24, 4).sum(1))


def test_lanes_that_a_guard_leaves_out_read_no_address_to_reduce_into():
    f, r, rows = hl.Func("f"), hl.RDom([(0, 4)], "r"), VALUES[:5]
    f[x, y] = 0
    f[x, hl.clamp(hl.Buffer(rows)[x], 0, 7)] += r.x
    f.update().atomic().vectorize(x, 8).vectorize(r.x)
    assert_array_equal(f.realize([5, 8], "host-simulator"), 6 * (np.c_[:8] == rows))


@pytest.mark.parametrize("is_parallel", [True, False])
def test_atomic_stores_are_made_only_where_threads_can_meet(is_parallel):
    f, r = histogram()
    update = f.update().atomic().split(r.x, ro, ri, 8).vectorize(ri)
    if is_parallel:
        update.parallel(ro)
    assert ("atomic" in statement(f, shape=(8,))) == is_parallel
    assert_array_equal(run(f, 8), np.bincount(VALUES))


def test_a_predicate_on_coordinates_shortens_the_loop(printed):
    f, r = hl.Func("f"), hl.RDom([(0, 1000)], "r")
    r.where(r.x <= x)
    f[x] += noted(hl.Buffer(VALUES[:4])[r], x, r.x)
    assert_array_equal(f.realize([4]), np.cumsum(VALUES[:4]))
    assert printed() == [(i, k) for i in range(4) for k in range(i + 1)]
    assert "if " not in statement(f, shape=(4,))


def test_a_predicate_that_leaves_a_point_nothing_to_do_needs_no_input_for_it():
    r = hl.RDom([(0, 3)], "r")
    r.where(r.x >= x)
    f = hl.lambda_func(x, hl.sum(hl.Buffer(np.array([1, 2, 4], np.int32))[r]))
    assert_array_equal(run(f, 6), [7, 6, 4, 0, 0, 0])
