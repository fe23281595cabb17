"""Devices, copies, resident Buffers, limits, caches, threads and forks."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import halide_c as hl

ROOT = Path(__file__).parents[2]
x, y, xi, yi = hl.vars("x y xi yi")

DOUBLING = """
import numpy as np, halide_c as hl
x, xi = hl.vars("x xi")
image, f = hl.ImageParam(hl.Int(32), 1), hl.Func()
f[x] = 2 * image[x]
double = hl.jit(f.gpu_tile(x, xi, 4), [image], target="host-opencl")
data = np.arange(8, dtype=np.int32)
"""


def python(code, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    run = subprocess.run(
        [sys.executable, "-c", code],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout + run.stderr


def doubling(target):
    image, f = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("f")
    f[x, y] = 2 * image[x, y]
    if target != "host":
        f.gpu_grid_stride([x, y], [16, 2])
    return hl.jit(f, [image], target=target)


@pytest.fixture(scope="module")
def double():
    return doubling("host-opencl")


def grid(height=6, width=12):
    return np.arange(height * width, dtype=np.int32).reshape(height, width)


def test_a_host_array_is_never_stale(double, discrete):
    array = np.int32([[1, 2, 3]])
    buffer = hl.Buffer(array)
    buffer.copy_to_device(hl.Target("host-opencl"))
    for image in (array, buffer):
        array[0, 0] = 1
        assert double(image).tolist() == [[2, 4, 6]]
        array[0, 0] = 50
        assert double(image).tolist() == [[100, 4, 6]]


@pytest.mark.parametrize("fixture", ["device", "discrete"])
@pytest.mark.parametrize(
    "view", [lambda a: a[1:, 1:], lambda a: a[::-1, :], lambda a: a[::2, :11], lambda a: a[:0]]
)
def test_any_view_goes_in_and_out_and_its_gaps_are_kept(double, view, fixture, request):
    request.getfixturevalue(fixture)
    source, whole, expected = grid(12), np.full((12, 12), -1, np.int32), np.full((12, 12), -1)
    double(view(source), out=view(whole))
    view(expected)[...] = 2 * view(source)
    np.testing.assert_array_equal(whole, expected)


def test_a_large_array_passes_through_several_pinned_stages(double, discrete):
    array, before = grid(2100, 2101), discrete.usage()
    np.testing.assert_array_equal(double(array), 2 * array)
    after = discrete.usage()
    assert after.uploaded - before.uploaded == after.downloaded - before.downloaded == array.nbytes


def test_only_a_device_with_memory_of_its_own_copies(double, device):
    before = device.usage()
    double(grid())
    assert (device.usage().uploaded == before.uploaded) == device.shares_host_memory


def test_resident_buffers_stay_on_the_device(double, device):
    resident = hl.to_device(grid())
    before = device.usage()
    result = double(double(resident))
    assert isinstance(result, hl.Buffer)
    assert result.device_dirty()
    assert (result.width(), result.height(), result.type()) == (12, 6, hl.Int(32))
    assert device.usage()[2:5] == (before.uploaded, before.downloaded, before.launches + 2)
    copy = np.asarray(result)
    np.testing.assert_array_equal(copy, 4 * grid())
    copy[...] = 0
    np.testing.assert_array_equal(double(result), 8 * grid())
    assert device.usage().uploaded == before.uploaded


def test_a_resident_buffer_cannot_be_shared_with_the_host():
    resident = hl.to_device(grid())
    with pytest.raises(ValueError, match="only a copy"):
        np.asarray(resident, copy=False)
    with pytest.raises(BufferError, match="only a copy"):
        np.from_dlpack(resident, copy=False)
    with pytest.raises(BufferError, match="only a copy"):
        memoryview(resident)
    np.testing.assert_array_equal(np.from_dlpack(resident), grid())


def test_a_resident_buffer_is_an_ordinary_one_too(double):
    resident = double(hl.to_device(grid()))
    resident[1, 0] = 500
    expected = 2 * grid()
    expected[0, 1] = 500
    assert resident[2, 1] == expected[1, 2]
    np.testing.assert_array_equal(double(resident), 2 * expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(resident)), expected)
    for low in (4, 1):  # The second is not aligned.
        part = resident.cropped(0, low, 8).translated(0, -low)
        double(hl.to_device(grid(6, 8)), out=part)
        expected[:, low : low + 8] = 2 * grid(6, 8)
        np.testing.assert_array_equal(resident, expected)
    double(resident, out=resident)
    for target in ("host", "host-simulator"):
        np.testing.assert_array_equal(doubling(target)(double(resident)), 8 * expected)
    assert hl.to_device(np.zeros((4, 5, 3), np.uint8), layout="hwc").width() == 5


@pytest.mark.parametrize("source", [0, 1])
@pytest.mark.parametrize("destination", [12, 13])  # The odd ones are not aligned.
def test_one_part_of_a_resident_buffer_is_computed_from_another(double, source, destination):
    expected, resident = grid(1, 24), hl.to_device(grid(1, 24))
    parts = [resident.cropped(0, low, 8).translated(0, -low) for low in (source, destination)]
    double(parts[0], out=parts[1])
    expected[:, destination : destination + 8] = 2 * expected[:, source : source + 8]
    np.testing.assert_array_equal(double(resident), 2 * expected)
    np.testing.assert_array_equal(resident, expected)


def test_a_host_stage_writes_the_resident_buffer_that_a_kernel_reads(double):
    x, y = hl.vars("x y")
    image = hl.ImageParam(hl.Int(32), 2)
    on_device = hl.lambda_func(x, y, image[x, y] + 1).compute_root().gpu_blocks(x)
    kernel = hl.jit(hl.lambda_func(x, y, on_device[x, y]), [image], target="host-opencl")
    expected, resident = grid(1, 24), hl.to_device(grid(1, 24))
    kernel(resident.cropped(0, 0, 8), out=resident.cropped(0, 16, 8).translated(0, -16))
    expected[:, 16:] = expected[:, :8] + 1
    np.testing.assert_array_equal(double(resident), 2 * expected)


def test_memory_is_pooled_and_released(double, device):
    device.empty_pool()
    start = device.usage().in_use
    resident = hl.to_device(grid(64, 64))
    for _ in range(5):
        resident = double(resident)
    assert device.usage()[:2] == (start + 16384, 16384)
    del resident
    assert device.usage()[:2] == (start, 32768)
    device.empty_pool()
    assert device.usage().pooled == 0


def test_halides_methods_work(double):
    target, array = hl.Target("host-opencl"), np.zeros((6, 12), np.int32)
    buffer = hl.Buffer(array)
    assert not buffer.has_device_allocation()
    assert buffer.device_malloc(hl.DeviceAPI.OpenCL, target) == 0
    assert buffer.has_device_allocation()
    double(grid(), out=buffer)
    buffer.set_device_dirty()
    assert buffer.device_dirty()
    assert buffer.device_sync() == buffer.copy_to_host() == buffer.device_free() == 0
    assert not buffer.device_dirty()
    assert not buffer.has_device_allocation()
    np.testing.assert_array_equal(array, 2 * grid())
    resident = double(hl.to_device(array))
    resident.device_deallocate()
    np.testing.assert_array_equal(double(resident), 8 * grid())
    with pytest.raises(hl.DeviceError, match="not a CUDA or OpenCL device"):
        buffer.copy_to_device(hl.Target("host"))


def test_host_and_device_stages_take_turns_on_one_array(discrete):
    f, g, r = hl.Func("f"), hl.Func("g"), hl.RDom([(1, 7)])
    f[x] = x
    f[r.x] += f[r.x - 1]
    f[x] *= 3
    g[x] = f[x] + 1
    f.compute_root().gpu_threads(x).update(1).gpu_threads(x)
    np.testing.assert_array_equal(
        hl.jit(g, target="host-opencl")(shape=8), 3 * np.arange(8).cumsum() + 1
    )


def test_each_limit_is_checked_and_the_next_call_works(device):
    threads, reach, (g, f) = (
        hl.Param(hl.Int(32), "threads"),
        hl.Param(hl.Int(32), "reach"),
        hl.funcs("g f"),
    )
    h, rows = hl.Func("h"), hl.Param(hl.Int(32), "rows")
    h[x, y] = x + y
    g[x] = h[x % 2, 0] + h[1000 * (x % 2), rows]
    f[x] = g[x] + g[x + reach]
    h.compute_root().gpu_tile(x, xi, 4)
    g.compute_at(f.gpu_tile(x, xi, threads, hl.TailStrategy.GuardWithIf), x)
    kernel, limits = hl.jit(f, [threads, reach, rows], target="host-opencl"), device.limits
    for arguments, words in [
        (
            (2 * limits.threads, 0, 0),
            f"Func f.*{2 * limits.threads} threads.*allows {limits.threads}.*gpu_tile",
        ),
        (
            (4, limits.local_memory // 2, 0),
            f"Func f.*local memory, for g.*has {limits.local_memory}.*compute_at",
        ),
        (
            (4, 0, limits.allocation // 4000),
            f" needs an allocation.*allows {limits.allocation}.*compute_at",
        ),
    ]:
        with pytest.raises(hl.DeviceError, match=words):
            kernel(*arguments, shape=2 * limits.threads)
        assert kernel(4, 0, 0, shape=2).tolist() == [0, 2002]
    assert device.usage().in_use < 1 << 20


def test_many_threads_share_a_device(double, discrete):
    def work(seed):
        array = grid() + seed
        return all(
            np.array_equal(double(double(hl.to_device(array))), double(2 * array))
            for _ in range(20)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_devices_are_listed_and_chosen(device):
    found = [each for each in hl.devices() if each.api == "OpenCL"]
    assert [each.kind == "gpu" for each in found] == sorted(
        (each.kind == "gpu" for each in found), reverse=True
    )
    assert hl.host_supports_target_device(hl.Target("host-opencl"))
    for choice in (found[-1], len(found) - 1, found[-1].name.upper()):
        hl.set_device(choice)
        assert hl.current_device() == found[-1]
    with pytest.raises(hl.DeviceError, match=r"no device 'abacus'\. There are: 0: "):
        hl.set_device("abacus")
    with pytest.raises(TypeError):
        hl.set_device(1.5)


def test_pyopencls_queue_and_context_are_adopted(double, device):
    cl = pytest.importorskip("pyopencl")
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, elsewhere = cl.CommandQueue(context), hl.to_device(grid())
    for choice in (queue, context):
        hl.set_device(choice)
        np.testing.assert_array_equal(double(elsewhere), 2 * grid())
        assert hl.current_device() != device
        assert hl.current_device().usage().launches == 1
    assert hl.Device.adopt(queue=queue.int_ptr) == hl.Device.adopt(queue=queue)
    unordered = cl.CommandQueue(
        context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    )
    with pytest.raises(hl.DeviceError, match="out-of-order"):
        hl.set_device(unordered)


def test_a_program_is_built_once_and_without_llvm_and_a_fork_is_refused(tmp_path):
    script = """
