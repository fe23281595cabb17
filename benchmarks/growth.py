"""How compiling grows: pipelines that are large in one way each, at that size and ten times it."""

import argparse
import time

import numpy as np

import halide_c as hl
from benchmarks import machine, report, results
from benchmarks.__main__ import in_new_process

x, y = hl.vars("x y")
DATA = np.arange(4000, dtype=np.uint32)


def deep_expression(image, count):
    value = image[x]
    for i in range(count):
        value = (value ^ (i + 1)) * 3
    return hl.lambda_func(x, value).vectorize(x, 8)


def long_sum(image, count):
    return hl.lambda_func(x, sum(image[x + i] * (i + 2) for i in range(count))).vectorize(x, 8)


def clamped_taps(image, count):
    edge = hl.BoundaryConditions.repeat_edge(image)
    taps = (edge[x + i - count // 2] * (i + 2) for i in range(count))
    return hl.lambda_func(x, sum(taps)).vectorize(x, 8)


def params(image, count):
    values = [hl.Param(hl.UInt(32), f"p{i}", i) for i in range(count)]
    return hl.lambda_func(x, sum(image[x] * p ^ p for p in values)).vectorize(x, 8)


def chain(image, count, reach=1):
    stages = [image]
    for i in range(count):
        stages.append(hl.lambda_func(x, stages[-1][x] * (i + 2) ^ stages[-1][x + reach]))
    return stages[1:]


def inlined_funcs(image, count):
    return chain(image, count, reach=0)[-1].vectorize(x, 8)


def root_stages(image, count):
    return [stage.compute_root().vectorize(x, 8) for stage in chain(image, count)][-1]


def sliding_stages(image, count):
    *producers, last = chain(image, count)
    for stage in producers:
        stage.store_root().compute_at(last, y)
    return last.split(x, y, x, 16)


def automatic_stages(image, count):
    return chain(image, count)[-1]


def updates(image, count):
    f = hl.lambda_func(x, image[x])
    for i in range(count):
        f[x] = f[x] * 3 + i
    return f.compute_root()


def unrolled_copies(image, count):
    f, r = hl.lambda_func(x, image[x]), hl.RDom([(0, count)])
    f[x] = f[x] * 3 + image[r]
    f.update().unroll(r)
    return f


def vector_lanes(image, count):
    return hl.lambda_func(x, image[x] * 3 + image[hl.i32(image[x] % 64)] / 7).vectorize(x, count)


# What would be a lot in a real pipeline.
SIZES = {
    deep_expression: 300,
    long_sum: 300,
    clamped_taps: 30,
    params: 30,
    inlined_funcs: 300,
    root_stages: 100,
    sliding_stages: 30,
    automatic_stages: 100,
    updates: 100,
    unrolled_copies: 300,
    vector_lanes: 64,
}


def first_result(make, count, target="host"):
    image = hl.ImageParam(hl.UInt(32), 1, "image")
    return hl.jit(make(image, count), target=target)(image=DATA, shape=64)


def measure(make, count):
    """Processor seconds, and bytes."""
    first_result(long_sum, 1)
    outputs, start = [], time.process_time()
    memory = machine.peak_growth(lambda: outputs.append(first_result(make, count)))
    seconds = time.process_time() - start
    np.testing.assert_array_equal(outputs[0], first_result(make, count, "host-reference"))
    return seconds, memory


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    parser.add_argument(
        "--turns", type=int, default=5, help="at each size, of which the best counts"
    )
    options = results.parse(parser)
    rows = {}
    for make, count in SIZES.items():
        sizes = [count, 10 * count] * options.turns
        turns = [in_new_process(measure, make, size) for size in sizes]
        usual, large = min(turns[0::2]), min(turns[1::2])
        name = f"{make.__name__.replace('_', ' ').capitalize()}: {count}"
        rows[name] = dict(
            zip(("time", "memory", "more time", "more memory"), usual + large, strict=True)
        )
    columns = [
        report.amounts("ms", rows, "time", 1e3, "{:.0f}"),
        report.amounts("Ten times as many, ms", rows, "more time", 1e3, "{:.0f}"),
        report.Column("Growth", report.ratios(rows, "more time", "time"), "{:.1f}x"),
        report.amounts("MiB", rows, "memory", 2**-20, "{:.0f}"),
        report.amounts("Ten times as many, MiB", rows, "more memory", 2**-20, "{:.0f}"),
    ]
    table = report.table("From definition to first result", "Pipeline", columns)
    results.publish(options, "growth", [table])


if __name__ == "__main__":
    main()
