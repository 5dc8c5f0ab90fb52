"""One S3 bucket in memory, on 127.0.0.1, which fails the chosen requests. It checks no signature."""

import contextlib
import dataclasses
import email.utils
import hashlib
import re
import socket
import threading
import time
import urllib.parse
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers import BUCKET
from small_server import Reply, ranged

# Leases and probes are numbered apart, since they come from background threads, or once in a process.
SIDE_KEY = re.compile(r"(^|/)(_h5zarr_|\.h5zarr|_hdf5-writer\.)")


@dataclasses.dataclass
class Object:
    body: bytes
    signature: str = ""  # of the request that put it, which names the access key
    modified: float = dataclasses.field(default_factory=time.time)

    @property
    def etag(self):
        return f'"{hashlib.md5(self.body).hexdigest()}"'


def element(name, *content):
    return f"<{name}>{''.join(map(str, content))}</{name}>"


def error(status, code):
    return Reply(status, element("Error", element("Code", code)).encode())


def stamp(found):
    modified = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(found.modified))
    return element("LastModified", modified) + element("ETag", escape(found.etag))


def matches(condition, found):
    return found is not None and condition.strip('"') in ("*", found.etag.strip('"'))


def refusal(found, if_match, if_none_match=None):
    if if_match and found is None:
        return error(404, "NoSuchKey")
    if (if_match and not matches(if_match, found)) or (if_none_match and matches(if_none_match, found)):
        return error(412, "PreconditionFailed")
    return None


def keys_to_delete(body):
    return [item.findtext("{*}Key") for item in ElementTree.fromstring(body).findall("{*}Object")]


