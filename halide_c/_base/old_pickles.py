"""Pickles from version 0.1 name modules that have since moved. This one stands in for them all."""

import sys
from typing import Any

_MOVED = """
    autoscheduler buffer callable contextual devices enums expr extern func func_ref generator
    generator_context generator_fields kernel module notebook operators param param_map parameter
    pipeline profile reductions requests sampler simulator stage target target_enums target_queries
    type variables
"""

sys.modules.update({f"halide_c._{name}": sys.modules[__name__] for name in _MOVED.split()})


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(sys.modules["halide_c"], name)


def _unpickle(*state: Any) -> Any:
    return __getattr__("Kernel")._unpickle(*state)


def deserialize_func(data: bytes) -> Any:
    return __getattr__("Func")._unpickle(data)


def deserialize_pipeline(data: bytes) -> Any:
    return __getattr__("deserialize_pipeline")(data)
