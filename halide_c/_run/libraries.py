"""The libraries whose CUDA arrays we take: how each exports one, makes one and names its stream.

None is imported here. One that has made an array is among `sys.modules` already.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .. import _native
from .._base.arrays import dtype_of
from .._base.type import Type
from .._native import BoundsError, DeviceError

_ON_CUDA = (2, 13)  # DLPack's kinds of device: CUDA, and memory that CUDA manages.
_DEFAULT_STREAM = 1  # As DLPack numbers it. The driver takes that too.


def dtype_name(type: Type) -> str:
    """As all the libraries spell it."""
    dtype = dtype_of(type)
    return dtype.names[0] if dtype.names else dtype.name


@functools.cache
def name_of(dtype: Any) -> str:
    """The same, for any library's dtype. NumPy takes as long as a launch to spell one."""
    return str(dtype).removeprefix("torch.")


class Library:
    """Any that follows the array API standard, as JAX does.

    It has no stream that we can know, so the work goes on the default one, and its arrays are held
    until that is done.
    """

    has_streams = False
    is_like_numpy = (
        False  # Whether it has NumPy's methods and dtypes, and NumPy's functions call it.
    )
    is_mutable = False  # Whether `+=` writes to an array.
    takes_ndarrays = True  # As the other operand of an operator.

    def is_ordinary(self, array: Any) -> bool:
        """Whether the library's operations on it do no more than compute their results."""
        return True

    def is_on_cuda(self, array: Any) -> bool:
        try:
            return array.__dlpack_device__()[0] in _ON_CUDA
        except (BufferError, AttributeError, TypeError):  # It is sharded, or a tracer of JAX's.
            return False

    def ordinal(self, array: Any) -> int:
        return int(array.__dlpack_device__()[1])

    def stream(self, ordinal: int) -> int:
        """The current one."""
        return 0

    def export(self, array: Any, stream: int) -> Any:
        """A capsule. A library with no streams makes `stream` wait until the array is ready."""
        return array.__dlpack__(stream=stream or _DEFAULT_STREAM)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        return like.__array_namespace__().empty(shape, dtype=dtype, device=like.device)

    def allowing_64_bits(self) -> AbstractContextManager[Any]:
        """JAX otherwise narrows every array that it makes."""
        return getattr(sys.modules.get("jax"), "enable_x64", nullcontext)()

    def finished(self, result: Any, stream: int) -> Any:
        """What `empty` gave, once the work that fills it is on the stream."""
        return result.__array_namespace__().from_dlpack(_Filling(result, stream))

    def prepare_to_write(self, array: Any) -> None:
        if type(array).__module__.startswith("jax"):
            raise BoundsError(
                "A JAX array is immutable, so it cannot take results. Leave out `out`."
            )

    def copy(self, array: Any) -> Any:
        return array.__array_namespace__().asarray(array, copy=True)

    def to_host(self, array: Any) -> Any:
        return np.array(array)

    def from_host(self, like: Any, array: Any) -> Any:
        result = like.__array_namespace__().asarray(array, device=like.device)
        if result.dtype != array.dtype:
            raise DeviceError(
                f"The arrays' library made {result.dtype} of {array.dtype}. JAX has 64-bit types "
                "only with jax_enable_x64."
            )
        return result


class _Filling:
    """An array that our stream is still writing, for its own library to take anew."""

    def __init__(self, array: Any, stream: int) -> None:
        self.array, self.stream, self.__dlpack_device__ = array, stream, array.__dlpack_device__

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if stream != -1:
            _native.order_streams(self.__dlpack_device__()[1], self.stream, stream or 0)
        return self.array.__dlpack__(stream=stream, **options)


class _CuPy(Library):
    has_streams = is_like_numpy = is_mutable = True
    takes_ndarrays = False

    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def is_ordinary(self, array: Any) -> bool:
        return type(array) is self.cupy.ndarray

    def is_on_cuda(self, array: Any) -> bool:
        return not self.cupy.cuda.runtime.is_hip

    def ordinal(self, array: Any) -> int:
        return int(array.device.id)

    def stream(self, ordinal: int) -> int:
        return int(self.cupy.cuda.get_current_stream(ordinal).ptr)

    def export(self, array: Any, stream: int) -> Any:
        return array.__dlpack__(stream=-1)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        with like.device:
            return self.cupy.empty(shape, dtype)

    def copy(self, array: Any) -> Any:
        return array.copy()

    def to_host(self, array: Any) -> Any:
        return array.get()

    def from_host(self, like: Any, array: Any) -> Any:
        with like.device:
            return self.cupy.asarray(array)


class _Torch(Library):
    """Its public forms of `export` and `stream` each take longer than a launch."""

    has_streams = is_mutable = True
    takes_ndarrays = False

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def is_ordinary(self, array: Any) -> bool:
        torch = self.torch
        return not (
            torch.compiler.is_compiling()
            or type(array) not in (torch.Tensor, torch.nn.Parameter)
            or (array.requires_grad and torch.is_grad_enabled())
            or torch.autograd.forward_ad._current_level >= 0
            or torch._C._functorch.is_functorch_wrapped_tensor(array)
            or torch._C._len_torch_dispatch_stack()
            or torch._C._is_tracing()
        )

    def is_on_cuda(self, array: Any) -> bool:
        return array.is_cuda and not self.torch.version.hip  # AMD's devices go by the same name.

    def ordinal(self, array: Any) -> int:
        return int(array.get_device())

    def stream(self, ordinal: int) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(ordinal))

    def export(self, array: Any, stream: int) -> Any:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise BoundsError(
                "A tensor requires a gradient, which a Kernel would lose. Call .detach() on it, or "
                "wrap the Kernel with halide_c.torch.function."
            )
        return self.torch._C._to_dlpack(array.resolve_neg() if array.is_neg() else array)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))

    def prepare_to_write(self, array: Any) -> None:
        if array.is_neg():
            raise BoundsError("A tensor that is a negated view cannot take results.")
        self.torch.autograd.graph.increment_version(array)

    def copy(self, array: Any) -> Any:
        return array.clone()

    def to_host(self, array: Any) -> Any:
        if array.dtype is not self.torch.bfloat16:
            return array.numpy(force=True)
        return array.view(self.torch.int16).numpy(force=True).view([("bfloat16", "u2")])

    def from_host(self, like: Any, array: Any) -> Any:
        if not array.dtype.names:
            return self.torch.tensor(array, device=like.device)
        return self.from_host(like, array.view(np.int16)).view(self.torch.bfloat16)


class _Libraries(dict[type, Library | None]):
    """By the class of a value."""

    def __missing__(self, kind: type) -> Library | None:
        packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
        library = None
        is_own = issubclass(kind, np.ndarray | np.generic) or "halide_c" in packages
        if hasattr(kind, "__dlpack_device__") and not is_own:
            make = _Torch if "torch" in packages else _CuPy if "cupy" in packages else Library
            library = next((each for each in self.values() if type(each) is make), None) or make()
        self[kind] = library
        return library


_LIBRARIES = _Libraries()


def cuda_library(value: Any) -> Library | None:
    """None unless the value is an array on a CUDA device."""
    library = _LIBRARIES[type(value)]
    return library if library and library.is_on_cuda(value) else None
