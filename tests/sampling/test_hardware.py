"""Hardware samplers follow the formulas, within their precision, on a device and simulated."""

import contextlib
import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sampling_model import (
    OPENCL_MODES,
    SIZES_ON_A_DEVICE,
    SLOW_DEVICE,
    coordinates,
    expected,
    f32,
    lookup,
    place,
    sample_in_every_mode,
)

import halide_c as hl
from halide_c import _native
from halide_c.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond its edge")
x, y, c, xi, yi = hl.vars("x y c xi yi")
DEVICES = ["host-opencl", "host-cuda", "host-simulator"]
LINEAR, NEAREST = hl.Sampler(hardware=True), hl.Sampler(filtering="nearest", hardware=True)
RANDOM = np.random.default_rng(0)


def precision(target, rank=2):
    """For values from 0 to 1. A GPU's weights have eight bits."""
    is_gpu = target in DEVICES[:2] and hl.current_device(target).kind == "gpu"
    return rank / 128 if is_gpu else 1e-5


def off_the_seams(points, sizes, normalized):
    """Hardware may take either texel where two meet."""
    scale = f32(sizes)[:, None] if normalized else 1
    with np.errstate(all="ignore"):
        is_near = abs(points * scale - np.rint(points * scale)) < 0.01
        return f32(np.where(is_near & (abs(points) < 99), points + 0.3 / scale, points))


@pytest.mark.parametrize("target", DEVICES)
@pytest.mark.parametrize("sizes", SIZES_ON_A_DEVICE)
def test_the_sixteen_combinations(target, sizes):
    image = RANDOM.random(sizes[::-1], f32)
    samplers = [hl.Sampler(*modes, hardware=True) for modes in OPENCL_MODES]
    points = np.array([coordinates(RANDOM, sizes, each.normalized) for each in samplers])
    for coords, sampler in zip(points, samplers, strict=True):
        if sampler.filtering == "nearest":
            if sampler.normalized:  # Every wild coordinate comes to a seam.
                coords[...] = coordinates(RANDOM, sizes, True, wild=False)
            coords[...] = off_the_seams(coords, sizes, sampler.normalized)
    results, source = sample_in_every_mode(samplers, image, points, target)
    assert source.count(f"read_only image{len(sizes)}d_t") == 16
    for result, sampler, coords in zip(results, samplers, points, strict=True):
        wanted, error = expected(image, sampler, coords), precision(target, len(sizes))
        np.testing.assert_allclose(result, wanted, atol=error, err_msg=repr(sampler))


@pytest.mark.parametrize("target", DEVICES)
def test_three_channels_come_back_unchanged(target):
    pixels = RANDOM.integers(0, 256, (2, 3, 3), np.uint8)
    image, f = hl.ImageParam(hl.UInt(8), 3, layout="hwc"), hl.Func()
    f[x, y, c] = hl.sample(image, NEAREST, (x + 0.5, y + 0.5), c)
    f.bound(c, 0, 3).reorder(c, x, y).unroll(c).gpu_tile(x, y, xi, yi, 1, 1)
    kernel = hl.jit(f, [image], target=target)
    assert_same(kernel(pixels), pixels)
    assert kernel.source("opencl").count("read_imageui(") == 1


@pytest.mark.parametrize("target", [SLOW_DEVICE, "host-simulator"])
@pytest.mark.parametrize(
    ("dtype", "sampler", "unorm"),
    [
        (np.uint8, LINEAR, False),
        (np.uint16, LINEAR, True),
        (np.int8, LINEAR, True),
        (np.float16, LINEAR, False),
        (np.int32, NEAREST, False),
        (np.int16, NEAREST, True),
        (np.bool_, NEAREST, False),
    ],
)
def test_formats_channels_and_layouts(target, dtype, sampler, unorm):
    kernel = lookup(dtype, 2, target, sampler, channels=True, unorm=unorm)
    points = off_the_seams(coordinates(RANDOM, (6, 5), False), (6, 5), False)
    planes = RANDOM.integers(-128, 128, (4, 5, 6)).astype(dtype)
    interleaved = np.ascontiguousarray(planes.transpose(1, 2, 0)).transpose(2, 0, 1)
    views = [planes[:1], planes[:2, ::-1], planes[1:]]
    for image in [*views, interleaved] if dtype == np.uint8 else views:
        try:
            result = kernel(image, points, shape=(len(image), points.shape[1]))
        except hl.DeviceError as refusal:  # OpenCL does not require signed normalized formats.
            assert dtype == np.int8 and "image format" in str(refusal)
            continue
        wanted = expected(image, sampler, points, unorm)
        error = precision(target) * 2 * abs(wanted).max() * (sampler == LINEAR)
        np.testing.assert_allclose(result, wanted, atol=error)


