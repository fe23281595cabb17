"""The simplifier, its facts, the prover, the solver and interval analysis claim only the truth."""

import subprocess
from pathlib import Path

import pytest
from c_programs import build_program

SIZES = [5000, pytest.param(200_000, marks=pytest.mark.slow)]


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Runs one of the C program's scenarios, and gives how many claims of each kind it tested."""
    source = Path(__file__).with_name("check_arithmetic.c")
    program = build_program(source, tmp_path_factory.mktemp("arith"))

    def run(scenario, first, count):
        command = [program, scenario, str(first), str(count)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        words = result.stdout.split()
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    return run


def test_every_pair_of_operations_on_every_byte(check):
    assert check("bytes", 0, 26)["rewrites"] > 10_000


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize(
    ("scenario", "claim"),
    [
        ("indices", "intervals"),
        ("data", "intervals"),
        ("proofs", "proofs"),
        ("solutions", "solutions"),
        ("directions", "directions"),
    ],
)
def test_random_expressions_inside_loops(check, scenario, claim, count):
    claims = check(scenario, 0, count)
    assert claims[claim] > count / 20
    assert claims["rewrites"] > count