class MockS3:
    """Each request is one atomic step, as on AWS. The public methods control it from another process."""

    def __init__(self):
        self.lock = threading.Lock()  # guards all below
        self.objects, self.listener, self.is_counting = {}, None, False
        self.arm(False, 0, 0, "before")

    def listen(self):
        """Moves to a new port, of which no client has learnt anything yet. Open connections go on."""
        old, self.listener = self.listener, socket.create_server(("127.0.0.1", 0), backlog=256)
        threading.Thread(target=self._accept, args=[self.listener], daemon=True).start()
        if old:
            old.shutdown(socket.SHUT_RDWR)
        return self.listener.getsockname()[1]

    def keys(self, prefix):
        with self.lock:
            return {key[len(prefix) :]: found.body for key, found in self.objects.items() if key.startswith(prefix)}

    def fill(self, prefix, keys):
        with self.lock:
            self.objects |= {prefix + key: Object(body) for key, body in keys.items()}

    def clear(self):
        with self.lock:
            self.objects.clear()

    def age_leases(self, access_key=""):
        """Makes a writer's leases a minute older, so that nobody need wait to learn that it has gone."""
        with self.lock:
            for key, found in self.objects.items():
                if SIDE_KEY.search(key) and f"{access_key}/" in found.signature:
                    found.modified -= 60

    def arm(self, is_side, first, count, when):
        """Numbers the requests from 0 again. `count` of them fail, from number `first` of one series on."""
        with self.lock:
            self.is_side, self.first, self.left, self.when = is_side, first, count, when
            self.next, self.log = 0, []

    def set_counting(self, is_counting):
        with self.lock:
            self.is_counting = is_counting

    def take_log(self, ends_outage):
        with self.lock:
            if ends_outage and self.next > self.first:
                self.left = 0
            log, self.log = self.log, []
            return log

    def _accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._converse, args=[listener.accept()[0]], daemon=True).start()

    def _converse(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as stream, contextlib.suppress(ConnectionError):
            while line := stream.readline():
                method, target, _ = line.decode().split()
                headers = {}
                while line := stream.readline().strip():
                    name, _, value = line.decode().partition(":")
                    headers[name.lower()] = value.strip()
                length = int(headers.get("content-length", 0))
                body = stream.read(length)
                if len(body) < length:  # the client was killed
                    return
                with self.lock:
                    reply = self._answer(method, target, headers, body)
                if reply is None:
                    return
                fields = reply.headers | {
                    "content-length": len(reply.body),
                    "date": email.utils.formatdate(usegmt=True),
                }
                head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
                content = b"" if method == "HEAD" else reply.body
                connection.sendall(f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + content)

    def _answer(self, method, target, headers, body):
        """None closes the connection with no answer."""
        path, _, query = target.partition("?")
        key = urllib.parse.unquote(path).removeprefix(f"/{BUCKET}").removeprefix("/")
        query = dict(urllib.parse.parse_qsl(query, keep_blank_values=True))
        if "delete" in query:
            name, keys = "DELETE_MANY", keys_to_delete(body)
        elif "list-type" in query:
            name, keys = "LIST", [query.get("prefix", "")]
        elif "x-amz-copy-source" in headers:
            source = urllib.parse.unquote(headers["x-amz-copy-source"]).lstrip("/").removeprefix(f"{BUCKET}/")
            name, keys = "COPY", [source, key]
        else:
            name, keys = method, [key]
        when = self._judge(name, keys, [condition for condition in headers if condition.startswith("if-")])
        if when == "before":
            return error(500, "InternalError")
        if name == "DELETE_MANY":
            reply = self._delete_many(keys, keys[::2] if when == "partly" else [])
        elif name == "LIST":
            reply = self._list(query)
        elif name == "COPY":
            reply = self._copy(*keys, headers)
        else:
            reply = self._on_object(method, key, headers, body)
        return {"after": error(500, "InternalError"), "dropped": None}.get(when, reply)

    def _judge(self, name, keys, conditions):
        """How this request fails, if it does."""
        if not self.is_counting:
            return None
        is_side = all(SIDE_KEY.search(key) for key in keys)
        when = None
        if is_side == self.is_side:
            self.next += 1
            if self.next > self.first and self.left:
                when = self.when if self.next == self.first + 1 else "before"
                self.left -= 1
        elif self.next > self.first and self.left > 1:  # an outage takes both series
            when = "before"
        call = " ".join([name, *(repr(key.partition("/")[2]) for key in keys), *conditions])
        self.log.append((bool(when), is_side, call))
        return when

    def _on_object(self, method, key, headers, body):
        found = self.objects.get(key)
        if method in ("GET", "HEAD"):
            if found is None:
                return error(404, "NoSuchKey")
            reply = ranged(found.body, headers.get("range", ""))
            if matches(headers.get("if-none-match", ""), found):
                reply = Reply(304)
            reply.headers |= {"etag": found.etag, "last-modified": email.utils.formatdate(found.modified, usegmt=True)}
            return refusal(found, headers.get("if-match")) or reply
        if refused := refusal(found, headers.get("if-match"), headers.get("if-none-match")):
            return refused
        if method == "PUT":
            self.objects[key] = Object(body, headers.get("authorization", ""))
            return Reply(200, headers={"etag": self.objects[key].etag})
        if method == "DELETE":
            self.objects.pop(key, None)
            return Reply(204)
        return error(501, "NotImplemented")

    def _copy(self, source, key, headers):
        found = self.objects.get(source)
        refused = refusal(found, headers.get("x-amz-copy-source-if-match", "*"))
        refused = refused or refusal(self.objects.get(key), headers.get("if-match"), headers.get("if-none-match"))
        if refused:
            return refused
        self.objects[key] = Object(found.body)
        return Reply(200, element("CopyObjectResult", stamp(self.objects[key])).encode())

    def _delete_many(self, keys, spared):
        for key in set(keys) - set(spared):
            self.objects.pop(key, None)
        errors = [element("Error", element("Key", escape(key)), element("Code", "InternalError")) for key in spared]
        return Reply(200, element("DeleteResult", *errors).encode())

    def _list(self, query):
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        after = query.get("continuation-token", query.get("start-after", ""))
        encode = urllib.parse.quote if query.get("encoding-type") == "url" else escape
        entries = {}
        for key in sorted(key for key in self.objects if key.startswith(prefix)):
            cut = key.find(delimiter, len(prefix)) + 1 if delimiter else 0
            if cut:
                entries[key[:cut]] = element("CommonPrefixes", element("Prefix", encode(key[:cut])))
            else:
                found = self.objects[key]
                size = element("Size", len(found.body))
                entries[key] = element("Contents", element("Key", encode(key)), stamp(found), size)
        names = [name for name in entries if name > after]
        page = names[: int(query.get("max-keys", 1000))]
        head = element("EncodingType", "url") if encode is not escape else ""
        head += element("KeyCount", len(page)) + element("IsTruncated", str(page != names).lower())
        if page != names:
            head += element("NextContinuationToken", escape(page[-1]))
        return Reply(200, element("ListBucketResult", head, *map(entries.get, page)).encode())
