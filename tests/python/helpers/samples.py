"""Values to store, and comparisons that notice a changed type or a lost bit."""

import json
from pathlib import Path

import numpy as np

INTEGERS = ["i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", ">i2", ">u4", ">i8"]
NUMBERS = [*INTEGERS, "<f2", "<f4", "<f8", ">f2", ">f4", ">f8", "<c8", "<c16", ">c8", "?"]
RECORD = np.dtype([("id", "<i4"), ("at", [("x", "<f8"), ("y", "<f4")]), ("tag", "S3")])
TEXTS = ["", "plain", "größe", "日本語", "🙂 two\nlines"]

# What h5py makes of a failed call depends on the call.
FAILURE = (OSError, RuntimeError, KeyError, ValueError)


def sample(dtype, shape=(7, 10)):
    """Seeded values, beginning with the extremes of a number's range."""
    dtype, random = np.dtype(dtype), np.random.default_rng(1)
    values = np.zeros(shape, dtype)
    for name in dtype.names or ():
        values[name] = sample(dtype[name].base, shape + dtype[name].shape)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values[...] = random.integers(limits.min, limits.max, shape, dtype.newbyteorder("="))
        values.flat[:2] = limits.min, limits.max
    elif dtype.kind in "fc":
        values[...] = random.normal(size=shape) + (1j * random.normal(size=shape) if dtype.kind == "c" else 0)
        values.flat[:4] = np.nan, -np.inf, -0.0, np.finfo(dtype).max
    elif not dtype.names:
        values[...] = random.integers(0, 2 if dtype.kind == "b" else 1000, shape)
    return values


def assert_same(found, expected):
    """The same type, but for its byte order, and the same bits."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype.newbyteorder("<")) == (expected.shape, expected.dtype.newbyteorder("<"))
    assert found.astype(expected.dtype).tobytes() == expected.tobytes(), f"{found}\nis not\n{expected}"


def read_json(*path):
    return json.loads(Path(*path).read_text())


def edit_json(path, **fields):
    """Replaces fields of a document, as a text editor would."""
    Path(path).write_text(json.dumps(read_json(path) | fields))


def files_in(folder):
    """The bytes of each file below a folder, by relative path."""
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
