"""halide_c.testing and the pytest plugin: they pass what is right, and explain what is wrong."""

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_matches, assert_same

pytest_plugins = ["pytester"]
x, y, c = hl.vars("x y c")


def kernel_of(value, element=hl.Float(32), target=None):  # noqa: B008
    image = hl.ImageParam(element, 2, "image")
    result = hl.Func("result")
    result[x, y] = value(image)
    return hl.jit(result.vectorize(x, 8), [image], target=target)


def test_a_difference_gives_the_first_index_the_count_and_the_worst_error():
    expected = np.ones((3, 4), np.float32)
    actual = expected.copy()
    actual.view(np.int32)[1, 2] += 2
    actual.view(np.int32)[2, 0] -= 7
    with pytest.raises(
        AssertionError, match=r"(?s)2 of 12 .*first is at \[1, 2\].*7 ulps.*\[2, 0\]"
    ):
        assert_same(actual, expected)
    with pytest.raises(AssertionError, match="1 of 12 elements differ by more than 6 ulps"):
        assert_same(actual, expected, ulps=6)
    assert_same(actual, expected, ulps=7)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (np.float32(-0.0), np.float32(0.0), "off by 1 ulps"),
        (np.float16(np.nan), np.float16(1), "off by inf"),
        (np.array(-5e-324), np.array(5e-324), "off by 3 ulps"),
        (np.int8([-128]), np.int8([127]), "off by 255,"),
        (np.uint64([2**64 - 1]), np.uint64([2**64 - 2]), "off by 1,"),
        (np.array([True]), [False], "got True, expected False"),
        (np.float32([1]), np.float64([1]), "float32 .* expected float64"),
        (np.zeros((1, 2)), np.zeros(2), r"\(1, 2\).*\(2,\)"),
    ],
)
def test_small_differences_count(actual, expected, words):
    with pytest.raises(AssertionError, match=words):
        assert_same(actual, expected)


def test_nans_byte_orders_and_lists_are_the_same():
    assert_same(np.float32([np.nan, 0.1]), np.array([-np.nan, 0.1], ">f4"))
    assert_same(hl.Buffer(np.float32([1, 0.1])), [1, 0.1])


def test_a_right_kernel_passes_on_each_target(hl_target):
    photo = hl.ImageParam(hl.UInt(8), 3, "photo", layout="hwc")
    table = hl.ImageParam(hl.Float(32), 1, "table")
    gain = hl.Param(hl.Float(32), "gain", 2.0)
    both = hl.Func("both")
    both[x, y, c] = (table[photo[x + 2, y, c]] * gain, photo[x, y, c])
    kernel = hl.jit(both.bound(c, 0, 4), [photo, table, gain], target=hl_target)

    def expected(photo, table, gain):
        assert (photo.shape[2], gain) == (4, 1.5)
        return table[photo[:, 2:]] * np.float32(gain), photo[:, :-2]

    assert_matches(kernel, expected, sizes=[(1, 1), (9, 5)], gain=1.5)


def test_without_a_function_the_definitions_judge_the_schedule():
    image = hl.ImageParam(hl.Float(32), 1, "image")
    thirds = hl.Func("thirds")
    thirds[x] = image[x] / 3
    assert_matches(hl.jit(thirds.vectorize(x, 8)))
    with pytest.raises(AssertionError, match="off by 1 ulps"):
        assert_matches(hl.jit(thirds, fast_math=True))


def test_a_fault_at_special_values_alone_is_found():
    kernel = kernel_of(lambda image: hl.max(image[x, y], 0))
    assert_matches(kernel, lambda image: np.maximum(image, 0), special_values=False)
    with pytest.raises(AssertionError, match=r"(?s)result.*special values.*expected nan"):
        assert_matches(kernel, lambda image: np.maximum(image, 0))


def test_a_fault_at_one_size_or_stride_alone_is_found():
    kernel = kernel_of(lambda image: image[x, y] + hl.u8(image.width() == 1), hl.UInt(8))
    with pytest.raises(AssertionError, match=r"image(\$\d+)? of shape \(1, 1\)"):
        assert_matches(kernel, np.copy)
    kernel = kernel_of(lambda image: image[x, y] + hl.u8(image.dim(0).stride() < 0), hl.UInt(8))
    with pytest.raises(AssertionError, match="reversed arrays"):
        assert_matches(kernel, np.copy)


def test_constrained_strides_are_respected_and_arguments_may_go_by_name():
    pixels = hl.ImageParam(hl.Int(16), 2, "pixels")
    pixels.dim(0).set_stride(1)
    twice = hl.Func("twice")
    twice[x, y] = pixels[x, y] * 2
    assert_matches(hl.jit(twice), lambda *, pixels: pixels * np.int16(2))


def test_misuse_is_explained():
    with pytest.raises(TypeError, match=r"hl\.jit"):
        assert_matches(hl.Func("f"))
    with pytest.raises(TypeError, match="no argument named 'gian'"):
        assert_matches(kernel_of(lambda image: image[x, y]), gian=1)


def test_the_fixture_runs_each_target_or_those_asked_for(pytester):
    pytester.makepyfile("def test_it(hl_target): print('on', hl_target)")
    plugin = ("-p", "halide_c._pytest_plugin", "-p", "no:hypothesispytest", "-sv")
    listing = pytester.runpytest(*plugin, "--collect-only", "-q").stdout.str()
    assert all(f"[host{name}]" in listing for name in ("", "-opencl", "-simulator", "-reference"))
    result = pytester.runpytest(*plugin, "--hl-target", "host-reference")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*on *-reference*"])
