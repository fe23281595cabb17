"""What can be sampled, and how much of it is asked for."""

import numpy as np
import pytest
from sampling_model import ALL_MODES, WILD, expected, f32, place

import halide_c as hl
from halide_c.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond its edge")
x, y, c, xi, yi = hl.vars("x y c xi yi")
TARGETS = ["host", "host-simulator", "host-reference"]
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("where", ["inline", "root", "tile"])
@pytest.mark.parametrize("addressing", ["clamp", "repeat", "mirrored_repeat"])
def test_a_func_is_sampled_within_its_bounds(target, where, addressing):
    image = RANDOM.random((9, 11), f32)
    source, warped = hl.funcs("source warped")
    source[x, y] = hl.Buffer(image)[x + 3, y - 2] * 2
    sampler = hl.Sampler(addressing, "cubic", border=3)
    coords = (x * 0.75 + y * 0.25 - 9, y * 1.25 - x * 0.5)
    warped[x, y] = hl.sample(source, sampler, coords, bounds=[(-3, 11), (2, 9)])
    warped.tile(x, y, xi, yi, 4, 4).vectorize(xi)
    if where != "inline":
        source.compute_at(warped, x) if where == "tile" else source.compute_root()
    ys, xs = np.mgrid[:14, :30].astype(f32)
    wanted = expected(image * 2, sampler, (xs * 0.75 + ys * 0.25 - 6, ys * 1.25 - xs * 0.5 - 2))
    assert_same(np.asarray(warped.realize([30, 14], target=target)), wanted)


@pytest.mark.parametrize("modes", ALL_MODES, ids=str)
def test_an_affine_warp_needs_only_the_texels_that_it_blends(modes):
    _, filtering, normalized = modes
    image = hl.ImageParam(hl.Float(32), 2, "image")
    zoom = hl.Param(hl.Float(32), "zoom", 2)
    scale = 1 / 1024 if normalized else 1
    warped = hl.Func("warped")
    coords = ((x * zoom + y + 100.25) * scale, (300.75 - x * 0.5 + y * zoom) * scale)
    warped[x, y] = hl.sample(image, hl.Sampler(*modes), coords, bounds=[(0, 1024), (0, 1024)])
    warped.infer_input_bounds([9, 5])
    # The coordinates run from 100.25 to 120.25, and from 296.75 to 308.75.
    wanted = {
        "nearest": [(100, 120), (296, 308)],
        "linear": [(99, 120), (296, 309)],
        "cubic": [(98, 121), (295, 310)],
    }
    needed = [(image.get().dim(d).min(), image.get().dim(d).max()) for d in range(2)]
    assert needed == wanted[filtering]


def test_a_tile_computes_only_the_part_of_a_producer_that_it_samples(capsys):
    source, warped = hl.funcs("source warped")
    source[x] = hl.print(x)
    warped[x] = hl.sample(source, hl.Sampler(), x * 0.5 + 40.5, bounds=[(0, 1000)])
    source.compute_at(warped.split(x, x, xi, 4), x)
    assert list(np.asarray(warped.realize([8]))) == list(40 + np.arange(8) / 2)
    assert capsys.readouterr().out.split() == ["40", "41", "42", "42", "43", "44"]


@pytest.mark.parametrize("target", ["host", "host-simulator"])
@pytest.mark.parametrize("fast_math", [False, True])
def test_wild_params_read_nothing_out_of_bounds(target, fast_math):
    image, sampler = hl.ImageParam(hl.Float(32), 1), hl.SamplerParam()
    zoom = hl.Param(hl.Float(32))
    source, warped = hl.funcs("source warped")
    source[x] = image[x]
    warped[x] = hl.sample(source, sampler, (x - 3) * zoom, bounds=[(0, image.width())])
    source.compute_at(warped.split(x, x, xi, 4).vectorize(xi), x)
    kernel = hl.jit(warped, [image, zoom, sampler], target=target, fast_math=fast_math)
    row = f32([1, 2, 4, 8, 16])
    for modes in [("clamp", "linear"), ("repeat", "linear"), ("mirrored_repeat", "cubic", True)]:
        for value in WILD:
            with np.errstate(all="ignore"):
                wanted = expected(row, hl.Sampler(*modes), [(np.arange(8, dtype=f32) - 3) * value])
            result = kernel(row, value, hl.Sampler(*modes), shape=8)
            np.testing.assert_allclose(result, wanted, rtol=1e-5 * fast_math)


