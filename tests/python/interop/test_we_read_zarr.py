"""What zarr-python writes reads the same through h5py, and takes h5py's writes in its own encoding."""

from pathlib import Path

import h5py
import numcodecs
import numpy as np
import pytest
import zarr
from samples import FAILURE, NUMBERS, RECORD, TEXTS, assert_same, edit_json, files_in, read_json, sample
from support import run
from zarr import codecs

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

COMPRESSORS = ["Blosc", "Zstd", "GZip", "Zlib", "BZ2", "LZ4", "LZMA"]
CHECKSUMS = ["CRC32", "CRC32C", "Adler32", "Fletcher32", "JenkinsLookup3"]
FILTERS = {
    "Delta": {"dtype": "<f8"},
    "FixedScaleOffset": {"offset": 3, "scale": 4, "dtype": "<f8", "astype": "<i2"},
    "Quantize": {"digits": 2, "dtype": "<f8"},
    "BitRound": {"keepbits": 20},
    "AsType": {"encode_dtype": "<f4", "decode_dtype": "<f8"},
}


def shard(chunk, *inner, **settings):
    return codecs.ShardingCodec(chunk_shape=chunk, codecs=inner or [codecs.BytesCodec()], **settings)


ENCODINGS = {
    **{f"v2-{name}": {"compressors": getattr(numcodecs, name)()} for name in COMPRESSORS + CHECKSUMS},
    **{f"v2-{name}": {"filters": [getattr(numcodecs, name)(**how)]} for name, how in FILTERS.items()},
    "v2-shuffle": {"filters": [numcodecs.Shuffle(8)]},
    "v2-order-F": {"order": "F"},
    "v2-slashes": {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
    **{
        f"v3-{name}": {"compressors": {"name": f"numcodecs.{name}", "configuration": {}}}
        for name in ["zlib", "bz2", "lz4", "lzma", "crc32", "adler32", "fletcher32"]
    },
    **{
        f"v3-{name}": {"filters": {"name": f"numcodecs.{name.lower()}", "configuration": how}}
        for name, how in FILTERS.items()
    },
    "v3-raw": {"compressors": None},
    "v3-gzip-crc32c": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "v3-blosc": {"compressors": codecs.BloscCodec(cname="lz4", shuffle="bitshuffle")},
    "v3-big-endian": {"serializer": codecs.BytesCodec(endian="big")},
    "v3-transpose": {"filters": codecs.TransposeCodec(order=(1, 0))},
    "v3-dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "v3-v2-keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "v3-shards": {"shards": (8, 12)},
    "v3-index-first": {"serializer": shard((2, 3), index_location="start"), "compressors": None},
    "v3-nested-shards": {"serializer": shard((2, 6), shard((1, 3))), "compressors": None},
    "v3-compressed-shards": {"serializer": shard((2, 3))},
}


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def group(request, store):
    return zarr.create_group(store, zarr_format=request.param)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_encoding_reads_and_changes_in_place(store, encoding):
    values = np.full((11, 14), 3.0)
    values[:7] = np.arange(98).reshape(7, 14) / 4
    group = zarr.create_group(store, zarr_format=int(encoding[1]))
    array = group.create_array("a", shape=(11, 14), chunks=(4, 6), dtype="f8", fill_value=3, **ENCODINGS[encoding])
    array[:7] = values[:7]
    with h5py.File(store, "r+") as file:
        data = file["a"]
        assert_same(data[...], values)
        assert_same(data[1::3, [0, 7, 13]], values[1::3, [0, 7, 13]])
        data[2:10:3, 5:8] = values[2:10:3, 5:8] = -1.5
        data.resize((6, 9))
        data.resize((13, 14))
        data[12] = 8
    expected = np.full((13, 14), 3.0)
    expected[:6, :9], expected[12] = values[:6, :9], 8
    changed = zarr.open_array(f"{store}/a", mode="r")
    assert_same(changed[...], expected)
    assert changed.metadata.update_shape((11, 14)).to_dict() == array.metadata.to_dict()


def test_fixed_size_types(store, group):
    dtypes = [*NUMBERS, "S5", RECORD]
    for number, dtype in enumerate(dtypes):
        group.create_array(f"n{number}", data=sample(dtype), chunks=(3, 4))
    with h5py.File(store, "r+") as file:
        for number, dtype in enumerate(dtypes):
            assert_same(file[f"n{number}"][...], sample(dtype))
            file[f"n{number}"][...] = sample(dtype)[::-1]
    for number, dtype in enumerate(dtypes):
        assert_same(group[f"n{number}"][...], sample(dtype)[::-1])


@pytest.mark.parametrize("dtype", [str, "<U12", ">U12"])
def test_text(store, group, dtype):
    array = group.create_array("a", shape=(7,), chunks=(2,), dtype=dtype, fill_value="ü")
    array[:5] = TEXTS
    with h5py.File(store, "r+") as file:
        assert h5py.check_string_dtype(file["a"].dtype).encoding == "utf-8"
        assert list(file["a"].asstr()[...]) == [*TEXTS, "ü", "ü"]
        file["a"][0] = "ñandú"
    assert list(array[...]) == ["ñandú", *TEXTS[1:], "ü", "ü"]


def test_text_too_long_for_its_element_is_refused(store, group):
    array = group.create_array("a", data=np.array(["abc"]))
    with h5py.File(store, "r+") as file, pytest.raises(OSError, match="does not fit"):
        file["a"][0] = "abcd"
    assert array[0] == "abc"


def test_bytes(store, group):
    ragged = group.create_array("ragged", shape=(3,), dtype=zarr.dtype.VariableLengthBytes())
    ragged[:] = np.array([b"\0\xff", b"", b"abc"], object)
    group.create_array("raw", data=np.array([b"\0\1\2"], "V3"))
    with h5py.File(store, "r+") as file:
        assert [item.tobytes() for item in file["ragged"][...]] == [b"\0\xff", b"", b"abc"]
        assert file["raw"][0].tobytes() == b"\0\1\2"
        file["ragged"][1] = [7, 0]
    assert list(ragged[...]) == [b"\0\xff", b"\7\0", b"abc"]


@pytest.mark.parametrize(
    ("dtype", "units"), [("M8[s]", "seconds since 1970-01-01 00:00:00"), ("m8[ms]", "milliseconds")]
)
def test_times_are_integers_with_units(store, group, dtype, units):
    group.create_array("a", data=np.array([5, "NaT", -9], dtype))
    with h5py.File(store) as file:
        assert_same(file["a"][...], [5, -(2**63), -9])
        assert file["a"].attrs["units"] == units


def test_scalars_empty_arrays_and_limits(store, group):
    group.create_array("scalar", data=np.array(2.5))
    group.create_array("empty", shape=(0, 3), chunks=(1, 3), dtype="i2")
    with h5py.File(store) as file:
        assert (file["scalar"].shape, file["scalar"][()]) == ((), 2.5)
        assert file["empty"][...].shape == file["empty"].maxshape == (0, 3)
    with h5py.File(store, "r+") as file:
        assert file["empty"].maxshape == (None, None)


def test_the_inner_chunk_is_the_hdf5_chunk(store):
    zarr.create_array(store, name="a", data=sample("i4"), chunks=(2, 5), shards=(4, 10))
    with h5py.File(store) as file:
        assert file["a"].chunks == (2, 5)


@pytest.mark.parametrize("version", [2, 3])
def test_an_array_at_the_root_is_named_data(store, version):
    zarr.create_array(store, data=np.arange(6), chunks=(4,), zarr_format=version, attributes={"a": 1})
    with h5py.File(store, "r+") as file:
        assert list(file) == ["data"] and dict(file["data"].attrs) == {"a": 1}
        file["data"].resize((7,))
        file["data"][6], file["data"].attrs["b"] = 6, "two"
        with pytest.raises(FAILURE, match="root is an array"):
            file.create_group("more")
    array = zarr.open_array(store, mode="r")
    assert list(array[...]) == list(range(7)) and (array.attrs["a"], array.attrs["b"]) == (1, "two")


@pytest.mark.parametrize("version", [2, 3])
def test_a_zip_store_reads_and_refuses_writing(store, version):
    with zarr.storage.ZipStore(f"{store}.zip", mode="w") as archive:
        zarr.create_array(archive, name="g/a", data=sample("f4"), chunks=(3, 4), zarr_format=version)
    before = Path(f"{store}.zip").read_bytes()
    with h5py.File(f"{store}.zip") as file:
        assert list(file) == ["g"]
        assert_same(file["g/a"][2:, ::3], sample("f4")[2:, ::3])
    for mode in ["r+", "w"]:
        with pytest.raises(OSError, match="zip store can only be read"):
            h5py.File(f"{store}.zip", mode)
    assert Path(f"{store}.zip").read_bytes() == before


def test_a_rectilinear_grid_reads_and_refuses_writing(store):
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.create_array(store, name="a", shape=(7, 10), dtype="i4", chunks=[[1, 4, 2], [3, 3, 4]])[...] = sample("i4")
    before = files_in(store)
    with h5py.File(store, "r+") as file:
        assert_same(file["a"][...], sample("i4"))
        assert_same(file["a"][::2, 2:8], sample("i4")[::2, 2:8])
        with pytest.raises(OSError, match="rectilinear"):
            file["a"][0, 0] = 1
    assert files_in(store) == before


JSON_ATTRIBUTES = {
    "text": ("größe", "größe"),
    "integer": (-3, np.int64(-3)),
    "large": (2**64 - 1, np.uint64(2**64 - 1)),
    "real": (2.0, np.float64(2)),
    "infinite": (-np.inf, np.float64(-np.inf)),
    "flag": (True, np.True_),
    "grid": ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
    "mixed numbers": ([1, 2.5], np.array([1, 2.5])),
    "flags": ([True, False], np.array([True, False])),
    "words": (["a", "bc"], np.array(["a", "bc"], object)),
    "ragged": ([[1], [2, 3]], "[[1],[2,3]]"),
    "mixed": ([1, "a"], '[1,"a"]'),
    "object": ({"k": [None]}, '{"k":[null]}'),
    "null": (None, "null"),
}


def test_json_attributes_map_to_types_and_survive_our_changes(store, group):
    stored = {name: value for name, (value, _) in JSON_ATTRIBUTES.items()}
    group.attrs.update(stored)
    with h5py.File(store, "r+") as file:
        assert set(file.attrs) == set(stored)
        for name, (_, expected) in JSON_ATTRIBUTES.items():
            np.testing.assert_array_equal(file.attrs[name], expected, name, strict=True)
        file.attrs["ours"] = 1
        del file.attrs["text"], stored["text"]
    found = zarr.open_group(store, mode="r").attrs.asdict()
    assert found == stored | {"ours": 1, "_hdf5": found["_hdf5"]}


@pytest.mark.parametrize(
    ("key", "fields", "name"),
    [
        ("zarr.json", {"codecs": [{"name": "bytes"}, {"name": "squeeze9"}]}, "squeeze9"),
        ("zarr.json", {"data_type": "float8_e5m2"}, "float8_e5m2"),
        ("zarr.json", {"chunk_grid": {"name": "hexagonal", "configuration": {}}}, "hexagonal"),
        ("zarr.json", {"storage_transformers": [{"name": "manifest"}]}, "manifest"),
        (".zarray", {"compressor": {"id": "squeeze9"}}, "squeeze9"),
        (".zarray", {"dtype": "|O", "filters": [{"id": "pickle"}]}, "pickle"),
    ],
)
def test_an_unknown_name_fails_only_its_array(store, native, key, fields, name):
    for member in ["bad", "good"]:
        zarr.create_array(store, name=member, data=sample("u1"), zarr_format=2 if key == ".zarray" else 3)
    edit_json(f"{store}/bad/{key}", **fields)
    with h5py.File(store) as file:
        visited = []
        file.visititems(lambda path, _: visited.append(path))
        assert visited == ["bad", "good"]
        assert_same(file["good"][...], sample("u1"))
        with pytest.raises(OSError, match=f"test.zarr.*bad.*{name}"):
            file["bad"][...]
    assert "good" in run("h5ls", store).stdout
    assert run("h5repack", store, native, check=False).returncode != 0


def test_keys_that_we_do_not_know_stay(store):
    zarr.create_array(store, name="a", data=np.arange(4))
    edit_json(f"{store}/a/zarr.json", extra={"must_understand": False, "n": 1})
    with h5py.File(store, "r+") as file:
        file["a"].resize((9,))
        file["a"].attrs["x"] = 1
    assert read_json(store, "a/zarr.json")["extra"] == {"must_understand": False, "n": 1}


def test_opening_to_write_and_only_reading_changes_nothing(store, group):
    group.create_array("g/a", data=sample("f4"), attributes={"_ARRAY_DIMENSIONS": ["y", "x"]})
    zarr.consolidate_metadata(store)
    before = files_in(store)
    with h5py.File(store, "r+") as file:
        file.visititems(lambda _, node: dict(node.attrs) and None)
        assert_same(file["g/a"][...], sample("f4"))
    assert files_in(store) == before
