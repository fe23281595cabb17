"""Floats are written with a point, even where the host's locale has a comma."""

import locale
import shutil
import subprocess

import pytest

import halide_c as hl

DEFINITION = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'


@pytest.fixture
def comma_locale(tmp_path, monkeypatch):
    if not shutil.which("localedef"):
        pytest.skip("There is no localedef to make a locale with.")
    command = ["localedef", "-c", tmp_path / "comma"]  # It warns of the missing categories.
    subprocess.run(command, input=DEFINITION, text=True, capture_output=True, check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "comma")
    except locale.Error:
        pytest.skip("localedef could not make a locale.")
    yield
    monkeypatch.delenv("LOCPATH")
    locale.setlocale(locale.LC_NUMERIC, before)


@pytest.mark.usefixtures("comma_locale")
def test_expressions_and_messages_ignore_the_locale():
    x, f = hl.Var("x"), hl.Func()
    assert "float32(x) * 0.1>" in repr(x * 0.1)
    f[x] = hl.require(x < 0, x, "at", (x + 1) * 0.1)
    with pytest.raises(hl.ParamError, match=r"at 0\.1(?!\d)"):
        f.realize([1])
    assert locale.localeconv()["decimal_point"] == ","
