"""Thirty filters on CuPy's arrays, beside cupyx.scipy.ndimage. Every result is checked."""

import argparse
import functools
import importlib

import numpy as np

import halide_c as hl
import halide_c.ndimage as ndi
from benchmarks import results
from benchmarks.gpu.entrants import Entrant
from benchmarks.gpu.timing import describe_times, measure, table_beside
from benchmarks.ndimage.calls import CALLS, pixels

# The peer sums some integers in float32, and truncates after each axis, as SciPy does.
LEVELS_FROM_PEER = 3


class Resident:
    """A module's functions, given the same copy on the device of each ndarray at every call."""

    def __init__(self, module, cupy):
        self.module, self.cupy, self.copies = module, cupy, {}

    def copy_of(self, value):
        if type(value) is not np.ndarray:
            return value
        if id(value) not in self.copies:
            self.copies[id(value)] = self.cupy.asarray(value)
        return self.copies[id(value)]

    def __getattr__(self, name):
        def call(*values, **named):
            named = {key: self.copy_of(value) for key, value in named.items()}
            return getattr(self.module, name)(*map(self.copy_of, values), **named)

        return call


def check(actual, expected, who, levels):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise AssertionError(f"{who} gives {actual.dtype}{[*actual.shape]}")
    tolerance = {"f": 1e-5 + 1e-4 * levels, "b": 0}.get(expected.dtype.kind, levels)
    if not (worst := abs(actual.astype(np.float64) - expected).max()) <= tolerance:
        raise AssertionError(f"{who} differs from the host by {worst}")


def as_wide_elements(array):
    """The same bytes. CuPy copies an element at a time, so only wide ones go at full speed."""
    return np.frombuffer(array, np.complex128, array.nbytes // 16)


def times_of(name, shape, cupy, peer):
    """Ours on the host is the reference, which `benchmarks.ndimage` checks against SciPy."""
    call = CALLS[name]
    array = pixels(call.dtype, shape)
    given, expected = cupy.asarray(array), call.ndimage(ndi, array)
    calls = {
        "exact": functools.partial(call.ndimage, ndi, given),
        "CuPy": functools.partial(call.ndimage, Resident(peer, cupy), given),
        "copy": cupy.asarray(as_wide_elements(array)).copy,
    }
    check(calls["exact"]().get(), expected, "Ours", 0)
    try:
        check(calls["CuPy"]().get(), expected, "CuPy", LEVELS_FROM_PEER)
    except AssertionError as error:
        print(f"{name}: {error}, and is left out", flush=True)
        del calls["CuPy"]
    wait = cupy.cuda.runtime.deviceSynchronize
    return measure({who: Entrant(each, wait, None) for who, each in calls.items()})


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks.gpu.filters", description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="parts of names; by default, all")
    parser.add_argument("--scale", type=float, default=2, help="of each side, against the CPU's")
    options = results.parse(parser, arguments)
    cupy, peer = map(importlib.import_module, ("cupy", "cupyx.scipy.ndimage"))
    rows = {}
    for name in (name for name in CALLS if any(part in name for part in options.names)):
        shape = tuple(max(round(side * options.scale), 2) for side in CALLS[name].shape)
        rows[name] = times_of(name, shape, cupy, peer)
        print(describe_times(name, rows[name]), flush=True)
    table = table_beside("CuPy", "Filters of CuPy's arrays", rows)
    results.publish(options, "gpu.filters", [table], ["cupy"], hl.current_device("host-cuda"))


if __name__ == "__main__":
    main()
