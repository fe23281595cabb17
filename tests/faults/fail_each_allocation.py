"""Defines, compiles and runs a pipeline again and again, with a later allocation failing each time.

It needs an extension that is linked with failing_allocator.c, and prints how many it failed.
"""

import ctypes
import gc
import itertools
import sys

import numpy as np

import halide_c as hl
from halide_c import _native

PIXELS = np.random.default_rng(0).integers(0, 256, (70, 1000), np.uint8)


def count_means(target, height):
    x, y = hl.vars("x y")
    image, halves, counts = hl.ImageParam(hl.UInt(8), 2), hl.Func(), hl.Func()
    r = hl.RDom([(0, image.width()), (0, image.height() - 1)])
    halves[x, y] = image[x, y] // 2
    counts[x] = hl.i64(0)
    counts[hl.i32(halves[r.x, r.y]) + halves[r.x, r.y + 1]] += 1
    halves.compute_root().vectorize(x, 16).parallel(y)
    return hl.jit(counts, [image], target=target)(PIXELS[:height], shape=(256,))


def main(target):
    height = len(PIXELS) if target == "host" else 2
    pixels = PIXELS[:height]
    expected = np.bincount((pixels[:-1] // 2 + pixels[1:] // 2).ravel(), minlength=256)
    left = ctypes.c_long.in_dll(ctypes.CDLL(_native.__file__), "allocations_left")
    objects, refusals = _native.live_object_count(), 0
    for position in itertools.count(1):
        left.value = position
        try:
            np.testing.assert_array_equal(count_means(target, height), expected)
        except MemoryError:
            refusals += 1
        if left.value > 0:
            break
    left.value = 0
    gc.collect()
    assert _native.live_object_count() <= objects
    print(refusals)


if __name__ == "__main__":
    main(sys.argv[1])
