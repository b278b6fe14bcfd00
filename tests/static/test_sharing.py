import html
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import numpy as np
import pytest

from atlaspress.server.site import export_site
from tests.browser import PHONE, hued
from tests.phantom import BALL, ROD
from tests.serving import decode_qr, serving

pytestmark = pytest.mark.browser

DISSECTED = {
    "position": [80.5, 44.5, 20.5],
    "crossSectionScale": 0.4,
    "atlaspress": {
        "labels": {"shell": {"all": "hidden", "looks": {}}},
        "images": {"fibres": {"visible": False}},
        "cut": {"mode": "plane", "point": [64, 48, 24], "normal": [0, 0, 1]},
        "pins": [{"point": [94, 48, 20.5], "text": "<img src=x> #1, 100%"}],
        "rulers": [{"start": [34, 48, 20.5], "end": [94, 48, 20.5]}],
    },
}


def shared_link(visit):
    visit.use("Share")
    visit.page.wait_for_function("document.querySelector('dialog [aria-label=Link]').value")
    return visit.page.get_by_label("Link", exact=True).input_value()


def test_a_scanned_code_shows_the_same_view_after_a_restart(visitor, phantom, tmp_path):
    with serving(phantom, state=tmp_path) as server:
        author = visitor()
        author.page.goto(server.url)
        author.page.get_by_role("link", name="Phantom <b>&", exact=True).click()
        author.sharp()
        for panel in ("xy", "yz", "xz"):
            assert hued(author.pixels(panel), "blue").mean() > 0.1, panel
        solids = author.pixels("3d")
        assert hued(solids, "magenta").sum() > 300
        assert hued(solids, "cyan").sum() > 300

        before, view = author.show(DISSECTED).pixels(), author.view()
        marks = author.marks("xy")
        link = shared_link(author)
        code = author.page.get_by_alt_text("QR code of the link")
        code.evaluate("image => image.decode()")
        assert decode_qr(code.screenshot()) == link
        assert "--lan" in author.page.get_by_role("dialog").inner_text()
        author.page.close()
    with serving(phantom, state=tmp_path, port=server.port):
        guest = visitor().open(link)
        assert guest.view() == view
        assert np.abs(guest.pixels().astype(int) - before).mean() < 0.1
        assert guest.marks("xy") == marks
        assert {"<img src=x> #1, 100%", "600 µm"} <= set(marks)
        guest.page.close()

        phone = visitor(PHONE).open(link)
        assert phone.view()["layout"] == "xy"
        assert phone.view()["position"] == view["position"]
        assert "600 µm" in phone.marks("xy")


