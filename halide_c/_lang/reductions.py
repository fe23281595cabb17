"""Inline reductions, which fold an expression over the RDom that it mentions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, overload

from .. import _native
from .._base.support import in_order, wrong_call
from .expr import Expr, ExprLike
from .variables import RDom

__all__ = ["argmax", "argmin", "maximum", "minimum", "product", "sum"]

# In the order of the extension's own list.
_NAMES = ("sum", "product", "minimum", "maximum", "argmin", "argmax")

_PAIRWISE = {"minimum": "hl.min(a, b)", "maximum": "hl.max(a, b)"}
_OF_A_LIST = "For a list there are Python's sum and math.prod, hl.min(*items) and hl.max(*items)."

_USAGE = """

    {0}(expr, name="{0}")
    {0}(rdom, expr, name="{0}")

The first form reduces over the RDom that `expr` mentions."""

Result = TypeVar("Result", covariant=True)


class Reduction(Protocol[Result]):
    @overload
    def __call__(self, expr: ExprLike, name: str = ...) -> Result: ...
    @overload
    def __call__(self, rdom: RDom, expr: ExprLike, name: str = ...) -> Result: ...


def _reduction(
    kind: str, finish: Callable[[tuple[Expr, ...]], Result], summary: str
) -> Reduction[Result]:
    def reduce(*args: Any, **keywords: Any) -> Result:
        forms = ("expr, name", "rdom, expr, name")
        if "axis" in keywords:
            raise TypeError(
                f"hl.{kind} has no axis. It reduces those that an RDom indexes, as in "
                f"f[y] = hl.{kind}(image[r.x, y])."
            )
        args = in_order(args, keywords, *forms)
        operands, name = (
            (args[:-1], args[-1]) if args and isinstance(args[-1], str) else (args, kind)
        )
        if len(operands) not in (1, 2):
            raise wrong_call(*forms)
        rdom = operands[0] if len(operands) == 2 else None
        if kind in _PAIRWISE and not isinstance(rdom, RDom | None):
            raise TypeError(
                f"hl.{kind} reduces over an RDom. To compare two values, use {_PAIRWISE[kind]}."
            )
        if isinstance(operands[-1], list):
            raise TypeError(f"hl.{kind} reduces an Expr over an RDom, not a list. {_OF_A_LIST}")
        return finish(_native.reduce(_NAMES.index(kind), rdom, operands[-1], name))

    reduce.__name__ = reduce.__qualname__ = kind
    reduce.__doc__ = summary + _USAGE.format(kind)
    return reduce


def _only(results: tuple[Expr, ...]) -> Expr:
    return results[0]


def _all(results: tuple[Expr, ...]) -> tuple[Expr, ...]:
    return results


sum = _reduction("sum", _only, "The sum over a domain, in the expression's type; or a count.")
product = _reduction("product", _only, "The product over a domain, in the expression's own type.")
minimum = _reduction("minimum", _only, "The least value over a domain, or NaN if there is one.")
maximum = _reduction("maximum", _only, "The greatest value over a domain, or NaN if there is one.")
argmin = _reduction("argmin", _all, "The coordinates of the first least value, then that value.")
argmax = _reduction("argmax", _all, "The coordinates of the first greatest value, then that value.")
