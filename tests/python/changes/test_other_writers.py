"""Each clash that native HDF5's lock would have prevented: nothing accepted is lost, and nothing read is wrong."""

import os
import resource
import shutil
import signal

import h5py
import numpy as np
import pytest
import zarr
from children import finish, in_child, start
from samples import FAILURE, files_in
from support import open_file, run_python

LAYOUTS = ["", "format=2", "shard=64 compress=zstd"]


def elsewhere(name, source):
    """Runs a statement on the store, as `file`, in a process that is no fork of this one."""
    return run_python(f"import h5py, os, sys\nwith h5py.File(sys.argv[1], 'r+') as file:\n    {source}", name)


def stored(name, path="a"):
    return in_child(lambda: h5py.File(name)[path][...].tolist())


def make(name, options="", values=(1, 2, 3, 4), chunks=(2,)):
    with open_file(name, "w", options) as file:
        file.create_dataset("a", data=np.array(values, "i4"), chunks=chunks, maxshape=(None,))


CLASHES = {
    "deleted": "del file['a']",
    "moved": "file.move('a', 'b')",
    "shrunk": "file['a'].resize((1,))",
    "replaced": "del file['a']; file.create_dataset('a', (4,), 'i4', chunks=(2,), maxshape=(None,))",
}


@pytest.mark.parametrize("clash", CLASHES)
def test_a_reader_gets_no_fill_for_an_array_that_has_gone(shared, clash):
    make(shared)
    with h5py.File(shared) as file:
        data = file["a"]
        elsewhere(shared, CLASHES[clash])
        for _ in range(2):
            with pytest.raises(FAILURE, match=f"'a' was .*{clash}"):
                data[2:]


def test_a_local_reader_never_takes_another_arrays_chunks(store):
    zarr.create_array(store, name="a", data=np.arange(4, dtype="i4"), compressors=None)
    with h5py.File(store) as file:
        data = file["a"]
        zarr.create_array(store, name="a", data=np.arange(4, dtype="f4"), compressors=None, overwrite=True)
        with pytest.raises(FAILURE, match="replaced"):
            data[...]


def test_another_tools_attributes_replace_no_array(store):
    make(store, "shard=64 compress=blosc")
    with h5py.File(store, "r+") as file:
        data = file["a"]
        zarr.open_array(f"{store}/a", mode="r+").attrs["theirs"] = 1
        data[0] = data[1]
    assert stored(store) == [2, 2, 3, 4]


@pytest.mark.parametrize("clash", CLASHES)
def test_a_writer_is_told_and_spoils_no_other_array(shared, clash):
    make(shared)

    @in_child
    def writer():
        file = h5py.File(shared, "r+")
        data = file["a"]
        elsewhere(shared, CLASHES[clash])
        with pytest.raises(FAILURE, match=clash):
            data[2:] = 9
            file.flush()
        for _ in range(3):
            with pytest.raises(FAILURE):
                file.close()

    left = in_child(lambda: {name: data[...].tolist() for name, data in h5py.File(shared).items()})
    assert (
        left == {"deleted": {}, "moved": {"b": [1, 2, 3, 4]}, "shrunk": {"a": [1]}, "replaced": {"a": [0] * 4}}[clash]
    )


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize(("chunks", "theirs", "ours"), [((8,), 5, 6), ((1,), 5, 6), ((8,), 5, 5), ((8,), 0, 6)])
def test_the_later_of_two_appenders_fails(shared, options, chunks, theirs, ours):
    make(shared, options, chunks=chunks)

    @in_child
    def appender():
        file = h5py.File(shared, "r+")
        data = file["a"]
        data.resize((5,))
        elsewhere(shared, f"file['a'].resize((5,)); file['a'][4] = {theirs}")
        with pytest.raises(FAILURE, match="another writer has filled"):
            data[4] = ours
            file.flush()
        with pytest.raises(FAILURE, match="another writer has filled"):
            file.close()

    assert stored(shared) == [1, 2, 3, 4, theirs]


