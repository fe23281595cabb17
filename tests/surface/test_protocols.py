"""Each class of the `halide` package answers Python's protocols, and ours answer them alike.

Where Halide raises we may give an answer, but never another answer than its own.
"""

import copy
import inspect
import itertools
import operator
import pickle

import halide
import numpy as np
import pytest

import halide_c


def ramp(hl, values=lambda x: x * 2):
    x, f = hl.Var("x"), hl.Func()
    f[x] = values(x)
    return f


def pair(hl):
    return ramp(hl, lambda x: (x, x + 1))


def shifted(hl, first):
    buffer = hl.Buffer(np.arange(3, dtype=np.int16))
    buffer.set_min([first])
    return buffer


def context(hl):
    return hl.GeneratorContext(hl.Target("host"))


def derivative(hl):
    loss = hl.Func()
    loss[()] = hl.f32(1)
    return hl.propagate_adjoints(loss)


SPECIMENS = {
    "Argument": lambda hl: hl.Argument(hl.Param(hl.Int(32))),
    "ArgumentEstimates": lambda hl: hl.ArgumentEstimates(),
    "AutoSchedulerResults": lambda hl: hl.AutoSchedulerResults(),
    "AutoschedulerParams": lambda hl: hl.AutoschedulerParams("Adams2019"),
    "Buffer": lambda hl: hl.Buffer(np.array([5, 0, 7], np.int32)),
    "Buffer of floats": lambda hl: hl.Buffer(np.array([0.5, 2], np.float32)),
    "Buffer of bools": lambda hl: hl.Buffer(np.array([True, False])),
    "Buffer of bytes": lambda hl: hl.Buffer(np.frombuffer(bytearray(b"12"), np.uint8)),
    "Buffer of rank 0": lambda hl: hl.Buffer(np.array(3, np.int32)),
    "Buffer of rank 2": lambda hl: hl.Buffer(np.arange(6, dtype=np.uint8).reshape(2, 3)),
    "Buffer that is empty": lambda hl: hl.Buffer(hl.Int(32), [0]),
    "Buffer that is undefined": lambda hl: hl.Buffer(),
    "BufferDimension": lambda hl: shifted(hl, 0).dim(0),
    "Callable": lambda hl: ramp(hl).compile_to_callable([]),
    "Derivative": derivative,
    "Dimension": lambda hl: hl.ImageParam(hl.Int(32), 1).dim(0),
    "EvictionKey": lambda hl: hl.EvictionKey(hl.Expr(1)),
    "Expr": lambda hl: hl.Expr(3),
    "ExternFuncArgument": lambda hl: hl.ExternFuncArgument(3),
    "Func": ramp,
    "FuncRef": lambda hl: ramp(hl)[1],
    "FuncRef to a Tuple": lambda hl: pair(hl)[1],
    "FuncTupleElementRef": lambda hl: pair(hl)[1][0],
    "GeneratorContext": context,
    "GeneratorParam": lambda hl: hl.GeneratorParam(3),
    "HalideError": lambda hl: hl.HalideError("text"),
    "ImageParam": lambda hl: hl.ImageParam(hl.Int(32), 1),
    "LoopLevel": lambda hl: hl.LoopLevel.root(),
    "Module": lambda hl: hl.Module("name", hl.Target("host")),
    "OutputImageParam": lambda hl: ramp(hl).output_buffer(),
    "Param": lambda hl: hl.Param(hl.Int(32), 3),
    "Parameter": lambda hl: hl.Param(hl.Int(32), 3).parameter(),
    "Pipeline": lambda hl: hl.Pipeline(ramp(hl)),
    "RDom": lambda hl: hl.RDom([(0, 2), (0, 3)]),
    "RVar": lambda hl: hl.RDom([(0, 2)]).x,
    "Range": lambda hl: hl.Range(0, 3),
    "Stage": lambda hl: hl.Stage(ramp(hl)),
    "Target": lambda hl: hl.Target("x86-64-linux-avx2"),
    "Tuple": lambda hl: hl.Tuple((1, 2)),
    "Type": lambda hl: hl.UInt(8),
    "Var": lambda hl: hl.Var("x"),
    "VarOrRVar": lambda hl: hl.VarOrRVar(hl.Var("x")),
}
CLASSES = {
    name: value
    for name, value in inspect.getmembers(halide, inspect.isclass)
    if hasattr(halide_c, name) and not name.startswith("_")
}
SPECIMENS |= {
    name: lambda hl, name=name, member=list(kind.__members__)[1]: getattr(getattr(hl, name), member)
    for name, kind in CLASSES.items()
    if hasattr(kind, "__members__")
}
# What `generate` finds in their place is a Param, an ImageParam or a Func.
DECLARATIONS = {"Generator", "InputBuffer", "InputScalar", "OutputBuffer", "OutputScalar"}
# Halide calls these true whatever their values, which hides mistakes:
# see docs/reference/differences.md.
NO_TRUTH = {"FuncRef", "FuncRef to a Tuple", "FuncTupleElementRef", "Param", "RDom", "RVar"}


