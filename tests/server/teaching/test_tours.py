import json
import re
from html import unescape
from html.parser import HTMLParser

import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.server.author.desk import write_sheet
from atlaspress.server.backups import backup, restore
from atlaspress.server.site import export_site
from tests.lessons import (
    ADA,
    BO,
    ON_BALL,
    ON_ROD,
    STEPS,
    TOURS,
    publish,
    table,
    tour_file,
    with_tour,
)
from tests.projects import contents
from tests.serving import PUBLIC, change_manifest, client_of

TOUR = f"{TOURS}/shapes"


def answer(client, student, step, given):
    body = {"student": student, "step": step, "answer": given}
    return client.post(f"{TOUR}/answers", json=body)


def test_a_new_tour_is_a_draft_that_only_its_author_sees(client, author):
    publish(author, published=False)
    assert client.get(f"{TOURS}/index.json").json == {"tours": []}
    for path in ("tour.json", "qr-one.svg"):
        assert client.get(f"{TOUR}/{path}").status_code == 404
    assert answer(client, ADA, "two", ON_BALL).status_code == 404
    assert len(author("GET", f"{TOUR}/tour.json")["steps"]) == 3


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", TOURS),
        ("GET", f"{TOUR}/draft"),
        ("PUT", f"{TOUR}/draft"),
        ("DELETE", f"{TOUR}/draft"),
        ("GET", f"{TOUR}/file"),
        ("GET", f"{TOUR}/results.csv"),
        ("POST", "/author/tours/phantom/shapes/clear"),
    ],
)
def test_authoring_and_results_need_the_token(client, author, method, path):
    publish(author)
    for headers in ({}, {"Authorization": f"Bearer {'0' * 32}"}):
        assert client.open(path, method=method, json={}, headers=headers).status_code == 401


def test_a_private_atlas_keeps_its_tours_to_itself(client, author, atlas):
    publish(author)
    change_manifest(atlas, private=True)
    for path in (f"{TOURS}/index.json", f"{TOUR}/tour.json", f"{TOUR}/qr-one.svg"):
        assert client.get(path).status_code == 404
    assert answer(client, ADA, "two", ON_BALL).status_code == 404


def test_a_step_keeps_its_view_and_link_when_the_order_changes(client, author):
    publish(author)
    before = client.get(f"{TOUR}/tour.json").json["steps"]
    steps = [{key: step[key] for key in step if key != "view"} for step in reversed(STEPS)]
    author(
        "PUT", f"{TOUR}/draft", {"revision": 2, "title": "New", "published": True, "steps": steps}
    )
    assert client.get(f"{TOUR}/tour.json").json["steps"] == before[::-1]
    assert before[1]["link"] == f"{PUBLIC}/v/phantom/?tour=shapes&step=two"


def test_a_save_from_a_stale_window_is_refused_and_a_repeated_one_is_not(client, author):
    assert publish(author) == {"revision": 2}
    stale = {"revision": 1, "title": "Shapes", "published": True, "steps": STEPS}
    assert author("PUT", f"{TOUR}/draft", stale) == {"revision": 2}
    refused = client.put(f"{TOUR}/draft", json=stale | {"steps": []}, headers=client.author)
    assert refused.status_code == 409
    assert len(author("GET", f"{TOUR}/draft")["steps"]) == 3


def test_a_downloaded_tour_opens_again_beside_the_first(author):
    publish(author, [*STEPS, {"id": "cut", "view": {"title": "Cœur \ud83e"}}])
    file = author("GET", f"{TOUR}/file")
    assert author("POST", TOURS, file)["id"] == "shapes-2"
    assert author("GET", f"{TOURS}/shapes-2/file") == file | {"id": "shapes-2"}


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ({"text": "x" * 5001}, "step 1, text: The text has 5,001 characters"),
        ({"id": "../up"}, "step 1, id"),
        ({"view": {"layers": [{"source": "precomputed://other/data"}]}}, "not part of the atlas"),
        ({"view": json.loads('{"a":' * 40 + "1" + "}" * 40)}, "nested more than"),
    ],
)
def test_a_bad_step_is_refused_by_name(client, step, complaint):
    reply = client.post(TOURS, json=tour_file([{"id": "one"} | step]), headers=client.author)
    assert reply.status_code == 400
    assert complaint in reply.json["error"]


def test_markdown_becomes_prose_and_nothing_else(client, author):
    text = """**bold** <script>alert(1)</script> <img src=x onerror=alert(1)>
[a](javascript:alert(1)) [b](JaVa&#115;cript:alert(1)) [c](data:text/html,x) [d](//example.org)
![e](https://example.org/pixel.png) [f](https://example.org/a "x\\" onclick=\\"y") [g](/author/)

```x" onload="y
code
```"""
    author("POST", TOURS, tour_file([{"id": "one", "text": text}], title="<b>Shapes</b>"))
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(author("GET", f"{TOUR}/tour.json")["steps"][0]["html"])
    assert {tag for tag, _ in tags} == {"p", "strong", "br", "a", "pre", "code"}
    assert {name for _, named in tags for name in named} <= {
        "href",
        "title",
        "target",
        "rel",
        "class",
    }
    links = [named["href"] for tag, named in tags if tag == "a"]
    assert links == ["https://example.org/pixel.png", "https://example.org/a"]
    assert "&lt;b&gt;Shapes" in client.get("/author/", headers=client.author).text


