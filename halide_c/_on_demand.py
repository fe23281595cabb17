"""The package's names that most programs never use. Their modules are imported when one is.

`find_name` is the package's `__getattr__`, and `list_names` its `__dir__`.
"""

from __future__ import annotations

import importlib
import sys
from typing import Any

# The same as __init__.py imports for type checkers.
MODULES = (
    "_data.devices",
    "_aot.generator",
    "_aot.generator_context",
    "_aot.generator_fields",
    "_gradients.derivative",
    "_jupyter.notebook",
    "_lang.parameter",
    "_run.profile",
    "_saving.pipelines",
    "_data.simulator",
)


def _import_all() -> dict[str, Any]:
    namespace = vars(sys.modules["halide_c"])
    for name in MODULES:
        module = importlib.import_module(f"halide_c.{name}")
        namespace.update({each: getattr(module, each) for each in module.__all__})
    return namespace


def list_names() -> list[str]:
    """All of them, imported or not."""
    return list(_import_all())


def find_name(name: str) -> Any:
    """Python asks only for one that the package does not have yet."""
    if name == "__all__":
        return [each for each in _import_all() if not each.startswith("_")]
    # `from . import _native` and the like ask first, perhaps while one of the modules is half run.
    if not name.startswith("_") and name in (namespace := _import_all()):
        return namespace[name]
    raise AttributeError(f"module 'halide_c' has no attribute {name!r}")
