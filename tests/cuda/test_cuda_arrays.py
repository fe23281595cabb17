"""Kernels on the CUDA arrays of PyTorch, CuPy and JAX."""

import ctypes
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from array_libraries import CuPyArray, JaxArray, driver
from cuda_samples import corner_sums, noise, scaling, two_passes, x, xi, y
from numpy.testing import assert_allclose, assert_array_equal

import halide_c as hl
from halide_c._run.libraries import cuda_library

PIXELS = noise((37, 64))


def moved_bytes():
    usage = hl.current_device("host-cuda").usage()
    return usage.uploaded + usage.downloaded


def test_a_kernel_with_no_target_runs_where_its_arrays_are(library):
    kernel, given, before = scaling(), library.put(PIXELS), moved_bytes()
    result = kernel(kernel(given, gain=3))
    assert type(result) is type(given)
    assert_array_equal(library.get(result), 6 * PIXELS)
    assert moved_bytes() == before
    assert_array_equal(kernel(PIXELS), 2 * PIXELS)
    assert "gpu_" in kernel.source("schedule", given)


def test_a_schedule_for_the_cpu_is_set_aside(library):
    image = hl.ImageParam(hl.Float(32), 2)
    kernel = hl.jit(hl.lambda_func(x, y, image[x, y] + 1).vectorize(x, 8).parallel(y), [image])
    assert_array_equal(library.get(kernel(library.put(PIXELS))), PIXELS + 1)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float16"])
def test_each_type_goes_in_and_comes_out(library, dtype):
    pixels = noise((5, 33), dtype)
    result = library.get(scaling(hl.Buffer(pixels).type())(library.put(pixels)))
    assert_array_equal(result, pixels * 2, strict=True)


def test_shapes_layouts_tuples_and_scalars_are_as_on_the_host(library):
    image, r, c = hl.ImageParam(hl.Float(32), 3, layout="hwc"), hl.RDom([(0, 4)]), hl.Var("c")
    pair, total = hl.funcs("pair total")
    pair[x, y, c] = image[x, y, c] > 50, hl.i32(image[x + 1, y, c])
    total[()] = hl.sum(image[r.x, 0, 0])
    kernel, pixels = hl.jit([pair, total], [image]), noise((6, 9, 3))
    shapes = [(5, 8, 3), (5, 8, 3), ()]
    results = kernel(library.put(pixels), shape=shapes)
    for ours, theirs in zip(results, kernel(pixels, shape=shapes), strict=True):
        assert_array_equal(library.get(ours), theirs, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[:, 1:],
        lambda a: a[:, 1:33],
        lambda a: a[::2, 3::3],
        lambda a: a[:0],
    ],
)
def test_a_view_is_read_and_written_in_place(mutable, view):
    kernel, source, canvas = scaling(), mutable.put(PIXELS), mutable.put(-PIXELS)
    kernel(source[:, :32], out=mutable.put(PIXELS)[:, :32])  # The same strides, but aligned.
    before, expected, out = moved_bytes(), -PIXELS, view(canvas)
    assert kernel(view(source), out=out) is out
    view(expected)[...] = 2 * view(PIXELS)
    assert_array_equal(mutable.get(canvas), expected)
    assert moved_bytes() == before


def test_strides_may_be_negative(named):
    cupy = named("cupy")
    result = two_passes()(cupy.put(PIXELS)[::-1, ::-1])
    assert_array_equal(cupy.get(result), corner_sums(PIXELS[::-1, ::-1]))


def test_the_output_may_be_the_input(mutable):
    array, before = mutable.put(PIXELS), moved_bytes()
    two_passes()(array, out=array)
    assert_array_equal(mutable.get(array), corner_sums(PIXELS))
    assert moved_bytes() == before


def test_a_jax_array_takes_no_results(named):
    jax = named("jax")
    with pytest.raises(hl.BoundsError, match="immutable"):
        scaling()(jax.put(PIXELS), out=jax.put(PIXELS))


