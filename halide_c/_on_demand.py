"""The package's names that most programs never use. Their modules are imported when one is.

`find_name` is the package's `__getattr__`, and `list_names` its `__dir__`.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ._base.advice import missing_name
from ._base.deferred import load

# The same as __init__.py imports for type checkers. They are tried in order, the lightest first.
MODULES = (
    "_lang.contextual",
    "_run.autoscheduler",
    "_data.devices",
    "_data.simulator",
    "_lang.parameter",
    "_run.profile",
    "_saving.pipelines",
    "_gradients",
    "_aot.generator_context",
    "_aot.generator_fields",
    "_aot.generator",
    "_aot.module",
    "_aot.command",
    "_jupyter.notebook",
)


def _growing_namespace() -> Iterator[dict[str, Any]]:
    """The package's, after each further module's names have been added."""
    namespace = vars(sys.modules["halide_c"])
    for name in MODULES:
        module = load(name)
        namespace.update({each: getattr(module, each) for each in module.__all__})
        yield namespace


def list_names() -> list[str]:
    """All of them, imported or not."""
    *_, namespace = _growing_namespace()
    return list(namespace)


def find_name(name: str) -> Any:
    """Python asks only for one that the package does not have yet."""
    if name == "__all__":
        return [each for each in list_names() if not each.startswith("_")]
    # `from . import _native` and the like ask first, perhaps while one of the modules is half run.
    if not name.startswith("_"):
        for namespace in _growing_namespace():
            if name in namespace:
                return namespace[name]
    raise AttributeError(f"module 'halide_c' has no attribute {name!r}{missing_name(name)}")
