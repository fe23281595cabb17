"""An affine warp, lens undistortion by remap, and a 3D colour lookup table.

Each is defined for float32 and for interleaved uint8, with linear filtering and repeated edges.
Arrays are (height, width) or (height, width, channels).
"""

import itertools
from typing import NamedTuple

import numpy as np

f32 = np.float32
TABLE_SIDE = 33


class Job(NamedTuple):
    kind: str  # "affine", "remap" or "table"
    dtype: type
    channels: int

    def __str__(self):
        return f"{self.kind}, {self.channels} x {self.dtype.__name__}"


def jobs(byte_channels):
    return [
        Job(kind, dtype, channels)
        for kind in ["affine", "remap", "table"]
        for dtype, channels in [(f32, 3 if kind == "table" else 1), (np.uint8, byte_channels)]
    ]


def turn(width, height):
    """Ten degrees about the centre, and a slight zoom. Texel centres are at whole numbers."""
    cosine, sine = 0.95 * np.cos(np.radians(10)), 0.95 * np.sin(np.radians(10))
    linear, centre = np.array([[cosine, -sine], [sine, cosine]]), np.array([width, height]) / 2
    return f32(np.column_stack([linear, centre - linear @ centre]))


def lens(width, height):
    """Where each pixel is found in a picture with barrel distortion: x, then y."""
    ys, xs = np.ogrid[:height, :width]
    xs, ys = f32(xs - width / 2), f32(ys - height / 2)
    scale = 1.02 - 0.25 * (xs**2 + ys**2) / f32(width**2)
    return np.stack([xs * scale + width / 2, ys * scale + height / 2])


def colour_table(channels):
    """A warm grade, indexed [blue, green, red, channel]."""
    b, g, r = np.meshgrid(*[np.linspace(0, 1, TABLE_SIDE)] * 3, indexing="ij")
    planes = [r**0.8, 0.9 * g + 0.1 * r * b, b**1.3, np.ones_like(r)]
    return f32(np.stack(planes[:channels], axis=-1))


def make_inputs(job, width, height):
    """Smooth waves with some noise, which reach black and white; and the job's second input."""
    ys, xs = np.ogrid[:height, :width]
    phases = f32(np.arange(job.channels))
    waves = np.sin(f32(xs / 41)[..., None] + phases) * np.cos(f32(ys / 29)[..., None] - 2 * phases)
    noise = np.random.default_rng(0).random(waves.shape, f32)
    image = np.clip(0.48 + 0.5 * waves + 0.04 * noise, 0, 1)
    image = (image * 255).astype(np.uint8) if job.dtype == np.uint8 else image
    image = image[..., 0].copy() if job.channels == 1 else image
    if job.kind == "table":
        return [image, colour_table(job.channels)]
    return [image, turn(width, height) if job.kind == "affine" else lens(width, height)]


def white(job):
    return 255 if job.dtype == np.uint8 else 1


def interpolate(source, coords):
    """Linear filtering in NumPy. Texel centres are at whole numbers, and x comes first."""
    total = 0
    for corner in itertools.product([0, 1], repeat=len(coords)):
        weight, index = 1, []
        for u, k, n in zip(coords[::-1], corner, source.shape, strict=False):
            weight = weight * (1 - abs(u - np.floor(u) - k))
            index.append(np.clip(np.floor(u).astype(int) + k, 0, n - 1))
        total = total + source[tuple(index)] * (
            weight if source.ndim == len(coords) else weight[..., None]
        )
    return total


def expected(job, image, second, rows):
    """These rows of the result, before it is rounded."""
    if job.kind == "table":
        colours = image[rows] * ((TABLE_SIDE - 1) / white(job))
        return interpolate(second, [colours[..., c] for c in range(3)]) * white(job)
    if job.kind == "remap":
        return interpolate(image, second[:, rows])
    ys, xs = np.arange(image.shape[0])[rows, None], np.arange(image.shape[1])
    return interpolate(image, [xs * a + ys * b + c for a, b, c in second])


def checker(job, inputs, every=7):
    """A function that raises unless a result is right in every so many rows.

    Its tolerance is a fraction of white.
    """
    wanted = expected(job, *inputs, np.s_[::every])

    def check(result, who, tolerance=1e-3):
        error = abs(result[::every] - wanted).max()
        if not error <= tolerance * white(job) + (0.5 if job.dtype == np.uint8 else 0):
            raise AssertionError(f"{job}: {who} is wrong by {error}")

    return check


def define(hl, job, read):
    """(parameters, output, its Vars). Only the loop over channels is scheduled.

    `read(source, coords, *channel)` filters, with texel centres at halves.
    """
    x, y, c = (hl.Var(name) for name in "xyc")
    channel = [c] if job.channels > 1 else []
    element = hl.UInt(8) if job.dtype == np.uint8 else hl.Float(32)
    image = hl.ImageParam(element, 2 + len(channel), "image")
    second = hl.ImageParam(hl.Float(32), {"affine": 2, "remap": 3, "table": 4}[job.kind], "second")
    if job.kind == "table":
        scale = (TABLE_SIDE - 1) / white(job)
        value = read(second, [image[x, y, k] * scale + 0.5 for k in range(3)], c) * white(job)
    elif job.kind == "remap":
        value = read(image, [second[x, y, d] + 0.5 for d in range(2)], *channel)
    else:
        coords = [x * second[0, d] + (y * second[1, d] + second[2, d] + 0.5) for d in range(2)]
        value = read(image, coords, *channel)
    output = hl.Func(job.kind)
    output[(x, y, *channel)] = hl.u8(value + 0.5) if job.dtype == np.uint8 else value
    if channel:
        output.bound(c, 0, job.channels).reorder(c, x, y).unroll(c)
    return [image, second], output, (x, y)


def as_halide_sees(job, arrays):
    """Views of the image, the second input and the output, with channels as the last dimension."""
    has_channels = [job.channels > 1, job.kind == "table", job.channels > 1]
    return [
        np.moveaxis(a, -1, 0) if has else a for a, has in zip(arrays, has_channels, strict=False)
    ]
