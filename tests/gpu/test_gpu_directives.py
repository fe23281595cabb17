"""What the GPU directives make of a stage's loops, and which schedules are refused."""

import pickle

import numpy as np
import pytest

import halide_c as hl

x, y, z, w, bx, by, bz, tx, ty, tz = hl.vars("x y z w bx by bz tx ty tz")
GUARD = hl.TailStrategy.GuardWithIf


def ramp():
    f = hl.Func("f")
    f[x, y, z] = x + 10 * y + 100 * z
    return f


def loops_of(f):
    """Each loop's kind and name, outermost first."""
    lines = (
        hl.jit(f, target="host-simulator", autoschedule=False)
        ._executable.source("loop nest", None)
        .splitlines()
    )
    return " ".join(
        "".join(line.rstrip(":").split()[:2]).removeprefix("gpu_") for line in lines[1:-1]
    )


@pytest.mark.parametrize(
    ("schedule", "loops"),
    [
        (lambda f: f.gpu_blocks(z), "blockz fory forx"),
        (lambda f: f.gpu_blocks(y, z, hl.DeviceAPI.OpenCL).gpu_lanes(x), "blockz blocky lanex"),
        (lambda f: f.gpu_threads(thread_x=x, thread_y=y), "forz thready threadx"),
        (lambda f: f.gpu(y, x), "forz blocky threadx"),
        (lambda f: f.gpu_tile(x, tx, 4), "forz fory blockx threadtx"),
        (
            lambda f: f.gpu_tile(x, bx, tx, 4, GUARD, hl.DeviceAPI.Default_GPU),
            "forz fory blockbx threadtx",
        ),
        (
            lambda f: f.gpu_tile(x, y, tx, ty, 4, 2, tail=GUARD),
            "forz blocky blockx threadty threadtx",
        ),
        (
            lambda f: f.gpu_tile(x, y, bx, by, tx, ty, x_size=4, y_size=2),
            "forz blockby blockbx threadty threadtx",
        ),
        (
            lambda f: f.gpu_tile(x, y, z, tx, ty, tz, 2, 2, 2),
            "blockz blocky blockx threadtz threadty threadtx",
        ),
        (lambda f: f.gpu_grid(z, 2).gpu_grid(y).gpu_threads(x), "gridz gridy threadx"),
    ],
)
def test_each_call_form_gives_its_loops_and_the_same_values(schedule, loops):
    f = schedule(ramp())
    assert loops_of(f) == loops
    result = hl.jit(f, target="host-simulator")(shape=(3, 5, 7))
    np.testing.assert_array_equal(
        result, np.fromfunction(lambda z, y, x: x + 10 * y + 100 * z, (3, 5, 7))
    )


def test_the_schedule_survives_pickling_and_being_written_out():
    f = ramp().gpu_grid_stride([x, y], [8, 2], [3, 1], ilp=2)
    kernel = pickle.loads(pickle.dumps(hl.jit(f, target="host-simulator")))
    text, bare = kernel.source("schedule"), ramp()
    assert ".gpu_grid(x, 3)" in text
    exec(text, {"hl": hl, "pipeline": hl.Pipeline(bare)})
    assert loops_of(bare) == loops_of(f)


@pytest.mark.parametrize(
    ("schedule", "error", "words"),
    [
        (lambda f: f.gpu_blocks(), TypeError, "block_x"),
        (lambda f: f.gpu(x, y, z), TypeError, "thread_x"),
        (lambda f: f.gpu_tile(x, 4), TypeError, "x_size"),
        (lambda f: f.gpu_threads(w), hl.ScheduleError, "no such loop"),
        (lambda f: f.gpu_tile(x, tx, 0), hl.ScheduleError, "positive"),
        (lambda f: f.gpu_blocks(x, hl.DeviceAPI.Metal), hl.ScheduleError, "Metal"),
        (lambda f: f.gpu_grid(x, 0), hl.ScheduleError, "at least one block"),
        (lambda f: f.gpu_grid_stride([x, y], [8]), hl.ScheduleError, "2, 1 and 2"),
        (lambda f: f.gpu_grid_stride([x, y], [8, 8], [2, -1]), hl.ScheduleError, "-1 blocks"),
        (lambda f: f.gpu_grid_stride([x], [8], ilp=0), hl.ScheduleError, "ilp"),
        (lambda f: f.gpu_grid_stride(x, [8]), TypeError, "a list"),
    ],
)
def test_a_wrong_call_is_refused_and_changes_nothing(schedule, error, words):
    f = ramp()
    with pytest.raises(error, match=words):
        schedule(f)
    assert loops_of(f) == "forz fory forx"


def test_a_reduction_that_would_race_needs_atomic():
    r, total = hl.RDom([(0, 8)]), hl.Func("total")
    total[()] += r.x
    with pytest.raises(hl.ScheduleError, match="race condition"):
        total.update().gpu_threads(r.x)


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        (lambda f, g: f.gpu_threads(y).gpu_blocks(x), "put blocks outside threads"),
        (lambda f, g: f.gpu_lanes(y).gpu_threads(x), "gpu_lanes must be the innermost"),
        (lambda f, g: f.gpu_blocks(y).parallel(x), "instead of parallel"),
        (lambda f, g: f.vectorize(y, 4).gpu_threads(x), "inside the vectorized loop"),
        (lambda f, g: f.split(x, x, tx, 2).gpu_blocks(tx, x, y).gpu_blocks(z), "three dimensions"),
        (lambda f, g: g.compute_at(f.gpu_blocks(x, y), y), r"compute_at\(f\S*, x\)"),
        (lambda f, g: g.compute_at(f.gpu_blocks(z), z).gpu_blocks(x), "only gpu_threads"),
        (lambda f, g: g.compute_at(f.gpu_blocks(z), z).store_root(), "store_at"),
        (lambda f, g: g.compute_root().store_in(hl.MemoryType.GPUShared), "outside every GPU loop"),
    ],
)
def test_loops_that_make_no_kernel_are_refused(schedule, words):
    g, f = ramp(), hl.Func("f")
    f[x, y, z] = g[x, y, z] + g[x + 1, y + 1, z]
    schedule(f, g)
    with pytest.raises(hl.ScheduleError, match=words):
        f.realize([8, 8, 8], hl.Target("host-simulator"))


def test_a_gpu_schedule_needs_a_target_with_a_gpu():
    with pytest.raises(hl.ScheduleError, match="host-opencl"):
        ramp().gpu_blocks(z).realize([2, 2, 2], hl.Target("host"))


def test_an_atomic_tuple_is_refused():
    r, pair = hl.RDom([(0, 8)]), hl.Func("pair")
    pair[()] = (0, 0)
    pair[()] = (pair[()][0] + r.x, pair[()][1] + 1)
    pair.update().atomic().gpu_threads(r.x)
    with pytest.raises(hl.ScheduleError, match="Tuple atomically"):
        pair.realize([], hl.Target("host-simulator"))
