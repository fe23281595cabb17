"""Times the pipelines on a GPU, with resident data, beside other libraries.

Every output is checked against the host's, which is checked against NumPy at a small size. Each
pipeline has a process of its own, so that they compile side by side; then they time one by one.
"""

import argparse
import json
import multiprocessing
from pathlib import Path

from benchmarks import pipelines, report, results
from benchmarks.gpu import bandwidth
from benchmarks.gpu.timing import describe_times, work

LIBRARIES = ["fast", "automatic", "opencl", "torch", "cupy", "copy", "halide"]
# The entrants whose best time stands for each of these, by how their names begin.
GROUPS = {"torch": "torch", "cupy": "cupy", "peer": ("torch", "cupy")}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=[*bandwidth.BENCHMARKS, *pipelines.NAMES])
    add(
        "--with", dest="libraries", default="fast,torch,cupy,copy", help=f"of {','.join(LIBRARIES)}"
    )
    add("--target", default="host-opencl", help="or host-cuda")
    add("--size", type=lambda text: tuple(map(int, text.split("x"))), help="as in 1920x1080")
    add("--try", dest="trials", nargs="*", default=[], help="as in harris:rows=2/4,down=4/8")
    add("--json", type=Path, help="where to save every time")
    return results.parse(parser)


def with_groups(times):
    members = {
        group: [t for who, t in times.items() if who.startswith(start)]
        for group, start in GROUPS.items()
    }
    return times | {group: min(each) for group, each in members.items() if each}


def tables(times):
    """One for each comparison, over the pipelines that have its other side."""

    def table(title, rival, amounts, speeds):
        rows = {name: with_groups(row) for name, row in times.items()}
        rows = {name: row for name, row in rows.items() if rival in row}
        columns = [
            report.amounts(f"{h} ms", rows, who, 1e3, "{:.3f}") for who, h in amounts.items()
        ]
        columns += [report.Column(h, report.ratios(rows, *pair)) for h, pair in speeds.items()]
        return [report.table(title, "Pipeline", columns)] if rows else []

    return [
        *table(
            "Hand schedules, beside other libraries",
            "peer",
            {"exact": "Our", "torch": "`torch.compile`", "cupy": "CuPy"},
            {"Against the better peer": ("peer", "exact"), "Against a copy": ("copy", "exact")},
        ),
        *table(
            "From ndarrays to an ndarray, with the transfers",
            "peer's round trip",
            {"round trip": "Our", "peer's round trip": "The better peer's"},
            {},
        ),
        *table(
            "Automatic schedules",
            "automatic",
            {"exact": "Hand", "automatic": "Automatic"},
            {
                "Automatic / hand": ("exact", "automatic"),
                "Automatic / the better peer": ("peer", "automatic"),
            },
        ),
        *table(
            "The same schedules under Halide's OpenCL",
            "halide",
            {"exact": "Our", "halide": "Halide's"},
            {"Against Halide": ("halide", "exact")},
        ),
    ]


def main():
    import halide_c as hl

    options, context = parse_arguments(), multiprocessing.get_context("spawn")
    device = hl.current_device(options.target)
    print(device, flush=True)
    shared = context.Barrier(len(options.names)), context.Lock(), context.SimpleQueue()
    workers = [
        context.Process(target=work, args=(name, options, *shared)) for name in options.names
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    found = dict(shared[2].get() for worker in workers if worker.exitcode == 0)
    times = {name: found[name] for name in options.names if name in found}
    print(*(describe_times(name, row) for name, row in times.items()), "", sep="\n")
    if options.json:
        options.json.write_text(json.dumps(times, indent=1))
    failures = [f"`{name}` failed." for name in options.names if name not in found]
    libraries = options.libraries.split(",")
    section = "gpu.halide" if "halide" in libraries else "gpu"
    peers = [name for name in ("torch", "cupy", "halide") if name in libraries]
    results.publish(options, section, [*tables(times), *failures], peers, device)
    return bool(failures)


if __name__ == "__main__":
    raise SystemExit(main())
