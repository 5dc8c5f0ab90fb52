"""The tests run with the connector selected, so `.zarr` names are stores and `.h5` names are native files."""

import os

os.environ["HDF5_VOL_CONNECTOR"] = "zarr"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import pytest  # noqa: E402
from servers import s3, webdav  # noqa: E402, F401
from small_server import certificate, serve  # noqa: E402, F401


@pytest.fixture
def store(tmp_path):
    """The path of a store that does not exist yet."""
    return str(tmp_path / "test.zarr")


@pytest.fixture
def native(tmp_path):
    """The path of an ordinary HDF5 file that does not exist yet."""
    return str(tmp_path / "test.h5")


@pytest.fixture(params=["disk", "s3"])
def shared(request, store, monkeypatch):
    """The name of a store that several processes may write: on disk, and on S3."""
    if request.param == "disk":
        return store
    bucket = request.getfixturevalue("s3")
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, value)
    return bucket.url()


@pytest.fixture
def host(serve, tmp_path):  # noqa: F811
    """A static host of the folder that holds `store`."""
    return serve(tmp_path)


@pytest.fixture
def url(host):
    """The URL of `store` on that host."""
    return f"{host.url}/test.zarr"
