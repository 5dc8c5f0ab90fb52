"""An attribute can be rewritten without end, and a small document takes little memory."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from samples import read_json
from support import run_python


def test_creation_indexes_never_run_out(store):
    zarr.open_group(store, mode="w", attributes={"title": "run"})
    with h5py.File(store, "r+") as file:
        file["type"] = np.dtype("i2")
        file.attrs.update({f"z{9 - i}": ["text", str(i)] for i in range(9)}, to=file["type"].ref)
        file.attrs.create("typed", 3, dtype=file["type"])
        held = file.attrs.get_id("typed")
        scalar = h5py.h5s.create(h5py.h5s.SCALAR)
        for _ in range(66_000):
            h5py.h5a.create(file.id, b"step", h5py.h5t.STD_I32LE, scalar).close()
            h5py.h5a.delete(file.id, b"step")
        held.write(np.array(4, "i2"))
        file.attrs["last"] = 1
        order = ["title", *(f"z{9 - i}" for i in range(9)), "to", "typed", "last"]
        assert list(file["/"].attrs) == order
    with h5py.File(store) as file:
        attributes = file["/"].attrs
        assert list(attributes) == order and list(attributes["z1"]) == ["text", "8"]
        assert file[attributes["to"]] == file["type"] and attributes["typed"] == 4
        assert attributes.get_id("typed").get_type().committed()


def test_another_tools_attributes_keep_their_place(store):
    zarr.create_array(store, name="a", data=np.arange(2), attributes=dict.fromkeys("abcd", 1))
    with h5py.File(store, "r+") as file:
        file["a"].attrs["b"] = 2
        file["a"].attrs.modify("c", 2)
    with h5py.File(store) as file:
        assert list(file["a"].attrs) == list("acdb")


def growth_in_mib(store, action):
    source = f"""
import sys, h5py
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
before = peak()
with h5py.File(sys.argv[1], "a") as file:
    {action}
print(peak() - before)"""
    return int(run_python(source, store).stdout)


@pytest.mark.parametrize("write", ["create", "modify"])
def test_a_rewritten_string_frees_its_memory(store, write):
    assert growth_in_mib(store, f"for i in range(2000): file.attrs.{write}('state', 'x' * 50_000 + str(i))") < 30


def string(size):
    return {"class": "string", "size": size, "charset": "ascii", "pad": "nullpad"}


VAST_ATTRIBUTES = {
    "strings": ({"type": string(2**29)}, "a"),
    "many smaller strings": ({"type": string(2**23)}, "a"),
    "a list": ({"type": string(2**20), "shape": [500]}, ["a"] * 500),
    "a shape": ({"type": "<f8", "shape": [2**26]}, [1.5]),
    "a sequence": ({"type": {"class": "sequence", "base": string(2**28)}}, ["a"] * 8),
    "a compound": (
        {"type": {"class": "compound", "size": 2**29, "members": [{"name": "a", "offset": 0, "type": "<i4"}]}},
        {"a": 1},
    ),
    "null pointers": ({"type": {"class": "array", "shape": [2**26], "base": string("variable")}}, None),
}


@pytest.mark.parametrize("kind", VAST_ATTRIBUTES)
def test_vast_attribute_entries_take_little_memory(store, kind):
    entry, value = VAST_ATTRIBUTES[kind]
    names = [f"n{i}" for i in range(20)]
    note = json.dumps({"version": 1, "attributes": [entry | {"name": name} for name in names]})
    root = zarr.open_group(store, mode="w")
    for group in range(10):
        root.create_group(str(group), attributes=dict.fromkeys(names, value) | {"_hdf5": note})
    assert growth_in_mib(store, "assert all(len(list(g.attrs.values())) == 20 for g in file.values())") < 250


def test_a_list_of_strings_is_not_padded_to_its_longest(store):
    words = ["\0" + "a" * 50_000] + [""] * 20_000
    zarr.open_group(store, mode="w", attributes={"words": words})
    assert growth_in_mib(store, "assert file.attrs['words'].count(',') == 20_000") < 50


VAST_ARRAYS = {
    "strings": {"dtype": f"|S{2**28}", "fill_value": ""},
    "filled strings": {"dtype": f"|S{2**28}", "fill_value": "YQ=="},
    "text": {"dtype": f"<U{2**26}", "fill_value": "a"},
    "a sub-array": {"dtype": [["a", "|u1", [2**28]]], "fill_value": None},
    "a sub-array of text": {"dtype": [["a", "<U1", [2**26]]], "fill_value": None},
    "a late field": {"dtype": [["a", f"|V{2**27}"], ["b", "<i4"]], "fill_value": {"b": 1}},
    "a shape": {"shape": [2**60], "chunks": [1]},
    "a chunk": {"shape": [2**40], "chunks": [2**29]},
}


@pytest.mark.parametrize("kind", VAST_ARRAYS)
def test_listing_vast_arrays_takes_little_memory(store, kind):
    for name in range(20):
        attributes = {"_ARRAY_DIMENSIONS": [f"x{name}"]}
        zarr.create_array(store, name=str(name), shape=(1,), dtype="i4", zarr_format=2, attributes=attributes)
        key = f"{name}/.zarray"
        Path(store, key).write_text(json.dumps(read_json(store, key) | VAST_ARRAYS[kind]))
    assert (
        growth_in_mib(
            store, "assert len([(a.shape, list(a.attrs), a.id.get_storage_size()) for a in file.values()]) >= 20"
        )
        < 50
    )


def test_a_large_element_has_its_whole_fill_value(store):
    with h5py.File(store, "w") as file:
        file.create_dataset(
            "a",
            (2,),
            [("n", "i4"), ("s", "S1000")],
            fillvalue=np.array((7, "ab"), "i4,S1000").view([("n", "i4"), ("s", "S1000")]),
        )
    with h5py.File(store) as file:
        assert file["a"][1].item() == file["a"].fillvalue.item() == (7, b"ab")
