"""The extension's interface to the rest of the package."""

import sys
from collections.abc import Callable as _Function
from collections.abc import Iterable
from typing import Any, final

from typing_extensions import disjoint_base

from ._base.arrays import Array, Layout, Region
from ._base.type import Type
from ._data.buffer import Buffer
from ._lang.expr import Expr, ExprLike
from ._lang.func import Func
from ._lang.func_ref import FuncRef, FuncTupleElementRef
from ._lang.param import OutputImageParam
from ._lang.sampler import AddressingMode, FilteringMode
from ._lang.stage import Stage
from ._lang.variables import RDom, RVar
from ._run.running import Slot

# pyext/errors.c

class HalideError(Exception): ...

class ParamError(HalideError):
    name: str | None
    value: float | None
    limit: float | None

class BoundsError(HalideError): ...
class ScheduleError(HalideError): ...
class DeviceError(HalideError): ...

# pyext/reference.c and pyext/operand.c

@disjoint_base
class Reference: ...

class Operand(Reference):
    def __add__(self, other: ExprLike, /) -> Expr: ...
    def __radd__(self, other: ExprLike, /) -> Expr: ...
    def __sub__(self, other: ExprLike, /) -> Expr: ...
    def __rsub__(self, other: ExprLike, /) -> Expr: ...
    def __mul__(self, other: ExprLike, /) -> Expr: ...
    def __rmul__(self, other: ExprLike, /) -> Expr: ...
    def __truediv__(self, other: ExprLike, /) -> Expr: ...
    def __rtruediv__(self, other: ExprLike, /) -> Expr: ...
    def __floordiv__(self, other: ExprLike, /) -> Expr: ...
    def __rfloordiv__(self, other: ExprLike, /) -> Expr: ...
    def __mod__(self, other: ExprLike, /) -> Expr: ...
    def __rmod__(self, other: ExprLike, /) -> Expr: ...
    def __pow__(self, other: ExprLike, mod: None = None, /) -> Expr: ...
    def __rpow__(self, other: ExprLike, mod: None = None, /) -> Expr: ...
    def __lshift__(self, other: ExprLike, /) -> Expr: ...
    def __rlshift__(self, other: ExprLike, /) -> Expr: ...
    def __rshift__(self, other: ExprLike, /) -> Expr: ...
    def __rrshift__(self, other: ExprLike, /) -> Expr: ...
    def __and__(self, other: ExprLike, /) -> Expr: ...
    def __rand__(self, other: ExprLike, /) -> Expr: ...
    def __or__(self, other: ExprLike, /) -> Expr: ...
    def __ror__(self, other: ExprLike, /) -> Expr: ...
    def __xor__(self, other: ExprLike, /) -> Expr: ...
    def __rxor__(self, other: ExprLike, /) -> Expr: ...
    def __lt__(self, other: ExprLike, /) -> Expr: ...
    def __le__(self, other: ExprLike, /) -> Expr: ...
    def __gt__(self, other: ExprLike, /) -> Expr: ...
    def __ge__(self, other: ExprLike, /) -> Expr: ...
    def __eq__(self, other: ExprLike, /) -> Expr: ...  # type: ignore[override]
    def __ne__(self, other: ExprLike, /) -> Expr: ...  # type: ignore[override]
    def __neg__(self) -> Expr: ...
    def __invert__(self) -> Expr: ...

# pyext/functions.c

functions: dict[str, _Function[..., Expr]]

# pyext/primitives.c, whose tables give the arguments.

