"""Google Cloud Storage's XML API and Azure's Blob service, in memory, as their documentation describes them.

Start one with `serve(kind=GoogleMock)`. Each has one bucket, and is strict about what the real service would refuse.
"""

import base64
import dataclasses
import email.utils
import hashlib
import hmac
import itertools
import re
import threading
import time
from urllib.parse import parse_qsl, quote, unquote
from xml.sax.saxutils import escape

from small_server import Reply, SmallServer, ranged
from support import need


def crc32c(value):
    return base64.b64encode(need("google_crc32c").value(value).to_bytes(4)).decode()


def element(name, text):
    return f"<{name}>{escape(str(text))}</{name}>"


def query_of(request):
    return dict(parse_qsl(request.target.partition("?")[2], keep_blank_values=True))


@dataclasses.dataclass
class Blob:
    value: bytes
    metadata: dict
    number: int
    time: float = dataclasses.field(default_factory=time.time)


class BucketMock(SmallServer):
    """`env` leads a client here, with credentials. With `is_public`, anyone may read and list."""

    page_size = 400
    is_public = False

    def __init__(self, folder=None):
        super().__init__(folder)
        self.blobs, self.numbers, self.changing = {}, itertools.count(1_700_000_000_000_000), threading.Lock()

    def usual_reply(self, request):
        with self.changing:
            reply = self.reply_to(request)
        reply.headers["date"] = email.utils.formatdate(usegmt=True)
        return reply

    def store(self, name, value, metadata=None):
        self.blobs[name] = Blob(value, metadata or {}, next(self.numbers))
        return self.blobs[name]

    def download(self, blob, wanted):
        reply = ranged(blob.value, wanted)
        reply.headers |= blob.metadata | self.tags(blob)
        reply.headers["last-modified"] = email.utils.formatdate(blob.time, usegmt=True)
        return reply

    def page(self, names, query, token):
        """The names on a page, with a slash after each folder, and the next page's token, which needs escaping."""
        prefix, after = query.get("prefix", ""), bytes.fromhex(token.removeprefix("+/=")).decode()
        rests = [name[len(prefix) :] for name in names if name.startswith(prefix)]
        found = {prefix + ("".join(rest.partition("/")[:2]) if "delimiter" in query else rest) for rest in rests}
        left = sorted(name for name in found if name > after)
        shown = left[: self.page_size]
        return shown, "+/=" + shown[-1].encode().hex() if shown != left else ""


