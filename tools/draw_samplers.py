"""Draws the pictures in docs/reference/sampling.md. Run it from the repository's root."""

import numpy as np
from PIL import Image, ImageDraw

import halide_c as hl

SIDE, GAP, CAPTION = 168, 12, 24
LETTER = [".......", ".#####.", ".#.....", ".####..", ".#.....", ".#.....", "......."]


def texture() -> Image.Image:
    """A letter with no symmetry, on colours that differ along both axes."""
    ys, xs = np.mgrid[:7, :7]
    pixels = np.stack([20 + 36 * xs, 70 + 24 * ys, 230 - 20 * xs], axis=-1).astype(np.uint8)
    pixels[np.array([list(row) for row in LETTER]) == "#"] = 255
    return Image.fromarray(pixels)


def draw(path: str, samplers: dict[str, hl.Sampler], first: float, last: float) -> None:
    """A panel for each sampler, whose normalized coordinates run from `first` to `last`."""
    x, y, c = hl.vars("x y c")
    image, sampler = hl.ImageParam(hl.UInt(8), 3, layout="hwc"), hl.SamplerParam()
    coords = [first + (v + 0.5) * ((last - first) / SIDE) for v in (x, y)]
    panel = hl.Func()
    panel[x, y, c] = hl.u8_sat(hl.sample(image, sampler, coords, c) + 0.5)
    kernel = hl.jit(panel, [image, sampler])
    sheet = Image.new("RGB", (len(samplers) * (SIDE + GAP) + GAP, SIDE + GAP + CAPTION), "white")
    for i, (name, each) in enumerate(samplers.items()):
        left = GAP + i * (SIDE + GAP)
        pixels = kernel(np.asarray(texture()), each, shape=(SIDE, SIDE, 3))
        sheet.paste(Image.fromarray(pixels), (left, GAP))
        middle = (left + SIDE / 2, GAP + SIDE + CAPTION / 2)
        ImageDraw.Draw(sheet).text(middle, name, "black", anchor="mm", font_size=14)
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    edges = {mode.value: hl.Sampler(mode, "nearest", True) for mode in hl.AddressingMode}
    draw("docs/pictures/addressing.png", edges, -1, 2)
    filters = {mode.value: hl.Sampler("clamp_to_edge", mode, True) for mode in hl.FilteringMode}
    draw("docs/pictures/filtering.png", filters, 0, 1)
