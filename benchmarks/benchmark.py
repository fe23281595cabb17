"""What the harness needs to know of a pipeline, and helpers for writing one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import skimage.data


@dataclass(frozen=True)
class Benchmark:
    # (hl, target) -> (parameters, scheduled output). `hl` is either halide_c or halide.
    define: Callable
    # (width, height) -> (inputs, output). Arrays have Halide's axes reversed: (c, y, x).
    make_arrays: Callable
    # (*inputs) -> the right output, from NumPy.
    expected: Callable
    size: tuple[int, int]
    small_size: tuple[int, int] = (203, 141)
    gpu_size: tuple[int, int] = (7680, 4320)  # Several times any device's caches.
    # The greatest absolute error that rounding in another order explains.
    tolerance: float = 0
    # The share of the points that may be further out, in a chaotic pipeline.
    share_of_strays: float = 0
    # Whether its schedules add floats in orders of their own, so that their bits differ.
    is_reordered: bool = False
    # The same job in other libraries: name -> function(*inputs, output).
    peers: dict[str, Callable] = field(default_factory=dict)
    # Floating-point operations at full size, for a pipeline that arithmetic limits.
    operations: int = 0

    def check(self, actual, expected, who):
        """Raises unless `actual` is within the tolerance of `expected` everywhere."""
        if actual.shape != expected.shape:
            raise AssertionError(f"{who} gave shape {actual.shape}, not {expected.shape}")
        wrong = ~(np.abs(actual.astype(np.float32) - expected) <= self.tolerance)
        if wrong.sum() > self.share_of_strays * wrong.size:
            first = tuple(np.argwhere(wrong)[0].tolist())
            raise AssertionError(
                f"{who} is wrong at {wrong.sum()} of {wrong.size} points; "
                f"at {first} it gave {actual[first]}, not {expected[first]}"
            )


def interleaved_photograph(width, height):
    """A real uint8 photograph, mirrored to fill (3, height, width), with colours side by side."""
    pixels = skimage.data.astronaut()
    pixels = np.pad(pixels, [(0, height), (0, width), (0, 0)], "symmetric")
    return np.ascontiguousarray(pixels[:height, :width]).transpose(2, 0, 1)


def photograph(width, height):
    """The same photograph as three float32 planes, from 0 to 1."""
    return np.ascontiguousarray(interleaved_photograph(width, height)) / np.float32(255)


def require_interleaved(image):
    """Tells the compiler that an ImageParam or an output has three colours side by side."""
    image.dim(0).set_stride(3)
    image.dim(2).set_stride(1).set_bounds(0, 3)


def pad_edges(array, before, after=None):
    """Repeats the edges of the last two axes. `after` is a number, or one for y and one for x."""
    after_y, after_x = np.broadcast_to(before if after is None else after, 2)
    return np.pad(
        array, [(0, 0)] * (array.ndim - 2) + [(before, after_y), (before, after_x)], "edge"
    )


def correlate(array, weights, axis, step=1):
    """Weighted sums along a negative axis, at every `step`th place where all the weights fit."""
    count = array.shape[axis] - len(weights) + 1
    rest = (slice(None),) * (-1 - axis)
    taps = [array[..., slice(i, i + count, step), *rest] for i in range(len(weights))]
    return sum(tap if w == 1 else w * tap for w, tap in zip(weights, taps, strict=True))
