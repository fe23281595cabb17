"""`halide_c.ndimage` on the CUDA arrays of PyTorch, CuPy and JAX."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import halide_c as hl
import halide_c.ndimage as ndi

FLOATS = np.random.default_rng(0).random((7, 9), np.float32)
BYTES, BOOLS = (FLOATS * 255).astype(np.uint8), FLOATS > 0.7
WEIGHTS, PLACES = FLOATS[:3, :2], np.stack([FLOATS[:2] * 6, FLOATS[2:4] * 8])

# Each is given a module, and a function that puts an array where it is to be filtered.
CALLS = {
    "linear": lambda m, put: m.gaussian_filter(put(FLOATS), 0.6),
    "weights on the host": lambda m, put: m.correlate(put(FLOATS), WEIGHTS),
    "weights on the device": lambda m, put: m.convolve(put(FLOATS), weights=put(WEIGHTS)),
    "another dtype": lambda m, put: m.laplace(put(BYTES), np.int16),
    "a footprint": lambda m, put: m.median_filter(put(BYTES), None, put(BOOLS[:2, :3] | True)),
    "bools": lambda m, put: m.binary_dilation(put(BOOLS), iterations=3, mask=put(FLOATS > 0.2)),
    "a mask alone": lambda m, put: m.binary_erosion(~BOOLS, mask=put(BOOLS)),
    "coordinates": lambda m, put: m.map_coordinates(put(FLOATS), put(PLACES), order=1),
    "listed coordinates": lambda m, put: m.map_coordinates(
        put(FLOATS), [*map(put, PLACES.astype(np.int32))], order=0
    ),
    "a spline": lambda m, put: m.zoom(put(FLOATS), 1.5),
    "no change": lambda m, put: m.uniform_filter(put(FLOATS), 1),
    "no elements": lambda m, put: m.sobel(put(FLOATS[:0])),
    "no axes": lambda m, put: m.gaussian_filter(put(np.array(2, np.float32)), 1),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_result_is_scipys_and_of_the_arguments_kind(library, name):
    result, expected = CALLS[name](ndi, library.put), CALLS[name](scipy.ndimage, np.asarray)
    assert type(result) is type(library.put(FLOATS))
    assert_allclose(library.get(result), expected, atol=1e-5, strict=True)


def test_an_image_is_not_copied(named, stand_in):
    cupy = named("cupy")
    given = cupy.put(BYTES)
    ndi.maximum_filter(given.T, 3)
    stand_in.stand_in_calls()
    result = ndi.maximum_filter(given.T, 3)
    calls = stand_in.stand_in_calls().decode()
    assert "LaunchKernel" in calls
    assert "Memcpy" not in calls
    assert_array_equal(cupy.get(result), scipy.ndimage.maximum_filter(BYTES.T, 3))


def test_output_may_be_an_array_or_the_input(mutable):
    given, output = mutable.put(BYTES), mutable.put(FLOATS)
    assert ndi.sobel(given, 0, output) is output
    assert_array_equal(mutable.get(output), scipy.ndimage.sobel(BYTES, 0, np.float32))
    assert ndi.minimum_filter(given, 3, output=given) is given
    assert_array_equal(mutable.get(given), scipy.ndimage.minimum_filter(BYTES, 3))
    with pytest.raises(RuntimeError, match="output shape"):
        ndi.sobel(given, output=output.T)


def test_output_may_be_one_of_pytorchs_dtypes(torch):
    assert ndi.sobel(torch.tensor(BYTES, device="cuda"), output=torch.int16).dtype is torch.int16


def test_filters_fuse_in_a_decorated_function(library):
    def spots(a):
        return ndi.maximum_filter(a, 3) - ndi.sobel(a) > 0.5

    function, given = hl.jit(spots), library.put(FLOATS)
    assert "fuses whole" in function.explain(given)
    assert_array_equal(library.get(function(given)), spots(FLOATS))


def test_what_would_leave_the_device_is_refused(named):
    put = named("cupy").put
    with pytest.raises(hl.DeviceError, match=r"sobel is SciPy's for complex .* CUDA arrays"):
        ndi.sobel(put(FLOATS * 1j))
    with pytest.raises(hl.DeviceError, match="iterations of less than 1"):
        ndi.binary_erosion(put(BOOLS), iterations=0)
    with pytest.raises(hl.DeviceError, match="its output is on the host"):
        ndi.sobel(put(FLOATS), output=FLOATS.copy())
    large = np.ones((300, 300), bool)
    with pytest.raises(hl.DeviceError, match="an input is on the host"):
        ndi.binary_erosion(put(large), mask=large)


def test_the_benchmark_checks_and_times_both(named, stand_in, monkeypatch, capsys):
    from benchmarks.gpu import filters, timing

    cupy = named("cupy")

    def correlate(image, weights):
        return cupy.put(scipy.ndimage.correlate(image.get(), weights.get()))

    peer = SimpleNamespace(correlate=correlate, sobel=lambda image: image)
    monkeypatch.setitem(sys.modules, "cupyx.scipy.ndimage", peer)
    device = hl.current_device("host-cuda")
    sys.modules["cupy"].cuda.runtime.deviceSynchronize = device.finish
    monkeypatch.setattr(timing, "ROUNDS", 1)
    filters.main(["Correlate 3x3", "Sobel", "--scale", "0.004"])
    printed = capsys.readouterr().out
    assert "Sobel, float32: CuPy differs" in printed
    speeds = [line.split("|")[3].strip() for line in printed.splitlines() if line.startswith("|")]
    assert speeds[0] == "Against CuPy" and speeds[2:4] == ["", speeds[4]]
