"""The pipelines for torch.compile, several ways where there is a choice.

Each function takes the pipeline's inputs. uint16 travels as int16, which torch has more support
for, and interleaved images as (h, w, c).
"""

import functools

import torch
from torch.nn import functional

from benchmarks.benchmark import correlate
from benchmarks.gpu.bandwidth import BINOMIAL
from benchmarks.pipelines import bilateral_grid, harris, histogram, local_laplacian, stencil_chain
from benchmarks.pipelines import unsharp as unsharp_mask

compiled = functools.partial(torch.compile, dynamic=False)
torch.backends.cudnn.allow_tf32 = False  # It would give wrong answers.


def pad_edges(array, before, after_y=None, after_x=None):
    margins = (before, after_x or before, before, after_y or before)
    return functional.pad(array[None], margins, "replicate")[0]


def separable(array, across, down):
    return correlate(correlate(array, across, -1), down, -2)


def at_once(array, across, down):
    """The same as one pass, with no intermediate for the compiler to store."""
    height = array.shape[-2] - len(down) + 1
    return sum(w * correlate(array[..., j : j + height, :], across, -1) for j, w in enumerate(down))


def by_convolution(array, across, down):
    weights = torch.outer(
        *(torch.tensor(w, dtype=array.dtype, device=array.device) for w in (down, across))
    )
    return functional.conv2d(array[None, None], weights[None, None])[0, 0]


def stored_first(filtered, array, across, down):
    """Makes the compiler store what is filtered, instead of computing it again for each tap."""
    torch._dynamo.graph_break()
    return filtered(array, across, down)


def in_a_row(array, across, down):
    """With the image as one row there are no coordinates to work out."""
    (height, width), flat = array.shape, array.ravel()
    count = (height - len(down) + 1) * width - len(across) + 1
    taps = [(a * d, j * width + i) for j, d in enumerate(down) for i, a in enumerate(across)]
    total = sum(w * flat[at : at + count] for w, at in taps if w)
    return total.as_strided((height - len(down) + 1, width - len(across) + 1), (width, 1))


FILTERS = {"separable": separable, "at once": at_once, "conv2d": by_convolution}
FILTERS |= {
    f"stored, {each.__name__}": functools.partial(stored_first, each)
    for each in (separable, at_once, in_a_row)
}
torch._dynamo.config.recompile_limit = 64


def with_each_filter(function):
    return {name: compiled(functools.partial(function, each)) for name, each in FILTERS.items()}


def pointwise(image):
    return (image * 1.25 - 0.125).clamp(0, 1)


def blur_5x5(filtered, image):
    return filtered(pad_edges(image, 2), BINOMIAL, BINOMIAL)


def third(array):
    return torch.div(array, 3, rounding_mode="trunc")


def blur(image):
    return third(correlate(third(correlate(image, [1, 1, 1], -1)), [1, 1, 1], -2))


def blur_at_once(image):
    height = len(image) - 2
    return third(sum(third(correlate(image[j : j + height], [1, 1, 1], -1)) for j in range(3)))


def unsharp(filtered, image, amount):
    luma = correlate(image.float(), unsharp_mask.LUMA, -1)[..., 0]
    soft = filtered(pad_edges(luma, 3), unsharp_mask.GAUSSIAN, unsharp_mask.GAUSSIAN)
    return (image + (amount * (luma - soft) + 0.5)[..., None]).clamp(0, 255).to(torch.uint8)


