"""The steps of a pipeline. Each makes an image of another, with values from about 0 to 255."""

import itertools

import numpy as np

import halide_c as hl
from benchmarks.corpus.draft import c, x, y


def weights(draft, *shape):
    values = np.random.default_rng(draft.chance.getrandbits(32)).random(shape, np.float32)
    return draft.array(values / values.sum(axis=-1, keepdims=True))


def tone(draft, image):
    level = hl.f32(image[x, y]) / 255
    gain = draft.parameter(hl.Float(32), 1.1)
    curves = [level * gain, hl.sqrt(hl.abs(level)), level * level * (3 - 2 * level)]
    curves += [hl.exp(-gain * hl.abs(level)), hl.select(level > 0.5, level, level * gain)]
    return draft.define("tone", image, hl.clamp(draft.chance.choice(curves), 0, 1) * 255)


def stencil(draft, image):
    edge, radius = draft.extended(image), draft.chance.choice([1, 1, 2])
    taps = list(itertools.product(range(-radius, radius + 1), repeat=2))
    factors = [draft.chance.randint(1, 3) for _ in taps]
    total = sum(edge[x + i, y + j] * k for (i, j), k in zip(taps, factors, strict=True))
    return draft.define("stencil", image, draft.mean(total, sum(factors)))


def separable(draft, image):
    edge, radius = draft.extended(image), draft.chance.choice([1, 2, 3, 5, 8])
    taps = range(-radius, radius + 1)
    rows = draft.define("rows", image, draft.mean(sum(edge[x + i, y] for i in taps), len(taps)))
    return draft.define("blur", image, draft.mean(sum(rows[x, y + i] for i in taps), len(taps)))


def window(draft, image):
    """A box, a maximum or a weighted sum over an RDom, whose radius may be a Param."""
    edge, radius = draft.extended(image).shared(), draft.chance.choice([1, 2, 3, 6])
    size = 2 * radius + 1
    reach = draft.parameter(hl.Int(32), radius) if draft.chance.random() < 0.5 else radius
    fold = draft.chance.choice([lambda e: draft.mean(hl.sum(e), size), hl.maximum])
    if radius <= 2:
        r = hl.RDom([(-reach, 2 * reach + 1)] * 2)
        return draft.define("window", image, fold(edge[x + r.x, y + r.y]))
    r = hl.RDom([(-reach, 2 * reach + 1)])
    columns = draft.define("columns", image, fold(edge[x, y + r.x])).shared()
    return draft.define("window", image, fold(columns[x + r.x, y]))


def depthwise(draft, image):
    edge, size = draft.extended(image).shared(), draft.chance.choice([3, 5])
    taps, r = weights(draft, draft.channels, size * size), hl.RDom([(0, size), (0, size)])
    weight = taps[r.x + size * r.y, c if draft.channel else 0]
    return draft.define("depthwise", image, hl.sum(weight * edge[x + r.x - 1, y + r.y - 1]))


def layer(draft, image):
    """A convolution that mixes channels, and a rectifier."""
    if not draft.channel:
        return depthwise(draft, image)
    edge, size = draft.extended(image).shared(), draft.chance.choice([1, 3])
    taps = weights(draft, draft.channels, size * size * draft.channels)
    r = hl.RDom([(0, draft.channels), (0, size), (0, size)])
    weight = taps[r.x + draft.channels * (r.y + size * r.z), c]
    return draft.define("layer", image, hl.max(hl.sum(weight * edge[x + r.y, y + r.z, r.x]), 0))


def edges(draft, image):
    edge = draft.extended(image)
    across = draft.define("across", image, hl.absd(edge[x + 1, y], edge[x - 1, y]))
    down = draft.define("down", image, hl.absd(edge[x, y + 1], edge[x, y - 1]))
    energy = draft.define("energy", image, draft.mean(across[x, y] + down[x, y], 2))
    around = [energy[x + i, y + j] for i, j in [(-1, 0), (1, 0), (0, -1), (0, 1)]]
    return draft.define("peaks", image, hl.select(energy[x, y] >= hl.max(*around), image[x, y], 0))


