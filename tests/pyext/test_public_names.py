"""Every public name is documented, and the stubs list exactly what the extension has."""

import ast
import enum
import inspect
from pathlib import Path

import halide_c as hl
from halide_c import _native


def stub(name):
    return ast.parse((Path(hl.__file__).parent / name).read_text()).body


def public(owner):
    return {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}


def test_every_public_name_has_a_docstring():
    boundaries = {
        name: getattr(hl.BoundaryConditions, name) for name in hl.BoundaryConditions.__all__
    }
    for name, value in (public(hl) | boundaries).items():
        assert value.__doc__, name
        if inspect.isclass(value) and not issubclass(value, enum.Enum | Exception):
            for member, method in public(value).items():
                assert not callable(method) or inspect.getdoc(method), f"{name}.{member}"


def test_the_stub_of_the_extension_has_its_names():
    declared = {
        node.target.id if isinstance(node, ast.AnnAssign) else node.name
        for node in stub("_native.pyi")
        if isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    }
    assert declared == {name for name in dir(_native) if not name.startswith("__")}
