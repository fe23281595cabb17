"""Making each kind of file, for one target or for several."""

from __future__ import annotations

import html
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property

from .. import _native
from .._base.enums import LinkageType, OutputFileType
from .._base.support import FilePath, write_file
from .._base.target import Target
from .._base.target_enums import TargetFeature
from .._native import Executable, HalideError
from .._run.running import shapes_of
from . import headers
from .function import Function, identifier
from .runtime import runtime_source, shipped_text, with_runtime

Outputs = Mapping[OutputFileType, FilePath]


class _Kind(IntEnum):
    """LibraryKind, of csrc/aot/aot.h."""

    OBJECT = 0
    ASSEMBLY = 1
    LLVM_IR = 2
    BITCODE = 3
    C = 4
    KERNELS = 5


def statement(executable: Executable, target: Target, is_conceptual: bool) -> str:
    """The lowered loops. The conceptual ones are not yet unrolled or made into vectors."""
    if is_conceptual:
        layouts = [slot.axes for slot in executable.slots]
        executable = _native.decode_executable(executable.encoding, target, 0, "remove_hints")
        executable.set_layouts(layouts)
    if not any(slot.is_sampler for slot in executable.slots):  # Else `source` says why it cannot.
        executable.prepare(shapes_of(executable.slots, ()), False)
    return executable.source("stmt", None)


def page(text: str) -> str:
    """The text as HTML."""
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<pre>{html.escape(text)}</pre>\n'


def _runtime_members(target: Target) -> dict[str, bytes]:
    is_left_out = target.has_feature(TargetFeature.NoRuntime)
    return {} if is_left_out else {"runtime.o": with_runtime(target)}


class Library:
    """Functions for one target. Each method makes one kind of file, as `_MAKERS` lists."""

    def __init__(
        self, name: str, target: Target, functions: Sequence[Function], names: Mapping[str, str]
    ) -> None:
        symbols = [each.symbol for each in functions]
        if repeated := [symbol for symbol in symbols if symbols.count(symbol) > 1]:
            raise HalideError(f"The Module {name} has two functions called {repeated[0]}.")
        self.name, self.target, self.functions, self.names = name, target, functions, names

    def compiled(self, kind: _Kind) -> bytes:
        """Without the runtime."""
        functions = tuple(each.description(self.names) for each in self.functions)
        return _native.compile_library(self.target, kind, functions, headers.interlude())

    @cached_property
    def bare_object(self) -> bytes:
        """Without the runtime."""
        return self.compiled(_Kind.OBJECT)

    def object(self) -> bytes:
        """With the runtime, unless the target leaves it out."""
        is_bare = self.target.has_feature(TargetFeature.NoRuntime)
        return self.bare_object if is_bare else with_runtime(self.target, self.bare_object)

    def statements(self, is_conceptual: bool) -> str:
        """Of each function in turn."""
        texts = (statement(each.executable, self.target, is_conceptual) for each in self.functions)
        return "\n".join(texts)

    def schedules(self) -> str:
        """Of each function in turn."""
        return "\n".join(each.executable.source("schedule", None) for each in self.functions)

    def saved(self) -> bytes:
        """What `serialize_pipeline` would give."""
        if len(self.functions) != 1:
            raise HalideError(
                f"A file saves one pipeline, but {self.name} has {len(self.functions)}."
            )
        return self.functions[0].saved


_MAKERS: dict[OutputFileType, Callable[[Library], bytes | str]] = {
    OutputFileType.object: Library.object,
    OutputFileType.static_library: lambda self: _native.make_archive(
        {"pipeline.o": self.bare_object, **_runtime_members(self.target)}
    ),
    OutputFileType.assembly: lambda self: self.compiled(_Kind.ASSEMBLY),
    OutputFileType.llvm_assembly: lambda self: self.compiled(_Kind.LLVM_IR),
    OutputFileType.bitcode: lambda self: self.compiled(_Kind.BITCODE),
    OutputFileType.c_source: lambda self: (
        shipped_text("prelude.h").encode() + self.compiled(_Kind.C)
    ),
    OutputFileType.device_code: lambda self: self.compiled(_Kind.KERNELS),
    OutputFileType.c_header: lambda self: headers.header(self.functions),
    OutputFileType.python_extension: lambda self: headers.python_extension(
        self.name, self.functions
    ),
    OutputFileType.registration: lambda self: headers.registration(self.functions),
    OutputFileType.stmt: lambda self: self.statements(False),
    OutputFileType.stmt_html: lambda self: page(self.statements(False)),
    OutputFileType.conceptual_stmt: lambda self: self.statements(True),
    OutputFileType.conceptual_stmt_html: lambda self: page(self.statements(True)),
    OutputFileType.schedule: Library.schedules,
    OutputFileType.hlpipe: Library.saved,
}


