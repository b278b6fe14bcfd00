"""Connecting to the database, SQLite or PostgreSQL, and keeping its schema up to date."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from atlaspress.atlas.errors import InputError, require_extra

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x61746C6173  # any number that all servers agree on


def sqlite_url(file: Path) -> str:
    return sa.URL.create("sqlite", database=str(file)).render_as_string()


def connect(url: str) -> sa.Engine:
    """An engine for a database whose schema is already current."""
    parsed = _parse(url)
    if parsed.get_backend_name() == "postgresql":
        require_extra("postgres", "psycopg", "A PostgreSQL database")
        return sa.create_engine(
            parsed.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={"connect_timeout": 10},
        )
    engine = sa.create_engine(parsed, connect_args={"timeout": 20})
    sa.event.listen(engine, "connect", _make_durable)
    return engine


def open_database(url: str) -> sa.Engine:
    """Like `connect`, but it first creates or upgrades the tables."""
    engine = connect(url)
    try:
        with engine.begin() as connection:
            _upgrade(connection)
    except sa.exc.DBAPIError as error:
        engine.dispose()
        reason = str(error.orig).strip().splitlines()[0]
        raise InputError(
            f"The database {describe(engine)} cannot be used: {reason}. Check its address and "
            "permissions, or restore a backup into a new state folder."
        ) from error
    return engine


def describe(engine: sa.Engine) -> str:
    """The database's file or address, with no password."""
    url = engine.url
    return str(url.database if engine.name == "sqlite" else url.set(query={}))


def revision(connection: sa.Connection) -> str | None:
    """The version of the schema, or None for a database that Atlaspress has never used."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return found


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url.replace("postgres://", "postgresql://", 1))
        if parsed.get_backend_name() in ("sqlite", "postgresql") and parsed.database:
            return parsed
    except (sa.exc.ArgumentError, ValueError):
        pass
    # The address is not repeated, because it may hold a password.
    raise InputError("Write the database's address as postgresql://user:password@host/name.")


def _make_durable(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")  # readers never wait for a writer
    connection.execute("PRAGMA synchronous = FULL")  # a commit survives a power cut


def _upgrade(connection: sa.Connection) -> None:
    # Revisions are numbered in their file names, so an ordinary start need not import Alembic.
    known = sorted(file.name[:4] for file in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
    found = revision(connection)
    if found == known[-1]:
        return
    if found and found not in known:
        raise InputError(
            f"The database {describe(connection.engine)} has version {found}, and this "
            f"Atlaspress reads up to {known[-1]}. Update Atlaspress."
        )
    from alembic import command
    from alembic.config import Config

    if connection.engine.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
