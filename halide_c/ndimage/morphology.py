"""Erosion, which is a minimum; dilation, which is a maximum; and what is made of the two."""

from __future__ import annotations

import importlib.util
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

import halide_c as hl

from .._base.arrays import Array
from ._arguments import LeftToSciPy, Output, axes_of, covering, per_axis, plan_of, result_dtype
from ._calls import public, public_as
from ._images import Dtype, Image, Value, type_of
from ._plans import Plan, Shape, Window, as_dtype, repeated, step, truth
from .order import as_footprint, extreme, over_footprint

_BOOL = np.dtype(bool)
# Costs, in units of what one of our passes spends on an element.
_COST_OF_A_CALL, _COST_OF_A_ROW, _COST_OF_AN_ELEMENT_IN_SCIPY = 80_000, 300, 50
_PASSES_ALWAYS_MADE = 8


# Grey images.


@step
def _difference(a: Image, b: Image, *, within: Dtype) -> Value:
    return hl.cast(type_of(within), a.here()) - hl.cast(type_of(within), b.here())


@step
def _sum(a: Image, b: Image, *, within: Dtype) -> Value:
    return hl.cast(type_of(within), a.here()) + hl.cast(type_of(within), b.here())


def _combined(operation: Callable[..., Plan], a: Plan, b: Plan, dtype: Dtype) -> Plan:
    """As a NumPy ufunc with an `out` of this dtype."""
    within = np.result_type(a.dtype, b.dtype)
    if not np.can_cast(within, dtype, "same_kind"):
        raise TypeError(f"A result of {within} cannot be put in an output of {dtype}.")
    a, b = (truth(each) if each.dtype == _BOOL else each for each in (a, b))
    return as_dtype(operation(a, b, dtype=within, within=within), dtype)


def _subtracted(a: Plan, b: Plan, dtype: Dtype) -> Plan:
    if a.dtype == b.dtype == _BOOL:
        raise TypeError("Bools cannot be subtracted. Convert the input to uint8.")
    return _combined(_difference, a, b, dtype)


class _Operator(Protocol):
    def __call__(self, plan: Plan, dtype: Dtype | None = None, /) -> Plan: ...


def _grey(
    takes_dtype: bool = True,
) -> Callable[[Callable[[Plan, _Operator, _Operator, Dtype], Plan]], Callable[..., Any]]:
    """Makes a public function of a recipe. In SciPy, some ignore an `output` that is a dtype."""

    def publish(recipe: Callable[[Plan, _Operator, _Operator, Dtype], Plan]) -> Callable[..., Any]:
        def operation(
            input: Any,
            size: Any = None,
            footprint: Any = None,
            structure: Any = None,
            output: Any = None,
            mode: Any = "reflect",
            cval: Any = 0.0,
            origin: Any = 0,
            *,
            axes: Any = None,
        ) -> Any:
            if size is None and footprint is None and structure is None:
                raise ValueError("A size, footprint, or structure must be specified.")
            shape = (size, footprint, structure, mode, cval, origin, axes)

            def erode(plan: Plan, dtype: Dtype | None = None) -> Plan:
                return extreme(plan, hl.min, dtype or plan.dtype, *shape)

            def dilate(plan: Plan, dtype: Dtype | None = None) -> Plan:
                return extreme(plan, hl.max, dtype or plan.dtype, *shape, is_flipped=True)

            asked = output if takes_dtype or isinstance(output, Output) else None
            return recipe(input, erode, dilate, result_dtype(asked, input.dtype))

        return public_as(operation, recipe.__name__, recipe.__doc__ or "")

    return publish


