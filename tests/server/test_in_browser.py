"""Static sites and the author's page, as Chromium shows them."""

import pytest
import requests

from atlaspress.server.site import export_site
from tests.browser import PHONE, hued
from tests.hosts import nginx, python_http_server
from tests.phantom import BALL
from tests.serving import client_of, decode_qr, serving

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("unsharded", [False, True], ids=["nginx", "http.server"])
def test_a_site_shows_a_named_link_under_any_path(phantom, visitor, state, tmp_path, unsharded):
    with client_of(phantom, state=state) as client:
        link = {"atlas": "phantom", "name": "ball", "state": {"position": BALL.tolist()}}
        client.post("/api/links", json=link, headers=client.author)
    www = tmp_path / "www"
    export_site(phantom, www / "lab" / "my atlas", unsharded=unsharded, state=state)
    host = python_http_server(www) if unsharded else nginx(tmp_path / "nginx", f"root {www};")
    with host as url:
        visit = visitor().open(f"{url}/lab/my%20atlas/s/ball")
        assert visit.view()["position"] == pytest.approx(BALL)
        assert hued(visit.pixels("xy"), "blue").mean() > 0.05
        for panel in ("xy", "3d"):
            assert hued(visit.pixels(panel), "magenta", least=25).sum() > 100
        assert visit.page.locator(".unhosted").count() == 0
        visit.page.close()
    opened = visit.context.new_page()
    opened.goto((www / "lab" / "my atlas" / "index.html").as_uri())
    assert "only from a web host" in opened.locator(".unhosted").inner_text()


def test_an_author_names_repoints_and_prints_a_link_and_invites_a_reviewer(private, visitor, state):
    with serving(private, state=state) as server:

        def share(caption):
            body = {"atlas": "secret", "state": {"title": caption}, "caption": caption}
            return requests.post(f"{server.url}/api/links", json=body, headers=server.author).json()

        author = visitor()
        page = author.page
        page.goto(f"{server.url}/author/")
        page.get_by_label("Author token").fill(server.token)
        author.use("Sign in")
        page.get_by_role("textbox", name="Name", exact=True).fill("Poster 1")
        page.get_by_label("Link from Share").fill(share("First")["url"])
        author.use("Make the link")
        page.get_by_text("Repoint or change").click()
        page.get_by_label("New view").fill(share("Second")["url"])
        author.use("Save")
        with page.expect_popup() as opened:
            author.use("Sheet of the ticked links")
        printed = decode_qr(opened.value.get_by_alt_text("QR code").screenshot())
        assert printed == f"{server.url}/s/poster-1"

        page.get_by_label("For whom").fill("Journal")
        author.use("Make a reviewer link")
        reviewer = visitor(PHONE).context.request
        assert reviewer.get(printed).status == 404
        reviewer.get(page.locator("#invitation").inner_text())
        assert '"title":"Second"' in reviewer.get(printed).text()
        with page.expect_navigation():
            author.use("Revoke")
        assert reviewer.get(printed).status == 404
