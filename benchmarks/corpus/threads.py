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


def tasks_by_func(schedule):
    """For each stored Func in order: the tasks of its stages, of which an update does most work."""
    lines = schedule.split("\n\n")[-1].splitlines()
    tasks = []
    for line in lines:
        count = int(found[1]) if (found := re.search(r"(\d+) tasks$", line)) else 1
        if ".update(" in line:
            tasks[-1].append(count)
        elif ".compute_" in line:
            tasks.append([count])
    return [max(counts[1:] or counts) for counts in tasks]


def critical_path(job, threads):
    """Seconds: on one thread, and along the critical path."""
    kernel, values = job.kernel(), list(job.draft.inputs.values())
    hl.set_num_threads(threads)
    schedule = kernel.source("schedule", *values, out=job.out)
    hl.set_num_threads(1)
    profile = kernel.profile(*values, out=job.out)
    tasks = dict(zip(profile, tasks_by_func(schedule), strict=True))

    def share(name):
        host = re.match(r"at ([^.]+)", profile[name].computed)
        return share(host[1]) if host else math.ceil(tasks[name] / threads) / tasks[name]

    times = {name: entry.seconds for name, entry in profile.items()}
    return sum(times.values()), sum(seconds * share(name) for name, seconds in times.items())


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.corpus.threads", description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="seed")
    parser.add_argument("--count", type=int, default=100)
    options = results.parse(parser)
    busy = {16: {}, 64: {}}
    for seed in range(options.first, options.first + options.count):
        job = jobs.draw(seed)
        work, _ = critical_path(job, 2)
        if work < SHORTEST:
            continue
        for threads, shares in busy.items():
            shares[seed] = work / threads / critical_path(job, threads)[1]
        print(
            seed, *(f"{shares[seed]:4.0%}" for shares in busy.values()), job.description, flush=True
        )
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
