import re
import time

import pytest
from werkzeug.test import Client

from atlaspress.atlas.errors import InputError
from atlaspress.server.author import desk
from atlaspress.server.keys import Keys
from atlaspress.server.state import State
from tests.serving import PUBLIC, change_manifest, client_of, data_url


@pytest.fixture
def both(built, private, state):
    with client_of(built, private, state=state) as client:
        yield client


@pytest.fixture
def guarded(both, private, manifest):
    """One address of each kind that shows something of the private atlas."""
    body = {"atlas": "secret", "state": {}, "picture": data_url()}
    link = both.post("/api/links", json=body, headers=both.author).json["id"]
    data = manifest.layers[0].data
    shard = next((private / data).rglob("*.shard")).relative_to(private).as_posix()
    picture = next((private / manifest.pictures).iterdir()).relative_to(private).as_posix()
    return [
        *("/v/secret/", "/a/secret/", "/a/secret/structures.csv", "/v/secret/neuroglancer.html"),
        *(f"/data/secret/{path}" for path in ("atlas.json", shard, f"chunks/{data}/info", picture)),
        *(f"/s/{link}{tail}" for tail in ("", "/qr.png", "/qr.svg", "/picture.jpg")),
        f"/api/links/{link}",
    ]


def statuses(client, paths, **options):
    return {client.get(path, **options).status_code for path in paths}


def follow(client, url):
    """A new browser that has opened an address."""
    browser = Client(client.application)
    browser.get(url.removeprefix(PUBLIC))
    return browser


def test_a_private_atlas_does_not_exist_for_visitors_even_on_loopback(both, guarded):
    assert statuses(both, guarded, headers=both.author) == {200, 302}
    local = {"environ_overrides": {"REMOTE_ADDR": "127.0.0.1"}}
    assert statuses(both, guarded, **local) == {404}
    assert "Unpublished" not in both.get("/", **local).text
    assert both.post("/api/links", json={"atlas": "secret", "state": {}}).status_code == 404
    link = guarded[-1].rpartition("/")[2]
    assert both.get(f"/v/phantom/?link={link}").status_code == 404


def test_private_data_is_kept_from_shared_caches_and_other_origins(both, guarded):
    for path in guarded:
        headers = both.get(path, headers=both.author).headers
        assert "private" in headers["Cache-Control"]
        assert "Access-Control-Allow-Origin" not in headers


def test_a_reviewer_link_opens_everything_until_it_is_revoked(both, guarded, private, state):
    url = desk.add_reviewer(private, "Journal", state=state)
    reviewer = follow(both, url)
    assert statuses(reviewer, guarded) == {200, 302}
    assert reviewer.post("/author/reviewers", data={"atlas": "secret"}).status_code == 401
    secret = url.rpartition("/")[2]
    assert reviewer.post("/author/sign-in", data={"token": secret}).status_code == 403
    (key,) = desk.list_reviewers(state=state)
    desk.revoke_reviewer(key.id, state=state)
    assert statuses(reviewer, [*guarded, f"/r/{secret}"]) == {404}


def test_a_reviewer_link_opens_one_atlas_and_ends(both, private, state, monkeypatch):
    with State.locate(state).open() as engine:
        other = Keys(engine).issue("reviewer", atlas="another")
    assert follow(both, f"/r/{other}").get("/v/secret/").status_code == 404
    url = desk.add_reviewer(private, days=2, state=state)
    assert follow(both, url).get("/v/secret/").status_code == 200
    later = time.time() + 3 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert follow(both, url).get("/v/secret/").status_code == 404


def test_a_public_atlas_gets_no_reviewer_link(client, atlas, state):
    with pytest.raises(InputError, match="private = true"):
        desk.add_reviewer(atlas, state=state)


def test_an_atlas_that_is_rebuilt_as_private_closes_at_once(client, atlas, manifest):
    shard = next((atlas / manifest.layers[0].data).rglob("*.shard")).relative_to(atlas).as_posix()
    paths = ["/data/phantom/atlas.json", f"/data/phantom/{shard}", "/v/phantom/"]
    assert statuses(client, paths) == {200}
    change_manifest(atlas, private=True)
    assert statuses(client, paths) == {404}


def test_signing_in_gives_a_cookie_that_is_not_the_token_and_ends_on_signing_out(both):
    assert both.post("/author/sign-in", data={"token": ""}).status_code == 403
    cookie = both.post("/author/sign-in", data={"token": f" {both.token}\n"}).headers["Set-Cookie"]
    assert both.token not in cookie
    assert all(flag in cookie for flag in ("HttpOnly", "Secure", "SameSite=Lax"))
    assert both.get("/v/secret/").status_code == 200
    both.post("/author/sign-out")
    thief = Client(both.application, use_cookies=False)
    assert thief.get("/v/secret/", headers={"Cookie": cookie.split(";")[0]}).status_code == 404


def test_every_form_of_the_author_needs_the_token(both):
    rules = both.application.flask.url_map.iter_rules()
    forms = [r.rule for r in rules if r.endpoint.startswith("author.") and "POST" in r.methods]
    assert forms
    assert {both.post(re.sub("<.*?>", "x", rule)).status_code for rule in forms} == {401}
    assert "Named links" not in both.get("/author/").text


@pytest.mark.parametrize(
    ("origin", "status"),
    [("https://other.example", 403), ("null", 403), ("http://[", 403), (PUBLIC, 200)],
)
def test_another_site_cannot_use_the_authors_cookie(both, origin, status):
    both.post("/author/sign-in", data={"token": both.token})
    answer = both.post("/author/reviewers", data={"atlas": "secret"}, headers={"Origin": origin})
    assert answer.status_code == status


def test_renewing_the_token_shuts_out_the_old_one_and_its_browsers(both, state):
    both.post("/author/sign-in", data={"token": both.token})
    renewed = desk.author_token(renew=True, state=state)
    assert both.get("/v/secret/", headers=both.author).status_code == 404
    assert both.get("/v/secret/", headers={"Authorization": f"Bearer {renewed}"}).status_code == 200
    assert all(renewed.encode() not in file.read_bytes() for file in state.glob("*.sqlite*"))


def test_a_state_folder_inside_an_atlas_is_refused(atlas):
    with pytest.raises(InputError, match="visitors could"):
        State.locate(atlas / "state")
