"""Schedules that only the whole pipeline shows to be illegal, and the advice that they get."""

import re

import lowered
import pytest
from lowered import run, x, y
from numpy.testing import assert_array_equal

import halide_c as hl


def scheduled(schedule):
    """`f` is read by `g` and `h`, and those by `out`."""
    f, g, h, out = funcs = hl.funcs("f g h out")
    f[x, y] = x + 10 * y
    g[x, y] = f[x, y] + f[x, y + 2]
    h[x, y] = f[x + 1, y]
    out[x, y] = g[x, y] + h[x, y]
    names = dict(zip(["f", "g", "h", "out"], funcs, strict=True))
    exec(schedule, {**vars(lowered), **names, "p": hl.Param(hl.Int(32), "p", 0)})
    return out


def refusal(schedule):
    with pytest.raises(hl.ScheduleError) as caught:
        scheduled(schedule).realize([8, 6])
    return re.sub(r"\$\d+", "", str(caught.value))


ROWS = "g.compute_at(out, y); h.compute_at(out, x); "


@pytest.mark.parametrize(
    ("context", "mistake", "legal"),
    [
        (ROWS, "f.compute_at(g, x)", ["f.compute_at(out, y)", "f.compute_root()"]),
        (ROWS, "f.compute_at(out, x)", ["f.compute_at(out, y)", "f.compute_root()"]),
        (
            "",
            "f.compute_at(g, x)",
            ["f.compute_at(out, x)", "f.compute_at(out, y)", "f.compute_root()"],
        ),
        (
            "out.split(y, yo, yi, 2); g.compute_root(); ",
            "f.compute_at(out, y)",
            ["f.compute_root()"],
        ),
        ("f.compute_at(out, y); ", "f.store_at(out, x)", ["f.store_at(out, y)", "f.store_root()"]),
        (
            "f.compute_at(out, x).store_at(out, y); ",
            "f.hoist_storage(out, x)",
            ["f.hoist_storage(out, y)", "f.hoist_storage_root()"],
        ),
        (
            "f.compute_at(out.parallel(y), x); ",
            "f.store_at(g, x)",
            ["f.store_at(out, x)", "f.store_at(out, y)"],
        ),
        (
            "f.compute_at(out.parallel(y), x); ",
            "f.store_root()",
            ["f.store_at(out, x)", "f.store_at(out, y)"],
        ),
        (
            "f.compute_at(out.parallel(y), x); ",
            "f.hoist_storage_root()",
            ["f.hoist_storage(out, x)", "f.hoist_storage(out, y)"],
        ),
    ],
)
def test_a_misplaced_func_is_told_every_legal_place(context, mistake, legal):
    message = refusal(context + mistake)
    assert message.startswith("Func f (defined at test_schedule_errors.py:")
    assert [line.strip() for line in message.splitlines()[1:]] == legal
    for advice in legal:
        assert_array_equal(run(scheduled(context + advice), 8, 6), 3 * lowered.grid(8, 6) + 21)


BOTH = "g.compute_root(); h.compute_root(); "


@pytest.mark.parametrize(
    ("schedule", "explanation"),
    [
        ("f.vectorize(x, 4)", r"f .* is inlined.* compute_root\(\) or compute_at"),
        ("f.store_root()", "inlined.* store_at or store_root"),
        ("f.specialize(p > 0)", "inlined.* specialize"),
        ("out.vectorize(x)", r"vectorize the loop over out.x.* not a constant.* bound\(x"),
        ("out.unroll(y)", r"unroll the loop over out.y.* unroll\(x, 8\)"),
        ("out.vectorize(x, 64).vectorize(y, 64)", "limit of 1024"),
        ("out.split(x, xo, xi, p)", "splits x by 0.* must be positive"),
        ("f.compute_at(out, y).store_root().fold_storage(y, 2)", r"fold_storage\(y, 2\), but 3"),
        ("f.compute_root().bound_storage(x, 4)", r"bound_storage\(x, 4\), but 9"),
        ("f.compute_root().store_in(hl.MemoryType.Register)", "not constant.* bound_extent"),
        ("g.compute_root(); h.compute_at(out, y).compute_with(g, y)", "the same compute_root"),
        (BOTH + "h.split(y, yo, yi, 2).rename(yi, y).compute_with(g, y)", "same names, order"),
        (BOTH + "h.parallel(y).compute_with(g, y)", "order and kinds"),
        (BOTH + "f.compute_root(); g.compute_with(f, y)", "needs the result of another"),
        (BOTH + "h.compute_with(g, y); g.compute_with(h, y)", "each follows the other"),
    ],
)
def test_an_illegal_schedule_is_explained(schedule, explanation):
    assert re.search(explanation, refusal(schedule))