def corners(filtered, image):
    grey = correlate(image, harris.LUMA, -3)[0]
    dx = filtered(grey, [-1, 0, 1], [1, 2, 1]) * (1 / 12)
    dy = filtered(grey, [1, 2, 1], [-1, 0, 1]) * (1 / 12)
    xx, xy, yy = (filtered(a, [1, 1, 1], [1, 1, 1]) for a in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - harris.SENSITIVITY * (xx + yy) ** 2


def luma_of(image):
    return (correlate(image.int(), histogram.LUMA, -1)[..., 0] + 128) >> 8


def lifted(image, counts):
    levels = torch.arange(256, device=image.device)
    lift = (counts.long().cumsum(0) * 255 // (image.numel() // 3) - levels).short()
    return (image + lift[luma_of(image)][..., None]).clamp(0, 255).to(torch.uint8)


def equalised_by_rows(image):
    """A histogram for each row keeps the atomic additions apart."""
    luma = luma_of(image).long()
    counts = torch.zeros(len(image), 256, dtype=torch.int32, device=image.device)
    return lifted(
        image, counts.scatter_add(1, luma, torch.ones_like(luma, dtype=torch.int32)).sum(0)
    )


def equalised_by_histc():
    luma, lift = compiled(lambda image: luma_of(image).to(torch.uint8)), compiled(lifted)
    return lambda image: lift(image, torch.bincount(luma(image).ravel(), minlength=256))


def splat_by_masks(cells, bins):
    masks = (
        bins
        == torch.arange(-2, bilateral_grid.BINS + 4, device=bins.device)[:, None, None, None, None]
    )
    return torch.stack([(masks * cells).sum((2, 4)), masks.float().sum((2, 4))])


def splat_by_scatter(cells, bins):
    (height, _, width, _), device = cells.shape, cells.device
    places = torch.arange(height * width, device=device).view(height, 1, width, 1)
    index = ((bins + 2) * (height * width) + places).ravel()
    empty = torch.zeros((bilateral_grid.BINS + 6) * height * width, device=device)
    sums = [empty.index_add(0, index, values.ravel()) for values in (cells, torch.ones_like(cells))]
    return torch.stack(sums).view(2, -1, height, width)


def bilateral(splat, image):
    cell, levels = bilateral_grid.CELL, bilateral_grid.BINS
    height, width = ((side - 1) // cell + 6 for side in image.shape)
    padded = pad_edges(image, 2 * cell + cell // 2, 4 * cell, 4 * cell)[
        : height * cell, : width * cell
    ]
    cells = padded.reshape(height, cell, width, cell)
    grid = splat(cells, (cells * levels + 0.5).int())
    for axis in (-3, -1, -2):
        grid = correlate(grid, bilateral_grid.BINOMIAL, axis)
    y, x = (torch.arange(side, device=image.device) for side in image.shape)
    y, depth = y[:, None], image * levels
    low = depth.int()

    def row(j, k):
        left, right = (grid[:, low + k, y // cell + j, x // cell + i] for i in (0, 1))
        return torch.lerp(left, right, x % cell / cell)

    near, far = (torch.lerp(row(0, k), row(1, k), y % cell / cell) for k in (0, 1))
    values, counts = torch.lerp(near, far, depth - low)
    return values / counts


def pyramid(base):
    levels, weights = [base], [0.125, 0.375, 0.375, 0.125]
    while len(levels) < local_laplacian.LEVELS:
        levels.append(
            correlate(correlate(pad_edges(levels[-1], 1), weights, -2, 2), weights, -1, 2)
        )
    return levels


def upsampled(coarse, *leading):
    """Only the planes that `leading` picks are read."""
    height, width = coarse.shape[-2:]
    y, x = (torch.arange(2 * side, device=coarse.device) for side in (height, width))
    y = y[:, None]

    def row(j):
        rows = ((y + j) >> 1).clamp(0, height - 1)
        left, right = (
            coarse[(*leading, rows, ((x + i) >> 1).clamp(0, width - 1))] for i in (-1, 1)
        )
        return torch.lerp(left, right, 0.75 - 0.5 * (x & 1))

    return torch.lerp(row(-1), row(1), 0.75 - 0.5 * (y & 1))


def laplacian(image, boost):
    count, steps, margin = (
        local_laplacian.INTENSITIES,
        local_laplacian.STEPS,
        2**local_laplacian.LEVELS,
    )
    colours, device = (image.int() & 0xFFFF).float(), image.device
    luma = correlate(colours, [weight / 65535 for weight in local_laplacian.LUMA], -3)[0]
    padded = pad_edges(luma, margin, *(margin + -side % (margin // 2) for side in luma.shape))

    def remapped(k):
        distance = ((padded * steps).int().clamp(0, steps) - 256 * k) / 256
        return padded + boost * distance * torch.exp(-distance * distance / 2)

    guide, stack = (
        pyramid(padded),
        pyramid(remapped(torch.arange(count, device=device)[:, None, None])),
    )
    result = None
    for j in reversed(range(len(guide))):
        intensity = guide[j] * (count - 1)
        low = intensity.long().clamp(0, count - 2)
        bands = [stack[j].gather(0, (low + i)[None])[0] if j else remapped(low + i) for i in (0, 1)]
        if result is not None:
            bands = [band - upsampled(stack[j + 1], low + i) for i, band in enumerate(bands)]
        result = torch.lerp(*bands, intensity - low) + (0 if result is None else upsampled(result))
    inside = result[margin:, margin:][: luma.shape[0], : luma.shape[1]]
    gain = (inside + local_laplacian.EPSILON) / (luma + local_laplacian.EPSILON)
    return (colours * gain).clamp(0, 65535).int().short()


CHAIN_WEIGHTS = stencil_chain.WEIGHTS.tolist()


def stencil(image):
    height = len(image) - 4
    return sum(correlate(image[j : j + height], row, -1) for j, row in enumerate(CHAIN_WEIGHTS))


def chain_by_stages():
    """One kernel serves every stage, on arrays of one size whose valid part shrinks."""
    margin = 2 * stencil_chain.STAGES
    pad = compiled(lambda image: pad_edges(image, margin))
    step = compiled(lambda image: functional.pad(stencil(image), (0, 4, 0, 4)))

    def chain(image):
        array = pad(image)
        for _ in range(stencil_chain.STAGES):
            array = step(array)
        return array[: -2 * margin, : -2 * margin]

    return chain


def chain_in_a_row():
    """Likewise, but with the image as one row, so that there are no coordinates to work out."""
    margin = 2 * stencil_chain.STAGES
    pad = compiled(lambda image: pad_edges(image, margin))

    @compiled
    def step(source, result, width):
        count = len(source) - 4 * width - 4
        taps = [
            (w, j * width + i) for j, row in enumerate(CHAIN_WEIGHTS) for i, w in enumerate(row)
        ]
        result.copy_(sum(w * source[at : at + count] for w, at in taps))

    def chain(image):
        source = pad(image)
        spare, width = torch.empty_like(source), source.shape[1]
        for _ in range(stencil_chain.STAGES):
            step(source.view(-1), spare.view(-1)[: -4 * width - 4], width)
            source, spare = spare, source
        return source[: -2 * margin, : -2 * margin]

    return chain


FORMULATIONS = {
    "pointwise": {"": compiled(pointwise)},
    "blur_5x5": with_each_filter(blur_5x5),
    "blur": {"separable": compiled(blur), "at once": compiled(blur_at_once)},
    "unsharp": with_each_filter(unsharp),
    "harris": with_each_filter(corners),
    "histogram": {"by rows": compiled(equalised_by_rows), "bincount": equalised_by_histc()},
    "bilateral_grid": {
        "masks": compiled(functools.partial(bilateral, splat_by_masks)),
        "scatter": compiled(functools.partial(bilateral, splat_by_scatter)),
    },
    "local_laplacian": {"": compiled(laplacian)},
    "stencil_chain": {"by stages": chain_by_stages(), "in a row": chain_in_a_row()},
}
