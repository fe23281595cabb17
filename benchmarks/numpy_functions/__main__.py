"""Times NumPy functions undecorated, under `hl.jit`, and under Numba and JAX, taking turns."""

import argparse
import importlib
import itertools
import math
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import halide_c as hl
from benchmarks import machine, results
from benchmarks.numpy_functions.functions import FUNCTIONS, arguments_for
from benchmarks.report import Column, table

PEERS = ("numba", "jax")


def check(actual, expected, who):
    """Ours has NumPy's bits unless it sums. A peer may fuse or widen, which moves a few levels."""
    is_exact = who == "ours" and expected.dtype.kind != "f"
    close = np.isclose(actual, expected, 1e-4, 1e-4)
    if who != "ours" and expected.dtype.kind != "f":
        close = abs(actual.astype(int) - expected) <= 1
    is_right = np.array_equal(actual, expected) if is_exact else close.mean() > 0.999 or close.all()
    if not is_right or (who == "ours" and not (close.all() and actual.dtype == expected.dtype)):
        raise AssertionError(f"{who} is wrong at {(~close).sum()} of {close.size} points")


class Contender:
    """One way to run one function. Each call gets the same values, in the same memory."""

    def __init__(self, who, name, originals):
        peer = who in PEERS and importlib.import_module(f"benchmarks.numpy_functions.in_{who}")
        self.function = peer.compiled(name) if peer else FUNCTIONS[name]
        self.is_ours, self.originals = who == "ours", originals
        self.arguments = [*map(getattr(peer, "prepared", np.copy), originals)]

    def run(self):
        if self.is_ours and not hasattr(self.function, "explain"):
            self.function = hl.jit(self.function)  # This is part of the first call.
        self.result = self.function(*self.arguments)

    def reset(self):
        self.result = None
        for argument, original in zip(self.arguments, self.originals, strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = original

    def seconds(self):
        self.reset()
        return machine.elapsed(self.run)


def measure(name, everyone, rounds):
    """The first call's time and the best of the rest, by contender."""
    originals = arguments_for(FUNCTIONS[name])
    contenders = {who: Contender(who, name, originals) for who in everyone}
    first = {}
    for who, contender in contenders.items():
        first[who] = contender.seconds()
        check(contender.result, contenders["numpy"].result, who)
    best, random = dict.fromkeys(everyone, math.inf), np.random.default_rng(0)
    for _ in range(rounds):
        for who in random.permutation(everyone):
            time.sleep(0.05)  # For the last one's idle threads to stop spinning.
            best[who] = min(best[who], contenders[who].seconds(), contenders[who].seconds())
    return first, best


def first_peak(name, who):
    """How far a call raises the resident memory of a process that has so far done little else."""
    hl.jit(ten_steps, min_bytes=1)(np.ones((99, 99)))  # For the compiler's own code to be loaded.
    contender = Contender(who, name, arguments_for(FUNCTIONS[name]))
    return machine.peak_growth(contender.run)


def memory_table(names):
    """Each figure is from a new process. Ours runs twice, so that its code is in the disk cache."""
    context, peaks = multiprocessing.get_context("fork"), {"numpy": {}, "ours": {}}
    with tempfile.TemporaryDirectory() as os.environ["HALIDE_C_CACHE"]:
        for name, who in itertools.product(names, ["numpy", "ours", "ours"]):
            with ProcessPoolExecutor(1, context) as pool:
                peaks[who][name] = pool.submit(first_peak, name, who).result() / 2**20
    columns = [Column(f"{who} MiB", peaks[who], "{:.0f}", False) for who in peaks]
    return table("Peak memory, beyond the arguments", "Function", columns)


def ten_steps(a):
    b = a * 2 + 1
    c = np.sqrt(b) - a
    return (np.where(c > 1, c, b) ** 2 + c) / 3 - a


def small_call_ratio():
    """Our time over NumPy's, on 8 by 8 arrays."""
    a, ways = np.ones((8, 8)), {"numpy": ten_steps, "ours": hl.jit(ten_steps)}
    calls = {who: lambda f=f: [f(a) for _ in range(650)] for who, f in ways.items()}
    seconds = machine.take_turns(calls, 0.5)
    return seconds["ours"] / seconds["numpy"]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.numpy_functions", description=__doc__
    )
    parser.add_argument("names", nargs="*", default=[*FUNCTIONS], help="by default, all")
    parser.add_argument("--peers", default=",".join(PEERS), help="with commas between, or none")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="measure peak memory instead")
    options = results.parse(parser)
    if options.memory:
        results.publish(options, "numpy_functions.memory", [memory_table(options.names)], ["numpy"])
        return
    os.environ["HALIDE_C_CACHE"] = "off"
    peers = [who for who in PEERS if who in options.peers.split(",")]
    everyone = ["numpy", "ours", *peers]
    rows = {name: measure(name, everyone, options.rounds) for name in options.names}

    def column(heading, form, value, has_mean=False):
        return Column(heading, {name: value(*row) for name, row in rows.items()}, form, has_mean)

    columns = [column(f"{w} ms", "{:.1f}", lambda _, best, w=w: best[w] * 1e3) for w in everyone]
    columns.append(column("Against NumPy", "{:.2f}x", lambda _, t: t["numpy"] / t["ours"], True))
    if peers:
        better = column(
            "Against the better peer",
            "{:.2f}x",
            lambda _, t: min(map(t.get, peers)) / t["ours"],
            True,
        )
        columns.append(better)
    columns += [column(f"First {w} s", "{:.2f}", lambda t, _, w=w: t[w]) for w in everyone[1:]]
    small = f"Ten steps on 8 by 8 arrays take {small_call_ratio():.2f}x NumPy's time."
    parts = [table("Time for a call", "Function", columns), small]
    results.publish(options, "numpy_functions", parts, ["numpy", *peers])


if __name__ == "__main__":
    main()
