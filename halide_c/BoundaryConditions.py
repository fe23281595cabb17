"""Funcs that extend an image beyond its edges, so that it can be read anywhere.

Each takes an ImageParam, a Buffer, an ndarray or a Func. `bounds` lists a (min, extent) for each
dimension; an image has its own, but a Func must be given them. A dimension that is left out, or
whose pair is `(Expr(), Expr())`, stays unbounded. `bounds` may also be an image, to take its own:
`repeat_edge(f, bounds=image)`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from . import _native
from ._data.buffer import Buffer
from ._lang.expr import ExprLike, Ranges, flatten_ranges
from ._lang.func import Func
from ._lang.func_ref import values_of
from ._lang.param import ImageLike, OutputImageParam

__all__ = ["constant_exterior", "mirror_image", "mirror_interior", "repeat_edge", "repeat_image"]

Bounds: TypeAlias = "Ranges | ImageLike | None"

_IMAGES = (OutputImageParam, Buffer, np.ndarray)
# In the order of the extension's own list.
_CONSTANT_EXTERIOR, _REPEAT_EDGE, _REPEAT_IMAGE, _MIRROR_IMAGE, _MIRROR_INTERIOR = range(5)


def _ranges_of(image: ImageLike, f: Func | ImageLike) -> Ranges:
    """Those of its dimensions that `f` has too."""
    rank = np.ndim(f) if isinstance(f, np.ndarray) else f.dimensions()
    if isinstance(image, np.ndarray):
        if image.ndim != rank:  # Its channels may come first or last.
            raise ValueError(
                f"The array for the bounds has the shape {image.shape}, but {rank} dimensions are "
                "to be bounded. Index the others away, or give a Buffer with a layout."
            )
        image = Buffer(image)
    shared = range(min(rank, image.dimensions()))
    return [(image.dim(d).min(), image.dim(d).extent()) for d in shared]


def _extend(kind: int, f: Func | ImageLike, bounds: Bounds, exterior: object = ()) -> Func:
    if isinstance(bounds, _IMAGES):
        bounds = _ranges_of(bounds, f) if isinstance(f, (Func, *_IMAGES)) else None
    return _native.extend(kind, f, None if bounds is None else flatten_ranges(bounds), exterior)


def constant_exterior(
    f: Func | ImageLike, exterior: ExprLike | Sequence[ExprLike], bounds: Bounds = None
) -> Func:
    """Gives `exterior` outside: `0 0 | a b c | 0 0`."""
    return _extend(_CONSTANT_EXTERIOR, f, bounds, values_of(exterior))


def repeat_edge(f: Func | ImageLike, bounds: Bounds = None) -> Func:
    """Repeats the nearest edge: `a a | a b c | c c`."""
    return _extend(_REPEAT_EDGE, f, bounds)


def repeat_image(f: Func | ImageLike, bounds: Bounds = None) -> Func:
    """Tiles the image: `b c | a b c | a b`."""
    return _extend(_REPEAT_IMAGE, f, bounds)


def mirror_image(f: Func | ImageLike, bounds: Bounds = None) -> Func:
    """Reflects the image, edge included: `b a | a b c | c b`."""
    return _extend(_MIRROR_IMAGE, f, bounds)


def mirror_interior(f: Func | ImageLike, bounds: Bounds = None) -> Func:
    """Reflects the image about its edge: `c b | a b c | b a`."""
    return _extend(_MIRROR_INTERIOR, f, bounds)