def test_a_state_made_through_neuroglancer_can_be_shared(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/")
    state = visit.page.evaluate("""() => {
      viewer.state.restoreState({ position: [94, 48, 24], crossSectionScale: 0.37, layout: "3d" });
      const state = viewer.state.toJSON();
      state.layers.find((layer) => layer.name === "organs").segments = ["2"];
      return JSON.parse(JSON.stringify(state));
    }""")
    answer = visit.context.request.post(
        f"{phantom_server.url}/api/links", data={"atlas": "phantom", "state": state}
    )
    solids = visit.open(answer.json()["url"]).pixels("3d")
    opened = visit.page.evaluate("JSON.parse(JSON.stringify(viewer.state.toJSON()))")
    for key in ("position", "crossSectionScale", "projectionScale", "layout"):
        assert opened[key] == pytest.approx(state[key]), key
    assert hued(solids, "cyan").any()
    assert not hued(solids, "magenta").any()


@pytest.mark.parametrize("fault", ["refuses", "hangs"])
def test_share_offers_the_long_link_when_the_link_service_fails(visitor, phantom_server, fault):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/").show(DISSECTED)
    view = visit.view()
    visit.page.route("**/api/links", lambda route: route.abort() if fault == "refuses" else None)
    visit.page.clock.install()
    visit.page.clock.pause_at(visit.page.evaluate("Date.now() / 1000 + 60"))
    visit.button("Share").dispatch_event("click")
    visit.page.clock.run_for(1900)
    link = visit.page.get_by_label("Link", exact=True).input_value()
    visit.page.close()
    visit.errors.clear()
    assert "#!" in link
    assert visitor().open(link).view() == view


def test_reload_and_the_back_button_keep_the_view(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/").show(DISSECTED)
    view = visit.view()
    visit.use("Reset the view")
    assert "cut" not in visit.view()["atlaspress"]
    visit.page.go_back()
    assert visit.sharp().view() == view
    visit.page.reload()
    assert visit.sharp().view() == view
    visit.page.get_by_role("link", name="About", exact=True).click()
    visit.page.wait_for_url("**/a/phantom/")
    visit.page.go_back()
    assert visit.sharp().view() == view


def test_a_garbled_link_shows_the_atlas(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/#!%7B%22position%22:[1,")
    assert "incomplete" in visit.page.locator("#notices").inner_text()
    first = visit.view()
    foreign = {"name": "x", "type": "annotation", "source": "precomputed://http://127.0.0.1:9/x"}
    extras = {"cut": {"mode": "plane", "normal": [0, 0, 0]}, "pins": [7], "labels": "no"}
    nonsense = {"position": "a", "layout": 3, "crossSectionScale": -1, "layers": [foreign, None]}
    assert visit.show(nonsense | {"atlaspress": extras}).view() == first


def test_the_embed_snippet_gives_a_compact_view(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/")
    visit.show({"layout": "3d", "position": BALL.tolist()})
    shared_link(visit)
    snippet = visit.page.get_by_label("HTML", exact=True).input_value()
    assert html.escape("Phantom <b>&") in snippet
    visit.page.goto(f"{phantom_server.url}/healthz")
    visit.page.set_content(snippet)
    frame = visit.page.locator("iframe").element_handle().content_frame()
    frame.wait_for_function("window.atlaspress && viewer.isReady()")
    assert hued(visit.screen(visit.page.locator("iframe")), "magenta").sum() > 300
    assert frame.locator("#sidebar").is_hidden()
    assert "#!" in frame.get_by_role("link", name="Open").get_attribute("href")
    visit.errors[:] = [error for error in visit.errors if "404" not in error]  # the host's icon


def test_experts_get_the_same_view_in_neuroglancer(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/")
    visit.show({"position": ROD.tolist(), "atlaspress": {"pins": [{"point": [1, 2, 3]}]}})
    visit.use("More")
    visit.page.goto(visit.page.get_by_text("Open in Neuroglancer").get_attribute("href"))
    visit.page.wait_for_function("window.viewer?.display.panels.size && viewer.isReady()")
    assert visit.page.locator(".neuroglancer-layer-item").first.is_visible()
    assert visit.page.evaluate("viewer.state.toJSON().position") == ROD.tolist()
    assert visit.page.evaluate("viewer.state.toJSON().layers.at(-1).annotations.length") == 1
    assert any(hued(visit.screen(), "blue").mean() > 0.03 for _ in range(20))  # it loads lazily
    visit.errors[:] = [error for error in visit.errors if "404" not in error]  # empty chunks


def test_without_webgl_a_link_shows_its_picture_caption_and_advice(visitor, phantom_server):
    author = visitor().open(f"{phantom_server.url}/v/phantom/")
    link = shared_link(author.show({"layout": "3d", "title": "The ball and the rod"}))
    author.page.close()
    visit = visitor(PHONE)
    visit.page.add_init_script("""{
      const { getContext } = HTMLCanvasElement.prototype;
      HTMLCanvasElement.prototype.getContext = function (kind, options) {
        return kind.startsWith("webgl") ? null : getContext.call(this, kind, options);
      };
    }""")
    visit.page.goto(link)
    assert "hardware acceleration" in visit.page.get_by_role("alert").inner_text()
    assert visit.page.get_by_text("The ball and the rod").is_visible()
    still = visit.screen(visit.page.locator("#still img"))
    assert hued(still, "magenta").sum() > 300
    assert not hued(still, "blue").any()  # it is this view's picture, not the first view's
    with urlopen(link) as page:
        assert re.search(r'og:image" content="http[^"]+/picture.jpg', page.read().decode())


@pytest.mark.parametrize("unsharded", [False, True])
def test_the_static_site_works_in_any_folder(visitor, phantom, tmp_path, unsharded):
    export_site(phantom, tmp_path / "any" / "folder", unsharded=unsharded, state=tmp_path / "state")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)  # it even ignores ranges
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{host.server_port}/any/folder/v/phantom/"
        visit = visitor().open(url)
        assert hued(visit.pixels("xy"), "blue").mean() > 0.1
        assert hued(visit.pixels("3d"), "magenta").sum() > 300
        assert shared_link(visit).startswith(f"{url}#!")
        assert visit.page.locator("#notices").inner_text() == ""
        visit.page.close()
        host.shutdown()
    visit.errors[:] = [error for error in visit.errors if "404" not in error]  # empty chunks