@pytest.mark.parametrize("options", [*LAYOUTS, "cache=0"])
def test_a_writer_may_rewrite_the_rows_that_it_added(store, options):
    make(store, options, chunks=(3,))
    with open_file(store, "r+", options) as file:
        file["a"].resize((11,))
        for value in [7, 8]:
            file["a"][4::2], file["a"][5:] = value, value
            file.flush()
    assert stored(store) == [1, 2, 3, 4] + [8] * 7


def test_growth_spares_what_a_live_writer_has_stored_past_the_shape(shared):
    make(shared)
    with open_file(shared, "r+", "cache=0") as file:
        file["a"].resize((8,))
        file["a"][4:6] = 5
        assert file["a"].id.get_num_chunks() == 3
        elsewhere(shared, "file['a'].resize((8,)); file['a'][6:] = 6")
    assert stored(shared) == [1, 2, 3, 4, 5, 5, 6, 6]


@pytest.mark.parametrize("options", LAYOUTS)
def test_growth_clears_what_a_writer_left_that_was_killed_since_the_open(store, options):
    make(store, options, values=[1, 2, 3])
    with h5py.File(store, "r+") as file:
        file["a"].resize((4,))
        file.flush()

        def killed():
            data = h5py.File(store, "r+")["a"]
            data.resize((40,))
            data[4:] = 7
            data.id.get_num_chunks()  # stores the chunks, and not the shape
            os.kill(os.getpid(), signal.SIGKILL)

        start(killed).join()
        for length in [5, 9, 50]:
            file["a"].resize((length,))
            assert not file["a"][3:].any()
    assert not any("h5zarr" in str(name) for name in files_in(store))


@pytest.mark.parametrize("version", [2, 3])
def test_growth_clears_another_tools_shrink_in_each_dimension(store, version):
    values = np.arange(1, 49).reshape(6, 8)
    zarr.create_array(store, name="a", data=values, chunks=(4, 3), fill_value=-1, zarr_format=version).resize((3, 2))
    with h5py.File(store, "r+") as file:
        file["a"].resize((5, 2))
        file["a"].resize((6, 8))
    expected = np.full((6, 8), -1)
    expected[:3, :2] = values[:3, :2]
    np.testing.assert_array_equal(zarr.open_array(f"{store}/a")[...], expected)


MAKERS = {
    "dataset": "file['n'] = [7]",
    "soft link": "file['n'] = h5py.SoftLink('/a')",
    "hard link": "file['n'] = file['a']",
    "type": "file['n'] = file['a'].dtype",
    "move": "file.move('m', 'n')",
}


@pytest.mark.parametrize("first", MAKERS)
def test_a_name_goes_to_the_first_writer_whatever_the_second_makes(store, first):
    with h5py.File(store, "w") as file:
        file.update(a=[1], m=[2], other=[3])
    with h5py.File(store, "r+") as file:
        assert len(file) == 3
        elsewhere(store, MAKERS[first])
        before = files_in(store)
        for second in MAKERS.values():
            with pytest.raises(FAILURE, match="exists"):
                exec(second.replace("'m'", "'other'"), {"file": file, "h5py": h5py})
        assert {key: value for key, value in files_in(store).items() if key in before} == before


def test_a_hard_link_holds_its_name_before_it_is_flushed(store):
    make(store)
    with h5py.File(store, "r+") as file:
        file["n"] = file["a"]
        with pytest.raises(AssertionError, match="exists"):
            elsewhere(store, "file['n'] = [7]")
    assert stored(store, "n") == [1, 2, 3, 4]


def test_a_delete_spares_an_object_that_another_writer_has_linked(shared):
    make(shared)
    with h5py.File(shared, "r+") as file:
        assert list(file) == ["a"]
        elsewhere(shared, "file['n'] = file['a']")
        del file["a"]
    assert stored(shared, "n") == [1, 2, 3, 4]


def test_a_link_to_an_object_that_another_writer_replaced_is_reported_lost(store):
    make(store)

    @in_child
    def writer():
        file = h5py.File(store, "r+")
        file["n"] = file["a"]
        elsewhere(store, CLASHES["replaced"])
        for attempt in [file.flush, file.close, file.close]:
            with pytest.raises(FAILURE, match="changes were lost"):
                attempt()

    assert in_child(lambda: list(h5py.File(store))) == ["a"]


