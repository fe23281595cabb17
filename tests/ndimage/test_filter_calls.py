"""What filters promise apart from their values: names, outputs, errors and few compiles."""

import inspect
import re
import sys

import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import halide_c as hl
import halide_c.ndimage as ndi
from halide_c.ndimage._plans import kernel_for

BYTES = np.random.default_rng(0).integers(0, 256, (70, 90), np.uint8)
FLOATS = BYTES.astype(np.float32)


def assert_as_scipy(name, *values, **named):
    actual, expected = (getattr(each, name)(*values, **named) for each in (ndi, scipy.ndimage))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert_allclose(actual.astype(complex), expected, 1e-5, 1e-4)


def test_it_has_scipys_names_and_arguments():
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    names = [name for name in scipy.ndimage.__all__ if callable(getattr(scipy.ndimage, name))]
    assert {*dir(ndi)} == {*names, "running_on"}
    for name in names:
        assert parameters(getattr(ndi, name)) == parameters(getattr(scipy.ndimage, name))
        assert getattr(ndi, name).__name__ == name
    assert ndi.label is scipy.ndimage.label
    assert not hasattr(ndi, "labels")


def test_only_scipys_own_names_need_it(monkeypatch):
    expected = scipy.ndimage.sobel(FLOATS)
    monkeypatch.setitem(sys.modules, "scipy.ndimage", None)
    assert_array_equal(ndi.sobel(FLOATS), expected)
    with pytest.raises(ImportError, match=r"pip install 'halide_c\[ndimage\]'"):
        ndi.label(BYTES)


def test_complex_numbers_and_floods_are_left_to_scipy():
    assert_as_scipy("gaussian_filter", FLOATS * (1 + 2j), 1)
    assert_as_scipy("convolve", FLOATS, [[1j, 2]])
    assert_as_scipy("binary_dilation", BYTES > 250, iterations=-1, mask=BYTES > 100)


def test_the_output_may_be_the_input_or_overlap_it():
    same = BYTES.copy()
    assert ndi.white_tophat(same, 3, output=same) is same
    assert_array_equal(same, scipy.ndimage.white_tophat(BYTES, 3))
    both = np.concatenate([BYTES, BYTES])
    ndi.white_tophat(both[:70], 3, None, None, both[5:75])
    assert_array_equal(both[5:75], same)


def test_arrays_may_have_any_strides_and_byte_order():
    output = np.zeros((90, 140), ">f4")[::-1, ::2].T
    ndi.sobel(FLOATS.astype(">f4"), output=output)
    assert_array_equal(output, scipy.ndimage.sobel(FLOATS))
    assert_as_scipy("sobel", np.broadcast_to(FLOATS[0], (70, 90)))
    assert_as_scipy("sobel", FLOATS.tolist())
    assert_as_scipy("sobel", FLOATS, output=">f8")
    assert_as_scipy("median_filter", BYTES, 3, None, np.dtype(">i2"))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1, 1), (2, 3, 2, 3, 2)])
def test_odd_shapes(shape):
    values = np.random.default_rng(0).random(shape)
    assert_as_scipy("uniform_filter", values, 2)
    assert_as_scipy("binary_dilation", values > 0.9)
    assert_as_scipy("correlate", values, np.full([2] * len(shape), 0.5))
    assert_as_scipy("median_filter", values, 2)


def test_a_nan_spreads_only_as_far_as_its_weights():
    values = FLOATS.copy()
    values[30, 40] = np.nan
    for side in (3, 7):
        assert_as_scipy("correlate", values, np.eye(side))
    values[10, 10] = np.inf
    assert_as_scipy("gaussian_filter", values, 1.25)
    values[10, 10] = 0
    assert np.isnan(ndi.uniform_filter(values, 9)).sum() == 81


def test_a_weight_that_is_nan_is_left_out():
    assert_as_scipy("correlate", FLOATS, [[np.nan, 1, 2]])


@pytest.mark.parametrize("angle", [45, -45, 135, 225, 30])
def test_a_rotation_chooses_between_two_nearest_elements_as_scipy_does(angle):
    assert_as_scipy("rotate", BYTES, angle, order=0)


