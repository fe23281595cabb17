"""A pipeline as it grows: images that know their size, and how often each is read."""

import collections
import random
from dataclasses import dataclass, replace

import halide_c as hl

x, y, c = hl.vars("x y c")
TYPES = {"uint8": hl.UInt(8), "uint16": hl.UInt(16), "int32": hl.Int(32)}
TYPES |= {"float32": hl.Float(32), "float64": hl.Float(64)}
BOUNDARIES = ["repeat_edge", "mirror_image", "mirror_interior", "repeat_image", "constant_exterior"]


@dataclass(frozen=True)
class Image:
    """A Func of x, y and perhaps c. Indexing leaves out c to mean the same channel."""

    draft: "Draft"
    func: hl.Func | hl.ImageParam
    width: hl.Expr
    height: hl.Expr

    def __getitem__(self, at):
        at = (*at, *self.draft.channel)[: self.func.dimensions()]
        self.draft.reads[self.func.name()].add(tuple(map(str, at)))
        return self.func[at]

    def shared(self):
        """For a single call that reads each point several times, as one in a reduction does."""
        self.draft.reads[self.func.name()] |= {"first", "second"}
        return self


class Draft:
    def __init__(self, chance: random.Random, type: hl.Type, channels: int):
        self.chance, self.type, self.channels = chance, type, channels
        self.channel = (c,) if channels > 1 else ()
        self.boundary = chance.choice([*BOUNDARIES, "repeat_edge"])
        self.reads = collections.defaultdict(set)  # The distinct coordinates, by Func's name.
        self.inputs = {}  # A value for each Param and ImageParam.
        self.count = 0

    def func(self, stem):
        self.count += 1
        return hl.Func(f"{stem}{self.count}")

    def define(self, stem, like: Image, value, **size) -> Image:
        func = self.func(stem)
        func[x, y, *self.channel] = hl.cast(self.type, value)
        return replace(like, func=func, **size)

    def extended(self, image: Image) -> Image:
        bounds = [(0, image.width), (0, image.height)]
        exterior = [hl.cast(self.type, 0)] if self.boundary == "constant_exterior" else []
        condition = getattr(hl.BoundaryConditions, self.boundary)
        extended = condition(image.func, *exterior, bounds)
        self.reads[image.func.name()].add(extended.name())
        return replace(image, func=extended)

    def parameter(self, type, value):
        parameter = hl.Param(type, f"p{len(self.inputs)}")
        self.inputs[parameter] = value
        return parameter

    def array(self, values):
        parameter = hl.ImageParam(TYPES[values.dtype.name], values.ndim)
        self.inputs[parameter] = values
        return parameter

    def mean(self, total, count):
        return total * (1 / count) if self.type.is_float() else total / count
