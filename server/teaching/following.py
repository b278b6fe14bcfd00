"""The WSGI application behind `/live/<class>`, which each student asks four times a second.

An open stream for each student would hold one of the server's few threads. Polling holds nothing,
passes any proxy, and needs no more than the next request to outlive a dropped line or a restart.
"""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

import sqlalchemy as sa

from atlaspress.server.context import Server
from atlaspress.server.teaching.classes import Class, Classes
from atlaspress.server.teaching.sittings import MOST_STUDENTS, STUDENT_ID

PREFIX = "/live/"
POLL_MS = 250
_FRESH_S = 0.04
_ROLL_CALL_S = 1.5
_MOST_CLASSES = 256
_NEVER_STORE = ("cache-control", "no-store")
_JSON = [("content-type", "application/json"), ("x-content-type-options", "nosniff"), _NEVER_STORE]


@dataclass(frozen=True)
class _Copy:
    """A class as it was a moment ago."""

    of: Class
    parts: list[tuple[int, str]]  # the board, as members of a JSON object, with their versions

    @classmethod
    def make(cls, one: Class) -> Self:
        members = (
            (version, f'"{name}":{json.dumps(value, separators=(",", ":"))}')
            for name, (version, value) in one.board.items()
        )
        return cls(one, list(members))


@dataclass
class _Room:
    """One worker's copy of a class, and the students that it has heard from since the roll call."""

    copy: _Copy
    read: float
    called: float
    heard: dict[str, bool] = field(default_factory=dict)  # whether each is following
    reading: threading.Lock = field(default_factory=threading.Lock)


class FollowHandler:
    """Takes `seen`, the version that a student has, and answers 204 or the parts that are newer."""

    def __init__(self, server: Server) -> None:
        self._server, self._classes = server, Classes(server.database)
        self._rooms: dict[str, _Room] = {}
        self._hearing = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] != "GET":
            start_response("405 Method Not Allowed", [("allow", "GET")])
            return []
        try:
            status, body = self._answer(environ)
        except sa.exc.OperationalError:
            status, body = "503 Service Unavailable", ""
        start_response(status, _JSON if body else [_NEVER_STORE])
        return [body.encode()] if body else []

    def _answer(self, environ: WSGIEnvironment) -> tuple[str, str]:
        room = self._room(environ["PATH_INFO"][len(PREFIX) :])
        atlas = self._server.catalogue.filed_under(room.copy.of.atlas) if room else None
        if not (room and atlas and self._server.access.may_view(environ, atlas.manifest)):
            return "404 Not Found", ""
        copy = room.copy
        if not copy.of.running:
            return "200 OK", '{"ended":true}'
        query = dict(parse_qsl(environ.get("QUERY_STRING", "")[:200]))
        if STUDENT_ID.fullmatch(query.get("student", "")):
            self._hear(room, query["student"], following="away" not in query)
        seen = int(query["seen"]) if query.get("seen", "").isdecimal() else -1
        if seen >= copy.of.version:  # more, if another worker is a moment ahead
            return "204 No Content", ""
        news = "".join(f",{text}" for changed, text in copy.parts if changed > seen)
        return "200 OK", f'{{"version":{copy.of.version}{news}}}'

    def _room(self, class_id: str) -> _Room | None:
        now, room = time.monotonic(), self._rooms.get(class_id)
        if not room or now - room.read > _ROLL_CALL_S:
            return self._open(class_id, now)
        # While one thread reads the database, the others answer from the copy.
        if now - room.read > _FRESH_S and room.reading.acquire(blocking=False):
            try:
                if not (one := self._classes.find(class_id)):
                    return None
                if one.version != room.copy.of.version:
                    room.copy = _Copy.make(one)
                room.read = now
            finally:
                room.reading.release()
        return room

    def _open(self, class_id: str, now: float) -> _Room | None:
        if not (one := self._classes.find(class_id)):
            return None
        if len(self._rooms) >= _MOST_CLASSES:
            self._rooms.clear()
        self._rooms[class_id] = room = _Room(_Copy.make(one), read=now, called=0.0)
        return room

    def _hear(self, room: _Room, student: str, *, following: bool) -> None:
        """Note a student. Now and then, tell the database of all who were heard, in one write."""
        now = time.monotonic()
        with self._hearing:
            if len(room.heard) < MOST_STUDENTS:
                room.heard[student] = following
            if now - room.called < _ROLL_CALL_S:
                return
            heard, room.heard, room.called = room.heard, {}, now
        self._classes.sitting(room.copy.of).mark_present(heard)
