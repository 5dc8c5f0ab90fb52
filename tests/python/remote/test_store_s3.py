"""The S3 store's credentials, regions and faults, against MinIO and a server in front of it."""

import json
import re

import pytest
from servers import ACCESS_KEY, BUCKET, REGION, SECRET_KEY, ask_minio, s3_environment
from small_server import Reply
from store_tool import StoreTool

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
NODE = ["g/zarr.json", "g/a/zarr.json", "g/a/c/0", "g/a/c/1"]


@pytest.fixture
def front(serve, s3):
    return serve(upstream=s3.port)


@pytest.fixture
def store(front, s3):
    store = StoreTool(s3.url(), s3_environment(front.url), "retries=2")
    store("put", "k", value=b"value")
    front.requests.clear()
    return store


def s3_error(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def test_a_missing_bucket_is_an_error_not_a_missing_key(s3):
    assert "NoSuchBucket" in StoreTool("s3://no-such-bucket/s.zarr", s3.env).error("get", "k")


def test_bad_credentials_are_named_but_not_shown(store):
    store.env |= {"AWS_SECRET_ACCESS_KEY": "hush"}
    message = store.error("get", "k")
    assert message.startswith("denied") and "SignatureDoesNotMatch" in message and "hush" not in message
    store.env |= {"AWS_SECRET_ACCESS_KEY": ""}
    assert "needs both" in store.error("get", "k")


def test_temporary_tokens(store, s3):
    _, body, _ = ask_minio(s3.port, "POST", "/", b"Action=AssumeRole&Version=2011-06-15", service="sts")
    granted = dict(re.findall(r"<(\w+)>([^<]+)<", body.decode()))
    store.env |= {"AWS_ACCESS_KEY_ID": granted["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": granted["SecretAccessKey"]}
    assert store.error("get", "k").startswith("denied")
    store.env |= {"AWS_SESSION_TOKEN": granted["SessionToken"]}
    store("append", "k", value=b"!")
    assert store("get", "k") == b"value!"


@pytest.mark.parametrize("anonymity", [NO_KEYS, {"AWS_NO_SIGN_REQUEST": "YES"}])
def test_anonymous_access(store, front, s3, anonymity):
    store.env |= anonymity
    assert "anonymous" in store.error("get", "k")
    objects = store.url.replace("s3://", "arn:aws:s3:::") + "/*"
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": objects}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]}).encode()
    assert ask_minio(s3.port, "PUT", f"/{BUCKET}?policy=", policy)[0] == 204
    assert store("get", "k") == b"value"
    assert store.error("list", "").startswith("cannot_list")
    assert not any("authorization" in request.headers for request in front.requests)


def test_profile_files(store, front, tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        "\ufeff[default]\r\naws_access_key_id=other\r\naws_secret_access_key=other\r\n"
        f"# comment\r\n[work]\r\n  aws_access_key_id = {ACCESS_KEY}\r\n  aws_secret_access_key = {SECRET_KEY}\r\n"
    )
    (tmp_path / ".aws/config").write_text(f"[profile work]\ns3 =\n  region = nested\nregion = {REGION}\n")
    store.env |= NO_KEYS | {"HOME": str(tmp_path), "AWS_PROFILE": "work", "AWS_REGION": ""}
    store.env |= {"AWS_CONFIG_FILE": "", "AWS_SHARED_CREDENTIALS_FILE": ""}
    assert store("get", "k") == b"value"
    assert len(front.requests) == 1
    store.env |= {"AWS_PROFILE": "absent"}
    assert "profile 'absent'" in store.error("get", "k")


def test_the_region_that_minio_names_is_taken_and_kept(store, front):
    store.env |= {"AWS_REGION": "us-west-2"}
    store("append", "k", value=b"!")
    assert [REGION in request.headers["authorization"] for request in front.requests] == [False, True, True]


def test_a_redirect_changes_the_region_but_never_the_host(store, front, serve):
    elsewhere = serve()
    moved = Reply(301, headers={"x-amz-bucket-region": REGION, "location": elsewhere.url})
    front.intercept = lambda request: None if REGION in request.headers["authorization"] else moved
    store.env |= {"AWS_REGION": "us-west-2"}
    assert store("get", "k") == b"value"
    front.intercept = lambda request: moved
    assert "status 301" in store.error("get", "k")
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("call", "key", "output", "stored"), [("put_new", "n", b"1", b"!"), ("append", "k", b"", b"value!")]
)
def test_a_conditional_put_whose_answer_is_lost_counts_once(store, front, call, key, output, stored):
    lost = []

    def lose_first_put(request):
        if request.method == "PUT" and not lost:
            lost.append(front.usual_reply(request))
            return Reply(502)

    front.intercept = lose_first_put
    assert store(call, key, value=b"!") == output
    assert store("get", key) == stored


def test_a_failed_upload_is_an_error(store, front):
    front.intercept = lambda request: s3_error(503, "SlowDown")
    assert "PUT 'k' failed with HTTP status 503 after retries (SlowDown)" in store.error("put", "k")
    assert len(front.requests) == 3


def test_a_move_copies_documents_last_and_deletes_them_first(store, front):
    for key in NODE:
        store("put", key)
    front.requests.clear()
    store("rename", "g", "h")
    changes = [(r.method, r.path.partition(".zarr/")[2].rstrip("01")) for r in front.requests if r.method != "GET"]
    copies = [("PUT", key) for key in ("h/a/c/", "h/a/c/", "h/zarr.json", "h/a/zarr.json")]
    deletes = [("DELETE", "g/a/zarr.json"), ("DELETE", "g/zarr.json"), ("POST", "")]
    assert [change for change in changes if "_hdf5-writer." not in change[1]] == copies + deletes


def test_an_error_inside_a_200_stops_a_move_or_a_delete(store, front):
    for key in NODE:
        store("put", key)
    front.intercept = lambda request: None if request.method == "GET" else s3_error(200, "InternalError")
    assert "InternalError" in store.error("rename", "g", "h")
    denied = Reply(200, b"<DeleteResult><Error><Code>AccessDenied</Code></Error></DeleteResult>")
    front.intercept = lambda request: denied if request.method == "POST" else None
    assert "AccessDenied" in store.error("erase", *NODE)
    assert store("list", "g/a/c") == b"0\n1\n"


def test_keys_go_one_by_one_where_there_is_no_batch_delete(store, front):
    front.intercept = lambda request: s3_error(501, "NotImplemented") if request.method == "POST" else None
    store("erase", "k", "absent")
    assert store("get", "k") == b"<absent>"


def test_the_folder_objects_that_consoles_make_are_no_keys(store, s3):
    assert ask_minio(s3.port, "PUT", store.url.removeprefix("s3:/") + "/made/")[0] == 200
    assert store("list", "") == b"k\nmade/\n"
    assert store("list", "made") == b""
    store("erase_folder", "made")
    assert store("list", "") == b"k\n"
