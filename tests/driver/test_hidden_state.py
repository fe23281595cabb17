"""Arrays that hold more than their elements' addresses show: masks, and views of a file."""

import dask.array as da
import numpy as np
import pytest
import xarray
from numpy.testing import assert_array_equal

import halide_c as hl
import halide_c.dask

x = hl.Var("x")
row = hl.ImageParam(hl.Float(32), 1, "row")
edge = hl.BoundaryConditions.repeat_edge(row)
SUMS = hl.jit(hl.lambda_func(x, edge[x - 1] + edge[x + 1]), [row])
VALUES = np.arange(5000, dtype=np.float32)
EXPECTED = np.pad(VALUES, 1, "edge")[:-2] + np.pad(VALUES, 1, "edge")[2:]


@pytest.mark.parametrize(
    "use",
    [
        SUMS,
        lambda masked: SUMS(masked, shape=3),
        lambda masked: SUMS(VALUES, out=masked),
        hl.Buffer,
        lambda masked: hl.ImageParam(hl.Float(32), 1, "bound").set(masked),
        lambda masked: hl.lambda_func(x, hl.f32(x)).realize(masked),
        lambda masked: halide_c.dask.apply(SUMS, masked),
        lambda masked: halide_c.dask.apply(SUMS, da.from_array(masked, 1000)).compute(),
    ],
)
def test_a_masked_element_is_refused(use):
    with pytest.raises(hl.BoundsError, match=r"\.filled\("):
        use(np.ma.masked_equal(VALUES.copy(), 7))


def test_a_mask_with_nothing_masked_is_no_obstacle():
    assert_array_equal(SUMS(np.ma.masked_equal(VALUES, -1)), EXPECTED)


@pytest.mark.parametrize("view", [lambda a: a, np.asarray, hl.Buffer, memoryview])
def test_two_maps_of_one_file_act_as_separate_arrays(tmp_path, view):
    VALUES.tofile(tmp_path / "file")
    source, result = (np.memmap(tmp_path / "file", np.float32, mode) for mode in ("r", "r+"))
    SUMS(view(source), out=view(result))
    assert_array_equal(result, EXPECTED)


def test_two_results_cannot_go_to_one_file(tmp_path):
    VALUES.tofile(tmp_path / "file")
    maps = tuple(np.memmap(tmp_path / "file", np.float32) for _ in range(2))
    pair = hl.jit(hl.lambda_func(x, (row[x], -row[x])), [row])
    with pytest.raises(hl.BoundsError, match="overlap"):
        pair(VALUES, out=maps)
    pair(VALUES[:2500], out=(maps[0][:2500], maps[1][2500:]))
    assert_array_equal(maps[0], [*VALUES[:2500], *-VALUES[:2500]])


def test_dask_reads_a_map_only_when_it_computes(tmp_path):
    np.zeros_like(VALUES).tofile(tmp_path / "file")
    mapped = np.memmap(tmp_path / "file", np.float32)
    lazy = halide_c.dask.apply(SUMS, mapped, chunks=1000)
    mapped[:] = VALUES
    assert_array_equal(lazy.compute(), EXPECTED)


def test_dask_reads_an_xarray_variable_by_chunks(tmp_path):
    xarray.DataArray(VALUES, name="values").to_netcdf(tmp_path / "file.nc", engine="scipy")
    with xarray.open_dataarray(tmp_path / "file.nc", engine="scipy") as stored:
        lazy = halide_c.dask.apply(SUMS, stored)
        assert not stored.variable._in_memory
        assert_array_equal(lazy.compute(), EXPECTED)
