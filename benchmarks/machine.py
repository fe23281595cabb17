"""Clocks and gauges: fair timing, peak memory, and the limits of the machine itself."""

import ctypes
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

# Long enough for one library's idle workers to stop spinning before another's turn.
PAUSE_SECONDS = 0.002
TURN_SECONDS = 0.01
FEWEST_ROUNDS = 3


def elapsed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def seconds_each(launch, wait, count):
    """For work that a device queues: `launch` starts one run, and `wait` waits for all."""
    wait()
    start = time.perf_counter()
    for _ in range(count):
        launch()
    wait()
    return (time.perf_counter() - start) / count


def take_turns(functions, seconds):
    """Each function's best time, from about `seconds` apiece of turns in a changing order."""
    best = dict.fromkeys(functions, math.inf)
    names, random = list(functions), np.random.default_rng(0)
    end, rounds = time.perf_counter() + seconds * len(names), 0
    while rounds < FEWEST_ROUNDS or time.perf_counter() < end:
        for name in random.permutation(names):
            time.sleep(PAUSE_SECONDS)
            turn_end = time.perf_counter() + TURN_SECONDS
            while time.perf_counter() < turn_end:
                best[name] = min(best[name], elapsed(functions[name]))
        rounds += 1
    return best


def process_bytes(field):
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[1])


def peak_growth(function):
    """How far a call raises this process's resident memory at its peak, in bytes."""
    # Free memory that is still resident would hide the allocations that reuse it.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = process_bytes("VmRSS")
    function()
    return max(0, process_bytes("VmHWM") - before)


def copy_seconds(traffic, threads):
    """The time of a plain copy that reads and writes `traffic` bytes in all."""
    source = np.ones((threads, traffic // (2 * threads)), np.uint8)
    destination = np.ones_like(source)
    with ThreadPoolExecutor(threads) as pool:
        copies = {"copy": lambda: list(pool.map(np.copyto, destination, source))}
        return take_turns(copies, 0.1)["copy"]


def peak_operations_per_second(contender, threads):
    """The rate of float32 multiplies and adds, fused, in chains that never leave the registers."""
    steps, chains, lanes = 1 << 20, 12, 0

    def define(hl, target):
        nonlocal lanes
        lanes = target.natural_vector_size(hl.Float(32))
        x, y = hl.vars("x y")
        chain, result = hl.funcs("chain result")
        r = hl.RDom([(0, steps)])
        chain[x, y] = hl.f32(x + y)
        chain[x, y] = chain[x, y] * 0.75 + hl.select(r.x >= 0, 0.5, 0.0)
        result[x, y] = chain[x, y]
        result.bound(x, 0, chains * lanes).vectorize(x, lanes).unroll(x).parallel(y)
        chain.compute_at(result, y).vectorize(x, lanes).unroll(x)
        chain.update().reorder(x, r.x).vectorize(x, lanes).unroll(x)
        return [], result

    run = contender.compile(define)
    output = np.empty((4 * threads, chains * lanes), np.float32)
    return 2 * steps * output.size / take_turns({"peak": lambda: run(output)}, 0.2)["peak"]
