"""Making a tour with no JSON in sight, and taking it: from the server, and from a static site."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from atlaspress.server.site import export_site
from tests.browser import PATIENCE_MS, PHONE, hued
from tests.hosts import python_http_server
from tests.lessons import STEPS, TOURS, publish, question, sender, table, tour_file, with_tour
from tests.phantom import BALL, ROD
from tests.serving import serving

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE_MS)

LIFT = np.array([0, 0, 0.5])  # to the middle of a plane
SECTION = {"layout": "xy", "position": [64, 48, 24.5]}
_RECORD_POSITIONS = """() => {
  window.passed = [];
  atlaspress.onChange(() => passed.push(atlaspress.getView().position[0]));
}"""


def test_an_author_makes_a_tour_and_a_visitor_takes_it(phantom, visitor, tmp_path):
    with serving(phantom, state=tmp_path / "state") as server:
        author = visitor()
        page = author.page
        author.context.request.post(f"{server.url}/author/sign-in", form={"token": server.token})
        author.open(f"{server.url}/v/phantom/?tours").show(SECTION)
        page.get_by_label("Title of a new tour").fill("<i>Shapes</i>")
        author.button("Create").click()

        author.button("Add this view").click()
        author.button("Name it").click()
        page.mouse.click(*author.sharp().where(ROD + LIFT, "xy"))
        page.get_by_label("Shown with the answer").fill("It is *long*.")
        author.show(SECTION | {"position": [90, 48, 24.5]}).button("Add this view").click()
        page.get_by_label("Title", exact=True).fill("<u>Start</u>")
        page.get_by_label("Text").fill("A **ball** <img src=x onerror=alert(1)>")
        author.button("Move step 2 up").click()
        author.button("Delete step").click()
        author.button("Undo").click()
        page.get_by_label("Show this tour to visitors").check()
        with page.expect_download() as download:
            author.button("Download").click()
        steps = json.loads(download.value.path().read_bytes())["steps"]
        assert (steps[0]["title"], steps[1]["question"]["name"]) == ("<u>Start</u>", "Rod")
        page.close()

        phone = visitor(PHONE).open(f"{server.url}/v/phantom/")
        lesson = phone.page.locator("#lesson")
        phone.button("Take the tour").click()
        expect(lesson.locator("strong")).to_have_text("ball")
        expect(lesson).to_contain_text("<i>Shapes</i><u>Start</u>A ball <img src=x")
        phone.page.wait_for_function("atlaspress.getView().position[0] == 90")
        phone.page.emulate_media(reduced_motion="no-preference")
        phone.page.evaluate(_RECORD_POSITIONS)
        phone.button("Next").click()
        phone.page.wait_for_function("atlaspress.getView().position[0] == 64")
        assert any(64 < x < 90 for x in phone.page.evaluate("passed"))
        assert f"step={steps[1]['id']}" in phone.page.url

        phone.page.emulate_media(reduced_motion="reduce")
        ring = phone.page.locator(".lesson-marks .asked").bounding_box()
        middle = ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2
        assert middle == pytest.approx(phone.where(ROD + LIFT, "xy"), abs=2)
        phone.page.touchscreen.tap(*middle)
        assert "Rod" not in phone.page.locator("#stage").inner_text()
        phone.button("Rod").click()
        expect(lesson).to_contain_text("Right: RodIt is long.")
        phone.button("Score").click()
        phone.page.get_by_label("give your name").fill("Ada")
        phone.button("Hand in").click()
        expect(lesson).to_contain_text("Handed in as Ada")
        path = f"{server.url}{TOURS}/i-shapes-i/results.csv"
        (row,) = table(phone.context.request.get(path, headers=server.author).body())
        assert (row["Student"], row["Score"]) == ("Ada", "1")


def test_the_editor_loses_nothing_to_a_dropped_line_or_a_second_window(phantom, visitor, tmp_path):
    with serving(phantom, state=tmp_path / "state") as server:
        send, author = sender(server.url, server.author), visitor()
        send("POST", TOURS, tour_file([{"id": "one", "view": SECTION}]))
        author.context.request.post(f"{server.url}/author/sign-in", form={"token": server.token})
        author.open(f"{server.url}/v/phantom/?edit=shapes")
        status = author.page.locator("#lesson > .head [role=status]")
        text = author.page.get_by_label("Text")
        text.wait_for()
        author.context.set_offline(True)
        text.fill("Typed offline")
        expect(status).to_have_text("Not saved")
        send("PUT", f"{TOURS}/shapes/draft", {"revision": 1, "title": "Emptied", "steps": []})
        author.context.set_offline(False)
        author.button("Keep mine").click()
        expect(status).to_have_text("Saved")
        (step,) = send("GET", f"{TOURS}/shapes/draft")["steps"]
        assert (step["text"], step["view"]) == ("Typed offline", SECTION)
        author.page.close()
        author.errors[:] = [error for error in author.errors if "Failed to load" not in error]


def test_a_structure_to_be_named_shows_though_the_colours_were_off(phantom, visitor, tmp_path):
    view = SECTION | {"atlaspress": {"tint": 0}}
    with serving(phantom, state=tmp_path / "state") as server:
        step = {"id": "one", "view": view, "question": question("name", "Rod")}
        publish(sender(server.url, server.author), [step])
        phone = visitor(PHONE).open(f"{server.url}/v/phantom/?tour=shapes")
        phone.page.wait_for_function("atlaspress.getView().atlaspress.spotlight")
        pixels = phone.pixels()
        assert hued(pixels, "cyan")[len(pixels) // 2, 195]  # the tissue there is blue
        phone.page.close()


def test_a_static_site_scores_a_quiz_with_no_server(phantom, visitor, tmp_path):
    unlabelled = SECTION | {"atlaspress": {"labels": {"organs": {"all": "hidden"}}}}
    steps = [STEPS[1] | {"view": unlabelled}, STEPS[1] | {"id": "again"}, STEPS[2]]
    atlas = with_tour(phantom, tmp_path / "project", tour_file([STEPS[0], *steps]))
    export_site(atlas, tmp_path / "www" / "below", unsharded=True, state=tmp_path / "none")
    with python_http_server(tmp_path / "www") as url:
        phone = visitor(PHONE).open(f"{url}/below/v/phantom/?tour=shapes&step=two")
        lesson = phone.page.locator("#lesson")
        # The first tap misses the ball by less than a fingertip.
        for point, verdict in ((BALL - [19, 0, 0], "Right: Ball"), (ROD, "You tapped: Rod")):
            expect(lesson).to_contain_text("Tap it in the picture")
            phone.page.wait_for_timeout(300)  # until the step's view is set
            phone.page.touchscreen.tap(*phone.sharp().where(point + LIFT, "xy"))
            phone.button("Check").click()
            expect(lesson).to_contain_text(verdict)
            phone.button("Next").click()
        phone.button("Rod").click()
        phone.button("Score").click()
        expect(lesson).to_contain_text("You got 2 of 3")
        with phone.page.expect_download() as download:
            phone.button("Download results").click()
        rows = table(download.value.path().read_bytes())
        assert [(row["Your answer"], row["Points"]) for row in rows] == [
            ("Ball", "1"),
            ("Rod", "0"),
            ("Rod", "1"),
        ]
        phone.page.close()
        phone.errors[:] = [error for error in phone.errors if "404" not in error]  # empty chunks
