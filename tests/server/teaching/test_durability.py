"""What the server has acknowledged outlasts `kill -9`, a rebuild, and a change of database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

import atlaspress
from atlaspress.server.backups import backup, restore
from tests.hosts import postgresql
from tests.lessons import ADA, BO, ON_BALL, ON_ROD, TOURS, publish, sender, table, with_tour
from tests.projects import edit
from tests.serving import client_of, serving


def test_kill_9_during_writes_and_then_a_rebuild_lose_nothing(phantom, state, tmp_path):
    atlas = with_tour(phantom, tmp_path / "project")
    acknowledged = {"tours": [], "live": [], "own pace": []}
    enough = threading.Event()

    def keep_writing(kind, write):
        with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            for number in count():
                acknowledged[kind].append(write(f"{number:032x}"))
                if min(map(len, acknowledged.values())) >= 8:
                    enough.set()
        enough.set()

    with serving(atlas, state=state) as server:
        author, student = sender(server.url, server.author), sender(server.url)
        room = "/api/classes/" + author("POST", "/api/classes", {"atlas": "phantom"})["id"]
        author("PUT", f"{room}/card", {"tour": "shapes", "step": "two"})

        def make_tour(key):
            step = {"id": "s", "text": key, "view": {"position": [94.5, 48.5, 24.5]}}
            made = author("POST", TOURS, {"title": key})["id"]
            author("PUT", f"{TOURS}/{made}/draft", {"revision": 1, "title": key, "steps": [step]})
            return made

        def answer_live(key):
            student("PUT", f"{room}/students/{key}", {"name": key})
            student("POST", f"{room}/answers", {"student": key, "number": 1, "answer": ON_BALL})
            return key

        def answer_alone(key):
            body = {"student": key, "step": "two", "answer": ON_BALL}
            student("POST", f"{TOURS}/shapes/answers", body)
            student("PUT", f"{TOURS}/shapes/students/{key}", {"name": key})
            return key

        with ThreadPoolExecutor(3) as pool:
            writers = pool.map(keep_writing, acknowledged, (make_tour, answer_live, answer_alone))
            enough.wait(60)
            server.kill()
            list(writers)
    assert min(map(len, acknowledged.values())) >= 8

    # Without its last sections, this left-handed stack has another view frame.
    for file in atlas.parent.glob("*/s4[5-8].tif"):
        file.unlink()
    edit(atlas.parent / "organs.csv", "1,Ball", "1,Sphere")
    atlaspress.build(atlas.parent / "atlas.toml", atlas, workers=1, quiet=True)

    with client_of(atlas, state=state) as client:
        for key in acknowledged["tours"]:
            (step,) = client.get(f"{TOURS}/{key}/draft", headers=client.author).json["steps"]
            assert (step["text"], step["view"]["position"]) == (key, [94.5, 48.5, 20.5])
        for kind, path in (("live", room), ("own pace", f"{TOURS}/shapes")):
            rows = table(client.get(f"{path}/results.csv", headers=client.author).data)
            right = {row["Student"] for row in rows if row["Score"] == "1"}
            assert right >= set(acknowledged[kind])
        asked = client.get(f"{TOURS}/shapes/tour.json").json["steps"][1]["question"]
        assert asked == {"kind": "tap", "name": "Sphere"}


def test_a_class_goes_on_across_two_servers_that_share_postgresql(
    client, author, atlas, state, tmp_path, monkeypatch
):
    pytest.importorskip("psycopg")
    publish(author)
    class_id = author("POST", "/api/classes", {"atlas": "phantom"})["id"]
    room = f"/api/classes/{class_id}"
    backup(tmp_path / "backup", state=state)
    with postgresql() as host:
        monkeypatch.setenv("ATLASPRESS_DATABASE", f"{host}postgres")
        restore(tmp_path / "backup", state=state)
        with client_of(atlas, state=state) as a, client_of(atlas, state=state) as b:
            a.put(f"{room}/card", json={"tour": "shapes", "step": "two"}, headers=a.author)
            for student, answer in ((ADA, ON_ROD), (ADA, ON_BALL), (BO, ON_ROD)):
                b.put(f"{room}/students/{student}", json={"name": "Zoë\x00"})
                b.post(f"{room}/answers", json={"student": student, "number": 1, "answer": answer})
            b.get(f"/live/{class_id}?student={BO}&away=1")
            desk = a.post(f"{room}/reveal", headers=a.author).json
            assert (desk["joined"], desk["present"] - desk["following"]) == (2, 1)
            tally = b.get(f"/live/{class_id}").json["card"]["tally"]
            assert tally["bars"] == [["Ball", 1], ["Rod", 1]]
            for path in (f"{TOURS}/%00/tour.json", "/live/%00", "/j/%00", f"{room}/students/%00"):
                assert b.get(path).status_code == 404
            assert (
                a.post(TOURS, json={"title": "Shapes"}, headers=a.author).json["id"] == "shapes-2"
            )
