"""Multipart uploads and copies, checksums and requester-pays buckets, against MinIO and a server in front of it."""

import os
import random
import signal

import h5py
import numpy as np
import pytest
from children import context, in_child, race
from cloud_mocks import crc32c, query_of
from samples import FAILURE
from servers import BUCKET, ask_minio, s3_environment
from small_server import Reply
from store_tool import StoreTool
from support import open_file

LARGE = random.Random(0).randbytes(1 << 20) * 32 + b"and a short last part"


@pytest.fixture
def front(serve, s3):
    yield serve(upstream=s3.port)
    assert b"<Upload>" not in ask_minio(s3.port, "GET", f"/{BUCKET}?uploads=")[1]


@pytest.fixture
def store(front, s3):
    return StoreTool(s3.url(), s3_environment(front.url), "retries=1")


def stored(s3, store, key):
    """The value and the headers, past the server in front."""
    return ask_minio(s3.port, "GET", f"{store.url.removeprefix('s3:/')}/{key}")[1:]


def s3_error(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def joins_parts(request):
    return request.method == "POST" and "uploadId" in query_of(request) and "_hdf5-writer" not in request.path


def once(front, is_wanted, reply):
    def intercept(request):
        if is_wanted(request):
            front.intercept = lambda request: None
            return reply(request)

    front.intercept = intercept


def test_a_large_key_is_sent_and_copied_in_parts(store, front, s3):
    assert store("put_new", "a/k", value=LARGE) == b"1"
    parts = [request for request in front.requests if request.path.endswith("/k") and request.method == "PUT"]
    assert len(parts) == 5 and len({request.connection for request in parts}) > 1
    assert all(request.headers["x-amz-checksum-crc32c"] == crc32c(request.body) for request in parts)
    ids = stored(s3, store, "a/k")[1]["x-amz-meta-h5zarr-writes"]
    store("rename", "a", "b")
    assert sum("x-amz-copy-source-range" in request.headers for request in front.requests) == 5
    value, headers = stored(s3, store, "b/k")
    assert (value == LARGE, headers["x-amz-meta-h5zarr-writes"]) == (True, ids)


def test_racing_writers_of_a_shard_in_parts_lose_nothing(front, s3, monkeypatch):
    name, rows = s3.url(), np.random.default_rng(0).integers(1, 256, (4, 9 << 20), "u1")
    for variable, value in s3.env.items():
        monkeypatch.setenv(variable, value)
    with open_file(name, "w", "shard=64MiB") as file:
        file.create_dataset("a", data=rows, chunks=(1, 9 << 20))
    both_have_sent = context.Barrier(2, timeout=60)
    conditions = []

    def join_together(request):
        if joins_parts(request):
            conditions.append(request.headers["if-match"])
            if len(conditions) <= 2:
                both_have_sent.wait()

    front.intercept = join_together

    def write(writer, line_up):
        os.environ.update(s3_environment(front.url))
        with h5py.File(name, "r+") as file:
            file["a"][writer, :10] = 0

    race(write, 2)
    rows[:2, :10] = 0
    assert conditions[0] == conditions[1] != conditions[2]
    with h5py.File(name) as file:
        assert np.array_equal(file["a"], rows)


@pytest.mark.parametrize(
    ("is_wanted", "reply"),
    [(lambda r: query_of(r).get("partNumber") == "3", s3_error(403, "Odd")), (joins_parts, s3_error(200, "Odd"))],
    ids=["part", "join"],
)
def test_a_failed_upload_leaves_the_old_value_and_no_parts(store, front, s3, is_wanted, reply):
    store("put", "k", value=b"old")
    front.intercept = lambda request: reply if is_wanted(request) else None
    assert "PUT 'k' failed" in store.error("put", "k", value=LARGE)
    assert stored(s3, store, "k")[0] == b"old"
    assert front.requests[-1].method == "DELETE"


@pytest.mark.parametrize("reply", [s3_error(200, "ServiceUnavailable"), Reply(200, b"  ")], ids=["error", "blanks"])
def test_a_join_or_a_copy_that_fails_after_its_ok_is_sent_again(store, front, s3, reply):
    once(front, joins_parts, lambda request: reply)
    store("put", "a/k", value=LARGE)
    once(front, lambda request: "x-amz-copy-source" in request.headers, lambda request: reply)
    store("rename", "a", "b")
    assert (stored(s3, store, "b/k")[0] == LARGE) is True


def test_ctrl_c_leaves_no_parts(front, s3):
    victim = context.RawValue("i", 0)
    is_aborted = context.Event()

    def interrupt(request):
        if query_of(request).get("partNumber") == "1" and victim.value:
            os.kill(victim.value, signal.SIGINT)
            victim.value = 0
            is_aborted.wait(20)
        if request.method == "DELETE" and "uploadId" in request.target:
            reply = front.usual_reply(request)
            is_aborted.set()
            return reply

    front.intercept = interrupt

    @in_child
    def client():
        signal.signal(signal.SIGINT, lambda *_: None)
        os.environ.update(s3_environment(front.url))
        file = open_file(s3.url(), "w", "writers=one")
        victim.value = os.getpid()
        with pytest.raises(FAILURE, match="interrupted"):
            file.create_dataset("a", data=np.frombuffer(LARGE, "u1"), chunks=(len(LARGE),))
            file.flush()
        assert is_aborted.wait(20)


@pytest.mark.parametrize("fault", ["lost answer", "conflict"])
def test_joining_parts_counts_once(store, front, s3, fault):
    def fail(request):
        if fault == "conflict":
            return s3_error(409, "ConditionalRequestConflict")
        front.usual_reply(request)
        return Reply(502)

    store("put", "k", value=b"old")
    once(front, joins_parts, fail)
    store("append", "k", value=LARGE)
    assert (stored(s3, store, "k")[0] == b"old" + LARGE) is True


@pytest.mark.parametrize("lack", ["parts", "leave to use parts", "conditions on parts"])
def test_a_large_key_goes_whole_where_parts_will_not_do(store, front, s3, lack):
    def ignore_conditions(request):
        if request.method == "POST":
            return Reply(*ask_minio(s3.port, "POST", request.target, request.body)[:2])

    front.intercept = ignore_conditions
    refusal = {"parts": s3_error(501, "NotImplemented"), "leave to use parts": s3_error(403, "AccessDenied")}.get(lack)
    if refusal:
        front.intercept = lambda request: refusal if request.method == "POST" else None
    store("put" if refusal else "put_new", "k", value=LARGE)
    assert len(front.requests[-1].body) == len(LARGE)
    assert ("if-none-match" in front.requests[-1].headers) == (not refusal)


def test_an_upload_that_is_damaged_on_the_way_is_sent_again(store, front, s3):
    once(front, lambda request: True, lambda request: setattr(request, "body", b"valve"))
    store("put", "k", value=b"value")
    assert stored(s3, store, "k")[0] == b"value"
    assert ["x-amz-checksum-crc32c" in request.headers for request in front.requests] == [True, True]


def test_a_service_that_knows_no_checksums_gets_none(store, front):
    front.intercept = lambda r: s3_error(400, "InvalidArgument") if "x-amz-checksum-crc32c" in r.headers else None
    store("begin_writing")
    assert sum("x-amz-checksum-crc32c" in request.headers for request in front.requests) == 1
    front.requests.clear()
    store.env |= {"AWS_REQUEST_CHECKSUM_CALCULATION": "WHEN_REQUIRED"}
    store("put", "k")
    assert len(front.requests) == 1


def test_the_requester_pays_only_when_told_to(store, front):
    front.intercept = lambda r: None if "x-amz-request-payer" in r.headers else s3_error(403, "AccessDenied")
    assert "AWS_REQUEST_PAYER=requester" in store.error("get", "k")
    store.env |= {"AWS_REQUEST_PAYER": "requester"}
    store("put", "a/k", value=b"value")
    store("rename", "a", "b")
    assert store("get", "b/k") == b"value"
    assert "x-amz-request-payer" in front.requests[-1].headers["authorization"]
