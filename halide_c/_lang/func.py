"""Funcs: defining them, placing their computation and storage, and running them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from .. import _native
from .._base import deferred
from .._base.advice import NotAnArray
from .._base.enums import DeviceAPI, MemoryType
from .._base.support import in_order, listed, plain_name, spread, wrong_call
from .._base.type import Type, TypeLike
from .compiling import Compilable
from .expr import Expr, ExprLike, Index, Ranges, flatten_ranges
from .func_ref import Accumulation, FuncRef, WrittenCall, values_of
from .requests import Requests
from .stage import LoopLevel, Loops, Stage
from .variables import LoopVar, RVar, Var

if TYPE_CHECKING:
    from .._base.target import TargetLike
    from .._run.callable import Argument, Callable
    from .._run.pipeline import Destination, Pipeline
    from .param import ImageLike, ImageParam, OutputImageParam, Param

__all__ = ["Func", "funcs", "lambda_func"]


def level_of(args: tuple[Any, ...], keywords: dict[str, Any]) -> object:
    """The arguments of `compute_at` and its kin, as the extension takes them."""
    forms = ("f, var", "f, rvar", "loop_level")
    match in_order(args, keywords, *forms):
        case (LoopLevel() as level,):
            return level
        case (func, var):
            return (func, var, -1)
    raise wrong_call(*forms)


class Func(Loops, Requests, Compilable, NotAnArray):
    """A stage of a pipeline: a value for every point of an unbounded integer grid.

        f = hl.Func("f")
        f[x, y] = x + y    # Its first definition.
        f[r, y] += 1       # An update.

    The definitions say what it computes. The directives, which return the Func so that they can be
    chained, say only how, and never change the result.

    `Func(type or types, dimensions, name)` fixes what its definition must have. `Func(expr)` and
    `Func(image)` are defined at once.
    """

    __slots__ = ("__weakref__", "_own_pipeline")
    _own_pipeline: Pipeline
    _AS_ARRAY = "It has no size until it is run: hl.jit(f, inputs)(arrays) gives an ndarray."

    @overload
    def __init__(self, name: str = "", /) -> None: ...
    @overload
    def __init__(self, value: ExprLike | ImageLike, /) -> None: ...
    @overload
    def __init__(
        self, required_type: TypeLike | Sequence[TypeLike], required_dimensions: int, name: str
    ) -> None: ...
    def __init__(self, *args: Any, **keywords: Any) -> None:
        forms = (
            "name",
            "required_type, required_dimensions, name",
            "required_types, required_dimensions, name",
        )
        match in_order(args, keywords, *forms) or ("",):
            case (str(name),):
                _native.new_func(self, name)
            case (image,) if _native.is_image(image) or hasattr(image, "host_alignment"):
                _native.new_func_of_image(self, image)
            case (value,):
                _native.new_func_of_expr(self, value)
            case (types, rank, name):
                _native.new_declared_func(self, spread((types,)), rank, name)
            case _:
                raise wrong_call(*forms)

    def __getitem__(self, index: Index) -> FuncRef:
        call = _native.simple_call(self, index)
        return WrittenCall(self, index) if call is None else call

    def __setitem__(self, index: Index, value: ExprLike | Sequence[ExprLike]) -> None:
        if isinstance(value, Accumulation) and value.call.func is self:
            _native.accumulate(self, index, value.call.index, value.symbol, values_of(value.value))
        else:
            _native.define(self, index, values_of(value))

    __iter__ = None  # Otherwise Python would index it with 0, 1, 2... for ever.

    def __reduce__(self) -> tuple[Any, ...]:
        return Func._unpickle, (deferred.pipelines.serialize_pipeline(self._pipeline()),)

    @classmethod
    def _unpickle(cls, content: bytes) -> Func:
        """Pickles call it by this name."""
        return deferred.pipelines.deserialize_pipeline(content).outputs()[0]

    def __repr__(self) -> str:
        return f"<halide_c.Func {self.name()!r}>"

    def _described(self) -> str:
        return f"Func {plain_name(self.name())} ({_native.func_place(self)})"

    def _repr_html_(self) -> str | None:
        return deferred.display.func_html(self) if self.defined() else None

    # What it is.

    def name(self) -> str:
        """Its name. One that is already taken gains a suffix."""
        return _native.func_name(self)

    def defined(self) -> bool:
        """Whether it has its first definition."""
        return _native.stage_count(self) > 0

    def dimensions(self) -> int:
        """How many coordinates it takes."""
        return _native.func_rank(self)

    def outputs(self) -> int:
        """How many values it has at each point."""
        return len(self.types())

    def types(self) -> list[Type]:
        """The type of each of its values."""
        return _native.func_types(self)

    def type(self) -> Type:
        """The type of its one value."""
        self._check_single("types")
        return self.types()[0]

    def _check_single(self, instead: str) -> None:
        if self.outputs() != 1:
            raise _native.HalideError(
                f"{self._described()} has {self.outputs()} values, so use {instead}()."
            )

    def args(self) -> list[Var]:
        """The Vars of its first definition."""
        return [Var(_native.loop_name(arg)) for arg in _native.stage_args(self)]

    def values(self) -> tuple[Expr, ...]:
        """The right side of its first definition."""
        return _native.stage_values(self)

    def value(self) -> Expr:
        """The right side of its first definition, if that is one value."""
        self._check_single("values")
        return self.values()[0]

    def num_update_definitions(self) -> int:
        """How many definitions it has after the first."""
        return max(_native.stage_count(self) - 1, 0)

    def has_update_definition(self) -> bool:
        """Whether it has more than one definition."""
        return self.num_update_definitions() > 0

    def update(self, idx: int = 0) -> Stage:
        """One of its updates, each of which has a schedule of its own."""
        return _native.update(self, idx)

    def update_args(self, idx: int = 0) -> list[Expr]:
        """The left side of an update."""
        return list(_native.stage_args(self.update(idx)))

    def update_values(self, idx: int = 0) -> tuple[Expr, ...]:
        """The right side of an update."""
        return _native.stage_values(self.update(idx))

    def update_value(self, idx: int = 0) -> Expr:
        """The right side of an update, if that is one value."""
        self._check_single("update_values")
        return self.update_values(idx)[0]

    def rvars(self, idx: int = 0) -> list[RVar]:
        """The RVars that an update loops over."""
        rdom = _native.stage_rdom(self.update(idx))
        return [] if rdom is None else list(rdom)

    def output_buffers(self) -> list[OutputImageParam]:
        """Stands for the buffer that each of its values goes to, when it is an output."""
        return _native.output_buffers(self)

    def output_buffer(self) -> OutputImageParam:
        """Stands for the buffer that its one value goes to, when it is an output."""
        self._check_single("output_buffers")
        return self.output_buffers()[0]

    # Where it is computed and stored.

    def compute_inline(self) -> Self:
        """Computes it afresh at each use, as is the default."""
        _native.compute_inline(self)
        return self

    def compute_root(self) -> Self:
        """Computes all that is needed of it once, before its consumers."""
        _native.compute_root(self)
        return self

    @overload
    def compute_at(self, f: Func, var: LoopVar) -> Self: ...
    @overload
    def compute_at(self, loop_level: LoopLevel) -> Self: ...
    def compute_at(self, *args: Any, **keywords: Any) -> Self:
        """Computes what each iteration of a consumer's loop needs of it, in that iteration.

        Takes a Func and one of its loops, or a LoopLevel.
        """
        _native.compute_at(self, level_of(args, keywords))
        return self

    def store_root(self) -> Self:
        """Keeps its values for the whole run: see `store_at`."""
        _native.store_root(self)
        return self

    @overload
    def store_at(self, f: Func, var: LoopVar) -> Self: ...
    @overload
    def store_at(self, loop_level: LoopLevel) -> Self: ...
    def store_at(self, *args: Any, **keywords: Any) -> Self:
        """Keeps its values for a whole iteration of an outer loop, so that they are reused.

        Takes a Func and one of its loops, or a LoopLevel.
        """
        _native.store_at(self, level_of(args, keywords))
        return self

    def hoist_storage_root(self) -> Self:
        """Allocates its memory once for the whole run: see `hoist_storage`."""
        _native.hoist_storage_root(self)
        return self

    @overload
    def hoist_storage(self, f: Func, var: LoopVar) -> Self: ...
    @overload
    def hoist_storage(self, loop_level: LoopLevel) -> Self: ...
    def hoist_storage(self, *args: Any, **keywords: Any) -> Self:
        """Allocates its memory in an outer loop, without reusing the values in it.

        Takes a Func and one of its loops, or a LoopLevel.
        """
        _native.hoist_storage(self, level_of(args, keywords))
        return self

    def store_in(self, memory_type: MemoryType) -> Self:
        """Chooses the kind of memory that holds its values."""
        if isinstance(memory_type, MemoryType) and int(memory_type) > int(MemoryType.GPUTexture):
            raise _native.ScheduleError(
                f"{self._described()} cannot be stored in "
                f"{memory_type}. There are Auto, Heap, Stack, Register, GPUShared and GPUTexture."
            )
        _native.store_in(self, memory_type)
        return self

    def copy_to_device(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """Makes a wrapper's copy on the device, which then holds it. Copies are never needed."""
        loops = self.args()[:2]
        if not loops:
            return self.gpu_single_thread(device_api)
        self.gpu_blocks(*self.args()[:3], device_api)
        return self.gpu_grid_stride(loops, [256] if len(loops) == 1 else [64, 4])

    def copy_to_host(self) -> Self:
        """Makes a wrapper's copy on the host, which then holds it. Copies are never needed."""
        for var in (*self.args(), Var.outermost()):
            self.serial(var)
        return self

    def in_(self, f: Func | Sequence[Func] = (), *, fs: Sequence[Func] = ()) -> Func:
        """A Func that copies it, and that the given consumers (by default, all) call instead."""
        return _native.wrapper(self, spread((f,)) + listed(fs))

    def clone_in(self, f: Func | Sequence[Func] = (), *, fs: Sequence[Func] = ()) -> Func:
        """A Func with the same definitions, which the given consumers call instead."""
        return _native.clone(self, spread((f,)) + listed(fs))

    # Its dimensions.

    def bound(self, var: Var, min: ExprLike | None, extent: ExprLike | None) -> Self:
        """Always computes exactly this range of a dimension. It is an error to need more."""
        _native.bound(self, var, min, extent)
        return self

    def bound_extent(self, var: Var, extent: ExprLike) -> Self:
        """Always computes this many points of a dimension, wherever they start."""
        return self.bound(var, None, extent)

    def align_bounds(self, var: Var, modulus: ExprLike, remainder: ExprLike = 0) -> Self:
        """Widens what is computed to whole blocks of `modulus` points, offset by `remainder`."""
        _native.align_bounds(self, var, modulus, remainder)
        return self

    def align_extent(self, var: Var, modulus: ExprLike) -> Self:
        """Widens what is computed, to a multiple of `modulus` points."""
        _native.align_bounds(self, var, modulus, None)
        return self

    def align_storage(self, dim: Var, alignment: ExprLike) -> Self:
        """Pads a dimension in memory to a multiple of `alignment` elements."""
        _native.align_storage(self, dim, alignment)
        return self

    def bound_storage(self, dim: Var, bound: ExprLike, /) -> Self:
        """Allocates this many elements of a dimension. It is an error to need more."""
        _native.bound_storage(self, dim, bound)
        return self

    def fold_storage(self, dim: Var, extent: ExprLike, fold_forward: bool = True) -> Self:
        """Stores a dimension in a ring of `extent` elements, which a loop moves along."""
        _native.fold_storage(self, dim, extent, fold_forward)
        return self

    def reorder_storage(self, *args: Var | Sequence[Var], dims: Sequence[Var] = ()) -> Self:
        """Reorders some dimensions in memory, listing the innermost first."""
        _native.reorder_storage(self, spread(args) + listed(dims))
        return self

    def set_estimate(self, var: Var, min: ExprLike, extent: ExprLike) -> Self:
        """Gives a dimension's typical bounds, as a hint for scheduling."""
        _native.set_estimate(self, var, min, extent)
        return self

    def set_estimates(self, estimates: Ranges) -> Self:
        """Gives a typical (min, extent) for every dimension, as a hint for scheduling."""
        _native.set_estimates(self, flatten_ranges(estimates))
        return self

    # Running it. Each is the method of a Pipeline that has this Func as its one output.

    def _pipeline(self) -> Pipeline:
        if not hasattr(self, "_own_pipeline"):
            self._own_pipeline = deferred.pipeline.Pipeline(self)
        return self._own_pipeline

    def realize(
        self,
        sizes: Sequence[int] | Destination = (),
        target: TargetLike = None,
        *,
        dst: Destination | None = None,
        param_map: Mapping[Any, Any] | None = None,
    ) -> Any:
        """Computes a Buffer of `[width, height, ...]`, or fills one: see `Pipeline.realize`."""
        return self._pipeline().realize(sizes, target, dst=dst, param_map=param_map)

    def infer_input_bounds(
        self,
        dst: Sequence[int] | Destination,
        target: TargetLike = None,
        *,
        param_map: Mapping[Any, Any] | None = None,
    ) -> None:
        """Binds each unbound ImageParam to a new Buffer of the region that `realize(dst)` needs."""
        self._pipeline().infer_input_bounds(dst, target, param_map=param_map)

    def compile_jit(self, target: TargetLike = None) -> None:
        """Compiles it now, for the images that are bound, and keeps the target for `realize`."""
        self._pipeline().compile_jit(target)

    def compile_to_callable(
        self, arguments: Sequence[Param | ImageParam | Argument], target: TargetLike = None
    ) -> Callable:
        """A function of these inputs and then the outputs, which later changes do not affect."""
        return self._pipeline().compile_to_callable(arguments, target)

    def infer_arguments(self) -> list[Argument]:
        """The ImageParams that it reads and then the Params, each in order of name."""
        return self._pipeline().infer_arguments()

    def print_loop_nest(self) -> None:
        """Prints the loops that its schedule, and those of its producers, describe."""
        self._pipeline().print_loop_nest()


def funcs(names: str) -> tuple[Func, ...]:
    """A Func for each name: `f, g = hl.funcs("f g")`."""
    return tuple(map(Func, names.replace(",", " ").split()))


def lambda_func(*args: ExprLike | Sequence[ExprLike]) -> Func:
    """A Func in one step: `lambda_func(x, y, x + y)`. With no Vars, it takes implicit ones."""
    if not args:
        raise wrong_call("*vars, value")
    func = Func("lambda")
    _native.define(func, args[:-1] or Var("_"), values_of(args[-1]))
    return func
