"""The custom operator `halide_c::call`, which runs any Kernel on tensors.

PyTorch never forgets an operator, so there is only this one, and its first argument says which
Kernel to run. A backward pass is a Kernel too, and goes through the same operator. So it can be
compiled, and differentiated in its turn.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import numbers
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

import halide_c as hl

from .._base import bfloat
from .._run.running import Slot
from ._adjoints import Request, backward_of
from ._shapes import extents_of

_SCHEMA = (
    "(Tensor[] tensors, str key, str kinds, SymInt[] integers, float[] floats, SymInt[]? sizes)"
    " -> Tensor[]"
)
_TENSOR, _INTEGER, _FLOAT, _DEFAULT = "tif-"  # `kinds` has one of these for each input slot.
_RECENT_KERNELS = 64

_serials = itertools.count()
_operations = WeakValueDictionary[str, "Operation"]()
_compiled: set[Operation] = set()  # A compiled graph has only the key, and may run at any time.


class Operation:
    """A Kernel that the operator can find, with the backward passes that it has needed."""

    def __init__(self, kernel: hl.Kernel) -> None:
        count = len(kernel._settings.defaults)
        self.kernel, self.inputs, self.results = (
            kernel,
            kernel._slots[:count],
            kernel._slots[count:],
        )
        self.backwards: dict[Request, tuple[Operation | None, Sequence[int]]] = {}
        # PyTorch keeps compiled graphs on disk, for processes in which the serials differ.
        layouts = repr([slot.axes for slot in kernel._slots]).encode()
        digest = hashlib.sha256(kernel._executable.encoding + layouts).hexdigest()[:32]
        self.key = f"{digest}_{next(_serials)}"
        _operations[self.key] = self

    def __call__(self, values: Sequence[Any], shapes: Sequence[Sequence[Any]] | None) -> list[Any]:
        """Takes a value or None for each input slot, and None or a shape for each result."""
        kinds = "".join(map(_kind_of, self.inputs, values))

        def those(kind: str) -> list[Any]:
            return [value for value, own in zip(values, kinds, strict=True) if own == kind]

        integers = [n if isinstance(n, torch.SymInt) else int(n) for n in those(_INTEGER)]
        floats = [*map(float, those(_FLOAT))]
        sizes = None if shapes is None else [size for shape in shapes for size in shape]
        return _call(those(_TENSOR), self.key, kinds, integers, floats, sizes)  # type: ignore[no-any-return]

    def shapes(self, sizes: Sequence[Any] | None) -> list[list[Any]] | None:
        """One for each result, from all of them end to end."""
        rest = iter(sizes or ())
        return None if sizes is None else [[*itertools.islice(rest, s.rank)] for s in self.results]

    def backward(self, request: Request) -> tuple[Operation | None, Sequence[int]]:
        """As `backward_of`."""
        if request not in self.backwards:
            kernel, positions = backward_of(self.kernel, request)
            self.backwards[request] = Operation(kernel) if kernel else None, positions
        return self.backwards[request]


@functools.lru_cache(_RECENT_KERNELS)
def operation_for(kernel: hl.Kernel) -> Operation:
    """The same one as last time if that was recent, so that its backward passes serve again."""
    return Operation(kernel)


def _kind_of(slot: Slot, value: Any) -> str:
    if value is None:
        return _DEFAULT
    if slot.is_sampler:
        raise TypeError(f"{slot} cannot pass through PyTorch. Set it before making the Kernel.")
    if isinstance(value, torch.Tensor) and (slot.axes is not None or not value.ndim):
        if torch.autograd.forward_ad.unpack_dual(value).tangent is not None:
            raise NotImplementedError(f"{slot} was given a tangent, but there is no forward mode.")
        return _TENSOR
    if slot.axes is not None:
        raise TypeError(f"{slot} takes a tensor, not a {type(value).__name__}.")
    if isinstance(value, numbers.Integral | np.bool_ | torch.SymInt | torch.SymBool):
        return _INTEGER
    if isinstance(value, numbers.Real | torch.SymFloat):
        return _FLOAT
    given = f"the shape {[*value.shape]}" if hasattr(value, "shape") else repr(value)
    raise TypeError(f"{slot} takes a number or a tensor of no dimensions, but was given {given}.")


def _values(kinds: str, tensors: Any, integers: Any, floats: Any) -> list[Any]:
    rest = {_TENSOR: iter(tensors), _INTEGER: iter(integers), _FLOAT: iter(floats)}
    return [None if kind == _DEFAULT else next(rest[kind]) for kind in kinds]


def device_of(tensors: Sequence[Any]) -> Any:
    """Where the results go. As in PyTorch, a number on the CPU goes with a tensor anywhere."""
    return next((each.device for each in tensors if not each.is_cpu), torch.device("cpu"))


def _argument(slot: Slot, value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if slot.axes is None:
        return value.item()
    if not value.is_cpu:
        return value.detach()
    if value.dtype is torch.bfloat16:
        return value.resolve_neg().view(torch.int16).numpy(force=True).view(bfloat.DTYPE)
    return value.numpy(force=True)


def _tensor(result: Any) -> Any:
    if isinstance(result, torch.Tensor):
        return result
    array = np.asarray(result, order="C")
    if array.dtype == bfloat.DTYPE:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _run(tensors: Any, key: str, kinds: str, integers: Any, floats: Any, sizes: Any) -> list[Any]:
    operation, device = _operations[key], device_of(tensors)
    inputs = [*map(_argument, operation.inputs, _values(kinds, tensors, integers, floats))]
    results = operation.kernel._call_on(inputs, None, operation.shapes(sizes))
    return [_tensor(each).to(device) for each in (results if type(results) is tuple else [results])]


def _fake(tensors: Any, key: str, kinds: str, integers: Any, floats: Any, sizes: Any) -> list[Any]:
    operation, device = _operations[key], device_of(tensors)
    if device.type != "meta":
        _compiled.add(operation)
    kernel, values = operation.kernel, _values(kinds, tensors, integers, floats)
    extents = extents_of(kernel, values, operation.shapes(sizes))
    return [
        torch.empty(extent.shape, dtype=getattr(torch, name), device=device)
        for extent, name in zip(extents, kernel._dtype_names, strict=True)
    ]


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    tensors, key, ctx.kinds, ctx.integers, ctx.floats, ctx.sizes = inputs
    ctx.operation = _operations[key]
    ctx.save_for_backward(*tensors)
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, adjoints: Sequence[Any]) -> tuple[Any, ...]:
    operation: Operation = ctx.operation
    values = _values(ctx.kinds, ctx.saved_tensors, ctx.integers, ctx.floats)
    positions = [i for i, kind in enumerate(ctx.kinds) if kind == _TENSOR]
    wanted = itertools.compress(positions, ctx.needs_input_grad[0])
    used = [i for i, each in enumerate(adjoints) if each is not None and each.is_floating_point()]
    extents = extents_of(operation.kernel, values, operation.shapes(ctx.sizes))
    request = Request(
        tuple(i for i in wanted if operation.inputs[i].type.is_float()),
        (*used,),
        any(low for i in used for low in extents[i].mins),
    )
    backward, found = operation.backward(request)
    gradients = {}
    if backward:
        added = [v for i in used for v in (adjoints[i], *[*extents[i].mins] * request.is_shifted)]
        results = backward(values + added, [values[i].shape for i in found])
        gradients = {i: each.to(values[i]) for i, each in zip(found, results, strict=True)}
    # PyTorch wants the structure of the arguments, in which an empty list is one of no tensors.
    rest: list[Any] = [[] if each == [] else None for each in (ctx.integers, ctx.floats, ctx.sizes)]
    return [*map(gradients.get, positions)], None, None, *rest


_call = torch.library.custom_op("halide_c::call", _run, mutates_args=(), schema=_SCHEMA)
_call.register_fake(_fake)
_call.register_autograd(_backward, setup_context=_save)
