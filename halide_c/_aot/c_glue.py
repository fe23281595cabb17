"""What is written in C around a library's tasks: its header, its glue, and its bindings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .._base.enums import LinkageType
from .._base.target_enums import TargetFeature
from .._base.type import Type
from .function import Function, identifier
from .runtime import shipped_text
from .tables import Adapter, Export, Glue, Symbol, Word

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


def _word(word: Word) -> str:
    return f"(uintptr_t){word.name}" if isinstance(word, Symbol) else f"{word % 2**64}U"


def _literal(content: bytes) -> str:
    """In lines of a string. Its own terminator stands for the content's last byte."""
    letters = [
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in content[:-1]
    ]
    lines = ("".join(letters[i : i + 80]) for i in range(0, len(letters) or 1, 80))
    return "\n    ".join(f'"{line}"' for line in lines)


def _datum(symbol: Symbol, content: bytes | tuple[Word, ...]) -> str:
    if isinstance(content, bytes):
        return f"static const _Alignas(8) char {symbol.name}[] = {_literal(content)};"
    return f"static const uintptr_t {symbol.name}[] = {{{', '.join(map(_word, content))}}};"


def _definitions(export: Export) -> Iterator[str]:
    function, call = export.function, f"{export.callee}({export.table.name}"
    pairs = zip(function.arguments, _names(function), strict=True)
    addresses = ", ".join(("&" if each.slot.axes is None else "") + name for each, name in pairs)
    results = {
        "": f"{call}, (void *[]){{{addresses}}})",
        "_argv": f"{call}, args)",
        "_metadata": f"({_METADATA}){export.metadata.name}",
    }
    storage = "static " if function.linkage is LinkageType.Internal else ""
    yield f"\nint32_t {export.callee}(const void *table, void **arguments);"
    for suffix, prototype in _prototypes(function, function.symbol).items():
        yield f"\n{storage}{prototype} {{\n    return {results[suffix]};\n}}"


def _adapter(adapter: Adapter) -> str:
    callee, types = f"{adapter.name}_callee", adapter.types
    values = (
        f"*({_type(each)}*)args[{i}]" if each else f"args[{i}]" for i, each in enumerate(types)
    )
    return (
        f'int {callee}({", ".join(map(_type, types))}) __asm__("{adapter.callee}");\n'
        f"static int {adapter.name}(void **args) {{\n    return {callee}({', '.join(values)});\n}}"
    )


def c_glue(glue: Glue) -> str:
    """What follows the tasks in a C source file."""
    lines = [*map(_adapter, glue.adapters)]
    lines += [_datum(symbol, content) for content, symbol in glue.data.items()]
    lines += [line for export in glue.exports for line in _definitions(export)]
    macros = re.findall(r"^#define (\w+)", shipped_text("prelude.h"), re.M)
    return "\n".join(
        ["", *(f"#undef {name}" for name in macros), shipped_text("abi.h"), *lines, ""]
    )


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
