"""Finds the syntax tree of a function, and compiles trees to stand in for it."""

from __future__ import annotations
import __future__

import ast
import bisect
import dis
import inspect
import linecache
import re
import sys
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from .decompiling import decompile
from .liveness import parts_of

HOOKS = "__hooks__"  # The free variable through which rewritten code reaches its Hooks.
_SHORT_FILE = 100  # So many lines are quicker to parse than a block is to find.
_STAND_IN = "__traced__"
_FACTORY = "__factory__"
_NAME_FIELDS: dict[type, str] = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"}
_MEANINGFUL_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR

# What differs between two compiles of one text, according to what its module imports.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "PRECALL"}


class UntraceableError(Exception):
    """Says why a function must run as it is."""


def _lines_of(function: FunctionType) -> list[str]:
    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    if filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True)
    return linecache.getlines(filename, function.__globals__)


def _trees(lines: list[str], first_line: int) -> Iterator[ast.Module]:
    """The block that starts on that line, which is quick to parse, and then the whole file."""
    if len(lines) > _SHORT_FILE:
        with suppress(SyntaxError, IndexError, tokenize.TokenError):
            block = inspect.getblock(lines[first_line - 1 :])
            opening = ["if True:\n"] if block[0][0].isspace() else []
            yield ast.parse("".join(["\n" * (first_line - 1 - len(opening)), *opening, *block]))
    with suppress(SyntaxError, ValueError):
        yield ast.parse("".join(lines))


def _definitions_at(tree: ast.Module, line: int) -> Iterator[ast.FunctionDef]:
    for node in parts_of(tree):
        if isinstance(node, ast.FunctionDef):
            if min([node.lineno, *(each.lineno for each in node.decorator_list)]) == line:
                yield _definition(node, node.args, node.body)
        elif isinstance(node, ast.Lambda) and node.lineno == line:
            yield _definition(node, node.args, [ast.copy_location(ast.Return(node.body), node)])


def _definition(place: ast.AST, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    definition: Any = ast.parse(f"def {_STAND_IN}(): pass").body[0]
    definition.args, definition.body = arguments, body
    result: ast.FunctionDef = ast.copy_location(definition, place)
    return result


def _form_of(code: CodeType) -> tuple[object, ...]:
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return code.co_varnames, counts, code.co_flags & _MEANINGFUL_FLAGS


def _fingerprint(code: CodeType) -> list[object]:
    """Equal for two compiles of the same text, and only for code that does the same."""
    marks: list[object] = [_form_of(code)]
    steps = [step for step in dis.get_instructions(code) if step.opname not in _INCIDENTAL]
    offsets = [step.offset for step in steps]
    for step in steps:
        value = code.co_consts[step.arg or 0] if step.opname == "KW_NAMES" else step.argval
        if isinstance(value, CodeType):
            value = value.co_name, _fingerprint(value)
        elif step.opcode in dis.hasjrel:
            value = bisect.bisect_left(offsets, value)
        elif not isinstance(value, frozenset):
            value = repr(value)
        marks.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), value))
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        marks.append(
            [bisect.bisect_left(offsets, e) for e in (entry.start, entry.end, entry.target)]
        )
    return marks


def _bytes_of(code: CodeType) -> list[object]:
    """All that decides what it does. It is quick to find, but varies with the module's imports."""
    constants = [_bytes_of(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    names = code.co_names, code.co_cellvars, code.co_freevars
    return [_form_of(code), code.co_code, code.co_exceptiontable, names, constants]


def _code_named(name: str, parent: CodeType) -> CodeType:
    return next(c for c in parent.co_consts if isinstance(c, CodeType) and c.co_name == name)


def _renamed(code: CodeType, old: str, new: str) -> CodeType:
    constants = (_renamed(c, old, new) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_qualname=code.co_qualname.replace(old, new), co_consts=(*constants,))


def compile_like(definition: ast.FunctionDef, original: CodeType) -> CodeType:
    """Code with the original's names and file, whose free variables are among its own and HOOKS."""
    module: Any = ast.parse(f"def {_FACTORY}({', '.join([HOOKS, *original.co_freevars])}): pass")
    module.body[0].body = [definition]
    flags = original.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        outer = compile(module, original.co_filename, "exec", flags, True)
    code = _code_named(_STAND_IN, _code_named(_FACTORY, outer))
    return _renamed(code, code.co_qualname, original.co_qualname).replace(co_name=original.co_name)


def _mangle(tree: ast.AST, qualified_name: str) -> None:
    """Spells private names as the compiler does: in class `A`, `__x` is `_A__x`."""
    if classes := re.findall(r"(\w+)\.(?!<locals>)", qualified_name):
        for node in parts_of(tree):
            field = _NAME_FIELDS.get(type(node))
            if field and re.fullmatch(r"__\w+(?<!__)", name := getattr(node, field)):
                setattr(node, field, f"_{classes[-1].lstrip('_')}{name}")


def _guesses(function: FunctionType) -> Iterator[ast.FunctionDef]:
    code = function.__code__
    for tree in _trees(_lines_of(function), code.co_firstlineno):
        _mangle(tree, code.co_qualname)
        yield from _definitions_at(tree, code.co_firstlineno)
    with suppress(AttributeError, LookupError, StopIteration, SyntaxError, TypeError, ValueError):
        guess = decompile(code)
        yield _definition(guess, guess.args, guess.body)


def definition_of(function: FunctionType) -> ast.FunctionDef:
    """A tree that compiles to the function's own code, which that of an edited file would not."""
    code = function.__code__
    for definition in _guesses(function):
        with suppress(SyntaxError, TypeError, ValueError):
            again = compile_like(definition, code)
            if any(mark(again) == mark(code) for mark in (_bytes_of, _fingerprint)):
                return definition
    if linecache.getlines(code.co_filename):
        raise UntraceableError("its source does not compile to the code that it has")
    raise UntraceableError("it has no source, and its bytecode is unusual; define it in a file")
