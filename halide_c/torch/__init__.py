"""Kernels and decorated functions as differentiable PyTorch operations.

PyTorch is imported when `function` is first called: `pip install halide_c[torch]`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base import deferred

__all__ = ["function"]


def function(kernel: Callable[..., Any], /) -> Callable[..., Any]:
    """A PyTorch operation that calls a Kernel, or an `hl.jit` function that fuses whole.

        sharpen = halide_c.torch.function(hl.jit(sharp, [photo, amount]))
        sharpen(pixels, amount=torch.tensor(1.5, requires_grad=True)).sum().backward()

    It takes what `kernel` takes, apart from `out`, with tensors on the CPU or on CUDA for arrays.
    A Param may be a tensor of no dimensions. The backward pass is from `propagate_adjoints`, and
    can itself be differentiated. It works under `torch.compile(fullgraph=True)`.
    """
    return deferred.load("torch._function").Function(kernel)  # type: ignore[no-any-return]
