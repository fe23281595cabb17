"""Draws cases and judges them until one fails or the time is up."""

import argparse
import importlib
import itertools
import os
import sys
import time
from collections import Counter
from pathlib import Path

from fuzz.draft import ALL_FEATURES, PIPELINE_FEATURES, SCHEDULE_FEATURES, Draft
from fuzz.gpu import GpuScheduler
from fuzz.isolation import Judge, Verdict
from fuzz.pipelines import add_pipeline
from fuzz.schedules import Scheduler, add_schedule
from fuzz.shrink import shrink
from fuzz.syntax import Case, source

GROUPS = {"all": ALL_FEATURES, "pipelines": PIPELINE_FEATURES, "schedules": SCHEDULE_FEATURES}
# The features that each oracle cannot judge.
LEFT_OUT = {
    "reference": frozenset(),
    "halide": SCHEDULE_FEATURES | {"float", "math", "layout"},
    "automatic": SCHEDULE_FEATURES,
    "refusals": frozenset({"float", "math", "layout"}),
}
WITH_HALIDE = ("halide", "refusals")
LEAST_PASSING = 0.4  # A run that skips more cases than this leaves has not tested much.


def parse_features(text: str) -> frozenset[str]:
    """Reads a list such as "pipelines,split,no-float"."""
    features: frozenset[str] = frozenset()
    for word in text.split(","):
        name = word.removeprefix("no-")
        if name not in ALL_FEATURES and name not in GROUPS:
            raise argparse.ArgumentTypeError(f"{name!r} is not a feature")
        named = GROUPS.get(name, frozenset([name]))
        features = features | named if name == word else features - named
    return features


def parse_arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(
        prog="python -m fuzz",
        description=__doc__,
        epilog=f"Features: {', '.join([*GROUPS, *sorted(ALL_FEATURES)])}.",
    )
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--minutes", type=float, default=1)
    add("--cases", type=int, default=sys.maxsize, help="stop after this many")
    add("--first", type=int, default=0, help="the number of the case to start from")
    add("--features", type=parse_features, default="all", help="as in pipelines,split,no-float")
    add("--oracle", choices=LEFT_OUT, default="reference", help="docs/building.md explains them")
    add("--gpu", action="store_true", help="draw GPU schedules")
    add("--targets", help="by default host-simulator, and host or with --gpu host-opencl")
    add("--failures", type=int, default=1, help="stop after this many distinct ones")
    add("--shrink-seconds", type=float, default=60, help="for each failure")
    add("--folder", type=Path, default=Path("build/fuzz"), help="where failures' scripts go")
    add("--verbose", action="store_true", help="say why each case is skipped")
    return parser.parse_args()


def draw_case(
    seed: int, number: int, features: frozenset[str], oracle: str, *, gpu: bool = False
) -> Case:
    """The same case for the same arguments, on any machine."""
    draft = Draft(f"{seed}-{number}", features - LEFT_OUT[oracle], portable=oracle in WITH_HALIDE)
    add_pipeline(draft)
    add_schedule(draft, GpuScheduler if gpu else Scheduler)
    return tuple(draft.lines)


def save_failure(judge: Judge, case: Case, verdict: Verdict, path: Path, seconds: float) -> None:
    """Shrinks a failure, shows it, and writes its script."""
    verdicts = {case: verdict}

    def still_fails(candidate: Case) -> bool:
        verdicts[candidate] = judge(candidate)
        return verdicts[candidate].summary == verdict.summary

    case = shrink(case, still_fails, seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(judge.script(case, verdicts[case]))
    print(f"{path}: {verdict.summary}\n{verdicts[case].detail}\n{source(case)}", flush=True)


def main() -> int:
    """Returns the exit status."""
    options = parse_arguments()
    os.environ["HALIDE_C_CACHE"] = "off"
    for module in ["halide_c", *["halide"] * (options.oracle in WITH_HALIDE)]:
        importlib.import_module(module)  # Once, and not in every child.
    targets = options.targets or f"host-simulator,{'host-opencl' if options.gpu else 'host'}"
    judge = Judge(options.oracle, tuple(targets.split(",")))
    deadline = time.monotonic() + 60 * options.minutes
    tally: Counter[str] = Counter()
    failures = 0
    for number in itertools.islice(itertools.count(options.first), options.cases):
        if time.monotonic() > deadline or failures >= options.failures:
            break
        case = draw_case(options.seed, number, options.features, options.oracle, gpu=options.gpu)
        verdict = judge(case)
        tally[verdict.summary] += 1
        if verdict.is_failure and tally[verdict.summary] == 1:
            failures += 1
            path = options.folder / f"{options.oracle}_{options.seed}_{number}.py"
            save_failure(judge, case, verdict, path, options.shrink_seconds)
        elif options.verbose and verdict.summary != "passed":
            print(f"case {number}: {verdict.summary}: {verdict.detail}", flush=True)
    for summary, count in tally.most_common():
        print(f"{count:7} {summary}")
    if not failures and tally["passed"] <= LEAST_PASSING * tally.total():
        print("Too few cases ran to the end for this to count as a pass.")
        return 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
