"""The remote stores against the ways in which real services differ, and against credentials that expire."""

import ctypes
import gzip
import os
import random
import signal
import time

import h5py
import numpy as np
import pytest
import zarr
from children import context, in_child
from samples import FAILURE
from servers import s3_environment
from small_server import Handler, Reply, ranged
from store_tool import StoreTool
from support import open_file, run_python

VALUE = random.Random(0).randbytes(300_000)


def odd_ranges(request, suffix=206, total=True, head=True):
    wanted = request.headers.get("range", "")
    if request.method == "HEAD" and not head:
        return Reply(403)
    if wanted.startswith("bytes=-") and suffix != 206:
        return ranged(VALUE, "") if suffix == 200 else Reply(suffix)
    reply = ranged(VALUE, wanted)
    if reply.status == 206 and not total:
        reply.headers["content-range"] = reply.headers["content-range"].partition("/")[0] + "/*"
    return reply


@pytest.mark.parametrize("head", [True, False])
@pytest.mark.parametrize("total", [True, False])
@pytest.mark.parametrize("suffix", [206, 200, 400, 416])
def test_ranges_on_servers_with_no_suffixes_or_no_totals(host, suffix, total, head):
    host.intercept = lambda request: odd_ranges(request, suffix, total, head)
    store = StoreTool(host.url)
    assert store("get", "k", "end", 50) == VALUE[-50:]
    assert store("get", "k", 1000, 50) == VALUE[1000:1050]
    assert store("get", "k", len(VALUE) - 10, 50) == VALUE[-10:]
    assert not head or all("range" in request.headers for request in host.requests if request.method == "GET")


def test_a_value_that_changes_between_its_size_and_its_tail(host):
    host.intercept = lambda request: ranged(VALUE[:-7], "") if request.method == "HEAD" else odd_ranges(request, 200)
    assert StoreTool(host.url)("get", "k", "end", 50) == VALUE[-50:]


OLD, NOW = "Mon, 01 Jun 2020 10:00:00 GMT", "Tue, 02 Jun 2020 10:00:00 GMT"
VALIDATORS = {
    "none": lambda is_new: {"etag": None},
    "weak": lambda is_new: {"etag": 'W/"1"'},
    "time": lambda is_new: {"etag": None, "last-modified": NOW if is_new else OLD, "date": NOW},
    "same second": lambda is_new: {"etag": None, "last-modified": NOW, "date": NOW},
    "nginx": lambda is_new: {"etag": '"5ed62320-1000"', "last-modified": NOW, "date": NOW},
}


@pytest.mark.parametrize("kind", VALIDATORS)
def test_an_index_is_never_used_on_another_shard(host, url, tmp_path, kind):
    for name, part in (("test", slice(0, 30)), ("new", slice(10, 40))):
        settings = {"shape": (40,), "dtype": "i4", "chunks": (10,), "shards": (40,), "compressors": None}
        zarr.create_array(tmp_path / f"{name}.zarr", name="a", **settings)[part] = np.arange(1, 41)[part]

    def replace_after_the_index(request):
        if request.path.endswith("c/0"):
            is_new = not request.headers.get("range", "").startswith("bytes=-")
            shard = (tmp_path / ("new.zarr" if is_new else "test.zarr") / "a/c/0").read_bytes()
            reply = ranged(shard, request.headers.get("range", ""))
            reply.headers |= VALIDATORS[kind](is_new)
            return reply

    host.intercept = replace_after_the_index
    assert in_child(lambda: h5py.File(url)["a"][10]) == 11


def test_encodings_that_are_compressions_and_that_are_not(host):
    def encode(request):
        name = request.path[1:]
        reply = ranged(gzip.compress(b"value") if name == "gzip" else b"value", request.headers.get("range", ""))
        reply.headers["content-encoding"] = name
        return reply

    host.intercept, names = encode, ["utf-8", "gzip", "gzip", "aws-chunked", "identity", "gzip", "none"]
    store = StoreTool(host.url, options="requests=1")
    assert store("get_all", *names).split() == [b"value"] * len(names)
    assert [store("get", name, 1, 3) for name in ("gzip", "utf-8")] == [b"alu", b"alu"]


