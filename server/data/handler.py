"""The WSGI application behind `/data/<atlas>/`."""

import threading
from collections.abc import Iterable
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

import xxhash

from atlaspress.atlas import shards
from atlaspress.atlas.manifest import MANIFEST
from atlaspress.server.access import Access
from atlaspress.server.catalogue import Build, Catalogue
from atlaspress.server.data import chunks
from atlaspress.server.data.files import GoneError, NotFoundError, OpenFile, open_file
from atlaspress.server.data.resources import MOST_BUFFERED, Headers, Resource, accepts_gzip
from atlaspress.server.media_types import FOR_EVER, media_type, split_part

PREFIX = "/data/"
_ANY_ORIGIN = [
    ("access-control-allow-origin", "*"),
    ("access-control-expose-headers", "Content-Range, Content-Length, ETag"),
]
_METHODS = "GET, HEAD, OPTIONS"
_PREFLIGHT = [
    ("allow", _METHODS),
    ("access-control-allow-origin", "*"),
    ("access-control-allow-methods", _METHODS),
    ("access-control-allow-headers", "Range, If-Range, If-Match, If-None-Match"),
    ("access-control-max-age", "86400"),
]
_NEVER_STORE = ("cache-control", "no-store")
_MOST_OPEN = 256
_OPEN_S = 2.0  # an open file keeps its disk space, and on Windows cannot be deleted


class DataHandler:
    def __init__(self, catalogue: Catalogue, access: Access) -> None:
        self._catalogue, self._access = catalogue, access
        self._files: dict[tuple[Path, str], OpenFile] = {}
        self._ready: dict[str, tuple[Build, Resource]] = {}  # files of parts, by request path
        self._closing = threading.Lock()  # held while a timer runs

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        method, address = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        if method != "GET" and method != "HEAD":
            status = "204 No Content" if method == "OPTIONS" else "405 Method Not Allowed"
            start_response(status, _PREFLIGHT)
            return []
        atlas_id, _, path = address[len(PREFIX) :].partition("/")
        ready = self._ready.get(address)
        immutable = ready or split_part(path)
        build = self._catalogue.recent(atlas_id) if immutable else self._catalogue.newest(atlas_id)
        if not build or not self._access.may_view(environ, build.atlas.manifest):
            start_response("404 Not Found", [_NEVER_STORE])
            return []
        if ready and ready[0] is build:
            return ready[1].respond(environ, start_response)
        sharing = [] if build.atlas.manifest.private else _ANY_ORIGIN
        headers = [*sharing, _caching(build, bool(immutable))]
        try:
            resource = self._find(build, path, environ, headers)
        except NotFoundError:
            # Browsers log every 404 as an error, so the viewer asks for empty chunks as 204.
            quiet = immutable and environ.get("QUERY_STRING") == "empty"
            start_response("204 No Content" if quiet else "404 Not Found", headers)
            return []
        except GoneError:
            start_response("410 Gone", [*sharing, _NEVER_STORE])
            return []
        return resource.respond(environ, start_response)

    def _find(
        self, build: Build, path: str, environ: WSGIEnvironment, headers: Headers
    ) -> Resource:
        root = build.atlas.path
        path = path.encode("latin-1").decode(errors="replace")  # as WSGI spells UTF-8
        kind = media_type(path)
        if path == MANIFEST:
            return _in_memory(build.text, kind, environ, headers)
        if path.startswith(chunks.CHUNKS):
            path = path.removeprefix(chunks.CHUNKS)
            found = chunks.find(root, path)
            if isinstance(found, bytes):
                return _in_memory(found, kind, environ, headers)
            if found:
                return self._piece(root, found, environ, headers)
        file = self._open(root, path)
        size = file.status.st_size
        if kind.startswith(("text/", "application/json")) and size <= MOST_BUFFERED:
            return _in_memory(file.read(0, size), kind, environ, headers)
        # A part's address names its content, so servers with copies of it agree on the tag.
        in_part = split_part(path)
        etag = f'"{0 if in_part else file.status.st_mtime_ns:x}-{size:x}"'
        resource = Resource(file.read, size, etag, _describe(kind, etag, headers))
        if in_part:
            self._ready[environ["PATH_INFO"]] = build, resource
            self._close_soon()
        return resource

    def _piece(
        self, root: Path, piece: chunks.Piece, environ: WSGIEnvironment, headers: Headers
    ) -> Resource:
        file = self._open(root, piece.file)
        if piece.gzipped:
            data = file.read(piece.offset, piece.size)
            return _in_memory(data, piece.media_type, environ, headers, gzipped=True)
        etag = f'"{piece.offset:x}-{piece.size:x}"'
        described = _describe(piece.media_type, etag, headers)
        return Resource(lambda at, n: file.read(piece.offset + at, n), piece.size, etag, described)

    def _open(self, root: Path, path: str) -> OpenFile:
        if file := self._files.get((root, path)):
            return file
        file = open_file(root, path)
        if split_part(path):
            if len(self._files) >= _MOST_OPEN:
                self._files, self._ready = {}, {}
            self._files[root, path] = file
            self._close_soon()
        return file

    def _close_soon(self) -> None:
        def close() -> None:
            self._closing.release()
            self._files, self._ready = {}, {}

        if self._closing.acquire(blocking=False):
            timer = threading.Timer(_OPEN_S, close)
            timer.daemon = True
            timer.start()


def _caching(build: Build, immutable: bool) -> tuple[str, str]:
    audience = "private" if build.atlas.manifest.private else "public"
    return "cache-control", f"{audience}, {FOR_EVER if immutable else 'no-cache'}"


def _describe(kind: str, etag: str, headers: Headers) -> Headers:
    described = [*headers, ("content-type", kind), ("etag", etag), ("accept-ranges", "bytes")]
    if kind != chunks.Piece.media_type:
        # A page in an atlas, such as a report, gets no hold on the visitor's cookies.
        described.append(("content-security-policy", "sandbox allow-scripts"))
        described.append(("x-content-type-options", "nosniff"))
    return described


def _in_memory(
    data: bytes, kind: str, environ: WSGIEnvironment, headers: Headers, *, gzipped: bool = False
) -> Resource:
    """Bytes that are worth compressing, in whichever coding the client takes."""
    headers = [*headers, ("vary", "Accept-Encoding")]
    if accepts_gzip(environ):
        headers.append(("content-encoding", "gzip"))
        body = data if gzipped else shards.gzipped(data)
    else:
        body = chunks.gunzip(data) if gzipped else data
    etag = f'"{xxhash.xxh3_64_hexdigest(body)}"'
    return Resource(
        lambda at, n: body[at : at + n], len(body), etag, _describe(kind, etag, headers)
    )
