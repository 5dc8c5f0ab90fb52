"""xarray's netCDF engines write and read a store that is also ordinary Zarr to `open_zarr`.

HDF5_VOL_CONNECTOR=zarr python with_xarray.py ocean.zarr
"""

import sys

import numpy as np
import xarray as xr

name = sys.argv[1]

temperature = np.linspace(4, 27, 24).reshape(4, 6)
temperature[0, 0] = np.nan
ocean = xr.Dataset(
    {"temperature": (("lat", "lon"), temperature, {"units": "degC"})},
    coords={"lat": [-30.0, -10.0, 10.0, 30.0], "lon": np.arange(0.0, 360.0, 60.0)},
)
ocean.to_netcdf(name, engine="h5netcdf")

with xr.open_dataset(name, engine="h5netcdf") as through_hdf5, xr.open_zarr(name, consolidated=False) as as_zarr:
    xr.testing.assert_equal(through_hdf5, ocean)
    xr.testing.assert_equal(as_zarr, ocean)
    print("at 10 north:", as_zarr.temperature.sel(lat=10).values)
