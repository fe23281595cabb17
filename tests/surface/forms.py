"""Every form of call that the `halide` package documents, and values to make each call with."""

import inspect
import re
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import halide
import numpy as np

PREFIXES = re.compile(r"halide\.halide_\.|collections\.abc\.|typing(_extensions)?\.|Halide::|os\.")
BETWEEN_PARAMETERS = re.compile(r", (?![^\[<]*[\]>])")
# What a Generator's declarations inherit belongs to the objects that `generate` finds instead.
DECLARATIONS = {
    "InputBuffer": "ImageParam",
    "InputScalar": "Param",
    "OutputBuffer": "Func",
    "OutputScalar": "Func",
}


def public(owner):
    return [name for name in dir(owner) if not name.startswith("_")]


def dotted_names():
    for name in public(halide):
        yield name
        value = getattr(halide, name)
        if inspect.isclass(value) and issubclass(value, Exception):
            continue
        if inspect.isclass(value) or name == "BoundaryConditions":
            is_enum = hasattr(value, "__members__")
            members = value.__members__ if is_enum else public(value)
            if name in DECLARATIONS:
                members = set(members) - set(public(getattr(halide, DECLARATIONS[name])))
            yield from (f"{name}.{member}" for member in members)


def find(package, dotted):
    for name in dotted.split("."):
        package = getattr(package, name)
    return package


class Parameter(NamedTuple):
    name: str
    type: str
    is_optional: bool
    is_keyword_only: bool

    @property
    def is_named(self):
        return not re.fullmatch(r"arg\d+", self.name)


class Form(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]

    def __str__(self):
        return f"{self.name}({', '.join(f'{each.name}: {each.type}' for each in self.parameters)})"


def forms_of(dotted):
    """A form that takes *args says nothing of them, so it is left to the other tests."""
    value = find(halide, dotted)
    if hasattr(value, "__members__") or hasattr(value, "__int__"):
        return
    text = (value.__init__ if inspect.isclass(value) else value).__doc__ or ""
    for listing in re.findall(r"^(?:\d+\. )?\w+\((.*)\) -> ", PREFIXES.sub("", text), re.M):
        if "*args" in listing:
            continue
        parameters, is_keyword_only = [], False
        for each in filter(None, BETWEEN_PARAMETERS.split(listing)):
            is_keyword_only |= each == "*"
            name, _, rest = each.partition(": ")
            if name not in ("self", "*", "/"):
                kind, equals, _ = rest.partition(" = ")
                parameters.append(Parameter(name, kind, bool(equals), is_keyword_only))
        yield Form(dotted, tuple(parameters))


