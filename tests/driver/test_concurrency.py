"""Threads, the GIL, fork and Ctrl-C."""

import io
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x, y = hl.vars("x y")


class Interrupted(Exception):
    pass


def endless(first=0):
    """Each element takes 2**60 steps."""
    r = hl.RDom([(0, 2**30), (0, 2**30)])
    f = hl.Func("endless")
    f[x] = hl.u32(first)
    f[x] = f[x] * f[x] + hl.u32(r.x ^ r.y)
    return f


@pytest.fixture
def interrupt():
    """A function that has a signal's handler raise in the main thread, as Ctrl-C does."""

    def handle(number, frame):
        raise Interrupted

    old = signal.signal(signal.SIGUSR1, handle)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, old)


def test_threads_share_a_pipeline_each_with_its_own_values(monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", "off")
    k = hl.Param(hl.Int(32), "k", 1)
    out = hl.lambda_func(x, k * x)
    barrier = threading.Barrier(16)

    def work(thread):
        barrier.wait()
        for value in range(1000 * thread, 1000 * thread + 300):
            size = 8 if value % 20 else 100_000
            result = out.realize([size], param_map=hl.ParamMap({k: value}))
            assert result[7] == 7 * value

    before = hl._native.compilation_count()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert hl._native.compilation_count() == before + 1
    assert out.realize([8])[7] == 7


def test_threads_compile_different_variants_of_one_kernel_at_once():
    image = hl.ImageParam(hl.Int(32), 2)
    f = hl.lambda_func(x, y, image[x, y] * 17).vectorize(x, 8).parallel(y)
    kernel = hl.jit(f, [image])
    whole = np.arange(300 * 400, dtype=np.int32).reshape(300, 400)
    views = [whole[:, ::step][:, :width] for step in (-1, 1, 2, 7) for width in (3, 400)] * 4
    with ThreadPoolExecutor(8) as pool:
        for view, result in zip(views, pool.map(kernel, views), strict=True):
            assert_array_equal(result, view * 17)


@pytest.mark.parametrize("target", ["host", "host-reference", "host-simulator"])
@pytest.mark.parametrize("is_parallel", [False, True])
def test_python_runs_during_a_run_and_can_interrupt_it(target, is_parallel, interrupt, monkeypatch):
    f = endless(hl.print(x))
    if is_parallel:
        f.update().parallel(x)
    has_begun = threading.Event()

    class Listener(io.StringIO):
        def write(self, text):
            has_begun.set()

    def count_then_interrupt():
        has_begun.wait()
        counts.append(sum(range(100_000)))
        interrupt()

    counts = []
    monkeypatch.setattr(sys, "stdout", Listener())
    counter = threading.Thread(target=count_then_interrupt, daemon=True)
    counter.start()
    with pytest.raises(Interrupted):
        f.realize([4], target)
    counter.join()
    assert counts == [4_999_950_000]
    assert hl.lambda_func(x, x).parallel(x).realize([4], target)[3] == 3


def test_a_parallel_stage_prints_whole_lines(capsys):
    hl.lambda_func(x, hl.print(x)).parallel(x, 100).realize([50_000])
    assert sorted(map(int, capsys.readouterr().out.splitlines())) == list(range(50_000))


def test_a_failure_to_print_ends_the_run(monkeypatch):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stdout", closed)
    with pytest.raises(ValueError, match="closed"):
        endless(hl.print(x)).realize([1])


def parallel_sum(size):
    r = hl.RDom([(0, size)])
    terms, total = hl.lambda_func(x, x).compute_root().parallel(x), hl.Func()
    total[x] += terms[r]
    return total.realize([1])[0]


def sums_in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(parallel_sum, [1000, 50_000]).get(60)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_compiling_and_running_work_after_fork():
    assert parallel_sum(1000) == 499_500
    expected = [499_500, sum(range(50_000))]
    assert sums_in_a_child() == expected
    with ThreadPoolExecutor(2) as pool:
        busy = pool.map(parallel_sum, range(2, 12))
        assert sums_in_a_child() == expected
        assert pool.submit(sums_in_a_child).result() == expected
        assert list(busy) == [sum(range(size)) for size in range(2, 12)]


def test_a_child_forgets_the_loops_of_threads_that_the_fork_dropped():
    """It gives their stacks to its own threads, and then forks again."""
    program = """
import os, threading, time, halide_c as hl
hl.set_num_threads(4)
x, y = hl.vars("x y")
f = hl.lambda_func(x, y, hl.sum(hl.sin(hl.f32(x + y + hl.RDom([(0, 100_000)]).x)))).parallel(y)
kernel = hl.jit(f, [])
kernel(shape=(2, 2))
threading.Thread(target=lambda: kernel(shape=(3000, 3000)), daemon=True).start()
time.sleep(0.1)
if os.fork() == 0:
    threads = [threading.Thread(target=eval, args=["[" * 150 + "]" * 150]) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    os._exit(0 if os.fork() == 0 else os.wait()[1] != 0)
os._exit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_set_num_threads_returns_the_old_number_and_refuses_nonsense():
    old = hl.set_num_threads(3)
    try:
        assert parallel_sum(1000) == 499_500
        for count in (-1, 10**6, 10**30):
            with pytest.raises(ValueError, match="threads"):
                hl.set_num_threads(count)
    finally:
        assert hl.set_num_threads(old) == 3
