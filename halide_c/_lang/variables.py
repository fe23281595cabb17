"""Variables: the pure ones that a Func is defined over, and those of reduction domains."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, overload

from .. import _native
from .._base.support import in_order, is_sequence, listed, plain_number
from .expr import Expr, ExprLike, Operand, RangeLike, Ranges, flatten_ranges

if TYPE_CHECKING:
    from .param import ImageLike

__all__ = ["RDom", "RVar", "Var", "VarOrRVar", "vars"]

LoopVar: TypeAlias = "Var | RVar | RDom | VarOrRVar"


class Var(Operand):
    """An int32 coordinate. Two Vars with the same name are the same variable."""

    __slots__ = ()

    def __init__(self, name: str = "", /) -> None:
        _native.new_var(self, name)

    @staticmethod
    def implicit(index: int, /) -> Var:
        """`hl._0`, `hl._1`...: one of the Vars that `hl._` stands for."""
        return Var(f"_{index:d}")

    @staticmethod
    def outermost() -> Var:
        """A loop of one iteration that is around all of a stage's others."""
        return Var("__outermost")

    def name(self) -> str:
        """Its name."""
        return _native.loop_name(self)

    def same_as(self, other: Var, /) -> bool:
        """Whether they are the same variable. `==` would build an expression."""
        return self.name() == other.name()

    def implicit_index(self) -> int:
        """The n of `Var.implicit(n)`, or -1."""
        return _native.implicit_index(self.name())

    def is_implicit(self) -> bool:
        """Whether it is one of `hl._0`, `hl._1`..."""
        return self.implicit_index() >= 0

    def is_placeholder(self) -> bool:
        """Whether it is `hl._`."""
        return self.name() == "_"

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return self.name()

    def __repr__(self) -> str:
        return f"<halide_c.Var {self.name()!r}>"


def vars(names: str) -> tuple[Var, ...]:
    """A Var for each name: `x, y = hl.vars("x y")`."""
    return tuple(map(Var, names.replace(",", " ").split()))


class RVar(Operand):
    """One dimension of an RDom, or a name for a loop that is split from one."""

    __slots__ = ()

    def __init__(self, name: str | RDom = "") -> None:
        if isinstance(name, RDom):
            _native.new_expr(self, name)
        else:
            _native.new_rvar(self, name)

    def _resolve(self) -> Operand:
        raise _native.HalideError(
            f"RVar {self.name()} is not a dimension of any RDom. It can name a loop in a schedule, "
            "but it has no value."
        )

    def name(self) -> str:
        """Its name."""
        return _native.loop_name(self)

    def min(self) -> Expr:
        """Its first value."""
        return _native.rvar_min(self)

    def extent(self) -> Expr:
        """How many values it takes."""
        return _native.rvar_extent(self)

    def __repr__(self) -> str:
        return f"<halide_c.RVar {self.name()!r}>"


def _is_number(value: Any) -> bool:
    return isinstance(value, Operand) or plain_number(value) is not None


def _region_in(args: tuple[Any, ...]) -> Ranges:
    """A lone tuple of numbers is refused, since it could as well be a shape."""
    if len(args) % 2 == 0 and all(map(_is_number, args)):
        return [*zip(args[::2], args[1::2], strict=True)]
    is_listed = len(args) == 1 and is_sequence(args[0]) and not isinstance(args[0], range)
    region = listed(args[0]) if is_listed else args
    if any(map(_is_number, region)):
        raise TypeError(
            "An RDom takes (min, extent) pairs or ranges, one for each dimension, x first, as in "
            "hl.RDom([(0, width), (0, height)]); or an image to cover."
        )
    return region


class RDom(Operand):
    """A box of points that an update or an inline reduction visits in order, `x` fastest.

    `RDom([(min, extent), ...], name="")` gives its bounds, and `RDom(image)` covers an image. One
    of a single dimension can be used as its own `x`. A `range` serves as a pair, and the list may
    be left out: `RDom(range(-1, 2))` and `RDom(-1, 3)` are both -1, 0 and 1.
    """

    __slots__ = ()

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, region: Ranges, name: str = "") -> None: ...
    @overload
    def __init__(self, buffer: ImageLike) -> None: ...
    @overload
    def __init__(self, *bounds: ExprLike | RangeLike | str, name: str = "") -> None: ...
    def __init__(self, *args: Any, name: str = "", **keywords: Any) -> None:
        args = in_order(args, keywords, "region", "buffer", "image_param")
        if len(args) > 1 and isinstance(args[-1], str):
            args, name = args[:-1], args[-1]
        if len(args) == 1 and not (_is_number(args[0]) or is_sequence(args[0])):
            _native.new_rdom_over(self, args[0])
        elif args:
            _native.new_rdom(self, flatten_ranges(_region_in(args)), name)

    def defined(self) -> bool:
        """False for `RDom()`."""
        return _native.is_initialized(self)

    def dimensions(self) -> int:
        """How many RVars it has."""
        return _native.rdom_rank(self)

    def same_as(self, other: RDom, /) -> bool:
        """Whether they are the same domain."""
        return _native.is_same_rdom(self, other)

    def where(self, predicate: ExprLike) -> None:
        """Skips the points at which `predicate` is false. Call it before the domain is used."""
        _native.where(self, predicate)

    def _axis(self, dimension: int) -> RVar:
        if dimension < self.dimensions():
            return self[dimension]
        return RVar(f"{_native.rdom_name(self)}${'xyzw'[dimension]}")

    @property
    def x(self) -> RVar:
        """Its first dimension, which varies fastest."""
        return self._axis(0)

    @property
    def y(self) -> RVar:
        """Its second dimension."""
        return self._axis(1)

    @property
    def z(self) -> RVar:
        """Its third dimension."""
        return self._axis(2)

    @property
    def w(self) -> RVar:
        """Its fourth dimension."""
        return self._axis(3)

    def __getitem__(self, dimension: int) -> RVar:
        if not 0 <= dimension < self.dimensions():
            raise KeyError(f"{self!r} has no dimension {dimension}.")
        return _native.rdom_variable(self, dimension)

    def __len__(self) -> int:
        return self.dimensions()

    def __iter__(self) -> Iterator[RVar]:
        return (self[dimension] for dimension in range(len(self)))

    def __repr__(self) -> str:
        if not self.defined():
            return super().__repr__()
        return f"<halide_c.RDom {_native.rdom_name(self)!r}, dims: {len(self)}>"


class VarOrRVar(_native.Reference):
    """The name of a loop. Every directive also takes a Var or an RVar itself."""

    __slots__ = ()

    def __init__(self, var: LoopVar | str, is_rvar: bool = False, /) -> None:
        if isinstance(var, str):
            var = RVar(var) if is_rvar else Var(var)
        _native.new_loop_name(self, var)

    def name(self) -> str:
        """Its name."""
        return _native.loop_name(self)

    @property
    def is_rvar(self) -> bool:
        """Whether it names an RVar."""
        return _native.is_reduction_loop(self)

    @property
    def var(self) -> Var:
        """The Var of this name."""
        return Var(self.name())

    @property
    def rvar(self) -> RVar:
        """The RVar of this name."""
        return RVar(self.name())
