"""The shapes of kernel that the GPU schedules are made of.

A work-item computes `lanes` adjacent points in each of `rows` rows, which share their loads, and a
work-group is a flat list of work-items.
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


def shared(hl, func, consumer, threads, lanes=4, rows=1, is_unrolled=True):
    """Computes a tile's worth in local memory. The work-items take turns if they are too few."""
    x, y, item, turn = hl.vars("x y item turn")
    func.compute_at(consumer, x).align_bounds(x, lanes)
    points(hl, func, lanes, rows, hl.TailStrategy.Auto).fuse(x, y, item)
    func.split(item, turn, item, threads, hl.TailStrategy.GuardWithIf).gpu_threads(item)
    func.reorder(turn, item)
    return func.unroll(turn) if is_unrolled else func


def colours(hl, func):
    """Puts the three colours inside each row of a work-item of `tiles`."""
    c, lane, row, item, x, y = hl.vars("c lane row item x y")
    return func.bound(c, 0, 3).reorder(lane, c, row, item, x, y).unroll(c)


def in_registers(hl, total, consumer, *rvars):
    """Each work-item of `tiles` reduces its own points together."""
    x, y, *channels = total.args()
    total.compute_at(consumer, hl.Var("item"))
    total.update().reorder(x, y, *channels, *rvars)
    for stage in (total, total.update()):
        stage.vectorize(x).unroll(y)
    return total.update()


def lines(hl, stage, across, along, threads, steps):
    """A scan, with a work-item for each line."""
    line = hl.Var("line")
    stage.unroll(along, steps).gpu_tile(across, line, threads)
    return stage.reorder(along, line, across)
