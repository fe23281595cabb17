"""The reference evaluator, against NumPy."""

import numpy as np
import pytest

import halide_c as hl

REFERENCE = hl.Target("host-reference")
x, y = hl.Var("x"), hl.Var("y")
DATA = np.random.default_rng(0).integers(0, 8, (5, 40), np.int32)


def realize(func, *sizes):
    return np.asarray(func.realize(list(sizes), REFERENCE))


def test_a_stencil_reads_around_each_point_with_any_strides():
    data = DATA[::-1, ::2]
    image, out = hl.BoundaryConditions.repeat_edge(hl.Buffer(data)), hl.Func()
    out[x, y] = image[x - 1, y] + 2 * image[x, y + 1]
    padded = np.pad(data, 1, "edge")
    np.testing.assert_array_equal(realize(out, 20, 5), padded[1:-1, :-2] + 2 * padded[2:, 1:-1])


def test_a_scan_sees_its_own_earlier_writes():
    r, sums, out = hl.RDom([(1, 39)]), hl.Func(), hl.Func()
    sums[x, y] = hl.Buffer(DATA)[x, y]
    sums[r, y] += sums[r - 1, y]
    out[x, y] = sums[39 - x, y]
    np.testing.assert_array_equal(realize(out, 40, 5), DATA.cumsum(axis=1)[:, ::-1])


def test_a_scatter_leaves_other_points_with_the_previous_stages_value():
    r, counts = hl.RDom([(0, 40), (0, 5)]), hl.Func()
    counts[x] = 100
    counts[hl.clamp(hl.Buffer(DATA)[r.x, r.y], 0, 7)] += 1
    counts[x] *= 2
    expected = 2 * (100 + np.bincount(DATA.ravel(), minlength=10))
    np.testing.assert_array_equal(realize(counts, 10), expected)


def test_each_stage_finishes_before_the_next_even_across_other_dimensions():
    r, s, table = hl.RDom([(1, 39)]), hl.RDom([(1, 4)]), hl.Func()
    table[x, y] = hl.Buffer(DATA)[x, y]
    table[r, y] += table[r - 1, y]
    table[x, s] += table[x, s - 1]
    np.testing.assert_array_equal(realize(table, 40, 5), DATA.cumsum(axis=1).cumsum(axis=0))


def test_a_tuple_update_evaluates_every_element_before_storing():
    r, pair = hl.RDom([(0, 10)]), hl.Func()
    pair[()] = (0, 1)
    pair[()] = (pair[()][1], pair[()][0] + pair[()][1] + r * 0)
    assert [np.asarray(b).item() for b in pair.realize([], REFERENCE)] == [55, 89]


def test_where_guards_reads_and_later_predicates():
    row = hl.Buffer(DATA[0])
    r, total = hl.RDom([(0, 1000)]), hl.Func()
    r.where(r < 40)
    r.where(row[r] > 3)
    total[()] = 0
    total[()] += row[r]
    assert realize(total) == DATA[0][DATA[0] > 3].sum()


def test_shared_terms_and_calls_are_evaluated_once():
    doubled = hl.i64(x)
    for _ in range(50):
        doubled = doubled + doubled
    func = hl.Func()
    func[x] = doubled
    for _ in range(60):
        func, previous = hl.Func(), func
        func[x] = hl.max(previous[x - 1], previous[x + 1])
    assert realize(func, 3).tolist() == [(i + 60) << 50 for i in range(3)]


def test_the_schedule_is_ignored():
    out = hl.Func()
    out[x] = hl.Buffer(DATA[0, :5])[x]
    out.vectorize(x, 16, hl.TailStrategy.RoundUp)
    np.testing.assert_array_equal(realize(out, 5), DATA[0, :5])


def test_a_read_outside_an_input_is_refused_before_anything_is_written():
    out, result = hl.Func("shifted"), np.full(40, -1, np.int32)
    out[x] = hl.Buffer(DATA[0], "row")[x + 1]
    with pytest.raises(hl.BoundsError, match=r"row .* at 40 .* shifted\S* .* 0 to 39"):
        out.realize(hl.Buffer(result), REFERENCE)
    assert (result == -1).all()


@pytest.mark.parametrize(("value", "limit"), [(-1.0, 0.0), (4.5, 4.0), (np.nan, 0.0)])
def test_a_param_out_of_range_is_reported_with_its_value_and_limit(value, limit):
    gain, out = hl.Param(hl.Float(32), "gain", value), hl.Func()
    gain.set_range(0, 4)
    out[x] = gain * hl.Buffer(DATA[0])[x + 100]
    with pytest.raises(hl.ParamError) as caught:
        realize(out, 1)
    assert caught.value.name == "gain"
    np.testing.assert_array_equal([caught.value.value, caught.value.limit], [value, limit])


def test_requirements_come_before_ranges():
    size, out = hl.Param(hl.Int(32), "size", 7), hl.Func()
    size.set_range(0, 4)
    out[x] = size
    pipeline = hl.Pipeline(out)
    pipeline.add_requirement(size % 2 == 0, "odd size:", size)
    with pytest.raises(hl.ParamError, match="odd size: 7"):
        pipeline.realize([1], REFERENCE)


def test_constraints_are_checked():
    image, out = hl.ImageParam(hl.Int(32), 1, "image"), hl.Func()
    image.dim(0).set_stride(1)
    image.set(hl.Buffer(DATA[0, ::2]))
    out[x] = image[x]
    with pytest.raises(hl.BoundsError, match="stride 2"):
        realize(out, 3)


def test_prints_appear_once_for_each_point(capsys):
    out = hl.Func()
    out[x] = hl.print_when(x > 0, x, "halved is", hl.f32(x) / 2)
    assert realize(out, 3).tolist() == [0, 1, 2]
    assert capsys.readouterr().out == "1 halved is 0.500000\n2 halved is 1.000000\n"


def test_a_factored_update_may_use_its_preserved_rvar_as_a_coordinate():
    r, sums = hl.RDom([(0, 40), (0, 5)]), hl.Func()
    sums[x] = 0
    sums[r.x] += hl.Buffer(DATA)[r.x, r.y]
    sums.update().rfactor(r.x, y)
    np.testing.assert_array_equal(realize(sums, 40), DATA.sum(axis=0))
