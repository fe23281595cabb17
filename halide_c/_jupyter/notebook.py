"""`show` and `interact`: previews of Funcs and arrays, and Kernels with controls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .._base import deferred
from .._base.arrays import MAX_DIMENSIONS, as_array, inverse, is_array_like
from .._base.support import import_extra, plain_name
from .._data.buffer import Buffer, as_buffer
from .._lang.func import Func
from .._lang.param import ImageParam
from .._run.jit import jit
from .._run.kernel import Kernel
from .._run.param_map import as_param_map
from .._run.running import as_image, shapes_of
from .animation import order_html, stores_of
from .display import buffer_html, result_buffers
from .shading import Style, style_of

__all__ = ["interact", "show"]

_SIDE = 256  # Of a Func that has no image to take its size from.
_ANIMATED_SIDE = 16


class _Picture:
    """HTML for a notebook, and words for anywhere else."""

    def __init__(self, html: str, subject: str) -> None:
        self.html, self.subject = html, subject

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        advice = "hl.show draws only in a notebook. halide_c.imageio.imwrite saves a picture."
        return f"{self.subject}\n{advice}"


def _as_viewed(image: Any) -> Buffer:
    """A 3-D array whose last axis is short, and whose first is not, is taken as (h, w, c)."""
    if isinstance(image, Buffer):
        return image
    array = as_array(image)
    is_hwc = array.ndim == 3 and array.shape[2] <= 4 < array.shape[0]
    return Buffer(array, layout="hwc" if is_hwc else None)


def _take_style(kernel: Kernel, values: dict[str, Any], **choices: Any) -> Style:
    """A choice that has the name of one of the pipeline's inputs is added to `values` instead."""
    for slot in kernel._slots:
        name = plain_name(slot.name)
        if not slot.is_output and choices.get(name) is not None:
            values[name] = choices.pop(name)
    return style_of(**choices)


def _preview_inputs(kernel: Kernel, param_map: Any, values: dict[str, Any]) -> list[Any]:
    """Unlike a Kernel's call, a preview falls back on the images that are bound."""
    given, mapped = kernel._bind(**values), as_param_map(param_map)
    for position, original in enumerate(kernel._executable.originals):
        if isinstance(original, ImageParam) and given[position] is None and original not in mapped:
            given[position] = _native.bound_value(original)
    return kernel._inputs(given, mapped)


def _usual_size(kernel: Kernel, inputs: list[Any], side: int | None) -> list[int]:
    """The first image's extents, for as many dimensions as it has. `side` limits the first two."""
    images = (
        as_buffer(as_image(slot, value), slot.axes)
        for slot, value in zip(kernel._slots, inputs, strict=False)
        if slot.rank >= 2
    )
    image = next(images, None)
    extents = [_SIDE, _SIDE, 3] if image is None else list(image._outline.shape)
    extents[:2] = (min(extent, side or extent) for extent in extents[:2])
    return [*extents, *[1] * MAX_DIMENSIONS][: kernel._slots[-1].rank]


def _preview_shape(kernel: Kernel, inputs: list[Any], size: Any, side: int | None) -> Any:
    """None leaves it to the Kernel, which knows of `bound`."""
    if size is None and side is None and all(kernel._sources[-1]):
        return None
    output, axes = kernel._slots[-1], kernel._result_axes(inputs)[-1]
    if size is None:
        size = _usual_size(kernel, inputs, side)
        bounds = kernel._executable.declared_bounds(shapes_of(kernel._slots, inputs))[-1]
        size = [fixed or usual for (_, fixed), usual in zip(bounds, size, strict=True)]
    if len(size) != output.rank:
        raise ValueError(f"{output} has {output.rank} dimensions, so not the size {size}.")
    return tuple(size[d] for d in inverse(axes))


def _preview_html(
    func: Func, size: Any, param_map: Any, values: dict[str, Any], **choices: Any
) -> str:
    # Its producers may be scheduled in the loops of a consumer that is no part of the preview.
    kernel = jit(func, target="host", autoschedule=True)
    style = _take_style(kernel, values, **choices)
    inputs = _preview_inputs(kernel, param_map, values)
    results = kernel._call_on(inputs, shape=_preview_shape(kernel, inputs, size, None))
    title = plain_name(func.name())
    buffers = result_buffers(kernel, inputs, results)
    return "".join(buffer_html(each, title, style) for each in buffers)


def _order_html(
    func: Func, size: Any, param_map: Any, values: dict[str, Any], **choices: Any
) -> str:
    try:
        kernel = jit(func, target="host-trace_stores", autoschedule=False)
    except _native.ScheduleError:  # It may be a GPU's. If it is plain wrong, this raises too.
        kernel = jit(func, target="host-simulator-trace_stores", autoschedule=False)
    if any(each is not None for each in _take_style(kernel, values, **choices)):
        raise TypeError("order=True shows no values, so it takes no cmap, vmin or vmax.")
    inputs = _preview_inputs(kernel, param_map, values)
    shape = _preview_shape(kernel, inputs, size, _ANIMATED_SIDE)
    return order_html(stores_of(lambda: kernel._call_on(inputs, shape=shape)))


def show(
    what: Any,
    size: Sequence[int] | None = None,
    /,
    *,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    order: bool = False,
    param_map: Mapping[Any, Any] | None = None,
    **values: Any,
) -> None:
    """Displays a picture of any Func, Buffer or array, in Jupyter.

        hl.show(rows, photo=pixels)            # An inner stage, whatever its schedule.
        hl.show(blur, [16, 16], order=True)    # An animation of the schedule.
        hl.show(depths, cmap="viridis", vmin=0, vmax=5)

    `cmap` is a matplotlib colormap or its name, or rows of colours. `vmin` and `vmax` are the
    ends of the scale, which by default leaves out a few far outliers. A volume has a slider.

    A Func is computed over `[width, height, ...]`: by default, its first image's size. Inputs go by
    name or in `param_map`, or else have their bound values. With `order`, a corner of it is run as
    scheduled, and each stage's points light up in the order in which they are stored.
    """
    display = import_extra("IPython.display", "jupyter")

    if isinstance(what, Func):
        draw = _order_html if order else _preview_html
        html = draw(what, size, param_map, values, cmap=cmap, vmin=vmin, vmax=vmax)
    elif not is_array_like(what):
        raise TypeError(f"show takes a Func, a Buffer or an array, not {what!r}.")
    elif size is not None or order or param_map or values:
        raise TypeError(f"Only a Func takes a size, order or inputs, not {type(what).__name__}.")
    else:
        what = _as_viewed(what)
        html = buffer_html(what, "", style_of(cmap, vmin, vmax))
    display.display(_Picture(html, repr(what)))


def interact(
    kernel: Kernel,
    /,
    *values: Any,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    **values_by_name: Any,
) -> Any:
    """An ipywidgets widget that shows a Kernel's result, and redraws it as its controls move.

        hl.interact(sharpen, pixels)

    It takes a call's arguments. Each Param gets a control, which starts at the value given or at
    its default: a slider if it has a range, which never compiles anything. SamplerParams get menus.
    `cmap`, `vmin` and `vmax` are as in `show`, and a volume gets a slider for its slices.
    """
    import_extra("ipywidgets", "jupyter")

    if not isinstance(kernel, Kernel):
        raise TypeError(f"interact takes a Kernel, not {kernel!r}. Make one with hl.jit.")
    style = _take_style(kernel, values_by_name, cmap=cmap, vmin=vmin, vmax=vmax)
    return deferred.widgets.Viewer(kernel, kernel._bind(*values, **values_by_name), style).widget
