"""The schedules that one stage can show to be illegal, and the wrappers that calls go to."""

import numpy as np
import pytest

import halide_c as hl

x, y, xo, xi, yo, yi = hl.vars("x y xo xi yo yi")
ro, ri = hl.RVar("ro"), hl.RVar("ri")
NAMES = {"hl": hl, "Tail": hl.TailStrategy, "ro": ro, "ri": ri}
NAMES |= {var.name(): var for var in (x, y, xo, xi, yo, yi)}


def recurrence():
    r = hl.RDom([(0, 3), (0, 4)], "r")
    f = hl.Func("f")
    f[x, y] = x + y
    f[x, y] = f[x, y] * 2 + r.x * r.y
    return f, r


@pytest.mark.parametrize(
    ("directive", "reason"),
    [
        ("f.split(xo, xo, xi, 2)", "no such loop.* x, y, __outermost"),
        ("f.split(x, y, xi, 2)", "two loops would be named y"),
        ("f.split(x, xi, xi, 2)", "two loops would be named xi"),
        ("f.split(x, xo, xi, 0)", "positive factor, not 0"),
        ("f.split(x, xo, xi, hl.Expr(2) - 3)", "positive factor"),
        ("f.split(x, xo, xi, y)", "split factor of f.* is y"),
        ("f.split(x, xo, xi, 2.5)", "must be an integer"),
        ("f.split(x, ro, ri, 2)", "x is a Var"),
        ("f.tile(x, y, xo, yo, xi, yi, 2, -1)", "positive factor, not -1"),
        ("f.fuse(x, x, xo)", "with itself"),
        ("f.reorder(x, x)", "names x twice"),
        ("f.reorder(hl.Var.outermost(), x)", "cannot go outside"),
        ("f.rename(x, y)", "two loops would be named y"),
        ("f.compute_at(f, x)", "one of its own loops"),
        ("f.bound(xo, 0, 1)", r"not a dimension of f.*\[x, y\]"),
        ("f.bound(x, 0, -1)", "at least 0"),
        ("f.fold_storage(x, 0)", "at least 1"),
        ("f.reorder_storage(x, x)", "names x twice"),
        ("f.specialize(x > 0)", "cannot be specialized on"),
        ("f.prefetch(f, y, x, 1)", "that loop or one outside it"),
        ("f.in_(f)", "in itself"),
        ("u.split(r.x, xo, xi, 2)", r"r\.x is an RVar"),
        ("u.fuse(r.y, x, xo)", r"r\.y is an RVar"),
        ("u.split(r.x, ro, ri, 2, Tail.RoundUp)", "here are GuardWithIf, Predicate, Auto"),
        ("u.vectorize(x, 4, Tail.ShiftInwards)", "here are RoundUp, GuardWithIf"),
        ("u.parallel(x, 4, Tail.RoundUpAndBlend)", "would race"),
        ("u.parallel(r.y)", "race condition.* rfactor"),
        ("u.vectorize(r.x, 2)", "race condition"),
        ("u.reorder(r.y, r.x)", r"r\.x must stay inside r\.y"),
        ("u.fuse(r.y, r.x, ro)", "must stay inside"),
        ("u.tile(r.x, r.y, ro, ri, 2, 2)", "must stay inside"),
        ("u.rfactor(r.y, xo)", "not known to be associative"),
    ],
)
def test_a_refused_directive_changes_nothing(directive, reason):
    f, r = recurrence()
    before = f.update().dump_argument_list()
    with pytest.raises(hl.ScheduleError, match=reason):
        eval(directive, {"f": f, "u": f.update(), "r": r, **NAMES})
    assert f.update().dump_argument_list() == before
    f.tile(x, y, xo, yo, xi, yi, 2, 2)
    expected = np.add.outer(np.arange(2), np.arange(2))
    for j, i in np.ndindex(4, 3):
        expected = expected * 2 + i * j
    np.testing.assert_array_equal(f.realize([2, 2], target="host-reference"), expected)


def test_an_update_cannot_round_up_within_a_tile():
    f = hl.Func()
    f[x] = 10 * x
    f[x] += 3
    update = f.update().split(x, xo, xi, 5)
    with pytest.raises(hl.ScheduleError, match="RoundUp"):
        update.split(xi, yo, yi, 3, hl.TailStrategy.RoundUp)
    update.split(xi, yo, yi, 3)
    np.testing.assert_array_equal(f.realize([17]), 10 * np.arange(17) + 3)