new_expr: _Function[..., None]
new_var: _Function[..., None]
new_rvar: _Function[..., None]
new_rdom: _Function[..., None]
new_rdom_over: _Function[..., None]
new_func: _Function[..., None]
new_declared_func: _Function[..., None]
new_func_of_expr: _Function[..., None]
new_func_of_image: _Function[..., None]
new_stage: _Function[..., None]
new_level: _Function[..., None]
new_param: _Function[..., None]
new_image: _Function[..., None]
new_loop_name: _Function[..., None]
where: _Function[..., None]
define: _Function[..., None]
accumulate: _Function[..., None]
set_value: _Function[..., None]
set_range: _Function[..., None]
set_value_estimate: _Function[..., None]
set_image: _Function[..., None]
set_layout: _Function[..., None]
store_image_in: _Function[..., None]
set_host_alignment: _Function[..., None]
check_dimension: _Function[..., None]
set_min: _Function[..., None]
set_extent: _Function[..., None]
set_stride: _Function[..., None]
set_bounds: _Function[..., None]
set_bounds_estimate: _Function[..., None]
split: _Function[..., None]
fuse: _Function[..., None]
tile: _Function[..., None]
reorder: _Function[..., None]
rename: _Function[..., None]
serial: _Function[..., None]
parallel: _Function[..., None]
vectorize: _Function[..., None]
unroll: _Function[..., None]
run_on_cuda: _Function[..., bool]
order_streams: _Function[..., None]
mark_stream: _Function[..., int]
wait_for_mark: _Function[..., None]
list_devices: _Function[..., list[int]]
current_device: _Function[..., int]
choose_device: _Function[..., None]
adopt_device: _Function[..., int]
describe_device: _Function[..., Any]
default_limits: _Function[..., Any]
device_usage: _Function[..., Any]
finish_device: _Function[..., None]
empty_device_pool: _Function[..., None]
force_copies: _Function[..., None]
new_mirror: _Function[..., object]
use_mirror: _Function[..., None]
is_newer_on_device: _Function[..., bool]
mirror_device: _Function[..., int]
gpu: _Function[..., None]
gpu_lanes: _Function[..., None]
gpu_single_thread: _Function[..., None]
gpu_tile: _Function[..., None]
gpu_grid: _Function[..., None]
gpu_grid_stride: _Function[..., None]
partition: _Function[..., None]
atomic: _Function[..., None]
allow_race_conditions: _Function[..., None]
unscheduled: _Function[..., None]
prefetch: _Function[..., None]
compute_with: _Function[..., None]
specialize_fail: _Function[..., None]
set_level: _Function[..., None]
set_level_root: _Function[..., None]
set_level_inline: _Function[..., None]
compute_at: _Function[..., None]
compute_root: _Function[..., None]
compute_inline: _Function[..., None]
store_at: _Function[..., None]
store_root: _Function[..., None]
hoist_storage: _Function[..., None]
hoist_storage_root: _Function[..., None]
store_in: _Function[..., None]
bound: _Function[..., None]
align_bounds: _Function[..., None]
align_storage: _Function[..., None]
bound_storage: _Function[..., None]
fold_storage: _Function[..., None]
reorder_storage: _Function[..., None]
set_estimate: _Function[..., None]
set_estimates: _Function[..., None]
live_object_count: _Function[..., int]
is_initialized: _Function[..., bool]
is_image: _Function[..., bool]
type_limit: _Function[..., Expr]
expr_type: _Function[..., Type]
expr_text: _Function[..., str]
loop_name: _Function[..., str]
is_reduction_loop: _Function[..., bool]
implicit_index: _Function[..., int]
tuple_index: _Function[..., int]
cast: _Function[..., Expr]
saturating_cast: _Function[..., Expr]
reinterpret: _Function[..., Expr]
extract_bits: _Function[..., Expr]
concat_bits: _Function[..., Expr]
select: _Function[..., Expr]
mux: _Function[..., Expr]
print: _Function[..., Expr]
print_when: _Function[..., Expr]
require: _Function[..., Expr]
reduce: _Function[..., tuple[Expr, ...]]
extend: _Function[..., Func]
rdom_name: _Function[..., str]
rdom_rank: _Function[..., int]
rdom_variable: _Function[..., RVar]
is_same_rdom: _Function[..., bool]
rvar_min: _Function[..., Expr]
rvar_extent: _Function[..., Expr]
simple_call: _Function[..., FuncRef | None]
call_elements: _Function[..., tuple[FuncTupleElementRef, ...]]
call_image: _Function[..., Expr]
func_name: _Function[..., str]
func_place: _Function[..., str]
func_rank: _Function[..., int]
func_types: _Function[..., list[Type]]
stage_count: _Function[..., int]
output_buffers: _Function[..., list[OutputImageParam]]
wrapper: _Function[..., Func]
clone: _Function[..., Func]
update: _Function[..., Stage]
specialize: _Function[..., Stage]
rfactor: _Function[..., Func]
split_sum: _Function[..., list[Func]]
stage_name: _Function[..., str]
stage_index: _Function[..., int]
stage_loops: _Function[..., str]
stage_args: _Function[..., tuple[Expr, ...]]
stage_values: _Function[..., tuple[Expr, ...]]
stage_rdom: _Function[..., RDom | None]
level_stage: _Function[..., int]
parameter_name: _Function[..., str]
parameter_type: _Function[..., Type]
range_min: _Function[..., Expr]
range_max: _Function[..., Expr]
image_rank: _Function[..., int]
host_alignment: _Function[..., int]
bound_image: _Function[..., Buffer | None]
image_min: _Function[..., Expr]
image_max: _Function[..., Expr]
image_extent: _Function[..., Expr]
image_stride: _Function[..., Expr]

