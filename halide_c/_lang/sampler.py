"""Reading images at float coordinates. The Sampler type itself is in C."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _native
from .._base import deferred
from .._base.arrays import Array
from .._native import Sampler
from .expr import ExprLike, Ranges, flatten_ranges
from .param import Param

if TYPE_CHECKING:
    from .func import Func
    from .param import ImageLike

__all__ = ["AddressingMode", "FilteringMode", "Sampler", "SamplerParam", "sample"]


class AddressingMode(StrEnum):
    """What a Sampler reads beyond an image's edges. Each member equals its name.

    - `none` promises to stay inside. It acts as `clamp_to_edge`, and the simulator warns.
    - `clamp_to_edge`: `a a | a b c | c c`
    - `clamp`, or `clamp_to_border`: `0 0 | a b c | 0 0`, with the Sampler's border for 0.
    - `repeat`: `b c | a b c | a b`
    - `mirrored_repeat`: `b a | a b c | c b`
    """

    none = "none"
    clamp_to_edge = "clamp_to_edge"
    clamp = "clamp"
    clamp_to_border = clamp
    repeat = "repeat"
    mirrored_repeat = "mirrored_repeat"


class FilteringMode(StrEnum):
    """How a Sampler blends: over one, two or four texels along each axis. Cubic is Catmull-Rom."""

    nearest = "nearest"
    linear = "linear"
    cubic = "cubic"


class SamplerParam(Param):
    """A Sampler that is chosen for each run, as a Param's value is.

    Each combination of modes is compiled the first time that it is used.
    """

    __slots__ = ()

    def __init__(self, name: str = "", default: Sampler | None = None) -> None:
        _native.new_sampler_param(self, name)
        if default is not None:
            self.set(default)

    def set(self, value: Sampler) -> None:  # type: ignore[override]
        """Binds a Sampler."""
        _native.set_sampler(self, value)

    def get(self) -> Sampler | None:
        """The Sampler that is bound, if any."""
        bound: Sampler | None = _native.bound_value(self)
        return bound

    def _resolve(self) -> NoReturn:
        raise TypeError(f"{self!r} is not an expression. Pass it to hl.sample.")

    def __repr__(self) -> str:
        if not _native.is_initialized(self):
            return super().__repr__()
        return f"<halide_c.SamplerParam {self.name()!r}>"


def sample(
    source: Func | ImageLike,
    sampler: Sampler | SamplerParam,
    coords: ExprLike | Array | Sequence[ExprLike | Array],
    *indices: ExprLike,
    unorm: bool = False,
    bounds: Ranges | None = None,
) -> Any:
    """Reads an image or a Func at one to three float coordinates, whatever their values.

        warped[x, y, c] = hl.sample(photo, hl.Sampler("repeat", "cubic"), (u, v), c)

    Texel i has its centre at i + 0.5. The integer `indices` address the remaining dimensions.
    `bounds` gives a (min, extent) for each float coordinate; an image has its own, but a Func must
    be given them. `unorm` divides integer texels by their type's greatest value.

    The result is a float32 Expr, or float64 from float64. A nearest Sampler without `unorm` keeps
    the source's type. A Func with several values gives a tuple.

    With an ndarray for the source and ndarrays for coordinates, the result is an ndarray. The first
    coordinate runs along the last axis, and the leading axes that have no index are kept.

        warped = hl.sample(planes, hl.Sampler(), (u, v))  # (3, h, w) at (m, n) gives (3, m, n)
    """
    places = coords if isinstance(coords, tuple | list) else [coords]
    if any(isinstance(each, np.ndarray) and each.ndim for each in places):
        return deferred.sampling.sample_arrays(source, sampler, places, indices, unorm, bounds)
    limits = None if bounds is None else flatten_ranges(bounds)
    values = _native.sample(source, sampler, coords, indices, unorm, limits)
    return values[0] if len(values) == 1 else values
