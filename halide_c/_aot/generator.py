"""Generators: classes that build a pipeline for a target and some options."""

from __future__ import annotations

import warnings
from collections.abc import Callable as Function
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from .._base.target import Target
from .._base.type import TypeLike
from .._lang.expr import ExprLike
from .._native import HalideError
from .._run.autoscheduler import AutoschedulerParams
from .._run.callable import Callable
from .._run.pipeline import Pipeline
from .generator_context import GeneratorContext, active_generator_context
from .generator_fields import Field, GeneratorParam, InputBuffer, InputScalar, OutputBuffer, Port

__all__ = ["Generator", "alias", "create_callable_from_generator", "generator"]

Class = TypeVar("Class", bound=type)

# What `main` can make, by name: a class, and the options that an alias gives it.
registered: dict[str, tuple[type[Generator], Mapping[str, Any]]] = {}


class Generator:
    """The base of the classes that `generator` decorates. One is made inside a GeneratorContext.

    `generator_params` gives values for its GeneratorParams, and for `name.type` and `name.dim`
    where an input or an output leaves those open.
    """

    _title: ClassVar[str] = "Generator"

    def __init__(self, generator_params: Mapping[str, Any] | None = None) -> None:
        self._context = active_generator_context()
        if not isinstance(generator_params, Mapping | None):
            raise HalideError(f"generator_params must be a dict, not {generator_params!r}.")
        self._options = dict(generator_params or {})  # Those that nothing has used yet.
        if "target" in self._options:
            raise HalideError("The target is not a GeneratorParam. Give it to GeneratorContext.")
        self._values: dict[str, Any] = {}
        self._ports: dict[str, Port] = {}
        self._requirements: list[tuple[Any, ...]] = []
        self._is_configuring = False
        self._built: Pipeline | None = None
        declared = {k: v for owner in type(self).__mro__[::-1] for k, v in vars(owner).items()}
        for name, field in declared.items():
            if isinstance(field, Field):
                self._declare(name, field)

    def _declare(self, name: str, field: Field) -> None:
        if hasattr(Generator, name) or name in self._values or name in self._ports:
            raise HalideError(f"{self._title} cannot declare {name}, since that name is taken.")
        if isinstance(field, GeneratorParam):
            self._values[name] = field._converted(self._options.pop(name, field._value))
        elif isinstance(field, Port):
            self._ports[name] = field._completed(name, self._options)

    def _value_of(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = self._ports[name]._make()
        return self._values[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_ports", ()):
            raise AttributeError(f"The Generator {self._title} has no attribute {name!r}.")
        return self._value_of(name)

    # What a subclass writes.

    def configure(self) -> None:
        """Runs before `generate`. Override it to call `add_input` and `add_output`."""

    def generate(self) -> None:
        """Defines and schedules the outputs. Every Generator overrides it."""
        raise HalideError(f"The Generator {self._title} has no generate method.")

    def allow_out_of_order_inputs_and_outputs(self) -> bool:
        """Override it to give True, and an input may follow an output without a warning."""
        return False

    # What it may call.

    def context(self) -> GeneratorContext:
        """The context that it was made in."""
        return self._context

    def target(self) -> Target:
        """The machine to schedule for."""
        return self._context.target()

    def natural_vector_size(self, type: TypeLike) -> int:
        """How many elements of the type the target's arithmetic takes at once."""
        return self.target().natural_vector_size(type)

    def autoscheduler(self) -> AutoschedulerParams:
        """The automatic scheduler that `main` will apply. Its name is empty if there is none."""
        return self._context.autoscheduler_params()

    def using_autoscheduler(self) -> bool:
        """Whether to give estimates, and leave the schedule out."""
        return bool(self.autoscheduler().name)

    def _add(self, name: str, io: Any, kinds: tuple[type[Port], ...]) -> None:
        if not self._is_configuring:
            raise HalideError(f"{self._title} can add {name} only in its configure method.")
        if not isinstance(io, kinds):
            raise HalideError(f"{name} must be an {' or an '.join(k.__name__ for k in kinds)}.")
        self._declare(name, io)

    def add_input(self, name: str, io: InputBuffer | InputScalar) -> None:
        """In `configure`: adds an input, after those that the class declares."""
        self._add(name, io, (InputBuffer, InputScalar))

    def add_output(self, name: str, io: OutputBuffer) -> None:
        """In `configure`: adds an output, after those that the class declares."""
        self._add(name, io, (OutputBuffer,))

    def add_requirement(self, condition: ExprLike, *args: ExprLike | str) -> None:
        """Adds a condition that each call must meet: see `Pipeline.add_requirement`."""
        self._requirements.append((condition, *args))

    # Building it.

    def _names(self, of_outputs: bool) -> list[str]:
        ports = self._ports.items()
        return [name for name, port in ports if isinstance(port, OutputBuffer) == of_outputs]

    def _configure(self) -> None:
        in_order = self._names(of_outputs=False) + self._names(of_outputs=True)
        if list(self._ports) != in_order and not self.allow_out_of_order_inputs_and_outputs():
            warnings.warn(
                f"{self._title} declares an input after an output, but takes all its inputs first.",
                stacklevel=4,
            )
        self._is_configuring = True
        with self._context:
            self.configure()
        self._is_configuring = False
        if self._options:
            raise HalideError(f"{self._title} has no GeneratorParam {', '.join(self._options)}.")
        if not self._names(of_outputs=True):
            raise HalideError(f"The Generator {self._title} declares no output.")

    def _generate(self) -> Pipeline:
        with self._context:
            self.generate()
        names = self._names(of_outputs=True)
        for name in names:
            if not self._value_of(name).defined():
                raise HalideError(f"{self._title}.generate did not define the output {name}.")
        pipeline = Pipeline([self._value_of(name) for name in names])
        for requirement in self._requirements:
            pipeline.add_requirement(*requirement)
        return pipeline

    def _build(self) -> tuple[Pipeline, list[Any]]:
        """Its pipeline, and its inputs in order."""
        if self._built is None:
            self._configure()
            self._built = self._generate()
        return self._built, [self._value_of(name) for name in self._names(of_outputs=False)]

    def compile_to_callable(self) -> Callable:
        """A function of its inputs and then its outputs. No automatic scheduler is applied."""
        pipeline, inputs = self._build()
        return pipeline.compile_to_callable(inputs, self.target())

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        names = self._names(of_outputs=False)
        if len(args) > len(names) or keywords.keys() != set(names[len(args) :]):
            raise HalideError(
                f"{self._title} takes ({', '.join(names)}), but was given {len(args)} by position "
                f"and ({', '.join(keywords)}) by name."
            )
        for name, given in (*zip(names, args, strict=False), *keywords.items()):
            self._values[name] = self._ports[name]._adopt(given)

    @classmethod
    def call(cls, /, *args: Any, generator_params: Any = None, **kwargs: Any) -> Any:
        """Builds it on these inputs, as part of another pipeline: a Func, or a tuple of them.

        An image may be an ImageParam, a Buffer, an ndarray or a Func, and a scalar may be a Param,
        an Expr or a number.
        """
        self = cls(generator_params=generator_params)
        self._configure()
        self._bind(args, kwargs)
        outputs = self._generate().outputs()
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _register(name: str, kind: type[Generator], options: Mapping[str, Any]) -> None:
    """A class may replace its own earlier definition, as when a notebook's cell is run again."""
    earlier = registered.get(name, (kind,))[0]
    origin = (kind.__module__, kind.__qualname__)
    if (earlier.__module__, earlier.__qualname__) != origin or (
        earlier is kind and name in registered
    ):
        raise HalideError(f"There is already a Generator called {name}: {earlier.__qualname__}.")
    registered[name] = kind, options


def generator(name: str = "") -> Function[[type], Any]:
    """Decorates a class as a Generator, which `main` knows by this name or else the class's.

        @hl.generator(name="brighten")
        class Brighten:
            gain = hl.GeneratorParam(2)
            image = hl.InputBuffer(hl.UInt(8), 2)
            result = hl.OutputBuffer(hl.UInt(8), 2)

            def generate(self):
                self.result[x, y] = self.image[x, y] * self.gain

    The class need not derive from Generator itself.
    """
    if not isinstance(name, str):
        raise HalideError("Write @hl.generator() or @hl.generator(name=...), with the brackets.")

    def decorate(body: type) -> Any:
        if not isinstance(body, type):
            raise HalideError(f"@hl.generator decorates a class, not {body!r}.")
        bases = (body,) if issubclass(body, Generator) else (body, Generator)
        copied = {key: getattr(body, key) for key in ("__module__", "__qualname__", "__doc__")}
        kind: Any = type(body.__name__, bases, {**copied, "_title": name or body.__name__})
        _register(kind._title, kind, {})
        return kind

    return decorate


def alias(**kwargs: Mapping[str, Any]) -> Function[[Class], Class]:
    """Decorates a Generator with more names, each with its own values for GeneratorParams."""

    def decorate(kind: Class) -> Class:
        if not (isinstance(kind, type) and issubclass(kind, Generator)):
            raise HalideError("@hl.alias must be written above @hl.generator.")
        for name, options in kwargs.items():
            _register(name, kind, dict(options))
        return kind

    return decorate


def instance_of(name: str, context: GeneratorContext, options: Mapping[str, Any]) -> Generator:
    """A new Generator, by the name that it was registered under."""
    if name not in registered:
        names = ", ".join(sorted(registered)) or "none"
        raise HalideError(f"There is no Generator called {name!r}. There are: {names}.")
    kind, presets = registered[name]
    with context:
        return kind(generator_params={**presets, **options})


def create_callable_from_generator(
    context: GeneratorContext | Target | None = None,
    name: str = "",
    generator_params: Mapping[str, Any] | None = None,
    *,
    target: Target | None = None,
) -> Callable:
    """Compiles the Generator of that name, for a GeneratorContext or a Target."""
    if not isinstance(context, GeneratorContext):
        context = GeneratorContext(context or target or Target())
    return instance_of(name, context, generator_params or {}).compile_to_callable()
