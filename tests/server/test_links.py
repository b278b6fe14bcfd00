import base64
import io
import json
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from atlaspress.server.limits import RateLimit
from tests.serving import PUBLIC, client_of, data_url, decode_qr

HERE = {"position": [10.5, 20.5, 3.5]}
THERE = {"position": [99.5, 80.5, 7.5]}


def share(client, state=HERE, headers=None, **more):
    return client.post(
        "/api/links", json={"atlas": "phantom", "state": state, **more}, headers=headers
    )


def shown(client, link_id):
    return client.get(f"/api/links/{link_id}").json["state"]


def test_a_200_kb_view_gets_a_short_link_whose_code_decodes_to_it(client):
    points = [{"type": "point", "id": f"{n:040}", "point": [n / 7, 1, 2]} for n in range(2200)]
    state = {"layers": [{"name": "marks", "source": "local://annotations", "annotations": points}]}
    assert len(json.dumps(state)) > 200_000
    answer = share(client, state)
    assert answer.status_code == 201
    path = urlsplit(answer.json["url"]).path
    assert len(path) < 20
    assert decode_qr(client.get(f"{path}/qr.png").data) == PUBLIC + path
    assert client.get(f"{path}/qr.svg").mimetype == "image/svg+xml"
    assert shown(client, answer.json["id"]) == state


def test_a_link_opens_the_viewer_however_it_is_typed(client):
    link_id = share(client).json["id"]
    for path in (f"/s/{link_id}", f"/s/{link_id.upper()}/"):
        assert client.get(path).location == f"/v/phantom/?link={link_id}"
    assert client.get(f"/s/{link_id}?embed").location.endswith("&embed")
    assert client.get("/s/unknown").status_code == 404


def test_a_forged_host_reaches_neither_link_nor_code(client):
    forged = {"Host": "evil.example", "X-Forwarded-Host": "evil.example"}
    made = share(client, headers=forged).json
    assert made["url"] == f"{PUBLIC}/s/{made['id']}"
    assert decode_qr(client.get(f"/s/{made['id']}/qr.png", headers=forged).data) == made["url"]
    for path in (f"/s/{made['id']}", f"/v/phantom/?link={made['id']}", "/v/phantom", "/author"):
        answer = client.get(path, headers=forged)
        assert "evil" not in answer.text + str(answer.headers)


def test_only_the_author_names_and_repoints_a_link(client):
    assert share(client, name="poster").status_code == 401
    assert share(client, headers=client.author, name="Poster 1").json["id"] == "poster-1"
    assert share(client, THERE, client.author, name="poster-1").status_code == 409
    code = client.get("/s/poster-1/qr.png").data
    for headers in ({}, {"Authorization": "Bearer guess"}):
        refused = client.put("/api/links/poster-1", json={"state": THERE}, headers=headers)
        assert refused.status_code == 401
    assert shown(client, "poster-1") == HERE
    client.put("/api/links/poster-1", json={"state": THERE}, headers=client.author)
    assert shown(client, "poster-1") == THERE
    assert client.get("/s/poster-1/qr.png").data == code


def test_not_even_the_author_changes_a_snapshot(client):
    link_id, other = share(client).json["id"], share(client, THERE).json["id"]
    author = {"headers": client.author}
    assert client.put(f"/api/links/{link_id}", json={"state": THERE}, **author).status_code == 409
    form = {"target": other}
    assert client.post(f"/author/links/{link_id}", data=form, **author).status_code == 400
    assert shown(client, link_id) == HERE
    client.post(f"/author/links/{link_id}/delete", **author)
    assert share(client, THERE, name=link_id, **author).status_code == 400
    assert client.get(f"/s/{link_id}").status_code == 404


@pytest.mark.parametrize("name", ["../up", "a/b", "<b>", "nul", "x" * 65, "é", 7])
def test_a_name_that_cannot_be_a_folder_everywhere_is_refused(client, name):
    assert share(client, headers=client.author, name=name).status_code == 400


@pytest.mark.parametrize(
    "layer",
    [
        {"source": "precomputed://https://other.example/volume"},
        {"source": [{"url": "precomputed://gs://bucket/volume"}]},
        {"source": f"precomputed://{PUBLIC}/data/secret/layers/scan"},
        {"source": f"precomputed://{PUBLIC}/data/phantom/../secret/layers/scan"},
        {"mesh": "precomputed://https://other.example/mesh"},
        {"source": {"url": ["nested"]}},
    ],
)
def test_a_view_of_other_data_is_refused(client, layer):
    answer = share(client, {"layers": [{"name": "scan", **layer}]})
    assert answer.status_code == 400
    assert "not part of the atlas" in answer.json["error"]


