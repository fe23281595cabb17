"""Extern stages in C and in Python, and debug_to_file."""

import ctypes
import gc
import pickle
import struct
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import halide_c as hl

x, y, xi, yi = hl.vars("x y xi yi")
everywhere = pytest.mark.parametrize("target", ["host", "host-simulator", "host-reference"])
INT = hl.Int(32)


@pytest.fixture(scope="module")
def _library(tmp_path_factory):
    path = tmp_path_factory.mktemp("extern") / "functions.so"
    source = Path(__file__).with_name("extern_functions.c")
    include = f"-I{Path(__file__).parents[2] / 'csrc'}"
    subprocess.run(["cc", "-shared", "-fPIC", include, source, "-o", path], check=True)
    return ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)


in_c = pytest.mark.usefixtures("_library")


def neighbours(source, reach, name="test_neighbours", **options):
    f = hl.Func()
    f.define_extern(name, [source, reach], INT, [x], **options)
    return f


@in_c
@everywhere
def test_what_a_query_gives_is_enough_where_loops_would_ask_a_stage_for_more(target):
    p = hl.ImageParam(INT, 1)
    band = hl.lambda_func(x, y, neighbours(hl.lambda_func(x, p[x] + 1), 1)[x - y])
    diagonal = hl.lambda_func(x, band[x, x])
    band.compute_root()
    diagonal.infer_input_bounds([13], target)
    p.get().fill(4)
    assert (np.asarray(diagonal.realize([13], target)) == 10).all()


@in_c
@everywhere
@pytest.mark.parametrize("schedule", ["default", "per tile", "split", "sliding"])
def test_c_functions_are_asked_what_they_need(target, schedule):
    reach = hl.Param(INT, "reach", 2)
    squares = hl.lambda_func(x, x * x)
    first = neighbours(squares, reach)
    second = neighbours(first, 1)
    out = hl.lambda_func(x, second[x] - second[x - 1])
    if schedule == "per tile":
        second.compute_at(out.split(x, x, xi, 4), x)
        first.compute_at(second, hl.Var.outermost())
    if schedule == "split":
        first.compute_root().split(x, x, xi, 5).parallel(x)
    if schedule == "sliding":
        second.store_root().compute_at(out, x)
    for value in (2, 3):
        reach.set(value)
        assert list(np.array(out.realize([11], target))) == [4 * (2 * i - 1) for i in range(11)]


@in_c
@everywhere
def test_an_image_must_hold_what_is_asked_of_it(target):
    image = hl.ImageParam(INT, 1, "image")
    f = neighbours(image, 2)
    image.set(np.arange(10, dtype=np.int32))
    with pytest.raises(hl.BoundsError, match="image"):
        f.realize([4], target)
    image.reset()
    f.infer_input_bounds([4])
    assert (image.get().dim(0).min(), image.get().dim(0).extent()) == (-2, 8)
    np.asarray(image.get())[:] = range(8)
    assert list(np.array(f.realize([4], target))) == [4, 6, 8, 10]


@in_c
@everywhere
def test_scalars_of_every_kind_arrive(target):
    scalars = [hl.i8(-1), 2.5, hl.u16(65535), hl.f64(0.1), hl.i64(2**40), True, 6, 7, 8, -9]
    scalars += [*(i + 0.5 for i in range(7)), hl.f64(-0.3)]
    f = hl.Func()
    f.define_extern("test_scalars", scalars, hl.Float(64), 1)
    assert tuple(np.array(f.realize([18], target))) == hl.evaluate(scalars)


@in_c
def test_a_cpp_name_is_mangled():
    f = neighbours(hl.lambda_func(x, x * x), 1, "space::twice", mangling=hl.NameMangling.CPlusPlus)
    assert list(np.array(f.realize([3]))) == [8, 10, 16]


@in_c
@everywhere
def test_failures_of_c_functions_are_explained(target):
    source, greedy = hl.lambda_func(x, x), hl.Func()
    with pytest.raises(hl.HalideError, match="test_neighbours returned -3"):
        neighbours(source, 7).realize([4], target)
    with pytest.raises(hl.HalideError, match=r"no such symbol.*RTLD_GLOBAL"):
        neighbours(source, 1, "test_absent").realize([4], target)
    greedy.define_extern("test_greedy", [source], INT, 1)
    with pytest.raises(hl.BoundsError, match="wants to compute 1000"):
        greedy.realize([4], target)


