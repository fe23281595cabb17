"""Threads that share and compile Kernels, then many cycles, then many calls, with memory watched.

The arguments are the seconds, the cycles and the calls. It fails on a wrong result or on growth.
"""

import ctypes
import gc
import itertools
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jobs
import numpy as np

import halide_c as hl
from halide_c import _native

THREADS = 32


class HeapUse(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]


def held_bytes():
    """What malloc has handed out, and what is resident, which includes compiled code."""
    gc.collect()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallinfo2.restype = HeapUse
    with open("/proc/self/statm") as status:
        return np.array([libc.mallinfo2().fields[7], int(status.read().split()[1]) * 4096])


def share_and_compile(seconds):
    """Returns how many jobs were done."""
    shared = {factor: jobs.scaler(factor) for factor in range(4)}
    image, gain = hl.ImageParam(hl.UInt(8), 2), hl.Param(hl.Int(32))
    automatic = hl.jit(
        hl.lambda_func(jobs.x, jobs.y, hl.i32(image[jobs.x, jobs.y]) * gain), [image, gain]
    )
    deadline = time.monotonic() + seconds

    def call_on_any_view(chance):
        view = jobs.PIXELS[: chance.randint(1, 70), :: chance.choice([1, 2, -1, 7])]
        view, value = chance.choice([view, view.T]), chance.randrange(1000)
        np.testing.assert_array_equal(automatic(view, value), view.astype(np.int32) * value)

    def work(seed):
        chance = random.Random(seed)
        tasks = {
            lambda: jobs.scale(*chance.choice(list(shared.items()))): 40,
            lambda: call_on_any_view(chance): 40,
            lambda: jobs.scale(chance.randrange(10**6)): 4,
            lambda: jobs.scale(chance.randrange(20)): 4,
            lambda: jobs.use_a_device("host-simulator"): 1,
            jobs.use_the_runtime: 1,
        }
        for done in itertools.count(1):
            chance.choices(list(tasks), tasks.values())[0]()
            if time.monotonic() > deadline:
                return done

    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(work, range(THREADS)))


def growth_over(action, count):
    """Of each kind of memory, after a quarter as many again to fill the caches."""
    numbers = iter(range(count + count // 4))
    for number in itertools.islice(numbers, count // 4):
        action(number)
    before, objects = held_bytes(), _native.live_object_count()
    for number in numbers:
        action(number)
    grown = held_bytes() - before
    assert _native.live_object_count() <= objects
    return grown


def cycle(number):
    result = hl.lambda_func(jobs.x, jobs.x * 3 + number).realize([4])
    assert result[3] == 9 + number


def main(seconds, cycles, calls):
    done = share_and_compile(seconds)
    print(f"{THREADS} threads did {done} jobs, with {_native.compilation_count()} compilations.")
    kernel, pixels = jobs.scaler(3), np.ones((8, 8), np.uint8)

    def call(number):
        assert kernel(pixels[: 1 + number % 8])[0, 7] == 4

    for name, action, count in [("cycles", cycle, cycles), ("calls", call, calls)]:
        heap, resident = growth_over(action, count) if count else (0, 0)
        print(f"Over {count} {name}, the heap grew by {heap} bytes and the process by {resident}.")
        assert heap < 256 << 10
        assert resident < 2 << 20


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
