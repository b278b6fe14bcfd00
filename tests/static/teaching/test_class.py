"""A live class, as a teacher at a desk and two students with phones go through it."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import PATIENCE_MS, PHONE, hued
from tests.lessons import publish, sender, table
from tests.phantom import BALL, ROD
from tests.serving import decode_qr, serving

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE_MS)

LIFT = np.array([0, 0, 0.5])  # to the middle of a plane


def arrives(visit, position):
    near = "to => atlaspress.getView().position.every((at, i) => Math.abs(at - to[i]) < 0.01)"
    visit.page.wait_for_function(near, arg=list(position), polling=50)


def says(visit, text):
    expect(visit.page.locator("#lesson")).to_contain_text(text)


def test_a_teacher_and_two_phones(phantom, visitor, tmp_path):
    state = tmp_path / "state"
    with serving(phantom, state=state) as server:
        publish(sender(server.url, server.author), published=False)
        teacher, ada, bo = visitor(), visitor(PHONE), visitor(PHONE)
        teacher.context.request.post(f"{server.url}/author/sign-in", form={"token": server.token})
        teacher.open(f"{server.url}/v/phantom/?tours").show({"layout": "xy"})
        teacher.button("Start a live class").click()

        # One scans the wall, and the other types the code that stands there.
        wall = teacher.page.get_by_role("dialog")
        expect(wall.locator("img")).to_have_js_property("complete", True)
        ada.open(decode_qr(wall.screenshot()))
        ada.page.get_by_label("Your name").fill("<b>Ada</b>")
        ada.button("OK").click()
        bo.page.goto(f"{server.url}/j/")
        bo.page.get_by_label("Type the code").fill(wall.locator(".join-code").inner_text().lower())
        bo.button("Join").click()
        bo.button("Skip").click()
        says(ada, "<b>Ada</b>")
        expect(wall).to_contain_text("2 students here")
        teacher.button("Begin").click()

        # Both follow the view, into the ball, and the pointer.
        teacher.show(
            {
                "layout": "xy",
                "position": list(BALL + LIFT),
                "crossSectionScale": 0.1,
                "atlaspress": {"tint": 1},
            }
        )
        for phone in (ada, bo):
            arrives(phone, BALL + LIFT)
        pixels = ada.pixels()
        assert hued(pixels[len(pixels) // 2 - 20 :][:40, 175:215], "magenta").all()
        spot = BALL + LIFT - [5, 3, 0]
        teacher.page.mouse.move(*teacher.where(spot, "xy"))
        dot = ada.page.locator(".lesson-marks .pointer").bounding_box()
        middle = dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2
        assert middle == pytest.approx(ada.where(spot, "xy"), abs=3)

        # Bo wanders off, is left in peace, and returns.
        bo.touch(((100, 300), (250, 380)))
        says(bo, "Exploring on your own")
        says(teacher, "2 students here · 1 exploring")
        away = bo.view()["position"]
        teacher.show({"layout": "xy", "position": list(ROD + LIFT)})
        arrives(ada, ROD + LIFT)
        assert bo.view()["position"] == away
        bo.button("Back to the teacher's view").click()
        arrives(bo, ROD + LIFT)

        # A question out of the blue. Bo's line drops as he answers.
        teacher.button("Tap it").click()
        teacher.page.get_by_label("Structure", exact=True).select_option("Ball")
        for phone in (ada, bo):
            says(phone, "Find: Ball")
        # The phones may be first. The teacher's page goes to the question's view within 200 ms
        # of showing it, which would undo an earlier move.
        says(teacher, "0 of")
        teacher.page.evaluate("new Promise(done => setTimeout(done, 250))")
        teacher.show({"layout": "xy", "position": [64, 48, 24.5]})
        for phone in (ada, bo):
            arrives(phone, [64, 48, 24.5])
        ada.page.touchscreen.tap(*ada.where(BALL + LIFT, "xy"))
        says(ada, "Answer sent")
        bo.context.set_offline(True)
        bo.page.touchscreen.tap(*bo.where(ROD + LIFT, "xy"))
        says(bo, "Reconnecting")
        says(teacher, "1 of")
        server.kill()

    says(ada, "Reconnecting")
    with serving(phantom, state=state, port=server.port):
        bo.context.set_offline(False)
        says(teacher, "2 of 2 answered")
        for visit in (teacher, ada, bo):
            expect(visit.page.locator(".structure")).to_have_count(0)
            visit.errors[:] = [error for error in visit.errors if "net::ERR_" not in error]
        teacher.button("Show answer").click()
        expect(teacher.page.locator(".tally li")).to_have_text(["✓ Ball1", "Rod1"])
        says(ada, "Right: Ball")
        says(bo, "You tapped: Rod")

        # A question from the tour, which Ada answers after a reload.
        teacher.page.get_by_label("Lead a tour").select_option("Shapes")
        says(bo, "Two shapes")
        teacher.page.get_by_label("Step", exact=True).select_option(index=2)
        ada.page.reload()
        for phone in (ada, bo):
            phone.button("Rod").click()
        says(teacher, "2 of 2 answered")
        teacher.button("Show answer").click()
        says(ada, "Your score: 2 of 2")

        teacher.button("End the class").click()
        teacher.button("End it").click()
        says(bo, "The class has ended")
        says(bo, "Your score: 1 of 2")
        with teacher.page.expect_download() as download:
            teacher.page.get_by_role("link", name="Download results").click()
        rows = table(download.value.path().read_bytes())
    columns = "Student", "Score", "Out of", "Q1 Find: Ball", "Q2 Name: Rod"
    assert [[row[column] for column in columns] for row in rows] == [
        ["<b>Ada</b>", "2", "2", "Ball", "Rod"],
        ["Anonymous 2", "1", "2", "Rod", "Rod"],
    ]