def test_a_stored_view_names_layers_and_holds_no_address(client):
    source = "precomputed://https://other.example/data/phantom/layers/scan"
    made = share(client, {"layers": [{"name": "scan", "opacity": 0.3, "source": source}]})
    assert shown(client, made.json["id"]) == {"layers": [{"name": "scan", "opacity": 0.3}]}


@pytest.mark.parametrize(
    ("view", "status"),
    [
        ("[" * 200_000, 400),
        ('{"a":' * 40 + "1" + "}" * 40, 400),
        ('{"position":[NaN,0,0]}', 400),
        ('{"position":[1e999,0,0]}', 400),
        ('{"layers":{"scan":"precomputed://https://other.example/v"}}', 400),
        ('{"layers":[' + ",".join(["{}"] * 501) + "]}", 400),
        ('{"title":"' + "x" * 1_100_000 + '"}', 400),
        ('{"title":"' + "x" * 2_100_000 + '"}', 413),
        ("null", 400),
        ("{", 400),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_view_past_the_limits_gets_a_sentence(client, view, status):
    body = f'{{"atlas":"phantom","state":{view}}}'
    answer = client.post("/api/links", data=body, content_type="application/json")
    assert answer.status_code == status
    assert answer.json["error"]


@pytest.mark.parametrize(
    "view",
    [
        {"position": "here", "dimensions": 3, "atlaspress": []},
        {"position": [10**400, 0, 0]},
        {"position": [1, 2, 3], "dimensions": {"x": [0, "m"], "y": [], "z": None}},
        {"layers": [{"annotations": [None, {"point": [1, 2]}]}], "title": "\ud800\x00"},
    ],
)
def test_an_odd_view_comes_back_as_it_was_sent(client, view):
    assert shown(client, share(client, view).json["id"]) == view


def test_text_stays_text(client):
    attack = '</script><img src=x onerror="alert(1)">'
    made = share(client, {"title": attack}, client.author, caption=attack + "\x00", name="mine")
    assert client.get("/api/links/mine").json["caption"] == attack
    sheet = {"atlas": "phantom", "link": made.json["id"]}
    for page in (
        client.get("/v/phantom/?link=mine"),
        client.get("/author/", headers=client.author),
        client.post("/author/sheet", data=sheet, headers=client.author),
    ):
        assert "onerror" in page.text
        assert "<img src=x" not in page.text
        policy = page.headers["Content-Security-Policy"]
        assert "script-src 'self' 'unsafe-eval';" in policy
        assert "http" not in policy


def test_a_picture_is_stored_as_pixels_alone(client):
    link_id = share(client, picture=data_url(tail=b"<script>")).json["id"]
    stored = client.get("/" + client.get(f"/api/links/{link_id}").json["picture"]).data
    assert b"<script>" not in stored
    assert Image.open(io.BytesIO(stored)).getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=3)
    for bad in (data_url((5000, 4000)), data_url(kind="GIF"), "https://other.example/a.png", 3):
        assert share(client, picture=bad).status_code == 400


def test_a_class_of_300_behind_one_address_can_share_and_a_flood_cannot(client):
    assert {share(client, {}).status_code for _ in range(300)} == {201}
    limit = client.application.server.rates.links
    while not limit.charge(""):
        pass
    refusals = [
        answer for answer in (share(client) for _ in range(10)) if answer.status_code == 429
    ]
    assert int(refusals[0].headers["Retry-After"]) >= 1
    assert share(client, headers=client.author).status_code == 201


@pytest.mark.parametrize(("proxies", "status"), [(0, 429), (1, 201)])
def test_a_forwarded_address_counts_only_behind_a_declared_proxy(atlas, state, proxies, status):
    with client_of(atlas, state=state, proxies=proxies) as client:
        client.application.server.rates.link_bytes.charge("", 200e6)
        large = {"title": "x" * 500_000}
        assert share(client, large, {"X-Forwarded-For": "192.0.2.7"}).status_code == status


def test_a_picture_is_charged_at_the_size_that_is_kept(client):
    tile = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(np.tile(tile, (320, 256, 1))).save(file, "PNG")
    picture = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    kept = client.get(f"/s/{share(client, picture=picture).json['id']}/picture.jpg").data
    assert len(picture) < 50_000 < 500_000 < len(kept)
    client.application.server.rates.link_bytes.charge("", 200e6 - len(kept) - 100_000)
    assert share(client, picture=picture).status_code == 429


def test_one_ipv6_network_shares_one_allowance():
    limit = RateLimit(1, per_second=1e-6)
    assert not limit.charge("2001:db8:0:1::1")
    assert limit.charge("2001:db8:0:1::2")
    assert not limit.charge("2001:db8:0:2::1")
