"""From a graph to a Kernel.

A graph is split into a *program*, which is hashable and mentions no shape or value, and the
arguments that go with it. The Kernel is built from the program alone, so it is right for every
graph that has that program.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import halide_c as hl

from .arithmetic import type_of
from .graph import MEMORY, SCALAR, Dtype, Node, Operation

# An offset, a step or an extent up to this is a constant, as a stencil's and a channel count are.
_LARGEST_CONSTANT = 8
_KERNELS_KEPT = 1024

# The operation, dtype, rank, static part, sizes (None for a Param), operands and name.
Instruction: TypeAlias = tuple[
    Operation, Dtype, int, Any, tuple[int | None, ...], tuple[int, ...], str
]


class Program(NamedTuple):
    """All that decides a pipeline's definition."""

    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]


class Options(NamedTuple):
    """What `hl.jit` was asked for."""

    target: str | None
    fast_math: bool
    min_bytes: int


def split(nodes: Sequence[Node], results: Sequence[Node]) -> tuple[Program, list[Any]]:
    """The program and the arguments for nodes that are in order. Equal nodes are merged."""
    instructions: list[Instruction] = []
    arguments: list[Any] = []
    numbers: dict[Node, int] = {}
    known: dict[Any, int] = {}
    for node in nodes:
        op, rank = node.op, len(node.shape)
        if op is MEMORY or op is SCALAR:
            number = known.setdefault(id(node.data), len(instructions))
            if number == len(instructions):
                instructions.append((op, node.dtype, rank, None, (), (), ""))
                arguments.append(node.data)
        else:
            number, sizes = len(instructions), node.sizes
            if sizes:
                arguments += [size for size in sizes if abs(size) > _LARGEST_CONSTANT]
            fixed = tuple(
                [n if abs(n) <= _LARGEST_CONSTANT else None for n in sizes] if sizes else ()
            )
            operands = tuple(map(numbers.__getitem__, node.operands))
            instructions.append((op, node.dtype, rank, node.static, fixed, operands, node.place))
        numbers[node] = number
    return Program(tuple(instructions), tuple(map(numbers.__getitem__, results))), arguments


class Stage:
    """A Node as its Operation's `define` sees it. Coordinates are in NumPy's order."""

    def __init__(self, name: str, dtype: Dtype, rank: int, static: Any, sizes: list[Any]) -> None:
        self.name, self.dtype, self.static, self.sizes = name, dtype, static, sizes
        self.axes: list[Any] = [hl.Var(f"d{rank - 1 - axis}") for axis in range(rank)]
        self.source: Any = None  # An Expr of the axes, a Func or an ImageParam.

    def cast(self, value: Any) -> Any:
        """A value in its dtype."""
        return hl.cast(type_of(self.dtype), value)

    def constant(self, number: float) -> Any:
        """A number in its dtype."""
        return self.cast(number if self.dtype.kind == "f" else hl.Expr(self.dtype.type(number)))

    def new_func(self, value: Any) -> Any:
        """A Func of its axes."""
        func = hl.Func(self.name)
        func[(*self.axes[::-1],)] = value
        return func

    def at(self, coordinates: Sequence[Any]) -> Any:
        """Its value anywhere. Only the operand of an operation that is not pointwise has one."""
        is_array = isinstance(self.source, hl.Func | hl.ImageParam)
        return hl.Expr(self.source[(*coordinates[::-1],)]) if is_array else self.source

    def here(self) -> Any:
        """Its value at its own axes."""
        return self.at(self.axes)


@lru_cache(_KERNELS_KEPT)
def kernel_for(program: Program, target: str | None, fast_math: bool) -> hl.Kernel:
    """Takes the arguments that `split` gives, and has a result for each of the program's."""
    shifted = {i for op, *_, reads, _ in program.instructions if not op.is_pointwise for i in reads}
    stages: list[Stage] = []
    inputs: list[Any] = []

    def new_input(kind: Any, stem: str, *arguments: Any) -> Any:
        inputs.append(kind(*arguments, f"{stem}{len(inputs)}"))
        return inputs[-1]

    for number, (op, dtype, rank, static, fixed, operands, place) in enumerate(
        program.instructions
    ):
        sizes = [new_input(hl.Param, "size", hl.Int(32)) if n is None else n for n in fixed]
        stage = Stage(f"{place or 'step'} #{number}", dtype, rank, static, sizes)
        if op is MEMORY:
            stage.source = new_input(hl.ImageParam, "array", type_of(dtype), rank)
        elif op is SCALAR:
            stage.source = stage.cast(new_input(hl.Param, "number", type_of(dtype)))
        else:
            assert op.define
            stage.source = op.define(stage, *[stages[i] for i in operands])
            if isinstance(stage.source, hl.FuncRef):
                stage.source = hl.Expr(stage.source)
            if number in shifted and (rank or operands) and not isinstance(stage.source, hl.Func):
                stage.source = stage.new_func(stage.source)
        stages.append(stage)
    results = [stages[i] for i in program.results]
    output = results[-1].source
    if len(results) > 1 or not isinstance(output, hl.Func):
        values = tuple(result.here() for result in results)
        results[-1].name += " result"
        output = results[-1].new_func(values if len(values) > 1 else values[0])
    return hl.jit(output, inputs, target=target, fast_math=fast_math)
