"""The operations under torch.compile."""

import numpy as np
import pytest
from torch_samples import assert_alike, c, filtered, filtering, random, torch, x

import halide_c as hl
from halide_c.torch import function

pytestmark = pytest.mark.slow
GAINS = np.array([1.0, 2.0, 3.0])


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(operation, **options):
    """Through autograd's compiler, but with no code generated."""
    return torch.compile(operation, fullgraph=True, backend="aot_eager", **options)


def test_inductor_compiles_both_passes(device):
    ours = function(filtering())
    model = torch.compile(lambda a, w, g: ours(a * 2, w, gain=g) + 1, fullgraph=True)
    values = random(device, 6, 7), random(device, 3, 3), random(device)
    assert_alike(model, lambda a, w, g: filtered(a * 2, w, g) + 1, *values)


def test_one_graph_serves_every_size(device):
    ours, weights = function(filtering()), random(device, 3, 3)
    model = compiled(lambda a, w: ours(a, w, 0.5).T.flatten(), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in [(6, 7), (9, 4), (20, 31)]:
            theirs = lambda a, w: filtered(a, w, 0.5).T.flatten()  # noqa: E731
            assert_alike(model, theirs, random(device, *shape), weights)


def test_shapes_integers_and_constant_bounds_stay_symbolic():
    line, step, f = hl.ImageParam(hl.Float(64), 1, "line"), hl.Param(hl.Int(32), "step"), hl.Func()
    f[x, c] = line[x + c * step]
    ours = function(hl.jit(f.bound(c, 0, 2), [line, step]))
    model = compiled(lambda a, n: ours(a, n, shape=(2, len(a) - n)), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for size, n in [(9, 3), (12, 5)]:
            assert_alike(model, lambda a, n: torch.stack([a[:-n], a[n:]]), random("cpu", size), n)


def test_an_extent_that_is_computed_is_right_at_each_size():
    line, f = hl.ImageParam(hl.Float(64), 1, "line"), hl.Func()
    f[x] = line[x] * 2
    ours = function(hl.jit(f.bound(x, 1, line.width() // 2), [line]))
    model = compiled(lambda a: ours(a).mean(), dynamic=True)
    for size in (8, 13):
        assert_alike(model, lambda a: (a[1 : 1 + len(a) // 2] * 2).mean(), random("cpu", size))


def test_a_float_that_changes_is_not_stale():
    model, values = compiled(function(filtering())), (random("cpu", 6, 7), random("cpu", 3, 3))
    for gain in (0.5, 1.5, 2.5):
        assert_alike(model, filtered, *values, gain=gain)


def test_a_decorated_function_compiles(device):
    ours = function(hl.jit(lambda a, power: np.exp(a * power) * GAINS))
    model, gains = compiled(lambda a: ours(a, 0.5) + 1), torch.tensor(GAINS, device=device)
    for rows in (4, 6):
        assert_alike(model, lambda a: (a * 0.5).exp() * gains + 1, random(device, rows, 3))
