"""Arrays in MemoryType.GPUTexture are read and written as images, and keep every bit."""

import pickle

import numpy as np
import pytest
from sampling_model import SLOW_DEVICE

import halide_c as hl
from halide_c.testing import assert_same

TEXTURE = hl.MemoryType.GPUTexture
x, y, z, xi, yi = hl.vars("x y z xi yi")
on_both = pytest.mark.parametrize("target", ["host-opencl", "host-cuda", "host-simulator"])
on_both_slowly = pytest.mark.parametrize("target", [SLOW_DEVICE, "host-simulator"])


def values_of(dtype, shape):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    return (random.uniform(-99, 99, shape) * random.integers(0, 2, shape)).astype(dtype)


@on_both_slowly
@pytest.mark.parametrize(
    ("dtype", "rank", "suffix"),
    [
        (np.uint8, 2, "ui"),
        (np.int16, 1, "i"),
        (np.uint32, 3, "ui"),
        (np.float16, 2, "ui"),
        (np.float32, 2, "ui"),
        (np.bool_, 1, "ui"),
    ],
)
def test_an_input_a_func_and_an_output(target, dtype, rank, suffix):
    if rank == 3 and "opencl" in target and not hl.current_device().limits.image_writes_3d:
        pytest.skip("The device cannot write 3D images.")
    array = values_of(dtype, (3, 5, 23)[-rank:])
    image = hl.ImageParam(hl.Buffer(array).type(), rank).store_in(TEXTURE)
    rest = (y, z)[: rank - 1]
    reversed_, shifted = hl.funcs("reversed shifted")
    reversed_[(x, *rest)] = image[(24 - x, *rest)]
    shifted[(x, *rest)] = reversed_[(x + 3, *rest)]
    reversed_.compute_root().store_in(TEXTURE).gpu_tile(x, xi, 8).vectorize(xi, 2)
    shifted.gpu_tile(x, xi, 8).output_buffer().store_in(TEXTURE)
    kernel = pickle.loads(pickle.dumps(hl.jit(shifted, [image], target=target)))
    out = np.zeros((*array.shape[:-1], 44), dtype)
    kernel(array, out=out[..., ::-2])
    assert_same(out[..., ::-2], array[..., 21::-1])
    assert not out[..., ::2].any()
    source = kernel.source("opencl")
    assert f"read_image{suffix}(" in source
    assert f"write_image{suffix}(" in source
    assert "global " not in source


@on_both
def test_narrow_params_arrive_between_images(target):
    values = [np.uint8(201), np.int8(-7), np.bool_(True), np.int16(-30001), np.float16(-2.5)]
    params = [hl.Param(hl.Buffer(np.array([value])).type()) for value in values]
    images = [hl.ImageParam(hl.Float(32), 1).store_in(TEXTURE) for _ in values]
    f = hl.Func("f")
    f[x] = tuple(hl.f32(p) * (x + i[x]) for p, i in zip(params, images, strict=True))
    kernel = hl.jit(f.gpu_tile(x, xi, 8), [*params, *images], target=target)
    ramp = np.arange(9, dtype=np.float32)
    results = kernel(*values, *[ramp] * len(values), shape=ramp.shape)
    for result, value in zip(results, values, strict=True):
        assert_same(result, np.float32(value) * 2 * ramp)


@on_both
def test_updates_tuples_and_the_host_see_the_same_values(target):
    pair, on_device, on_host = hl.funcs("pair on_device on_host")
    pair[x, y] = (x + 10 * y, hl.f32(x) / 4)
    pair[x, 1] = (pair[x, 0][0] * 2, pair[x, 2][1] + 1)
    pair[x, 3] = (-x, hl.f32(7))
    on_device[x, y] = pair[x - 1, y][0] + pair[x, y][1]
    on_host[x, y] = on_device[x, y] + pair[x, y][0]
    wanted = hl.jit(on_host, target="host-reference")(shape=(6, 19))
    pair.compute_root().store_in(TEXTURE).gpu_tile(x, y, xi, yi, 4, 2)
    for update in range(2):
        pair.update(update).gpu_tile(x, xi, 4)
    on_device.compute_root().store_in(TEXTURE).gpu_tile(x, y, xi, yi, 4, 2)
    assert_same(hl.jit(on_host, target=target)(shape=(6, 19)), wanted)


@on_both_slowly
def test_a_window_slides_through_a_texture(target):
    rows, total = hl.funcs("rows total")
    rows[x, y] = x * y
    total[x, y] = rows[x, y - 1] + rows[x, y + 1]
    total.gpu_tile(x, xi, 8)
    rows.store_root().compute_at(total, y).store_in(TEXTURE).gpu_tile(x, xi, 8)
    ys, xs = np.mgrid[:9, :16].astype(np.int32)
    assert_same(hl.jit(total, target=target)(shape=(9, 16)), 2 * xs * ys)


@on_both
def test_what_cannot_be_a_texture_is_refused(target):
    def run(value, schedule):
        f, g = hl.funcs("f g")
        f[x, y, z] = value
        g[x] = f[x, 0, 0] + f[x, 1, 1]
        schedule(f.store_in(TEXTURE), g.gpu_tile(x, xi, 4))
        return g.realize([4], target=target)

    with pytest.raises(hl.DeviceError, match="3 dimensions of int64"):
        run(hl.i64(x), lambda f, g: f.compute_root())
    with pytest.raises(hl.ScheduleError, match="inside the kernel"):
        run(x, lambda f, g: f.compute_at(g, x))
    with pytest.raises(hl.ScheduleError, match=r"Auto or MemoryType\.GPUTexture"):
        hl.ImageParam(hl.UInt(8), 1).store_in(hl.MemoryType.Stack)
    if "simulator" in target:
        with hl.simulating(image_writes_3d=False), pytest.raises(hl.DeviceError, match="3d_image"):
            run(x, lambda f, g: f.compute_root().gpu_tile(x, xi, 4))


def test_a_specialization_that_does_not_run_leaves_a_textures_size_alone():
    shift = hl.Param(hl.Int(32), "shift")
    table, moved, result = hl.funcs("table moved result")
    table[x, y] = x + 100 * y
    moved[x, y] = table[x, y] + table[x, y + shift]
    result[x, y] = moved[x, y]
    table.compute_root().store_in(hl.MemoryType.GPUTexture).gpu_blocks(x, y)
    moved.compute_at(result.gpu_blocks(y), y).specialize(shift == 5000)
    actual = hl.jit(result, [shift], target="host-opencl")(1, shape=(3, 8))
    np.testing.assert_array_equal(actual, np.add.outer([100, 300, 500], 2 * np.arange(8)))
