"""halide_c.dask.apply gives the bits of one call on the whole arrays, however they are chunked."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import xarray
from distributed import Client, LocalCluster

import halide_c as hl
from halide_c import _native
from halide_c.dask import apply
from halide_c.testing import assert_same

x, y, c, xi = hl.vars("x y c xi")
BC = hl.BoundaryConditions
GREY = np.random.default_rng(0).random((23, 37), np.float32)
PHOTO = np.random.default_rng(1).integers(0, 256, (23, 37, 3), np.uint8)
PADDINGS = {
    "edge": BC.repeat_edge,
    "wrap": BC.repeat_image,
    "symmetric": BC.mirror_image,
    "reflect": BC.mirror_interior,
    "constant": lambda image: BC.constant_exterior(image, 0),
}


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def grey_kernel(value, **options):
    image, result = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("result")
    result[x, y] = value(image)
    return hl.jit(result.vectorize(x, 8), [image], **options)


def stencil(extend, **options):
    def value(image):
        edge = extend(image)
        return edge[x - 9, y + 1] - edge[x + 2, y - 7] * image[x, y]

    return grey_kernel(value, **options)


def sharpen():
    photo = hl.ImageParam(hl.UInt(8), 3, "photo", layout="hwc")
    amount = hl.Param(hl.Float(32), "amount", 1.0)
    amount.set_range(0, 4)
    edge, (rows, sharp) = BC.mirror_interior(photo), hl.funcs("rows sharp")
    rows[x, y, c] = hl.f32(edge[x - 1, y, c]) + edge[x + 1, y, c]
    sharp[x, y, c] = hl.u8_sat(photo[x, y, c] + amount * (rows[x, y - 1, c] - rows[x, y + 1, c]))
    sharp.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 8).parallel(y, 4)
    rows.compute_at(sharp, y).vectorize(x, 8)
    return hl.jit(sharp, [photo, amount])


def blocks_read(result, index, source):
    """How many of the source's blocks one block of the result depends on."""
    graph = result.__dask_graph__().cull({(result.name, *index)})
    return sum(key[0] == source.name for key in graph if isinstance(key, tuple))


@pytest.mark.parametrize("mode", PADDINGS)
def test_boundary_conditions_see_the_whole_image(mode):
    padded = np.pad(GREY, 9, mode)
    expected = padded[10:-8, :-18] - padded[2:-16, 11:-7] * GREY
    kernel = stencil(PADDINGS[mode])
    assert_same(apply(kernel, da.from_array(GREY, (5, (1, 4, 20, 12)))).compute(), expected)


@pytest.mark.parametrize("autoschedule", [False, True])
@pytest.mark.parametrize("mode", PADDINGS)
def test_a_corner_reads_only_the_blocks_that_it_needs(mode, autoschedule):
    source = da.zeros((1000, 1000), dtype=np.float32, chunks=100)
    result = apply(stencil(PADDINGS[mode], autoschedule=autoschedule), source)
    assert blocks_read(result, (5, 5), source) == 9
    assert blocks_read(result, (0, 0), source) == (9 if mode == "wrap" else 4)


@pytest.mark.parametrize(
    ("extend", "expected"), [(BC.repeat_image, [43, 34]), (BC.repeat_edge, [34, 43])]
)
def test_a_halo_may_be_wider_than_a_chunk_and_than_the_image(extend, expected):
    row, total = hl.ImageParam(hl.Int(32), 1), hl.Func()
    total[x] = hl.sum(extend(row)[x + hl.RDom([(-3, 7)]).x])
    with pytest.warns(RuntimeWarning, match="needed whole"):
        result = apply(hl.jit(total, [row]), da.from_array(np.int32([1, 10]), 1))
    assert_same(result.compute(), expected)


def test_two_wrappings_of_one_image():
    kernel = grey_kernel(lambda i: BC.repeat_image(i)[x - 3, y] + BC.mirror_image(i)[x, y + 30])
    assert_same(apply(kernel, da.from_array(GREY, 10)).compute(), kernel(GREY))


