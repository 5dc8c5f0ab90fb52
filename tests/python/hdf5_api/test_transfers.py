"""The ways of reading and writing that the random programs do not reach."""

import ctypes
import zlib

import h5py
import numpy as np
import pytest
import zarr
from h5py import h5p, h5s, h5t
from support import call, hid, open_file

H5S_BLOCK, H5S_PLIST = 1, 2
GRID = np.arange(48, dtype="i4").reshape(6, 8)


@pytest.fixture(params=["store", "native"])
def file(request):
    """Each test here states what native HDF5 does, too."""
    with h5py.File(request.getfixturevalue(request.param), "w") as opened:
        opened.create_dataset("grid", data=GRID, chunks=(4, 3), maxshape=(None, None))
        yield opened


def sizes(*values):
    return np.array(values, "u8")


def test_block_and_property_list_selections(file):
    dxpl = h5p.create(h5p.DATASET_XFER)
    call("H5Pset_dataset_io_hyperslab_selection", dxpl, 2, 0, sizes(1, 0), sizes(2, 3), sizes(3, 2), sizes(1, 1))
    out = np.zeros((3, 2), "i4")
    call("H5Dread", file["grid"], h5t.NATIVE_INT32, H5S_BLOCK, H5S_PLIST, dxpl, out)
    np.testing.assert_array_equal(out, GRID[1::2, 0:4:3])
    call("H5Dwrite", file["grid"], h5t.NATIVE_INT32, H5S_BLOCK, H5S_PLIST, dxpl, -out)
    np.testing.assert_array_equal(file["grid"][1::2, 0:4:3], -out)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4", "i8", "c16", "S3"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_stepping_along_the_last_dimension(file, dtype, compression):
    cube = np.random.default_rng(0).integers(0, 250, (21, 75, 90)).astype(dtype)
    data = file.create_dataset("cube", data=cube, chunks=(9, 70, 50), compression=compression)
    for x in [*range(90), *range(1, 90, 2)]:
        np.testing.assert_array_equal(data[:, :, x], cube[:, :, x])
    spaced = np.zeros((40, 150), "f8" if cube.dtype.kind in "uif" else dtype)
    for x in range(45, 60):
        if x == 55:
            data[5, 6, 57] = cube[5, 6, 57] = cube[0, 0, 0]
        data.read_direct(spaced, np.s_[1:, :, x], np.s_[::2, 1::2])
        np.testing.assert_array_equal(spaced[::2, 1::2], cube[1:, :, x])
    assert not np.count_nonzero(spaced[1::2]) + np.count_nonzero(spaced[:, ::2])


def test_several_datasets_in_one_call(file):
    datasets = [file["grid"], file.create_dataset("line", (3,), "f8")]
    ids = np.array([dataset.id.id for dataset in datasets])
    types, spaces = np.array([h5t.NATIVE_INT16.id] * 2), np.zeros(2, "i8")

    def transfer(name, buffers):
        call(name, 2, ids, types, spaces, spaces, 0, np.array([buffer.ctypes.data for buffer in buffers]))

    given = [(GRID + 1).astype("i2"), np.array([7, 8, 9], "i2")]
    found = [np.zeros_like(values) for values in given]
    transfer("H5Dwrite_multi", given)
    transfer("H5Dread_multi", found)
    np.testing.assert_equal(found, given)


def test_data_transforms(file):
    dxpl = h5p.create(h5p.DATASET_XFER)
    call("H5Pset_data_transform", dxpl, b"2*x+1")
    out = np.zeros(GRID.shape)
    file["grid"].id.read(h5s.ALL, h5s.ALL, out, dxpl=dxpl)
    np.testing.assert_array_equal(out, 2 * GRID + 1)
    file["grid"].id.write(h5s.ALL, h5s.ALL, GRID, dxpl=dxpl)
    np.testing.assert_array_equal(file["grid"], 2 * GRID + 1)


def test_selections_that_do_not_fit_fail(file):
    space = file["grid"].id.get_space()
    space.select_hyperslab((5, 0), (2, 1))
    for count in 2, 3:
        with pytest.raises(OSError):
            file["grid"].id.read(h5s.create_simple((count,)), space, np.zeros(3, "i4"))


def test_a_dataspace_from_before_a_resize(file):
    space = file["grid"].id.get_space()
    space.select_hyperslab((0, 0), (1, 2))
    space.select_hyperslab((2, 3), (1, 1), op=h5s.SELECT_OR)
    file["grid"].resize((7, 11))
    out = np.zeros(3, "i4")
    file["grid"].id.read(h5s.create_simple((3,)), space, out)
    assert out.tolist() == [0, 1, 19]


def test_shrinking_and_growing_shows_fill_values(file):
    file["grid"].resize((5, 2))
    file["grid"].resize((6, 8))
    expected = np.zeros_like(GRID)
    expected[:5, :2] = GRID[:5, :2]
    np.testing.assert_array_equal(file["grid"], expected)


def test_a_conversion_larger_than_one_piece(file):
    values = np.arange(5_000_000, dtype="f8").reshape(50, -1)
    data = file.create_dataset("large", values.shape, "i4", chunks=(7, 30_000))
    data[...] = values
    np.testing.assert_array_equal(data.astype("f8")[...], values)


def test_rank_32(file):
    values = np.arange(8).reshape((2, 2, 2) + (1,) * 29)
    np.testing.assert_array_equal(file.create_dataset("deep", data=values)[1], values[1])


