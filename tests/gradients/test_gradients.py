"""Gradients agree with finite differences of the pipeline itself, in float64."""

import numpy as np
import pytest

import halide_c as hl

x, y, c = hl.vars("x y c")
F64 = hl.Float(64)
BC = hl.BoundaryConditions
WIDTH, HEIGHT = 7, 6
REFERENCE = "host-reference"


def func(*definition):
    return hl.lambda_func(*definition)


def check(build, size=(WIDTH, HEIGHT), target="host-simulator", step=1e-6, tolerance=1e-6):
    """`build(image, param)` gives a Func. Returns the gradient for the image."""
    random = np.random.default_rng(1)
    data, weights = random.uniform(0.2, 0.8, (HEIGHT, WIDTH)), random.normal(size=size[::-1])
    image, param = hl.ImageParam(F64, 2, "image"), hl.Param(F64, "param", 0.7)
    image.set(data)
    output = build(image, param)
    d = hl.propagate_adjoints(output, np.array(weights))

    def loss(pixels, value=0.7):
        result = output.realize(size, REFERENCE, param_map={image: pixels, param: value})
        return (np.array(result) * weights).sum()

    expected = np.zeros((HEIGHT + 1, WIDTH + 1))
    for index in np.ndindex(data.shape):
        nudge = np.zeros_like(data)
        nudge[index] = step
        expected[index] = (loss(data + nudge) - loss(data - nudge)) / (2 * step)
    assert expected.any()
    found = np.array(d[image].realize([WIDTH + 1, HEIGHT + 1], target))
    assert found == pytest.approx(expected, abs=tolerance, rel=tolerance)
    slope = (loss(data, 0.7 + step) - loss(data, 0.7 - step)) / (2 * step)
    found = d[param].realize([], target)[()] if d[param].defined() else 0
    assert found == pytest.approx(slope, abs=tolerance, rel=tolerance)
    return d[image]


UNARY = [
    "sqrt",
    "exp",
    "log",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "atanh",
    "erf",
    "fract",
]


@pytest.mark.parametrize(
    "formula",
    [
        lambda v, p: sum(getattr(hl, name)(v * p) * i for i, name in enumerate(UNARY, 1)),
        lambda v, p: hl.acosh(v + p + 1) + hl.atan2(v, p) + hl.pow(v, p) + hl.hypot(v, p) + v**3,
        lambda v, p: v / p - p / v + hl.fma(v, v, p) - hl.abs(v - 0.5) + v % 0.3 + hl.lerp(v, p, v),
        lambda v, p: hl.clamp(v, 0.3, p) + hl.max(v * v, 0.3) + hl.floor(v * 9) + hl.i32(v * 9),
        lambda v, p: hl.select(v > 0.5, hl.sqrt(v - 0.5), hl.log(0.5 - v) * p),
        lambda v, p: hl.strict_float(hl.likely(-v)) * hl.require(p > 0, p, "negative") * (x - y),
    ],
)
def test_arithmetic(formula):
    check(lambda image, p: func(x, y, formula(image[x, y], p)), tolerance=1e-5)


def is_all_gathers(gradient):
    updates = range(gradient.num_update_definitions())
    return all(
        repr(a) == repr(hl.Expr(v))
        for i in updates
        for a, v in zip(gradient.update_args(i), gradient.args(), strict=True)
    )


def convolution(image, p):
    r = hl.RDom([(0, 3), (0, 2)])
    return func(x, y, hl.sum(image[x + r.x, y + r.y] * image[r.x, r.y] * p))


def pooling(reduction):
    def build(image, p):
        r = hl.RDom([(0, 2), (0, 2)])
        return func(x, y, reduction(image[2 * x + r.x, 2 * y + r.y] * p))

    return build


def triangle(image, p):
    r, total = hl.RDom([(0, WIDTH)]), hl.Func()
    r.where(x + r < WIDTH)
    total[x, y] += image[x + r, y] * image[x, y] * p
    return total


def product(image, p):
    r = hl.RDom([(0, HEIGHT)])
    return func(x, y, hl.sum(image[r, y] * image[x, r]))


