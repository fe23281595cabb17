"""Long windows, whose method depends on their size, their axis and the number of lines."""

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import halide_c.ndimage as ndi

# A random walk has a new extreme in most windows, where noise would have the same one in all.
WALKS = np.random.default_rng(0).integers(-3, 4, (40, 600)).cumsum(1)
LAYOUTS = {
    "along rows": (WALKS, 1),
    "across rows": (WALKS.T.copy(), 0),
    "with channels": (WALKS.reshape(20, 2, -1).transpose(0, 2, 1).copy(), 1),
    "one line": (WALKS[0], 0),
}
SIZES = (300, 301, 599, 700)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "dtype", "mode"),
    [
        ("uniform_filter1d", "i2", "reflect"),
        ("minimum_filter1d", "u4", "wrap"),
        ("maximum_filter1d", "f4", "nearest"),
    ],
)
def test_they_give_scipys_results(name, dtype, mode, layout):
    values, axis = LAYOUTS[layout]
    values = values.astype(dtype)
    for size in SIZES:
        for origin in (0, -(size // 2), (size - 1) // 2):
            named = {"size": size, "axis": axis, "mode": mode, "origin": origin}
            expected = getattr(scipy.ndimage, name)(values, **named)
            assert_array_equal(getattr(ndi, name)(values, **named), expected, strict=True)


@pytest.mark.parametrize("size", [7, 8, 64, 65, 129, 255, 256, 1024])
def test_at_each_change_of_method(size):
    values = WALKS.reshape(150, 160).astype(np.uint8)
    for name in ("uniform_filter", "minimum_filter"):
        named = {"size": size, "mode": "constant", "cval": 200, "origin": 3}
        expected = getattr(scipy.ndimage, name)(values, **named)
        assert_array_equal(getattr(ndi, name)(values, **named), expected)


@pytest.mark.parametrize("layout", ["along rows", "across rows"])
def test_a_maximum_may_be_minus_infinity(layout):
    values, axis = LAYOUTS[layout]
    nothing = np.full(values.shape, -np.inf, np.float32)
    assert_array_equal(ndi.maximum_filter1d(nothing, 300, axis, mode="nearest"), nothing)


@pytest.mark.parametrize("layout", ["along rows", "across rows", "one line"])
def test_a_long_mean_of_float32_is_accurate_beside_a_nan_or_a_spike(layout):
    values, axis = LAYOUTS[layout]
    for outlier in (np.nan, 1e30):
        flat = np.full(values.shape, 1.1, np.float32)
        np.moveaxis(flat, axis, 0)[300] = outlier
        expected = np.full(values.shape, 1.1, np.float32)
        np.moveaxis(expected, axis, 0)[50:551] = outlier / 501
        assert_allclose(ndi.uniform_filter1d(flat, 501, axis), expected, 4e-7)
