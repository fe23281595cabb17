"""Each way of writing a definition, a parameter or a directive means what the others do."""

import re

import numpy as np
import pytest

import halide_c as hl

x, y, xo, yo, xi, yi = hl.vars("x y xo yo xi yi")
GUARD = hl.TailStrategy.GuardWithIf
GRID = np.add.outer(10 * np.arange(7), np.arange(9))


def grid():
    return hl.lambda_func(x, y, x + 10 * y)


def values(func, *sizes):
    return np.asarray(func.realize(list(sizes))).tolist()


def loops(stage):
    return stage.dump_argument_list().split(", ")[:-1]


def test_constructors_of_func():
    array = np.arange(3, dtype=np.int32)
    image = hl.ImageParam(hl.Int(32), 1)
    image.set(array)
    for source in (array, hl.Buffer(array), image, image[hl._], hl._0):
        assert values(hl.Func(source), 3) == values(hl.lambda_func(hl.Func(source)[hl._]), 3)
        assert values(hl.Func(source), 3) == [0, 1, 2]
    assert hl.Func(1.5).dimensions() == 0
    assert hl.lambda_func(x, hl._, x + image[hl._]).dimensions() == 2


def test_a_declared_func_holds_its_definition_to_the_declaration():
    one = hl.Func(hl.UInt(8), 2, "one")
    two = hl.Func(required_types=[hl.Int(32), hl.Bool()], required_dimensions=1, name="two")
    assert (one.defined(), one.type(), one.dimensions()) == (False, hl.UInt(8), 2)
    assert (two.types(), two.outputs()) == ([hl.Int(32), hl.Bool()], 2)
    with pytest.raises(hl.HalideError, match="uint8"):
        one[x, y] = x


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("f[x] += x", [0, 1, 2]),
        ("f[x] -= x", [0, -1, -2]),
        ("f[x] *= x + 2", [2, 3, 4]),
        ("f[x] /= 4.0", [0.25] * 3),
        ("f[x] = f[x] + 7", [7] * 3),
        ("f[[x]] += 7", [7] * 3),
        ("f[r] += 5", [0, 5, 0]),
        ("f[x] = 9; f[x] //= 2; f[r.x] |= 3", [4, 7, 4]),
        ("early = f[x]; f[x] = x; f[x] = early * 2", [0, 2, 4]),
    ],
)
def test_updates(statement, expected):
    f = hl.Func()
    exec(statement, {"f": f, "x": x, "r": hl.RDom([(1, 1)])})
    assert values(f, 3) == expected


def test_an_undefined_func_cannot_read_its_other_points():
    f = hl.Func()
    with pytest.raises(hl.HalideError, match="not been defined"):
        f[x] = f[x + 1] + 1
    assert not f.defined()


def test_tuples():
    f, copy = hl.funcs("f copy")
    f[x] = (x, 0.5)
    f[x] = hl.Tuple([f[x][0] + 1, f[x][1] * 3])
    copy[x] = f[x]
    first, second = copy[x]
    assert (len(copy[x]), first.index(), second.index()) == (2, 0, 1)
    assert [np.asarray(result).tolist() for result in copy.realize([2])] == [[1, 2], [1.5, 1.5]]
    for wrong in (lambda: f[x][2], lambda: f[x][-1], lambda: f[x, y], f.type, f.value):
        with pytest.raises(hl.HalideError):
            wrong()


def test_a_func_describes_its_definitions():
    f, r = hl.Func(), hl.RDom([(2, 3), (0, 1)], "described")
    f[x, y] = 0.5
    assert not f.has_update_definition()
    f[r.x, y] += r.y
    assert [var.name() for var in f.args()] == ["x", "y"]
    assert f.num_update_definitions() == 1
    assert f.value().type() == f.update_value().type() == hl.Float(32)
    assert [rvar.name() for rvar in f.rvars()] == [r.x.name(), r[1].name()]
    assert len(f.update_args()) == len(r) == 2
    assert values(hl.lambda_func(r.x.min() * 10 + r.x.extent())) == 23
    assert f.output_buffer() is f.output_buffers()[0]
    assert f.in_() is f.in_()


def test_vars():
    assert hl.Var("x").same_as(x) and not hl.Var().same_as(hl.Var())
    assert hl._.is_placeholder() and hl._3.implicit_index() == 3 and not x.is_implicit()
    assert hl.Var.implicit(3).same_as(hl._3)
    assert [str(var) for var in hl.vars(" a  b\n")] == ["a", "b"]
    assert not hl.VarOrRVar(x).is_rvar and hl.VarOrRVar(hl.RDom([(0, 1)])).is_rvar


def test_constructors_of_rdom():
    array = np.zeros((2, 3), np.uint8)
    image = hl.ImageParam(hl.UInt(8), 2)
    image.set(array)
    for r in (
        hl.RDom([(0, 3), (0, 2)]),
        hl.RDom(region=(hl.Range(0, 3), hl.Range((0, 2))), name="r"),
        hl.RDom(array),
        hl.RDom(buffer=hl.Buffer(array)),
        hl.RDom(image_param=image),
    ):
        assert values(hl.lambda_func(hl.sum(r.x + 10 * r.y))) == GRID[:2, :3].sum()
    for wrong in ([(0, 1, 2)], [3], (0, 3)):
        with pytest.raises(TypeError, match="pairs"):
            hl.RDom(wrong)


