"""The schema, backups, and several servers on one PostgreSQL database."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import requests
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from atlaspress.atlas.errors import InputError
from atlaspress.server import tables
from atlaspress.server.author import desk
from atlaspress.server.backups import backup, restore
from atlaspress.server.database import open_database
from atlaspress.server.state import State
from tests.hosts import postgresql
from tests.serving import client_of, data_url, serving

VIEW = {"atlas": "phantom", "state": {"position": [1, 2, 3]}, "caption": "Côté", "name": "poster"}


def test_the_revisions_make_exactly_the_tables_that_the_code_uses(state):
    with State.locate(state).open(create=True) as engine, engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_database_of_a_later_release_is_refused(client, state):
    with closing(sqlite3.connect(state / "atlaspress.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="Update Atlaspress"):
        desk.author_token(state=state)


def test_a_backup_of_a_running_server_restores_links_and_the_token(client, atlas, state, tmp_path):
    client.post("/api/links", json=VIEW | {"picture": data_url()}, headers=client.author)
    file = tmp_path / "backups" / "one.sqlite"
    assert backup(file, state=state)["links"] == 1
    assert list(file.parent.iterdir()) == [file]
    kept = file.read_bytes()
    with client_of(atlas, state=tmp_path / "new") as new:
        restore(file, state=tmp_path / "new")
        for path in ("/api/links/poster", "/s/poster/picture.jpg"):
            assert new.get(path).data == client.get(path).data
        assert new.put("/api/links/poster", json=VIEW, headers=client.author).status_code == 200

    with pytest.raises(InputError, match="exists already"):
        backup(file, state=state)
    with pytest.raises(InputError, match="in use"):
        restore(file, state=state)
    assert desk.author_token(state=state) == client.token
    assert file.read_bytes() == kept
    for damaged in (b"", b"not a database", kept[: len(kept) // 2]):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged"):
            restore(file, state=tmp_path / "third")
    with pytest.raises(InputError, match="No server"):
        backup(tmp_path / "empty.sqlite", state=tmp_path / "third")


def test_two_servers_share_postgresql(client, built, state, tmp_path, monkeypatch):
    pytest.importorskip("psycopg")
    client.post("/api/links", json=VIEW | {"picture": data_url()}, headers=client.author)
    backup(tmp_path / "sqlite.backup", state=state)
    with postgresql() as host:
        database = f"{host}postgres"
        with ThreadPoolExecutor(2) as pool:
            for engine in pool.map(open_database, [database] * 2):
                engine.dispose()
        restore(tmp_path / "sqlite.backup", state=tmp_path / "a", database=database)
        monkeypatch.setenv("ATLASPRESS_DATABASE", database)
        with serving(built, state=tmp_path / "a") as a, client_of(built, state=tmp_path / "b") as b:
            assert b.get("/api/links/poster").json["caption"] == "Côté"
            moved = VIEW | {"state": {"title": "\x00\ud800"}}
            assert requests.put(f"{a.url}/api/links/poster", json=moved, headers=b.author).ok
            assert b.get("/api/links/poster").json["state"] == moved["state"]
            assert b.get("/s/%00").status_code == 404
        assert backup(tmp_path / "postgresql.backup", state=tmp_path / "a")["links"] == 1
    with pytest.raises(InputError, match="cannot be used") as refusal:
        open_database(database.replace("atlas@", "atlas:hunter2@"))
    assert "hunter2" not in str(refusal.value)
