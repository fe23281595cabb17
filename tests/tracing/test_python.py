"""Whatever Python does around the arrays, a decorated function does what it did undecorated."""

import contextlib
import ctypes
import functools
import importlib
import inspect
import pickle
import subprocess
import sys
import threading
import traceback
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.ndimage
from tracing.comparing import REFERENCE, assert_same, check, handovers, numbers, runs, traced

import halide_c as hl
from halide_c._tracing.trace import Trace

A = numbers(6, 12)
WEIGHT = 2.0
SHARED = np.zeros((6, 12))
fuse = hl.jit(target=REFERENCE, min_bytes=1)


def test_an_array_is_a_real_ndarray_to_everyone():
    def function(a):
        b = a * 2 + 1
        facts = type(b) is np.ndarray, b.flags.owndata, np.asarray(b) is b, b[1:].base is b
        np.asarray(memoryview(b))[0] = 7
        return facts, scipy.ndimage.sobel(b * b), bytes((b + 1).data), f"{b - 1}", pickle.dumps(-b)

    assert runs(check(function, A))


def test_a_value_keeps_what_it_read():
    def function(a):
        before, view = a * 2, a[1:]
        a[2:4] = before[:2] + 1
        a += 1
        during = a * before
        np.random.default_rng(0).shuffle(a)
        view[::2, 3] = 0
        last = a * 3
        np.arange(3).sum(out=a[0, 0, ...])
        return before, during, view + 1, last

    check(function, A, min_bytes=100)


def test_views_of_a_pending_array_share_it():
    def function(a):
        b = a + 1
        row, flipped, flat = b[2], b[::-1].T, b.ravel()
        row *= 2
        flipped[3:5] = -flipped[4:6]
        first = b + 0
        flat[5:30] += 1
        return first, b, row

    check(function, A)


def test_arguments_that_overlap():
    def function(a, b):
        a += b * 2
        a[1:] = b[:-1] + a[1:] * 3
        return a - b

    for second in (lambda a: a, lambda a: a[::-1], lambda a: np.asarray(memoryview(a))):
        ours, theirs = A.copy(), A.copy()
        assert_same(traced(function, ours, second(ours))[0], function(theirs, second(theirs)))
        assert_same(ours, theirs)


def test_results_that_escape_are_complete_even_after_an_exception():
    found, box = [], types.SimpleNamespace()

    @fuse
    def function(a):
        global SHARED
        found.append(a + 1)
        box.item = {"key": a * 3}
        SHARED = a - 2
        a *= 2
        return a[100]

    a = A.copy()
    with pytest.raises(IndexError):
        function(a)
    assert_same([found[0], box.item["key"], SHARED, a], [A + 1, A * 3, A - 2, A * 2])


class Spy:
    """Each way of using it looks at an array."""

    def look(self, *_):
        self.seen.append(self.array.copy())
        return 1

    __add__ = __radd__ = __neg__ = __lt__ = __getitem__ = __setitem__ = __contains__ = look
    __len__ = __index__ = __hash__ = __enter__ = __exit__ = __call__ = __iadd__ = look
    quiet = property(look, look)

    def __format__(self, _):
        return str(self.look())

    def __iter__(self):
        try:
            yield self.look()
            yield self.look()
        finally:
            self.look()


def test_code_that_python_runs_unasked_sees_finished_arrays():
    def function(a):
        spy = Spy()
        spy.seen, spy.array = [], a
        a += 1; spy + 1; a += 1; 1 + spy; a += 1; -spy; a += 1; spy < 1  # fmt: skip  # noqa
        a += 1; spy[0]; a += 1; spy[0] = 1; a += 1; 1 in spy; a += 1; len(spy)  # fmt: skip  # noqa
        a += 1; [0, 1][spy]; a += 1; a[spy:]; a += 1; {spy: 1}; a += 1; spy()  # fmt: skip  # noqa
        a += 1; spy.quiet; a += 1; spy.quiet = 1; a += 1; f"{spy}"; a += 1  # fmt: skip  # noqa
        not spy; a += 1; spy and 1; a += 1; _, _ = spy; a += 1; [*spy]; a += 1  # fmt: skip  # noqa
        range(spy); a += 1; {}.get(spy); a += 1; np.roll(a, 1, spy); a += 1  # fmt: skip  # noqa
        with spy:
            a += 1
        for _ in zip(spy, "ab", strict=False):
            a += 1
        for _ in spy:
            a += 1
            break
        return spy.seen

    check(function, A)


