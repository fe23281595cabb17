"""Kernels as PyTorch operations, against PyTorch's own."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from torch_samples import assert_alike, c, filtered, filtering, random, torch, x, y

import halide_c as hl
from halide_c.torch import function

pytestmark = pytest.mark.slow
F64 = hl.Float(64)


def squaring(type=F64):
    line, squares = hl.ImageParam(type, 1, "line"), hl.Func("squares")
    squares[x] = line[x] * line[x]
    return hl.jit(squares, [line])


def test_images_and_a_param_get_gradients(device):
    values = random(device, 6, 7), random(device, 3, 3), random(device)
    assert_alike(function(filtering()), filtered, *values)
    assert torch.autograd.gradcheck(function(filtering()), values)


def test_values_go_by_name_and_a_param_may_be_a_number_a_default_or_on_the_cpu(device):
    image, weights, ours = random(device, 6, 7), random(device, 3, 3), function(filtering())
    assert_alike(ours, filtered, image, weights=weights)
    assert_alike(ours, filtered, image, weights, gain=0.5)
    assert_alike(ours, filtered, image, weights, 3)
    assert_alike(ours, filtered, image, weights, gain=random("cpu", dtype=torch.float32))


def test_only_the_gradients_that_are_required_are_defined():
    a, b, f = hl.ImageParam(F64, 1, "a"), hl.ImageParam(F64, 1, "b"), hl.Func()
    r = hl.RDom(b)
    f[x] = hl.f64(0)
    f[r.x // 2] = hl.max(f[r.x // 2], b[r.x])  # This has no gradient.
    total = hl.Func()
    total[x] = a[x] * f[x]
    ours, pairs = function(hl.jit(total, [a, b])), random("cpu", 8, requires_grad=False)
    line = random("cpu", 4)
    ours(line, pairs).sum().backward()
    assert torch.equal(line.grad, pairs.view(4, 2).amax(1))
    with pytest.raises(hl.HalideError):
        ours(line, pairs.requires_grad_()).sum().backward()


def test_strided_inputs_and_expanded_adjoints_work(device):
    whole, weights = random(device, 14, 6), random(device, 3)
    gradients = [
        torch.autograd.grad(each(whole[::2].T, weights.expand(3, 3)).sum(), [whole, weights])
        for each in (function(filtering()), filtered)
    ]
    torch.testing.assert_close(*gradients)


def test_several_results_and_tuples_work(device):
    image, both, rows = hl.ImageParam(F64, 2, "image"), hl.Func(), hl.Func()
    both[x, y] = hl.sqrt(image[x, y]), hl.i32(image[x, y] * 9), image[x, y] ** 2
    r = hl.RDom([(0, image.width())])
    rows[y] = hl.sum(both[r.x, y][2])
    ours = function(hl.jit([both, rows], [image]))
    assert_alike(
        ours, lambda a: (a.sqrt(), (a * 9).int(), a**2, (a**2).sum(1)), random(device, 4, 5)
    )
    zeros = torch.zeros(4, 5, dtype=torch.float64, device=device, requires_grad=True)
    ours(zeros)[2].sum().backward()  # The root's slope is infinite, but it was not used.
    assert torch.equal(zeros.grad, torch.zeros_like(zeros))


def test_shape_and_layouts_work(device):
    photo, slope = hl.ImageParam(F64, 3, "photo", layout="hwc"), hl.Func()
    slope[x, y, c] = photo[x + 1, y, c] * photo[x, y, c] * (c + 1)
    ours = function(hl.jit(slope, [photo], layout=(2, 1, 0)))
    gains = torch.arange(1, 4, device=device)
    assert_alike(
        lambda a: ours(a, shape=(3, 2, 4)),
        lambda a: (a[:2, 1:] * a[:2, :-1] * gains).permute(2, 0, 1),
        random(device, 4, 5, 3),
    )


def test_a_result_may_start_elsewhere_and_a_buffer_be_embedded(device):
    line, table, f = hl.ImageParam(F64, 1, "line"), hl.Buffer(np.arange(9.0)), hl.Func()
    f[x] = line[x] * table[x]
    f.bound(x, 2, line.width() - 3)
    gains = torch.arange(2, 7, device=device)
    assert_alike(function(hl.jit(f, [line])), lambda a: a[2:-1] * gains, random(device, 8))


def test_bounds_may_depend_on_a_params_tensor_if_it_has_a_value():
    line, start, f = hl.ImageParam(F64, 1, "line"), hl.Param(hl.Int(32), "start"), hl.Func()
    f[x] = line[x] * x
    ours = function(hl.jit(f.bound(x, start, 2), [line, start]))
    assert_alike(ours, lambda a, n: a[3:5] * torch.arange(3, 5), random("cpu", 8), torch.tensor(3))
    with pytest.raises(hl.HalideError, match="depend on a Param that was given a tensor"):
        ours(random("meta", 8), torch.tensor(3, device="meta"))


def test_a_tangent_is_not_dropped_in_silence():
    forward, line = torch.autograd.forward_ad, random("cpu", 4, requires_grad=False)
    with forward.dual_level(), pytest.raises(NotImplementedError, match="no forward mode"):
        function(squaring())(forward.make_dual(line, line))


def test_a_schedule_is_no_obstacle_and_unread_inputs_get_no_gradient():
    line, unread, f = hl.ImageParam(F64, 1, "line"), hl.Param(F64, "unread"), hl.Func()
    flips = hl.Param(hl.Bool(), "flips")
    f[x] = hl.select(flips, -line[x], line[x])
    ours = function(hl.jit(f.vectorize(x, 8).parallel(x), [line, unread, flips]))
    given, number = random("cpu", 5), random("cpu")
    ours(given, number, True).sum().backward()
    assert (given.grad.tolist(), number.grad) == ([-1] * 5, None)


def test_a_loss_of_no_dimensions_and_an_input_of_none_work(device):
    line, centre, loss = hl.ImageParam(F64, 1, "line"), hl.ImageParam(F64, 0, "centre"), hl.Func()
    r = hl.RDom(line)
    loss[()] = hl.sum((line[r.x] - centre[()]) ** 2)
    ours = function(hl.jit(loss, [line, centre]))
    assert_alike(ours, lambda a, b: ((a - b) ** 2).sum(), random(device, 700), random(device))


@pytest.mark.parametrize(("type", "name"), [(hl.Float(16), "float16"), (hl.BFloat(16), "bfloat16")])
def test_narrow_floats_work(device, type, name):
    line = random(device, 40, dtype=getattr(torch, name))
    assert_alike(function(squaring(type)), torch.square, line)


def test_an_empty_tensor_works():
    assert_alike(function(squaring()), torch.square, random("cpu", 0))


def test_the_backward_pass_can_be_differentiated(device):
    values = random(device, 3, 4), random(device, 3, 3), random(device)
    assert torch.autograd.gradgradcheck(function(filtering()), values, fast_mode=True)


def test_a_change_to_a_saved_input_is_caught():
    line = random("cpu", 4) * 1
    result = function(squaring())(line)
    line += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_the_operator_passes_pytorchs_own_checks():
    ours = function(filtering())
    arguments = [random("cpu", 6, 7), random("cpu", 3, 3)], ours._operation.key, "ttf", [], [0.5]
    torch.library.opcheck(torch.ops.halide_c.call.default, (*arguments, None))


def test_meta_tensors_give_shapes():
    result = function(filtering())(random("meta", 6, 7), random("meta", 3, 3))
    assert (result.shape, result.dtype, result.is_meta) == ((6, 7), torch.float64, True)


def test_old_kernels_are_let_go_but_not_before_their_backward_pass():
    kernel, line = squaring(), random("cpu", 4)
    reference, result = weakref.ref(kernel), function(kernel)(line)
    del kernel
    for _ in range(100):
        function(squaring())
    gc.collect()
    result.sum().backward()
    assert torch.equal(line.grad, 2 * line)
    del result
    gc.collect()
    assert reference() is None


def test_it_can_be_copied_and_pickled():
    ours = function(squaring())
    for twin in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert_alike(twin, torch.square, random("cpu", 4))


def test_mistakes_are_named():
    ours, image, weights = function(filtering()), random("cpu", 6, 7), random("cpu", 3, 3)
    with pytest.raises(TypeError, match="Expected a Kernel or a function from"):
        function(np.sqrt)
    with pytest.raises(TypeError, match="takes no out"):
        ours(image, weights, out=image)
    with pytest.raises(TypeError, match=r"Input weights .* takes a tensor, not a ndarray"):
        ours(image, np.ones((3, 3)))
    with pytest.raises(TypeError, match=r"Param gain .* was given the shape \[3, 3\]"):
        ours(image, weights, weights)
    with pytest.raises(TypeError, match=r"Input weights .* was given no value"):
        ours(image)
    with pytest.raises(hl.BoundsError, match=r"image .*float32"):
        ours(image.float(), weights)
    with pytest.raises(hl.BoundsError, match="has 2 dimensions, so not the shape"):
        ours(image, weights, shape=3)
