"""Several writers on S3: conditions, lost answers, leases, and moves and deletes that fail halfway."""

import contextlib
import email.utils
import itertools
import re
import signal
import subprocess

import pytest
from servers import ask_minio, s3_environment
from small_server import Reply
from store_tool import PROGRAMS, StoreTool
from support import run_python

TREE = ["zarr.json", "a/zarr.json", "a/c/0", "a/c/1", "sub/.zgroup", "sub/.zattrs", "sub/b/.zarray", "sub/b/0"]
DENIED = Reply(403, b"<Error><Code>AccessDenied</Code></Error>")
LEASE = "a/_h5zarr_growing"


class Bucket:
    """S3 in memory, as far as these tests need it. `rule(request)` may answer in its place."""

    def __init__(self, server):
        self.server, self.objects, self.rule = server, {}, lambda request: None
        server.intercept = lambda request: self.rule(request) or self.answer(request)
        self.store = StoreTool("s3://b", s3_environment(server.url), "retries=0")

    def answer(self, request):
        key = request.path.removeprefix("/b/")
        if "list-type" in request.target:
            prefix = request.target.partition("prefix=")[2].replace("%2F", "/")
            listed = [(name, value) for name, value in sorted(self.objects.items()) if name.startswith(prefix)]
            items = [f"<Contents><Key>{name}</Key><ETag>{hash(value)}</ETag></Contents>" for name, value in listed]
            return Reply(200, f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode())
        if request.method in ("POST", "DELETE"):
            for name in re.findall("<Key>(.*?)</Key>", request.body.decode()) or [key]:
                self.objects.pop(name, None)
            return Reply(200, b"<DeleteResult/>")
        if request.method != "PUT":
            return Reply(200, self.objects[key], {"etag": '"tag"'}) if key in self.objects else Reply(404)
        if not self.conditions_hold(request.headers, key in self.objects):
            return Reply(412)
        source = request.headers.get("x-amz-copy-source")
        self.objects[key] = self.objects[source.removeprefix("/b/")] if source else request.body
        return Reply(200, b"<CopyObjectResult/>", {"etag": '"tag"'})

    def conditions_hold(self, headers, exists):
        return not (exists and "if-none-match" in headers) and headers.get("if-match", '"tag"') == '"tag"'

    def plant(self):
        self.objects = {f"g/{name}": name.encode() for name in TREE}
        self.server.requests.clear()

    def keys(self, folder):
        names = [name.removeprefix(f"{folder}/") for name in self.objects if name.startswith(f"{folder}/")]
        return {name for name in names if "_hdf5-writer." not in name}

    def documents(self, folder):
        return {name for name in self.keys(folder) if name.endswith(("zarr.json", ".zgroup", ".zarray"))}


@pytest.fixture
def bucket(serve):
    return Bucket(serve())


@pytest.mark.parametrize("ignored", ["if-match", "if-none-match", "both, loudly"])
def test_a_service_with_no_working_conditions_needs_writers_one(bucket, ignored):
    def rule(request):
        request.headers.pop(ignored, None)
        return Reply(501) if ignored.startswith("both") and any(n.startswith("if-") for n in request.headers) else None

    bucket.rule = rule
    assert "writers=one" in bucket.store.error("begin_writing") and not bucket.objects
    bucket.store.options = "writers=one"
    bucket.store("begin_writing")
    assert [bucket.store("put_new", "k", value=b"1") for _ in range(2)] == [b"1", b"0"]
    bucket.store("append", "k", value=b"2")
    assert bucket.objects == {"k": b"12"}


