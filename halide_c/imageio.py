"""Reading and writing image files in Halide's planar order, as `halide.imageio` does.

A planar array has shape (c, h, w), which a pipeline indexes as [x, y, c]. With `layout="hwc"` a
pipeline takes what imageio and Pillow give as it is, and needs none of this.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._base.arrays import Array, as_array
from ._base.support import import_extra

__all__ = ["copy_to_interleaved", "copy_to_planar", "imread", "imwrite", "is_interleaved"]

_imageio = import_extra("imageio.v2", "imageio")
_requests = import_extra("imageio.core", "imageio")
_pillow = import_extra("PIL.Image", "imageio")
_MOST_CHANNELS = 4


def is_interleaved(im: Any) -> bool:
    """Whether it has three axes, of which the last has at most four entries, side by side."""
    array = as_array(im)
    return (
        array.ndim == 3 and array.shape[2] <= _MOST_CHANNELS and array.strides[2] == array.itemsize
    )


def copy_to_interleaved(im: Any) -> Any:
    """A copy of a planar image with shape (h, w, c). Any other image is returned as it is."""
    array = as_array(im)
    return np.moveaxis(array, 0, 2).copy() if array.ndim == 3 and not is_interleaved(array) else im


def copy_to_planar(im: Any) -> Any:
    """A copy of an interleaved image with shape (c, h, w). Any other is returned as it is."""
    return np.moveaxis(as_array(im), 2, 0).copy() if is_interleaved(im) else im


def _has_16_bits(uri: Any) -> bool:
    """Pillow, which imageio uses for most formats, keeps only the top 8 bits of colour."""
    request = _requests.Request(uri, "ri")
    try:
        return ";16" in str(_pillow.open(request.get_file()).tile)
    except OSError:
        return False
    finally:
        request.finish()


def imread(uri: Any, format: str | None = None, **kwargs: Any) -> Array:
    """Reads an image with imageio, and makes it planar if it is interleaved.

    It raises ValueError where imageio would drop bits, as it does from a 16-bit colour PNG.
    """
    uri = uri.read() if hasattr(uri, "read") else uri
    image = _imageio.imread(uri, format, **kwargs)
    asks_for_8_bits = {"mode", "pilmode"} & kwargs.keys()
    if image.dtype == np.uint8 and not asks_for_8_bits and _has_16_bits(uri):
        raise ValueError(
            "The image has 16 bits to a channel, and imageio would keep only 8. Read it from a "
            '.tif file, or with OpenCV; or pass mode="RGB" if 8 are enough.'
        )
    return np.asarray(copy_to_planar(image))


def imwrite(uri: Any, im: Any, format: str | None = None, **kwargs: Any) -> None:
    """Writes an array or a Buffer with imageio, making it interleaved if it is planar."""
    array = as_array(im)
    # As in a view of some of an interleaved image's channels.
    has_channels_last = array.ndim == 3 and array.shape[2] <= _MOST_CHANNELS < array.shape[0]
    _imageio.imwrite(
        uri, array if has_channels_last else copy_to_interleaved(array), format, **kwargs
    )