def test_reductions():
    r = hl.RDom([(1, 4)])
    term, numbers = (r - 2) * (r - 2) + 2, [3, 2, 3, 6]
    for ours, numpys in [
        (hl.sum, np.sum),
        (hl.product, np.prod),
        (hl.minimum, np.min),
        (hl.maximum, np.max),
    ]:
        for form in (ours(term), ours(term, "n"), ours(r, term), ours(rdom=r, expr=term, name="n")):
            assert values(hl.lambda_func(form)) == numpys(numbers)
    assert [values(hl.lambda_func(e)) for e in (*hl.argmin(term), *hl.argmax(r, term))] == [
        2,
        2,
        4,
        6,
    ]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("repeat_edge", "edge"),
        ("repeat_image", "wrap"),
        ("mirror_image", "symmetric"),
        ("mirror_interior", "reflect"),
        ("constant_exterior", "constant"),
    ],
)
def test_boundary_conditions(name, mode):
    array = np.array([1, 2, 4], np.int32)
    image = hl.ImageParam(hl.Int(32), 1)
    image.set(array)
    extend, exterior = getattr(hl.BoundaryConditions, name), [0] * (mode == "constant")
    extended = [extend(source, *exterior) for source in (array, hl.Buffer(array), image)]
    extended.append(extend(hl.Func(image), *exterior, bounds=[(0, 3)]))
    for result in hl.lambda_func(x, [f[x - 4] for f in extended]).realize([11]):
        np.testing.assert_array_equal(result, np.pad(array, 4, mode))
    with pytest.raises(TypeError):
        extend(hl.Func(image), *exterior)


def test_params():
    for param in (
        hl.Param(hl.UInt(8), 7),
        hl.Param(hl.UInt(8), "p", 7.0),
        hl.Param(type=hl.UInt(8), value=np.int64(7)),
    ):
        assert values(hl.lambda_func(param)) == 7
    for lossy in (256, -1, 1.5):
        with pytest.raises(hl.HalideError, match="uint8"):
            param.set(lossy)
    param.set_min_value(2)
    assert not param.max_value().defined()
    param.set_max_value(9)
    assert values(hl.lambda_func(param.min_value() * 10 + param.max_value())) == 29
    param.set_range(hl.Expr(), None)
    assert not param.min_value().defined()


def test_an_image_param_reads_its_buffers_shape():
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    assert not image.get().defined()
    buffer = hl.Buffer(np.zeros((2, 3, 4), np.uint8))
    buffer.set_min([10, 20, 0])
    image.set(buffer)
    assert image.get() is buffer
    shape = [image.width(), image.height(), image.channels(), image.dim(0).dim(1).stride()]
    shape += [image.left(), image.right(), image.top(), image.bottom()]
    assert values(hl.lambda_func(x, hl.mux(x, shape)), 8) == [4, 3, 2, 4, 10, 13, 20, 22]
    image.reset()
    assert not image.get().defined()


def test_an_image_param_applies_its_layout_to_arrays():
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    image = hl.ImageParam(hl.UInt(8), 3, layout="hwc")
    image.set(pixels)
    assert values(hl.lambda_func(x, y, image[x, y, 1]), 4, 2) == pixels[..., 1].tolist()


@pytest.mark.parametrize(
    ("directive", "expected"),
    [
        ("split(x, xo, xi, 4)", "xi xo y"),
        ("split(old=x, outer=xo, inner=xi, factor=4, tail=GUARD)", "xi xo y"),
        ("fuse(inner=x, outer=y, fused=xo)", "xo"),
        ("tile(x, y, xo, yo, xi, yi, 4, 2)", "xi yi xo yo"),
        ("tile(x, y, xo, yo, xi, yi, yfactor=2, xfactor=4, tail=GUARD)", "xi yi xo yo"),
        ("tile(x, y, xi, yi, 4, 2, GUARD)", "xi yi x y"),
        ("tile(x=x, y=y, xi=xi, yi=yi, xfactor=4, yfactor=2)", "xi yi x y"),
        ("tile([x, y], [xo, yo], [xi, yi], [4, 2])", "xi yi xo yo"),
        ("tile((x, y), inners=(xi, yi), factors=np.array([4, 2]), tail=GUARD)", "xi yi x y"),
        ("reorder(y, x)", "y x"),
        ("reorder([y, x])", "y x"),
        ("reorder(vars=[y, x])", "y x"),
        ("rename(old_name=x, new_name=hl.VarOrRVar(xo))", "xo y"),
        ("parallel(y).serial(y).never_partition([x]).partition(y, hl.Partition.Auto)", "x y"),
    ],
)
def test_loop_directives(directive, expected):
    f = grid()
    f[x, y] *= 1
    for stage in (f, f.update()):
        assert eval(f"stage.{directive}") is stage
    assert loops(hl.Stage(f)) == loops(f.update()) == expected.split()
    assert values(f, 9, 7) == GRID.tolist()