@everywhere
def test_a_python_function_sorts_whole_rows(target):
    def sort_rows(rows, sign, out):
        out[...] = sign * np.sort(rows, axis=1)

    data = np.random.default_rng(0).integers(0, 99, (6, 10), np.int32)
    doubled, ordered = hl.lambda_func(x, y, 2 * hl.Buffer(data)[x, y]), hl.Func()
    ordered.define_extern(sort_rows, [doubled, -1], INT, [x, y])
    out = hl.lambda_func(x, y, ordered[9 - x, y])
    ordered.bound(x, 0, 10).compute_at(out.parallel(y), y)
    assert (np.array(out.realize([3, 6], target)) == -2 * np.sort(data)[:, :6:-1]).all()
    assert ordered.is_extern()
    assert "sort_rows" in ordered.extern_function_name()
    assert not out.is_extern()


@everywhere
def test_regions_mins_tuples_and_tiles(target):
    def both(a, b, total, where, *, mins):
        assert mins == [(mins[2][0] - 1, mins[2][1])] * 2 + [mins[2]] * 2
        assert not a.flags.writeable
        total[...] = a[:, :-2] + b[:, 2:]
        where[...] = mins[2][0] + np.arange(where.shape[1])

    pair, f = hl.lambda_func(x, y, (x * y, hl.f32(x))), hl.Func()
    argument = hl.ExternFuncArgument(pair, [(x - 1, 3), (y, 1)])
    f.define_extern(both, [argument], [hl.Float(32), hl.UInt(8)], [x, y])
    f.tile(x, y, xi, yi, 4, 2).parallel(y)
    pair.compute_at(f, x)
    total, where = map(np.array, f.realize([10, 5], target))
    j, i = np.mgrid[:5, :10]
    assert (total == (i - 1) * j + i + 1).all()
    assert (where == i).all()


def test_the_arrays_are_the_callers_own():
    seen, image, f = [], hl.ImageParam(INT, 2, "image"), hl.Func()
    f.define_extern(lambda *arrays: seen.extend(arrays), [image], INT, 2)
    given, out = np.zeros((4, 6), np.int32)[::-1, ::2], np.zeros((2, 3), np.int32)
    hl.jit(f, [image], autoschedule=False)(given, out=out)
    for ours, theirs in zip(seen, (given, out), strict=True):
        assert ours.__array_interface__["data"][0] == theirs.__array_interface__["data"][0]
        assert (ours.shape, ours.strides) == (theirs.shape, theirs.strides)


@pytest.mark.parametrize("target", ["host", "host-simulator"])
@pytest.mark.parametrize("size", [8, 400_000])
def test_an_array_that_is_kept_stays_valid(target, size):
    kept, offset, f = [], hl.Param(INT, "offset"), hl.Func()
    f.define_extern(lambda a, out: kept.append(a[-1:]), [hl.lambda_func(x, x + offset)], INT, 1)
    for value in range(3):
        offset.set(value)
        f.realize([size if target == "host" else 8], target)
    assert [each[0] - kept[0][0] for each in kept] == [0, 1, 2]


@everywhere
def test_an_exception_reaches_the_caller_from_any_thread(target):
    def fail_late(out, mins):
        if mins[0][0] >= 5 or out.size > 1:
            raise KeyError("mine")
        out[...] = 1

    f = hl.Func()
    f.define_extern(fail_late, [], INT, [x])
    f.parallel(x)
    with pytest.raises(KeyError, match="mine") as caught:
        f.realize([40], target)
    assert caught.traceback[-1].name == "fail_late"
    assert f.realize([1], target)[0] == 1


def test_a_function_may_run_pipelines_and_lives_as_long_as_its_kernel():
    inner = hl.jit(hl.lambda_func(x, x * 3))

    def nested(out):
        inner(out=out)

    f = hl.Func()
    f.define_extern(nested, [], INT, 1)
    kernel, alive = hl.jit(f, autoschedule=False), weakref.ref(nested)
    saved = pickle.dumps(kernel)
    del f, nested
    gc.collect()
    assert list(pickle.loads(saved)(shape=(3,))) == [0, 3, 6]
    del kernel
    gc.collect()
    assert alive() is None
    with pytest.raises(hl.HalideError, match="not saved with it"):
        pickle.loads(saved)


def test_mistakes_are_named():
    source, f = hl.lambda_func(x, x), hl.Func()
    with pytest.raises(hl.HalideError, match="Say what it needs"):
        f.define_extern(print, [source], INT, 2)
    with pytest.raises(hl.HalideError, match="mention only constants"):
        f.define_extern(print, [x + 1], INT, [x])
    f.define_extern(lambda a, out: a + 1, [source], INT, [x])
    with pytest.raises(TypeError, match="write its result into"):
        f.realize([2])
    with pytest.raises(hl.HalideError, match="takes no updates"):
        f[x] += 1
    with pytest.raises(hl.HalideError, match="Call it"):
        hl.lambda_func(x, f.value())
    source.compute_root().fold_storage(x, 4)
    with pytest.raises(hl.ScheduleError, match="fold_storage"):
        f.realize([2])


