"""Spare threads rest behind a complete answer, and only while another keeps up."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from atlaspress.server import turns


@pytest.fixture
def clock(monkeypatch):
    """Stands still, but for naps."""
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(turns, "time", clock)
    return clock


def ask(server, body):
    head = []
    return server({"body": body}, lambda *given: head.extend(given)), *head


def echo(environ, start_response):
    start_response("200 OK", [("etag", "1")])
    return environ["body"]


def test_a_second_thread_answers_in_full_and_rests_until_the_first_stalls(clock):
    server, plain = turns.Turns(echo), ([b"abc"], "200 OK", [("etag", "1")])
    assert ask(server, [b"abc"]) == ask(server, [b"abc"]) == plain
    with ThreadPoolExecutor(1) as other:
        for untouched in ([], iter([b"a page"])):
            assert other.submit(ask, server, untouched).result()[0] is untouched
        body, _, headers = other.submit(ask, server, [b"abc"]).result()
        assert (list(body), dict(headers)["content-length"], clock.now) == ([b"abc"], "3", 100)
        body.close()
        assert 100 < clock.now < 100.05
        assert other.submit(ask, server, [b"abc"]).result() == plain
