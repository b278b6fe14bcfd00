"""HTTP for one sequence of bytes: ranges, validators and content codings."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug.http import parse_accept_header, parse_etags
from werkzeug.wsgi import ClosingIterator

from atlaspress.server.limits import downloads

Headers = list[tuple[str, str]]

MOST_BUFFERED = 4 << 20
_STREAM_BLOCK = 1 << 18
_RANGE = re.compile(r"bytes=(\d{0,30})-(\d{0,30})", re.A)


@dataclass(frozen=True, slots=True)
class Resource:
    read: Callable[[int, int], bytes]  # offset and size
    size: int
    etag: str
    headers: Headers

    def respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "HTTP_IF_MATCH" in environ and not self._among(environ["HTTP_IF_MATCH"], weak=False):
            return self._refuse(start_response, "412 Precondition Failed")
        if "HTTP_IF_NONE_MATCH" in environ and self._among(environ["HTTP_IF_NONE_MATCH"]):
            kept = [pair for pair in self.headers if not pair[0].startswith("content-")]
            start_response("304 Not Modified", kept)
            return []
        if environ["REQUEST_METHOD"] == "HEAD":  # ranges are defined for GET alone
            start_response("200 OK", [*self.headers, ("content-length", str(self.size))])
            return []
        span = _requested_span(environ, self.size, self.etag)
        if span is None:
            status, headers, start, length = "200 OK", self.headers, 0, self.size
        elif span[0] < span[1]:
            status, start, length = "206 Partial Content", span[0], span[1] - span[0]
            headers = [*self.headers, ("content-range", f"bytes {start}-{span[1] - 1}/{self.size}")]
        else:
            whole = "content-range", f"bytes */{self.size}"
            return self._refuse(start_response, "416 Range Not Satisfiable", whole)
        if length <= MOST_BUFFERED:
            body = self.read(start, length)
            start_response(status, headers)  # the server states the length of a one-piece body
            return [body]
        if not downloads.acquire(blocking=False):
            return self._refuse(start_response, "503 Service Unavailable", ("retry-after", "5"))
        start_response(status, [*headers, ("content-length", str(length))])
        return ClosingIterator(self._blocks(start, start + length), downloads.release)

    def _among(self, header: str, *, weak: bool = True) -> bool:
        tags, own = parse_etags(header), self.etag.strip('"')
        return tags.contains_weak(own) if weak else tags.contains(own)

    def _refuse(
        self, start_response: StartResponse, status: str, *more: tuple[str, str]
    ) -> list[bytes]:
        sharing = [(name, value) for name, value in self.headers if name.startswith("access-")]
        start_response(status, [*sharing, *more, ("cache-control", "no-store")])
        return []

    def _blocks(self, start: int, stop: int) -> Iterator[bytes]:
        for offset in range(start, stop, _STREAM_BLOCK):
            yield self.read(offset, min(_STREAM_BLOCK, stop - offset))


def accepts_gzip(environ: WSGIEnvironment) -> bool:
    """Ranges count bytes of the plain body, so a request for one is never answered in gzip."""
    accepted = environ.get("HTTP_ACCEPT_ENCODING", "")
    if "HTTP_RANGE" in environ or not accepted:
        return False
    return accepted.startswith("gzip,") or parse_accept_header(accepted)["gzip"] > 0


def _requested_span(environ: WSGIEnvironment, size: int, etag: str) -> tuple[int, int] | None:
    """Start and stop, equal or reversed if impossible. RFC 9110 lets other forms be ignored."""
    match = _RANGE.fullmatch(environ.get("HTTP_RANGE", ""))
    if not match or environ.get("HTTP_IF_RANGE", etag) != etag:
        return None
    first, last = match.groups()
    if first:
        return int(first), min(int(last) + 1, size) if last else size
    return (max(size - int(last), 0), size) if last else None
