"""What holds for every page and API call: who may send it, its headers, and how it fails."""

import logging
from urllib.parse import urlsplit

import sqlalchemy as sa
from flask import (
    Flask,
    Response,
    abort,
    g,
    jsonify,
    make_response,
    redirect,
    render_template,
    request,
)
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import (
    BadRequest,
    HTTPException,
    RequestEntityTooLarge,
    ServiceUnavailable,
)

from atlaspress.atlas.errors import InputError
from atlaspress.server.context import current
from atlaspress.server.data.files import GoneError
from atlaspress.server.limits import MOST_BODY_BYTES, downloads

CONTENT_POLICY = "; ".join(
    [
        "default-src 'self'",
        "script-src 'self' 'unsafe-eval'",  # Neuroglancer compiles code at run time
        "style-src 'self' 'unsafe-inline'",
        "img-src 'self' data: blob:",
        "worker-src 'self' blob:",
        "connect-src 'self' data: blob:",
        "object-src 'none'",
        "base-uri 'self'",
        "form-action 'self'",
    ]
)
_log = logging.getLogger(__name__)


def guard(app: Flask) -> None:
    app.config["MAX_CONTENT_LENGTH"] = MOST_BODY_BYTES
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.after_request(_count_download)  # runs first, being registered last
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(InputError, lambda error: _explain(BadRequest(str(error))))
    app.register_error_handler(RequestEntityTooLarge, _explain_size)
    app.register_error_handler(sa.exc.OperationalError, _explain_outage)
    for lost in (FileNotFoundError, GoneError):
        app.register_error_handler(lost, _repeat_after_rebuild)


def _refuse_other_sites() -> None:
    """Browsers name the origin of every request that can change something, and pages cannot lie."""
    origin = request.origin
    if request.method in ("GET", "HEAD", "OPTIONS") or origin in (None, current().address.origin):
        return
    if str(origin).partition("://")[2] != request.headers.get("Host"):
        abort(403, "This request came from another site's page, and was refused.")


def _add_headers(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", CONTENT_POLICY)
    response.headers.setdefault("Cache-Control", "private, no-cache")
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    if response.status_code == 308:  # Flask adds a missing slash by way of the Host header
        response.location = urlsplit(response.location)._replace(scheme="", netloc="").geturl()
        response.set_data(b"")
    return response


def _count_download(response: Response) -> Response:
    if not response.is_streamed or response.status_code != 200:
        return response
    if not downloads.acquire(blocking=False):
        busy = "The server is busy with other downloads. Try again in a minute."
        return _explain(ServiceUnavailable(busy, retry_after=60))
    response.call_on_close(downloads.release)
    return response


def _explain(error: HTTPException) -> Response:
    if request.path.startswith("/api/"):
        response = jsonify(error=error.description)
    else:
        response = make_response(render_template("author/refusal.html", error=error))
    response.status_code = error.code or 500
    response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    if error.code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _explain_size(error: RequestEntityTooLarge) -> Response:
    error.description = f"The request is too large. The most is {MOST_BODY_BYTES // 10**6} MB."
    return _explain(error)


def _repeat_after_rebuild(error: Exception) -> ResponseReturnValue:
    """A rebuild may remove a part between a request's reading the manifest and reading the part."""
    opened = g.get("atlas")
    newest = opened and current().catalogue.newest(opened.manifest.id)
    if not newest or newest.atlas is opened:
        raise error
    return redirect(request.script_root + request.full_path, 307)


def _explain_outage(error: sa.exc.OperationalError) -> Response:
    _log.error("The database failed: %s", error.orig)
    return _explain(ServiceUnavailable("The server's database is not answering. Try again soon."))