GATHERS = {
    "stencil": lambda im, p: func(x, y, im[x, y] * im[x + 2, y + 1] + p * im[x + 1, y]),
    "transposed and flipped": lambda im, p: func(x, y, im[y, 4 - x] ** 2),
    "downsampled": lambda im, p: func(x, y, im[2 * x, 2 * y + 1] * im[2 * x + 1, y]),
    "upsampled": lambda im, p: func(x, y, im[(x + 1) / 2, y >> 1] ** 2 * (x + p)),
    "broadcast": lambda im, p: func(x, y, im[x, x + y] * (y + p)),
    "convolution": convolution,
    "matrix product": product,
    "triangle": triangle,
    "average pooling": pooling(hl.sum),
    "max pooling": pooling(hl.maximum),
    "product pooling": pooling(hl.product),
    "argmin": pooling(lambda value: hl.argmin(value)[2]),
}


@pytest.mark.parametrize("name", GATHERS)
def test_regular_reads_become_gathers(name):
    assert is_all_gathers(check(GATHERS[name], size=(3, 3)))


@pytest.mark.parametrize(
    "extend",
    [
        BC.repeat_edge,
        BC.repeat_image,
        BC.mirror_image,
        BC.mirror_interior,
        lambda image: BC.constant_exterior(image, 2),
        lambda image: BC.repeat_edge(func(x, y, image[x, y] ** 2), [(1, 4), (2, 3)]),
        lambda image: func(x, y, image[hl.clamp(2 * x - y, 0, 6), hl.max(hl.min(y, 5), 1)]),
    ],
)
@pytest.mark.parametrize("size", [(9, 8), (2, 1)])
def test_boundary_conditions(extend, size):
    def build(image, p):
        edge = extend(image)
        return func(x, y, edge[x - 9, y] * edge[x + 1, y - 2] + p * edge[x, y + 3])

    check(build, size)


def lookup(image, p):
    table = func(x, hl.sin(image[x, 0] * p))
    position = image[x, y] * 6
    cell = hl.clamp(hl.i32(position), 0, 5)
    return func(x, y, hl.lerp(table[cell], table[cell + 1], position - cell))


def histogram(image, p):
    r, bins = hl.RDom(image), hl.Func()
    bins[x] = hl.f64(0)
    bins[hl.clamp(hl.i32(image[r.x, r.y] * 8), 0, 7)] += image[r.x, r.y] ** 2 * p
    return func(x, y, bins.compute_root()[x] * bins[y])


def recursive_filter(image, p):
    r, f = hl.RDom([(1, WIDTH - 1)]), func(x, y, image[x, y])
    f[r, y] = p * f[r - 1, y] + (1 - p) * f[r, y]
    f[WIDTH - 1 - r, y] = hl.tanh(f[WIDTH - r, y] * f[WIDTH - 1 - r, y]) + f[0, y]
    return f


def summed_area(image, p):
    r, f = hl.RDom([(1, WIDTH - 1), (1, HEIGHT - 1)]), func(x, y, image[x, y])
    r.where(r.x != r.y)
    f[r.x, r.y] += f[r.x - 1, r.y] * p + f[r.x, r.y - 1] - f[r.x - 1, r.y - 1]
    return f


def tuple_scan(image, p):
    r, f = hl.RDom([(1, WIDTH - 1)]), func(x, y, (image[x, y], image[x, y] * p))
    f[r, y] = (f[r - 1, y][1] * f[r, y][0], f[r - 1, y][0] + image[r, y])
    return func(x, y, f[x, y][0] - 2 * f[x, y][1])


def overwrites(image, p):
    r, f = hl.RDom([(0, WIDTH)]), func(x, y, image[x, y])
    f[x, y] = f[x, y] * f[x, y] * p
    f[1, y] = f[2, y] * image[0, y]
    f[r / 3 + 3, y] = image[r, y] ** 2
    f[x, y] -= image[x, 0]
    return f


def horner(image, p):
    r, f = hl.RDom([(0, HEIGHT)]), func(x, y, image[x, y])
    r.where(r != y)
    f[x, y] = f[x, y] * p + image[x, r]
    return f


def pyramid(image, p):
    edge = BC.repeat_edge(image)
    down = func(x, y, edge[2 * x - 1, 2 * y] + edge[2 * x + 1, 2 * y + 1] * edge[2 * x, 2 * y])
    smaller = func(x, y, hl.exp(down[2 * x, y] * p) + down[2 * x + 1, y - 1])
    return func(
        x,
        y,
        image[x, y] * smaller[x / 4 - 1 + 2 * (x % 2), y / 2] + down[hl.i32(x * 0.5), y / 2] ** 2,
    )


