import os
import warnings

import pytest
import zarr
from random_programs import run_data_program, run_link_program

# H5ZARR_SEEDS=500 searches further.
SEEDS = range(int(os.environ.get("H5ZARR_SEEDS", "24")))
OPTIONS = ["", "format=2", "cache=0 threads=3", "shard=1KiB compress=zstd:1 cache=1KiB", "consolidate=on"]


@pytest.mark.parametrize("seed", SEEDS)
def test_reads_and_writes_match_native(store, native, seed):
    run_data_program(store, native, seed, OPTIONS[seed % len(OPTIONS)])


@pytest.mark.parametrize("seed", SEEDS)
def test_links_match_native(store, native, seed):
    run_link_program(store, native, seed, OPTIONS[seed % len(OPTIONS)])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*not recognized as a component.*")
        on_disk = dict(zarr.open_group(store, mode="r", use_consolidated=False).members(max_depth=None))
        assert set(dict(zarr.open_group(store, mode="r").members(max_depth=None))) == set(on_disk)


@pytest.mark.parametrize("program", [run_data_program, run_link_program])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["s3", "webdav"])
def test_remote_stores_match_native(kind, seed, program, native, request, monkeypatch):
    server = request.getfixturevalue(kind)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    program(server.url(), native, seed, OPTIONS[seed], steps=30)
