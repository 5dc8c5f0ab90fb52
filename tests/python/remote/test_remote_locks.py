"""One writer at a time on a web server, by whichever kind of lock it can keep."""

import os
import shutil
import signal
import time
from email.utils import formatdate
from pathlib import Path

import h5py
import pytest
from children import context, finish, in_child, start
from samples import FAILURE
from servers import ask
from small_server import Reply
from support import open_file, run_python

SHORT_TERM = "timeout=4s"
OPENS = "import ctypes, sys, h5py; file = h5py.File(*sys.argv[1:]); ctypes.CDLL(None).exit(0)"


def like_nginx(server, makes_folders=True, has_conditions=False):
    """Has a small server answer as nginx does without its dav_ext module: no LOCK, no listing and no conditions."""

    def answer(request):
        path = Path(server.folder, request.path.lstrip("/"))
        if request.method in ("GET", "HEAD") and path.is_file():
            dates = {"date": formatdate(usegmt=True), "last-modified": formatdate(path.stat().st_mtime, usegmt=True)}
            return Reply(200, path.read_bytes(), dates)
        if request.method == "PUT":
            if not makes_folders:
                path.parent.mkdir(parents=True, exist_ok=True)
            if not path.parent.is_dir():
                return Reply(500)
            if has_conditions and "if-none-match" in request.headers and path.exists():
                return Reply(412)
            path.write_bytes(request.body)
        elif request.method == "MKCOL" and makes_folders:
            if path.exists() or not path.parent.is_dir():
                return Reply(405 if path.exists() else 409)
            path.mkdir()
        elif request.method == "DELETE" and path.exists():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        else:
            return Reply(404 if request.method in ("GET", "HEAD", "DELETE") else 405)
        return Reply(201)

    def one_at_a_time(request):
        with server.lock:
            return answer(request)

    server.intercept = one_at_a_time
    return server


@pytest.fixture
def places(webdav, serve, tmp_path):
    """For each kind of lock, the URL of a store with one dataset, and its folder."""
    url = webdav.url()
    found = [(url, webdav.folder / url.rpartition("/")[2])]
    for name, quirks in [("folder", {}), ("file", {"makes_folders": False, "has_conditions": True})]:
        found.append((f"{like_nginx(serve(tmp_path), **quirks).url}/{name}.zarr", tmp_path / f"{name}.zarr"))
    in_child(lambda: [create(url) for url, _ in found])
    return found


def create(url, options=""):
    with open_file(url, "w", options) as file:
        file["g/a"] = [0, 0, 0]


def values(url):
    return in_child(lambda: h5py.File(url)["g/a"][...].tolist())


def is_refused(url):
    try:
        open_file(url, "r+", SHORT_TERM).close()
    except OSError as error:
        assert "another writer" in str(error)
        return True
    return False


def side_by_side(work, places):
    finish(*[start(work, url) for url, _ in places])
    assert [name for _, folder in places for name in os.listdir(folder) if "writer" in name] == []


def paused_writer(url, then):
    """A child that has written one element, and has stopped itself."""

    def write():
        file = open_file(url, "r+", SHORT_TERM)
        file["g/a"][0] = 1
        file.flush()
        os.kill(os.getpid(), signal.SIGSTOP)
        then(file)

    child = start(write)
    os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    return child


def write_when_free(url):
    deadline = time.monotonic() + 30
    while is_refused(url):
        assert time.monotonic() < deadline
        time.sleep(0.25)
    with h5py.File(url, "r+") as file:
        file["g/a"][1] = 2


def test_a_second_writer_is_refused_until_the_first_closes(places):
    def work(url):
        with open_file(url, "w", "format=2") as file:
            file["g/a"] = [1, 2, 3]
            file.flush()
            assert "another writer" in run_python(OPENS, url, "w", check=False).stderr
            assert values(url) == [1, 2, 3]
        assert not is_refused(url)

    side_by_side(work, places)


def test_the_lock_is_given_back_at_exit(places):
    side_by_side(lambda url: run_python(OPENS, url, "r+"), places)


