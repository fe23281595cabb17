"""`show` and `interact`. They import what they need when called, so importing us stays quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._arrays import as_array
from ._buffer import Buffer
from ._func import Func
from ._kernel import Kernel, jit
from ._param import ImageParam
from ._param_map import as_param_map
from ._support import import_extra

__all__ = ["interact", "show"]

_USUAL_SIZE = (256, 256)  # Of a Func that has no image to take its size from.


def _as_viewed(image: Any) -> Buffer:
    """A few entries in an array's last axis, and many in its first, mean (h, w, c)."""
    if isinstance(image, Buffer):
        return image
    array = as_array(image)
    is_hwc = array.ndim == 3 and array.shape[2] <= 4 < array.shape[0]
    return Buffer(array, layout="hwc" if is_hwc else None)


def _preview_inputs(kernel: Kernel, param_map: Any, values: dict[str, Any]) -> list[Any]:
    """Unlike a Kernel's call, a preview falls back on the images that are bound."""
    given, mapped = kernel._bind(**values), as_param_map(param_map)
    for position, original in enumerate(kernel._executable.originals):
        if isinstance(original, ImageParam) and given[position] is None and original not in mapped:
            given[position] = _native.bound_value(original)
    return kernel._inputs(given, mapped)


def _preview_shape(kernel: Kernel, inputs: list[Any], size: Sequence[int] | None) -> Any:
    rank, axes = kernel._slots[-1].rank, kernel._result_axes(inputs)[-1]
    if size is None and kernel._models[-1] is not None:
        return None
    if size is None:
        images = [i for i, slot in enumerate(kernel._slots[: len(inputs)]) if slot.rank >= 2]
        image = _native.bound_value(inputs[images[0]]) if images else None
        if image is not None and not isinstance(image, Buffer):
            image = Buffer(image, layout=kernel._slots[images[0]].axes)
        size = (*(_USUAL_SIZE if image is None else (image.width(), image.height())), 3, *[1] * 13)
        size = size[:rank]
    if len(size) != rank:
        raise ValueError(f"{kernel._slots[-1]} has {rank} dimensions, so not the size {size}.")
    return tuple(size[axes.index(axis)] for axis in range(rank))


def _preview_html(func: Func, size: Any, param_map: Any, values: dict[str, Any]) -> str:
    from ._display import buffer_html, result_buffers

    # Its producers may be scheduled in the loops of a consumer that is no part of the preview.
    kernel = jit(func, autoschedule=True)
    inputs = _preview_inputs(kernel, param_map, values)
    results = kernel._call_on(inputs, shape=_preview_shape(kernel, inputs, size))
    title = func.name().partition("$")[0]
    return "".join(buffer_html(each, title) for each in result_buffers(kernel, inputs, results))


def show(
    what: Any,
    size: Sequence[int] | None = None,
    /,
    *,
    param_map: Mapping[Any, Any] | None = None,
    **values: Any,
) -> None:
    """Displays a picture of any Func, Buffer or array, in Jupyter.

        hl.show(rows, photo=pixels)            # An inner stage, whatever its schedule.

    A Func is computed over `[width, height, ...]`: by default, its first image's size.
    Inputs go by name or in `param_map`, or else have their bound values.
    """
    display = import_extra("IPython.display", "jupyter")
    from ._display import buffer_html

    if not isinstance(what, Func):
        if size is not None or param_map or values:
            raise TypeError(f"Only a Func takes a size or inputs, not {type(what).__name__}.")
        html, text = buffer_html(_as_viewed(what)), repr(_as_viewed(what))
    else:
        html, text = _preview_html(what, size, param_map, values), repr(what)
    display.display({"text/html": html, "text/plain": text}, raw=True)


def interact(kernel: Kernel, /, *values: Any, **values_by_name: Any) -> Any:
    """An ipywidgets widget that shows a Kernel's result, and redraws it as its controls move.

        hl.interact(sharpen, pixels)

    It takes a call's arguments. Each Param gets a control, which starts at the value given or at
    its default: a slider if it has a range, which never compiles anything. SamplerParams get menus.
    """
    import_extra("ipywidgets", "jupyter")
    from ._widgets import Viewer

    if not isinstance(kernel, Kernel):
        raise TypeError(f"interact takes a Kernel, not {kernel!r}. Make one with hl.jit.")
    return Viewer(kernel, kernel._bind(*values, **values_by_name)).widget
