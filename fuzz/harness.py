"""Runs one case and judges it. A failure's script carries a copy of this file."""

import contextlib
import ctypes
import importlib
import math
import mmap
import zlib
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Region = Sequence[tuple[int, int]]  # Each dimension's min and extent.
Define = Callable[[Any, "Setup"], None]
BRIEFLY = "briefly "  # Starts the name of a step that is to be interrupted if it takes long.
MOST_ELEMENTS = 1 << 22
# These must come last among the targets, because emulating constrains the strides.
EMULATED = {"avx512": "x86-64-linux-avx512_zen4", "neon": "arm-64-linux-arm_dot_prod", "c": "host"}


class MismatchError(Exception):
    """A result is not what it should be."""


class RefusalError(Exception):
    """A case that Halide runs was refused."""


@contextlib.contextmanager
def forgiving() -> Iterator[list[Exception]]:
    """Ends a block quietly on any error that a wrong program may get, and lists that error."""
    ordinary = (TypeError, ValueError, LookupError, AttributeError, NameError, ArithmeticError)
    errors: list[Exception] = []
    try:
        yield errors
    except (importlib.import_module("halide_c").HalideError, MemoryError, *ordinary) as error:
        if "Internal error" in str(error):
            raise
        errors.append(error)
    except TimeoutError:
        pass


def guarded(shape: Sequence[int], dtype: np.dtype[Any], *, at_end: bool) -> NDArray[Any]:
    """An array that begins or ends at a page which faults when it is touched."""
    count, page = math.prod(shape), mmap.PAGESIZE
    if count > MOST_ELEMENTS:
        raise MemoryError(f"The case wants an array of shape {shape}.")
    size = -(-count * dtype.itemsize // page) * page
    memory = mmap.mmap(-1, size + 2 * page)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for address in (start, start + page + size):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), page, 0) == 0
    offset = page + (size - count * dtype.itemsize if at_end else 0)
    return np.frombuffer(memory, dtype, count, offset).reshape(shape)


def noise(shape: Sequence[int], dtype: np.dtype[Any], seed: int) -> NDArray[Any]:
    """Small numbers, arbitrary ones, and the type's special values."""
    random = np.random.default_rng(seed)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind == "f":
        anything, special = random.normal(0, 30, shape), [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40]
    else:
        special = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        anything = random.integers(special[0], special[1], shape, dtype)  # type: ignore[call-overload]
    values = np.where(
        random.random(shape) < 0.4, random.integers(0, 9, shape).astype(dtype), anything
    )
    return np.where(
        random.random(shape) < 0.04, random.choice(np.array(special, dtype), shape), values
    )


class Array:
    """Random elements in some layout. `whole` also has the gaps between them."""

    def __init__(self, name: str, element: Any, layout: str, region: Region) -> None:
        kind = "f" if element.is_float() else "i" if element.is_int() else "u"
        code = "?" if element.bits() == 1 else f"{kind}{element.bits() // 8}"
        dtype = np.dtype(code.replace("u8", "Q"))  # Halide refuses uint64's other spelling.
        shape, rank = [extent for _, extent in reversed(region)], len(region)
        seed = zlib.crc32(f"{name}{shape}".encode())
        axes = list(range(rank))
        axes = {"transposed": axes[::-1], "interleaved": axes[1:] + axes[:1]}.get(layout, axes)
        stored, index = [shape[axis] for axis in axes], [slice(None)] * rank
        if rank and layout in ("strided", "padded"):
            step, spare = (2 + seed % 4, 0) if layout == "strided" else (1, 3)
            index[-1] = slice(0, stored[-1] * step, step)
            stored[-1] = max(0, (stored[-1] - 1) * step + 1 + spare)
        if rank and layout in ("reversed", "flipped"):
            index[-1 if layout == "reversed" else 0] = slice(None, None, -1)
        self.whole = guarded(stored, dtype, at_end=seed % 3 > 0)
        self.whole[...] = noise(stored, dtype, seed)
        window: tuple[Any, ...] = (*index, ...)
        self.view = self.whole[window].transpose(np.argsort(axes))
        if rank and layout == "broadcast" and name.startswith("in"):
            self.view = np.broadcast_to(self.view[..., :1], shape)
        self.mins = [low for low, _ in region]

    def buffer(self, hl: Any) -> Any:
        """A Buffer that shares the elements."""
        buffer = hl.Buffer(self.view)
        buffer.set_min(self.mins)
        return buffer


