"""On Dask arrays a filter is lazy, gives the bits of a whole call, and reads only what it needs."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c.ndimage as ndi

IMAGE = np.random.default_rng(0).random((100, 120), np.float32)
CALLS = {
    "reflect": lambda a: ndi.gaussian_filter(a, 2),
    "wrap": lambda a: ndi.uniform_filter(a, 7, mode="wrap"),
    "binary": lambda a: ndi.binary_opening(a > 0.1),
    "zoom": lambda a: ndi.zoom(a, 1.5, order=1),
    "rotate": lambda a: ndi.rotate(a, 3, reshape=False, order=1),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_chunk_reads_only_its_neighbours(name):
    read = []

    def noted(block, block_id=None):
        read.append(block_id)
        return block

    lazy = CALLS[name](da.from_array(IMAGE, 20).map_blocks(noted, meta=IMAGE[:0, :0]))
    assert read == []
    lazy.blocks[2, 2].compute()
    assert {*read} <= {(y, x) for y in range(4) for x in range(5)}
    assert (2, 2) in read
    assert lazy.numblocks == (5, 6)
    assert_array_equal(lazy.compute(), CALLS[name](IMAGE), strict=True)


def test_an_output_array_is_filled_at_once():
    image = IMAGE.copy()
    assert ndi.sobel(da.from_array(image, 50), output=image) is image
    assert_array_equal(image, ndi.sobel(IMAGE))
