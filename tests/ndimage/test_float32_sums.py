"""Sums in float32 stand in for SciPy's in float64, however long they are and whatever they hold."""

import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import halide_c.ndimage as ndi

LIMITS = np.finfo(np.float32)
RANDOM = np.random.default_rng(0)


def mean(*shape):
    return np.full(shape, 1 / np.prod(shape))


def sparse(side):
    return np.tril(mean(side, side))


# Each averages over the first two axes. There are sizes on both sides of each change of method.
MEANS = {
    "paired": ("correlate1d", [(mean(n), 0) for n in (3, 17, 31, 201, 399, 401, 1001)]),
    "unpaired": ("correlate1d", [(mean(n), 0) for n in (4, 30, 100, 198, 200, 1000)]),
    "box": ("correlate", [(mean(n, n, 1),) for n in (3, 5, 31)]),
    "rows": ("correlate", [(mean(n, m),) for n, m in [(9, 9), (16, 16), (29, 3), (2, 30)]]),
    "listed": ("correlate", [(sparse(n)[..., None],) for n in (7, 19, 45)]),
    "gaussian": ("gaussian_filter", [((sigma, sigma, 0),) for sigma in (0.7, 2, 8, 45)]),
    "uniform": ("uniform_filter", [((n, n, 1),) for n in (2, 3, 5, 7, 31, 63, 127, 1000)]),
}


def units_off(kind, levels):
    """Of flat images, whose rounding errors all lean the same way. There is one for each level."""
    (name, calls), worst = MEANS[kind], 0
    flat = np.tile(np.float32(levels), (3, 3, 1))
    named = {"mode": "nearest"} | ({"axes": (0, 1)} if kind == "rows" else {})
    for values in calls:
        actual = getattr(ndi, name)(flat, *values, **named)
        expected = getattr(scipy.ndimage, name)(flat, *values, **named)
        assert np.isfinite(expected).all()
        assert np.isfinite(actual).all()
        worst = max(worst, (abs(actual - expected) / np.spacing(abs(expected) / 2) / 2).max())
    return worst


@pytest.mark.parametrize("kind", MEANS)
def test_errors_do_not_grow_with_the_number_of_weights(kind):
    assert units_off(kind, RANDOM.uniform(1, 2, 500)) <= 10


@pytest.mark.parametrize("kind", MEANS)
def test_the_ends_of_the_range_are_as_accurate(kind):
    ends = [LIMITS.max, LIMITS.min, 3e38, -2e38, 1e-36]
    assert units_off(kind, np.resize(ends, 500)) <= 10


def test_a_mean_of_the_smallest_normal_numbers_is_accurate():
    assert units_off("uniform", LIMITS.tiny * RANDOM.uniform(2, 4, 500)) <= 10


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sobel", []),
        ("laplace", []),
        ("gaussian_filter", [1, 1]),
        ("correlate", [[[0, 1, 0], [1, -4, 1], [0, 1, 0]]]),
        ("correlate", [np.outer([3, 3, 3, -3, -3, -3], np.ones(6))]),
        ("correlate1d", [[5, 5, -9, -0.5]]),
        ("shift", [0.3, None, 1]),
    ],
)
def test_a_result_is_infinite_only_where_scipys_is(name, values):
    image = np.full((20, 30), 3e38, np.float32)
    image[5:9, 5:9], image[12:, 20:], image[2, 25] = -3e38, LIMITS.max, np.inf
    with np.errstate(all="ignore"):
        expected = getattr(scipy.ndimage, name)(image, *values)
    assert_allclose(getattr(ndi, name)(image, *values), expected, 0, 1e-5 * 3e38)


def test_weights_and_a_cval_may_be_more_than_float32_holds():
    image = RANDOM.random((20, 30), np.float32)
    for gain, level in [(1e-50, 1e30), (1e50, 1e-30)]:
        values = (image * np.float32(level), [gain, 2 * gain])
        assert_allclose(ndi.correlate1d(*values), scipy.ndimage.correlate1d(*values), 3e-7)
    values = (image, [0.1, 0.8, 0.1], 0, None, "constant", 1e39)
    assert_allclose(ndi.correlate1d(*values), scipy.ndimage.correlate1d(*values), 3e-7)


@pytest.mark.parametrize("size", [6, 8, 9, 21])
def test_batches_read_no_more_than_their_window(size):
    image, weights = RANDOM.random((40, 30), np.float32), RANDOM.random(size)
    whole = ndi.correlate1d(image, weights, 0)
    assert_allclose(whole, scipy.ndimage.correlate1d(image, weights, 0), 5e-7)
    assert_array_equal(ndi.correlate1d(da.from_array(image, 15), weights, 0).compute(), whole)


@pytest.mark.parametrize("count", [0, 3, 8, 36])
def test_weights_may_be_mostly_zeros(count):
    image, weights = RANDOM.random((20, 30), np.float32), np.zeros((6, 6))
    weights.flat[:count] = 0.1
    assert_allclose(ndi.correlate(image, weights), scipy.ndimage.correlate(image, weights), 5e-7)
