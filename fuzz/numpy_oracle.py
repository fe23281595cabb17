"""Runs a drawn NumPy function with and without `hl.jit`, and compares all that it leaves."""

import linecache
import random
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

import halide_c as hl
from fuzz.numpy_programs import ARGUMENTS, PRELUDE_CODE, Program, inputs_for
from halide_c._tracing.report import Journal
from halide_c._tracing.trace import Trace

# The reference target checks what the tracer defines, in a fraction of the time of a compile.
TARGETS = ("host-reference",) * 11 + ("host",)
THRESHOLDS = (1, 1, 1, 1, 40, 300)


class Outcome(NamedTuple):
    """What a call left behind."""

    error: str | None
    exact: dict[str, Any]
    rough: list[Any]


def _call_fused(function: Any, journal: Journal, /, **inputs: Any) -> Any:
    return function._run(Trace(function._options, journal), (), inputs)


def outcome(program: Program, **options: Any) -> Outcome:
    """With no options, of the undecorated function."""
    source, filename = program.source(), f"<program {program.seed}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    inputs = inputs_for(program.seed)
    scope: dict[str, Any] = {"__name__": "program", "G": inputs.pop("G")}
    exec(PRELUDE_CODE, scope)
    exec(compile(source, filename, "exec"), scope)
    function, journal = scope["function"], Journal()
    if options:
        function = partial(_call_fused, hl.jit(function, **options), journal)
    box, error, rough, returned = scope["Box"](), None, [], []
    with warnings.catch_warnings(action="ignore"):
        try:
            rough, returned = function(**inputs, box=box) or ([], [])
        except Exception as raised:
            error = repr(raised)
    del linecache.cache[filename]
    if journal.refusals:  # NumPy has made up for it, but the pipeline should have been right.
        error = repr(journal.refusals[0])
    exact = {name: inputs[name] for name in ARGUMENTS} | {"G": scope["G"]} | vars(box)
    return Outcome(error, exact | {f"result {i}": v for i, v in enumerate(returned)}, rough)


def _form(value: Any) -> tuple[Any, ...]:
    array = np.asarray(value)
    steps = [step for step, n in zip(array.strides, array.shape, strict=True) if n > 1]
    return type(value), array.dtype, array.shape, array.size and steps, array.flags.writeable


def _first_wrong(actual: Any, expected: Any, is_same: Any) -> str:
    wrong = ~is_same(actual, expected) & ~(np.isnan(actual) & np.isnan(expected))
    at = np.unravel_index(np.argmax(wrong), np.shape(wrong))
    return f"has {actual[at]!r} at {[*map(int, at)]}, not {expected[at]!r}; {wrong.sum()} are wrong"


def _differences(ours: Outcome, theirs: Outcome) -> Iterator[str]:
    if ours.error != theirs.error or ours.exact.keys() != theirs.exact.keys():
        yield f"It raised {ours.error}, and NumPy {theirs.error}"
        return
    for name, expected in theirs.exact.items():
        if _form(ours.exact[name]) != _form(expected):
            yield f"{name} is {_form(ours.exact[name])}, not {_form(expected)}"
        elif not np.array_equal(ours.exact[name], expected, equal_nan=True):
            yield f"{name} {_first_wrong(ours.exact[name], expected, np.equal)}"
    for one, other in combinations(theirs.exact, 2):
        if (
            len({np.shares_memory(side[one], side[other]) for side in (ours.exact, theirs.exact)})
            > 1
        ):
            yield f"{one} and {other} share memory on only one side"
    for actual, expected in zip(ours.rough, theirs.rough, strict=True):
        close = 300 * np.finfo(expected.dtype).eps
        if _form(actual)[:3] != _form(expected)[:3]:
            yield f"A rough result is {_form(actual)}, not {_form(expected)}"
        elif not np.allclose(actual, expected, close, close * 30, equal_nan=True):
            yield f"A rough result {_first_wrong(actual, expected, np.isclose)}"


def options_for(program: Program, targets: tuple[str, ...] = TARGETS) -> dict[str, Any]:
    """What it is decorated with."""
    dice = random.Random(f"options-{program.seed}")
    return {"min_bytes": dice.choice(THRESHOLDS), "target": dice.choice(targets)}


def difference(program: Program, options: dict[str, Any]) -> str | None:
    """The first, if there is one."""
    return next(_differences(outcome(program, **options), outcome(program)), None)


def shrunk(program: Program, options: dict[str, Any]) -> Program:
    """Without each statement that the difference does not need."""
    for position in reversed(range(len(program.statements))):
        fewer = program.statements[:position] + program.statements[position + 1 :]
        candidate = program._replace(statements=fewer)
        if outcome(candidate).error == outcome(program).error and difference(candidate, options):
            program = candidate
    return program


def report(program: Program, options: dict[str, Any]) -> str:
    """A small form of a failure."""
    program = shrunk(program, options)
    inputs = inputs_for(program.seed).items()
    forms = [f"{name}: {_form(value)[1:4] if np.ndim(value) else value}" for name, value in inputs]
    lines = [f"Program {program.seed}, with {options}", *forms, *program.statements]
    return "\n".join([*lines, difference(program, options) or "It does not fail again."])
