"""A library's glue as LLVM IR. Pointers have types, which every LLVM that we support reads."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.enums import LinkageType
from .._base.type import Type
from .tables import Adapter, Export, Glue, Symbol, Word


def _word(word: Word) -> str:
    if isinstance(word, Symbol):
        return f"i64 ptrtoint ({word.type}* @{word.name} to i64)"
    return f"i64 {(word + 2**63) % 2**64 - 2**63}"


def _datum(symbol: Symbol, content: bytes | tuple[Word, ...]) -> str:
    if isinstance(content, bytes):
        value = 'c"\\' + content.hex("\\") + '"'
    else:
        value = f"[{', '.join(map(_word, content))}]"
    return f"@{symbol.name} = private constant {symbol.type} {value}, align 8"


def _address(symbol: Symbol) -> str:
    return f"i8* bitcast ({symbol.type}* @{symbol.name} to i8*)"


def _type(element: Type | None) -> str:
    if element is None or element.is_handle():
        return "i8*"
    if element.is_float() and element.bits() > 16:
        return "float" if element.bits() == 32 else "double"
    return f"i{8 * element.bytes()}"


def _export(export: Export) -> Iterator[str]:
    function, call = export.function, f"call i32 @{export.callee}({_address(export.table)}"
    name, types = function.symbol, [_type(each.scalar_type) for each in function.arguments]
    linkage = "internal" if function.linkage is LinkageType.Internal else ""
    parameters = ", ".join(f"{type} %value{i}" for i, type in enumerate(types))
    yield f"define {linkage} i32 @{name}({parameters}) nounwind {{"
    yield f"  %arguments = alloca i8*, i32 {len(types)}"
    for i, type in enumerate(types):
        yield f"  %argument{i} = getelementptr i8*, i8** %arguments, i32 {i}"
        if function.arguments[i].slot.axes is not None:
            yield f"  store i8* %value{i}, i8** %argument{i}"
            continue
        yield f"  %copy{i} = alloca {type}"
        yield f"  store {type} %value{i}, {type}* %copy{i}"
        yield f"  %address{i} = bitcast {type}* %copy{i} to i8*"
        yield f"  store i8* %address{i}, i8** %argument{i}"
    finish = f"  %code = {call}, i8** %arguments)\n  ret i32 %code\n}}"
    yield finish
    if function.linkage._has_argv:
        yield f"define i32 @{name}_argv(i8** %arguments) nounwind {{\n{finish}"
    if function.linkage is LinkageType.ExternalPlusMetadata:
        yield f"define i8* @{name}_metadata() nounwind {{\n  ret {_address(export.metadata)}\n}}"


def _adapter(adapter: Adapter) -> Iterator[str]:
    types = [*map(_type, adapter.types)]
    yield f"define internal i32 @{adapter.name}(i8** %operands) nounwind {{"
    for i, type in enumerate(types):
        yield f"  %place{i} = getelementptr i8*, i8** %operands, i32 {i}"
        yield f"  %{'address' if adapter.types[i] else 'value'}{i} = load i8*, i8** %place{i}"
        if adapter.types[i]:
            yield f"  %slot{i} = bitcast i8* %address{i} to {type}*"
            yield f"  %value{i} = load {type}, {type}* %slot{i}"
    yield f"  %callee = bitcast i32 (...)* @{adapter.callee} to i32 ({', '.join(types)})*"
    values = ", ".join(f"{type} %value{i}" for i, type in enumerate(types))
    yield f"  %code = call i32 %callee({values})\n  ret i32 %code\n}}"


def llvm_glue(glue: Glue) -> str:
    """The whole module."""
    callees = sorted({export.callee for export in glue.exports})
    lines = [f"declare hidden i32 @{callee}(i8*, i8**)" for callee in callees]
    lines += [
        f"declare {each.type.replace(' ', f' @{each.name}', 1)} nounwind"
        for each in dict.fromkeys(glue.imports)
    ]
    externs = dict.fromkeys(adapter.callee for adapter in glue.adapters)
    lines += [f"declare i32 @{name}(...) nobuiltin" for name in externs]
    lines += [line for adapter in glue.adapters for line in _adapter(adapter)]
    lines += [_datum(symbol, content) for content, symbol in glue.data.items()]
    lines += [line for export in glue.exports for line in _export(export)]
    lines += ["!llvm.module.flags = !{!0}", '!0 = !{i32 7, !"PIC Level", i32 2}']
    return "\n".join(lines)