def test_nothing_is_created_in_a_group_that_another_writer_deleted(shared):
    with h5py.File(shared, "w") as file:
        group = file.create_group("g")
        file.flush()
        elsewhere(shared, "del file['g']")
        with pytest.raises(FAILURE):
            group["a"] = [1]
    assert in_child(lambda: list(h5py.File(shared))) == []


def test_a_store_that_is_renamed_stays_itself_and_frees_its_name(store):
    moved = store.replace("test.zarr", "moved.zarr")
    with h5py.File(store, "w") as first:
        first["a"] = [1]
        os.rename(store, moved)
        with h5py.File(store, "w") as second, h5py.File(moved) as again:
            second["a"], first["b"] = [2], [3]
            assert list(again) == ["a", "b"]
    assert (stored(moved), stored(store)) == ([1], [2])


def test_a_forked_child_sees_its_parents_writes_and_needs_no_flush(shared):
    def child():
        assert list(data) == [1, 1, 0] and data.attrs["parent"] == 1
        data[1] = data.attrs["child"] = 2
        data.resize((4,))

    with h5py.File(shared, "w") as file:
        data = file.create_dataset("a", (3,), "i4", maxshape=(None,))
        data[:2] = data.attrs["parent"] = 1
        finish(start(child))
    assert stored(shared) == [1, 2, 0, 0]
    assert in_child(lambda: dict(h5py.File(shared)["a"].attrs)) == {"child": 2, "parent": 1}


@pytest.mark.parametrize("is_written_since", [False, True])
def test_a_failed_close_is_tried_again_unless_another_process_has_written_since(store, is_written_since):
    make(store, values=[0] * 10_000, chunks=(10_000,))

    @in_child
    def writer():
        file = h5py.File(store, "r+")
        file["a"][0] = 1
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        for _ in range(3):
            with pytest.raises(FAILURE, match="File too large"):
                file.close()
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        if not is_written_since:
            return file.close()
        elsewhere(store, "file['a'][0] = 2")
        for _ in range(2):
            with pytest.raises(FAILURE, match="changes were lost"):
                file.close()

    assert stored(store)[0] == 1 + is_written_since


def test_a_store_that_is_removed_gives_no_fill(store):
    make(store)
    with h5py.File(store) as file:
        data = file["a"]
        shutil.rmtree(store)
        with pytest.raises(FAILURE):
            data[...]


@pytest.mark.parametrize("use", ["read", "write"])
def test_rows_that_were_cut_and_grown_again_never_become_zeros(shared, use):
    """A complete v2 array hides its fill value, and the other writer's resize puts it back."""
    with open_file(shared, "w", "format=2") as file:
        file.create_dataset("a", data=np.arange(1, 5), chunks=(2,), maxshape=(None,), fillvalue=-2)

    def hold_and_use():
        file = h5py.File(shared, "r+")
        data = file["a"]
        assert data[0] == 1
        elsewhere(shared, "file['a'].resize((2,)); file['a'].resize((5,))")
        with pytest.raises(FAILURE, match="resized or replaced"):
            if use == "write":
                data[2] = 7
                file.flush()
            data[...]

    in_child(hold_and_use)
    assert stored(shared) == [1, 2, -2, -2, -2]


def test_a_reader_of_a_complete_v2_array_is_not_troubled_by_growth(shared):
    with open_file(shared, "w", "format=2") as file:
        file.create_dataset("a", data=np.arange(1, 5), chunks=(2,), maxshape=(None,), fillvalue=-2)
    with h5py.File(shared) as file:
        data = file["a"]
        assert data[0] == 1
        elsewhere(shared, "file['a'].resize((7,))")
        assert data.id.get_num_chunks() == 2 and list(data) == [1, 2, 3, 4]
        data.refresh()
        assert data[...].tolist() == [1, 2, 3, 4, -2, -2, -2]
