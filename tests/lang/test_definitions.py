"""What may be defined, what it means, and what a refused definition leaves behind."""

import numpy as np
import pytest

import halide_c as hl

x, y = hl.vars("x y")
on_targets = pytest.mark.parametrize("target", ["host-reference", "host"])


def realize(func, *sizes, target="host-reference"):
    return np.asarray(func.realize(list(sizes), target=target))


def run(statement, **names):
    r, s = hl.RDom([(0, 4)], "r"), hl.RDom([(0, 4)], "s")
    exec(statement, {"hl": hl, "x": x, "y": y, "r": r, "s": s, **names})


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("f[x + 1] = x", "only Vars on the left, not x \\+ 1"),
        ("f[r] = 0", r"only Vars on the left, not r\.x"),
        ("f[x, x] = x", "Var x on the left twice"),
        ("f[x] = y", "uses the Var y"),
        ("f[x] = hl._0", "uses the Var _0.* Put hl._ there"),
        ("f[x] = r", "cannot use the RDom r"),
        ("f[x] = f[x] * 2 + 1", "not been defined"),
        ("f[hl._, hl._] = 0", "only one hl._"),
        ("f[tuple(hl.Var() for _ in range(17))] = 0", "17 dimensions: the most is 16"),
        ("f[x] = (0,) * 257", "257 values: the most is 256"),
        ("f[x] += y", "uses the Var y"),
        ("f[r] += s", "two RDoms, r and s"),
    ],
)
def test_a_refused_first_definition_leaves_the_func_undefined(statement, reason):
    f = hl.Func("f")
    with pytest.raises(hl.HalideError, match=reason):
        run(statement, f=f)
    assert not f.defined()
    f[x, y] = hl.u8(x + y)
    assert realize(f, 2, 1).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("f[x] = 0", "has 2 dimensions, but was given 1"),
        ("f[x, y] = 0.5", "is int32, but this definition gives 0.5, which is float32"),
        ("f[x, y] += 0.5", "is int32, but this definition gives .* float32"),
        ("f[x, y] = (1, 2)", "has 1 value at each point, but this definition gives 2"),
        ("f[y, x] = 0", "Var y in dimension 0"),
        ("f[x + 1, y] = 0", "uses the Var x"),
        ("f[x, 0] = y", "uses the Var y"),
        ("f[x, y] = f[x + 1, y]", r"must in f.*\[x \+ 1, y\] too"),
        ("f[r, s] = 0", "two RDoms"),
        ("f[hl.f32(r), y] = 0", "must be an int32 or narrower.* float32"),
        ("f[hl.u32(r), y] = 0", "must be an int32 or narrower.* uint32"),
        ("r.where(r < x); f[r, y] = 0", "uses the Var x"),
        ("g = hl.Func(); g[x] = f[x, x]; f[0, 0] = 1", "a different Func already calls it"),
        ("f[x, y] = hl.sum(f[r, y])", "a different Func already calls it"),
    ],
)
def test_a_refused_update_leaves_the_func_as_it_was(statement, reason):
    f = hl.Func("f")
    f[x, y] = x + 10 * y
    with pytest.raises(hl.HalideError, match=reason):
        run(statement, f=f)
    assert realize(f, 2, 2).tolist() == [[0, 1], [10, 11]]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("hl.RDom([(0, x)])", "extent of the RDom .* is x"),
        ("hl.RDom([(0, 2**40)])", "within int32"),
        ("hl.RDom([(0, 1)] * 17)", "from 1 to 16 dimensions"),
        ("r.where(r + 1)", "needs a bool"),
        ("r.where(s < 1)", "two RDoms"),
        ("hl.Func()[r] += 1; r.where(r < 1)", "already used"),
        ("hl.sum(x)", "mentions an RDom"),
        ("hl.ImageParam(hl.Int(8), 17)", "from 0 to 16"),
        ("hl.ImageParam(hl.Int(8), 1).dim(0).set_min(x)", "only constants, Params"),
        ("hl.Param(hl.UInt(8)).set(256)", "cannot hold 256"),
        ("hl.Param(hl.Int(32)).set(0.5)", "cannot hold 0.5"),
        ("hl.Param(hl.Float(32)).set_range(float('nan'), 1)", "cannot be a limit"),
        ("hl.widening_add(hl.i64(x), hl.i64(x))", "fewer than 64 bits"),
        ("hl.lerp(hl.u8(x), hl.u8(y), 1.5)", "weight from 0 to 1"),
        ("hl.reinterpret(hl.UInt(8), x)", "cannot change the width"),
    ],
)
def test_other_refusals(statement, reason):
    with pytest.raises(hl.HalideError, match=reason):
        run(statement)


