"""What is changed in an NCZarr store is true for netCDF-C, or is refused."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from samples import files_in, read_json
from support import need, run_python

need("netCDF4")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("nczarr") / "made.zarr"
    source = """
        import sys, netCDF4
        with netCDF4.Dataset(f"file://{sys.argv[1]}#mode=nczarr,file", "w") as file:
            for group in [file, file.createGroup("g")]:
                group.createDimension("t", None)
                group.createVariable("v", "i4", "t", chunksizes=(2,))[:] = [1, 2]
                group["v"].level = 1.5"""
    run_python(source, path)
    return path


def as_older(store, upper):
    """Moves NCZarr's records into the metadata, where releases before 4.9.3 kept them."""
    for path in Path(store).rglob(".zattrs"):
        attributes = read_json(path)
        target = next(path.parent.glob(".z[ag]r[ro]*"))
        metadata = read_json(target)
        for key in [key for key in attributes if key.startswith("_nczarr_")]:
            value = attributes.pop(key)
            (attributes if key == "_nczarr_attr" else metadata)[key.upper() if upper else key] = value
        path.write_text(json.dumps(attributes))
        target.write_text(json.dumps(metadata))


CHANGES = [
    lambda file: file.create_dataset("new", data=[9]),
    lambda file: file.create_group("new"),
    lambda file: file.__setitem__("new", file["v"]),
    lambda file: file.move("v", "w"),
    lambda file: file.__delitem__("v"),
    lambda file: file["v"].resize((3,)),
    lambda file: file["v"].resize((1,)),
    lambda file: file["v"].attrs.__setitem__("DIMENSION_LABELS", ["u"]),
]


@pytest.mark.parametrize("layout", ["4.9.3", "4.9.1", "4.8.1"])
@pytest.mark.parametrize("group", ["", "g"])
def test_changes_to_the_lists_are_refused(made, store, layout, group):
    shutil.copytree(made, store)
    if layout != "4.9.3":
        as_older(store, upper=layout == "4.8.1")
    before = files_in(store)
    with h5py.File(Path(store, group), "r+") as file:
        for change in CHANGES:
            with pytest.raises(Exception, match="NCZarr"):
                change(file)
    assert files_in(store) == before


def test_values_and_attributes_reach_netcdf(made, store):
    shutil.copytree(made, store)
    numbers = {"level": np.int16(7), "half": np.float16(0.5), "list": np.array([1, 2], ">u4"), "inf": np.float32("inf")}
    with h5py.File(store, "r+") as file:
        file["g/v"][1] = 5
        file["g/v"].attrs.update(
            numbers, text='a "b" é', words=["a", "bc"], flag=True, grid=np.eye(2), none=h5py.Empty("i4")
        )
    source = """
        import sys, netCDF4, numpy as np
        v = netCDF4.Dataset(f"file://{sys.argv[1]}#mode=nczarr,file")["g/v"]
        print([(str(x.dtype), x.tolist()) for x in (v[:], v.level, v.half, v.list, v.inf, v.flag)], v.text, v.words)"""
    found = [("int32", [1, 5]), ("int16", 7), ("float32", 0.5), ("uint32", [1, 2]), ("float32", np.inf), ("uint8", 1)]
    assert run_python(source, store).stdout.strip() == f"{found} a \"b\" é ['a', 'bc']"


def test_the_types_of_older_layouts_stay_true(made, store):
    shutil.copytree(made, store)
    as_older(store, upper=True)
    Path(store, ".zattrs").write_text('{"_NCProperties": "version=2,netcdf=4.8.0,nczarr=1.0.0"}')
    Path(store, "g/v/.nczattr").write_text('{"types": {"level": "6", "other": "2"}}')
    with h5py.File(store, "r+") as file:
        file["v"].attrs["level"] = file["g/v"].attrs["level"] = file.attrs["level"] = np.int16(7)
    assert read_json(store, "g/v/.nczattr") == {"types": {"other": "2"}}
    for key in ["v/.zattrs", ".zattrs"]:
        assert read_json(store, key)["_NCZARR_ATTR"]["types"]["level"] == "<i2"