@_grey()
def grey_erosion(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The least of each element's neighbours, less the structure's heights if there are any."""
    return erode(image, dtype)


@_grey()
def grey_dilation(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The greatest of the neighbours in the reflected footprint, plus the structure's heights."""
    return dilate(image, dtype)


@_grey()
def grey_opening(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The dilation of the erosion, which removes small bright features."""
    return dilate(erode(image), dtype)


@_grey()
def grey_closing(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The erosion of the dilation, which fills small dark features."""
    return erode(dilate(image), dtype)


@_grey()
def white_tophat(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The input less its opening: the small bright features alone."""
    return _combined(_difference, image, dilate(erode(image), dtype), dtype)


@_grey()
def black_tophat(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The closing less the input: the small dark features alone."""
    return _combined(_difference, erode(dilate(image), dtype), image, dtype)


@_grey(takes_dtype=False)
def morphological_gradient(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The dilation less the erosion."""
    return _subtracted(dilate(image), erode(image, dtype), dtype)


@_grey(takes_dtype=False)
def morphological_laplace(image: Plan, erode: _Operator, dilate: _Operator, dtype: Dtype) -> Plan:
    """The dilation plus the erosion, less twice the input."""
    both = _combined(_sum, dilate(image), erode(image, dtype), dtype)
    return _subtracted(_subtracted(both, image, dtype), image, dtype)


# Structures.


def generate_binary_structure(rank: int, connectivity: int) -> Array:
    """A box of side 3, true where at most `connectivity` coordinates are off the centre."""
    steps = abs(np.indices([3] * max(rank, 0)) - 1).sum(0)
    return np.asarray(steps <= max(connectivity, 1))


def iterate_structure(structure: Any, iterations: int, origin: Any = None) -> Any:
    """The structure that does in one step what this one does in many; and its origin, if given."""
    structure = np.asarray(structure)
    if iterations < 2:
        return structure.copy()
    margins = [(iterations - 1) * (n - 1) for n in structure.shape]
    befores = [(iterations - 1) * (n // 2) for n in structure.shape]
    seed = np.pad(structure != 0, [(b, m - b) for b, m in zip(befores, margins, strict=True)])
    grown = binary_dilation(seed, structure, iterations - 1)
    if origin is None:
        return grown
    return grown, [iterations * each for each in per_axis(origin, structure.shape, "origin")]


# Binary images.


@step
def _zero(image: Image) -> Value:
    return image.here() == 0


@step
def _everywhere(image: Image, *, value: int) -> Value:
    return hl.u8(value)


@step
def _where(mask: Image, new: Image, old: Image) -> Value:
    return hl.select(mask.here() != 0, new.here(), old.here())


@step
def _both(a: Image, b: Image) -> Value:
    return hl.min(a.here(), b.here())


def _truth(plan: Plan) -> Plan:
    return plan if plan.dtype == _BOOL else truth(plan)


def _structure(structure: Any, axes: Shape) -> Array:
    return generate_binary_structure(len(axes), 1) if structure is None else as_footprint(structure)


def _once(plan: Plan, structure: Array, window: Window, is_dilation: bool) -> Plan:
    combine = hl.max if is_dilation else hl.min
    if is_dilation:
        structure, window = np.flip(structure), window.flipped()
    if not structure.any():
        return _everywhere(plan, value=int(not is_dilation))
    return over_footprint(plan, structure, window, combine, _BOOL)


def _is_quicker_in_scipy(plan: Plan, structure: Array, window: Window, iterations: int) -> bool:
    """Each of our iterations is a pass over the array. SciPy's visit only what has just changed.

    They can do so if the structure holds its own origin, and fits in the array.
    """
    size = math.prod(plan.shape)
    cost = _COST_OF_A_CALL + _COST_OF_A_ROW * math.prod(plan.shape[:-1]) + size
    return (
        iterations > max(_PASSES_ALWAYS_MADE, _COST_OF_AN_ELEMENT_IN_SCIPY * size / cost)
        and structure[tuple(-start for start in window.starts)]
        and all(n <= plan.shape[axis] for axis, n in zip(window.axes, window.sizes, strict=True))
        and importlib.util.find_spec("scipy") is not None
    )


def _binary(
    input: Any,
    dilations: tuple[bool, ...],
    structure: Any,
    iterations: int,
    mask: Any,
    output: Any,
    border_value: int,
    origin: Any,
    brute_force: bool,
    axes: Any,
) -> Any:
    """Repeats an erosion or a dilation, and then perhaps the other."""
    if operator.index(iterations) < 1:
        raise LeftToSciPy  # To go on until nothing changes is a flood fill, which wants a queue.
    plan = _truth(input)
    axes, border = axes_of(axes, plan.ndim), operator.index(border_value) != 0
    structure = _structure(structure, axes)
    window = covering(structure, "structure", axes, plan.ndim, origin, "constant", border)
    mask = None if mask is None else plan_of(mask)
    if mask and mask.shape != plan.shape:
        raise RuntimeError(f"The mask has shape {mask.shape}, but the input has {plan.shape}.")
    is_lazy = plan.is_local or (mask and type(mask.values[0]) is not np.ndarray)
    is_ours = (
        is_lazy or brute_force or axes != window.axes
    )  # SciPy mixes up unsorted axes' origins.
    if not is_ours and _is_quicker_in_scipy(plan, structure, window, iterations):
        raise LeftToSciPy

    def masked(is_dilation: bool, old: Plan) -> Plan:
        new = _once(old, structure, window, is_dilation)
        return _where(mask, new, old, dtype=_BOOL) if mask else new

    for is_dilation in dilations:
        plan = repeated(plan, partial(masked, is_dilation), iterations)
    return _binary_result(plan, output)


def _binary_result(plan: Plan, output: Any) -> Plan:
    dtype = result_dtype(output if isinstance(output, Output) else None, _BOOL)
    return plan if dtype == _BOOL else as_dtype(truth(plan), dtype)


def _single(name: str, is_dilation: bool, summary: str) -> Callable[..., Any]:
    def operation(
        input: Any,
        structure: Any = None,
        iterations: int = 1,
        mask: Any = None,
        output: Any = None,
        border_value: int = 0,
        origin: Any = 0,
        brute_force: bool = False,
        *,
        axes: Any = None,
    ) -> Any:
        rest = (structure, iterations, mask, output, border_value, origin, brute_force, axes)
        return _binary(input, (is_dilation,), *rest)

    return public_as(operation, name, summary)


def _double(name: str, starts_with_dilation: bool, summary: str) -> Callable[..., Any]:
    def operation(
        input: Any,
        structure: Any = None,
        iterations: int = 1,
        output: Any = None,
        origin: Any = 0,
        mask: Any = None,
        border_value: int = 0,
        brute_force: bool = False,
        *,
        axes: Any = None,
    ) -> Any:
        rest = (structure, iterations, mask, output, border_value, origin, brute_force, axes)
        return _binary(input, (starts_with_dilation, not starts_with_dilation), *rest)

    return public_as(operation, name, summary)


binary_erosion = _single(
    "binary_erosion", False, "True where the structure fits. Only elements in `mask` can change."
)
binary_dilation = _single(
    "binary_dilation", True, "Puts the structure at each true element. Only those in `mask` change."
)
binary_opening = _double("binary_opening", False, "The dilation of the erosion: removes specks.")
binary_closing = _double("binary_closing", True, "The erosion of the dilation: fills small holes.")


@public
def binary_hit_or_miss(
    input: Any,
    structure1: Any = None,
    structure2: Any = None,
    output: Any = None,
    origin1: Any = 0,
    origin2: Any = None,
    *,
    axes: Any = None,
) -> Any:
    """True where the first structure fits what is true, and the second fits what is false."""
    plan = _truth(input)
    axes = axes_of(axes, plan.ndim)
    hits = _structure(structure1, axes)
    misses = np.asarray(~hits) if structure2 is None else as_footprint(structure2)
    origin2 = origin1 if origin2 is None else origin2
    hit = _once(
        plan, hits, covering(hits, "structure1", axes, plan.ndim, origin1, "constant", 0), False
    )
    window = covering(misses, "structure2", axes, plan.ndim, origin2, "constant", 1)
    return _binary_result(_both(hit, _once(_zero(plan), misses, window, False)), output)
