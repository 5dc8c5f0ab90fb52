"""h5py and the tools on HTTP and S3: few requests, listing, and servers that fail."""

import itertools
import threading

import h5py
import numpy as np
import pytest
import zarr
from children import context, in_child
from samples import FAILURE, assert_same, sample
from servers import s3_environment
from small_server import Reply
from support import open_file, run

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")

VALUES = sample("i4", (40, 30))


def write_tree(name, options=""):
    with open_file(name, "w", options) as file:
        for path in ["a", "g/b", "g/h/c", "g/odd name?#%+=é"]:
            file.create_dataset(path, data=VALUES, chunks=(8, 10), compression="gzip").attrs["at"] = path
        file["g/soft"], file["hard"], file["type"] = h5py.SoftLink("/a"), file["g/b"], np.dtype("i2")


def listing(name):
    with h5py.File(name) as file:
        found = {}
        file.visit_links(lambda path: found.update({path: sorted(file[path].attrs)}))
        return found


def chunk_requests(host):
    return [request for request in host.requests if "/c/" in request.path]


def failure_of(work):
    return in_child(lambda: repr(pytest.raises(FAILURE, work).value))


def dump(name, **settings):
    return run("h5dump", name, **settings).stdout.partition("\n")[2]


@pytest.mark.parametrize("writer", ["h5py", "zarr-python"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_consolidated_store_lists_in_three_requests(store, host, url, version, writer):
    if writer == "h5py":
        write_tree(store, f"format={version} consolidate=on")
    else:
        for number in range(12):
            names = {"attributes": {"_ARRAY_DIMENSIONS": ["x"]}} if version == 2 else {"dimension_names": ["x"]}
            zarr.create_array(store, name=f"g{number % 3}/a{number}", data=np.arange(3), zarr_format=version, **names)
        zarr.consolidate_metadata(store)
    assert in_child(listing, url) == listing(store)
    assert len(host.requests) <= 3
    host.requests.clear()
    run("h5dump", "-H", url)
    assert len(host.requests) <= 3


@pytest.mark.parametrize("options", ["format=2", "format=3", "shard=2KiB"])
def test_our_stores_list_on_a_static_host(store, url, options):
    write_tree(store, options)
    with h5py.File(store, "r+") as file:
        file.move("g/h", "moved")
        del file["g/b"]
    assert dump(url) == dump(store)


def test_where_nothing_lists_paths_open_and_listing_says_what_to_do(store, url):
    zarr.create_array(store, name="g/a", data=VALUES, dimension_names=["y", "x"])

    @in_child
    def client():
        file = h5py.File(url)
        assert_same(file["g/a"][...], VALUES)
        assert "g/missing" not in file and file["g/a"].dims[1].label == "x"
        with pytest.raises(FAILURE, match="consolidate"):
            list(file)


def test_siblings_are_fetched_side_by_side(store, host, url):
    with h5py.File(store, "w") as file:
        file.update({f"a{number}": number for number in range(8)})
    all_waiting = threading.Barrier(8, timeout=20)

    def hold(request):
        if "/a" in request.path:
            all_waiting.wait()

    host.intercept = hold
    assert in_child(lambda: len(open_file(url, "r", "retries=0"))) == 8


def test_a_small_read_of_a_shard_fetches_two_ranges(store, host, url):
    values = sample("f8", (256, 256))
    zarr.create_array(store, name="a", data=values, chunks=(16, 16), shards=(256, 256))
    assert_same(in_child(lambda: h5py.File(url)["a"][20:30, 40:44]), values[20:30, 40:44])
    assert ["range" in request.headers for request in chunk_requests(host)] == [True, True]


def test_a_stride_fetches_only_the_chunks_it_lands_in(store, host, url):
    write_tree(store)
    assert_same(in_child(lambda: h5py.File(url)["a"][::32, ::20]), VALUES[::32, ::20])
    assert sorted(request.path[-3:] for request in chunk_requests(host)) == ["0/0", "0/2", "4/0", "4/2"]


def test_more_than_a_thousand_members(store, url, s3, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    names, bucket = [f"g{number:04}" for number in range(1005)], s3.url()
    for target in [store, bucket]:
        with h5py.File(target, "w") as file:
            for name in names:
                file.create_group(name)
    with h5py.File(bucket) as file:
        assert list(file) == names
    assert "consolidate" in failure_of(lambda: list(h5py.File(url)))


@pytest.mark.parametrize("options", ["", "format=2", "shard=2KiB"])
def test_one_request_in_five_fails(store, host, url, options):
    write_tree(store, options)
    faults = itertools.cycle([Reply(503), Reply(200, b"x" * 50, cut=5), Reply(429), Reply(200, cut=-1), Reply(500)])
    host.intercept = lambda request: next(faults) if request.number % 5 == 2 else None
    assert dump(url, options="retries=30 timeout=20s") == dump(store)


FAULTS = {
    "403.*forbidden=missing": Reply(403),
    "401": Reply(401),
    "500": Reply(500),
    "503": Reply(503),
    "": Reply(200, b"x" * 50, cut=5),
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("key", ["a/c/1/2", "a/zarr.json"])
def test_a_fault_is_an_error_until_it_passes(store, host, url, key, cause):
    write_tree(store)
    is_failing = context.RawValue("b", True)
    host.intercept = lambda request: FAULTS[cause] if is_failing.value and request.path.endswith(key) else None

    @in_child
    def client():
        file = open_file(url, "r", "retries=1")
        with pytest.raises(FAILURE, match=f"test.zarr.*{key}.*{cause}"):
            file["a"][...]
        is_failing.value = False
        assert_same(file["a"][...], VALUES)


def test_a_fault_does_not_shorten_a_listing(store, host, url):
    write_tree(store)
    host.intercept = lambda request: Reply(500) if request.path.endswith("g/h/zarr.json") else None

    @in_child
    def client():
        file = open_file(url, "r", "retries=0")
        for ask in [list, len, lambda group: "h" in group]:
            with pytest.raises(FAILURE, match="500"):
                ask(file["g"])

    assert run("h5dump", url, options="retries=0", check=False).returncode > 0


def test_a_host_that_forbids_missing_keys(store, host, url):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", (4,), "i4", chunks=(2,), fillvalue=7)[:2] = 1
    host.intercept = lambda request: Reply(403) if host.usual_reply(request).status == 404 else None
    assert in_child(lambda: list(open_file(url, "r", "forbidden=missing")["a"])) == [1, 1, 7, 7]


def test_a_missing_store_and_a_host_that_takes_no_writes(store, url):
    assert failure_of(lambda: h5py.File(url)).startswith("FileNotFoundError")
    assert "405" in failure_of(lambda: h5py.File(url, "w"))


@pytest.mark.parametrize("service", ["s3", "webdav"])
def test_the_tools_copy_to_a_server_and_back(request, native, service):
    server = request.getfixturevalue(service)
    write_tree(native)
    url = server.url()
    run("h5repack", native, url, env=server.env)
    run("h5repack", url, f"{native}.back", env=server.env)
    run("h5diff", native, url, env=server.env)
    assert dump(url, env=server.env) == dump(f"{native}.back") == dump(native)


def test_a_consolidated_bucket_lists_in_three_requests(s3, serve, native):
    write_tree(native)
    url, front = s3.url(), serve(upstream=s3.port)
    run("h5repack", native, url, options="consolidate=on", env=s3.env)
    assert "/g/h/c" in run("h5ls", "-r", url, env=s3_environment(front.url)).stdout
    assert len(front.requests) <= 3