@pytest.mark.parametrize("target", [SLOW_DEVICE, "host-simulator"])
@pytest.mark.parametrize("producer", ["host", "device", "texture"])
def test_a_computed_func_is_sampled_within_its_bounds(target, producer):
    source, f = hl.funcs("source f")
    source[x, y] = hl.f32(x * x + 10 * y) / 200
    sampler = hl.Sampler("clamp", hardware=True)
    sampled = hl.sample(source, sampler, (x * 0.75 - 5, y * 0.5), bounds=[(-3, 9), (1, 4)])
    f[x, y] = sampled + source[x, y]
    source.compute_root()
    if producer != "host":
        source.gpu_tile(x, y, xi, yi, 4, 4)
    if producer == "texture":
        source.store_in(hl.MemoryType.GPUTexture)
    wanted = hl.jit(f, target="host-reference")(shape=(12, 16))
    f.gpu_tile(x, y, xi, yi, 8, 4).vectorize(xi, 2)
    np.testing.assert_allclose(
        hl.jit(f, target=target)(shape=(12, 16)), wanted, atol=precision(target)
    )


@pytest.mark.parametrize("target", ["host", "host-reference", *DEVICES])
def test_the_host_samples_in_software(target):
    image, f = RANDOM.random(9), hl.Func()
    f[x] = hl.sample(image, LINEAR, x * 0.3)
    wanted = expected(image, LINEAR, [np.arange(40, dtype=f32) * f32(0.3)])
    assert_same(np.asarray(f.realize([40], target=target)), wanted)


def test_the_simulator_warns_of_none_addressing_beyond_the_edge():
    kernel = lookup(f32, 1, "host-simulator", hl.Sampler("none", hardware=True))
    with pytest.warns(RuntimeWarning, match="beyond its edge"):
        kernel(f32([1, 2]), f32([[-1]]), shape=1)


@pytest.mark.parametrize("target", [SLOW_DEVICE, "host-simulator"])
def test_what_no_image_can_serve_is_refused(target):
    points = f32([[0.5], [0.5]])
    for dtype in [np.float64, np.int32, np.int8]:
        with pytest.raises(hl.DeviceError, match=f"filter the {np.dtype(dtype)} of input image"):
            lookup(dtype, 2, target, LINEAR)(np.zeros((2, 2), dtype), points, shape=1)
    kernel = lookup(f32, 2, target, LINEAR, channels=True)
    with pytest.raises(hl.DeviceError, match="5 channels"):
        kernel(np.zeros((5, 2, 2), f32), points, shape=(1, 1))
    with pytest.raises(hl.DeviceError, match="2D image of 1000000 texels along dimension 0"):
        kernel(np.zeros((1, 1, 10**6), f32), points, shape=(1, 1))
    assert kernel(np.ones((1, 2, 2), f32), points, shape=(1, 1)) == 1

    source, f, g = hl.funcs("source f g")
    source[x] = hl.f32(x)
    f[x] = hl.sample(source, LINEAR, x, bounds=[(0, 9)])
    with pytest.raises(hl.ScheduleError, match="compute_root"):
        place(f, target, x).realize([4], target=target)
    g[x] = hl.sample(np.zeros((2, 2, 2), f32), LINEAR, x, 0, 1)
    with pytest.raises(hl.DeviceError, match="2 integer indices"):
        place(g, target, x).realize([4], target=target)


def test_a_device_without_images_says_so():
    kernel = lookup(f32, 1, "host-simulator", LINEAR)
    with hl.simulating(image_side=0), pytest.raises(hl.DeviceError, match="needs images"):
        kernel(f32([1]), f32([[0]]), shape=1)


