"""What h5py writes is ordinary Zarr: zarr-python and tensorstore read the same values."""

import warnings
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from samples import NUMBERS, RECORD, TEXTS, assert_same, files_in, read_json, sample
from support import need, open_file

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")

LAYOUTS = ["format=2", "format=3", "shard=1KiB"]
FILTERS = {
    "contiguous": {},
    "chunked": {"chunks": (3, 4)},
    "gzip": {"chunks": (3, 4), "compression": "gzip"},
    "shuffle-gzip": {"chunks": (3, 4), "compression": "gzip", "shuffle": True},
    "zstd": {"chunks": (3, 4), "compression": 32015, "compression_opts": (3,), "allow_unknown_filter": True},
    "fletcher32": {"chunks": (3, 4), "fletcher32": True},
    "all-three": {"chunks": (3, 4), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"chunks": (3, 4), "compression": "lzf"},
}


def write_numbers(store, options, settings):
    with open_file(store, "w", options) as file:
        for number, dtype in enumerate(NUMBERS):
            file.create_dataset(f"n{number}", data=sample(dtype), **settings)


def members_without_strays(store):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*not recognized as a component")
        return dict(zarr.open_group(store, mode="r").members(max_depth=None))


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize("filters", FILTERS)
def test_zarr_python_reads_numbers(store, options, filters):
    write_numbers(store, options, FILTERS[filters])
    arrays = members_without_strays(store)
    assert len(arrays) == len(NUMBERS)
    for number, dtype in enumerate(NUMBERS):
        assert_same(arrays[f"n{number}"][...], sample(dtype))


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize("filters", FILTERS)
def test_tensorstore_reads_numbers(store, options, filters):
    tensorstore = need("tensorstore")
    write_numbers(store, options, FILTERS[filters])
    for number, dtype in enumerate(NUMBERS):
        spec = {"driver": "zarr" if options == "format=2" else "zarr3", "kvstore": f"file://{store}/n{number}/"}
        assert_same(tensorstore.open(spec).result().read().result(), sample(dtype))


@pytest.mark.parametrize("options", LAYOUTS)
def test_text_records_and_odd_shapes(store, options):
    plain = {"fixed": sample("S5"), "record": sample(RECORD), "scalar": np.float32(2.5), "empty": np.zeros((0, 3))}
    with open_file(store, "w", options) as file:
        file.update(plain)
        file.create_dataset("text", data=TEXTS, dtype=h5py.string_dtype(), chunks=(2,), compression="gzip")
        file["word"] = "größe"
        file["enum"] = np.array([0, 7], h5py.enum_dtype({"off": 0, "on": 7}, "u2"))
        file.create_dataset("sparse", (6,), "f4", chunks=(2,), fillvalue=np.nan)[3] = 1
    arrays = members_without_strays(store)
    for name, values in plain.items():
        assert_same(arrays[name][...], values)
    assert list(arrays["text"][...]) == TEXTS and arrays["word"][()] == "größe"
    assert_same(arrays["enum"][...], np.array([0, 7], "u2"))
    np.testing.assert_array_equal(arrays["sparse"][...], [np.nan] * 3 + [1] + [np.nan] * 2)


@pytest.mark.parametrize("options", LAYOUTS)
def test_all_that_zarr_lacks_still_opens_with_no_stray_file(store, options):
    with open_file(store, "w", options) as file:
        data = file.create_dataset("group/data", data=np.arange(8), maxshape=(None,), chunks=(2,))
        data.resize((5,))
        file["type"], file["hard"], file["soft"] = np.dtype("i2"), data, h5py.SoftLink("/group")
        file["outside"], file["null"] = h5py.ExternalLink("other.h5", "/"), h5py.Empty("f4")
        file["references"] = np.array([data.ref], h5py.ref_dtype)
        file["opaque"], file["long"] = np.void(b"\0\1"), np.ones(2, np.longdouble)
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        file.create_dataset("cells", (2,), np.dtype(("f4", (3,))))[0] = [1, 2, 3]
        file["mixed"] = np.array([(1, "a")], [("n", "i4"), ("s", h5py.string_dtype())])
        for name in ["zarr.json", ".zattrs", "__x", "...", "_hdf5", "back\\slash", "long" * 100]:
            file[name] = [1]
        del file["long"]
    arrays = [node for node in members_without_strays(store).values() if isinstance(node, zarr.Array)]
    assert len([array[...] for array in arrays]) == 14


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("codec", ["gzip:1", "zstd", "zstd:19", "blosc:5", "bz2", "lz4"])
def test_the_compress_option(store, version, codec):
    values = np.arange(20_000) // 100
    with open_file(store, "w", f"format={version} compress={codec}") as file:
        file["plain"] = values
        file.create_dataset("asked", data=values, compression="gzip")
    group = zarr.open_group(store, mode="r")
    assert_same(group["plain"][...], values)
    assert codec.partition(":")[0] in str(group["plain"].compressors).lower()
    assert group["plain"].nbytes_stored() < values.nbytes / 10
    assert "gzip" in str(group["asked"].compressors).lower()


def test_the_shard_option_packs_chunks_and_is_invisible_to_hdf5(store):
    values = sample("f8", (64, 64))
    with open_file(store, "w", "shard=8KiB compress=zstd") as file:
        file.create_dataset("a", data=values, chunks=(8, 8), maxshape=(None, 64))
    with h5py.File(store, "r+") as file:
        assert file["a"].chunks == (8, 8)
        file["a"][5:20:3, 60] = values[5:20:3, 60] = 9
    array = zarr.open_array(f"{store}/a", mode="r")
    assert array.chunks == (8, 8) and np.prod(array.shards) * 8 == 8192
    assert len(files_in(f"{store}/a/c")) == 4
    assert_same(array[...], values)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["Zstd", "Blosc", "Blosc2", "BZip2", "LZ4", "Bitshuffle"])
def test_hdf5plugin_filters(store, version, name):
    settings = getattr(pytest.importorskip("hdf5plugin"), name)()
    with open_file(store, "w", f"format={version}") as file:
        file.create_dataset("a", data=sample("f4"), chunks=(3, 4), **settings)
    assert_same(zarr.open_array(f"{store}/a", mode="r")[...], sample("f4"))


def test_attributes_are_plain_valid_json(store):
    with h5py.File(store, "w") as file:
        file.attrs.update(
            text="größe", fixed=np.bytes_("abc"), yes=True, most=np.uint64(2**64 - 1), half=np.float16(1.5)
        )
        file.attrs.update(grid=[[1, 2], [3, 4]], words=["a", "b"], nan=np.nan, none=h5py.Empty("i4"))
    assert b"NaN," not in Path(store, "zarr.json").read_bytes()
    found = read_json(store, "zarr.json")["attributes"]
    assert isinstance(found.pop("_hdf5"), str)
    expected = {"text": "größe", "fixed": "abc", "yes": True, "most": 2**64 - 1, "half": 1.5}
    assert found == expected | {"grid": [[1, 2], [3, 4]], "words": ["a", "b"], "nan": "NaN", "none": None}


def test_a_store_still_reads_once_it_is_zipped(store):
    with h5py.File(store, "w") as file:
        file["again"] = file.create_dataset("g/a", data=sample("i4"), chunks=(3, 4))
    with zipfile.ZipFile(f"{store}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for key, value in files_in(store).items():
            archive.writestr(f"test.zarr/{key}", value)
    with h5py.File(f"{store}.zip") as file:
        assert file["again"] == file["g/a"]
        assert_same(file["again"][...], sample("i4"))
