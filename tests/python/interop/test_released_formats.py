"""A store that any release wrote must open whole in every later one.

Each file in released_formats/ is a store as it was written then, by `fill` below: its keys with their values, those of
chunks in base64. They are never written again.
"""

import base64
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from snapshot import assert_same


def fill(path):
    with h5py.File(path, "w", track_order=True) as file:
        data = file.create_dataset("g/data", data=np.arange(6.0).reshape(2, 3), maxshape=(None, 3), compression=2)
        file["g/x"] = np.arange(3, dtype=">i2")
        file["g/x"].make_scale("across")
        data.dims[1].attach_scale(file["g/x"])
        data.attrs.update({"_FillValue": np.nan, "text": "NaN", "fixed": np.bytes_("ab"), "null": h5py.Empty("u1")})
        file["type"] = np.dtype([("n", ">u2"), ("v", "f4", (2,)), ("s", "S2")], align=True)
        file.create_dataset("packed", data=np.ones(2, file["type"].dtype), dtype=file["type"])
        record = [("name", h5py.string_dtype()), ("to", h5py.regionref_dtype)]
        file["record"] = np.array([("é", data.regionref[1, ::2])], record)
        file.create_dataset("sequence", (2,), h5py.vlen_dtype("i2"))[1] = [1, 2]
        file["zarr.json"], file["n" * 300] = data, ["a", "b"]
        file["soft"], file["external"] = h5py.SoftLink("/g"), h5py.ExternalLink("other.h5", "/a")
        file["/"].id.set_comment(b"g", b"a comment")


@pytest.mark.parametrize(
    "saved", sorted(Path(__file__).with_name("released_formats").iterdir()), ids=lambda path: path.stem
)
def test_it_reads_as_a_native_file_does(saved, store, native):
    for key, value in json.loads(saved.read_text(encoding="utf-8")).items():
        Path(store, key).parent.mkdir(parents=True, exist_ok=True)
        Path(store, key).write_bytes(base64.b64decode(value) if isinstance(value, str) else json.dumps(value).encode())
    fill(native)
    assert_same(store, native)
