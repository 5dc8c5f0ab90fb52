"""xarray copies `_hdf5` to all that it derives. HDF5 programs must see the derived store as xarray does."""

import shutil

import h5py
import numpy as np
import pytest
from support import need, run_python

xr = need("xarray")
need("netCDF4")
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

SOURCE = """
    import sys, netCDF4, numpy as np
    with netCDF4.Dataset(sys.argv[1], "w") as file:
        for name, size in [("time", None), ("lat", 4), ("lon", 4), ("unused", 3)]:
            file.createDimension(name, size)
            file.createVariable(name, "f4", name)[:] = range(size or 2)
        file.createDimension("bnds", 2)
        file.createVariable("lat_bnds", "f4", ("lat", "bnds"))[:] = 1
        heat = file.createVariable("heat", "i2", ("time", "lat", "lon"), fill_value=-9)
        heat[:] = np.arange(-9, 23).reshape(2, 4, 4)
        heat.units = "K"
        file.createVariable("crs", "i4")[...] = 0"""

DERIVED = {
    "unchanged": lambda data: data,
    "subset": lambda data: data.isel(lat=slice(3), time=slice(1)),
    "subset of a bare dimension": lambda data: data.isel(bnds=slice(1)),
    "point": lambda data: data.isel(lat=0, bnds=0),
    "renamed": lambda data: data.rename(lat="y", heat="warmth", unused="spare"),
    "renamed bare dimension": lambda data: data.rename(bnds="nv"),
    "swapped names": lambda data: data.rename(lat="lon", lon="lat"),
    "transposed": lambda data: data.transpose("lon", "lat", ...),
    "retyped": lambda data: data.assign(heat=data.heat.astype("f8").drop_encoding()),
    "coordinate dropped": lambda data: data.drop_vars("lon"),
    "coordinate renamed": lambda data: data.rename_vars(lat="latitude", unused="other"),
    "derived from scales": lambda data: data.assign(
        a=data.lat.copy().variable.to_base_variable(), b=data.unused.variable.to_base_variable()
    ),
    "stacked": lambda data: data.assign(heat=data.heat.expand_dims(member=2), crs=data.crs.expand_dims(member=2)),
}


@pytest.fixture(scope="module", params=[2, 3], ids=["v2", "v3"])
def original(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("notes") / "original.zarr"
    run_python(SOURCE, path, options=f"format={request.param}")
    return path, {"zarr_format": request.param, "consolidated": False}


def assert_hdf5_agrees(store, **group):
    expected = xr.load_dataset(store, engine="zarr", consolidated=False, **group)
    found = xr.load_dataset(store, engine="h5netcdf", **group)
    assert "bnds_dim0" not in found.dims
    for name, variable in expected.variables.items():
        if variable.dims != ("bnds_dim0",):
            variable.attrs.pop("_hdf5", None)
            xr.testing.assert_identical(found.variables[name], variable)


@pytest.mark.parametrize("change", DERIVED)
def test_a_derived_store(original, store, change):
    path, settings = original
    DERIVED[change](xr.load_dataset(path, engine="zarr", consolidated=False)).to_zarr(store, **settings)
    assert_hdf5_agrees(store)


@pytest.mark.parametrize("change", ["subset of a bare dimension", "coordinate dropped", "derived from scales"])
def test_a_derived_store_that_has_the_link_table_too(original, store, change):
    path, settings = original
    DERIVED[change](xr.load_dataset(path, engine="zarr", consolidated=False)).to_zarr(store, **settings)
    shutil.copytree(path / "_hdf5", f"{store}/_hdf5")
    assert_hdf5_agrees(store)


def test_variables_derived_into_the_same_store(original, store):
    path, settings = original
    shutil.copytree(path, store)
    data = xr.load_dataset(store, engine="zarr", consolidated=False)
    DERIVED["subset"](data).to_zarr(store, group="part", **settings)
    DERIVED["derived from scales"](data)[["a", "b"]].to_zarr(store, mode="a", **settings)
    assert_hdf5_agrees(store)
    assert_hdf5_agrees(store, group="part")


def test_a_derived_store_stays_right_once_it_is_changed(original, store):
    path, settings = original
    DERIVED["subset"](xr.load_dataset(path, engine="zarr", consolidated=False)).to_zarr(store, **settings)
    with h5py.File(store, "r+") as file:
        for dataset in file.values():
            dataset.attrs["checked"] = np.int8(1)
    assert_hdf5_agrees(store)
    assert xr.load_dataset(store, engine="zarr", consolidated=False).lat_bnds.dims == ("lat", "bnds")
