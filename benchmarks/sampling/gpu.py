"""Times hl.sample on an OpenCL device with resident data, against PyTorch and CuPy.

Every output is checked first. A peer that is missing or wrong is reported, and left out.
"""

import argparse
import functools
import math
import statistics

import numpy as np

import halide_c as hl
from benchmarks import machine, report, results
from benchmarks.sampling import jobs, peers

ROUNDS, BATCH_SECONDS = 7, 0.004
# Threads along x and y, then the pixels that each takes along x, side by side, and along y.
SHAPES = [(32, 8, 1, 4), (16, 8, 2, 4), (16, 16, 1, 2), (8, 16, 4, 2)]
# A texture unit's weights have eight bits.
TOLERANCES = {"software": 1e-3, "hardware": 4e-3}


def compiled(job, way, shape, target="host-opencl"):
    sampler = hl.Sampler(hardware=way == "hardware")
    parameters, output, (x, y) = jobs.define(
        hl, job, lambda source, *rest: hl.sample(source, sampler, *rest)
    )
    across, down, columns, rows = shape
    xi, yi, column, row = hl.vars("xi yi column row")
    if job.channels == 4:
        output.vectorize(hl.Var("c"))
    output.split(x, x, column, columns).vectorize(column)
    output.tile(x, y, xi, yi, across, down * rows).split(yi, row, yi, down).unroll(row)
    output.reorder(column, row, xi, yi, x, y).gpu_blocks(x, y).gpu_threads(xi, yi)
    return output.compile_to_callable(parameters, hl.Target(target))


def ours(job, inputs, shapes):
    """For each name: (launch, wait, download what a launch returned)."""
    blank = np.full_like(inputs[0], 77)
    resident = list(map(hl.to_device, jobs.as_halide_sees(job, inputs)))
    for way in TOLERANCES:
        for shape in shapes:
            output = hl.to_device(jobs.as_halide_sees(job, [*inputs, blank])[2])

            def download(_, output=output):
                array = np.asarray(output)
                return np.moveaxis(array, 0, -1) if job.channels > 1 else array

            launch = functools.partial(compiled(job, way, shape), *resident, output)
            yield f"{way} {shape}", (launch, hl.current_device().finish, download)


def torch_entrants(job, inputs):
    import torch

    functions = peers.in_torch(job, *inputs)
    return {
        who: (launch, torch.cuda.synchronize, lambda tensor: tensor.cpu().numpy())
        for who, launch in functions.items()
    }


def cupy_entrants(job, inputs):
    import cupy

    wait = cupy.cuda.runtime.deviceSynchronize
    return {who: (f, wait, cupy.asnumpy) for who, f in peers.in_cupy(job, *inputs).items()}


def unless_it_fails(job, who, action):
    try:
        return action()
    except Exception as error:
        print(f"{job}: {who} is left out: {type(error).__name__}: {str(error)[:200]}", flush=True)
        return None


def right_entrants(job, inputs, shapes):
    check = jobs.checker(job, inputs, every=61)

    def checked(who, entrant):
        launch, _, download = entrant
        check(download(launch()), who, TOLERANCES.get(who.split()[0], 1e-3))
        return entrant

    entrants = {who: checked(who, entrant) for who, entrant in ours(job, inputs, shapes)}
    for make in (torch_entrants, cupy_entrants):
        made = unless_it_fails(job, make.__name__, functools.partial(make, job, inputs)) or {}
        for who, entrant in made.items():
            if unless_it_fails(job, who, functools.partial(checked, who, entrant)):
                entrants[who] = entrant
    return entrants


def time_batch(entrant, count):
    launch, wait, _ = entrant
    launch()  # Changing from one library's context to another's takes a while.
    return machine.seconds_each(launch, wait, count)


def measure(entrants):
    counts = {who: math.ceil(BATCH_SECONDS / time_batch(e, 2)) for who, e in entrants.items()}
    rounds = [
        {who: time_batch(entrant, counts[who]) for who, entrant in entrants.items()}
        for _ in range(ROUNDS)
    ]
    return {who: statistics.median(each[who] for each in rounds) for who in entrants}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.sampling.gpu", description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=[4096, 4096])
    parser.add_argument("--shapes", type=int, default=len(SHAPES), help="how many to try")
    parser.add_argument("--only", type=int, nargs="*", default=range(6), help="jobs, from 0 to 5")
    options = results.parse(parser)
    rows = {}
    for job in (jobs.jobs(byte_channels=4)[i] for i in options.only):
        inputs = jobs.make_inputs(job, *options.size)
        times = measure(right_entrants(job, inputs, SHAPES[: options.shapes]))
        print(f"{job}:", ", ".join(f"{who} {t * 1e3:.3f}" for who, t in times.items()), "ms")
        best = rows[str(job)] = {}
        for who, seconds in times.items():
            kind = who.split()[0] if who.split()[0] in TOLERANCES else "peer"
            best[kind] = min(seconds, best.get(kind, seconds))
    headings = {"software": "In software", "hardware": "In hardware", "peer": "The best peer"}
    columns = [report.amounts(f"{h} ms", rows, kind, 1e3, "{:.3f}") for kind, h in headings.items()]
    columns += [
        report.Column(f"{way.title()}'s speed", report.ratios(rows, "peer", way))
        for way in TOLERANCES
    ]
    table = report.table("{} x {} on the device".format(*options.size), "Job", columns)
    results.publish(options, "sampling.gpu", [table], ["torch", "cupy"], hl.current_device())


if __name__ == "__main__":
    main()
