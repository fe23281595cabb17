"""Testing a pipeline: against NumPy or its own definitions, on arrays that tend to find faults.

    from halide_c.testing import assert_matches

    def test_brighten(hl_target):
        kernel = hl.jit(bright, [photo, gain], target=hl_target)
        assert_matches(kernel, lambda photo, gain: photo * np.float32(gain), gain=1.5)

`hl_target` is a pytest fixture that comes with the package. Nothing here needs pytest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base import bfloat
from ._base.arrays import Array, dtype_of, inverse
from ._base.support import plain_name
from ._run.kernel import Kernel
from ._run.running import Slot, shapes_of

__all__ = ["assert_matches", "assert_same"]

# In Func coordinates: single points and lines, and either side of the usual vector and tile widths.
_SIZES = ((1, 1), (2, 3), (1, 17), (7, 1), (16, 8), (33, 9), (67, 35))
_CHANNELS = 3  # The extent of each dimension that a size leaves out.


def _is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == bfloat.DTYPE


def _ranks(array: Array) -> Array:
    """Numbers that are in the elements' order, and one apart where the elements are neighbours."""
    if array.dtype.kind in "bu":
        return array.astype(np.uint64)
    sign = np.uint64(1 << 63)
    whole = array.astype(array.dtype.newbyteorder("=")).view(f"i{array.itemsize}")
    if _is_float(array.dtype):
        whole = np.where(whole < 0, whole ^ np.iinfo(whole.dtype).max, whole)
    return whole.astype(np.int64).view(np.uint64) ^ sign


def _errors(actual: Array, expected: Array) -> Array:
    """How many ulps apart each pair is. A NaN is 0 from another, and infinity from a number."""
    a, b = _ranks(actual), _ranks(expected)
    errors = (np.maximum(a, b) - np.minimum(a, b)).astype(np.float64)
    is_nan, wants_nan = np.isnan(bfloat.widened(actual)), np.isnan(bfloat.widened(expected))
    return np.where(is_nan | wants_nan, np.where(is_nan == wants_nan, 0, np.inf), errors)


def assert_same(actual: ArrayLike, expected: ArrayLike, *, ulps: int = 0) -> None:
    """Raises AssertionError unless two arrays have the same dtype, shape and elements.

    Floats may be `ulps` representable values apart, and integers that many units. All NaNs are the
    same, and -0.0 is one ulp from 0.0. The message gives the first index that differs, how many do,
    and the worst error. An `expected` that is a list or a number takes the dtype of `actual`.
    """
    __tracebackhide__ = True
    got = np.asarray(actual)
    is_plain = isinstance(expected, list | int | float)
    wanted = bfloat.array_from(expected, got.dtype) if is_plain else np.asarray(expected)
    if (got.dtype.name, got.shape) != (wanted.dtype.name, wanted.shape):
        raise AssertionError(
            f"Got {got.dtype.name} of shape {got.shape}, but expected {wanted.dtype.name} of shape "
            f"{wanted.shape}."
        )
    errors = _errors(got.ravel(), wanted.ravel())
    wrong = np.flatnonzero(errors > ulps)
    if not wrong.size:
        return

    def describe(position: Any) -> str:
        index = tuple(map(int, np.unravel_index(position, got.shape)))
        ours, theirs = (bfloat.widened(each)[index] for each in (got, wanted))
        return f"{list(index)}: got {ours!s}, expected {theirs!s}"

    unit = " ulps" if _is_float(got.dtype) else ""
    raise AssertionError(
        f"{wrong.size} of {got.size} elements differ{f' by more than {ulps}{unit}' if ulps else ''}"
        f".\nThe first is at {describe(wrong[0])}.\n"
        f"The worst, off by {errors.max():.0f}{unit}, is at {describe(errors.argmax())}."
    )


def _random(rng: np.random.Generator, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    if _is_float(dtype):
        return bfloat.array_from(rng.random(shape), dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))


