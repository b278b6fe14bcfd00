"""Each feature, with a mouse on a desktop and by touch on a phone."""

import numpy as np
import pytest
from PIL import Image

from tests.browser import PHONE, centre_of, hued
from tests.phantom import BALL, MISSING, ROD

pytestmark = pytest.mark.browser

# Sections run against the view's z, because the phantom's own axes are left-handed.
FROM_THE_FRONT = [0, 1, 0, 0]
BARE = {"labels": {"shell": {"all": "hidden", "looks": {}}}}


def open_tab(visit, name):
    if visit.button(name).get_attribute("aria-expanded") == "false":
        visit.use(name)


def box(visit, name):
    return visit.page.get_by_role("checkbox", name=name, exact=True)


def card(visit):
    return visit.page.locator(".card.structure h2").inner_text()


def brightness(pixels, hue):
    return pixels[hued(pixels, hue, least=10)].max(axis=-1).mean()


def test_structures_are_named_found_and_shown_as_asked(visit):
    visit.press(visit.where(BALL, "xy"))
    assert card(visit) == "Ball"
    assert "A sphere on the right" in visit.page.locator(".card.structure").inner_text()
    visit.use("Close", "3D").sharp()
    visit.press(visit.where(ROD, "3d"))
    assert card(visit) == "Rod"  # through the faded shell

    visit.use("Isolate")
    alone = visit.pixels("3d")
    assert hued(alone, "cyan").sum() > 300
    assert alone[..., 0].max() < 140  # neither the ball nor the shell, which both hold red
    visit.use("Fade")
    assert 0 < brightness(visit.pixels("3d"), "cyan") < 0.5 * brightness(alone, "cyan")

    visit.use("Close")
    open_tab(visit, "Structures")
    assert box(visit, "Show Core").evaluate("box => box.indeterminate")
    visit.press(box(visit, "Show Core"))
    assert visit.pixels("3d").max() < 30
    visit.press(box(visit, "Show Core"))
    assert all(hued(visit.pixels("3d"), hue).sum() > 100 for hue in ("cyan", "magenta"))

    visit.page.get_by_role("searchbox").press_sequentially("sphere")
    assert visit.page.locator(".entry:visible .name").all_inner_texts() == ["Ball\nCore"]
    visit.press(visit.page.locator(".entry:visible .name"))
    flown = visit.pixels("3d")
    size = np.array(flown.shape[1::-1])
    assert np.abs(centre_of(hued(flown, "magenta")) - size / 2).max() < 0.06 * size.min()


