"""The pipelines, one to a file. Each is written once, and runs under halide_c and under Halide."""

import importlib
import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def load(name):
    return importlib.import_module(f"{__name__}.{name}").BENCHMARK
