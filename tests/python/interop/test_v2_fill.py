"""In v2, xarray masks what `_FillValue` says and nothing else, and unwritten elements are still the fill value."""

import h5py
import numpy as np
import pytest
import zarr
from support import need, open_file, run_python

xr = need("xarray")
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")


def assert_seen(store, expected):
    np.testing.assert_array_equal(xr.load_dataset(store, engine="zarr", consolidated=False)["a"], expected)


def test_netcdf_variables_read_as_from_their_file(store, native):
    need("netCDF4")
    source = """
        import sys, netCDF4
        for name in sys.argv[1:]:
            with netCDF4.Dataset(name, "w") as file:
                file.createDimension("x", None)
                file.createVariable("x", "i4", "x")[:] = range(5)
                file.createVariable("red", "u1", "x")[:] = [0, 128, 255, 1, 2]
                file.createVariable("id", "i8", "x")[:] = [2**53 + 1] * 5
                file.createVariable("part", "f4", "x", chunksizes=(2,))[4] = 1
                file.createVariable("masked", "i2", "x", chunksizes=(2,), fill_value=-9)[4] = 0
                file.createVariable("unwritten", "i4")"""
    run_python(source, store, native, options="format=2 consolidate=on")
    found, expected = xr.load_dataset(store, engine="zarr"), xr.load_dataset(native, engine="h5netcdf")
    xr.testing.assert_equal(found, expected)
    assert found.dtypes == expected.dtypes


@pytest.fixture
def differing(store):
    with open_file(store, "w", "format=2") as file:
        data = file.create_dataset("a", (5,), "i2", chunks=(2,), maxshape=(None,), fillvalue=-1)
        data[:2] = [0, -999]
        data.attrs["_FillValue"] = np.int16(-999)
    return store


def test_the_attribute_masks_and_the_fill_value_fills(differing):
    assert_seen(differing, [0, np.nan, -1, -1, -1])
    with h5py.File(differing) as file:
        assert file["a"].fillvalue == -1 and list(file["a"]) == [0, -999, -1, -1, -1]


def test_growth_is_filled_and_zeros_that_zarr_python_left_out_stay(differing):
    zarr.open_array(f"{differing}/a")[2:4] = 0
    expected = [0, -999, 0, 0, -1, -1, -1, -1, -1]
    with h5py.File(differing, "r+") as file:
        assert list(file["a"]) == expected[:5]
        file["a"].resize((9,))
        file.flush()
        assert list(file["a"]) == list(zarr.open_array(f"{differing}/a")[:]) == expected
    assert_seen(differing, [0, np.nan, *expected[2:]])


def test_an_array_too_sparse_to_complete_keeps_its_fill_value(store):
    with open_file(store, "w", "format=2") as file:
        file.create_dataset("a", (10**9,), "i2", chunks=(10,), fillvalue=-1).attrs["_FillValue"] = np.int16(-9)
        file.create_dataset("plain", (4,), "i2", chunks=(2,), fillvalue=-1)[0] = 1
    group = zarr.open_group(store, mode="r")
    assert group["a"][-1] == group["plain"][-1] == -1
    assert group["plain"].nchunks_initialized == 1


def test_changing_the_attribute_of_xarrays_array_changes_its_mask(store):
    xr.Dataset({"a": ("x", [1, -9], {}, {"_FillValue": -9})}).to_zarr(store, zarr_format=2, consolidated=False)
    with h5py.File(store, "r+") as file:
        file["a"].attrs["_FillValue"] = 1
    assert_seen(store, [np.nan, -9])
    with h5py.File(store, "r+") as file:
        del file["a"].attrs["_FillValue"]
    assert_seen(store, [1, -9])
    with h5py.File(store) as file:
        assert "_FillValue" not in file["a"].attrs and file["a"].fillvalue == -9


def test_writing_leaves_another_tools_fill_value(store):
    zarr.create_array(store, name="a", shape=(2,), dtype="i4", fill_value=42, zarr_format=2)
    with h5py.File(store, "r+") as file:
        file["a"][:] = 1
    assert zarr.open_array(f"{store}/a").fill_value == 42
