"""A token goes to a host that the program named, and not to one that only a file names."""

from pathlib import Path

import h5py
import h5zarr
import numpy as np
import pytest
from h5py import h5s
from support import HELPERS, call, hdf5, hid, run_python

PREAMBLE = """
import contextlib, sys, h5py, numpy as np
from support import call, hdf5, hid
url, reference = sys.argv[1], np.zeros(64, "u1")
def read_reference():
    index = h5py.File("index.h5")
    call("H5Aread", index.attrs.get_id("r"), hid.in_dll(hdf5, "H5T_STD_REF_g").value, reference)
with contextlib.suppress(OSError): """

NAMED = ["h5py.File(url)", "h5py.File(url, 'r+')", "h5py.File(url, 'x')"]
NAMED += [f"call('{function}', url.encode(), 0)" for function in ("H5Fis_accessible", "H5Fdelete")]
FROM_FILES = [f"h5py.File('pointer.nc', '{mode}')" for mode in ("r", "w")]
FROM_FILES += ["h5py.File('links.zarr')['far']", "h5py.File('links.zarr').visit_links(h5py.File('links.zarr').get)"]
FROM_FILES += [f"read_reference(); call('{f}', reference, 0, 0, 0)" for f in ("H5Ropen_object", "H5Rget_obj_name")]


def keep_reference_to(url):
    """An ordinary file with a reference whose file name is a URL."""
    kind, reference, stand_in = hid.in_dll(hdf5, "H5T_STD_REF_g").value, np.zeros(64, "u1"), "x" * len(url)
    with h5py.File("index.h5", "w") as index, h5py.File(stand_in, "w") as other:
        call("H5Rcreate_object", other, b"/", 0, reference)
        attribute = call("H5Acreate2", index, b"r", kind, h5s.create(h5s.SCALAR), 0, 0, returns=hid)
        call("H5Awrite", attribute, kind, reference)
        call("H5Rdestroy", reference)
    Path("index.h5").write_bytes(Path("index.h5").read_bytes().replace(stand_in.encode(), url.encode()))


@pytest.mark.parametrize("statement", NAMED + FROM_FILES)
def test_who_gets_the_token(tmp_path, monkeypatch, serve, store, statement):
    monkeypatch.chdir(tmp_path)
    server = serve(tmp_path)
    url = f"{server.url}/test.zarr"
    with h5py.File(store, "w"), h5py.File("links.zarr", "w") as links:
        links["far"] = h5py.ExternalLink(url, "/")
    h5zarr.write_pointer("pointer.nc", url)
    keep_reference_to(url)
    env = server.env | {"H5ZARR_HTTP_TOKEN": "secret", "PYTHONPATH": str(HELPERS)}
    run_python(PREAMBLE + statement, url, env=env)
    sent = {request.headers.get("authorization") for request in server.requests}
    assert sent == {"Bearer secret" if statement in NAMED else None}
