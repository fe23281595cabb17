"""The directives that arrange one definition's loops, and the names of places among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

from .. import _native
from .._base.enums import LoopAlignStrategy, Partition, PrefetchBoundStrategy, TailStrategy
from .._base.support import in_order, listed, spread, wrong_call
from .expr import ExprLike
from .gpu_loops import GpuLoops
from .variables import LoopVar, RVar, Var

if TYPE_CHECKING:
    from .func import Func
    from .param import ImageLike

__all__ = ["LoopLevel", "Stage"]

Alignment: TypeAlias = "LoopAlignStrategy | Sequence[tuple[LoopVar, LoopAlignStrategy]]"


def unzip(pairs: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The first and the second items of a list of pairs."""
    items = [listed(pair) for pair in listed(pairs)]
    if any(len(pair) != 2 for pair in items):
        raise TypeError(f"Expected a list of pairs, not {pairs!r}.")
    return tuple(pair[0] for pair in items), tuple(pair[1] for pair in items)


class LoopLevel(_native.Reference):
    """A place in a pipeline's loop nest: `LoopLevel(func, var)`, `root()` or `inlined()`.

    `LoopLevel()` is a place to be decided: schedules may use it before `set` says where it is.
    """

    __slots__ = ()

    def __init__(
        self, func: Func | None = None, var: LoopVar | None = None, stage_index: int = -1
    ) -> None:
        _native.new_level(self)
        if func is not None or var is not None:
            _native.set_level(self, (func, var, stage_index))

    @staticmethod
    def root() -> LoopLevel:
        """Outside every loop."""
        level = LoopLevel()
        _native.set_level_root(level)
        return level

    @staticmethod
    def inlined() -> LoopLevel:
        """At each use."""
        level = LoopLevel()
        _native.set_level_inline(level)
        return level

    def set(self, other: LoopLevel, /) -> None:
        """Moves this level, and whatever is scheduled at it, to where `other` is."""
        _native.set_level(self, other)

    def stage_index(self) -> int:
        """Which definition's loop it is, or -1 for any."""
        return _native.level_stage(self)


