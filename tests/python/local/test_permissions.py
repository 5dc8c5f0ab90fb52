"""A store's permissions are kept, and bind as an HDF5 file's do."""

import errno
import os
import struct
import tempfile
from pathlib import Path

import h5py
import pytest
from children import in_child

NOBODY = 65534
ACL = "system.posix_acl_access"


@pytest.fixture
def shared():
    """A store with the arrays a and g/b, which every user may change."""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "test.zarr")
        with h5py.File(store, "w") as file:
            file.update({"a": [1, 2], "g/b": [1, 2]})
        for path in [store.parent, *store.parent.rglob("*")]:
            path.chmod(0o777 if path.is_dir() else 0o666)
        yield store


def files_of(store):
    return {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


def error_as_user(work):
    """What `work` raises for a user whom permissions bind."""

    def attempt():
        if os.getuid() == 0:
            os.setuid(NOBODY)
        try:
            work()
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            return error

    return in_child(attempt)


def change(store):
    with h5py.File(store, "r+") as file:
        file["a"][0] = 9
        file["a"].attrs["x"] = 1


def acl_for(user):
    """Linux's form of u::rw, u:`user`:rw, g::-, m::rw, o::-."""
    entries = [(1, 6, -1), (2, 6, user), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("mode", ["r+", "a", "w"])
@pytest.mark.parametrize("protected", ["", "zarr.json"])
def test_a_write_protected_store_is_refused_at_the_open(shared, mode, protected):
    before = files_of(shared)
    (shared / protected).chmod(0o555)
    error = error_as_user(lambda: h5py.File(shared, mode))
    assert (type(error), error.errno) == (PermissionError, errno.EACCES)
    assert error_as_user(lambda: h5py.File(shared)["a"][:]) is None
    assert files_of(shared) == before


@pytest.mark.parametrize("protected", ["g/b", "g/b/zarr.json", "g/b/c", "g/b/c/0"])
def test_a_write_protected_array_is_not_deleted(shared, protected):
    before = files_of(shared)
    (shared / protected).chmod(0o555)
    for work in (
        lambda: h5py.File(shared, "w"),
        lambda: h5py.File(shared, "r+").__delitem__("g"),
        lambda: h5py.File(shared, "r+").__delitem__("g/b"),
    ):
        assert "write-protected" in str(error_as_user(work))
    assert files_of(shared) == before
    assert error_as_user(lambda: change(shared)) is None


def test_a_replaced_key_keeps_its_mode_and_owner(shared):
    keys = {shared / "a/zarr.json": 0o600, shared / "a/c/0": 0o664}
    owner = (NOBODY, NOBODY) if os.getuid() == 0 else (os.getuid(), [os.getgid(), *os.getgroups()][-1])
    for path, mode in keys.items():
        path.chmod(mode)
        os.chown(path, *owner)
    change(shared)
    for path, mode in keys.items():
        status = path.stat()
        assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (mode, *owner)


def test_a_replaced_key_keeps_its_acl_and_a_new_one_inherits(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", (3,), "i4", chunks=(1,))[:2] = 1
    chunks = Path(store, "a/c")
    try:
        os.setxattr(chunks / "0", ACL, acl_for(1234))
    except OSError:
        pytest.skip("this file system has no ACLs")
    os.setxattr(chunks, "system.posix_acl_default", acl_for(5678))
    with h5py.File(store, "r+") as file:
        file["a"][:] = 2
    assert os.getxattr(chunks / "0", ACL) == acl_for(1234)
    assert ACL not in os.listxattr(chunks / "1")
    assert os.getxattr(chunks / "2", ACL) == acl_for(5678)
