"""One pipeline's process: checks each entrant's output, and then times them in turn."""

import contextlib
import math
import statistics

import numpy as np

from benchmarks import pipelines, report
from benchmarks.contenders import CONTENDERS
from benchmarks.gpu import bandwidth
from benchmarks.gpu.entrants import makers
from benchmarks.machine import seconds_each

ROUNDS, BATCH_SECONDS = 9, 0.005


def expected_output(benchmark, inputs, output):
    function = CONTENDERS["exact"].compile(benchmark.define)
    small_inputs, small_output = benchmark.make_arrays(*benchmark.small_size)
    function(*small_inputs, small_output)
    benchmark.check(small_output, benchmark.expected(*small_inputs), "the host")
    expected = np.empty_like(output)
    function(*inputs, expected)
    return expected


def prepare(name, options):
    """The entrants that are right. Ours must be, and exactly; another's failure is reported."""
    benchmark = bandwidth.BENCHMARKS.get(name) or pipelines.load(name)
    inputs, output = benchmark.make_arrays(*options.size or benchmark.gpu_size)
    expected = expected_output(benchmark, inputs, output)
    trials = [t.split(":")[1].split(",") for t in options.trials if t.startswith(f"{name}:")]
    entrants = {}
    for who, make in makers(
        name, benchmark, inputs, output, options.target, options.libraries.split(","), trials
    ).items():
        try:
            entrant = make()
            if who == "exact" and not benchmark.is_reordered:
                assert np.array_equal(entrant.result(), expected), f"{who} differs from the host"
            elif entrant.result:
                benchmark.check(entrant.result(), expected, who)
            entrants[who] = entrant
        except Exception as error:
            if who == "exact":
                raise
            print(
                f"{name}: {who} is left out: {type(error).__name__}: {str(error)[:300]}", flush=True
            )
    return entrants


def measure(entrants):
    """Median seconds for a run, from batches in turn; and the least for a round trip."""
    counts = {
        who: math.ceil(BATCH_SECONDS / seconds_each(*e[:2], 2)) for who, e in entrants.items()
    }
    samples = {who: [] for who in entrants}
    for _ in range(ROUNDS):
        for who, entrant in entrants.items():
            entrant.launch()  # Changing from one library's context to another's takes a while.
            samples[who].append(seconds_each(entrant.launch, entrant.wait, counts[who]))
    times = {who: statistics.median(each) for who, each in samples.items()}
    for who in ("exact", best_peer(times)):
        if who and entrants[who].round_trip:
            trips = [
                seconds_each(entrants[who].round_trip, entrants[who].wait, 1) for _ in range(3)
            ]
            times["round trip" if who == "exact" else "peer's round trip"] = min(trips)
    return times


def best_peer(times):
    return min(
        (who for who in times if who.startswith(("torch", "cupy"))), key=times.get, default=None
    )


def table_beside(peer, title, rows):
    """For rows that hold our time, one peer's and a copy's."""
    columns = [
        report.amounts("µs", rows, "exact", 1e6),
        report.Column(f"Against {peer}", report.ratios(rows, peer, "exact")),
        report.Column("Of a copy's speed", report.ratios(rows, "copy", "exact"), "{:.0%}", False),
    ]
    return report.table(title, "Call", columns)


def describe_times(name, times):
    return f"{name}: {', '.join(f'{who} {t * 1e3:.4f}' for who, t in times.items())} ms"


def work(name, options, together, turn, results):
    """No process starts or exits while another is timing, since either disturbs the device."""
    with contextlib.ExitStack() as stack:
        stack.callback(together.wait)
        try:
            entrants = prepare(name, options)
        finally:
            together.wait()
        with turn:
            results.put((name, measure(entrants)))