class Setup:
    """A case's pipeline, as one module builds it. The case declares its parts through `io`."""

    forgiving = staticmethod(forgiving)

    def __init__(
        self, define: Define, module: str, *, is_scheduled: bool, is_clamped: bool = False
    ) -> None:
        self.hl: Any = importlib.import_module(module)
        self.is_scheduled = is_scheduled
        self.is_clamped = is_clamped  # Whether inputs may be read anywhere.
        self.inputs: list[tuple[Any, str, Region | None]] = []
        self.outputs: list[tuple[Any, str, Region]] = []
        self.funcs: list[Any] = []
        self.arrays: list[Array] = []  # Halide's Buffers do not keep them alive.
        define(self.hl, self)
        self.pipeline = self.hl.Pipeline([func for func, _, _ in self.outputs])

    def input(
        self, element: Any, rank: int, name: str, layout: str, region: Region | None = None
    ) -> Any:
        """An ImageParam. Without a region, it is given just what the pipeline asks for."""
        image = self.hl.ImageParam(element, rank, name)
        self.inputs.append((image, layout, region))
        if self.is_clamped and region is None:
            return self.hl.BoundaryConditions.repeat_edge(image)
        return image

    def func(self, name: str) -> Any:
        """A new Func."""
        return self.adopt(self.hl.Func(name))

    def adopt(self, func: Any) -> Any:
        """A Func that the library made."""
        self.funcs.append(func)
        return func

    def output(self, func: Any, layout: str, region: Region) -> None:
        """Asks for a Func over as much of a region as it has dimensions for."""
        self.outputs.append((func, layout, region[: func.dimensions()]))

    def _bind(self, image: Any, layout: str, region: Region) -> None:
        name = image.name().split("$")[0]  # A name that is used again gains a suffix.
        self.arrays.append(Array(name, image.type(), layout, region))
        image.set(self.arrays[-1].buffer(self.hl))

    def _results(self) -> list[Array]:
        return [
            Array("out", element, layout, region)
            for func, layout, region in self.outputs
            for element in func.types()
        ]

    def needs(self, target: str) -> list[Region]:
        """Each input's region."""
        for image, layout, region in self.inputs:
            if region is not None:
                self._bind(image, layout, region)
        results = self._results()
        outputs = [array.buffer(self.hl) for array in results]
        self.pipeline.infer_input_bounds(outputs, self.hl.Target(EMULATED.get(target, target)))
        buffers = [image.get() for image, _, _ in self.inputs]
        return [
            [(b.dim(d).min(), b.dim(d).extent()) for d in range(b.dimensions())]
            if b is not None and b.defined()
            else []
            for b in buffers
        ]

    def schedule_automatically(self, target: str, regions: list[Region], scale: int) -> None:
        """For these inputs' layouts, and with the first two dimensions `scale` times as long."""

        def scaled(region: Region) -> Region:
            return [(low, size * scale if d < 2 else size) for d, (low, size) in enumerate(region)]

        for (image, layout, _), region in zip(self.inputs, regions, strict=True):
            self._bind(image, layout, region or [(0, 1)] * image.dimensions())
            if region:
                image.set_estimates(scaled(region))
        for func, _, region in self.outputs:
            func.set_estimates(scaled(region))
        self.pipeline.apply_autoscheduler(target)

    def run(self, target: str, regions: list[Region]) -> list[Array]:
        """The outputs, for inputs that cover the regions."""
        for (image, layout, _), region in zip(self.inputs, regions, strict=True):
            self._bind(image, layout, region or [(0, 1)] * image.dimensions())
        if "opencl" in target:  # Half the cases copy, as a discrete device would.
            self.hl._native.force_copies(self.hl.current_device()._address, len(self.funcs) % 2)
        results = self._results()
        outputs = [array.buffer(self.hl) for array in results]
        if target in EMULATED:
            self._emulate(outputs, EMULATED[target])
        else:
            self.pipeline.realize(outputs, self.hl.Target(target))
        return results

    def _emulate(self, outputs: list[Any], target: str) -> None:
        def value_of(each: Any) -> Any:
            if isinstance(each, self.hl.ImageParam):
                return each.get()
            return np.dtype(str(each.type())).type(self.hl._native.bound_value(each))

        used = self.pipeline._new_executable(None, self.hl.Target("host")).originals
        if any(isinstance(each, self.hl.SamplerParam) for each in used):
            raise NotImplementedError("A SamplerParam cannot be compiled ahead of time.")
        inputs = [(each, value_of(each)) for each in used if not isinstance(each, self.hl.Buffer)]
        importlib.import_module("tools.emulators").run(self.pipeline, inputs, outputs, target)


