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