def dumped(path, target="host"):
    f = hl.lambda_func(x, y, hl.u16(x + 3 * y))
    out = hl.lambda_func(x, y, f[x, y] + f[x, y + 1])
    f.store_root().compute_at(out, y).debug_to_file(path)
    out.realize([3, 1], target)
    return path.read_bytes()


@pytest.mark.parametrize("target", ["host", "host-simulator"])
def test_debug_files_have_halides_formats(tmp_path, target):
    values = np.arange(6, dtype="<u2")
    assert dumped(tmp_path / "f.tmp", target) == struct.pack("<5i", 3, 2, 1, 1, 4) + bytes(values)
    matrix = struct.pack("<12I", 14, 72, 6, 8, 11, 1, 5, 8, 3, 2, 1, 6) + b"values\0\0"
    data = struct.pack("<2I", 4, 12) + bytes(values) + bytes(4)
    assert dumped(tmp_path / "values.mat", target)[124:] == b"\0\1IM" + matrix + data
    dumped(tmp_path / "f.npy", target)
    assert np.load(tmp_path / "f.npy").tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(hl.HalideError, match="cannot write"):
        dumped(tmp_path / "absent" / "f.npy", target)


def test_a_tiff_file_needs_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(ImportError, match=r"pip install 'halide_c\[tiff\]'"):
        dumped(tmp_path / "f.tiff")


@pytest.mark.parametrize("shape", [(), (5,), (3, 2, 4), (2, 2, 3, 3)])
def test_a_tiff_file_has_a_page_for_each_plane(tmp_path, shape):
    pillow = pytest.importorskip("PIL.Image")
    values = np.random.default_rng(0).random(shape, np.float32)
    inner = hl.Func(hl.Buffer(np.asarray(values)))
    inner.debug_to_file(tmp_path / "f.tif")
    hl.lambda_func(inner[hl._]).realize(shape[::-1])
    planes = np.reshape(values, (-1, *(1, 1, *shape)[-2:]))
    with pillow.open(tmp_path / "f.tif") as image:
        assert image.n_frames == len(planes)
        image.seek(len(planes) - 1)
        assert np.array_equal(image, planes[-1])


def test_a_tiff_file_can_be_read(tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    dumped(tmp_path / "f.tiff")
    with pillow.open(tmp_path / "f.tiff") as image:
        assert np.array(image).tolist() == [[0, 1, 2], [3, 4, 5]]


@in_c
def test_the_stages_around_extern_ones_are_scheduled_automatically(tmp_path):
    image = hl.ImageParam(INT, 1, "image")
    squares = hl.lambda_func(x, hl.BoundaryConditions.repeat_edge(image)[x] ** 2)
    first, second = neighbours(squares, 1), hl.Func()
    between = hl.lambda_func(x, first[x] + 1)
    between.debug_to_file(tmp_path / "between.npy")
    second.define_extern(lambda given, out: np.cumsum(given, out=out), [between], INT, 1)
    kernel = hl.jit(second, [image])
    data = np.arange(100_000, dtype=np.int32) % 50
    padded = np.pad(data, 1, "edge") ** 2
    assert (kernel(data) == np.cumsum(padded[:-2] + padded[2:] + 1)).all()
    assert np.load(tmp_path / "between.npy").shape == data.shape
    assert "vectorize" in kernel.source("schedule")


@everywhere
def test_an_inlined_extern_stage_is_computed_at_each_use(target):
    copy = hl.Func("copy")
    copy.define_extern(lambda given, out: np.copyto(out, given), [hl.lambda_func(x, x * x)], INT, 1)
    result = hl.lambda_func(x, copy.compute_inline()[x] + 1).realize([4], target)
    assert np.asarray(result).tolist() == [1, 2, 5, 10]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_bounded_extern_stage_needs_its_whole_region(is_stored):
    def sort(values, out):
        out[...] = np.sort(values)

    p, (k, h, g, ordered) = hl.ImageParam(hl.Int(32), 1), hl.funcs("k h g ordered")
    k[x], h[x] = 8 - x, p[x]
    g[x] = h[k[x]]
    ordered.define_extern(sort, [g.compute_root()], hl.Int(32), [x])
    ordered.compute_root().bound(x, 0, 9)
    for func in (k, h) if is_stored else ():
        func.compute_root()
    median = hl.jit(hl.lambda_func(x, ordered[4]), [p], autoschedule=False)
    values = np.int32([90, 10, 80, 20, 70, 30, 60, 40, 50])
    assert median(values, shape=1) == 50
    with pytest.raises(hl.BoundsError):
        median(values[:5], shape=1)