def test_work_follows_what_is_on_the_current_stream(mutable):
    kernel = two_passes()
    for _ in range(3):
        with mutable.new_stream():
            result = mutable.get(kernel(kernel(mutable.put(PIXELS))))
        assert_array_equal(result, corner_sums(corner_sums(PIXELS)))


def adding(**options):
    a, b = hl.ImageParam(hl.Float(32), 2, "a"), hl.ImageParam(hl.Float(32), 2, "b")
    return hl.jit(hl.lambda_func(x, y, a[x, y] + b[x, y]), [a, b], **options)


@pytest.mark.parametrize(("first", "second"), [("cupy", "jax"), ("jax", "cupy"), ("torch", "cupy")])
def test_libraries_may_be_mixed_and_the_first_gives_the_result(named, first, second):
    first, second = named(first), named(second)
    with (second if first.name == "jax" else first).new_stream():
        result = adding()(first.put(PIXELS), second.put(3 * PIXELS))
        assert_array_equal(first.get(result), 4 * PIXELS)


def test_a_resident_buffer_may_be_among_them(mutable):
    resident = scaling(target="host-cuda")(hl.to_device(noise((300, 300)), target="host-cuda"))
    with mutable.new_stream():
        result = mutable.get(adding()(mutable.put(noise((300, 300))), resident))
    assert_array_equal(result, 3 * noise((300, 300)))


def test_a_small_host_array_goes_along_but_a_large_one_is_refused(library):
    assert_array_equal(library.get(adding()(PIXELS, library.put(PIXELS))), 2 * PIXELS)
    large = noise((300, 300))
    with pytest.raises(hl.DeviceError, match=r"Input b .* on the host"):
        adding()(library.put(large), large)
    with pytest.raises(hl.DeviceError, match=r"Output .* on the host"):
        scaling()(library.put(PIXELS), out=PIXELS.copy())


def test_a_pinned_host_array_may_change_once_the_call_returns(named, stand_in):
    cupy, address = named("cupy"), ctypes.POINTER(ctypes.c_float)()
    driver("MemHostAlloc", ctypes.byref(address), PIXELS.nbytes, 0)
    pinned = np.ctypeslib.as_array(address, PIXELS.shape)
    pinned[...] = PIXELS
    kernel = adding()  # Dropping it would wait for its work.
    result = kernel(cupy.put(PIXELS), pinned)
    pinned[...] = 0
    assert_array_equal(cupy.get(result), 2 * PIXELS)


def test_a_broadcast_array_is_read_in_place(named, stand_in):
    cupy = named("cupy")
    row = cupy.put(PIXELS[0])
    rows = CuPyArray(row.memory, np.lib.stride_tricks.as_strided(row.view, (5, 64), (0, 4)), 0)
    assert_array_equal(cupy.get(two_passes()(rows)), corner_sums(np.tile(PIXELS[0], (5, 1))))


def test_an_array_with_no_memory_is_not_given_to_the_device(named, stand_in):
    cupy = named("cupy")
    given = cupy.put(PIXELS)
    hollow = CuPyArray(SimpleNamespace(address=0, ctypes=given.memory.ctypes), given.view, 0)
    hollow.get = given.get
    with pytest.warns(RuntimeWarning, match="copies its CUDA arrays"):
        assert_array_equal(cupy.get(scaling()(hollow)), 2 * PIXELS)


def test_a_sharded_array_is_taken_as_a_host_array(named, stand_in):
    def sharded():
        raise BufferError("It has no one device.")

    given = named("jax").put(PIXELS)
    given.__dlpack_device__ = sharded
    assert cuda_library(given) is None


def test_a_result_is_not_narrowed_by_its_library(named, stand_in, monkeypatch):
    given, wide = named("jax").put(PIXELS), PIXELS.astype(np.float64)
    monkeypatch.setattr(JaxArray, "asarray", lambda values, device: given)
    with pytest.raises(hl.DeviceError, match="made float32 of float64"):
        cuda_library(given).from_host(given, wide)


