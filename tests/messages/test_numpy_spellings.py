"""NumPy's functions on Exprs, and its dtypes for Types."""

import numpy as np
import pytest

import halide_c as hl
from halide_c.testing import assert_same

x = hl.Var("x")
SAMPLES = {
    np.float32: [-2.5, -1, 0, 0.5, 1.5, 3, np.inf, np.nan],
    np.int16: [-32768, -3, -1, 0, 1, 2, 200, 32767],
    np.uint8: [0, 1, 2, 3, 100, 127, 128, 255],
}

EXACT = [
    *(np.add, np.subtract, np.multiply, np.minimum, np.maximum, np.logical_and, np.logical_or),
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.abs, abs, np.negative, np.square, np.sign, np.floor, np.ceil, np.trunc, np.round),
    *(np.isnan, np.isinf, np.isfinite, np.logical_not),
    lambda a: +a,
    lambda a: np.maximum(a, 2),
    lambda a: np.minimum(2, a),
    lambda a: np.clip(a, 1, 100),
    lambda a: np.clip(a, None, 2),
    lambda a: np.where(a > 1, a, 0),
    lambda a: np.where(a, 7, a),
    lambda a: np.where(a > 1, False, True),
    lambda a: np.clip(a, min=1, max=2),
    lambda a: np.power(a, 2),
    lambda a: np.mod(a, 3),
    lambda a: a.astype(bool),
    lambda a: np.divide(a, 4).astype(np.float32),
    lambda a: np.maximum(a.astype(np.float32), np.nan),
    lambda a: np.float32(3) - a,
    lambda a: np.uint8(3) < a,
]


def both_ways(functions, array):
    """Each function's result from a pipeline, with NumPy's own."""
    image = hl.Buffer(array)
    counts = [getattr(function, "nin", 1) for function in functions]
    calls = list(zip(functions, counts, strict=True))
    exprs = [function(*[image[x], image[len(array) - 1 - x]][:n]) for function, n in calls]
    results = hl.lambda_func(x, exprs).realize([len(array)], "host-reference")
    with np.errstate(all="ignore"):
        expected = [function(*[array, array[::-1]][:n]) for function, n in calls]
    return zip(map(np.asarray, results), expected, strict=True)


@pytest.mark.parametrize("dtype", SAMPLES)
def test_exact_functions_give_numpys_values_and_types(dtype):
    for number, (found, expected) in enumerate(both_ways(EXACT, np.array(SAMPLES[dtype], dtype))):
        np.testing.assert_array_equal(found, expected, f"function {number}", strict=True)


def test_float_functions_are_the_ones_of_the_same_meaning():
    names = "sqrt exp log sin cos tan sinh cosh tanh hypot rint arctan2"
    functions = [getattr(np, name) for name in names.split()]
    functions += [getattr(np, f"arc{each}{h}") for each in ("sin", "cos", "tan") for h in ("", "h")]
    for found, expected in both_ways(functions, np.float32([0.25, 0.5, 0.7, 1.5])):
        np.testing.assert_allclose(found, expected, 1e-6)


def test_a_numpy_integer_on_the_left_of_a_slash_is_still_the_operator():
    assert_same(hl.lambda_func(x, np.int32(7) / (x + 1)).realize([3]), np.int32([7, 3, 2]))


@pytest.mark.parametrize("spelling", [np.uint16, np.dtype("u2"), np.dtype(">u2"), "uint16"])
def test_a_dtype_serves_wherever_a_type_does(spelling):
    wanted, host = hl.UInt(16), hl.get_host_target()
    extern = hl.Func()
    extern.define_extern(lambda out: None, [], spelling, 1)
    made = [
        *(make(spelling, x) for make in (hl.cast, hl.saturating_cast)),
        *(hl.reinterpret(spelling, hl.i16(x)), hl.extract_bits(spelling, x, 0), x.astype(spelling)),
        *(hl.undef(spelling), hl.Param(spelling), hl.ImageParam(spelling, 2), extern),
        *(hl.Func(spelling, 1, "f"), hl.Func([spelling], 1, "f"), hl.Parameter(spelling, True, 1)),
        *(hl.Buffer(spelling, [2]), hl.Buffer(type=spelling, sizes=[2])),
        *(hl.Buffer.make_scalar(spelling), hl.Buffer.make_interleaved(spelling, 1, 1, 3)),
        hl.Buffer.make_bounds_query(spelling, [2]),
    ]
    assert [each.type() for each in made] == [wanted] * len(made)
    assert host.natural_vector_size(spelling) == host.natural_vector_size(wanted)
    assert hl.evaluate(hl.target_natural_vector_size(spelling)) == host.natural_vector_size(wanted)
    assert host.supports_type(spelling)
    assert hl.Int(32).can_represent(spelling)
    assert not hl.Int(16).can_represent(spelling)


@pytest.mark.parametrize(
    "library", ["ml_dtypes", pytest.param("jax.numpy", marks=pytest.mark.slow)]
)
def test_other_libraries_bfloat16_arrays_go_in(library):
    module = pytest.importorskip(library)
    values = np.float32([1, -2.5, 3 * 2.0**100])
    array = getattr(module, "asarray", np.asarray)(values, module.bfloat16)
    image = hl.ImageParam(module.bfloat16, 1)
    assert image.type() == hl.Buffer(array).type() == hl.BFloat(16)
    widen = hl.lambda_func(x, hl.f32(image[x]))
    assert_same(hl.jit(widen, [image])(array), values)
    image.set(array)
    assert_same(widen.realize([3]), values)
    out = np.zeros(3, module.bfloat16)
    hl.jit(hl.lambda_func(x, -image[x]), [image])(array, out=out)
    assert_same(out.astype(np.float32), -values)