def finite_list(value):
    """Halide's Funcs and ImageParams can be iterated over, for ever."""
    items = list(itertools.islice(value, 100))
    if len(items) == 100:
        raise OverflowError
    return items


def own_text(value):
    if type(value).__str__ in (object.__str__, tuple.__str__):
        raise TypeError
    return str(value)


PROTOCOLS = {
    "iter": finite_list,
    "reversed": lambda value: list(reversed(value)),
    "in": lambda value: finite_list(value) and 7 in value,
    "len": len,
    "[0]": lambda value: value[0],
    "[-1]": lambda value: value[-1],
    "[[0]]": lambda value: value[[0]],
    "[()]": lambda value: value[()],
    "[0, 1]": lambda value: value[0, 1],
    "[np.int64]": lambda value: value[np.int64(1)],
    "bool": bool,
    "int": int,
    "float": float,
    "index": operator.index,
    "bytes": bytes,
    "memoryview": lambda value: memoryview(value).tolist(),
    "asarray": lambda value: memoryview(value) is not None and np.asarray(value).tolist(),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "hash": lambda value: len({value, value}),
    "== itself": lambda value: value == value,
    "!= itself": lambda value: value != value,
    "== None": lambda value: operator.eq(value, None),
    "== its number": lambda value: value == int(value),
    "str": own_text,
    "-": operator.neg,
    "~": operator.invert,
    "abs": abs,
}


def plain(value):
    """Python's own values as they are, and the package's by the name of their class."""
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    is_builtin = type(value).__module__ == "builtins"
    return (type(value), value) if is_builtin else type(value).__name__


def answer(hl, name, protocol):
    value = SPECIMENS[name](hl)
    try:
        return plain(protocol(value))
    except Exception as error:
        return error


def test_every_class_has_a_specimen():
    assert CLASSES.keys() - SPECIMENS.keys() == DECLARATIONS


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_class_answers_as_halides_does(name):
    differences = {}
    for title, protocol in PROTOCOLS.items():
        theirs, ours = (answer(hl, name, protocol) for hl in (halide, halide_c))
        if not isinstance(theirs, Exception) and ours != theirs:
            differences[title] = ours, theirs
    assert differences.keys() == ({"bool"} if name in NO_TRUTH else set()), differences


class Sequence:
    """Neither a tuple nor a list, and with no `__iter__`."""

    def __init__(self, *items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def squares(hl):
    x, r, f = hl.Var("x"), hl.RDom([(0, 3)]), hl.Func()
    f[x] = Sequence(hl.f32(x), hl.f32(1))
    real, imaginary = f[r.x][0], f[r.x][1]
    f[r.x] = Sequence(real * real - imaginary * imaginary, 2 * real * imaginary)
    return [list(part) for part in f.realize([4])]


def sequences_as_lists(hl):
    x = hl.Var("x")
    f, g = ramp(hl), hl.Func()
    g[Sequence(x)] = f[Sequence(x + 1)]
    result = g.realize(Sequence(4))
    return list(result), result[Sequence(2)]


def handles(hl):
    x, pointer, f = hl.Var("x"), hl.Param(hl.Handle()), hl.Func()
    pointer.set(2**40)
    f[x] = pointer
    stored = f.realize([3])
    addresses = ramp(hl, lambda x: hl.reinterpret(hl.UInt(64), stored[x])).realize([3])
    new = hl.Buffer(hl.Handle(), [2, 3])
    same = [hl.Handle().same_handle_type(each) for each in (hl.Handle(), hl.Int(32))]
    return list(addresses), str(stored.type()), new.size_in_bytes(), same


def mixed_conditions(hl):
    x = hl.Var("x")
    with pytest.raises(hl.HalideError, match="Tuple"):
        hl.select((x < 1, x < 2), (x, 0), x < 3, (5, 6), (7, 8))
    f = ramp(hl, lambda x: hl.select((x < 1, x < 2), (x, 0), (x < 3, x < 3), (5, 6), (7, 8)))
    return [list(part) for part in f.realize([4])]


@pytest.mark.parametrize("program", [squares, sequences_as_lists, handles, mixed_conditions])
def test_a_program_that_relies_on_them_gives_the_same(program):
    assert program(halide_c) == program(halide)


def test_a_buffer_gives_all_its_values_whatever_its_min():
    assert list(shifted(halide_c, -1)) == list(shifted(halide_c, 5)) == [0, 1, 2]
    with pytest.raises(TypeError, match="1-D"):
        iter(SPECIMENS["Buffer of rank 2"](halide_c))


def test_a_handle_in_a_buffer_is_an_address():
    buffer = halide_c.Buffer(halide_c.Handle(), [2])
    buffer.fill(2**63)
    assert buffer.all_equal(2**63)
    buffer[1] = 8
    assert list(buffer) == [2**63, 8]
    with pytest.raises(RuntimeError, match="holds handle64"):
        buffer[0] = -1


def test_a_member_of_an_enumeration_is_no_expression():
    with pytest.raises(TypeError):
        ramp(halide_c).vectorize(halide_c.Var("x"), halide_c.TailStrategy.GuardWithIf)
