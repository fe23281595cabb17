"""Reading and writing image files in Halide's planar order, as `halide.imageio` does.

A planar array has shape (c, h, w), which a pipeline indexes as [x, y, c]. With `layout="hwc"` a
pipeline takes what imageio and Pillow give as it is, and needs none of this.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._arrays import Array, as_array
from ._support import import_extra

__all__ = ["copy_to_interleaved", "copy_to_planar", "imread", "imwrite", "is_interleaved"]

_imageio = import_extra("imageio.v2", "imageio")
_MOST_CHANNELS = 4


def is_interleaved(im: Any) -> bool:
    """Whether it has three axes, of which the last has at most four entries, a byte apart."""
    array = as_array(im)
    return array.ndim == 3 and array.shape[2] <= _MOST_CHANNELS and array.strides[2] == 1


def copy_to_interleaved(im: Any) -> Any:
    """A copy of a planar image with shape (h, w, c). Any other image is returned as it is."""
    array = as_array(im)
    return np.moveaxis(array, 0, 2).copy() if array.ndim == 3 and not is_interleaved(array) else im


def copy_to_planar(im: Any) -> Any:
    """A copy of an interleaved image with shape (c, h, w). Any other is returned as it is."""
    return np.moveaxis(as_array(im), 2, 0).copy() if is_interleaved(im) else im


def imread(uri: Any, format: str | None = None, **kwargs: Any) -> Array:
    """Reads an image with imageio, and makes it planar if it is interleaved."""
    return np.asarray(copy_to_planar(_imageio.imread(uri, format, **kwargs)))


def imwrite(uri: Any, im: Any, format: str | None = None, **kwargs: Any) -> None:
    """Writes an array or a Buffer with imageio, making it interleaved if it is planar."""
    array = as_array(im)
    # This is how `imread` leaves colour that has more than a byte to a channel.
    has_channels_last = array.ndim == 3 and array.shape[2] <= _MOST_CHANNELS < array.shape[0]
    _imageio.imwrite(
        uri, array if has_channels_last else copy_to_interleaved(array), format, **kwargs
    )
