"""Pipelines in which a careless compiler's work would double with each step."""

import itertools

import numpy as np
import pytest
from lowered import noted, run, x, y, yi, yo
from numpy.testing import assert_array_equal

import halide_c as hl
from halide_c import _native

PIXELS = np.random.default_rng(0).integers(0, 100, (256, 256), np.int32)


def steps_of(call):
    before = _native.step_count()
    result = call()
    return _native.step_count() - before, result


def cat_map(u, v, length):
    for _ in range(length):
        u, v = (2 * u + v) % 256, (u + v) % 256
    return u, v


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_chain_of_shared_coordinates_takes_work_in_proportion(is_scheduled):
    steps = []
    for length in (40, 160):
        f = hl.lambda_func(x, y, hl.Buffer(PIXELS)[cat_map(x, y, length)])
        kernel = hl.jit(f.vectorize(x, 8) if is_scheduled else f)
        taken, result = steps_of(lambda kernel=kernel: kernel(shape=(9, 20)))
        assert_array_equal(result, PIXELS[cat_map(*np.indices((9, 20))[::-1], length)[::-1]])
        steps.append(taken)
    assert steps[1] < 6 * steps[0]


@pytest.mark.parametrize(("target", "language"), [("host", "llvm"), ("host-cuda", "ptx")])
def test_a_chain_of_divisions_by_a_param_is_emitted_in_proportion(target, language):
    steps = []
    for length in (48, 192):
        u, v, n = x, y, hl.Param(hl.Int(32))
        for _ in range(length):
            u, v = (u ^ v) & 63, (u + v) % n
        kernel = hl.jit(hl.lambda_func(x, y, u + v), [n], target=target)
        steps.append(steps_of(lambda k=kernel: k.source(language, 7, shape=(9, 20)))[0])
    assert steps[1] < 6 * steps[0]


def test_remainders_that_cancel_along_a_chain_take_work_in_proportion():
    steps = []
    for length in (6, 18):
        (u, v), (row, column) = (x, y), np.indices((9, 20))
        for _ in range(length):
            u, v = (2 * u + v) % 256, hl.likely(u) - v + u
            column, row = (2 * column + row) % 256, 2 * column - row
        f = hl.lambda_func(x, y, hl.Buffer(PIXELS)[u, hl.clamp(v, 0, 255)]).vectorize(x, 4)
        taken, result = steps_of(lambda f=f: f.realize([20, 9]))
        assert_array_equal(result, PIXELS[np.clip(row, 0, 255), column])
        steps.append(taken)
    assert steps[1] < 6 * steps[0]


def test_many_reads_along_a_chain_of_coordinates_take_work_in_proportion():
    steps = []
    for length in (24, 96):
        edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS))
        u, v, total = x, y, 0
        for _ in range(length):
            u, v = cat_map(u, v, 1)
            total += edge[u, v]
        f = hl.lambda_func(x, y, total)
        steps.append(steps_of(lambda f=f: f.realize([20, 9]))[0])
    assert steps[1] < 6 * steps[0]


@pytest.mark.parametrize(("target", "language"), [("host", "stmt"), ("host-opencl", "opencl")])
def test_a_chain_of_lookups_is_planned_in_proportion(target, language):
    steps = []
    for length in (48, 192):
        table, u, v = hl.Buffer(PIXELS[0]), x, y
        for _ in range(length):
            u, v = hl.max(u - 1, v), (u + v) % 61
            u, v = hl.i32(hl.f32(u) * 0.4 + hl.f32(v) * 0.5), table[(u + v) % 64]
        kernel = hl.jit(hl.lambda_func(x, y, u), target=target)
        steps.append(steps_of(lambda kernel=kernel: kernel.source(language, shape=(9, 20)))[0])
    assert steps[1] < 8 * steps[0]


def test_a_chain_of_choices_between_remainders_takes_work_in_proportion():
    steps, n = [], hl.Param(np.int32, "n", 7)
    for length in (12, 48):
        (u, v), (row, column) = (x, y), np.indices((9, 20))
        for _ in range(length):
            u, v = hl.select(x > 2, u, v), hl.min(u, (u + v) % n + 1)
            column, row = (
                np.where(np.arange(20) > 2, column, row),
                np.minimum(column, (column + row) % 7 + 1),
            )
        f = hl.lambda_func(x, y, hl.Buffer(PIXELS)[u % 37, v % 9])
        taken, result = steps_of(lambda f=f: f.realize([20, 9]))
        assert_array_equal(result, PIXELS[row % 9, column % 37])
        steps.append(taken)
    assert steps[1] < 8 * steps[0]


def test_the_cases_of_a_chain_of_clamps_are_not_all_tried():
    edge, n = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS)), hl.Param(np.int32, "n", 7)
    steps = []
    for length in (2, 12):
        u, v, total = x, y, 0
        for _ in range(length):
            u, v = hl.i32(hl.abs(u - v)), u + v - x
            u, v = hl.clamp(u, v - 3, v + n), hl.select(u < v, u + 1, v - 1)
            total += edge[u, v]
        f = hl.lambda_func(x, y, total).vectorize(x, 4)
        steps.append(steps_of(lambda f=f: hl.jit(f).source("stmt", shape=(9, 20)))[0])
    assert steps[1] < 40 * steps[0]


