"""Any ndarray goes in and out: every stride, dtype and size."""

import gc
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.testing import assert_array_equal

import halide_c as hl

x, y, c = hl.vars("x y c")

TYPES = [hl.Bool(), *(kind(bits) for kind in (hl.Int, hl.UInt) for bits in (8, 16, 32, 64))]
TYPES += [hl.Float(16), hl.Float(32), hl.Float(64)]

# Each makes a (6, 11) view of a (24, 64) array.
VIEWS = {
    "cropped": lambda a: a[2:8, 3:14],
    "every other": lambda a: a[:12:2, :22:2],
    "every fifth": lambda a: a[:6, :55:5],
    "reversed": lambda a: a[5::-1, 10::-1],
    "reversed with gaps": lambda a: a[5::-1, 30::-3],
    "transposed": lambda a: a[:11, :6].T,
}


def numbered(*shape, dtype=np.int32):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


def unaligned(array):
    result = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    result[...] = array
    assert not result.flags.aligned
    return result


def packed_field(array):
    records = np.zeros(array.shape, [("tag", np.uint8), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def make_scaler():
    image = hl.ImageParam(hl.Int(32), 2, "image")
    scaled = hl.Func("scaled")
    scaled[x, y] = image[x, y] * 3 + x
    scaled.vectorize(x, 8)
    return hl.jit(scaled, [image])


@pytest.fixture
def scale():
    return make_scaler()


def scaled(array):
    return array * 3 + np.arange(array.shape[1], dtype=np.int32)


@pytest.mark.parametrize("element", TYPES, ids=str)
def test_every_dtype_passes_through(element):
    image = hl.ImageParam(element, 1)
    flipped = hl.Func()
    flipped[x] = image[image.width() - 1 - x]
    array = np.array([1, 0, 0, 100, 7]).astype(str(element))
    result = hl.jit(flipped, [image])(array)
    assert result.dtype == array.dtype
    assert_array_equal(result, array[::-1])


@pytest.mark.parametrize("code", "lLqQ")
def test_both_spellings_of_64_bits_are_taken(code):
    image = hl.ImageParam(hl.Int(64) if code.islower() else hl.UInt(64), 1)
    assert_array_equal(hl.jit(hl.lambda_func(x, image[x] + 1), [image])(np.ones(2, code)), [2, 2])


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_inputs_have_any_strides(scale, view):
    array = view(numbered(24, 64))
    assert_array_equal(scale(array), scaled(array))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_outputs_have_any_strides_and_their_gaps_are_untouched(scale, view):
    array, whole, expected = numbered(6, 11), numbered(24, 64), numbered(24, 64)
    view(expected)[...] = scaled(array)
    scale(array, out=view(whole))
    assert_array_equal(whole, expected)


def test_inputs_may_be_read_only_broadcast_or_overlap_themselves(scale):
    row = np.arange(20, dtype=np.int32)
    for array in (
        np.broadcast_to(row, (5, 20)),
        np.broadcast_to(row[:, None], (20, 9)),
        sliding_window_view(row, 9),
    ):
        assert_array_equal(scale(array), scaled(array))


def test_many_kinds_of_stride_make_a_bounded_number_of_variants(monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", "off")
    a, b = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1)
    add = hl.jit(hl.lambda_func(x, a[x] + b[x]), [a, b])
    views = [numbered(60)[::step][:9] for step in (-1, 1, 2, 3, 4, 5)]
    before = hl._native.compilation_count()
    for first in views:
        for second in views:
            assert_array_equal(add(first, second), first + second)
    assert hl._native.compilation_count() - before <= 18


@pytest.mark.parametrize("awkward", [swapped, unaligned, packed_field])
def test_awkward_arrays_work_through_a_copy(scale, awkward):
    array = numbered(6, 11)
    assert_array_equal(scale(awkward(array)), scaled(array))
    out = awkward(np.zeros_like(array))
    assert scale(array, out=out) is out
    assert_array_equal(out, scaled(array))


def test_an_input_that_overlaps_the_output_acts_as_a_separate_array():
    image = hl.ImageParam(hl.Int(32), 2)
    transpose = hl.jit(hl.lambda_func(x, y, image[y, x]), [image])
    array = numbered(9, 9)
    transpose(array, out=array)
    assert_array_equal(array, numbered(9, 9).T)
    array = numbered(9, 9)
    transpose(array[:8, :8], out=array[:0:-1, 1:])
    assert_array_equal(array[:0:-1, 1:], numbered(9, 9)[:8, :8].T)


def test_parts_of_one_array_are_told_apart_only_if_they_share_nothing():
    image, random = hl.ImageParam(hl.Int(32), 2), np.random.default_rng(0)
    flip = hl.jit(hl.lambda_func(x, y, image[2 - x, 1 - y]), [image], autoschedule=False)
    for _ in range(500):
        array, views = numbered(5, 9), []
        for down, across in random.choice([1, 2, -1, -2], (2, 2)):
            views.append(
                array[::down, ::across][random.integers(2) :, random.integers(3) :][:2, :3]
            )
        expected = views[0][::-1, ::-1].copy()
        assert_array_equal(flip(views[0], out=views[1]), expected)


def test_overlap_is_noticed_even_when_the_shapes_have_been_seen():
    image = hl.ImageParam(hl.Int(32), 1)
    flip = hl.jit(hl.lambda_func(x, image[9 - x]), [image])
    array = numbered(10)
    flip(array, out=np.empty_like(array))
    assert_array_equal(flip(array, out=array), numbered(10)[::-1])


def test_a_copy_keeps_the_strides_that_a_constraint_asks_for():
    image = hl.ImageParam(hl.Int(32), 2)
    image.dim(1).set_stride(16)
    array = numbered(4, 16)[:, :4]
    expected = array.T.copy()
    hl.jit(hl.lambda_func(x, y, image[y, x]), [image])(array, out=array)
    assert_array_equal(array, expected)


def test_outputs_may_interleave_but_not_overlap():
    pair = hl.Func("pair")
    pair[x] = (x, -x)
    kernel, both = hl.jit(pair), np.zeros((5, 2), np.int32)
    kernel(out=(both[:, 0], both[:, 1]))
    assert_array_equal(both, np.arange(5)[:, None] * [1, -1])
    with pytest.raises(hl.BoundsError, match="overlap"):
        kernel(out=(both[:4, 0], both[1:, 0]))


def test_an_output_is_refused_exactly_when_it_overlaps_itself(scale):
    array = numbered(3, 4)
    for row, column in np.ndindex(6, 4):
        out = as_strided(np.zeros(64, np.int32), (3, 4), (4 * row, 4 * column))
        if len({row * i + column * j for i, j in np.ndindex(3, 4)}) == 12:
            assert_array_equal(scale(array, out=out), scaled(array))
        else:
            with pytest.raises(hl.BoundsError, match="overlap"):
                scale(array, out=out)


def test_a_read_only_output_is_refused(scale):
    out = np.zeros((2, 2), np.int32)
    out.flags.writeable = False
    with pytest.raises(hl.BoundsError, match=r"scaled.*read-only"):
        scale(numbered(2, 2), out=out)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.zeros((2, 2)), r"image.*test_arrays.py:\d+.*int32.*float64.*astype\(np.int32\)"),
        (np.zeros((2, 2), complex), "complex128"),
        (np.zeros((2, 2), "U0"), "str"),
        (np.zeros((2, 2), object), "object"),
        (np.zeros(4, np.int32), r"2 dimensions.*\(4,\)"),
        (np.zeros((1,) * 20, np.int32), "2 dimensions"),
        ([[1, 2]], "an array of int64"),
        ({1: 2}, "not dict"),
        (hl.Buffer(), "undefined"),
    ],
)
def test_a_wrong_input_is_refused_with_the_reason(scale, value, words):
    with pytest.raises(hl.BoundsError, match=words):
        scale(value)
    with pytest.raises(hl.BoundsError, match=words):
        scale(value, out=numbered(2, 2))


