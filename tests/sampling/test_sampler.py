"""Samplers as values, SamplerParams, and what `sample` refuses."""

import copy
import pickle
import sys

import numpy as np
import pytest
from sampling_model import ALL_MODES, OPENCL_MODES, f32

import halide_c as hl
from halide_c import _native

x, y = hl.vars("x y")
ROW = f32([1, 2, 4])


def test_a_sampler_is_an_immutable_value():
    sampler = hl.Sampler("clamp_to_border", hl.FilteringMode.cubic, True, border=0.1)
    assert sampler.addressing == "clamp"
    assert sampler.addressing is hl.AddressingMode.clamp_to_border
    assert (sampler.filtering, sampler.normalized) == ("cubic", True)
    assert (sampler.border, sampler.hardware) == (0.1, False)
    with pytest.raises(AttributeError):
        sampler.border = 1
    assert hl.Sampler() == hl.Sampler("clamp_to_edge", "linear", False, border=-0.0, hardware=False)
    assert hl.Sampler() != "linear"
    others = [hl.Sampler(hardware=True), hl.Sampler(border=np.nan), sampler]
    everything = [hl.Sampler(*modes) for modes in ALL_MODES] + others
    assert len(set(everything)) == 33
    for each in everything:
        for twin in [pickle.loads(pickle.dumps(each)), copy.deepcopy(each)]:
            assert twin == each
            assert hash(twin) == hash(each)
    assert eval(repr(sampler), {"halide_c": hl}) == sampler


def test_hardware_takes_exactly_the_opencl_combinations():
    for modes in ALL_MODES:
        if modes in OPENCL_MODES:
            assert hl.Sampler(*modes, hardware=True).hardware
            continue
        with pytest.raises(ValueError, match="cubic" if "cubic" in modes else "normalized"):
            hl.Sampler(*modes, hardware=True)
    with pytest.raises(ValueError, match="border"):
        hl.Sampler("clamp", border=1, hardware=True)


def test_an_unknown_mode_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r'"wrap".*none, clamp_to_edge, clamp, repeat'):
        hl.Sampler("wrap")
    with pytest.raises(ValueError, match="nearest, linear, cubic"):
        hl.Sampler(filtering=hl.AddressingMode.repeat)
    with pytest.raises(TypeError):
        hl.Sampler(3)


def shifted(sampler, by=0.0):
    f = hl.Func("shifted")
    f[x] = hl.sample(ROW, sampler, x + by)
    return f


def test_a_sampler_param_is_set_passed_or_mapped():
    chosen = hl.SamplerParam("chosen", hl.Sampler("repeat"))
    f, border = shifted(chosen), hl.Sampler("clamp", border=7)
    kernel = hl.jit(f, [chosen])
    assert list(np.asarray(f.realize([4]))) == list(kernel(shape=4)) == [2.5, 1.5, 3, 2.5]
    mapped = hl.ParamMap({chosen: border})
    assert list(np.asarray(f.realize([4], param_map=mapped))) == [4, 1.5, 3, 5.5]
    for each in [kernel, pickle.loads(pickle.dumps(kernel))]:
        assert list(each(border, shape=4)) == list(each(chosen=border, shape=4)) == [4, 1.5, 3, 5.5]
        assert list(each(param_map=mapped, shape=4)) == [4, 1.5, 3, 5.5]
        assert list(each(shape=4)) == [2.5, 1.5, 3, 2.5]
    chosen.set(hl.Sampler(filtering="nearest"))
    assert chosen.get() == hl.Sampler(filtering="nearest")
    assert list(np.asarray(f.realize([4]))) == [1, 2, 4, 4]
    out = np.empty(4, f32)
    f.compile_to_callable([chosen])(border, out)
    assert list(out) == [4, 1.5, 3, 5.5]


def test_each_sampler_compiles_once():
    chosen = hl.SamplerParam()
    kernel = hl.jit(shifted(chosen, by=0.123), [chosen], target="host")
    samplers = [hl.Sampler(*modes) for modes in ALL_MODES[6:24]]
    before = _native.compilation_count()
    for sampler in samplers * 2 + [hl.Sampler("clamp", border=5)]:
        kernel(sampler, shape=64)
    assert _native.compilation_count() - before == len(samplers)


def test_a_sampler_param_lets_go_of_its_sampler():
    sampler = hl.Sampler()
    before = sys.getrefcount(sampler)
    chosen = hl.SamplerParam("chosen", sampler)
    assert sys.getrefcount(sampler) == before + 1
    del chosen
    assert sys.getrefcount(sampler) == before


def test_only_a_nearest_sampler_keeps_the_type():
    image, nearest = hl.ImageParam(hl.UInt(8), 1), hl.Sampler(filtering="nearest")
    assert hl.sample(image, nearest, x).type() == hl.UInt(8)
    assert hl.sample(image, nearest, x, unorm=True).type() == hl.Float(32)
    assert hl.sample(image, hl.SamplerParam("", nearest), x).type() == hl.Float(32)
    assert hl.sample(image, hl.Sampler(), hl.f64(x)).type() == hl.Float(32)


def test_misuse_is_explained():
    image, sampler, chosen = hl.ImageParam(hl.UInt(8), 4, "image"), hl.Sampler(), hl.SamplerParam()
    f = hl.Func("f")
    f[x] = x
    for error, words, action in [
        (hl.HalideError, "one to three", lambda: hl.sample(image, sampler, (x, x, x, x))),
        (hl.HalideError, "one to three", lambda: hl.sample(image, sampler, ())),
        (hl.HalideError, "4 dimensions", lambda: hl.sample(image, sampler, (x, y), x)),
        (hl.HalideError, "int32", lambda: hl.sample(image, sampler, (x, y, x), 0.5)),
        (hl.HalideError, "sample", lambda: hl.sample(hl.Func(), sampler, x, bounds=[(0, 1)])),
        (hl.HalideError, "only constants", lambda: hl.sample(f, sampler, x, bounds=[(0, x)])),
        (TypeError, "needs bounds", lambda: hl.sample(f, sampler, x)),
        (ValueError, "bounds for 2", lambda: hl.sample(f, sampler, x, bounds=[(0, 1), (0, 1)])),
        (ValueError, "one texel", lambda: hl.sample(f, sampler, x, bounds=[(0, 0)])),
        (TypeError, "a Sampler or", lambda: hl.sample(ROW, "linear", x)),
        (TypeError, "a Sampler or", lambda: hl.sample(ROW, hl.Param(hl.Int(32)), x)),
        (TypeError, "not an expression", lambda: chosen + 1),
        (TypeError, "needs a Sampler, not 3", lambda: chosen.set(3)),
        (TypeError, "needs a Sampler, not None", lambda: shifted(chosen).realize([1])),
        (TypeError, "no value", lambda: hl.jit(shifted(chosen))(shape=1)),
    ]:
        with pytest.raises(error, match=words):
            action()