import os, warnings
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
assert "libOpenCL" not in open("/proc/self/maps").read()
resident = double(hl.to_device(data))
assert np.array_equal(double(data), 2 * data)
print("builds:", hl._native.compilation_count(), flush=True)
if os.fork() == 0:
    for action in (lambda: double(data), hl.devices, lambda: resident[0]):
        try:
            action()
        except hl.DeviceError as error:
            print("forked" in str(error), flush=True)
    del resident, double
    os._exit(0)
assert os.wait()[1] == 0 and resident[1] == 2
"""
    assert "builds: 1\nTrue\nTrue\nTrue\n" in python(
        DOUBLING + script, HALIDE_C_CACHE=str(tmp_path)
    )
    assert "builds: 0" in python(
        "import halide_c; halide_c.Func()" + DOUBLING + script, HALIDE_C_CACHE=str(tmp_path)
    )


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (
            {"OCL_ICD_VENDORS": "/nonexistent/", "OCL_ICD_FILENAMES": ""},
            "There is no OpenCL device. Install",
        ),
        ({"HL_GPU_DEVICE": "99"}, 'HL_GPU_DEVICE is "99"'),
    ],
)
def test_a_missing_device_is_explained(variables, words):
    script = """
assert not hl.host_supports_target_device(hl.Target("host-opencl"))
try:
    double(data)
