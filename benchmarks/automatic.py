"""Automatic schedules against the hand-written ones, and against Halide's autoschedulers.

All run with fast_math, in turn, on the same memory. Halide's can take minutes, so each one's result
is made once, within a time limit, and kept in build/autoscheduled.
"""

import argparse
import functools
import multiprocessing
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

from benchmarks import machine, pipelines, report, results
from benchmarks.__main__ import CORES, in_new_process
from benchmarks.measurements import run_and_check
from benchmarks.unscheduled import without_schedule

RIVALS = ["Mullapudi2016", "Adams2019"]
KEPT = Path(__file__).parent.parent / "build" / "autoscheduled"


def schedule_with_halide(name, rival, path):
    import halide as hl

    warnings.simplefilter("ignore", RuntimeWarning)  # Of each float that it rounds to float32.
    benchmark, target = pipelines.load(name), hl.get_jit_target_from_environment()
    inputs, output = benchmark.make_arrays(*benchmark.size)
    parameters, result = without_schedule(benchmark.define)(hl, target)
    for each, value in zip([*parameters, result], [*inputs, output], strict=True):
        if isinstance(value, np.ndarray):
            each.set_estimates([(0, extent) for extent in value.shape[::-1]])
        else:
            each.set_estimate(value)
    hl.load_plugin(str(next(Path(hl.install_dir()).glob(f"lib*/*_{rival.lower()}.so"))))
    pipeline = hl.Pipeline(result)
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(rival, {"parallelism": CORES}))
    names = [parameter.name() for parameter in parameters]
    path.write_bytes(pickle.dumps((names, hl.serialize_pipeline(pipeline))))


def kept_schedule(name, rival, limit):
    """The path of the rival's schedule. The file is empty if it failed or ran out of time."""
    path = KEPT / f"{name}-{rival}-{CORES}.pickle"
    if not path.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        job = multiprocessing.get_context("spawn").Process(
            target=schedule_with_halide, args=(name, rival, path)
        )
        job.start()
        job.join(limit)
        job.kill()
        job.join()
        path.touch()
    return path


def halide_function(benchmark, path):
    import halide as hl

    names, saved = pickle.loads(path.read_bytes())
    # Halide does not save an input's constraints, so the inputs are defined anew.
    with warnings.catch_warnings(action="ignore"):
        inputs, _ = without_schedule(benchmark.define)(hl, hl.get_jit_target_from_environment())
    parameters = {name: each.parameter() for name, each in zip(names, inputs, strict=True)}
    return hl.deserialize_pipeline(saved, parameters).compile_to_callable(inputs)


def calling(kernel):
    return lambda *arrays: kernel(*arrays[:-1], out=arrays[-1])


def measure(name, rivals, tuning, seconds):
    """Seconds to run, by contender; and to schedule, and then to compile."""
    import halide_c as hl

    benchmark = pipelines.load(name)
    target = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.FastMath)
    arrays = inputs, output = benchmark.make_arrays(*benchmark.size)
    hand, automatic = (
        hl.jit(*define(hl, target)[::-1], target=target)
        for define in (benchmark.define, without_schedule(benchmark.define))
    )
    expected = hand(*inputs, out=output).copy()
    times = {
        "scheduling": machine.elapsed(lambda: automatic.source("schedule", *inputs, out=output))
    }
    first = machine.elapsed(lambda: automatic(*inputs, out=output))

    functions = {"hand": calling(hand), "automatic": calling(automatic)}
    if tuning:
        functions["tuned"] = calling(automatic.tune(*inputs, out=output, seconds=tuning))
    for who, function in functions.items():
        run_and_check(benchmark, function, arrays, expected, f"{name}: {who}")
    for rival, path in rivals.items():
        try:
            function = halide_function(benchmark, path)
            run_and_check(benchmark, function, arrays, expected, rival)
            functions[rival] = function
        except Exception as error:
            print(f"{name}: {rival} is left out: {error!r:.200}", file=sys.stderr)
    calls = {who: functools.partial(f, *inputs, output) for who, f in functions.items()}
    times |= machine.take_turns(calls, seconds)
    if found := [times[rival] for rival in RIVALS if rival in times]:
        times["rival"] = min(found)
    return times | {"compiling": first - times["automatic"]}


def table(rows):
    headings = {"hand": "Hand", "automatic": "Automatic"} | dict(zip(RIVALS, RIVALS, strict=True))
    columns = [report.amounts(f"{text} ms", rows, who, 1e3) for who, text in headings.items()]
    columns += [
        report.Column("Automatic / hand", report.ratios(rows, "hand", "automatic")),
        report.Column("Tuned / hand", report.ratios(rows, "hand", "tuned")),
        report.Column("Automatic / Halide's better", report.ratios(rows, "rival", "automatic")),
        report.amounts("To schedule ms", rows, "scheduling", 1e3),
        report.amounts("To compile ms", rows, "compiling", 1e3, "{:.0f}"),
    ]
    return report.table(f"Automatic schedules on {report.on_threads(CORES)}", "Pipeline", columns)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.automatic", description=__doc__)
    add = parser.add_argument
    add("-p", "--pipelines", nargs="+", choices=pipelines.NAMES, default=pipelines.NAMES)
    add("-r", "--rivals", nargs="*", choices=RIVALS, default=RIVALS)
    add("--limit", type=float, default=300, help="seconds that a rival may take to schedule")
    add("--tune", type=float, default=10, help="seconds of tuning, or 0 for none")
    add("-s", "--seconds", type=float, default=0.4, help="of timing for each contender")
    options = results.parse(parser)
    rows = {}
    for name in options.pipelines:
        rivals = {rival: kept_schedule(name, rival, options.limit) for rival in options.rivals}
        rows[name] = in_new_process(measure, name, rivals, options.tune, options.seconds)
    results.publish(options, "automatic", [table(rows)], ["halide"])


if __name__ == "__main__":
    main()
