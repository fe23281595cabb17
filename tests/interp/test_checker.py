"""The checking interpreter and the verifier find the faults that they are there to find."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from c_programs import build_program

import halide_c as hl

SIMULATOR = hl.Target("host-simulator")


@pytest.fixture(scope="module")
def faulty_programs(tmp_path_factory):
    source = Path(__file__).with_name("faulty_programs.c")
    return build_program(source, tmp_path_factory.mktemp("checker"))


@pytest.mark.parametrize(
    ("name", "verifier_says", "checker_says"),
    [
        ("discarded_poison", "^ok$", "^ok$"),
        ("poison_in_output", "^ok$", r"out\[2\] .* uninitialised"),
        ("poison_in_branch", "^ok$", "computed from uninitialised memory"),
        ("unwritten_output", "^ok$", r"out\[1\] was never written"),
        ("load_out_of_bounds", "^ok$", "read at offset 4, but it is out of bounds.* i = 3"),
        ("store_between_elements", "^ok$", "written at offset 1, but it falls between"),
        ("use_after_free", "out of scope", "has been freed"),
        ("variable_outside_loop", "out of scope", "outside its loop"),
        ("mixed_types", "operands of different types", "^ok$"),
        ("false_facts", "^ok$", "the value 4 was believed to be 1 to 3"),
        ("raw_division_by_zero", "^ok$", "1 and 0 are outside the domain"),
        ("wide_lanes_that_may_wrap", "^ok$", "^ok$"),
        ("wide_lanes_compared", "^ok$", r"out\[0\] was never written, or was computed from"),
    ],
)
def test_faults_in_handwritten_programs(faulty_programs, name, verifier_says, checker_says):
    rows = [
        line.split("\t")
        for line in subprocess.check_output([faulty_programs], text=True).splitlines()
    ]
    verifier, checker = {row[0]: row[1:] for row in rows}[name]
    assert re.search(verifier_says, verifier)
    assert re.search(checker_says, checker)


def test_printing_names_shared_nodes_and_keeps_names_apart_and_on_one_line(faulty_programs):
    assert subprocess.check_output([faulty_programs, "text"], text=True).splitlines() == [
        r"allocate out: int32[4]",
        r"for i\n from 0 to 1 {",
        r"  out[i\n] = int32(7)",
        r"}",
        r"for i\n from 0 to 3 {",
        r"  let #1 = out[i\n]",
        r"  out#2[i\n * 2] = select(i\n < 2, #1 + #1, int32(0))",
        r"}",
        r"free out",
    ]


def test_a_broken_promise_is_a_device_error():
    x, out = hl.Var("x"), hl.Func("out")
    table, indices = hl.Buffer(np.arange(4, dtype=np.int32)), hl.Buffer(np.array([1, 9], np.int32))
    out[x] = table[hl.unsafe_promise_clamped(indices[x], 0, 3)]
    assert np.asarray(out.realize([1], SIMULATOR)).tolist() == [1]
    with pytest.raises(hl.DeviceError, match="9"):
        out.realize([2], SIMULATOR)


def test_extra_points_may_be_computed_from_unwritten_memory():
    x = hl.Var("x")
    first, second, out = hl.Func(), hl.Func(), hl.Func()
    first[x] = x * x
    second[x] = first[x] + first[x + 1]
    out[x] = second[x]
    first.compute_root()
    second.compute_root().vectorize(x, 8, hl.TailStrategy.RoundUp)
    expected = [i * i + (i + 1) ** 2 for i in range(11)]
    assert np.asarray(out.realize([11], SIMULATOR)).tolist() == expected


def test_prints_and_requirements_are_reported(capsys):
    x, out = hl.Var("x"), hl.Func()
    out[x] = hl.require(x < 2, hl.print(x, "is fine"), "too far:", x)
    assert np.asarray(out.realize([2], SIMULATOR)).tolist() == [0, 1]
    assert capsys.readouterr().out == "0 is fine\n1 is fine\n"
    with pytest.raises(hl.HalideError, match="too far: 2"):
        out.realize([3], SIMULATOR)
