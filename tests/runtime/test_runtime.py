"""Builds the runtime alone, with libc and pthreads, and runs exercise_runtime.c's scenarios."""

import re
import subprocess
from pathlib import Path

import pytest

HARNESS = Path(__file__).with_name("exercise_runtime.c")
CSRC = HARNESS.parents[2] / "csrc"
SCENARIOS = re.findall(r"^ +SCENARIO\((\w+)\)", HARNESS.read_text(), re.MULTILINE)
# ThreadSanitizer adds memory of its own, and allows no new threads after a fork.
UNSANITIZED = {
    "failed_runs_leak_nothing",
    "spare_memory_is_bounded",
    "a_child_forked_during_runs_has_all_threads",
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    sources = [HARNESS, *CSRC.glob("runtime/*.c"), *CSRC.glob("os/*.c")]
    for sanitizer in ("thread", "undefined"):
        flags = ["-O1", "-g", "-pthread", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"]
        subprocess.run(["cc", *flags, f"-I{CSRC}", *sources, "-o", folder / sanitizer], check=True)
    return folder


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_runtime(programs, scenario):
    program = programs / ("undefined" if scenario in UNSANITIZED else "thread")
    subprocess.run([program, scenario], env={"HL_NUM_THREADS": "4"}, check=True, timeout=120)
