"""An independent implementation of the Halide language, for fast code over NumPy arrays.

Say what to compute, as Funcs of Vars; then, apart from that, how to compute it:

    import halide_c as hl

    x, y = hl.vars("x y")
    image = hl.ImageParam(hl.Float(32), 2, "image")
    edge = hl.BoundaryConditions.repeat_edge(image)
    blur = hl.Func("blur")
    blur[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
    blur.vectorize(x, 16).parallel(y)

    result = hl.jit(blur, [image])(pixels)
"""

# ruff: noqa: F403

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import BoundaryConditions as BoundaryConditions
from ._autoscheduler import *
from ._buffer import *
from ._callable import *
from ._contextual import *
from ._enums import *
from ._expr import *
from ._extern import *
from ._func import *
from ._func_ref import *
from ._kernel import *
from ._math import *
from ._module import *
from ._native import BoundsError as BoundsError
from ._native import DeviceError as DeviceError
from ._native import HalideError as HalideError
from ._native import ParamError as ParamError
from ._native import ScheduleError as ScheduleError
from ._native import set_num_threads as set_num_threads
from ._operators import *
from ._param import *
from ._param_map import *
from ._pipeline import *
from ._reductions import *
from ._requests import *
from ._sampler import *
from ._stage import *
from ._target import Target as Target
from ._target import get_host_target as get_host_target
from ._target import get_jit_target_from_environment as get_jit_target_from_environment
from ._target import get_target_from_environment as get_target_from_environment
from ._target import host_supports_target_device as host_supports_target_device
from ._target import target_feature_for_device_api as target_feature_for_device_api
from ._target_enums import TargetArch as TargetArch
from ._target_enums import TargetFeature as TargetFeature
from ._target_enums import TargetOS as TargetOS
from ._target_enums import TargetProcessorTune as TargetProcessorTune
from ._target_queries import *
from ._type import *
from ._variables import *
from ._variables import Var as _Var

__version__ = "0.1.0"

# In a call or a definition, `_` stands for as many of `_0`, `_1`... as there are dimensions left.
_ = _Var("_")
_0, _1, _2, _3, _4, _5, _6, _7, _8, _9 = map(_Var.implicit, range(10))

if _TYPE_CHECKING:
    from ._devices import *
    from ._generator import *
    from ._generator_context import *
    from ._generator_fields import *
    from ._gradients.derivative import *
    from ._notebook import *
    from ._parameter import *
    from ._profile import *
    from ._saving import *
    from ._simulator import *
else:
    from . import _on_demand

    __dir__, __getattr__ = _on_demand.list_names, _on_demand.find_name
