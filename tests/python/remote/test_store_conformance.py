"""The Catch2 suite that every store passes, run against real servers."""

from store_tool import run_program

SUITE = "[conformance]"


def conforms(server, tags):
    result = run_program("test_store", [tags], server.env | {"H5ZARR_TEST_STORE": server.base})
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")


def test_s3(s3):
    conforms(s3, SUITE)


def test_webdav(webdav):
    conforms(webdav, SUITE + "~[atomic]")
