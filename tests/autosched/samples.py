"""Small unscheduled pipelines, and ways to look at the schedules that they are given."""

import re

import numpy as np

import halide_c as hl

x, y, c = hl.vars("x y c")
LARGE = (1200, 1600)


def noise(shape, dtype=np.float32):
    return (np.random.default_rng(0).random(shape) * 200).astype(dtype)


def schedule_for(kernel, *shapes, dtype=np.float32, **keywords):
    return kernel.source("schedule", *(np.empty(shape, dtype) for shape in shapes), **keywords)


def line_of(schedule, name):
    return "\n".join(re.findall(rf"^{name}(?:_\d+)?\..*", schedule, re.MULTILINE))


def box_blur(rank=2, **options):
    image = hl.ImageParam(hl.Float(32), rank, "image", **options)
    rest = [c][: rank - 2]
    edge = hl.BoundaryConditions.repeat_edge(image)
    rows, blur = hl.funcs("rows blur")
    rows[x, y, *rest] = sum(edge[x + i, y, *rest] for i in range(-3, 4))
    blur[x, y, *rest] = sum(rows[x, y + i, *rest] for i in range(-3, 4))
    return image, blur


def box_sums(array):
    padded = np.pad(array, [(3, 3), (3, 3), (0, 0)][: array.ndim], "edge")
    rows = sum(padded[:, i : i + array.shape[1]] for i in range(7))
    return sum(rows[i : i + array.shape[0]] for i in range(7))


def product():
    a, b = (hl.ImageParam(hl.Float(32), 2, name) for name in "ab")
    total, k = hl.Func("total"), hl.RDom([(0, a.width())])
    total[x, y] += a[k.x, y] * b[x, k.x]
    return [a, b], total


def whole_sum(element):
    image = hl.ImageParam(element, 2, "image")
    total, r = hl.Func("total"), hl.RDom([(0, image.width()), (0, image.height())])
    total[()] += image[r.x, r.y]
    return [image], total


def histogram():
    image = hl.ImageParam(hl.UInt(8), 2, "image")
    counts, r = hl.Func("counts"), hl.RDom([(0, image.width()), (0, image.height())])
    counts[x] = 0
    counts[hl.i32(image[r.x, r.y])] += 1
    return [image], counts.bound(x, 0, 256)


def transposed():
    image, turned = hl.ImageParam(hl.Float(32), 2, "image"), hl.Func("turned")
    turned[x, y] = image[y, x] + 1
    return [image], turned
