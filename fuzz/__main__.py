"""Draws cases and judges them until one fails or the time is up."""

import argparse
import ctypes
import functools
import importlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fuzz import stand_in_cuda
from fuzz.draft import ALL_FEATURES, PIPELINE_FEATURES, SCHEDULE_FEATURES, Draft
from fuzz.gpu import GpuScheduler
from fuzz.isolation import SIMULATOR, Judge, Verdict, Worker
from fuzz.mistakes import Spoiler
from fuzz.numpy_programs import draw_program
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
    "mistakes": frozenset(),
    "refusals": frozenset({"float", "math", "layout"}),
}
WITH_HALIDE = ("halide", "refusals")
LEAST_PASSING = 0.4  # A run that skips more cases than this leaves has not tested much.


class Trial(NamedTuple):
    """One way to draw and judge cases."""

    oracle: str
    gpu: bool
    targets: tuple[str, ...]


# How many cases in a thousand `--mixed` gives to each. The simulator checks all of lowering at a
# quarter of the cost of compiling for the host, and PoCL takes seconds over one program.
MIXTURE = {
    Trial("reference", False, (SIMULATOR,)): 295,
    Trial("reference", False, (SIMULATOR, "host")): 250,
    Trial("reference", True, (SIMULATOR,)): 150,
    Trial("reference", True, (SIMULATOR, "host-cuda")): 50,
    Trial("reference", True, (SIMULATOR, "host-opencl")): 4,
    Trial("automatic", False, (SIMULATOR, "host")): 75,
    Trial("automatic", True, (SIMULATOR,)): 55,
    Trial("automatic", True, (SIMULATOR, "host-cuda")): 15,
    Trial("automatic", True, (SIMULATOR, "host-opencl")): 1,
    Trial("numpy", False, ()): 100,
    Trial("growth", False, ()): 5,
}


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
    add("--passes", type=int, default=sys.maxsize, help="stop once this many have run and passed")
    add("--first", type=int, default=0, help="the number of the case to start from")
    add("--features", type=parse_features, default="all", help="as in pipelines,split,no-float")
    add(
        "--oracle",
        choices=[*LEFT_OUT, *OWN_PROGRAMS],
        default="reference",
        help="docs/internals/reliability.md explains them",
    )
    add("--gpu", action="store_true", help="draw GPU schedules")
    add(
        "--targets",
        help="by default host-simulator, and host or with --gpu host-opencl. "
        "avx512 and neon are emulated, and c is portable C under clang's sanitizers",
    )
    add("--sanitize", action="store_true", help="trap undefined behaviour in OpenCL kernels")
    add("--mixed", action="store_true", help="draw the oracle, GPU or not, and the targets too")
    add("--failures", type=int, default=1, help="stop after this many distinct ones")
    add("--patience", type=float, default=150, help="seconds for any one step of a case")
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
    case = tuple(draft.lines)
    return Spoiler(f"{seed}-{number}", case).spoil() if oracle == "mistakes" else case


def choose_trial(options: argparse.Namespace, number: int) -> Trial:
    """How the case of this number is drawn and judged."""
    if options.mixed:
        dice = random.Random(f"trial-{options.seed}-{number}")
        return dice.choices(list(MIXTURE), list(MIXTURE.values()))[0]
    if options.oracle in OWN_PROGRAMS and not options.targets:
        return Trial(options.oracle, False, ())
    targets = options.targets or f"{SIMULATOR},{'host-opencl' if options.gpu else 'host'}"
    return Trial(options.oracle, options.gpu, tuple(targets.split(",")))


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


def sanitize_kernels() -> None:
    """Loads a stand-in for OpenCL's loader, which the workers then find in place of it."""
    real = subprocess.check_output(["cc", "-print-file-name=libOpenCL.so.1"], text=True)
    os.environ["REAL_LOADER"] = real.strip()
    source = Path(__file__).with_name("sanitizing_loader.c")
    flags = ["-shared", "-fPIC", "-Wl,-soname,libOpenCL.so.1", f"-I{source.parents[1] / 'csrc'}"]
    with tempfile.NamedTemporaryFile() as library:
        subprocess.run(["cc", source, *flags, "-o", library.name], check=True)
        ctypes.CDLL(library.name)


def numpy_fault(seed: str, targets: tuple[str, ...]) -> str | None:
    """How a NumPy function differs from its decorated self."""
    oracle = importlib.import_module("fuzz.numpy_oracle")  # It imports halide_c.
    program = draw_program(seed)
    settings = oracle.options_for(program, targets or oracle.TARGETS)
    return oracle.report(program, settings) if oracle.difference(program, settings) else None


def growth_fault(seed: str, _: tuple[str, ...]) -> str | None:
    """How compiling a long chain goes wrong."""
    growth = importlib.import_module("fuzz.growth")
    script = growth.draw_chain(seed)
    return f"{script}\n{fault}" if (fault := growth.fault(script)) else None


# These draw programs of their own.
OWN_PROGRAMS = {"numpy": numpy_fault, "growth": growth_fault}


def judge_own_program(trial: Trial, seed: str, _: object) -> Verdict:
    """A check for a worker."""
    fault = OWN_PROGRAMS[trial.oracle](seed, trial.targets)
    return Verdict(True, "failed", fault) if fault else Verdict(False, "passed")


def main() -> int:
    """Returns the exit status."""
    options = parse_arguments()
    os.environ["HALIDE_C_CACHE"] = "off"
    for module in ["halide_c", *["halide"] * (options.oracle in WITH_HALIDE)]:
        importlib.import_module(module)  # Once, and not in every child.
    if options.sanitize:
        sanitize_kernels()
    if options.mixed or "cuda" in (options.targets or ""):
        stand_in_cuda.load_unless_real()
    worker = Worker()
    deadline = time.monotonic() + 60 * options.minutes
    tally: Counter[str] = Counter()
    failures = 0
    for number in itertools.islice(itertools.count(options.first), options.cases):
        is_enough = failures >= options.failures or tally["passed"] >= options.passes
        if is_enough or time.monotonic() > deadline:
            break
        trial = choose_trial(options, number)
        if trial.oracle in OWN_PROGRAMS:
            check = functools.partial(judge_own_program, trial, f"{options.seed}-{number}")
            _, verdict = worker.run(check, options.patience)
            tally[verdict.summary] += 1
            if verdict.is_failure:
                failures += 1
                print(f"Case {number}: {verdict.summary}\n{verdict.detail}\n", flush=True)
            continue
        judge = Judge(trial.oracle, trial.targets, worker, options.patience)
        case = draw_case(options.seed, number, options.features, trial.oracle, gpu=trial.gpu)
        verdict = judge(case)
        tally[verdict.summary] += 1
        if verdict.is_failure and tally[verdict.summary] == 1:
            failures += 1
            path = options.folder / f"{trial.oracle}_{options.seed}_{number}.py"
            save_failure(judge, case, verdict, path, options.shrink_seconds)
        elif options.verbose and verdict.summary != "passed":
            print(f"case {number}: {verdict.summary}: {verdict.detail}", flush=True)
    print(f"Seed {options.seed}, cases {options.first} to {options.first + tally.total() - 1}:")
    for summary, count in tally.most_common():
        print(f"{count:7} {summary}")
    if not failures and tally["passed"] <= LEAST_PASSING * tally.total():
        print("Too few cases ran to the end for this to count as a pass.")
        return 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
