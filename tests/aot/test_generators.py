"""Generators. What Halide can do too is run under both packages."""

import itertools
import os
import sys
import threading

import halide
import numpy as np
import pytest
from aot.linking import Library, noise

import halide_c as hl

numbers = itertools.count()


@pytest.fixture(params=[hl, halide], ids=lambda package: package.__name__)
def both(request):
    with request.param.GeneratorContext(request.param.get_host_target()):
        yield request.param


def generator_of(hl, generate=lambda self: None, **members):
    body = type("Body", (), {**members, "generate": generate})
    return hl.generator(name=f"generator{next(numbers)}")(body)


def brighten(hl, name=None):
    x, y = hl.vars("x y")

    @hl.generator(name=name or f"generator{next(numbers)}")
    class Brighten:
        """Adds to each pixel."""

        step = hl.GeneratorParam(1)
        has_total = hl.GeneratorParam(False)
        image = hl.InputBuffer(hl.UInt(8), 2)
        times = hl.InputScalar(hl.UInt(8))
        result = hl.OutputBuffer(hl.UInt(8), 2)

        def configure(self):
            if self.has_total:
                self.add_input("start", hl.InputScalar(hl.Int(32)))
                self.add_output("total", hl.OutputScalar(hl.Int(32)))

        def generate(self):
            self.add_requirement(self.times < 9, "Too often:", self.times)
            self.result[x, y] = self.image[x, y] + self.times * self.step
            if self.using_autoscheduler():
                self.image.set_estimates([(0, 512), (0, 512)])
                self.result.set_estimates([(0, 512), (0, 512)])
                self.times.set_estimate(1)
            else:
                self.result.vectorize(x, self.natural_vector_size(hl.UInt(8)))
            if self.has_total:
                self.total[()] = self.start + hl.sum(hl.i32(self.image[hl.RDom([(0, 4)]), 0]))

    return Brighten


def test_a_callable_takes_the_inputs_and_then_the_outputs(both):
    pixels, result, total = noise(3, 64), np.zeros((3, 64), np.uint8), np.zeros((), np.int32)
    options = {"step": "2", "has_total": True}
    function = brighten(both)(generator_params=options).compile_to_callable()
    assert isinstance(function, both.Callable)
    function(pixels, 3, 1000, result, total)
    np.testing.assert_array_equal(result, pixels + np.uint8(6))
    assert total == 1000 + pixels[0, :4].sum()
    with pytest.raises(both.HalideError, match="Too often: 9"):
        function(pixels, 9, 0, result, total)


def test_call_gives_funcs(both):
    kind, pixels = brighten(both), noise(3, 64)
    result = kind.call(both.Buffer(pixels), times=2, generator_params={"step": 5})
    np.testing.assert_array_equal(result.realize([64, 3]), pixels + np.uint8(10))
    _, total = kind.call(both.Buffer(pixels), 1, 7, generator_params={"has_total": True})
    assert total.realize([])[()] == 7 + pixels[0, :4].sum()


def copier(hl):
    def generate(self):
        self.copy[hl._] = self.image[hl._]

    return generator_of(
        hl, generate, image=hl.InputBuffer(None, None), copy=hl.OutputBuffer(None, None)
    )


def test_options_give_open_types_and_dimensions(both):
    options = {"image.type": "int16", "image.dim": "1", "copy.type": both.Int(16), "copy.dim": 1}
    result = np.zeros(3, np.int16)
    copier(both)(generator_params=options).compile_to_callable()(np.int16([4, 5, 6]), result)
    assert list(result) == [4, 5, 6]


def with_output(hl, generate):
    return generator_of(hl, generate, out=hl.OutputBuffer(hl.Int(32), 0))().compile_to_callable()


def image(hl):
    return hl.Buffer(noise(2, 2))


MISTAKES = {
    "unknown option": lambda hl: brighten(hl)(generator_params={"no": 1}).compile_to_callable(),
    "bad number": lambda hl: brighten(hl)(generator_params={"step": "x"}),
    "target": lambda hl: brighten(hl)(generator_params={"target": "host"}),
    "not a dict": lambda hl: brighten(hl)(3),
    "fixed type": lambda hl: brighten(hl)(
        generator_params={"image.type": "int8"}
    ).compile_to_callable(),
    "open type": lambda hl: copier(hl)().compile_to_callable(),
    "too few": lambda hl: brighten(hl).call(image(hl)),
    "too many": lambda hl: brighten(hl).call(image(hl), 1, 2),
    "twice": lambda hl: brighten(hl).call(image(hl), 1, times=1),
    "text for a scalar": lambda hl: brighten(hl).call(image(hl), "one"),
    "wrong image": lambda hl: brighten(hl).call(hl.Buffer(noise(2)), 1),
    "no output": lambda hl: generator_of(hl)().compile_to_callable(),
    "undefined": lambda hl: with_output(hl, lambda self: None),
    "wrong type": lambda hl: with_output(hl, lambda self: self.out.__setitem__((), 1.0)),
    "assigned": lambda hl: with_output(hl, lambda self: setattr(self, "out", hl.Func())),
    "added late": lambda hl: with_output(
        hl, lambda self: self.add_input("k", hl.InputScalar(hl.Int(8)))
    ),
    "not a class": lambda hl: hl.generator(name="function")(image),
    "name in use": lambda hl: (brighten(hl, "taken"), hl.alias(taken={})(copier(hl))),
    "unknown name": lambda hl: hl.create_callable_from_generator(hl.get_host_target(), "none"),
}
BUILT_IN = {"bad number": ValueError, "assigned": AttributeError}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_the_same_class(both, mistake):
    with pytest.raises(BUILT_IN.get(mistake, both.HalideError)):
        MISTAKES[mistake](both)


