"""The HTTP store against servers that misbehave as real ones do."""

import base64
import email.utils
import gzip
import random
import threading
import time

import pytest
from servers import free_port
from small_server import Reply
from store_tool import StoreTool

VALUE = random.Random(0).randbytes(3_000_000)


@pytest.fixture
def host(serve, tmp_path):
    (tmp_path / "s.zarr/a").mkdir(parents=True)
    (tmp_path / "s.zarr/a/zarr.json").write_bytes(b"{}")
    (tmp_path / "s.zarr/k").write_bytes(b"value")
    return serve(tmp_path)


@pytest.fixture
def store(host):
    return StoreTool(host.url + "/s.zarr", options="retries=1")


def test_a_get_is_one_request_and_only_404_is_absent(host, store):
    assert store("get", "k") == b"value"
    assert store("get", "other") == b"<absent>"
    assert [request.target for request in host.requests] == ["/s.zarr/k", "/s.zarr/other"]
    for status in (204, 400, 401, 403, 410, 500):
        host.intercept = lambda request, status=status: Reply(status)
        assert f"GET 'k' failed with HTTP status {status}" in store.error("get", "k")


def test_403_is_absent_only_with_the_option_that_its_message_names(host, store):
    host.intercept = lambda request: Reply(403)
    assert "forbidden=missing" in store.error("get", "k")
    store.options = "forbidden=missing"
    assert store("get", "k") == b"<absent>"
    assert store.error("put", "k").startswith("denied")


def test_requests_overlap_up_to_the_limit_on_reused_connections(host, store):
    together = threading.Barrier(4, timeout=20)
    host.intercept = lambda request: Reply(200, b"%d" % together.wait())
    store.options = "requests=4 retries=0"
    assert sorted(store("get_all", *["k"] * 12).split()) == sorted([b"0", b"1", b"2", b"3"] * 3)
    assert len({request.connection for request in host.requests}) == 4


def test_reads_are_right_while_one_request_in_five_fails(host, store):
    faults = [Reply(status) for status in (408, 429, 500, 502, 503, 504)]
    faults += [Reply(200, b"wrong", cut=2), Reply(200, cut=-1)]
    host.intercept = lambda request: Reply(200, request.path.encode()) if request.number % 5 else random.choice(faults)
    store.options = "retries=12"
    assert store("get_all", *range(200)).split() == [b"/s.zarr/%d" % key for key in range(200)]
    assert len(host.requests) >= 250


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(host, store, as_date):
    times = []

    def busy_once(request):
        times.append(time.time())
        pause = email.utils.formatdate(time.time() + 2, usegmt=True) if as_date else "1"
        return None if request.number else Reply(503, headers={"retry-after": pause})

    host.intercept = busy_once
    assert store("get", "k") == b"value"
    assert times[1] - times[0] > 0.9


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, b"value", cut=3),
        Reply(206, b"val", {"content-range": "bytes 0-4/5", "content-length": None}, cut=3),
        Reply(206, b"lue", {"content-range": "bytes 2-4/5"}),
        Reply(503, headers={"retry-after": "86400"}),
    ],
)
def test_a_lasting_fault_is_an_error_after_the_retries(host, store, reply):
    host.intercept = lambda request: reply
    store.options = "retries=1 timeout=1s"
    assert "GET 'k' failed" in store.error("get", "k", 0, 5)
    assert len(host.requests) == 2


def test_a_silent_or_absent_server_is_an_error(host, store):
    host.intercept = lambda request: time.sleep(2)
    store.options = "timeout=100ms retries=0"
    assert "timeout of 100 ms" in store.error("get", "k")
    assert "GET 'k' failed" in StoreTool(f"http://127.0.0.1:{free_port()}/s", options="retries=0").error("get", "k")


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, VALUE),
        Reply(200, VALUE, {"content-length": None}, cut=len(VALUE)),
        Reply(200, gzip.compress(VALUE, 1), {"content-encoding": "gzip"}),
        Reply(206, VALUE, {"content-range": f"bytes 0-{len(VALUE) - 1}/{len(VALUE)}"}),
    ],
)
def test_a_server_may_ignore_ranges(host, store, reply):
    host.intercept = lambda request: reply
    assert store("get", "k", 100_000, 50, 50) == VALUE[100_000:100_050]
    assert store("get", "k", "end", 50, 50) == VALUE[-50:]
    assert store("get", "k", len(VALUE) + 1, 50) == b""
    assert store.error("get", "k", 0, 10**9, 1000).startswith("damaged: 'k' is too large")


@pytest.mark.parametrize("status", [200, 403, 404, 405, 501])
def test_a_static_host_cannot_list_and_says_how_to_mend_it(host, store, status):
    host.intercept = lambda request: None if request.method in ("GET", "HEAD") else Reply(status, b"<html/>")
    message = store.error("list", "")
    assert message.startswith("cannot_list") and "consolidate" in message
    assert "neither lists nor deletes" in store.error("erase_folder", "a")
    store("erase_folder", "absent")
    if status != 200:
        assert "PUT 'k' failed" in store.error("put", "k")
        assert "MOVE 'a/' failed" in store.error("rename", "a", "b")


