"""Finds the syntax tree of a function, and compiles trees to stand in for it."""

from __future__ import annotations
import __future__

import ast
import dis
import inspect
import itertools
import linecache
import sys
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

HOOKS = "__hooks__"  # The free variable through which rewritten code reaches its Hooks.
_STAND_IN = "__traced__"
_FACTORY = "__factory__"
_HISTORY_LINES = 1000

# What differs between two compiles of one text, according to what its module imports.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "PRECALL"}


class UntraceableError(Exception):
    """Says why a function must run as it is."""


def _continues(line: str) -> bool:
    return line.startswith((" ", "\t", ")", "@", "def "))


def _texts(function: FunctionType) -> Iterator[list[str]]:
    """The lines of each text that it may have been compiled from."""
    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    if lines := linecache.getlines(filename, function.__globals__):
        yield lines
    elif filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        yield sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True)
    elif filename == "<stdin>" and (readline := sys.modules.get("readline")):
        # Before Python 3.13, the prompt keeps what was typed only in its history.
        count = readline.get_current_history_length()
        typed = [f"{readline.get_history_item(i + 1)}\n" for i in range(count)][-_HISTORY_LINES:]
        for start in reversed(range(len(typed))):
            if typed[start].startswith(("@", "def ", "class ")):
                indented = itertools.takewhile(_continues, typed[start + 1 :])
                yield [typed[start], *indented]


def _trees(lines: list[str], first_line: int) -> Iterator[ast.Module]:
    """The block that starts on that line, which is quick to parse, and then the whole file."""
    with suppress(SyntaxError, IndexError, tokenize.TokenError):
        block = inspect.getblock(lines[first_line - 1 :])
        opening = ["if True:\n"] if block[0][0].isspace() else []
        yield ast.parse("".join(["\n" * (first_line - 1 - len(opening)), *opening, *block]))
    with suppress(SyntaxError, ValueError):
        yield ast.parse("".join(lines))


def _definitions_at(tree: ast.Module, line: int) -> Iterator[ast.FunctionDef]:
    for node in ast.walk(tree):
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


def _fingerprint(code: CodeType) -> list[object]:
    """Equal for two compiles of the same text."""
    marks: list[object] = [code.co_varnames, code.co_argcount, code.co_kwonlyargcount]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            marks.append(_fingerprint(step.argval))
        elif step.opcode in dis.hasjrel:
            marks.append(step.opname)
        elif step.opname not in _INCIDENTAL:
            value = step.argval if isinstance(step.argval, frozenset) else repr(step.argval)
            place = step.positions if step.opname.startswith(("STORE", "LOAD_FAST")) else None
            marks.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), value, place))
    return marks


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
        outer = compile(
            ast.fix_missing_locations(module), original.co_filename, "exec", flags, True
        )
    code = _code_named(_STAND_IN, _code_named(_FACTORY, outer))
    return _renamed(code, code.co_qualname, original.co_qualname).replace(co_name=original.co_name)


def definition_of(function: FunctionType) -> ast.FunctionDef:
    """A tree that compiles to the function's own code, which that of an edited file would not."""
    code, reason = function.__code__, "Python has not kept its source; define it in a file"
    wanted = _fingerprint(code)
    for lines in _texts(function):
        reason = "its source does not compile to the code that it has"
        for tree in _trees(lines, code.co_firstlineno):
            for definition in _definitions_at(tree, code.co_firstlineno):
                with suppress(SyntaxError):
                    if _fingerprint(compile_like(definition, code)) == wanted:
                        return definition
    raise UntraceableError(reason)
