"""The process that runs granian, as `serving.serve` directs it through standard input.

The first line holds the settings, the second says that the database is ready, and the end stops it.
granian starts its workers by importing the main module again. That is this file, so a user's script
needs no `__main__` guard, and a notebook keeps its signal handlers. Each process leaves when its
parent does, so that not even `kill -9` leaves the port answering.
"""

import io
import json
import multiprocessing
import os
import signal
import sys
import threading
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

_THREADS = 16  # twice limits.MOST_DOWNLOADS
_DESCRIPTORS = 10_240  # the most that macOS grants


def main() -> None:
    # Unbuffered, because a thread that waits on a buffered file breaks Python's exit.
    orders = io.FileIO(0, closefd=False)
    settings = json.loads(orders.readline())
    _allow_connections()
    server = Granian(
        "atlaspress",
        address=settings["host"],
        port=settings["port"],
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,  # browsers speak HTTP/2 only over TLS, which is a proxy's job
        workers=settings["workers"],
        blocking_threads=_THREADS,
        backpressure=2048,
        backpressure_timeout=10_000,
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=2,
        log_level=LogLevels.error,
    )
    # A worker waits until this pipe has something to read, and none ever takes it out.
    gate, opener = multiprocessing.Pipe(duplex=False)

    def obey() -> None:
        if orders.readline():
            opener.send_bytes(b"open")
            orders.read()
        server.signal_handler_interrupt()  # type: ignore[no-untyped-call]

    threading.Thread(target=obey, daemon=True).start()
    server.serve(target_loader=partial(_load, settings, gate), wrap_loader=False)


def _allow_connections() -> None:
    """300 browsers open six connections each, and macOS allows a process 256 by default."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _DESCRIPTORS:
            wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _load(settings: dict[str, Any], gate: Any) -> WSGIApplication:
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # until granian takes it: no traceback on Ctrl-C
    from atlaspress.server.application import create_application
    from atlaspress.server.state import State
    from atlaspress.server.turns import Turns

    gate.poll(None)
    database_url = State.locate(*settings["state"]).database_url
    return Turns(create_application(database_url=database_url, **settings["application"]))


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


if __name__ == "__main__":
    main()
