"""The simulator finds faults and says where, imitates limits, and shows local memory."""

import threading

import numpy as np
import pytest

import halide_c as hl

x, y, xi, yi = hl.vars("x y xi yi")
ITEM = r"work-item \(\d+, \d+, 0\) of group \(\d+, \d+, 0\)"


def simulated(output, inputs=None):
    return hl.jit(output, inputs, target="host-simulator")


def neighbours(threads=8):
    """Each group's producer is in local memory."""
    g, f = hl.funcs("g f")
    g[x, y] = hl.f32(x + 100 * y)
    f[x, y] = g[x, y] + g[x + 1, y + 1]
    g.compute_at(f.gpu_tile(x, y, xi, yi, threads, 2), x).gpu_threads(x, y)
    return f


def test_an_access_out_of_bounds_is_reported():
    table, f = hl.ImageParam(hl.Int(32), 1, "table"), hl.Func("f")
    f[x] = table[hl.unsafe_promise_clamped(table[x], 0, 7)]
    with pytest.raises(
        hl.DeviceError, match=r"table\S* is read at offset 11.*Func f.*thread.x = 2.*group.x = 1"
    ):
        simulated(f.gpu_tile(x, xi, 4), [table])(np.int32([0, 1, 2, 3, 4, 5, 11, 7]))


def test_an_uninitialised_read_is_reported():
    g, f, r = hl.Func("g"), hl.Func("f"), hl.RDom([(0, 6)])
    g[x] = hl.undef(hl.Int(32))
    g[r.x] = r.x
    f[x] = g[x]
    g.compute_root().update().gpu_threads(r.x)
    words = r"\[6\].*uninitialised.*Func f.*\(2, 0, 0\) of group \(1, 0, 0\) read g\S* at offset 6"
    with pytest.raises(hl.DeviceError, match=words):
        simulated(f.gpu_tile(x, xi, 4, hl.TailStrategy.GuardWithIf))(shape=7)


@pytest.mark.parametrize(
    ("directive", "items"),
    [
        (
            "gpu_threads",
            r"\(0, 0, 0\) of group \(0, 0, 0\) writes.*\(3, 0, 0\) of group \(0, 0, 0\) reads",
        ),
        (
            "gpu_blocks",
            r"\(0, 0, 0\) of group \(0, 0, 0\) writes.*\(0, 0, 0\) of group \(3, 0, 0\) reads",
        ),
    ],
)
def test_a_race_is_reported(directive, items):
    counts, r = hl.Func("counts"), hl.RDom([(0, 9)])
    counts[r.x % 3] += 1
    getattr(counts.update().allow_race_conditions(), directive)(r.x)
    with pytest.raises(
        hl.DeviceError, match=rf"race on counts\S* at offset 0: work-item {items}.*update\(0\)"
    ):
        simulated(counts)(shape=3)


def test_a_write_races_with_an_earlier_read():
    f, r = hl.Func("f"), hl.RDom([(0, 4)])
    f[x] = x
    f[r.x] = f[r.x + 1]
    f.update().allow_race_conditions().gpu_threads(r.x)
    with pytest.raises(hl.DeviceError, match=f"offset 1: {ITEM} reads it, and {ITEM} writes it"):
        simulated(f)(shape=5)


@pytest.mark.parametrize("directive", ["gpu_threads", "gpu_blocks"])
@pytest.mark.parametrize("at_first", [1, -1], ids=["the same value", "an uninitialised one"])
def test_a_harmless_write_does_not_hide_the_race_after_it(directive, at_first):
    values, (blank, g, f) = hl.ImageParam(hl.Int(32), 2), hl.funcs("blank g f")
    r = hl.RDom(values)
    blank[x] = hl.undef(hl.Int(32))
    g[x] = 0
    g[0] = hl.select(values[r.x, r.y] < 0, blank[r.x], values[r.x, r.y])
    f[x] = g[x]
    blank.compute_root()
    getattr(g.compute_root().update().allow_race_conditions(), directive)(r.y)
    with pytest.raises(hl.DeviceError, match=r"data race|uninitialised"):
        simulated(f, [values])(np.int32([[1, 1, 1], [at_first, at_first, 2]]), shape=1)


def test_tails_may_meet_at_a_point_that_nobody_needs():
    image, (one, product, f) = hl.ImageParam(hl.Int(32), 2), hl.funcs("one product f")
    one[x, y] = 1
    product[x, y] = hl.BoundaryConditions.constant_exterior(image, 0)[x + 2, y] * one[x, y]
    f[x, y] = product[x, y] + 5
    one.compute_root()  # But not in row -1, where one lane multiplies by it and one is folded.
    product.compute_root().split(x, x, xi, 1).split(y, y, yi, 2).vectorize(xi, 2).gpu_threads(x)
    assert simulated(f, [image])(np.ones((5, 2), np.int32), shape=(1, 2)).tolist() == [[5, 5]]


