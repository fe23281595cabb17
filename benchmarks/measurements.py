"""The measurements. Each is meant for a new process, where no library has any state yet."""

import functools
import itertools

import numpy as np

from benchmarks import machine, pipelines
from benchmarks.benchmark import correlate, interleaved_photograph
from benchmarks.contenders import CONTENDERS


def run_and_check(benchmark, function, arrays, expected, who):
    inputs, output = arrays
    output[...] = 77  # So that the last contender's answer cannot pass for this one's.
    function(*inputs, output)
    benchmark.check(output, expected, who)


def time_runs(name, contenders, threads, seconds, with_peers):
    """Seconds by contender, all on the same memory, and by peer and limit if they are wanted."""
    benchmark = pipelines.load(name)
    small, large = (benchmark.make_arrays(*s) for s in (benchmark.small_size, benchmark.size))
    small_expected, expected = benchmark.expected(*small[0]), None
    compiled = {who: CONTENDERS[who].compile(benchmark.define) for who in contenders}
    for who, function in compiled.items():
        run_and_check(benchmark, function, small, small_expected, f"{name}: {who}")
        if expected is None:
            function(*large[0], large[1])
            expected = large[1].copy()
        run_and_check(benchmark, function, large, expected, f"{name}: {who}, beside the first,")
    if "halide" in compiled:
        compiled["control"] = compiled["halide"]
    calls = {who: functools.partial(f, *large[0], large[1]) for who, f in compiled.items()}
    times = machine.take_turns(calls, seconds)
    if with_peers:
        times |= time_limit(benchmark, large, contenders, threads)
        times |= time_peers(benchmark, large, expected, name)
    return times


def array_bytes(arrays):
    inputs, output = arrays
    return output.nbytes + sum(array.nbytes for array in inputs if isinstance(array, np.ndarray))


def time_limit(benchmark, arrays, contenders, threads):
    fusing = [who for who in contenders if who in ("halide", "fast")]
    if benchmark.operations and fusing:
        rate = machine.peak_operations_per_second(CONTENDERS[fusing[0]], threads)
        return {"arithmetic": benchmark.operations / rate}
    return {"copy": machine.copy_seconds(array_bytes(arrays), threads)}


def time_peers(benchmark, arrays, expected, name):
    """Peers go last and one at a time, because their idle threads spin for a long while."""
    inputs, output = arrays
    results = []
    times = {"NumPy": machine.elapsed(lambda: results.append(benchmark.expected(*inputs)))}
    benchmark.check(expected, results[0], f"{name}: at full size, the first contender")
    for who, function in benchmark.peers.items():
        run_and_check(benchmark, function, arrays, results[0], f"{name}: {who}")
        times |= machine.take_turns({who: functools.partial(function, *inputs, output)}, 0.2)
    return times


def start_up(contender):
    """Pays, and times, what a compiler costs only once in a process, with a trivial pipeline."""

    def define(hl, target):
        x, ramp = hl.Var("x"), hl.Func("ramp")
        ramp[x] = x
        return [], ramp

    contender.load()
    return machine.elapsed(lambda: contender.compile(define)(np.empty(1, np.int32)))


def time_first_result(name, who, with_memory):
    """Seconds from defining a pipeline to its first, small result; then the bytes of a full run."""
    benchmark, contender = pipelines.load(name), CONTENDERS[who]
    inputs, output = benchmark.make_arrays(*benchmark.small_size)
    result, compiled = {"start": start_up(contender)}, None

    def compile_and_run():
        nonlocal compiled
        compiled = contender.compile(benchmark.define)
        compiled(*inputs, output)

    result["seconds"] = machine.elapsed(compile_and_run)
    benchmark.check(output, benchmark.expected(*inputs), f"{name}: {who}")
    if with_memory:
        inputs, output = benchmark.make_arrays(*benchmark.size)
        output[...] = 0
        # Several runs, so that whatever a run keeps for the next is counted.
        result["scratch"] = machine.peak_growth(lambda: [compiled(*inputs, output) for _ in "123"])
        result["arrays"] = array_bytes((inputs, output))
    return result


def time_chain(length, who):
    """The seconds and bytes that it takes to get a first result from a chain of root stencils."""

    def define(hl, target):
        image = hl.ImageParam(hl.UInt(16), 2, "image")
        x, y = hl.vars("x y")
        stages = [image, *(hl.Func(f"stage{i}") for i in range(length))]
        for i, (source, stage) in enumerate(itertools.pairwise(stages)):
            stage[x, y] = source[x, y] + source[x + 1, y] + source[x + 2, y] + i
            stage.compute_root().vectorize(x, target.natural_vector_size(hl.UInt(16)))
        return [image], stages[-1]

    image = np.random.default_rng(0).integers(0, 1 << 16, (8, 64 + 2 * length), np.uint16)
    output = np.empty((8, 64), np.uint16)
    contender, result = CONTENDERS[who], {}
    start_up(contender)

    def compile_and_run():
        result["seconds"] = machine.elapsed(lambda: contender.compile(define)(image, output))

    result["bytes"] = machine.peak_growth(compile_and_run)
    for i in range(length):
        image = correlate(image, [1, 1, 1], -1) + i
    np.testing.assert_array_equal(output, image)
    return result


def time_layouts(size):
    """Seconds to sharpen one photograph, by how its colours lie in memory."""
    from examples.sharpen import make_kernel, sharpen_with_numpy

    planes = interleaved_photograph(*size)
    photographs = {"Planar": planes.copy(), "Interleaved": planes}
    expected, calls = sharpen_with_numpy(planes.transpose(1, 2, 0), 1.5), {}
    for name, photograph in photographs.items():
        pixels = photograph.transpose(1, 2, 0)
        calls[name] = functools.partial(make_kernel(), pixels, 1.5, out=np.empty_like(pixels))
        np.testing.assert_array_equal(calls[name](), expected, name)
    return machine.take_turns(calls, 0.3)


def time_tiny_calls(modules):
    """Seconds to add two 8x8 arrays into a third."""

    def define(hl, target):
        a, b = (hl.ImageParam(hl.Float(32), 2, name) for name in "ab")
        x, y = hl.vars("x y")
        total = hl.Func("total")
        total[x, y] = a[x, y] + b[x, y]
        return [a, b], total.vectorize(x, 8)

    a, b = np.random.default_rng(0).random((2, 8, 8), np.float32)
    out, repeats = np.empty_like(a), range(1000)
    calls = {"np.add": lambda: [np.add(a, b, out=out) for _ in repeats]}
    if "halide" in modules:
        theirs = CONTENDERS["halide"].compile(define)
        calls["Halide's Callable"] = lambda: [theirs(a, b, out) for _ in repeats]
    if "halide_c" in modules:
        ours, hl = CONTENDERS["exact"].compile(define), CONTENDERS["exact"].load()
        parameters, total = define(hl, None)
        kernel = hl.jit(total, parameters)
        calls["Our Callable"] = lambda: [ours(a, b, out) for _ in repeats]
        calls["Our Kernel"] = lambda: [kernel(a, b, out=out) for _ in repeats]
    for who, call in calls.items():
        out[...] = 0
        call()
        np.testing.assert_array_equal(out, a + b, who)
    return {who: best / len(repeats) for who, best in machine.take_turns(calls, 0.2).items()}
