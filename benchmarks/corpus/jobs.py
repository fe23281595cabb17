"""Drawing a whole job from a seed: its arrays, its steps and its result; and its plain schedule."""

import math
import random
from dataclasses import dataclass

import numpy as np

import halide_c as hl
from benchmarks.corpus import steps
from benchmarks.corpus.draft import Draft, Image, c, x, y

# What each dtype is computed in.
WORKING_TYPES = {
    "uint8": [hl.UInt(16), hl.Int(32), hl.Float(32)],
    "uint16": [hl.Int(32), hl.Float(32)],
    "int32": [hl.Int(32)],
    "float32": [hl.Float(32)],
    "float64": [hl.Float(64)],
}
# The dimensions x, y and c, from the outermost in memory.
LAYOUTS = {"planar": "cyx", "interleaved": "yxc", "fortran": "cxy", "strided": "cyx"}


@dataclass
class Job:
    description: str
    draft: Draft
    output: hl.Func
    out: np.ndarray  # With Halide's axes reversed, as the inputs are.
    dense: hl.Var

    def kernel(self, **options):
        return hl.jit(self.output, list(self.draft.inputs), **options)

    def run(self, kernel):
        return kernel(*self.draft.inputs.values(), out=self.out)


def array_like(layout, dtype, width, height, channels):
    extents = {"x": width * (2 if layout == "strided" else 1), "y": height, "c": channels}
    order = LAYOUTS[layout]
    array = np.empty([extents[name] for name in order], dtype)
    array = array.transpose([order.index(name) for name in "cyx"])
    array = array[..., ::2] if layout == "strided" else array
    return array if channels > 1 else array[0]


def draw_shape(chance, channels):
    points = 2 ** chance.choice([chance.uniform(13, 18), *[chance.uniform(18, 22.5)] * 3])
    points /= channels
    if chance.random() < 0.12:
        short = chance.randint(2, 24)
        return tuple(chance.sample([short, max(round(points / short), 32)], 2))
    width = round(math.sqrt(points) * 2 ** chance.uniform(-1, 1))
    return width, round(points / width)


def summary(draft, image):
    """A count, a sum, a maximum or a histogram of the whole image. Returns it and its shape."""
    total, r = draft.func("total"), hl.RDom([(0, image.width), (0, image.height)])
    value, per_channel = image[r.x, r.y], (draft.channels,) * len(draft.channel)
    kind = draft.chance.choice(["count", "sum", "maximum", "histogram"])
    if kind == "histogram":
        total[x, *draft.channel] = steps.histogram_of(draft, image)[x, *draft.channel]
        return total, (*per_channel, 256)
    if kind == "maximum":
        total[draft.channel] = hl.maximum(value)
    else:
        total[draft.channel] = hl.sum(value > 100 if kind == "count" else hl.f32(value))
    return total, per_channel


def gradient(draft, image, source):
    loss = draft.func("loss")
    r = hl.RDom([(0, image.width), (0, image.height), (0, draft.channels)][: source.dimensions()])
    loss[()] = hl.sum(image.func[tuple(r[i] for i in range(source.dimensions()))] ** 2)
    return hl.propagate_adjoints(loss)[source]


def draw(seed):
    chance = random.Random(seed)
    ending = chance.choices(["image", "transpose", "summary", "gradient"], [14, 1, 3, 2])[0]
    dtype = chance.choice([*WORKING_TYPES, "uint8", "float32", "float32"])
    dtype = "float32" if ending == "gradient" else dtype
    channels = chance.choice([1, 1, 1, 1, 3, 3, 4, chance.randint(2, 16), chance.randint(5, 16)])
    layout = chance.choice([*LAYOUTS, "planar", "planar", "interleaved", "interleaved"])
    width, height = draw_shape(chance, channels)
    draft = Draft(chance, chance.choice(WORKING_TYPES[dtype]), channels)

    pixels = array_like(layout, dtype, width, height, channels)
    pixels[...] = np.random.default_rng(seed).integers(0, 256, pixels.shape, np.uint8)
    source = draft.array(pixels)
    image = Image(draft, source, source.width(), source.height())
    image = draft.define("given", image, image[x, y])
    choices, most = (steps.SMOOTH, 2) if ending == "gradient" else (steps.STEPS, 3)
    chosen = chance.choices(choices, k=chance.randint(ending == "image", most))
    for step in chosen:
        image = step(draft, image)
        if step is steps.halved:
            width, height = (width + 1) // 2, (height + 1) // 2

    if ending == "summary":
        output, shape = summary(draft, image)
        out = np.empty(shape, str(output.type()))
    elif ending == "gradient":
        output, out = gradient(draft, image, source), np.empty_like(pixels)
    else:
        output, at = draft.func("result"), (y, x) if ending == "transpose" else (x, y)
        output[x, y, *draft.channel] = hl.cast(source.type(), image[at])
        size = (height, width) if ending == "transpose" else (width, height)
        out = array_like("planar" if layout == "strided" else layout, dtype, *size, channels)
    words = [f"{dtype} as {draft.type}", "x".join(map(str, pixels.shape[::-1])), layout]
    words += [draft.boundary, *(step.__name__ for step in chosen), ending]
    return Job(" ".join(words), draft, output, out, y if layout == "fortran" else x)


def funcs_of(output):
    pipeline, funcs = hl.Pipeline(output), []
    while not funcs or funcs[-1].name() != output.name():
        funcs.append(pipeline.get_func(len(funcs)))
    return funcs


def spread_out(func, stage, names, dense):
    """Vectorizes along the dense axis, and makes the other long one parallel."""
    lanes = hl.get_host_target().natural_vector_size(func.types()[0])
    if dense.name() in names:
        order = sorted(names, key=lambda name: name != dense.name())
        stage.reorder(*map(hl.Var, order)).vectorize(dense, lanes)
    across = [var for var in (y, x, c) if var.name() in names and var is not dense]
    if across:
        stage.parallel(across[0])


def schedule_plainly(job):
    """Every Func that is read more than once goes at the root, vectorized and parallel."""
    for func in funcs_of(job.output):
        is_adjoint = "_d" in func.name() and func.name() not in job.draft.reads
        is_shared = is_adjoint or len(job.draft.reads[func.name()]) > 1
        if not is_shared and func.name() != job.output.name():
            continue
        names = [var.name() for var in func.args()]
        dense = job.dense if job.dense.name() in names else x
        func.compute_root()
        if func.name() != job.output.name() and dense is y and "x" in names:
            func.reorder_storage(y, x)
        spread_out(func, func, names, dense)
        for i in range(func.num_update_definitions()):
            pure = [
                name
                for name, arg in zip(names, func.update_args(i), strict=True)
                if str(arg) == name
            ]
            spread_out(func, func.update(i), pure, dense)
