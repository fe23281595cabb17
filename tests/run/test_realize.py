"""Pipelines: realize, bounds queries, ParamMaps, and the order of the entry checks."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x, y = hl.vars("x y")
TARGETS = ["host", "host-reference", "host-simulator"]


def region_of(buffer):
    return [(buffer.dim(d).min(), buffer.dim(d).extent()) for d in range(buffer.dimensions())]


def shifter():
    source, shift = hl.ImageParam(hl.Int(32), 1, "source"), hl.Param(hl.Int(32), "shift", 1)
    shift.set_range(0, 2)
    shifted = hl.Func("shifted")
    shifted[x] = source[x + shift]
    return shifted, source, shift


@pytest.mark.parametrize("target", TARGETS)
def test_realize_takes_sizes_or_buffers(target):
    f = hl.lambda_func(x, y, x + 10 * y)
    expected = np.arange(3) + 10 * np.arange(2)[:, None]
    assert_array_equal(f.realize([3, 2], target), expected)
    assert_array_equal(f.realize(np.array([3, 2]), target=hl.Target(target)), expected)
    array = np.zeros((2, 3), np.int32)
    assert f.realize(array, target) is None
    assert_array_equal(array, expected)
    buffer = hl.Buffer(array)
    buffer.set_min([-5, 100])
    f.realize([buffer], target)
    assert_array_equal(array, expected + 995)
    assert np.shape(f.realize([0, 2], target)) == (2, 0)


def test_a_pipeline_gives_one_buffer_for_each_value_of_each_output():
    pair, single = hl.funcs("pair single")
    pair[x] = (x, hl.f32(x) / 2)
    single[x] = pair[x][0] * 2
    pipeline = hl.Pipeline([pair, single])
    assert_array_equal(pipeline.realize([3]), [[0, 1, 2], [0, 0.5, 1], [0, 2, 4]])
    assert pipeline.outputs()[1] is pipeline.get_func(1) is single
    with pytest.raises(hl.HalideError, match="1 buffers"):
        pipeline.realize(hl.Buffer(hl.Int(32), [3]))


@pytest.mark.parametrize(
    ("sizes", "error"),
    [
        ([3], hl.BoundsError),
        ([3, -1], hl.BoundsError),
        ([3, 2**31], hl.BoundsError),
        ([2**31 - 1] * 2, MemoryError),
        ([3, 1.5], TypeError),
        (3, TypeError),
    ],
)
def test_bad_sizes_are_refused(sizes, error):
    with pytest.raises(error):
        hl.lambda_func(x, y, x).realize(sizes)


def test_sizes_are_rounded_up_and_cropped_but_a_buffer_is_not():
    f = hl.lambda_func(x, y, x + 10 * y)
    f.vectorize(x, 8, hl.TailStrategy.RoundUp).unroll(y, 4, hl.TailStrategy.ShiftInwards)
    result = f.realize([5, 2])
    assert region_of(result) == [(0, 5), (0, 2)]
    assert_array_equal(result, np.arange(5) + 10 * np.arange(2)[:, None])
    with pytest.raises(hl.BoundsError):
        f.realize(hl.Buffer(hl.Int(32), [5, 2]))


def test_rounding_one_dimension_asks_no_more_input_in_another():
    image = hl.ImageParam(hl.Int(32), 1)
    image.set(np.array([7, 8], np.int32))
    f = hl.lambda_func(x, y, image[y])
    f.vectorize(x, 8, hl.TailStrategy.RoundUp).unroll(y, 4)
    assert_array_equal(f.realize([1, 2]), [[7], [8]])


def test_a_result_has_the_strides_that_its_constraints_ask_for():
    f = hl.lambda_func(x, y, x + 10 * y)
    f.output_buffer().dim(0).set_stride(3).dim(1).set_stride(1)
    result = f.realize([4, 3])
    assert (result.dim(0).stride(), result.dim(1).stride()) == (3, 1)
    assert_array_equal(result, np.arange(4) + 10 * np.arange(3)[:, None])


def test_changes_take_effect_on_the_next_realize():
    shifted, source, shift = shifter()
    source.set(np.arange(9, dtype=np.int32))
    assert_array_equal(shifted.realize([3]), [1, 2, 3])
    shift.set(2)
    shifted[x] *= 10
    assert_array_equal(shifted.realize([3]), [20, 30, 40])
    shifted.bound(x, 0, 8)
    with pytest.raises(hl.BoundsError):
        shifted.realize([3])


def test_realize_keeps_the_target_of_the_last_compile_jit(monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", "off")
    pipeline = hl.Pipeline(hl.lambda_func(x, x * 3))
    before = hl._native.compilation_count()
    pipeline.compile_jit("host-reference")
    assert_array_equal(pipeline.realize([2]), [0, 3])
    assert hl._native.compilation_count() == before
    pipeline.compile_jit()
    assert hl._native.compilation_count() == before + 1
    assert_array_equal(pipeline.realize([20]), np.arange(20) * 3)
    assert hl._native.compilation_count() == before + 1
    pipeline.invalidate_cache()
    pipeline.realize([20])
    assert hl._native.compilation_count() == before + 2


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("array", [np.zeros(2, np.int32), np.zeros(99), np.zeros((9, 9), np.int32)])
def test_requirements_come_before_ranges_and_ranges_before_buffers(target, array):
    shifted, source, shift = shifter()
    pipeline = hl.Pipeline(shifted)
    pipeline.add_requirement(shift != 13, "unlucky:", shift)

    def run(value):
        pipeline.realize([4], target, param_map=hl.ParamMap({source: array, shift: value}))

    with pytest.raises(hl.ParamError, match="unlucky: 13") as raised:
        run(13)
    assert raised.value.name is None
    with pytest.raises(hl.ParamError) as raised:
        run(50)
    assert (raised.value.value, raised.value.limit) == (50, 2)
    with pytest.raises(hl.BoundsError, match="source"):
        run(1)


@pytest.mark.parametrize("greatest", [2**31 - 1, None])
def test_an_extreme_range_on_the_extent_of_a_vector_loop(greatest):
    n = hl.Param(hl.Int(32), "n", 48)
    n.set_range(1, greatest)
    r = hl.RDom([(0, n)])
    f = hl.lambda_func(x, 0)
    f[r] = r
    f.update().allow_race_conditions().vectorize(r, 16)
    assert_array_equal(f.realize([48]), np.arange(48))
    with pytest.raises(hl.ParamError):
        f.realize([48], param_map=hl.ParamMap({n: 0}))
    n.set(0)
    with pytest.raises(hl.ParamError):
        f.realize([48])


def test_coordinates_that_overflow_are_refused():
    source, factor = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32), "factor", 2**30)
    f = hl.lambda_func(x, source[x * factor * factor * factor])
    with pytest.raises(hl.BoundsError):
        f.infer_input_bounds([5])
    source.set(np.zeros(9, np.int32))
    with pytest.raises(hl.BoundsError):
        f.realize([5])


def test_an_unbound_image_is_named():
    with pytest.raises(hl.BoundsError, match=r"source.*test_realize.py:\d+.*set"):
        shifter()[0].realize([1])


def test_infer_input_bounds_binds_only_unbound_images():
    near, bound = hl.ImageParam(hl.UInt(8), 2), hl.ImageParam(hl.UInt(8), 1)
    given = hl.Buffer(hl.UInt(8), [1])
    bound.set(given)
    f = hl.lambda_func(x, y, near[x - 1, y] + near[x + 1, 2 * y] + bound[x])
    f.vectorize(x, 8)
    f.infer_input_bounds([5, 3])
    assert region_of(near.get()) == [(-1, 7), (0, 5)]
    assert bound.get().same_as(given)


def test_infer_input_bounds_follows_constraints_between_images():
    first, second = hl.ImageParam(hl.UInt(8), 1), hl.ImageParam(hl.UInt(8), 1)
    second.dim(0).set_bounds(0, first.width()).set_stride(2)
    hl.lambda_func(x, first[2 * x] + second[x]).infer_input_bounds(hl.Buffer(hl.UInt(8), [4]))
    assert region_of(first.get()) == region_of(second.get()) == [(0, 7)]
    assert second.get().dim(0).stride() == 2


def test_a_param_map_overrides_for_one_call_and_needs_no_compile():
    shifted, source, shift = shifter()
    source.set(np.arange(9, dtype=np.int32))
    assert_array_equal(shifted.realize([5]), [1, 2, 3, 4, 5])
    before = hl._native.compilation_count()
    values = hl.ParamMap({shift: 2})
    assert_array_equal(shifted.realize([5], param_map=values), [2, 3, 4, 5, 6])
    values[source] = np.arange(9, dtype=np.int32) * 10
    del values[shift]
    assert_array_equal(shifted.realize([5], param_map=values), [10, 20, 30, 40, 50])
    assert_array_equal(shifted.realize([5]), [1, 2, 3, 4, 5])
    assert hl._native.compilation_count() == before


def test_a_param_map_is_keyed_by_identity():
    first, twin = hl.Param(hl.Int(32), "k"), hl.Param(hl.Int(32), "k")
    values = hl.ParamMap({first: 1})
    assert first in values and twin not in values and len(values) == 1
    assert next(iter(values)) is first
    with pytest.raises(KeyError):
        values[twin]
    with pytest.raises(TypeError):
        values["k"] = 1


def test_the_output_form_leaves_the_region_in_the_map():
    shifted, source, shift = shifter()
    given = hl.Buffer(hl.Int(32), [99])
    source.set(given)
    values = hl.ParamMap({shift: 2})
    values.set_output(source)
    with pytest.raises(hl.BoundsError, match="undefined"):
        shifted.realize([4], param_map=values)
    shifted.infer_input_bounds([4], param_map=values)
    assert region_of(values[source]) == [(2, 4)]
    assert source.get().same_as(given)
    values[source].fill(6)
    assert_array_equal(shifted.realize([4], param_map=values), [6] * 4)
    values[shift] = 3
    with pytest.raises(hl.ParamError):
        shifted.infer_input_bounds([4], param_map=values)


def test_infer_arguments_lists_images_then_params_by_name():
    b, a = hl.Param(hl.Int(32), "b"), hl.Param(hl.Float(32), "a")
    z = hl.ImageParam(hl.UInt(8), 1, "z")
    found = hl.lambda_func(x, b + a + z[x] + hl.Buffer(np.zeros(1))[0]).infer_arguments()
    assert [(each.name, each.type, each.dimensions) for each in found] == [
        (z.name(), hl.UInt(8), 1),
        (a.name(), hl.Float(32), 0),
        (b.name(), hl.Int(32), 0),
    ]


def test_the_loop_nest_and_the_lowered_stmt_are_text(capsys, tmp_path):
    f = hl.Func("<b>")
    f[x, y] = x + y
    f.parallel(y)
    f.print_loop_nest()
    assert "parallel y:" in capsys.readouterr().out
    f.compile_to_lowered_stmt(tmp_path / "f.txt", [])
    f.compile_to_lowered_stmt(str(tmp_path / "f.html"), [], hl.StmtOutputFormat.HTML)
    assert "parallel" in (tmp_path / "f.txt").read_text()
    assert "<b>" not in (tmp_path / "f.html").read_text()


@pytest.mark.parametrize("target", TARGETS)
def test_prints_reach_stdout_even_if_the_run_then_fails(target, capsys):
    hl.lambda_func(x, hl.print(x * x, "is a square")).realize([3], target)
    assert capsys.readouterr().out == "0 is a square\n1 is a square\n4 is a square\n"
    with pytest.raises(hl.HalideError, match="too far: 1"):
        hl.lambda_func(x, hl.require(x < 1, hl.print(x), "too far:", x)).realize([3], target)
    assert capsys.readouterr().out.startswith("0\n")


def test_a_warning_is_given_once_at_the_line_that_runs_it():
    image = hl.ImageParam(hl.UInt(8), 1)
    r = hl.RDom(image)
    histogram = hl.Func("histogram")
    histogram[x] = 0
    histogram[hl.i32(image[r])] += 1
    counts = hl.lambda_func(x, histogram[hl.i32(image[x])])
    array = np.array([1, 1, 2, 1, 2, 9], np.uint8)
    with pytest.warns(RuntimeWarning, match="compute_root") as caught:
        for view in (array, array[::-1]):
            image.set(view)
            assert_array_equal(counts.realize([6]), np.bincount(view)[view])
    assert [each.filename for each in caught] == [__file__]


def test_running_out_of_memory_is_an_exception():
    n = hl.Param(hl.Int(32), "n", 2**23)
    huge = hl.lambda_func(x, y, x + y).compute_root()
    with pytest.raises(MemoryError):
        hl.lambda_func(x, huge[0, 0] + huge[n, n]).realize([1])


@pytest.mark.parametrize(
    ("tail", "region"),
    [("Auto", (0, 5)), ("GuardWithIf", (0, 5)), ("RoundUp", (0, 8)), ("ShiftInwards", (-3, 8))],
)
def test_only_an_explicit_tail_asks_for_more_input(tail, region):
    image = hl.ImageParam(hl.UInt(8), 1)
    hl.lambda_func(x, image[x]).vectorize(x, 8, getattr(hl.TailStrategy, tail)).infer_input_bounds(
        [5]
    )
    assert region_of(image.get()) == [region]


def aligned_both_ways(image, out):
    for one, other in ((image, out), (out, image)):
        one.dim(0).set_bounds(other.dim(0).min() // 8 * 8, (other.dim(0).extent() + 7) // 8 * 8)


def at_least_sixteen(image, out):
    out.dim(0).set_bounds(image.dim(0).min(), image.dim(0).extent())
    image.dim(0).set_bounds(0, hl.max(out.dim(0).extent(), 16))


@pytest.mark.parametrize(("constrain", "width"), [(aligned_both_ways, 8), (at_least_sixteen, 16)])
def test_infer_input_bounds_updates_a_query_under_mutual_constraints(constrain, width):
    image = hl.ImageParam(hl.UInt(8), 2)
    f, query = hl.lambda_func(x, y, image[x, y]), hl.Buffer.make_bounds_query(hl.UInt(8), [7, 8])
    constrain(image, f.output_buffer())
    query.set_min([2, 2])
    f.infer_input_bounds(query)
    assert region_of(image.get()) == region_of(query) == [(0, width), (2, 8)]