def test_a_lock_lasts_as_long_as_its_writer_runs(places):
    """Each story takes a lock's whole term, so they all run at once, on stores of their own."""

    def is_renewed(url):
        with open_file(url, "r+", SHORT_TERM) as file:
            time.sleep(5)
            assert "another writer" in run_python(OPENS, url, "r+", check=False).stderr
            file["g/a"][0] = 1
        assert values(url) == [1, 0, 0]

    def ends_after_a_kill(url):
        paused_writer(url, None).kill()
        write_when_free(url)
        assert values(url) == [1, 2, 0]

    def is_lost_to_a_successor(url):
        def write_again(file):
            with pytest.raises(FAILURE, match="lapsed"):
                file["g/a"][2] = 3
                file.flush()

        child = paused_writer(url, write_again)
        write_when_free(url)
        os.kill(child.pid, signal.SIGCONT)
        finish(child)
        assert values(url) == [1, 2, 0]

    def is_regained_if_nobody_came(url):
        def write_again(file):
            file["g/a"][2] = 3
            file.close()

        child = paused_writer(url, write_again)
        time.sleep(5)
        os.kill(child.pid, signal.SIGCONT)
        finish(child)
        assert values(url) == [1, 0, 3] and not is_refused(url)

    def tell(story, url):
        create(url)
        story(url)

    stories = [is_renewed, ends_after_a_kill, is_lost_to_a_successor, is_regained_if_nobody_came]
    finish(*[start(tell, story, f"{url}.{story.__name__}") for story in stories for url, _ in places])


def test_of_racing_writers_at_most_one_is_in_at_a_time(places):
    for url, _ in places:
        line_up, counted = context.Barrier(3), context.Value("i", 0)

        def count(url=url, line_up=line_up, counted=counted):
            line_up.wait()
            for _ in range(4):
                try:
                    file = h5py.File(url, "r+")
                except OSError:
                    continue
                file["g/a"][0] += 1
                file.close()
                with counted.get_lock():
                    counted.value += 1

        finish(*[start(count) for _ in range(3)])
        assert values(url)[0] == counted.value > 0


def test_a_forked_child_neither_writes_nor_gives_the_lock_back(places):
    source = f"""
        import os, subprocess, sys, h5py
        file = h5py.File(sys.argv[1], "r+")
        if os.fork() == 0:
            try:
                file.create_group("child")
            except Exception as error:
                print(error)
            file.close()
            sys.exit()
        os.wait()
        subprocess.run([sys.executable, "-c", {OPENS!r}, sys.argv[1], "r+"])
        file["g/a"][0] = 1
        file.close()
    """

    def work(url):
        done = run_python(source, url)
        assert "forked child" in done.stdout and "another writer" in done.stderr
        assert values(url) == [1, 0, 0]

    side_by_side(work, places)


def test_a_failed_open_makes_no_folder(webdav):
    url = webdav.url()
    with pytest.raises(FileNotFoundError):
        h5py.File(url, "r+")
    assert ask(webdav.port, "PROPFIND", url.removeprefix(webdav.base), headers={"depth": "0"})[0] == 404


@pytest.mark.parametrize("pretends", [False, True])
def test_a_server_that_cannot_lock_needs_writers_one(serve, tmp_path, pretends):
    server = like_nginx(serve(tmp_path), makes_folders=False)
    plain, url = server.intercept, f"{server.url}/test.zarr"
    if pretends:
        granted = Reply(201, headers={"lock-token": "<urn:x>"})
        server.intercept = lambda request: granted if request.method in ("LOCK", "MKCOL") else plain(request)
    in_child(create, url, "writers=one")
    before = sorted(tmp_path.rglob("*"))
    for mode in ("r+", "w"):
        assert "writers=one" in in_child(lambda mode=mode: str(pytest.raises(OSError, h5py.File, url, mode).value))
    assert sorted(tmp_path.rglob("*")) == before and values(url) == [0, 0, 0]


def test_format_2_on_a_server_that_lists_no_dotted_names(serve, webdav):
    """nginx's dav_ext module does that."""

    def hide(request):
        reply = front.usual_reply(request)
        if request.method == "PROPFIND":
            parts = reply.body.split(b"<D:response>")
            reply.body = b"<D:response>".join(part for part in parts if b"/.z" not in part)
            reply.body += b"" if reply.body.endswith(b"multistatus>") else b"</D:multistatus>"
            reply.headers["content-length"] = len(reply.body)
        return reply

    front = serve(upstream=webdav.port)
    front.intercept, url = hide, webdav.url().replace(webdav.base, front.url)

    @in_child
    def client():
        create(url, "format=2")
        create(url, "format=2")
        with h5py.File(url, "r+") as file:
            file.create_group("empty")
            file.move("empty", "moved")
            del file["g"]
        assert list(h5py.File(url)) == ["moved"]
