"""Each folder of C and each Python package uses only those beneath it."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "os",
    "base",
    "runtime",
    "device",
    "standalone",
    "ir",
    "arith",
    "lang",
    "gradients",
    "interp",
    "lower",
    "autosched",
    "llvm",
    "cpu",
    "ptx",
    "c_text",
    "opencl",
    "driver",
    "aot",
]
ALLOWED = {folder: set(LAYERS[: i + 1]) for i, folder in enumerate(LAYERS)}
ALLOWED["runtime"] = {"os", "runtime"}  # Its source can ship by itself.
ALLOWED["device"] = {"os", "runtime", "device"}
ALLOWED["standalone"] = {"os", "runtime", "device", "standalone"}
ALLOWED["interp"] -= {"arith", "gradients"}  # The oracle shares no analysis with what it checks.
ALLOWED["pyext"] = {"os", "base", "ir", "runtime", "lang", "gradients", "driver", "aot"}
ALLOWED["c_text"] -= {"llvm", "cpu", "ptx"}
ALLOWED["opencl"] -= {"llvm", "cpu", "ptx"}
SYSTEM_HEADERS = ["sys", "dirent.h", "dlfcn.h", "fcntl.h", "semaphore.h", "signal.h"]
LIBRARY_USERS = {
    "Python.h": {"pyext"},
    "numpy": {"pyext"},
    "llvm-c": {"llvm", "cpu", "ptx", "aot"},
    "CL": {"device"},
    "unistd.h": {"os", "pyext"},
    **{header: {"os"} for header in SYSTEM_HEADERS},
}
FOLDERS = [*sorted((ROOT / "csrc").iterdir()), ROOT / "pyext"]


def includes(folder):
    for path in sorted(folder.rglob("*.[ch]")):
        for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M):
            yield path.name, header.split("/")[0]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_folder_includes_only_what_it_may(folder):
    forbidden = {"..", *LAYERS} - ALLOWED[folder.name]
    forbidden |= {library for library, users in LIBRARY_USERS.items() if folder.name not in users}
    found = list(includes(folder))
    assert found
    assert [(file, header) for file, header in found if header in forbidden] == []


PACKAGES = ["_native", "_base", "_data", "_lang", "_run", "_saving", "_aot", "_jupyter"]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in sorted((ROOT / "halide_c").rglob("*.py"))
}


def statements(node, is_in_function=False):
    """All that run, which those for type checkers do not."""
    yield node, is_in_function
    is_for_checkers = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    for child in node.orelse if is_for_checkers else ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from statements(child, is_in_function or isinstance(node, ast.FunctionDef))


def imports(module):
    """Each of our modules that it imports, and whether a function does that."""
    for node, is_in_function in statements(ast.parse(MODULES[module].read_text())):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for alias in node.names:
            source = alias.name
            if isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = importlib.util.resolve_name(relative, module.rpartition(".")[0])
            inner = f"{source}.{alias.name}"
            for name in (inner, f"{inner}.__init__", source, f"{source}.__init__"):
                if name in MODULES or name == "halide_c._native":
                    yield name, is_in_function
                    break


IMPORTS = {module: list(imports(module)) for module in MODULES}


def test_a_package_imports_only_those_beneath_it():
    def height(module):
        """The rest are built on the public language, and are all on top."""
        package = module.split(".")[1]
        return PACKAGES.index(package) if package in PACKAGES else len(PACKAGES)

    pairs = [(module, other) for module in MODULES for other, _ in IMPORTS[module]]
    assert ("halide_c._run.jit", "halide_c._lang.func") in pairs
    assert [(module, other) for module, other in pairs if height(other) > height(module)] == []


def test_no_modules_import_each_other():
    graph = {module: [other for other, _ in found] for module, found in IMPORTS.items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_no_function_imports_one_of_our_modules():
    assert [module for module, found in IMPORTS.items() if any(late for _, late in found)] == []
