"""Benchmarks rewrite their own sections of the results page, and the README follows the page."""

import argparse
import re
import shutil
from xml.etree import ElementTree

import pytest

import halide_c as hl
from benchmarks import headlines, report, results
from benchmarks.corpus import threads
from benchmarks.gpu.__main__ import tables
from benchmarks.gpu.timing import table_beside

FILES = [results.PAGE, results.CHART, results.README]
ROOT = results.ROOT
TIMES = {"a": {"exact": 1e-3, "CuPy": 2e-3}, "b": {"exact": 1e-3, "CuPy": 8e-3}, "c": {"exact": 1}}


@pytest.fixture
def copy(tmp_path, monkeypatch):
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    monkeypatch.setattr(results, "ROOT", tmp_path)
    return tmp_path


def texts(root):
    return [(root / name).read_text() for name in FILES]


def publish(name, parts, *arguments):
    options = results.parse(argparse.ArgumentParser("measure"), arguments)
    results.publish(options, name, parts, ["numpy", "absent"])


def test_a_benchmark_rewrites_its_section_and_no_other(copy):
    publish("gpu.filters", [table_beside("CuPy", "Two", TIMES), r"A \1 remark."], "--docs")
    (old, _, _), (new, chart, readme) = texts(ROOT), texts(copy)
    before, after = (results.find_section(text, "gpu.filters") for text in (old, new))
    assert old[: before.start()] == new[: after.start()]
    assert old[before.end() :] == new[after.end() :]
    assert re.match(r"\n`measure --docs`, on \d+ cores? of .*, beside numpy [\d.]+\n", after[1])
    assert after[1].endswith("A \\1 remark.\n\n")
    assert "| GPU filters | 4.0x CuPy |" in readme
    assert "GPU filters, against CuPy" in ElementTree.fromstring(chart).itertext()


def test_without_the_option_it_only_prints(copy, capsys):
    publish("growth", ["Some figures."])
    assert texts(copy) == texts(ROOT) and "Some figures." in capsys.readouterr().out


def test_an_unknown_section_is_refused(copy):
    with pytest.raises(LookupError, match="no section marked <!-- gpu_filters -->"):
        publish("gpu_filters", ["Some figures."], "--docs")


def test_sections_are_taken_from_another_machines_page(copy):
    other = copy / "other.md"
    other.write_text("<!-- gpu -->\nTheirs.\n<!-- end -->\n<!-- run -->\nStale.\n<!-- end -->\n")
    results.main([str(other), "gpu"])
    page, _, readme = texts(copy)
    assert "Theirs." in page and "Stale." not in page and "GPU pipelines" not in readme


def test_the_readme_and_the_chart_are_current(copy):
    results.main([])
    assert texts(copy) == texts(ROOT), "Run: python -m benchmarks.results"


def test_each_measured_section_gives_its_headlines():
    page = texts(ROOT)[0]
    for name, rivals in headlines.SUBJECTS.values():
        if "|" in (section := results.find_section(page, name)[1]):
            assert all(headlines.speeds_under(heading, section) for heading in rivals), name


def test_a_headline_is_from_the_most_threads():
    def on(threads):
        row = {"exact": 1, "strict": threads}
        return report.run_table(threads, {"a": row, "b": row})

    assert headlines.speeds_under("Exact / `StrictFloat`", on(1) + on(4)) == [4, 4, 4]


def test_a_gpu_pipeline_is_held_against_its_best_peer():
    times = {
        "a": {"exact": 2, "fast": 1, "automatic": 4, "torch x": 8, "torch y": 4, "cupy": 6},
        "b": {"exact": 1, "automatic": 1, "torch": 9, "cupy": 8, "peer's round trip": 1},
    }
    text = "\n".join(tables(times))
    assert headlines.speeds_under("Against the better peer", text) == [2, 8, 4]
    assert headlines.speeds_under("Automatic / hand", text) == [0.5, 1, 0.71]


@pytest.mark.parametrize(
    "seed", [1000, 1013]
)  # A scan and a gradient, planned apart for one thread.
def test_the_critical_path_is_that_of_the_schedule_for_many_threads(seed):
    count = hl.set_num_threads(1)
    try:
        work, path = threads.critical_path(seed, 16)
    finally:
        hl.set_num_threads(count)
    assert work / 16.01 <= path < work
