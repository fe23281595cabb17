"""Calling a Kernel on CUDA arrays, where they are and on their library's stream.

The first such array leads: its library makes the results, and its stream takes the work. Another
library's stream and that one wait for each other, around the call.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._data.buffer import Buffer
from .._native import DeviceError
from .libraries import Library, cuda_library
from .running import as_image, warn

if TYPE_CHECKING:
    from .kernel import Kernel

SMALL_BYTES = 64 << 10  # A host array of up to this size goes along with the launch.


@functools.cache
def _waiter() -> Any:
    """A thread that holds arrays until their work is done. Few need it, so it is imported late."""
    return importlib.import_module("concurrent.futures").ThreadPoolExecutor(1, "halide_c-cuda")


class CudaCall:
    """One call. `leader` is an array of `library`'s."""

    __slots__ = ("held", "kernel", "leader", "library", "ordinal", "others", "results", "stream")

    def __init__(self, kernel: Kernel, library: Library, leader: Any) -> None:
        self.kernel, self.library, self.leader = kernel, library, leader
        self.ordinal = library.ordinal(leader)
        self.stream = library.stream(self.ordinal)
        self.others: list[int] = []  # Streams.
        self.held: list[Any] = []  # Capsules that no stream of their own protects.
        self.results: list[Any] = []

    def export(self, position: int, value: Any) -> Any:
        """A CUDA array as a capsule. Any other value as the extension takes it."""
        library = cuda_library(value)
        if library is None:
            return self.host_value(position, value)
        capsule = library.export(value, self.stream)
        if not library.has_streams:
            self.held.append(capsule)
        elif library is not self.library:
            self.others.append(library.stream(self.ordinal))
            _native.order_streams(self.ordinal, self.others[-1], self.stream)
        return capsule

    def host_value(self, position: int, value: Any) -> Any:
        slot = self.kernel._slots[position]
        if slot.axes is None:
            return value
        image = as_image(slot, value)
        if isinstance(image, Buffer):
            is_brought = self.kernel._is_default(position, image) or image._is_on_cuda(self.ordinal)
            size = 0 if is_brought else image.size_in_bytes()
        else:
            size = getattr(image, "nbytes", 0)
        if slot.is_output or size > SMALL_BYTES:
            raise DeviceError(
                f"{slot} was given an array on the host, but other arrays of the call are on CUDA "
                f"device {self.ordinal}, so it would be copied every time. Move it there first."
            )
        return image

    def make(self, number: int, shape: Sequence[int]) -> Any:
        result = self.library.empty(self.leader, shape, self.kernel._dtype_names[number])
        self.results.append(result)
        capsule = self.library.export(result, self.stream)
        if not self.library.has_streams:
            self.held.append(capsule)
        return capsule

    def run(self, values: Sequence[Any], shapes: tuple[Any, ...] | None = None) -> bool:
        """Whether it could. Unless the outputs are among the values, they become `results`."""
        exported = tuple(map(self.export, range(len(values)), values))
        try:
            return _native.run_on_cuda(
                self.kernel._executable, exported, shapes, self.make, self.ordinal, self.stream
            )
        finally:
            for other in self.others:
                _native.order_streams(self.ordinal, self.stream, other)
            if self.held:
                mark = _native.mark_stream(self.ordinal, self.stream)
                _waiter().submit(_native.wait_for_mark, self.ordinal, mark, self.held)

    def into_new(self, inputs: list[Any], shape: Any) -> Any:
        shapes = None if shape is None else tuple(self.kernel._shapes(shape))
        if not self.run(inputs, shapes):
            self.results = [
                self.library.from_host(self.leader, each)
                for each in self.by_host(inputs, None, shape)
            ]
        elif not self.library.has_streams:
            self.results = [self.library.finished(each, self.stream) for each in self.results]
        return self.results[0] if len(self.results) == 1 else tuple(self.results)

    def into(self, inputs: list[Any], outputs: list[Any]) -> None:
        libraries = [cuda_library(each) or self.library for each in outputs]
        for library, output in zip(map(cuda_library, outputs), outputs, strict=True):
            if library:
                library.prepare_to_write(output)
        if self.run(inputs + outputs):
            return
        # They may overlap the inputs.
        results = [library.copy(each) for library, each in zip(libraries, outputs, strict=True)]
        if not self.run(inputs + results):
            pairs = zip(libraries, outputs, self.by_host(inputs, outputs, None), strict=True)
            results = [library.from_host(output, result) for library, output, result in pairs]
        for output, result in zip(outputs, results, strict=True):
            output[...] = result

    def by_host(self, inputs: list[Any], outputs: list[Any] | None, shape: Any) -> list[Any]:
        """The results, from copies on the host. This is also what says why an array will not do."""
        for slot, value in zip(self.kernel._slots, inputs + (outputs or []), strict=False):
            if (library := cuda_library(value)) and library.ordinal(value) != self.ordinal:
                raise DeviceError(
                    f"{slot} was given an array on CUDA device {library.ordinal(value)}, but the "
                    f"first array of the call is on device {self.ordinal}. Move them to one."
                )
        results = self.kernel._call_on(on_host(inputs), outputs and on_host(outputs), shape)
        warn(
            f"{self.kernel!r} copies its CUDA arrays to the host and back, since the host reads or "
            "writes one: in a stage with no GPU loop, an extern function, or a bound that depends "
            "on an element."
        )
        return [np.asarray(each) for each in (results if type(results) is tuple else [results])]


def on_host(values: Sequence[Any]) -> list[Any]:
    """With a copy of each CUDA array."""
    return [library.to_host(each) if (library := cuda_library(each)) else each for each in values]
