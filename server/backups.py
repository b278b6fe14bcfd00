"""Backup and restore. A backup is one SQLite file, whichever database it came from."""

import shutil
import tempfile
from pathlib import Path

import sqlalchemy as sa

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.server import tables
from atlaspress.server.database import connect, describe, open_database, revision, sqlite_url
from atlaspress.server.state import State

_ROWS_AT_ONCE = 200


def backup(
    file: Path | str, *, state: Path | str | None = None, database: str | None = None
) -> dict[str, int]:
    """Copy all that people have made on a server, even while it runs. Gives the rows by table."""
    if Path(file).exists():
        raise InputError(f"{file} exists already. Name a new file, so that no backup is lost.")
    with State.locate(state, database).open() as source, replacing(Path(file)) as partial:
        partial.touch(mode=0o600)
        target = open_database(sqlite_url(partial))
        try:
            with target.begin() as connection:
                _make_room(connection)
                return _copy(source, connection)
        finally:
            target.dispose()


def restore(
    file: Path | str, *, state: Path | str | None = None, database: str | None = None
) -> dict[str, int]:
    """Load a backup, of this release or an earlier one, into a database that holds no work yet."""
    with tempfile.TemporaryDirectory() as folder:
        # A copy is upgraded, so that the backup stays as it is.
        url = sqlite_url(Path(shutil.copyfile(file, Path(folder) / "backup.sqlite")))
        _check_backup(url, file)
        source = open_database(url)
        try:
            with State.locate(state, database).open(create=True) as target, target.begin() as to:
                _make_room(to)
                return _copy(source, to)
        finally:
            source.dispose()


def _check_backup(url: str, file: Path | str) -> None:
    engine = connect(url)
    try:
        with engine.connect() as connection:
            if revision(connection) and connection.scalar(sa.text("PRAGMA quick_check")) == "ok":
                return
    except sa.exc.DBAPIError:
        pass
    finally:
        engine.dispose()
    raise InputError(f"{file} is damaged, or is not a file that 'atlaspress backup' wrote.")


def _make_room(target: sa.Connection) -> None:
    """A server that has only been started holds a token and a name, which both give way."""
    target.execute(tables.identity.delete())
    target.execute(tables.keys.delete().where(tables.keys.c.kind != "reviewer"))
    for table in _tables(target).values():
        if count := target.scalar(sa.select(sa.func.count()).select_from(table)):
            raise InputError(
                f"The database {describe(target.engine)} is in use: its table '{table.name}' has "
                f"{count} rows. Restore into a new --state folder or an empty database."
            )


def _copy(source: sa.Engine, target: sa.Connection) -> dict[str, int]:
    counts = {}
    with source.connect() as connection:
        # One snapshot for all tables, so that no row is copied without those it refers to.
        if source.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        originals = _tables(connection)
        for name, table in _tables(target).items():
            counts[name] = 0
            if name in originals:
                query = originals[name].select().execution_options(yield_per=_ROWS_AT_ONCE)
                for rows in connection.execute(query).mappings().partitions():
                    target.execute(table.insert(), [dict(row) for row in rows])
                    counts[name] += len(rows)
                _continue_numbering(target, table)
    return counts


def _tables(connection: sa.Connection) -> dict[str, sa.Table]:
    """Every table but Alembic's, each after those that it refers to."""
    found = sa.MetaData()
    found.reflect(connection)
    return {table.name: table for table in found.sorted_tables if table.name != "alembic_version"}


def _continue_numbering(target: sa.Connection, table: sa.Table) -> None:
    """PostgreSQL's sequences do not notice ids that are inserted."""
    column = table.autoincrement_column
    if target.engine.name == "postgresql" and column is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
