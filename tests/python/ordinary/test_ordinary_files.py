"""A program that uses no store sees and sends the same with no plugin, with it installed, and with it selected."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import h5zarr
import pytest
from servers import ISOLATION, s3_environment
from small_server import Reply
from support import HELPERS, need, run

PROGRAMS = HELPERS / "ordinary_programs.py"
needs_ros3 = pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2,), reason="ros3 takes no endpoint before HDF5 2")


@pytest.fixture
def compare(tmp_path):
    """Runs a command in each setting, and returns the one transcript."""

    def transcript(command, server, variables):
        folder = tmp_path / "work"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        env = {key: value for key, value in os.environ.items() if key != "HDF5_VOL_CONNECTOR"} | variables
        done = subprocess.run(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=99
        )
        text = re.sub(r"time = .*\n|thread \d+| line \d+|descriptor = \d+|0x\w+", "", done.stdout.decode())
        requests = [f"{each.method} {each.target} {sorted(each.headers)}" for each in server.requests] if server else []
        if server:
            server.requests.clear()
        return [*text.splitlines(), f"exit {done.returncode}", *requests]

    def run_all(*command, server=None, env=ISOLATION, options=("",)):
        (tmp_path / "no plugins").mkdir(exist_ok=True)
        expected = transcript(command, server, env | {"HDF5_PLUGIN_PATH": str(tmp_path / "no plugins")})
        env = env | {"HDF5_PLUGIN_PATH": str(h5zarr.plugin_folder())}
        for setting in {}, *({"HDF5_VOL_CONNECTOR": f"zarr {text}"} for text in options):
            assert transcript(command, server, env | setting) == expected, setting
        return "\n".join(expected)

    return run_all


def test_names(compare):
    seen = compare(sys.executable, PROGRAMS, "names", options=["", "colour=red threads=0"])
    assert "r FileNotFoundError 2" in seen and "w ('r+', 'renamed.zarr', 'sec2', ['n0'])" in seen
    assert seen.endswith("exit 0")


def test_objects(compare):
    seen = compare(sys.executable, PROGRAMS, "objects")
    assert "virtual [[0, 1, 2], [-1, -1, -1], [-1, -1, -1], [0, 1, 2]]" in seen and seen.endswith("exit 0")


def test_older_calls(compare):
    seen = compare(sys.executable, PROGRAMS, "older_calls")
    assert "H5Lexists (1," in seen and "by address array([1, 2]" in seen and seen.endswith("exit 0")


def test_tools_on_a_missing_file(compare):
    assert "unable to open" in compare("sh", "-c", "h5ls absent.h5; h5dump absent.h5; h5repack absent.h5 out.h5")


@pytest.fixture
def bucket(tmp_path, serve):
    (tmp_path / "bucket").mkdir()
    return serve(tmp_path)


@needs_ros3
def test_a_driver_for_urls(compare, bucket, tmp_path):
    with h5py.File(tmp_path / "bucket/a.h5", "w") as file:
        file["x"] = 1
    shutil.copy(tmp_path / "bucket/a.h5", tmp_path / "bucket/a.zarr")
    urls = [
        f"{base}/{name}" for base in (f"{bucket.url}/bucket", "s3://bucket") for name in ("a.h5", "a.zarr", "no.h5")
    ]
    env = s3_environment(bucket.url) | {"HDF5_ROS3_VFD_FORCE_PATH_STYLE": "1"}
    seen = compare(sys.executable, PROGRAMS, "ros3", *urls, server=bucket, env=env)
    assert seen.count("'ros3', ['x'])") == 4
    assert "Dataset {SCALAR}" in compare("h5ls", "s3://bucket/a.h5", server=bucket, env=env)


@needs_ros3
def test_the_tools_still_read_a_store_on_s3(s3):
    url, env = s3.url(), s3.env | {"HDF5_ROS3_VFD_FORCE_PATH_STYLE": "1"}
    run(sys.executable, "-c", "import h5py, sys; h5py.File(sys.argv[1], 'w')['x'] = 47", url, env=env)
    assert "47" in run("h5dump", url, env=env).stdout
    assert "Dataset" in run("h5ls", url, env=env).stdout


def test_netcdf_urls(compare, bucket, tmp_path):
    need("netCDF4")
    run("ncgen", "-4", "-o", tmp_path / "bucket/a.nc", input="netcdf a { variables: int a; data: a = 47; }")
    description = b"Dataset { Int32 a; } dap;\n"
    answers = {"dds": description, "das": b"Attributes { }\n", "dods": description + b"Data:\n\0\0\0\x30"}
    bucket.intercept = lambda request: (
        Reply(200, answers.get(request.path.rpartition(".")[2], b"")) if request.path.startswith("/dap") else None
    )
    urls = [f"{bucket.url}/{name}" for name in ("bucket/a.nc#mode=bytes", "no.nc#mode=bytes", "dap", "dap.zarr", "no")]
    env = s3_environment(bucket.url) | {"H5ZARR_HTTP_TOKEN": "secret"}
    seen = compare(sys.executable, PROGRAMS, "netcdf", *urls, server=bucket, env=env)
    assert "#mode=bytes {'a': 47}" in seen and "dap {'a': 48}" in seen and "file {'a': [1, 2]}" in seen


def test_netcdf_does_not_empty_a_store_by_appending_to_its_url(store):
    netcdf = need("netCDF4")
    with h5py.File(store, "w") as file:
        file["a"] = 1
    with pytest.raises(OSError):
        netcdf.Dataset(f"file://{store}", "a")
    with h5py.File(store) as file:
        assert list(file) == ["a"]


def test_a_file_that_is_not_hdf5_gives_way_to_a_store_of_its_name(store):
    Path(store).touch()  # as mkstemp leaves it
    h5py.File(store, "w").close()
    assert Path(store, "zarr.json").is_file()
