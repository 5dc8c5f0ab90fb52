"""Each type comes back from a store, after a reopen, as it does from a native file."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from h5py import h5a, h5d, h5p, h5s, h5t
from snapshot import assert_same
from support import call, open_file

TEXT = h5py.string_dtype()
PADDED = np.dtype({"names": ["b", "a"], "formats": [">i2", "<f8"], "offsets": [10, 0], "itemsize": 16})
NESTED = np.dtype([("p", PADDED), ("v", "f4", (2, 2)), ("s", "S4"), ("z", ">c8"), ("ok", "?")])
RECORD = np.dtype([("name", TEXT), ("items", h5py.vlen_dtype("i2")), ("x", ">f4"), ("pair", TEXT, (2,))])


def objects(dtype, *items):
    values = np.empty(len(items), dtype)
    for at, item in enumerate(items):
        values[at] = item
    return values


def random_bytes(dtype):
    return np.frombuffer(np.random.default_rng(0).bytes(4 * np.dtype(dtype).itemsize), dtype)


VALUES = {
    **{
        name: random_bytes(name)
        for name in ["i1", "u1", ">i2", "<u4", "<i8", ">u8", "<f2", ">f2", "<f4", ">f8", "<c8", ">c16", "S5", "V3"]
    },
    "extremes": np.array([0, 2**64 - 1], "u8"),
    "not finite": np.array([np.nan, np.inf, -np.inf, -0.0, 5e-324]),
    "NaN payloads": np.array([0x7FC00123, 0xFFC00000, 0x7F800001], "u4").view("f4"),
    "bool": np.array([True, False]),
    "long double": np.frombuffer(bytes(range(1, 8)) + b"\x80\xff\x3f" + bytes(6), np.longdouble),
    "enum": np.array([1, 7, 3], h5py.enum_dtype({"b": 1, "a": 7}, basetype=">u2")),
    "fixed UTF-8": np.array(["é".encode(), b"NaN"], h5py.string_dtype("utf-8", 3)),
    "text": objects(TEXT, "NaN", "", 'é\n"\\', "x" * 70_000),
    "text that is not UTF-8": objects(h5py.string_dtype("ascii"), b"\xff\xfe", b"a"),
    "sequence": objects(h5py.vlen_dtype("f4"), np.ones(3, "f4"), np.zeros(0, "f4")),
    "sequence of compounds": objects(h5py.vlen_dtype(PADDED), np.ones(2, PADDED), np.ones(1, PADDED)),
    "padded": random_bytes(PADDED),
    "nested": np.ones(2, NESTED),
    "record": objects(
        RECORD, ("é", np.arange(3, dtype="i2"), np.nan, ("a", "")), ("", np.ones(1, "i2"), 1, ("b", "c"))
    ),
}


@pytest.mark.parametrize("options", ["", "format=2", "shard=1MiB compress=zstd"])
@pytest.mark.parametrize("name", VALUES)
def test_datasets_and_attributes(store, native, name, options):
    values = VALUES[name]
    for path in store, native:
        with open_file(path, "w", options) as file:
            file["whole"] = values
            file.create_dataset("part", (9,), values.dtype, chunks=(2,), compression=1)[1 : 1 + len(values)] = values
            file.create_dataset("null", data=h5py.Empty(values.dtype))
            file.create_dataset("empty", (0, 3), values.dtype)
            file.create_dataset("scalar", (), values.dtype)[()] = values[0]
            file["named"] = values.dtype
            file.create_dataset("of named", data=values, dtype=file["named"])
            file.attrs.create("list", values, dtype=values.dtype)
            file.attrs.create("one", values[:1], dtype=values.dtype)
            file["named"].attrs["null"] = h5py.Empty(values.dtype)
    assert_same(store, native)
    for _, array in zarr.open_group(store, mode="r").arrays():
        assert "not UTF-8" in name or np.shape(array[...]) == array.shape
    for document in [*Path(store).rglob("zarr.json"), *Path(store).rglob(".z*")]:
        json.loads(document.read_text(), parse_constant=pytest.fail)


def changed(model, **settings):
    type_id = model.copy()
    for name, value in settings.items():
        getattr(type_id, f"set_{name}")(*(value if isinstance(value, tuple) else (value,)))
    return type_id


def opaque():
    type_id = h5t.create(h5t.OPAQUE, 4)
    type_id.set_tag(b"my tag")
    return type_id


ODD_TYPES = {
    "12 bits": lambda: (changed(h5t.STD_I16BE, precision=12, offset=2), "i4"),
    "3 bytes": lambda: (changed(h5t.STD_U32LE, size=3), "i4"),
    "16 bytes": lambda: (changed(h5t.STD_I64LE, size=16, precision=128), "i4"),
    "bfloat16": lambda: (changed(h5t.IEEE_F32LE, fields=(15, 7, 8, 0, 7), size=2), "f8"),
    "20-bit float": lambda: (
        changed(h5t.IEEE_F32BE, fields=(26, 20, 6, 7, 13), offset=7, precision=20, size=4, ebias=31),
        "f8",
    ),
    "big-endian byte": lambda: (h5t.STD_I8BE, "i4"),
    "bitfield": lambda: (h5t.STD_B32BE, None),
    "opaque": lambda: (opaque(), None),
    "space-padded": lambda: (changed(h5t.FORTRAN_S1, size=4), None),
    "terminated": lambda: (changed(h5t.C_S1, size=4, cset=h5t.CSET_UTF8), None),
    "array": lambda: (h5t.array_create(h5t.STD_I8LE, (2, 2)), None),
}
# A dataset keeps a string's text, and pads it as its type says.
PADDED_TEXT = {
    "space-padded": [b"\xff\xf4ab", b"    ", b" a  ", b"a\0b ", b"A   "],
    "terminated": [b"\xff\xf4ab", b"", b" a  ", b"ab", b"A"],
}


@pytest.mark.parametrize("name", ODD_TYPES)
def test_types_that_numpy_lacks(store, native, name):
    type_id, memory = ODD_TYPES[name]()
    values = np.array([-3000, -5, 0, 300, 0x20200041], memory or "i4")
    if name in PADDED_TEXT:
        values = np.array(PADDED_TEXT[name], "S4").view("i4")
    memory_type = h5t.py_create(values.dtype) if memory else type_id
    found = []
    for path in store, native:
        with h5py.File(path, "w") as file:
            dcpl = h5p.create(h5p.DATASET_CREATE)
            call("H5Pset_fill_value", dcpl, memory_type, values[3:])
            space = h5s.create_simple(values.shape)
            h5d.create(file.id, b"a", type_id, space).write(h5s.ALL, h5s.ALL, values, memory_type)
            h5d.create(file.id, b"unwritten", type_id, space, dcpl)
            h5a.create(file.id, b"a", type_id, space).write(values, memory_type)
        with h5py.File(path) as file:
            out = np.zeros((3, len(values)), values.dtype)
            file["a"].id.read(h5s.ALL, h5s.ALL, out[0], memory_type)
            file["unwritten"].id.read(h5s.ALL, h5s.ALL, out[1], memory_type)
            file.attrs.get_id("a").read(out[2], memory_type)
            assert file["a"].id.get_type() == file.attrs.get_id("a").get_type() == type_id
            found.append(out)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("options", ["", "format=2"])
def test_fill_values_and_layouts(store, native, options):
    compact = h5p.create(h5p.DATASET_CREATE)
    compact.set_layout(h5d.COMPACT)
    for path in store, native:
        with open_file(path, "w", options) as file:
            for name, fill in [("f2", np.nan), ("u8", 2**64 - 1), ("S4", b"ab"), ("?", True), (">c8", 1 - 2j)]:
                file.create_dataset(name, (3,), name, fillvalue=fill)
            file.create_dataset("text", (3,), TEXT, fillvalue="none")[0] = "one"
            file.create_dataset("compound", (3,), PADDED, fillvalue=np.array((1, 2.5), PADDED))
            file.create_dataset("zero compound", (3,), PADDED).attrs["_FillValue"] = np.zeros(1, PADDED)
            file.create_dataset("compact", data=[1, 2], dcpl=compact)
            file.create_dataset("nbit", data=np.arange(99), scaleoffset=0)
            file.create_dataset("szip", data=np.arange(99), compression="szip", maxshape=(200,))
    assert_same(store, native)
    with h5py.File(store) as file:
        assert file["text"].fillvalue == b"none"
        assert file["compound"].fillvalue.tolist() == (1, 2.5)
    assert zarr.open_array(f"{store}/zero compound", mode="r")[:].tolist() == [(0, 0)] * 3


@pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2,), reason="HDF5 2 has the complex class")
def test_the_complex_class(store):
    values = np.array([1 + 2j, 3 - 4j])
    with h5py.File(store, "w") as file:
        data = h5d.create(file.id, b"a", h5t.COMPLEX_IEEE_F64LE, h5s.create_simple((2,)))
        data.write(h5s.ALL, h5s.ALL, values, h5t.COMPLEX_IEEE_F64LE)
    with h5py.File(store) as file:
        assert file["a"].id.get_type() == h5t.COMPLEX_IEEE_F64LE
        np.testing.assert_array_equal(file["a"], values)
    np.testing.assert_array_equal(zarr.open_group(store, mode="r")["a"][:], values)


def test_attributes_are_plain_json_and_keep_their_order(store):
    given = {"z": "NaN", "n": np.uint64(2**64 - 1), "_hdf5": 1, "grid": np.eye(2, dtype="f4"), "flag": True, "a": 0}
    with h5py.File(store, "w", track_order=True) as file:
        file.attrs.update(given)
        file.attrs["large"] = np.arange(20_000)
    with h5py.File(store, "r+") as file:
        h5a.rename(file.id, b"a", b"b")
        del file.attrs["large"]
        file.attrs["last"] = 1
    with h5py.File(store) as file:
        assert list(file.attrs) == ["z", "n", "_hdf5", "grid", "flag", "b", "last"]
    plain = dict(zarr.open_group(store, mode="r").attrs)
    assert isinstance(plain.pop("_hdf5"), str)
    assert plain == {
        "z": "NaN",
        "n": 2**64 - 1,
        "_hdf5-_hdf5": 1,
        "grid": [[1, 0], [0, 1]],
        "flag": True,
        "b": 0,
        "last": 1,
    }