def test_globals_closures_and_defaults_are_read_at_each_call(monkeypatch):
    offset, calls = 1, 0

    @fuse
    def function(a):
        nonlocal calls
        calls += 1
        return a * WEIGHT + offset

    assert_same(function(A), A * 2 + 1)
    monkeypatch.setitem(globals(), "WEIGHT", 5.0)
    offset = A[0]
    assert_same(function(A), A * 5 + A[0])
    assert calls == 2


def scaled(a, by=2):
    return a * by


class Base:
    def step(self, a):
        return a + 1


class Model(Base):
    gain = 3

    def step(self, a):
        return super().step(a) * self.gain

    @fuse
    def run(self, a):
        return self.step(a)

    @fuse
    @staticmethod
    def doubled(a):
        return a * 2

    @fuse
    @classmethod
    def named(cls, a):
        return cls.__name__, a * 2

    @fuse
    @property
    def gained(self):
        """The gain, applied."""
        return A * self.gain

    @fuse
    @functools.cached_property
    def kept(self):
        return A * self.gain


def test_helpers_containers_and_comprehensions_fuse_with_their_caller():
    def function(a):
        def shifted(n):
            return a[:, n : n + 9]

        parts = {"low": scaled(a), "high": [shifted(n) * n for n in range(3)]}
        first, *rest = parts["high"]
        total = sum(w * each for w, each in zip((1, 2), rest, strict=True)) + sum(rest)
        return Base.step(None, first) + total + (lambda b: b[:, :9])(parts["low"])

    assert handovers(check(function, A)) == []


def test_each_kind_of_method_can_be_decorated(traces):
    model = Model()
    assert_same(model.run(A), (A + 1) * 3)
    assert_same(model.doubled(A), A * 2)
    assert_same(Model.named(A), ("Model", A * 2))
    assert_same(model.gained, A * 3)
    assert_same(model.kept, A * 3)
    assert model.kept is model.kept
    assert Model.gained.__doc__ == "The gain, applied."
    assert [bool(trace.steps) for trace in traces] == [True] * 5


@pytest.fixture
def traces(monkeypatch):
    """One for each call that is traced."""
    made, start = [], Trace.__init__
    monkeypatch.setattr(Trace, "__init__", lambda *v: made.append(v[0]) or start(*v))
    return made


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda a: [np.int64(2), a], lambda given: given[1]),
        (lambda a: {"a": a, "function": np.sin}, lambda given: given["a"]),
        (lambda a: types.SimpleNamespace(parts=(a, Model())), lambda given: given.parts[0]),
    ],
)
def test_small_calls_are_not_traced_again_until_an_array_grows(wrap, unwrap, traces):
    function = hl.jit(lambda given: unwrap(given) * 2 + 1, target=REFERENCE, min_bytes=200)
    for a in (A[0], A[1], A[2], A):
        assert_same(function(wrap(a)), a * 2 + 1)
    assert [bool(trace.steps) for trace in traces] == [False, True]


def test_an_argument_is_not_asked_anything():
    class Touchy:
        def __getattribute__(self, *_):
            raise RuntimeError

        __getitem__ = __iter__ = __getattribute__

    class TouchyTuple(Touchy, tuple):
        pass

    for given in (Touchy(), TouchyTuple([A]), object(), np.dtype(int), Model, threading.local()):
        assert fuse(lambda each: each)(given) is given


def test_an_early_return_does_not_keep_the_next_call_from_fusing(traces):
    function = hl.jit(lambda a, skip: a if skip else a * 2 + 1, target=REFERENCE, min_bytes=200)
    assert function(A, True) is A
    assert_same(function(A, False), A * 2 + 1)
    assert traces[-1].steps


