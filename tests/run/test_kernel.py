"""Kernels and Callables: their arguments, their results' shapes, and their source."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x, y, c, xi, yi = hl.vars("x y c xi yi")
PIXELS = np.arange(60, dtype=np.float32).reshape(4, 5, 3)
TARGETS = ["host", "host-reference", "host-simulator"]


def brighten():
    photo = hl.ImageParam(hl.Float(32), 3, "photo", layout="hwc")
    gain = hl.Param(hl.Float(32), "gain", 2.0)
    gain.set_range(0, 4)
    bright = hl.Func("bright")
    bright[x, y, c] = photo[x, y, c] * gain
    return bright, photo, gain


@pytest.mark.parametrize("target", TARGETS)
def test_values_go_by_position_by_name_or_by_map(target):
    bright, photo, gain = brighten()
    kernel = hl.jit(bright, [photo, gain], target=target)
    assert_array_equal(kernel(PIXELS, 3), PIXELS * 3)
    assert_array_equal(kernel(PIXELS, gain=np.float32(0.5)), PIXELS * 0.5)
    assert_array_equal(kernel(param_map=hl.ParamMap({photo: PIXELS, gain: 4})), PIXELS * 4)
    assert_array_equal(hl.jit(bright, target=target)(gain=1.5, photo=PIXELS), PIXELS * 1.5)


def test_a_kernel_is_a_snapshot():
    bright, photo, gain = brighten()
    kernel = hl.jit(bright, [photo, gain])
    gain.set(3)
    gain.set_range(0, 1)
    bright[x, y, c] += 1
    assert_array_equal(kernel(PIXELS), PIXELS * 2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda k: k(), "photo.*no value"),
        (lambda k: k(PIXELS, 1, 2), "takes 2 arguments.*given 3"),
        (lambda k: k(PIXELS, gian=1), "no argument named 'gian'"),
        (lambda k: k(PIXELS, photo=PIXELS), "'photo' twice"),
        (lambda k: k(PIXELS, out=(PIXELS, PIXELS)), "1 results"),
        (lambda k: k(PIXELS, param_map=3), "ParamMap"),
    ],
)
def test_arguments_that_do_not_match_are_type_errors(call, words):
    bright, photo, gain = brighten()
    photo.set(PIXELS)
    with pytest.raises(TypeError, match=words):
        call(hl.jit(bright, [photo, gain]))


def test_awkward_names_go_by_position_or_map():
    out, first, second = (hl.Param(hl.Int(32), name) for name in ("out", "n", "n"))
    kernel = hl.jit(hl.lambda_func(x, 100 * out + 10 * first + second), [out, first, second])
    assert_array_equal(kernel(1, 2, 3, shape=1), [123])
    assert_array_equal(kernel(shape=1, param_map=hl.ParamMap({out: 4, first: 5, second: 6})), [456])


def test_there_may_be_many_parameters():
    images = [hl.ImageParam(hl.Int(32), 1) for _ in range(70)]
    total = hl.lambda_func(x, sum(image[x] for image in images))
    arrays = np.arange(210, dtype=np.int32).reshape(70, 3)
    assert_array_equal(hl.jit(total, images)(*arrays), arrays.sum(0))


@pytest.mark.parametrize("target", TARGETS)
def test_a_param_out_of_range_writes_nothing(target):
    bright, photo, gain = brighten()
    kernel, out = hl.jit(bright, [photo, gain], target=target), np.zeros_like(PIXELS)
    with pytest.raises(hl.ParamError) as raised:
        kernel(PIXELS, 4.5, out=out)
    assert (raised.value.name, raised.value.value, raised.value.limit) == ("gain", 4.5, 4)
    with pytest.raises(hl.ParamError):
        kernel(PIXELS, float("nan"), out=out)
    assert not out.any()


def test_bound_overrides_single_extents_of_the_result():
    photo = hl.ImageParam(hl.Float(32), 3, "photo", layout="hwc")
    half = hl.Func("half")
    half[x, y, c] = photo[2 * x, y, c + 1]
    half.bound(c, 0, 2).bound(x, 0, photo.width() / 2)
    assert_array_equal(hl.jit(half, [photo])(PIXELS), PIXELS[:, :4:2, 1:])


def test_a_result_with_no_model_needs_a_shape():
    photo = hl.ImageParam(hl.Float(32), 3, "photo", layout="hwc")
    red = hl.Func("red")
    red[x, y] = photo[x, 2 * y, 0]
    kernel = hl.jit(red, [photo])
    assert_array_equal(kernel(PIXELS, shape=(2, 5)), PIXELS[:4:2, :, 0])
    with pytest.raises(TypeError, match=r"red.*shape="):
        kernel(PIXELS)
    with pytest.raises(hl.BoundsError, match="2 dimensions"):
        kernel(PIXELS, shape=(2, 5, 1))


def test_results_of_several_ranks_come_as_a_tuple():
    image = hl.ImageParam(hl.Int(32), 1)
    r = hl.RDom(image)
    total = hl.Func("total")
    total[()] = hl.sum(image[r])
    kernel = hl.jit([hl.lambda_func(x, -image[x]), total], [image])
    negated, found = kernel(np.arange(5, dtype=np.int32))
    assert_array_equal(negated, -np.arange(5))
    assert (found.shape, found) == ((), 10)
    assert kernel(np.arange(5, dtype=np.int32), shape=[(2,), ()])[0].shape == (2,)


def test_results_take_the_layout_of_jit_or_else_of_the_first_image():
    bright, photo, gain = brighten()
    planar = PIXELS.transpose(2, 0, 1)
    assert_array_equal(hl.jit(bright, [photo, gain], layout=(2, 1, 0))(PIXELS), planar * 2)
    kernel = hl.jit(bright, [photo, gain])
    assert_array_equal(kernel(hl.Buffer(planar)), planar * 2)
    assert_array_equal(kernel(hl.Buffer(planar), out=np.empty_like(planar)), planar * 2)
    large = kernel(np.ones((200, 100, 3), np.float32))
    assert large.flags.c_contiguous and large.flags.writeable and (large == 2).all()
    with pytest.raises(ValueError, match="2 dimensions"):
        hl.jit(bright, layout=(0, 1))


def test_a_result_is_rounded_up_behind_the_scenes_but_out_is_not():
    image = hl.ImageParam(hl.Int(32), 1)
    f = hl.Func()
    f[x] = hl.BoundaryConditions.repeat_edge(image)[x] + 1
    f.vectorize(x, 8, hl.TailStrategy.RoundUp)
    kernel, array = hl.jit(f, [image]), np.arange(5, dtype=np.int32)
    assert_array_equal(kernel(array), array + 1)
    with pytest.raises(hl.BoundsError):
        kernel(array, out=np.empty_like(array))


def test_a_kernel_pickles_with_its_defaults_layouts_and_tables():
    bright, photo, gain = brighten()
    weights = np.array([1, 10, 100], np.float32)
    weighted = hl.lambda_func(x, y, c, bright[x, y, c] * hl.Buffer(weights)[c])
    kernel = pickle.loads(pickle.dumps(hl.jit(weighted, [photo, gain], fast_math=True)))
    assert_array_equal(kernel(PIXELS), PIXELS * 2 * weights)
    assert_array_equal(kernel(PIXELS, param_map=hl.ParamMap({gain: 1})), PIXELS * weights)
    with pytest.raises(hl.ParamError, match="gain"):
        kernel(PIXELS, gain=5)


def test_source_describes_the_given_call_or_the_latest():
    bright, photo, gain = brighten()
    bright.vectorize(x, 4)
    kernel = hl.jit(bright, [photo, gain])
    out, other = np.zeros_like(PIXELS), np.asfortranarray(PIXELS)
    stmt = kernel.source("stmt", PIXELS, out=out)
    assert "bright" in stmt and not out.any()
    assert kernel.source("stmt", other) != stmt
    kernel(PIXELS)
    assert kernel.source("stmt") == stmt
    assert "fmul" in kernel.source("llvm")
    assert "mul" in kernel.source("asm")
    with pytest.raises(ValueError, match="stmt"):
        kernel.source("c")
    for each in (kernel, hl.jit(lambda a: a + 1)):
        with pytest.raises(TypeError, match="source takes a kind first"):
            each.source(np.ones((3, 3)))


def blur(names):
    image, width = hl.ImageParam(hl.Int(32), 2, "image"), hl.Param(hl.Int(32), "width", 4)
    rows, total, soft = map(hl.Func, names)
    r = hl.RDom([(0, 3)], "r")
    rows[x, y] = image[x, y] + image[x + 1, y]
    total[x, y] = 0
    total[x, y] += rows[x, y + r]
    soft[x, y] = total[x, y] / 6
    return rows, total, soft, r, image, width


def test_the_schedule_tells_bfloat16_from_float16():
    gain = hl.Param(hl.Float(32), "gain", 1.0)
    f = hl.lambda_func(x, x)
    f.specialize(hl.cast(hl.BFloat(16), gain) > 2).vectorize(x, 4)
    assert "hl.cast(hl.BFloat(16), gain)" in hl.jit(f, [gain]).source("schedule")


@pytest.mark.parametrize("names", [("rows", "total", "soft"), ("class", 'a"\nb', "x")])
def test_the_schedule_is_python_that_applies_it(names):
    rows, total, soft, r, image, width = blur(names)
    soft.tile(x, y, xi, yi, hl.max(width, 2), 2, hl.TailStrategy.GuardWithIf).parallel(y)
    total.compute_at(soft, x).vectorize(x, 4).update().reorder(x, r).unroll(r)
    rows.compute_root().reorder_storage(y, x).align_storage(y, 8).rename(y, c)
    kernel = hl.jit(soft, [image, width])
    text = kernel.source("schedule")
    assert ".parallel(y)" in text and "hl.TailStrategy.GuardWithIf" in text

    *_, bare, _, image, width = blur(names)
    exec(text, {"hl": hl, "pipeline": hl.Pipeline(bare), "image": image, "width": width})
    again = hl.jit(bare, [image, width])
    array = np.arange(99, dtype=np.int32).reshape(9, 11)
    expected = kernel(array, shape=(7, 10))
    before = hl._native.compilation_count()
    assert_array_equal(again(array, shape=(7, 10)), expected)
    assert hl._native.compilation_count() == before


def test_what_cannot_be_compiled_is_refused_by_jit():
    bright, photo, gain = brighten()
    with pytest.raises(hl.HalideError, match="gain"):
        hl.jit(bright, [photo])
    with pytest.raises(hl.HalideError, match=r"metal.*host-reference"):
        hl.jit(bright, target="host-metal")
    with pytest.raises(TypeError, match="Param"):
        hl.jit(bright, [photo, gain, 3])
    consumer = hl.lambda_func(x, y, c, bright[x, y, c])
    bright.compute_at(consumer, xi)
    with pytest.raises(hl.ScheduleError):
        hl.jit(consumer)


def test_a_callable_takes_inputs_then_outputs():
    image, offset = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Param(hl.UInt(8), "offset", 9)
    shifted = hl.Func("shifted")
    shifted[x, y] = image[x, y] + offset
    call = shifted.compile_to_callable(shifted.infer_arguments())
    array, out = np.arange(12, dtype=np.uint8).reshape(3, 4), hl.Buffer(hl.UInt(8), [2, 2])
    out.set_min([2, 1])
    assert call(array, 250, out) is None
    assert_array_equal(out, array[1:, 2:] + np.uint8(250))
    call(memoryview(array), offset=1, shifted=out)
    assert_array_equal(out, array[1:, 2:] + 1)
    for arguments in [(array, 1), (array, 1, out, out), (array, 256, out), (3, 1, out)]:
        with pytest.raises(hl.HalideError):
            call(*arguments)
