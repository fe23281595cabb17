"""What a tail computes from elements that nobody wrote has no effect on the points that matter."""

import subprocess

import numpy as np
import pytest

import halide_c as hl

x, y, yi, block = hl.vars("x y yi block")


def by_predicate(h, g, table):
    r = hl.RDom([(0, 5)])
    r.where(g[x, y] != r.x)
    h[x, y] = 0
    h[x, y] += table[r.x]
    h.unroll(x)
    return h.update()


def by_address(h, g, table):
    h[x, y] = table[g[x, y] % 5]
    return h


def by_slow_path(h, g, _table):
    h[x, y] = hl.i32(100 * hl.sin(hl.f32(g[x, y])))
    return h


def by_divisor(h, g, _table):
    h[x, y] = 1000 // g[x, y]
    return h


def by_choice(h, g, _table):
    h[x, y] = hl.select(g[x, y] == 7, hl.min(g[x, y], 3), hl.max(g[x, y], 2))
    return h


def steered(steer, *, relayed, place=y):
    """A pipeline that needs three points of `h` and computes four, its inputs, and its result."""
    images = [hl.ImageParam(hl.Int(32), 1, name) for name in ("image", "table")]
    arrays = np.arange(12, dtype=np.int32), np.int32([1, 10, 100, 1000, 10000])
    first, g, h, f = hl.funcs("first g h f")
    first[x, y] = images[0][x + y] - 1
    g[x, y] = first[x, y] + 1
    tailed = steer(h, g, images[1])
    f[y] = h[0, y] + h[1, y] + h[2, y]
    expected = hl.jit(f, images, target="host-simulator", autoschedule=False)(*arrays, shape=(8,))
    if place is yi:
        f.gpu_tile(y, yi, 4)
    elif place is block:
        f.rename(y, block).gpu_blocks(block)
        first.store_in(hl.MemoryType.GPUShared)
    else:
        h.store_in(hl.MemoryType.Heap)
    for func in first, h:
        func.compute_at(f, place)
    first.unroll(x)
    if relayed:
        g.compute_at(f, place).unroll(x, 4, hl.TailStrategy.RoundUp)
    tailed.unroll(x, 4, hl.TailStrategy.RoundUp)
    return f, images, arrays, expected


def on_device(place):
    return pytest.param("host-opencl", place, marks=pytest.mark.slow, id=place.name())


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize("steer", [by_predicate, by_address, by_slow_path, by_divisor, by_choice])
@pytest.mark.parametrize(("target", "place"), [("host", y), on_device(yi), on_device(block)])
def test_an_unwritten_element_may_steer(target, place, steer, relayed):
    f, images, arrays, expected = steered(steer, relayed=relayed, place=place)
    out = np.full(8, -7, np.int32)
    hl.jit(f, images, target=target)(*arrays, out=out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("steer", [by_predicate, by_divisor, by_choice])
def test_portable_c_reads_nothing_undefined(steer, tmp_path):
    f, images, _, _ = steered(steer, relayed=False)
    f.compile_to_c(tmp_path / "f.c", images, "f")
    subprocess.run(["cc", "-O2", "-Werror=uninitialized", "-c", "f.c"], cwd=tmp_path, check=True)


def test_a_kernel_may_choose_by_the_lanes_of_a_tail():
    row, (g, h, f), xi = hl.ImageParam(hl.Int(32), 1), hl.funcs("g h f"), hl.Var("xi")
    g[x] = row[x] + 1
    h[x] = hl.select(g[x] == 7, hl.min(g[x], 3), hl.max(g[x], 2))
    f[x] = h[x] + h[x + 1]
    f.gpu_tile(x, xi, 8)
    g.compute_at(f, xi)
    h.compute_at(f, xi).vectorize(x, 4)
    kernel = hl.jit(f, [row], target="host-opencl")
    assert kernel(np.full(32, 3, np.int32), shape=8).tolist() == [8] * 8


def test_local_memory_is_zeroed_only_if_a_read_can_come_first():
    def source(tail):
        row, (g, h, f), xi = hl.ImageParam(hl.Int(32), 1), hl.funcs("g h f"), hl.Var("xi")
        g[x] = row[x] + 1
        h[x] = 1000 // g[x]
        f[x] = h[x] + h[x + 1]
        f.gpu_tile(x, xi, 8)
        g.compute_at(f, x).gpu_threads(x)
        h.compute_at(f, x).vectorize(x, 4, tail).gpu_threads(x)
        return hl.jit(f, [row], target="host-opencl").source("opencl")

    assert "[i] = 0;" in source(hl.TailStrategy.RoundUp)
    assert "[i] = 0;" not in source(hl.TailStrategy.GuardWithIf)


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_a_tails_lane_may_be_the_only_active_one(target):
    row, r, (g, h, f) = hl.ImageParam(hl.Int(32), 1), hl.RDom([(0, 1)]), hl.funcs("g h f")
    g[x] = row[x]
    r.where(g[x + r.x] != 0)
    h[x] = 7
    h[x] = g[x + r.x]
    f[x] = h[x]
    g.compute_root()
    h.update().vectorize(x, 2)
    assert hl.jit(f, [row], target=target)(np.int32([0, 3, 0])).tolist() == [7, 3, 7]
