"""Compiled code is shared between pipelines and processes, and is never stale."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halide_c as hl

x = hl.Var("x")

SCRIPT = """
import sys
import halide_c as hl

constant, width, spare_names = map(int, sys.argv[1:4])
spares = [(hl.Var(), hl.Func()) for _ in range(spare_names)]
x, f = hl.Var(), hl.Func()
f[x] = x + constant
f.vectorize(x, width)
assert f.realize([16], sys.argv[4])[15] == 15 + constant
print(hl._native.compilation_count())
"""


def compilations_in_a_new_process(cache, constant=1, width=4, spare_names=0, target="host"):
    environment = os.environ | {"HALIDE_C_CACHE": str(cache)}
    command = [sys.executable, "-c", SCRIPT, *map(str, (constant, width, spare_names, target))]
    root = Path(hl.__file__).parent.parent
    return int(subprocess.check_output(command, env=environment, cwd=root, timeout=60))


def entries(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def compilations(action):
    before = hl._native.compilation_count()
    action()
    return hl._native.compilation_count() - before


def test_a_second_process_compiles_only_what_has_changed(tmp_path):
    assert compilations_in_a_new_process(tmp_path) == 1
    assert compilations_in_a_new_process(tmp_path, spare_names=3) == 0
    assert compilations_in_a_new_process(tmp_path, constant=2) == 1
    assert compilations_in_a_new_process(tmp_path, width=8) == 1
    assert compilations_in_a_new_process(tmp_path, target="host-fast_math") == 1


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "spoil", [lambda path: os.truncate(path, 100), flip_a_bit, lambda path: path.chmod(0o666)]
)
def test_an_entry_that_cannot_be_trusted_is_rebuilt(tmp_path, spoil):
    compilations_in_a_new_process(tmp_path)
    (entry,) = entries(tmp_path)
    spoil(entry)
    assert compilations_in_a_new_process(tmp_path) == 1
    assert compilations_in_a_new_process(tmp_path) == 0


def test_the_cache_is_private(tmp_path):
    compilations_in_a_new_process(tmp_path / "new" / "folder")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")]
    assert sorted(modes) == [0o600, 0o700, 0o700, 0o700]


def test_a_folder_that_cannot_be_written_costs_only_a_compile(tmp_path):
    (tmp_path / "file").touch()
    assert compilations_in_a_new_process(tmp_path / "file" / "folder") == 1


def test_the_cache_is_bounded_and_removes_only_its_own_files(tmp_path):
    compilations_in_a_new_process(tmp_path)
    (entry,) = entries(tmp_path)
    entry.unlink()
    foreign = entry.with_name("notes.txt")
    older = [entry.with_stem(f"{number:064x}") for number in range(3)]
    for age, path in enumerate([*older, foreign]):
        path.touch()
        os.truncate(path, 10 << 20)
        os.utime(path, (1000 - age, 1000 - age))
    compilations_in_a_new_process(tmp_path)
    assert set(entries(tmp_path)) == {entry, older[0], foreign}


def scaler(name):
    image = hl.ImageParam(hl.Int(32), 1, name)
    return hl.jit(hl.lambda_func(x, image[x] * 7919), [image])


def test_pipelines_share_code_but_keep_their_own_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", str(tmp_path / "first"))
    array = np.arange(9, dtype=np.int32)
    assert compilations(lambda: scaler("apples")(array)) == 1
    monkeypatch.setenv("HALIDE_C_CACHE", str(tmp_path / "second"))
    pears = scaler("pears")
    assert compilations(lambda: assert_array_equal(pears(array), array * 7919)) == 0
    with pytest.raises(hl.BoundsError, match="pears"):
        pears(array, shape=10)


def test_with_the_cache_off_each_pipeline_keeps_its_own_code(tmp_path, monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", "off")
    monkeypatch.chdir(tmp_path)
    first, second = hl.lambda_func(x, x * 5), hl.lambda_func(x, x * 5)
    assert compilations(lambda: first.realize([9])) == 1
    assert compilations(lambda: second.realize([9])) == 1
    second.parallel(x)
    assert compilations(lambda: [first.realize([size]) for size in range(1, 30)]) == 0
    assert compilations(lambda: second.realize([9])) == 1
    assert not entries(tmp_path)


def test_a_refused_call_compiles_nothing(monkeypatch):
    monkeypatch.setenv("HALIDE_C_CACHE", "off")
    before = hl._native.compilation_count()
    with pytest.raises(hl.BoundsError):
        scaler("image")(np.zeros(3, np.int32), shape=4)
    assert hl._native.compilation_count() == before
