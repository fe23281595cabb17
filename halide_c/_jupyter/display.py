"""How Buffers, Funcs, Pipelines, Kernels and Profiles look in Jupyter.

It is plain HTML, whose one script is a constant, and every name goes through `escape`. Colours
are the page's own text colour, or translucent, so that they suit light and dark themes alike.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from .. import _native
from .._base.arrays import Array, as_array, dtype_of
from .._base.bfloat import widened
from .._base.target_enums import TargetFeature
from .._data.buffer import Buffer
from .._run.graph import labels_of, name_shortener, nodes_of, where_computed
from .._run.kernel import Kernel, SourceKind
from .._run.running import Slot
from .graph_drawing import ACCENT, Box, draw_graph
from .picture import picture_of, slice_dimension
from .png import still_png
from .shading import Style

if TYPE_CHECKING:
    from .._lang.func import Func
    from .._run.profile import Profile

# A notebook keeps its outputs, folded or not. These hold a Kernel's under 50 KB.
_LONGEST_LISTING = 7000  # In bytes.
_MOST_ARGUMENTS, _LONGEST_NAME = 32, 48
_LINE = 88  # In characters.
_MOST_BOXES = 200  # A graph with more is unreadable, so it is not drawn.
_LONGEST_EXPRESSION = 2000  # In bytes.
_LEGEND_STOPS = 32

# A notebook that is not trusted drops this, and shows the middle slice.
_SHOW_SLICE = (
    "this.nextSibling.textContent=this.value;"
    "this.parentNode.previousSibling.childNodes.forEach((slice,i)=>"
    "slice.style.display=i==(this.value-this.min)/this.step?'':'none')"
)


def caption(text: str) -> str:
    """A line of small, faded text."""
    return f'<div style="font-size:90%;opacity:.75;margin:.3em 0">{escape(text)}</div>'


def image_source(png: bytes) -> str:
    """What an <img> takes as its `src`."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _code(text: str, whole: str = "") -> str:
    """`whole` is what to run to see the lines that do not fit."""
    html = escape(text.rstrip(), quote=False).encode()
    if len(html) > _LONGEST_LISTING:
        end = html.rfind(b"\n", 0, _LONGEST_LISTING) + 1
        more = f"... and {len(html[end:].splitlines()):,} more lines{whole and ': '}{whole}"
        html = html[:end] + escape(more).encode()
    style = "margin:.3em 0;padding:.5em;max-height:30em;overflow:auto;background:#8881"
    return f'<pre style="{style}">{html.decode()}</pre>'


def _table(rows: Sequence[Iterable[str]], text_columns: int) -> str:
    """Cells are HTML, and the first row is the heading. Numbers follow the columns of text."""

    def line(tag: str, row: Iterable[str]) -> str:
        return "".join(
            f'<{tag} style="text-align:{"left" if i < text_columns else "right"}">{cell}</{tag}>'
            for i, cell in enumerate(row)
        )

    body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows[1:])
    head = f"<thead><tr>{line('th', rows[0])}</tr></thead>"
    return f'<table style="margin:.3em 0;white-space:nowrap">{head}<tbody>{body}</tbody></table>'


