"""Kernels, samplers and operations in the Func language fuse with the function that calls them."""

import numpy as np
import pytest
import scipy.ndimage
from tracing.comparing import assert_same, check, handovers, numbers, runs, traced

import halide_c as hl
from benchmarks import pipelines
from benchmarks.unscheduled import without_schedule
from halide_c._tracing.defined import compute, finished, fusable

A = numbers(10, 13, dtype=np.float32)
x, y, c = hl.vars("x y c")


def image_of(rank=2, **options):
    return hl.ImageParam(hl.Float(32), rank, "image", **options)


def func_of(value, *variables):
    func = hl.Func()
    func[variables or (x, y)] = value
    return func


def blur(**options):
    image, gain = image_of(), hl.Param(hl.Float(32), "gain", 2.0)
    gain.set_range(0, 9)
    edge = hl.BoundaryConditions.mirror_image(image)
    rows = func_of(edge[x - 2, y] + edge[x + 1, y] + image.width())
    return hl.jit(func_of((rows[x, y - 1] - rows[x, y + 1]) * gain), [image, gain], **options)


def assert_one_pipeline(function, *values, **options):
    journal = check(function, *values, **options)
    assert (runs(journal), handovers(journal)) == (1, [])


@pytest.mark.parametrize("target", ["host-reference", "host"])
def test_a_kernel_fuses_with_what_is_before_and_after_it(target):
    kernel = blur()
    assert_one_pipeline(lambda a: kernel(kernel(a * a + 1)[1:].T, gain=0.5) - 3, A, target=target)


def test_layouts_tables_and_several_results():
    image, table = image_of(3, layout="hwc"), hl.Buffer(numbers(3, 4, dtype=np.float32))
    pair = func_of((image[x, y, c] * table[x % 4, c], hl.i16(image[x, y, 0]) + c), x, y, c)
    turned = func_of(image[x, y, 1] + y, y, x)
    kernel = hl.jit([pair, turned], [image])

    def function(a):
        first, second, third = kernel(a + 1)
        return (first - second).T[0] * third

    assert_one_pipeline(function, numbers(10, 12, 3, dtype=np.float32))


def test_shape_and_out():
    kernel = blur()

    def function(a, b):
        is_same = kernel(a + 1, out=b) is b
        kernel(a[::-1], 3, out=a)
        return kernel(a * 2, shape=(4, 20)) + 1, is_same

    assert runs(check(function, A, A.copy())) == 4  # One is a copy, from a temporary.


def test_a_sampler_param_takes_any_sampler():
    image, sampler = image_of(), hl.SamplerParam("sampler", hl.Sampler())
    kernel = hl.jit(func_of(hl.sample(image, sampler, (x * 1.7, y - 0.3))), [image, sampler])
    repeat = hl.Sampler("repeat", "cubic")
    assert_one_pipeline(lambda a: kernel(a * 2) + kernel(-a, repeat), A)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda kernel, a: kernel(a + 1, shape=(10, 13)), hl.BoundsError),
        (lambda kernel, a: kernel(a + 1, 10, shape=(3, 3)), hl.ParamError),
        (lambda kernel, a: kernel(a.astype(float), shape=(3, 3)), hl.BoundsError),
        (lambda kernel, a: kernel(a + 1, wrong=2), TypeError),
    ],
)
def test_a_mistake_raises_at_once(call, error):
    image, gain = image_of(), hl.Param(hl.Float(32), "gain", 2.0)
    gain.set_range(0, 9)
    kernel = hl.jit(func_of(image[x + 1, y] * gain), [image, gain])

    def function(a):
        call(kernel, a)  # Its result is never needed.

    for run in (function, lambda a: traced(function, a)):
        with pytest.raises(error):
            run(A)


def test_a_kernel_that_would_change_runs_on_its_own(capsys):
    image = image_of()
    printing = hl.jit(func_of(hl.print_when(x + y == 0, image[x, y])), [image])
    scheduled = hl.jit(func_of(image[x, y] * 2).vectorize(x, 4), [image])
    for kernel, why in [
        (printing, "more"),
        (scheduled, "schedule"),
        (blur(fast_math=True), "fast"),
    ]:
        (reason,) = handovers(check(lambda a, kernel=kernel: kernel(a + 1) * 2, A))
        assert why in reason
    assert len(capsys.readouterr().out.splitlines()) == 2


def test_small_work_is_left_to_the_kernel_itself():
    kernel = blur()
    for least in (A.nbytes, 2 * A.nbytes):
        assert runs(check(lambda a: kernel(a), A, min_bytes=least)) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", pipelines.NAMES)
def test_a_whole_application_has_the_same_bits_inside_a_function(name):
    benchmark = pipelines.load(name)
    parameters, result = without_schedule(benchmark.define)(hl, hl.get_host_target())
    kernel, (inputs, out) = hl.jit(result, parameters), benchmark.make_arrays(*benchmark.small_size)

    def function(first, *rest):
        return kernel(first + 0, *rest, out=np.empty_like(out)) * 2

    journal = check(function, *inputs, target="host")
    assert handovers(journal) == []


def test_sample_takes_arrays_of_coordinates():
    planes, u, v = numbers(2, 3, 10, 13), numbers(20, 1) + 5, numbers(7, seed=1) + 4
    u, v = u.astype(np.float32), v.astype(np.float32)
    at = np.broadcast_arrays(v - 0.5, u - 0.5)
    expected = [
        [scipy.ndimage.map_coordinates(p, at, order=1, mode="nearest") for p in two]
        for two in planes
    ]
    assert_same(hl.sample(planes, hl.Sampler(), (u, v)), np.array(expected), 1e-5)
    assert_same(hl.sample(planes, hl.Sampler(), (u, v), 2), np.array(expected)[:, 2], 1e-5)
    line, nearest = np.array([3, 5, 7], np.uint8), hl.Sampler("repeat", "nearest")
    assert_same(hl.sample(line, nearest, np.array([0.2, 4.0, -0.5])), line)
    with pytest.raises(ValueError, match="1 axes, but 2"):
        hl.sample(line, nearest, (u, v))
    with pytest.raises(TypeError, match="takes an ndarray"):
        hl.sample(image_of(), nearest, (u, v))


def test_sample_fuses():
    def swirl(a, sampler):
        v, u = np.indices(a.shape)
        return hl.sample(a * a, sampler, (u + a / 3, v * 0.9)) - a

    assert_one_pipeline(swirl, A, hl.Sampler("mirrored_repeat", "cubic"), target="host")


def _define_slope(image, gain, gap):
    edge = hl.BoundaryConditions.repeat_edge(image.func, image.bounds)
    return func_of((edge[x + gap, y] - edge[x, y]) * gain)


@fusable("a")
def slope(a, gain, gap=1, output=None):
    result = compute(_define_slope, [a], [np.float32(gain)], a.shape, np.float32, gap)
    if output is not None:
        output[...] = result
    return np.sort(finished(result)) if gap == 3 else result


def test_an_operation_in_the_func_language_runs_alone_or_fuses():
    assert_same(slope(A, 2, 2), (np.pad(A, ((0, 0), (0, 2)), "edge")[:, 2:] - A) * 2)
    assert_one_pipeline(lambda a: slope(slope(a * 3, 2).T, 0.5, gap=2) + 1, A)
    check(lambda a: slope(a * 3, 2, 3) + slope(a - 1, (a + 1)[0, :1].reshape(())), A)
    check(lambda a: (a * 2, slope(a + 1, 2, output=a)), A)
