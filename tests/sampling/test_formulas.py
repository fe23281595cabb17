"""Samples have exactly the bits of the formulas, on every target."""

import numpy as np
import pytest
from sampling_model import (
    ALL_MODES,
    OPENCL_MODES,
    SIZES_ON_A_DEVICE,
    coordinates,
    expected,
    f32,
    lookup,
    sample_in_every_mode,
)

import halide_c as hl
from halide_c.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond its edge")


def check_modes(target, rank, modes):
    random = np.random.default_rng(rank)
    kernel = lookup(f32, rank, target)
    for addressing, filtering, normalized in modes:
        sampler = hl.Sampler(addressing, filtering, normalized, border=-7.5)
        for sizes in [(7, 5, 3), (1, 2, 1), (2, 1, 4)]:
            image = random.uniform(-9, 9, sizes[:rank][::-1]).astype(f32)
            points = coordinates(random, sizes[:rank], normalized)
            result = kernel(image, points, sampler, shape=points.shape[1])
            assert_same(result, expected(image, sampler, points))


@pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_sixteen_opencl_combinations(target, rank):
    assert len(OPENCL_MODES) == 16
    check_modes(target, rank, OPENCL_MODES)


@pytest.mark.parametrize("sizes", SIZES_ON_A_DEVICE)
def test_the_sixteen_combinations_on_a_device(sizes):
    random = np.random.default_rng(0)
    image = random.random(sizes[::-1], f32)
    samplers = [hl.Sampler(*modes, border=-7.5) for modes in OPENCL_MODES]
    points = np.array([coordinates(random, sizes, each.normalized) for each in samplers])
    results, _ = sample_in_every_mode(samplers, image, points, "host-opencl")
    for result, sampler, coords in zip(results, samplers, points, strict=True):
        assert_same(result, expected(image, sampler, coords))


@pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])
def test_cubic_filters_and_repeats_that_are_not_normalized(target):
    check_modes(target, 2, [modes for modes in ALL_MODES if modes not in OPENCL_MODES])


@pytest.mark.slow
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_every_combination(hl_target, rank):
    check_modes(hl_target, rank, ALL_MODES)


def random_image(dtype, shape):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind not in "iu":
        return (random.uniform(-99, 99, shape) * random.integers(0, 2, shape)).astype(dtype)
    image = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    image.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return image


@pytest.mark.parametrize("target", ["host", "host-reference"])
@pytest.mark.parametrize("dtype", list("?BbHhIiQqefd"))
def test_every_dtype(target, dtype):
    image = random_image(dtype, (3, 4, 5))
    points = coordinates(np.random.default_rng(1), (5, 4), False)
    shape = (3, points.shape[1])
    blend = hl.Sampler("clamp", border=0.1)
    for unorm in [False, True]:
        kernel = lookup(dtype, 2, target, blend, channels=True, unorm=unorm)
        assert_same(kernel(image, points, shape=shape), expected(image, blend, points, unorm))

    copy = lookup(dtype, 2, target, hl.Sampler("clamp", "nearest", border=1), channels=True)
    points = f32([[0.5, 4.9, 2, -0.1, 1], [0, 3.5, 1, 0, 4]])
    border = np.ones(3, dtype)
    wanted = np.stack([image[:, 0, 0], image[:, 3, 4], image[:, 1, 2], border, border], axis=1)
    assert_same(copy(image, points, shape=(3, 5)), wanted)


@pytest.mark.parametrize("target", ["host", "host-reference"])
@pytest.mark.parametrize(
    ("addressing", "mode"),
    [
        ("clamp_to_edge", "nearest"),
        ("clamp", "grid-constant"),
        ("repeat", "grid-wrap"),
        ("mirrored_repeat", "reflect"),
    ],
)
def test_scipy_agrees_half_a_texel_away(target, addressing, mode):
    ndimage = pytest.importorskip("scipy.ndimage")
    random = np.random.default_rng(2)
    image = random.random((6, 9))
    points = f32(random.uniform(-12, 20, (2, 200)))
    kernel = lookup(np.float64, 2, target)
    for order, filtering in enumerate(["nearest", "linear"]):
        result = kernel(image, points, hl.Sampler(addressing, filtering, border=0.3), shape=200)
        wanted = ndimage.map_coordinates(image, points[::-1] - 0.5, None, order, mode, cval=0.3)
        np.testing.assert_allclose(result, wanted, atol=1e-12)


def test_the_cubic_filter_reproduces_a_parabola():
    centres = np.arange(12) + 0.5
    points = f32([np.linspace(2, 10, 33)])
    result = lookup(np.float64, 1, "host", hl.Sampler(filtering="cubic"))(
        centres**2, points, shape=33
    )
    np.testing.assert_allclose(result, points[0] ** 2, rtol=1e-12)


@pytest.mark.parametrize("target", ["host-simulator", "host-reference"])
def test_none_addressing_warns_only_of_a_texel_that_counts(target, recwarn):
    kernel = lookup(f32, 1, target, hl.Sampler("none"))
    image = f32([1, 2, 4])
    assert list(kernel(image, f32([[0.5, 2.5]]), shape=2)) == [1, 4]
    assert not recwarn
    with pytest.warns(
        RuntimeWarning, match="looked_up.* samples image.* beyond its edge"
    ) as caught:
        assert list(kernel(image, f32([[0.25, 2.75]]), shape=2)) == [1, 4]
    assert len(caught) == 1


def test_an_axis_too_long_for_float32_is_still_read_in_bounds():
    size = 2**31 - 1
    image = np.broadcast_to(np.uint8(5), size)
    points = f32([[-np.inf, 0, 1, size, 2**30, np.inf, 1 - 2**-24, np.nan]])
    kernel = lookup(np.uint8, 1, "host-simulator")
    for addressing in ["clamp_to_edge", "repeat", "mirrored_repeat"]:
        for normalized in [False, True]:
            sampler = hl.Sampler(addressing, "cubic", normalized)
            np.testing.assert_allclose(kernel(image, points, sampler, shape=8), 5, rtol=1e-6)
