"""The README's figures and its chart, which are read from the tables of the results page.

The chart is plain SVG, so that a machine with no plotting library can draw it.
"""

import math
import re
from html import escape
from typing import NamedTuple

# For each subject: its section of the page, and the rival in each of its columns of speeds.
SUBJECTS = {
    "NumPy functions": (
        "numpy_functions",
        {"Against NumPy": "NumPy", "Against the better peer": "the better of Numba and JAX"},
    ),
    "Filters": ("ndimage", {"Against SciPy": "SciPy", "Against OpenCV": "OpenCV"}),
    "Funcs with no schedule": ("real_jobs", {"Our speed": "OpenCV, Numba or JAX"}),
    "Funcs with the same schedule": ("run", {"Exact / `StrictFloat`": "Halide"}),
    "Compiling them": ("compile", {"Our speed": "Halide"}),
    "GPU pipelines, scheduled by hand": (
        "gpu",
        {"Against the better peer": "the better of torch.compile and CuPy"},
    ),
    "GPU filters": ("gpu.filters", {"Against CuPy": "CuPy"}),
    "GPU reductions, scans and others": ("gpu.operations", {"Against PyTorch": "PyTorch"}),
}
WIDTH, ROW, MARGIN = 940, 22, 14
AXIS_LEFT, AXIS_RIGHT = 570, 870
TICKS = [0.1, 1, 10, 100, 1000]


class Headline(NamedTuple):
    subject: str
    rival: str
    speeds: list[float]
    mean: float


def speeds_under(heading, text):
    """A column's values and then their mean, from the last table in `text` that has the column."""
    for block in reversed(re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)):
        headings, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()
        )
        if heading in headings and "Geometric mean" in rows[-1][0]:
            cells = (row[headings.index(heading)] for row in rows)
            return [float(cell.removesuffix("x")) for cell in cells if cell]
    return []


def read(section):
    """Those that have been measured. `section` gives the text of the one that has a name."""
    return [
        Headline(subject, rival, speeds[:-1], speeds[-1])
        for subject, (name, rivals) in SUBJECTS.items()
        for heading, rival in rivals.items()
        if (speeds := speeds_under(heading, section(name)))
    ]


def times(speed):
    return f"{speed:.{0 if speed >= 10 else 1 if speed >= 1.1 else 2}f}x"


def table(headlines):
    lines = ["| Work | Speed, as a geometric mean |", "| --- | --- |"]
    for subject in dict.fromkeys(each.subject for each in headlines):
        means = (f"{times(h.mean)} {h.rival}" for h in headlines if h.subject == subject)
        lines.append(f"| {subject} | {'; '.join(means)} |")
    return "\n".join(lines)


def place(speed):
    """On a logarithmic axis, at whose ends anything further stops."""
    share = math.log(max(speed, TICKS[0]) / TICKS[0], TICKS[-1] / TICKS[0])
    return round(AXIS_LEFT + min(share, 1) * (AXIS_RIGHT - AXIS_LEFT))


def label(x, y, text, anchor="start"):
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(text)}</text>'


def chart(headlines):
    """A bar from 1x to each mean, and a dot for each job."""
    bottom = MARGIN + ROW * len(headlines)
    height = bottom + 2 * ROW
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>']
    for tick in TICKS:
        colour = "#222" if tick == 1 else "#ddd"
        shapes.append(f'<path d="M{place(tick)} {MARGIN}V{bottom}" stroke="{colour}"/>')
        shapes.append(label(place(tick), bottom + ROW // 2, f"{tick}x", "middle"))
    for row, (subject, rival, speeds, mean) in enumerate(headlines):
        y, colour = MARGIN + ROW * row + ROW // 2, "#8ec1ea" if mean >= 1 else "#f2b279"
        bar = f'<path d="M{place(1)} {y}H{place(mean)}" stroke="{colour}" stroke-width="14"/>'
        dots = "".join(f'<circle cx="{place(speed)}" cy="{y}" r="2"/>' for speed in speeds)
        shapes += [label(MARGIN, y, f"{subject}, against {rival}"), bar]
        shapes += [f'<g opacity="0.5">{dots}</g>', label(WIDTH - MARGIN, y, times(mean), "end")]
    legend = "halide_c's speed: a dot for each job, a bar to their mean"
    shapes.append(label((AXIS_LEFT + AXIS_RIGHT) // 2, bottom + ROW * 3 // 2, legend, "middle"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])
