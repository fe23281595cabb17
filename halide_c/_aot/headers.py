"""C text that goes with a library: its header, its Python extension, and its registration."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .._base.enums import LinkageType
from .._base.target_enums import TargetFeature
from .._base.type import Type
from .function import Function, identifier
from .runtime import shipped_text

_METADATA = "const struct halide_filter_metadata_t *"


def _type(element: Type | None) -> str:
    if element is None:
        return "struct halide_buffer_t *"
    if element.is_handle():
        return "const void *"
    if element.bits() == 16 and not element.is_int():
        return "uint16_t "  # Or a float's bits.
    return {"bool": "bool ", "float32": "float ", "float64": "double "}.get(
        str(element), f"{element}_t "
    )


def _names(function: Function) -> list[str]:
    """The underscore keeps each from being a keyword or a macro."""
    names = [f"_{identifier(each.name)}" for each in function.arguments]
    is_distinct = len(set(names)) == len(names)
    return names if is_distinct else [f"{name}_{i}" for i, name in enumerate(names)]


def _prototypes(function: Function, name: str) -> dict[str, str]:
    """By the suffix of each one's name."""
    pairs = zip((each.scalar_type for each in function.arguments), _names(function), strict=True)
    prototypes = {"": f"int {name}({', '.join(_type(each) + label for each, label in pairs)})"}
    if function.linkage._has_argv:
        prototypes["_argv"] = f"int {name}_argv(void **args)"
    if function.linkage is LinkageType.ExternalPlusMetadata:
        prototypes["_metadata"] = f"{_METADATA}{name}_metadata(void)"
    return prototypes


def _plain_declarations(function: Function) -> Iterator[str]:
    yield '#ifdef __cplusplus\nextern "C" {\n#endif'
    yield from (f"{each};" for each in _prototypes(function, function.symbol).values())
    yield "#ifdef __cplusplus\n}\n#endif"


def _declarations(function: Function) -> Iterator[str]:
    """In C++, a name with namespaces is a label for the plain symbol."""
    yield f"\n// For {function.target}. It returns 0, or a halide_error_code_t."
    *spaces, name = function.name.split("::")
    if spaces or not function.target.has_feature(TargetFeature.CPlusPlusMangling):
        yield from _plain_declarations(function)
    if spaces or function.target.has_feature(TargetFeature.CPlusPlusMangling):
        yield "#ifdef __cplusplus" + "".join(f"\nnamespace {space} {{" for space in spaces)
        for suffix, prototype in _prototypes(function, name).items():
            yield f'{prototype} __asm__("{function.symbol}{suffix}");'
        yield "}\n" * len(spaces) + "#endif"


def header(functions: Sequence[Function]) -> str:
    """Declares the functions, and all that they mention."""
    exported = [each for each in functions if each.linkage is not LinkageType.Internal]
    lines = [line for function in exported for line in _declarations(function)]
    return "\n".join([shipped_text("abi.h"), *lines, ""])


def interlude() -> str:
    """What goes between the tasks and the glue in a C source file: it ends the prelude's macros."""
    macros = re.findall(r"^#define (\w+)", shipped_text("prelude.h"), re.M)
    return "\n".join(["", *(f"#undef {name}" for name in macros), shipped_text("abi.h"), ""])


def _needing_metadata(functions: Sequence[Function]) -> list[Function]:
    return [each for each in functions if each.linkage is LinkageType.ExternalPlusMetadata]


def python_extension(name: str, functions: Sequence[Function]) -> str:
    """The source of an extension module, which is both C and C++."""
    rows = "".join(
        f' X("{each.name.rpartition("::")[2]}", {each.symbol})'
        for each in _needing_metadata(functions)
    )
    return "\n".join(
        [
            "#include <Python.h>\n",
            header(functions),
            f"#define MODULE_NAME {identifier(name.rpartition('::')[2])}",
            f"#define FOR_EACH_FUNCTION(X){rows}\n",
            shipped_text("extension.c"),
        ]
    )


def registration(functions: Sequence[Function]) -> str:
    """C++ that announces each function at start-up, to a program such as Halide's RunGen."""
    lines = [
        header(functions),
        'extern "C" void halide_register_argv_and_metadata(\n'
        f"    int (*call)(void **), {_METADATA}metadata, const char *const *extra);\n",
        "__attribute__((constructor)) static void register_functions() {",
    ]
    for each in _needing_metadata(functions):
        call, metadata = f"{each.symbol}_argv", f"{each.symbol}_metadata()"
        lines.append(f"    halide_register_argv_and_metadata({call}, {metadata}, nullptr);")
    return "\n".join([*lines, "}\n"])
