"""Times thirty filters beside SciPy's and OpenCV's, taking turns, and checks every result."""

import argparse
import os
from functools import partial

import cv2
import numpy as np
import scipy.ndimage

import halide_c.ndimage as ndi
from benchmarks import machine, results
from benchmarks.ndimage.calls import CALLS, IMAGE, pixels
from benchmarks.report import Column, amounts, ratios, table

SMALL = {2: (64, 64), 3: (16, 16, 16)}
SIDES = (7, 31, 101, 501)
# SciPy truncates integers after each axis, where OpenCV rounds.
LEVELS_FROM_OPENCV = 3


def check(actual, expected, who, levels):
    tolerance = 1e-5 * (100 if who == "OpenCV" else 1) if expected.dtype.kind == "f" else levels
    worst = abs(actual.astype(np.float64) - expected).max()
    if actual.shape != expected.shape or not worst <= tolerance:
        raise AssertionError(f"{who} differs from SciPy by {worst}")


def measure(name, seconds):
    call = CALLS[name]
    array, small = pixels(call.dtype, call.shape), pixels(call.dtype, SMALL[len(call.shape)])
    contenders = {"ours": partial(call.ndimage, ndi, array)}
    times = {"first": machine.elapsed(contenders["ours"])}
    contenders["scipy"] = partial(call.ndimage, scipy.ndimage, array)
    expected = contenders["scipy"]()
    check(contenders["ours"](), expected, "Ours", levels="zoom" in name)
    if call.opencv:
        contenders["opencv"] = partial(call.opencv, cv2, array)
        check(contenders["opencv"](), expected, "OpenCV", LEVELS_FROM_OPENCV)
    # SciPy can take seconds, so it has one more run where the others have many.
    times["scipy"] = machine.elapsed(contenders.pop("scipy"))
    libraries = {"ours small": ndi, "scipy small": scipy.ndimage}
    on_small = {who: partial(call.ndimage, each, small) for who, each in libraries.items()}
    on_small["ours small"]()
    return times | machine.take_turns(contenders, seconds) | machine.take_turns(on_small, 0)


def growth_table(seconds):
    """How the time depends on the side of a box."""
    rows = {}
    for function in (ndi.uniform_filter, ndi.maximum_filter):
        for dtype in ("uint8", "float32"):
            calls = {side: partial(function, pixels(dtype, IMAGE), side) for side in SIDES}
            rows[f"{function.__name__}, {dtype}"] = machine.take_turns(calls, seconds)
    return table("Boxes, in ms", "Side", [amounts(str(n), rows, n, 1e3) for n in SIDES])


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ndimage", description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="parts of names; by default, all")
    parser.add_argument("--seconds", type=float, default=0.15, help="for each contender")
    parser.add_argument("--boxes", action="store_true", help="time boxes of growing size instead")
    options = results.parse(parser)
    os.environ["HALIDE_C_CACHE"] = "off"
    if options.boxes:
        results.publish(options, "ndimage.boxes", [growth_table(options.seconds)])
        return
    ndi.sobel(np.zeros(9))  # The compiler's start-up is no part of any one filter.
    names = [name for name in CALLS if any(part in name for part in options.names)]
    rows = {name: measure(name, options.seconds) for name in names}
    columns = [
        amounts("ms", rows, "ours", 1e3, "{:.2f}"),
        Column("Against SciPy", ratios(rows, "scipy", "ours"), "{:.0f}x"),
        Column("Against OpenCV", ratios(rows, "opencv", "ours")),
        Column("Small, against SciPy", ratios(rows, "scipy small", "ours small"), "{:.1f}x"),
        amounts("First call s", rows, "first", 1, "{:.2f}"),
    ]
    results.publish(options, "ndimage", [table("Thirty calls", "Call", columns)], ["scipy", "cv2"])


if __name__ == "__main__":
    main()
