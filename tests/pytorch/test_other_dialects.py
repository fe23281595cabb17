"""Decorated functions beside undecorated ones, on the real arrays of PyTorch and JAX.

Their arrays on the CPU are passed off as CUDA's, so this needs no device.
"""

import numpy as np
import pytest

import halide_c as hl
from halide_c import ndimage
from halide_c._run import libraries
from halide_c._tracing import on_cuda

pytestmark = pytest.mark.slow
FLOATS = np.random.default_rng(0).random((4, 5), np.float32)
BYTES = (FLOATS * 255).astype(np.uint8)
ROW = np.arange(5.0)


@pytest.fixture
def arrays_of(monkeypatch):
    def run(self, kernel, arguments, shapes):
        results = kernel(*arguments, shape=shapes)
        results = results if type(results) is tuple else [results]
        return [self.library.from_host(self.leader, np.asarray(each)) for each in results]

    monkeypatch.setattr(on_cuda, "cuda_library", lambda value: libraries._LIBRARIES[type(value)])
    monkeypatch.setattr(on_cuda.CudaArrays, "run", run)

    def maker(name):
        module = pytest.importorskip(name)
        return module.tensor if name == "torch" else module.numpy.asarray

    return maker


def accumulating(a):
    first = total = a * 2
    total += a
    return total - first


def counting(a):
    first = total = a.sum()
    total += a[0, 0]
    return total - first


def guessing(a):
    try:
        return a.softmax(1)
    except AttributeError:
        return a + 1


def forgiving(a):
    try:
        return a[::-1] * 2
    except ValueError:
        return a * 3


def masking(a):
    b = a * 2
    b[b < 1] = 0
    return b


FUSED = {
    "arithmetic": (lambda a: abs(-a * 2 + 1) ** 1.5 / 3 - a[0], FLOATS),
    "a stencil": (lambda a: a[1:, 1:] - a[:-1, :-1] * a[0, 0], FLOATS),
    "reductions": (lambda a: (a - a.mean(axis=1, keepdims=True)) / a.sum(0) + a.max(), FLOATS),
    "masks": (lambda a: ((a > 0.2) & ~(a > 0.8)) * a.clip(0.3, 0.6), FLOATS),
    "shapes": (lambda a: (a * a.shape[0]).reshape(a.ndim, -1).T, FLOATS),
    "wrapping": (lambda a: (a * 3 - 7) & 127, BYTES),
    "numbers from NumPy": (lambda a: a * float(np.pi), FLOATS),
}
OTHERS = {
    "integers by a float": (lambda a: a * 0.5, BYTES),
    "integers divided": (lambda a: a / a.max(), BYTES),
    "a sum of integers": (lambda a: a.sum(), BYTES),
    "a count": (lambda a: (a > 0.5).sum(), FLOATS),
    "a mask by a float": (lambda a: (a > 0.5) * 2.0, FLOATS),
    "a mask by an integer": (lambda a: (a > 0.5) * 2, FLOATS),
    "a float64 scalar": (lambda a: a * np.sqrt(2), FLOATS),
    "weights from NumPy": (lambda a: a * np.exp(np.arange(3.0))[1], FLOATS),
    "a deviation": (lambda a: a.std(), FLOATS),
    "a deviation beside a shape": (lambda a: a.std() * np.ndim(a), FLOATS),
    "a maximum along an axis": (lambda a: a.max(1)[0] + 1, FLOATS),
    "positions": (lambda a: a.argmax(), FLOATS),
    "a transpose": (lambda a: a.transpose(0, 1) * 2, FLOATS),
    "a dtype": (lambda a: a * (a.dtype == np.float32), FLOATS),
    "a device": (lambda a: a * (a.device == "cpu"), FLOATS),
    "a type": (lambda a: a * (type(a) is np.ndarray), FLOATS),
    **{each.__name__: (each, FLOATS) for each in (accumulating, counting, guessing, forgiving)},
}


def assert_as_undecorated(function, given):
    result, expected = hl.jit(function)(given), function(given)
    assert type(result) is type(expected)
    np.testing.assert_allclose(np.asarray(result), np.asarray(expected), 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("library", ["torch", "jax"])
@pytest.mark.parametrize("name", FUSED | OTHERS)
def test_a_function_gives_the_librarys_result(arrays_of, library, name):
    function, values = (FUSED | OTHERS)[name]
    given = arrays_of(library)(values)
    assert_as_undecorated(function, given)
    assert name in OTHERS or "fuses whole" in hl.jit(function).explain(given)


def test_the_librarys_own_operations_work(arrays_of):
    given, torch = arrays_of("torch")(FLOATS), pytest.importorskip("torch")
    assert_as_undecorated(lambda a: torch.relu(a - 0.5).softmax(1) * a.size(0), given)
    assert_as_undecorated(masking, given)


def test_jax_keeps_its_dtypes_beside_an_ndarray(arrays_of):
    assert_as_undecorated(lambda a: a * ROW, arrays_of("jax")(FLOATS))


def test_a_function_in_numpy_has_numpys_meaning(arrays_of):
    def standard(a):
        return (np.sqrt(a.astype(np.float32)) - ndimage.sobel(a)) / a.std()

    result = hl.jit(standard)(arrays_of("torch")(BYTES))
    np.testing.assert_allclose(result.numpy(), standard(BYTES), 1e-6, strict=True)


def test_pytorch_still_sees_each_step_when_it_needs_to(arrays_of):
    given, torch = arrays_of("torch")(FLOATS), pytest.importorskip("torch")
    square = hl.jit(lambda a: a * a)
    assert "fuses whole" in square.explain(given)
    leaf = given.clone().requires_grad_()
    square(leaf).sum().backward()
    assert torch.equal(leaf.grad, 2 * given)
    assert torch.equal(torch.func.grad(lambda a: square(a).sum())(given), 2 * given)
    assert torch.equal(torch.func.vmap(square)(given), given * given)
    with torch.autograd.forward_ad.dual_level():
        dual = square(torch.autograd.forward_ad.make_dual(given, torch.ones_like(given)))
        assert torch.equal(torch.autograd.forward_ad.unpack_dual(dual).tangent, 2 * given)
    compiled = torch.compile(lambda a: square(a) + 1, backend="eager")
    assert torch.equal(compiled(given), given * given + 1)
