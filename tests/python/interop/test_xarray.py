"""xarray's conventions, both ways: its stores look like netCDF-4 files, and h5py's stores open in it."""

import h5py
import numpy as np
import pytest
import zarr
from support import need, open_file, run

xr = need("xarray")
need("h5netcdf")
pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def version(request):
    return request.param


def weather(first_day=0):
    field = np.arange(24.0).reshape(2, 3, 4)
    field[1, 1, 1] = np.nan
    days = np.datetime64("2020-01-01", "ns") + np.arange(first_day, first_day + 2) * np.timedelta64(1, "D")
    variables = {
        "heat": (("time", "y", "x"), field.astype("f4"), {"units": "K", "valid_range": [0.0, 400.0]}),
        "packed": (("time", "y", "x"), field / 2, {}, {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}),
        "count": (("time", "x"), np.arange(8, dtype="i4").reshape(2, 4)),
        "gappy": ("x", [0, np.nan, 2, 3], {}, {"dtype": "u1", "_FillValue": 255}),
        "land": ("y", [True, False, True]),
        "square": (("y", "bare"), np.eye(3)),
        "crs": ((), 0, {"name": "größe"}),
    }
    coordinates = {"time": days, "x": [0.0, 1, 2, 3], "place": ("y", np.array(["a", "bé", ""], object))}
    return xr.Dataset(variables, coordinates, {"title": "weather", "run": 3})


def through_hdf5(store, **settings):
    return xr.load_dataset(store, engine="h5netcdf", **settings)


def through_zarr(store, **settings):
    dataset = xr.load_dataset(store, engine="zarr", consolidated=False, **settings)
    for holder in [dataset, *dataset.variables.values()]:
        holder.attrs.pop("_hdf5", None)
    return dataset


@pytest.mark.parametrize("consolidated", [False, True])
def test_h5netcdf_gives_what_open_zarr_gives(store, version, consolidated):
    weather().to_zarr(store, zarr_format=version, consolidated=consolidated)
    found, expected = through_hdf5(store), through_zarr(store)
    xr.testing.assert_identical(found, expected)
    for name in set(expected.variables) - {"place"}:
        assert found[name].dtype == expected[name].dtype, name


def test_groups_with_dimensions_of_one_name(store, version):
    tree = xr.DataTree.from_dict({"a": weather(), "b/c": weather().isel(x=slice(2))})
    tree.to_zarr(store, zarr_format=version)
    for group in ["a", "b/c"]:
        xr.testing.assert_identical(through_hdf5(store, group=group), through_zarr(store, group=group))


def test_dimension_names_are_labels_and_scales(store, version):
    weather().to_zarr(store, zarr_format=version)
    with h5py.File(store, "r+") as file:
        heat = file["heat"]
        assert [dim.label for dim in heat.dims] == ["time", "y", "x"]
        assert [dim[0] for dim in heat.dims] == [file["time"], file["y"], file["x"]]
        assert "y" in list(file) and file["y"].shape == (3,)
        heat.attrs["more"] = 1
    assert "y" not in zarr.open_group(store, mode="r")
    xr.testing.assert_equal(through_zarr(store), weather())


def test_a_dimension_only_scale_opens_without_a_listing(store, version):
    weather().to_zarr(store, zarr_format=version)
    with h5py.File(store) as file:
        assert "y" in file and file["y"].is_scale


def test_one_name_with_two_lengths_is_only_a_label(store):
    for name, length in [("a", 2), ("b", 3)]:
        zarr.create_array(store, name=name, data=np.arange(length), dimension_names=["n"])
    with h5py.File(store) as file:
        assert list(file) == ["a", "b"]
        assert (file["a"].dims[0].label, len(file["a"].dims[0])) == ("n", 0)


def test_a_matrix_named_like_its_own_dimension_has_only_labels(store, version):
    xr.Dataset({"x": (("x", "y"), np.eye(2))}).to_zarr(store, zarr_format=version)
    with h5py.File(store) as file:
        assert [(dim.label, len(dim)) for dim in file["x"].dims] == [("x", 0), ("y", 0)]
        np.testing.assert_array_equal(file["x"], np.eye(2))


def test_labels_and_scales_name_dimensions(store, version):
    with open_file(store, "w", f"format={version}") as file:
        file.update(x=[0.0, 10, 20], field=np.zeros((2, 3)), plain=np.zeros((4, 5), "i4"), clash=np.zeros(7))
        file["x"].make_scale("x")
        file["field"].dims[1].attach_scale(file["x"])
        file["field"].dims[0].label = "row"
        file["clash"].dims[0].label = "x"
    found = through_zarr(store)
    dims = {name: variable.dims for name, variable in found.items()}
    assert dims == {"field": ("row", "x"), "plain": ("plain_dim0", "plain_dim1"), "clash": ("clash_dim0",)}
    assert list(found.coords["x"]) == [0, 10, 20]
    assert found["plain"].dtype == "i4" and found["field"].notnull().all()