def test_a_wrapped_image_is_read_at_coordinates_from_data():
    p, values = hl.ImageParam(hl.Int(32), 1), np.arange(32, dtype=np.int32) ** 5 - 70
    kernel = hl.jit(hl.lambda_func(x, BC.repeat_image(p)[x + p[x]]), [p])
    with pytest.warns(RuntimeWarning, match="needed whole"):
        result = apply(kernel, da.from_array(values, 10), shape=32, chunks=10).compute()
    assert_same(result, values[(np.arange(32) + values) % 32])


def test_a_wrapped_image_may_be_read_at_a_hash_of_its_data():
    p, values = hl.ImageParam(hl.Int(32), 1), np.arange(32, dtype="i4") * 7 % 11
    hashed = hl.lambda_func(x, BC.repeat_image(p)[hl.i32(hl.u32(x) * 1103515245 + 12345)])
    kernel = hl.jit(hl.lambda_func(x, hashed[x + hl.clamp(p[x], 0, 1)]), [p])
    with pytest.warns(RuntimeWarning, match="needed whole"):
        result = apply(kernel, da.from_array(values, 10), shape=32, chunks=10).compute()
    assert_same(result, values[((np.arange(32) + (values > 0)) * 1103515245 + 12345) % 32])


def test_an_offset_from_an_array_in_memory_moves_each_window():
    p, q = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1)
    kernel, values = hl.jit(hl.lambda_func(x, p[x // 2 + q[0]]), [p, q]), np.arange(32, dtype="i4")
    result = apply(kernel, da.from_array(values, 10), np.int32([7, 0]))
    assert_same(result.compute(), values // 2 + 7)


def test_coordinates_and_extents_are_the_whole_images(hl_target):
    kernel = grey_kernel(lambda i: i[i.right() - x, y] + x * i.height() + y, target=hl_target)
    rows, columns = np.indices(GREY.shape, np.float32)
    expected = GREY[:, ::-1] + columns * 23 + rows
    assert_same(apply(kernel, da.from_array(GREY, 12)).compute(), expected)


@pytest.mark.parametrize(("scale", "shape"), [(0.3, (70, 120)), (2.5, (9, 14))])
def test_resampling(scale, shape):
    sampler = hl.Sampler("clamp_to_edge", "cubic")
    kernel = grey_kernel(lambda i: hl.sample(i, sampler, (x * scale, y * scale)))
    result = apply(kernel, da.from_array(GREY, (12, 10)), shape=shape)
    assert result.numblocks == (2, 4)
    assert_same(result.compute(), kernel(GREY, shape=shape))


def test_a_scheduled_colour_pipeline_with_a_param():
    kernel = sharpen()
    result = apply(kernel, da.from_array(PHOTO, (10, 16, 1)), amount=2.5)
    assert (result.dtype, result.chunks) == (np.uint8, ((10, 10, 3), (16, 16, 5), (3,)))
    assert_same(result.compute(), kernel(PHOTO, amount=2.5))
    before = _native.compilation_count()
    other = apply(kernel, da.from_array(PHOTO, (10, 16, 1)), amount=0.5)
    assert_same(other.compute(), kernel(PHOTO, amount=0.5))
    assert (other.name != result.name, _native.compilation_count()) == (True, before)
    assert_same(apply(kernel, PHOTO, chunks=(12, 20, 2)).compute(), kernel(PHOTO))


def test_constraints_bounds_and_tails_are_about_the_whole():
    image, result = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("result")
    image.dim(0).set_min(0).dim(1).set_stride(image.width())
    result[x, y] = image[x, y] * 2
    result.bound(y, 0, image.height()).vectorize(x, 16, hl.TailStrategy.RoundUp)
    kernel, source = hl.jit(result, [image]), da.from_array(GREY[:, :32], (7, 5))
    doubled = apply(kernel, source)
    assert blocks_read(doubled, (1, 6), source) == 1
    assert_same(doubled.compute(), GREY[:, :32] * 2)


def test_tuples_tables_and_embedded_buffers():
    photo, table = hl.ImageParam(hl.UInt(8), 2), hl.ImageParam(hl.Float(32), 1)
    weights, pair = hl.Buffer(np.int32([2, 3])).translated([-1]), hl.Func()
    pair[x, y] = (table[photo[x, y]], weights[x % 2 - 1] * photo[x, y])
    curve = np.linspace(0, 1, 256, dtype=np.float32)
    first, second = apply(hl.jit(pair, [photo, table]), da.from_array(PHOTO[..., 0], 10), curve)
    assert_same(first.compute(), curve[PHOTO[..., 0]])
    assert_same(second.compute(), np.resize(np.int32([2, 3]), 37) * PHOTO[..., 0])


def test_a_pipeline_that_needs_its_whole_input_says_so():
    kernel = grey_kernel(
        lambda i: i[x, y] - hl.maximum(i[(r := hl.RDom(i)).x, r.y]), autoschedule=True
    )
    with pytest.warns(RuntimeWarning, match="is needed whole for every chunk"):
        result = apply(kernel, da.from_array(GREY, 20))
    assert_same(result.compute(), GREY - GREY.max())


def test_empty_arrays_and_empty_chunks():
    kernel = stencil(BC.repeat_edge)
    assert apply(kernel, da.from_array(GREY[:0], 5)).compute().shape == (0, 37)
    assert_same(apply(kernel, da.from_array(GREY, ((3, 0, 20), 37))).compute(), kernel(GREY))


def test_what_the_whole_call_would_refuse_is_refused_at_once():
    source = da.from_array(GREY, 10)
    with pytest.raises(hl.BoundsError, match=r"\[1, 37\].*\[0, 36\]"):
        apply(grey_kernel(lambda i: i[x + 1, y]), source)
    with pytest.raises(hl.BoundsError, match="float64"):
        apply(stencil(BC.repeat_edge), source.astype(np.float64))
    with pytest.raises(hl.BoundsError, match="compute_chunk_sizes"):
        apply(stencil(BC.repeat_edge), source[source[:, 0] > 0.5])
    with pytest.raises(hl.ParamError, match="amount"):
        apply(sharpen(), PHOTO, amount=5)
    logged = hl.lambda_func(x, x)
    logged.debug_to_file("unwritten.npy")
    with pytest.raises(hl.HalideError, match="debug_to_file would take each for the whole"):
        apply(hl.jit(logged), shape=4)
    with pytest.raises(TypeError, match="store"):
        apply(sharpen(), PHOTO, out=PHOTO)


def test_a_cluster_of_two_processes():
    kernel, local = sharpen(), {"host": "127.0.0.1", "dashboard_address": None}
    assert b"\x7fELF" not in pickle.dumps(kernel)
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as it:
        result = apply(kernel, da.from_array(PHOTO, (6, 10, 3)), amount=3)
        assert_same(it.compute(result).result(), kernel(PHOTO, amount=3))
        assert_same(it.submit(kernel, PHOTO).result(), kernel(PHOTO))


def test_a_data_array_keeps_the_labels_that_still_apply():
    x, y = hl.vars("x y")
    image = hl.ImageParam(hl.Int(64), 2)
    turn = hl.jit(hl.lambda_func(x, y, image[y, x]), [image])
    coordinates = {
        "north": [5, 6, 7],
        "east": [1, 2, 3, 4],
        "day": 9,
        "far": ("east", [0, 0, 1, 1]),
    }
    values = np.arange(12).reshape(3, 4)
    labelled = xarray.DataArray(values, coordinates, ["north", "east"], "depth", {"units": "m"})
    turned = apply(turn, labelled.chunk(2))
    assert isinstance(turned.data, da.Array)
    xarray.testing.assert_identical(turned, labelled.T)
    cropped = labelled.T[:2].drop_vars(["east", "far"])
    xarray.testing.assert_identical(apply(turn, labelled, shape=(2, 3)), cropped)
    assert apply(turn, labelled.rename(None)).name is None
