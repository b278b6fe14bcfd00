"""Live classes in the database. No worker holds anything of a class that another could miss."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.manifest import Manifest
from atlaspress.server.keys import Keys
from atlaspress.server.tables import classes
from atlaspress.server.teaching.sittings import Sitting

LASTS_S = 12 * 3600

# No vowels, so that it spells nothing, and nothing that looks like another from the back row.
_CODE_LETTERS = "BCDFGHJKMNPQRSTVWXZ34679"
_CODE_LENGTH = 6


@dataclass
class Class:
    id: str
    code: str
    atlas: str  # its filing key
    secret: str | None
    started: float
    ends: float
    version: int = 0
    # What students see: "view", "pointer" and "card", each with the version that last changed it.
    board: dict[str, list[Any]] = field(default_factory=dict)
    # "asked": the questions so far. "tour" and "step": where the teacher is.
    notes: dict[str, Any] = field(default_factory=lambda: {"asked": []})

    @property
    def running(self) -> bool:
        return time.time() < self.ends

    def shown(self, part: str) -> Any:
        return self.board[part][1] if part in self.board else None

    def show(self, **parts: object) -> None:
        self.board |= {part: [self.version, value] for part, value in parts.items()}


class Classes:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def start(self, manifest: Manifest) -> Class:
        """A new class. In a private atlas, its code lets students in for as long as it runs."""
        while True:
            code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
            now = time.time()
            one = Class(secrets.token_hex(12), code, filing_key(manifest), None, now, now + LASTS_S)
            if manifest.private:
                one.secret = Keys(self._database).issue(
                    "reviewer", atlas=one.atlas, label=f"Class {code}", days=LASTS_S / 86400
                )
            with suppress(sa.exc.IntegrityError):
                with self._database.begin() as connection:
                    connection.execute(classes.insert().values(vars(one)))
                return one

    def find(self, class_id: str) -> Class | None:
        found = self._select(classes.c.id == class_id) if class_id.isalnum() else []
        return found[0] if found else None

    def by_code(self, typed: str) -> Class | None:
        """The running class with a code, in any case and with any spaces or hyphens."""
        code = "".join(filter(str.isalnum, typed)).upper()
        return next((one for one in self._select(classes.c.code == code) if one.running), None)

    def of_atlas(self, manifest: Manifest) -> list[Class]:
        """The newest first."""
        return self._select(classes.c.atlas == filing_key(manifest))

    def sitting(self, one: Class) -> Sitting:
        return Sitting(self._database, one.id)

    @contextmanager
    def changing(self, class_id: str) -> Iterator[Class]:
        """The class at its next version, locked. What the block does to it is stored."""
        this = classes.c.id == class_id
        with self._database.begin() as connection:
            connection.execute(classes.update().where(this).values(version=classes.c.version + 1))
            one = Class(**connection.execute(classes.select().where(this)).one()._mapping)
            yield one
            connection.execute(classes.update().where(this).values(vars(one)))

    def end(self, class_id: str) -> None:
        with self.changing(class_id) as one:
            one.ends = min(one.ends, time.time())
        keys = Keys(self._database)
        if one.secret and (key := keys.find(one.secret)):
            keys.revoke(key)

    def delete(self, one: Class) -> None:
        """Remove a class with its students and their answers."""
        self.end(one.id)
        self.sitting(one).clear()
        with self._database.begin() as connection:
            connection.execute(classes.delete().where(classes.c.id == one.id))

    def _select(self, condition: sa.ColumnElement[bool]) -> list[Class]:
        query = classes.select().where(condition).order_by(classes.c.started.desc())
        with self._database.connect() as connection:
            return [Class(**row) for row in connection.execute(query).mappings()]