def test_flat_integers_are_truncated_as_scipy_truncates_them():
    levels = np.repeat(np.arange(256, dtype=np.uint8), 40).reshape(-1, 1).repeat(5, 1)
    for sigma in (0.8, 1.3, 3):
        assert_as_scipy("gaussian_filter", levels, sigma)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_ranks_in_windows_too_large_for_a_network(dtype):
    values = (FLOATS[:30, :40] - 128 * (dtype != "u1")).astype(dtype)
    assert_as_scipy("median_filter", values, 23)
    assert_as_scipy("rank_filter", values, 77, footprint=BYTES[:25, :24] > 50, origin=3)


def test_a_long_window_on_a_line():
    line = FLOATS.ravel()
    expected = scipy.ndimage.median_filter(line[None], (1, 131), origin=(0, 9))[0]
    assert_array_equal(ndi.median_filter(line, 131, origin=9), expected)
    assert_array_equal(ndi.median_filter(line, 131, origin=9, output=np.uint8), expected)


def test_a_median_of_each_channel():
    assert_as_scipy("median_filter", BYTES.reshape(70, 30, 3), (5, 4, 1))


def test_a_footprints_holes_count_on_a_line():
    line, footprint = np.array([1.0, 9, 2, 8, 3, 7, 4]), np.array([1, 0, 0, 1, 1])
    expected = scipy.ndimage.median_filter(line[None], footprint=footprint[None])
    assert_array_equal(ndi.median_filter(line, footprint=footprint), expected[0])


def test_a_short_spline_passes_through_its_points():
    assert_allclose(ndi.shift([1.0, 10, 100], 0, mode="reflect"), [1, 10, 100], 1e-13)


def test_repeats_end_once_nothing_changes():
    assert ndi.binary_dilation(BYTES == 7, iterations=10**9, brute_force=True).all()


def test_many_repeats_are_left_to_scipy_unless_they_are_lazy(monkeypatch):
    seed, mask, theirs, counts = BYTES == 7, BYTES > 90, scipy.ndimage.binary_dilation, []

    def noted(input, iterations, mask):
        counts.append(iterations)
        return theirs(input, iterations=iterations, mask=mask)

    monkeypatch.setattr(scipy.ndimage, "binary_dilation", noted)
    for n in (3, 300):
        actual = ndi.binary_dilation(seed, iterations=n, mask=mask)
        assert_array_equal(actual, theirs(seed, iterations=n, mask=mask))
    lazy = ndi.binary_dilation(seed, iterations=20, mask=da.from_array(mask))
    assert_array_equal(lazy.compute(), theirs(seed, iterations=20, mask=mask))
    assert counts == [300]


def test_arguments_that_change_in_place_are_noticed():
    weights, mask = np.ones((3, 3)), BYTES > 100
    for _ in range(2):
        assert_as_scipy("correlate", FLOATS, weights)
        assert_as_scipy("binary_erosion", BYTES > 20, mask=mask)
        weights[0], mask[:30] = 5, False
    assert_as_scipy("binary_erosion", BYTES > 20, mask=BYTES > 100)


def test_a_repeated_call_warns_again():
    for _ in range(2):
        with pytest.warns(UserWarning, match="ignoring size") as caught:
            ndi.minimum_filter(BYTES, 5, np.ones((3, 3)))
        assert caught[0].filename == __file__


def test_new_numbers_sizes_and_ranks_need_no_new_pipeline():
    def calls(n):
        image = np.resize(FLOATS, (60 + n, 70 + n))
        ndi.gaussian_filter(image, n / 3)
        ndi.gaussian_filter(image, n / 5)
        ndi.correlate(image, np.full((n, n), n))
        ndi.maximum_filter(image, n)
        ndi.rotate(image, n, order=1, cval=n)
        ndi.zoom(image, n / 4, order=1)
        ndi.uniform_filter1d(image.reshape(image.shape[0], *[1] * (n - 7), -1), n)

    calls(7)
    before = kernel_for.cache_info().misses
    calls(10)
    assert kernel_for.cache_info().misses == before


def test_whole_coordinates_share_the_pipeline_for_float64():
    coordinates = BYTES[:2] // 4
    ndi.map_coordinates(FLOATS, coordinates.astype(float), order=1)
    before = kernel_for.cache_info().misses
    for dtype in ("u1", "i2", "i8"):
        assert_as_scipy("map_coordinates", FLOATS, coordinates.astype(dtype), order=1)
    assert kernel_for.cache_info().misses == before


