"""Kernels that several Funcs share."""

import numpy as np
import pytest

import halide_c as hl


def test_a_producer_keeps_its_memory_where_one_funcs_grid_loop_is_gone():
    x, y, xi, yi = hl.vars("x y xi yi")
    g = hl.lambda_func(x, y, x * y)
    a, b = (
        hl.lambda_func(x, y, g[x, y] + g[x + 1, y]),
        hl.lambda_func(x, y, hl.likely(x) + hl.max(hl.likely(y), 0)),
    )
    a.bound(x, 0, 4)
    for func in (a, b):
        func.split(x, x, xi, 4, hl.TailStrategy.GuardWithIf).vectorize(xi)
        func.split(y, y, yi, 3, hl.TailStrategy.GuardWithIf)
        func.gpu_grid(x, 2).gpu_blocks(yi).gpu_blocks(y)
    b.compute_with(a, yi, hl.LoopAlignStrategy.AlignEnd)
    g.compute_at(a, x).hoist_storage(a, x)
    first, second = np.zeros((3, 4), np.int32), np.zeros((7, 1), np.int32)
    hl.Pipeline([a, b]).realize([first, second], "host-opencl")
    rows, columns = np.indices((3, 4))
    np.testing.assert_array_equal(first, (2 * columns + 1) * rows)
    np.testing.assert_array_equal(second[:, 0], np.arange(7))


def test_work_items_in_different_branches_keep_their_own_part_of_a_pool(target):
    x, y = hl.vars("x y")
    image, choice = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Param(hl.Int(32), "choice")
    pair, total, slope = hl.funcs("pair total slope")
    r = hl.RDom([(0, 1), (0, 1)])
    pair[x, y] = hl.u16(image[x, y]), hl.cast(hl.Bool(), 1)
    total[x, y] = pair[x, 0][0] + hl.sum(hl.u16(pair[x, y][1]) + hl.u16(r.x))
    slope[x, y] = total[x, y] - total[hl.clamp(x, 1, 2), y - 1]
    total.compute_root().vectorize(x, 2).gpu_threads(y)
    pair.compute_at(total, x).specialize(choice < 1).vectorize(y, 2).gpu_threads(y)
    kernel = hl.jit(slope, [image, choice], target=target)
    assert kernel(np.uint8([[9, 5, 2]]), 0, shape=(1, 1)) == 9 - 5


def test_every_work_item_stops_at_a_failed_check_that_is_under_a_condition(target):
    x, y = hl.vars("x y")
    g = hl.lambda_func(x, y, x * y)
    a, b = hl.lambda_func(x, y, x + y), hl.lambda_func(x, y, g[x, 0] + g[x, 8 * y])
    both = hl.lambda_func(x, y, a[x, y + 3] + b[x, y])
    a.compute_root().gpu_single_thread()
    b.compute_root().gpu_single_thread().compute_with(a, y)
    g.compute_at(a, y).bound_storage(y, 2).gpu_threads(y)
    with pytest.raises(hl.ScheduleError, match="bound_storage"):
        both.realize([64, 6], target)
