"""Automatic schedules of generated pipelines, against the plain schedule and a long search.

The cost model was fitted on seeds below 9,200. Report only on seeds that it has not seen. The
search is `Kernel.tune`, so it finds only schedules that the planner can write.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import halide_c as hl
from benchmarks import machine, report, results
from benchmarks.corpus import jobs


def measure(seed, search, seconds):
    """The job's description; and seconds to schedule, to compile, and to run by contender."""
    job, plain = jobs.draw(seed), jobs.draw(seed)
    jobs.schedule_plainly(plain)
    values = list(job.draft.inputs.values())
    kernels = {"plain": plain.kernel(autoschedule=False), "automatic": job.kernel()}
    try:
        expected = job.run(kernels["plain"]).copy()
    except hl.BoundsError:  # It stores a Func that is read at unbounded coordinates.
        del kernels["plain"]
        expected = job.run(job.kernel(autoschedule=False)).copy()

    automatic = kernels["automatic"]
    times = {
        "schedule": machine.elapsed(lambda: automatic.source("schedule", *values, out=job.out))
    }
    first = machine.elapsed(lambda: job.run(automatic))
    if search:
        kernels["searched"] = automatic.tune(*values, out=job.out, seconds=search, progress=False)
    for who, kernel in kernels.items():
        job.out[...] = 77
        np.testing.assert_array_equal(job.run(kernel), expected, f"{seed}: {who}")
    calls = {who: functools.partial(job.run, kernel) for who, kernel in kernels.items()}
    times |= machine.take_turns(calls, seconds)
    if search:
        times["best"] = min(times[who] for who in kernels)
    return job.description, times | {"compile": first - times["automatic"]}


def summarize(rows):
    speeds = {
        "The plain schedule": report.ratios(rows, "plain", "automatic").values(),
        "The best that was found": report.ratios(rows, "best", "automatic").values(),
    }
    summaries = {
        "Geometric mean": (statistics.geometric_mean, "{:.2f}x"),
        "Least": (min, "{:.2f}x"),
        "Under 0.8x": (lambda ratios: sum(ratio < 0.8 for ratio in ratios), "{}"),
        "Under 0.5x": (lambda ratios: sum(ratio < 0.5 for ratio in ratios), "{}"),
    }
    columns = [
        report.Column(heading, {r: summary(s) for r, s in speeds.items() if s}, form, False)
        for heading, (summary, form) in summaries.items()
    ]
    shares = report.ratios(rows, "schedule", "compile").values()
    return [
        report.table(f"The speed of {len(rows)} automatic schedules", "Against", columns),
        f"Scheduling takes {statistics.median(shares):.2f}x as long as compiling at the median, "
        f"and {max(shares):.2f}x at most. The longest compile takes "
        f"{max(row['compile'] for row in rows.values()):.2f} s.",
    ]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.corpus", description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=1000, help="seed")
    add("--count", type=int, default=200)
    add("--search", type=float, default=10, help="seconds of tuning for each, or 0 for none")
    add("--seconds", type=float, default=0.1, help="of timing for each contender")
    options = results.parse(parser)
    os.environ["HALIDE_C_CACHE"] = "off"
    warnings.filterwarnings("error", "Tuning passed over")  # A schedule gave another result.

    rows = {}
    print("seed   auto ms  / plain   / best  plan ms  compile ms")
    for seed in range(options.first, options.first + options.count):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            text, row = pool.submit(measure, seed, options.search, options.seconds).result()
        rows[seed], own = row, row["automatic"]
        rivals = ("plain", "best")
        speeds = " ".join(f"{row[r] / own:7.2f}x" if r in row else " " * 8 for r in rivals)
        print(
            f"{seed:4} {own * 1e3:9.3f} {speeds}"
            f" {row['schedule'] * 1e3:8.1f} {row['compile'] * 1e3:11.0f}  {text}",
            flush=True,
        )
    results.publish(options, "corpus", summarize(rows))


if __name__ == "__main__":
    main()
