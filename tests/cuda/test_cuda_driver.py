"""What is asked of CUDA's driver, and what happens when it refuses."""

import ctypes
import gc
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_samples import corner_sums, noise, scaling, two_passes, x, xi, y, yi
from numpy.testing import assert_array_equal

import halide_c as hl
from fuzz import stand_in_cuda

PIXELS, LARGE = noise((20, 30)), noise((130, 140))


def calls(stand_in):
    return [name for name in stand_in.stand_in_calls().decode().split() if "Current" not in name]


def python(script, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    program = f"import halide_c as hl\nfrom cuda_samples import *\n{script}"
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)


@pytest.fixture(scope="module")
def driver_folder(tmp_path_factory):
    """For a process that has not opened a driver yet."""
    return str(stand_in_cuda.build(tmp_path_factory.mktemp("driver") / "libcuda.so.1").parent)


def test_a_kernel_of_a_thousand_additions_is_right():
    def chain(a, b):
        for _ in range(500):
            a, b = a + b, a + (a ^ b)
        return a

    image = hl.Buffer(noise((20, 30), np.int32))
    f = hl.lambda_func(x, y, chain(image[x, y], x)).gpu_tile(x, y, xi, yi, 8, 4)
    expected = chain(np.asarray(image), np.arange(30, dtype=np.int32))
    assert_array_equal(f.realize([30, 20], "host-cuda"), expected)


def test_a_switch_whose_default_is_unreachable_takes_each_case():
    ones = hl.Func()
    ones[x, y] = 1.0
    ones[x, y] += 1.0
    tiled = hl.BoundaryConditions.repeat_image(ones, [(0, 1), (0, 1)])[x, x]
    sampler = hl.Sampler("none", "linear", False)
    sampled = hl.sample(ones, sampler, [1.0, 1.0], unorm=False, bounds=[(-1, 16), (0, 40)])
    cases = [hl.cast(hl.Float(16), case) for case in (hl.u16(tiled), sampled, 1, tiled)]
    f = hl.lambda_func(x, y, hl.f32(hl.mux(x % 4, cases))).gpu_single_thread()
    assert_array_equal(f.realize([8, 1], "host-cuda"), [[2, 2, 1, 2] * 2])


def test_devices_are_listed_and_chosen():
    device = hl.current_device("host-cuda")
    assert (device.api, device.kind) == ("CUDA", "gpu")
    assert hl.host_supports_target_device(hl.Target("host-cuda"))
    *_, last = hl.devices()
    before = last.usage().launches
    hl.set_device(last)
    try:
        assert_array_equal(scaling(target="host-cuda")(PIXELS), 2 * PIXELS)
    finally:
        hl.set_device(None)
    assert last.usage().launches == before + 1


def test_host_arrays_of_several_stages_are_transferred():
    pixels = noise((4500, 1100))
    assert_array_equal(np.asarray(hl.to_device(pixels, target="host-cuda")), pixels)
    image = hl.ImageParam(hl.Float(32), 2)
    ends = hl.lambda_func(x, y, image[x * 1099, y * 4499]).gpu_blocks(x, y)
    result = hl.jit(ends, [image], target="host-cuda")(pixels, shape=(2, 2))
    assert_array_equal(result, pixels[::4499, ::1099])


def test_a_warm_call_only_allocates_launches_and_frees(named, stand_in):
    cupy, kernel = named("cupy"), two_passes()
    given, out = cupy.put(PIXELS), cupy.put(PIXELS)
    kernel(given, out=out)
    cupy.get(out)
    gc.collect()
    calls(stand_in)
    kernel(given, out=out)
    assert calls(stand_in) == [
        "MemAllocFromPoolAsync",
        "LaunchKernel",
        "LaunchKernel",
        "MemFreeAsync",
    ]
    assert stand_in.stand_in_waiting(None) == 4


def test_a_capture_takes_launches_and_refuses_transfers(named, stand_in):
    cupy, kernel = named("cupy"), two_passes()
    with cupy.new_stream() as stream:
        given = kernel(cupy.put(PIXELS))
        out = cupy.put(PIXELS)
        stand_in.stand_in_capture(ctypes.c_void_p(stream), True)
        try:
            result = kernel(given)
            with pytest.raises(hl.DeviceError, match="cannot capture a copy"):
                kernel(PIXELS, out=out)
        finally:
            stand_in.stand_in_capture(ctypes.c_void_p(stream), False)
        assert_array_equal(cupy.get(result), corner_sums(corner_sums(PIXELS)))


def everything():
    image, sampler = hl.ImageParam(hl.Float(32), 2), hl.Sampler("clamp", "nearest", hardware=True)
    texel = hl.sample(image, sampler, [x + 0.5, y + 0.5])
    result = hl.lambda_func(x, y, hl.require(texel >= 0, texel)).gpu_tile(x, y, xi, yi, 16, 16)
    return hl.jit(result, [image], target="host-cuda")(LARGE.T, shape=LARGE.T.shape)


