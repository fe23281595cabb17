"""Modules that are imported when first used, as in `deferred.display.func_html(func)`.

Packages import only those beneath them. But Halide's API puts some methods on a class whose work
belongs higher up, such as `Func.realize` and `Pipeline.compile_to_object`. Those find their module
here. So do the rarely used parts, which keeps `import halide_c` quick.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any


def publish(values: dict[str, Any]) -> None:
    """Makes pickles and `help` say `halide_c.Buffer`, whichever private module defines it."""
    for name, value in values.items():
        is_ours = getattr(value, "__module__", "").startswith("halide_c._")
        if is_ours and getattr(value, "__name__", None) == name:
            value.__module__ = "halide_c"


def load(name: str) -> ModuleType:
    """Imports one of the package's modules, and publishes the names that it exports."""
    loaded = import_module(f"halide_c.{name}")
    publish({each: getattr(loaded, each) for each in getattr(loaded, "__all__", ())})
    return loaded


if TYPE_CHECKING:
    from .._aot import module as module
    from .._jupyter import display as display
    from .._jupyter import widgets as widgets
    from .._lang import parameter as parameter
    from .._run import autoscheduler as autoscheduler
    from .._run import pipeline as pipeline
    from .._run import profile as profile
    from .._run import tuning as tuning
    from .._saving import format as format
    from .._saving import pipelines as pipelines
    from .._tracing import function as function
    from .._tracing import sampling as sampling
else:
    _PACKAGES = {
        "module": "_aot",
        "display": "_jupyter",
        "widgets": "_jupyter",
        "parameter": "_lang",
        "autoscheduler": "_run",
        "pipeline": "_run",
        "profile": "_run",
        "tuning": "_run",
        "format": "_saving",
        "pipelines": "_saving",
        "function": "_tracing",
        "sampling": "_tracing",
    }

    def __getattr__(name):
        if name not in _PACKAGES:
            raise AttributeError(name)
        module = globals()[name] = load(f"{_PACKAGES[name]}.{name}")
        return module
