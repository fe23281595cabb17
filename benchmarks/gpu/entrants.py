"""What is timed: each library's way of running a pipeline on data that is already on the device."""

import functools
import importlib
import itertools
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.unscheduled import without_schedule


class Entrant(NamedTuple):
    launch: Callable  # Starts one run.
    wait: Callable
    result: Callable | None  # Runs it, and returns the output as an ndarray like the benchmark's.
    round_trip: Callable | None = None  # Runs it from ndarrays to an ndarray.


def is_interleaved(array):
    return array.ndim == 3 and array.strides[0] == array.itemsize


def poisoned(output):
    """So that no earlier answer can pass for a later one."""
    return np.full_like(output, 77)


def halide_c_entrant(benchmark, inputs, output, target, sizes):
    import halide_c as hl

    parameters, result = benchmark.define(hl, hl.Target(target), **sizes)
    function = result.compile_to_callable(parameters, hl.Target(target))
    arguments = [
        hl.to_device(a, target=target) if isinstance(a, np.ndarray) else a
        for a in [*inputs, poisoned(output)]
    ]
    launch = functools.partial(function, *arguments)
    return Entrant(
        launch,
        hl.current_device(target).finish,
        lambda: launch() or np.asarray(arguments[-1]),
        functools.partial(function, *inputs, output),
    )


def automatic_entrant(benchmark, inputs, output, target):
    import halide_c as hl

    parameters, result = without_schedule(benchmark.define)(hl, hl.Target("host"))
    kernel = hl.jit(result, parameters, target=target)
    arguments = [hl.to_device(a, target=target) if isinstance(a, np.ndarray) else a for a in inputs]
    out = hl.to_device(poisoned(output), target=target)
    launch = functools.partial(kernel, *arguments, out=out)
    return Entrant(launch, hl.current_device(target).finish, lambda: np.asarray(launch()))


def halide_entrant(benchmark, inputs, output):
    import halide as hl

    target = hl.Target("host-opencl")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Of each float that it rounds to float32.
        parameters, result = benchmark.define(hl, target)
    function, array = result.compile_to_callable(parameters, target), poisoned(output)
    arguments = [hl.Buffer(a) if isinstance(a, np.ndarray) else a for a in [*inputs, array]]

    def result():
        function(*arguments)
        arguments[-1].copy_to_host()
        return array

    return Entrant(functools.partial(function, *arguments), arguments[-1].device_sync, result)


def array_entrant(function, inputs, output, upload, download, wait):
    def uploaded():
        plain = (a.transpose(1, 2, 0) if is_interleaved(a) else a for a in inputs[:1])
        return [*map(upload, plain), *inputs[1:]]

    def result():
        array = download(function(*arguments)).view(output.dtype)
        return array.transpose(2, 0, 1) if is_interleaved(output) else array

    arguments = uploaded()
    launch = functools.partial(function, *arguments)
    return Entrant(launch, wait, result, lambda: download(function(*uploaded())))


def torch_entrant(function, inputs, output):
    import torch

    def upload(array):
        return torch.from_numpy(array.view(np.int16) if array.dtype == np.uint16 else array).cuda()

    return array_entrant(
        function, inputs, output, upload, lambda a: a.cpu().numpy(), torch.cuda.synchronize
    )


def cupy_entrant(function, inputs, output):
    import cupy

    def download(array):
        return cupy.asnumpy(array.astype(output.dtype, copy=False))

    return array_entrant(
        function, inputs, output, cupy.asarray, download, cupy.cuda.runtime.deviceSynchronize
    )


def copy_entrant(inputs, output):
    """The driver's own copy, moving as many bytes as the pipeline must."""
    import cupy

    source = cupy.random.randint(0, 256, (inputs[0].nbytes + output.nbytes) // 2, cupy.uint8)
    copy = cupy.empty_like(source)
    launch = functools.partial(copy.data.copy_from_device_async, source.data, source.nbytes)
    return Entrant(launch, cupy.cuda.runtime.deviceSynchronize, None)


def variations(trials):
    """Every combination of a list such as ["rows=2/4", "lanes=1/2"]."""
    keys = [trial.split("=")[0] for trial in trials]
    values = [map(int, trial.split("=")[1].split("/")) for trial in trials]
    return [dict(zip(keys, each, strict=True)) for each in itertools.product(*values)]


def makers(name, benchmark, inputs, output, target, libraries, trials):
    """For each entrant's name, a function that makes it."""
    ours = functools.partial(halide_c_entrant, benchmark, inputs, output)
    found, fast = {"exact": functools.partial(ours, target, {})}, f"{target}-fast_math"
    if "fast" in libraries:
        found["fast"] = functools.partial(ours, fast, {})
    if "automatic" in libraries:
        found["automatic"] = functools.partial(automatic_entrant, benchmark, inputs, output, target)
    if "opencl" in libraries:
        found["opencl"] = functools.partial(ours, "host-opencl", {})
    tried_target = fast if "fast" in libraries else target
    for sizes in itertools.chain.from_iterable(map(variations, trials)):
        label = " ".join(f"{key}={value}" for key, value in sizes.items())
        found[f"try {label}"] = functools.partial(ours, tried_target, sizes)
    if "halide" in libraries:
        found["halide"] = functools.partial(halide_entrant, benchmark, inputs, output)
    for library, make in (("torch", torch_entrant), ("cupy", cupy_entrant)):
        if library in libraries:
            module = importlib.import_module(f"benchmarks.gpu.in_{library}")
            for way, function in module.FORMULATIONS.get(name, {}).items():
                found[f"{library} {way}".strip()] = functools.partial(
                    make, function, inputs, output
                )
    if "copy" in libraries:
        found["copy"] = functools.partial(copy_entrant, inputs, output)
    return found