IRREGULAR = [
    lookup,
    histogram,
    recursive_filter,
    summed_area,
    tuple_scan,
    overwrites,
    horner,
    pyramid,
]


@pytest.mark.parametrize("build", IRREGULAR)
def test_lookups_scatters_and_updates(build):
    check(build, tolerance=1e-5)


@pytest.mark.parametrize(
    "build", [convolution, pooling(hl.maximum), lookup, recursive_filter, pyramid]
)
def test_gradients_are_scheduled_automatically(build):
    image, p = hl.ImageParam(F64, 2, "image"), hl.Param(F64, "p", 0.7)
    r, output = hl.RDom([(0, 7), (0, 20)]), build(image, p)
    d = hl.propagate_adjoints(func(hl.sum(output[r.x, r.y] ** 2)))
    data = np.random.default_rng(2).uniform(0.2, 0.8, (42, 30))
    for gradient, shape in ((d[image], data.shape), (d[p], ())):
        kernel = hl.jit(gradient, [image, p])
        expected = hl.jit(gradient, [image, p], target=REFERENCE)(data, shape=shape)
        assert (kernel(data, shape=shape) == expected).all()
    assert "vectorize" in hl.jit(d[image], [image, p]).source("schedule", data)


@pytest.mark.parametrize("filtering", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("addressing", ["clamp_to_edge", "clamp", "repeat", "mirrored_repeat"])
def test_samples_to_the_image_and_to_the_coordinates(filtering, addressing):
    sampler = hl.Sampler(addressing, filtering, normalized=addressing.endswith("repeat"), border=1)

    def build(image, p):
        scale = 0.25 if sampler.normalized else 1
        # Coordinates are float32, so these are ones that it holds exactly, clear of the kinks.
        u = (x * 2.0 - 1.8125 + (p - 0.7)) * scale
        v = (y * 2.0 + 0.3125 + image[0, 0] - hl.f64(image.get()[0, 0])) * scale
        return func(x, y, hl.sample(image, sampler, (u, v)))

    check(build, size=(5, 3), step=2**-10, tolerance=2e-4)


def test_funcs_updates_buffers_and_integers_are_indexed_as_in_halide():
    b, p = hl.Buffer(np.array([1, 2, 3], np.uint8)), hl.Param(hl.Float(32), "p", 2.0)
    f, r = func(x, BC.repeat_edge(b)[x] * p), hl.RDom([(0, 3)])
    f[1] = 5.0
    f[x] += b[x]
    d = hl.propagate_adjoints(func(hl.sum(f[r] * f[r])))
    values = [np.array(d[key].realize([3])).tolist() for key in (f, (f, -1), (f, 0), (f, 1), b)]
    assert values == [[6, 0, 18], [6, 0, 18], [6, 14, 18], [6, 14, 18], [18, 14, 54]]
    assert (d[p].type(), d[p].realize()[()]) == (hl.Float(32), 60)
    assert d[b] is d[b]
    assert not d[f, 2].defined()
    assert not d[hl.Param(hl.Float(32), "unrelated")].defined()


def test_a_tuple_has_a_tuple_of_adjoints_and_a_long_chain_needs_no_recursion():
    first = func(x, (hl.f32(x), hl.f32(x), x))
    chain = func(x, first[x][0] * 3)
    for _ in range(1100):
        chain = func(x, chain[x] + 1)
    d = hl.propagate_adjoints(chain, func(x, hl.f32(x)), [(1, 2)])
    found = d[first].realize([4], "host-simulator")
    assert [np.array(each).tolist() for each in found] == [[0, 3, 6, 0], [0] * 4, [0] * 4]


def test_what_cannot_be_differentiated_matters_only_if_it_is_asked_for():
    image, p, q = hl.ImageParam(F64, 1, "image"), hl.Param(F64, "p", 1), hl.Param(F64, "q", 1)
    r, outside, scattered = hl.RDom([(0, 4)]), hl.Func(), func(x, hl.f64(0))
    outside.define_extern(lambda given, out: out.fill(given), [p], F64, 1)
    scattered[r / 2] = hl.max(scattered[r / 2], image[r])
    image.set(np.ones(4))
    d = hl.propagate_adjoints(func(hl.sum((outside[r] + scattered[r]) * q)))
    assert d[q].realize()[()] == 6
    with pytest.raises(hl.HalideError, match="extern stage"):
        d[p]
    with pytest.raises(hl.HalideError, match="overwrite a point several times"):
        d[image]
    with pytest.raises(hl.HalideError, match="not one number"):
        hl.propagate_adjoints(scattered)
    with pytest.raises(hl.HalideError, match="but its adjoint has 2"):
        hl.propagate_adjoints(scattered, np.ones((2, 2)))
    with pytest.raises(TypeError):
        hl.propagate_adjoints(scattered, scattered)


@pytest.mark.parametrize(
    "coordinate",
    [
        lambda data: (hl.i32(data[x]) * 2**24 + 2**30) >> 28,
        lambda data: hl.min(hl.max(hl.i32(data[x]) * 2**24, -3), 5),
        lambda data: func(x, hl.i32(hl.u8(data[x] + 200)) / 32).compute_root()[x] - 8,
        lambda data: func(x, func(x, x * 0.5)[x + 1] < 3)[x] + func(x, x / 4)[x - 20],
    ],
)
def test_a_lookup_is_bounded_where_its_coordinate_wraps_or_comes_from_a_func(coordinate):
    image, data = hl.ImageParam(F64, 1, "image"), hl.Buffer(np.arange(0, 256, 9, np.uint8))
    table, place = func(x, image[x + 8] * 3), coordinate(data)
    d = hl.propagate_adjoints(func(x, table[place] ** 2), np.ones(29))
    image.set(np.arange(16.0))
    counts = np.bincount(np.array(func(x, place).realize([29], REFERENCE)) + 8, minlength=16)
    assert (np.array(d[image].realize([16], REFERENCE)) == 18 * np.arange(16) * counts).all()


@pytest.mark.parametrize("offset", [0, x])
def test_a_func_that_is_read_anywhere_needs_a_clamp(offset):
    image, flow = hl.ImageParam(F64, 1, "image"), hl.ImageParam(F64, 1, "flow")
    table = func(x, image[x] * 2)
    d = hl.propagate_adjoints(func(x, table[offset + hl.i32(flow[x])]), np.ones(4))
    with pytest.raises(hl.BoundsError, match="could be anything, in dimension 0"):
        d[image]


def test_shared_terms_are_visited_once_and_deep_coordinates_are_refused():
    image = hl.ImageParam(F64, 1, "image")
    place = hl.Expr(x)
    for _ in range(60):
        place = hl.min(place + 1, 5) + hl.min(place, 0)
    value = image[place]
    for _ in range(60):
        value = (value + value) / 2
    d = hl.propagate_adjoints(func(x, value), np.ones(2))
    assert np.array(d[image].realize([6], REFERENCE)).tolist() == [0, 0, 0, 0, 0, 2]
    for _ in range(300_000):
        place += 1
    with pytest.raises(hl.HalideError, match="nest too deeply"):
        hl.propagate_adjoints(func(x, image[place]), np.ones(2))


def test_an_obstacle_is_reported_through_any_value_of_a_tuple_and_for_each_cause():
    image, r = hl.ImageParam(F64, 1, "image"), hl.RDom([(0, 4)])
    pair, moved, chased = func(x, (hl.f64(1), hl.f64(1))), func(x, hl.f64(0)), func(x, hl.f64(0))
    pair[r / 2] = (pair[r / 2][1], image[r])
    moved[hl.scatter([0, 1])] = hl.gather([image[1], image[0]])
    chased[hl.clamp(hl.i32(chased[0]), 0, 3)] = image[0]
    causes = {
        "several times": pair[r][0],
        "a scatter or a gather": moved[r],
        "its own values": chased[r],
        "SamplerParam": hl.sample(image, hl.SamplerParam("sampler"), [r * 0.5]),
    }
    for cause, value in causes.items():
        d = hl.propagate_adjoints(func(hl.sum(value)))
        with pytest.raises(hl.HalideError, match=cause):
            d[image]


@pytest.mark.parametrize("index", [hl.min(hl.max(x, 5), 2), hl.max(hl.min(x, 2), 5)])
def test_of_two_limits_that_cross_the_outer_one_wins(index):
    check(lambda image, p: func(x, y, image[index, y] * p))
