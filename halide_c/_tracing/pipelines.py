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

from .arithmetic import CAST, type_of
from .graph import MEMORY, SCALAR, Dtype, Node, Operation

# An offset, a step or an extent up to this is a constant, as a stencil's and a channel count are.
_LARGEST_CONSTANT = 8
_KERNELS_KEPT = 1024
_OWN = Operation(None, lambda node: node.data)  # What an output holds before it is updated.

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


def split(
    nodes: Sequence[Node], results: Sequence[Node], own: dict[Node, int]
) -> tuple[Program, list[Any]]:
    """The program and the arguments for nodes that are in order.

    `own` has the nodes that read the old value of an output, and which output that is.
    """
    instructions: list[Instruction] = []
    arguments: list[Any] = []
    numbers: dict[Node, int] = {}
    known: dict[Any, int] = {}  # An array that is read twice is one argument; a sum, one step.
    for node in nodes:
        op, rank, number = node.op, len(node.shape), len(instructions)
        if node in own:
            instructions.append((_OWN, node.dtype, rank, own[node], (), (), ""))
        elif op is MEMORY or op is SCALAR:
            if op is SCALAR or known.setdefault(id(node.data), number) == number:
                instructions.append((op, node.dtype, rank, None, (), (), ""))
                arguments.append(node.data)
            else:
                number = known[id(node.data)]
        else:
            operands = tuple(map(numbers.__getitem__, node.operands))
            if op is CAST or op.suits_numpy:
                number = known.setdefault((op, node.dtype, node.static, operands), number)
                if number < len(instructions):
                    numbers[node] = number
                    continue
            fixed: tuple[int | None, ...] = ()
            if node.sizes:
                arguments += [n for n in node.sizes if abs(n) > _LARGEST_CONSTANT]
                fixed = tuple([n if abs(n) <= _LARGEST_CONSTANT else None for n in node.sizes])
            instructions.append((op, node.dtype, rank, node.static, fixed, operands, node.place))
        numbers[node] = number
    return Program(tuple(instructions), tuple(map(numbers.__getitem__, results))), arguments


class Stage:
    """A Node as its Operation's `define` sees it. Coordinates are in NumPy's order."""

    def __init__(self, name: str, dtype: Dtype, rank: int, static: Any, sizes: list[Any]) -> None:
        self.name, self.dtype, self.static, self.sizes = name, dtype, static, sizes
        self.axes: list[Any] = [hl.Var(f"d{rank - 1 - axis}") for axis in range(rank)]
        self.shared: dict[Any, Any] = {}  # What its readers have defined, and may have in common.
        self.source: Any = None  # An Expr of the axes, a Func, an ImageParam or a Param.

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
        return hl.Expr(self.source[(*coordinates[::-1],)] if is_array else self.source)

    def here(self) -> Any:
        """Its value at its own axes."""
        return self.at(self.axes)


class _Builder:
    """Defines a program's Funcs."""

    def __init__(self, program: Program) -> None:
        self.inputs: list[Any] = []
        self.stages: list[Stage] = []
        self.results = program.results
        self.updated: Any = None
        steps = program.instructions
        if any(op is _OWN for op, *_ in steps):
            last = self.new_stage(steps[self.results[-1]], "result")
            self.updated = last.new_func([hl.undef(type_of(steps[i][1])) for i in self.results])
        shifted = {i for op, *_, operands, _ in steps if not op.is_pointwise for i in operands}
        for number, step in enumerate(steps):
            self.stages.append(self.define(step, number, number in shifted))

    def new_input(self, kind: Any, stem: str, *arguments: Any) -> Any:
        self.inputs.append(kind(*arguments, f"{stem}{len(self.inputs)}"))
        return self.inputs[-1]

    def new_stage(self, step: Instruction, suffix: str) -> Stage:
        _, dtype, rank, static, _, _, place = step
        return Stage(f"{place or 'step'} {suffix}", dtype, rank, static, [])

    def define(self, step: Instruction, number: int, is_shifted: bool) -> Stage:
        op, dtype, rank, static, fixed, operands, _ = step
        stage = self.new_stage(step, f"#{number}")
        stage.sizes = [
            self.new_input(hl.Param, "size", hl.Int(32)) if n is None else n for n in fixed
        ]
        if op is MEMORY:
            stage.source = self.new_input(hl.ImageParam, "array", type_of(dtype), rank)
        elif op is SCALAR and dtype.hasobject:
            stage.source = hl.SamplerParam(f"sampler{len(self.inputs)}")
            self.inputs.append(stage.source)
        elif op is SCALAR:
            stage.source = self.new_input(hl.Param, "number", type_of(dtype))
        elif op is _OWN:
            stage.source = hl.Expr(self.updated[(*stage.axes[::-1],)][static])
        else:
            assert op.define
            source = op.define(stage, *[self.stages[i] for i in operands])
            stage.source = hl.Expr(source) if isinstance(source, hl.FuncRef) else source
            if is_shifted and (rank or operands) and not isinstance(source, hl.Func):
                stage.source = stage.new_func(source)
        return stage

    def output(self) -> Any:
        last, values = self.stages[self.results[-1]], [self.stages[i].here() for i in self.results]
        if self.updated is not None:
            self.updated[(*last.axes[::-1],)] = values
            return self.updated
        if len(values) == 1 and isinstance(last.source, hl.Func):
            return last.source
        last.name += " result"
        return last.new_func(values)


@lru_cache(_KERNELS_KEPT)
def kernel_for(program: Program, target: str | None, fast_math: bool) -> hl.Kernel:
    """Takes the arguments that `split` gives, and has a result for each of the program's."""
    builder = _Builder(program)
    output: hl.Func = builder.output()
    return hl.jit(output, builder.inputs, target=target, fast_math=fast_math)
