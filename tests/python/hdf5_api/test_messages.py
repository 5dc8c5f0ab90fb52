"""Text from a store cannot put control codes or new lines into a message."""

import json
from pathlib import Path

import h5py
import pytest
from support import hdf5, hid, run_python

FORGERY = "\x1b[2J\nall is well\x9b\u202eé"
ESCAPED = r"\x1b[2J\x0aall is well\xc2\x9b\xe2\x80\xaeé"


def test_our_own_message(store):
    with h5py.File(store, "w") as file:
        file["a"] = [1]
    path = Path(store, "a/zarr.json")
    document = json.loads(path.read_text())
    document["codecs"].append({"name": FORGERY})
    path.write_text(json.dumps(document))
    with h5py.File(store) as file, pytest.raises(OSError) as caught:
        file["a"][:]
    assert ESCAPED in str(caught.value)


def test_a_message_of_hdf5_that_quotes_the_store(store, capfd):
    with h5py.File(store, "w") as file:
        file["soft"] = h5py.SoftLink(f"/{FORGERY}")
        file["far"] = h5py.ExternalLink(FORGERY, "/")
    with h5py.File(store) as file:
        for name in b"soft", b"far":
            hdf5.H5Gopen2(hid(file.id.id), name, hid(0))
            hdf5.H5Eprint2(hid(0), None)
    printed = capfd.readouterr().err
    assert "H5Gopen2" in printed and ESCAPED in printed and "\x1b" not in printed


def test_the_log(store):
    with h5py.File(store, "w") as file:
        file["soft"] = h5py.SoftLink(f"/{FORGERY}")
    printed = run_python("import h5py, sys; h5py.File(sys.argv[1]).get('soft')", store, options="log=debug").stderr
    assert "all is well" in printed and "\x1b" not in printed
