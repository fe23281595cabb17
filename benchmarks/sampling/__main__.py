"""Times hl.sample on the CPU, against OpenCV and the same filter written out in Halide."""

import argparse
import functools
import os
import warnings

import numpy as np

import halide_c
from benchmarks import machine, report, results
from benchmarks.sampling import jobs


def written_out(hl, source, coords, *channel):
    """As a Halide programmer would write it."""
    places = [u - 0.5 for u in coords]

    def blend(chosen):
        d = len(coords) - 1 - len(chosen)
        if d < 0:
            return hl.f32(source[(*chosen, *channel)])
        whole, last = hl.floor(places[d]), source.dim(d).extent() - 1
        taps = [blend([hl.clamp(hl.i32(whole) + k, 0, last), *chosen]) for k in (0, 1)]
        return hl.lerp(*taps, places[d] - whole)

    return blend([])


def sampled(source, coords, *channel):
    return halide_c.sample(source, halide_c.Sampler(), coords, *channel)


def require_interleaved(image, channels):
    last = image.dimensions() - 1
    image.dim(0).set_stride(channels)
    image.dim(last).set_stride(1).set_bounds(0, channels)


def compiled(hl, job, read, target):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Halide warns of each float that it rounds to float32.
        parameters, output, (x, y) = jobs.define(hl, job, read)
    if job.channels > 1:
        for image in [*parameters[: 2 if job.kind == "table" else 1], output.output_buffer()]:
            require_interleaved(image, job.channels)
    output.vectorize(x, target.natural_vector_size(hl.Float(32))).parallel(y, 8)
    return output.compile_to_callable(parameters, target)


def opencv(job, image, second, output):
    import cv2

    options = {"dst": output, "borderMode": cv2.BORDER_REPLICATE}
    if job.kind == "remap":
        cv2.remap(image, second[0], second[1], cv2.INTER_LINEAR, **options)
    else:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(image, second, image.shape[1::-1], flags=flags, **options)


def contenders(job, inputs, output):
    import halide

    exact = halide_c.get_jit_target_from_environment()
    functions = {
        "exact": compiled(halide_c, job, sampled, exact),
        "fast_math": compiled(
            halide_c, job, sampled, exact.with_feature(halide_c.TargetFeature.FastMath)
        ),
        "Halide": compiled(
            halide, job, functools.partial(written_out, halide), halide.get_host_target()
        ),
    }
    views = jobs.as_halide_sees(job, [*inputs, output])
    calls = {who: functools.partial(function, *views) for who, function in functions.items()}
    if job.kind != "table":
        calls["OpenCV"] = functools.partial(opencv, job, *inputs, output)
    return calls


def time_job(job, size, seconds):
    inputs = jobs.make_inputs(job, *size)
    output = np.empty_like(inputs[0])
    calls, check = contenders(job, inputs, output), jobs.checker(job, inputs)
    for who, call in calls.items():
        output[...] = 77
        call()
        check(output, who)
    return machine.take_turns(calls, seconds)


def main():
    import cv2

    parser = argparse.ArgumentParser("python -m benchmarks.sampling", description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--size", type=int, nargs=2, default=[1920, 1080])
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender and job")
    options = results.parse(parser)
    os.environ["HL_NUM_THREADS"] = str(options.threads)
    halide_c.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)

    rows = {
        str(job): time_job(job, options.size, options.seconds) for job in jobs.jobs(byte_channels=3)
    }
    names = ["exact", "fast_math", "Halide", "OpenCV"]
    columns = [report.amounts(f"{who} ms", rows, who, 1e3, "{:.2f}") for who in names]
    columns += [report.Column(f"Exact / {p}", report.ratios(rows, p, "exact")) for p in names[2:]]
    title = "{} x {} on {}".format(*options.size, report.on_threads(options.threads))
    results.publish(options, "sampling", [report.table(title, "Job", columns)], ["halide", "cv2"])


if __name__ == "__main__":
    main()
