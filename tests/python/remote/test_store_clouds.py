"""Stores on Google Cloud Storage and Azure, against mocks of both."""

import os

import h5py
import numpy as np
import pytest
from children import context, in_child, race
from cloud_mocks import AzureMock, GoogleMock
from samples import FAILURE
from servers import s3_environment
from small_server import Reply
from store_tool import StoreTool
from support import open_file

NO_CREDENTIALS = {"GOOGLE_OAUTH_ACCESS_TOKEN": "", "AZURE_STORAGE_SAS_TOKEN": ""}


@pytest.fixture(params=[GoogleMock, AzureMock])
def cloud(request, serve):
    return serve(kind=request.param)


@pytest.fixture
def google(serve):
    return serve(kind=GoogleMock)


@pytest.fixture
def azure(serve):
    return serve(kind=AzureMock)


def tool_for(mock, options="retries=1", **variables):
    mock.store("s.zarr/k", b"value")
    return StoreTool(f"{mock.base}/s.zarr", mock.env | variables, options)


def test_h5py_writes_a_store_that_anyone_reads(cloud):
    name, values = f"{cloud.base}/a b/s.zarr", np.arange(40_000).reshape(200, 200)
    cloud.page_size = 2

    @in_child
    def write():
        os.environ.update(cloud.env)
        with open_file(name, "w", "shard=1MiB") as file:
            file.create_dataset("old/t", data=values, chunks=(50, 50), maxshape=(None, 200)).resize(210, 0)
            file.update({"x": 1, "y": 2, "z": h5py.SoftLink("/x")})
            file.move("old", "new é")
            del file["y"]

    cloud.is_public = True

    @in_child
    def read():
        os.environ.update(cloud.env | NO_CREDENTIALS)
        with h5py.File(name) as file:
            assert list(file) == ["new é", "x", "z"]
            np.testing.assert_array_equal(file["new é/t"][120:130], values[120:130])
            assert not file["new é/t"][200:].any()
        pytest.raises(FileNotFoundError, h5py.File, f"{cloud.base}/absent.zarr")
        with pytest.raises(FAILURE, match="anonymous"):
            h5py.File(name, "r+")


def test_racing_writers_of_one_chunk_lose_nothing(cloud, monkeypatch):
    name = f"{cloud.base}/s.zarr"
    for variable, value in cloud.env.items():
        monkeypatch.setenv(variable, value)

    @in_child
    def create():
        with h5py.File(name, "w") as file:
            file.create_dataset("a", (12,), "i4", chunks=(12,))

    def write(writer, line_up):
        with h5py.File(name, "r+") as file:
            line_up()
            for at in range(writer, 12, 3):
                file["a"][at] = at + 1
                file.flush()

    race(write, 3)
    assert in_child(lambda: list(h5py.File(name)["a"][...])) == list(range(1, 13))


@pytest.mark.parametrize(("call", "key", "stored"), [("put_new", "n", b"!"), ("append", "k", b"value!")])
def test_a_conditional_put_whose_answer_is_lost_counts_once(cloud, call, key, stored):
    store = tool_for(cloud)

    def lose_first_put(request):
        if request.method == "PUT":
            cloud.intercept = lambda request: None
            cloud.usual_reply(request)
            return Reply(503)

    cloud.intercept = lose_first_put
    assert store(call, key, value=b"!") != b"0"
    assert store("get", key) == stored


def test_an_emulator_that_ignores_conditions_is_refused(cloud):
    def drop_conditions(request):
        request.headers = {name: value for name, value in request.headers.items() if "match" not in name}

    cloud.intercept = drop_conditions
    assert "writers=one" in tool_for(cloud).error("begin_writing")


def test_a_private_or_missing_bucket_is_an_error_not_a_missing_key(cloud):
    assert "anonymous" in tool_for(cloud, **NO_CREDENTIALS).error("get", "k")
    assert tool_for(cloud, **NO_CREDENTIALS).error("list", "").startswith("cannot_list")
    message = StoreTool(f"{cloud.base}2/s.zarr", cloud.env).error("get", "k")
    assert "NoSuchBucket" in message or "ContainerNotFound" in message


