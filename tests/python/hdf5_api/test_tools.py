"""HDF5's own tools and its high-level library, on stores."""

import ctypes
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from snapshot import assert_same
from support import call, hid, run


@pytest.fixture
def twins(store, native):
    for path in store, native:
        with h5py.File(path, "w") as file:
            field = file.create_dataset("g/field", data=np.arange(600.0).reshape(20, 30), chunks=(7, 9), compression=3)
            file["g/x"] = np.arange(30)
            file["g/x"].make_scale()
            field.dims[1].attach_scale(file["g/x"])
            file["type"] = np.dtype([("n", "i2"), ("name", h5py.string_dtype())])
            file.create_dataset("table", data=np.array([(1, "one")], file["type"].dtype), dtype=file["type"])
            file["regions"] = np.array([field.regionref[2:4, 1]], h5py.regionref_dtype)
            file["hard"], file["soft"] = file["g/x"], h5py.SoftLink("/g")
            file.attrs["title"] = "twins"
    return store, native


def output(tool, *arguments):
    """What a tool prints, less the file's name and the addresses of objects."""
    text = run(tool, *arguments).stdout.replace(arguments[-1], "")
    return re.sub(r"(DATASET|GROUP) \d+ ", "", text)


@pytest.mark.parametrize(
    "command", [["h5dump"], ["h5dump", "-d", "g/field", "-s", "1,2", "-S", "5,7", "-c", "3,4"], ["h5ls", "-r"]]
)
def test_dumps_match_native(twins, command):
    assert output(*command, twins[0]) == output(*command, twins[1])


def test_h5diff(twins):
    assert run("h5diff", "-c", *twins).stdout == ""
    with h5py.File(twins[0], "r+") as file:
        file["g/field"][19, 29] = -1
    done = run("h5diff", *twins, check=False)
    assert (done.returncode, "1 differences found" in done.stdout) == (1, True)


@pytest.mark.parametrize("changes", [[], ["-f", "g/field:SHUF", "-f", "g/field:GZIP=1", "-l", "g/field:CHUNK=5x5"]])
def test_h5repack_both_ways(twins, tmp_path, changes):
    run("h5repack", *changes, twins[1], tmp_path / "expected.h5")
    run("h5repack", *changes, twins[1], tmp_path / "copy.zarr")
    run("h5repack", *changes, twins[0], tmp_path / "copy.h5")
    assert_same(tmp_path / "copy.zarr", tmp_path / "expected.h5")
    assert_same(tmp_path / "copy.h5", tmp_path / "expected.h5")


def test_h5copy(twins, tmp_path):
    run("h5copy", "-p", "-i", twins[1], "-o", tmp_path / "copy.zarr", "-s", "g/field", "-d", "a/b")
    assert zarr.open_group(tmp_path / "copy.zarr", mode="r")["a/b"][19, 29] == 599


def test_h5stat(twins):
    counts = [re.findall(r"# of unique \w+.*", output("h5stat", path)) for path in twins]
    assert counts[0] == counts[1] != []


def test_a_plugin_that_is_not_selected_stays_out_of_the_way(store):
    h5py.File(store, "w").close()
    done = run("env", "-u", "HDF5_VOL_CONNECTOR", "h5ls", store, check=False)
    assert done.returncode == 1


def test_tables(store):
    high_level = ctypes.PyDLL(str(Path(os.environ["CONDA_PREFIX"], "lib/libhdf5_hl.so")))
    rows = np.array([(1, 0.5), (2, 1.5), (3, 2.5)], [("n", "i4"), ("x", "f8")])
    names = (ctypes.c_char_p * 2)(b"n", b"x")
    offsets, sizes = np.array([0, 4], "u8"), np.array([4, 8], "u8")
    types = np.array([h5py.h5t.NATIVE_INT32.id, h5py.h5t.NATIVE_DOUBLE.id])
    with h5py.File(store, "w") as file:
        call(
            "H5TBmake_table",
            b"title",
            file,
            b"t",
            2,
            3,
            12,
            names,
            offsets,
            types,
            2,
            None,
            1,
            rows,
            library=high_level,
        )
    with h5py.File(store, "r+") as file:
        call("H5TBappend_records", file, b"t", 3, 12, offsets, sizes, rows, library=high_level)
        call("H5TBdelete_record", file, b"t", 1, 3, library=high_level)
        call("H5TBdelete_field", file, b"t", b"n", library=high_level)
        fields, records = hid(), hid()
        call("H5TBget_table_info", file, b"t", ctypes.byref(fields), ctypes.byref(records), library=high_level)
    assert (fields.value, records.value) == (1, 3)
    assert zarr.open_group(store, mode="r")["t"][:]["x"].tolist() == [0.5, 1.5, 2.5]
