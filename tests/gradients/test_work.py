"""A gradient does work in proportion to its pipeline's, however the coordinates are written."""

import numpy as np
import pytest
from aot.linking import linked

import halide_c as hl

x, y = hl.vars("x y")
LONG = 300

# The points, the taps, and the coordinate, which NumPy can evaluate too. `n` is the number of taps.
READS = {
    "upsampling": (LONG, 3, lambda x, r, n, whole: x // 2 + r),
    "resizing": (LONG, 3, lambda x, r, n, whole: whole(x * 0.75) + r),
    "resizing by a fraction": (LONG, 3, lambda x, r, n, whole: 3 * x // 4 + r),
    "downsampling": (LONG, 5, lambda x, r, n, whole: 2 * x + r),
    "convolution": (LONG, 3, lambda x, r, n, whole: x + r),
    "correlation at a few lags": (3, LONG, lambda x, r, n, whole: x + r),
    "slices": (40, 40, lambda x, r, n, whole: x * n + r),
    "columns": (40, 40, lambda x, r, n, whole: x + r * n),
    "overlapping frames": (20, 80, lambda x, r, n, whole: 32 * x + r),
    "sparse samples": (20, 80, lambda x, r, n, whole: 32 * x),
    "a narrow slice": (3, LONG, lambda x, r, n, whole: x + LONG),
    "tiling": (LONG, 3, lambda x, r, n, whole: x % 100 + r),
}


@pytest.mark.parametrize("is_fixed", [True, False], ids=["constant sizes", "sizes from arrays"])
@pytest.mark.parametrize("name", READS)
def test_each_term_is_visited_a_few_times(name, is_fixed, capsys):
    points, taps, coordinate = READS[name]
    image, weights, seed = (hl.ImageParam(hl.Float(32), 1, name) for name in "iws")
    count = taps if is_fixed else weights.width()
    r, output = hl.RDom([(0, count)]), hl.Func("output")
    output[x] = hl.f32(0)
    output[x] += weights[r] * image[coordinate(x, r.x, count, hl.i32)]
    region = [(0, points if is_fixed else seed.width())]
    d = hl.propagate_adjoints(output, hl.Func(seed), region)
    d[output, 0].trace_loads()

    random = np.random.default_rng(0)
    given, tap_weights = (random.integers(1, 9, n).astype("f") for n in (points, taps))
    grid = np.mgrid[:points, :taps]
    expected = np.bincount(
        coordinate(*grid, taps, np.int32).ravel(), np.outer(given, tap_weights).ravel()
    )
    found = d[image].realize([len(expected)], param_map={weights: tap_weights, seed: given})
    assert (np.array(found) == expected).all()
    assert points <= capsys.readouterr().out.count("Load") <= 3 * points * taps


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])
def test_one_kernel_serves_long_signals_and_long_filters(target):
    image, weights, seed = (hl.ImageParam(hl.Float(32), 1, name) for name in "iws")
    r = hl.RDom(weights)
    d = hl.propagate_adjoints(hl.lambda_func(x, hl.sum(weights[r] * image[x + r])), seed)
    kernel = hl.jit(d[image], [weights, seed], target=target)
    short, long = np.float32([1, 2, 4]), np.arange(LONG, dtype="f")
    for arrays in ((short, long), (long, short), (short, long)):
        assert (kernel(*arrays) == np.convolve(short, long)).all()


def test_an_upsampling_sum_in_two_dimensions(capsys):
    image, r = hl.ImageParam(hl.Float(32), 2, "image"), hl.RDom([(0, 2), (0, 2)])
    output = hl.lambda_func(x, y, hl.f32(0))
    output[x, y] += image[x / 2 + r.x, y / 2 + r.y]
    d = hl.propagate_adjoints(output, np.ones((32, 32), "f"))
    d[output, 0].trace_loads()
    side = np.convolve(np.full(16, 2), [1, 1])
    assert (np.array(d[image].realize([17, 17])) == np.outer(side, side)).all()
    assert 32 * 32 <= capsys.readouterr().out.count("Load") <= 2 * 32 * 32 * 4


def test_code_compiled_ahead_of_time_gathers_or_scatters_as_the_call_needs(tmp_path):
    image, seed = (hl.ImageParam(hl.Float(32), 1, name) for name in "is")
    r, output = hl.RDom([(0, 100)]), hl.lambda_func(x, hl.f32(0))
    output[x] += image[x + r] * r
    library = linked(tmp_path, hl.propagate_adjoints(output, seed)[image], [seed])
    for points in (2, LONG):
        given, found = np.ones(points, "f"), np.zeros(points + 99, "f")
        assert library.call("f", given, found) == 0
        assert (found == np.convolve(given, np.arange(100))).all()