class GoogleMock(BucketMock):
    base = "gs://bucket"
    token, access_key, secret = "ya29.hush", "GOOG1EKEY", "hush+secret/key"

    def __init__(self, folder=None):
        super().__init__(folder)
        self.sign_in("token")

    def sign_in(self, way):
        tokens = ["CLOUDSDK_AUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "GCS_OAUTH_TOKEN"]
        self.env |= dict.fromkeys([*tokens, "GS_NO_SIGN_REQUEST", "GS_USER_PROJECT"], "") | {
            "STORAGE_EMULATOR_HOST": self.url,
            "GOOGLE_OAUTH_ACCESS_TOKEN": self.token * (way == "token"),
            "GS_ACCESS_KEY_ID": self.access_key * (way == "hmac"),
            "GS_SECRET_ACCESS_KEY": self.secret * (way == "hmac"),
        }

    @staticmethod
    def error(status, code):
        return Reply(status, f"<?xml version='1.0'?><Error>{element('Code', code)}</Error>".encode())

    @staticmethod
    def tags(blob):
        return {"etag": f'"{hashlib.md5(blob.value).hexdigest()}"', "x-goog-generation": blob.number}

    def expected_signature(self, request):
        names = sorted(name for name in request.headers if name == "host" or name.startswith("x-goog-"))
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query_of(request).items()))
        lines = [request.method, quote(request.path), query, *(f"{n}:{request.headers[n]}" for n in names), ""]
        canonical = "\n".join([*lines, ";".join(names), request.headers.get("x-goog-content-sha256", "")])
        now = request.headers.get("x-goog-date", "")
        scope = f"{now[:8]}/auto/storage/goog4_request"
        summary = "\n".join(["GOOG4-HMAC-SHA256", now, scope, hashlib.sha256(canonical.encode()).hexdigest()])
        key = f"GOOG4{self.secret}".encode()
        for part in [*scope.split("/"), summary]:
            key = hmac.digest(key, part.encode(), "sha256")
        credential = f"Credential={self.access_key}/{scope}"
        return f"GOOG4-HMAC-SHA256 {credential}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"

    def refusal(self, request):
        given = request.headers.get("authorization")
        if any(name.startswith("x-amz-") for name in request.headers):
            return self.error(400, "ExcessHeaderValues")
        if given is None:
            return None if self.is_public and request.method in ("GET", "HEAD") else self.error(403, "AccessDenied")
        if given.startswith("Bearer "):
            return None if given == f"Bearer {self.token}" else self.error(401, "AuthenticationRequired")
        return None if given == self.expected_signature(request) else self.error(403, "SignatureDoesNotMatch")

    def reply_to(self, request):
        bucket, _, name = request.path[1:].partition("/")
        blob = self.blobs.get(name)
        if refusal := self.refusal(request):
            return refusal
        if bucket != "bucket":
            return self.error(404, "NoSuchBucket")
        if not name:
            return self.listing(query_of(request)) if request.method == "GET" else self.error(400, "InvalidArgument")
        if request.method == "PUT":
            return self.upload(request, name, blob)
        if blob is None:
            return self.error(404, "NoSuchKey")
        if request.method == "DELETE":
            del self.blobs[name]
            return Reply(204)
        return self.download(blob, request.headers.get("range", ""))

    def upload(self, request, name, old):
        """If-Match and If-None-Match are only for reads."""
        headers = request.headers
        if headers.get("x-goog-if-generation-match") not in (None, str(old.number if old else 0)):
            return self.error(412, "PreconditionFailed")
        if "x-goog-copy-source" in headers:
            source = self.blobs.get(unquote(headers["x-goog-copy-source"]).removeprefix("/bucket/"))
            if source is None:
                return self.error(404, "NoSuchKey")
            return Reply(200, b"<CopyObjectResult/>", self.tags(self.store(name, source.value, source.metadata)))
        if headers.get("x-goog-hash") != f"crc32c={crc32c(request.body)}":
            return self.error(400, "BadDigest")
        metadata = {key: text for key, text in headers.items() if key.startswith(("x-goog-meta-", "cache-control"))}
        return Reply(200, headers=self.tags(self.store(name, request.body, metadata)))

    def listing(self, query):
        assert query["list-type"] == "2"
        names, token = self.page(self.blobs, query, query.get("continuation-token", ""))
        text = element("IsTruncated", str(bool(token)).lower()) + element("NextContinuationToken", token) * bool(token)
        for name in names:
            if "delimiter" in query and name.endswith("/") and name != query["prefix"]:
                text += f"<CommonPrefixes>{element('Prefix', name)}</CommonPrefixes>"
            else:
                blob = self.blobs[name]
                fields = element("Key", name) + element("ETag", self.tags(blob)["etag"])
                text += f"<Contents>{fields}{element('Size', len(blob.value))}</Contents>"
        namespace = "http://doc.s3.amazonaws.com/2006-03-01"
        return Reply(200, f"<ListBucketResult xmlns='{namespace}'>{text}</ListBucketResult>".encode())