@pytest.mark.parametrize(
    ("update", "independent"),
    [
        ("f[r.x, r.y] += 1", "xy"),
        ("f[r.x, 0] += r.y", "x"),
        ("f[2 * r.y + p, 0] += r.x", "y"),
        ("f[r.x + r.y, 0] += 1", ""),
        ("f[r.x + r.y, r.y] += 1", "xy"),
        ("f[r.x + 4 * r.y, 0] += 1", "xy"),
        ("f[r.x + 3 * r.y, 0] += 1", ""),
        ("f[r.x, r.y] = f[r.x - 1, r.y]", "y"),
        ("f[r.x, r.y] = f[r.y, r.x]", ""),
        ("f[r.x, r.y] = f[r.x + 4, 0]", "xy"),
        ("f[r.x, r.y] = f[r.x + 3, 0]", ""),
        ("f[2 * r.x, r.y] = f[2 * r.x + 1, 0]", "xy"),
        ("f[r.x, r.y] = f[r.x + p, r.y]", "y"),
        ("f[r.x, 1] = f[r.y, 0]", "x"),
        ("f[r.x // 2, r.y] += 1", "y"),
        ("f[r.x * p, r.y] += 1", "y"),
        ("f[r.x + f[0, 0], r.y] = 1", ""),
        ("r.where(f[0, r.y] > 0); f[r.x, r.y] = 0", "y"),
    ],
)
def test_only_independent_rvars_may_be_parallel(update, independent):
    accepted = ""
    for axis in "xy":
        f, r = hl.Func(), hl.RDom([(0, 4), (0, 5)])
        f[x, y] = 0
        exec(update, {"f": f, "r": r, "p": hl.Param(hl.Int(32))})
        try:
            f.update().parallel(getattr(r, axis))
            accepted += axis
        except hl.ScheduleError:
            pass
    assert accepted == independent


def test_atomic_needs_associativity_unless_the_user_vouches_for_it():
    f, r = recurrence()
    with pytest.raises(hl.ScheduleError, match="not known to be associative"):
        f.update().atomic().vectorize(r.x)
    f.update().atomic(True).vectorize(r.x)
    g, s = recurrence()
    g.update().allow_race_conditions().parallel(s.y)


def test_nothing_follows_specialize_fail():
    f, _ = recurrence()
    p = hl.Param(hl.Bool())
    f.specialize(p).split(x, xo, xi, 2)
    f.specialize_fail("no")
    assert "xi" in f.specialize(p).dump_argument_list()
    with pytest.raises(hl.ScheduleError, match="after its specialize_fail"):
        f.specialize(~p)


def callers():
    f, g, h, out = hl.funcs("f g h out")
    f[x] = x
    f[x] += 1
    g[x] = f[x] * 10
    h[x] = f[x] * 100
    out[x] = g[x] + h[x]
    return f, g, h, out


def computed(out):
    pipeline, names = hl.Pipeline(out), []
    np.testing.assert_array_equal(pipeline.realize([2]), [110, 220])
    while not names or names[-1] != out.name():
        names.append(pipeline.get_func(len(names)).name())
    return names


def test_a_consumers_own_wrapper_comes_before_the_global_one():
    f, g, h, out = callers()
    own, shared = f.in_(g), f.in_()
    outer = shared.in_()
    assert computed(out) == [func.name() for func in (f, own, g, shared, outer, h, out)]
    assert f.in_(g).name() == own.name()


def test_a_clone_replaces_the_original_and_has_its_own_schedule():
    f, g, h, out = callers()
    clone = f.clone_in([g, h])
    clone.compute_root().update().split(x, xo, xi, 2)
    assert computed(out) == [func.name() for func in (clone, g, h, out)]
    assert "xi" not in f.update().dump_argument_list()
    with pytest.raises(hl.ScheduleError, match="different wrapper or clone"):
        f.in_(g)


def test_a_wrapper_must_be_in_a_direct_caller():
    f, _, _, out = callers()
    f.in_(out)
    with pytest.raises(hl.ScheduleError, match="does not call it directly"):
        out.realize([2])


def test_a_loop_level_may_be_set_after_it_is_used():
    f, _, _, out = callers()
    level = hl.LoopLevel()
    f.compute_at(level)
    with pytest.raises(hl.ScheduleError, match="has not been set"):
        out.realize([2])
    level.set(hl.LoopLevel(out, x))
    np.testing.assert_array_equal(out.realize([2]), [110, 220])
