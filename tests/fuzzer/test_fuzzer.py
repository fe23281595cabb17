"""Short seeded runs of the fuzzer, and proof that it notices and shrinks failures."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fuzz.__main__ import draw_case
from fuzz.draft import ALL_FEATURES
from fuzz.shrink import shrink
from fuzz.syntax import source
from tools.plant_faults import FAULTS

ROOT = Path(__file__).parents[2]

# Stands in for `python -m fuzz`, with a compiler that goes wrong when a case calls `hl.max`.
SABOTAGE = """
import os, sys
import halide_c as hl
from fuzz.__main__ import main

real_max = hl.max
def faulty_max(*operands):
    return {fault} if sys._getframe(1).f_locals["io"].is_scheduled else real_max(*operands)
hl.max = faulty_max
sys.exit(main())
"""


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("oracle", "cases"),
    [("reference", 15), ("halide", 5), ("automatic", 10), ("mistakes", 15), ("growth", 8)],
)
def test_seeded_cases_agree_with_the_oracle(oracle, cases, tmp_path):
    if oracle == "halide":
        pytest.importorskip("halide")
    run = python(
        "-m", "fuzz", "--oracle", oracle, "--cases", cases, "--minutes", 5, "--folder", tmp_path
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    ("targets", "cases"),
    [
        ("host-simulator", 40),
        pytest.param("host-simulator,host-opencl", 8, marks=pytest.mark.slow),
    ],
)
def test_seeded_gpu_schedules_agree_with_the_reference(targets, cases, tmp_path):
    options = ["--gpu", "--seed", 2, "--targets", targets, "--cases", cases, "--minutes", 10]
    run = python("-m", "fuzz", *options, "--folder", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    ("fault", "summary"), [("hl.min(*operands)", "Wrong values"), ("os.abort()", "crash (SIGABRT)")]
)
def test_a_failure_is_noticed_and_saved_as_a_script_that_runs_alone(fault, summary, tmp_path):
    options = ["--features", "split", "--targets", "host-simulator", "--shrink-seconds", 2]
    run = python("-c", SABOTAGE.format(fault=fault), *options, "--folder", tmp_path)
    assert run.returncode == 1
    assert summary in run.stdout
    (script,) = tmp_path.iterdir()
    assert "hl.max" in script.read_text()
    assert python(script).stdout.splitlines()[-1] == "passed"  # Without the sabotage.


def test_an_internal_error_is_no_answer_to_a_mistake(tmp_path):
    fault = "(_ for _ in ()).throw(hl.HalideError('Internal error'))"
    options = ["--oracle", "mistakes", "--targets", "host-simulator", "--shrink-seconds", 0]
    run = python("-c", SABOTAGE.format(fault=fault), *options, "--folder", tmp_path)
    assert run.returncode == 1
    assert "Internal error" in run.stdout


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_each_fault_can_still_be_planted(fault):
    assert (ROOT / "csrc" / fault.path).read_text().count(fault.right) == 1


def test_shrinking_keeps_only_what_the_failure_needs():
    def fails(case):
        return "hl.select" in source(case) and ".vectorize" in source(case)

    cases = (draw_case(0, number, ALL_FEATURES, "reference") for number in range(200))
    case = max(filter(fails, cases), key=lambda case: len(source(case)))
    shrunk = shrink(case, fails, 60)
    assert fails(shrunk)
    assert len(source(shrunk)) < len(source(case)) / 5


def test_a_seed_always_draws_the_same_case():
    code = "from fuzz.__main__ import *; print(source(draw_case(3, 7, ALL_FEATURES, 'reference')))"
    assert (
        python("-c", code).stdout.strip()
        == source(draw_case(3, 7, ALL_FEATURES, "reference")).strip()
    )
