"""Secrets that let their holder author, or see one private atlas. Only digests are stored."""

import hashlib
import secrets
import time
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sa

from atlaspress.server import tables

# "author" is the token; a "session" stands in for it in one browser's cookie.
Kind = Literal["author", "session", "reviewer"]

TRUST_S = 0.25  # how long a server may go on a key that it has looked up


@dataclass(frozen=True)
class Key:
    digest: str
    kind: Kind
    atlas: str | None
    label: str
    created: float
    expires: float | None

    @property
    def id(self) -> str:
        """A name for the key that opens nothing."""
        return self.digest[:8]

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < time.time()


class Keys:
    """The keys in one database."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def issue(
        self, kind: Kind, *, atlas: str | None = None, label: str = "", days: float | None = None
    ) -> str:
        """A new secret. It cannot be had again."""
        secret, now = secrets.token_hex(16), time.time()
        key = Key(_digest(secret), kind, atlas, label, now, now + days * 86400 if days else None)
        with self._database.begin() as connection:
            connection.execute(tables.keys.insert().values(asdict(key)))
        return secret

    def find(self, secret: str) -> Key | None:
        """The key of a secret, unless it is unknown, revoked or expired."""
        found = self._select(tables.keys.c.digest == _digest(secret))
        return found[0] if found and not found[0].expired else None

    def of_kind(self, kind: Kind) -> list[Key]:
        return self._select(tables.keys.c.kind == kind)

    def revoke(self, *keys: Key) -> None:
        """On return, no server that shares the database honours these keys."""
        chosen = tables.keys.c.digest.in_([key.digest for key in keys])
        with self._database.begin() as connection:
            removed = connection.execute(tables.keys.delete().where(chosen)).rowcount
        if removed:
            time.sleep(TRUST_S)

    def _select(self, condition: sa.ColumnElement[bool]) -> list[Key]:
        query = tables.keys.select().where(condition).order_by(tables.keys.c.created)
        with self._database.connect() as connection:
            return [Key(**row) for row in connection.execute(query).mappings()]


def _digest(secret: str) -> str:
    # The secrets are 128 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
