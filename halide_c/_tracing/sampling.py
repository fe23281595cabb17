"""`hl.sample` at coordinates that are ndarrays."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import halide_c as hl

from .defined import Image, compute, fusable
from .views import Array

fusable("source", "coords")(hl.sample)


def _define(image: Image, *rest: Any) -> Any:
    *coordinates, sampler, unorm = rest
    count, rank = len(coordinates), len(coordinates[0].extents)
    axes = [hl.Var(f"d{d}") for d in range(rank + len(image.extents) - count)]
    at = [each.func[(*axes[:rank],)] for each in coordinates]
    sampled = hl.Func("sampled")
    sampled[(*axes,)] = hl.sample(
        image.func, sampler, at, *axes[rank:], unorm=unorm, bounds=image.bounds[:count]
    )
    return sampled


def sample_arrays(
    source: Any,
    sampler: Any,
    coords: Sequence[Any],
    indices: Sequence[Any],
    unorm: Any,
    bounds: Any,
) -> Array:
    """Takes the arguments of `hl.sample`."""
    if not isinstance(source, np.ndarray) or type(sampler) is not hl.Sampler or bounds is not None:
        raise TypeError(
            "With ndarrays as coordinates, sample takes an ndarray, a Sampler and no bounds."
        )
    kept = source.ndim - len(coords) - len(indices)
    if kept < 0:
        raise ValueError(f"The source has {source.ndim} axes, but {source.ndim - kept} are given.")
    places = np.broadcast_arrays(*coords)
    if any(each.dtype.kind not in "biuf" for each in (source, *places)):
        raise TypeError("The source and the coordinates must be arrays of real numbers.")
    source = source[(slice(None),) * kept + tuple(map(operator.index, indices[::-1]))]
    keeps_type = source.dtype == np.float64 or (sampler.filtering == "nearest" and not unorm)
    shape, dtype = source.shape[:kept] + places[0].shape, source.dtype if keeps_type else np.float32
    return compute(_define, [source, *places], [], shape, dtype, sampler, bool(unorm))
