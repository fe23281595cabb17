"""`scipy.ndimage`, with its filters, morphology and interpolation written as pipelines.

    import halide_c.ndimage as ndi

    smooth = ndi.gaussian_filter(volume, 2)

Names, arguments and exceptions are SciPy's. The functions that are not data-parallel, or that call
back into Python, are SciPy's own, and need `pip install 'halide_c[ndimage]'`.
"""

from __future__ import annotations

from typing import Any as _Any

from . import _calls
from ._calls import running_on
from .interpolation import (
    affine_transform,
    map_coordinates,
    rotate,
    shift,
    spline_filter,
    spline_filter1d,
    zoom,
)
from .linear import (
    convolve,
    convolve1d,
    correlate,
    correlate1d,
    gaussian_filter,
    gaussian_filter1d,
    gaussian_gradient_magnitude,
    gaussian_laplace,
    laplace,
    prewitt,
    sobel,
    uniform_filter,
    uniform_filter1d,
)
from .morphology import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_hit_or_miss,
    binary_opening,
    black_tophat,
    generate_binary_structure,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    iterate_structure,
    morphological_gradient,
    morphological_laplace,
    white_tophat,
)
from .order import (
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
    rank_filter,
)

__all__ = [
    "affine_transform",
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_hit_or_miss",
    "binary_opening",
    "black_tophat",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generate_binary_structure",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "iterate_structure",
    "laplace",
    "map_coordinates",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "morphological_gradient",
    "morphological_laplace",
    "percentile_filter",
    "prewitt",
    "rank_filter",
    "rotate",
    "running_on",
    "shift",
    "sobel",
    "spline_filter",
    "spline_filter1d",
    "uniform_filter",
    "uniform_filter1d",
    "white_tophat",
    "zoom",
]

_SCIPYS_OWN = """
    binary_fill_holes binary_propagation center_of_mass distance_transform_bf distance_transform_cdt
    distance_transform_edt extrema find_objects fourier_ellipsoid fourier_gaussian fourier_shift
    fourier_uniform generic_filter generic_filter1d generic_gradient_magnitude generic_laplace
    geometric_transform histogram label labeled_comprehension maximum maximum_position mean median
    minimum minimum_position standard_deviation sum sum_labels value_indices variance
    vectorized_filter watershed_ift
""".split()  # noqa: SIM905


def __getattr__(name: str) -> _Any:
    if name in _SCIPYS_OWN:
        return _calls.in_scipy(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__ + _SCIPYS_OWN)
