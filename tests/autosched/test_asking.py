"""The other ways to an automatic schedule: apply_autoscheduler, and tuning."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl
from halide_c._run import tuning as _tuning

x, y = hl.vars("x y")
PIXELS = np.random.default_rng(0).random((200, 300), np.float32)
EXPECTED = np.sqrt(PIXELS) + np.sqrt(np.vstack([PIXELS[1:], PIXELS[-1:]]))


def smoothing():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    root, smooth = hl.funcs("root smooth")
    root[x, y] = hl.sqrt(hl.BoundaryConditions.repeat_edge(image)[x, y])
    smooth[x, y] = root[x, y] + root[x, y + 1]
    return image, smooth


@pytest.mark.parametrize("name", ["Mullapudi2016", "Adams2019", "Li2018", "Anderson2021"])
def test_halides_names_schedule_the_funcs_themselves(name):
    hl.load_plugin(f"/nowhere/libautoschedule_{name.lower()}.so")
    image, smooth = smoothing()
    image.set_estimates([(0, 2000), (0, 2000)])
    smooth.set_estimates([(0, 2000), (0, 2000)])
    params = hl.AutoschedulerParams(name, {"parallelism": 8})
    results = hl.Pipeline(smooth).apply_autoscheduler(hl.get_host_target(), params)
    assert (results.autoscheduler_params, results.target) == (params, hl.get_host_target())
    assert "parallel(" in results.schedule_source
    kernel = hl.jit(smooth, [image])
    assert kernel.source("schedule") == re.sub(r"  # .*", "", results.schedule_source)
    assert_array_equal(kernel(PIXELS), EXPECTED)


def test_bound_images_stand_in_for_estimates_and_an_old_schedule_is_replaced():
    image, smooth = smoothing()
    smooth.parallel(y)
    image.set(PIXELS[:9, :9])
    assert "parallel(" not in hl.Pipeline(smooth).apply_autoscheduler().schedule_source
    image.set(PIXELS)
    assert_array_equal(smooth.realize([300, 200]), EXPECTED)


def test_wrong_requests_are_refused():
    pipeline = hl.Pipeline(smoothing()[1])
    with pytest.raises(hl.HalideError, match=r"'Smith2030'.*Adams2019"):
        pipeline.apply_autoscheduler("host", hl.AutoschedulerParams("Smith2030"))
    with pytest.raises(hl.HalideError, match="parallelism"):
        pipeline.apply_autoscheduler("host", hl.AutoschedulerParams("Li2018", {"parallelism": -1}))
    with pytest.raises(TypeError, match="AutoschedulerParams"):
        pipeline.apply_autoscheduler("host", "Adams2019")
    with pytest.raises(hl.HalideError, match="libother"):
        hl.load_plugin("libother.so")
    with pytest.raises(ValueError, match="seconds"):
        hl.jit(pipeline).tune(image=PIXELS, seconds=0)


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", str(tmp_path))
    image, smooth = smoothing()
    return hl.jit(smooth, [image])


def pretend(monkeypatch, seconds_of):
    """Replaces the clock by a function of a Kernel's knobs. Returns the knobs that get timed."""
    timed = []

    def elapsed(kernel, arguments):
        kernel._executable.run(arguments)
        timed.append(kernel._settings.knobs)
        return seconds_of(kernel._settings.knobs or (0,) * 10)

    monkeypatch.setattr(_tuning, "_elapsed", elapsed)
    monkeypatch.setattr(_tuning, "_TIMING_SECONDS", 0)
    monkeypatch.setattr(_tuning, "_PATIENCE", 0)
    return timed


def narrower_is_faster(knobs):
    return 1e-3 * (1 + abs(knobs[3] + 1))


def test_tuning_finds_the_fastest_and_remembers_it(kernel, monkeypatch, capsys):
    timed = pretend(monkeypatch, narrower_is_faster)
    out = np.empty_like(PIXELS)
    tuned = kernel.tune(PIXELS, out=out, seconds=1000, progress=True)
    assert tuned._settings.knobs == (0, 0, 0, -1, 0, 0, 0, 0, 0, 0)
    assert "2.00x" in capsys.readouterr().err
    assert_array_equal(out, EXPECTED)
    assert_array_equal(pickle.loads(pickle.dumps(tuned))(PIXELS), EXPECTED)
    assert tuned.source("schedule", PIXELS) != kernel.source("schedule", PIXELS)
    timed.clear()
    assert kernel.tune(PIXELS, seconds=1000)._settings.knobs == tuned._settings.knobs
    assert set(timed) == {(), tuned._settings.knobs}


