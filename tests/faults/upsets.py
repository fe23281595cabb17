"""What the tests of faults do in other processes. The first argument names the function."""

import itertools
import os
import random
import signal
import sys
import threading
import time
import warnings

import jobs

import halide_c as hl
from halide_c import _native


def scale(*factors):
    for factor in factors:
        jobs.scale(factor)
    print(_native.compilation_count())


def list_drivers():
    hl.devices()
    os.system("echo $OCL_ICD_FILENAMES")


def keep_busy(*, with_device=False):
    """Starts threads that compile and run for ever, and waits until each has done so once."""
    kernel, factors = jobs.scaler(7), itertools.count(10)
    tasks = [lambda: jobs.scale(next(factors)), lambda: jobs.scale(7, kernel)] * 2
    tasks += [jobs.use_the_runtime, *[jobs.use_a_device] * with_device]
    ready = threading.Barrier(len(tasks) + 1)

    def repeat(task):
        task()
        ready.wait()
        while True:
            task()

    threading.excepthook = lambda failure: sys.excepthook(*failure[:3]) or os._exit(1)
    for task in tasks:
        threading.Thread(target=repeat, args=(task,), daemon=True).start()
    ready.wait()
    return kernel


def fork_while_busy(rounds):
    warnings.simplefilter("ignore", DeprecationWarning)
    kernel = keep_busy()
    for number in range(rounds):
        time.sleep(random.Random(number).random() / 50)
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            jobs.scale(7, kernel)
            jobs.scale(-number - 1)
            jobs.use_the_runtime()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    print(rounds)


def exit_while_busy(seed, with_device):
    keep_busy(with_device=with_device)
    time.sleep(random.Random(seed).random() / 20)
    print("leaving")


def exit_from_within_runs():
    """Python ends these threads in their extern function, and then takes its time to leave."""

    class Lingering:
        def __del__(self, sleep=time.sleep):
            sleep(0.3)

    inside = threading.Barrier(9)

    def wait(out):
        inside.wait()
        while True:
            time.sleep(0.001)

    func = hl.Func()
    func.define_extern(wait, [], hl.Int(32), 1)
    kernel = hl.jit(func, [])
    threading.stack_size(64 << 20)  # More than the C library keeps once a thread has ended.
    for _ in range(8):
        threading.Thread(target=kernel, kwargs={"shape": 4}, daemon=True).start()
    inside.wait()
    sys.lingering = Lingering()
    print("leaving")


def interrupt_at_random(rounds):
    """Prints how many jobs were interrupted. What each was using must still work."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    chance, interruptions = random.Random(0), 0
    others = [lambda: jobs.count_means(autoschedule=True), jobs.use_the_runtime]
    others += [lambda: jobs.use_a_device("host-simulator")]
    for job in others:
        job()  # An import that is interrupted is Python's own affair.
    for factor in range(rounds):
        kernel = jobs.scaler(factor)
        try:
            signal.setitimer(signal.ITIMER_REAL, 10 ** chance.uniform(-5, -1))
            jobs.scale(factor, kernel)
            for job in chance.choices(others, k=30):
                job()
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            interruptions += 1
        jobs.scale(factor, kernel)
    print(interruptions)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
