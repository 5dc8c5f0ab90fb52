"""Stores whose metadata leaves something out, or is stale, give no wrong value and no false "absent"."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from children import in_child
from samples import FAILURE
from support import open_file

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

VALUES = np.arange(1, 17, dtype="i4").reshape(4, 4)


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def version(request):
    return request.param


def strip_groups(store, version, groups):
    zarr.create_array(store, name="plate/A/0", data=VALUES, zarr_format=version)
    for group in groups:
        for name in ["zarr.json", ".zgroup", ".zattrs"]:
            Path(store, group, name).unlink(missing_ok=True)


@pytest.mark.parametrize("groups", [["plate"], ["plate", "plate/A"], ["", "plate", "plate/A"]])
def test_folders_with_no_document_are_groups(store, version, groups):
    strip_groups(store, version, groups)
    Path(store, "notes/old").mkdir(parents=True)
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file["plate/A/0"], VALUES)
        assert "notes" not in file and (list(file), list(file["plate"])) == (["plate"], ["A"])


def test_such_a_group_gets_a_document_when_it_changes(store, version):
    strip_groups(store, version, ["plate", "plate/A"])
    with h5py.File(store, "r+") as file:
        with pytest.raises(FAILURE, match="exists"):
            file.create_group("plate")
        file["plate"].attrs["n"], file["plate/A/1"] = 1, [5]
        file.move("plate", "moved")
    group = zarr.open_group(store, mode="r")["moved"]
    assert group.attrs["n"] == 1 and sorted(group["A"].array_keys()) == ["0", "1"]


def test_a_path_leads_through_such_groups_on_a_static_host(store, url, version):
    strip_groups(store, version, ["plate", "plate/A"])
    np.testing.assert_array_equal(in_child(lambda: h5py.File(url)["plate/A/0"][...]), VALUES)


def undeclare(store, separator):
    keys = {"name": "v2", "separator": separator}
    array = zarr.create_array(
        store, name="a", shape=(6, 4), dtype="i4", chunks=(2, 2), zarr_format=2, chunk_key_encoding=keys
    )
    array[2:] = VALUES
    document = Path(store, "a/.zarray")
    fields = json.loads(document.read_text())
    del fields["dimension_separator"]
    document.write_text(json.dumps(fields))


@pytest.mark.parametrize("separator", "./")
def test_keys_are_found_whichever_separator_is_left_undeclared(store, url, separator):
    undeclare(store, separator)

    def read(name):
        data = h5py.File(name)["a"]
        return [data[row].tolist() for row in range(6)]

    assert in_child(read, store) == in_child(read, url) == [[0] * 4] * 2 + VALUES.tolist()


@pytest.mark.parametrize("separator", "./")
def test_new_keys_have_the_separator_of_the_old(store, separator):
    undeclare(store, separator)
    with h5py.File(store, "r+") as file:
        file["a"][:2, :2] = 9
        assert file["a"].id.get_num_chunks() == 5
    assert os.path.exists(f"{store}/a/0{separator}0")


STALE = {
    "replaced": lambda array: zarr.create_array(
        array.store, name="a", data=VALUES.astype("f4"), zarr_format=array.metadata.zarr_format, overwrite=True
    ),
    "shrunk": lambda array: array.resize((2, 4)),
    "grown": lambda array: array.append(VALUES),
    "deleted": lambda array: zarr.open_group(array.store, use_consolidated=False).__delitem__("a"),
}


@pytest.mark.parametrize("change", STALE)
def test_an_array_that_changed_since_it_was_consolidated_is_an_error(store, url, version, change):
    array = zarr.create_array(store, name="a", data=VALUES, zarr_format=version)
    zarr.consolidate_metadata(store)
    STALE[change](array)

    @in_child
    def client():
        data = h5py.File(url)["a"]
        for _ in range(2):
            with pytest.raises(FAILURE, match=f"consolidated metadata is stale.*{change}"):
                data[...]


def test_the_check_is_one_request_beside_the_first_chunks(store, host, url):
    zarr.create_array(store, name="a", data=VALUES, chunks=(2, 4))
    zarr.consolidate_metadata(store)

    @in_child
    def client():
        data = h5py.File(url)["a"]
        assert (data[0, 0], data[3, 0]) == (1, 13)

    assert [request.path for request in host.requests].count("/test.zarr/a/zarr.json") == 1


@pytest.mark.parametrize("options", ["", "consolidate=on"])
def test_a_member_that_a_stale_list_lacks_still_opens(store, url, version, options):
    with open_file(store, "w", f"format={version} {options}") as file:
        file["g/old"] = [1]
    zarr.create_array(store, name="g/new/deep", data=VALUES, zarr_format=version)

    @in_child
    def client():
        file = h5py.File(url)
        assert list(file["g"]) == ["old"] and "g/new" in file and "g/absent" not in file
        np.testing.assert_array_equal(file["g/new/deep"], VALUES)


def test_a_reader_keeps_its_shape_beside_a_writer_that_appends(store, url, version):
    with open_file(store, "w", f"format={version} consolidate=on") as file:
        file.create_dataset("a", data=[1, 2], maxshape=(None,))

    @in_child
    def client():
        data = h5py.File(url)["a"]
        with h5py.File(store, "r+") as file:
            file["a"].resize((3,))
        assert list(data) == [1, 2]


INNER_CHANGES = {
    "create": ("outer/run", "r+", lambda file: file.create_dataset("b", data=[1])),
    "delete": ("outer/run", "r+", lambda file: file.__delitem__("a")),
    "attribute": ("outer/run", "r+", lambda file: file.attrs.create("n", 1)),
    "grow": ("outer/run/a", "r+", lambda file: file["data"].resize((8, 4))),
    "shrink": ("outer/run/a", "r+", lambda file: file["data"].resize((1, 4))),
    "truncate": ("outer/run", "w", lambda file: file.create_group("g")),
    "new store": ("outer/new.zarr", "w", lambda file: file.create_group("g")),
}


@pytest.mark.parametrize("change", INNER_CHANGES)
def test_the_consolidated_metadata_of_an_enclosing_store_stays_true(store, version, change):
    zarr.create_array(store, name="outer/run/a", data=VALUES, zarr_format=version)
    zarr.consolidate_metadata(store)
    path, mode, make = INNER_CHANGES[change]
    with open_file(f"{store}/{path}", mode, f"format={version}") as file:
        make(file)

    def described(use):
        members = zarr.open_group(store, mode="r", use_consolidated=use).members(max_depth=None)
        return {name: (getattr(node, "shape", None), node.attrs.asdict()) for name, node in members}

    assert described(True) == described(False)
