"""Loops that hold barriers, in shapes that PoCL 3.1 miscompiles unless it is given more of them."""

import pytest

import halide_c as hl
from fuzz.harness import against_reference

x, y, xo, xi, lane, yo, yi, u = hl.vars("x y xo xi lane yo yi u")


def diverging_at_the_end_of_an_iteration(hl, io):
    image = io.input(hl.Int(32), 2, "image", "dense")
    f, g, r = io.func("f"), io.func("g"), hl.RDom([(-2, 3), (1, 2)])
    f[x, y] = image[x - 2, y] + image[x, y + 1]
    f[x, y] += 1
    f[x, y] += image[r.y, y + 2 * r.x - 2]
    g[x, y] = f[x, y] + f[0, y - 1]
    io.output(g, "dense", [(0, 1), (0, 12), (0, 0)])
    if io.is_scheduled:
        g.gpu_threads(x)
        f.update(1).split(y, yo, yi, 4).split(yi, yi, u, 3).gpu_threads(u)


def four_stages_in_two_grid_loops(hl, io):
    shift = hl.Param(hl.Int(32), "shift", 1)
    first = io.input(hl.UInt(32), 2, "first", "broadcast", [(0, 48), (0, 4)])
    second = io.input(hl.UInt(32), 2, "second", "flipped", [(-3, 15), (0, 1)])
    mirrored = io.adopt(hl.BoundaryConditions.mirror_image(first))
    padded = io.adopt(hl.BoundaryConditions.constant_exterior(second, hl.u32(5)))
    e, f, g, h = map(io.func, "efgh")
    e[x, y] = mirrored[x - 2, y - 1] * 3 + padded[x + 1, y - 2]
    f[x, y] = padded[x + shift + 5, (y - 3) >> 1] * 3 + e[x + shift, y + 5]
    g[x] = hl.u16(f[x % 2 - 1, x - 3]) * 3 + hl.u16(e[x, x])
    h[x, y] = hl.select(x <= 0, hl.u32(g[x - 1]) * 3 + hl.u32(g[x + 1]), hl.u32(g[x + 5]))
    io.output(h, "dense", [(0, 33), (0, 8), (-3, 3)])
    if io.is_scheduled:
        tail = hl.TailStrategy
        h.split(x, xo, xi, 8, tail.Predicate).tile(xi, xo, xi, xo, lane, u, 2, 16)
        h.vectorize(lane).gpu_threads(u).gpu_grid(xi).gpu_grid(xo).gpu_blocks(y)
        g.compute_at(h, xi).align_storage(x, 2).split(x, x, u, 3, tail.GuardWithIf).unroll(u)
        g.split(x, x, lane, 8, tail.ShiftInwards).vectorize(lane).reorder(u, lane, x)
        g.split(x, xo, xi, 8, tail.Predicate).gpu_threads(xi, xo)
        f.compute_at(h, xi).reorder(y, x).split(y, yo, yi, 1).split(x, xo, xi, 5)
        f.fuse(yo, xi, u).vectorize(yi)
        e.compute_at(h, xi).align_storage(y, 4).store_in(hl.MemoryType.Heap).align_bounds(x, 4, 1)
        e.vectorize(y, 8).unroll(x, 4, tail.PredicateLoads)
        e.split(y, yo, yi, 4, tail.PredicateStores).gpu_threads(yi, yo)
        padded.compute_at(h, xi)


def cleared_memory_before_a_grid_loop(hl, io):
    c, pair, f = hl.Var("c"), io.func("pair"), io.func("f")
    pair[()] = hl.cast(hl.Bool(), 1), hl.u8(1)
    f[x, y, c] = hl.select(c > 0, hl.i32(pair[()][1]), 1)
    io.output(f, "dense", [(0, 1), (0, 1), (0, 2)])
    if io.is_scheduled:
        f.split(c, c, u, 2).gpu_threads(u).gpu_grid(c, 1)
        pair.compute_at(f, c)


@pytest.mark.parametrize(
    "define",
    [
        cleared_memory_before_a_grid_loop,
        diverging_at_the_end_of_an_iteration,
        pytest.param(four_stages_in_two_grid_loops, marks=pytest.mark.slow),
    ],
)
def test_the_device_gives_the_reference_result(define):
    assert against_reference(define, ("host-opencl",), print, may_widen=True) == "passed"
