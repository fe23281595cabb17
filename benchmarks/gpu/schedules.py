"""GPU schedules for the pipelines, which Halide accepts too. Each returns the output.

The keyword arguments are sizes that `--try` can vary. A work-item computes `lanes` adjacent points
in each of `rows` rows, which share their loads, and a work-group is a flat list of work-items.
"""


def points(hl, func, lanes, rows, tail):
    """Leaves x and y counting work-items."""
    x, y, lane, row = hl.vars("x y lane row")
    return func.tile(x, y, lane, row, lanes, rows, tail).vectorize(lane).unroll(row)


def tiles(hl, func, lanes=4, rows=4, across=32, down=4, tail=None):
    """A kernel. Producers that its work-groups share are computed at x."""
    x, y, xi, yi, lane, row, item = hl.vars("x y xi yi lane row item")
    tail = hl.TailStrategy.Auto if tail is None else tail
    func.compute_root().tile(x, y, xi, yi, across * lanes, down * rows, tail)
    func.tile(xi, yi, lane, row, lanes, rows).vectorize(lane).unroll(row)
    return func.fuse(xi, yi, item).gpu_threads(item).gpu_blocks(x, y)


def shared(hl, func, consumer, threads, lanes=4, rows=1):
    """Computes a tile's worth in local memory. The work-items take turns if they are too few."""
    x, y, item, turn = hl.vars("x y item turn")
    func.compute_at(consumer, x).align_bounds(x, lanes)
    points(hl, func, lanes, rows, hl.TailStrategy.Auto).fuse(x, y, item)
    func.split(item, turn, item, threads, hl.TailStrategy.GuardWithIf).gpu_threads(item)
    return func.reorder(turn, item).unroll(turn)


def colours(hl, func):
    """Puts the three colours inside each row of a work-item of `tiles`."""
    c, lane, row, item, x, y = hl.vars("c lane row item x y")
    return func.bound(c, 0, 3).reorder(lane, c, row, item, x, y).unroll(c)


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
