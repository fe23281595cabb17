"""`autoschedule="rest"`: the directives that are given stay, and the others are chosen."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import LARGE, line_of, noise, schedule_for, x, y

import halide_c as hl

yi = hl.Var("yi")


def chain():
    image = hl.ImageParam(hl.Int(32), 2, "image")
    edge = hl.BoundaryConditions.repeat_edge(image)
    square, rows, columns, result = funcs = hl.funcs("square rows columns result")
    square[x, y] = edge[x, y] * edge[x, y]
    rows[x, y] = sum(square[x + i, y] for i in range(-2, 3))
    columns[x, y] = sum(rows[x, y + i] for i in range(-2, 3))
    result[x, y] = columns[x, y] - square[x, y]
    return image, *funcs


def expected(pixels):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(pixels**2, 2, "edge"), (5, 5))
    return windows.sum((2, 3), np.int32) - pixels**2


def checked_schedule(kernel):
    schedule = schedule_for(kernel, LARGE, dtype=np.int32)
    for shape in [(1, 1), (37, 45)]:
        pixels = noise(shape, np.int32)
        assert_array_equal(kernel._pinned()(pixels), expected(pixels))
    return schedule


def test_one_compute_root_leaves_the_rest_to_the_scheduler():
    image, square, _, _, result = chain()
    square.compute_root()
    kernel = hl.jit(result, [image])
    for each in (kernel, pickle.loads(pickle.dumps(kernel))):
        schedule = checked_schedule(each)
        assert re.search(r"compute_root.*vectorize.*parallel", line_of(schedule, "square"))
        assert re.search(r"compute_at\(result.*vectorize", line_of(schedule, "rows"))
    assert "compute_root" not in line_of(
        checked_schedule(hl.jit(result, [image], autoschedule=True)), "square"
    )


def test_a_func_stays_in_the_loop_that_it_was_put_in_and_so_do_its_readers():
    image, square, _, _, result = chain()
    square.compute_at(result, y)
    schedule = checked_schedule(hl.jit(result, [image]))
    assert re.search(r"compute_at\(result, y\).*vectorize", line_of(schedule, "square"))
    assert re.search(r"vectorize.*parallel\(y\)", line_of(schedule, "result"))
    assert not line_of(schedule, "rows")


def test_storage_outside_a_loop_keeps_it_serial():
    image, _, rows, _, result = chain()
    rows.store_root().compute_at(result, y)
    schedule = checked_schedule(hl.jit(result, [image]))
    assert "store_root" in line_of(schedule, "rows")
    assert "parallel" not in line_of(schedule, "result")


def test_compute_inline_is_kept():
    image, _, rows, _, result = chain()
    rows.compute_inline()
    assert line_of(checked_schedule(hl.jit(result, [image])), "rows") == "rows.compute_inline()"


def test_loops_are_kept_and_added_to_only_when_that_is_asked():
    image, _, _, _, result = chain()
    result.split(y, y, yi, 7)
    assert "vectorize" not in checked_schedule(hl.jit(result, [image]))
    schedule = checked_schedule(hl.jit(result, [image], autoschedule="rest"))
    assert re.search(r"split\(y, y, yi, 7\).*vectorize.*parallel", line_of(schedule, "result"))
    assert re.search(r"compute_root.*vectorize.*parallel", line_of(schedule, "rows"))


def test_mistakes_are_refused_at_once():
    image, square, rows, _, result = chain()
    with pytest.raises(ValueError, match="'all'"):
        hl.jit(result, [image], autoschedule="all")
    square.compute_at(rows.compute_root(), y)
    with pytest.raises(hl.ScheduleError, match="square"):
        hl.jit(result, [image])


def test_a_sum_stays_inside_the_func_that_was_placed():
    image, (rows, result) = hl.ImageParam(hl.Int(32), 2, "image"), hl.funcs("rows result")
    rows[x, y] = hl.sum(image[x + hl.RDom([(0, 5)]).x, y])
    result[x, y] = rows[x, y] - rows[x + 1, y]
    rows.compute_at(result, y)
    kernel, pixels = hl.jit(result, [image]), noise((300, 405), np.int32)
    assert_array_equal(kernel(pixels, shape=(300, 400)), pixels[:, :400] - pixels[:, 5:])
    assert "sum" not in kernel.source("schedule")
