"""propagate_adjoints, and the Derivative that it returns."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from . import _native
from ._base.support import wrong_call
from ._data.buffer import Buffer, as_buffer
from ._lang.expr import ExprLike, Ranges, flatten_ranges
from ._lang.func import Func
from ._lang.param import ImageParam, Param
from ._native import HalideError

if TYPE_CHECKING:
    from ._base.arrays import Array

__all__ = ["Derivative", "propagate_adjoints"]


class Derivative:
    """The gradient of an output, from `propagate_adjoints`.

    `d[image]`, `d[param]` and `d[func]` are Funcs with the coordinates of what they are the
    gradient for. `d[func]` is for its first definition, and `d[func, i]` for the values that update
    `i` leaves. Indexing it with something that the output does not read gives an undefined Func.
    """

    __slots__ = ("_gradients",)

    def __init__(self, gradients: Iterable[tuple[object, int, Func | HalideError]], /) -> None:
        # Each entry keeps its subject alive, and so its `id` in use.
        self._gradients = {(id(entry[0]), entry[1]): entry for entry in gradients}

    def __getitem__(self, key: Func | ImageParam | Buffer | Param | tuple[Func, int]) -> Func:
        subject, update = key if isinstance(key, tuple) else (key, -1)
        if not isinstance(subject, Func | ImageParam | Buffer | Param):
            raise TypeError(f"Expected a Func, an ImageParam, a Buffer or a Param, not {key!r}.")
        entry = self._gradients.get((id(subject), operator.index(update) + 1))
        gradient = entry[2] if entry else Func()
        if isinstance(gradient, HalideError):
            raise copy.copy(gradient)
        return gradient


@overload
def propagate_adjoints(output: Func, /) -> Derivative: ...
@overload
def propagate_adjoints(output: Func, adjoint: Buffer | Array | ImageParam, /) -> Derivative: ...
@overload
def propagate_adjoints(output: Func, adjoint: Func, bounds: Ranges, /) -> Derivative: ...
def propagate_adjoints(output: Func, adjoint: Any = None, bounds: Any = None, /) -> Derivative:
    """The gradient of a Func of no dimensions, such as a loss, with respect to all that it reads.

    For any other Func, it is the gradient of the sum of `output * adjoint`: over the whole of an
    image, or for a Func over `bounds`, a `(min, extent)` for each dimension. Gradients are float32,
    or float64 if the output is.
    """
    if not isinstance(output, Func) or isinstance(adjoint, Func) != (bounds is not None):
        raise wrong_call("output", "output, image", "output, func, bounds")
    types, rank = output.types(), output.dimensions()
    described = output._described()
    flat: list[ExprLike]
    if adjoint is None:
        if rank or len(types) > 1:
            raise HalideError(f"{described} is not one number. Sum it, or give its adjoint.")
        adjoint, flat = Func(1.0), []
    elif bounds is None:
        image = adjoint if isinstance(adjoint, ImageParam) else as_buffer(adjoint)
        fields = (_native.image_min, _native.image_extent)
        flat = [field(image, d) for d in range(image.dimensions()) for field in fields]
        adjoint = Func(image)
    else:
        flat = flatten_ranges(bounds)
    if (adjoint.dimensions(), len(flat), adjoint.outputs()) != (rank, 2 * rank, len(types)):
        raise HalideError(
            f"{described} has {rank} dimensions and {len(types)} values, but its adjoint has "
            f"{adjoint.dimensions()} and {adjoint.outputs()}, with {len(flat) // 2} bounds."
        )
    return Derivative(_native.propagate_adjoints(output, adjoint, flat))