except hl.DeviceError as error:
    print(error)
"""
    assert words in python(DOUBLING + script, **variables)


def test_a_build_without_the_headers_says_how_to_get_them(tmp_path):
    main = tmp_path / "main.c"
    main.write_text(
        '#include <stdio.h>\n#include "device/device.h"\n'
        "HlcComplaint c;\n"
        "int main(void) { return hlc_current_device(&hlc_opencl, &c) || puts(c.text) < 0; }\n"
    )
    sources = [
        main,
        *(c for each in ("device", "runtime", "os") for c in ROOT.glob(f"csrc/{each}/**/*.c")),
    ]
    flags = ["-DHLC_WITHOUT_OPENCL", f"-I{ROOT / 'csrc'}", "-pthread", "-lm"]
    subprocess.run(["cc", *sources, *flags, "-o", tmp_path / "main"], check=True)
    assert "install opencl-c-headers" in subprocess.check_output([tmp_path / "main"], text=True)


@pytest.mark.slow
def test_a_profile_counts_a_kernels_time():
    g, f, r = hl.Func("heavy"), hl.Func("light"), hl.RDom([(0, 20000)])
    g[x] = hl.sum(hl.sqrt(hl.f32(x + r.x)))
    f[x] = g[x]
    g.compute_root().gpu_tile(x, xi, 64)
    profile = hl.jit(f, target="host-opencl").profile(shape=256)
    assert profile["heavy"].seconds > 5 * profile["light"].seconds
