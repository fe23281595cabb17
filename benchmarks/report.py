"""Turns measurements into Markdown tables."""

import statistics
from typing import NamedTuple

PEERS = ["NumPy", "OpenCV", "SciPy", "Numba", "OpenBLAS"]
SPEEDS = {
    "Control": ("halide", "control"),
    "`fast_math` / Halide": ("halide", "fast"),
    "Exact / `StrictFloat`": ("strict", "exact"),
    "Exact / Halide": ("halide", "exact"),
}


class Column(NamedTuple):
    heading: str
    values: dict[str, float]  # By row. Missing where it was not measured.
    form: str = "{:.2f}x"
    has_mean: bool = True


def amounts(heading, rows, key, scale, form="{:.1f}"):
    values = {name: row[key] * scale for name, row in rows.items() if key in row}
    return Column(heading, values, form, has_mean=False)


def ratios(rows, above, below):
    return {name: r[above] / r[below] for name, r in rows.items() if above in r and below in r}


def table(title, corner, columns):
    columns = [column for column in columns if column.values]
    names = dict.fromkeys(name for column in columns for name in column.values)
    lines = [[corner, *(column.heading for column in columns)]]
    for name in names:
        cells = (c.form.format(c.values[name]) if name in c.values else "" for c in columns)
        lines.append([name, *cells])
    if len(names) > 1 and any(column.has_mean for column in columns):
        means = (
            c.form.format(statistics.geometric_mean(c.values.values())) if c.has_mean else ""
            for c in columns
        )
        lines.append(["**Geometric mean**", *means])
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    text = f"### {title}\n\n"
    for first, *rest in lines:
        text += f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])} |\n"
    return text


def on_threads(count):
    return "one thread" if count == 1 else f"{count} threads"


def run_table(threads, rows):
    headings = {
        "halide": "Halide",
        "fast": "`fast_math`",
        "strict": "`StrictFloat`",
        "exact": "Exact",
    }
    columns = [amounts(f"{text} ms", rows, who, 1e3, "{:.2f}") for who, text in headings.items()]
    columns += [Column(heading, ratios(rows, *pair)) for heading, pair in SPEEDS.items()]
    return table(f"Run time and speed on {on_threads(threads)}", "Pipeline", columns)


def peer_table(threads, rows, subject):
    columns = [Column(peer, ratios(rows, peer, subject), "{:.1f}x", False) for peer in PEERS]
    columns += [
        Column("Of a copy's speed", ratios(rows, "copy", subject), "{:.0%}", False),
        Column("Of peak arithmetic", ratios(rows, "arithmetic", subject), "{:.0%}", False),
    ]
    title = f"Speed of `{subject}` over other libraries, and limits, on {on_threads(threads)}"
    return table(title, "Pipeline", columns)


def compile_table(rows):
    columns = [
        amounts("Halide ms", rows, "halide", 1e3, "{:.0f}"),
        amounts("Our ms", rows, "halide_c", 1e3, "{:.0f}"),
        Column("Our speed", ratios(rows, "halide", "halide_c"), "{:.1f}x"),
    ]
    return table("Cold compile, from definition to first result", "Pipeline", columns)


def new_process_table(rows):
    columns = [
        amounts("Halide ms", rows, "new halide", 1e3, "{:.0f}"),
        amounts("Our ms, no cache", rows, "new halide_c", 1e3, "{:.0f}"),
        amounts("Our ms, warm cache", rows, "warm", 1e3),
        Column("Warm / Halide", ratios(rows, "warm", "new halide"), "{:.1%}"),
        Column("Warm / Halide's compile alone", ratios(rows, "warm", "halide"), "{:.1%}"),
    ]
    return table("A new process's first result, with the compiler's start-up", "Pipeline", columns)


def memory_table(rows):
    totals = {
        name: {module: row["arrays"] + scratch for module, scratch in row.items()}
        for name, row in rows.items()
    }
    columns = [
        amounts("Arrays MB", rows, "arrays", 1e-6),
        amounts("Halide's scratch MB", rows, "halide", 1e-6),
        amounts("Our scratch MB", rows, "halide_c", 1e-6),
        Column("Our total / Halide's", ratios(totals, "halide_c", "halide")),
    ]
    return table("Peak memory of a run", "Pipeline", columns)


def chain_table(results):
    columns = []
    for module, rows in results.items():
        owner = "Halide's" if module == "halide" else "Our"
        columns.append(amounts(f"{owner} ms", rows, "seconds", 1e3, "{:.0f}"))
        columns.append(amounts(f"{owner} MB", rows, "bytes", 1e-6))
    return table("A chain of root stencils, to first result", "Stages", columns)


def layout_table(times):
    rows = {
        name: {"seconds": seconds, "planar": times["Planar"]} for name, seconds in times.items()
    }
    columns = [
        amounts("ms", rows, "seconds", 1e3, "{:.2f}"),
        Column("Speed / planar", ratios(rows, "planar", "seconds"), has_mean=False),
    ]
    return table("Sharpening six megapixels of uint8 RGB", "Layout", columns)


def call_table(times):
    rows = {who: {"seconds": seconds, "np.add": times["np.add"]} for who, seconds in times.items()}
    columns = [
        amounts("ns", rows, "seconds", 1e9, "{:.0f}"),
        Column("Time / `np.add`'s", ratios(rows, "seconds", "np.add"), has_mean=False),
    ]
    return table("Adding two 8x8 arrays into a third", "Call", columns)
