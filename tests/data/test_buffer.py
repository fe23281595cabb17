"""Buffers: their coordinates, and the memory that they share with NumPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

ARRAY = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
X, Y, C = (1, 4, 1), (2, 3, 4), (3, 2, 12)


@pytest.fixture
def buffer():
    result = hl.Buffer(ARRAY.copy(), "picture")
    result.set_min([1, 2, 3])
    return result


def shape_of(buffer):
    dimensions = map(buffer.dim, range(buffer.dimensions()))
    return [(each.min(), each.extent(), each.stride()) for each in dimensions]


def test_it_shares_an_array_both_ways_with_the_axes_reversed():
    array = ARRAY.copy()
    buffer = hl.Buffer(array)
    buffer[3, 1, 0] = 99
    assert array[0, 1, 3] == 99
    assert np.shares_memory(np.asarray(buffer), array)
    assert_array_equal(buffer, array)
    assert_array_equal(hl.Buffer(array, reverse_axes=False), array.T)
    assert memoryview(buffer).shape == (2, 3, 4)


def test_a_layout_is_given_back():
    buffer = hl.Buffer(ARRAY, layout="hwc")
    assert (buffer.width(), buffer.height(), buffer.channels()) == (3, 2, 4)
    assert buffer[2, 1, 3] == ARRAY[1, 2, 3]
    assert_array_equal(buffer, ARRAY)
    assert_array_equal(buffer.copy(), ARRAY)
    assert_array_equal(buffer.sliced(2, 1), ARRAY[..., 1])
    assert_array_equal(buffer.sliced(0, 1), ARRAY[:, 1])
    assert np.asarray(hl.Buffer(hl.UInt(8), [3, 2, 4], layout="hwc")).strides == ARRAY.strides


@pytest.mark.parametrize("layout", ["chw", (0, 1), (0, 1, 1), (0, 1, 3), (0, 1, -1), (0,) * 300])
def test_a_bad_layout_is_refused(layout):
    with pytest.raises(ValueError, match="layout"):
        hl.Buffer(ARRAY, layout=layout)


def test_it_describes_itself(buffer):
    assert shape_of(buffer) == [X, Y, C]
    assert (buffer.left(), buffer.right(), buffer.top(), buffer.bottom()) == (1, 4, 2, 4)
    assert (buffer.type(), buffer.name(), buffer.number_of_elements()) == (
        hl.UInt(8),
        "picture",
        24,
    )
    assert buffer.cropped(0, 1, 2).size_in_bytes() == 22
    assert buffer.contains([4, 2]) and not buffer.contains([5])
    assert buffer.copy_to_host() == 0


@pytest.mark.parametrize(
    ("change", "twin", "args", "shape", "values"),
    [
        ("crop", "cropped", (1, 3, 2), [X, (3, 2, 4), C], ARRAY[:, 1:]),
        ("crop", "cropped", ([(2, 1)],), [(2, 1, 1), Y, C], ARRAY[..., 1:2]),
        ("slice", "sliced", (1,), [X, C], ARRAY[:, 0]),
        ("slice", "sliced", (1, 4), [X, C], ARRAY[:, 2]),
        ("embed", "embedded", (1, 5), [X, (5, 1, 24), Y, C], ARRAY[:, :, None]),
        ("translate", "translated", (2, -4), [X, Y, (-1, 2, 12)], ARRAY),
        ("translate", "translated", ([1, 1],), [(2, 4, 1), (3, 3, 4), C], ARRAY),
        ("transpose", "transposed", (0, 1), [Y, X, C], ARRAY.swapaxes(1, 2)),
        ("transpose", "transposed", ([1, 2, 0],), [C, X, Y], ARRAY.transpose(1, 2, 0)),
    ],
)
def test_each_change_has_a_twin_that_leaves_it_alone(buffer, change, twin, args, shape, values):
    other = getattr(buffer, twin)(*args)
    assert shape_of(buffer) == [X, Y, C]
    getattr(buffer, change)(*args)
    assert shape_of(buffer) == shape_of(other) == shape
    assert np.shares_memory(other, buffer)
    assert_array_equal(other, values)


def test_new_buffers_have_the_storage_order_asked_for(buffer):
    assert shape_of(hl.Buffer(hl.Int(16), [2, 3, 4])) == [(0, 2, 1), (0, 3, 2), (0, 4, 6)]
    interleaved = hl.Buffer.make_interleaved(hl.UInt(8), 5, 4, 3)
    assert shape_of(interleaved) == [(0, 5, 3), (0, 4, 15), (0, 3, 1)]
    copy = buffer.cropped(0, 1, 2).reverse_axes().copy()
    assert shape_of(copy) == [(3, 2, 6), (2, 3, 2), (1, 2, 1)]
    scalar = hl.Buffer.make_scalar(hl.Float(64))
    scalar[()] = 0.1
    assert scalar[()] == 0.1


def test_fill_compare_and_visit(buffer):
    buffer.cropped(0, 2, 1).fill(200)
    assert buffer.sliced(0, 2).all_equal(200) and not buffer.all_equal(200)
    visited = []
    buffer.sliced(0).for_each_element(visited.append)
    assert visited == [[y, c] for c in (3, 4) for y in (2, 3, 4)]


def test_copy_from_copies_what_both_have(buffer):
    buffer.copy_from(np.full((4, 3, 3), 77, np.uint8))
    expected = ARRAY.copy()
    expected[0, 0, :2] = 77
    assert_array_equal(buffer, expected)


def test_an_exported_array_outlives_the_memory_being_dropped(buffer):
    array = np.asarray(buffer)
    buffer.deallocate()
    assert not buffer.defined()
    buffer.allocate()
    buffer.fill(0)
    assert shape_of(buffer) == [X, Y, C]
    assert_array_equal(array, ARRAY)


def test_it_pickles(buffer):
    copy = pickle.loads(pickle.dumps(buffer))
    assert (copy.name(), copy[4, 4, 4]) == ("picture", 23)
    assert_array_equal(copy, ARRAY)


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda b: b[0, 2, 3], IndexError),
        (lambda b: b[5, 2, 3], IndexError),
        (lambda b: b[1, 2], ValueError),
        (lambda b: b.dim(3), IndexError),
        (lambda b: b.fill(256), RuntimeError),
        (lambda b: b.fill(1.5), RuntimeError),
        (lambda b: b.crop(0, 0, 2), hl.BoundsError),
        (lambda b: b.slice(0, 5), hl.BoundsError),
        (lambda b: b.set_min([2**31 - 2]), hl.BoundsError),
        (lambda b: b.set_min([0] * 4), ValueError),
        (lambda b: b.transpose([0, 0, 1]), ValueError),
        (lambda b: b.copy_from(np.zeros((2, 2, 2))), hl.BoundsError),
        (lambda b: hl.Buffer().width(), hl.HalideError),
        (lambda b: hl.Buffer([1, 2]), TypeError),
        (lambda b: hl.Buffer(np.zeros(2, complex)), ValueError),
        (lambda b: hl.Buffer(hl.UInt(8), [-1]), hl.BoundsError),
        (lambda b: hl.Buffer(hl.UInt(8), [1] * 17), hl.BoundsError),
        (lambda b: hl.Buffer(hl.UInt(8), [2**31 - 1] * 3), MemoryError),
    ],
)
def test_misuse_is_refused_and_changes_nothing(buffer, misuse, error):
    with pytest.raises(error):
        misuse(buffer)
    assert shape_of(buffer) == [X, Y, C]
    assert_array_equal(buffer, ARRAY)