def _check_kinds(outputs: Outputs, known: Sequence[OutputFileType], subject: str) -> None:
    for kind in outputs:
        if not isinstance(kind, OutputFileType):
            raise TypeError(f"Each key of outputs must be an hl.OutputFileType, not {kind!r}.")
        if kind not in known:
            names = ", ".join(sorted(each.name for each in known))
            raise HalideError(f"{subject} cannot be compiled to {kind.name}: only to {names}.")


def write_library(library: Library, outputs: Outputs) -> None:
    """Writes no file unless all can be made."""
    _check_kinds(outputs, list(_MAKERS), "A pipeline")
    contents = [(path, _MAKERS[kind](library)) for kind, path in outputs.items()]
    for path, content in contents:
        write_file(path, content)


def write_runtime(outputs: Outputs, target: Target) -> None:
    """The runtime by itself."""
    makers: dict[OutputFileType, Callable[[], bytes | str]] = {
        OutputFileType.object: lambda: with_runtime(target),
        OutputFileType.static_library: lambda: _native.make_archive(
            {"runtime.o": with_runtime(target)}
        ),
        OutputFileType.c_source: lambda: runtime_source(target),
        OutputFileType.c_header: lambda: shipped_text("abi.h"),
    }
    _check_kinds(outputs, list(makers), "The runtime")
    for kind, path in outputs.items():
        write_file(path, makers[kind]())


def _check_versions(versions: Sequence[Function], suffixes: Sequence[str]) -> None:
    def outline(each: Function) -> object:
        arguments = [(slot.type, slot.rank, slot.is_output) for slot in each.executable.slots]
        return each.target.arch, each.has_user_context, list(each.positions), arguments

    if len(suffixes) != len(versions) or len(set(map(identifier, suffixes))) != len(versions):
        raise HalideError(f"{len(versions)} targets need as many distinct suffixes: {suffixes}.")
    for each in versions:
        if outline(each) != outline(versions[-1]):
            raise HalideError(
                f"One function cannot serve both {each.target} and {versions[-1].target}, because "
                "their architectures or their arguments differ."
            )


def _with_suffix(path: FilePath, suffix: str) -> str:
    folder, name = os.path.split(path)
    stem, dot, extension = name.partition(".")
    return os.path.join(folder, stem + suffix.replace(os.sep, "_") + dot + extension)


# One of these serves all targets. Of the other kinds each target gets its own.
_SHARED = (OutputFileType.c_header, OutputFileType.python_extension, OutputFileType.registration)


def write_versions(versions: Sequence[Function], suffixes: Sequence[str], outputs: Outputs) -> None:
    """A function that calls the first of its versions that the processor can run."""
    if not versions:
        raise HalideError("Give at least one target.")
    whole = versions[-1]
    shared = Library(whole.name, whole.target, [whole], {})
    if len(versions) == 1:
        write_library(shared, outputs)
        return
    _check_kinds(outputs, list(_MAKERS), "A pipeline")
    _check_versions(versions, suffixes)
    write_library(shared, {kind: outputs[kind] for kind in _SHARED if kind in outputs})
    own = outputs.keys() - {*_SHARED, OutputFileType.static_library}
    libraries = []
    for version, suffix in zip(versions, suffixes, strict=True):
        part = replace(
            version,
            name=f"{whole.symbol}_{identifier(suffix)}",
            target=version.target.with_feature(TargetFeature.NoRuntime),
            linkage=LinkageType.ExternalPlusArgv,
        )
        libraries.append(Library(part.name, part.target, [part], {}))
        write_library(
            libraries[-1], {kind: _with_suffix(outputs[kind], f"-{suffix}") for kind in own}
        )
    if outputs.keys() & {OutputFileType.object, OutputFileType.static_library}:
        _write_dispatcher(whole, libraries, outputs)


def _write_dispatcher(whole: Function, libraries: Sequence[Library], outputs: Outputs) -> None:
    dispatcher = whole.description({}, [each.functions[0] for each in libraries])
    wrapper = _native.compile_library(whole.target, _Kind.OBJECT, (dispatcher,))
    uses_opencl = any(each.target.has_feature(TargetFeature.OpenCL) for each in libraries)
    target = whole.target.with_feature(TargetFeature.OpenCL) if uses_opencl else whole.target
    members = {"wrapper.o": wrapper, **_runtime_members(target)}
    if path := outputs.get(OutputFileType.object):
        for name, content in members.items():
            write_file(_with_suffix(path, "_" + name.removesuffix(".o")), content)
    if path := outputs.get(OutputFileType.static_library):
        members |= {f"target{i}.o": each.bare_object for i, each in enumerate(libraries)}
        write_file(path, _native.make_archive(members))