def test_an_input_after_an_output_is_warned_of_and_comes_first(both):
    def generate(self):
        self.out[()] = self.late

    kind = generator_of(both, generate, out=both.OutputScalar(int), late=both.InputScalar(int))
    result = np.zeros((), np.int32)
    with pytest.warns(UserWarning):
        kind().compile_to_callable()(7, result)
    assert result == 7


def test_contexts_nest_and_belong_to_their_thread():
    outer, inner, seen = hl.GeneratorContext("host"), hl.GeneratorContext("arm-64-linux"), []

    def look():
        with pytest.raises(hl.HalideError, match="No GeneratorContext"):
            brighten(hl)()
        seen.append("none")

    with outer, inner:
        assert brighten(hl)().natural_vector_size(hl.Int(16)) == 8
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        with outer:
            assert hl.active_generator_context() is outer
        assert hl.active_generator_context() is inner
    look()
    assert seen == ["none"] * 2


def test_generators_compose_through_funcs_and_expressions():
    pixels, times = noise(3, 5), hl.Param(hl.UInt(8), "times", 2)
    with hl.GeneratorContext("host"):
        kind = brighten(hl)
        first = kind.call(pixels, times).compute_root()
        result = copier(hl).call(kind.call(first, times + 1).compute_root())
    np.testing.assert_array_equal(result.realize([5, 3]), pixels + np.uint8(5))
    assert kind.__doc__ == "Adds to each pixel."


def test_options_take_the_kind_of_their_default():
    defaults = {"a": True, "b": 1, "c": 1.0, "d": "", "e": hl.Int(8)}
    kind = generator_of(hl, **{name: hl.GeneratorParam(each) for name, each in defaults.items()})
    with hl.GeneratorContext("host"):
        made = kind(dict(zip(defaults, ["false", "-2", "0.5", 3, "float16"], strict=True)))
    assert (made.a, made.b, made.c, made.d, made.e) == (False, -2, 0.5, "3", hl.Float(16))


@pytest.fixture
def main(tmp_path, monkeypatch):
    def main(package, line):
        monkeypatch.setattr(sys, "argv", ["script", "-o", str(tmp_path), *line.split()])
        package.main()
        return sorted(os.listdir(tmp_path))

    return main


def check_brightens(library, name, by):
    pixels, result = noise(3, 64), np.zeros((3, 64), np.uint8)
    assert library.call(name, pixels, np.uint8(2), result) == 0
    np.testing.assert_array_equal(result, pixels + np.uint8(by))


@pytest.mark.parametrize(
    "package",
    [hl, pytest.param(halide, marks=pytest.mark.slow)],
    ids=lambda package: package.__name__,
)
def test_main_writes_the_same_files(package, main, tmp_path):
    package.alias(by_five={"step": 5})(brighten(package))
    files = main(package, "-g by_five target=host")
    assert files == ["by_five.a", "by_five.h", "by_five.registration.cpp"]
    check_brightens(Library(tmp_path / "by_five.a"), "by_five", 10)
    files = main(package, "-g by_five target=host step=3 -f other -n file -e object,stmt")
    assert files[-2:] == ["file.o", "file.stmt"]
    check_brightens(Library(tmp_path / "file.o"), "other", 6)
    for line in (
        "target=host",
        "-g by_five",
        "-g none target=host",
        "-g by_five -e no target=host",
    ):
        with pytest.raises(RuntimeError):
            main(package, line)


def test_main_serves_several_targets_and_a_separate_runtime(main, tmp_path):
    brighten(hl, "several")
    main(hl, "-g several -r shared -e static_library target=host-no_runtime,host-debug-no_runtime")
    check_brightens(Library(tmp_path / "several.a", tmp_path / "shared.a"), "several", 2)


def test_main_applies_an_automatic_scheduler(main, tmp_path):
    brighten(hl, "automatic")
    scheduler = "autoscheduler=Adams2019 autoscheduler.parallelism=4"
    main(hl, f"-g automatic -e object,schedule target=host {scheduler}")
    assert ".vectorize(" in (tmp_path / "automatic.schedule.py").read_text()
    check_brightens(Library(tmp_path / "automatic.o"), "automatic", 2)