def loop_nest(schedule, capfd):
    """The loop nest of two producers and a consumer, less the suffixes that keep names apart."""
    f, g, out = (hl.Func(name) for name in ("f", "g", "out"))
    f[x, y] = x
    g[x, y] = 10 * y
    out[x, y] = f[x, y] + g[x, y]
    level = hl.LoopLevel()
    exec(schedule, {**globals(), "f": f, "g": g, "out": out, "level": level})
    assert values(out, 9, 7) == GRID.tolist()
    out.print_loop_nest()
    return re.sub(r"\$\d+|(?<= v)\d+", "", capfd.readouterr().out)


@pytest.mark.parametrize(
    "schedules",
    [
        [
            "f.compute_at(out, y)",
            "f.compute_at(f=out, var=y)",
            "f.compute_at(loop_level=hl.LoopLevel(out, y))",
            "f.compute_at(level); level.set(hl.LoopLevel(func=out, var=y, stage_index=0))",
        ],
        ["f.compute_root()", "f.compute_at(hl.LoopLevel.root())"],
        ["f.compute_at(out, x).store_root()", "f.compute_at(out, x).store_at(level.root())"],
        ["out.vectorize(x, 4)", "out.vectorize(var=x, factor=4, tail=hl.TailStrategy.Auto)"],
        ["out.parallel(y, 2)", "out.parallel(y, task_size=2)"],
        [
            "f.in_(out).compute_root()",
            "f.in_([out]).compute_root()",
            "f.in_(fs=[out]).compute_root()",
        ],
        [
            "f.compute_root().compute_with(g.compute_root(), y)",
            "g.compute_root(); f.compute_root().compute_with(stage=hl.Stage(g), var=y)",
            "g.compute_root(); f.compute_root().compute_with(hl.LoopLevel(g, y, 0))",
            "f.compute_root().compute_with(g.compute_root(), y, [(y, hl.LoopAlignStrategy.Auto)])",
        ],
    ],
    ids=lambda schedules: schedules[0],
)
def test_placements_that_mean_the_same(schedules, capfd):
    nests = {loop_nest(schedule, capfd) for schedule in schedules}
    assert len(nests) == 1
    assert nests != {loop_nest("f.compute_root().compute_at(hl.LoopLevel.inlined())", capfd)}


@pytest.mark.parametrize(
    "schedule",
    [
        "f.compute_at(out, x).hoist_storage(out, y).store_in(hl.MemoryType.Heap)",
        "f.compute_at(out, y).hoist_storage_root().bound_storage(y, 2)",
        "f.compute_at(out, y).store_root().fold_storage(y, extent=2, fold_forward=True)",
        "f.compute_root().reorder_storage(y, x).align_storage(dim=y, alignment=8)",
        "f.compute_root().align_bounds(x, 4, remainder=1).align_extent(y, modulus=2)",
        "f.compute_root().bound(x, min=0, extent=16).bound_extent(y, 8).unroll(y)",
        "f.compute_root(); out.prefetch(f, y, y, 2).prefetch(f, at=x, **{'from': x})",
        "f.clone_in(out).compute_root(); out.set_estimates([(0, 9), (0, 7)]).set_estimate(x, 0, 9)",
        "out.specialize(out.output_buffer().width() > 4).unroll(x, 4); out.specialize_fail('no')",
    ],
)
def test_other_directives_leave_the_result_alone(schedule, capfd):
    assert "out" in loop_nest(schedule, capfd)


@pytest.mark.parametrize("form", ["ro, y", "r=ro, v=y", "[(ro, y)]", "preserved=[(ro, y)]"])
def test_rfactor(form):
    total, r, ro, ri = hl.Func(), hl.RDom([(0, 100)]), hl.RVar("ro"), hl.RVar()
    total[()] += r
    update = total.update().split(r, ro, ri, 8)
    partial = eval(f"update.rfactor({form})", {"update": update, "ro": ro, "y": y})
    partial.compute_root().update().parallel(y)
    assert values(total) == sum(range(100))


@pytest.mark.parametrize(
    "call",
    [
        "tile(x, y, xi, yi, 4)",
        "tile(x, y, xi, yi, 4, 4, 4)",
        "tile(x, y, xi, yi, 4, height=4)",
        "split(x, xo, xi, 4, 1)",
        "split(x, xo, 'xi', 4)",
        "vectorize(x + 1, 4)",
        "vectorize(x, GUARD)",
        "compute_at(x)",
        "compute_at(x, x)",
        "bound(hl.RVar(), 0, 4)",
        "never_partition(x)",
        "prefetch(x, x)",
    ],
)
def test_a_call_that_fits_no_form_is_a_type_error(call):
    with pytest.raises(TypeError, match="Expected"):
        eval(f"grid().{call}")
