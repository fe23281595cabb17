"""The size, the layout and the place of a producer's buffer."""

import itertools
import re

import numpy as np
import pytest
from lowered import (
    allocation,
    elements,
    grid,
    noted,
    producer_and_consumer,
    run,
    statement,
    stencil_of_grid,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)
from numpy.testing import assert_array_equal

import halide_c as hl


def lowered(schedule):
    """The statement for an output of 8x6, which needs 9x8 of the producer, after checking it."""
    f, g = producer_and_consumer()
    schedule(f, g.bound(x, 0, 8).bound(y, 0, 6))
    assert_array_equal(run(g, 8, 6), stencil_of_grid(8, 6))
    return statement(g, shape=(6, 8))


@pytest.mark.parametrize(
    ("schedule", "count"),
    [
        (lambda f, g: f.compute_root(), 9 * 8),
        (lambda f, g: f.compute_at(g, y), 9 * 3),
        (lambda f, g: f.compute_at(g, x), 2 * 3),
        (lambda f, g: f.compute_at(g, y).store_root(), 9 * 4),
        (lambda f, g: f.compute_at(g, y).store_root().fold_storage(y, 3), 9 * 3),
        (lambda f, g: f.compute_at(g, y).hoist_storage_root(), 9 * 3),
        (lambda f, g: f.compute_root().align_storage(x, 16), 16 * 8),
        (lambda f, g: f.compute_root().bound_storage(y, 11), 9 * 11),
    ],
    ids=["root", "row", "point", "folded", "fold_storage", "hoisted", "aligned", "bounded"],
)
def test_the_size_of_the_buffer(schedule, count):
    assert elements(lowered(schedule), "f") == count


def test_hoist_storage_moves_only_the_allocation():
    assert allocation(lowered(lambda f, g: f.compute_at(g, x)), "f").startswith(" " * 6)
    in_rows = lowered(lambda f, g: f.compute_at(g, x).hoist_storage(g, y))
    assert allocation(in_rows, "f").startswith("    allocate")
    at_root = lowered(lambda f, g: f.compute_at(g, x).hoist_storage_root())
    assert allocation(at_root, "f").startswith("allocate")


def test_reorder_storage_changes_the_strides():
    def strides(text):
        offset = re.search(r"f\[(.*)\] =", text)[1]
        return dict(re.findall(r"f\.(\w)(?: \* (\d+))?", offset))

    assert strides(lowered(lambda f, g: f.compute_root().never_partition_all())) == {
        "x": "",
        "y": "9",
    }
    assert strides(
        lowered(lambda f, g: f.compute_root().never_partition_all().reorder_storage(y, x))
    ) == {
        "x": "8",
        "y": "",
    }


def test_store_in_overrides_the_choice_by_size():
    def is_on_stack(width, memory):
        f, g = producer_and_consumer()
        f.compute_at(g.bound(x, 0, width), y).store_in(getattr(hl.MemoryType, memory))
        assert_array_equal(g.realize([width, 2]), stencil_of_grid(width, 2))
        return "stack" in allocation(statement(g, shape=(2, width)), "f")

    assert [is_on_stack(8, memory) for memory in ("Auto", "Heap")] == [True, False]
    assert [is_on_stack(4000, memory) for memory in ("Auto", "Stack")] == [False, True]


def test_a_small_buffer_with_constant_offsets_lives_in_registers():
    f, g = producer_and_consumer()
    f.compute_at(g, x).store_in(hl.MemoryType.Register).unroll(x).unroll(y)
    assert "alloca" not in hl.jit(g, []).source("llvm", shape=(6, 8))


@pytest.mark.parametrize("has_range", [True, False])
def test_a_params_range_gives_a_stencil_scratch_of_fixed_size(has_range):
    f, g, radius = hl.Func("f"), hl.Func("g"), hl.Param(hl.Int(32), "radius")
    if has_range:
        radius.set_range(0, 8)
    r = hl.RDom([(-radius, 2 * radius + 1)])
    f[x] = x * x
    g[x] = hl.sum(f[x + r])
    f.compute_at(g.split(x, xo, xi, 16), xo)
    assert elements(statement(g, 3, inputs=[radius], shape=(64,)), "f") == (
        32 if has_range else None
    )
    for value in (0, 3, 8):
        expected = [sum((i + k) ** 2 for k in range(-value, value + 1)) for i in range(40)]
        assert_array_equal(hl.jit(g, [radius])(value, shape=(40,)), expected)