def test_a_page_that_leads_to_itself_ends_a_listing(cloud):
    store, cloud.page_size = tool_for(cloud), 1
    store("put", "l")
    store("list", "")
    first_page = cloud.usual_reply(cloud.requests[1])
    cloud.intercept = lambda request: first_page
    assert "next page" in store.error("list", "")


def test_expired_credentials_give_no_fill_values_and_new_ones_are_taken(cloud):
    name, has_expired = f"{cloud.base}/s.zarr", context.RawValue("b", 0)
    renewed = {variable: value.replace("hush", "fresh") for variable, value in cloud.env.items()}

    def expire(request):
        if has_expired.value:
            cloud.token, cloud.signature = "ya29.fresh", "fresh+sig/=="

    cloud.intercept = expire

    @in_child
    def client():
        os.environ.update(cloud.env)
        with h5py.File(name, "w") as file:
            file["a"] = [1, 2]
        data = open_file(name, "r", "forbidden=missing")["a"]
        has_expired.value = 1
        with pytest.raises(FAILURE, match="token expired"):
            data[...]
        os.environ.update(renewed)
        assert list(data[...]) == [1, 2]


def test_each_cloud_gets_only_its_own_credentials_and_no_redirect_is_followed(google, azure, serve):
    s3, elsewhere = serve(), serve()
    everything = google.env | azure.env | s3_environment(s3.url) | {"AWS_SESSION_TOKEN": "aws-session"}
    everything |= {"H5ZARR_HTTP_TOKEN": "http-token", "H5ZARR_HTTP_HOST": google.url}
    marks = {google: "ya29", azure: "sig=", s3: "aws-session", elsewhere: "http-token"}
    for server, base in ((google, google.base), (azure, azure.base), (s3, "s3://bucket")):
        server.intercept = lambda request: Reply(307, headers={"location": elsewhere.url + request.target})
        message = StoreTool(f"{base}/s.zarr", everything, "log=debug").error("get", "k")
        assert "status 307" in message and "hush" not in message and "aws-session" not in message
        seen = str([(request.target, request.headers) for request in server.requests])
        assert [mark for mark in marks.values() if mark in seen] == [marks[server]]
    assert not elsewhere.requests


def test_googles_variables(google, tmp_path):
    (tmp_path / "token").write_text(google.token + "\n")
    for variables in (
        {"CLOUDSDK_AUTH_ACCESS_TOKEN": google.token, "STORAGE_EMULATOR_HOST": google.url.removeprefix("http://")},
        {"CLOUDSDK_AUTH_ACCESS_TOKEN_FILE": str(tmp_path / "token"), "GS_USER_PROJECT": "payer"},
    ):
        assert tool_for(google, **NO_CREDENTIALS | variables)("get", "k") == b"value"
    assert google.requests[-1].headers["x-goog-user-project"] == "payer"
    gcloud = {"STORAGE_EMULATOR_HOST": "", "CPL_GS_ENDPOINT": "", "all_proxy": "http://127.0.0.1:1"}
    gcloud["CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"] = f"{google.url}/storage/v1/"
    assert tool_for(google, **gcloud)("get", "k") == b"value"
    assert "anonymous" in tool_for(google, GS_NO_SIGN_REQUEST="YES").error("get", "k")
    assert "line break" in tool_for(google, GOOGLE_OAUTH_ACCESS_TOKEN="a\r\nHost: b").error("get", "k")
    google.sign_in("hmac")
    message = tool_for(google, GS_SECRET_ACCESS_KEY="hush").error("get", "k")
    assert "SignatureDoesNotMatch" in message and "hush" not in message


def test_azures_variables(azure):
    connection = f"BlobEndpoint={azure.endpoint}/;SharedAccessSignature={azure.sas()};"
    unused = NO_CREDENTIALS | {"AZURE_STORAGE_SERVICE_ENDPOINT": "http://127.0.0.1:1"}
    assert tool_for(azure, AZURE_STORAGE_CONNECTION_STRING=connection, **unused)("get", "k") == b"value"
    assert tool_for(azure, AZURE_STORAGE_SAS_TOKEN="?" + azure.sas())("get", "k") == b"value"
    assert tool_for(azure, AZURE_STORAGE_SAS_TOKEN=azure.sas("r")).error("list", "").startswith("cannot_list")
    with_key = f"AccountName=account;AccountKey=hush;BlobEndpoint={azure.endpoint}"
    # The token is for another account.
    message = tool_for(azure, AZURE_STORAGE_CONNECTION_STRING=with_key, AZURE_STORAGE_ACCOUNT="other").error("get", "k")
    assert "account key" in message and "hush" not in message
    for other in ({"AZURE_STORAGE_ACCOUNT": "other"}, {"AZURE_STORAGE_SERVICE_ENDPOINT": "http://127.0.0.1:1"}):
        store = tool_for(azure, AZURE_STORAGE_CONNECTION_STRING=f"BlobEndpoint={azure.endpoint}", **other)
        assert "anonymous" in store.error("get", "k")


