"""Kernels, the same operations in PyTorch, and a comparison of the two."""

import functools

import pytest

import halide_c as hl

torch = pytest.importorskip("torch")
F = torch.nn.functional
x, y, c = hl.vars("x y c")


def random(device, *shape, dtype=torch.float64, requires_grad=True):
    generator = torch.Generator().manual_seed(sum(shape))
    values = torch.rand(shape, generator=generator, dtype=torch.float64) + 0.25
    return values.to(device, dtype).requires_grad_(requires_grad)


@functools.cache
def filtering(bits=64):
    image, weights = (hl.ImageParam(hl.Float(bits), 2, name) for name in ("image", "weights"))
    gain = hl.Param(hl.Float(bits), "gain", 2.0)
    edge, r, filtered = hl.BoundaryConditions.repeat_edge(image), hl.RDom(weights), hl.Func()
    filtered[x, y] = hl.tanh(gain * hl.sum(edge[x + r.x - 1, y + r.y - 1] * weights[r.x, r.y]) / 16)
    return hl.jit(filtered, [image, weights, gain])


def filtered(image, weights, gain=2.0):
    """For weights of 3 by 3."""
    (height, width), padded = image.shape, F.pad(image[None], (1, 1, 1, 1), "replicate")[0]
    taps = [
        padded[i : i + height, j : j + width] * weights[i, j] for i in range(3) for j in range(3)
    ]
    return torch.tanh(gain * sum(taps) / 16)


def with_gradients(operation, values, named):
    results = operation(*values, **named)
    results = results if isinstance(results, tuple) else (results,)
    leaves = [each for each in (*values, *named.values()) if getattr(each, "requires_grad", False)]
    outputs = [each for each in results if each.requires_grad]
    adjoints = [random(e.device, *e.shape, dtype=e.dtype, requires_grad=False) for e in outputs]
    return results, torch.autograd.grad(outputs, leaves, adjoints)


def assert_alike(ours, theirs, /, *values, **named):
    """In their results and their gradients: values, shapes, dtypes and devices."""
    torch.testing.assert_close(
        with_gradients(ours, values, named), with_gradients(theirs, values, named)
    )
