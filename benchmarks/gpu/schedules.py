"""GPU schedules for the pipelines. Each returns the output.

The keyword arguments are sizes that `--try` can vary.
"""

from benchmarks.gpu.kernels import colours, in_registers, lines, points, shared, tiles


def blur(hl, output, rows=4, across=32, down=4, lanes=4):
    return tiles(hl, output, lanes, rows, across, down)


def unsharp(hl, luma, soft, sharp, rows=4, across=32, down=8):
    colours(hl, tiles(hl, sharp, 4, rows, across, down))
    shared(hl, luma, sharp, across * down)
    shared(hl, soft, sharp, across * down, rows=rows)
    return sharp


def harris(hl, grey, response, rows=4, across=32, down=4):
    tiles(hl, response, 4, rows, across, down)
    shared(hl, grey, response, across * down)
    return response


def histogram(hl, pixel, counts, running, curve, equal, strip=2, threads=256, copies=10, rows=1):
    """Each work-group counts a strip in local memory, and adds that to the whole."""
    i, u, block = hl.vars("i u block")
    outer, row, step, copy, item = (hl.RVar(name) for name in "outer row step copy item".split())  # noqa: SIM905
    guard = hl.TailStrategy.GuardWithIf
    partial = counts.update().split(pixel.y, outer, row, strip).rfactor(outer, u)
    counts.compute_root().gpu_threads(i)
    counts.update().atomic().reorder(i, outer).gpu_blocks(outer).gpu_threads(i)
    partial.compute_at(counts, outer).gpu_threads(i)
    partial.update().atomic().split(pixel.x, step, item, threads * copies, guard)
    partial.update().split(item, copy, item, threads).reorder(copy, row, step, item)
    partial.update().unroll(copy).gpu_threads(item)
    curve.compute_root().split(i, block, i, 256).gpu_blocks(block).gpu_threads(i)
    running.compute_at(curve, block).gpu_threads(i)
    counts.in_(running).compute_at(curve, block).gpu_threads(i)
    return colours(hl, tiles(hl, equal, 4, rows, 64, 4))


def bilateral_grid(hl, r, grid, blur_z, blur_y, smooth, lanes=2, rows=8, cells=4, blur_rows=4):
    """The two channels lie side by side, so that one load fetches both."""
    x, y, z, c, xi, yi, row = hl.vars("x y z c xi yi row")
    guard = hl.TailStrategy.GuardWithIf
    for stage in (blur_z, blur_y):
        stage.compute_root().bound(c, 0, 2).reorder_storage(c, x, y, z)
    blur_z.reorder(c, z, x, y).gpu_tile(x, y, xi, yi, 32, cells, guard).unroll(c).unroll(z)
    grid.compute_at(blur_z, xi).store_in(hl.MemoryType.GPUShared).unroll(z).unroll(c)
    grid.update().reorder(c, r.x, r.y).unroll(c).unroll(r.x)
    blur_y.split(y, y, row, blur_rows, guard).reorder(c, row, x, y, z).unroll(c).unroll(row)
    blur_y.gpu_tile(x, y, xi, yi, 32, 4, guard).gpu_blocks(z)
    return tiles(hl, smooth, lanes, rows, 32, 4)


def local_laplacian(hl, remap, luma, pyramids, enhanced, lanes=2, rows=4, last=2):
    x, y, xi, lane, row, item = hl.vars("x y xi lane row item")
    (guide, stack, result), whole = pyramids, hl.TailStrategy.RoundUp
    remap.compute_root().gpu_tile(x, xi, 128)
    tiles(hl, luma, 4, 2, 64, 4, whole)
    for j in range(1, len(guide)):
        sizes = (2, 2, 32, 4, whole) if j < 4 else (1, 1, 16, 8, whole)
        tiles(hl, guide[j], *sizes)
        tiles(hl, result[j], *sizes)
        if j == 1:  # Each work-item does every intensity, from one set of loads.
            tiles(hl, stack[j], lanes, rows, 32, 4, whole).reorder(lane, row, hl._0, item, x, y)
        else:
            tiles(hl, stack[j], *sizes).gpu_blocks(hl._0)
    return colours(hl, tiles(hl, enhanced, 4, last, 32, 4))


