"""Arrays from other libraries go in with no copy, and Buffers go out the same way.

tools/check_install.sh also runs this file alone, against an installed wheel and an old NumPy.
"""

import array

import numpy as np
import pytest
from PIL import Image

import halide_c as hl
from halide_c.testing import assert_same

x, y, c = hl.vars("x y c")
GREY = np.arange(12, dtype=np.float32).reshape(3, 4)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OnlyConvertible:
    def __array__(self, dtype=None, copy=None):
        return GREY.copy()


class OnADevice:
    def __dlpack__(self, **options):
        raise BufferError("It is on a GPU.")

    def __dlpack_device__(self):
        return 10, 0  # ROCm.


def doubling():
    image, twice = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("twice")
    twice[x, y] = image[x, y] * 2
    return image, twice, hl.jit(twice, [image])


def test_dlpack_goes_wherever_an_array_does():
    image, twice, kernel = doubling()
    foreign, out = OnlyDLPack(GREY.T), np.zeros((4, 3), np.float32)
    assert np.shares_memory(hl.Buffer(foreign), GREY)
    assert_same(kernel(foreign), GREY.T * 2)
    assert_same(twice.realize([3, 4], param_map={image: foreign}), GREY.T * 2)
    twice.compile_to_callable([image])(foreign, out)
    assert_same(out, GREY.T * 2)
    image.set(foreign)
    assert np.shares_memory(image.get(), GREY)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="It reads DLPack only.")
def test_dlpack_takes_results():
    image, twice, kernel = doubling()
    first, second = np.zeros((2, 3, 4), np.float32)
    kernel(GREY, out=OnlyDLPack(first))
    twice.realize(OnlyDLPack(second), param_map={image: GREY})
    assert_same([first, second], np.stack([GREY * 2] * 2))


def test_the_buffer_protocol_goes_in_and_takes_results():
    out = array.array("f", [0] * 12)
    doubling()[-1](memoryview(GREY), out=memoryview(out).cast("B").cast("f", (3, 4)))
    assert list(out) == list(GREY.ravel() * 2)


def test_whatever_numpy_converts_goes_in_but_takes_no_results():
    photo, negative = hl.ImageParam(hl.UInt(8), 3, layout="hwc"), hl.Func()
    negative[x, y, c] = 255 - photo[x, y, c]
    result = hl.jit(negative, [photo])(Image.new("RGB", (5, 2), (10, 20, 30)))
    assert_same(result, np.broadcast_to(np.uint8([245, 235, 225]), (2, 5, 3)))
    kernel = doubling()[-1]
    assert_same(kernel(OnlyConvertible()), GREY * 2)
    with pytest.raises(hl.BoundsError, match="not OnlyConvertible"):
        kernel(GREY, out=OnlyConvertible())


def test_memory_that_cannot_be_shared_is_refused():
    with pytest.raises(
        hl.BoundsError, match=r"Input image.*It is on a GPU\. It must be on the CPU"
    ):
        doubling()[-1](OnADevice())


def test_a_buffer_is_an_array_in_its_own_layout():
    pixels = np.arange(24, dtype=np.uint16).reshape(2, 4, 3)
    buffer = hl.Buffer(pixels, layout="hwc")
    assert (buffer.shape, buffer.ndim, buffer.dtype, buffer.width()) == ((2, 4, 3), 3, np.uint16, 4)
    exported = np.from_dlpack(buffer)
    assert np.shares_memory(exported, pixels)
    assert not np.shares_memory(buffer.__array__(copy=True), pixels)
    del buffer
    assert_same(exported, pixels)


def test_pytorch():
    torch = pytest.importorskip("torch")
    kernel, tensor, out = doubling()[-1], torch.from_numpy(GREY.copy()).T, torch.zeros(4, 3)
    assert np.asarray(hl.Buffer(tensor)).ctypes.data == tensor.data_ptr()
    assert kernel(tensor, out=out) is out
    assert torch.equal(out, tensor * 2)
    assert torch.from_dlpack(hl.Buffer(out)).data_ptr() == out.data_ptr()
    with pytest.raises(hl.BoundsError, match="detach"):
        kernel(torch.zeros(2, 2, requires_grad=True))
    with pytest.raises(hl.BoundsError, match="float16, float32"):
        kernel(torch.zeros(2, 2, dtype=torch.bfloat16))


def test_jax():
    jnp = pytest.importorskip("jax.numpy")
    kernel, values = doubling()[-1], jnp.array(GREY)
    assert np.asarray(hl.Buffer(values)).ctypes.data == values.unsafe_buffer_pointer()
    assert_same(jnp.from_dlpack(hl.Buffer(kernel(values))), GREY * 2)
    with pytest.raises(hl.BoundsError, match="read-only"):
        kernel(GREY, out=values)