def test_host_alignment_is_checked_on_every_call():
    image = hl.ImageParam(hl.UInt(8), 1, "image")
    image.set_host_alignment(64)
    kernel = hl.jit(hl.lambda_func(x, image[x]), [image])
    array = np.asarray(hl.Buffer(hl.UInt(8), [100]))
    array[...] = 7
    assert_array_equal(kernel(array[64:70]), [7] * 6)
    with pytest.raises(hl.BoundsError, match="64 bytes"):
        kernel(array[1:7])


def test_memory_maps_are_read_and_written_in_place(scale, tmp_path):
    array = numbered(6, 11)
    array.tofile(tmp_path / "in")
    source = np.memmap(tmp_path / "in", np.int32, "r", shape=(6, 11))
    scale(source, out=np.memmap(tmp_path / "out", np.int32, "w+", shape=(6, 11)))
    assert_array_equal(np.fromfile(tmp_path / "out", np.int32), scaled(array).ravel())


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (1, 1), (1, 9), (9, 1), (3, 33)])
def test_any_size_works_with_a_vector_loop(scale, shape):
    array = numbered(*shape)
    assert_array_equal(scale(array), scaled(array))
    assert scale(swapped(array)).shape == shape


def test_an_empty_input_is_too_small_for_an_output_that_is_not(scale):
    with pytest.raises(hl.BoundsError, match="image"):
        scale(numbered(0, 3), shape=(2, 3))


