"""Random calls of each filter, and how closely its result must agree with SciPy's."""

import inspect
import warnings

import numpy as np
import scipy.ndimage

import halide_c as hl
import halide_c.ndimage as ndi

DTYPES = "? u1 u1 u1 i1 u2 u2 i2 u4 i4 u8 i8 f4 f4 f4 f8 f8".split()  # noqa: SIM905
MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-constant", "grid-wrap"]
LINEAR = [name for name in ndi.__all__ if getattr(ndi, name).__module__.endswith("linear")]
SPLINES = [name for name in ndi.__all__ if getattr(ndi, name).__module__.endswith("interpolation")]
RANKS = ["median_filter", "percentile_filter", "rank_filter"]
NAMES = [name for name in ndi.__all__ if "structure" not in name and name != "running_on"]


class Call:
    """Draws the arguments of one function."""

    def __init__(self, name, seed, is_large=False):
        self.name, self.random = name, np.random.default_rng([seed, *name.encode()])
        self.rank = self.pick(2, 2, 3) if name == "rotate" else self.pick(1, 2, 2, 2, 3)
        # On a short line, SciPy's prefilter does not quite interpolate in "reflect" mode.
        least = {1: 5000, 2: 70, 3: 18}[self.rank] if is_large else 18 if name in SPLINES else 1
        shape = self.random.integers(least, 2 * least if is_large else 24, self.rank)
        self.input = self.array(shape, self.pick(*DTYPES))
        self.count = self.rank  # Of the axes that are filtered.
        self.named = {}
        parameters = [*inspect.signature(getattr(ndi, name)).parameters][1:]
        if "axes" in parameters and name != "rotate" and self.maybe(0.4):
            self.count = self.random.integers(1, self.rank + 1)
            axes = self.random.permutation(self.rank)[: self.count] - self.pick(0, self.rank)
            # SciPy's dilations mix up the origins of axes that are out of order.
            is_in_order = name not in LINEAR and not name.endswith("filter")
            self.named["axes"] = sorted(axes.tolist()) if is_in_order else axes.tolist()
        self.is_line = name.endswith("1d")
        self.shape = self.window()
        for parameter in parameters:
            value = getattr(self, f"draw_{parameter.rstrip('12')}", lambda: None)()
            if value is not None:
                self.named[parameter] = value

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def maybe(self, chance):
        return self.random.random() < chance

    def each(self, draw):
        return draw() if self.is_line or self.maybe(0.5) else [draw() for _ in range(self.count)]

    def array(self, shape, dtype):
        """With any strides."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b" or self.name.startswith("binary"):
            values = self.random.random(shape) < self.pick(0.1, 0.5, 0.9)
        elif dtype.kind == "f":
            values = self.random.normal(0, 100, shape)
        else:
            low, high = max(np.iinfo(dtype).min, -15000), min(np.iinfo(dtype).max, 15000)
            values = self.random.integers(low, high, shape, endpoint=True)
        values = values.astype(dtype)
        return self.pick(values, values, np.asfortranarray(values), np.flip(values))

    def window(self):
        longest = self.pick(3, 5, {1: 80, 2: 18, 3: 7}[1 if self.is_line else self.count])
        return self.random.integers(1, longest + 1, 1 if self.is_line else self.count).tolist()

    def draw_weights(self):
        weights = self.random.normal(0, 1, self.shape)
        weights = self.pick(weights, np.round(3 * weights), weights / abs(weights).sum())
        return weights + self.pick(0, 1, -1) * np.flip(weights)

    def draw_size(self):
        if self.is_line or self.name == "uniform_filter" or self.maybe(0.4):
            return self.shape[0] if self.is_line else self.shape
        return None

    def draw_footprint(self):
        if "size" in self.named:
            return None
        # On a line, SciPy's rank filters take no notice of a footprint's holes.
        density = 1 if self.rank == 1 and self.name in RANKS else self.pick(0.5, 0.9, 1)
        footprint = self.random.random(self.shape) < density
        footprint.flat[self.random.integers(footprint.size)] = True
        return footprint

    def draw_structure(self):
        if self.name.startswith("binary"):
            if "structure1" not in self.named and self.maybe(0.3):
                self.shape = [3] * self.count
                return None
            return self.random.random(self.shape) < self.pick(0.1, 0.7, 1)
        # A uint64 that wraps is too large for the float64 that SciPy keeps it in.
        has_heights = self.maybe(0.25) and self.input.dtype != "u8"
        return self.random.normal(0, 9, self.shape) if has_heights else None

    def draw_origin(self):
        if self.maybe(0.5):
            return None
        limit = min(self.shape)
        return self.each(lambda: int(self.random.integers(-(limit // 2), (limit + 1) // 2)))

    def draw_axis(self):
        return int(self.random.integers(-self.rank, self.rank))

    def draw_output(self):
        if self.rank == 1 and self.name in RANKS:
            return None  # SciPy would write past the end of a narrower one.
        dtype = np.dtype(self.pick(self.input.dtype, self.input.dtype, self.pick(*DTYPES[1:])))
        # A negative sum becomes a vast uint64, and C does not say what the next pass makes of it.
        dtype = np.dtype("i8") if dtype == "u8" and self.name in LINEAR + SPLINES else dtype
        return None if dtype == self.input.dtype and self.name not in SPLINES else dtype

    def draw_mode(self):
        is_separable = self.name in LINEAR and "weights" not in self.named
        return self.each(lambda: self.pick(*MODES)) if is_separable else self.pick(*MODES)

    def draw_cval(self):
        return self.pick(0, 1, 7.25, -3)

    def draw_sigma(self):
        if self.name == "gaussian_gradient_magnitude":
            return self.random.uniform(0.2, 4)
        return self.each(lambda: self.pick(0.3, 0.5, self.random.uniform(0.7, 4)))

    def draw_order(self):
        if self.name in SPLINES:
            return self.pick(*range(2 if self.name == "spline_filter" else 0, 6))
        return self.each(lambda: self.pick(0, 0, 1, 2, 3))

    def draw_rank(self):
        return self.pick(0, -1, 1, int(self.random.integers(np.prod(self.shape)) // 2))

    def draw_percentile(self):
        return self.random.uniform(-100, 100)

    def draw_iterations(self):
        return self.pick(1, 1, 2, 3)

    def draw_brute_force(self):
        return True  # SciPy's other method writes out of bounds if the structure is the larger.

    def draw_mask(self):
        return self.random.random(self.input.shape) < 0.7 if self.maybe(0.3) else None

    def draw_border_value(self):
        return self.pick(0, 1)

    def draw_prefilter(self):
        return self.maybe(0.7)

    def draw_coordinates(self):
        shape = self.random.integers(1, 30, self.pick(1, 2))
        coordinates = self.random.uniform(-50, 70, (self.rank, *shape))
        return self.pick(coordinates, coordinates.astype("f4") / 3, np.round(coordinates) / 2)

    def draw_matrix(self):
        rank = self.rank
        return self.random.normal(0, 1, self.pick((rank,), (rank, rank), (rank, rank + 1)))

    def draw_offset(self):
        return self.each(lambda: self.random.uniform(-5, 15))

    def draw_shift(self):
        return self.each(lambda: self.pick(2, -0.5, self.random.uniform(-30, 30)))

    def draw_zoom(self):
        return self.each(lambda: self.pick(1, 2, self.random.uniform(0.2, 2)))

    def draw_grid_mode(self):
        return self.maybe(0.5)

    def draw_angle(self):
        if self.rank > 2:
            self.named["axes"] = self.random.permutation(self.rank)[:2].tolist()
        return self.pick(90, -180, self.random.uniform(-400, 400), self.random.uniform(-40, 40))

    def draw_reshape(self):
        return self.maybe(0.5)

    def __repr__(self):
        return f"{self.name}({self.input.dtype}{list(self.input.shape)}, **{self.named})"

    def outcome(self, library, input=None):
        """The result, or the class of the exception."""
        try:
            with warnings.catch_warnings(action="ignore"):
                function = getattr(library, self.name)
                return function(self.input if input is None else input, **self.named)
        except (RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, hl.HalideError):
                raise
            return next(
                kind for kind in (RuntimeError, TypeError, ValueError) if isinstance(error, kind)
            )

    def check(self, actual):
        """Raises unless it is as near to SciPy's result as the manual says."""
        expected = self.outcome(scipy.ndimage)
        if isinstance(expected, type) or isinstance(actual, type):
            assert actual is expected, self
            return
        actual = np.asarray(actual)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), self
        if self.name not in LINEAR + SPLINES:
            np.testing.assert_array_equal(actual, expected, repr(self))
        elif expected.dtype.kind == "f":
            scale = max(abs(expected).max(initial=0), abs(self.input.astype(float)).max())
            tolerance = np.finfo(expected.dtype).eps * (32 if expected.dtype == "f4" else 1024)
            np.testing.assert_allclose(actual, expected, 0, tolerance * scale, err_msg=repr(self))
        elif self.name in SPLINES:
            assert abs(actual.astype(float) - expected).max(initial=0) <= 1, self
        else:
            np.testing.assert_array_equal(actual, expected, repr(self))