def test_a_buffer_is_freed_after_its_last_reader():
    first, second, third, out = hl.funcs("first second third out")
    first[x] = x
    second[x] = first[x] + 1
    third[x] = second[x] + 1
    out[x] = third[x] + 1
    for func in (first, second, third):
        func.compute_root()
    text = statement(out, shape=(100_000,))
    assert text.index("free first") < text.index("allocate third")


# Sliding windows.


def test_windows_that_move_at_different_rates():
    a, b, out = hl.funcs("a b out")
    a[y] = y * y
    b[y] = a[y // 2] + a[2 * y]
    out[y] = b[y - 1] + b[y + 1]
    for func in (a, b):
        func.store_root().compute_at(out, y)
    assert_array_equal(run(out, 4), [9, 17, 41, 85])


@pytest.mark.parametrize(
    ("read", "needed"),
    [
        (lambda f: f[x - 1] + f[x + 1], range(-1, 11)),
        (lambda f: f[-x] + f[2 - x], range(-9, 3)),
        (lambda f: f[x // 3] + f[x // 3 + 1], range(5)),
        (lambda f: f[2 * x] + f[2 * x + 3], range(22)),
        (lambda f: f[hl.clamp(x - 1, 0, 5)] + f[hl.clamp(x + 1, 0, 5)], range(6)),
    ],
    ids=["forward", "backward", "upsampled", "downsampled", "clamped"],
)
def test_a_sliding_window_computes_each_point_once(read, needed, printed):
    f, g = hl.funcs("f g")
    f[x] = noted(x * x, x)
    g[x] = read(f)
    expected = np.asarray(g.realize([10], "host-reference"))
    printed()
    f.store_root().compute_at(g, x)
    assert_array_equal(g.realize([10], "host"), expected)
    assert sorted(printed()) == [(at,) for at in needed]
    assert elements(statement(g, shape=(1000,)), "f") <= 4


def test_each_window_in_a_chain_is_as_deep_as_its_own_consumer_reaches():
    stages = hl.funcs("s0 s1 s2 s3 s4")
    stages[0][x, y] = x + 10 * y
    for before, stage in itertools.pairwise(stages):
        stage[x, y] = before[x, y] + before[x, y + 1]
    out = stages[-1].bound(x, 0, 5)
    for stage in stages[:-1]:
        stage.store_root().compute_at(out, y)
    text = statement(out, shape=(100, 5))
    assert [elements(text, f"s{i}") for i in range(4)] == [5 * 2] * 4
    assert_array_equal(run(out, 5, 7), 16 * grid(5, 7) + 320)


def test_a_window_slides_through_tiles_and_vectors():
    f, g = producer_and_consumer()
    g.tile(x, y, xo, yo, xi, yi, 16, 4).vectorize(xi, 8).parallel(yo)
    f.store_at(g, xo).compute_at(g, yi).vectorize(x, 8)
    for size in [(1, 1), (17, 5), (40, 9)]:
        assert_array_equal(run(g, *size), stencil_of_grid(*size))


def test_fold_storage_is_left_unused_where_no_window_moves():
    text = lowered(lambda f, g: f.compute_at(g, y).store_root().fold_storage(x, 4))
    assert elements(text, "f") == 9 * 4


@pytest.mark.parametrize("depth", [1, 2])
def test_a_fold_leaves_room_for_the_tail_of_a_specialization(depth):
    (g, f), wanted, inner = hl.funcs("g f"), hl.Param(hl.Int(32), "wanted", 5), hl.Var()
    g[x] = x
    f[x] = g[x]
    stage = g.compute_at(f, x).fold_storage(x, 1)
    for level in range(depth):
        stage = stage.specialize(wanted > level)
    stage.split(x, x, inner, 2, hl.TailStrategy.RoundUp)
    assert np.asarray(f.realize([3])).tolist() == [0, 1, 2]
