"""A disk that takes no more, or denies permission, is reported and leaves earlier data whole."""

import os
import resource
import signal
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from children import finish, start
from samples import FAILURE, files_in
from support import open_file, run, run_python

NOBODY = 65534
NOISE = np.random.default_rng(1).integers(0, 256, (4, 50_000), "u1")
CHANGES = {
    "whole chunks": lambda file: file["a"].write_direct(NOISE[::-1].copy()),
    "one element": lambda file: file["a"].__setitem__((0, 0), 7),
    "attribute": lambda file: file["a"].attrs.create("long", NOISE[0]),
    "shrink": lambda file: file["a"].resize((4, 40_000)),
    "create": lambda file: file.create_group("g"),
    "delete": lambda file: file.__delitem__("a"),
    "move": lambda file: file.move("a", "b"),
}


@pytest.fixture(params=["", "format=2", "shard=1MiB"])
def filled(request, store):
    with open_file(store, "w", request.param) as file:
        file.create_dataset("a", data=NOISE, chunks=(1, 50_000), maxshape=(None, None))
    return store


def limit_files_to(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize("change", ["whole chunks", "one element", "attribute"])
def test_a_full_disk(filled, change):
    def write():
        limit_files_to(20_000)
        with pytest.raises(FAILURE, match="test.zarr.*a/.*File too large"), h5py.File(filled, "r+") as file:
            CHANGES[change](file)

    before = files_in(filled)
    finish(start(write))
    assert files_in(filled) == before


def test_a_flush_succeeds_once_there_is_room_again(filled):
    def write():
        with h5py.File(filled, "r+") as file:
            limit_files_to(100)
            file["a"][0, :3] = file.attrs["n"] = 7
            for _ in range(2):
                with pytest.raises(FAILURE, match="File too large"):
                    file.flush()
            limit_files_to(resource.RLIM_INFINITY)

    finish(start(write))
    with h5py.File(filled) as file:
        assert list(file["a"][0, :4]) == [7, 7, 7, NOISE[0, 3]] and file.attrs["n"] == 7


@pytest.mark.parametrize("options", ["", "shard=1MiB", "index=on"])
@pytest.mark.parametrize("kind", ["numbers", "strings"])
def test_chunks_that_were_encoded_and_refused_can_be_read_changed_and_stored(store, options, kind):
    values = NOISE[:, :2000].copy() if kind == "numbers" else NOISE[:, :2000].astype("S").astype(h5py.string_dtype())
    changed = values.copy()
    changed[1, :5] = values[0, :5]

    def write():
        with open_file(store, "w", options) as file:
            data = file.create_dataset(
                "a", (0, 2000), values.dtype, chunks=(1, 2000), maxshape=(4, 2000), compression=1
            )
            data.resize((4, 2000))
            data[0] = values[0]
            file.flush()
            limit_files_to(1000)
            with pytest.raises(FAILURE, match="File too large"):
                data[1:] = values[1:]
                file.flush()
            assert np.array_equal(data, values)
            limit_files_to(resource.RLIM_INFINITY)
            data[1, :5] = values[0, :5]

    finish(start(write))
    with h5py.File(store) as file:
        assert np.array_equal(file["a"], changed)


def test_a_failure_at_exit_is_printed(filled):
    source = """
        import resource, sys, h5py
        file = h5py.File(sys.argv[1], "r+")
        file["a"][0, 0] = 7
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    """
    assert "File too large" in run_python(source, filled, check=False).stderr


def test_h5repack_fails_on_a_full_disk(filled, tmp_path):
    done = run("h5repack", filled, tmp_path / "copy.zarr", check=False, preexec_fn=lambda: limit_files_to(20_000))
    assert done.returncode > 0


@pytest.fixture
def protected():
    """A store that all may read and nobody may change. pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(f"{folder}/test.zarr", "w") as file:
            file.create_dataset("a", data=NOISE, chunks=(1, 50_000), maxshape=(None, None))
        for path in [Path(folder), *Path(folder).rglob("*")]:
            path.chmod(0o555)
        yield f"{folder}/test.zarr"


def without_privileges(work):
    def child():
        if os.getuid() == 0:
            os.setuid(NOBODY)
        work()

    finish(start(child))


@pytest.mark.parametrize("change", CHANGES)
def test_denied_permission(protected, change):
    def write():
        with pytest.raises(FAILURE, match="test.zarr.*Permission denied"), h5py.File(protected, "r+") as file:
            CHANGES[change](file)

    before = files_in(protected)
    without_privileges(write)
    assert files_in(protected) == before


def test_denied_permission_to_create_or_truncate(protected):
    def write():
        for name in [protected, protected.replace("test.zarr", "new.zarr")]:
            with pytest.raises(PermissionError):
                h5py.File(name, "w")
        with h5py.File(protected) as file:
            np.testing.assert_array_equal(file["a"], NOISE)

    without_privileges(write)


@pytest.mark.parametrize("key", ["a/c/1/0", "a/c", "a/zarr.json", "a"])
def test_what_may_not_be_read_is_an_error_not_fill_values(protected, key):
    def read():
        with pytest.raises(FAILURE, match="Permission denied"), h5py.File(protected) as file:
            file["a"][...]

    Path(protected, key).chmod(0)
    without_privileges(read)
