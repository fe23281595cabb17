"""Programs written for Halide give the same types and values under both packages."""

import enum
import itertools
import operator

import halide
import numpy as np
import pytest

import halide_c

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 24, 32), np.uint8)


def brighten(hl):
    x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
    image, f = hl.Buffer(PIXELS), hl.Func("brighter")
    f[x, y, c] = hl.cast(hl.UInt(8), hl.min(hl.cast(hl.Float(32), image[x, y, c]) * 1.5, 255.0))
    return f.realize([image.width(), image.height(), image.channels()])


def tiled_blur(hl):
    x, y, c, xi, yi, tile = hl.vars("x y c xi yi tile")
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    edge = hl.BoundaryConditions.repeat_edge(image)
    rows, blur = hl.funcs("rows blur")
    rows[x, y, c] = hl.u16(edge[x - 1, y, c]) + 2 * hl.u16(edge[x, y, c]) + edge[x + 1, y, c]
    blur[x, y, c] = hl.u8((rows[x, y - 1, c] + 2 * rows[x, y, c] + rows[x, y + 1, c]) / 16)
    blur.tile(x, y, xi, yi, 16, 4).fuse(x, y, tile).parallel(tile).vectorize(xi, 8)
    rows.store_at(blur, tile).compute_at(blur, yi).vectorize(x, 8)
    image.set(hl.Buffer(PIXELS))
    return blur.realize([32, 24, 3])


def equalize(hl):
    x, y, i = hl.vars("x y i")
    image = hl.Buffer(PIXELS[0])
    histogram, cumulative, out = hl.funcs("histogram cumulative out")
    r, bins = hl.RDom(image), hl.RDom([(1, 255)])
    histogram[i] = 0
    histogram[image[r.x, r.y]] += 1
    cumulative[i] = histogram[0]
    cumulative[bins.x] = cumulative[bins.x - 1] + histogram[bins.x]
    out[x, y] = hl.u8_sat(cumulative[image[x, y]] * 255 / PIXELS[0].size)
    histogram.compute_root()
    cumulative.compute_root()
    return out.realize([32, 24])


def disc(hl):
    x, y = hl.vars("x y")
    radius, f = hl.Param(hl.Int(32), "radius", 3), hl.Func()
    r = hl.RDom([(0, 7), (0, 7)])
    r.where((r.x - 3) * (r.x - 3) + (r.y - 3) * (r.y - 3) <= radius * radius)
    f[x, y] = x + y
    f[r.x, r.y] *= 2
    return f.realize([7, 7])


def collatz(hl):
    x, t = hl.vars("x t")
    r, state, out = hl.RDom([(1, 20)]), hl.Func(), hl.Func()
    state[x, t] = (x + 1, hl.u8(0))
    value, odd_steps = state[x, r.x - 1][0], state[x, r.x - 1][1]
    state[x, r.x] = hl.select(
        value % 2 == 0, (value / 2, odd_steps), (3 * value + 1, odd_steps + 1)
    )
    steps = hl.RDom([(0, 21)])
    when, peak = hl.argmax(state[x, steps.x][0])
    out[x] = hl.mux(x % 3, [when, peak, hl.i32(state[x, 20][1])])
    return out.realize([30])


def implicit_vars(hl):
    x, image, doubled = hl.Var("x"), hl.ImageParam(hl.UInt(8), 3), hl.Func()
    doubled[x, hl._] = hl.widening_add(image[x, hl._], image[31 - x, hl._])
    out = np.empty(PIXELS.shape, np.uint16)
    doubled.compile_to_callable([image])(PIXELS, out)
    return out


@pytest.mark.parametrize("program", [brighten, tiled_blur, equalize, disc, collatz, implicit_vars])
def test_a_program_gives_the_same_array(program):
    ours, theirs = np.asarray(program(halide_c)), np.asarray(program(halide))
    np.testing.assert_array_equal(ours, theirs, strict=True)


def outcome(hl, function, casts):
    """The type of a function of these casts of a Var and numbers, or that it was refused."""
    args = [getattr(hl, cast)(hl.Var("x")) if isinstance(cast, str) else cast for cast in casts]
    try:
        return str(function(*args).type())
    except hl.HalideError:
        return "refused"


INTEGERS, FLOATS = ["u8", "u32", "i16", "i32", "i64", 3], ["f32", "f64", 0.5]


@pytest.mark.parametrize("name", ["add", "truediv", "floordiv", "mod", "lt", "and_"])
def test_an_operator_gives_the_same_type(name):
    function, casts = getattr(operator, name), INTEGERS + FLOATS * (name != "and_")
    pairs = [pair for pair in itertools.product(casts, casts) if str in map(type, pair)]
    for pair in pairs:
        assert outcome(halide_c, function, pair) == outcome(halide, function, pair), pair


def test_enumerations_have_all_of_halides_members():
    for name in halide_c._base.enums.__all__:
        ours, theirs = getattr(halide_c, name), getattr(halide, name)
        assert issubclass(ours, enum.Enum)
        members = {str(member): int(member) for member in ours}
        members.pop("TypeCode.BFloat", None)  # Halide's Python package leaves it out.
        assert members == {str(member): int(member) for member in theirs.__members__.values()}