def test_a_hover_names_what_is_under_it(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/")
    for point, panel, name in ((ROD, "xy", "Rod"), (BALL, "xz", "Ball"), (BALL, "3d", "Ball")):
        visit.page.mouse.move(*visit.where(point, panel))
        visit.pane(panel).locator(".tip").get_by_text(name, exact=True).wait_for()
    visit.page.mouse.move(*visit.where([7.5, 48, 24], "xz"))
    assert visit.pane("xz").locator(".tip").inner_text() == "Shell"
    visit.page.evaluate("atlaspress.hideNames(true)")
    visit.press(visit.where(ROD, "xy"))
    assert "Rod" not in visit.page.locator("body").inner_text()


def test_channels_blend_and_can_be_adjusted(visit):
    visit.show({"layout": "xy", "atlaspress": {"tint": 0}})
    first = visit.pixels("xy")
    assert centre_of(hued(first, "magenta"))[1] < centre_of(hued(first, "blue"))[1]  # red + blue
    assert centre_of(hued(first, "cyan"))[1] > centre_of(hued(first, "blue"))[1]  # green + blue

    open_tab(visit, "Images")
    visit.press(box(visit, "fibres"))
    assert not hued(visit.pixels("xy"), "magenta").any()
    visit.page.get_by_label("Colour of nuclei").fill("#ff0000")
    full = brightness(visit.pixels("xy"), "red")
    visit.slide("Opacity of nuclei", 0.5)
    assert brightness(visit.pixels("xy"), "red") == pytest.approx(full / 2, rel=0.1)
    visit.slide("Opacity of nuclei", 1)
    visit.slide("Darkest of nuclei", 2500)
    assert brightness(visit.pixels("xy"), "red") < 0.85 * full

    visit.show({"layout": "xy", "position": [64, 48, 48.5 - MISSING], "atlaspress": {"tint": 0}})
    assert f"Coronal · section {MISSING} (filled in)" in visit.marks("xy")
    assert hued(visit.pixels("xy"), "blue").mean() > 0.05
    visit.press(box(visit, "Exact data"))
    assert visit.pixels("xy").max() == 0
    assert f"Coronal · section {MISSING} (missing)" in visit.marks("xy")
    visit.use("Images", "Next plane")
    assert hued(visit.pixels("xy"), "blue").mean() > 0.05

    others = {name: {"visible": False} for name in ("nuclei", "fibres", "vessels")}
    hidden = {name: {"all": "hidden", "looks": {}} for name in ("organs", "shell")}
    visit.show({"layout": "xy", "atlaspress": {"images": others, "labels": hidden}})
    assert not hued(visit.pixels("xy"), "yellow").any()  # the spot lies in other sections
    open_tab(visit, "Images")
    visit.press(box(visit, "Maximum projection in 3D"))
    stage = visit.pane("3d").bounding_box()
    spot = np.subtract(visit.where([64, 48, 8], "3d"), (stage["x"], stage["y"]))
    assert np.abs(centre_of(hued(visit.pixels("3d"), "yellow")) - spot).max() < 6


def test_planes_and_directions_follow_the_specimen(visit):
    def ball_and_rod(panel):
        pixels = visit.pixels(panel)
        return centre_of(hued(pixels, "magenta")), centre_of(hued(pixels, "cyan"))

    def edges(panel):
        return visit.marks(panel)[:4]  # top, bottom, left, right

    unlit = {name: {"visible": False} for name in ("fibres", "vessels")}
    visit.show(
        {"projectionOrientation": FROM_THE_FRONT, "atlaspress": {"images": unlit, "tint": 1}}
    )
    visit.use("Coronal")
    ball, rod = ball_and_rod("xy")
    assert ball[0] > rod[0]  # as it was scanned
    assert edges("xy") == ["Superior", "Inferior", "Left", "Right"]
    bar = visit.pane("xy").locator(".scale").last.evaluate("path => path.getBBox().width")
    um = next(int(text.split()[0]) for text in visit.marks("xy") if text.endswith("µm"))
    assert (ball[0] - rod[0]) * um / bar == pytest.approx(600, rel=0.03)

    visit.use("3D")
    ball, rod = ball_and_rod("3d")
    assert ball[0] < rod[0]  # face to face, the specimen's right is on our left
    assert edges("3d") == ["Superior", "Inferior", "Right", "Left"]

    visit.use("Axial")
    rows, columns = np.nonzero(hued(visit.pixels("xz"), "cyan"))
    assert np.ptp(rows) / np.ptp(columns) == pytest.approx(560 / 200, rel=0.1)
    visit.use("Sagittal").show(visit.view() | {"position": [64, 48, 24]})
    spot = centre_of(hued(visit.pixels("yz"), "yellow") | (visit.pixels("yz").min(axis=-1) > 150))
    side = edges("yz")[2 if spot[0] < visit.pixels("yz").shape[1] / 2 else 3]
    assert side == "Posterior"


def test_cuts_slabs_and_the_book_show_tissue_on_their_faces(visit):
    def seen(cut, **extras):
        view = {"layout": "3d", "projectionOrientation": [0.7071068, 0, 0, 0.7071068]}
        return visit.show(view | {"atlaspress": BARE | {"cut": cut} | extras}).pixels("3d")

    def length_of_rod(pixels):
        return np.ptp(np.nonzero(hued(pixels, "cyan"))[0])

    dark = {name: {"visible": False} for name in ("nuclei", "fibres", "vessels", "marker")}
    across = {"point": [64, 48, 24], "normal": [0, 0, 1]}
    whole = length_of_rod(seen(None))
    half = length_of_rod(seen(across | {"mode": "plane"}, images=dark))
    slab = length_of_rod(seen(across | {"mode": "slab", "thickness": 140e3}, images=dark))
    assert (half / whole, slab / whole) == pytest.approx((0.5, 0.25), abs=0.04)
    oblique = seen({"mode": "plane", "point": [64, 48, 24], "normal": [5, 1, 1]}, images=dark)
    assert hued(oblique, "cyan").any()
    assert not hued(oblique, "magenta").any()

    visit.show({"atlaspress": BARE | {"tint": 0}})
    open_tab(visit, "Cut")
    visit.press(visit.page.get_by_role("group", name="Kind of cut").get_by_text("Cut"))
    assert hued(visit.pixels("3d"), "blue").mean() > 0.03
    visit.use("Book")
    visit.slide("Opening", 180)
    book = visit.pixels("3d")
    pages = np.array_split(hued(book, "blue"), 2, axis=1)
    assert min(page.mean() for page in pages) > 0.03
    width = min(page.shape[1] for page in pages)
    assert (pages[0][:, -width:] == pages[1][:, width - 1 :: -1]).mean() > 0.97  # mirror images

    visit.press(visit.page.get_by_role("group", name="Direction of the cut").get_by_text("Coronal"))
    visit.sharp().press(visit.where(BALL, "3d"))
    assert card(visit) == "Ball"


def test_pins_and_rulers_are_placed_and_reach_the_screenshot(visit):
    visit.show({"layout": "xy", "position": [64, 48, 24.5]})
    open_tab(visit, "Notes")
    visit.use("Measure").sharp()
    for point in (ROD, BALL):
        visit.press(visit.where(point + np.array([0, 0, 0.5]), "xy"))
    (ruler,) = (text for text in visit.marks("xy") if text[0] in "56" and text != "500 µm")
    assert float(ruler.removesuffix(" µm")) == pytest.approx(600, abs=8)

    visit.use("Add a pin").press(visit.where([64, 20, 24.5], "xy"))
    visit.page.get_by_label("Text of pin 1").fill("Foramen")
    assert "Foramen" in visit.marks("xy")
    assert visit.view()["atlaspress"]["pins"][0]["point"] == pytest.approx([64, 20, 24.5], abs=1)

    x, y = visit.where([64, 20, 24.5], "xy")
    stage = visit.pane().bounding_box()
    with visit.page.expect_download() as download:
        visit.use("More", "Save a screenshot")
    picture = np.asarray(Image.open(download.value.path()).convert("RGB"))
    assert tuple(picture[round(y - stage["y"]), round(x - stage["x"])]) == (0xFF, 0xC9, 0x6B)
    assert hued(picture, "blue").mean() > 0.05

    visit.show(visit.view() | {"position": [64, 48, 30.5]})
    assert "Foramen" not in visit.marks("xy")
    visit.use("Go to pin 1").sharp()
    assert "Foramen" in visit.marks("xy")
    visit.use("Reset the view")
    assert "pins" not in visit.view()["atlaspress"]


def test_touch_alone_pans_zooms_steps_and_turns(visitor, phantom_server):
    visit = visitor(PHONE, device_scale_factor=2).open(f"{phantom_server.url}/v/phantom/")
    assert visit.page.locator(".pane").count() == 1
    assert visit.page.evaluate("viewer.display.canvas.width") == 2 * 390
    assert visit.page.evaluate("viewer.state.toJSON().gpuMemoryLimit") <= 256e6
    for target in visit.page.locator("button:visible, .button:visible, input:visible").all():
        assert min(target.bounding_box()[side] for side in ("width", "height")) >= 44

    def tissue():
        return hued(visit.pixels("xy"), "blue")

    first, view = tissue(), visit.view()
    visit.touch([(200, 300), (200, 340)])
    assert centre_of(tissue()) - centre_of(first) == pytest.approx([0, 40], abs=1.5)
    assert visit.view()["position"][2] == view["position"][2]

    visit.touch([(95, 370), (195, 320)], [(295, 370), (195, 420)])  # a pinch with a quarter turn
    assert tissue().sum() / first.sum() == pytest.approx(0.25, abs=0.03)
    assert visit.view()["crossSectionOrientation"] == view["crossSectionOrientation"]

    area, slider = tissue().sum(), visit.page.get_by_role("slider").bounding_box()
    y = slider["y"] + slider["height"] / 2
    visit.touch([(slider["x"] + slider["width"] / 2, y), (slider["x"] + 0.1 * slider["width"], y)])
    assert 0 < tissue().sum() < 0.9 * area
    number = int(visit.page.get_by_role("slider").input_value()) + 1
    visit.use("Next plane")
    assert f"Coronal · section {number + 1}" in visit.marks("xy")

    visit.use("Reset the view", "3D").sharp()
    nose = visit.where([64, 48, 46], "3d")
    visit.touch([(100, 300), (200, 330)])
    assert (np.subtract(visit.where([64, 48, 46], "3d"), nose) > 5).all()  # it follows the finger
    x, y = visit.where(BALL, "3d")
    assert hued(visit.pixels("3d"), "magenta")[
        round(y - visit.pane().bounding_box()["y"]), round(x)
    ]


def test_a_structures_card_covers_none_of_four_panels(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/").use("Ball")
    card = visit.page.locator(".card.structure").bounding_box()
    assert card["x"] + card["width"] <= visit.pane().bounding_box()["x"]
