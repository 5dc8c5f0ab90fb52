"""A store that changes while it is open: a second open, SWMR, threads and fork."""

import fcntl
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from children import finish, in_child, start
from support import open_file, run_python


def test_a_second_open_shows_other_writers_members(store):
    with h5py.File(store, "w") as file:
        file.update(gone=[1], replaced=[2], changed=[3])

    def change():
        with h5py.File(store, "r+") as file:
            del file["gone"], file["replaced"]
            file["replaced"], file["new"], file["changed"][0], file.attrs["n"] = [2.5, 1], [4], 9, 1

    with h5py.File(store) as first:
        assert [first[name][0] for name in first] == [3, 1, 2] and not first.attrs
        finish(start(change))
        with h5py.File(store) as second:
            assert {name: second[name][0] for name in second} == {"changed": 9, "new": 4, "replaced": 2.5}
            assert second.attrs["n"] == 1


@pytest.mark.parametrize("options", ["", "shard=1KiB"])
def test_a_swmr_reader_never_sees_a_row_before_its_values(store, options):
    rows = 150
    with open_file(store, "w", options) as file:
        file.create_dataset("a", (0, 4), "i4", maxshape=(None, 4), chunks=(7, 4), compression="gzip")

    def append():
        with h5py.File(store, "r+", libver="latest") as file:
            data = file["a"]
            file.swmr_mode = True
            assert file.swmr_mode
            for row in range(rows):
                data.resize(row + 1, axis=0)
                data[row] = row + 1
                data.flush()

    with h5py.File(store, "r", swmr=True) as file:
        data, writer = file["a"], start(append)
        for is_writing in iter(writer.is_alive, None):
            data.refresh()
            np.testing.assert_array_equal(data[:, 3], np.arange(len(data)) + 1)
            if not is_writing:
                break
        finish(writer)
        assert len(data) == rows


def test_threads_share_a_store(store):
    def work(thread):
        with h5py.File(store, "r+") as file:
            for row in range(40):
                file["shared"][row, thread::4] = row + thread
                assert (file["shared"][row, thread::4] == row + thread).all()
            file[f"own{thread}"] = np.full(1000, thread)

    with open_file(store, "w", "cache=16KiB") as file:
        file.create_dataset("shared", (40, 400), "i4", chunks=(8, 100), compression="gzip")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file["shared"], np.add.outer(np.arange(40), np.arange(400) % 4))
        assert [file[f"own{thread}"][-1] for thread in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("is_remote", [False, True])
def test_children_read_through_an_inherited_handle(store, tmp_path, serve, is_remote):
    values = np.arange(400_000).reshape(400, 1000)
    with h5py.File(store, "w") as file:
        file.create_dataset("a", data=values, chunks=(10, 1000), compression="gzip")
    name = f"{serve(tmp_path).url}/test.zarr" if is_remote else store

    @in_child
    def parent():
        data = h5py.File(name)["a"]
        for row in range(0, 40, 5):  # so that a read ahead is under way
            data[row : row + 5]
        children = [start(lambda: np.testing.assert_array_equal(data[...], values)) for _ in range(3)]
        np.testing.assert_array_equal(data[...], values)
        finish(*children)


def test_a_child_that_exits_does_not_store_its_parents_old_changes(store):
    source = """
        import os, sys, h5py
        file = h5py.File(sys.argv[1], "w")
        data = file.create_dataset("a", (4,), "i4", maxshape=(None,), chunks=(100,))
        data.resize((9,))
        data[0] = data.attrs["n"] = 1
        reader, writer = os.pipe()
        if os.fork() == 0:
            os.read(reader, 1)
            sys.exit()
        data.resize((5,))
        data[0] = data.attrs["n"] = 2
        file.close()
        os.write(writer, b".")
        assert os.wait()[1] == 0
    """
    run_python(source, store)
    with h5py.File(store) as file:
        assert list(file["a"]) == [2, 0, 0, 0, 0] and file["a"].attrs["n"] == 2


def test_a_child_writes_through_an_inherited_handle(store):
    def write():
        data[1] = data.attrs["child"] = 2
        file.flush()

    with h5py.File(store, "w") as file:
        data = file.create_dataset("a", (3,), "i4")
        data[0] = data.attrs["parent"] = 1
        finish(start(write))
        data[2] = 3
    with h5py.File(store) as file:
        assert list(file["a"]) == [1, 2, 3] and dict(file["a"].attrs) == {"child": 2, "parent": 1}


def test_a_reader_waits_for_no_writers_lock(store):
    with h5py.File(store, "w") as file:
        file["a"] = [1, 2]

    def read():
        with h5py.File(store) as file:
            assert list(file["a"]) == [1, 2]

    with open(f"{store}/a/c/0", "r+b") as chunk, open(f"{store}/a/zarr.json", "r+b") as document:
        for key in [chunk, document]:
            fcntl.lockf(key, fcntl.LOCK_EX)
        finish(start(read))
