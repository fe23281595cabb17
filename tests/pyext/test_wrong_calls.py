"""Whatever the arguments, a call returns or raises an ordinary error, and leaks nothing."""

import gc
import inspect
import random

import numpy as np
import pytest

import halide_c as hl
from halide_c import _native

ORDINARY = (hl.HalideError, TypeError, ValueError, LookupError, AttributeError, OverflowError)
CLASSES = """Dimension Expr Func FuncRef FuncTupleElementRef ImageParam LoopLevel OutputImageParam
    Param RDom RVar Range Stage Tuple Type Var VarOrRVar""".split()  # noqa: SIM905
RUNS_THE_COMPILER = ("realize", "compile_", "infer_", "print_loop_nest")


def assorted_values():
    x, y, z = hl.vars("x y z")
    r = hl.RDom([(0, 4)])
    f, pair, blank = hl.Func(), hl.lambda_func(x, (x, 0.5)), hl.Func()
    f[x, y] = x + y
    f[x, y] += r
    image, param = hl.ImageParam(hl.UInt(8), 2), hl.Param(hl.Int(32))
    return [
        *(x, y, z, x, y, z, hl._, hl.Var.outermost(), r, r.x, hl.RVar(), hl.VarOrRVar(x)),
        *(f, f, pair, blank, f.update(), f[x, y], pair[x], pair[x][1], blank[x], blank[x] + 1),
        *(image, image.dim(0), f.output_buffer(), param, param > 0, hl.Param(hl.Handle())),
        *(x + 1, x < 1, hl.f32(x), hl.u8(x), hl.i64(x), hl.LoopLevel(), hl.LoopLevel(f, x)),
        *(hl.Int(32), hl.Float(16), hl.Bool(), hl.Handle(), hl.Int(3), hl.Range(0, 4)),
        *(hl.TailStrategy.Auto, hl.Partition.Never, hl.MemoryType.Stack, hl.TypeCode.Int),
        *(None, "", "name", 0, 1, 2, 4, -1, 64, 2**31, -(2**63), 10**400, 0.5, float("nan"), True),
        *((), [], [x], [x, y], [4, 4], [(0, 4)], [(r.x, z)], [f], (f, x, 0), [None, None]),
        *(np.zeros((2, 2), np.uint8), np.zeros(2, complex), hl.Buffer(), object()),
        *(getattr(hl, name).__new__(getattr(hl, name)) for name in CLASSES if name != "Tuple"),
    ]


def functions():
    modules = (hl, hl.BoundaryConditions)
    found = [(name, value) for module in modules for name, value in vars(module).items()]
    names = {*hl._lang.math.__all__, *hl._lang.operators.__all__, *hl._lang.reductions.__all__}
    names |= {"lambda_func", *hl.BoundaryConditions.__all__}
    return [value for name, value in found if name in names]


def methods(cls):
    skipped = ("__new__", "__setattr__", "__delattr__", "__mul__" if cls is hl.Tuple else "")
    skipped += ("__rmul__",) * (cls is hl.Tuple)
    return [
        method
        for name, method in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith(RUNS_THE_COMPILER) and name not in skipped
    ]


def call_at_random(function, rounds, cls=None):
    """Returns how many of the calls succeeded."""
    chance, values, successes = random.Random(function.__name__), assorted_values(), 0
    selves = [value for value in values if cls and isinstance(value, cls)]
    for _ in range(rounds):
        args = chance.choices(values, k=chance.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6]))
        try:
            function(*(chance.choices(selves) if selves else []), *args)
            successes += 1
        except ORDINARY as error:
            assert "Internal error" not in str(error), (function, args)
    return successes


@pytest.fixture(autouse=True)
def _nothing_leaks():
    gc.collect()
    before = _native.live_object_count()
    yield
    gc.collect()
    assert _native.live_object_count() <= before


def test_functions():
    assert sum(call_at_random(function, 300) for function in functions()) > 1000


@pytest.mark.parametrize("name", CLASSES)
def test_methods(name):
    cls = getattr(hl, name)
    call_at_random(cls, 1000)
    assert sum(call_at_random(method, 200, cls) for method in methods(cls)) > 100


def test_an_object_cannot_be_initialized_twice():
    f = hl.Func("first")
    with pytest.raises(TypeError, match="twice"):
        f.__init__("second")
    assert f.name().startswith("first")


def test_a_list_may_change_while_it_is_read():
    class Clearing:
        def __index__(self):
            index.clear()
            return 1

    x = hl.Var()
    index = [Clearing(), x + 1, x + 2]
    assert hl.ImageParam(hl.Int(8), 3)[index].type() == hl.Int(8)


def test_a_func_or_an_image_is_not_an_endless_sequence():
    for source in (hl.Func(), hl.ImageParam(hl.Int(8), 1)):
        with pytest.raises(TypeError):
            list(source)
