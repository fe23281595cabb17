"""A function with no source is fused from its bytecode."""

import inspect
import subprocess
import sys

import pytest
from tracing.comparing import REFERENCE, assert_same, check, numbers, runs

import halide_c as hl
from benchmarks.numpy_functions import functions
from halide_c._tracing.sources import definition_of

A = numbers(6, 12)
TEXT = """
def function(a, /, scale=2, *rest, floor=None, **named):
    def edge(b):
        return b[:, 1:] - b[:, :-1]

    low, high = -1, [1, 2, 3][-1]
    low, high = high * low, low + 5
    total = first = sum(edge(a * n) for n in range(3) if n)
    while scale > 0.1 and low < high:
        scale /= 2
        if scale == 0.5 or rest:
            continue
        total = total + np.clip(first, a_min=low, a_max=high) * (scale if floor is None else floor)
    for i, name in enumerate({"x": 1, "y": 2}):
        if not name:
            break
        elif i:
            total[i:, 0] += 1
        else:
            total[i] = (lambda b: -b)(total[1])
    assert a.ndim == 2, "a matrix"
    return total
"""


def without_source(text, name="function"):
    scope = {**vars(functions), "benchmark": lambda _: lambda function: function}
    exec(compile(text, "<nowhere>", "exec"), scope)
    return scope[name]


def test_the_usual_statements_are_recovered():
    assert runs(check(without_source(TEXT), A))


@pytest.mark.parametrize(
    "body",
    [
        "a, b = b, a; return a",
        "a, b, c = c, a, b; return a",
        "return [x * 2 for x in a]",
        "c = [x + y for x in a if x for y in b if y is not None]; return c",
        "return f([[x for x in row] for row in a], [x for x, y in b])",
        "return [x if b else -x for x in a]",
        "return sum(x for x in a if x and b if not c)",
        "return sum(x for x in a if x < b or x > c)",
        "return any(x > 0 for x in a)",
        "c = tuple(x for x in a); return all(x for x in c) + 1",
        "return a if b else c",
        "return f(a if b else b, c)",
        "c = a if b else -a; return c",
        "for x in a:\n  if x:\n   b += x\n return b",
        "for x in a:\n  for y in b:\n   if y:\n    break\n  c += x\n return c",
        "while a or b:\n  a -= 1\n return a",
        "while a < b:\n  while c:\n   c -= 1\n  a += 1\n return a",
        "while a:\n  a -= 1\n  if b:\n   b -= 1\n return a",
        "while a is not None:\n  if b:\n   break\n  a = a.next\n return a",
    ],
)
def test_what_each_python_compiles_differently_is_recovered(body):
    assert definition_of(without_source(f"def function(a, b, c):\n {body}"))


@pytest.mark.parametrize("name", functions.FUNCTIONS)
def test_each_benchmark_is_recovered(name):
    assert definition_of(without_source(inspect.getsource(functions.FUNCTIONS[name]), name))


def test_what_is_not_recovered_exactly_runs_as_it_is():
    function = without_source("def function(a):\n    return (b := a + 1) * (0 < b.size < 9)")
    with pytest.warns(RuntimeWarning, match="no source"):
        assert_same(hl.jit(function, target=REFERENCE, min_bytes=1)(A), function(A))


def test_a_script_from_a_pipe_is_fused():
    script = "import numpy as np, halide_c as hl\n@hl.jit\ndef f(a):\n    return a * a + 1\n"
    script += "print(f.explain(np.ones(99)))"
    command, folder = [sys.executable, "-Werror"], hl.__path__[0] + "/.."
    assert "Pipeline 1" in subprocess.check_output(command, input=script, text=True, cwd=folder)