@pytest.mark.parametrize("prepare", [np.asarray, swapped])
def test_a_broadcast_input_may_have_more_than_2_to_the_32_elements(scale, prepare):
    huge = np.broadcast_to(prepare(numbered(2**12)), (2**30, 2**12))
    assert_array_equal(scale(huge, shape=(3, 20)), scaled(huge[:3, :20]))


def test_offsets_may_pass_2_to_the_32(tmp_path):
    sparse = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(9, 2**30))
    sparse[:, 5] = np.arange(9)
    image = hl.ImageParam(hl.UInt(8), 2)
    column = hl.Func()
    column[x] = image[5, x] + 1
    column.vectorize(x, 4)
    kernel = hl.jit(column, [image])
    assert_array_equal(kernel(sparse, shape=9), np.arange(1, 10))
    kernel(np.full((9, 6), 41, np.uint8), out=sparse[:, 7])
    assert_array_equal(sparse[:, 7], [42] * 9)


def test_an_axis_of_2_to_the_31_is_refused(scale):
    with pytest.raises(hl.BoundsError, match=r"2\*\*31"):
        scale(np.broadcast_to(np.int32(0), (1, 2**31)), shape=(1, 1))


@pytest.mark.parametrize("layout", ["hwc", (1, 0, 2), (0, 1, 2), (2, 0, 1), None])
@pytest.mark.parametrize("channels", [1, 3, 4, 5])
def test_a_layout_says_which_axis_each_dimension_is(layout, channels):
    image = hl.ImageParam(hl.Int(32), 3, layout=layout)
    tagged = hl.Func()
    tagged[x, y, c] = image[x, y, c] + 1000 * x + 10_000 * y + 100_000 * c
    tagged.vectorize(x, 4)
    array = numbered(6, 7, channels)
    axes = {"hwc": (1, 0, 2), None: (2, 1, 0)}.get(layout, layout)
    along = np.indices(array.shape)[list(axes)]
    expected = array + 1000 * along[0] + 10_000 * along[1] + 100_000 * along[2]
    kernel = hl.jit(tagged, [image])
    assert_array_equal(kernel(array), expected)
    assert_array_equal(kernel(array, shape=array.shape), expected)
    assert_array_equal(kernel(array, out=np.empty_like(array)), expected)
    assert_array_equal(kernel(array[..., ::-1].copy()[..., ::-1]), expected)


def test_an_array_lives_as_long_as_what_refers_to_it_and_no_longer():
    array = numbered(4)
    watcher = weakref.ref(array)
    image = hl.ImageParam(hl.Int(32), 1)
    image.set(array)
    doubled = hl.lambda_func(x, image[x] * 2)
    kernel = hl.jit(doubled, [image])
    kernel(array, out=array[:])
    del array
    gc.collect()
    assert_array_equal(doubled.realize([4]), [0, 4, 8, 12])
    image.reset()
    assert watcher() is None
