"""Decorated NumPy functions on the CUDA arrays of PyTorch, CuPy and JAX."""

from types import SimpleNamespace

import numpy as np
import pytest

import halide_c as hl

PIXELS = np.random.default_rng(0).random((5, 6), np.float32)
TABLE = np.linspace(0, 1, 256, dtype=np.float32) ** 2


def sharpen(a, amount=1.0):
    p = np.pad(a, 1, "edge")
    soft = (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 4
    return np.clip((a + amount * (a - soft)) * 255, 0, 255).astype(np.uint8)


def test_the_result_is_numpys_and_of_the_arguments_kind(library):
    given = library.put(PIXELS)
    result = hl.jit(sharpen)(given, amount=0.5)
    assert type(result) is type(given)
    np.testing.assert_array_equal(library.get(result), sharpen(PIXELS, 0.5), strict=True)


def accumulated(a):
    first = total = a.sum()
    for weight in a[0]:
        total += weight * a[1, 2]
    return total - first


def diffused(a):
    for _ in range(3):
        a = (a + np.roll(a, 1, 0)) / 2
    return a


def framed(a):
    out = np.zeros_like(a)
    out[1:-1] = a[2:] - a[:-2]
    out[out < 0] = 7
    return out


FUSED = {
    "numbers from the array": lambda a: (a - a.mean()) / a.std(),
    "numbers are not changed in place": accumulated,
    "a time loop": diffused,
    "writes to its own array": framed,
    "a table on the host": lambda a: TABLE[(a * 255).astype(np.uint8)],
    "a clipped index": lambda a: a[0][np.clip((a * 9).astype(np.int32), 0, 5)],
    "a view": lambda a: a.T[::-1],
    "nothing of the argument": lambda a: np.ones_like(a),
}


@pytest.mark.parametrize("name", FUSED)
def test_a_function_fuses_whole(named, name):
    cupy = named("cupy")
    result, expected = cupy.get(hl.jit(FUSED[name])(cupy.put(PIXELS))), FUSED[name](PIXELS)
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5, strict=True)


def test_containers_go_in_and_out(named):
    @hl.jit
    def mixed(pair):
        return {"sum": pair[0] + pair[1], "rest": [pair[0].max(axis=0), len(pair)]}

    cupy = named("cupy")
    result = mixed([cupy.put(PIXELS), PIXELS[0]])
    np.testing.assert_array_equal(cupy.get(result["sum"]), PIXELS + PIXELS[0])
    np.testing.assert_array_equal(cupy.get(result["rest"][0]), PIXELS.max(axis=0))
    assert result["rest"][1] == 2


def overwriting(a):
    a += 1


def overwriting_a_global(a):
    TABLE[:6] = a[0]


def forgiving(a):
    try:
        return np.sort(a)
    except Exception:
        return a


REFUSED = {
    "sort: it is not fused": (forgiving, "return np.sort(a)"),
    "Python looks at": (lambda a: a if a.max() > 2 else -a, "a.max() > 2"),
    "float: it is not fused": (lambda a: a / float(a[0, 0]), "float(a[0, 0])"),
    "writes to an argument": (overwriting, "a += 1"),
    "an array on the host": (overwriting_a_global, "TABLE[:6] = a[0]"),
    "a mask selects": (lambda a: PIXELS[a < 0.5], "PIXELS[a < 0.5]"),
    "an unclipped index": (lambda a: TABLE[a.astype(np.int32)], "TABLE[a.astype"),
    "SimpleNamespace": (lambda a: SimpleNamespace(twice=a * 2), "twice=a * 2"),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_step_that_needs_numpy_raises_with_its_line(named, reason):
    function, line = REFUSED[reason]
    with pytest.raises(hl.HalideError, match=f"must fuse whole .*{reason}") as caught:
        hl.jit(function)(named("cupy").put(PIXELS))
    assert "test_cuda_functions.py:" in str(caught.value)
    assert line in str(caught.value)


def test_an_index_is_not_judged_by_its_stand_in(named):
    with pytest.raises(hl.HalideError, match="an unclipped index"):
        hl.jit(lambda index: TABLE[index])(named("cupy").put(np.int32([-1, 300])))