def test_webdav_without_listing_still_moves_and_deletes(serve, webdav):
    front = serve(upstream=webdav.port)
    front.intercept = lambda request: Reply(405) if request.method == "PROPFIND" else None
    store = StoreTool(webdav.url().replace(webdav.base, front.url))
    store("put", "a/zarr.json", value=b"{}")
    store("rename", "a", "b")
    assert store("get", "b/zarr.json") == b"{}"
    store("erase_folder", "b")
    assert store("get", "b/zarr.json") == b"<absent>"


def test_webdav_makes_no_folder_above_the_store(webdav):
    assert StoreTool(webdav.url() + "/inner.zarr").error("put", "a/k").startswith("not_found")


def test_the_query_and_credentials_go_with_every_key(host):
    env = {"H5ZARR_HTTP_TOKEN": "token", "H5ZARR_HTTP_HEADERS": "X-One: 1\r\nX-Two: a b\n"}
    StoreTool(host.url + "/my data.zarr/?sig=a%2Bb&x=1", env)("get", "é+?/0")
    StoreTool(host.url.replace("//", "//me:p%40ss@"), env)("get", "k")
    StoreTool(host.url, {"H5ZARR_HTTP_USER": "me", "H5ZARR_HTTP_PASSWORD": "p@ss"})("get", "k")
    StoreTool(host.url, env | {"H5ZARR_HTTP_HOST": "127.0.0.1:1"})("get", "k")
    first = host.requests[0]
    assert first.target == "/my%20data.zarr/%C3%A9%2B%3F/0?sig=a%2Bb&x=1"
    assert (first.headers["x-one"], first.headers["x-two"]) == ("1", "a b")
    basic = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert [request.headers.get("authorization") for request in host.requests] == ["Bearer token", basic, basic, None]


@pytest.mark.parametrize("login", ["", "me:hush@"])
def test_secrets_follow_redirects_within_the_origin_only(host, serve, tmp_path, login):
    other = serve(tmp_path)
    moves = {"/old/k": "/moved/k", "/moved/k": other.url + "/s.zarr/k"}
    host.intercept = lambda request: Reply(302, headers={"location": moves[request.path]})
    env = {"H5ZARR_HTTP_TOKEN": "hush", "H5ZARR_HTTP_HEADERS": "X-Key: hush"}
    assert StoreTool(host.url.replace("//", "//" + login) + "/old?sig=hush", env)("get", "k", 1, 3) == b"alu"
    assert host.requests[1].target == "/moved/k?sig=hush" and "authorization" in host.requests[1].headers
    assert "hush" not in repr(other.requests) and "authorization" not in other.requests[0].headers


def test_bad_redirects_are_refused(host, store):
    host.intercept = lambda request: Reply(302, headers={"location": f"file://{host.folder}/s.zarr/k"})
    assert store.error("get", "k").startswith("denied")
    host.intercept = lambda request: Reply(302, headers={"location": "/s.zarr/k"})
    assert "too many redirects" in store.error("get", "k")
    host.intercept = lambda request: Reply(200) if request.path == "/login" else Reply(302, b"", {"location": "/login"})
    assert "status 302" in store.error("put", "k")


def test_no_message_or_log_holds_a_secret(host):
    env = {"H5ZARR_HTTP_TOKEN": "hush", "H5ZARR_HTTP_HEADERS": "X-Key: hush"}
    store = StoreTool(host.url.replace("//", "//me:hush@") + "/s.zarr?sig=hush", env, "retries=0 log=debug")
    for reply in (Reply(401, b"hush"), Reply(200, cut=-1), Reply(307, headers={"location": "?sig=hush"})):
        host.intercept = lambda request, reply=reply: reply
        for call in ("get", "put", "list"):
            output = store.error(call, "k")
            assert f"{host.url}/s.zarr: {call} k" in output and f"{call}=1" in output and "hush" not in output
    for bad in ({"H5ZARR_HTTP_TOKEN": "hush\nX: 1"}, {"H5ZARR_HTTP_HEADERS": "Bearer hush"}):
        output = StoreTool(host.url, bad).error("get", "k")
        assert next(iter(bad)) in output and "hush" not in output


def test_tls_is_verified_and_never_given_up(host, serve, certificate):
    secure = serve(host.folder, certificate=certificate)
    assert "certificate" in StoreTool(secure.url).error("get", "s.zarr/k")
    store = StoreTool(secure.url, {"CURL_CA_BUNDLE": str(certificate)})
    assert store("get", "s.zarr/k") == b"value"
    secure.intercept = lambda request: Reply(302, headers={"location": host.url + request.target})
    assert "not https" in store.error("get", "s.zarr/k")


def test_a_put_over_tls_works_from_an_exit_handler(serve, certificate):
    secure = serve(certificate=certificate)
    secure.intercept = lambda request: Reply(200, headers={"connection": "close"}, cut=0)
    StoreTool(secure.url, {"CURL_CA_BUNDLE": str(certificate)})("put_at_exit", "k")
    assert secure.requests[-1].body == b"at exit"


def test_the_proxy_variable_is_honoured(host, serve):
    proxy = serve()
    proxy.intercept = lambda request: Reply(200, request.target.encode())
    store = StoreTool(host.url, {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
    assert store("get", "k").decode() == host.url + "/k"
    assert not host.requests
