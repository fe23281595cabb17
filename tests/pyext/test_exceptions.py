"""The exception classes, and how messages find the user's file and line."""

import pickle
import sys

import numpy as np
import pytest

import halide_c as hl

x = hl.Var("x")


def here():
    return f"test_exceptions.py:{sys._getframe(1).f_lineno}"


@pytest.mark.parametrize("name", ["ParamError", "BoundsError", "ScheduleError", "DeviceError"])
def test_every_class_is_a_halide_error_and_can_cross_processes(name):
    error = pickle.loads(pickle.dumps(getattr(hl, name)("message")))
    assert isinstance(error, hl.HalideError)
    assert (type(error).__name__, str(error)) == (name, "message")


def test_a_param_error_has_attributes():
    radius = hl.Param(hl.Int(32), "radius", 9)
    radius.set_range(0, 8)
    with pytest.raises(hl.ParamError) as caught:
        hl.lambda_func(x, radius).realize([1])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.name, error.value, error.limit) == ("radius", 9, 8)
    assert hl.ParamError("a requirement").name is None


def test_a_message_names_the_line_that_defined_the_func():
    f = hl.Func("located")
    f[x], place = x, here()
    with pytest.raises(hl.HalideError, match=f"located.*{place}"):
        f[x] = 0.5
    with pytest.raises(hl.ScheduleError, match=f"located.*{place}"):
        f.vectorize(hl.Var("absent"))
    with pytest.raises(hl.ScheduleError, match=f"located.*{place}.*VTCM"):
        f.store_in(hl.MemoryType.VTCM)


def test_the_line_is_the_users_when_the_package_makes_the_object():
    image, first = hl.ImageParam(hl.UInt(8), 1, "photo"), here()
    edge, second = hl.BoundaryConditions.repeat_edge(image), here()
    (blank,), third = hl.funcs("blank"), here()
    for source, place in [(image, first), (edge, second), (blank, third)]:
        with pytest.raises(hl.HalideError, match=place):
            hl.Expr(source[x, x])


def test_a_wrong_dtype_names_both_types_and_the_fix():
    image = hl.ImageParam(hl.Float(32), 1, "photo")
    with pytest.raises(hl.BoundsError, match=r"photo.*float32.*float64.*astype\(np.float32\)"):
        image.set(np.zeros(3))


@pytest.mark.parametrize("filename", ["é" * 300, "a" + "é" * 300, "\udcff.py", "%s%n.py"])
def test_any_file_name_will_do(filename):
    with pytest.raises(hl.HalideError, match="not been defined"):
        exec(compile("hl.Func().type()", filename, "exec"), {"hl": hl})


@pytest.mark.parametrize("filename", ["é" * 300, "a" + "é" * 300], ids=["even", "odd"])
def test_a_long_file_name_is_cut_between_characters_and_keeps_its_line(filename):
    made = {"hl": hl}
    exec(compile("\n\nimage = hl.ImageParam(hl.Int(32), 1)", filename, "exec"), made)
    image = made["image"]
    kernel = hl.jit(hl.lambda_func(x, image[x] + 1), [image])
    assert kernel(np.arange(3, dtype=np.int32)).tolist() == [1, 2, 3]
    with pytest.raises(hl.BoundsError, match="éé:3"):
        image.set(np.zeros(3))


@pytest.mark.parametrize("name", ["é" * 5000, "a" + "é" * 5000], ids=["even", "odd"])
def test_a_message_may_be_cut_inside_a_character(name):
    with pytest.raises(hl.HalideError, match="ééé"):
        hl.Func(name).type()


def test_a_name_is_never_cut_at_a_null():
    with pytest.raises(ValueError, match="null"):
        hl.Var("a\0b")


def test_an_exception_from_the_users_own_code_passes_through():
    class Failing:
        def __index__(self):
            with pytest.raises(hl.HalideError):
                hl.Expr() + 1
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        x + Failing()
