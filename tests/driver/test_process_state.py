"""A call gives the same answer whatever state the process is in, and leaves that state alone."""

import platform
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRELUDE = """
import numpy as np, halide_c as hl
x, y = hl.vars("x y")
im = hl.ImageParam(hl.Float(32), 2, "im")
"""


def python(program, *arguments):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def library(folder, text):
    (folder / "shim.c").write_text(text)
    flags = ["-shared", "-fPIC", f"-I{ROOT / 'csrc'}", "-o", folder / "shim.so"]
    subprocess.run(["cc", folder / "shim.c", *flags], check=True)
    return folder / "shim.so"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="It sets an x86 register.")
@pytest.mark.parametrize("mode", [0x9FC0, 0x7F80], ids=["flush to zero", "round toward zero"])
def test_the_floating_point_mode_changes_no_result(tmp_path, mode):
    shim = library(
        tmp_path,
        "#include <xmmintrin.h>\n"
        "int swap(int mode) { int old = _mm_getcsr(); _mm_setcsr(mode); return old & ~63; }",
    )
    program = f"""
        import ctypes, sys
        swap = ctypes.CDLL(sys.argv[1]).swap
        tiny = np.full((512, 512), 1e-38, np.float32)
        expected = tiny * np.float32(0.5) + np.float32(2e-38) / np.float32(3)
        numerator = float(np.float32(2e-38))
        usual = swap({mode})
        half = hl.lambda_func(x, y, im[x, y] * 0.5 + hl.f32(numerator) / 3).parallel(y)
        kernel = hl.jit(half, [im])
        first = kernel(tiny)
        assert swap(usual) == {mode}
        print(first.tobytes() == expected.tobytes(), kernel(tiny).tobytes() == expected.tobytes())
    """
    assert python(program, shim) == "True True\n"


LIMITED = """
    import resource, threading
    def limit(spare):
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + spare, resource.RLIM_INFINITY))
    kernel = hl.jit(hl.lambda_func(x, y, hl.sqrt(im[x, y]) + 1), [im])
    ones = np.ones((64, 64), np.float32)
"""


def test_many_threads_compile_under_a_limit_on_address_space():
    program = """
    limit(3 << 30)
    results, barrier = [], threading.Barrier(16)
    def call():
        barrier.wait()
        results.append(kernel(ones).sum())
    threads = [threading.Thread(target=call) for _ in range(16)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    print(results.count(2 * ones.size))
    """
    assert python(LIMITED + program) == "16\n"


def test_at_the_limit_a_compile_raises_and_then_recovers():
    program = """
    outcomes = []
    for spare in [1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 2048]:
        limit(spare << 20)
        try:
            outcomes.append(kernel(ones).sum() == 2 * ones.size)
        except MemoryError:
            outcomes.append(None)
    print(outcomes[0], outcomes[-1], False in outcomes)
    """
    assert python(LIMITED + program) == "None True False\n"


INTERRUPTED = """
import os, signal, sys
from halide_c import _native

os.environ["HALIDE_C_CACHE"] = "off"
hl.set_num_threads(1)
pixels, value, expected = np.ones((4, 8), np.float32), im[x, y], np.float32(1)
for i in range(int(sys.argv[1])):
    value, expected = hl.max(value * 0.5, i % 7) + 1, max(expected * 0.5, i % 7) + 1
kernel = hl.jit(hl.lambda_func(x, y, value).vectorize(x, 8), [im], target=sys.argv[2])

def count_threads():
    return len(os.listdir("/proc/self/task"))

def interrupt_once(is_time):
    def handle(*_):
        if is_time():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        kernel(pixels)
    except KeyboardInterrupt:
        return
    sys.exit("It was not interrupted.")
"""


def test_ctrl_c_leaves_llvm_behind_and_the_process_can_fork_compile_and_exit():
    program = """
    idle = count_threads()
    interrupt_once(lambda: count_threads() >= idle + 2)
    print(count_threads() - idle > 0)
    if not os.fork():
        os._exit(0 if hl.lambda_func(x, x).realize([3])[2] == 2 else 1)
    print(os.wait()[1])
    interrupt_once(lambda: _native.compilation_count() > 1)
    """
    assert python(INTERRUPTED + textwrap.dedent(program), "4000", "host").split() == ["True", "0"]


def test_a_kernel_works_after_ctrl_c_has_left_its_compile_behind():
    program = """
    interrupt_once(lambda: _native.compilation_count() > 0)
    print((kernel(pixels) == expected).all())
    """
    assert python(INTERRUPTED + textwrap.dedent(program), "2000", "host").split() == ["True"]
