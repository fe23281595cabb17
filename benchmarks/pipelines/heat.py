"""Four steps of heat diffusing through a float32 volume: a seven-point stencil, in 3D."""

import itertools

import numpy as np

from benchmarks.benchmark import Benchmark
from benchmarks.gpu import schedules

STEPS = 4
RATE = 0.125


def define(hl, target, **sizes):
    volume = hl.ImageParam(hl.Float(32), 3, "volume")
    x, y, z, yi = hl.vars("x y z yi")
    steps = [volume, *(hl.Func(f"step{i}") for i in range(STEPS))]
    for old, new in itertools.pairwise(steps):
        around = [old[x + i, y + 1, z + 1] + old[x + 1, y + i, z + 1] for i in (0, 2)]
        around += [old[x + 1, y + 1, z + i] for i in (0, 2)]
        new[x, y, z] = (1 - 6 * RATE) * old[x + 1, y + 1, z + 1] + RATE * sum(around[1:], around[0])

    if target.has_gpu_feature():
        return [volume], schedules.heat(hl, steps, **sizes)
    # Slabs of a few dozen rows slide through the depth together.
    lanes = target.natural_vector_size(hl.Float(32))
    last = steps[-1]
    last.split(y, y, yi, 32).reorder(x, yi, z, y).parallel(y).vectorize(x, 2 * lanes)
    for step in steps[1:-1]:
        step.store_at(last, y).compute_at(last, z).vectorize(x, 2 * lanes)
    return [volume], last


def make_arrays(width, height):
    shape = (height // 2, height, width)
    volume = np.random.default_rng(0).random([side + 2 * STEPS for side in shape], np.float32)
    return [volume], np.empty(shape, np.float32)


def expected(volume):
    for _ in range(STEPS):
        around = sum(np.roll(volume, step, axis) for step in (-1, 1) for axis in range(3))
        volume = ((1 - 6 * RATE) * volume + RATE * around)[1:-1, 1:-1, 1:-1]
    return volume


BENCHMARK = Benchmark(
    define,
    make_arrays,
    expected,
    size=(256, 256),
    small_size=(43, 37),
    gpu_size=(512, 512),
    tolerance=1e-5,
)
