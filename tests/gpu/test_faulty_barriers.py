"""The tools that check kernels would notice if the compiler got barriers wrong."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from c_programs import ROOT, link_command

from halide_c import _native

ITEM = r"work-item \(\d+, \d+, 0\) of group \(\d+, \d+, 0\)"
PRELUDE = """
import numpy as np, halide_c as hl
x, y, xi, yi = hl.vars("x y xi yi")
g, f = hl.funcs("g f")
"""


@pytest.fixture(scope="module")
def sound_and_faulty(tmp_path_factory):
    """Gives what a script writes to stderr: first as it is, and then with a step skipped."""
    folder = tmp_path_factory.mktemp("faulty")
    shutil.copytree(ROOT / "halide_c", folder / "halide_c", ignore=shutil.ignore_patterns("*.so"))
    compiler, *words = link_command()
    wrapper = [Path(__file__).with_name("skipped_steps.c"), "-Icsrc"]
    wrapper += ["-Wl,--wrap=place_barriers,--wrap=converge_barriers"]
    library = folder / "halide_c" / Path(_native.__file__).name
    subprocess.run([compiler, *wrapper, *words, "-o", library], cwd=ROOT, check=True)

    def complaints(script, step, **variables):
        command = [sys.executable, "-c", PRELUDE + script]
        for skipped in ("", step):
            environment = {**os.environ, "PYTHONPATH": folder, "SKIPPED_STEP": skipped, **variables}
            yield subprocess.run(
                command,
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
                timeout=120,
                check=not skipped,
            ).stderr

    return complaints


def test_the_simulator_notices_a_missing_barrier(sound_and_faulty):
    script = """
g[x, y] = hl.f32(x + 100 * y)
f[x, y] = g[x, y] + g[x + 1, y + 1]
g.compute_at(f.gpu_tile(x, y, xi, yi, 8, 2), x).gpu_threads(x, y)
hl.jit(f, target="host-simulator")(shape=(4, 16))
"""
    _, faulty = sound_and_faulty(script, "place_barriers")
    assert re.search(
        rf"DeviceError.*race on g at offset .*{ITEM} reads it, and {ITEM} writes", faulty
    )


def test_the_simulator_notices_a_divergent_barrier(sound_and_faulty):
    script = """
g[x, y] = x + y
f[x, y] = g[x, y] + g[x + 1, y]
g.compute_at(f.gpu_tile(x, y, xi, yi, 4, 4, hl.TailStrategy.GuardWithIf), yi).gpu_threads(x)
assert hl.jit(f, target="host-simulator")(shape=(3, 4))[2].tolist() == [5, 7, 9, 11]
"""
    _, faulty = sound_and_faulty(script, "converge_barriers")
    assert re.search(f"DeviceError.*barrier is divergent: {ITEM} and {ITEM}.*Func f", faulty)


def test_oclgrind_finds_nothing_wrong_but_a_missing_barrier(sound_and_faulty, tmp_path):
    (library,) = Path("/usr/lib").glob("oclgrind/liboclgrind-rt-icd.so")
    (tmp_path / "oclgrind.icd").write_text(f"{library}\n")
    script = """
image = hl.ImageParam(hl.UInt(8), 2)
edge, counts = hl.BoundaryConditions.repeat_edge(image), hl.Func("counts")
g[x, y] = edge[x - 1, y] + edge[x + 1, y]
f[x, y] = g[x, y - 1] + g[x, y + 1]
r = hl.RDom(image)
counts[x] = hl.u16(0)
counts[hl.i32(f[r.x, r.y])] += 1
f.compute_root().vectorize(x, 4).gpu_grid_stride([x, y], [4, 2], [2, 2], ilp=2)
g.compute_at(f, x).vectorize(x, 4).gpu_threads(x, y)
counts.gpu_threads(x).update().atomic().gpu(r.y, r.x)
kernel = hl.jit(counts, [image], target="host-opencl")
data = np.random.default_rng(0).integers(0, 256, (11, 64), np.uint8)
assert "Oclgrind" in hl.current_device().name
expected = kernel._retargeted("host-reference")(data, shape=256)
assert np.array_equal(kernel(data, shape=256), expected)
"""
    variables = {"OCL_ICD_VENDORS": tmp_path, "OCLGRIND_DATA_RACES": "1"}
    sound, faulty = sound_and_faulty(script, "place_barriers", **variables)
    assert len(sound.splitlines()) == 1
    assert "bits of float results may differ" in sound  # It does not round division correctly.
    assert "data race" in faulty
