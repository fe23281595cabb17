"""The methods with which a Func or a Pipeline is compiled ahead of time."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from .._base import deferred
from .._base.enums import LinkageType, OutputFileType, StmtOutputFormat
from .._base.support import FilePath
from .._base.target import Target, TargetLike

if TYPE_CHECKING:
    from .._aot.module import Module
    from .._data.buffer import Buffer
    from .._run.callable import Argument
    from .._run.pipeline import Pipeline
    from .param import ImageParam, Param

Inputs: TypeAlias = "Sequence[Param | ImageParam | Buffer | Argument]"


class Compilable:
    """What Funcs and Pipelines can be compiled to.

    The C function takes `arguments` and then the outputs. It is called `fn_name`, or else after the
    first output. `target` defaults to HL_TARGET, and else to the host.
    """

    __slots__ = ()

    def _pipeline(self) -> Pipeline:
        raise NotImplementedError

    def compile_to_module(
        self,
        arguments: Inputs,
        fn_name: str = "",
        target: TargetLike = None,
        linkage: LinkageType = LinkageType.ExternalPlusMetadata,
    ) -> Module:
        """A Module with it as a C function of these inputs and then the outputs."""
        return deferred.module.module_of(self._pipeline(), arguments, fn_name, target, linkage)

    def compile_to(
        self,
        outputs: Mapping[OutputFileType, FilePath],
        arguments: Inputs,
        fn_name: str,
        target: TargetLike = None,
    ) -> None:
        """Writes a file of each kind, for a C function of these inputs and then the outputs."""
        self.compile_to_module(arguments, fn_name, target).compile(outputs)

    def _compile_to_one(
        self,
        kind: OutputFileType,
        path: FilePath,
        arguments: Inputs,
        name: str | Target,
        target: TargetLike,
    ) -> None:
        if isinstance(name, Target):
            name, target = "", name
        self.compile_to({kind: path}, arguments, name, target)

    def compile_to_object(
        self,
        filename: FilePath,
        arguments: Inputs,
        fn_name: str | Target = "",
        target: TargetLike = None,
    ) -> None:
        """Writes an object file, which needs only libc, libm and pthreads: see `compile_to`."""
        self._compile_to_one(OutputFileType.object, filename, arguments, fn_name, target)

    def compile_to_assembly(
        self,
        filename: FilePath,
        arguments: Inputs,
        fn_name: str | Target = "",
        target: TargetLike = None,
    ) -> None:
        """Writes assembly, to be linked with `compile_standalone_runtime`'s object."""
        self._compile_to_one(OutputFileType.assembly, filename, arguments, fn_name, target)

    def compile_to_bitcode(
        self,
        filename: FilePath,
        arguments: Inputs,
        fn_name: str | Target = "",
        target: TargetLike = None,
    ) -> None:
        """Writes LLVM bitcode, to be linked with `compile_standalone_runtime`'s object."""
        self._compile_to_one(OutputFileType.bitcode, filename, arguments, fn_name, target)

    def compile_to_llvm_assembly(
        self,
        filename: FilePath,
        arguments: Inputs,
        fn_name: str | Target = "",
        target: TargetLike = None,
    ) -> None:
        """Writes LLVM IR as text, to be linked with `compile_standalone_runtime`'s object."""
        self._compile_to_one(OutputFileType.llvm_assembly, filename, arguments, fn_name, target)

    def compile_to_c(
        self, filename: FilePath, arguments: Inputs, fn_name: str = "", target: TargetLike = None
    ) -> None:
        """Writes C source, to be linked with `compile_standalone_runtime`'s object or source."""
        self.compile_to({OutputFileType.c_source: filename}, arguments, fn_name, target)

    def compile_to_header(
        self, filename: FilePath, arguments: Inputs, fn_name: str = "", target: TargetLike = None
    ) -> None:
        """Writes a header for C and C++ that declares the function and `halide_buffer_t`."""
        self.compile_to({OutputFileType.c_header: filename}, arguments, fn_name, target)

    def compile_to_file(
        self,
        filename_prefix: FilePath,
        arguments: Inputs,
        fn_name: str = "",
        target: TargetLike = None,
    ) -> None:
        """Writes an object and a header, adding .o and .h to the prefix."""
        self.compile_to(_with_header(filename_prefix, ".o"), arguments, fn_name, target)

    def compile_to_static_library(
        self,
        filename_prefix: FilePath,
        arguments: Inputs,
        fn_name: str = "",
        target: TargetLike = None,
    ) -> None:
        """Writes a static library and a header, adding .a and .h to the prefix."""
        self.compile_to(_with_header(filename_prefix, ".a"), arguments, fn_name, target)

    def compile_to_multitarget_static_library(
        self, filename_prefix: FilePath, arguments: Inputs, targets: Sequence[Target | str]
    ) -> None:
        """Writes a library whose function runs the first target that the processor has.

        The last target is the fallback, and is not tested for.
        """
        outputs = _with_header(filename_prefix, ".a")
        deferred.module.compile_versions(self._pipeline(), outputs, arguments, targets, None)

    def compile_to_multitarget_object_files(
        self,
        filename_prefix: FilePath,
        arguments: Inputs,
        targets: Sequence[Target | str],
        suffixes: Sequence[str],
    ) -> None:
        """The same as objects: prefix-suffix.o for each target, prefix_wrapper.o and _runtime.o."""
        outputs = _with_header(filename_prefix, ".o")
        deferred.module.compile_versions(self._pipeline(), outputs, arguments, targets, suffixes)

    def compile_to_lowered_stmt(
        self,
        filename: FilePath,
        arguments: Inputs,
        fmt: StmtOutputFormat = StmtOutputFormat.Text,
        target: TargetLike = None,
    ) -> None:
        """Writes the checks, loops and stores that it is lowered to for dense images."""
        deferred.module.write_statement(self._pipeline(), filename, arguments, fmt, target, False)

    def compile_to_conceptual_stmt(
        self,
        filename: FilePath,
        arguments: Inputs,
        fmt: StmtOutputFormat = StmtOutputFormat.Text,
        target: TargetLike = None,
    ) -> None:
        """Writes its lowered loops as they are before any is unrolled or made into vectors."""
        deferred.module.write_statement(self._pipeline(), filename, arguments, fmt, target, True)


def _with_header(prefix: FilePath, extension: str) -> dict[OutputFileType, FilePath]:
    kind = OutputFileType.object if extension == ".o" else OutputFileType.static_library
    return {kind: os.fspath(prefix) + extension, OutputFileType.c_header: os.fspath(prefix) + ".h"}
