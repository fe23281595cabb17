"""Tracing prints what Halide prints, in the order in which it happens."""

import numpy as np
import pytest

import halide_c as hl

x, y = hl.vars("x y")
pytestmark = pytest.mark.parametrize("target", ["host", "host-simulator"])


def lines(capsys, *funcs):
    """Without the suffixes that keep names distinct."""
    text = capsys.readouterr().out
    for func in funcs:
        text = text.replace(func.name(), func.name().partition("$")[0])
    return text.splitlines()


def test_every_kind_of_event(target, capsys):
    image = hl.ImageParam(hl.UInt(8), 1, "image")
    image.set(np.array([4, 5], np.uint8))
    image.trace_loads()
    pair, out = hl.funcs("pair out")
    pair[x] = (image[x] * 0.5, x > 0)
    out[x] = pair[x][0] + 1
    pair.compute_at(out, x).add_trace_tag("100%s")
    for func in (pair, out):
        func.trace_loads().trace_stores().trace_realizations()
    out.realize([2], target)
    expected = [
        "Begin pipeline out.0()",
        'Tag image.0() tag = "func_type_and_dim: 1 1 8 1 1 0 2"',
        'Tag pair.0() tag = "func_type_and_dim: 2 2 32 1 1 1 1 1 0 2"',
        'Tag out.0() tag = "func_type_and_dim: 1 2 32 1 1 0 2"',
        'Tag pair.0() tag = "100%s"',
        "Begin realization out.0(0, 2)",
        "Produce out.0(0, 2)",
    ]
    for i in range(2):
        expected += [
            f"Begin realization pair.0({i}, 1)",
            f"Produce pair.0({i}, 1)",
            f"Load image.0({i}) = {4 + i}",
            f"Store pair.0({i}) = {(4 + i) / 2:f}",
            f"Store pair.1({i}) = {i}",
            f"End produce pair.0({i}, 1)",
            f"Consume pair.0({i}, 1)",
            f"Load pair.0({i}) = {(4 + i) / 2:f}",
            f"Store out.0({i}) = {(4 + i) / 2 + 1:f}",
            f"End consume pair.0({i}, 1)",
            f"End realization pair.0({i}, 1)",
        ]
    expected += ["End produce out.0(0, 2)", "End realization out.0(0, 2)", "End pipeline out.0()"]
    assert lines(capsys, image, pair, out) == expected


def test_a_vector_takes_one_line_and_its_tail_only_the_lanes_in_use(target, capsys):
    f = hl.Func("f")
    f[x] = 2 * x
    f.trace_stores().vectorize(x, 4, hl.TailStrategy.GuardWithIf).realize([6], target)
    assert lines(capsys, f)[2:-1] == [
        "Store f.0(<0, 1, 2, 3>) = <0, 2, 4, 6>",
        "Store f.0(4) = 8",
        "Store f.0(5) = 10",
    ]


def test_an_update_loads_before_it_stores_and_prints_only_once(target, capsys):
    f, r = hl.Func("f"), hl.RDom([(1, 2)])
    f[()] = 3
    f[()] += hl.print(r)
    assert f.trace_loads().trace_stores().realize([], target)[()] == 6
    assert lines(capsys, f)[2:-1] == [
        "Store f.0() = 3",
        *("Load f.0() = 3", "Store f.0() = 4", "1"),
        *("Load f.0() = 4", "Store f.0() = 6", "2"),
    ]


def test_the_target_traces_every_func_and_shows_a_window_slide(target, capsys):
    g, f = hl.funcs("g f")
    g[x] = x
    f[x] = g[x] + g[x + 1]
    g.store_root().compute_at(f, x)
    f.realize([3], f"{target}-trace_stores")
    stores = [line.split()[1] for line in lines(capsys, f, g) if line.startswith("Store")]
    assert stores == ["g.0(0)", "g.0(1)", "f.0(0)", "g.0(2)", "f.0(1)", "g.0(3)", "f.0(2)"]
    f.realize([3], target)
    assert lines(capsys) == []


def test_threads_lose_no_events(target, capsys):
    f = hl.Func("f")
    f[x, y] = x + y
    f.parallel(y).trace_stores().realize([20, 50], target)
    expected = [f"Store f.0({i}, {j}) = {i + j}" for i in range(20) for j in range(50)]
    assert sorted(lines(capsys, f)[2:-1]) == sorted(expected)
