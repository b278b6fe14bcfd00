"""The process that runs granian, started by `serving.serve` with its settings on standard input.

granian starts its workers by importing the main module again. That is this file, so a user's script
needs no `__main__` guard, and a notebook keeps its signal handlers. Each process leaves when its
parent does, so that not even `kill -9` leaves the port answering.
"""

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
from granian.constants import Interfaces
from granian.log import LogLevels

_THREADS = 16  # twice limits.MOST_DOWNLOADS
_DESCRIPTORS = 10_240  # the most that macOS grants


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    _allow_connections()
    server = Granian(
        "atlaspress",
        address=settings["host"],
        port=settings["port"],
        interface=Interfaces.WSGI,
        workers=settings["workers"],
        blocking_threads=_THREADS,
        backpressure=2048,
        backpressure_timeout=10_000,
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=2,
        log_level=LogLevels.error,
    )
    threading.Thread(target=_stop_when_input_closes, args=(server,), daemon=True).start()
    server.serve(target_loader=partial(_load, settings["application"]), wrap_loader=False)


def _allow_connections() -> None:
    """300 browsers open six connections each, and macOS allows a process 256 by default."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _DESCRIPTORS:
            wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _stop_when_input_closes(server: Any) -> None:
    os.read(0, 1)
    server.signal_handler_interrupt()


def _load(arguments: dict[str, Any]) -> WSGIApplication:
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # until granian takes it: no traceback on Ctrl-C
    from atlaspress.server.application import create_application

    return create_application(**arguments)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


if __name__ == "__main__":
    main()
