"""What is compiled, how often, and how much memory it takes; and the reports that show it."""

import tracemalloc

import numpy as np
import pytest
from tracing.comparing import assert_same, check, handovers, numbers, runs, traced

import halide_c as hl
from benchmarks.numpy_functions.functions import FUNCTIONS, arguments_for
from halide_c._tracing import hooks
from halide_c._tracing.pipelines import kernel_for


def smooth(a, gain):
    p = np.pad(a, 1, "edge")
    soft = (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 4
    return gain * (a - soft)[::-1] / a.size


def test_new_sizes_and_numbers_reuse_the_kernel():
    fused = hl.jit(smooth)
    fused(numbers(300, 300), 0.3)
    built = kernel_for.cache_info().misses
    for shape, gain in [((256, 400), 2.0), ((411, 301), -1.0)]:
        assert_same(fused(numbers(*shape), gain), smooth(numbers(*shape), gain))
    assert kernel_for.cache_info().misses == built


def in_place(u, steps):
    for _ in range(steps):
        u[1:-1] = (u[2:] + u[:-2]) / 2 + 1
        u[0] = u[1]
    return u


def rebinding(u, steps):
    for _ in range(steps):
        u = u + (np.roll(u, 1, 0) - u) / 4
    return u


def sweeping(u, steps):
    out = np.zeros((steps, *u.shape))
    for k in range(1, steps):
        out[k] = out[k - 1] * 0.5 + u * k
    return out


@pytest.mark.parametrize("function", [in_place, rebinding, sweeping])
def test_a_time_loop_has_the_same_few_pipelines_however_long_it_is(function):
    short, long = (check(function, numbers(20, 20), steps) for steps in (10, 37))
    assert short.pipelines.keys() == long.pipelines.keys()
    assert len(long.pipelines) <= 4 < 30 < runs(long)


def test_a_loop_of_slices_is_one_pass():
    image, weights = numbers(30, 30, dtype=np.float32), numbers(5, 5, dtype=np.float32)
    assert runs(check(FUNCTIONS["convolve"], image, weights)) == 1


def test_a_border_costs_no_pass_over_the_array():
    def function(a):
        a[0] = a[1] * 2 + 1
        b = np.zeros_like(a)
        b[1:-1, 1:-1] = a[2:, 2:] * 2 + a[:-2, :-2]
        b[:, 0] = 1
        return b

    journal = check(function, numbers(40, 50), min_bytes=1000)
    assert [run.outputs[0].shape for run in journal.pipelines.values()] == [(38, 48)]


def test_a_loop_over_elements_soon_runs_with_no_hooks(monkeypatch):
    def function(a):
        out = a * 2 + 1
        for i in range(1, len(a)):
            for j in range(a.shape[1]):
                out[i, j] += out[i - 1, j]
        return out * out + 1, [out[i, j] for i in range(len(a)) for j in range(9) if out[j, i] > 0]

    calls, item = [], hooks.Hooks.item
    monkeypatch.setattr(hooks.Hooks, "item", lambda *values: calls.append(0) or item(*values))
    assert runs(check(function, numbers(100, 100))) == 2
    assert 0 < len(calls) < 500


def test_small_arrays_go_to_the_plain_function_until_something_is_large(monkeypatch):
    table = [np.ones(3)]
    fused, traces = hl.jit(lambda a: a * table[0] + 1, target="host-reference", min_bytes=999), []
    monkeypatch.setattr(fused, "_run", lambda *v, run=fused._run: traces.append(v[0]) or run(*v))
    for _ in range(10):
        assert_same(fused(np.ones(1)), np.full(3, 2.0))
    assert [trace.steps for trace in traces] == [0]
    table[0] = np.ones(500)
    for _ in range(100):
        fused(np.ones(1))
    assert traces[-1].steps


def peak_bytes(function, *values):
    function(*values)
    tracemalloc.start()
    try:
        function(*values)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_loop_does_not_hold_on_to_its_inputs():
    def function(a):
        total = np.zeros_like(a)
        for i in range(30):
            total = total + np.sort(a) * i
        return total

    a = numbers(200, 200)
    assert peak_bytes(hl.jit(function), a) < peak_bytes(function, a) + 3 * a.nbytes


def test_a_reduction_alone_is_compiled_only_if_its_rows_are_short():
    for shape, expected in [((20, 400), 0), ((2000, 4), 1)]:
        journal = check(lambda a: a.max(0) * 2, numbers(*shape), min_bytes=10_000)
        assert runs(journal) == expected


def test_an_update_needs_no_temporary():
    def function(a, b):
        a += b * b
        a[a < 0] = 0
        np.sort(a)
        b[1:] *= np.sqrt(a[1:])

    a, b = numbers(300, 300), numbers(300, 300, seed=1)
    journal = check(function, a, b, target="host")
    outputs = [each for run in journal.pipelines.values() for each in run.outputs]
    assert [each.shape for each in outputs] == [(300, 300), (299, 300)]


def test_a_variable_that_is_not_read_again_is_not_stored():
    def distance(a, b):
        d = a - b
        return np.sqrt((d * d).sum())

    assert runs(check(distance, numbers(9, 9), numbers(9, 9, seed=1), tolerance=1e-12)) == 1


def ranked(a):
    centred = a * 2 - 1
    ordered = np.sort(centred)
    a += 1
    return ordered * ordered + 1


def test_explain_gives_each_pipelines_lines_and_each_reason():
    a, first = numbers(300, 300), ranked.__code__.co_firstlineno
    lines = hl.jit(ranked).explain(a).splitlines()
    assert lines[:4] == [
        "Pipeline 1: float64[300, 300]",
        f"    test_pipelines.py:{first + 1}  centred = a * 2 - 1",
        "NumPy took over: sort: it is not fused",
        f"    test_pipelines.py:{first + 2}  ordered = np.sort(centred)",
    ]
    assert lines[-1].endswith("return ordered * ordered + 1")
    assert_same(a, numbers(300, 300))
    assert "In a real call" in hl.jit(ranked).explain(a[:9, :9])
    assert handovers(check(lambda a: (a * 2)[a > 0], a[:9]))[0].endswith("depends on the data")


def test_source_and_profile_use_the_users_lines_as_names():
    a, fused = numbers(300, 300), hl.jit(smooth)
    name = f"test_pipelines.py:{smooth.__code__.co_firstlineno + 3}"
    assert name in fused.source("stmt", a, 2.0)
    assert [row.points for row in fused.profile(a, 2.0).values() if name in row.name] == [a.size]
    with pytest.raises(hl.HalideError, match="fused nothing"):
        hl.jit(lambda a: np.sort(a)).source("stmt", a)


def test_a_result_can_be_resized_as_any_array_that_owns_its_memory():
    result = hl.jit(lambda a: a * 2 + 1)(np.ones(600_000))
    result.resize(700_000, refcheck=False)
    assert_same(result, np.r_[np.full(600_000, 3.0), np.zeros(100_000)])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_benchmark_gives_numpys_result(name):
    arguments = arguments_for(FUNCTIONS[name], 0.02)
    assert runs(check(FUNCTIONS[name], *arguments, tolerance=1e-5, target="host", min_bytes=200))


def test_writes_that_cover_each_other_share_a_pass():
    def function(p):
        q = 4 * p
        q[1:] -= p[:-1]
        q[:-1] -= p[1:]
        q[:, 1:] -= p[:, :-1]
        q[:, :-1] -= p[:, 1:]
        return q

    assert runs(check(function, numbers(10, 12), target="host")) == 1


def test_updates_that_read_each_other_need_no_temporary():
    def function(e, h):
        h[:-1] += 0.5 * (e[1:] - e[:-1])
        e[1:] += 0.5 * (h[1:] - h[:-1])

    e, h = numbers(30), numbers(30, seed=1)
    check(function, e, h)
    outputs = [out for each in traced(function, e, h)[1].pipelines.values() for out in each.outputs]
    assert outputs
    assert all(out.base is e or out.base is h for out in outputs)


def test_a_mean_and_a_deviation_share_their_sum():
    def standardize(a):
        return (a - a.mean(1, keepdims=True)) / a.std(1, keepdims=True)

    a = numbers(64, 100, dtype=np.uint8)
    check(standardize, a, tolerance=1e-12)
    schedule = str(hl.jit(standardize, min_bytes=1).source("schedule", a))
    assert schedule.count(".update(") == 2
