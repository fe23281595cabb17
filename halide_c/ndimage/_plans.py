"""Plans: what a call is to compute, as a graph of steps that has not yet become a pipeline.

A step is a definition in the Func language. Calling it only records its arguments:

    @step
    def scaled(image: Image, gain: hl.Expr) -> hl.Expr:
        return image.here() * gain

    plan = scaled(source, 1.5)

Positional arguments become inputs of the pipeline: a plan is an Image, an ndarray a table, and a
number a Param. Keywords are part of the code. So a plan splits into a *program*, which mentions no
shape or value and decides the Kernel, and the arguments for that Kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import halide_c as hl

from ._images import Dtype, Image, Value, converted, type_of

Shape: TypeAlias = tuple[int, ...]
_INT, _FLOAT = np.dtype(np.int32), np.dtype(np.float64)
_KERNELS_KEPT = 512


class Window(NamedTuple):
    """The box of its first image that a step reads around each point, and what is past the edges.

    The step sees that image with the box's first corner at offset 0. The starts and sizes are
    Params, unless `is_fixed` makes them part of the code.
    """

    axes: Shape
    starts: Shape
    sizes: Shape
    mode: str
    cval: float = 0.0
    is_fixed: bool = False

    def lines(self) -> list[Window]:
        """Its passes, if what it holds can be combined an axis at a time."""
        sides = zip(self.axes, self.starts, self.sizes, strict=True)
        return [Window((a,), (s,), (n,), self.mode, self.cval) for a, s, n in sides if n > 1]

    def flipped(self) -> Window:
        """Its reflection in the point that is being computed."""
        starts = (1 - size - start for start, size in zip(self.starts, self.sizes, strict=True))
        return self._replace(starts=(*starts,))


class Plan:
    """An array that can be computed. One with no `define` is a source: `values` has its data.

    A *local* one is for Dask's chunks, for fusing or for a GPU, so each point should be computed
    from its own neighbours, with no scans.
    """

    __slots__ = (
        "constants",
        "define",
        "dtype",
        "is_local",
        "is_resized",
        "ndim",
        "shape",
        "values",
        "window",
    )

    def __init__(
        self,
        define: Callable[..., Value] | None,
        values: Sequence[Any],
        shape: Shape,
        dtype: Dtype,
        window: Window | None = None,
        constants: tuple[tuple[str, Any], ...] = (),
        is_resized: bool = False,
    ) -> None:
        self.is_resized = is_resized
        self.is_local: bool = any(type(each) is Plan and each.is_local for each in values)
        self.define, self.values, self.constants = define, values, constants
        self.shape, self.ndim, self.dtype, self.window = shape, len(shape), dtype, window


class Loop(NamedTuple):
    """A source that other pipelines make: `start`, and then `body` of that, so many times."""

    start: Plan
    body: Plan | None
    repeats: int


def source(data: Any, shape: Shape, dtype: Dtype, is_local: bool = False) -> Plan:
    """A plan for an array, for a Loop, or for None: the input of a call, or of a Loop's body."""
    plan = Plan(None, (data,), shape, dtype)
    plan.is_local = is_local
    return plan


def stored(plan: Plan) -> Plan:
    """Ends a pipeline here, and starts another."""
    return source(Loop(plan, None, 0), plan.shape, plan.dtype, plan.is_local)


def repeated(plan: Plan, body: Callable[[Plan], Plan], repeats: int) -> Plan:
    """As `body(body(...(plan)))`, where `body` keeps the shape and dtype."""
    if repeats > 1:
        alike = (plan.shape, plan.dtype, plan.is_local)
        plan = source(Loop(plan, body(source(None, *alike)), repeats - 1), *alike)
    return body(plan)


def step(define: Callable[..., Value]) -> Callable[..., Plan]:
    """Makes a definition record itself. Its shape and dtype are by default its first image's."""

    def record(
        *values: Any,
        window: Window | None = None,
        dtype: Dtype | None = None,
        shape: Shape | None = None,
        **constants: Any,
    ) -> Plan:
        is_resized, shape = shape is not None, values[0].shape if shape is None else shape
        dtype = values[0].dtype if dtype is None else dtype
        return Plan(define, values, shape, dtype, window, (*constants.items(),), is_resized)

    return record


@step
def _copy(image: Image) -> Value:
    return image.here()


def as_dtype(plan: Plan, dtype: Dtype) -> Plan:
    """Converts as C would."""
    return plan if plan.dtype == dtype else _copy(plan, dtype=dtype)


@step
def _nonzero(image: Image) -> Value:
    return image.here() != 0


def truth(plan: Plan) -> Plan:
    """Bools that are 0 or 1."""
    return _nonzero(plan, dtype=np.dtype(bool))


def with_room_for(cval: float, plan: Plan, mode: str, result: Dtype) -> Plan:
    """The plan, in float64 if a result would show that `cval` had been forced into its dtype."""
    if mode != "constant" or cval == 0:
        return plan
    with np.errstate(all="ignore"):
        forced = float(np.float64(cval).astype(plan.dtype))
    is_rounded_anyway = plan.dtype == result == np.float32 and not np.isinf(forced)
    return plan if forced == cval or is_rounded_anyway else as_dtype(plan, _FLOAT)


