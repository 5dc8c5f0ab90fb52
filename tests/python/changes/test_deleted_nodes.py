"""A node that is deleted while h5zarr still has it in memory."""

import h5py
import numpy as np
import pytest
from children import in_child
from samples import FAILURE
from support import run_python


def delete_elsewhere(store, name):
    run_python(f"import h5py, sys\nwith h5py.File(sys.argv[1], 'r+') as file:\n    del file[{name!r}]", store)


@pytest.mark.parametrize("change", [lambda file: file.create_group("g/new"), lambda file: file.move("a", "g/a")])
def test_bookkeeping_for_a_node_that_another_writer_deleted_fails_no_flush(store, change):
    with h5py.File(store, "w", track_order=True) as file:
        file.create_group("g", track_order=True)
        file["a"] = [1]
    with h5py.File(store, "r+") as file:
        change(file)
        delete_elsewhere(store, "g")
        file.flush()
        file["b"] = [2]
    with h5py.File(store) as file:
        assert "g" not in file and file["b"][0] == 2


def test_an_attribute_for_a_node_that_another_writer_deleted_fails_the_flush(store):
    def write():
        file = h5py.File(store, "w")
        file.create_group("g").attrs["n"] = 1
        delete_elsewhere(store, "g")
        with pytest.raises(FAILURE):
            file.flush()

    in_child(write)


def test_an_open_dataset_keeps_its_deleted_named_type(store):
    with h5py.File(store, "w") as file:
        file["type"] = np.dtype("i2")
        data = file.create_dataset("a", data=[1, 2], dtype=file["type"])
        del file["type"]
        assert data.id.get_type().committed() and data.dtype == "i2" and list(data) == [1, 2]
