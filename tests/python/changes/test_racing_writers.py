"""Processes with no MPI share one store, on disk and on S3, and lose nothing."""

import h5py
import numpy as np
import pytest
from children import finish, race, start
from support import open_file

WRITERS = range(4)


@pytest.mark.parametrize(
    ("options", "chunks"), [("compress=zstd", (8, 12)), ("format=2", (8, 12)), ("shard=1MiB", (2, 3))]
)
def test_different_elements_of_one_key(shared, options, chunks):
    expected = np.arange(1, 97).reshape(8, 12)
    with open_file(shared, "w", options) as file:
        file.create_dataset("a", expected.shape, "i4", chunks=chunks)
        file.create_dataset("text", (4,), h5py.string_dtype())

    def write(writer, line_up):
        with h5py.File(shared, "r+") as file:
            data = file["a"]
            assert not data[...].any()
            line_up()
            file["text"][writer] = "x" * writer
            for row in range(8):
                data[row, writer::4] = expected[row, writer::4]
                file.flush()

    race(write)
    with h5py.File(shared) as file:
        np.testing.assert_array_equal(file["a"], expected)
        assert list(file["text"].asstr()) == ["", "x", "xx", "xxx"]


@pytest.mark.parametrize("options", ["format=2 consolidate=on", "consolidate=on", ""])
def test_different_members_and_attributes_of_one_group(shared, options):
    with open_file(shared, "w", options) as file:
        file["target"] = [1]
        file.update({f"old{writer}": [writer] for writer in WRITERS})

    def write(writer, line_up):
        with h5py.File(shared, "r+") as file:
            line_up()
            group = file.require_group("made/by/all")
            for step in range(3):
                group[f"d{writer}{step}"] = [writer, step]
                for owner in [file, group, file["target"]]:
                    owner.attrs[f"a{writer}{step}"] = np.int8(writer)
                file.flush()
            group[f"soft{writer}"], group[f"hard{writer}"] = h5py.SoftLink("/target"), file["target"]
            group.attrs[f"to{writer}"] = file["target"].ref
            file.move(f"old{writer}", f"new{writer}")

    race(write)
    with h5py.File(shared) as file:
        group = file["made/by/all"]
        assert list(file) == ["made", *(f"new{writer}" for writer in WRITERS), "target"] and len(group) == 20
        for writer in WRITERS:
            assert (
                group[f"soft{writer}"] == group[f"hard{writer}"] == file[group.attrs[f"to{writer}"]] == file["target"]
            )
            for step in range(3):
                assert list(group[f"d{writer}{step}"]) == [writer, step]
                for owner in [file, group, file["target"]]:
                    np.testing.assert_array_equal(owner.attrs[f"a{writer}{step}"], np.int8(writer), strict=True)


def test_growth_to_different_lengths_keeps_the_longest(shared):
    with h5py.File(shared, "w") as file:
        file.create_dataset("a", (0,), "i4", maxshape=(None,), chunks=(10,))

    def write(writer, line_up):
        with h5py.File(shared, "r+") as file:
            data = file["a"]
            line_up()
            data.resize((3 * writer + 3,))
            data[-3:] = writer + 1

    race(write)
    with h5py.File(shared) as file:
        np.testing.assert_array_equal(file["a"], np.repeat([1, 2, 3, 4], 3))


@pytest.mark.parametrize("options", ["format=2", "format=3"])
def test_one_of_several_creators_of_a_dataset_wins(shared, options):
    open_file(shared, "w", options).close()

    def write(writer, line_up):
        with h5py.File(shared, "r+") as file:
            line_up()
            try:
                file["a"] = np.full(writer + 1, writer)
                file.attrs[f"won{writer}"] = writer
            except (OSError, ValueError) as error:
                assert "exists" in str(error)

    race(write)
    with h5py.File(shared) as file:
        (winner,) = file.attrs.values()
        assert list(file["a"]) == [winner] * (winner + 1)


def test_a_group_that_appears_between_the_check_and_the_create(shared):
    """These are the two calls of h5py's require_group, which a path such as "g/a" implies."""
    h5py.File(shared, "w").close()

    def write(writer, line_up):
        with h5py.File(shared, "r+") as file:
            assert "g/h" not in file
            for turn in WRITERS:
                line_up()
                if turn == writer:
                    file.create_group("g/h")[str(writer)] = writer

    race(write)
    with h5py.File(shared) as file:
        assert list(file["g/h"]) == ["0", "1", "2", "3"]


def test_a_link_is_added_after_another_writer_deleted_the_last_one(shared):
    with h5py.File(shared, "w") as file:
        file["first"] = h5py.SoftLink("/")

    def write(writer, line_up):
        with h5py.File(shared, "r+") as file:
            assert list(file) == ["first"]
            line_up()
            if writer == 0:
                del file["first"]
                file.flush()
            line_up()
            if writer == 1:
                file["second"] = h5py.SoftLink("/")

    race(write, 2)
    with h5py.File(shared) as file:
        assert list(file) == ["second"]


@pytest.mark.parametrize("options", ["consolidate=on", "format=2", "shard=1MiB compress=zstd"])
def test_refresh_shows_what_another_process_flushed(shared, options):
    with open_file(shared, "w", options) as file:
        file.create_dataset("a", data=[1, 2, 3], maxshape=(None,), chunks=(8,))

    def append():
        with h5py.File(shared, "r+") as file:
            file["a"].resize((10,))
            file["a"][2:], file["a"].attrs["count"] = 7, 10

    with h5py.File(shared) as file:
        data = file["a"]
        assert [data[2] for _ in range(5)] == [3] * 5 and not data.attrs
        finish(start(append))
        data.refresh()
        assert list(data) == [1, 2] + [7] * 8 and data.attrs["count"] == 10