def test_a_chain_of_coordinates_through_many_funcs_is_planned_in_proportion():
    steps = []
    for length in (24, 96):
        edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS))
        u, v, total = x, y, x
        for _ in range(length):
            following = hl.clamp(u, v - 3, v + 7), (u + v) / 2, total + edge[u, v]
            u, v, total = (hl.lambda_func(x, y, each)[x, y] for each in following)
        kernel = hl.jit(hl.lambda_func(x, y, total))
        steps.append(steps_of(lambda kernel=kernel: kernel.source("stmt", shape=(9, 20)))[0])
    assert steps[1] < 8 * steps[0]  # Analyses that have a budget are still levelling off.


def test_a_variant_that_a_call_cannot_use_is_finished_only_for_one_that_can():
    def scaled(gain, *tail):
        f = hl.lambda_func(x, y, hl.Buffer(PIXELS)[x, y] * gain)
        return f.vectorize(x, 8, *tail).unroll(y, 64, *tail)

    # Too few rows for the default tail, which shifts inwards.
    f, guarded = scaled(11), scaled(13, hl.TailStrategy.GuardWithIf)
    steps, result = steps_of(lambda: f.realize([40, 20]))
    assert steps < 1.1 * steps_of(lambda: guarded.realize([40, 20]))[0]
    assert_array_equal(result, PIXELS[:20, :40] * 11)
    assert_array_equal(f.realize([40, 70]), PIXELS[:70, :40] * 11)


def pyramid(levels):
    f, finer = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS)), []
    for _ in range(levels):
        finer.append(f)
        rows = hl.lambda_func(x, y, sum(f[2 * x + i, y] for i in range(-2, 3)))
        f = hl.lambda_func(x, y, sum(rows[x, 2 * y + i] for i in range(-2, 3)))
    for level in reversed(finer):
        rows = hl.lambda_func(x, y, f[x / 2, y] + f[x / 2 + 1, y])
        f = hl.lambda_func(x, y, level[x, y] + rows[x, y / 2] + rows[x, y / 2 + 1])
    return f


@pytest.mark.parametrize("has_directives", [False, True])
@pytest.mark.parametrize("way", ["realize", "callable"])
def test_a_pyramid_that_nobody_placed_is_not_all_inlined(way, has_directives):
    f, result = pyramid(4), np.empty((24, 40), np.int32)
    if has_directives:
        f.vectorize(x, 8).parallel(y)
    steps, _ = steps_of(
        lambda: (f.realize if way == "realize" else f.compile_to_callable([]))(result)
    )
    assert_array_equal(result, f.realize([40, 24], "host-reference"))
    assert steps < 1_000_000


@pytest.mark.parametrize("reads", [(0, 1), (-1, 1), (-2, 0, 1)])
@pytest.mark.parametrize(("strip", "level"), [(None, y), (4, y), (None, yo), (4, yi)], ids=str)
def test_windows_that_slide_inside_each_other_compute_each_point_once(reads, strip, level, printed):
    depth, width, height = 24 if level is y else 6, 3, 8
    stages = [hl.lambda_func(x, y, noted(x + y * y, x, y))]
    for _ in range(depth):
        stages.append(hl.lambda_func(x, y, sum(stages[-1][x, y + i] for i in reads)))
    outer = hl.Var()
    stages[-1].split(y, outer, y, strip or height)
    for producer, consumer in itertools.pairwise(stages):
        is_split = level is not y and consumer is not stages[-1]
        if is_split:
            consumer.split(y, yo, yi, 2)
        producer.compute_at(consumer, level if is_split else y).store_at(stages[-1], outer)
    margin = depth * (reads[-1] - reads[0])
    rows = np.arange(height + margin, dtype=np.int32)[:, None] + depth * reads[0]
    expected = np.arange(width, dtype=np.int32) + rows * rows
    for _ in range(depth):
        count = len(expected) - reads[-1] + reads[0]
        expected = sum(expected[i - reads[0] :][:count] for i in reads)
    assert_array_equal(stages[-1].realize([width, height]), expected)
    assert len(printed()) == width * (height + margin * (height // (strip or height)))
    assert_array_equal(run(stages[-1], width, height), expected)


@pytest.mark.parametrize("seed", range(12))
def test_windows_inside_each_other_may_move_at_any_rate(seed):
    dice = np.random.default_rng(seed)
    moves = [lambda i: y + i, lambda i: 2 * y + i, lambda i: y / 2 + i, lambda i: 3 * y + i]
    moves += [lambda i: hl.clamp(y + i, 0, 9), lambda i: i - y, lambda i: (y + i) / 3 * 2]
    stages = [hl.lambda_func(x, y, x + y * y)]
    for _ in range(5):
        move, last = dice.choice(moves, p=[0.4, *[0.1] * 6]), stages[-1]
        stages.append(hl.lambda_func(x, y, last[x, move(0)] * 3 + last[x + 1, move(1)]))
        last.compute_at(stages[-1], y).vectorize(x, 4)
        if dice.random() < 0.85:
            last.store_root()
    assert_array_equal(run(stages[-1], 5, 13), stages[-1].realize([5, 13], "host-reference"))
