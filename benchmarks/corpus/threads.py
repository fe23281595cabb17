"""How busy the schedules for many threads would keep them, measured on one.

Each job is scheduled for that many threads and profiled on one. A stage at the root, with all that
is computed inside it, then lasts as many of its tasks as the busiest thread gets. Those times add
up to the critical path. It leaves out memory's bandwidth and the cost of waking threads.
"""

import argparse
import math
import re
import statistics

import halide_c as hl
from benchmarks import report, results
from benchmarks.corpus import jobs

SHORTEST = 0.004  # Seconds on one thread. A shorter job has too little work for 64.


def tasks_by_root(schedule):
    """For each root Func in order: the tasks of its stages, of which an update does most work."""
    funcs = []
    for line in schedule.split("\n\n")[-1].splitlines():
        count = int(found[1]) if (found := re.search(r"(\d+) tasks$", line)) else 1
        if ".compute_" in line:
            funcs.append((".compute_root" in line, [count]))
        elif ".update(" in line and funcs:
            funcs[-1][1].append(count)
    return [max(counts[1:] or counts) for is_root, counts in funcs if is_root]


def critical_path(seed, threads):
    """Seconds: on one thread, and along the critical path."""
    job = jobs.draw(seed)
    values, inputs = list(job.draft.inputs.values()), {p.name(): p for p in job.draft.inputs}
    hl.set_num_threads(threads)
    schedule = job.kernel().source("schedule", *values, out=job.out)
    # The schedule is pasted in, since a Kernel would plan again for one thread.
    exec(schedule, {"hl": hl, "pipeline": hl.Pipeline(job.output), **inputs})
    hl.set_num_threads(1)
    profile = job.kernel(autoschedule=False).profile(*values, out=job.out)
    names = list(profile)
    roots = [name for name in names if profile[name].computed in ("root", "output")]
    tasks = dict(zip(roots, tasks_by_root(schedule), strict=True))

    def share(name):
        if name in tasks:
            return math.ceil(tasks[name] / threads) / tasks[name]
        # One that is computed at each use counts with the next, since producers come first.
        host = re.match(r"at ([^.]+)\.", profile[name].computed)
        return share(host[1] if host else names[names.index(name) + 1])

    times = {name: entry.seconds for name, entry in profile.items()}
    return sum(times.values()), sum(seconds * share(name) for name, seconds in times.items())


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.corpus.threads", description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="seed")
    parser.add_argument("--count", type=int, default=100)
    options = results.parse(parser)
    busy = {16: {}, 64: {}}
    for seed in range(options.first, options.first + options.count):
        work, _ = critical_path(seed, 2)
        if work < SHORTEST:
            continue
        for threads, shares in busy.items():
            shares[seed] = work / threads / critical_path(seed, threads)[1]
        figures = (f"{shares[seed]:4.0%}" for shares in busy.values())
        print(seed, *figures, jobs.draw(seed).description, flush=True)
    rows = {str(threads): shares.values() for threads, shares in busy.items() if shares}
    summaries = [
        ("Jobs", len, "{}"),
        ("Median", statistics.median, "{:.0%}"),
        ("Least", min, "{:.0%}"),
    ]
    columns = [
        report.Column(heading, {row: summary(shares) for row, shares in rows.items()}, form, False)
        for heading, summary, form in summaries
    ]
    table = report.table("The share of the time that threads are busy", "Threads", columns)
    results.publish(options, "corpus.threads", [table])


if __name__ == "__main__":
    main()
