"""What a compiled function does with its arguments: results, error codes and bounds queries."""

import ctypes

import numpy as np
import pytest
from aot.linking import HANDLER, Library, blur, blurred, buffer_of, linked, noise

import halide_c as hl

x, y, c = hl.vars("x y c")
ONE = np.float32(1)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return linked(tmp_path_factory.mktemp("ours"), *blur())


@pytest.fixture(scope="module")
def halides(tmp_path_factory):
    import halide

    return linked(tmp_path_factory.mktemp("halides"), *blur(halide), package=halide)


@pytest.mark.parametrize("height, width", [(40, 64), (21, 37), (1, 1), (3, 5), (0, 7)])
@pytest.mark.parametrize(
    "view", [lambda a: a, np.asfortranarray, lambda a: a[::-1, ::-1].copy()[::-1, ::-1]]
)
def test_any_size_and_strides_work(ours, height, width, view):
    pixels, result = view(noise(height + 2, width + 2)), view(np.zeros((height, width), np.float32))
    assert ours.call("f", pixels, np.float32(1.5), result) == 0
    np.testing.assert_array_equal(result, blurred(pixels, 1.5))


def test_buffers_may_have_mins(ours):
    pixels, result = noise(30, 30), np.zeros((8, 16), np.float32)
    assert ours.call("f", buffer_of(pixels, [-5, 10]), ONE, buffer_of(result, [-2, 12])) == 0
    np.testing.assert_array_equal(result, blurred(pixels, 1)[2:10, 3:19])


def negative_extent():
    buffer = buffer_of(np.zeros((8, 8), np.float32))
    buffer.dim[1].extent = -1
    return buffer


