import shutil

import pytest

from atlaspress.server.teaching import following
from tests.serving import client_of


@pytest.fixture
def atlas(phantom, tmp_path):
    return shutil.copytree(phantom, tmp_path / "atlas")


@pytest.fixture
def client(atlas, state, monkeypatch):
    monkeypatch.setattr(following, "_FRESH_S", -1)
    with client_of(atlas, state=state) as client:
        yield client


@pytest.fixture
def author(client):
    """Makes a request as the author, which must succeed, and gives its JSON."""

    def send(method, path, body=None):
        reply = client.open(path, method=method, json=body, headers=client.author)
        assert reply.status_code < 300, reply.text
        return reply.json

    return send
