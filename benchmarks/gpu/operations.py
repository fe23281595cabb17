"""What is not a stencil, on CUDA tensors with no schedule, beside PyTorch's own operation."""

import argparse
import functools

import halide_c as hl
from benchmarks import results
from benchmarks.gpu.entrants import Entrant
from benchmarks.gpu.timing import describe_times, measure, table_beside

x, y = hl.vars("x y")


def row_sum(image, value):
    return hl.lambda_func(y, hl.sum(value(hl.RDom([(0, image.width())]).x)))


def softmax(image):
    peak = hl.lambda_func(y, hl.maximum(image[hl.RDom([(0, image.width())]).x, y]))
    weight = hl.lambda_func(x, y, hl.exp(image[x, y] - peak[y]))
    return hl.lambda_func(x, y, weight[x, y] / row_sum(image, lambda r: weight[r, y])[y])


def layer_norm(image):
    centred = hl.lambda_func(
        x, y, image[x, y] - row_sum(image, lambda r: image[r, y])[y] / image.width()
    )
    variance = row_sum(image, lambda r: centred[r, y] ** 2)[y] / image.width()
    return hl.lambda_func(x, y, centred[x, y] / hl.sqrt(variance + 1e-5))


def deviation(image):
    r, count = hl.RDom(image), hl.f32(image.width()) * image.height()
    mean, spread = hl.funcs("mean spread")
    mean[()] = hl.sum(image[r.x, r.y]) / count
    spread[()] = hl.sqrt(hl.sum((image[r.x, r.y] - mean[()]) ** 2) / count)
    return spread


def histogram(image):
    r, counts = hl.RDom(image), hl.lambda_func(x, 0)
    counts[hl.clamp(hl.i32(image[r.x, r.y] * 256), 0, 255)] += 1
    return counts.bound(x, 0, 256)


def running_sum(image, dimension):
    r, total = hl.RDom([(1, image.dim(dimension).extent() - 1)]), hl.lambda_func(x, y, image[x, y])
    here, before = ((x, at) if dimension else (at, y) for at in (r.x, r.x - 1))
    total[here] += total[before]
    return total


def product(image):
    r = hl.RDom([(0, image.width())])
    return hl.lambda_func(x, y, hl.sum(image[r.x, y] * image[x, r.x]))


def doubled(image):
    return hl.lambda_func(x, y, image[x, y] * 2)


# Each one's definition, the side of its input, and PyTorch's.
OPERATIONS = {
    "softmax": (softmax, 4096, lambda torch, a: a.softmax(1)),
    "layer norm": (layer_norm, 4096, lambda torch, a: torch.layer_norm(a, a.shape[1:])),
    "mean and deviation": (deviation, 4096, lambda torch, a: torch.std_mean(a, correction=0)[0]),
    "histogram": (histogram, 4096, lambda torch, a: a.histc(256, 0, 1)),
    "cumsum of rows": (
        functools.partial(running_sum, dimension=0),
        4096,
        lambda torch, a: a.cumsum(1),
    ),
    "cumsum of columns": (
        functools.partial(running_sum, dimension=1),
        4096,
        lambda torch, a: a.cumsum(0),
    ),
    "transpose": (
        lambda image: hl.lambda_func(x, y, image[y, x]),
        4096,
        lambda torch, a: a.T.contiguous(),
    ),
    "product": (product, 2048, lambda torch, a: a @ a),
    "small call": (doubled, 8, lambda torch, a: a * 2),
}


def kernel_for(name):
    image = hl.ImageParam(hl.Float(32), 2, "image")
    return hl.jit(OPERATIONS[name][0](image), [image])


def main():
    import torch

    parser = argparse.ArgumentParser("python -m benchmarks.gpu.operations", description=__doc__)
    parser.add_argument("names", nargs="*", default=[*OPERATIONS])
    options, rows = results.parse(parser), {}
    for name in options.names:
        _, side, theirs = OPERATIONS[name]
        given = torch.rand(side, side, device="cuda")
        calls = {
            "exact": kernel_for(name),
            "PyTorch": functools.partial(theirs, torch),
            "copy": torch.clone,
        }
        calls = {who: functools.partial(call, given) for who, call in calls.items()}
        torch.testing.assert_close(
            calls["exact"](), calls["PyTorch"](), rtol=1e-4, atol=1e-4, check_dtype=False
        )
        times = measure(
            {who: Entrant(call, torch.cuda.synchronize, None) for who, call in calls.items()}
        )
        rows[f"{name}, {side} x {side}"] = times
        print(describe_times(name, times), flush=True)
    table = table_beside("PyTorch", "Operations on float32 tensors", rows)
    results.publish(options, "gpu.operations", [table], ["torch"], hl.current_device("host-cuda"))


if __name__ == "__main__":
    main()