def test_an_update_after_realize_takes_effect():
    f = hl.Func()
    f[x] = x
    assert realize(f, 3, target="host").tolist() == [0, 1, 2]
    f[x] *= 5
    assert realize(f, 3, target="host").tolist() == [0, 5, 10]


@on_targets
def test_accumulating_into_an_undefined_func_touches_only_the_domain(target):
    r = hl.RDom([(1, 2)])
    f, g = hl.Func(), hl.Func()
    f[r] += 1
    g[r] *= 3
    assert realize(f, 4, target=target).tolist() == [0, 1, 1, 0]
    assert realize(g, 4, target=target).tolist() == [1, 3, 3, 1]


@on_targets
def test_implicit_vars_fill_the_missing_dimensions(target):
    array = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    image = hl.Buffer(array)
    r = hl.RDom([(0, 4)])
    f = hl.Func()
    f[hl._, x] = hl.sum(image[r, hl._]) + x
    f[hl._, 0] = -1
    assert f.dimensions() == 3
    expected = np.stack([np.full((2, 3), -1), array.sum(axis=2) + 1])
    np.testing.assert_array_equal(realize(f, 3, 2, 2, target=target), expected)


@on_targets
def test_inline_reductions(target):
    array = np.random.default_rng(0).integers(1, 6, (3, 5, 4)).astype(np.uint8)
    r = hl.RDom([(0, 4), (0, 5)])
    value = hl.Buffer(array)[r.x, r.y, x]
    f = hl.Func()
    folds = (hl.sum(value), hl.product(value | 1), hl.minimum(value), hl.maximum(value))
    f[x] = (*folds, *hl.argmin(value), *hl.argmax(value))
    flat = array.reshape(3, -1)
    expected = [flat.sum(1, np.uint8), (flat | 1).prod(1, np.uint8), flat.min(1), flat.max(1)]
    for best, extreme in [(flat.argmin(1), flat.min(1)), (flat.argmax(1), flat.max(1))]:
        expected += [best % 4, best // 4, extreme]
    np.testing.assert_array_equal([np.asarray(b) for b in f.realize([3], target=target)], expected)


@on_targets
def test_a_reduction_captures_what_its_condition_and_other_domains_mention(target):
    r, s = hl.RDom([(0, 6)]), hl.RDom([(0, 3)])
    r.where(r <= x)
    f = hl.Func()
    f[x] = hl.sum(r)
    f[x] += hl.sum(r, s * 100)
    assert realize(f, 4, target=target).tolist() == [300, 601, 903, 1206]


@on_targets
@pytest.mark.parametrize(
    ("name", "values", "radius", "expected"),
    [
        ("repeat_image", [1, 2, 4, 8], 1, [11, 7, 14, 13]),
        ("repeat_edge", [1, 2, 4, 8], 1, [4, 7, 14, 20]),
        ("mirror_interior", [1, 2, 4, 8], 1, [5, 7, 14, 16]),
        ("constant_exterior", [1, 2, 4, 8], 1, [3, 7, 14, 12]),
        ("repeat_image", [1, 10], 3, [43, 34]),
        ("repeat_edge", [1, 10], 3, [34, 43]),
        ("mirror_image", [1, 10], 3, [43, 34]),
        ("mirror_interior", [5], 3, [35]),
    ],
)
def test_edge_modes(name, values, radius, expected, target):
    exterior = [0] if name == "constant_exterior" else []
    edge = getattr(hl.BoundaryConditions, name)(hl.Buffer(np.int32(values)), *exterior)
    f = hl.Func()
    f[x] = hl.sum(edge[x + hl.RDom([(-radius, 2 * radius + 1)])])
    assert realize(f, len(values), target=target).tolist() == expected


@on_targets
@pytest.mark.parametrize(
    ("name", "mode"),
    [("repeat_image", "wrap"), ("mirror_image", "symmetric"), ("mirror_interior", "reflect")],
)
def test_a_boundary_on_one_dimension_of_a_func_far_from_the_origin(name, mode, target):
    source, f = hl.Func(), hl.Func()
    source[x, y] = x + 100 * y
    edge = getattr(hl.BoundaryConditions, name)(source, [(hl.Expr(), hl.Expr()), (-7, 3)])
    f[x, y] = edge[x - 1, y - 15]
    f.vectorize(y, 4)
    inside = np.arange(-1, 1) + 100 * np.arange(-7, -4)[:, None]
    expected = np.pad(inside, [(8, 9), (0, 0)], mode)
    np.testing.assert_array_equal(realize(f, 2, 20, target=target), expected)