def test_arrays_on_two_devices_are_refused(named, stand_in):
    named("cupy")
    with pytest.raises(hl.DeviceError, match=r"Input b .* device 1, .* device 0"):
        adding()(CuPyArray.asarray(PIXELS), CuPyArray.asarray(PIXELS, device=1))


def test_a_kernel_for_another_target_is_refused(library):
    with pytest.raises(hl.DeviceError, match='the target "host", but was given a CUDA array'):
        scaling(target="host")(library.put(PIXELS))


def test_a_bad_array_is_explained_as_on_the_host(library):
    with pytest.raises(hl.BoundsError, match="type float32, but was given an array of int32"):
        scaling()(library.put(noise((3, 3), np.int32)))
    with pytest.raises(hl.BoundsError, match="is read over"):
        scaling()(library.put(PIXELS), shape=(99, 99))


@pytest.mark.parametrize("reason", ["stage", "extern", "bound"])
def test_a_pipeline_that_needs_the_host_gets_copies_and_says_so(library, reason):
    image, result = hl.ImageParam(hl.Int(32), 1, "image"), hl.Func("result")
    if reason == "extern":
        result.define_extern(lambda a, out: np.copyto(out, a), [image], hl.Int(32), [x])
    else:
        result[x] = image[x + image[0]] if reason == "bound" else image[x]
    kernel = hl.jit(result, [image], target="host-cuda", autoschedule=reason != "stage")
    with pytest.warns(RuntimeWarning, match="to the host and back"):
        actual = kernel(library.put(np.arange(9, dtype=np.int32)), shape=(9,))
    assert_array_equal(library.get(actual), np.arange(9))


def test_a_texture_is_made_from_a_tensor(library):
    image, sampler = (
        hl.ImageParam(hl.Float(32), 2),
        hl.Sampler("clamp_to_edge", "linear", hardware=True),
    )
    between = hl.lambda_func(x, y, hl.sample(image, sampler, [x + 1.0, y + 0.5]))
    kernel = hl.jit(between.gpu_tile(x, xi, 16), [image], target="host-cuda")
    for pixels in (PIXELS, -PIXELS):
        result = library.get(kernel(library.put(pixels.T.copy()).T, shape=(37, 63)))
        assert_allclose(result, (pixels[:, 1:] + pixels[:, :-1]) / 2)


def test_an_array_with_no_stream_is_held_until_the_work_is_done_and_no_longer(named, stand_in):
    jax = named("jax")
    given = jax.put(PIXELS)
    memory, result = weakref.ref(given.memory), two_passes()(given)
    del given
    assert_array_equal(jax.get(result), corner_sums(PIXELS))
    for _ in range(500):
        time.sleep(0.01 * (memory() is not None))
    assert memory() is None


def test_tuning_and_profiling_take_them(library):
    given = library.put(PIXELS)
    assert_array_equal(library.get(scaling().tune(given, seconds=0.1)(given)), 2 * PIXELS)
    assert [*two_passes().profile(given)] == ["rows", "result"]


def test_a_call_can_be_captured_in_a_graph(torch):
    kernel, given, graph = (
        two_passes(),
        torch.zeros(PIXELS.shape, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    kernel(given)
    with torch.cuda.graph(graph):
        result = kernel(given)
    for pixels in (PIXELS, -PIXELS):
        given.copy_(torch.tensor(pixels))
        graph.replay()
        assert_array_equal(result.numpy(force=True), corner_sums(pixels))


def test_autograd_is_not_bypassed_in_silence(torch):
    weights = torch.ones(3, 3, device="cuda", requires_grad=True)
    with pytest.raises(hl.BoundsError, match="requires a gradient"):
        scaling()(weights)
    saved = torch.ones(3, 3, device="cuda")
    loss = (weights * saved).sum()
    scaling()(weights.detach(), out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_bfloat16_tensors_work(torch):
    given = torch.tensor(PIXELS, device="cuda").bfloat16()
    assert torch.equal(scaling(hl.BFloat(16))(given), given * 2)
