"""Zarr readers see text as HDF5 programs do."""

import h5py
import numpy as np
import pytest
import zarr
from h5py import h5a, h5d, h5s, h5t
from samples import read_json
from support import open_file, run

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

PADDED = {
    h5t.STR_NULLTERM: ([b"ab\0\xffz", b"abcde", b"\0junk"], [b"ab", b"abcde", b""]),
    h5t.STR_SPACEPAD: ([b"ab   ", b" a bc", b"     "], [b"ab", b" a bc", b""]),
    h5t.STR_NULLPAD: ([b"ab\0\0\0", b"a\0b  ", b"\0\0\0\0\0"], [b"ab", b"a\0b  ", b""]),
}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("padding", PADDED)
@pytest.mark.parametrize("in_compound", [False, True])
def test_fixed_strings_lose_their_padding(store, version, padding, in_compound):
    raw, visible = np.array(PADDED[padding][0], "S5"), PADDED[padding][1]
    kind = text = h5t.C_S1.copy()
    text.set_size(5)
    text.set_strpad(padding)
    if in_compound:
        kind = h5t.create(h5t.COMPOUND, 5)
        kind.insert(b"s", 0, text)
    with open_file(store, "w", f"format={version}") as file:
        h5d.create(file.id, b"a", kind, h5s.create_simple((3,))).write(h5s.ALL, h5s.ALL, raw, kind)
        h5a.create(file.id, b"a", kind, h5s.create_simple((3,))).write(raw, kind)
    group = zarr.open_group(store, mode="r")
    assert list(group["a"][:]["s"] if in_compound else group["a"][:]) == visible
    assert group.attrs["a"] == [{"s": word.decode()} if in_compound else word.decode() for word in visible]
    with h5py.File(store) as file:
        found = np.empty_like(raw)
        h5a.open(file.id, b"a").read(found, kind)
        assert found.tobytes() == raw.tobytes()
        file["a"].id.read(h5s.ALL, h5s.ALL, found, kind)
        assert list(found) == (visible if padding == h5t.STR_NULLTERM else list(raw))


@pytest.mark.parametrize("options", ["format=2", "format=3", "shard=1KiB consolidate=on"])
def test_strings_that_are_not_utf8_make_an_array_of_bytes(store, native, options):
    words = [b"K", b"\xb0C", b"", b""]
    with open_file(store, "w", options) as file:
        file["whole"] = np.array(words, h5py.string_dtype("ascii"))
        for name in ["late", "text"]:
            file.create_dataset(name, (4,), h5py.string_dtype(), chunks=(1,), compression=3)[0] = "K"
        file.create_dataset("filled", (4,), h5py.string_dtype("ascii"), fillvalue=b"\xb0C")
    with h5py.File(store, "r+") as file:
        file["late"][1] = words[1]
        file["late"].id.refresh()
        assert list(file["late"]) == words
    group = zarr.open_group(store, mode="r")
    assert list(group["whole"][:]) == list(group["late"][:]) == words
    assert group["text"][:][0] == "K" and list(group["filled"][:]) == [b"\xb0C"] * 4
    run("h5repack", store, native)
    with h5py.File(native) as file:
        assert list(file["whole"]) == list(file["late"]) == words and file["late"].compression_opts == 3
        assert h5py.check_string_dtype(file["late"].dtype).encoding == "utf-8"
        assert file["filled"].fillvalue == b"\xb0C"


def test_pytables_keeps_any_bytes_in_its_strings(store):
    digests, text = np.array([b"a\0b"], "S4"), h5t.C_S1.copy()
    text.set_size(4)
    with h5py.File(store, "w") as file:
        file.attrs["PYTABLES_FORMAT_VERSION"] = np.bytes_("2.1")
        h5d.create(file.id, b"a", text, h5s.create_simple((1,))).write(h5s.ALL, h5s.ALL, digests, text)
    with h5py.File(store, "r+") as file:
        h5d.create(file.id, b"b", text, h5s.create_simple((1,))).write(h5s.ALL, h5s.ALL, digests, text)
    assert [array[0] for array in zarr.open_group(store, mode="r").array_values()] == [b"a\0b"] * 2


def test_another_tools_string_array_refuses_them(store):
    zarr.create_array(store, name="a", shape=(2,), dtype=str)[:] = ["a", "b"]
    with h5py.File(store, "r+") as file, pytest.raises(OSError, match="not UTF-8"):
        file["a"][0] = b"\xb0"
    assert list(zarr.open_array(f"{store}/a")[:]) == ["a", "b"]


def test_sequences_have_the_registered_name(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", (2,), h5py.vlen_dtype("u1"))[0] = [1, 2]
    assert read_json(store, "a/zarr.json")["data_type"] == "bytes"
    assert list(zarr.open_array(f"{store}/a")[:]) == [b"\1\2", b""]
