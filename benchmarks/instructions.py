"""Counts the instructions that each pipeline runs with AVX-512, on an emulator, beside Halide's.

It needs no processor that has AVX-512. A count is no time, but it shows what was not vectorized.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import halide
import numpy as np

import halide_c as hl
from benchmarks import pipelines, report
from tools import emulators

AVX2 = "x86-64-linux-avx2"
LARGEST = (768, 128)
SIZES = {"convolution": (20, 4), "heat": (128, 32), "matmul": (192, 192), "nl_means": (256, 64)}


def count(name, module, target):
    """On one thread, with floats as loose as Halide's are. The output is checked."""
    benchmark = pipelines.load(name)
    inputs, output = benchmark.make_arrays(*SIZES.get(name, np.minimum(benchmark.size, LARGEST)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Of each float that Halide rounds.
        parameters, result = benchmark.define(module, module.Target(target))
    values = [
        hl.Buffer(value)
        if isinstance(value, np.ndarray)
        else np.dtype(str(each.type())).type(value)
        for each, value in zip(parameters, inputs, strict=True)
    ]
    with tempfile.NamedTemporaryFile(suffix=".s") as file:
        loose = module.Target(f"{target}-fast_math" if module is hl else target)
        result.compile_to_assembly(file.name, parameters, "f", loose)
        instructions = emulators.call(Path(file.name), values, [hl.Buffer(output)], target)
    benchmark.check(output, benchmark.expected(*inputs), module.__name__)
    return instructions


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.instructions", description=__doc__)
    parser.add_argument("-p", "--pipelines", nargs="+", default=pipelines.NAMES)
    contenders = {
        "halide": (halide, emulators.AVX512),
        "ours": (hl, emulators.AVX512),
        "avx2": (hl, AVX2),
    }
    rows = {
        name: {who: count(name, *how) for who, how in contenders.items()}
        for name in parser.parse_args().pipelines
    }
    columns = [
        report.amounts("Halide's, thousands", rows, "halide", 1e-3, "{:.0f}"),
        report.amounts("Ours, thousands", rows, "ours", 1e-3, "{:.0f}"),
        report.Column("Halide's / ours", report.ratios(rows, "halide", "ours")),
        report.Column("Ours with AVX2 / ours", report.ratios(rows, "avx2", "ours")),
    ]
    print(report.table("Instructions with AVX-512", "Pipeline", columns))


if __name__ == "__main__":
    main()
