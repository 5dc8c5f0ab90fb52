"""Pointer files under truncation, copying and moving."""

import os
import shutil
from pathlib import Path

import h5py
import h5zarr
import numpy as np
import pytest
import zarr
from support import call, need


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Holds run.zarr, and run.nc, which points to it."""
    (tmp_path / "a").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    with h5py.File("run.zarr", "w") as file:
        file["old"] = 1
    h5zarr.write_pointer("run.nc", "run.zarr")


def members(name="run.zarr"):
    return sorted(zarr.open_group(name, mode="r"))


def add_through(name):
    with h5py.File(name, "r+") as file:
        file["new"] = 1


def test_truncating_rewrites_the_store():
    before = Path("run.nc").read_bytes()
    with pytest.raises(FileExistsError):
        h5py.File("run.nc", "x")
    with h5py.File("run.nc", "w") as file:
        file["new"] = 1
    assert (members(), Path("run.nc").read_bytes()) == (["new"], before)


def test_netcdf_rewrites_the_store():
    with need("netCDF4").Dataset("run.nc", "w") as file:
        file.createVariable("new", "i4")[:] = 1
    assert members() == ["new"]


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_pointer_may_come_before_its_store(mode):
    h5zarr.write_pointer("next.nc", "next.zarr")
    with h5py.File("next.nc", mode) as file:
        file["new"] = 1
    assert members("next.zarr") == ["new"]


def test_truncating_spares_a_regular_file_that_a_pointer_names():
    Path("thesis.tex").write_text("mine")
    h5zarr.write_pointer("odd.nc", "thesis.tex")
    with pytest.raises(OSError, match="regular file"):
        h5py.File("odd.nc", "w")
    assert Path("thesis.tex").read_text() == "mine"


@pytest.mark.parametrize("mode", ["r+", "a", "w"])
@pytest.mark.parametrize(
    ("target", "copy"), [("run.zarr", "copy.nc"), ("../a/run.zarr", "../b/run.nc"), ("{}/run.zarr", "../b/run.nc")]
)
def test_a_copy_is_read_only(target, copy, mode):
    os.mkdir("../b")
    h5zarr.write_pointer("run.nc", target.format(os.getcwd()))
    shutil.copy("run.nc", copy)
    with pytest.raises(PermissionError, match="was written as '.*run.nc'"):
        h5py.File(copy, mode)
    with h5py.File(copy) as file:
        assert list(file) == ["old"]
    add_through("run.nc")


def test_a_pointer_moves_with_its_store_and_may_be_linked():
    shutil.copytree(".", "../b")
    os.symlink("run.nc", "../b/latest.nc")
    add_through("../b/latest.nc")
    assert (members(), members("../b/run.zarr")) == (["old"], ["new", "old"])


def test_a_pointer_with_no_name_of_its_own_is_writable():
    with h5py.File("bare.nc", "w") as file:
        file.attrs["h5zarr_store"] = np.bytes_("run.zarr")
    add_through("bare.nc")
    assert members() == ["new", "old"]


def test_deleting_a_pointer_keeps_its_store():
    call("H5Fdelete", b"run.nc", 0)
    assert (os.listdir(), members()) == (["run.zarr"], ["old"])
