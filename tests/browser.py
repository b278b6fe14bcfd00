"""Chromium for tests: one browser and one served phantom for the session, and a page for each test.

`viewer.isReady()` is true even where no data has arrived, so tests look at pixels.
"""

import base64
import io
import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from tests.phantom import build_phantom
from tests.serving import serving

# Software WebGL pays for every pixel.
DESKTOP = {"viewport": {"width": 940, "height": 620}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = 60_000
_HUES = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "cyan": (0, 1, 1),
    "magenta": (1, 0, 1),
    "yellow": (1, 1, 0),
}


@contextmanager
def launched(*arguments):
    """The Chromium named by ATLASPRESS_CHROMIUM, or the system's, or else Playwright's own."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("ATLASPRESS_CHROMIUM") or shutil.which("chromium")
    software = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*software, *arguments])
        try:
            yield browser
        finally:
            browser.close()


class Visit:
    """One visitor's page, with all that it asked for and complained of."""

    def __init__(self, browser, device=DESKTOP, **options):
        self.context = browser.new_context(**{"reduced_motion": "reduce", **device, **options})
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.touches = device.get("has_touch", False)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", lambda m: self.errors.append(m.text) if m.type == "error" else None)
        self.context.on("request", lambda request: self.requests.append(request.url))

    def open(self, url):
        """Goes to a viewer, and waits for its picture."""
        self.page.goto(url)
        return self.sharp()

    def sharp(self):
        self.page.wait_for_function("window.atlaspress && viewer.isReady()", polling=50)
        return self

    def view(self):
        return self.page.evaluate("atlaspress.getView()")

    def show(self, view):
        self.page.evaluate("view => atlaspress.setView(view)", view)
        return self.sharp()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def pane(self, panel=None):
        return self.page.locator(f".pane[data-panel='{panel}']" if panel else "#panes")

    def pixels(self, panel=None):
        """`(rows, columns, 3)` of the data that a panel shows once it has loaded, without marks."""
        self.sharp()
        width, height, data = self.page.evaluate(_READ_PANEL, panel)
        picture = Image.open(io.BytesIO(base64.b64decode(data.partition(",")[2]))).convert("RGB")
        return np.asarray(picture.resize((width, height), Image.Resampling.BOX))

    def screen(self, locator=None):
        """The pixels that the visitor sees of an element, or of the page."""
        return np.asarray(
            Image.open(io.BytesIO((locator or self.page).screenshot())).convert("RGB")
        )

    def where(self, point, panel):
        """The page's x and y of a point of the view."""
        places = self.page.evaluate("point => atlaspress.project(point)", list(map(float, point)))
        (place,) = (place for place in places if place["panel"] == panel)
        stage = self.page.locator("#stage").bounding_box()
        return stage["x"] + place["x"], stage["y"] + place["y"]

    def touch(self, *strokes, steps=4):
        """Moves fingers together, each from one (x, y) of the page to another."""
        session = self.context.new_cdp_session(self.page)
        for step, share in enumerate(np.linspace(0, 1, steps + 1)):
            places = (np.add(a, share * np.subtract(b, a)) for a, b in strokes)
            points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        session.detach()

    def press(self, target):
        """Taps or clicks a locator, or an (x, y) of the page."""
        if isinstance(target, tuple):
            (self.page.touchscreen.tap if self.touches else self.page.mouse.click)(*target)
        else:
            (target.tap if self.touches else target.click)()

    def use(self, *names):
        """Presses buttons by their names, one after the other."""
        for name in names:
            self.press(self.button(name))
        return self

    def slide(self, name, value):
        slider = self.page.get_by_role("slider", name=name, exact=True)
        slider.evaluate(_SLIDE, value)

    def marks(self, panel):
        """The texts that are drawn on a panel."""
        return self.pane(panel).locator(".marks text").all_text_contents()

    def hosts(self):
        return {urlsplit(url).netloc for url in self.requests if url.startswith("http")}


_SLIDE = """(slider, value) => {
  slider.value = value;
  slider.dispatchEvent(new Event("input"));
}"""
_READ_PANEL = """panel => {
  const { canvas } = viewer.display;
  const whole = canvas.getBoundingClientRect();
  const pane = document.querySelector(panel ? `.pane[data-panel='${panel}']` : "#panes");
  const box = pane.getBoundingClientRect();
  const factor = canvas.width / whole.width;
  const copy = document.createElement("canvas");
  Object.assign(copy, { width: box.width * factor, height: box.height * factor });
  viewer.display.draw();
  const context = copy.getContext("2d", { willReadFrequently: true });
  context.drawImage(canvas, (whole.left - box.left) * factor, (whole.top - box.top) * factor);
  return [Math.round(box.width), Math.round(box.height), copy.toDataURL()];
}"""


def hued(pixels, hue, least=60):
    """Where pixels are of one pure hue: its channels all well above the others."""
    own = np.array(_HUES[hue], bool)
    high, low = pixels[..., own].min(axis=-1).astype(int), pixels[..., ~own].max(axis=-1)
    return (high - low >= least) & (high >= 0.6 * pixels.max(axis=-1))


def centre_of(mask):
    """The mean x and y of a mask's pixels."""
    assert mask.any()
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5


@pytest.fixture(scope="session")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture(scope="session")
def phantom(tmp_path_factory):
    """The path of the built phantom. Copy it before changing it."""
    return build_phantom(tmp_path_factory.mktemp("phantom"))


@pytest.fixture(scope="session")
def phantom_server(phantom, tmp_path_factory):
    with serving(phantom, state=tmp_path_factory.mktemp("state")) as server:
        yield server


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def visit(request, visitor, phantom_server):
    """The phantom's first view, once with a mouse and once with touch."""
    return visitor(request.param).open(f"{phantom_server.url}/v/phantom/")


@pytest.fixture
def visitor(chromium):
    """Makes visits. Each must end with no errors (clear those that a test causes) and one host."""
    visits = []

    def make(device=DESKTOP, **options):
        visits.append(Visit(chromium, device, **options))
        return visits[-1]

    yield make
    for one in visits:
        one.context.close()
    assert [error for one in visits for error in one.errors] == []
    assert all(len(one.hosts()) <= 1 for one in visits)
