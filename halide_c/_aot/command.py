"""The command line of a script that calls `hl.main()`."""

from __future__ import annotations

import argparse
import os
import re
from typing import NoReturn

from .._base.enums import LinkageType, OutputFileType
from .._base.target import Target, target_or_default
from .._native import HalideError
from .._run.autoscheduler import AutoschedulerParams, load_plugin
from .function import Function
from .generator import instance_of, registered
from .generator_context import GeneratorContext
from .outputs import write_runtime, write_versions

__all__ = ["main"]

_EXTENSIONS = {
    "assembly": ".s",
    "bitcode": ".bc",
    "c_header": ".h",
    "c_source": ".halide_generated.c",
    "conceptual_stmt": ".conceptual.stmt",
    "conceptual_stmt_html": ".conceptual.stmt.html",
    "device_code": ".device_code",
    "hlpipe": ".hlpipe",
    "llvm_assembly": ".ll",
    "object": ".o",
    "python_extension": ".py.cpp",
    "registration": ".registration.cpp",
    "schedule": ".schedule.py",
    "static_library": ".a",
    "stmt": ".stmt",
    "stmt_html": ".stmt.html",
}
_OLD_NAMES = {"cpp": "c_source", "h": "c_header", "html": "stmt_html", "o": "object"}
_OLD_NAMES["py.c"] = "python_extension"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HalideError(f"{message}\n{self.format_usage()}")


def _parse() -> argparse.Namespace:
    names = ", ".join(sorted(registered)) or "none"
    parser = _Parser(description=f"Compiles a Generator. This script has: {names}.")
    add = parser.add_argument
    add("-g", dest="generator", help="the Generator to compile")
    add("-r", dest="runtime", help="also, or only, write the runtime under this name")
    add("-o", dest="folder", required=True, help="the folder to write in")
    add("-f", dest="function", help="the C function's name; by default, the Generator's")
    add("-n", dest="stem", help="the files' name; by default, the function's")
    add("-e", dest="kinds", help=f"what to write, between commas: {', '.join(_EXTENSIONS)}")
    add("-p", dest="plugins", default="", help="automatic schedulers to load, between commas")
    add("-v", dest="is_verbose", choices="01", default="0", help="1 names each file written")
    add("-d", choices="0", help="build the function itself, not its gradient")
    add("-t", type=int, help="accepted for Halide's sake; there is no time limit")
    add(
        "options",
        nargs="*",
        metavar="name=value",
        help="target=TARGET[,TARGET...], autoscheduler=NAME, autoscheduler.KEY=VALUE, and values "
        "for GeneratorParams",
    )
    flags = parser.parse_intermixed_args()
    if not flags.generator and not flags.runtime:
        parser.error(f"Give -g or -r. The Generators are: {names}.")
    if strays := [each for each in flags.options if "=" not in each]:
        parser.error(f"Expected name=value, not {strays[0]!r}.")
    flags.options = dict(each.split("=", 1) for each in flags.options)
    if "target" not in flags.options:
        parser.error("Give a target, such as target=host.")
    return flags


def _files(flags: argparse.Namespace, stem: str, default: str) -> dict[OutputFileType, str]:
    kinds = [_OLD_NAMES.get(name, name) for name in (flags.kinds or default).split(",")]
    if unknown := [name for name in kinds if name not in _EXTENSIONS]:
        raise HalideError(f"-e cannot write {unknown[0]!r}: only {', '.join(_EXTENSIONS)}.")
    base = os.path.join(flags.folder, stem)
    files = {OutputFileType[name]: base + _EXTENSIONS[name] for name in kinds}
    if flags.is_verbose == "1":
        print(*(f"Writing {path}" for path in files.values()), sep="\n")
    return files


def _function(flags: argparse.Namespace, name: str, target: Target) -> Function:
    options = dict(flags.options)
    keys = [key for key in options if re.match(r"autoscheduler\.", key)]
    extra = {key.partition(".")[2]: options.pop(key) for key in keys}
    scheduler = AutoschedulerParams(options.pop("autoscheduler", ""), extra)
    generator = instance_of(flags.generator, GeneratorContext(target, scheduler), options)
    pipeline, inputs = generator._build()
    if generator.using_autoscheduler():
        pipeline.apply_autoscheduler(target, scheduler)
    return Function.of(
        pipeline, inputs, name, target_or_default(target), LinkageType.ExternalPlusMetadata
    )


def _compile(flags: argparse.Namespace) -> None:
    spellings = flags.options.pop("target").split(",")
    targets = [Target(each) for each in spellings]
    for plugin in filter(None, flags.plugins.split(",")):
        load_plugin(plugin)
    if flags.runtime:
        write_runtime(_files(flags, flags.runtime, "static_library"), targets[-1])
    if flags.generator:
        name = flags.function or flags.generator
        stem = flags.stem or name.rpartition("::")[2]
        files = _files(flags, stem, "c_header,registration,static_library")
        write_versions([_function(flags, name, each) for each in targets], spellings, files)


def main() -> None:
    """Compiles a Generator as `sys.argv` asks, with Halide's flags: run it with --help."""
    try:
        _compile(_parse())
    except (HalideError, ValueError) as error:  # As in Halide, each is a RuntimeError.
        raise RuntimeError(str(error)) from error
