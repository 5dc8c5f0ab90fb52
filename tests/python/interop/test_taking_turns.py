"""h5py and zarr-python change one store in turn, and each sees what the other did."""

import shutil

import h5py
import numpy as np
import pytest
import zarr
from samples import assert_same, files_in
from support import open_file

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def ours(request, store):
    with open_file(store, "w", f"format={request.param}") as file:
        data = file.create_dataset("g/a", data=np.arange(6, dtype="i2"), chunks=(4,), maxshape=(8,), compression="gzip")
        data.attrs.update(small=np.int8(3), text=np.bytes_("abc"), kept=np.float32(0.1), gone=1)
        file["flat"] = np.arange(4.0)
        file["enum"] = np.array([0, 7], h5py.enum_dtype({"off": 0, "on": 7}, "u1"))
        file["soft"], file["hard"], file.attrs["to"] = h5py.SoftLink("/g/a"), data, data.ref
    return zarr.open_group(store, mode="r+")


def assert_consolidated_is_true(store):
    def described(use):
        root = zarr.open_group(store, mode="r", use_consolidated=use)
        nodes = {path: node.metadata.to_dict() for path, node in root.members(max_depth=None)}
        return root.attrs.asdict(), {path: node | {"consolidated_metadata": None} for path, node in nodes.items()}

    assert described(True) == described(False)


def test_changed_attributes_win_over_the_note(store, ours):
    array = ours["g/a"]
    array.attrs.update(small=1000, text="much longer", new=[1.5])
    del array.attrs["gone"]
    with h5py.File(store) as file:
        found = dict(file["g/a"].attrs)
    assert found == {"small": 1000, "text": "much longer", "kept": np.float32(0.1), "new": [1.5]}
    assert found["kept"].dtype == "f4"


@pytest.mark.parametrize("value", [2.5, -1, "three", [1, 2], True, None, 2**40])
def test_an_attribute_is_never_forced_into_its_old_type(store, value):
    with h5py.File(store, "w") as file:
        file.attrs["n"] = np.uint8(3)
    zarr.open_group(store, mode="r+").attrs["n"] = value
    with h5py.File(store) as file:
        np.testing.assert_array_equal(file.attrs["n"], "null" if value is None else value)


def test_a_real_is_not_rounded_to_its_old_type(store, ours):
    ours["g/a"].attrs["kept"] = 0.123456789012345
    with h5py.File(store) as file:
        assert float(file["g/a"].attrs["kept"]) == 0.123456789012345


def test_growth_past_our_limits(store, ours):
    ours["g/a"].append(np.arange(6, 20, dtype="i2"))
    ours["flat"].append(np.arange(4.0, 9))
    with h5py.File(store) as file:
        assert_same(file["hard"][...], np.arange(20, dtype="i2"))
        assert_same(file["flat"][...], np.arange(9.0))


def test_an_array_replaced_with_its_old_attributes(store, ours):
    values = np.linspace(0, 1, 6).reshape(2, 3)
    ours.create_array("enum", data=values, attributes=ours["enum"].attrs.asdict(), overwrite=True)
    with h5py.File(store) as file:
        assert_same(file["enum"][...], values)


def test_added_copied_and_deleted_members(store, ours):
    ours.create_array("g/new", data=np.arange(3))
    shutil.copytree(f"{store}/g/a", f"{store}/g/copy")
    del ours["flat"]
    with h5py.File(store, "r+") as file:
        assert list(file) == ["enum", "g", "hard", "soft"] and list(file["g"]) == ["a", "copy", "new"]
        file["g/copy"][0] = 9
        assert file["hard"] == file["g/a"] != file["g/copy"] and file["hard"][0] == 0


def test_links_to_a_deleted_array_lead_nowhere(store, ours):
    del ours["g/a"]
    with h5py.File(store, "r+") as file:
        assert list(file) == ["enum", "flat", "g", "soft"]
        with pytest.raises((KeyError, ValueError)):
            file[file.attrs["to"]]
        file["g/a"] = [5]
        file["hard"] = [6]
    with h5py.File(store) as file:
        assert (file["soft"][0], file["hard"][0]) == (5, 6)


def test_links_outlive_a_groups_attributes(store, ours):
    for group in [ours, ours["g"]]:
        group.attrs.put({})
    with h5py.File(store) as file:
        assert file["hard"] == file["soft"] == file["g/a"] and not file.attrs


CHANGES = {
    "create": lambda file: file.create_dataset("g/h/b", data=[1, 2]),
    "grow": lambda file: file["g/a"].resize((8,)),
    "shrink": lambda file: file["g/a"].resize((2,)),
    "attributes": lambda file: [file[path].attrs.create("n", 1) for path in ["/", "g", "g/a"]],
    "delete": lambda file: file.__delitem__("g"),
    "move": lambda file: file.move("g", "x/y"),
    "copy": lambda file: file.copy("g", "twin"),
    "replace": lambda file: (file.__delitem__("flat"), file.create_group("flat")),
    "label": lambda file: setattr(file["flat"].dims[0], "label", "x"),
    "unlink": lambda file: [file.__delitem__(name) for name in ["soft", "hard"]],
}


@pytest.mark.parametrize("change", CHANGES)
def test_consolidated_metadata_is_true_after_a_flush(store, ours, change):
    zarr.consolidate_metadata(store)
    with h5py.File(store, "r+") as file:
        CHANGES[change](file)
        file.flush()
        assert_consolidated_is_true(store)
    assert_consolidated_is_true(store)


def test_consolidated_metadata_is_made_only_on_request(store, ours):
    assert not any(b"consolidated" in value for value in files_in(store).values())
    with open_file(store, "r+", "consolidate=on") as file:
        file["more"] = 1
    assert_consolidated_is_true(store)


def test_stale_consolidated_metadata_hides_nothing_on_disk(store, ours):
    zarr.consolidate_metadata(store)
    ours.create_array("late", data=np.arange(2))
    ours["flat"].resize((2,))
    with h5py.File(store) as file:
        assert "late" in list(file) and file["flat"].shape == (2,)