def test_a_resident_buffer_keeps_its_image_until_it_changes():
    device, kernel = hl.current_device(), lookup(f32, 1, "host-opencl", NEAREST)
    fill = hl.Func()
    fill[x] = hl.f32(x + 10)
    fill = hl.jit(place(fill, "host-opencl", x), target="host-opencl")
    points, image = f32([[2.5]]), hl.to_device(f32([1, 2, 4]))
    before = device.usage()
    assert [np.asarray(kernel(image, points, shape=1))[0] for _ in range(3)] == [4, 4, 4]
    assert device.usage().image_copies == before.image_copies + 1
    fill(out=image)
    assert np.asarray(kernel(image, points, shape=1))[0] == 12
    del image
    gc.collect()
    assert device.usage().in_use < before.in_use


def test_one_cl_sampler_is_made_under_racing_threads_and_dies_with_its_sampler():
    kernel = lookup(f32, 1, "host-opencl")
    sampler = hl.Sampler("mirrored_repeat", "nearest", True, hardware=True)
    gc.collect()
    made, held = _native.count_samplers()
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(kernel, f32([1, 2]), f32([[1.2]]), sampler, shape=1) for _ in range(8)]
        assert [call.result()[0] for call in calls] == [2] * 8
    assert _native.count_samplers() == (made + 1, held + 1)
    del sampler
    assert _native.count_samplers() == (made + 1, held)


@contextlib.contextmanager
def foreign_sampler(addressing, filtering):
    """A normalized cl_sampler in a new context, which is made current; and a way to count on it."""
    cl, handle = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p
    cl.clCreateContext.restype = cl.clCreateSampler.restype = handle
    platform, device = handle(), handle()
    assert cl.clGetPlatformIDs(1, ctypes.byref(platform), None) == 0
    assert (
        cl.clGetDeviceIDs(platform, ctypes.c_uint64(2**32 - 1), 1, ctypes.byref(device), None) == 0
    )
    context = cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None)
    sampler = cl.clCreateSampler(handle(context), 1, addressing, filtering, None)

    def references():
        count = ctypes.c_uint()
        cl.clGetSamplerInfo(handle(sampler), 0x1150, ctypes.c_size_t(4), ctypes.byref(count), None)
        return count.value

    previous = hl.current_device()
    hl.set_device(hl.Device.adopt(context=context))
    try:
        yield sampler, references
    finally:
        hl.set_device(previous)
        cl.clReleaseSampler(handle(sampler))


def test_an_adopted_sampler_is_retained_read_back_and_used():
    with foreign_sampler(addressing=0x1133, filtering=0x1141) as (address, references):
        sampler = hl.Sampler.from_cl(type("Sampler", (), {"int_ptr": address})())
        assert sampler == hl.Sampler("repeat", "linear", True, hardware=True)
        assert references() == 2
        made, _ = _native.count_samplers()
        assert lookup(f32, 1, "host-opencl", sampler)(f32([1, 2]), f32([[1.0]]), shape=1) == 1.5
        assert _native.count_samplers()[0] == made
        del sampler
        assert references() == 1
    for wrong in [0, None, "sampler"]:
        with pytest.raises(TypeError, match="cl_sampler"):
            hl.Sampler.from_cl(wrong)


@pytest.mark.parametrize("target", DEVICES)
def test_a_sample_that_nothing_uses_needs_no_input_under_any_schedule(target):
    image, pair, second = hl.ImageParam(hl.UInt(8), 2, "image"), *hl.funcs("pair second")
    pair[x, y] = hl.sample(image, NEAREST, (1.0, 1.0), bounds=[(0, 40), (0, 40)]), image[x, y]
    second[x, y] = pair[x, y][1]
    pair.compute_root().gpu_tile(x, y, xi, yi, 2, 2)
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6)
    np.testing.assert_array_equal(hl.jit(second, [image], target=target)(pixels), pixels)
    second.infer_input_bounds([6, 4], hl.Target(target))
    assert (image.get().width(), image.get().height()) == (6, 4)
