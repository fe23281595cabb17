"""Expressions, and the pairs and tuples that are made of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from .. import _native
from .._base.advice import INSTEAD
from .._base.support import is_sequence, listed
from .._base.type import Type, TypeLike
from . import numpy_calls

if TYPE_CHECKING:
    import numpy as np

__all__ = ["Expr", "Range", "Tuple"]

ExprLike: TypeAlias = "Operand | float | np.integer[Any] | np.floating[Any] | np.bool_"
Index: TypeAlias = "ExprLike | Sequence[ExprLike]"
RangeLike: TypeAlias = "Range | range | tuple[ExprLike, ExprLike]"
Ranges: TypeAlias = "Sequence[RangeLike]"

_LONGEST_REPR = 2000


class Operand(_native.Operand):
    """Anything that stands for an expression. Its operators are in C."""

    __slots__ = ()
    __array_ufunc__ = numpy_calls.apply_ufunc
    __array_function__ = numpy_calls.apply_function
    __array_interface__ = property(numpy_calls.refuse_as_index)

    def _resolve(self) -> Operand:
        """What to use in its place. The extension asks when it has no expression of its own."""
        raise _native.HalideError(f"This {type(self).__name__} is undefined, so it has no value.")

    def logical_not(self) -> Expr:
        """The opposite of a bool expression."""
        return _native.functions["logical_not"](self)

    def astype(self, type: TypeLike, /) -> Expr:
        """`hl.cast(type, self)`, except that any number other than 0 is a true bool."""
        return numpy_calls.converted(self, type)

    def __abs__(self) -> Expr:
        return numpy_calls.magnitude(self)

    def __pos__(self) -> Expr:
        return Expr(self)

    def __round__(self) -> Expr:
        return numpy_calls.rounded(self)

    if not TYPE_CHECKING:  # A type checker should go on refusing these.

        def __index__(self):
            raise TypeError(
                f"{self!r} has no value until the pipeline runs, so it is not a Python integer. "
                "Use hl.i32 for int, an RDom for range, and hl.mux(i, items) for items[i]."
            )

        def __float__(self):
            raise TypeError(
                f"{self!r} has no value until the pipeline runs, so it is not a Python float. Use "
                "hl.f32 for float and np.float32, and hl.sqrt and the like for the math module."
            )

        def __getattr__(self, name):
            if hasattr(type(self), name):  # It is a property that failed, and will say why.
                return object.__getattribute__(self, name)
            advice = f". Use {INSTEAD[name]}." if name in INSTEAD else ""
            message = f"{type(self).__name__!r} object has no attribute {name!r}{advice}"
            raise AttributeError(message, name=name, obj=self)

    def __bool__(self) -> bool:
        raise ValueError(
            f"{self!r} has no value until the pipeline runs, so Python cannot tell whether it is "
            "true. Use hl.select for `if`; &, | and ~ for `and`, `or` and `not`; (a < b) & (b < c) "
            "for a < b < c; and hl.min and hl.max for min and max. Comparisons beside & and | "
            "need those parentheses."
        )

    def __repr__(self) -> str:
        name = f"halide_c.{type(self).__name__}"
        if not _native.is_initialized(self):
            return f"<undefined {name}>"
        text = _native.expr_text(self, _LONGEST_REPR)
        return f"<{name} of type {_native.expr_type(self)}: {text}>"


class Expr(Operand):
    """A typed scalar expression, built with Python's operators and this module's functions.

    `Expr(3)` is an int32 and `Expr(0.5)` a float32. `Expr()` is undefined: it stands for "none"
    where a bound or a constraint is optional.
    """

    __slots__ = ()

    def __init__(self, value: ExprLike | str | None = None, /) -> None:
        is_undefined = value is None or (isinstance(value, Expr) and not value.defined())
        if isinstance(value, str):
            _native.new_string_expr(self, value)  # Only a message can use it.
        elif not is_undefined:
            _native.new_expr(self, value)

    def defined(self) -> bool:
        """False for `Expr()`."""
        return _native.is_initialized(self)

    def type(self) -> Type:
        """The type of its value."""
        return _native.expr_type(self)


class Tuple(tuple[Expr, ...]):
    """The values of a Func that has several. A plain tuple serves as well."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __new__(cls, values: Iterable[ExprLike], /) -> Self:
        return super().__new__(cls, map(Expr, listed(values) if is_sequence(values) else values))


class Range:
    """The integers from `min` up to, but not including, `min + extent`.

    The pair `(min, extent)` serves as well.
    """

    __slots__ = ("extent", "min")
    min: Expr
    extent: Expr

    def __init__(
        self,
        min: ExprLike | tuple[ExprLike, ExprLike] | None = None,
        extent: ExprLike | None = None,
    ) -> None:
        if isinstance(min, tuple):
            min, extent = flatten_ranges([min])
        self.min, self.extent = Expr(min), Expr(extent)

    def __repr__(self) -> str:
        return f"Range({self.min!r}, {self.extent!r})"


def flatten_ranges(ranges: Ranges) -> list[ExprLike]:
    """[min, extent, min, extent, ...], as the extension takes them."""
    flat: list[ExprLike] = []
    for item in listed(ranges):
        if isinstance(item, range) and item.step == 1:
            flat += (item.start, len(item))
            continue
        pair = (item.min, item.extent) if isinstance(item, Range) else item
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"Expected a list of (min, extent) pairs, but it holds {item!r}.")
        flat += pair
    return flat
