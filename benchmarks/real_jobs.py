"""Ten jobs with no schedule, beside the OpenCV, Numba or JAX that a user would pick for each.

Each returns a call of ours, the peer's name and its call, and the error that rounding explains.
"""

import argparse
import itertools

import cv2
import jax
import jax.numpy as jnp
import numba
import numpy as np

import halide_c as hl
from benchmarks import machine, report, results
from benchmarks.__main__ import CORES, in_new_process
from benchmarks.benchmark import interleaved_photograph

x, y, c = hl.vars("x y c")
WIDTH, HEIGHT = 2048, 1536
RGB = interleaved_photograph(WIDTH, HEIGHT).transpose(1, 2, 0)
GREY = np.ascontiguousarray(RGB[..., 1])
REAL = GREY / np.float32(255)
parallel = numba.njit(parallel=True)


def bounds_of(image):
    return [(0, image.width()), (0, image.height())]


def box_mean(value, image, radius):
    """With OpenCV's default border."""
    edge = hl.BoundaryConditions.mirror_interior(hl.lambda_func(x, y, value), bounds_of(image))
    taps = range(-radius, radius + 1)
    rows = hl.lambda_func(x, y, sum(edge[x + i, y] for i in taps))
    return hl.lambda_func(x, y, sum(rows[x, y + i] for i in taps) / len(taps) ** 2)[x, y]


def calling(value, inputs, *arrays, **options):
    kernel = hl.jit(value if isinstance(value, hl.Func) else hl.lambda_func(x, y, value), inputs)
    return lambda: kernel(*arrays, **options)


def guided_filter():
    image = hl.ImageParam(hl.Float(32), 2)

    def filtered(p, mean):
        average = mean(p)
        variance = mean(p * p) - average * average
        a = variance / (variance + 0.01)
        return mean(a) * p + mean(average - a * average)

    ours = filtered(image[x, y], lambda value: box_mean(value, image, 4))
    return (
        calling(ours, [image], REAL),
        "OpenCV",
        lambda: filtered(REAL, lambda array: cv2.blur(array, (9, 9))),
        1e-3,
    )


def adaptive_threshold():
    image = hl.ImageParam(hl.UInt(8), 2)
    mean = hl.i32(hl.round(box_mean(hl.f32(image[x, y]), image, 7)))
    ours = hl.u8(hl.select(hl.i32(image[x, y]) > mean - 5, 255, 0))

    def theirs():
        return cv2.compare(
            cv2.add(GREY, 5, dtype=cv2.CV_16S),
            cv2.blur(GREY, (15, 15)).astype(np.int16),
            cv2.CMP_GT,
        )

    return calling(ours, [image], GREY), "OpenCV", theirs, 0


def template_match():
    image, template = hl.ImageParam(hl.Float(32), 2), hl.ImageParam(hl.Float(32), 2)
    r, patch = hl.RDom(template), REAL[300:311, 200:211].copy()
    ours = hl.sum((image[x + r.x, y + r.y] - template[r.x, r.y]) ** 2)
    call = calling(ours, [image, template], REAL, patch, shape=(HEIGHT - 10, WIDTH - 10))
    return call, "OpenCV", lambda: cv2.matchTemplate(REAL, patch, cv2.TM_SQDIFF), 1e-2


def hue_saturation_value():
    image, hsv = hl.ImageParam(hl.Float(32), 3, layout="hwc"), hl.Func()
    red, green, blue = (image[x, y, i] for i in range(3))
    value = hl.max(red, green, blue)
    spread = value - hl.min(red, green, blue)
    scale = 60 / (spread + 1.2e-7)
    hue = hl.select(
        value == red,
        (green - blue) * scale,
        value == green,
        (blue - red) * scale + 120,
        (red - green) * scale + 240,
    )
    hsv[x, y, c] = hl.mux(c, [hl.select(hue < 0, hue + 360, hue), spread / (value + 1.2e-7), value])
    pixels = RGB / np.float32(255)
    return (
        calling(hsv, [image], pixels),
        "OpenCV",
        lambda: cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV),
        1e-2,
    )


