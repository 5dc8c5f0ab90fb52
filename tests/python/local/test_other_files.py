"""Truncating and deleting remove Zarr's keys, and no other file."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from servers import ask, ask_minio
from support import call, open_file

STRAYS = ["README", "1", "notes/thesis.tex", "notes/c/0", "runs/1", "g/1", "g/c/0", "g/a/README", "g/a/7", "g/a/c/9"]


def fill(name, version=3):
    with open_file(name, "w", f"format={version}") as file:
        file.create_dataset("g/a", data=np.ones((2, 2)), chunks=(1, 1))
        file["h/b"] = "text"
        file["soft"] = h5py.SoftLink("/g")


def add(store, names, text="mine"):
    for name in names:
        Path(store, name).parent.mkdir(parents=True, exist_ok=True)
        Path(store, name).write_text(text)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}


def delete_store(name):
    call("H5Fdelete", os.fsencode(name), 0)


@pytest.mark.parametrize("version", [2, 3])
def test_truncating_and_deleting_a_store_spare_other_files(store, version):
    fill(store, version)
    add(store, STRAYS)
    add(store, ["tool/zarr.json"], '{"my": "settings"}')
    add(store, ["g/a/_h5zarr_trim", "g/.h5zarr-tmp-1", "lost/c/0/0", "lost2/0.0", "lost2/.zattrs"])
    h5py.File(store, "w").close()
    assert files_in(store) == {*STRAYS, "tool/zarr.json", "zarr.json"}
    delete_store(store)
    assert files_in(store) == {*STRAYS, "tool/zarr.json"}


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_with_no_other_file_is_deleted_whole(store, version):
    fill(store, version)
    delete_store(store)
    assert not list(Path(store).parent.iterdir())


@pytest.mark.parametrize("version", [2, 3])
def test_a_node_is_deleted_around_other_files_or_refused(store, version):
    fill(store, version)
    add(store, ["g/1", "g/a/README"])
    before = files_in(store)
    with h5py.File(store, "r+") as file:
        with pytest.raises((KeyError, OSError), match="'g/(1|a/README)', which is not Zarr's"):
            del file["g"]
        assert files_in(store) == before
        del file["g/a"]
        assert list(file["g"]) == []
        del file["g"]
        assert "g" not in file
    assert files_in(Path(store, "g")) == {"1", "a/README"}


@pytest.mark.parametrize(
    "settings",
    [
        {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"chunk_key_encoding": {"name": "v2", "separator": "."}},
        {"chunk_key_encoding": {"name": "default", "separator": "."}},
    ],
)
@pytest.mark.parametrize("shape", [(), (2, 2)])
def test_a_root_array_is_truncated_in_any_key_encoding(store, settings, shape):
    zarr.create_array(store, shape=shape, chunks=(1,) * len(shape), dtype="i4", **settings)[...] = 1
    add(store, ["2024.10.1"])
    h5py.File(store, "w").close()
    assert files_in(store) == {"2024.10.1", "zarr.json"}


def test_a_link_to_a_node_goes_and_any_other_stays(store, tmp_path):
    fill(store)
    fill(tmp_path / "other.zarr")
    add(tmp_path, ["other.zarr/g/README", "papers/one.tex"])
    outside = files_in(tmp_path / "other.zarr")
    for name, target in {"member": "../other.zarr/g", "papers": "../papers", "g/loop": "..", "broken": "away"}.items():
        Path(store, name).symlink_to(target)
    Path(store, "g/a/c/0").rename(tmp_path / "chunks")
    Path(store, "g/a/c/0").symlink_to(tmp_path / "chunks")
    h5py.File(store, "w").close()
    assert sorted(os.listdir(store)) == ["broken", "papers", "zarr.json"]
    assert (files_in(tmp_path / "other.zarr"), files_in(tmp_path / "chunks")) == (outside, {"0", "1"})


@pytest.mark.parametrize("name", ["zarr.json", ".zgroup", ".zarray"])
@pytest.mark.parametrize("text", ['{"my": "settings"}', "[1]", "my: settings"])
def test_a_folder_with_another_programs_document_is_no_store(store, name, text):
    add(store, [name, "README"], text)
    fill(f"{store}/results.zarr")
    before = files_in(store)
    for mode in "r", "r+", "a", "w":
        with pytest.raises(OSError, match=f"{name}|exists"):
            h5py.File(store, mode)
    with pytest.raises(OSError):
        delete_store(store)
    assert (files_in(store), Path(store, name).read_text()) == (before, text)


@pytest.mark.parametrize("text", ["", "\0" * 40, '{\n  "zarr_format": 3,\n  "node', "garbage"])
def test_a_damaged_store_can_be_replaced(store, text):
    fill(store)
    add(store, ["zarr.json", "g/zarr.json", "g/a/zarr.json"], text)
    h5py.File(store, "w").close()
    assert files_in(store) == {"zarr.json"}


@pytest.mark.parametrize("service", ["s3", "webdav"])
def test_other_files_are_spared_on_a_server(service, request, monkeypatch):
    server = request.getfixturevalue(service)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    url = server.url()
    send, path = (ask_minio, url.removeprefix("s3:/")) if service == "s3" else (ask, url.removeprefix(server.base))
    strays = ["README", "g/1", "g/a/README", "h/1"]
    fill(url)
    for name in strays:
        assert send(server.port, "PUT", f"{path}/{name}", b"mine")[0] < 300
    with h5py.File(url, "r+") as file:
        del file["h"]
        assert list(file) == ["g", "soft"]
    with h5py.File(url, "w") as file:
        assert list(file) == []
    delete_store(url)
    for name in [*strays, "zarr.json", "g/zarr.json", "g/a/c/0/0", "h/b/c"]:
        assert send(server.port, "GET", f"{path}/{name}")[0] == (200 if name in strays else 404)
