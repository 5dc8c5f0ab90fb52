"""Damage gets a quick and clear error under a 1 GiB cap on memory, and spares the rest of the store."""

import contextlib
import copy
import gzip
import json
import os
import resource
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from children import finish, start
from samples import FAILURE, edit_json, files_in, read_json
from support import hdf5, need, open_file


def capped(work):
    """Runs `work` in a child that may take 1 GiB more than it starts with, and 10 seconds of processor time."""

    def child():
        present = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (present + 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        work()

    finish(start(child))


def assert_fails(store, path, message):
    def read():
        with h5py.File(store) as file:
            assert path.partition("/")[0] in list(file)
            with pytest.raises(FAILURE, match=f"test.zarr.*{message}") as caught:
                file[path][:4]
            assert "out of memory" not in str(caught.value)
            assert list(file["good"]) == [1, 2]

    capped(read)


def make(store, options="", **settings):
    with open_file(store, "w", options) as file:
        file.create_dataset("a", chunks=(100,), **({"data": np.arange(400, dtype="i4")} | settings))
        file["good"] = [1, 2]


def change(path, edit):
    Path(path).write_bytes(edit(Path(path).read_bytes()))


CHUNK_DAMAGE = {
    "cut": lambda value: value[: len(value) // 2],
    "empty": lambda value: b"",
    "doubled": lambda value: value * 2,
    "noise": lambda value: b"\xff" * (len(value) + 1),
}


@pytest.mark.parametrize("damage", CHUNK_DAMAGE)
@pytest.mark.parametrize("codec", ["none", "gzip", "zstd", "blosc", "bz2", "lz4"])
def test_a_cut_or_oversized_chunk(store, codec, damage):
    if (codec, damage) == ("blosc", "doubled"):
        pytest.skip("what follows a blosc frame is padding")
    make(store, f"compress={codec}")
    change(f"{store}/a/c/0", CHUNK_DAMAGE[damage])
    assert_fails(store, "a", "a/c/0")


def test_a_chunk_that_inflates_to_gigabytes(store):
    make(store, compression="gzip")
    change(f"{store}/a/c/0", lambda _: gzip.compress(bytes(2**22)) * 512)
    assert_fails(store, "a", "a/c/0")


def test_a_chunk_file_of_gigabytes(store):
    make(store, compression="gzip")
    os.truncate(f"{store}/a/c/0", 2**32)
    assert_fails(store, "a", "a/c/0")


@pytest.mark.parametrize(("options", "key"), [("", "a/c/0"), ("format=2", "a/0"), ("shard=1MiB", "a/c/0")])
def test_a_flipped_bit_under_a_checksum(store, options, key):
    make(store, options, fletcher32=True)
    change(f"{store}/{key}", lambda value: value[:200] + bytes([value[200] ^ 1]) + value[201:])
    assert_fails(store, "a", key)


def test_a_partial_write_does_not_bury_damage(store):
    make(store, compression="gzip")
    change(f"{store}/a/c/0", CHUNK_DAMAGE["cut"])

    def write():
        with pytest.raises(FAILURE, match="a/c/0"), h5py.File(store, "r+") as file:
            file["a"][0] = 1

    capped(write)
    assert_fails(store, "a", "a/c/0")
    with h5py.File(store, "r+") as file:
        file["a"][:100] = 1
    with h5py.File(store) as file:
        assert list(file["a"][99:101]) == [1, 100]


@pytest.mark.parametrize("entry", [(10**6, 400), (0, 2**40), (2**64 - 2, 400), (2**64 - 1, 400), (1500, 400), (0, 0)])
def test_a_shard_offset_out_of_range(store, entry):
    crc32c = need("google_crc32c").value

    def edit(shard):
        index = struct.pack("<QQ", *entry) + shard[-52:-4]
        return shard[:-68] + index + struct.pack("<I", crc32c(index))

    make(store, "shard=1600")
    change(f"{store}/a/c/0", edit)
    assert_fails(store, "a", "a/c/0")


@pytest.mark.parametrize("header", [(2**32 - 1,), (100, 2**32 - 1), (100, 2**31 - 9), (99,)])
def test_variable_lengths_that_lie(store, header):
    make(store, data=["text"] * 400, dtype=h5py.string_dtype())
    change(f"{store}/a/c/0", lambda value: struct.pack(f"<{len(header)}I", *header) + value[4 * len(header) :])
    assert_fails(store, "a", "a/c/0")


def grid(*lengths):
    return {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": lengths}}}


@pytest.mark.parametrize(
    "fields",
    [
        {"shape": [2**64]},
        {"shape": [2**62]},
        {"shape": [-1]},
        {"shape": [2**40, 2**40], "dimension_names": None} | grid(1, 1),
        {"shape": [1] * 33, "dimension_names": None} | grid(*[1] * 33),
        grid(0),
        grid(2**62),
        grid(2**29),
        grid(10, 10),
        {"fill_value": 2**40},
        {"codecs": []},
        {"data_type": {"name": "null_terminated_bytes", "configuration": {"length_bytes": 2**40}}, "fill_value": ""},
    ],
    ids=str,
)
def test_impossible_metadata(store, fields):
    make(store)
    edit_json(f"{store}/a/zarr.json", **fields)
    assert_fails(store, "a", "a/(zarr.json|c/0)")


@pytest.mark.parametrize("text", [b"", b'{"zarr_format": 3, "node_t', b"[]", b"\xff\xfe", b"[" * 10**6], ids=len)
def test_a_document_that_is_not_one(store, text):
    make(store)
    change(f"{store}/a/zarr.json", lambda _: text)
    assert_fails(store, "a", "a/zarr.json")
    change(f"{store}/zarr.json", lambda _: text)
    with pytest.raises(OSError, match="test.zarr.*zarr.json"):
        h5py.File(store)


def test_groups_nested_too_deeply(store):
    make(store)
    for depth in range(1, 400):
        Path(store, "g/" * depth).mkdir()
        Path(store, "g/" * depth, "zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
    assert_fails(store, "g/" * 399, "nested")


def test_loops_of_links(store):
    make(store)
    with h5py.File(store, "r+") as file:
        file.update(one=h5py.SoftLink("/two"), two=h5py.SoftLink("/one"), out=h5py.ExternalLink(store, "/out"))

    def follow():
        with h5py.File(store) as file:
            for name in ["one", "out", "one/x"]:
                with pytest.raises(FAILURE, match="too many links"):
                    file[name]

    capped(follow)


def test_symbolic_links_that_lead_back_up(store):
    make(store)
    for name in ["left", "right"]:
        os.symlink(".", f"{store}/{name}")

    def visit():
        with h5py.File(store) as file:
            assert list(file["good"]) == [1, 2]
            with pytest.raises(FAILURE, match="test.zarr.*(left|right).*loop"):
                file.visit(lambda _: None)

    capped(visit)


def test_dots_are_a_name_and_lead_nowhere(tmp_path):
    for name in ["outer.zarr", "outer.zarr/inner.zarr"]:
        make(tmp_path / name)
    before = files_in(tmp_path / "outer.zarr")
    with h5py.File(tmp_path / "outer.zarr/inner.zarr", "r+") as file:
        assert ".." not in file and "../good" not in file
        file["../good"] = [3]
        assert list(file["../good"]) == [3]
        del file[".."]
    after = files_in(tmp_path / "outer.zarr")
    assert [key for key in before | after if before.get(key) != after.get(key) and "inner" not in key] == []


def variations(value):
    """Copies of a JSON value, each with one part replaced by something that does not belong there."""
    yield from [None, -1, 2**63, "../..", [[]], {"class": "array"}]
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for at, part in parts:
        for other in variations(part):
            changed = copy.copy(value)
            changed[at] = other
            yield changed


def read_all_that_reads(store):
    with contextlib.suppress(*FAILURE), h5py.File(store) as file:
        for name in ["a", "hard", "soft", "type", "x"]:
            with contextlib.suppress(*FAILURE, TypeError):
                node = file[name]
                dict(node.attrs), file[node.attrs["to"]]
            with contextlib.suppress(*FAILURE, TypeError):
                file[name][...], file[name].compression
        file.visit(lambda _: None)


@pytest.mark.parametrize("node", ["", "a", "_hdf5", "_hdf5/hard", "_hdf5/soft", "_hdf5/type"])
def test_any_part_of_a_note_may_be_damaged(store, node):
    with h5py.File(store, "w", track_order=True) as file:
        file["type"], file["x"] = np.dtype([("n", "i2"), ("cell", "f4", (2,))]), [1, 2]
        data = file.create_dataset("a", (2,), file["type"], compression="gzip", maxshape=(None,))
        data.attrs.update(to=file["x"].ref, text=np.array([b"ab"]))
        file["hard"], file["soft"], file["good"] = data, h5py.SoftLink("/a"), [1, 2]
    document = Path(store, node, "zarr.json")
    attributes = read_json(document)["attributes"]

    def assert_good_is_right(may_fail):
        """Every lookup needs the root's note and the link table. Damage to any other note must spare this array."""
        try:
            with h5py.File(store) as file:
                assert list(file["good"]) == [1, 2]
        except FAILURE as error:
            assert may_fail and "_hdf5" in str(error)

    def read_each():
        for note in variations(json.loads(attributes["_hdf5"])):
            edit_json(document, attributes=attributes | {"_hdf5": json.dumps(note)})
            read_all_that_reads(store)
            assert_good_is_right(may_fail=node in ("", "_hdf5"))
            assert not h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE) - open_before

    open_before = h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE)
    capped(read_each)


@pytest.mark.parametrize(
    "note",
    ["", "{", "[]", "[" * 10**5, '{"version": 1, "type": 7, "attributes": 7}', 7],
    ids=lambda note: str(note)[:9],
)
def test_an_unreadable_note_leaves_plain_zarr(store, note):
    make(store)
    edit_json(f"{store}/a/zarr.json", attributes={"_hdf5": note, "n": 1}, dimension_names=None)
    with h5py.File(store, "r+") as file:
        assert file["a"][399] == 399 and dict(file["a"].attrs) == {"n": 1}
        file["a"].attrs["m"] = np.int8(2)
    with h5py.File(store) as file:
        assert dict(file["a"].attrs) == {"m": 2, "n": 1}


def test_a_note_from_a_later_version_asks_for_an_upgrade(store):
    make(store)
    edit_json(f"{store}/a/zarr.json", attributes={"_hdf5": '{"version": 99}'})
    assert_fails(store, "a", "upgrade")


@pytest.mark.parametrize("way", ["truncate", "H5Fdelete", "del"])
def test_deleting_follows_no_symbolic_link(store, tmp_path, way):
    outside = tmp_path / "outside.zarr"
    make(outside)
    with h5py.File(store, "w") as file:
        file.create_dataset("g/b", (400,), "i4", chunks=(100,))
    for link, target in [("whole", outside), ("g/a", outside / "a"), ("g/b/c", outside / "a/c")]:
        os.symlink(target, f"{store}/{link}")
    before = files_in(outside)
    if way == "H5Fdelete":
        assert hdf5.H5Fdelete(store.encode(), 0) == 0 and not os.path.lexists(store)
    else:
        with h5py.File(store, "w" if way == "truncate" else "r+") as file:
            file.clear()
        assert os.listdir(store) == ["zarr.json"]
    assert files_in(outside) == before
