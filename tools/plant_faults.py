"""Shows that the fuzzer can fail: plants one subtle fault at a time in a copy of the compiler."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Fault(NamedTuple):
    """A change to one file under csrc, and the fuzzer's features that lead to that code."""

    name: str
    path: str
    right: str
    wrong: str
    features: str


SLIDING = "compute_at,store_at"
# fmt: off
FAULTS = [
    Fault("a window skips a row", "lower/placement/slide.c",
          "variable), 1));\n    if (is_tight", "variable), 2));\n    if (is_tight",
          SLIDING + ",split"),
    Fault("a fold is too small", "lower/placement/storage.c",
          "next_power_of_two(deepest)", "next_power_of_two(deepest - 1)", SLIDING),
    Fault("a buffer is freed early", "lower/placement/storage.c",
          "step > storage->last_step", "step < storage->last_step", "compute_root"),
    Fault("a tail shifts too far", "lower/placement/splits.c",
          "plus(sub(range.max, factor), 1)", "sub(range.max, factor)", "split"),
    Fault("an update rounds up in a tile", "lower/placement/splits.c",
          "inner->must_not_overrun = true", "inner->must_not_overrun = false",
          "update,split,compute_root"),
    Fault("an aligned region ends early", "lower/placement/regions.c",
          "sub(needed.max, origin)", "sub(plus(needed.max, -1), origin)", "bound,compute_root"),
    Fault("an interior is too long", "lower/loops/partition_loops.c",
          "minimum(where.interval.max, max)", "minimum(plus(where.interval.max, 1), max)",
          "boundary"),
    Fault("a trimmed loop starts late", "lower/emit.c",
          "maximum(range->min, solution.interval.min)",
          "maximum(range->min, plus(solution.interval.min, 1))", "update,where"),
    Fault("a masked lane adds one", "lower/loops/vectorize_loops.c",
          "op == OP_AND ? -1 : 0", "op == OP_AND ? -1 : 1", "update,atomic,vectorize"),
    Fault("a negative factor keeps its ends", "arith/interval.c",
          "return between(ends.max, ends.min)", "return ends", "resample,compute_root"),
]
# fmt: on


def is_caught(fault: Fault, folder: Path) -> bool:
    """Whether the fuzzer finds a failure within a minute."""
    file = folder / "csrc" / fault.path
    text = file.read_text()
    if text.count(fault.right) != 1:
        sys.exit(f"{fault.path} has changed: plant '{fault.name}' anew.")
    file.write_text(text.replace(fault.right, fault.wrong))
    build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace", "--quick"]
    subprocess.run(build, cwd=folder, check=True)
    file.write_text(text)
    options = ["--features", f"stencils,{fault.features}", "--targets", "host-simulator"]
    fuzz = [sys.executable, "-m", "fuzz", *options, "--shrink-seconds", "0"]
    run = subprocess.run(fuzz, cwd=folder, capture_output=True, text=True, check=False)
    return run.returncode == 1 and "build/fuzz/" in run.stdout


def main() -> int:
    """Returns how many faults went unnoticed. Arguments choose faults by their numbers."""
    missed = 0
    with tempfile.TemporaryDirectory() as name:
        for path in subprocess.check_output(["git", "ls-files"], text=True).splitlines():
            Path(name, path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(name, path))
        for fault in [FAULTS[int(number)] for number in sys.argv[1:]] or FAULTS:
            start = time.monotonic()
            caught = is_caught(fault, Path(name))
            missed += not caught
            verdict = "caught" if caught else "MISSED"
            print(f"{verdict} in {time.monotonic() - start:3.0f} s: {fault.name}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