FAULTS = {
    "small input": (-4, "is read over [0, 9]", lambda: {0: noise(10, 9)}),
    "wrong type": (-3, "uint8", lambda: {0: noise(10, 10).astype(np.int8)}),
    "wrong rank": (-43, "2 dimensions", lambda: {0: noise(100)}),
    "null": (-12, "image is NULL", lambda: {0: None}),
    "low": (-9, "is -0.5, but must be at least 0", lambda: {1: np.float32(-0.5)}),
    "high": (-10, "is 5, but must be at most 4", lambda: {1: np.float32(5)}),
    "negative extent": (-28, "extent -1", lambda: {2: negative_extent()}),
    "no host": (-34, "host", lambda: {0: buffer_of(noise(10, 10), host=None, device=1)}),
    "stale": (-44, "device", lambda: {0: buffer_of(noise(10, 10), flags=2)}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_error_codes_are_halides(ours, halides, fault):
    code, words, changes = FAULTS[fault]
    result = np.full((8, 8), 7, np.float32)
    arguments = ({0: noise(10, 10), 1: ONE, 2: result} | changes()).values()
    assert ours.call("f", *arguments) == code
    assert words in ours.errors[-1]
    assert (result == 7).all()
    # Halide reads an input that it finds negative to be out of bounds first.
    assert halides.call("f", *arguments) == code or fault == "negative extent"


@pytest.mark.parametrize("height, width", [(20, 30), (2, 3)])
def test_a_bounds_query_answers_as_halides_does(ours, halides, height, width):
    answers = []
    for library in (ours, halides):
        image = buffer_of(np.zeros((0, 0), np.float64), host=None)
        result = buffer_of(np.zeros((height, width), np.float32), [5, -3], host=None)
        assert library.call("f", image, ONE, result) == 0
        answers.append((image.shape(), image.code, image.bits, result.shape()))
    assert answers[0][1:3] == (1, 8)
    if width > 8:
        assert answers[0][0] == [(5, 32, 1), (-3, 22, 32)]
        assert answers[0] == answers[1]


def test_a_bounds_query_leaves_real_buffers_alone(ours):
    image, result = buffer_of(noise(0, 0), host=None), np.full((8, 8), 7, np.float32)
    given = buffer_of(result[::2])
    assert ours.call("f", image, ONE, given) == 0
    assert image.shape() == [(0, 10, 1), (0, 6, 10)]
    assert given.shape() == [(0, 8, 1), (0, 4, 16)]
    assert (result == 7).all()


def test_each_kind_of_check_has_its_code(tmp_path):
    mode, factor = hl.Param(hl.Int(32), "mode"), hl.Param(hl.Int(32), "factor")
    image = hl.ImageParam(hl.Int(32), 1, "image").set_host_alignment(16)
    image.dim(0).set_min(0)
    g, f = hl.funcs("g f")
    g[x] = hl.require(mode != 2, image[x], "100% wrong:", mode)
    f[x] = g[x]
    g.compute_root().bound(x, 0, 8).split(x, x, y, factor)
    f.specialize(mode != 3)
    f.specialize_fail("three")
    pipeline = hl.Pipeline(f)
    pipeline.add_requirement(mode != 1, "mode is", mode)
    library = linked(tmp_path, pipeline, [image, mode, factor])
    data = np.asarray(hl.Buffer(hl.Int(32), [16]))

    def code(image=data, mode=0, factor=2, size=8):
        return library.call("f", image, mode, factor, np.zeros(size, np.int32))

    assert code() == 0
    assert (code(mode=1), code(mode=1, size=0), code(mode=2), code(mode=3)) == (-27, -27, -27, -31)
    assert library.errors[0].endswith("mode is 1")
    assert "100% wrong: 2" in library.errors[2]
    assert (code(factor=0), code(size=9)) == (-46, -2)
    assert (code(image=data[1:]), code(image=buffer_of(data, [-1]))) == (-24, -8)


def test_overflowing_coordinates_are_refused(tmp_path):
    image, a, b = hl.ImageParam(hl.UInt(8), 1, "image"), hl.Param(hl.Int(32)), hl.Param(hl.Int(32))
    f = hl.Func("f")
    f[x] = image[x * a * b * b]
    library = linked(tmp_path, f, [image, a, b])
    pixels, result = noise(100), np.zeros(5, np.uint8)
    assert library.call("f", pixels, 2, 3, result) == 0
    np.testing.assert_array_equal(result, pixels[:90:18])
    assert library.call("f", pixels, 2**30, 2**17, result) == -6
    assert library.call("f", buffer_of(pixels, host=None), 2**30, 2**17, result) == -6


def test_running_out_of_memory_has_its_code(tmp_path):
    far, g, f = hl.Param(hl.Int(32)), hl.Func("g"), hl.Func("f")
    g[x, y] = hl.f64(x + y)
    f[x] = g[x, x] + g[far, far]
    g.compute_root()
    assert linked(tmp_path, f, [far]).call("f", 2**27, np.zeros(1)) == -11


def test_every_type_of_scalar_arrives(tmp_path):
    values = [np.bool_(1), np.int8(-3), np.uint8(200), np.int16(-300), np.uint16(60000)]
    values += [np.int32(-5), np.uint32(2**32 - 1), np.int64(-(2**40)), np.uint64(2**63)]
    values += [np.float32(0.1), np.float64(0.1)]
    params = [hl.Param(hl.Buffer(np.array(value)).type()) for value in values]
    half = hl.Param(hl.Float(16))
    f = hl.Func("f")
    f[x] = hl.mux(x, [*map(hl.f64, [*params, half]), hl.exp(params[-1]), hl.exp(hl.f64(x))])
    result = np.zeros(14)
    bits = np.float16(1.5).view(np.uint16)
    assert linked(tmp_path, f, [*params, half]).call("f", *values, bits, result) == 0
    assert list(result[:12]) == [*map(float, values), 1.5]
    np.testing.assert_allclose(result[12:], np.exp([0.1, 13]), rtol=1e-15)


def test_it_prints_what_the_jit_does(tmp_path, capsys):
    f = hl.Func("f")
    half = hl.cast(hl.Float(16), hl.f32(x) - 0.75)
    f[x] = hl.print(x - 1, "50%d", hl.u8(x), x > 0, hl.f32(x) / 3, hl.f64(x) / 3, half)
    library = linked(tmp_path, f, [])
    assert library.call("f", np.zeros(2, np.int32)) == 0
    f.realize([2])
    assert "".join(library.printed) == capsys.readouterr().out
    assert library.printed[0] == "-1 50%d 0 false 0.000000 0.000000e+00 -0.750000\n"


def test_embedded_buffers_tuples_and_layouts(tmp_path):
    table = hl.Buffer(np.arange(12, dtype=np.int16).reshape(3, 4)[::-1].T)
    table.set_min([0, 2])
    photo = hl.ImageParam(hl.UInt(8), 3, "photo", layout="hwc")
    f = hl.Func("f")
    f[x, y, c] = (photo[x, y, c] + table[c, 3], photo[x, y, c] > 99)
    f.vectorize(x, 8)
    library = linked(tmp_path, f, [photo])
    table.fill(0)
    for pixels in (noise(5, 17, 3).transpose(2, 0, 1), noise(3, 5, 17)):
        sums, bright = np.zeros_like(pixels, np.int16), np.zeros_like(pixels, bool)
        assert library.call("f", pixels, sums, bright) == 0
        np.testing.assert_array_equal(sums, pixels + np.array([9, 5, 1])[:, None, None])
        np.testing.assert_array_equal(bright, pixels > 99)


def test_the_user_context_reaches_the_handler(tmp_path):
    library = linked(tmp_path, *blur(), target="host-user_context-no_bounds_query")
    seen = []
    handler = HANDLER(lambda context, _: seen.append(context))
    library.symbols.halide_set_error_handler(handler)
    query = buffer_of(noise(3, 3), host=None)
    assert library.call("f", ctypes.c_void_p(77), query, ONE, np.zeros((1, 1), np.float32)) == -34
    assert seen == [77]


def test_linked_modules_share_one_object(tmp_path):
    modules = []
    for name, linkage in [("one", hl.LinkageType.External), ("two", hl.LinkageType.Internal)]:
        f = hl.Func()
        f[x] = x + len(modules) + 1
        modules.append(hl.Pipeline(f).compile_to_module([], name, "host", linkage))
    whole = hl.link_modules("both", modules)
    whole.append(f.compile_to_module([], "three", "host"))
    f[x] += 100  # Too late to matter.
    whole.compile({hl.OutputFileType.object: tmp_path / "both.o"})
    library, result = Library(tmp_path / "both.o"), np.zeros(2, np.int32)
    assert (library.call("one", result), list(result)) == (0, [1, 2])
    assert (library.call("three", result), list(result)) == (0, [2, 3])
    found = [n for n in ("one_argv", "two", "three_metadata") if hasattr(library.symbols, n)]
    assert found == ["three_metadata"]
    assert bytes(np.asarray(whole.compile_to_buffer())) == (tmp_path / "both.o").read_bytes()