def test_a_name_that_azure_would_change_never_reaches_another_key(azure):
    store = tool_for(azure)
    store("put", "a/k", value=b"a's")
    for key in ("a./k", "a/k.", "a\\k"):
        assert store("get", key) == b"<absent>"
        assert "end in a dot" in store.error("put", key)
        store("erase", key)
    assert "end in a dot" in store.error("rename", "a", "b.")
    assert store("get", "a/k") == b"a's"
    assert "end in a dot" in StoreTool(f"{azure.base}/s.zarr.", azure.env).error("get", "k")


def test_a_write_that_google_throttles_is_merged_again_if_another_has_won(google):
    def throttle(request):
        if request.headers.get("x-goog-if-generation-match") == str(first):
            google.store("s.zarr/k", b"other")
            return google.error(429, "SlowDown")

    store, first = tool_for(google), google.blobs["s.zarr/k"].number
    google.intercept = throttle
    store("append", "k", value=b"!")
    assert store("get", "k") == b"other!"
    google.intercept = lambda request: google.error(429, "SlowDown") if request.method == "PUT" else None
    assert "429" in store.error("append", "k", value=b"!")


def test_a_token_in_an_az_url_is_used_and_never_shown(azure):
    store = tool_for(azure, "log=debug", **NO_CREDENTIALS)
    store.url += "?" + azure.sas("r")
    assert store("get", "k") == b"value"
    assert "hush" not in store.error("put", "k")


def test_the_blobs_that_blobfuse_keeps_for_folders_are_no_keys(azure):
    name = f"{azure.base}/s.zarr"

    @in_child
    def write():
        os.environ.update(azure.env)
        with open_file(name, "w") as file:
            for path in ("g/a", "g/b"):
                file.create_dataset(path, data=np.eye(4), chunks=(2, 2))

    for folder in {key[:slash] for key in azure.blobs for slash in range(len(key)) if key[slash] == "/"}:
        azure.store(folder, b"", {"x-ms-meta-hdi_isfolder": "true"})

    @in_child
    def change():
        os.environ.update(azure.env)
        with open_file(name, "r+") as file:
            assert list(file["g"]) == ["a", "b"]
            del file["g/a"]
            file.move("g/b", "b")
        with open_file(name, "r") as file:
            assert list(file["g"]) == [] and np.array_equal(file["b"], np.eye(4))

    assert not [key for key in azure.blobs if key.startswith(("s.zarr/g/a", "s.zarr/g/b"))]


def test_azures_conflicts_are_retried_or_explained(azure):
    store, conflicts = tool_for(azure), ["BlobModifiedWhileReading"]
    azure.intercept = lambda request: azure.error(409, conflicts.pop()) if conflicts else None
    store("put", "k", value=b"new")
    assert (conflicts, store("get", "k")) == ([], b"new")
    conflicts.append("SnapshotsPresent")
    assert "delete the blob's snapshots first" in store.error("erase", "k")


def test_a_move_waits_for_azures_copies(azure):
    store, azure.copy_polls = tool_for(azure), 2
    azure.store("s.zarr/a/c/\uffff", b"chunk")
    store("rename", "a", "b")
    assert {name: blob.value for name, blob in azure.blobs.items()} == {
        "s.zarr/k": b"value",
        "s.zarr/b/c/\uffff": b"chunk",
    }
    azure.poll_copy = lambda name: Reply(200, headers={"x-ms-copy-status": "failed"})
    assert "copy to 'd/c/" in store.error("rename", "b", "d")
    assert store("get", "b/c/\uffff") == b"chunk"
