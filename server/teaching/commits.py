"""Students' writes, committed together.

A commit waits for the disk, and SQLite takes one at a time. With one for each answer, a class that
answers at once would keep the database locked, and the teacher's next move would wait for them all.
"""

import threading
from collections import deque
from concurrent.futures import Future
from weakref import WeakKeyDictionary

import sqlalchemy as sa

_Waiting = deque[tuple[sa.Executable, Future[None]]]

_lines: WeakKeyDictionary[sa.Engine, tuple[threading.Lock, _Waiting]] = WeakKeyDictionary()


def commit_together(database: sa.Engine, statement: sa.Executable) -> None:
    """Returns once the statement is durable. Whoever gets to write takes along all who wait."""
    turn, waiting = _lines.setdefault(database, (threading.Lock(), deque()))
    own: Future[None] = Future()
    waiting.append((statement, own))
    with turn:
        if not own.done():
            _commit(database, [waiting.popleft() for _ in range(len(waiting))])
    own.result()


def _commit(database: sa.Engine, batch: list[tuple[sa.Executable, Future[None]]]) -> None:
    try:
        with database.begin() as connection:
            for statement, _ in batch:
                connection.execute(statement)
    except Exception as error:
        for _, outcome in batch:
            outcome.set_exception(error)
    else:
        for _, outcome in batch:
            outcome.set_result(None)
