"""A note's unknown fields outlive a rewrite, and a malformed field is dropped alone."""

import json

import h5py
import numpy as np
import pytest
from samples import edit_json, read_json


def note_of(node):
    return json.loads(read_json(f"{node}/zarr.json")["attributes"]["_hdf5"])


def set_note(node, note):
    attributes = read_json(f"{node}/zarr.json")["attributes"]
    edit_json(f"{node}/zarr.json", attributes=attributes | {"_hdf5": json.dumps(note)})


def make(store):
    with h5py.File(store, "w", track_order=True) as file:
        data = file.create_dataset("a", data=[1, 2], dtype=h5py.enum_dtype({"one": 1, "two": 2}, "i2"), maxshape=(9,))
        data.attrs.update(first=np.int8(1), second=np.float32(2))
        file["link"] = data


def test_unknown_fields_outlive_a_rewrite(store):
    make(store)
    later = {"later": [1, {"x": None}]}
    for node in [store, f"{store}/_hdf5"]:
        set_note(node, note_of(node) | later)
    before = note_of(f"{store}/a") | later
    for part in [before["type"], before["creation"], *before["attributes"]]:
        part.update(later)
    before["attributes"][1]["type"] = {"class": "from a later release"}
    set_note(f"{store}/a", before)

    with h5py.File(store, "r+") as file:
        file["a"].attrs["third"] = 3
        file["a"].dims[0].label = "x"
        file.move("a", "b")
        file["another"] = file["b"]

    after = note_of(f"{store}/b")
    assert after["attributes"][:2] == before["attributes"]
    assert [after[field] for field in ["later", "type", "creation"]] == [
        before[field] for field in ["later", "type", "creation"]
    ]
    assert note_of(store)["later"] == note_of(f"{store}/_hdf5")["later"] == later["later"]


@pytest.mark.parametrize(
    "field", ["comment", "order", "name", "instance", "named_type", "codecs", "fill_bytes", "hidden_fill"]
)
def test_a_malformed_field_is_dropped_alone(store, field):
    make(store)
    note = note_of(f"{store}/a") | {field: [[]]}
    note["attributes"].insert(0, {"name": 7})
    set_note(f"{store}/a", note)
    with h5py.File(store, "r+") as file:
        data = file["a"]
        assert h5py.check_enum_dtype(data.dtype) == {"one": 1, "two": 2} and data.maxshape == (9,)
        assert [data.attrs[name].dtype for name in ["first", "second"]] == ["i1", "f4"]
        data.attrs["third"] = 3
    assert note_of(f"{store}/a")[field] == [[]]
