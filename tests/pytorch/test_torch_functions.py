"""Decorated NumPy functions as PyTorch operations."""

import re
from pathlib import Path

import numpy as np
import pytest
from torch_samples import assert_alike, filtered, filtering, random, torch

import halide_c as hl
from halide_c import ndimage
from halide_c.torch import function

pytestmark = pytest.mark.slow
GAINS = np.array([1.0, 2.0, 3.0])
KERNEL = filtering()


@hl.jit
def filtered_in_numpy(image, weights, gain=2.0):
    (height, width), padded, total = image.shape, np.pad(image, 1, "edge"), 0
    for i in range(3):
        for j in range(3):
            total += padded[i : i + height, j : j + width] * weights[i, j]
    return np.tanh(gain * total / 16)


def test_a_function_has_the_gradients_of_pytorchs(device):
    values = random(device, 6, 7), random(device, 3, 3)
    assert_alike(function(filtered_in_numpy), filtered, *values, gain=random(device))


def test_results_of_several_shapes_and_a_global_array_work(device):
    @hl.jit
    def statistics(a):
        return (a - a.mean()) * GAINS, (a * a).sum(), a.max(axis=1)

    gains = torch.tensor(GAINS, device=device)
    assert_alike(
        function(statistics),
        lambda a: ((a - a.mean()) * gains, (a * a).sum(), a.amax(1)),
        random(device, 5, 3),
    )


def diffuse(a):
    for _ in range(3):
        a = a + (np.roll(a, 1, 0) - a) ** 2 / 4
    return a


def framed(a):
    out = np.zeros_like(a)
    out[1:-1, 1:-1] = a[2:, 1:-1] * a[:-2, 1:-1]
    return out


def softmax(a):
    e = np.exp(a - a.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


CASES = {
    "time loop": diffuse,
    "border": framed,
    "softmax": softmax,
    "standard score": lambda a: (a - a.mean()) / a.std(),
    "view": lambda a: a.T[::-1],
    "ravel": lambda a: np.sin(a).ravel(),
    "choices": lambda a: np.where(a > 0.7, np.clip(a, 0.8, 1.1), np.abs(a - 0.5) ** 1.5),
    "extremes": lambda a: np.maximum(a, 0.6) * np.minimum(a, 1.0),
    "scan": lambda a: np.cumsum(a * a, axis=1),
    "join": lambda a: np.concatenate([a, np.log(a)]),
    "product": lambda a: a @ a.T,
    "kernel": lambda a: KERNEL(a, a[:3, :3], 0.5),
    "filter": lambda a: ndimage.gaussian_filter(a * a, 0.6),
}


@pytest.mark.parametrize("name", CASES)
def test_a_function_gives_numpys_result_and_passes_gradcheck(name):
    ours, given = function(hl.jit(CASES[name])), random("cpu", 4, 5)
    expected = CASES[name](given.numpy(force=True))
    np.testing.assert_allclose(ours(given).numpy(force=True), expected, rtol=1e-12)
    assert torch.autograd.gradcheck(ours, [given])


SPECIAL_POINTS = {
    "log2": (lambda a: np.log2(a), [0.5, 1, 2, 3]),
    "log10": (lambda a: np.log10(a), [0.1, 1, 10, 3]),
    "logaddexp": (lambda a: np.logaddexp(0, a) + 2 * np.logaddexp(a, 1), [0, 1, -1]),
    "modulus": (lambda a: np.abs(a + 2j), [2, -2, 1]),
    "exponential": (lambda a: np.exp(2 + 1j * a).imag, [0, 1]),
    "log1p": (lambda a: np.log1p(a) + np.expm1(a), [0, 1]),
}


@pytest.mark.parametrize("name", SPECIAL_POINTS)
def test_a_smooth_function_has_its_slope_where_its_formula_has_a_special_case(name):
    formula, points = SPECIAL_POINTS[name]
    given = torch.tensor(points, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(function(hl.jit(formula)), [given])


def test_a_sign_has_no_slope_at_zero():
    given = torch.zeros(3, requires_grad=True)
    function(hl.jit(lambda a: np.sign(a) + 2 * a))(given).sum().backward()
    assert given.grad.tolist() == [2, 2, 2]


def test_a_function_may_go_from_grey_to_colour_and_back():
    grey = torch.rand(6, 8, dtype=torch.float64, requires_grad=True)
    tinted = function(hl.jit(lambda a: a[..., None] * GAINS))
    mixed = function(hl.jit(lambda a: (a * GAINS).sum(-1)))
    assert tinted(grey).shape == (6, 8, 3)
    assert torch.autograd.gradcheck(lambda a: mixed(tinted(a)), [grey])


def test_a_changed_global_takes_effect(monkeypatch):
    ours, line = function(hl.jit(lambda a: a * GAINS)), torch.ones(3, dtype=torch.float64)
    assert ours(line).tolist() == [1, 2, 3]
    monkeypatch.setitem(globals(), "GAINS", -GAINS)
    assert ours(line).tolist() == [-1, -2, -3]


def test_a_step_that_needs_numpy_is_named():
    @hl.jit
    def ranked(a):
        return np.sort(a * 2)

    with pytest.raises(hl.HalideError, match=r"sort: it is not fused\n.*np.sort\(a \* 2\)"):
        function(ranked)(random("cpu", 4))


def test_the_manuals_examples_run():
    text = (Path(__file__).parents[2] / "docs/guide/pytorch.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    assert blocks
    exec(compile("".join(blocks), "pytorch.md", "exec"), {"__name__": "pytorch"})