def test_conditions_are_tried_once_and_may_need_bare_etags(s3, serve):
    """Some releases of Ceph refuse a tag in quotes."""
    front = serve(upstream=s3.port)
    front.intercept = lambda request: Reply(412) if '"' in request.headers.get("if-match", "") else None
    source = """
        import sys, h5py
        for url in sys.argv[1:]:
            with h5py.File(url, "w") as file:
                file["a"] = [1, 2]
            with h5py.File(url, "r+") as file:
                file["a"][0] = 7
            print(h5py.File(url)["a"][...])
    """
    assert run_python(source, s3.url(), s3.url(), env=s3_environment(front.url)).stdout == "[7 2]\n" * 2
    assert len({request.path for request in front.requests if "_hdf5-writer." in request.path}) == 1


@pytest.mark.parametrize(("loss", "options"), [(Reply(502), ""), (Reply(200, cut=-1), ""), (Reply(502), "retries=0")])
def test_a_merge_whose_answer_is_lost_counts_once_though_another_follows(s3, serve, loss, options):
    front, url, lost = serve(upstream=s3.port), s3.url(), []

    def lose_first_put(request):
        if request.method == "PUT" and not lost:
            lost.append(front.usual_reply(request))
            StoreTool(url, s3.env)("append", "k", value=b"b")
            return loss

    front.intercept = lose_first_put
    StoreTool(url, s3_environment(front.url), options)("append", "k", value=b"a")
    assert StoreTool(url, s3.env)("get", "k") == b"ab"


def test_another_writers_equal_bytes_are_not_taken_for_ones_own(s3, serve):
    front, url = serve(upstream=s3.port), s3.url()
    front.intercept = lambda request: None if request.number else Reply(502)
    assert StoreTool(url, s3.env)("put_new", "k", value=b"same") == b"1"
    assert StoreTool(url, s3_environment(front.url))("put_new", "k", value=b"same") == b"0"


@contextlib.contextmanager
def holder(store, *names):
    command = [PROGRAMS / "store_tool", store.url, "", "lease", *names]
    with subprocess.Popen(command, env=store.env, stdin=-1, stdout=-1, stderr=-1, bufsize=0) as process:
        try:
            assert process.stdout.readline() == b"held\n"
            yield process
        finally:
            process.send_signal(signal.SIGCONT)


def test_a_live_lease_is_seen_from_any_root_and_leaves_no_key(s3):
    store = StoreTool(s3.url(), s3.env)
    assert store("holders", LEASE) == b";"
    with holder(store, f"g/{LEASE}", "g/b/_h5zarr_growing"):
        assert StoreTool(f"{store.url}/g", s3.env)("holders", LEASE, "b/_h5zarr_growing", "other") == b"live;live;;"
        assert store("list", "") == b"g/\n" and store("list", "g/a") == b""
    prefix = store.url.rpartition("/")[2]
    assert b"<Key>" not in ask_minio(s3.port, "GET", f"/bucket?list-type=2&prefix={prefix}")[1]


def test_a_lease_costs_one_request_each_way(bucket):
    bucket.store("lease", LEASE)
    bucket.store("holders", LEASE)
    assert [request.method for request in bucket.server.requests] == ["PUT", "DELETE", "GET"]


def test_a_lease_that_is_old_by_the_servers_clock_is_removed_at_once(bucket):
    with holder(bucket.store, LEASE) as process:
        process.kill()

    def in_an_hour(request):
        reply = bucket.answer(request)
        reply.headers["last-modified"] = email.utils.formatdate(1e9, usegmt=True)
        reply.headers["date"] = email.utils.formatdate(1e9 + 3600, usegmt=True)
        return reply

    bucket.rule = in_an_hour
    assert bucket.store("holders", LEASE, LEASE) == b"abandoned;;"
    assert not bucket.objects and len(bucket.server.requests) < 12


def test_a_paused_holder_learns_whether_it_was_taken_for_dead(bucket):
    with holder(bucket.store, LEASE, "b/lease") as judged, holder(bucket.store, "c/lease") as spared:
        for process in (judged, spared):
            process.send_signal(signal.SIGSTOP)
        assert bucket.store("holders", LEASE, "b/lease") == b"abandoned;abandoned;"
        for process in (judged, spared):
            process.send_signal(signal.SIGCONT)
        assert b"took it for dead" in judged.communicate(b"\n")[1]
        assert spared.communicate(b"\n") == (b"held\n", b"")
    assert not bucket.objects


