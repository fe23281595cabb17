"""Plans over CUDA arrays, which are filtered where they are.

The images stay on the device. Weights, footprints and matrices decide the plan, so those are read
on the host.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import halide_c as hl

from .._run.cuda import SMALL_BYTES
from .._run.libraries import cuda_library, name_of
from ._images import Dtype
from ._plans import Plan, kernel_for, split

_IMAGES = ("output", "mask", "coordinates")


def dtype_of(array: Any) -> Dtype:
    """That of any library's array, as NumPy's."""
    if isinstance(array.dtype, np.dtype):
        return array.dtype
    name = name_of(array.dtype)
    return np.dtype(name if name in np.sctypeDict else [(name, np.uint16)])


def as_setting(name: str, value: Any) -> Any:
    """An argument as a plan takes it."""
    if name == "output" and type(value).__module__ == "torch" and not hasattr(value, "shape"):
        return name_of(value)
    library = name not in _IMAGES and cuda_library(value)
    return library.to_host(value) if library else value


def refuse_scipy(name: str, values: Sequence[Any]) -> None:
    """Precedes a call that is left to SciPy."""
    if any(map(cuda_library, values)):
        raise hl.DeviceError(
            f"{name} is SciPy's for complex numbers and for iterations of less than 1, and SciPy "
            "does not take CUDA arrays. Move them to the host, or use cupyx.scipy.ndimage."
        )


class Launcher:
    """Runs one plan. It has a Kernel that takes bools as they are, since JAX has no views."""

    def __init__(self, plans: Mapping[Plan, int]) -> None:
        *_, self.plan = plans
        program, self.arguments = split(plans, None if self.plan.shape else (0,))
        self.kernel = kernel_for(program, None, keeps_bools=True)

    def run(self, sources: Sequence[Any], output: Any) -> Any:
        """Returns `output`, or a new array of the kind of the first source that is CUDA's."""
        leader = next(filter(cuda_library, (*sources, output)))
        library, shape = cuda_library(leader), self.plan.shape
        assert library
        large = [e for e in sources if not cuda_library(e) and e.nbytes > SMALL_BYTES]
        if large or (output is not None and not cuda_library(output)):
            raise hl.DeviceError(
                f"A filter was given a CUDA array, but {'an input' if large else 'its output'} is "
                "on the host, and would be copied every time. Move it to the device first."
            )
        if 0 in shape:
            return library.empty(leader, shape, self.plan.dtype.name) if output is None else output
        remaining = (each if shape else each.reshape(1) for each in sources)

        def argument(value: Any) -> Any:
            if type(value) is np.ndarray and value.nbytes > SMALL_BYTES:
                return library.from_host(leader, value)
            return next(remaining) if type(value) is Plan else value

        arguments = map(argument, self.arguments)
        with library.allowing_64_bits():  # There may be float64 between a filter's passes.
            if output is not None:
                self.kernel(*arguments, out=output if shape else output.reshape(1))
                return output
            result = self.kernel(*arguments, shape=shape or 1)
            return result if shape else result.reshape(())