def test_strict_float_exempts_a_sample_from_fast_math():
    image, f = RANDOM.integers(0, 256, 50, np.uint8), hl.Func()
    sampler = hl.Sampler(filtering="cubic")
    f[x] = hl.strict_float(hl.sample(image, sampler, x * 0.37, unorm=True))
    wanted = expected(image, sampler, [np.arange(99, dtype=f32) * f32(0.37)], unorm=True)
    assert_same(hl.jit(f, fast_math=True)(shape=99), wanted)


@pytest.mark.parametrize("normalized", [False, True])
def test_coordinates_are_the_buffer_s_own(hl_target, normalized):
    image = hl.Buffer(f32([1, 2, 4, 8]))
    image.set_min([-10])
    f = hl.Func()
    u = (x + 0.5) / 4 if normalized else x - 9.5
    f[x] = hl.sample(image, hl.Sampler("clamp", normalized=normalized), u)
    place(f, hl_target, x)
    assert list(np.asarray(f.realize([6], target=hl_target))) == [1, 2, 4, 8, 0, 0]


@pytest.mark.parametrize("target", TARGETS)
def test_tuples_wrappers_and_updates(target):
    pair, total = hl.funcs("pair total")
    pair[x] = (x, hl.f64(x) * x)
    r = hl.RDom([(0, 3)])
    first, second = hl.sample(pair, hl.Sampler(), x + r + 1, bounds=[(0, 99)])
    assert (first.type(), second.type()) == (hl.Float(32), hl.Float(64))
    total[x] += first + second
    pair.in_(total).compute_root()
    wanted = [sum(i + 0.5 + (i**2 + (i + 1) ** 2) / 2 for i in range(n, n + 3)) for n in range(4)]
    assert list(np.asarray(total.realize([4], target=target))) == wanted


@pytest.mark.parametrize("target", TARGETS)
def test_an_update_samples_its_own_func(target):
    f, r = hl.Func(), hl.RDom([(1, 3)])
    f[x] = hl.f32(x * 8)
    f[r] = hl.sample(f, hl.Sampler(), r, bounds=[(0, 4)])
    assert list(np.asarray(f.realize([4], target=target))) == [0, 4, 10, 17]
    with pytest.raises(hl.ScheduleError):
        f.update().parallel(r)


def test_channels_share_their_coordinates_and_weights():
    image = hl.ImageParam(hl.UInt(8), 3, layout="hwc")
    f = hl.Func()
    f[x, y, c] = hl.sample(image, hl.Sampler(), (x * 0.3, x * 0.7 + y), c)
    f.bound(c, 0, 3).reorder(c, x, y).unroll(c)
    text = hl.jit(f, [image]).source("stmt", np.zeros((8, 8, 3), np.uint8))
    text = text[text.index("produce") :]
    assert text.count("* 0.3") == text.count("* 0.7") == 1


@pytest.mark.parametrize("target", TARGETS)
def test_an_empty_image_is_refused(target):
    f = hl.Func()
    f[x] = hl.sample(np.zeros(0, f32), hl.Sampler("repeat"), x)
    with pytest.raises(hl.BoundsError):
        f.realize([3], target=target)


def test_no_warning_is_given_about_a_point_that_only_a_tail_computes():
    x, xo, xi = hl.vars("x xo xi")
    table = hl.Buffer(np.array([5, 7], np.float32))
    positions = hl.lambda_func(x, hl.f32(x % 2)).compute_root()
    looked_up = hl.lambda_func(x, hl.sample(table, hl.Sampler("none", "nearest"), [positions[x]]))
    looked_up.compute_root().split(x, xo, xi, 8, hl.TailStrategy.RoundUp)
    result = hl.lambda_func(x, looked_up[x]).realize([3], "host-simulator")
    assert np.asarray(result).tolist() == [5, 7, 5]


@pytest.mark.parametrize("addressing", ["repeat", "mirrored_repeat"])
def test_a_repeating_sample_that_is_computed_at_each_point_stays_within_its_bounds(addressing):
    table = hl.Buffer(np.arange(10, 26, dtype=f32))
    sampler = hl.Sampler(addressing, "nearest")
    sampled = hl.lambda_func(x, hl.sample(table, sampler, [hl.f32(x - 1)]))
    last = hl.lambda_func(x, sampled[x])
    sampled.compute_at(last, x)
    assert np.asarray(last.realize([3])).tolist() == [25 if addressing == "repeat" else 10, 10, 11]