def test_any_failure_is_reported_or_survived_and_leaks_nothing(stand_in, monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", "off")

    def holdings():
        gc.collect()
        hl.current_device("host-cuda").empty_pool()
        return stand_in.stand_in_holdings()

    everything()
    calls(stand_in)
    everything()
    made, before, reported = calls(stand_in), holdings(), set()
    for turn, name in enumerate(made):
        if re.search("Destroy|Free|Unload|Query", name):  # Nothing more can be done about these.
            continue
        stand_in.stand_in_fail(name.encode(), made[:turn].count(name), 999)
        try:
            assert_array_equal(everything(), LARGE.T)
        except hl.DeviceError as error:
            reported.add(
                re.search(r"cu(\w+) failed with CUDA_ERROR_STOOD_IN \(999\)", str(error))[1]
            )
        assert stand_in.stand_in_fail(b"", 0, 0), name
        assert holdings() == before, name
    assert reported >= {"LinkAddData", "LaunchKernel", "MemcpyDtoHAsync", "TexObjectCreate"}


def test_a_failure_to_start_is_reported_and_the_next_call_works(driver_folder):
    script = """
import ctypes
driver, kernel = ctypes.CDLL("libcuda.so.1"), two_passes()
names = "Init DeviceGetCount DeviceGetAttribute DeviceGetName DeviceTotalMem DriverGetVersion "
names += "DevicePrimaryCtxRetain CtxPushCurrent MemPoolCreate MemPoolSetAttribute EventCreate "
for name in (names + "MemHostAlloc").split():
    driver.stand_in_fail(name.encode(), 0, 999)
    try:
        kernel(noise((200, 200)))
    except hl.DeviceError as error:
        assert f"cu{name} failed" in str(error), error
        print(name)
assert (kernel(noise((9, 9))) == corner_sums(noise((9, 9)))).all()
"""
    assert len(python(script, LD_LIBRARY_PATH=driver_folder, HALIDE_C_CACHE="off").split()) == 12


def test_running_out_of_memory_names_the_func():
    vast, result = hl.funcs("vast result")
    vast[x, y] = hl.f64(x + y)
    result[x] = vast[x * 200_000, x * 200_000]
    vast.compute_root().gpu_tile(x, y, xi, yi, 16, 16)
    with pytest.raises(hl.DeviceError, match=r"vast.* bytes"):
        hl.jit(result.gpu_blocks(x), target="host-cuda")(shape=2)


def test_without_a_driver_there_is_still_ptx_and_a_clear_error(stand_in):
    script = """
assert ".entry kernel_0" in scaling().source("ptx")
try:
    two_passes()(noise((4, 4)))
except hl.DeviceError as error:
    print(error)
"""
    assert "NVIDIA's driver is not installed" in python(script)


def test_a_child_of_a_fork_is_told_to_spawn(driver_folder):
    script = """
import os
kernel = two_passes()
kernel(noise((4, 4)))
if os.fork() == 0:
    try:
        kernel(noise((4, 4)))
    except hl.DeviceError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert "CUDA cannot be used in a process that was forked" in python(
        script, LD_LIBRARY_PATH=driver_folder
    )


def test_machine_code_is_kept_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", str(tmp_path))
    two_passes()(PIXELS)
    before = hl._native.compilation_count()
    assert_array_equal(two_passes()(PIXELS), corner_sums(PIXELS))
    assert hl._native.compilation_count() == before


@pytest.mark.parametrize("shape", [(1, 140_000, 1), (70_000, 2, 1)])
def test_a_grid_may_be_taller_than_one_launch(shape):
    z = hl.Var("z")
    places = hl.lambda_func(x, y, z, x + y + shape[1] * z).gpu_blocks(x, y, z)
    result = hl.jit(places, target="host-cuda")(shape=shape)
    assert_array_equal(result.ravel(), np.arange(140_000))


def test_local_memory_may_pass_48_kib():
    table, result = hl.funcs("table result")
    table[x] = x * 3
    result[x] = table[x % 2 * 15_000]
    table.compute_at(result.gpu_tile(x, xi, 4), x).store_in(hl.MemoryType.GPUShared)
    assert_array_equal(hl.jit(result, target="host-cuda")(shape=4), [0, 45_000] * 2)


def test_threads_share_a_kernel():
    kernel, images = two_passes(), [noise((20 + i, 30)) for i in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for result, pixels in zip(pool.map(kernel, images), images, strict=True):
            assert_array_equal(result, corner_sums(pixels))


def test_ahead_of_time_it_is_refused(tmp_path):
    result = hl.lambda_func(x, x).gpu_blocks(x)
    with pytest.raises(hl.HalideError, match="just in time"):
        result.compile_to_object(str(tmp_path / "f.o"), [], "f", hl.Target("host-cuda"))


def test_a_kernel_with_too_many_arguments_is_refused_by_name():
    weights, total = [hl.Param(hl.Float(64), f"w{i}") for i in range(520)], hl.Func("total")
    x = hl.Var("x")
    total[x] = sum(weight * x for weight in weights)
    kernel = hl.jit(total.gpu_threads(x), weights, target="host-cuda")
    with pytest.raises(hl.DeviceError, match=r"total.* needs 4\d+ bytes of arguments"):
        kernel.source("ptx", *[1.0] * 520, shape=4)