def each_failure(bucket, fault, *call):
    """Runs a call on a new tree with its first request failing, then its second, and so on. Yields its message."""
    for number in itertools.count():

        def rule(request, number=number):
            if request.number == number and fault == "lost answer":
                bucket.answer(request)
                return Reply(502)
            is_failing = request.number == number or (request.number > number and fault == "lasting")
            return DENIED if is_failing else None

        bucket.plant()
        bucket.rule = rule
        message = bucket.store.run(*call).stderr.decode()
        if len(bucket.server.requests) <= number:
            return
        yield message


def is_sound(bucket, folder):
    """Whether each document has its parent's, and all of its own keys."""
    keys = bucket.keys(folder)
    needs = {"a/zarr.json": {"zarr.json", "a/c/0", "a/c/1"}, "sub/.zgroup": {"zarr.json", "sub/.zattrs"}}
    needs["sub/b/.zarray"] = {"sub/.zgroup", "sub/b/0"}
    return all(needs.get(name, set()) <= keys for name in keys)


@pytest.mark.parametrize("fault", ["once", "lost answer", "lasting"])
def test_a_move_is_whole_or_says_that_it_is_not(bucket, fault):
    outcomes = set()
    for message in each_failure(bucket, fault, "rename", "g", "h"):
        assert is_sound(bucket, "g") and is_sound(bucket, "h")
        whole = [folder for folder in "gh" if bucket.keys(folder) == set(TREE)]
        assert whole and (message or whole == ["h"]), message
        if message.startswith("partial"):
            assert fault == "lasting" and "between whole members" in message
        else:
            assert [folder for folder in "gh" if bucket.documents(folder)] in (["g"], ["h"]), message
        if fault != "lasting" and whole == ["g"]:
            assert not bucket.keys("h")
        outcomes.add("".join(whole))
    assert {"g", "h"} <= outcomes


def test_a_move_is_taken_back_where_the_source_cannot_be_deleted(bucket):
    bucket.plant()
    bucket.rule = lambda r: (
        DENIED if r.method in ("DELETE", "POST") and b"g/" in r.path.encode() + r.body[50:] else None
    )
    assert bucket.store.error("rename", "g", "h").startswith("denied")
    assert bucket.keys("g") == set(TREE) and not bucket.keys("h")


@pytest.mark.parametrize("moment", [("PUT", "/b/h/zarr.json"), ("DELETE", "/b/g/zarr.json")])
def test_what_another_writer_stores_during_a_move_follows_it(bucket, moment):
    bucket.plant()
    late = {"g/a/c/0": b"changed", "g/a/c/2": b"new"}
    bucket.rule = lambda request: bucket.objects.update(late) if (request.method, request.path) == moment else None
    bucket.store("rename", "g", "h")
    assert not bucket.keys("g") and [bucket.objects["h" + key[1:]] for key in late] == list(late.values())


def test_a_move_yields_to_a_node_that_takes_its_target(bucket):
    bucket.plant()
    bucket.rule = lambda r: bucket.objects.update({"h/zarr.json": b"theirs"}) if r.path == "/b/h/a/c/0" else None
    assert bucket.store.error("rename", "g", "h").startswith("exists")
    assert bucket.keys("g") == set(TREE) and bucket.keys("h") == {"zarr.json"}
    assert bucket.objects["h/zarr.json"] == b"theirs"


@pytest.mark.parametrize("fault", ["once", "lost answer"])
def test_a_delete_says_when_it_stopped_between_members(bucket, fault):
    bucket.plant()
    documents = bucket.documents("g")
    for message in each_failure(bucket, fault, "erase_folder", "g"):
        assert is_sound(bucket, "g")
        assert message.startswith("partial") == (set() < bucket.documents("g") < documents), message
