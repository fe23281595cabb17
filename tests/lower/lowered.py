"""Small pipelines that the tests of lowering share, and ways to look at what they became."""

import re

import numpy as np

import halide_c as hl

x, y, c, xo, yo, xi, yi = hl.vars("x y c xo yo xi yi")
ro, ri = hl.RVar("ro"), hl.RVar("ri")
Tail = hl.TailStrategy


def noted(value, *coordinates):
    """`value`, which prints the coordinates each time that it is computed."""
    return value + hl.print(*coordinates) * 0


def grid(width, height):
    return np.add.outer(10 * np.arange(height), np.arange(width)).astype(np.int32)


def producer_and_consumer(*, prints=False):
    """`g` is a 2x3 stencil of `f`, which is the grid."""
    f, g = hl.funcs("f g")
    f[x, y] = noted(x + 10 * y, x, y) if prints else x + 10 * y
    g[x, y] = f[x, y] + f[x + 1, y + 2]
    return f, g


def stencil_of_grid(width, height):
    return 2 * grid(width, height) + 21


def run(func, *sizes):
    """The result, on which the checking interpreter and the compiled code must agree."""
    result = np.asarray(func.realize(list(sizes), "host"))
    np.testing.assert_array_equal(func.realize(list(sizes), "host-simulator"), result)
    return result


def statement(outputs, *values, inputs=(), **options):
    """The body that is compiled for a call, without the entry checks or names' suffixes."""
    text = hl.jit(outputs, list(inputs), autoschedule=False).source("stmt", *values, **options)
    return re.sub(r"\$\d+", "", re.split(r"^check .*\n", text, flags=re.MULTILINE)[-1])


def allocation(text, name):
    """The line that allocates a Func."""
    return re.search(rf"^ *allocate {name}: .*", text, re.MULTILINE)[0]


def elements(text, name):
    """How many elements a Func's buffer has, or None if that is not a constant."""
    count = re.search(r"\[(.*)\]", allocation(text, name))[1]
    return int(count) if count.isdigit() else None