def halved(draft, image):
    edge, taps = draft.extended(image), [(-1, 1), (0, 3), (1, 3), (2, 1)]
    rows = draft.define("thin", image, draft.mean(sum(k * edge[x, 2 * y + i] for i, k in taps), 8))
    value = draft.mean(sum(k * rows[2 * x + i, y] for i, k in taps), 8)
    size = {"width": (image.width + 1) / 2, "height": (image.height + 1) / 2}
    return draft.define("half", image, value, **size)


def doubled(draft, image, like):
    edge = draft.extended(image)
    wide = draft.mean(3 * edge[x / 2, y] + edge[x / 2 - 1 + 2 * (x % 2), y], 4)
    rows = draft.define("wide", like, wide)
    tall = draft.mean(3 * rows[x, y / 2] + rows[x, y / 2 - 1 + 2 * (y % 2)], 4)
    return draft.define("double", like, tall).shared()


def pyramid(draft, image):
    levels = [image]
    for _ in range(draft.chance.randint(1, 5)):
        levels.append(halved(draft, levels[-1]))
    result = levels.pop()
    for level in reversed(levels):
        blend = draft.mean(doubled(draft, result, level)[x, y] + level[x, y], 2)
        result = draft.define("blend", level, blend)
    return result


def jacobi(draft, image):
    u = image
    for _ in range(draft.chance.randint(2, 8)):
        e = draft.extended(u)
        total = e[x - 1, y] + e[x + 1, y] + e[x, y - 1] + e[x, y + 1] + 4 * image[x, y]
        u = draft.define("step", image, draft.mean(total, 8))
    return u


def total_variation(draft, image):
    if not draft.type.is_float():
        return jacobi(draft, image)
    u = image
    for _ in range(draft.chance.randint(1, 5)):
        e = draft.extended(u)
        dx, dy = e[x + 1, y] - e[x, y], e[x, y + 1] - e[x, y]
        scale = draft.define("scale", image, 1 / hl.sqrt(1 + dx * dx + dy * dy))
        p, q = (draft.define("flux", image, d * scale[x, y]) for d in (dx, dy))
        flow = p[x, y] - p[x - 1, y] + q[x, y] - q[x, y - 1]
        u = draft.define("step", image, u[x, y] + 0.2 * flow + 0.1 * (image[x, y] - u[x, y]))
    return u


def volume_stencil(draft, image):
    if not draft.channel:
        return stencil(draft, image)
    e, last = draft.extended(image), draft.channels - 1
    total = e[x - 1, y] + e[x + 1, y] + e[x, y - 1] + e[x, y + 1] + 2 * e[x, y]
    total += e[x, y, hl.max(c - 1, 0)] + e[x, y, hl.min(c + 1, last)]
    return draft.define("volume", image, draft.mean(total, 8))


def normalized(draft, image):
    """Each line, or each pixel's channels, less their mean or over their maximum."""
    axis = draft.chance.choice("xyc" if draft.channel else "xy")
    length = {"x": image.width, "y": image.height, "c": draft.channels}[axis]
    r, names = hl.RDom([(0, length)]), dict(zip("xyc", [x, y, *draft.channel], strict=False))
    others = tuple(var for name, var in names.items() if name != axis)
    term, summary = hl.f32(image.shared()[(*(names | {axis: r.x}).values(),)]), draft.func("line")
    draft.reads[summary.name()] |= {"first", "second"}
    if draft.chance.random() < 0.5:
        summary[others] = hl.sum(term) / length
        return draft.define("centred", image, hl.abs(image[x, y] - summary[others]))
    summary[others] = 255 / (hl.maximum(term) + 1)
    return draft.define("scaled", image, image[x, y] * summary[others])


