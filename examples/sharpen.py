"""Sharpens a photograph with halide_c, and confirms that NumPy gives the very same pixels."""

import argparse
import sys
import time
import timeit

import numpy as np
import skimage.data
from PIL import Image, ImageOps

import halide_c as hl


def make_kernel():
    x, y, c = hl.vars("x y c")
    photo = hl.ImageParam(hl.UInt(8), 3, "photo", layout="hwc")
    amount = hl.Param(hl.Float(32), "amount", 1.0)
    amount.set_range(0, 4)

    edge = hl.BoundaryConditions.repeat_edge(photo)
    rows, soft, sharp = hl.funcs("rows soft sharp")
    rows[x, y, c] = (hl.f32(edge[x - 1, y, c]) + edge[x, y, c] + edge[x + 1, y, c]) / 3
    soft[x, y, c] = (rows[x, y - 1, c] + rows[x, y, c] + rows[x, y + 1, c]) / 3
    sharp[x, y, c] = hl.u8_sat(photo[x, y, c] + amount * (photo[x, y, c] - soft[x, y, c]))

    # With no schedule, the first call chooses one to suit its arrays.
    return hl.jit(sharp, [photo, amount])


def sharpen_with_numpy(pixels, amount):
    edge = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "edge").astype(np.float32)
    rows = (edge[:, :-2] + edge[:, 1:-1] + edge[:, 2:]) / 3
    soft = (rows[:-2] + rows[1:-1] + rows[2:]) / 3
    return np.clip(pixels + amount * (pixels - soft), 0, 255).astype(np.uint8)


def read_photograph(path):
    """Returns uint8 (height, width, channels): grey or RGB, and perhaps alpha after them."""
    if path is None:
        return skimage.data.astronaut()
    try:
        image = Image.open(path)
        is_deep = image.mode.startswith(("I", "F")) or ";16" in str(image.tile)
        image = ImageOps.exif_transpose(image)
    except (OSError, Image.DecompressionBombError) as error:
        sys.exit(f"Could not read {path} as an image: {error}")
    if is_deep:
        sys.exit(f"{path} has more than 8 bits to a channel, and this example takes 8.")
    if image.mode not in ("L", "LA", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.atleast_3d(image)


def milliseconds(function):
    return 1000 * min(timeit.repeat(function, number=1, repeat=5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="by default, one that scikit-image ships")
    parser.add_argument("--output", default="sharpened.png")
    options = parser.parse_args()

    pixels = read_photograph(options.image)
    result = pixels.copy()
    # Alpha stays as it is. The Kernel reads and writes these views in place.
    channels = 1 if pixels.shape[2] < 3 else 3
    colours, sharpened = pixels[..., :channels], result[..., :channels]

    start = time.perf_counter()
    sharpen = make_kernel()
    sharpen(colours, amount=1.5, out=sharpened)
    first = 1000 * (time.perf_counter() - start)
    if not np.array_equal(sharpened, sharpen_with_numpy(colours, 1.5)):
        sys.exit("The result differs from NumPy's.")
    Image.fromarray(result[..., 0] if result.shape[2] == 1 else result).save(options.output)

    ours = milliseconds(lambda: sharpen(colours, amount=1.5, out=sharpened))
    numpy = milliseconds(lambda: sharpen_with_numpy(colours, 1.5))
    print(f"Wrote {options.output}, {pixels.shape[1]}x{pixels.shape[0]}. It equals NumPy's result.")
    print(f"  halide_c {ours:8.2f} ms, after {first:.0f} ms for the first call")
    print(f"  NumPy    {numpy:8.2f} ms, {numpy / ours:.0f} times as long")


if __name__ == "__main__":
    main()
