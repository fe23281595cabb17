"""Objects and arrays live as long as something refers to them, and no longer."""

import contextlib
import gc
import sys
import threading
import weakref

import numpy as np

import halide_c as hl
from halide_c import _native

x, xi = hl.vars("x xi")


def live_objects():
    gc.collect()
    return _native.live_object_count()


def test_a_definition_keeps_what_it_reads():
    def define():
        scale, image = hl.Param(hl.Int(32), "scale", 3), hl.ImageParam(hl.Int(32), 1)
        image.set(np.arange(4, dtype=np.int32))
        table = hl.Buffer(np.full(4, 100, np.int32))
        return hl.lambda_func(x, hl.Func(image)[x] * scale + table[x])

    f = define()
    gc.collect()
    assert np.asarray(f.realize([4])).tolist() == [100, 103, 106, 109]


def test_an_array_goes_with_its_last_reader():
    image = hl.ImageParam(hl.Float(64), 1)
    bound, embedded = np.zeros(4), np.zeros(4)
    image.set(bound)
    f = hl.lambda_func(x, image[x] + hl.Buffer(embedded)[x])
    watched = weakref.ref(bound), weakref.ref(embedded)
    del bound, embedded
    assert all(array() is not None for array in watched)
    image.reset()
    assert watched[0]() is None
    del f
    assert watched[1]() is None


def test_pythons_collector_frees_the_languages_cycles():
    before = live_objects()
    array = np.zeros(4, np.int32)
    f, g = hl.Func(array), hl.Func()
    g[x] = f[x]
    g[x] += 1
    f.in_(g).compute_at(g, x)
    watched = weakref.ref(array)
    del f, g, array
    assert live_objects() == before
    assert watched() is None


def test_a_buffer_can_be_read_again_after_its_readers_are_gone():
    buffer = hl.Buffer(np.arange(3, dtype=np.int32))
    for _ in range(3):
        f = hl.lambda_func(x, buffer[x] + buffer[2 - x])
        assert np.asarray(f.realize([3])).tolist() == [2, 2, 2]
        del f
        gc.collect()


def test_a_long_chain_is_freed_without_recursion():
    def build_and_drop():
        expr = x
        for _ in range(300_000):
            expr += 1

    before = live_objects()
    usual = threading.stack_size(256 * 1024)
    thread = threading.Thread(target=build_and_drop)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert live_objects() == before


def test_calls_leave_reference_counts_as_they_were():
    name, number, type, array = "a name", 10**6, hl.UInt(8), np.zeros(2, np.uint8)
    watched = [name, number, type, array, x, hl.TailStrategy.Auto, hl.Expr, hl.Func, hl.HalideError]

    def exercise():
        image = hl.ImageParam(type, 1, name)
        image.set(array)
        f = hl.lambda_func(x, hl.print(hl.cast(type, x + number), name) + image[x])
        f.split(x, x, xi, number).output_buffer().dim(0).set_min(number)
        for wrong in (lambda: f[x, number], lambda: f[name], lambda: f.in_([f, array])):
            with contextlib.suppress(hl.HalideError, TypeError):
                wrong()

    def counts():
        return live_objects(), [sys.getrefcount(item) for item in watched]

    exercise()
    before = counts()
    for _ in range(50):
        exercise()
    assert counts() == before


def test_threads_can_build_at_once():
    before, types = live_objects(), []

    def build():
        for _ in range(300):
            f = hl.Func()
            f[x] += hl.sum(hl.RDom([(0, 3)]) * np.float32(2))
        types.append(f.type())

    threads = [threading.Thread(target=build) for _ in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    sys.setswitchinterval(interval)
    assert types == [hl.Float(32)] * 4
    assert live_objects() == before
