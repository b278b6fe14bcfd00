import io
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug.test import Client

from atlaspress.server.teaching import following, sittings
from tests.lessons import ADA, BO, ON_BALL, ON_ROD, TOURS, publish, question, table
from tests.serving import PUBLIC, change_manifest, decode_qr


class Room:
    """A class that Ada and Bo have joined."""

    def __init__(self, client, author):
        self.client, self.author = client, author
        started = author("POST", "/api/classes", {"atlas": "phantom"})
        self.id, self.code = started["id"], started["code"]
        self.path = f"/api/classes/{self.id}"
        client.get(f"/j/{self.code}")
        for student, name in ((ADA, "Ada"), (BO, "<i>Bo</i>")):
            assert self.join(student, name=name).status_code == 200

    def join(self, student, **body):
        return self.client.put(f"{self.path}/students/{student}", json=body)

    def teach(self, method, part="", body=None):
        return self.author(method, f"{self.path}/{part}".rstrip("/"), body)

    def poll(self, **query):
        return self.client.get(f"/live/{self.id}", query_string=query)

    def answer(self, student, given, number=1):
        body = {"student": student, "number": number, "answer": given}
        return self.client.post(f"{self.path}/answers", json=body)

    def report(self, student):
        return self.client.get(f"{self.path}/students/{student}").json

    def results(self):
        return table(self.client.get(f"{self.path}/results.csv", headers=self.client.author).data)


@pytest.fixture
def room(client, author):
    publish(author, published=False)
    return Room(client, author)


def test_the_code_leads_into_the_class_however_it_is_typed(client, room):
    forged = client.author | {"Host": "forged.example"}
    picture = client.get(f"{room.path}/qr.png", headers=forged).data
    assert decode_qr(picture) == f"{PUBLIC}/j/{room.code}"
    typed = f" {room.code[:3].lower()} - {room.code[3:]}"
    assert client.get("/j/", query_string={"code": typed}).location.endswith(f"?class={room.id}")
    wrong = client.get("/j/", query_string={"code": '"><script>'})
    assert (wrong.status_code, "<script>" in wrong.text) == (404, False)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/api/classes"),
        ("GET", "/api/classes/{}"),
        ("PUT", "/api/classes/{}/view"),
        ("PUT", "/api/classes/{}/card"),
        ("POST", "/api/classes/{}/reveal"),
        ("POST", "/api/classes/{}/end"),
        ("GET", "/api/classes/{}/results.csv"),
        ("POST", "/author/classes/{}/delete"),
    ],
)
def test_teaching_needs_the_token(client, room, method, path):
    body = {"atlas": "phantom"}
    assert client.open(path.format(room.id), method=method, json=body).status_code == 401


def test_a_student_gets_only_what_has_changed(room):
    first = room.teach("PUT", "view", {"view": {"position": [1, 2, 3]}})["version"]
    assert room.poll().json == {"version": first, "view": {"position": [1, 2, 3]}}
    assert room.poll(seen=first).status_code == 204
    pointer = {"point": [4, 5, 6], "solid": False}
    room.teach("PUT", "view", {"pointer": pointer})
    assert room.poll(seen=first).json == {"version": first + 1, "pointer": pointer}
    assert room.client.post(f"/live/{room.id}").headers["Allow"] == "GET"


@pytest.mark.parametrize(
    "body",
    [
        {"view": {"layers": [{"source": "precomputed://other/data"}]}},
        {"view": {"title": "x" * 200_000}},
        {"pointer": {"point": ["a", 1, 2], "solid": True}},
    ],
)
def test_a_view_that_students_should_not_get_is_refused(client, room, body):
    assert client.put(f"{room.path}/view", json=body, headers=client.author).status_code == 400
    assert room.poll().json == {"version": 0}


def test_the_teacher_sees_who_is_there_and_who_has_wandered(room, monkeypatch):
    monkeypatch.setattr(following, "_ROLL_CALL_S", 0)
    room.poll(student=ADA)
    room.poll(student=BO, away=1)
    room.poll(student="c" * 32)  # has not joined
    assert [room.teach("GET")[key] for key in ("joined", "present", "following")] == [2, 2, 1]
    later = time.time() + 60
    monkeypatch.setattr(sittings.time, "time", lambda: later)
    room.poll(student=BO)
    assert [room.teach("GET")[key] for key in ("joined", "present", "following")] == [2, 1, 1]


@pytest.mark.parametrize("scene", [{"pins": [{"point": [34, 48, 24], "text": "?"}]}, {}])
def test_no_answer_is_sent_ahead(client, room, scene):
    telling = {"selected": {"layer": "organs", "id": 2}, "spotlight": True, "caption": "The Rod"}
    view = {"title": "Rod", "atlaspress": telling | scene}
    room.teach("PUT", "card", {"question": question("name", "Rod", "So long."), "view": view})
    sent = [room.poll().json]
    room.teach("PUT", "view", {"view": view})
    sent.append(room.poll().json)
    for news in sent:
        assert news["card"]["question"].pop("choices") == ["Ball", "Rod", "Shell"]
        assert not any(word in json.dumps(news) for word in ("Rod", "organs", '"id"', "So long"))
    assert room.answer(ADA, {"choice": "Rod"}).json == room.answer(BO, {"choice": "Ball"}).json
    assert json.dumps(room.report(ADA)["answers"]) == json.dumps(
        room.report(BO)["answers"]
    ).replace("Ball", "Rod")
    assert room.report(ADA)["score"] == 0
    assert client.get(f"{TOURS}/shapes/tour.json").status_code == 404