class Loops(GpuLoops):
    """The directives of a Stage. On a Func they apply to its first definition."""

    __slots__ = ()

    def split(
        self,
        old: LoopVar,
        outer: LoopVar,
        inner: LoopVar,
        factor: ExprLike,
        tail: TailStrategy = TailStrategy.Auto,
    ) -> Self:
        """Replaces the loop `old` by two, so that `old = outer * factor + inner`."""
        _native.split(self, old, outer, inner, factor, tail)
        return self

    def fuse(self, inner: LoopVar, outer: LoopVar, fused: LoopVar) -> Self:
        """Replaces two loops by one over all their points."""
        _native.fuse(self, inner, outer, fused)
        return self

    # fmt: off
    @overload
    def tile(self, x: LoopVar, y: LoopVar, xo: LoopVar, yo: LoopVar, xi: LoopVar, yi: LoopVar,
             xfactor: ExprLike, yfactor: ExprLike, tail: TailStrategy = ...) -> Self: ...
    @overload
    def tile(self, x: LoopVar, y: LoopVar, xi: LoopVar, yi: LoopVar,
             xfactor: ExprLike, yfactor: ExprLike, tail: TailStrategy = ...) -> Self: ...
    @overload
    def tile(self, previous: Sequence[LoopVar], outers: Sequence[LoopVar],
             inners: Sequence[LoopVar], factors: Sequence[ExprLike],
             tail: TailStrategy = ...) -> Self: ...
    @overload
    def tile(self, previous: Sequence[LoopVar], inners: Sequence[LoopVar],
             factors: Sequence[ExprLike], tail: TailStrategy = ...) -> Self: ...
    # fmt: on
    def tile(self, *args: Any, **keywords: Any) -> Self:
        """Splits several loops, and moves all the inner loops inside all the outer ones.

            tile(x, y, xo, yo, xi, yi, xfactor, yfactor, tail=TailStrategy.Auto)
            tile(previous, outers, inners, factors, tail=TailStrategy.Auto)  # Lists.

        Leave out the outer loops' names, and they keep the old ones.
        """
        forms = (
            "x, y, xo, yo, xi, yi, xfactor, yfactor, tail",
            "x, y, xi, yi, xfactor, yfactor, tail",
            "previous, outers, inners, factors, tail",
            "previous, inners, factors, tail",
        )
        args = in_order(args, keywords, *forms)
        tail = TailStrategy.Auto
        if args and isinstance(args[-1], TailStrategy):
            args, tail = args[:-1], args[-1]
        lists = [args[i : i + 2] for i in range(0, len(args), 2)] if len(args) in (6, 8) else args
        if len(lists) not in (3, 4):
            raise wrong_call(*forms)
        previous, outers, inners, factors = map(listed, (lists[0], *lists[-3:]))
        _native.tile(self, previous, outers, inners, factors, tail)
        return self

    def reorder(self, *args: LoopVar | Sequence[LoopVar], vars: Sequence[LoopVar] = ()) -> Self:
        """Reorders some loops among the places that they hold, listing the innermost first."""
        _native.reorder(self, spread(args) + listed(vars))
        return self

    def rename(self, old_name: LoopVar, new_name: LoopVar) -> Self:
        """Gives a loop another name."""
        _native.rename(self, old_name, new_name)
        return self

    def serial(self, var: LoopVar) -> Self:
        """Runs a loop's iterations one after another, as is the default."""
        _native.serial(self, var)
        return self

    def parallel(
        self,
        var: LoopVar,
        task_size: ExprLike | None = None,
        tail: TailStrategy = TailStrategy.Auto,
    ) -> Self:
        """Shares a loop among threads, `task_size` iterations at a time if that is given."""
        _native.parallel(self, var, task_size, tail)
        return self

    def vectorize(
        self, var: LoopVar, factor: ExprLike | None = None, tail: TailStrategy = TailStrategy.Auto
    ) -> Self:
        """Computes `factor` iterations at once, or all of a loop whose extent is constant."""
        _native.vectorize(self, var, factor, tail)
        return self

    def unroll(
        self, var: LoopVar, factor: ExprLike | None = None, tail: TailStrategy = TailStrategy.Auto
    ) -> Self:
        """Writes out `factor` iterations, or all of a loop whose extent is constant."""
        _native.unroll(self, var, factor, tail)
        return self

    def partition(self, var: LoopVar, partition_policy: Partition) -> Self:
        """Says whether to cut a loop into its borders and a simpler interior."""
        _native.partition(self, (var,), partition_policy)
        return self

    def never_partition(self, vars: Sequence[LoopVar]) -> Self:
        """Keeps each of these loops in one piece, which makes less code."""
        _native.partition(self, listed(vars), Partition.Never)
        return self

    def never_partition_all(self) -> Self:
        """Keeps every loop in one piece."""
        _native.partition(self, None, Partition.Never)
        return self

    def always_partition(self, vars: Sequence[LoopVar]) -> Self:
        """Insists that each of these loops is cut into its borders and its interior."""
        _native.partition(self, listed(vars), Partition.Always)
        return self

    def always_partition_all(self) -> Self:
        """Insists that every loop is cut into its borders and its interior."""
        _native.partition(self, None, Partition.Always)
        return self

    def atomic(self, override_associativity_test: bool = False) -> Self:
        """Makes an update's stores atomic, so that its RVars may be parallel or vectorized."""
        _native.atomic(self, override_associativity_test)
        return self

    def allow_race_conditions(self) -> Self:
        """Lets RVars be parallel or vectorized without proof that their iterations are separate."""
        _native.allow_race_conditions(self)
        return self

    def specialize(self, condition: ExprLike) -> Stage:
        """A copy of this schedule, to be changed and used whenever `condition` holds.

        The condition may mention only parameters. The first that holds is the one used.
        """
        return _native.specialize(self, condition)

    def specialize_fail(self, message: str) -> None:
        """Raises an error with this message if none of the specializations applies."""
        _native.specialize_fail(self, message)

    @overload
    def compute_with(self, stage: Stage | Func, var: LoopVar, align: Alignment = ...) -> Self: ...
    @overload
    def compute_with(self, loop_level: LoopLevel, align: Alignment = ...) -> Self: ...
    def compute_with(self, *args: Any, **keywords: Any) -> Self:
        """Fuses its loops, from the outermost down to `var`, with those of an independent stage.

            compute_with(stage, var, align=LoopAlignStrategy.Auto)
            compute_with(loop_level, align=LoopAlignStrategy.Auto)

        `align` is one strategy for every loop, or a list of (var, strategy).
        """
        forms = ("stage, var, align", "loop_level, align")
        level: object
        match in_order(args, keywords, *forms):
            case (LoopLevel() as level, *rest) if len(rest) <= 1:
                pass
            case (stage, var, *rest) if len(rest) <= 1:
                level = (stage, var, _native.stage_index(stage))
            case _:
                raise wrong_call(*forms)
        align = rest[0] if rest else LoopAlignStrategy.Auto
        if isinstance(align, LoopAlignStrategy):
            _native.compute_with(self, level, (), (), align)
        else:
            _native.compute_with(self, level, *unzip(align), LoopAlignStrategy.Auto)
        return self

    def prefetch(
        self,
        *args: Func | ImageLike | LoopVar | ExprLike | PrefetchBoundStrategy,
        strategy: PrefetchBoundStrategy = PrefetchBoundStrategy.GuardWithIf,
        **keywords: Func | ImageLike | LoopVar | ExprLike,
    ) -> Self:
        """In each iteration of loop `at`, fetches what is read `offset` steps of `from` later.

        prefetch(func or image, at, from, offset=1, strategy=PrefetchBoundStrategy.GuardWithIf)
        """
        forms = ("func, at, from, offset, strategy", "image, at, from, offset, strategy")
        given = in_order(args, keywords, *forms)
        if not 3 <= len(given) <= 5:
            raise wrong_call(*forms)
        _native.prefetch(self, *given, *(1, strategy)[len(given) - 3 :])
        return self