def _special_values(dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype == bfloat.DTYPE:  # The top half of each of float32's.
        return np.array(_special_values(np.dtype("f4")).view("u4") >> 16, "u2").view(dtype)
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([low, low + 1, max(low, -1), 0, 1, high - 1, high], dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, limits.max, np.inf, np.nan]
    return np.array([*sizes, *(-float(size) for size in sizes)], dtype)


def _with_special_values(rng: np.random.Generator, array: Array) -> Array:
    """Every one of them, but sparsely, so that a stencil's results are not all NaN."""
    specials = _special_values(array.dtype)
    places = rng.permutation(array.size)[: max(len(specials), array.size // 16)]
    array.flat[places] = np.resize(rng.permutation(specials), len(places))
    return array


def _with_gaps(array: Array) -> Array:
    whole = np.zeros([2 * extent + 1 for extent in array.shape], array.dtype)
    part = whole[(slice(1, None, 2),) * array.ndim + (...,)]
    part[...] = array
    return part


def _backward(array: Array) -> Array:
    flip = (slice(None, None, -1),) * array.ndim + (...,)
    return array[flip].copy()[flip]


# Each gives the same elements, arranged differently in memory.
_ARRANGEMENTS: dict[str, Callable[[Array], Array]] = {
    "contiguous": np.copy,
    "transposed": lambda array: array.copy(order="F"),
    "reversed": _backward,
    "strided": _with_gaps,
}


def _numpy_shape(slot: Slot, extents: Sequence[int]) -> tuple[int, ...]:
    return tuple(extents[d] for d in inverse(slot.axes or ()))


class _Trials:
    """Makes up the arguments of a Kernel that the test does not give, and calls it."""

    def __init__(self, kernel: Kernel, values: dict[str, Any], seed: int) -> None:
        self.kernel, self.rng = kernel, np.random.default_rng(seed)
        self.given = kernel._chosen(kernel._bind(**values), None)
        self.slots = kernel._slots
        self.outputs = range(len(self.given), len(self.slots))
        self.open = [
            position
            for position, value in enumerate(self.given)
            if value is None and self.slots[position].axes is not None
        ]
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.has_fixed_strides = False

    def resize(self, size: Sequence[int]) -> None:
        """Results get this size unless `bound` fixes it, and inputs get more if they need it."""
        executable, regions = self.kernel._executable, shapes_of(self.slots, self.given)
        for position in (*self.open, *self.outputs):
            rank = self.slots[position].rank
            regions[position] = [(0, extent, 0) for extent in (*size, *[_CHANNELS] * rank)[:rank]]
        for position, bounds in zip(self.outputs, executable.declared_bounds(regions), strict=True):
            pairs = zip(bounds, regions[position], strict=True)
            regions[position] = [(low or 0, fixed or usual[1], 0) for (low, fixed), usual in pairs]
        wanted = (*self.open, *self.outputs)
        for position, needs in zip(wanted, executable.query_bounds(regions, wanted), strict=True):
            self.has_fixed_strides |= any(stride is not None for _, _, stride in needs)
            extents = [extent for _, extent, _ in regions[position]]
            if position in self.open:
                extents = list(map(max, extents, (low + extent for low, extent, _ in needs)))
            self.shapes[position] = _numpy_shape(self.slots[position], extents)

    def cases(
        self, sizes: Sequence[Sequence[int]], special_values: bool
    ) -> Iterator[tuple[str, list[Any], Callable[[Array], Array]]]:
        """Each size is tried plainly; the last also with special values, and with other strides."""
        cases = [(size, "contiguous", False) for size in sizes]
        cases += [(sizes[-1], "contiguous", True)] if special_values else []
        cases += [(sizes[-1], name, False) for name in list(_ARRANGEMENTS)[1:]]
        for size, arrangement, is_special in cases:
            self.resize(size)
            if self.has_fixed_strides and arrangement != "contiguous":
                return
            inputs, arrange = list(self.given), _ARRANGEMENTS[arrangement]
            for position in self.open:
                array = _random(
                    self.rng, dtype_of(self.slots[position].type), self.shapes[position]
                )
                array = _with_special_values(self.rng, array) if is_special else array
                inputs[position] = arrange(array)
            shapes = (f"{self.slots[i].name} of shape {self.shapes[i]}" for i in self.open)
            content = "special" if is_special else "random"
            title = f"{arrangement} arrays, {content} values and {', '.join(shapes) or size}"
            yield title, inputs, arrange

    def run(self, kernel: Kernel, inputs: list[Any], shapes: Any, arrange: Any) -> tuple[Any, ...]:
        """The Kernel allocates contiguous results itself, as it does for most callers."""
        out = None
        if arrange is not np.copy:
            dtypes = (dtype_of(self.slots[position].type) for position in self.outputs)
            pairs = zip(dtypes, shapes, strict=True)
            out = tuple(arrange(_random(self.rng, dtype, shape)) for dtype, shape in pairs)
        results = kernel._call_on(inputs, out, shapes)
        return results if isinstance(results, tuple) else (results,)

    def expect(self, function: Callable[..., Any], inputs: list[Any]) -> tuple[Any, ...]:
        order = self.kernel._argument_order()
        with np.errstate(all="ignore"):
            if self.kernel._settings.positions:
                results = function(*(inputs[i] for i in order))
            else:
                results = function(**{plain_name(self.slots[i].name): inputs[i] for i in order})
        results = results if isinstance(results, tuple) else (results,)
        if len(results) != len(self.outputs):
            raise AssertionError(
                f"{self.kernel!r} has {len(self.outputs)} results, but {len(results)} are expected."
            )
        return tuple(map(np.asarray, results))


def assert_matches(
    kernel: Kernel,
    function: Callable[..., Any] | None = None,
    /,
    *,
    ulps: int = 0,
    sizes: Sequence[Sequence[int]] = _SIZES,
    special_values: bool = True,
    seed: int = 0,
    **values: Any,
) -> None:
    """Raises AssertionError unless a Kernel agrees with a NumPy function on many awkward arrays.

    `function` takes the Kernel's arguments, and its results give the shapes to ask for. Without
    one, the Kernel's definitions are evaluated on "host-reference", which tests its schedule.

    `values` fixes arguments by name. Other scalars keep their defaults, and other images are
    random: floats from 0 to 1, and integers of any value. Each of `sizes` is a result's `[width,
    height, ...]`, with 3 for dimensions left out. Inputs have that size too, or more if they need
    it. The last size is also tried with transposed, reversed and strided arrays, unless a stride is
    constrained; and, if `special_values`, with NaNs, infinities, signed zeros, denormals and each
    type's limits. Results are compared as `assert_same` does.
    """
    __tracebackhide__ = True
    if not isinstance(kernel, Kernel):
        raise TypeError(f"assert_matches takes a Kernel, not {kernel!r}. Make one with hl.jit.")
    if not len(sizes):
        raise ValueError("sizes must list at least one [width, height, ...].")
    trials = _Trials(kernel, values, seed)
    reference = kernel._retargeted("host-reference")
    for title, inputs, arrange in trials.cases(sizes, special_values):
        if function is None:
            shapes = [trials.shapes[position] for position in trials.outputs]
            expected = trials.run(reference, inputs, shapes, np.copy)
        else:
            expected = trials.expect(function, inputs)
        actual = trials.run(kernel, inputs, [each.shape for each in expected], arrange)
        for position, got, wanted in zip(trials.outputs, actual, expected, strict=True):
            try:
                assert_same(got, wanted, ulps=ulps)
            except AssertionError as error:
                subject = trials.slots[position]
                raise AssertionError(f"{subject} is wrong, with {title}.\n{error}") from None