def in_order(plan: Plan, found: dict[Plan, int] | None = None) -> dict[Plan, int]:
    """Numbers all the plans that it depends on, operands first, and then itself."""
    found = {} if found is None else found
    for value in plan.values:
        if type(value) is Plan and value not in found:
            in_order(value, found)
    found[plan] = len(found)
    return found


class Instruction(NamedTuple):
    """A step, less what its pipeline takes as arguments."""

    define: Callable[..., Value] | None
    dtype: Dtype
    rank: int
    values: tuple[Any, ...] = ()  # An instruction's number, or an argument's dtype and rank.
    window: Window | None = None
    constants: tuple[tuple[str, Any], ...] = ()
    is_resized: bool = False


Program: TypeAlias = tuple[Instruction, ...]


def split(
    plans: Mapping[Plan, int], renumbered: Sequence[int] | None = None
) -> tuple[Program, list[Any]]:
    """The program and its arguments, among which sources are still plans.

    `renumbered` gives each axis a new number, where the caller has merged some.
    """
    program, arguments = [], list[Any]()
    for plan in plans:
        rank = renumbered[-1] + 1 if renumbered else plan.ndim
        if plan.define is None:
            program.append(Instruction(None, plan.dtype, rank))
            arguments.append(plan)
            continue
        values: list[Any] = []
        for value in plan.values:
            if type(value) is Plan:
                values.append(plans[value])
                continue
            is_table = type(value) is np.ndarray
            kind = value.dtype if is_table else _INT if isinstance(value, int) else _FLOAT
            values.append((kind, value.ndim if is_table else 0))
            arguments.append(value)
        if window := plan.window:
            axes, starts, sizes, mode, cval, is_fixed = window
            if not is_fixed:
                arguments += starts + sizes
                starts = sizes = ()
            if mode == "constant":
                arguments.append(cval)
            axes = tuple([renumbered[axis] for axis in axes]) if renumbered else axes
            window = Window(axes, starts, sizes, mode, 0.0, is_fixed)
        if plan.is_resized:
            arguments += plan.shape
        program.append(
            Instruction(
                plan.define, plan.dtype, rank, (*values,), window, plan.constants, plan.is_resized
            )
        )
    return (*program,), arguments


def signature(program: Program) -> Iterator[tuple[Dtype, int]]:
    """The dtype and rank of each argument that `split` gives."""
    for each in program:
        if each.define is None:
            yield each.dtype, each.rank
        yield from (value for value in each.values if isinstance(value, tuple))
        if each.window:
            yield from [(_INT, 0)] * (0 if each.window.is_fixed else 2 * len(each.window.axes))
            yield from [(_FLOAT, 0)] * (each.window.mode == "constant")
        yield from [(_INT, 0)] * (each.rank * each.is_resized)


def _through(window: Window, image: Image, dtype: Dtype, inputs: Iterator[Any]) -> Image:
    starts: Sequence[Value] = window.starts or [next(inputs) for _ in window.axes]
    sizes: Sequence[Value] = window.sizes or [next(inputs) for _ in window.axes]
    cval = converted(next(inputs), dtype) if window.mode == "constant" else None
    edge = replace(image, axes=window.axes, sizes=sizes).extended(window.mode, cval)
    return edge.like("window", edge.beside(*starts))


def define(program: Program, arguments: Sequence[Any]) -> Image:
    """The last step's Func, from an Expr for each number and an Image for each array."""
    images: list[Image] = []
    inputs, blank = iter(arguments), next(a for a in arguments if isinstance(a, Image)).blank
    for each in program:
        if each.define is None:
            images.append(next(inputs).along())
            continue
        values = [images[v] if isinstance(v, int) else next(inputs) for v in each.values]
        if each.window:
            values[0] = _through(each.window, values[0], program[each.values[0]].dtype, inputs)
        value = converted(each.define(*values, **dict(each.constants)), each.dtype)
        extents = [next(inputs) for _ in range(each.rank)] if each.is_resized else values[0].extents
        images.append(blank(extents).like(each.define.__name__.lstrip("_"), value))
    last = images[-1].here()
    return images[-1].like("result", hl.min(last, hl.u8(1)) if program[-1].dtype == bool else last)


def _new_input(dtype: Dtype, rank: int, name: str, keeps_bools: bool) -> Any:
    element = hl.Bool() if keeps_bools and rank and dtype.kind == "b" else type_of(dtype)
    return hl.ImageParam(element, rank, name) if rank else hl.Param(element, name)


def _as_argument(given: Any) -> Any:
    if isinstance(given, hl.Param):
        return hl.Expr(given)
    rank = given.dimensions()
    image = Image(given, [given.dim(d).extent() for d in reversed(range(rank))], range(rank))
    return image.converted(np.dtype(bool)) if given.type().is_bool() else image


@lru_cache(_KERNELS_KEPT)
def kernel_for(program: Program, target: str | None, keeps_bools: bool = False) -> hl.Kernel:
    """It takes the arguments that `split` gives, with an array for each source.

    Arrays of bools go in and come out as bytes, unless it `keeps_bools`.
    """
    kinds = enumerate(signature(program))
    inputs = [_new_input(*kind, f"input{i}", keeps_bools) for i, kind in kinds]
    last = define(program, [*map(_as_argument, inputs)])
    if keeps_bools and program[-1].dtype.kind == "b":
        last = last.like("truth", last.here() != 0)
    func: hl.Func = last.func
    return hl.jit(func, inputs, target=target)