def legend_html(colours: Array | None) -> str:
    """A strip of a colormap's colours, least first."""
    if colours is None:
        return ""
    rows = colours[np.arange(_LEGEND_STOPS) * len(colours) // _LEGEND_STOPS]
    stops = ",".join("#" + np.broadcast_to(row, 3).tobytes().hex() for row in rows)
    paint = f"background:linear-gradient(to right,{stops})"
    return f'<div style="width:256px;height:8px;margin:.3em 0;{paint}"></div>'


def _slider(places: range, first: int, width: int) -> str:
    """It follows the element that holds the slices. `first` is the coordinate of the first."""
    middle = first + places[len(places) // 2]
    return (
        f'<div><input type="range" aria-label="Slice" min="{first}" max="{first + places[-1]}" '
        f'step="{places.step}" value="{middle}" oninput="{_SHOW_SLICE}" '
        f'style="width:{width}px;max-width:80%;vertical-align:middle"><span>{middle}</span></div>'
    )


def buffer_html(buffer: Buffer, title: str = "", style: Style | None = None) -> str:
    """A picture, above its name, type and extents. A volume has a slider."""
    view, style = buffer._readable(), style or Style()
    extents = " \N{MULTIPLICATION SIGN} ".join(map(str, view.shape)) or "scalar"
    origin = f" from {list(buffer._mins)}" if any(buffer._mins) else ""
    words = f"{title}{': ' if title else ''}{buffer.type()}, {extents}{origin}"
    if view.size <= 1:
        return caption(f"{words}, holding {widened(view).item()}" if view.size else words)
    picture = picture_of(view, style)
    width, count = picture.width_on_page(), len(picture.places)
    css = "max-width:100%;"
    css += "image-rendering:pixelated;" if width > picture.slices.shape[2] else ""
    css += "height:24px;" if view.ndim == 1 else ""
    images = "".join(
        f'<img src="{image_source(still_png(pixels))}" alt="{escape(words)}" width="{width}" '
        f'style="{css}{"" if i == count // 2 else "display:none"}">'
        for i, pixels in enumerate(picture.slices)
    )
    html = f"<div>{images}</div>"
    if count > 1:
        html += _slider(picture.places, buffer._mins[slice_dimension(view, style)], width)
    return html + legend_html(style.colours) + caption("; ".join([words, *picture.notes]))


def result_buffers(kernel: Kernel, inputs: Sequence[Any], results: Any) -> list[Buffer]:
    """What a call returned, with the layouts that it has."""
    arrays = results if isinstance(results, tuple) else (results,)
    layouts = kernel._result_axes(inputs)
    return [Buffer(as_array(a), layout=axes) for a, axes in zip(arrays, layouts, strict=True)]


def _tuple_text(terms: Sequence[Any]) -> str:
    return ", ".join(_native.expr_text(term, _LONGEST_EXPRESSION) for term in terms)


def func_html(func: Func) -> str:
    """Its definitions, as they might be written."""
    name, lines = func.name(), []
    for index, stage in enumerate([func, *map(func.update, range(func.num_update_definitions()))]):
        args, values = _native.stage_args(stage), _native.stage_values(stage)
        ranges = ", ".join(
            f"{_native.loop_name(rvar)} from {_tuple_text([rvar.min()])} "
            f"for {_tuple_text([rvar.extent()])}"
            for rvar in (func.rvars(index - 1) if index else ())
        )
        comment = f"  # {ranges}" if ranges else ""
        lines.append(f"{name}[{_tuple_text(args) or '()'}] = {_tuple_text(values)}{comment}")
    text = "\n".join(lines)
    short = name_shortener([name, *re.findall(r"\w+(?:\$\d+)?(?=\[)", text)])
    types = ", ".join(map(str, func.types()))
    words = f"Func {name}: {types}, defined at {_native.func_place(func)}"
    return _code(short(text)) + caption(short(words))


def _type_text(slot: Slot) -> str:
    if slot.axes is None:
        return "Sampler" if slot.is_sampler else str(slot.type)
    layout = ', "hwc"' if slot.axes == _native.layout_axes("hwc", -1) else ""
    return f"{slot.type}, {slot.rank}-D{layout}"


def graph_html(executable: _native.Executable) -> str | None:
    """Its images and Funcs, with an arrow to each from what it reads."""
    nodes, slots = nodes_of(executable), executable.slots
    images = sorted(set().union(*(node.images for node in nodes)))
    if len(nodes) + len(images) > _MOST_BOXES:
        return None
    labels, short = labels_of(nodes, slots), name_shortener(slots[i].name for i in images)
    boxes = [Box(short(slots[i].name), _type_text(slots[i]), slots[i].place, []) for i in images]
    for position, node in enumerate(nodes):
        sources = [*map(images.index, node.images)]
        sources += [len(images) + other for other in node.funcs if other != position]
        detail = where_computed(node, nodes, labels)
        boxes.append(Box(labels[position], detail, node.place, sources, not node.is_inline))
    return draw_graph(boxes)


def _range_text(least: float | None, greatest: float | None, slot: Slot) -> str:
    words = (("from", least), ("to", greatest))
    return " ".join(f"{word} {_number(slot, limit)}" for word, limit in words if limit is not None)


def _number(slot: Slot, value: Any) -> str:
    """With no more digits than its type needs."""
    if not isinstance(value, float):
        return str(value)
    return str(np.float32(value) if slot.type.is_bfloat() else dtype_of(slot.type).type(value))


def signature_of(kernel: Kernel) -> Signature | None:
    """None if its parameters' names could not be a Python function's."""
    settings = kernel._settings
    kind = Parameter.POSITIONAL_OR_KEYWORD if settings.positions else Parameter.KEYWORD_ONLY
    short = name_shortener(slot.name for slot in kernel._slots)
    try:
        parameters = []
        for position in kernel._argument_order():
            slot, default = kernel._slots[position], settings.defaults[position]
            default = Parameter.empty if default is None else default
            parameters.append(Parameter(short(slot.name), kind, default=default))
        for name in ("shape", "out", "param_map"):
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None))
        return Signature(parameters)
    except ValueError:
        return None