def compare(results: list[Array], expected: list[Array]) -> None:
    """Every bit must match, between the elements too, except for which NaN a NaN is."""
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        for ours, theirs in ((result.view, wanted.view), (result.whole, wanted.whole)):
            bits = f"u{ours.itemsize}"
            wrong = (ours.view(bits) != theirs.view(bits)) & ((ours == ours) | (theirs == theirs))
            if wrong.any():
                at = tuple(np.argwhere(wrong)[0].tolist())
                raise MismatchError(
                    f"Wrong values.\nOutput {index} differs in {wrong.sum()} of {wrong.size}; "
                    f"at NumPy index {at} it is {ours[at]}, not {theirs[at]}."
                )


def against_reference(
    define: Define, targets: Sequence[str], report: Callable[[str], None], *, may_widen: bool
) -> str:
    """Returns "passed" or the reason for skipping, or raises. `report` is told of each step.

    Unless the schedule `may_widen` what is computed, it needs no more input than the
    definitions do with no schedule. It needs less only where a specialization settles a select.
    """
    report("defining")
    plain = Setup(define, "halide_c", is_scheduled=False)
    hl = plain.hl
    try:
        setup = Setup(define, "halide_c", is_scheduled=True)
        report("inferring bounds")
        regions = setup.needs(targets[0])
        if not may_widen:
            regions = _at_most(regions, plain.needs(targets[0]))
        results = []
        for target in targets:
            report(target)
            results.append(setup.run(target, regions))
    except hl.ScheduleError as error:
        return f"illegal schedule: {error}"
    except hl.BoundsError as error:
        if "overflow" in str(error):  # Only the definitions may be to blame.
            plain.run(targets[0], plain.needs(targets[0]))
            raise MismatchError(f"The schedule makes a coordinate overflow.\n{error}") from error
        if may_widen and not str(error).startswith("The input"):
            return f"explicit tail or bound: {error}"
        raise
    report("host-reference")
    # The compiler needs no input for a value that cannot matter, but the reference reads it.
    clamped = Setup(define, "halide_c", is_scheduled=False, is_clamped=True)
    expected = clamped.run("host-reference", [_inhabited(region) for region in regions])
    for target, result in zip(targets, results, strict=True):
        report(target)
        compare(result, expected)
    return "passed"


def against_automatic(
    define: Define, targets: Sequence[str], report: Callable[[str], None], *, may_widen: bool
) -> str:
    """Likewise for automatic schedules, which must make do with the default schedule's inputs.

    Each is made for the last target, and for the case's own sizes or for much larger ones at which
    it is then not run.
    """
    assert not may_widen
    report("defining")
    plain = Setup(define, "halide_c", is_scheduled=False)
    try:
        regions = plain.needs(targets[0])
    except plain.hl.ScheduleError as error:
        return f"too large for the default schedule: {error}"
    report("host-reference")
    clamped = Setup(define, "halide_c", is_scheduled=False, is_clamped=True)
    expected = clamped.run("host-reference", [_inhabited(region) for region in regions])
    scale = (1, 40, 300)[zlib.crc32(repr(regions).encode()) % 3]
    report("scheduling")
    setup = Setup(define, "halide_c", is_scheduled=False)
    setup.schedule_automatically(targets[-1], regions, scale)
    for target in targets:
        report(target)
        compare(setup.run(target, regions), expected)
    return "passed"


def is_vast(define: Define, target: str) -> bool:
    """Whether it outgrows memory with each Func at the root, where no loop can lose its bounds."""
    setup = Setup(define, "halide_c", is_scheduled=False)
    for func in setup.funcs:
        func.compute_root()
    try:
        setup.run(target, setup.needs(target))
    except MemoryError:
        return True
    return False