def scan(draft, image):
    """A recursive filter along one axis, and perhaps back again."""
    is_along_x, smooth = draft.chance.random() < 0.5, draft.define("scan", image, image[x, y])
    length = image.width if is_along_x else image.height
    r = hl.RDom([(1, length - 1)])

    def at(place):
        return (place, y, *draft.channel) if is_along_x else (x, place, *draft.channel)

    passes = [(r.x, r.x - 1), (length - 1 - r.x, length - r.x)]
    for here, before in passes[: draft.chance.randint(1, 2)]:
        value = draft.mean(smooth.func[at(here)] + 3 * smooth.func[at(before)], 4)
        smooth.func[at(here)] = hl.cast(draft.type, value)
    return smooth.shared()


def bin_of(value):
    return hl.clamp(hl.i32(value), 0, 255)


def histogram_of(draft, image):
    counts, r = draft.func("counts"), hl.RDom([(0, image.width), (0, image.height)])
    counts[x, *draft.channel] = 0
    counts[bin_of(image[r.x, r.y]), *draft.channel] += 1
    draft.reads[counts.name()] |= {"first", "second"}
    return counts


def equalized(draft, image):
    counts, below, r = histogram_of(draft, image), draft.func("below"), hl.RDom([(1, 255)])
    below[x, *draft.channel] = counts[x, *draft.channel]
    below[r.x, *draft.channel] += below[r.x - 1, *draft.channel]
    draft.reads[below.name()] |= {"first", "second"}
    share = hl.f32(below[bin_of(image[x, y]), *draft.channel]) / (image.width * image.height)
    return draft.define("equalized", image, 255 * share)


def looked_up(draft, image):
    curve = draft.func("curve")
    curve[x] = hl.cast(draft.type, 255 * hl.pow(x / 255.0, draft.parameter(hl.Float(32), 0.8)))
    draft.reads[curve.name()] |= {"first", "second"}
    return draft.define("graded", image, curve[bin_of(image[x, y])])


def warped(draft, image):
    """A bilinear resampling: a slight rotation, or a displacement by the image's own values."""
    edge = draft.extended(image)
    if draft.chance.random() < 0.5:
        sine = draft.parameter(hl.Float(32), 0.02)
        u, v = x + sine * y, y - sine * x
    else:
        shift = hl.clamp(hl.f32(image[x, y]), 0, 255) / 64
        u, v = x + shift, y - shift
    i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
    rows = [hl.lerp(hl.f32(edge[i, j + k]), hl.f32(edge[i + 1, j + k]), u - i) for k in (0, 1)]
    return draft.define("warped", image, hl.lerp(*rows, v - j))


def butterflies(draft, image):
    """A Walsh transform of blocks, along one axis."""
    result, is_along_x = draft.extended(image), draft.chance.random() < 0.5
    place = x if is_along_x else y
    for level in range(draft.chance.randint(2, 7)):
        half = 1 << level
        low = place / (2 * half) * (2 * half) + place % half
        a, b = (result[(each, y) if is_along_x else (x, each)] for each in (low, low + half))
        value = hl.select(place % (2 * half) < half, a + b, a - b + 255)
        result = draft.define("butterfly", image, draft.mean(value, 2))
    return result


def streamed(draft, image):
    """As in lattice Boltzmann: each channel moves its own way, and relaxes towards the moments."""
    if not draft.channel:
        return stencil(draft, image)
    edge, moments = draft.extended(image), draft.func("moments")
    moves = [(k % 3 - 1, k // 3 % 3 - 1) for k in range(draft.channels)]
    arrived = [edge[x - i, y - j, k] for k, (i, j) in enumerate(moves)]
    moments[x, y] = draft.mean(sum(arrived), len(moves)), draft.mean(sum(arrived[::2]), len(moves))
    draft.reads[moments.name()] |= {"first", "second"}
    relaxed = [each + moments[x, y][k % 2] for k, each in enumerate(arrived)]
    return draft.define("streamed", image, draft.mean(hl.mux(*draft.channel, relaxed), 2))


# Those that have a gradient come first.
SMOOTH = [tone, stencil, separable, depthwise, layer, pyramid, jacobi, total_variation]
STEPS = [*SMOOTH, stencil, window, window, edges, volume_stencil, normalized, normalized]
STEPS += [scan, scan, equalized, looked_up, warped, butterflies, halved, streamed]
