"""Runs a function with and without `hl.jit`, on equal arguments, and compares all that it did."""

import copy

import numpy as np

import halide_c as hl
from halide_c._tracing.report import Journal
from halide_c._tracing.trace import Trace

REFERENCE = "host-reference"  # It needs no compile.


def numbers(*shape, dtype=np.float64, seed=0):
    """Small ones of both signs, with fractions if the dtype has them."""
    random = np.random.default_rng(seed)
    values = random.uniform(-9, 9, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.uniform(-9, 9, shape)
    return (
        values > 0 if dtype is bool else abs(values) if "u" in np.dtype(dtype).kind else values
    ).astype(dtype)


def assert_same(actual, expected, tolerance=0):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert_same([*actual.items()], [*expected.items()], tolerance)
    elif isinstance(expected, list | tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs, tolerance)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if tolerance and expected.dtype.kind in "fc":
            np.testing.assert_allclose(actual, expected, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(actual, expected)
    else:
        assert actual == expected


def traced(function, *values, target=REFERENCE, min_bytes=1):
    """The result, and the Journal of how it came about. Even small arrays are fused."""
    fused, journal = hl.jit(function, target=target, min_bytes=min_bytes), Journal()
    result = fused._run(Trace(fused._options, journal), values, {})
    assert not journal.refusals, journal.refusals
    return result, journal


def check(function, *values, tolerance=0, **options):
    """Compares the results, and the arguments afterwards."""
    ours, theirs = copy.deepcopy(values), copy.deepcopy(values)
    with np.errstate(all="ignore"):
        result, journal = traced(function, *ours, **options)
        assert_same(result, function(*theirs), tolerance)
    assert_same(ours, theirs, tolerance)
    return journal


def handovers(journal):
    return [event[1] for event in journal.events if isinstance(event, tuple)]


def runs(journal):
    """How many times a pipeline ran."""
    return sum(journal.events[kernel] for kernel in journal.pipelines)
