"""kernel.profile: its counts are exact, and ordinary code has no trace of it."""

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_same

x, y, xi, yi = hl.vars("x y xi yi")
GREY = np.ones((64, 96), np.float32)


def blur():
    image, (rows, soft) = hl.ImageParam(hl.Float(32), 2, "image"), hl.funcs("rows soft")
    edge = hl.BoundaryConditions.repeat_edge(image)
    rows[x, y] = edge[x - 1, y] + edge[x + 1, y]
    soft[x, y] = rows[x, y - 1] + rows[x, y + 1]
    return image, rows, soft


@pytest.mark.parametrize(
    ("schedule", "computed", "rows_computed", "rows_stored"),
    [
        (lambda rows, soft: rows.compute_root(), "root", 66, 66),
        (lambda rows, soft: rows.compute_at(soft, y), "at soft.y", 3 * 64, 3),
        (lambda rows, soft: rows.compute_at(soft, y).store_root(), "at soft.y", 66, 4),
        (lambda r, soft: r.compute_at(soft.split(y, y, yi, 8), y), "at soft.y", 8 * 10, 10),
    ],
)
def test_points_recomputation_and_memory(schedule, computed, rows_computed, rows_stored):
    image, rows, soft = blur()
    schedule(rows, soft)
    profile = hl.jit(soft, [image], autoschedule=False).profile(GREY)
    assert (list(profile), profile.merged) == (["rows", "soft"], ("repeat_edge of image",))
    found = profile["rows"]
    assert (found.computed, found.points) == (computed, rows_computed * 96)
    assert (found.recomputation, found.bytes) == (rows_computed / 66, rows_stored * 96 * 4)
    assert (profile["soft"].recomputation, profile["soft"].bytes) == (1, 0)


def test_parallel_loops_lose_no_count_and_the_results_are_written():
    image, rows, soft = blur()
    rows.compute_at(soft.parallel(y).vectorize(x, 8), y).vectorize(x, 8)
    out = np.zeros_like(GREY)
    assert hl.jit(soft, [image]).profile(GREY, out=out)["rows"].points == 3 * 64 * 96
    assert_same(out, GREY * 4)


def test_time_goes_to_the_func_that_does_the_work():
    heavy, light = hl.funcs("heavy light")
    heavy[x] = 0.0
    heavy[x] = hl.sin(heavy[x] + hl.RDom([(0, 20000)]).x)
    light[x] = heavy[x] + 1
    heavy.compute_at(light, x)
    profile = hl.jit(light).profile(shape=100)
    assert profile["heavy"].seconds > 10 * profile["light"].seconds
    assert sum(row.seconds for row in profile.values()) == pytest.approx(profile.seconds)
    assert "heavy  at light.x" in repr(profile)


def test_ordinary_code_has_no_profiling_in_it():
    image, rows, soft = blur()
    rows.compute_at(soft.parallel(y), y)
    kernel = hl.jit(soft, [image])
    kernel.profile(GREY)
    assert "hlc_profile" not in kernel.source("llvm", GREY)
    assert "hlc_profile" in hl.jit(soft, [image], target="host-profile").source("llvm", GREY)


def test_a_target_with_the_feature_prints_a_report_after_each_run(capsys):
    image, rows, soft = blur()
    image.set(GREY.astype(">f4"))
    rows.compute_at(soft, y)
    assert_same(soft.realize([96, 64], "host-profile"), GREY * 4)
    assert capsys.readouterr().out.count("2.91x") == 1


def test_a_failed_run_raises_and_the_reference_target_has_no_profile():
    image, _, soft = blur()
    with pytest.raises(hl.BoundsError, match="float64"):
        hl.jit(soft, [image]).profile(GREY.astype(np.float64))
    with pytest.raises(hl.HalideError, match="no profile"):
        hl.jit(soft, [image], target="host-reference").profile(GREY)


def test_measuring_a_call_in_place_leaves_the_result_of_one_call():
    image, _, soft = blur()
    kernel, profiled, tuned = hl.jit(soft, [image]), GREY.copy(), GREY.copy()
    kernel.profile(profiled, out=profiled)
    kernel.tune(tuned, out=tuned, seconds=0.01)
    assert_same(profiled, GREY * 4)
    assert_same(tuned, GREY * 4)


def test_a_long_sum_counts_each_of_its_points_once():
    image, r, means = hl.ImageParam(hl.Float(32), 2), hl.RDom([(0, 5000)]), hl.Func("means")
    means[y] = hl.sum(image[r, y]) / 5000
    profile = hl.jit(means, [image], autoschedule=False).profile(np.ones((7, 5000), np.float32))
    row = profile["sum in means"]
    assert (row.points, row.recomputation) == (7, 1)
    assert row.seconds > profile["means"].seconds


def test_a_func_that_begins_undefined_keeps_its_time():
    scan, last, r = *hl.funcs("scan last"), hl.RDom([(1, 20000)])
    scan[x] = hl.undef(hl.Float(32))
    scan[0] = 0.0
    scan[r] = hl.sin(scan[r - 1] + 1)
    last[x] = scan[20000] + x
    scan.compute_root()
    profile = hl.jit(last, autoschedule=False).profile(shape=1)
    assert profile["scan"].seconds > profile["last"].seconds
    assert sum(row.seconds for row in profile.values()) == pytest.approx(profile.seconds)
