"""Saved and pickled pipelines."""

import copy
import gc
import pickle
import random

import numpy as np
import pytest
from saving.specimen import FOLDER, expected, specimen

import halide_c as hl
from halide_c import _native
from halide_c._saving.format import VERSION, pack, unpack

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 11, 3), np.uint8)
x = hl.Var("x")


def check(pipeline, **values):
    kernel = pipeline if isinstance(pipeline, hl.Kernel) else hl.jit(pipeline)
    results = kernel(photo=PIXELS, **values)
    for result, wanted in zip(results, expected(PIXELS, **values), strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_loads(version):
    check(hl.deserialize_pipeline(FOLDER / f"version{version}.hlpipe"))


def test_loading_and_saving_again_changes_nothing(tmp_path):
    assert hl.serialize_pipeline(specimen(), tmp_path / "file") is None
    loaded = hl.deserialize_pipeline(str(tmp_path / "file"))
    assert hl.serialize_pipeline(loaded) == (tmp_path / "file").read_bytes()
    check(loaded, gain=0.5)
    with pytest.raises(hl.ParamError, match="at most 4"):
        check(loaded, gain=5)
    with pytest.raises(hl.ParamError, match="The width is 1"):
        hl.jit(loaded)(photo=PIXELS[:, :1])


@pytest.mark.parametrize("make", [specimen, lambda: hl.jit(specimen())])
def test_a_pickle_holds_a_saved_pipeline(make):
    original = make()
    check(pickle.loads(pickle.dumps(original)))
    check(hl.deserialize_pipeline(original.__reduce__()[1][0]))


def ramp(hl=hl):
    x, f, g = hl.Var("x"), hl.Func("ramp"), hl.Func("part")
    image, k = hl.ImageParam(hl.Int(32), 1, "image"), hl.Param(hl.Int(32), "k", 3)
    k.set_range(0, 9)
    g[x] = image[x] * k
    f[x] = g[x] + x
    return f, image, k


def test_a_loaded_func_can_be_scheduled_and_built_on():
    f = hl.Func()
    f[x] = x * 2
    loaded, on_top = copy.deepcopy(f), hl.Func()
    loaded.compute_root().vectorize(x, 4)
    on_top[x] = loaded[x] + f[x + 1]
    kernel = hl.jit(on_top)
    assert list(kernel(shape=3)) == [2, 6, 10]
    assert kernel.source("schedule").count("vectorize") == 1


@pytest.mark.parametrize("package", ["halide_c", "halide"])
def test_parameters_are_shared_by_name(package):
    hl = __import__(package)
    f, _, k = ramp(hl)
    data, own = hl.serialize_pipeline(hl.Pipeline(f), get_params=True)
    assert own["k"].same_as(k.parameter())
    fresh = hl.deserialize_parameters(data)
    assert {name: (each.type(), each.is_buffer()) for name, each in fresh.items()} == {
        "image": (hl.Int(32), True),
        "k": (hl.Int(32), False),
    }
    assert not fresh["k"].same_as(own["k"])
    fresh["image"].set_buffer(hl.Buffer(np.int32([1, 2, 3])))
    loaded = hl.deserialize_pipeline(data, {"image": fresh["image"], "k": own["k"]})
    k.set(5)
    assert list(np.asarray(loaded.realize([3]))) == [5, 11, 17]


def test_a_stand_in_must_have_the_same_form():
    data = hl.serialize_pipeline(hl.Pipeline(ramp()[0]))
    for wrong in (hl.Param(hl.Int(32)), hl.ImageParam(hl.Int(32), 2), hl.ImageParam(hl.Int(8), 1)):
        with pytest.raises(hl.HalideError, match="image is an image of int32 with 1 dim"):
            hl.deserialize_pipeline(data, {"image": wrong})


def test_a_parameter_reads_and_writes_its_declarations():
    _, image, k = ramp()
    scalar, buffer = k.parameter(), image.parameter()
    scalar.set_estimate(4)
    buffer.set_extent_constraint_estimate(0, 64)
    buffer.set_min_constraint(0, 2)
    estimates = hl.Argument(k).argument_estimates
    found = [estimates.scalar_def, estimates.scalar_max, estimates.scalar_estimate]
    found += [buffer.min_constraint(0), buffer.stride_constraint(0)]
    found += [buffer.get_argument_estimates().buffer_estimates[0].extent]
    values = [hl.evaluate(each) if each.defined() else None for each in found]
    assert values == [3, 9, 4, 2, None, 64]
    for misuse in (scalar.buffer, buffer.scalar, hl.Parameter().name):
        with pytest.raises(hl.HalideError):
            misuse()


def test_parts_outlive_their_pipeline_and_then_are_freed():
    data = hl.serialize_pipeline(specimen())
    gc.collect()
    before = _native.live_object_count()
    loaded = hl.deserialize_pipeline(data)
    variable, first = loaded.outputs()[1].args()[0], loaded.outputs()[1].update_args()[0]
    del loaded
    gc.collect()
    assert variable.name() == "x"
    assert "photo" in str(first)
    del variable, first
    gc.collect()
    assert _native.live_object_count() == before


def test_a_truncated_damaged_or_newer_file_is_refused():
    data = hl.serialize_pipeline(hl.Pipeline(ramp()[0]))
    for length in range(len(data)):
        with pytest.raises(hl.HalideError, match="truncated"):
            hl.deserialize_pipeline(data[:length])
    for at in range(len(data)):
        words = "damaged" if at >= 36 else "not a saved|version|truncated|damaged"
        with pytest.raises(hl.HalideError, match=words):
            hl.deserialize_pipeline(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    with pytest.raises(hl.HalideError, match=f"version {VERSION + 1} .* Install a newer"):
        hl.deserialize_pipeline(data[:8] + bytes([VERSION + 1]) + data[9:])
    with pytest.raises(hl.HalideError, match="No such file"):
        hl.deserialize_pipeline(FOLDER / "absent")


def test_halides_own_file_is_refused():
    import halide

    with pytest.raises(hl.HalideError, match="that Halide saved"):
        hl.deserialize_pipeline(halide.serialize_pipeline(halide.Pipeline(ramp(halide)[0])))


def test_a_number_marked_as_a_sampler_is_refused():
    f = hl.Func()
    f[x] = hl.Param(hl.Int(16), "k", 3)
    saved = unpack(hl.serialize_pipeline(hl.Pipeline(f)))
    scalar, sampler = bytes([0, 0, 16, 0, 0, 0]), bytes([4, 0, 16, 0, 0, 0])  # Role, type, ...
    damaged = saved._replace(encoding=saved.encoding.replace(scalar, sampler, 1))
    with pytest.raises(hl.HalideError, match="damaged"):
        hl.deserialize_pipeline(pack(damaged))


def test_a_binding_of_the_wrong_type_is_refused():
    f = hl.lambda_func(x, hl.Param(hl.Int(32), "k", 1))
    saved = unpack(hl.serialize_pipeline(hl.Pipeline(f)))
    with pytest.raises(hl.HalideError, match="damaged"):
        hl.deserialize_pipeline(pack(saved._replace(values=["text"])))


def test_damage_beneath_a_right_checksum_never_crashes():
    saved, chance, refused = unpack(hl.serialize_pipeline(specimen())), random.Random(0), 0
    for _ in range(400):
        encoding = bytearray(saved.encoding)
        encoding[chance.randrange(len(encoding))] = chance.randrange(8)
        try:
            hl.serialize_pipeline(
                hl.deserialize_pipeline(pack(saved._replace(encoding=bytes(encoding))))
            )
        except hl.HalideError:
            refused += 1
    assert 0 < refused < 400


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_new_pickles_name_no_private_module(protocol):
    values = pickle.loads((FOLDER / "version1.pickle").read_bytes())
    if protocol == 0:  # It cannot hold a class with slots.
        values = {name: values[name] for name in ("kernel", "pipeline", "func", "buffer")}
    content = pickle.dumps([values, hl.select, hl.sum, hl.Module], protocol)
    assert b"halide_c._" not in content
    check(pickle.loads(content)[0]["kernel"])


def test_pickles_of_the_first_version_load():
    old = pickle.loads((FOLDER / "version1.pickle").read_bytes())
    for name in ("kernel", "automatic_kernel", "pipeline"):
        check(old[name])
    assert [float(each) for each in old["totals"](np.float32([1, 5, 2]))] == [8, 8, 5]
    assert not old["empty_pipeline"].defined()
    assert not old["empty_buffer"].defined()
    assert np.asarray(old["func"].realize([3])).tolist() == [0, 3, 6]
    buffer = old["buffer"]
    assert (buffer.name(), buffer.left(), buffer.top(), buffer[6, 0]) == ("table", 4, -1, 5)
    for name in ("type", "target", "sampler", "tail", "feature", "code", "memory"):
        assert old[name] == pickle.loads(pickle.dumps(old[name]))
    assert isinstance(old["error"], hl.HalideError)
    assert isinstance(old["params"], hl.ParamMap)
