"""JSON that another tool wrote stays as it was, though HDF5 has no type for it."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from samples import read_json
from support import open_file, run

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

ODD = {
    "ome": {"version": "0.5", "multiscales": [{"axes": ["y", "é"], "scale": [1, 0.5], "id": 2**64, "t": "\udcb0"}]},
    "seed": 2**127 + 12345,
    "vast": -(10**400),
    "seeds": [1, 2**70],
    "signs": [-1, 2**63],
    "nothing": None,
    "empty": {},
    "none": [],
    "mixed": [1, "a", None],
    "ragged": [[1], [2, 3]],
    "flag": True,
    "flags": [True, False],
    "latin": "\udcb0C",
    "cut": "a\ud83d",
    "words": ["\udcb0C", "K", "\U0001f600"],
    "lookalike": '{"a":1}',
    "digits": str(2**127),
}


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def image(request, store):
    root = zarr.open_group(store, mode="w", zarr_format=request.param, attributes=ODD)
    root.create_group("g", attributes=ODD).create_array("a", data=np.arange(3), attributes=ODD)
    return store


def attributes_of(store, path=""):
    found = dict(zarr.open(store, path=path, mode="r").attrs)
    return {name: value for name, value in found.items() if name not in ("_hdf5", "_ARRAY_DIMENSIONS")}


def assert_kept(store, *paths, **more):
    for path in paths:
        assert json.dumps(attributes_of(store, path), sort_keys=True) == json.dumps(ODD | more, sort_keys=True)


def test_hdf5_sees_json_as_text_and_surrogates_as_h5py_does(image):
    with h5py.File(image) as file:
        for name in ["ome", "seed", "vast", "seeds", "nothing", "mixed"]:
            assert json.loads(file.attrs[name]) == ODD[name]
        assert file.attrs["latin"] == ODD["latin"] and list(file.attrs["words"]) == ODD["words"]


def test_it_survives_a_change_of_its_neighbour(image):
    zarr.consolidate_metadata(image)
    with h5py.File(image, "r+") as file:
        for path in ["/", "g", "g/a"]:
            file[path].attrs["checked"] = 1
    assert_kept(image, "", "g", "g/a", checked=1)
    assert zarr.open_consolidated(image, mode="r")["g/a"].attrs["seed"] == ODD["seed"]


def test_a_large_integer_survives_in_an_unknown_field_and_is_a_fill_value(store):
    zarr.create_array(store, name="a", shape=(2,), dtype="f8")
    Path(store, "a/zarr.json").write_text(
        json.dumps(read_json(store, "a/zarr.json") | {"serial": 2**100 + 1, "fill_value": 10**20})
    )
    with h5py.File(store, "r+") as file:
        file["a"].resize((3,))
        assert list(file["a"]) == [1e20] * 3
    assert read_json(store, "a/zarr.json")["serial"] == 2**100 + 1


def test_it_survives_h5repack_even_by_way_of_an_ordinary_file(image, native, tmp_path):
    run("h5repack", image, native)
    for source, copy in [(image, tmp_path / "one.zarr"), (native, tmp_path / "two.zarr")]:
        run("h5repack", source, copy)
        assert_kept(copy, "", "g", "g/a")


def test_it_survives_a_copy_and_a_rename(image):
    with h5py.File(image, "r+") as file:
        file.copy("g", "copy")
        for name in ODD:
            h5py.h5a.rename(file.id, name.encode(), f"new {name}".encode())
    assert_kept(image, "copy", "copy/a")
    assert attributes_of(image) == {f"new {name}": value for name, value in ODD.items()}


@pytest.mark.parametrize("write", ["modify", "create"])
def test_it_survives_being_written_back(image, write, tmp_path):
    with h5py.File(image, "r+") as file:
        for name in set(ODD) - {"latin", "cut", "words", "none"}:  # h5py does not write these
            getattr(file.attrs, write)(name, file.attrs[name])
    run("h5repack", image, tmp_path / "copy.zarr")
    assert_kept(image, "")
    assert_kept(tmp_path / "copy.zarr", "")


def test_a_programs_own_string_stays_a_string(image):
    texts = {"ome": '{"a":1}', "new": "null", "seed": str(2**128)}
    with h5py.File(image, "r+") as file:
        file.attrs.update(texts)
    assert_kept(image, "", **texts)


def test_json_that_is_edited_in_place_stays_json(image):
    text = json.dumps({"version": "0.6"}, indent=1)
    with h5py.File(image, "r+") as file:
        file.attrs.modify("ome", text)
    assert_kept(image, "", ome={"version": "0.6"})
    with h5py.File(image) as file:
        assert file.attrs["ome"] == text


def test_keys_that_hdf5_spells_otherwise_are_rewritten_and_deleted(store):
    zarr.open_group(store, mode="w", attributes={"a\udcb0": 1, "b\ud800": 2, "": 3, "c\udcb1": 4})
    with h5py.File(store, "r+") as file:
        file.attrs[b"a\xb0"] = file.attrs["_hdf5-"] = 5
        del file.attrs[b"c\xb1"]
    assert attributes_of(store) == {"a\udcb0": 5, "b\ud800": 2, "": 5}
    with h5py.File(store) as file:
        assert sorted(file.attrs.values()) == [2, 5, 5]


@pytest.mark.parametrize(
    ("dtype", "listed", "value"), [("i4", [-7], -7), ("f4", ["-Infinity"], -np.inf), ("S2", ["YWI="], b"ab")]
)
def test_a_fill_value_in_a_list(store, dtype, listed, value):
    zarr.create_array(store, name="a", shape=(2,), dtype=dtype, zarr_format=2)
    Path(store, "a/.zarray").write_text(json.dumps(read_json(store, "a/.zarray") | {"fill_value": listed}))
    with h5py.File(store) as file:
        assert list(file["a"]) == [value] * 2


def test_a_blosc_chunk_may_be_padded_but_not_cut(store):
    zarr.create_array(store, name="a", data=np.arange(400), compressors=zarr.codecs.BloscCodec())
    chunk = Path(store, "a/c/0")
    whole = chunk.read_bytes()
    chunk.write_bytes(whole.ljust(3200 + 16, b"\xff"))
    with h5py.File(store) as file:
        assert list(file["a"]) == list(range(400))
    chunk.write_bytes(whole[:-1])
    with h5py.File(store) as file, pytest.raises(OSError, match="cut short"):
        file["a"][...]


@pytest.mark.parametrize("version", [2, 3])
def test_names_that_others_claim_are_kept(store, version):
    names = [".h5zarr-tmp-a", ".h5zarr", "_h5zarr_trim", ".nczgroup", ".htaccess", ".DAV", "__MACOSX", " ", "\uffff"]
    with open_file(store, "w", f"format={version}") as file:
        file.update({name: [1] for name in names})
        file.attrs.update(_nczarr_group="a", _NCZARR_ATTR="b")
    assert not set(names) & {path.name for path in Path(store).iterdir()}
    with h5py.File(store) as file:
        assert sorted(file) == sorted(names) and all(file[name][0] == 1 for name in names)
        assert dict(file.attrs) == {"_nczarr_group": "a", "_NCZARR_ATTR": "b"}


def test_such_a_name_still_opens_where_it_is_stored_unescaped(store):
    for name in [".h5zarr-tmp-a", ".html"]:
        zarr.create_array(store, name=name, data=np.array([7]))
    with h5py.File(store) as file:
        assert file[".h5zarr-tmp-a"][0] == file[".html"][0] == 7 and ".html" in list(file)