def test_the_server_keeps_solutions_until_an_answer_is_given(client, author):
    publish(author)
    sent = client.get(f"{TOUR}/tour.json").text
    assert not any(word in sent for word in ("round", "It is long", "selected", "organs"))
    assert answer(client, ADA, "two", ON_ROD).json == {
        "given": "Rod",
        "correct": False,
        "solution": {
            "structure": {"layer": "organs", "id": 1, "name": "Ball"},
            "html": "<p>It is <em>round</em>.</p>\n",
        },
    }


def test_results_hold_first_answers_and_names_that_stay_text(client, author):
    publish(author)
    answer(client, ADA, "two", ON_ROD)
    answer(client, ADA, "two", ON_BALL)
    answer(client, ADA, "three", {"choice": "Rod"})
    answer(client, BO, "two", ON_BALL)
    author("POST", f"{TOUR}/answers", {"student": "c" * 32, "step": "two", "answer": ON_BALL})
    client.put(f"{TOUR}/students/{ADA}", json={"name": '=1+1,"Zoë"'})
    rows = table(client.get(f"{TOUR}/results.csv", headers=client.author).data)
    assert [[row[key] for key in row if key != "Joined (UTC)"] for row in rows] == [
        ['\'=1+1,"Zoë"', "1", "2", "Rod", "0", "Rod", "1"],
        ["Anonymous 2", "1", "2", "Ball", "1", "", ""],
    ]
    assert list(rows[0])[4::2] == ["Q1 Find: Ball", "Q2 Name: Rod"]
    client.post("/author/tours/phantom/shapes/clear", headers=client.author)
    assert table(client.get(f"{TOUR}/results.csv", headers=client.author).data) == []


def test_a_tours_sheet_leads_to_each_step_and_gives_no_answer_away(
    client, author, atlas, state, tmp_path
):
    publish(author, [STEPS[0], STEPS[2] | {"title": "The long ROD"}], published=False)
    page = client.get("/author/tours/phantom/shapes/sheet", headers=client.author).text
    start = f"{PUBLIC}/v/phantom/?tour=shapes"
    links = [unescape(link) for link in re.findall('class="address" href="(.*?)"', page)]
    assert links == [start, f"{start}&step=one", f"{start}&step=three"]
    assert re.findall("<strong>(.*?)<", page) == ["Shapes", "Welcome"]
    assert "is a draft" in page
    assert author("GET", f"{TOUR}/tour.json")["steps"][1]["title"] == ""
    write_sheet(atlas, tmp_path / "sheet.html", tour="shapes", state=state)
    assert (tmp_path / "sheet.html").read_text(encoding="utf-8") == page
    assert client.get("/author/tours/phantom/shapes/sheet").status_code == 401


def test_a_static_site_gets_published_tours_with_their_solutions(author, atlas, state, tmp_path):
    publish(author)
    author("POST", TOURS, tour_file(id="exam"))
    export_site(atlas, tmp_path / "site", state=state, public_url="https://example.org/x")
    folder = tmp_path / "site" / TOURS[1:]
    assert {path.name for path in folder.iterdir()} == {"index.json", "shapes"}
    step = json.loads((folder / "shapes" / "tour.json").read_bytes())["steps"][1]
    assert step["question"]["accepted"] == [["organs", 1]]
    assert step["link"] == "https://example.org/x/v/phantom/?tour=shapes&step=two"
    assert (folder / "shapes" / "qr-two.svg").is_file()


def test_an_export_without_its_state_leaves_a_sites_tours_alone(author, phantom, state, tmp_path):
    atlas = with_tour(phantom, tmp_path / "project", tour_file(id="filed"))
    site, other = tmp_path / "site", tmp_path / "other"
    with client_of(atlas, state=other):
        export_site(atlas, site, state=other)
    publish(author)
    export_site(atlas, site, state=state)
    before = contents(site)
    for wrong in (other, tmp_path / "none"):
        with pytest.raises(InputError, match="from another state folder"):
            export_site(atlas, site, state=wrong)
    assert contents(site) == before
    assert f"{TOUR[1:]}/tour.json" in before

    author("DELETE", f"{TOUR}/draft")
    backup(tmp_path / "backup", state=state)
    restore(tmp_path / "backup", state=other)
    export_site(atlas, site, state=other)
    assert {path.name for path in (site / TOURS[1:]).iterdir()} == {"index.json", "filed"}