# pyext/requests.c

trace_loads: _Function[..., None]
trace_stores: _Function[..., None]
trace_realizations: _Function[..., None]
trace_image: _Function[..., None]
add_trace_tag: _Function[..., None]
debug_to_file: _Function[..., None]
memoize: _Function[..., None]
evict_memos: _Function[..., None]
async_: _Function[..., None]
ring_buffer: _Function[..., None]
define_extern: _Function[..., None]
set_memo_size: _Function[..., int]
random: _Function[..., Expr]
undef: _Function[..., Expr]
gather: _Function[..., Expr]
memoize_tag: _Function[..., Expr]
region: _Function[..., Expr]
extern_name: _Function[..., str]

# pyext/gradients.c

propagate_adjoints: _Function[..., list[tuple[object, int, Func | HalideError]]]

# pyext/target.c

_parse_target: _Function[..., Any]
_target_from_environment: _Function[..., Any]
_target_string: _Function[..., str]
_target_is_supported: _Function[..., bool]
_target_vector_lanes: _Function[..., int]

# pyext/declarations.c

declared_terms: _Function[..., list[Expr]]
target_query: _Function[..., Expr]
new_string_expr: _Function[..., None]
is_texture: _Function[..., bool]

# pyext/ahead.c

compile_library: _Function[..., bytes]
join_objects: _Function[..., bytes]
make_archive: _Function[..., bytes]

# pyext/buffer.c

@disjoint_base
class BufferBase:
    @property
    def _view(self) -> Array: ...
    @property
    def _outline(self) -> Array: ...
    _mirror: object
    _is_query: bool
    def name(self) -> str: ...
    def set_name(self, name: str, /) -> None: ...
    def defined(self) -> bool: ...
    def _point_at(self, view: Array | None, mins: tuple[int, ...], /) -> None: ...
    def _load(self, index: Any, /) -> Expr: ...
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...

def layout_axes(layout: Layout, rank: int, /) -> tuple[int, ...]: ...

# pyext/executable.c and pyext/call.c

@final
class Executable:
    @property
    def slots(self) -> tuple[Slot, ...]: ...
    @property
    def originals(self) -> tuple[Any, ...]: ...
    @property
    def encoding(self) -> bytes: ...
    def run(self, values: Iterable[Any], /) -> None: ...
    def run_disjoint(self, values: Iterable[Any], /) -> None: ...
    def check(self, shapes: Iterable[Any], /) -> None: ...
    def check_parameters(self, shapes: Iterable[Any], /) -> None: ...
    def prepare(self, shapes: Iterable[Any], makes_code: bool, /) -> None: ...
    @property
    def peeked(self) -> tuple[int, ...]: ...
    @property
    def constrains_outputs(self) -> bool: ...
    def query_bounds(self, shapes: Iterable[Any], wanted: tuple[int, ...], /) -> list[Region]: ...
    def declared_bounds(
        self, shapes: Iterable[Any], /
    ) -> list[list[tuple[int | None, int | None]]]: ...
    def plan_results(
        self, inputs: list[int], /
    ) -> list[tuple[int | None, list[tuple[int, int] | None]]]: ...
    def result_regions(self, shapes: list[Any], /) -> list[Region]: ...
    def source(self, kind: str, shapes: Iterable[Any] | None, /) -> str: ...
    def set_layouts(self, layouts: Iterable[Layout], /) -> None: ...

