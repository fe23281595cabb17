"""A loop's steady laps are repeated without Python, until something that they read changes."""

import types

import numpy as np
import pytest
from tracing.comparing import check, handovers, numbers, runs, traced

from halide_c._tracing import costs, hooks

A = numbers(7, 9)
SETTINGS = {"gain": 1}
OFFSET = 0


@pytest.fixture
def operators(monkeypatch):
    """One item for each operator that rewritten code runs."""
    calls, binary = [], hooks.Hooks.binary
    monkeypatch.setattr(hooks.Hooks, "binary", lambda *v: calls.append(0) or binary(*v))
    return calls


def shifted(u, by=1):
    return np.roll(u, by, 0) * SETTINGS["gain"] + OFFSET


def leapfrog(u, laps):
    before = u.copy()
    for _ in range(laps):
        after, middle = np.zeros_like(u), u[1:-1]
        after[1:-1] = (u[2:] + u[:-2]) / 2 - before[1:-1] + middle
        after[0] = after[1]
        before, u = u, after
    return u, middle, middle.base is before, u is after


def relax(u, laps):
    while laps:
        for _ in range(3):
            u[1:, 1:] = (shifted(u)[1:, 1:] + u[:-1, :-1]) / 2
            u[:, 0] = 1
        laps -= 1


@pytest.mark.parametrize("function", [leapfrog, relax])
def test_more_laps_run_no_more_python(function, operators):
    short = runs(check(function, A, 8))
    count = len(operators)
    assert runs(check(function, A, 30)) > 3 * short
    assert len(operators) == 2 * count


def test_a_long_loop_is_fused_even_on_smaller_arrays():
    def smooth(u, laps):
        for _ in range(laps):
            u = (np.roll(u, 1, 0) + np.roll(u, 1, 1)) / 2
        return u

    a = numbers(40, 40)
    assert runs(check(smooth, a, 100, min_bytes=4 * a.nbytes)) > 90
    assert runs(check(smooth, a, 10, min_bytes=4 * a.nbytes)) == 0
    assert runs(check(smooth, a, 100, min_bytes=40 * a.nbytes)) == 0


def converge(u, step):
    for _ in range(40):
        old = u.copy()
        u[1:-1] = step(old[2:] + old[:-2])
        u[0, 0] += abs(u - old).max()
    return old


def test_a_loop_that_gains_nothing_goes_back_to_numpy():
    a = numbers(40, 40)
    journal = check(converge, a, np.negative, min_bytes=a.nbytes)
    assert 0 < runs(journal) < 20
    assert "the rest of the loop is quicker unfused, at this size" in handovers(journal)
    assert runs(check(converge, a, np.negative, min_bytes=a.nbytes // 20)) >= 80


def test_slow_steps_keep_a_loop_fused_on_the_same_arrays():
    a = numbers(40, 40)
    assert runs(check(converge, a, np.sin, min_bytes=a.nbytes, tolerance=1e-9)) >= 80


def test_a_sweep_through_an_array_that_no_cache_holds_stays_fused(monkeypatch):
    def sweep(c, d):
        for k in range(1, len(d)):
            d[k] = d[k] - c[k] * d[k - 1]

    a = numbers(20, 8, 64)
    assert runs(check(sweep, a, -a, min_bytes=a[0].nbytes * 2 // 5)) < 10
    monkeypatch.setattr(costs, "_CACHE_BYTES", a.nbytes)
    assert runs(check(sweep, a, -a, min_bytes=a[0].nbytes * 2 // 5)) == 19


CHANGES = {
    "a global": lambda state: globals().update(OFFSET=2),
    "an item": lambda state: SETTINGS.update(gain=0.5),
    "an attribute": lambda state: setattr(state, "weight", 3),
    "a zero's sign": lambda state: setattr(state, "zero", -0.0),
    "a number's type": lambda state: setattr(state, "weight", np.float64(1)),
    "a function": lambda state: setattr(state, "move", np.flipud),
    "a default": lambda state: setattr(shifted, "__defaults__", (2,)),
    "a layout": lambda state: setattr(state, "source", state.source[::-1]),
    "what is shared": lambda state: setattr(state, "source", state.u),
    "elements": lambda state: state.source.fill(2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_takes_effect_on_the_next_lap(change, monkeypatch, operators):
    def function(u):
        SETTINGS["gain"], globals()["OFFSET"], shifted.__defaults__ = 1, 0, (1,)
        state = types.SimpleNamespace(weight=1, zero=0.0, move=shifted, source=-u, u=u)
        for lap in range(20):
            u[1:] = state.source[:-1] / 3 + state.move(u)[1:] * state.weight / 2
            signs = np.signbit(abs(u) * state.zero)[::-1] + u
            u[...] = signs / 2
            if lap == 9:
                CHANGES[change](state)
        return signs

    monkeypatch.setitem(globals(), "OFFSET", 0)
    monkeypatch.setitem(SETTINGS, "gain", 1)
    monkeypatch.setattr(shifted, "__defaults__", (1,))
    check(function, A.astype(np.float32))
    assert len(operators) < 20 * 7


def test_a_change_behind_a_bound_method_or_in_an_array_of_objects_takes_effect():
    def function(a):
        u, v, gains, fields = a + 1, a + 2, {"only": 1}, np.empty(1, object)
        copy, values, fields[0] = u.copy, gains.values, u
        for lap in range(20):
            a[1:] = a[:-1] / 2 + fields[0][1:] + u[1:] + v[1:]
            if lap == 8:
                fields[0] = v
            a[1:] = a[:-1] / 2 + sum(2 * gain for gain in values())
            if lap == 11:
                gains["only"] = 5
            a[1:] = a[:-1] / 2 + copy()[1:] + u[1:] + v[1:]
            if lap == 14:
                u, v = v, u

    check(function, A)


def test_laps_that_look_at_elements_or_have_effects_are_all_run():
    def function(u):
        seen, count = [], 0

        def counted(a):
            nonlocal count
            count += 1
            return a

        for _ in range(12):
            u[1:] = u[:-1] + u[0, 1]
            u[...] = u[::-1] / abs(u * 2).max()
            u = counted(np.roll(u, 1, 1) + 1)
            u = u[::-1] * 2 + len([seen.append(0)])
            u = u[np.argsort(u[:, 0])] + 1
        return u, seen, count

    check(function, A)


def test_errstate_stops_a_replay():
    def function(u):
        for lap in range(12):
            u[1:] = 1 / (u[:-1] * 0) + 1
            u[1:] = u[0] * 2 + 1
            if lap == 8:
                np.seterr(divide="raise")

    with np.errstate(all="ignore"), pytest.raises(FloatingPointError):
        traced(function, A.copy())
