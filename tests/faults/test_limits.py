"""Past each limit of docs/reference/limits.md, the refusal is clear, quick and light on memory."""

import multiprocessing
import resource
import struct
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl
from benchmarks import growth, machine

x, y = hl.vars("x y")


def doubling(image, count):
    """Each Func reads the last at two points that no other use shares."""
    f = hl.BoundaryConditions.repeat_edge(image)
    for _ in range(count):
        f = hl.lambda_func(x, f[2 * x % 1001] ^ f[(3 * x + 1) % 1003])
    return f.vectorize(x, 4)


def reductions_of_reductions(image, count):
    f, r = image, hl.RDom([(0, 2)])
    for _ in range(count):
        f = hl.lambda_func(x, hl.sum(f[x + r]) + hl.maximum(f[x + r]))
    return f.vectorize(x, 4)


def wide_and_unrolled(image, count):
    return growth.vector_lanes(image, 1024).unroll(x, count)


def unrolled_loops(image, count):
    r = hl.RDom([(0, 50)])
    return hl.lambda_func(x, hl.sum(image[x + r.x])).unroll(x, count)


def dimensions(image, count):
    return hl.lambda_func(*(hl.Var() for _ in range(count)), image[0])


def loops(image, count):
    f = hl.lambda_func(x, image[x])
    for _ in range(count):
        f.split(x, x, hl.Var(), 2)
    return f


def tuple_elements(image, count):
    return hl.lambda_func(x, tuple(image[x] + i for i in range(count)))


def refuse_under_a_cap(make, count, words):
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def refuse():
        with pytest.raises(hl.HalideError, match=words):
            growth.first_result(make, count)

    assert machine.peak_growth(refuse) < 1 << 30
    assert_array_equal(growth.first_result(growth.long_sum, 1), growth.DATA[:64] * 2)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    ("make", "count", "words"),
    [
        (doubling, 60, "limit of 262144 operations"),
        (growth.deep_expression, 150_000, "limit of 262144 operations"),
        (growth.root_stages, 16_385, "limit of 16384 loop nests"),
        (reductions_of_reductions, 60, "limit of 16384 loop nests"),
        (growth.unrolled_copies, 16_385, "limit of 16384"),
        (unrolled_loops, 1025, "loops, which is more than the limit of 1024"),
        (growth.vector_lanes, 1025, "limit of 1024"),
        (wide_and_unrolled, 1000, "limit of 524288"),
        (dimensions, 17, "16"),
        (loops, 64, "64"),
        (tuple_elements, 257, "256"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_pipeline_past_a_limit_is_refused(make, count, words):
    child = multiprocessing.get_context("fork").Process(
        target=refuse_under_a_cap, args=(make, count, words)
    )
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_file_is_refused_by_its_header_alone(tmp_path):
    path = tmp_path / "vast"
    path.write_bytes(struct.pack("<8sIQQQ", b"halide_c", 1, 10, 10, 1 << 32))
    with pytest.raises(hl.HalideError, match="limit of 4294967296"):
        hl.deserialize_pipeline(path)
    with pytest.raises(hl.HalideError, match="not a saved pipeline"):
        hl.deserialize_pipeline("/dev/zero")


def test_a_pipeline_too_large_to_load_is_not_saved():
    table = hl.Buffer(np.broadcast_to(np.uint8(1), (1 << 17, 1 << 16)))
    with pytest.raises(hl.HalideError, match="limit of 4294967296"):
        hl.serialize_pipeline(hl.Pipeline(hl.lambda_func(x, table[x, 0])))


@pytest.mark.parametrize("size", [4000, 10**7])
def test_no_allocation_overflows_even_a_small_threads_stack(size):
    tables = [hl.lambda_func(x, x + i) for i in range(12)]
    f = hl.lambda_func(x, sum(table[x] + table[size - 1 - x] for table in tables)).bound(x, 0, 2)
    for table in tables:
        table.compute_root().bound(x, 0, size).store_in(hl.MemoryType.Stack)
    results, usual = [], threading.stack_size(128 << 10)
    thread = threading.Thread(target=lambda: results.append(np.asarray(f.realize([2]))))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert_array_equal(results, [[12 * (size - 1) + 132] * 2])


def test_a_block_that_is_split_for_its_length_gives_the_same_result():
    powers = np.array([pow(3, i, 1 << 32) for i in range(1000, -1, -1)], np.uint32)
    expected = growth.DATA[:64] * powers[0] + (powers[1:] * growth.DATA[:1000]).sum(dtype=np.uint32)
    assert_array_equal(growth.first_result(growth.unrolled_copies, 1000), expected)


def test_what_every_copy_shares_counts_once_towards_the_limit():
    seed = hl.Param(hl.UInt(32), "seed")
    value, expected = seed, 7
    for i in range(1500):
        value, expected = (value ^ i) * 3, (expected ^ i) * 3 % 2**32
    f = hl.lambda_func(x, value + hl.u32(x)).vectorize(x, 64).unroll(x, 32)
    result = hl.jit(f, [seed], target="host-simulator")(7, shape=2048)
    assert result.tolist() == [(expected + i) % 2**32 for i in range(2048)]


def test_the_stages_of_a_vast_function_become_functions_of_their_own():
    image = hl.ImageParam(hl.UInt(32), 1, "image")
    value, expected = image[x], growth.DATA[:64]
    for i in range(500):
        value, expected = (value ^ i) * 3, (expected ^ i) * 3
    inner = hl.lambda_func(x, value)
    f = hl.lambda_func(x, inner[x] + 1).split(x, x, growth.y, 64).unroll(growth.y)
    inner.compute_at(f, growth.y)
    kernel = hl.jit(f, [image], target="host")
    assert_array_equal(kernel(growth.DATA, shape=64), expected + 1)
    assert kernel.source("llvm", growth.DATA, shape=64).count(" mul ") < 5000
