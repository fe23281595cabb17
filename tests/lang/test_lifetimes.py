"""What the user builds is freed when it is dropped, cycles and all, and may be of any size."""

import contextlib
import gc
import threading
import weakref

import numpy as np
import pytest

import halide_c as hl
from halide_c._native import live_object_count

x, u = hl.vars("x u")


def update_reads_itself(f, image):
    f[x] += image[x]


def producer_is_computed_in_its_consumer(f, image):
    g = hl.Func()
    g[x] = f[x]
    f.compute_at(g, x)


def wrappers_and_clones(f, image):
    g = hl.Func()
    g[x] = f[x]
    image.in_(f)
    f.clone_in(g).in_()


def constraints_mention_their_buffers(f, image):
    image.dim(0).set_extent(image.dim(0).extent() // 2 * 2)
    f.bound(x, 0, f.output_buffer().width())


def condition_mentions_its_domain(f, image):
    r = hl.RDom(image)
    r.where(image[r] > 0)
    f[x] += image[r]
    f.update().rfactor(r.x, u)


def level_is_shared(f, image):
    level = hl.LoopLevel()
    f.store_at(level)
    level.set(hl.LoopLevel(f, x))


def definition_fails(f, image):
    with contextlib.suppress(hl.HalideError):
        hl.Func()[x] += f[u]


CYCLES = [
    update_reads_itself,
    producer_is_computed_in_its_consumer,
    wrappers_and_clones,
    constraints_mention_their_buffers,
    condition_mentions_its_domain,
    level_is_shared,
    definition_fails,
]


def build(tie, size=4):
    array = np.ones(size, np.int32)
    image = hl.ImageParam(hl.Int(32), 1)
    image.set(array)
    f = hl.Func()
    f[x] = image[x]
    tie(f, image)
    return f, weakref.ref(array)


@pytest.mark.parametrize("tie", CYCLES)
def test_a_cycle_lives_while_it_is_held_and_no_longer(tie):
    gc.collect()
    before = live_object_count()
    f, array = build(tie)
    gc.collect()
    assert array() is not None
    del f
    gc.collect()
    assert array() is None
    assert live_object_count() == before


@pytest.fixture
def without_pythons_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_cycles_are_freed_as_more_are_made(without_pythons_collector):
    before = live_object_count()
    for tie in CYCLES * 2000:
        build(tie)
    assert live_object_count() < 2 * before + 10_000


def test_large_arrays_hasten_that(without_pythons_collector):
    arrays = [build(update_reads_itself, size=1 << 20)[1] for _ in range(50)]
    assert sum(array() is not None for array in arrays) < 10


def test_freeing_an_array_may_run_code_that_builds_and_collects():
    made = []

    def build_more():
        made.append(build(update_reads_itself)[0])
        gc.collect()

    for _ in range(3):
        f, array = build(update_reads_itself)
        weakref.finalize(array(), build_more)
    del f
    gc.collect()
    assert [np.asarray(f.realize([1], target="host-reference"))[0] for f in made] == [2, 2, 2]


def on_a_small_stack(work):
    results = []
    usual = threading.stack_size(256 * 1024)
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    return results[0]


def test_a_very_deep_expression_needs_no_deep_stack():
    def work():
        r = hl.RDom([(0, 2), (0, 2)])
        value = r.x
        for _ in range(50_000):
            value = value + 1
        f = hl.Func()
        f[x] += value
        f.update().rfactor(r.y, u)
        return np.asarray(f.realize([1], target="host-reference"))[0]

    assert on_a_small_stack(work) == 200_002


def test_a_very_long_chain_needs_no_deep_stack():
    def work():
        f = hl.Func()
        f[x] = x
        for _ in range(10_000):
            f, previous = hl.Func(), f
            f[x] = previous[x] + 1
        return np.asarray(f.realize([1], target="host-reference"))[0]

    assert on_a_small_stack(work) == 10_000


def test_sharing_is_never_unfolded():
    value = hl.u8(x)
    for _ in range(200):
        value = value * value + value
    f = hl.Func()
    f[x] = value
    expected = np.arange(4, dtype=np.uint8)
    for _ in range(200):
        expected = expected * expected + expected
    np.testing.assert_array_equal(f.realize([4], target="host-reference"), expected)
    assert len(repr(value)) < 10_000


class Doubler:
    """Its extern function is a method, and so refers back to its Func and its Kernel."""

    def __init__(self):
        self.func = hl.Func("doubled")
        self.func.define_extern(self.fill, [], hl.Int(32), [x])
        self.kernel = hl.jit(hl.lambda_func(x, self.func[x] + 1))

    def fill(self, out):
        out[...] = 2


def test_a_collection_may_interrupt_code_that_cannot_import():
    watch = weakref.ref(Doubler())
    eval("collect()", {"__builtins__": {}, "collect": gc.collect})
    assert watch() is None


def test_an_extern_function_that_refers_to_its_func_is_freed():
    doubler = Doubler()
    consumer, watch = hl.lambda_func(x, doubler.func[x] * 3), weakref.ref(doubler)
    assert doubler.kernel(shape=2).tolist() == [3, 3]
    del doubler
    gc.collect()
    assert consumer.realize([1])[0] == 6
    del consumer
    gc.collect()
    assert watch() is None