def with_guarded_tails(define: Define) -> Define:
    """The case with a requirement in a further output, which makes each default tail a guard."""

    def define_both(hl: Any, io: Setup) -> None:
        define(hl, io)
        x, witness = hl.Var("x"), io.func("witness")
        witness[x] = hl.require(x == 0, x)
        io.output(witness, "dense", [(0, 1)])

    return define_both


def _at_most(regions: list[Region], limits: list[Region]) -> list[Region]:
    for region, limit in zip(regions, limits, strict=True):
        is_empty = not all(extent for _, extent in region)
        if not is_empty and not all(
            low <= start and start + extent <= low + length
            for (start, extent), (low, length) in zip(region, limit, strict=True)
        ):
            raise MismatchError(f"The schedule needs more input.\nIt needs {region}, not {limit}.")
    return regions


def _inhabited(region: Region) -> Region:
    return [(low, max(extent, 1)) for low, extent in region]


def against_refusals(
    define: Define, targets: Sequence[str], report: Callable[[str], None], *, may_widen: bool
) -> str:
    """Likewise, but a case that is refused must also be one that `halide` refuses or gets wrong."""
    outcome = against_reference(define, targets, report, may_widen=may_widen)
    if outcome == "passed":
        return outcome
    report("halide")
    peer = Setup(define, "halide", is_scheduled=True)
    regions = peer.needs("host")
    results = peer.run("host", regions)
    clamped = Setup(define, "halide_c", is_scheduled=False, is_clamped=True)
    compare(results, clamped.run("host-reference", regions))
    report("refusal")
    raise RefusalError(outcome.split(": ", 1)[1])


def _covers(outer: Region, inner: Region) -> bool:
    sides = zip(outer, inner, strict=False)  # An input that is not read has none.
    return all(
        low <= first and first + count <= low + size for (low, size), (first, count) in sides
    )


def with_both_arms(define: Define) -> Define:
    """The case with selects that Halide cannot decide. It takes `y > y - 1` for true; ours wrap."""

    def define_open(hl: Any, io: Setup) -> None:
        never = hl.Param(hl.Bool(), "never", False)

        def select(condition: Any, *rest: Any) -> Any:
            return hl.select(never != condition, *rest)

        define(SimpleNamespace(**vars(hl) | {"select": select}), io)

    return define_open


def against_halide(
    define: Define, targets: Sequence[str], report: Callable[[str], None], *, may_widen: bool
) -> str:
    """Likewise, with the `halide` package's results for the unscheduled pipeline as the truth."""
    assert not may_widen
    report("halide")
    peer = Setup(define, "halide", is_scheduled=False)
    regions = peer.needs("host")
    ours = Setup(define, "halide_c", is_scheduled=False).needs(targets[0])
    if not all(map(_covers, regions, ours)):
        # Inlining lets Halide drop reads whose values go unused. With none, it must need as much.
        stored = Setup(with_both_arms(define), "halide", is_scheduled=False)
        for func in stored.funcs:
            func.compute_root()
        regions = stored.needs("host")
    expected = peer.run("host", regions)
    for target in targets:
        report(target)
        setup = Setup(define, "halide_c", is_scheduled=False, is_clamped=target == "host-reference")
        compare(setup.run(target, regions), expected)
    return "passed"


def against_mistakes(
    define: Define, targets: Sequence[str], report: Callable[[str], None], *, may_widen: bool
) -> str:
    """For a case with mistakes in it: each step may work or be refused, and nothing else."""
    report("defining")
    with forgiving():
        setup = Setup(define, "halide_c", is_scheduled=True)
        hl, regions = setup.hl, [[(-20, 60)] * image.dimensions() for image, _, _ in setup.inputs]
        report("describing")
        for describe in (hl.Pipeline.print_loop_nest, hl.Pipeline._repr_html_):
            with forgiving():
                describe(setup.pipeline)
        with forgiving():
            hl.deserialize_pipeline(hl.serialize_pipeline(setup.pipeline))
        with forgiving():
            regions = list(map(list, setup.needs(targets[0])))
        for target in [*targets, "host-reference"]:
            report(BRIEFLY + target)
            with forgiving():
                setup.run(target, [*regions])
        report("scheduling")
        setup.schedule_automatically(targets[0], [*regions], 40)
        report(BRIEFLY + "as scheduled")
        setup.run(targets[0], [*regions])
    return "passed"
