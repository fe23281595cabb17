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
from ._base import deferred as _deferred
from ._base import old_pickles as _old_pickles  # noqa: F401
from ._base.enums import *
from ._base.target import Target as Target
from ._base.target import get_host_target as get_host_target
from ._base.target import get_jit_target_from_environment as get_jit_target_from_environment
from ._base.target import get_target_from_environment as get_target_from_environment
from ._base.target import host_supports_target_device as host_supports_target_device
from ._base.target import target_feature_for_device_api as target_feature_for_device_api
from ._base.target_enums import TargetArch as TargetArch
from ._base.target_enums import TargetFeature as TargetFeature
from ._base.target_enums import TargetOS as TargetOS
from ._base.target_enums import TargetProcessorTune as TargetProcessorTune
from ._base.type import *
from ._data.buffer import *
from ._data.coordinates import *
from ._lang.expr import *
from ._lang.extern import *
from ._lang.func import *
from ._lang.func_ref import *
from ._lang.math import *
from ._lang.operators import *
from ._lang.param import *
from ._lang.reductions import *
from ._lang.requests import *
from ._lang.sampler import *
from ._lang.stage import *
from ._lang.target_queries import *
from ._lang.variables import *
from ._lang.variables import Var as _Var
from ._native import BoundsError as BoundsError
from ._native import DeviceError as DeviceError
from ._native import HalideError as HalideError
from ._native import ParamError as ParamError
from ._native import ScheduleError as ScheduleError
from ._native import set_num_threads as set_num_threads
from ._run.callable import *
from ._run.jit import *
from ._run.kernel import *
from ._run.param_map import *
from ._run.pipeline import *

__version__ = "0.2.0"

# In a call or a definition, `_` stands for as many of `_0`, `_1`... as there are dimensions left.
_ = _Var("_")
_0, _1, _2, _3, _4, _5, _6, _7, _8, _9 = map(_Var.implicit, range(10))

if _TYPE_CHECKING:
    from ._aot.command import *
    from ._aot.generator import *
    from ._aot.generator_context import *
    from ._aot.generator_fields import *
    from ._aot.module import *
    from ._data.devices import *
    from ._data.simulator import *
    from ._gradients import *
    from ._jupyter.notebook import *
    from ._lang.contextual import *
    from ._lang.parameter import *
    from ._run.autoscheduler import *
    from ._run.profile import *
    from ._saving.pipelines import *
else:
    from . import _on_demand

    _deferred.publish(globals())
    __dir__, __getattr__ = _on_demand.list_names, _on_demand.find_name