@pytest.mark.parametrize(("dtype", "fill"), [("f4", -9.5), ("f8", np.nan), ("i2", -9), ("i2", 0), ("f4", 0)])
@pytest.mark.parametrize("is_hdf5_fill", [False, True])
def test_the_fill_value_attribute_masks(store, version, dtype, fill, is_hdf5_fill):
    with open_file(store, "w", f"format={version}") as file:
        data = file.create_dataset("a", data=np.array([1, fill], dtype), fillvalue=fill if is_hdf5_fill else None)
        data.attrs["_FillValue"] = np.array([fill], dtype)
    np.testing.assert_array_equal(through_zarr(store)["a"], [1, np.nan])


def test_h5netcdf_writes_a_store(store, version):
    source = "import sys, xarray; xarray.load_dataset(sys.argv[1]).to_netcdf(sys.argv[2], engine='h5netcdf')"
    weather().to_netcdf(f"{store}.nc", engine="h5netcdf")
    run("python", "-c", source, f"{store}.nc", store, options=f"format={version}")
    xr.testing.assert_identical(through_hdf5(store), weather())
    xr.testing.assert_identical(through_zarr(store)[list(weather())], weather())


def test_an_append_loses_no_link(store, version):
    weather().to_zarr(store, zarr_format=version)
    with h5py.File(store, "r+") as file:
        file["soft"], file["hard"] = h5py.SoftLink("/heat"), file["count"]
        file["outside"], file["type"] = h5py.ExternalLink("other.h5", "/"), np.dtype("i2")
        file.create_group("notes").attrs["about"] = file["heat"].ref
    weather(2).to_zarr(store, append_dim="time")
    with h5py.File(store) as file:
        assert file["soft"] == file["heat"] == file[file["notes"].attrs["about"]]
        assert file["hard"] == file["count"] and file["hard"].shape == (4, 4)
        assert file.get("outside", getlink=True).filename == "other.h5" and file["type"].dtype == "i2"


def test_an_append_to_a_store_that_came_from_netcdf(store, native, version):
    weather().to_netcdf(native, engine="h5netcdf", unlimited_dims=["time"])
    run("h5repack", native, store, options=f"format={version}")
    weather(2)[["heat", "packed", "count"]].to_zarr(store, append_dim="time", consolidated=False)
    expected = xr.concat([weather(), weather(2)], "time", data_vars="minimal")
    xr.testing.assert_equal(through_hdf5(store), expected)


def test_h5py_appends_to_an_xarray_store(store, version):
    weather()[["heat"]].to_zarr(store, zarr_format=version)
    with h5py.File(store, "r+") as file:
        for name, more in [("time", [2, 3]), ("heat", weather()["heat"].values)]:
            file[name].resize(4, axis=0)
            file[name][2:] = more
    expected = xr.concat([weather()[["heat"]], weather(2)[["heat"]]], "time")
    xr.testing.assert_identical(xr.load_dataset(store, engine="zarr", consolidated=True), expected)
    xr.testing.assert_identical(through_hdf5(store), expected)


def test_notes_that_xarray_copies_to_derived_stores_do_no_harm(store, native, tmp_path, version):
    weather().to_netcdf(native, engine="h5netcdf")
    run("h5repack", native, store, options=f"format={version}")
    derived = xr.load_dataset(store, engine="zarr", consolidated=False)[["heat", "count"]].drop_encoding()
    derived = derived.isel(time=0, x=slice(1, 3)).rename(x="east", heat="warmth")
    derived.to_zarr(tmp_path / "derived.zarr", zarr_format=version)
    xr.testing.assert_identical(through_hdf5(tmp_path / "derived.zarr"), through_zarr(tmp_path / "derived.zarr"))


ODDITIES = {
    "complex": {"a": ("x", [1 + 2j, np.nan])},
    "fixed text": {"a": ("name", [1, 2]), "name": np.array(["ab", "größe"])},
    "fixed bytes": {"a": ("x", np.array([b"ab", b"c"]))},
    "durations": {"a": ("x", np.array([1, "NaT"], "m8[s]").astype("m8[ns]"))},
    "empty": {"a": (("x", "y"), np.zeros((0, 2)))},
    "scalar text": {"a": "word"},
    "attributes": {"a": ("x", [1], {"words": ["a", "b"], "blank": "", "nan": np.nan, "big": 2**60})},
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_h5netcdf_gives_what_open_zarr_gives_for_odd_variables(store, version, oddity):
    xr.Dataset(ODDITIES[oddity]).to_zarr(store, zarr_format=version)
    xr.testing.assert_identical(through_hdf5(store), through_zarr(store))


def test_h5repack_makes_a_netcdf_file_or_another_store_of_an_xarray_store(store, native, tmp_path, version):
    weather().drop_vars("land").to_zarr(store, zarr_format=version)
    run("h5repack", store, native)
    run("h5repack", store, tmp_path / "copy.zarr", options=f"format={5 - version}")
    plain = through_zarr(tmp_path / "copy.zarr", drop_variables=["y", "bare"])
    for copy in [through_hdf5(native), through_hdf5(tmp_path / "copy.zarr"), plain]:
        xr.testing.assert_equal(copy, through_zarr(store))
