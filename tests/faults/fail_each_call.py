"""Does a job again and again, with a later call of some kind failing each time.

The arguments are the job, and a library that counts `calls_left` down and fails the call that takes
it to 0. It prints how many times the job was refused.
"""

import ctypes
import functools
import gc
import itertools
import sys

import jobs

import halide_c as hl
from halide_c import _native

JOBS = {
    "host": jobs.count_means,
    "automatic": functools.partial(jobs.count_means, autoschedule=True),
    "reference": functools.partial(jobs.count_means, "host-reference"),
    "simulator": functools.partial(jobs.use_a_device, "host-simulator"),
    "opencl": jobs.use_a_device,
    "runtime": jobs.use_the_runtime,
}


def fail_in_turn(job, left):
    """The number of calls that the job makes, and of those whose failure stops it."""
    refusals = 0
    for position in itertools.count(1):
        left.value = position
        try:
            job()
        except (MemoryError, hl.DeviceError):
            assert left.value <= 0, "It was refused with no fault."
            refusals += 1
        if left.value > 0:
            return position - 1, refusals


def main(name, library):
    left = ctypes.c_long.in_dll(ctypes.CDLL(library), "calls_left")
    objects = _native.live_object_count()
    # What is done only once moves the later calls along, so a second round fails those.
    rounds = [fail_in_turn(JOBS[name], left) for _ in range(2)]
    left.value = 0
    JOBS[name]()
    gc.collect()
    assert _native.live_object_count() <= objects
    print(sum(refusals for _, refusals in rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
