"""Recovers the settings of a photo filter from one image before it and after it.

The filter is an ordinary pipeline with four Params. `propagate_adjoints` gives the gradient of its
error with respect to each, `hl.jit` schedules that, and gradient descent does the rest.
"""

import numpy as np

import halide_c as hl

SECRET = {"radius": 1.4, "sharpness": 0.8, "gamma": 0.7, "vignette": 0.5}
START = {"radius": 1.0, "sharpness": 0.2, "gamma": 1.0, "vignette": 0.0}

x, y = hl.vars("x y")
photo = hl.ImageParam(hl.Float(32), 2, "photo")
target = hl.ImageParam(hl.Float(32), 2, "target")
params = [hl.Param(hl.Float(32), name) for name in START]


def photo_filter() -> hl.Func:
    """An unsharp mask, a tone curve and a vignette."""
    radius, sharpness, gamma, vignette = params
    bell, weight, rows, soft, result = hl.funcs("bell weight rows soft result")
    tap = hl.RDom([(-4, 9)])
    bell[x] = hl.exp(-x * x / (2 * radius * radius))
    weight[x] = bell[x] / hl.sum(bell[tap])
    edge = hl.BoundaryConditions.repeat_edge(photo)
    rows[x, y] = hl.sum(weight[tap] * edge[x + tap, y])
    soft[x, y] = hl.sum(weight[tap] * rows[x, y + tap])
    sharp = hl.max(photo[x, y] + sharpness * (photo[x, y] - soft[x, y]), 0.001)
    off_centre = (hl.f32(x) / photo.width() - 0.5) ** 2 + (hl.f32(y) / photo.height() - 0.5) ** 2
    result[x, y] = hl.pow(sharp, gamma) * (1 - vignette * off_centre)
    return result


def error_and_gradient(result: hl.Func) -> hl.Kernel:
    """The mean squared error, and its derivative with respect to each Param."""
    pixel, error = hl.RDom(target), hl.Func("error")
    squares = (result[pixel.x, pixel.y] - target[pixel.x, pixel.y]) ** 2
    error[()] = hl.sum(squares) / (target.width() * target.height())
    d = hl.propagate_adjoints(error)
    return hl.jit([error, *(d[param] for param in params)], [photo, target, *params])


def main() -> None:
    """Fits the Params with Adam, and prints how they converge."""
    random = np.random.default_rng(0)
    before = random.uniform(0.3, 0.9, (24, 32)).repeat(4, 0).repeat(4, 1).astype(np.float32)
    result = photo_filter()
    after = hl.jit(result, [photo, *params])(before, **SECRET)
    measure = error_and_gradient(result)

    values, mean, variance = np.array(list(START.values())), np.zeros(4), np.zeros(4)
    for step in range(1, 401):
        error, *slopes = measure(before, after, *values, shape=())
        mean += 0.1 * (np.array(slopes) - mean)
        variance += 0.01 * (np.array(slopes) ** 2 - variance)
        values -= 0.02 * mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.99**step)) + 1e-6)
        if step % 100 == 1:
            print(f"step {step:3}: error {error:.2e}")
    for name, value in zip(START, values, strict=True):
        print(f"{name} = {value:.2f} (really {SECRET[name]:.2f})")


if __name__ == "__main__":
    main()
