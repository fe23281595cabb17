"""Pipelines in which a careless compiler's work would double with each step."""

import itertools

import numpy as np
import pytest
from lowered import noted, run, x, y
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


@pytest.mark.parametrize("way", ["realize", "callable"])
def test_a_pyramid_with_no_schedule_is_not_all_inlined(way):
    f, result = pyramid(4), np.empty((24, 40), np.int32)
    steps, _ = steps_of(
        lambda: (f.realize if way == "realize" else f.compile_to_callable([]))(result)
    )
    assert_array_equal(result, f.realize([40, 24], "host-reference"))
    assert steps < 1_000_000


@pytest.mark.parametrize("reads", [(0, 1), (-1, 1), (-2, 0, 1)])
@pytest.mark.parametrize("strip", [None, 4])
def test_windows_that_slide_inside_each_other_compute_each_point_once(reads, strip, printed):
    depth, width, height = 24, 3, 8
    stages = [hl.lambda_func(x, y, noted(x + y * y, x, y))]
    for _ in range(depth):
        stages.append(hl.lambda_func(x, y, sum(stages[-1][x, y + i] for i in reads)))
    outer = hl.Var()
    stages[-1].split(y, outer, y, strip or height)
    for producer, consumer in itertools.pairwise(stages):
        producer.compute_at(consumer, y).store_at(stages[-1], outer)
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
