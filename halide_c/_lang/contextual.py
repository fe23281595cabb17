"""Expressions whose meaning comes from the definition that they are in, and `evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _native
from .._base.support import listed
from .._base.type import Float, Int, TypeLike, UInt
from .expr import Expr, ExprLike
from .func import Func

__all__ = [
    "evaluate",
    "evaluate_may_gpu",
    "gather",
    "random_float",
    "random_int",
    "random_uint",
    "scatter",
    "undef",
]


def random_float(seed: ExprLike | None = None) -> Expr:
    """A float32 in [0, 1) that differs from point to point, and from any other random call.

    It is the same in every run and under every schedule, unless the int32 `seed` changes.
    """
    return _native.random(Float(32), seed)


def random_int(seed: ExprLike | None = None) -> Expr:
    """Any int32: see `random_float`."""
    return _native.random(Int(32), seed)


def random_uint(seed: ExprLike | None = None) -> Expr:
    """Any uint32: see `random_float`."""
    return _native.random(UInt(32), seed)


def undef(type: TypeLike, /) -> Expr:
    """No value. Whatever is computed from it is not stored, so the point stays as it was."""
    return _native.undef(type)


def gather(values: Sequence[ExprLike], /) -> Expr:
    """Each value in turn. The definition computes them all, and then stores them all."""
    return _native.gather(listed(values))


def scatter(values: Sequence[ExprLike], /) -> Expr:
    """`gather`, for the left side: `f[scatter([a, b])] = f[gather([b, a])]` swaps two elements."""
    return _native.gather(listed(values))


def evaluate(expr: ExprLike | Sequence[ExprLike]) -> Any:
    """The Python number that an expression without Vars comes to, or a tuple for several."""
    func = Func("evaluated")
    func[()] = expr
    result = func.realize()
    return tuple(each[()] for each in result) if isinstance(result, tuple) else result[()]


def evaluate_may_gpu(expr: ExprLike | Sequence[ExprLike]) -> Any:
    """`evaluate`. Every target gives the same answer, so one point is not worth a device."""
    return evaluate(expr)