def test_an_upload_that_moves_is_not_silence(host, monkeypatch):
    def trickle(handler):
        for _ in range(int(handler.headers["content-length"]) >> 15):
            time.sleep(0.03)
            handler.rfile.read(1 << 15)
        handler.wfile.write(b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n")

    monkeypatch.setattr(Handler, "do_PUT", trickle)
    StoreTool(host.url, options="timeout=300ms retries=0")("put", "k", value=bytes(1 << 20))


@pytest.fixture
def sparse(store):
    with h5py.File(store, "w") as file:
        file.create_dataset("a", (4,), "i4", chunks=(2,), fillvalue=7)[:2] = 1


@pytest.mark.parametrize("status", [401, 403])
def test_an_expired_token_gives_no_fill_values_and_a_new_one_is_taken(sparse, host, url, status):
    valid = context.RawValue("c", b"1")

    def guard(request):
        if request.headers["authorization"] != f"Bearer {valid.value.decode()}":
            return Reply(status)
        return Reply(403) if host.usual_reply(request).status == 404 else None

    host.intercept = guard

    @in_child
    def client():
        os.environ["H5ZARR_HTTP_TOKEN"] = "1"
        data = open_file(url, "r", "forbidden=missing")["a"]
        valid.value = b"2"
        with pytest.raises(FAILURE, match=str(status)):
            data[...]
        os.environ["H5ZARR_HTTP_TOKEN"] = "2"
        assert list(data[...]) == [1, 1, 7, 7]


def test_a_token_for_another_host_is_not_taken(sparse, host, url, serve, tmp_path):
    other = serve(tmp_path)
    host.intercept = lambda request: Reply(401) if "/c/" in request.path else None

    @in_child
    def client():
        os.environ["H5ZARR_HTTP_TOKEN"] = "first"
        data = h5py.File(url)["a"]
        os.environ["H5ZARR_HTTP_TOKEN"] = "second"
        h5py.File(f"{other.url}/test.zarr").close()
        pytest.raises(FAILURE, lambda: data[...])

    assert {request.headers["authorization"] for request in host.requests} == {"Bearer first"}


@pytest.mark.parametrize("code", ["ExpiredToken", "InvalidAccessKeyId", "AccessDenied"])
def test_expired_s3_keys_give_no_fill_values_and_new_ones_are_taken(sparse, host, tmp_path, code):
    valid, keys = context.RawValue("c", b"1"), tmp_path / "keys"
    profile = "[default]\naws_access_key_id = a\naws_secret_access_key = b\naws_session_token = "
    expired = Reply(400 if code == "ExpiredToken" else 403, f"<Error><Code>{code}</Code></Error>".encode())
    host.intercept = lambda request: (
        expired if request.headers["x-amz-security-token"] != valid.value.decode() else None
    )

    @in_child
    def client():
        os.environ.update(s3_environment(host.url), AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
        os.environ["AWS_SHARED_CREDENTIALS_FILE"] = str(keys)
        keys.write_text(profile + "1")
        data = open_file("s3://test.zarr", "r", "forbidden=missing retries=1")["a"]
        valid.value = b"2"
        with pytest.raises(FAILURE, match=f"{code}|expired"):
            data[...]
        keys.write_text(profile + "2")
        assert list(data[...]) == [1, 1, 7, 7]


@pytest.mark.parametrize("how", ["opened", "variable", "linked only", "other variable"])
def test_secrets_go_only_to_a_host_that_the_program_named(sparse, host, url, tmp_path, how):
    with h5py.File(tmp_path / "received.zarr", "w") as file:
        file["a"] = h5py.ExternalLink(url, "/a")
    named = {"variable": host.url.removeprefix("http://"), "other variable": host.url.replace("http:", "https:")}
    source = "import sys, h5py\nfor name in sys.argv[1:]: h5py.File(name)['a'][0]"
    env = {"H5ZARR_HTTP_TOKEN": "hush", "H5ZARR_HTTP_HOST": named.get(how, "")}
    run_python(source, *[url] * (how == "opened"), tmp_path / "received.zarr", env=env)
    assert {"authorization" in request.headers for request in host.requests} == {how in ("opened", "variable")}


def test_allow_lets_links_lead_below_its_prefixes(host, url, serve, tmp_path):
    other = serve(tmp_path)
    for folder in ("open", "opened"):
        (tmp_path / folder).mkdir()
        with h5py.File(tmp_path / folder / "x.zarr", "w") as file:
            file["a"] = 1
    refused = [
        f"{other.url}/{path}/x.zarr" for path in ("opened", "open/../opened", "open/%2e%2E/opened", "open/..%2fopened")
    ]
    refused += [f"file://{tmp_path}/open/x.zarr"]
    with h5py.File(tmp_path / "test.zarr", "w") as file:
        file.update({str(number): h5py.ExternalLink(target, "/a") for number, target in enumerate(refused)})
        file["allowed"] = h5py.ExternalLink(f"{other.url}/open/x.zarr", "/a")

    @in_child
    def client():
        os.environ["H5ZARR_HTTP_TOKEN"] = "hush"
        file = open_file(url, "r", f"allow={other.url}/open")
        assert file["allowed"][()] == 1
        for number in range(len(refused)):
            pytest.raises(KeyError, file.__getitem__, str(number))

    assert all(r.path.startswith("/open/x.zarr/") and "authorization" not in r.headers for r in other.requests)


def interrupt_on(server, is_wanted, reply=None):
    """While the returned value holds a process's id, wanted requests stall, and the first sends it SIGINT."""
    victim, is_sent = context.RawValue("i", 0), []

    def stall(request):
        if not victim.value or not is_wanted(request):
            return None
        if not is_sent:
            is_sent.append(os.kill(victim.value, signal.SIGINT))
        while victim.value and not reply:
            time.sleep(0.02)
        return reply or Reply(200, cut=-1)

    server.intercept = stall
    return victim


def is_interrupted(victim, work):
    """Whether `work` fails for Ctrl-C, which the program's own handler must see too."""
    seen = []
    signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    libc = ctypes.CDLL(None)
    before, after = ctypes.c_buffer(256), ctypes.c_buffer(256)
    libc.sigaction(signal.SIGINT, None, before)
    victim.value = os.getpid()
    failure = pytest.raises(FAILURE, work)
    victim.value = 0
    libc.sigaction(signal.SIGINT, None, after)
    return "interrupted" in str(failure.value) and seen == [1] and before.raw[:8] == after.raw[:8]


@pytest.mark.parametrize("reply", [None, Reply(503, headers={"retry-after": "600"})])
@pytest.mark.parametrize("key", ["c/0", "test.zarr/zarr.json"])
def test_ctrl_c_ends_a_wait_and_the_store_goes_on(sparse, host, url, key, reply):
    victim = interrupt_on(host, lambda request: request.path.endswith(key), reply)

    @in_child
    def client():
        def read():
            return list(open_file(url, "r", "timeout=10min")["a"][...])

        assert is_interrupted(victim, read)
        assert read() == [1, 1, 7, 7]


def test_ctrl_c_in_a_flush_drops_no_write(s3, serve):
    front, url = serve(upstream=s3.port), s3.url()
    victim = interrupt_on(front, lambda request: request.method == "PUT" and "/c/" in request.path)

    @in_child
    def client():
        os.environ.update(s3_environment(front.url))
        with open_file(url, "w", "timeout=10min") as file:
            for name in "ab":
                file.create_dataset(name, (4,), "i4")[1] = 5
            assert is_interrupted(victim, file.flush)
        assert [list(data) for data in h5py.File(url).values()] == [[0, 5, 0, 0]] * 2


def test_an_ignored_sigint_ends_nothing(sparse, host, url):
    victim = context.RawValue("i", 0)

    def signal_and_dawdle(request):
        if request.path.endswith("c/0"):
            os.kill(victim.value, signal.SIGINT)
            time.sleep(0.8)

    host.intercept = signal_and_dawdle

    @in_child
    def client():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        victim.value = os.getpid()
        assert list(h5py.File(url)["a"][...]) == [1, 1, 7, 7]
