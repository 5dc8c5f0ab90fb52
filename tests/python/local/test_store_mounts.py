"""Local stores on other kinds of mount, and what is synced. tests/engine/store/mount_shim.cpp imitates the mounts."""

from pathlib import Path

import h5py
import pytest
import zarr
from store_tool import PROGRAMS, run_program
from support import run_python

MOUNTS = {"nfs": "no-tmpfile no-noreplace", "bucket": "no-tmpfile no-noreplace no-links", "linkless": "no-links"}


def mounted(quirks):
    return {"LD_PRELOAD": str(PROGRAMS / "libmount_shim.so"), "MOUNT_QUIRKS": quirks}


def hidden_names(store):
    return list(Path(store).parent.rglob(".h5zarr*"))


@pytest.mark.parametrize("mount", MOUNTS)
def test_a_store_is_made_and_changed(store, mount):
    program = """
        import sys, h5py
        with h5py.File(sys.argv[1], "w") as file:
            file.create_dataset("g/a", data=[1, 2, 3], chunks=(2,), maxshape=(None,))
            file["gone"] = [0]
        with h5py.File(sys.argv[1], "r+") as file:
            file["g/a"].resize((5,))
            file["g/a"][2:] = 7
            file.move("g/a", "a")
            del file["gone"]
    """
    run_python(program, store, env=mounted(MOUNTS[mount]))
    group = zarr.open_group(store, mode="r")
    assert (sorted(group), group["a"][:].tolist()) == (["a", "g"], [1, 2, 7, 7, 7])
    assert not hidden_names(store)


@pytest.mark.parametrize("mount", MOUNTS)
def test_racing_writers_and_leases(mount):
    done = run_program("test_store", ["[atomic],a lease*,a killed*"], mounted(MOUNTS[mount]))
    assert done.returncode == 0, done.stdout.decode()


def test_a_stale_file_is_read_again_or_is_an_error(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", data=range(1, 13), chunks=(2,))
    program = """
        import sys, h5py
        data = h5py.File(sys.argv[1])["a"]
        for start in range(0, 12, 2):
            try:
                print(data[start : start + 2].tolist() == [start + 1, start + 2])
            except OSError as error:
                print("Stale file handle" in str(error))
    """
    assert run_python(program, store, env=mounted("stale")).stdout.split() == ["True"] * 6


def test_a_delete_frees_a_full_disk(store):
    with h5py.File(store, "w") as file:
        file["g/a"] = [1]
    program = "import sys, h5py\nwith h5py.File(sys.argv[1], 'r+') as file: del file['g/a']"
    run_python(program, store, env=mounted("full"))
    assert [path.name for path in Path(store, "g").iterdir()] == ["zarr.json"]
    assert not hidden_names(store)


@pytest.mark.parametrize("quirks", ["", MOUNTS["nfs"]])
@pytest.mark.parametrize("options", ["", "sync=off"])
def test_only_keys_from_before_the_open_are_synced_and_each_time(store, quirks, options):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", (3,), "i4", chunks=(1,))[0] = 1
    program = """
        import sys, h5py
        with h5py.File(sys.argv[1], "r+") as file:
            for value in 2, 3, 4:
                for index in 0, 1:
                    file["a"][index] = value
                    file.flush()
    """
    trace = run_python(program, store, options=options, env=mounted(f"trace {quirks}")).stderr.splitlines()
    old = ["unsynced 0"] if options else ["fsync", "synced 0"]
    assert trace == [*old, *old, "unsynced 1", *old, "unsynced 1"]