def nearest_centres():
    points, centres = hl.ImageParam(hl.Float(32), 2), hl.ImageParam(hl.Float(32), 2)
    k, label = hl.RDom([(0, centres.height())]), hl.Func()
    label[y] = hl.argmin(sum((points[i, y] - centres[i, k.x]) ** 2 for i in range(3)))[0]

    @parallel
    def theirs(points, centres):
        labels = np.empty(len(points), np.int32)
        for n in numba.prange(len(points)):
            least, nearest = np.float32(np.inf), 0
            for k in range(len(centres)):
                a, b = points[n, 0] - centres[k, 0], points[n, 1] - centres[k, 1]
                d = points[n, 2] - centres[k, 2]
                distance = a * a + b * b + d * d
                if distance < least:
                    least, nearest = distance, k
            labels[n] = nearest
        return labels

    colours = RGB[::2, ::2].reshape(-1, 3).astype(np.float32)
    palette = colours[:: len(colours) // 16][:16].copy()
    return (
        calling(label, [points, centres], colours, palette),
        "Numba",
        lambda: theirs(colours, palette),
        0,
    )


def life_on_a_torus():
    image = board = hl.ImageParam(hl.UInt(8), 2)
    for _ in range(4):
        cells = hl.BoundaryConditions.repeat_image(board, bounds_of(image))
        count = sum(cells[x + i, y + j] for i, j in itertools.product((-1, 0, 1), repeat=2))
        board = hl.lambda_func(x, y, hl.u8((count == 3) | ((count == 4) & (cells[x, y] == 1))))

    @jax.jit
    def theirs(cells):
        for _ in range(4):
            rows = cells + jnp.roll(cells, 1, 0) + jnp.roll(cells, -1, 0)
            count = rows + jnp.roll(rows, 1, 1) + jnp.roll(rows, -1, 1)
            cells = ((count == 3) | ((count == 4) & (cells == 1))).astype(jnp.uint8)
        return cells

    start = GREY & 1
    resident = jnp.asarray(start)
    return calling(board, [image], start), "JAX", lambda: theirs(resident).block_until_ready(), 0


def lattice_boltzmann():
    moves = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
    weights = np.float32([4 / 9 / 4 ** np.abs(move).sum() for move in moves])
    lattice, relaxed = hl.ImageParam(hl.Float(32), 3, layout="hwc"), hl.Func()
    torus = hl.BoundaryConditions.repeat_image(lattice, bounds_of(lattice))
    arrived = [torus[x - dx, y - dy, i] for i, (dx, dy) in enumerate(moves.tolist())]
    density = sum(arrived)
    u, v = (
        sum(f * m for f, m in zip(arrived, axis, strict=True) if m) / density
        for axis in moves.T.tolist()
    )
    outgoing = []
    for f, (dx, dy), weight in zip(arrived, moves.tolist(), weights.tolist(), strict=True):
        along = 3 * (dx * u + dy * v)
        rest = weight * density * (1 + along + along * along / 2 - 1.5 * (u * u + v * v))
        outgoing.append(f + 1.2 * (rest - f))
    relaxed[x, y, c] = hl.mux(c, outgoing)

    @parallel
    def theirs(lattice):
        height, width, _ = lattice.shape
        out = np.empty_like(lattice)
        for row in numba.prange(height):
            for column in range(width):
                density = u = v = np.float32(0)
                for i in range(9):
                    f = lattice[(row - moves[i, 1]) % height, (column - moves[i, 0]) % width, i]
                    out[row, column, i] = f
                    density, u, v = density + f, u + f * moves[i, 0], v + f * moves[i, 1]
                u, v = u / density, v / density
                for i in range(9):
                    along = 3 * (moves[i, 0] * u + moves[i, 1] * v)
                    rest = weights[i] * density * (1 + along + along**2 / 2 - 1.5 * (u * u + v * v))
                    out[row, column, i] += 1.2 * (rest - out[row, column, i])
        return out

    start = weights * (1 + REAL[:500, :700, None] / 10)
    return (
        calling(relaxed, [lattice], start, shape=start.shape),
        "Numba",
        lambda: theirs(start),
        1e-5,
    )


def binary_patterns():
    image, counts = hl.ImageParam(hl.UInt(8), 2), hl.Func()
    around = [each for each in itertools.product(range(3), repeat=2) if each != (1, 1)]
    bits = (
        hl.u8(image[x + i, y + j] >= image[x + 1, y + 1]) << n for n, (i, j) in enumerate(around)
    )
    pattern = hl.lambda_func(x, y, sum(bits))
    r = hl.RDom([(0, image.width() - 2), (0, image.height() - 2)])
    counts[x] = 0
    counts[hl.i32(pattern[r.x, r.y])] += 1
    offsets = np.array(around)

    @parallel
    def theirs(grey):
        counts = np.zeros((len(grey) - 2, 256), np.int32)
        for row in numba.prange(len(grey) - 2):
            for column in range(grey.shape[1] - 2):
                code, centre = 0, grey[row + 1, column + 1]
                for n in range(8):
                    code |= (grey[row + offsets[n, 1], column + offsets[n, 0]] >= centre) << n
                counts[row, code] += 1
        return counts.sum(0)

    return calling(counts, [image], GREY, shape=256), "Numba", lambda: theirs(GREY), 0


def block_cosines():
    image, basis = hl.ImageParam(hl.Float(32), 2), hl.ImageParam(hl.Float(32), 2)
    r = hl.RDom([(0, 8)])
    columns = hl.lambda_func(x, y, hl.sum(basis[r.x, y % 8] * image[x, y / 8 * 8 + r.x]))
    ours = hl.sum(basis[r.x, x % 8] * columns[x / 8 * 8 + r.x, y])
    cosines = np.cos(np.pi / 8 * np.outer(range(8), np.arange(8) + 0.5)).astype(np.float32) / 2

    @jax.jit
    def theirs(grey):
        blocks = grey.reshape(HEIGHT // 8, 8, WIDTH // 8, 8)
        return jnp.einsum("ui,aibj,vj->aubv", cosines, blocks, cosines).reshape(grey.shape)

    resident = jnp.asarray(REAL)
    call = calling(ours, [image, basis], REAL, cosines, shape=REAL.shape)
    return call, "JAX", lambda: theirs(resident).block_until_ready(), 1e-4


def normalize_and_pool():
    maps, pooled, n = hl.ImageParam(hl.Float(32), 4), hl.Func(), hl.Var("n")
    r = hl.RDom([(0, maps.dim(d).extent()) for d in (1, 2, 3)])
    count = maps.dim(1).extent() * maps.dim(2).extent() * maps.dim(3).extent()
    mean = hl.lambda_func(c, hl.sum(maps[c, r.x, r.y, r.z]) / count)
    scale = hl.lambda_func(
        c, 1 / hl.sqrt(hl.sum((maps[c, r.x, r.y, r.z] - mean[c]) ** 2) / count + 1e-5)
    )
    pool = hl.RDom([(0, 2), (0, 2)])
    largest = hl.maximum((maps[c, 2 * x + pool.x, 2 * y + pool.y, n] - mean[c]) * scale[c])
    pooled[c, x, y, n] = hl.max(largest, 0)

    @jax.jit
    def theirs(maps):
        normal = (maps - maps.mean((0, 1, 2))) / jnp.sqrt(maps.var((0, 1, 2)) + 1e-5)
        return jnp.maximum(normal.reshape(16, 56, 2, 56, 2, 24).max((2, 4)), 0)

    batch = np.random.default_rng(0).random((16, 112, 112, 24), np.float32)
    resident = jnp.asarray(batch)
    call = calling(pooled, [maps], batch, shape=(16, 56, 56, 24))
    return call, "JAX", lambda: theirs(resident).block_until_ready(), 1e-2


JOBS = [guided_filter, adaptive_threshold, template_match, hue_saturation_value, nearest_centres]
JOBS += [life_on_a_torus, lattice_boltzmann, binary_patterns, block_cosines, normalize_and_pool]


def measure(name):
    ours, peer, theirs, tolerance = globals()[name]()
    np.testing.assert_allclose(ours(), np.asarray(theirs()), rtol=0, atol=tolerance)
    return peer, machine.take_turns({"ours": ours, "peer": theirs}, 0.4)


def main():
    names = [job.__name__ for job in JOBS]
    parser = argparse.ArgumentParser("python -m benchmarks.real_jobs", description=__doc__)
    parser.add_argument("-j", "--jobs", nargs="+", choices=names, default=names)
    options, rows = results.parse(parser), {}
    for name in options.jobs:
        peer, times = in_new_process(measure, name)
        rows[f"{name} ({peer})"] = times
    columns = [
        report.amounts(f"{who} ms", rows, key, 1e3)
        for who, key in [("Our", "ours"), ("Peer's", "peer")]
    ]
    columns.append(report.Column("Our speed", report.ratios(rows, "peer", "ours"), "{:.1f}x"))
    table = report.table(f"Real jobs on {report.on_threads(CORES)}", "Job", columns)
    results.publish(options, "real_jobs", [table], ["cv2", "numba", "jax"])


if __name__ == "__main__":
    main()