def test_a_tap_tells_nothing_until_the_reveal_and_may_be_changed_until_then(room):
    room.teach("PUT", "card", {"tour": "shapes", "step": "two"})
    room.answer(ADA, ON_ROD)
    room.answer(ADA, ON_BALL)
    room.answer(BO, ON_ROD)
    assert room.report(BO)["answers"] == {"1": {"point": ON_ROD["point"]}}
    assert [room.teach("GET")[key] for key in ("answered", "taps")] == [2, []]
    assert sorted(tap["correct"] for tap in room.teach("POST", "reveal")["taps"]) == [False, True]
    assert room.poll().json["card"]["tally"]["bars"] == [["Ball", 1], ["Rod", 1]]
    assert room.answer(BO, ON_BALL).status_code == 409
    assert [room.report(student)["score"] for student in (ADA, BO)] == [1, 0]


def test_an_answer_that_arrives_after_the_reveal_does_not_count(client, room):
    room.teach("PUT", "card", {"tour": "shapes", "step": "three"})

    class Slow(io.BytesIO):
        def readinto(self, buffer):
            with ThreadPoolExecutor(1) as teacher:
                teacher.submit(room.teach, "POST", "reveal").result()
            return super().readinto(buffer)

    body = json.dumps({"student": ADA, "number": 1, "answer": {"choice": "Rod"}}).encode()
    late = client.post(f"{room.path}/answers", input_stream=Slow(body), mimetype="application/json")
    assert (late.status_code, room.report(ADA)["answers"]) == (409, {})


def test_going_back_asks_nothing_twice_and_a_question_passed_over_does_not_count(room):
    for step in ("three", "two"):
        room.teach("PUT", "card", {"tour": "shapes", "step": step})
    assert room.answer(ADA, {"choice": "Rod"}, number=1).status_code == 409
    room.answer(ADA, ON_BALL, number=2)
    for step in ("one", "two"):
        room.teach("PUT", "card", {"tour": "shapes", "step": step})
    assert room.teach("GET")["answered"] == 1
    kept = ("Student", "Score", "Out of", "Q1 Find: Ball")
    assert [[row[key] for key in kept] for row in room.results()] == [
        ["Ada", "1", "1", "Ball"],
        ["<i>Bo</i>", "0", "1", ""],
    ]


def test_an_ended_class_takes_nobody_and_keeps_its_results_until_deleted(client, room):
    room.teach("PUT", "card", {"tour": "shapes", "step": "two"})
    room.teach("POST", "end")
    assert room.poll().json == {"ended": True}
    assert client.get(f"/j/{room.code}").status_code == 404
    assert (room.join("c" * 32).status_code, room.answer(ADA, ON_BALL).status_code) == (410, 410)
    assert len(room.results()) == 2
    assert room.code in client.get("/author/", headers=client.author).text
    client.post(f"/author/classes/{room.id}/delete", headers=client.author)
    assert room.poll().status_code == 404


def test_a_code_opens_a_private_atlas_for_as_long_as_its_class_runs(client, author, atlas):
    change_manifest(atlas, private=True)
    room, stranger = Room(client, author), Client(client.application)
    paths = "/data/phantom/atlas.json", f"/live/{room.id}", f"{room.path}/students/{ADA}"
    assert [client.get(path).status_code for path in paths] == [200] * 3
    assert [stranger.get(path).status_code for path in paths] == [404] * 3
    assert client.get(room.path).status_code == 401
    room.teach("POST", "end")
    assert [client.get(path).status_code for path in paths] == [404] * 3


def test_a_student_of_two_private_classes_stays_in_one_when_the_other_ends(client, author, atlas):
    change_manifest(atlas, private=True)
    morning, noon = Room(client, author), Room(client, author)
    morning.teach("POST", "end")
    assert noon.poll().status_code == client.get("/data/phantom/atlas.json").status_code == 200


def test_300_students_behind_one_address_get_in_and_a_guesser_is_stopped(client, room):
    room.teach("PUT", "card", {"tour": "shapes", "step": "three"})
    for student in (f"{number:032x}" for number in range(300)):
        assert client.get(f"/j/{room.code}").status_code == 302
        assert room.join(student).status_code == 200
        assert room.answer(student, {"choice": "Rod"}).status_code == 200
    assert room.teach("GET")["answered"] == 300
    guesses = (client.get(f"/j/{number:06}").status_code for number in range(2000))
    assert 429 in guesses
    assert (
        room.poll(student=ADA).status_code == room.answer(ADA, {"choice": "Rod"}).status_code == 200
    )