@pytest.mark.parametrize("text", ["S3", h5py.string_dtype()])
def test_fields(file, text):
    data = file.create_dataset("table", (3,), np.dtype([("n", ">i2"), ("s", text), ("x", "f8")], align=True))
    data[...] = np.array([(1, "a", 0.5), (2, "b", 1.5), (3, "c", 2.5)], data.dtype)
    data["x", 1:] = [8, 9]
    assert data[:].tolist() == [(1, b"a", 0.5), (2, b"b", 8), (3, b"c", 9)]
    out = np.full(3, -1, [("other", "i4"), ("n", "f4")])
    data.read_direct(out)
    assert out.tolist() == [(-1, 1), (-1, 2), (-1, 3)]


def test_size_of_variable_data(file):
    data = file.create_dataset("text", data=["ab", "cdef"])
    size = hid()
    call("H5Dvlen_get_buf_size", data, data.id.get_type(), data.id.get_space(), ctypes.byref(size))
    assert size.value == 8


FILTERS = [{}, {"compression": 4}, {"compression": 4, "shuffle": True}, {"fletcher32": True}, {"compression": "lzf"}]


@pytest.mark.parametrize("options", ["", "format=2", "shard=1KiB compress=zstd"])
@pytest.mark.parametrize("filters", FILTERS)
def test_raw_chunks_pass_between_stores_and_native_files(store, native, filters, options):
    with open_file(store, "w", options) as ours, h5py.File(native, "w") as theirs:
        for source, target in (ours, theirs), (theirs, ours):
            original = source.create_dataset("from", GRID.shape, "i4", chunks=(4, 3), fillvalue=5, **filters)
            original[:, 3:] = GRID[:, 3:]
            source.flush()
            copy = target.create_dataset_like("to", original)
            chunks = []
            original.id.chunk_iter(chunks.append)
            assert [chunk.chunk_offset for chunk in chunks] == [(0, 3), (0, 6), (4, 3), (4, 6)]
            assert chunks == [original.id.get_chunk_info(n) for n in range(original.id.get_num_chunks())]
            assert original.id.get_chunk_info_by_coord((0, 0)).byte_offset is None
            assert original.id.get_space_status() == h5py.h5d.SPACE_STATUS_PART_ALLOCATED
            for chunk in chunks:
                mask, raw = original.id.read_direct_chunk(chunk.chunk_offset)
                assert (mask, len(raw)) == (chunk.filter_mask, chunk.size)
                copy.id.write_direct_chunk(chunk.chunk_offset, raw, mask)
            np.testing.assert_array_equal(copy, original)


def test_a_deflated_chunk_is_stored_as_gzip_and_comes_back_the_same(store):
    raw = zlib.compress(GRID.tobytes(), 6)
    with h5py.File(store, "w") as file:
        data = file.create_dataset("a", GRID.shape, "i4", chunks=GRID.shape, compression=6)
        assert data.id.get_storage_size() == 0
        with pytest.raises(OSError, match="deflate"):
            data.id.write_direct_chunk((0, 0), raw[:-5])
        data.id.write_direct_chunk((0, 0), raw)
        assert data.id.read_direct_chunk((0, 0)) == (0, raw)
        assert 0 < data.id.get_storage_size() < GRID.nbytes
    np.testing.assert_array_equal(zarr.open_group(store, mode="r")["a"][:], GRID)


@pytest.mark.parametrize("name", ["Blosc", "Blosc2", "BZip2", "LZ4", "Zstd", "Bitshuffle"])
def test_hdf5plugin_filters(store, native, name):
    settings = dict(getattr(pytest.importorskip("hdf5plugin"), name)())
    values = np.arange(4096, dtype="i4").reshape(64, 64)
    for path in store, native:
        with h5py.File(path, "w") as file:
            file.create_dataset("a", data=values, chunks=(32, 64), **settings)
    np.testing.assert_array_equal(zarr.open_group(store, mode="r")["a"][:], values)
    with h5py.File(store) as ours, h5py.File(native, "r+") as theirs:
        reported = [file["a"].id.get_create_plist().get_filter(0)[:3] for file in (ours, theirs)]
        assert reported[0] == reported[1]
        mask, raw = ours["a"].id.read_direct_chunk((32, 0))
        theirs["a"].id.write_direct_chunk((0, 0), raw, mask)
        np.testing.assert_array_equal(theirs["a"][:32], values[32:])


def test_an_optional_filter_that_is_not_installed_is_skipped(file):
    file.create_dataset("a", data=GRID, compression=40000, allow_unknown_filter=True)
    assert file["a"].id.get_create_plist().get_filter(0)[0] == 40000
    np.testing.assert_array_equal(file["a"], GRID)


def test_external_raw_files(store, tmp_path):
    raw = tmp_path / "values.bin"
    with h5py.File(store, "w") as file:
        file.create_dataset("a", data=GRID, external=[(str(raw), 4, GRID.nbytes)]).attrs["x"] = 1
        file.move("a", "b")
    assert raw.read_bytes()[4:] == GRID.tobytes()
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file["b"], GRID)
        assert (file["b"].external, file["b"].attrs["x"]) == ([(str(raw), 4, GRID.nbytes)], 1)
    assert "b" not in zarr.open_group(store, mode="r"), "a Zarr reader would see only fill values"
