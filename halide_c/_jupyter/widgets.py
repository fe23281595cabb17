"""The widget that `interact` makes: a control for each parameter, above the Kernel's results."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _native
from .._base.support import import_extra, plain_name
from .._lang.sampler import AddressingMode, FilteringMode
from .._native import HalideError, Sampler
from .._run.kernel import Kernel
from .._run.profile import duration_text
from .._run.running import Slot, as_image
from .display import legend_html, result_buffers
from .picture import as_stack, picture_of
from .png import still_png
from .shading import Style

widgets = import_extra("ipywidgets", "jupyter")

_SLIDER_STEPS = 200


class Control(NamedTuple):
    """What sets one parameter, and how to read it."""

    parts: list[Any]
    value: Callable[[], Any]


def _number_widget(slot: Slot, value: Any, least: Any, greatest: Any, name: str) -> Any:
    """A slider if the Param has both limits, and otherwise a box to tick or to type in."""
    if value is None:
        value = next(each for each in (least, greatest, 0) if each is not None)
    if slot.type.is_bool():
        return widgets.Checkbox(bool(value), description=name)
    # A browser's numbers are float64s, and JSON has no infinity.
    if least is None or greatest is None or not greatest - least < 2**53:
        box = widgets.FloatText if slot.type.is_float() else widgets.IntText
        return box(value, description=name)
    options = {"description": name, "min": least, "max": greatest, "layout": {"width": "32em"}}
    if not slot.type.is_float():
        return widgets.IntSlider(value, **options)
    step = (greatest - least) / _SLIDER_STEPS or 1
    return widgets.FloatSlider(value, step=step, readout_format=".3g", **options)


def _sampler_control(first: Sampler, name: str) -> Control:
    """Its other attributes stay as they were given."""
    menus = [
        widgets.Dropdown(options=list(map(str, modes)), value=str(mode), description=label)
        for modes, mode, label in (
            (AddressingMode, first.addressing, name),
            (FilteringMode, first.filtering, ""),
        )
    ]
    rest = {name: getattr(first, name) for name in ("normalized", "border", "hardware")}
    return Control(menus, lambda: Sampler(menus[0].value, menus[1].value, **rest))


def _control(slot: Slot, value: Any, limits: tuple[Any, Any]) -> Control:
    name = plain_name(slot.name)
    if slot.is_sampler:
        return _sampler_control(Sampler() if value is None else value, name)
    widget = _number_widget(slot, value, *limits, name)
    return Control([widget], lambda: widget.value)


class Viewer:
    """Its controls' callbacks keep it alive. The first drawing raises whatever a call would."""

    def __init__(self, kernel: Kernel, arguments: list[Any], style: Style) -> None:
        *given, self.out, self.shape, param_map = arguments
        self.kernel, self.style = kernel, style
        self.inputs = list(map(as_image, kernel._slots, kernel._chosen(given, param_map)))
        ranges = _native.describe_ranges(kernel._executable)
        self.controls = {
            position: _control(kernel._slots[position], value, ranges[position])
            for position, value in enumerate(self.inputs)
            if kernel._slots[position].axes is None
        }
        self.pictures = [widgets.Image(format="png") for _ in kernel._models]
        self.status = widgets.Label()
        for position, control in self.controls.items():
            if self.inputs[position] is None:
                self.inputs[position] = control.value()
            for part in control.parts:
                part.observe(self.redraw, "value")
        self.run()
        depth = self.depth()
        self.slider = widgets.IntSlider(depth // 2, 0, depth - 1, description="slice")
        self.slider.observe(self.draw, "value")
        self.draw()
        rows = [
            control.parts[0] if len(control.parts) == 1 else widgets.HBox(control.parts)
            for control in self.controls.values()
        ]
        rows += [self.slider] * (depth > 1) + self.pictures
        if style.colours is not None:
            rows.append(widgets.HTML(legend_html(style.colours)))
        self.widget = widgets.VBox([*rows, self.status])

    def run(self) -> None:
        """Runs the Kernel on the inputs as they are."""
        start = time.perf_counter()
        results = self.kernel._call_on(self.inputs, self.out, self.shape)
        self.seconds = time.perf_counter() - start
        buffers = result_buffers(self.kernel, self.inputs, results)
        self.views = [buffer._readable() for buffer in buffers]

    def depth(self) -> int:
        """How many slices the deepest result has."""
        return max(len(as_stack(view, self.style)) if view.size else 1 for view in self.views)

    def draw(self, _change: object = None) -> None:
        """Shows the chosen slice of the latest results."""
        notes = [duration_text(self.seconds)]
        for widget, view in zip(self.pictures, self.views, strict=True):
            picture = picture_of(view, self.style, self.slider.value)
            widget.value, widget.width = still_png(picture.slices[0]), picture.width_on_page()
            notes += picture.notes
        self.status.value = "; ".join(notes)

    def redraw(self, _change: object) -> None:
        """A callback's traceback would reach no cell, so a refusal is shown under the picture."""
        try:
            for position, control in self.controls.items():
                self.inputs[position] = control.value()
            self.run()
            self.slider.max = self.depth() - 1
            self.draw()
        except (HalideError, ValueError) as error:
            self.status.value = str(error)
