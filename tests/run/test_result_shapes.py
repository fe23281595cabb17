"""The shapes of the results that a Kernel makes when it is told none."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import halide_c as hl

x, y, c = hl.vars("x y c")
conditions = hl.BoundaryConditions
RNG = np.random.default_rng(0)


def image(name, rank=2, **options):
    return hl.ImageParam(hl.Float(32), rank, name, **options)


def pixels(*shape):
    return RNG.random(shape, np.float32)


@pytest.mark.parametrize(
    "extend",
    [
        lambda im: im,
        conditions.repeat_edge,
        conditions.repeat_image,
        conditions.mirror_image,
        conditions.mirror_interior,
        lambda im: conditions.constant_exterior(im, 0),
    ],
)
def test_a_transpose_has_the_transposed_shape(extend):
    im, array = image("im"), pixels(4, 6)
    assert_array_equal(hl.jit(hl.lambda_func(x, y, extend(im)[y, x]), [im])(array), array.T)


def test_a_rotation_and_a_sample_follow_their_coordinates():
    im, array = image("im"), pixels(4, 6)
    turned = hl.lambda_func(x, y, im[im.width() - 1 - y, x])
    assert_array_equal(hl.jit(turned, [im])(array), np.rot90(array))
    sampled = hl.lambda_func(x, y, hl.sample(im, hl.Sampler(), (y + 0.5, x + 0.5)))
    assert_array_equal(hl.jit(sampled, [im])(array), array.T)


def test_a_convolution_has_the_shape_of_the_image_wherever_it_is_listed():
    taps, im, r = image("taps"), image("im"), hl.RDom([(0, 9), (0, 9)])
    edge = conditions.repeat_edge(im)
    blur = hl.lambda_func(x, y, hl.sum(taps[r.x, r.y] * edge[x + r.x - 4, y + r.y - 4]))
    assert hl.jit(blur, [taps, im])(pixels(9, 9), pixels(20, 30)).shape == (20, 30)


def test_images_of_other_ranks_give_extents():
    a, b, r = image("a"), image("b"), hl.RDom([(0, 5)])
    left, right = pixels(3, 5), pixels(5, 7)
    product = hl.lambda_func(x, y, hl.sum(a[r.x, y] * b[x, r.x]))
    assert_allclose(hl.jit(product, [a, b])(left, right), left @ right, rtol=1e-6)
    sums = hl.jit(hl.lambda_func(y, hl.sum(a[r.x, y])), [a])
    assert_allclose(sums(left), left.sum(1), rtol=1e-6)


def test_a_result_takes_the_layout_of_the_image_that_shapes_it():
    table, photo = image("table", 3), image("photo", 3, layout="hwc")
    scaled, array = hl.lambda_func(x, y, c, photo[x, y, c] * table[0, 0, 0]), pixels(5, 6, 3)
    assert_array_equal(hl.jit(scaled, [table, photo])(np.ones((1, 1, 1), "f"), array), array)


def test_what_the_reads_leave_open_is_as_in_the_first_image_of_its_rank():
    im = image("im")
    assert hl.jit(hl.lambda_func(x, y, im[x / 2, 0]), [im])(pixels(4, 6)).shape == (4, 6)
    with pytest.raises(TypeError, match=r"its extent in c .*shape="):
        hl.jit(hl.lambda_func(x, y, c, im[x, y]), [im])(pixels(4, 6))


@pytest.mark.parametrize("shapes", [((3, 4), (50, 50)), ((50, 50), (3, 4)), ((3, 4), (5, 4))])
def test_images_that_are_read_at_the_same_point_must_agree(shapes):
    a, b = image("first"), image("second")
    add = hl.jit(hl.lambda_func(x, y, a[x, y] + hl.lambda_func(x, y, 2 * b[x, y])[x, y]), [a, b])
    arrays = [pixels(*shape) for shape in shapes]
    with pytest.raises(hl.BoundsError, match=r"reads first\S* and second\S* at the same"):
        add(*arrays)
    assert_array_equal(add(*arrays, shape=(3, 4)), arrays[0][:3, :4] + 2 * arrays[1][:3, :4])


def test_an_image_that_is_also_read_at_an_offset_may_be_larger():
    a, padded = image("a", 1), image("padded", 1)
    kernel = hl.jit(hl.lambda_func(x, a[x] + padded[x] + padded[x + 1]), [a, padded])
    assert kernel(pixels(4), pixels(5)).shape == (4,)


def test_a_gradient_has_the_shape_of_what_it_is_the_gradient_of():
    signal, weights, r = image("signal", 1), image("weights", 1), hl.RDom([(0, 3)])
    doubled = hl.lambda_func(x, 2 * signal[x])
    filtered = hl.lambda_func(x, hl.sum(weights[r.x] * doubled[x + r.x]))
    seed = image("seed", 1)
    d = hl.propagate_adjoints(filtered, seed)
    kernel = hl.jit([d[weights], d[signal], d[doubled]], [signal, weights, seed])
    arrays = pixels(12), pixels(3), pixels(10)
    for each in (kernel, pickle.loads(pickle.dumps(kernel))):
        assert [result.shape for result in each(*arrays)] == [(3,), (12,), (12,)]
    alone = hl.jit(d[weights], [signal, seed])(arrays[0], arrays[2])
    assert_allclose(alone, 2 * np.correlate(arrays[0], arrays[2]), rtol=1e-5)
    step = hl.lambda_func(x, 0.1 * d[weights][x])
    assert hl.jit(step, [signal, weights, seed])(*arrays).shape == (3,)


def test_a_stencil_behind_a_boundary_does_not_excuse_a_mismatch():
    a, b = image("a"), image("b")
    f = hl.lambda_func(x, y, a[x, y] + conditions.repeat_edge(a)[x + 1, y + 1] + b[x, y])
    with pytest.raises(hl.BoundsError, match=r"reads a.* and b.* at the same"):
        hl.jit(f, [a, b])(pixels(3, 4), pixels(50, 50))
