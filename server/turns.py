"""Keeps granian's spare threads out of the way of a flood of quick requests.

granian wakes an idle thread for each request. When answers take microseconds, waking threads and
passing the GIL among them costs a fifth of the server's time, and one thread alone is faster. Yet
a slow disk, an upload or a commit needs the others. So they rest for as long as one keeps up.
"""

import threading
import time
from collections.abc import Iterable
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wsgi import ClosingIterator

_STALLED_S = 0.003  # a thread that has begun no request for this long is busy, or has no work
_NAP_S = 0.01


class Turns:
    """WSGI middleware. An answer that is a list counts as quick; Flask's never are."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        # Unlocked: a race can only leave a second thread awake, or make one nap once too often.
        self._working, self._began = 0, 0.0

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        thread, now = threading.get_ident(), time.monotonic()
        if thread == self._working or now - self._began > _STALLED_S:
            self._working, self._began = thread, now
            return self._application(environ, start_response)
        return self._answer_and_rest(environ, start_response)

    def _answer_and_rest(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        head: list[Any] = []
        body = self._application(environ, cast("StartResponse", lambda *given: head.extend(given)))
        status, headers = head
        if isinstance(body, list) and any(body):
            # With its length stated, an answer is complete before granian closes its iterator.
            headers = [*headers, ("content-length", str(sum(map(len, body))))]
            body = ClosingIterator(body, self._rest)
        start_response(status, headers)
        return body

    def _rest(self) -> None:
        while time.monotonic() - self._began <= _STALLED_S:
            time.sleep(_NAP_S)
