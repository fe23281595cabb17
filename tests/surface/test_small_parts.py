"""Questions and expressions about the target and the caller, and text as an Expr."""

import ctypes
import pickle

import halide
import numpy as np
import pytest
from aot.linking import linked

import halide_c as hl

x = hl.Var("x")


def answers():
    host, f = hl.get_host_target(), hl.Func()
    questions = [
        hl.target_arch_is(host.arch),
        hl.target_arch_is(hl.TargetArch.RISCV),
        hl.target_os_is(hl.TargetOS.Linux),
        hl.target_has_feature(hl.TargetFeature.Debug),
        hl.target_bits(),
        hl.target_natural_vector_size(hl.Float(32)),
    ]
    f[x] = hl.mux(x, [*map(hl.i32, questions)])
    return f.vectorize(x, questions[-1])


@pytest.mark.parametrize("name", ["host", "host-debug", "host-reference-debug"])
def test_the_target_answers_even_after_saving(name):
    target = hl.Target(name)
    expected = [1, 0, 1, "debug" in name, 64, target.natural_vector_size(hl.Float(32))]
    for f in (answers(), pickle.loads(pickle.dumps(answers()))):
        assert list(np.asarray(f.realize([6], target))) == expected


def test_an_automatic_schedule_keeps_the_questions():
    f = hl.Func()
    f[x] = x + hl.target_has_feature(hl.TargetFeature.Debug)
    assert list(hl.jit(f, target="host-debug")(shape=2)) == [1, 2]


def test_the_user_context_is_null_unless_a_caller_gives_one(tmp_path):
    f, result = hl.Func(), np.ones(1, np.uint64)
    f[x] = hl.reinterpret(hl.UInt(64), hl.user_context_value())
    f.compile_to_callable([])(result)
    assert result[0] == f.realize([1])[0] == 0
    library = linked(tmp_path, f, [], "host-user_context")
    assert (library.call("f", ctypes.c_void_p(77), result), result[0]) == (0, 77)
    with pytest.raises(hl.HalideError, match="a target with user_context"):
        f.compile_to_module([])


def test_text_is_an_expr_only_for_messages(capsys):
    f = hl.Func()
    f[()] = hl.print(1, hl.Expr("one"))
    f.realize()
    assert capsys.readouterr().out == "1 one\n"
    for misuse in (
        lambda: hl.Expr("one") + 1,
        lambda: hl.lambda_func(x, hl.Expr("one")).realize([1]),
    ):
        with pytest.raises(hl.HalideError):
            misuse()


@pytest.mark.parametrize(
    "features",
    ["opencl", "opencl-cl_doubles", "cuda", "metal", "vulkan", "vulkan-vk_float64", "webgpu"],
)
def test_float64_is_supported_where_halide_says(features):
    def verdicts(package):
        target = package.Target(f"x86-64-linux-{features}")
        devices = [(), *((getattr(package.DeviceAPI, name),) for name in hl.DeviceAPI.__members__)]
        return [target.supports_type(package.Float(64), *device) for device in devices]

    assert verdicts(hl) == verdicts(halide)


def test_a_machine_with_no_device_compiles_for_one(monkeypatch, tmp_path):
    monkeypatch.setattr("halide_c._base.target._has_device", lambda _: False)
    target, f = hl.Target("host-opencl"), hl.lambda_func(x, 2 * x)
    assert (target.supported(), hl.host_supports_target_device(target)) == (True, False)
    assert not hl.Target("host-metal").supported()
    f.gpu_tile(x, hl.Var(), 8).compile_to_object(tmp_path / "f.o", [], "f", target)
    assert b"kernel void" in (tmp_path / "f.o").read_bytes()
