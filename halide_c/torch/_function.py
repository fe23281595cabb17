"""What `halide_c.torch.function` returns: it turns a call into calls of the operator.

Dynamo cannot follow a Kernel's binding of arguments, nor the tracing of a NumPy function. So it
sees one opaque step, which PyTorch's later stages run on tensors that have no elements.
"""

from __future__ import annotations

import uuid
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

import halide_c as hl

from .._tracing.function import FusedFunction
from .._tracing.whole import Foreign, call_whole
from ._operator import device_of, operation_for

_functions = WeakValueDictionary[str, "Function"]()


class Function:
    """A differentiable operation on tensors: see `halide_c.torch.function`."""

    def __init__(self, kernel: Any) -> None:
        if not isinstance(kernel, hl.Kernel | FusedFunction):
            raise TypeError(f"Expected a Kernel or a function from hl.jit, not {kernel!r}.")
        self.kernel, self._key = kernel, uuid.uuid4().hex
        self._operation = operation_for(kernel) if isinstance(kernel, hl.Kernel) else None
        _functions[self._key] = self

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        return _apply(self._key, values, named)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.kernel,)

    def __repr__(self) -> str:
        return f"halide_c.torch.function({self.kernel!r})"


def _shapes(kernel: hl.Kernel, shape: Any) -> list[Any] | None:
    """As `Kernel._shapes`, but it leaves symbols as they are."""
    if shape is None:
        return None
    items, count = tuple(shape) if np.iterable(shape) else (shape,), len(kernel._models)
    shapes = [*items] if len(items) == count and all(map(np.iterable, items)) else [items] * count
    kernel._shapes([[1 if isinstance(n, torch.SymInt) else n for n in each] for each in shapes])
    return shapes


class _Tensors(Foreign):
    """A decorated function is traced for particular sizes and numbers, so symbols are fixed."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []

    def describe(self, value: Any) -> tuple[tuple[int, ...], str] | None:
        if not isinstance(value, torch.Tensor):
            return None
        self.tensors.append(value)
        return (*map(int, value.shape),), str(value.dtype).removeprefix("torch.")

    def plain(self, value: Any) -> Any:
        kind = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(type(value))
        return kind(value) if kind else value

    def constant(self, array: Any) -> Any:
        return torch.tensor(array.copy()).to(device_of(self.tensors))

    def run(self, kernel: hl.Kernel, arguments: list[Any], shapes: list[Any]) -> list[Any]:
        device = device_of(self.tensors)
        return [each.to(device) for each in operation_for(kernel)(arguments, shapes)]


def _apply(key: str, values: Any, named: Any) -> Any:
    function = _functions[key]
    kernel, operation = function.kernel, function._operation
    if isinstance(kernel, FusedFunction):
        return call_whole(kernel, values, named, _Tensors())
    assert operation
    *given, out, shape, param_map = kernel._bind(*values, **named)
    if out is not None:
        raise TypeError(f"{function!r} takes no out, since a gradient cannot pass through one.")
    chosen = enumerate(kernel._chosen(given, param_map))
    inputs = [None if kernel._is_default(position, each) else each for position, each in chosen]
    results = operation(inputs, _shapes(kernel, shape))
    return results[0] if len(results) == 1 else tuple(results)


torch.compiler.allow_in_graph(_apply)
