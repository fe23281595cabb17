"""The package as it is installed: what importing costs, extras, imageio and `python -m`."""

import importlib
import os
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import halide.imageio
import numpy as np
import pytest

import halide_c as hl
import halide_c.imageio
from examples import sharpen
from halide_c import _on_demand
from halide_c.testing import assert_same

PHOTO = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
IMAGES = [PHOTO, PHOTO.transpose(2, 0, 1).copy(), PHOTO[..., 0]]
DEEP = np.random.default_rng(0).integers(0, 2**16, (10, 12, 3), np.uint16)


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def test_importing_brings_in_next_to_nothing_that_numpy_has_not():
    program = (
        "import sys, numpy; old = {*sys.modules}; import halide_c; print(*{*sys.modules} - old)"
    )
    added = python("-c", program).split()
    assert {name for name in added if not name.startswith("halide_c")} <= {
        *("__future__", "gc", "mmap", "weakref", "_weakrefset")
    }
    assert not {f"halide_c.{name}" for name in ("_aot", "_jupyter", *_on_demand.MODULES)} & {*added}


def test_names_that_are_imported_on_demand_are_like_the_rest():
    python("-c", "from halide_c import *; assert Device and Func")
    assert {"show", "Generator", "jit"} <= {*dir(hl)}
    assert not hasattr(hl, "shew")
    for_checkers = re.findall(r"^    from \.(\S+) import \*", Path(hl.__file__).read_text(), re.M)
    assert {*for_checkers} == {*_on_demand.MODULES}


@pytest.mark.parametrize(
    ("missing", "use", "extra"),
    [
        ("dask.array", lambda: importlib.import_module("halide_c.dask"), "dask"),
        ("imageio.v2", lambda: importlib.import_module("halide_c.imageio"), "imageio"),
        ("ipywidgets", lambda: hl.interact(None), "jupyter"),
        ("IPython.display", lambda: hl.show(PHOTO), "jupyter"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, missing, use, extra):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, f"halide_c.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install 'halide_c\[{extra}\]'"):
        use()


def test_running_the_package_describes_it(monkeypatch, tmp_path):
    monkeypatch.setenv("HALIDE_C_CACHE", str(tmp_path))
    hl.lambda_func(hl.Var("x"), 8675309).realize([3])
    report = python("-m", "halide_c", HL_NUM_THREADS="3")
    for words in (hl.__version__, np.__version__, str(hl.get_host_target()), "LLVM", "Threads   3"):
        assert words in report
    assert f"{tmp_path}: 1 entries" in report


@pytest.mark.parametrize("name", ["is_interleaved", "copy_to_interleaved", "copy_to_planar"])
@pytest.mark.parametrize("image", IMAGES)
def test_imageio_converts_as_halides_does(name, image):
    ours, theirs = getattr(halide_c.imageio, name), getattr(halide.imageio, name)
    assert_same(ours(hl.Buffer(image)), theirs(image))
    assert (ours(image) is image) == (theirs(image) is image)


@pytest.mark.parametrize("image", IMAGES)
def test_imageio_reads_back_what_it_wrote(tmp_path, image):
    path = tmp_path / "image.png"
    halide_c.imageio.imwrite(path, hl.Buffer(image))
    assert_same(halide_c.imageio.imread(path), IMAGES[1] if image is PHOTO else image)
    assert_same(halide_c.imageio.imread(path), halide.imageio.imread(path))


def test_imageio_makes_16_bit_colour_planar(tmp_path):
    halide_c.imageio.imwrite(tmp_path / "deep.tif", DEEP.transpose(2, 0, 1))
    assert_same(halide_c.imageio.imread(tmp_path / "deep.tif"), DEEP.transpose(2, 0, 1))


def deep_png():
    header = struct.pack(">IIBBBBB", 12, 10, 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEEP)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    )


def test_no_bits_are_dropped_in_silence(tmp_path):
    path = tmp_path / "deep.png"
    path.write_bytes(deep_png())
    with path.open("rb") as file:
        for source in (path, deep_png(), file):
            with pytest.raises(ValueError, match="16 bits"):
                halide_c.imageio.imread(source)
    top = (DEEP >> 8).astype(np.uint8).transpose(2, 0, 1)
    assert_same(halide_c.imageio.imread(path, mode="RGB"), top)
    halide_c.imageio.imwrite(tmp_path / "deep.tif", DEEP)
    for name in ("deep.png", "deep.tif"):
        with pytest.raises(SystemExit, match="more than 8 bits"):
            sharpen.read_photograph(tmp_path / name)