def stencil_chain(hl, stages, lanes=8, rows=4, across=32, down=4):
    """Registers give all the reuse that pays, so each stage is a kernel."""
    for stage in stages[1:-1]:
        tiles(hl, stage, lanes, rows, across, down, hl.TailStrategy.RoundUp)
    return tiles(hl, stages[-1], lanes, rows, across, down)


def camera(hl, planes, picture, lanes=4, rows=4, across=32, down=4):
    """Tiles begin at even coordinates, so each point of a work-item knows its place in a quad."""
    c, lane, row, item, turn = hl.vars("c lane row item turn")
    colours(hl, tiles(hl, picture, lanes, rows, across, down, hl.TailStrategy.GuardWithIf))
    shared(hl, planes, picture, across * down, 2, is_unrolled=False)
    planes.bound(c, 0, 4).reorder(lane, c, row, turn, item).unroll(c)
    return picture


def convolution(hl, r, image, total, layer, lanes=4, rows=16, across=32, down=4, steps=4):
    c, x, y, n, ci, xi, lane, row, item, task = hl.vars("c x y n ci xi lane row item task")
    outer, inner = hl.RVar("outer"), hl.RVar("inner")
    layer.tile(c, x, ci, xi, across * lanes, down * rows).tile(ci, xi, lane, row, lanes, rows)
    layer.vectorize(lane).unroll(row).fuse(ci, xi, item).gpu_threads(item)
    layer.fuse(y, n, task).gpu_blocks(c, x, task)
    in_registers(hl, total, layer, r.x, r.y, r.z).split(r.x, outer, inner, steps).unroll(inner)
    image.in_().compute_at(total, outer).vectorize(hl._0).unroll(hl._1)
    return layer


def heat(hl, steps, lanes=4, rows=4, deep=4, across=32, down=4):
    """Each kernel takes two steps, in registers."""
    x, y, z, lane, row, layer, item = hl.vars("x y z lane row layer item")
    for step in steps[2::2]:
        tiles(hl, step, lanes, rows, across, down).split(z, z, layer, deep).unroll(layer)
        step.reorder(lane, row, layer, item, x, y, z).gpu_blocks(z)
    return steps[-1]


def iir_pass(hl, r, scan, transposed, threads=64, steps=32):
    x, c = hl.vars("x c")
    tiles(hl, scan, 4, 2, 32, 4).gpu_blocks(c)
    for update in (0, 1):
        lines(hl, scan.update(update), x, r.x, threads, steps).gpu_blocks(c)
    tiles(hl, transposed, 4, 4, 8, 16).gpu_blocks(c)
    return transposed


def interpolate(hl, down, filled, whole, lanes=4, rows=2, first=2, tall=2):
    x, y, c, lane, row, item = hl.vars("x y c lane row item")
    rounded = hl.TailStrategy.RoundUp
    for j in range(1, len(down)):
        sizes = (first, tall, 32, 4) if j < 4 else (1, 1, 16, 8)
        for stage in [down[j], *filled[j:-1][:1]]:
            stage.bound(c, 0, 4).align_bounds(x, 2).align_bounds(y, 2)
            tiles(hl, stage, *sizes, rounded).reorder(lane, c, row, item, x, y).unroll(c)
    return colours(hl, tiles(hl, whole, lanes, rows, 32, 4, hl.TailStrategy.GuardWithIf))


def lanczos(hl, banks, short, resized, lanes=4, rows=2, tall=2):
    x, k, c, xi = hl.vars("x k c xi")
    for first, raw, weights in banks:
        first.compute_root().gpu_tile(x, xi, 64)
        weights.compute_root().reorder(k, x).gpu_tile(x, xi, 64)
        raw.compute_at(weights, xi)
    tiles(hl, short, 4, tall, 32, 4).gpu_blocks(c)
    return tiles(hl, resized, lanes, rows, 32, 4).gpu_blocks(c)


