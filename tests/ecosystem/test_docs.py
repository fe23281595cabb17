"""The documentation is true: its code runs, its links lead somewhere, and its reference is current.

A page's Python blocks run in order, in one namespace and an empty folder. `<!-- not run -->` on the
line before a block exempts it.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from markdown.extensions.toc import slugify
from nbclient import NotebookClient

from tools import write_api_reference

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
NOTEBOOKS = sorted(ROOT.glob("docs/**/*.ipynb"))
FOLDERS = ("benchmarks", "csrc", "examples", "fuzz", "halide_c", "pyext", "tests", "tools")


def blocks_of(page, language):
    """Each is padded, so that a traceback gives its lines in the page."""
    text = page.read_text()
    for block in re.finditer(
        rf"(?<!<!-- not run -->\n)^```{language}\n(.*?)^```", text, re.M | re.S
    ):
        yield "\n" * text.count("\n", 0, block.start(1)) + block[1]


def name_of(path):
    return path.name


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """An empty folder, in which new processes still find the package."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), os.pathsep)


@pytest.mark.parametrize("page", [p for p in PAGES if any(blocks_of(p, "python"))], ids=name_of)
def test_a_pages_code_runs(page, elsewhere):
    namespace = {"__name__": page.stem}
    for block in blocks_of(page, "python"):
        exec(compile(block, page, "exec"), namespace)


def sources_in(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return "".join(path.read_text() for path in paths if path.suffix in (".c", ".h", ".py", ".sh"))


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (target.exists() and anchor):
        return target.exists()
    return anchor in (
        slugify(each, "-") for each in re.findall(r"^#+ (.*)", target.read_text(), re.M)
    )


def test_the_site_builds_with_no_warning(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "Decorate a function" in (tmp_path / "guide/first-steps.html").read_text()


def test_the_pages_that_the_code_names_exist():
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", sources_in(*FOLDERS)))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_every_environment_variable_is_listed():
    readers = r'(?:getenv\(|environ\.get\(|environ\[|number_in\(|from_variable\()"(\w+)"'
    read = set(re.findall(readers, sources_in("csrc", "pyext", "halide_c")))
    page = (ROOT / "docs/reference/environment.md").read_text()
    assert set(re.findall(r"^\| `(\w+)`", page, re.M)) <= read <= set(re.findall(r"`(\w+)`", page))


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=name_of)
def test_a_pages_links_files_and_make_targets_exist(page):
    text = page.read_text()
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.S)
    links = re.findall(r"\]\(([\w./#-]+)\)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []
    files = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w./]+)`", text)
    assert [name for name in files if not (ROOT / name).exists()] == []
    targets = set(re.findall(r"(?:^|`)make ([a-z-]+)", text, re.M))
    assert targets <= set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M))


def test_the_api_reference_is_current():
    is_current = (ROOT / "docs/reference/api.md").read_text() == write_api_reference.reference()
    assert is_current, "Run: python -m tools.write_api_reference"


def client_for(notebook):
    """Its kernel is reached through sockets in the test's own folder."""
    client = NotebookClient(notebook, timeout=120, kernel_name="python3")
    client.create_kernel_manager().transport = "ipc"
    return client


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name_of)
def test_a_notebook_runs_and_shows_pictures_with_no_warning(path, elsewhere):
    notebook = client_for(nbformat.read(path, 4)).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert any("<img" in output.get("data", {}).get("text/html", "") for output in outputs)


def test_prints_reach_the_cell_and_an_interrupted_kernel_is_still_usable(elsewhere):
    cells = [
        "import halide_c as hl\n"
        "x, steps, slow = hl.Var(), hl.Param(hl.Int(32)), hl.Func()\n"
        "r = hl.RDom([(0, steps), (0, steps)])\n"
        "slow[x] = hl.print(hl.f32(x), 'begun')\n"
        "slow[x] = hl.sin(slow[x] + r.x * r.y)\n"
        "kernel = hl.jit(slow.parallel(x), [steps])",
        "kernel(2**30, shape=2)",
        "print(kernel(0, shape=1))",
    ]
    client = client_for(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))))
    client.allow_errors, record = True, client.output

    def interrupt_once_begun(outputs, message, display_id, index):
        if (index, message["msg_type"], outputs) == (1, "stream", []):
            client.km.provisioner.process.send_signal(signal.SIGINT)
        return record(outputs, message, display_id, index)

    client.output = interrupt_once_begun
    _, interrupted, after = client.execute().cells
    assert "begun" in interrupted.outputs[0].text
    assert interrupted.outputs[-1].ename == "KeyboardInterrupt"
    assert "".join(output.text for output in after.outputs).endswith("begun\n[0.]\n")
