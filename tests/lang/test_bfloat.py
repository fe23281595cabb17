"""bfloat16 is the top half of a float32, rounded to even."""

import numpy as np
import pytest

import halide_c as hl

x = hl.Var("x")
BF16 = hl.BFloat(16)


def rounded(values):
    """Of finite float32 values, as float32."""
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def test_the_type():
    assert (str(BF16), BF16.is_float(), BF16.code()) == ("bfloat16", True, hl.TypeCode.BFloat)
    others = (hl.Float(16), hl.UInt(8), hl.Int(16), BF16)
    assert list(map(BF16.can_represent, others)) == [False, True, False, True]
    assert [hl.Float(bits).can_represent(BF16) for bits in (16, 32)] == [False, True]
    assert (hl.cast(BF16, x) + 1.5).type() == hl.Float(32)


@pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])
def test_each_operation_rounds_once_and_buffers_carry_the_bits(target):
    data = np.random.default_rng(0).normal(0, 100, 37).astype(np.float32)
    data[:3] = 1 + 2**-8, 1 + 3 * 2**-8, 1e-39
    narrow = (
        hl.lambda_func(x, hl.cast(BF16, hl.Buffer(data)[x])).vectorize(x, 8).realize([37], target)
    )
    assert [narrow[i] for i in range(37)] == rounded(data).tolist()
    image, scale = hl.ImageParam(BF16, 1, "image"), hl.Param(BF16, "scale", 0.3)
    image.set(np.asarray(narrow))
    f = hl.lambda_func(x, hl.f32(image[x] * scale + image[x])).vectorize(x, 8)
    expected = rounded(rounded(rounded(data) * rounded(np.float32([0.3]))) + rounded(data))
    assert np.array(f.realize([37], target)).tolist() == expected.tolist()


def test_elements_are_set_with_one_rounding():
    buffer = hl.Buffer(BF16, [1])
    cases = {1 + 2**-8 + 2**-40: 1 + 2**-7, 1 + 2**-8: 1, 3.4e38: np.inf, -(2.0**-134): 0, 3: 3}
    for given, kept in cases.items():
        buffer[0] = given
        assert buffer[0] == kept
    buffer.fill(0.3)
    assert buffer.all_equal(0.3)
    assert not buffer.all_equal(0.31)


def test_an_array_of_another_type_is_refused_with_the_way_to_pass_bits():
    image = hl.ImageParam(BF16, 1, "image")
    kernel, bits = hl.jit(hl.lambda_func(x, hl.f32(image[x])), [image]), np.uint16([0x3FC0])
    with pytest.raises(hl.BoundsError, match=r"\.view\(\[\('bfloat16'"):
        kernel(bits)
    assert kernel(bits.view([("bfloat16", "<u2")])).tolist() == [1.5]