class Stage(Loops):
    """One definition of a Func, to be scheduled: see `Func.update` and `specialize`."""

    __slots__ = ()

    def __init__(self, func: Func, /) -> None:
        _native.new_stage(self, func)

    def name(self) -> str:
        """Its Func's name, and which update it is."""
        return _native.stage_name(self)

    def dump_argument_list(self) -> str:
        """The names of its loops, innermost first."""
        return _native.stage_loops(self)

    def unscheduled(self) -> None:
        """Declares that this update is meant to have no schedule."""
        _native.unscheduled(self)

    @overload
    def rfactor(self, r: RVar, v: Var) -> Func: ...
    @overload
    def rfactor(self, preserved: Sequence[tuple[RVar, Var]]) -> Func: ...
    def rfactor(self, *args: Any, **keywords: Any) -> Func:
        """Splits an associative reduction in two, and returns the Func of partial results.

            rfactor(r, v)
            rfactor([(r, v), ...])

        Each RVar `r` becomes that Func's pure Var `v`, which can be parallel or vectorized. This
        stage is left to combine the partial results.
        """
        forms = ("r, v", "preserved")
        match in_order(args, keywords, *forms):
            case (r, v):
                return _native.rfactor(self, (r,), (v,))
            case (preserved,):
                return _native.rfactor(self, *unzip(preserved))
        raise wrong_call(*forms)

    def split_sum(self, extents: Sequence[int]) -> list[Func]:
        """Gives each level of a float `sum` a Func, and returns them from the first level up.

        Their tiles and lanes are Vars, which can be parallel or vectorized. The result does not
        change, for any extents. It is quickest for an RDom with about these.
        """
        return _native.split_sum(self, tuple(extents))

    def __repr__(self) -> str:
        return f"<halide_c.Stage {self.name()!r}>"