class World:
    """A small pipeline in either package, from which the values for one call are taken."""

    def __init__(self, hl):
        self.hl, self.fresh = hl, (hl.Var(f"v{i}") for i in range(99))
        self.x, self.y, self.z = x, y, z = hl.vars("x y z")
        self.wants_image = False
        self.loops = chain([x, y, z], self.fresh)
        self.image, self.param = hl.ImageParam(hl.Int(32), 3, "image"), hl.Param(hl.Int(32), "k", 1)
        self.image.set(self.buffer())
        self.r = hl.RDom([(0, 2)], "r")
        self.producer, self.func, self.consumer = hl.funcs("producer func consumer")
        self.producer[x, y, z] = self.image[x, y, z] + self.param
        self.func[x, y, z] = self.producer[x, y, z]
        self.func[x, y, z] += self.r.x
        self.consumer[x, y, z] = self.func[x, y, z]

    def buffer(self):
        return self.hl.Buffer(np.ones((4, 4, 4), np.int32))

    def target(self, features=""):
        return self.hl.Target("host-no_runtime" + features)

    def saved(self):
        data = self.hl.serialize_pipeline(self.hl.Pipeline(self.func))
        Path("saved").write_bytes(data)
        return data

    def instance(self, kind):
        hl, x, y, z = self.hl, self.x, self.y, self.z
        return {
            "Argument": lambda: hl.Argument(self.param),
            "Buffer": self.buffer,
            "BufferDimension": lambda: self.buffer().dim(0),
            "Callable": lambda: lambda *_: None,
            "DeviceAPI": lambda: hl.DeviceAPI.OpenCL,
            "Dimension": lambda: self.image.dim(1),
            "Expr": lambda: hl.Expr(2),
            "Func": lambda: self.func,
            "FuncRef": lambda: self.func[x, y, z],
            "FuncTupleElementRef": self.element,
            "GeneratorContext": lambda: hl.GeneratorContext(self.target()),
            "ImageParam": lambda: self.image,
            "LoopLevel": lambda: hl.LoopLevel(self.consumer, x),
            "Module": lambda: self.func.compile_to_module(
                [self.image, self.param], "f", self.target()
            ),
            "OutputImageParam": self.func.output_buffer,
            "Param": lambda: self.param,
            "Parameter": self.parameter,
            "Pipeline": lambda: hl.Pipeline(self.func),
            "Range": lambda: hl.Range(0, 2),
            "RDom": lambda: hl.RDom([(0, 2)] * 4),
            "RVar": lambda: self.r.x,
            "Stage": self.func.update,
            "Target": self.target,
            "Tuple": lambda: (hl.Expr(1),),
            "Type": lambda: hl.Int(32),
            "Var": lambda: next(self.loops),
            "VarOrRVar": lambda: next(self.loops),
            "PathLike": lambda: Path("saved"),
            "SupportsFloat": lambda: 1.0,
            "SupportsInt": lambda: 1,
            "bool": lambda: True,
            "bool | None": lambda: True,
            "bytes": self.saved,
            "dict": dict,
            "object": lambda: 1,
            "str": lambda: "name",
            "tuple": lambda: (hl.Expr(1), hl.Expr(2)),
        }.get(kind, lambda: self.member(kind))()

    def member(self, kind):
        members = getattr(getattr(self.hl, kind), "__members__", None)
        return (
            members.get("Auto", next(iter(members.values()))) if members else find(self.hl, kind)()
        )

    def collection(self, kind):
        hl, x, y = self.hl, self.x, self.y
        return {
            "Mapping[OutputFileType, str]": lambda: {hl.OutputFileType.object: "name.o"},
            "Mapping[str, Parameter]": dict,
            "Mapping[str, str]": dict,
            "Sequence[Argument]": lambda: [self.image, self.param],
            "Sequence[Expr]": lambda: [hl.Expr(2)] * 2,
            "Sequence[Func]": lambda: [self.consumer],
            "Sequence[Range]": lambda: [(0, 2)] * 3,
            "Sequence[SupportsInt]": lambda: [2, 1, 0],
            "Sequence[Target]": lambda: [self.target("-debug"), self.target()],
            "Sequence[Var]": lambda: [y, x],
            "Sequence[VarOrRVar]": lambda: [y, x],
            "Sequence[str]": lambda: ["a", "b"],
            "Sequence[tuple[RVar, Var]]": lambda: [(self.r.x, next(self.fresh))],
            "Sequence[tuple[SupportsInt, SupportsInt]]": lambda: [(0, 2)] * 3,
            "Sequence[tuple[VarOrRVar, LoopAlignStrategy]]": list,
            "Sequence[ExternFuncArgument]": list,
        }.get(kind, lambda: [self.instance(kind.removeprefix("Sequence[")[:-1])])()

    def value(self, form, parameter):
        """By its name where the type says too little."""
        hl, method = self.hl, form.name.rpartition(".")[2]
        name, kind = parameter.name, re.sub("<.*>", "", parameter.type)
        is_new = re.fullmatch(r"[xyz][io]|[bt][xyz]|fused|new_name", name)
        if kind == "VarOrRVar" and (is_new or (method == "split" and name != "old")):
            return next(self.fresh)
        if name in ("inners", "outers"):
            return [next(self.fresh), next(self.fresh)]
        if name == "f" and kind == "Func" and re.search(r"_at|_in|in_|hoist|LoopLevel", form.name):
            return self.consumer
        if str(form) == "propagate_adjoints(arg0: Func)":
            return hl.Func(hl.f32(self.param))
        if method.startswith("deserialize"):
            self.saved()
        if kind == "Target" and re.search("jit|realize|callable|infer|evaluate", method):
            return hl.get_jit_target_from_environment()
        special = {
            ("condition", "Expr"): lambda: self.param > 0,
            ("predicate", "Expr"): lambda: self.param > 0,
            ("bits", "SupportsInt"): lambda: 32,
            ("sizes", "Sequence[SupportsInt]"): lambda: [2, 2, 2],
            ("dst", "object"): self.buffer,
            ("f", "object"): lambda: self.func,
            ("buffer", "Buffer"): self.buffer,
            ("stage", "Stage"): self.other_stage,
        }
        is_collection = kind.startswith(("Sequence", "Mapping"))
        usual = self.collection if is_collection else self.instance
        return special.get((name, kind), lambda: usual(kind))()

    def parameter(self):
        return (self.image if self.wants_image else self.param).parameter()

    def element(self):
        pair = self.hl.Func("pair")
        pair[self.x] = (self.x > 0, self.x)
        return pair[self.x][0]

    def other_stage(self):
        other = self.hl.Func("other")
        other[self.x, self.y, self.z] = 0
        other[self.x, self.y, self.z] += 1
        return other.update()

    def call(self, form, by_name=False, fewest=False):
        owner, _, method = form.name.rpartition(".")
        self.wants_image = re.search("constraint|buffer$|alignment|store_in", method)
        is_method = owner and not isinstance(
            inspect.getattr_static(getattr(halide, owner), method), staticmethod
        )
        is_method = is_method and owner != "BoundaryConditions"
        function = getattr(self.instance(owner), method) if is_method else find(self.hl, form.name)
        args, keywords = [], {}
        last_unnamed = max((i for i, p in enumerate(form.parameters) if not p.is_named), default=-1)
        for i, each in enumerate(form.parameters):
            if fewest and each.is_optional:
                continue
            if each.is_keyword_only or (by_name and i > last_unnamed):
                keywords[each.name] = self.value(form, each)
            else:
                args.append(self.value(form, each))
        return function(*args, **keywords)
