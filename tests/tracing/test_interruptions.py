"""Neither another thread nor the handler of an exception sees an array that is not finished."""

import signal
import sys
import types

import numpy as np
import pytest
from tracing.comparing import assert_same, check, numbers, runs, traced

from halide_c._tracing import elementwise, jobs

A = numbers(6, 12)
LATEST = None


def test_what_is_stored_where_others_can_see_it_is_finished():
    box, found, table, seen = types.SimpleNamespace(item=None), [None], {0: None}, []

    def function(a):
        global LATEST
        box.item = a + 1
        found.append(a + 2)
        table[0] = (a + 3,)
        LATEST = a + 4
        alias = found
        alias.append(a + 5)
        return a

    def watch(frame, event, _):
        """Between any two lines, as a thread might."""
        if frame.f_code.co_name == "function":
            values = box.item, *found[1:2], table[0] and table[0][0], LATEST, *found[2:]
            seen[:] = [*seen, *(np.array(v) for v in values[len(seen) :] if v is not None)]
            return watch
        return None

    usual = sys.gettrace()
    sys.settrace(watch)
    try:
        traced(function, A)
    finally:
        sys.settrace(usual)
    assert_same(seen, [A + n for n in range(1, 6)])


def test_a_list_that_no_one_else_has_does_not_end_a_pipeline():
    def function(a):
        terms, named = [], {}
        for i in range(3):
            terms.append(a * i + 1)
        named["sum"] = terms.pop() + terms.pop() + terms.pop()
        return named["sum"] * 2

    assert runs(check(function, A)) == 1


def interrupt(monkeypatch, owner, name, number=signal.SIGINT):
    usual = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *v, **n: signal.raise_signal(number) or usual(*v, **n))


@pytest.fixture
def handler():
    """A shell's background job starts with Ctrl-C ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield signal.default_int_handler
    signal.signal(signal.SIGINT, usual)


def test_ctrl_c_waits_for_every_array(monkeypatch, handler):
    def function(a, b):
        a += b * b
        b[1:] *= np.sqrt(abs(b[:-1]))
        np.sort(a)
        a += 1

    ours = A.copy(), A.T.copy().T
    interrupt(monkeypatch, jobs.Runner, "_compute")
    with pytest.raises(KeyboardInterrupt):
        traced(function, *ours)
    assert_same(ours, (A + A * A, np.r_[A[:1], A[1:] * np.sqrt(abs(A[:-1]))]))
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("function", [lambda a: a**3, lambda a: np.sqrt(a)])
def test_a_handlers_exception_is_not_taken_for_a_step_that_cannot_be_fused(function, monkeypatch):
    raised = []

    def expire(*_):
        if not raised:
            raised.append(True)
            raise TimeoutError

    interrupt(monkeypatch, elementwise, "apply", signal.SIGTERM)
    usual = signal.signal(signal.SIGTERM, expire)
    try:
        with pytest.raises(TimeoutError):
            traced(function, abs(A))
    finally:
        signal.signal(signal.SIGTERM, usual)


def run_out_of_memory(monkeypatch, owner, name, when):
    usual = getattr(owner, name)

    def failing(*values):
        if when(*values):
            raise MemoryError
        return usual(*values)

    monkeypatch.setattr(owner, name, failing)


def test_a_memory_error_loses_only_the_work_of_its_own_try(monkeypatch):
    def function(a):
        a += a * a
        try:
            huge = np.tile(a, 9) + 1
            kept = a * 2 + 1
            np.sort(huge)
        except MemoryError:
            huge = None
        return kept, huge

    run_out_of_memory(monkeypatch, jobs.Runner, "_compute", lambda *v: v[3][0].size > A.size)
    a = A.copy()
    assert_same([traced(function, a)[0], a], [((A + A * A) * 2 + 1, None), A + A * A])
