"""Targets parse, print and compare as Halide's do."""

import pickle

import numpy as np
import pytest

import halide_c as hl

Feature = hl.TargetFeature


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        ("x86-64-linux", "x86-64-linux"),
        ("linux-sse41-64-avx2-x86", "x86-64-linux-avx2-sse41"),
        ("x86-64-linux-opencl-tune_znver3", "x86-64-linux-tune_znver3-opencl"),
        ("arm-32-android-reference-fast_math", "arm-32-android-fast_math-reference"),
    ],
)
def test_printing_is_canonical(given, printed):
    assert str(hl.Target(given)) == printed
    assert hl.Target(given) == hl.Target(printed)


def test_every_member_is_named_by_its_own_word():
    def letters(text):
        return text.lower().replace("_", "")

    renamed = {Feature.CPlusPlusMangling: "c_plus_plus_name_mangling", Feature.Vulkan: "vulkan"}
    base = hl.Target("x86-64-linux")
    for feature in set(Feature) - {Feature.FeatureEnd}:
        target = base.with_feature(feature)
        word = str(target).removeprefix("x86-64-linux-")
        name = renamed.get(feature, feature.name.replace("Vulkan", "vk"))
        assert letters(word) == letters(name)
        assert hl.Target(str(target)) == target
    for tune in set(hl.TargetProcessorTune) - {hl.TargetProcessorTune.TuneGeneric}:
        target = hl.Target(hl.TargetOS.Linux, hl.TargetArch.X86, 64, tune)
        assert letters(str(target).split("-")[3]) == letters(tune.name)
    assert str(hl.Target(hl.TargetOS.wasmrt, hl.TargetArch.WebAssembly, 32)) == "wasm-32-wasmrt"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("host-avx3", 'unknown word "avx3"'),
        ("x86-64-linux-host", 'unknown word "host"'),
        ("x86-64", "incomplete"),
        ("x86-arm-64-linux", "more than one architecture"),
        ("host\0-avx2", "NUL"),
    ],
)
def test_bad_strings_are_explained(text, complaint):
    assert not hl.Target.validate_target_string(text)
    with pytest.raises(hl.HalideError, match=complaint):
        hl.Target(text)


def test_features_are_set_on_copies_or_in_place():
    target = hl.Target(hl.TargetOS.Linux, hl.TargetArch.X86, 64, [Feature.AVX])
    wider = target.with_feature(Feature.AVX2)
    assert wider.features_all_of([Feature.AVX, Feature.AVX2])
    assert not target.has_feature(Feature.AVX2)
    assert wider.without_feature(Feature.AVX2) == target
    target.set_features([Feature.OpenCL, Feature.FastMath])
    assert target.has_gpu_feature()
    assert pickle.loads(pickle.dumps(target)) == target


@pytest.mark.parametrize(
    ("name", "bytes_", "floats"),
    [
        ("x86-64-linux", 16, 4),
        ("x86-64-linux-avx", 16, 8),
        ("x86-64-linux-avx2", 32, 8),
        ("x86-64-linux-avx512_skylake", 64, 16),
        ("arm-64-linux", 16, 4),
    ],
)
def test_natural_vector_sizes(name, bytes_, floats):
    assert hl.Target(name).natural_vector_size(hl.UInt(8)) == bytes_
    assert hl.Target(name).natural_vector_size(hl.Float(32)) == floats


def test_the_environment_names_the_default(monkeypatch):
    monkeypatch.setenv("HL_JIT_TARGET", "host-no_asserts")
    monkeypatch.delenv("HL_TARGET", raising=False)
    assert hl.get_jit_target_from_environment() == hl.Target("host-no_asserts-jit")
    assert hl.get_target_from_environment() == hl.get_host_target()


def test_code_for_another_machine_is_not_run():
    other = "arm-64-linux" if hl.get_host_target().arch is hl.TargetArch.X86 else "x86-64-linux"
    x = hl.Var("x")
    f = hl.Func("f")
    f[x] = x
    with pytest.raises(hl.HalideError, match="cannot run on this machine"):
        hl.jit(f, target=other)(out=np.zeros(4, np.int32))
