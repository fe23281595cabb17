"""Each workaround for a driver has a small kernel that is right with it, and wrong without."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpu import bare_opencl

import halide_c as hl

KERNELS = sorted(Path(__file__).with_name("driver_faults").glob("*.cl"))
# The macro that asks for a driver's workarounds, and the version that is known to need them.
DRIVERS = {"NVIDIA CUDA": ("ON_NVIDIA", "580."), "Portable Computing Language": ("ON_POCL", "3.1")}


def preamble():
    x, xi = hl.vars("x xi")
    g = hl.lambda_func(x, x)
    f = hl.lambda_func(x, g[x] + g[x + 1]).gpu_tile(x, xi, 8)
    g.compute_at(f, x).gpu_threads(x)
    return hl.jit(f, target="host-opencl").source("opencl").split("\n// Func")[0]


@pytest.mark.slow
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_a_workaround_is_needed_and_enough(path):
    fields = dict(re.findall(r"// (\w+): (.*)", path.read_text()))
    if fields["Driver"] != bare_opencl.opened()[0]:
        pytest.skip(f"It is about {fields['Driver']}.")
    macro, faulty_version = DRIVERS[fields["Driver"]]
    given, right = (np.array(fields[name].split(), np.int32) for name in ("Given", "Right"))

    def is_right(options):
        program = bare_opencl.build(preamble() + path.read_text(), options)
        narrow = np.int32 if options == "-DON_NVIDIA" else np.uint8
        further = [
            bare_opencl.image_of_ramp() if word == "image" else narrow(word)
            for word in fields.get("Takes", "").split()
        ]
        left = bare_opencl.run(program, "k", [given, *further], [1] * 3, [3, 1, 1])
        return np.array_equal(left[0], right)

    assert is_right(f"-D{macro}")
    assert not (hl.current_device().driver.startswith(faulty_version) and is_right(""))


def scatter_to_a_private_array(index, steps=3):
    x, y, xi = hl.vars("x y xi")
    data, r = hl.ImageParam(hl.Int(32), 2, "data"), hl.RDom([(0, steps)])
    slots, f = hl.funcs("slots f")
    slots[y, x] = 9
    slots[index(data[x, r.x], r.x), x] = r.x
    f[x] = sum(slots[i, x] * 10**i for i in range(8))
    slots.compute_at(f.gpu_tile(x, xi, 8), xi)
    return hl.jit(f, [data], target="host-opencl")


BACKWARD = {
    "int32": lambda d, r: 7 - 2 * (d & 3),
    "uint32": lambda d, r: hl.i32(7 - 2 * (hl.u32(d) & 3)),
    "int64": lambda d, r: hl.i32(7 - 2 * (hl.i64(d) & 3)),
    "uint8": lambda d, r: 7 - 2 * (hl.u8(d) & 3),
    "int16": lambda d, r: 7 - 2 * (hl.i16(d) & 3),
    "beneath a select": lambda d, r: hl.select(d < 0, 0, 7 - 2 * (d & 3)),
}
DATA = np.random.default_rng(0).integers(0, 100, (3, 16), np.int32)


@pytest.mark.parametrize("form", BACKWARD)
def test_a_backward_private_index_is_kept_whole(form):
    kernel = scatter_to_a_private_array(BACKWARD[form])
    assert re.search(r"\[WHOLE\(.*\] = ", kernel.source("opencl"))


def test_a_private_index_that_only_counts_is_left_for_the_driver_to_unroll():
    forward, backward = (
        scatter_to_a_private_array(index, steps=100).source("opencl")  # Too many for us to unroll.
        for index in (lambda d, r: 2 * (r % 4) + 1, lambda d, r: 7 - 2 * (r % 4))
    )
    assert "[WHOLE(" not in forward
    assert "[WHOLE(" in backward


@pytest.mark.slow
@pytest.mark.parametrize("form", BACKWARD)
def test_a_store_at_a_backward_private_index_is_not_lost(form):
    slots = np.full((8, 16), 9)
    for r, row in enumerate(DATA):
        slots[7 - 2 * (row & 3), np.arange(16)] = r
    kernel = scatter_to_a_private_array(BACKWARD[form])
    np.testing.assert_array_equal(kernel(DATA, shape=(16,)), 10 ** np.arange(8) @ slots)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang"), reason="this needs Clang")
@pytest.mark.parametrize(("operand", "status"), [(1, 0), (2**31 - 1, -11)])
def test_the_fuzzers_sanitizer_stops_a_kernel_that_overflows(operand, status):
    program = f"""
import numpy as np
from fuzz.__main__ import sanitize_kernels
from tests.gpu import bare_opencl
sanitize_kernels()
program = bare_opencl.build("kernel void k(global int *data) {{ data[0] += 1; }}")
bare_opencl.run(program, "k", [np.int32([{operand}])], [1] * 3, [1] * 3)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=False
    )
    assert done.returncode == status
