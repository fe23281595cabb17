"""Joining ELF objects into one, and packing them into a static library, with no tool but Python.

Joining resolves nothing. Sections are kept apart and symbols renumbered, and the real linker does
the rest.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

_HEADER = struct.Struct("<40sQ12xHH")  # The offset and count of the sections, and their names'.
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")

_SYMBOL_TABLE, _STRING_TABLE, _RELOCATIONS, _NO_BITS = 2, 3, 4, 8
_IS_LOADED, _INFO_IS_SECTION, _IN_GROUP = 0x2, 0x40, 0x200
_LOCAL, _WEAK = 0, 2
_UNDEFINED, _FIRST_RESERVED = 0, 0xFF00


@dataclass
class _Section:
    name: bytes
    kind: int
    content: bytes
    size: int
    flags: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 8
    entry_size: int = 0


@dataclass
class _Symbol:
    name: bytes
    info: int
    visibility: int
    section: int
    value: int
    size: int

    @property
    def is_local(self) -> bool:
        return self.info >> 4 == _LOCAL


def _string_at(strings: bytes, offset: int) -> bytes:
    return strings[offset : strings.index(0, offset)]


def _add_string(strings: bytearray, name: bytes) -> int:
    strings += name + b"\0"
    return len(strings) - len(name) - 1


def _read(data: bytes) -> tuple[list[_Section], list[_Symbol]]:
    _, start, count, names = _HEADER.unpack_from(data)
    rows = list(_SECTION.iter_unpack(data[start : start + count * _SECTION.size]))
    sections = []
    for name, kind, flags, _, offset, size, *rest in rows:
        content = b"" if kind == _NO_BITS else data[offset : offset + size]
        label = _string_at(data, rows[names][4] + name)
        sections.append(_Section(label, kind, content, size, flags & ~_IN_GROUP, *rest))
    table = next(each for each in sections if each.kind == _SYMBOL_TABLE)
    strings, entries = sections[table.link].content, _SYMBOL.iter_unpack(table.content)
    return sections, [_Symbol(_string_at(strings, name), *rest) for name, *rest in entries]


def _write(model: bytes, sections: list[_Section]) -> bytes:
    """The last section is the table of strings, to which the sections' own names are added."""
    strings = bytearray(sections[-1].content)
    names = [_add_string(strings, each.name) for each in sections]
    sections[-1] = replace(sections[-1], content=bytes(strings), size=len(strings))
    body, headers = bytearray(model[: _HEADER.size]), bytearray(_SECTION.size)
    for name, section in zip(names, sections, strict=True):
        _, kind, content, size, flags, *rest = astuple(section)
        headers += _SECTION.pack(name, kind, flags, 0, len(body), size, *rest)
        body += content + bytes(-len(content) % 64)
    struct.pack_into("<Q", body, 40, len(body))
    struct.pack_into("<HH", body, 60, len(sections) + 1, len(sections))
    return bytes(body + headers)


def _is_kept(section: _Section) -> bool:
    """One object's notes, such as that it checks its branches, would not be true of the whole."""
    if section.name.startswith(b".note"):
        return section.name == b".note.GNU-stack"
    return bool(section.flags & _IS_LOADED)


class _Merger:
    """Section numbers count from 1, since 0 is reserved."""

    def __init__(self) -> None:
        self.sections: list[_Section] = []
        self.locals: list[_Symbol] = [_Symbol(b"", 0, 0, _UNDEFINED, 0, 0)]
        self.globals: dict[bytes, _Symbol] = {}
        # With the position of each of its object's symbols among the locals, or its global name.
        self.relocations: list[tuple[_Section, list[int | bytes]]] = []

    def add(self, data: bytes, is_weak: bool) -> None:
        sections, symbols = _read(data)
        numbers = {_UNDEFINED: _UNDEFINED}
        for old, section in enumerate(sections):
            if _is_kept(section):
                self.sections.append(section)
                numbers[old] = len(self.sections)
        keys = [self._add_symbol(symbol, numbers, is_weak) for symbol in symbols]
        for section in sections:
            if section.kind == _RELOCATIONS and section.info in numbers:
                self.relocations.append((replace(section, info=numbers[section.info]), keys))

    def _add_symbol(self, symbol: _Symbol, numbers: dict[int, int], is_weak: bool) -> int | bytes:
        if symbol.section < _FIRST_RESERVED:
            symbol.section = numbers.get(symbol.section, _UNDEFINED)
        is_defined = symbol.section != _UNDEFINED
        if symbol.is_local:
            self.locals += [symbol] if is_defined else []
            return len(self.locals) - 1 if is_defined else 0
        if is_weak and is_defined:
            symbol.info = _WEAK << 4 | symbol.info & 0xF
        if self.globals.setdefault(symbol.name, symbol).section == _UNDEFINED:
            self.globals[symbol.name] = symbol
        return symbol.name

    def finish(self) -> Iterator[_Section]:
        yield from self.sections
        table = len(self.sections) + len(self.relocations) + 1
        positions = {name: i for i, name in enumerate(self.globals, len(self.locals))}
        for section, keys in self.relocations:
            numbers = [key if isinstance(key, int) else positions[key] for key in keys]
            content = b"".join(
                _RELOCATION.pack(offset, kind, numbers[symbol], addend)
                for offset, kind, symbol, addend in _RELOCATION.iter_unpack(section.content)
            )
            yield replace(section, content=content, link=table, flags=_INFO_IS_SECTION)
        strings = bytearray(1)
        content = b"".join(
            _SYMBOL.pack((each.name and _add_string(strings, each.name)) or 0, *astuple(each)[1:])
            for each in (*self.locals, *self.globals.values())
        )
        first_global = len(self.locals)
        yield _Section(
            b".symtab", _SYMBOL_TABLE, content, len(content), 0, table + 1, first_global, 8, 24
        )
        yield _Section(b".strtab", _STRING_TABLE, bytes(strings), len(strings), alignment=1)


def merged(objects: Sequence[bytes], weak: bytes) -> bytes:
    """One object with all that these hold. What `weak` defines gives way to other definitions."""
    merger = _Merger()
    for data in objects:
        merger.add(data, is_weak=False)
    merger.add(weak, is_weak=True)
    return _write(weak, list(merger.finish()))


def _member(name: str, content: bytes) -> bytes:
    header = f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)


def archive(objects: Mapping[str, bytes]) -> bytes:
    """A static library with an index of its symbols. Names have at most 15 characters."""
    magic = b"!<arch>\n"
    members, places, names = b"", [], b""
    for name, data in objects.items():
        for symbol in _read(data)[1]:
            if not symbol.is_local and symbol.section != _UNDEFINED:
                places.append(len(members))
                names += symbol.name + b"\0"
        members += _member(f"{name}/", data)
    start = len(magic) + len(_member("/", bytes(4 + 4 * len(places)) + names))
    index = struct.pack(f">{len(places) + 1}I", len(places), *(start + each for each in places))
    return magic + _member("/", index + names) + members
