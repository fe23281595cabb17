"""Libraries of CUDA arrays, all driven alike: the real ones, or imitations on the stand-in."""

import contextlib
import ctypes
import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import halide_c as hl
from fuzz import stand_in_cuda

word = ctypes.c_uint64
_streams, _numbers = [0], itertools.cycle([2, 3, 4, 5])
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
JAX_STREAM = 7


def driver(name, *arguments):
    library = stand_in_cuda.load_unless_real()
    library.cuCtxPushCurrent_v2(None)
    assert (
        getattr(library, f"cu{name}")(*(word(a) if isinstance(a, int) else a for a in arguments))
        == 0
    )
    library.cuCtxPopCurrent_v2(None)


class Memory(np.ndarray):
    """Bytes on the host, with a twin on the device that is freed in its own stream's order."""

    def __del__(self):
        if hasattr(self, "address"):
            driver("MemFreeAsync", self.address, self.stream)

    def move(self, name, stream):
        ends = [self.address, self.ctypes.data][:: 1 if name == "HtoD" else -1]
        driver(f"Memcpy{name}Async_v2", *ends, self.nbytes, stream)
        if name == "DtoH":
            driver("StreamSynchronize", stream)


class Ordinal(int, contextlib.nullcontext):
    id = property(int)
    enter_result = None


class Imitation(np.lib.mixins.NDArrayOperatorsMixin):
    """Its `view`, on the host, says where the elements are, but holds them only for a moment."""

    def __init__(self, memory, view, device):
        self.memory, self.view, self.shape, self.device = memory, view, view.shape, Ordinal(device)

    @classmethod
    def stream(cls):
        return _streams[-1]

    @classmethod
    def empty(cls, shape, dtype, device=0):
        count = int(np.prod(shape))
        memory, address = (
            Memory(max(count, 1) * np.dtype(dtype).itemsize + 3 & -4, np.uint8),
            word(),
        )
        driver("MemAllocFromPoolAsync", ctypes.byref(address), memory.nbytes, 0, cls.stream())
        memory.address, memory.stream = address.value, cls.stream()
        return cls(memory, np.ndarray(shape, dtype, memory), device)

    @classmethod
    def asarray(cls, values, device=0):
        array = cls.empty(values.shape, values.dtype, device)
        array.view[...] = values
        array.memory.move("HtoD", cls.stream())
        return array

    def get(self):
        self.memory.move("DtoH", self.stream())
        return self.view.copy()

    def copy(self):
        return self.asarray(self.get())

    def __getitem__(self, index):
        index = index if type(index) is tuple else (index,)
        return type(self)(self.memory, self.view[(*index, ...)], self.device)

    def __setitem__(self, index, other):
        values, index = (e.get() if isinstance(e, Imitation) else e for e in (other, index))
        self.get()
        self.view[index] = values
        self.memory.move("HtoD", self.stream())

    def reshape(self, shape):
        return type(self)(self.memory, self.view.reshape(shape, copy=False), self.device)

    @property
    def dtype(self):
        return self.view.dtype

    @property
    def ndim(self):
        return self.view.ndim

    @property
    def T(self):
        return type(self)(self.memory, self.view.T, self.device)

    def __dlpack_device__(self):
        return 2, int(self.device)

    def __dlpack__(self, stream=None):
        if stream != -1:
            hl._native.order_streams(0, self.stream(), stream or 0)
        capsule = self.view.__dlpack__()
        tensor = (word * 5).from_address(_contents(capsule, b"dltensor"))
        if tensor[4] and isinstance(
            self, CuPyArray
        ):  # Its negative strides are out by 2**64 bytes.
            for axis, step in enumerate(self.view.strides):
                word.from_address(tensor[4] + 8 * axis).value = step % 2**64 // self.view.itemsize
        tensor[0] += self.memory.address - self.memory.ctypes.data
        tensor[1] = 2 | self.device << 32
        return capsule


class CuPyArray(Imitation):
    """Its own operations are NumPy's, on copies."""

    __module__ = "cupy"

    def __array__(self, dtype=None, copy=None):
        raise TypeError("It is not on the host.")

    def __array_function__(self, function, types, values, named):
        values = [each.get() if type(each) is CuPyArray else each for each in values]
        return self.asarray(np.asarray(function(*values, **named)))

    def __array_ufunc__(self, ufunc, method, *values, out=()):
        if np.ndarray in map(type, values):
            raise TypeError("An operand is on the host.")
        result = self.__array_function__(getattr(ufunc, method), (), values, {})
        for each in out:
            each[...], result = result, each
        return result

    def __bool__(self):
        return bool(self.get())

    def sum(self):
        return np.sum(self)


class JaxArray(Imitation):
    __module__ = "jaxlib"

    @classmethod
    def stream(cls):
        return JAX_STREAM

    @classmethod
    def from_dlpack(cls, other):
        other.__dlpack__(stream=JAX_STREAM)
        return other.array

    def __array_namespace__(self):
        return JaxArray

    def __array__(self, dtype=None, copy=None):
        return self.get()


@contextlib.contextmanager
def imitated_stream():
    _streams.append(next(_numbers))
    yield _streams[-1]
    driver("StreamSynchronize", _streams.pop())


@contextlib.contextmanager
def real_stream(stream, context):
    hl.current_device("host-cuda").finish()
    with context:
        yield stream
    stream.synchronize()


def imitation(name, monkeypatch):
    if name == "torch":
        pytest.skip("PyTorch needs a real device.")
    if name == "cupy":
        current = SimpleNamespace(get_current_stream=lambda _: SimpleNamespace(ptr=_streams[-1]))
        module = SimpleNamespace(empty=CuPyArray.empty, asarray=CuPyArray.asarray, cuda=current)
        module.ndarray, current.runtime = CuPyArray, SimpleNamespace(is_hip=False)
        monkeypatch.setitem(sys.modules, "cupy", module)
    kind = CuPyArray if name == "cupy" else JaxArray
    return SimpleNamespace(name=name, put=kind.asarray, get=kind.get, new_stream=imitated_stream)


def library_named(name, monkeypatch):
    """It can `put` an ndarray on the device, `get` one back, and work on a `new_stream`."""
    if stand_in_cuda.load_unless_real():
        return imitation(name, monkeypatch)
    module = pytest.importorskip(name)
    if name == "jax":
        return SimpleNamespace(name=name, put=module.numpy.asarray, get=np.asarray)

    def new_stream():
        if name == "cupy":
            return real_stream(stream := module.cuda.Stream(non_blocking=True), stream)
        return real_stream(stream := module.cuda.Stream(), module.cuda.stream(stream))

    if name == "cupy":
        return SimpleNamespace(
            name=name, put=module.asarray, get=module.asnumpy, new_stream=new_stream
        )
    return SimpleNamespace(
        name=name,
        put=lambda values: module.tensor(values, device="cuda"),
        get=lambda tensor: tensor.numpy(force=True),
        new_stream=new_stream,
    )