def decode_executable(
    encoding: bytes, target: object, cautions: int, last_pass: str | None, /
) -> Executable: ...

# pyext/inspect.c

def describe_funcs(executable: Executable, /) -> list[tuple[Any, ...]]: ...
def describe_ranges(executable: Executable, /) -> list[tuple[Any, Any]]: ...
def cache_folder() -> str: ...
def llvm_version() -> str: ...
def use_windows(executable: Executable, wholes: Iterable[Any], /) -> list[int]: ...
def take_profile(
    executable: Executable, work: _Function[[], object], /
) -> list[tuple[float, float, int, int, int]]: ...

# pyext/automatic.c

def automate(executable: Executable, knobs: tuple[int, ...], keeps_directives: bool, /) -> None: ...
def can_be_spliced(executable: Executable, /) -> bool: ...
def has_schedule(executable: Executable, /) -> bool: ...
def automate_if_vast(executable: Executable, /) -> None: ...
def is_only_placed(executable: Executable, /) -> bool: ...
def count_funcs(executable: Executable, /) -> int: ...
def scheduled_encoding(executable: Executable, shapes: Iterable[Any] | None, /) -> bytes: ...
def knob_limits() -> tuple[int, int, int, tuple[int, ...]]: ...
def tuned_knobs(
    executable: Executable,
    shapes: Iterable[Any],
    keeps_directives: bool,
    winner: tuple[int, ...] | None,
    seconds: float = ...,
    /,
) -> tuple[tuple[int, ...], float]: ...
def schedule_in_place(
    pipeline: PipelineBase,
    executable: Executable,
    shapes: Iterable[Any],
    target: object,
    threads: int,
    /,
) -> str: ...

# pyext/pipeline.c, pyext/caller.c and pyext/host.c

@disjoint_base
class PipelineBase(Reference):
    def outputs(self) -> list[Func]: ...
    def defined(self) -> bool: ...
    def add_requirement(self, condition: ExprLike, /, *message: ExprLike | str) -> None: ...
    def _set_outputs(self, outputs: Iterable[Func], /) -> None: ...
    def _revive(self, encoding: bytes, stand_ins: tuple[Any, ...], /) -> tuple[Any, ...]: ...
    def _funcs(self) -> list[Func]: ...
    def _current_executable(self, target: object, /) -> Executable: ...
    def _forget_executable(self) -> None: ...
    def _new_executable(self, inputs: Iterable[Any] | None, target: object, /) -> Executable: ...

@disjoint_base
class Caller:
    def __call__(self, *values: Any, **values_by_name: Any) -> Any: ...
    def _bind(self, *values: Any, **values_by_name: Any) -> list[Any]: ...
    def _configure(
        self,
        executable: Executable,
        title: str,
        misuse: type[Exception],
        names: dict[str, int],
        positions: tuple[int, ...],
        defaults: tuple[Any, ...],
        /,
    ) -> None: ...

def bound_value(parameter: object, /) -> Any: ...
def set_num_threads(count: int, /) -> int: ...
def memory_map_of(array: Array, /) -> object | None: ...
def new_bytes(count: int, /) -> Array: ...
def view_of(
    array: Array,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: Any,
    is_writeable: bool,
    /,
) -> Array: ...
def array_address(array: Array, /) -> int: ...
def call_with_pool(function: Any, /, *arguments: Any) -> Array: ...
def compilation_count() -> int: ...
def step_count() -> int: ...

# pyext/sampler.c

@final
class Sampler:
    def __new__(
        cls,
        addressing: str = "clamp_to_edge",
        filtering: str = "linear",
        normalized: bool = False,
        *,
        border: float = 0,
        hardware: bool = False,
    ) -> Sampler: ...
    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]: ...
    @property
    def addressing(self) -> AddressingMode: ...
    @property
    def filtering(self) -> FilteringMode: ...
    @property
    def normalized(self) -> bool: ...
    @property
    def border(self) -> float: ...
    @property
    def hardware(self) -> bool: ...
    @staticmethod
    def from_cl(sampler: Any, /) -> Sampler: ...

def count_samplers() -> tuple[int, int]: ...
def new_sampler_param(*args: object) -> None: ...
def set_sampler(*args: object) -> None: ...
def sample(*args: object) -> tuple[Expr, ...]: ...
