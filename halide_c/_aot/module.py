"""Module: pipelines as C functions, ready to be written out as objects, libraries or source."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np

from .._base.enums import LinkageType, OutputFileType, StmtOutputFormat
from .._base.support import FilePath, listed, write_file
from .._base.target import Target, TargetLike, target_or_default
from .._data.buffer import Buffer
from .._native import HalideError
from .._run.callable import executable_taking
from .._run.pipeline import Pipeline
from .function import Function
from .outputs import Library, page, statement, write_library, write_runtime, write_versions

__all__ = ["Module", "compile_standalone_runtime", "install_dir", "link_modules"]


def install_dir() -> str:
    """The folder that the package is in."""
    return os.path.dirname(os.path.dirname(__file__))


class Module:
    """Functions for one target: see `Pipeline.compile_to_module` and `link_modules`."""

    def __init__(self, name: str, target: Target | str) -> None:
        self._name, self._target = name, target_or_default(target)
        self._functions: list[Function] = []
        self._buffers: list[Buffer] = []
        self._submodules: list[Module] = []
        self._names: dict[str, str] = {}
        self._auto_scheduler_results: Any = None

    def name(self) -> str:
        """Its name, which a Python extension takes."""
        return self._name

    def target(self) -> Target:
        """What it is compiled for."""
        return target_or_default(self._target)

    def buffers(self) -> list[Buffer]:
        """The images that its functions embed, and those that were appended."""
        embedded = [image for each in self._functions for image in each.images.values()]
        return embedded + self._buffers

    def submodules(self) -> list[Module]:
        """The Modules that were appended."""
        return list(self._submodules)

    def append(
        self, buffer: Buffer | Module | None = None, *, module: Module | None = None
    ) -> None:
        """Adds a Buffer, or a Module whose functions are then compiled with its own."""
        item = buffer if module is None else module
        if isinstance(item, Module):
            self._submodules.append(item.resolve_submodules())
        elif isinstance(item, Buffer):
            self._buffers.append(item)
        else:
            raise TypeError(f"A Module can be given a Buffer or a Module, not {item!r}.")

    def resolve_submodules(self) -> Module:
        """A Module that has its submodules' functions as its own."""
        return _joined(self._name, [self, *self._submodules])

    def remap_metadata_name(self, original: str, replacement: str, /) -> None:
        """Gives an argument another name in the metadata, and so in a Python extension."""
        self._names[original] = replacement

    def get_metadata_name_map(self) -> dict[str, str]:
        """What `remap_metadata_name` has been given."""
        return dict(self._names)

    def set_auto_scheduler_results(self, results: Any, /) -> None:
        """Keeps what `apply_autoscheduler` returned."""
        self._auto_scheduler_results = results

    def get_auto_scheduler_results(self) -> Any:
        """What `set_auto_scheduler_results` was given, or None."""
        return self._auto_scheduler_results

    def _library(self) -> Library:
        whole = self.resolve_submodules()
        return Library(self._name, self._target, whole._functions, whole._names)

    def compile(self, outputs: Mapping[OutputFileType, FilePath]) -> None:
        """Writes a file of each kind."""
        write_library(self._library(), outputs)

    def compile_to_buffer(self) -> Buffer:
        """The bytes of its object file."""
        return Buffer(np.frombuffer(bytearray(self._library().object()), np.uint8), self._name)

    def __repr__(self) -> str:
        return f"<halide_c.Module {self._name!r}>"


def module_of(
    pipeline: Pipeline, arguments: Any, name: str, target: TargetLike, linkage: LinkageType
) -> Module:
    """A Module with the pipeline as its one function."""
    function = Function.of(pipeline, arguments, name, target_or_default(target), linkage)
    module = Module(function.name, function.target)
    module._functions.append(function)
    return module


def compile_versions(
    pipeline: Pipeline,
    outputs: Mapping[OutputFileType, FilePath],
    arguments: Any,
    targets: Sequence[Target | str],
    suffixes: Sequence[str] | None,
) -> None:
    """Writes a version for each target, and a function that chooses among them."""
    linkage, resolved = LinkageType.ExternalPlusMetadata, [*map(target_or_default, listed(targets))]
    versions = [Function.of(pipeline, arguments, "", target, linkage) for target in resolved]
    names = [str(each.target) for each in versions]
    write_versions(versions, names if suffixes is None else listed(suffixes), outputs)


def write_statement(
    pipeline: Pipeline,
    filename: FilePath,
    arguments: Any,
    fmt: StmtOutputFormat,
    target: TargetLike,
    is_conceptual: bool,
) -> None:
    """Writes the lowered loops, as text or as HTML."""
    if not isinstance(fmt, StmtOutputFormat):
        raise TypeError(f"fmt must be a member of hl.StmtOutputFormat, not {fmt!r}.")
    inputs, resolved = listed(arguments) or pipeline.infer_arguments(), target_or_default(target)
    text = statement(executable_taking(pipeline, inputs, resolved)[0], resolved, is_conceptual)
    write_file(filename, page(text) if fmt is StmtOutputFormat.HTML else text)


def _joined(name: str, modules: Sequence[Module]) -> Module:
    whole = Module(name, modules[0]._target)
    for module in modules:
        if module._target != whole._target:
            raise HalideError(
                f"{module!r} is for {module._target}, and {modules[0]!r} for {whole._target}. "
                "Modules that are linked must have one target."
            )
        whole._functions += module._functions
        whole._buffers += module._buffers
        whole._names |= module._names
    return whole


def link_modules(name: str, modules: Sequence[Module]) -> Module:
    """One Module with all the functions of these, which must be for the same target."""
    if not (modules := listed(modules)):
        raise HalideError("link_modules needs at least one Module.")
    return _joined(name, [module.resolve_submodules() for module in modules])


@overload
def compile_standalone_runtime(filename: FilePath, target: Target | str) -> None: ...
@overload
def compile_standalone_runtime(
    *, outputs: Mapping[OutputFileType, FilePath], target: Target | str
) -> dict[OutputFileType, FilePath]: ...
@overload
def compile_standalone_runtime(
    outputs: Mapping[OutputFileType, FilePath], /, target: Target | str
) -> dict[OutputFileType, FilePath]: ...
def compile_standalone_runtime(
    filename: Any = None, target: Any = None, *, outputs: Any = None
) -> Any:
    """Writes the runtime, for code that was compiled without it.

    A filename gets an object. A mapping may also ask for a static library, the C source and the
    header, and is returned.
    """
    outputs = filename if outputs is None else outputs
    is_mapping = isinstance(outputs, Mapping)
    files = dict(outputs) if is_mapping else {OutputFileType.object: os.fspath(outputs)}
    write_runtime(files, target_or_default(target))
    return files if is_mapping else None
