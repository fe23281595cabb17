"""A Kernel's backward pass, as another Kernel. Nothing here needs PyTorch."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import halide_c as hl

from .._run.kernel import _decode


class Request(NamedTuple):
    """Which backward pass is wanted."""

    inputs: tuple[int, ...]  # The slots that need a gradient.
    results: tuple[int, ...]  # The results that have an adjoint.
    is_shifted: bool  # Whether `bound` makes any of those start at a coordinate other than 0.


class _Builder:
    """Defines the gradients, over a new copy of the Kernel's Funcs."""

    def __init__(self, kernel: hl.Kernel, request: Request) -> None:
        count = len(kernel._settings.defaults)
        self.request, self.result_slots = request, kernel._slots[count:]
        self.layouts = [slot.axes for slot in kernel._slots[:count]]
        # New images have none of the constraints of the old, and are not embedded.
        images = [
            None if slot.axes is None else hl.ImageParam(slot.type, slot.rank, slot.name)
            for slot in kernel._slots[:count]
        ]
        pipeline = hl.Pipeline()
        self.inputs: list[Any] = [*pipeline._revive(kernel._executable.encoding, (*images,))]
        self.derivatives, first = list[hl.Derivative](), 0
        for output in pipeline.outputs():
            used = [i for i in range(output.outputs()) if first + i in request.results]
            if used:
                self.derivatives.append(self.differentiate(output, first, used))
            first += output.outputs()

    def new_adjoint(self, number: int) -> tuple[hl.ImageParam, list[Any]]:
        """A result's adjoint, and the coordinates at which that result starts."""
        slot, name = self.result_slots[number], f"adjoint_{len(self.inputs)}"
        image = hl.ImageParam(slot.type, slot.rank, name)
        count = slot.rank * self.request.is_shifted
        mins = [hl.Param(hl.Int(32), f"{name}_min_{d}") for d in range(count)]
        self.inputs += [image, *mins]
        self.layouts += [slot.axes, *[None] * count]
        return image, mins or [0] * slot.rank

    def differentiate(self, output: hl.Func, first: int, elements: list[int]) -> hl.Derivative:
        """Some elements of an output, whose results are numbered from `first`."""
        at = _coordinates(output.dimensions())
        used, adjoint = (hl.Func(f"{output.name()}_{role}") for role in ("used", "adjoint"))
        used[at] = [output[at][i] for i in elements]
        images, mins = zip(*(self.new_adjoint(first + i) for i in elements), strict=True)
        adjoint[at] = [image[tuple(map(operator.sub, at, mins[0]))] for image in images]
        bounds = [(low, images[0].dim(d).extent()) for d, low in enumerate(mins[0])]
        return hl.propagate_adjoints(used, adjoint, bounds)

    def gradient(self, position: int) -> hl.Func | None:
        """In the input's own type. There is none if no result depends on it."""
        subject = self.inputs[position]
        at = _coordinates(len(self.layouts[position] or ()))
        terms = [d[subject][at] for d in self.derivatives if d[subject].defined()]
        if not terms:
            return None
        total = hl.Func(f"{subject.name()}_gradient")
        total[at] = hl.cast(subject.type(), functools.reduce(operator.add, terms))
        return total


def _coordinates(rank: int) -> tuple[hl.Var, ...]:
    return tuple(hl.Var(f"d{d}") for d in range(rank))


def backward_of(kernel: hl.Kernel, request: Request) -> tuple[hl.Kernel | None, Sequence[int]]:
    """The Kernel for the gradients that are not plainly zero, and the slots that they are for.

    It takes the first Kernel's inputs, and then each adjoint, with its mins if they are shifted.
    """
    builder, settings = _Builder(kernel, request), kernel._settings
    found = {i: func for i in request.inputs if (func := builder.gradient(i)) is not None}
    if not found:
        return None, ()
    plain = hl.jit(
        [*found.values()],
        builder.inputs,
        target=settings.target,
        fast_math=settings.fast_math,
        autoschedule=True,
    )
    added = len(builder.inputs) - len(settings.defaults)
    settings = plain._settings._replace(
        defaults=(*settings.defaults, *[None] * added),
        layouts=(*builder.layouts, *(builder.layouts[i] or () for i in found)),
    )
    return _decode(plain._executable.encoding, settings), [*found]