@pytest.mark.parametrize(
    ("name", "values", "named"),
    [
        ("gaussian_filter", [1], {"mode": "clamp"}),
        ("gaussian_filter", [[1, 2, 3]], {}),
        ("gaussian_filter", [1], {"axes": (0, -2)}),
        ("gaussian_filter", [1], {"axes": 2}),
        ("gaussian_filter", [1], {"order": -1}),
        ("gaussian_filter", [1], {"radius": 1.5}),
        ("gaussian_filter", [1], {"output": np.float16}),
        ("sobel", [], {"output": np.zeros(3)}),
        ("sobel", [], {"output": np.broadcast_to(1.0, BYTES.shape)}),
        ("correlate", [np.ones(3)], {}),
        ("correlate", [np.ones((3, 3))], {"mode": ["wrap", "wrap"]}),
        ("correlate1d", [[]], {}),
        ("convolve1d", [[1, 2]], {"origin": 1}),
        ("uniform_filter1d", [0], {}),
        ("minimum_filter", [], {}),
        ("minimum_filter", [], {"footprint": np.zeros((3, 3))}),
        ("rank_filter", [9, 3], {}),
        ("rank_filter", [1.0, 3], {}),
        ("percentile_filter", [101, 3], {}),
        ("grey_erosion", [], {}),
        ("binary_erosion", [], {"iterations": 1.0}),
        ("binary_erosion", [], {"mask": np.ones(3)}),
        ("zoom", [2], {"order": 6}),
        ("zoom", [-1], {}),
        ("rotate", [30], {"axes": (0, 2)}),
        ("affine_transform", [np.ones((3, 3))], {}),
        ("affine_transform", [np.ones((4, 2))], {}),
        ("map_coordinates", [[[1]]], {}),
        ("spline_filter", [1], {}),
    ],
)
def test_mistakes_raise_as_in_scipy(name, values, named):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as expected:
        getattr(scipy.ndimage, name)(BYTES, *values, **named)
    with pytest.raises(expected.type) as actual:
        getattr(ndi, name)(BYTES, *values, **named)
    assert actual.type is expected.type


def test_a_difference_of_gaussians_and_a_threshold_make_one_pass():
    @hl.jit(min_bytes=0)
    def spots(image):
        image = image.astype(np.float32)
        return ndi.gaussian_filter(image, 1) - ndi.gaussian_filter(image, 3) > 5

    assert_array_equal(spots(BYTES), spots.__wrapped__(BYTES))
    explanation = str(spots.explain(BYTES))
    assert explanation.count("Pipeline") == 1
    assert "NumPy took over" not in explanation
    assert {*re.findall(r"(\w+)\.py", explanation)} == {"test_filter_calls"}
    assert all("test_filter_calls.py:" in name for name in spots.profile(BYTES))


def test_a_decorated_function_finishes_what_a_filter_cannot_fuse_with():
    @hl.jit(min_bytes=0)
    def mixed(image):
        stacked = ndi.sobel([image + 1, image * 2])
        mask = ndi.binary_dilation(image > 250, iterations=3, mask=image > 9)
        return stacked + mask + ndi.correlate(image - 1, image[:3, :3] / 2)

    assert_array_equal(mixed(FLOATS), mixed.__wrapped__(FLOATS))


def test_a_target_lasts_for_its_block():
    with ndi.running_on("host-simulator"):
        assert_as_scipy("median_filter", BYTES[:20, :30], 3)
    with ndi.running_on("no-such-target"), pytest.raises(hl.HalideError):
        ndi.median_filter(BYTES[:20, :30], 3)
    assert_as_scipy("median_filter", BYTES[:20, :30], 3)


def test_a_func_and_np_pads_names_get_advice():
    for given in (hl.lambda_func(hl.Var(), 1), hl.ImageParam(hl.Float(32), 2)):
        with pytest.raises(TypeError, match=f"takes an array, not this {type(given).__name__}"):
            ndi.sobel(given)
    with pytest.raises(RuntimeError, match=r"'edge' .* Here it is called 'nearest'"):
        ndi.sobel(FLOATS, mode="edge")


@pytest.mark.parametrize("shape", [(5, 4, 6, 7), (3, 4, 3, 5, 4)])
def test_filters_of_many_axes(shape):
    pixels, matrix = np.random.default_rng(0).random(shape), np.eye(len(shape)) + 0.03
    for name, arguments in [
        ("affine_transform", {"matrix": matrix, "order": 5, "mode": "mirror"}),
        ("gaussian_gradient_magnitude", {"sigma": 0.8}),
    ]:
        expected = getattr(scipy.ndimage, name)(pixels, **arguments)
        assert_allclose(getattr(ndi, name)(pixels, **arguments), expected, atol=1e-11)
