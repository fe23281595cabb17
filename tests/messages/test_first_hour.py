"""Mistakes that come of NumPy's habits: each either works, or is told what to write instead."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_same

x, y, c = hl.vars("x y c")
GREY = np.random.default_rng(0).random((6, 8), np.float32)
WEIGHTS = np.float32([1, 2, 1])
Edge = hl.BoundaryConditions


def outcome(code):
    """The value of the last of some statements, which may use the names below."""
    im, b = hl.ImageParam(hl.Float(32), 2, "im"), hl.ImageParam(hl.UInt(8), 2, "b")
    im.set(GREY)
    f, g = hl.funcs("f g")
    g[x, y] = im[x, y]
    names = {"im": im, "b": b, "f": f, "g": g, "e": im[x, y], "r": hl.RDom([(-1, 3)], "r")}
    names |= {**globals(), "math": math}
    *first, last = code.split("; ")
    exec("\n".join(first), names)
    return eval(last, names)


MISTAKES = [
    ("f[x, y, c] = e; hl.jit(f, [im])(GREY, shape=(6, 8, 3))", 'Kernel with layout="hwc"'),
    ("f[x, y] = im[2 * x, 2 * y]; hl.jit(f, [im])(GREY)", "shape="),
    ("f[x, y, c] = Edge.repeat_edge(im)[x, y]; hl.jit(f, [im])(GREY, shape=(6, 8, 3))", '"hwc"'),
    ("f[x, y] = im[-1, y]; hl.jit(f, [im])(GREY)", "The last one is im.dim(0).max()"),
    ("g.realize(GREY.shape)", "realize takes [width, height]"),
    ("hl.jit(g, [im])(GREY, shape=(8, 6))", "shape= takes (height, width)"),
    ("g.realize(8, 6)", "realize([8, 6])"),
    ("hl.maximum(e, 0)", "use hl.max(a, b)"),
    ("hl.minimum(e, e)", "use hl.min(a, b)"),
    ("hl.max(im[r, y])", "use hl.maximum"),
    ("hl.min(im[r, y])", "use hl.minimum"),
    ("hl.sum(e)", "hl.sum(image[r.x, r.y])"),
    ("hl.sum(e)", "hl.RDom(0, image.width())"),
    ("hl.sum(e, axis=0)", "f[y] = hl.sum(image[r.x, y])"),
    ("hl.sum([e, e])", "Python's sum"),
    ("np.sum(im[r, y])", "hl.sum over an RDom"),
    ("np.mean(e)", "divided by its size"),
    ("im[r, y].max()", "hl.maximum over an RDom"),
    ("WEIGHTS[r.x + 1]", "hl.Buffer(array)[x, y]"),
    ("WEIGHTS[r]", "hl.Buffer(array)[x, y]"),
    ("GREY[y, g[x, y]]", "hl.Buffer(array)[x, y]"),
    ("f[x] = hl.sum(hl.Buffer(WEIGHTS, 'w')[r]); f.realize([1])", "as in w[r + 1]"),
    ("np.where(e > 0)", "np.where cannot be applied to an Expr in this way"),
    ("np.round(e, 2)", "np.round cannot be applied to an Expr in this way"),
    ("hl.Buffer('photo.png')", "imread"),
    ("[1, 2, 1][r.x]", "hl.mux(i, items)"),
    ("range(im.width())", "an RDom for range"),
    ("int(e)", "hl.i32"),
    ("math.sqrt(e)", "hl.sqrt"),
    ("np.float32(e)", "hl.f32"),
    ("np.cbrt(e)", "np.cbrt cannot be applied to an Expr"),
    ("e > 1 & e < 5", "(a > 1) & (a < 5)"),
    ("e < 0.1 | e > 0.5", "(a > 1) | (a < 5)"),
    ("x > 1 & x < 5", "need those parentheses"),
    ("hl.RDom(3)", "hl.RDom([(0, width), (0, height)])"),
    ("hl.RDom(GREY.shape)", "hl.RDom([(0, width), (0, height)])"),
    ("g * 2", "f[x, y] = image[x, y] * 2"),
    ("e + im", "f[x, y] = image[x, y] * 2"),
    ("im > 0", "f[x, y] = image[x, y] * 2"),
    ("hl.sqrt(im)", "f[x, y] = image[x, y] * 2"),
    ("e * GREY", "hl.Buffer(array)"),
    ("hl.jit(lambda a: hl.sqrt(a))(GREY)", "NumPy's own functions"),
    ("im[:, 1:]", "image[x + 1, y]"),
    ("im.shape", "width(), height()"),
    ("g.shape", "hl.jit(f, inputs)(arrays)"),
    ("g.realize([2, 2]).mean()", "np.asarray(buffer)"),
    ("g.realize([2, 2]) * 2", "np.asarray(buffer)"),
    ("g.realize([2, 2])[:, 0]", "np.asarray"),
    ("hl.where", "hl.select"),
    ("hl.clip", "hl.clamp"),
    ("hl.arctan2", "hl.atan2"),
    ("hl.float32", "np.float32"),
    ("hl.repeat_edge", "hl.BoundaryConditions"),
    ("hl.ImageParam(GREY)", "hl.ImageParam(array.dtype, array.ndim)"),
    ("hl.ImageParam(np.float32, GREY.shape)", "Its size comes with each call"),
    ("hl.ImageParam(GREY, 2)", "Pass its dtype"),
    ("hl.Param(float, 'gain')", "np.float32 or np.float64"),
    ("hl.Param('f', 1.0)", "Expected a Type"),
    ("hl.cast(e, np.uint8)", "Expected a Type"),
    ("hl.cast(np.complex64, e)", "Expected a Type"),
    ("hl.Buffer([1, 2, 1])", "np.array"),
    ("Edge.repeat_edge(g)", "bounds=image"),
    ("Edge.repeat_edge(g, np.zeros((6, 8, 3)))", "has the shape (6, 8, 3)"),
    ("Edge.constant_exterior(b, 0.5)", "b holds uint8, so its exterior cannot be 0.5"),
    ("hl.jit(e, [im])", "f = hl.Func()"),
    ("hl.jit(g, [GREY])", "hl.jit(f, [image])(array)"),
    ("hl.jit(g, [im], target='gpu')", '"host-cuda"'),
    ("hl.jit(g, [im], target='cuda')", '"host-cuda"'),
]


@pytest.mark.parametrize(("code", "advice"), MISTAKES, ids=[code for code, _ in MISTAKES])
def test_a_mistake_is_told_its_mend(code, advice):
    ordinary = (hl.HalideError, TypeError, ValueError, IndexError, AttributeError)
    with pytest.raises(ordinary, match=re.escape(advice)):
        outcome(code)


@pytest.mark.parametrize(
    ("code", "distraction"),
    [(MISTAKES[0][0], "repeat_edge"), (MISTAKES[1][0], "select"), (MISTAKES[1][0], "way round")],
)
def test_advice_that_does_not_apply_is_left_out(code, distraction):
    with pytest.raises(hl.BoundsError) as caught:
        outcome(code)
    assert distraction not in str(caught.value)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "f[x, y, c] = e; hl.jit(f, im, layout='hwc')(GREY, shape=(6, 8, 3))",
            np.dstack([GREY] * 3),
        ),
        (
            "f[x, y, c] = e; hl.jit(f, im, layout=(2, 1, 0))(GREY.T[:, :6], shape=(8, 6, 3))",
            np.stack([GREY.T[:6, :3]] * 8),
        ),
        ("f[x, y] = im[2 * x, 2 * y]; hl.jit(f, [im])(GREY, shape=(3, 4))", GREY[::2, ::2]),
        ("f[x, y] = im[im.dim(0).max(), y]; f.realize([1, 6])", GREY[:, -1:]),
        ("f[x] = hl.Buffer(WEIGHTS)[x]; f.realize([3])", WEIGHTS),
        ("f[x] = Edge.constant_exterior(np.uint8([5]), 2.0)[x]; f.realize([2])", np.uint8([5, 2])),
        ("u, v = hl.vars('x, y'); f[u, v] = e; f.realize([8, 6])", GREY),
        ("GREY * hl.Buffer(GREY) + hl.Buffer(GREY) * GREY", 2 * GREY * GREY),
        ("f[x, y] = np.sum([e, e]) + np.stack([e, e])[0]; f.realize([8, 6])", GREY + GREY + GREY),
    ],
)
def test_what_is_advised_or_natural_works(code, expected):
    assert_same(outcome(code), expected)


@pytest.mark.parametrize(
    ("arguments", "bounds"),
    [
        ((-1, 3), [(-1, 3)]),
        ((-1, 3, "taps"), [(-1, 3)]),
        ((range(-1, 2),), [(-1, 3)]),
        ((-1, 3, np.int64(2), hl.Expr(5)), [(-1, 3), (2, 5)]),
        (((-1, 3), (2, 5)), [(-1, 3), (2, 5)]),
        (([range(4), (2, 5)], "taps"), [(0, 4), (2, 5)]),
    ],
)
def test_ways_to_write_an_rdom(arguments, bounds):
    found = [(hl.evaluate(each.min()), hl.evaluate(each.extent())) for each in hl.RDom(*arguments)]
    assert found == bounds


@pytest.mark.parametrize(
    ("condition", "mode"),
    [
        (Edge.repeat_edge, "edge"),
        (Edge.repeat_image, "wrap"),
        (Edge.mirror_image, "symmetric"),
        (Edge.mirror_interior, "reflect"),
        (lambda f, bounds: Edge.constant_exterior(f, 0, bounds=bounds), "constant"),
    ],
)
def test_a_boundary_condition_takes_its_bounds_from_an_image(condition, mode):
    colour = hl.ImageParam(np.float32, 3, layout="hwc")
    colour.set(np.dstack([GREY] * 3))
    green = hl.lambda_func(x, y, colour[x, y, 1])
    edges = [condition(green, bounds=image) for image in (colour, GREY, hl.Buffer(GREY))]
    for result in hl.lambda_func(x, y, [edge[x - 2, y - 2] for edge in edges]).realize([12, 10]):
        assert_same(result, np.pad(GREY, 2, mode))


@pytest.mark.parametrize(
    "schedule",
    [lambda vast, f: vast.compute_root(), lambda vast, f: vast.compute_at(f.parallel(c), c)],
)
def test_an_intermediate_that_does_not_fit_is_named_with_its_size(schedule):
    small, vast, f = hl.funcs("small vast f")
    far = hl.Param(np.int32, "far", 2**24 - 1)
    small[x] = hl.f32(x)
    vast[x, y] = small[x % 4] + y
    f[x, y, c] = vast[x * (far - c), y * far] + small[c]
    small.compute_root()
    schedule(vast, f)
    with pytest.raises(MemoryError, match=r"Func vast \(defined at .*\) needs 1 PiB"):
        f.realize([2, 2, 2])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("g.split(c, x, y, 2)", "of g ("),
        ("g[x, y] = g[y, x]; g", " g "),
        ("f[r] = 0; f", "not r.x"),
        ("hl.jit(g, [im])(np.zeros((2, 2), 'u1'))", "Input im ("),
        ("f[x, y] = im[x + 1, y]; f.realize([8, 6])", "input im ("),
    ],
)
def test_a_cell_that_is_run_again_is_told_the_names_that_it_wrote(code, words):
    for _ in range(2):
        with pytest.raises(hl.HalideError) as caught:
            outcome(code)
        assert words in str(caught.value)
        assert "$" not in str(caught.value)


def test_a_requirements_own_words_are_kept():
    with pytest.raises(hl.HalideError, match=r"US\$5"):
        hl.lambda_func(x, hl.require(x < 1, x, "US$5")).realize([2])


def test_a_type_equals_its_dtype():
    assert hl.UInt(8) == np.uint8 and np.dtype("u1") == hl.UInt(8)
    assert hl.UInt(8) != np.int8 and hl.Float(32) != np.complex64


def test_show_outside_a_notebook_says_so():
    script = "import halide_c as hl, numpy as np; hl.show(np.zeros((9, 9)))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "only in a notebook" in printed
    assert "<img" not in printed