class _Private:
    __gain = 3

    def scaled(self, a, __offset=1):
        with np.errstate():
            return (lambda b: b * self.__gain)(a) + __offset


def test_private_names_are_fused():
    journal = check(_Private().scaled, A)
    assert (runs(journal), len(handovers(journal))) == (1, 1)


def test_only_the_builtins_that_read_variables_stop_fusing():
    wind = types.SimpleNamespace(dir=A, eval=np.cos)
    assert runs(check(lambda: wind.eval(wind.dir * 2) + len(vars(wind)), tolerance=1e-12))
    with pytest.warns(RuntimeWarning, match="uses vars"):
        assert fuse(lambda a: [*vars()])(A) == ["a"]


@pytest.mark.parametrize("split", [np.split, np.array_split])
def test_a_long_array_of_settings_is_finished_before_it_is_read(split):
    check(lambda labels: split(A.ravel(), np.cumsum(np.bincount(labels))), np.arange(72) % 50)


@pytest.mark.parametrize("small_terms", [11, 12, 13, 20])
def test_a_sum_takes_each_term_before_the_next_overwrites_it(small_terms):
    def function(a, small):
        def term(i):
            a.fill(i)
            return small if i < small_terms else a

        return sum(term(i) for i in range(30)), sum(term(i) for i in range(30) if i >= small_terms)

    check(function, A, np.zeros(()), min_bytes=200)


class Scaler:
    def __call__(self, a):
        return functools.partial(scaled, by=3)(a) + 1


@pytest.mark.parametrize("function", [Scaler(), functools.partial(Scaler().__call__)])
def test_other_callables_fuse_too(function):
    journal = check(function, A)
    assert (runs(journal), handovers(journal)) == (1, [])


def test_every_kind_of_statement():
    def function(a):
        import math

        b: np.ndarray = a * math.pi
        try:
            b = b + b[:2]
        except ValueError:
            b -= 1
        finally:
            b = b * 2
        with contextlib.suppress(IndexError), np.errstate(all="ignore"):
            b[0], b[1] = b[1] * 2, b[0] * 2
            b[99] = 0
        match b.shape:
            case (rows, _):
                b /= rows
        while (largest := abs(b).max()) > 1 and 0 < largest < 1e9:
            b = b / 2
        else:
            c = b
        del b
        return c if c.sum() else None

    assert runs(check(function, A))


def test_a_variable_keeps_its_array_for_as_long_as_it_is_wanted():
    def function(a):
        b, c, total = a + 1, a + 2, 0
        for i in range(3):
            total = total + b
            if i:
                continue
            b = c * b
        d = a * 3
        address = (lambda array: array.ctypes.data)(d)
        _ = [np.ones(a.shape).tolist() for _ in range(3)]
        return total, ctypes.c_double.from_address(address).value

    check(function, A)


def test_no_reference_is_left_to_stop_a_resize():
    def function(a):
        b = a + 1
        c = b * 2
        b.resize(3)
        for n in range(4, 7):
            d = c + n
            e = d * 2
            d.resize(n)
            np.ndarray.resize(e, n)
        return b, c, d, e

    assert_same(fuse(function)(A), function(A))


def test_subclasses_and_other_dtypes_are_left_to_numpy():
    def function(a, masked):
        b = a + 1
        return (
            (b * masked).filled(0),
            b.astype(np.float16) * 2,
            b.astype(object).sum(),
            b.astype(">f8") + 1,
        )

    check(function, A, np.ma.masked_less(A, 0))


def test_errstate_can_still_ask_for_an_error():
    @fuse
    def function(a):
        with np.errstate(divide="raise"):
            return (a + 1) / (a * 0)

    with pytest.raises(FloatingPointError):
        function(A)