class AzureMock(BucketMock):
    """With `has_directories`, the account has a hierarchical namespace. A copy is pending for `copy_polls` HEADs."""

    base = "az://container"
    signature = "hush+sig/=="
    has_directories = False
    copy_polls = 0

    def __init__(self, folder=None):
        super().__init__(folder)
        self.directories, self.copies = set(), {}
        self.endpoint = f"{self.url}/account"
        self.env |= {
            "AZURE_STORAGE_CONNECTION_STRING": "",
            "AZURE_STORAGE_SERVICE_ENDPOINT": self.endpoint,
            "AZURE_STORAGE_SAS_TOKEN": self.sas(),
            "AZURE_STORAGE_SAS_KEY": "",
        }

    def sas(self, permissions="rwdl"):
        return f"sv=2022-11-02&sr=c&sp={permissions}&sig={quote(self.signature, safe='')}"

    @staticmethod
    def error(status, code):
        body = f"\ufeff<?xml version='1.0' encoding='utf-8'?><Error>{element('Code', code)}</Error>"
        return Reply(status, body.encode(), {"x-ms-error-code": code})

    @staticmethod
    def tags(blob):
        return {"etag": f'"0x{blob.number:X}"'}

    def refusal(self, method, query):
        needed = "l" if "comp" in query else {"PUT": "w", "DELETE": "d"}.get(method, "r")
        if "sig" not in query:
            return None if self.is_public and needed in "rl" else self.error(404, "ResourceNotFound")
        if query["sig"] != self.signature:
            return self.error(403, "AuthenticationFailed")
        return None if needed in query["sp"] else self.error(403, "AuthorizationPermissionMismatch")

    def reply_to(self, request):
        container, _, name = request.path.removeprefix("/account/").partition("/")
        name = re.sub(r"\.+(/|$)", r"\1", name).replace("\\", "/")
        query, blob = query_of(request), self.blobs.get(name)
        if "authorization" in request.headers or request.headers.get("x-ms-version", "") < "2021-02-12":
            return self.error(400, "InvalidHeaderValue")
        if refusal := self.refusal(request.method, query):
            return refusal
        if container != "container":
            return self.error(404, "ContainerNotFound")
        if not name:
            assert (query["restype"], query["comp"]) == ("container", "list")
            return self.listing(query)
        if request.method == "PUT":
            return self.upload(request, name, blob)
        if request.method == "DELETE" and name in self.directories:
            if any(other.startswith(name + "/") for other in [*self.blobs, *self.directories]):
                return self.error(409, "DirectoryIsNotEmpty")
            self.directories.remove(name)
            return Reply(202)
        if blob is None:
            return self.error(404, "BlobNotFound")
        if request.method == "DELETE":
            del self.blobs[name]
            return Reply(202)
        if name in self.copies:
            return self.poll_copy(name)
        wanted = request.headers.get("range", "")
        return self.download(blob, "" if wanted.startswith("bytes=-") else wanted)

    def store(self, name, value, metadata=None):
        if self.has_directories:
            self.directories |= {name[: slash.start()] for slash in re.finditer("/", name)}
        return super().store(name, value, metadata)

    def upload(self, request, name, old):
        headers = request.headers
        metadata = {key: text for key, text in headers.items() if key.startswith("x-ms-meta-")}
        if not all(key.removeprefix("x-ms-meta-").isidentifier() for key in metadata):
            return self.error(400, "InvalidMetadata")
        if headers.get("if-none-match") == "*" and old:
            return self.error(409, "BlobAlreadyExists")
        if headers.get("if-match") not in (None, old and self.tags(old)["etag"]):
            return self.error(412, "ConditionNotMet")
        if "x-ms-copy-source" in headers:
            return self.start_copy(name, *headers["x-ms-copy-source"].split("?"))
        if headers.get("x-ms-blob-type") != "BlockBlob":
            return self.error(400, "MissingRequiredHeader")
        return Reply(201, headers=self.tags(self.store(name, request.body, metadata)))

    def start_copy(self, name, url, sas=""):
        source = self.blobs.get(unquote(url.removeprefix(f"{self.endpoint}/container/")))
        if source is None or self.refusal("GET", dict(parse_qsl(sas))):
            return self.error(404, "CannotVerifyCopySource")
        if name in self.copies:
            return self.error(409, "PendingCopyOperation")
        self.store(name, b"" if self.copy_polls else source.value, source.metadata)
        if self.copy_polls:
            self.copies[name] = (source, self.copy_polls)
        return Reply(202, headers={"x-ms-copy-status": "pending" if self.copy_polls else "success"})

    def poll_copy(self, name):
        source, polls = self.copies.pop(name)
        if polls > 1:
            self.copies[name] = (source, polls - 1)
        else:
            self.store(name, source.value, source.metadata)
        return Reply(200, headers={"x-ms-copy-status": "pending" if polls > 1 else "success"})

    def listing(self, query):
        is_shallow, prefix = "delimiter" in query, query.get("prefix", "")
        directories = {name + "/" * is_shallow for name in self.directories} - {prefix}
        names, marker = self.page([*self.blobs, *directories], query, query.get("marker", ""))
        text = ""
        for name in names:
            is_xml = not re.search("[\ufffe\uffff]", name)
            shown = element("Name", name) if is_xml else f'<Name Encoded="true">{quote(name)}</Name>'
            if is_shallow and name.endswith("/") and name != prefix:
                text += f"<BlobPrefix>{shown}</BlobPrefix>"
                continue
            blob = self.blobs.get(name, Blob(b"", {}, 0))
            fields = element("Etag", self.tags(blob)["etag"].strip('"')) + element("Content-Length", len(blob.value))
            fields += element("ResourceType", "file" if name in self.blobs else "directory") * self.has_directories
            metadata = blob.metadata if query.get("include") == "metadata" else {}
            marks = "".join(element(key.removeprefix("x-ms-meta-"), value) for key, value in metadata.items())
            text += f"<Blob>{shown}<Properties>{fields}</Properties><Metadata>{marks}</Metadata></Blob>"
        text = f"<EnumerationResults><Blobs>{text}</Blobs>{element('NextMarker', marker)}</EnumerationResults>"
        return Reply(200, f"\ufeff<?xml version='1.0' encoding='utf-8'?>{text}".encode())