def _directives(schedule: str) -> str:
    """Without the declarations before them, and with long chains broken between calls."""
    lines: list[str] = []
    for chain in schedule.strip().split("\n\n")[-1].splitlines():
        for position, call in enumerate(re.split(r"(?<=\))(?=\.)", chain)):
            if position and len(lines[-1] + call) <= _LINE:
                lines[-1] += call
            else:
                lines.append(f"    {call}" if position else call)
    return "\n".join(lines) or "# No schedule."


def _listing(kernel: Kernel, kind: str) -> str:
    """Some depend on arguments that only a call can give, and then this says so."""
    try:
        text = kernel._executable.source(kind, None)
    except _native.HalideError as error:
        return f"Call the Kernel first. {error}"
    if kind != "loop nest":
        return text
    return name_shortener(re.findall(r"produce (.*):", text))(text)


def _way_to_see(kind: str) -> str:
    return f'print(kernel.source("{kind}"))' if kind in get_args(SourceKind) else ""


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def kernel_html(kernel: Kernel) -> str:
    """Its arguments and its schedule, and folded beneath them what it was compiled to."""
    slots, defaults = kernel._slots, kernel._settings.defaults
    ranges = _native.describe_ranges(kernel._executable)
    short = name_shortener(slot.name for slot in slots)
    rows = [["Argument", "Type", "Default", "Range"]]
    for position in kernel._argument_order():
        slot, default = slots[position], defaults[position]
        value = "" if default is None else _number(slot, default)
        rows.append([slot.name, _type_text(slot), value, _range_text(*ranges[position], slot)])
    rows += [
        [f"\N{RIGHTWARDS ARROW} {s.name}", _type_text(s), "", ""] for s in slots[len(defaults) :]
    ]
    kinds = {"Loop nest": "loop nest", "Lowered code": "stmt"}
    target = kernel._settings.resolved_target()
    if target.has_feature(TargetFeature.CUDA):
        kinds |= {"PTX": "ptx"}
    else:
        kinds |= {"OpenCL": "opencl"} if target.has_gpu_feature() else {"Assembly": "asm"}
    folded = (
        f'<details><summary style="cursor:pointer">{title}</summary>'
        f"{_code(_listing(kernel, kind), _way_to_see(kind))}</details>"
        for title, kind in kinds.items()
    )
    if len(rows) > _MOST_ARGUMENTS:
        rows[_MOST_ARGUMENTS - 1 : -1] = [
            [f"... and {len(rows) - _MOST_ARGUMENTS} more", *[""] * 3]
        ]
    cells = [[escape(_cut(short(cell), _LONGEST_NAME)) for cell in row] for row in rows]
    title = caption(_cut(short(repr(kernel)[len("<halide_c.") : -1]), 2 * _LINE))
    schedule = _code(_directives(_listing(kernel, "schedule")), _way_to_see("schedule"))
    return title + _table(cells, len(rows[0])) + schedule + "".join(folded)


def profile_html(profile: Profile) -> str:
    """Its table, with a bar for each Func's share of the time."""
    heading, *rows = (list(map(escape, row)) for row in profile._cells())
    for cells, row in zip(rows, profile.values(), strict=True):
        bar = f"width:{row.seconds / profile.seconds:.1%};height:1em;background:{ACCENT}"
        cells.append(f'<div style="width:14em;background:#8882"><div style="{bar}"></div></div>')
    return _table([[*heading, ""], *rows], 2) + caption(profile._summary())