def matmul(hl, k, a, total, product, lanes=8, rows=8, across=16, down=8, steps=4):
    outer, inner = hl.RVar("outer"), hl.RVar("inner")
    tiles(hl, product, lanes, rows, across, down)
    in_registers(hl, total, product, k.x).split(k.x, outer, inner, steps).unroll(inner)
    a.in_().compute_at(total, outer).vectorize(hl._0, steps).unroll(hl._1)
    return product


def median(hl, output, lanes=8, rows=2, across=32, down=4):
    return colours(hl, tiles(hl, output, lanes, rows, across, down))


def nbody(hl, other, total, pull, lanes=1, threads=128, steps=8):
    i, axis, lane, item = hl.vars("i axis lane item")
    pull.split(i, i, lane, lanes).gpu_tile(i, item, threads).reorder(lane, axis, item, i)
    pull.vectorize(lane).unroll(axis)
    total.compute_at(pull, item).vectorize(i)
    total.update().reorder(i, other.x).vectorize(i).unroll(other.x, steps)
    return pull


def nl_means(hl, r, difference, column, total, clean, lanes=4, rows=1, across=16, down=16):
    """A work-group takes one neighbour at a time, and shares that one's differences."""
    x, y, c, lane, row, item = hl.vars("x y c lane row item")
    colours(hl, tiles(hl, clean, lanes, rows, across, down))
    total.compute_at(clean, x)
    for stage in (total, total.update()):
        points(hl, stage, lanes, rows, hl.TailStrategy.RoundUp).fuse(x, y, item)
        stage.reorder(lane, c, row, item).unroll(c).gpu_threads(item)
    total.update().reorder(lane, c, row, item, r.x, r.y)
    shared(hl, difference, total, across * down).compute_at(total, r.x)
    shared(hl, column, total, across * down, rows=4).compute_at(total, r.x)
    return clean


def softmax(hl, r, reductions, output, threads=512, steps=2):
    """A work-group does a row. Its work-items' partial results are merged in two steps."""
    x, y, lane, item, u, v = hl.vars("x y lane item u v")
    outer, inner, warp = hl.RVar("outer"), hl.RVar("inner"), hl.RVar("warp")
    output.split(x, x, item, 4 * threads, hl.TailStrategy.GuardWithIf).split(item, item, lane, 4)
    output.reorder(lane, x, item, y).vectorize(lane).unroll(x, steps)
    output.gpu_threads(item).gpu_blocks(y)
    for reduction in reductions:
        partial = reduction.update().split(r.x, outer, inner, 4 * threads).rfactor(inner, u)
        merged = reduction.update().split(inner, inner, warp, 32).rfactor(warp, v)
        reduction.compute_at(output, y)
        merged.compute_at(output, y).gpu_threads(v).update().reorder(inner, v).gpu_threads(v)
        partial.compute_at(output, y)
        for stage in (partial, partial.update()):
            stage.split(u, item, lane, 4).vectorize(lane).gpu_threads(item)
        partial.update().reorder(lane, outer, item).unroll(outer, steps)
    return output


def stereo(hl, r, best, depth, lanes=8, rows=4, across=16, down=8):
    tiles(hl, depth, lanes, rows, across, down)
    in_registers(hl, best, depth, r.x)
    return depth


def summed_area(hl, column, row, across, table, blur, threads=32, steps=32):
    """The first scan's lines are columns in memory too, so that a warp reads them together."""
    x, y = hl.vars("x y")
    tiles(hl, across, 4, 4, 8, 16).reorder_storage(y, x)
    tiles(hl, table, 4, 4, 8, 16)
    lines(hl, across.update(), y, column.x, threads, steps)
    lines(hl, table.update(), x, row.x, threads, steps)
    return tiles(hl, blur, 4, 2, 32, 4)
