"""Where a server keeps what people make on it: a folder, and a database that is usually inside."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import click
import sqlalchemy as sa

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.atlas.manifest import MANIFEST
from atlaspress.server.addresses import Address
from atlaspress.server.database import open_database, sqlite_url
from atlaspress.server.keys import Keys

_DATABASE = "atlaspress.sqlite"
_TOKEN = "author-token"
_ADDRESS = "public-url"


@dataclass(frozen=True)
class State:
    folder: Path
    database_url: str

    @classmethod
    def locate(cls, folder: Path | str | None = None, database: str | None = None) -> Self:
        """The given places, or else those of the environment, or else the user's own."""
        named = folder or os.environ.get("ATLASPRESS_STATE") or click.get_app_dir("atlaspress")
        path = Path(named).resolve()
        for parent in (path, *path.parents):
            if (parent / MANIFEST).is_file():
                raise InputError(
                    f"The state folder {path} lies in the atlas {parent}, where visitors could "
                    "read it. Give --state a folder outside."
                )
        url = database or os.environ.get("ATLASPRESS_DATABASE") or sqlite_url(path / _DATABASE)
        return cls(path, url)

    @property
    def exists(self) -> bool:
        own = self.folder / _DATABASE
        return self.database_url != sqlite_url(own) or own.is_file()

    @contextmanager
    def open(self, *, create: bool = False) -> Iterator[sa.Engine]:
        """The database, with its schema up to date."""
        if not (create or self.exists):
            raise InputError(
                f"No server has kept anything in {self.folder}. Run 'atlaspress serve' first, "
                "or give --state the folder that it uses."
            )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        engine = open_database(self.database_url)
        try:
            yield engine
        finally:
            engine.dispose()

    def token(self, keys: Keys) -> str | None:
        """The author token, if this folder holds one that the database honours."""
        token = self._read(_TOKEN)
        return token if token and keys.find(token) else None

    def renew_token(self, keys: Keys) -> str:
        """Make the author token. Any earlier one stops working, and every browser is signed out."""
        earlier = [*keys.of_kind("author"), *keys.of_kind("session")]
        token = keys.issue("author")
        self._write(_TOKEN, token)
        keys.revoke(*earlier)
        return token

    def address(self, public_url: str | None = None) -> Address:
        """The given address, or else the one that the server last ran under."""
        if url := public_url or self._read(_ADDRESS):
            return Address.parse(url)
        raise InputError(
            f"No server has run with the state folder {self.folder}, so its address is unknown. "
            "Give it with --public-url."
        )

    def remember(self, address: Address) -> None:
        self._write(_ADDRESS, address.url)

    def _read(self, name: str) -> str | None:
        file = self.folder / name
        return file.read_text(encoding="utf-8").strip() if file.is_file() else None

    def _write(self, name: str, line: str) -> None:
        with replacing(self.folder / name) as partial:
            partial.touch(mode=0o600)
            partial.write_text(f"{line}\n", encoding="utf-8")