@pytest.mark.parametrize("spoiler", range(3))
def test_a_race_with_an_uninitialised_value_is_reported_if_it_is_needed(spoiler):
    (blank, g, f), r = hl.funcs("blank g f"), hl.RDom([(0, 3)])
    blank[x] = hl.undef(hl.Int(32))
    g[x] = 0
    g[0] = hl.select(r.x == spoiler, blank[r.x], 1)
    f[x] = g[x]
    blank.compute_root()
    g.compute_root().update().allow_race_conditions().gpu_threads(r.x)
    with pytest.raises(hl.DeviceError, match="uninitialised"):
        simulated(f)(shape=1)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"threads": 26}, r"27 threads in a work-group \(9 x 3 x 1\).*allows 26.*gpu_tile"),
        ({"threads_per_dimension": (9, 2, 1)}, "3 threads along dimension 1.*allows 2.*gpu_tile"),
        ({"local_memory": 111}, "112 bytes of local memory, for g.*has 111.*compute_at"),
        ({"allocation": 255}, " needs an allocation of 256 bytes.*allows 255"),
    ],
)
def test_limits_are_those_that_were_set(limits, words):
    kernel = simulated(neighbours())
    with hl.simulating(**limits), pytest.raises(hl.DeviceError, match=words):
        kernel(shape=(4, 16))
    exact = {
        "threads": 27,
        "threads_per_dimension": (9, 3, 1),
        "local_memory": 112,
        "allocation": 256,
    }
    with hl.simulating(**exact):
        assert kernel(shape=(4, 16))[0, 0] == 101


def test_the_default_limits_are_a_typical_gpus():
    with pytest.raises(hl.DeviceError, match=r"Func f\S* \(defined at .*1539 threads.*allows 1024"):
        simulated(neighbours(512))(shape=(2, 512))
    with hl.simulating() as limits:
        assert limits.local_memory == 48 * 1024


def test_a_missing_type_is_reported():
    f = hl.Func("f")
    f[x] = hl.f32(hl.f64(x) / 3)
    with (
        hl.simulating(float64=False),
        pytest.raises(hl.DeviceError, match=r"Func f.* needs float64"),
    ):
        simulated(f.gpu_threads(x))(shape=4)


def test_it_imitates_a_device_for_one_thread_only(device):
    with hl.simulating(device, threads=2) as limits:
        assert limits == device.limits._replace(threads=2)
        results = []
        thread = threading.Thread(
            target=lambda: results.append(simulated(neighbours())(shape=(2, 8)))
        )
        thread.start()
        thread.join()
    assert results[0][0, 0] == 101


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"threads": 0}, ValueError),
        ({"warps": 1}, TypeError),
        ({"on_barrier": 1}, TypeError),
        ({"threads": 1.5}, TypeError),
    ],
)
def test_bad_settings_are_refused(settings, error):
    with pytest.raises(error), hl.simulating(**settings):
        pass


def test_a_callback_sees_local_memory_at_each_barrier():
    g, f = hl.funcs("g f")
    g[x, y] = hl.f32(x + 100 * y)
    f[x, y] = g[x, y] + g[x + 1, y + 1]
    f.gpu_tile(x, y, xi, yi, 4, 2, hl.TailStrategy.GuardWithIf)
    g.compute_at(f, x).gpu_threads(x, y)
    stops = []
    with hl.simulating(on_barrier=stops.append):
        simulated(f)(shape=(2, 6))
    assert [(stop.group, stop.number) for stop in stops] == [((0, 0, 0), 0), ((1, 0, 0), 0)]
    assert (stops[1].groups, stops[1].threads) == ((2, 1, 1), (5, 3, 1))
    assert stops[1].stage.startswith("Func f")
    rows = [[first + k for k in range(3)] + [None, None] for first in (4, 104, 204)]
    assert stops[1].local[g.name()].tolist() == rows


def test_what_a_callback_raises_ends_the_run():
    def stop(barrier):
        raise KeyError(barrier.group)

    kernel = simulated(neighbours())
    with hl.simulating(on_barrier=stop), pytest.raises(KeyError, match=r"\(0, 0, 0\)"):
        kernel(shape=(4, 16))
    assert kernel(shape=(4, 16))[0, 0] == 101
