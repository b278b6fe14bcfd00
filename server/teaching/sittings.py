"""Who took part in a class or a tour, what they answered, and the table of their results."""

import re
import time
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.spreadsheets import csv_file
from atlaspress.atlas.texts import clean_text
from atlaspress.server.tables import answers, students
from atlaspress.server.teaching.commits import commit_together
from atlaspress.server.teaching.questions import Verdict

MOST_NAME = 60
MOST_STUDENTS = 20_000
STUDENT_ID = re.compile("[0-9a-f]{32}")
_PRESENT_S = 6.0  # longer than the wait of a poll and of its way into the database


class Sitting:
    """One live class, or everybody who takes one tour at their own pace."""

    def __init__(self, database: sa.Engine, key: str) -> None:
        self._database, self._key = database, key
        self._students = students.c.sitting == key
        self._answers = answers.c.sitting == key

    def enrol(self, student: str, name: object = None) -> bool:
        """Add a student, or rename one. False if there is no room for another."""
        if not STUDENT_ID.fullmatch(student):
            raise InputError("A student's id must be 32 hexadecimal digits.")
        naming = {} if name is None else {"name": _parse_name(name)}
        if self.name_of(student) is None:
            if self.count() >= MOST_STUDENTS:
                return False
        elif not naming:
            return True
        now = time.time()
        row = {"sitting": self._key, "id": student, "name": "", "joined": now, "seen": now}
        self._write(students, row | {"following": True} | naming, naming)
        return True

    def name_of(self, student: str) -> str | None:
        """None for someone who has not joined."""
        if not STUDENT_ID.fullmatch(student):
            return None
        query = sa.select(students.c.name).where(self._students, students.c.id == student)
        return next((row.name for row in self._rows(query)), None)

    def count(self, *conditions: sa.ColumnElement[bool]) -> int:
        return int(self._rows(sa.select(sa.func.count()).where(self._students, *conditions))[0][0])

    def attendance(self) -> dict[str, int]:
        here = students.c.seen > time.time() - _PRESENT_S
        return {"present": self.count(here), "following": self.count(here, students.c.following)}

    def mark_present(self, following: Mapping[str, bool]) -> None:
        with self._database.begin() as connection:
            # One order for all workers, so that they cannot deadlock on PostgreSQL's row locks.
            rows = [{"who": who, "near": following[who]} for who in sorted(following)]
            change = students.update().where(self._students, students.c.id == sa.bindparam("who"))
            connection.execute(
                change.values(seen=time.time(), following=sa.bindparam("near")), rows
            )

    def record(
        self, student: str, question: str, heading: str, verdict: Verdict, *, replace: bool
    ) -> None:
        """Keep an answer durably. Without `replace`, a student's first answer stands."""
        answer = vars(verdict) | {"heading": heading, "answered": time.time()}
        row = {"sitting": self._key, "question": question, "student": student}
        self._write(answers, row | answer, answer if replace else {})

    def answers_to(self, question: str) -> list[sa.Row[Any]]:
        return self._rows(answers.select().where(self._answers, answers.c.question == question))

    def answers_of(self, student: str) -> list[sa.Row[Any]]:
        return self._rows(answers.select().where(self._answers, answers.c.student == student))

    def answered_questions(self) -> set[str]:
        query = sa.select(answers.c.question).where(self._answers).distinct()
        return {row.question for row in self._rows(query)}

    def results(self, questions: Mapping[str, str]) -> bytes:
        """CSV with a row for each student, and two columns for each question.

        `questions` are the headings, by key, of those that count for everyone. One that has since
        been taken out of a tour still counts for those who answered it.
        """
        headings = dict(questions)
        sheets: dict[str, dict[str, sa.Row[Any]]] = {}
        for row in self._rows(answers.select().where(self._answers).order_by(answers.c.answered)):
            headings.setdefault(row.question, f"{row.heading} (since changed)")
            sheets.setdefault(row.student, {})[row.question] = row
        header = ["Student", "Joined (UTC)", "Score", "Out of"]
        for number, heading in enumerate(headings.values(), 1):
            header += [f"Q{number} {heading}", f"Q{number} points"]
        people = self._rows(students.select().where(self._students).order_by(students.c.joined))
        rows = (
            _result(number, person, sheets.get(person.id, {}), questions, headings)
            for number, person in enumerate(people, 1)
        )
        return csv_file(header, rows)

    def clear(self) -> None:
        with self._database.begin() as connection:
            connection.execute(answers.delete().where(self._answers))
            connection.execute(students.delete().where(self._students))

    def _rows(self, query: sa.Select[Any]) -> list[sa.Row[Any]]:
        with self._database.connect() as connection:
            return list(connection.execute(query))

    def _write(self, table: sa.Table, row: dict[str, Any], otherwise: dict[str, Any]) -> None:
        """Insert a row, or else change the one that has its key."""
        insert = (
            sqlite.insert(table) if self._database.name == "sqlite" else postgresql.insert(table)
        )
        keys = list(table.primary_key)
        statement = (
            insert.on_conflict_do_update(index_elements=keys, set_=otherwise)
            if otherwise
            else insert.on_conflict_do_nothing()
        )
        commit_together(self._database, statement.values(row))


def _parse_name(name: object) -> str:
    return " ".join(clean_text(name, "name", MOST_NAME).split())


def _result(
    number: int,
    person: sa.Row[Any],
    sheet: Mapping[str, sa.Row[Any]],
    counted: Collection[str],
    columns: Collection[str],
) -> list[object]:
    joined = datetime.fromtimestamp(person.joined, UTC).strftime("%Y-%m-%d %H:%M")
    score = sum(answer.correct for answer in sheet.values())
    row = [person.name or f"Anonymous {number}", joined, score, len({*counted, *sheet})]
    for question in columns:
        answer = sheet.get(question)
        row += [answer.given, int(answer.correct)] if answer else ["", ""]
    return row
