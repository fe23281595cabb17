"""Writes docs/reference/api.md from the package's docstrings."""

from __future__ import annotations

import enum
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import halide_c

HEADING = """\
# API reference

Every public name, with its docstring. `python -m tools.write_api_reference` writes this page. Types
are in the package's annotations, and [the language](language.md) explains how the parts fit.
"""


def public_names(module: Any) -> dict[str, Any]:
    """Those that it lists, or else all that are neither private nor modules."""
    names = getattr(module, "__all__", None) or [name for name in dir(module) if name[0] != "_"]
    found = {name: getattr(module, name) for name in sorted(names, key=lambda n: (n.lower(), n))}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def call_form(name: str, function: Any) -> str:
    """Without annotations, `self`, or a list of parameters that says nothing."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return f"{name}(...)"
    kept = [each for each in signature.parameters.values() if each.name not in ("self", "cls")]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in kept])
    text = re.sub(r"<([\w.]+): [^>]*>", r"\1", str(bare))
    return name + re.sub(r"\*args(, \*\*keywords)?", "...", text)


def paragraphs(value: Any) -> str:
    """Its docstring, with the indented parts fenced and each other paragraph on one line."""
    parts = re.split(r"((?<=\n\n)(?: .*\n+)+)", (inspect.getdoc(value) or "") + "\n")
    return "".join(
        f"```text\n{textwrap.dedent(part).strip()}\n```\n\n"
        if position % 2
        else re.sub(r"(?<=\S)\n *(?!- )(?=\S)", " ", part)
        for position, part in enumerate(parts)
    ).strip()


def entry(form: str, value: Any) -> str:
    """One item of a list. MkDocs needs a blank line after one that has several paragraphs."""
    text = textwrap.indent(paragraphs(value), "    ").lstrip()
    return f"- `{form}`: {text}" + "\n" * ("\n" in text)


def members_of(owner: type) -> Iterator[str]:
    """What it has from the package's own classes, but not from one that has a section itself."""
    bases = [base for base in owner.__mro__ if base.__module__.startswith("halide_c")]
    listed = [base for base in bases[1:] if getattr(halide_c, base.__name__, None) is base]
    if listed:
        yield f"It is a kind of `{listed[0].__name__}`.\n"
    own = [base for base in bases if not any(base in other.__mro__ for other in listed)]
    for name in sorted({name for base in own for name in vars(base) if name[0] != "_"}):
        member = getattr(owner, name)
        if callable(member):
            yield entry(call_form(name, member), member)
        elif isinstance(member, property):
            yield entry(name, member)
        else:
            yield f"- `{name}`"


def class_section(name: str, owner: type) -> Iterator[str]:
    yield f"\n### {name}\n\n{paragraphs(owner)}\n"
    if issubclass(owner, enum.Enum):
        yield ", ".join(f"`{member}`" for member in owner.__members__)
    else:
        yield from members_of(owner)


def module_section(module: Any) -> Iterator[str]:
    names = public_names(module)
    yield f"\n## {module.__name__}\n\n{paragraphs(module)}\n"
    for name, value in names.items():
        if not inspect.isclass(value):
            yield entry(call_form(name, value) if callable(value) else name, value)
    for name, value in names.items():
        if inspect.isclass(value):
            yield from class_section(name, value)


def reference() -> str:
    """The page's text."""
    found = pkgutil.iter_modules(halide_c.__path__)
    names = ["halide_c", *(f"halide_c.{each.name}" for each in found if each.name[0] != "_")]
    sections = (module_section(importlib.import_module(name)) for name in names)
    text = "\n".join([HEADING, *(line for section in sections for line in section)])
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs/reference/api.md").write_text(reference())