@pytest.mark.filterwarnings("error")
def test_no_size_of_array_warns_and_the_settings_end_as_they_would():
    function, usual = hl.jit(lambda a: 1 / (a * 0), target=REFERENCE, min_bytes=99), np.geterr()
    for a in (np.ones(3), np.ones(3), np.ones(99)):
        assert_same(function(a), a * np.inf)
    assert np.geterr() == usual
    with np.errstate():
        fuse(lambda: np.seterr(over="raise"))()
        assert np.geterr() == usual | {"over": "raise"}


def test_tracebacks_and_warnings_name_the_users_line():
    @fuse
    def function(a):
        warnings.warn("here", stacklevel=1)
        return (a + 1).reshape(5)

    with pytest.warns(UserWarning) as caught, pytest.raises(ValueError) as raised:
        function(A)
    last = traceback.extract_tb(raised.tb)[-1]
    assert (last.name, last.line) == ("function", "return (a + 1).reshape(5)")
    assert (caught[0].filename, caught[0].lineno) == (__file__, last.lineno - 1)


def test_threads_do_not_see_each_other():
    barrier = threading.Barrier(3)

    @fuse
    def function(a, n):
        b = np.zeros(a.shape) + a * n
        barrier.wait(10)
        return b + n

    with ThreadPoolExecutor(3) as pool:
        assert_same([*pool.map(function, [A] * 3, range(3))], [A * n + n for n in range(3)])


@hl.jit
def halved(a, *, extra=0):
    """Its own words."""
    return a / 2 + extra


def test_it_looks_and_pickles_like_the_function():
    assert (halved.__name__, halved.__doc__) == ("halved", "Its own words.")
    assert str(inspect.signature(halved)) == "(a, *, extra=0)"
    assert inspect.isfunction(halved.__wrapped__)
    assert pickle.loads(pickle.dumps(halved)) is halved
    assert_same(pickle.loads(pickle.dumps(fuse(scaled)))(A, by=3), A * 3)


def test_what_cannot_be_rewritten_runs_as_it_is_and_says_why(tmp_path, monkeypatch):
    def steps(a):
        yield a + 1

    with pytest.warns(RuntimeWarning, match="generator"):
        assert_same(next(fuse(steps)(A)), A + 1)
    with pytest.warns(RuntimeWarning, match="uses eval"):
        assert_same(fuse(lambda a: eval("a + 1"))(A), A + 1)

    monkeypatch.syspath_prepend(tmp_path)
    text = "import numpy\ndef function(a):\n    with numpy.errstate():\n        return a + 1\n"
    (tmp_path / "edited.py").write_text(text)
    module = importlib.import_module("edited")
    monkeypatch.delitem(sys.modules, "edited")
    (tmp_path / "edited.py").write_text(text.replace("+", "-"))
    with pytest.warns(RuntimeWarning, match="its source"):
        stale = fuse(module.function)
    assert_same(stale(A), A + 1)
    assert "NumPy runs all of function" in stale.explain(A)


def test_an_edit_that_only_moves_a_try_is_noticed(tmp_path):
    risky, rest = "a = a[99]\n", "        a = a + 1\n    except IndexError:\n        pass\n"
    path, scope = tmp_path / "moved.py", {}
    exec(compile(f"def function(a):\n    {risky}    try:\n{rest}", path, "exec"), scope)
    path.write_text(f"def function(a):\n    try:\n        {risky}{rest}")
    with pytest.warns(RuntimeWarning, match="its source"), pytest.raises(IndexError):
        fuse(scope["function"])(A)


def test_wrong_uses_are_explained():
    with pytest.warns(RuntimeWarning, match="not written in Python"):
        assert_same(hl.jit(np.add)(A, 1), A + 1)
    with pytest.raises(TypeError, match="for Funcs"):
        hl.jit(scaled, layout="hwc")


def test_the_tracer_is_imported_only_for_a_function():
    script = """if True:
        import sys, numpy as np, halide_c as hl
        assert "halide_c._tracing" not in sys.modules
        print(hl.jit(lambda a: a * a + 1).explain(np.ones(99)))
    """
    command = [sys.executable, "-c", script]
    assert "Pipeline 1" in subprocess.check_output(command, text=True, cwd=hl.__path__[0] + "/..")
