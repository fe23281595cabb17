"""Funcs that extend an image beyond its edges, so that it can be read anywhere.

Each takes an ImageParam, a Buffer, an ndarray or a Func. `bounds` lists a (min, extent) for each
dimension; an image has its own, but a Func must be given them. A dimension that is left out, or
whose pair is `(Expr(), Expr())`, stays unbounded.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _native
from ._lang.expr import ExprLike, Ranges, flatten_ranges
from ._lang.func import Func
from ._lang.func_ref import values_of

if TYPE_CHECKING:
    from ._lang.param import ImageLike

__all__ = ["constant_exterior", "mirror_image", "mirror_interior", "repeat_edge", "repeat_image"]

# In the order of the extension's own list.
_CONSTANT_EXTERIOR, _REPEAT_EDGE, _REPEAT_IMAGE, _MIRROR_IMAGE, _MIRROR_INTERIOR = range(5)


def _extend(kind: int, f: Func | ImageLike, bounds: Ranges | None, exterior: object = ()) -> Func:
    return _native.extend(kind, f, None if bounds is None else flatten_ranges(bounds), exterior)


def constant_exterior(
    f: Func | ImageLike, exterior: ExprLike | Sequence[ExprLike], bounds: Ranges | None = None
) -> Func:
    """Gives `exterior` outside: `0 0 | a b c | 0 0`."""
    return _extend(_CONSTANT_EXTERIOR, f, bounds, values_of(exterior))


def repeat_edge(f: Func | ImageLike, bounds: Ranges | None = None) -> Func:
    """Repeats the nearest edge: `a a | a b c | c c`."""
    return _extend(_REPEAT_EDGE, f, bounds)


def repeat_image(f: Func | ImageLike, bounds: Ranges | None = None) -> Func:
    """Tiles the image: `b c | a b c | a b`."""
    return _extend(_REPEAT_IMAGE, f, bounds)


def mirror_image(f: Func | ImageLike, bounds: Ranges | None = None) -> Func:
    """Reflects the image, edge included: `b a | a b c | c b`."""
    return _extend(_MIRROR_IMAGE, f, bounds)


def mirror_interior(f: Func | ImageLike, bounds: Ranges | None = None) -> Func:
    """Reflects the image about its edge: `c b | a b c | b a`."""
    return _extend(_MIRROR_INTERIOR, f, bounds)
