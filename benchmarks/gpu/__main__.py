"""Times the pipelines on a GPU, with resident data, beside other libraries.

Every output is checked against the host's, which is checked against NumPy at a small size. Each
pipeline has a process of its own, so that they compile side by side; then they time one by one.
"""

import argparse
import json
import math
import multiprocessing
import statistics
from pathlib import Path

from benchmarks import pipelines
from benchmarks.gpu import bandwidth
from benchmarks.gpu.timing import best_peer, work

APPLICATIONS = [  # Those that are written for the other libraries too.
    "blur",
    "unsharp",
    "harris",
    "histogram",
    "bilateral_grid",
    "local_laplacian",
    "stencil_chain",
]
LIBRARIES = ["fast", "automatic", "opencl", "torch", "cupy", "copy", "halide"]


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
    return parser.parse_args()


def report(results):
    ratios = []
    for name, times in results.items():
        ours, peer = times["exact"], best_peer(times)
        verdicts = [f"{times[who] / ours:.2f}x {who}" for who in (peer, "halide") if who in times]
        verdicts += [f"{times['copy'] / ours:.0%} of a copy's speed"] if "copy" in times else []
        print(f"{name}: {'; '.join(verdicts)}")
        print(
            "   ", ", ".join(f"{who} {seconds * 1e3:.3f}" for who, seconds in times.items()), "ms"
        )
        ratios += [times[peer] / ours] if peer and name in APPLICATIONS else []
    automatic = {
        name: min(times["exact"], times.get("fast", math.inf)) / times["automatic"]
        for name, times in results.items()
        if "automatic" in times
    }
    if automatic:
        print(
            "Automatic schedules against these:",
            *(f"{name} {ratio:.2f}x," for name, ratio in automatic.items()),
            f"geometric mean {statistics.geometric_mean(automatic.values()):.2f}x.",
        )
    if ratios:
        print(
            f"Against the best peer: {statistics.geometric_mean(ratios):.2f}x, "
            f"and at least {min(ratios):.2f}x."
        )


def main():
    import halide_c as hl

    options, context = parse_arguments(), multiprocessing.get_context("spawn")
    print(hl.current_device(options.target), flush=True)
    shared = context.Barrier(len(options.names)), context.Lock(), context.SimpleQueue()
    workers = [
        context.Process(target=work, args=(name, options, *shared)) for name in options.names
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    found = dict(shared[2].get() for worker in workers if worker.exitcode == 0)
    results = {name: found[name] for name in options.names if name in found}
    report(results)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return len(results) != len(workers)


if __name__ == "__main__":
    raise SystemExit(main())