def test_tuning_turns_a_knob_for_one_func_alone(kernel, monkeypatch):
    def seconds_of(knobs):
        if len(timed) > 60:
            raise KeyboardInterrupt
        return 1e-3 if knobs[10:] else 2e-3

    timed = pretend(monkeypatch, seconds_of)
    monkeypatch.setattr(_tuning, "_PATIENCE", 100)
    monkeypatch.setattr(_tuning._Search, "step_knob", lambda *arguments: False)
    tuned = kernel.tune(PIXELS, seconds=1000)
    assert tuned._settings.knobs[10:]
    assert tuned.source("schedule", PIXELS) != kernel.source("schedule", PIXELS)
    assert_array_equal(pickle.loads(pickle.dumps(tuned))(PIXELS), EXPECTED)


def test_tuning_keeps_a_written_schedule_that_is_fastest(kernel, monkeypatch):
    image, smooth = smoothing()
    written = hl.jit(smooth.vectorize(x, 4), [image])
    timed = pretend(monkeypatch, lambda knobs: 1e-3)
    monkeypatch.setattr(_tuning, "_KNOB_COUNT", 1)
    assert written.tune(PIXELS, seconds=1000).source("schedule") == written.source("schedule")
    assert (0,) in timed


def test_tuning_refuses_a_candidate_with_other_results(kernel, monkeypatch):
    pretend(monkeypatch, narrower_is_faster)
    image, wrong = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("wrong")
    wrong[x, y] = image[x, y]
    impostor, with_knobs = hl.jit(wrong, [image]), hl.Kernel._with_knobs
    monkeypatch.setattr(
        hl.Kernel, "_with_knobs", lambda self, k: with_knobs(impostor if any(k) else self, k)
    )
    with pytest.warns(RuntimeWarning, match="another result"):
        assert_array_equal(kernel.tune(PIXELS, seconds=1000)(PIXELS), EXPECTED)


def test_a_search_with_more_time_is_not_spared_by_a_shorter_one(kernel, monkeypatch):
    pretend(monkeypatch, narrower_is_faster)
    assert not any(kernel.tune(PIXELS, seconds=1e-9)._settings.knobs)
    assert any(kernel.tune(PIXELS, seconds=1000)._settings.knobs)


def test_tuning_updates_an_output_in_place_just_once():
    image, total = hl.ImageParam(hl.Float(32), 2), hl.Func()
    total[x, y] = hl.undef(hl.Float(32))
    total[x, y] += image[x, y]
    out = np.ones_like(PIXELS)
    hl.jit(total, [image]).tune(PIXELS, out=out, seconds=0.3)
    assert_array_equal(out, PIXELS + 1)


def test_an_interrupted_search_gives_the_best_so_far(kernel, monkeypatch):
    def interrupted(knobs):
        if knobs[3] == -2:
            raise KeyboardInterrupt
        return narrower_is_faster(knobs)

    pretend(monkeypatch, interrupted)
    assert kernel.tune(PIXELS, seconds=1000)._settings.knobs == (0, 0, 0, -1, 0, 0, 0, 0, 0, 0)


def test_tuning_takes_arrays_that_are_on_a_device(kernel, monkeypatch):
    monkeypatch.setattr(_tuning, "_KNOB_COUNT", 0)
    monkeypatch.setattr(_tuning, "_PATIENCE", 0)
    image, smooth = smoothing()
    written = hl.jit(smooth.gpu_single_thread(), [image], target="host-opencl")
    pixels, out = hl.to_device(PIXELS), hl.to_device(np.zeros_like(PIXELS))
    tuned = written.tune(pixels, out=out, seconds=1000)
    assert_array_equal(np.asarray(out), EXPECTED)
    assert_array_equal(np.asarray(tuned(pixels)), EXPECTED)


def test_random_pipelines_survive_the_scheduler(tmp_path, pytestconfig):
    command = ["-m", "fuzz", "--oracle", "automatic", "--cases", "5", "--folder", tmp_path]
    subprocess.run([sys.executable, *command], check=True, cwd=pytestconfig.rootpath)


@pytest.mark.parametrize("autoschedule", [False, True])
def test_a_read_that_inlining_would_fold_away_is_needed_all_the_same(autoschedule):
    image = hl.ImageParam(hl.UInt(8), 1)
    seventh = hl.lambda_func(x, hl.i32(image[x]) // 7)
    total = sum(seventh[x + i] for i in range(99))
    f = hl.lambda_func(x, hl.select(seventh[x + 200] <= 40, total, 0))
    kernel = hl.jit(f, [image], autoschedule=autoschedule)
    assert_array_equal(kernel(np.full(4200, 21, np.uint8), shape=4000), 3 * 99)
    with pytest.raises(hl.BoundsError):
        kernel(np.full(4199, 21, np.uint8), shape=4000)
