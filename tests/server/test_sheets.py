import base64
import io
import re

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from atlaspress.cli import main
from tests.serving import PUBLIC, decode_qr


@pytest.fixture
def run(client, state):
    def run(*words):
        return CliRunner().invoke(main, [*map(str, words), "--state", str(state)])

    return run


@pytest.fixture
def snapshot(client):
    def snapshot(x):
        body = {"atlas": "phantom", "state": {"position": [x, 50, 5]}, "caption": f"At {x}"}
        return client.post("/api/links", json=body).json["url"]

    return snapshot


def test_a_printed_code_follows_its_link_to_a_new_view(run, snapshot, client, atlas, tmp_path):
    assert run("link", "point", "Fig 2", snapshot(1)).stdout == f"{PUBLIC}/s/fig-2\n"
    assert run("qr", "fig-2", "-o", tmp_path / "code.PNG").exit_code == 0
    assert decode_qr((tmp_path / "code.PNG").read_bytes()) == f"{PUBLIC}/s/fig-2"
    run("link", "point", "Fig 2", snapshot(2))
    assert client.get("/api/links/fig-2").json["state"]["position"][0] == 2
    assert run("link", "list", atlas).stdout.startswith("fig-2\tnamed\tAt 1\n")


def test_a_sheet_shows_each_structure_in_its_colour_and_keeps_its_links(
    run, client, atlas, tmp_path
):
    pages = []
    for file in (tmp_path / "first.html", tmp_path / "second.html"):
        assert run("qr", "--atlas", atlas, "--structures", "órgans 1", "-o", file).exit_code == 0
        pages.append(file.read_text(encoding="utf-8"))
    assert pages[0] == pages[1]
    card = r'image/jpeg;base64,(.*?)".*?<strong>(.*?)</strong>.*?href=".*?/s/(\w+)"'
    cards = re.findall(card, pages[0], re.S)
    assert [name for _, name, _ in cards] == ["Heart", "Lung"]
    for (picture, name, link_id), redder in zip(cards, (True, False), strict=True):
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(picture))), float)
        assert (pixels[..., 0].mean() > pixels[..., 1].mean() + 2) == redder
        assert client.get(f"/api/links/{link_id}").json["caption"] == name


def test_a_renamed_structure_gets_a_code_that_shows_its_new_name(run, client, atlas, tmp_path):
    manifest, sheet = atlas / "atlas.json", tmp_path / "sheet.html"
    for name in ("Heart", "Ventricle"):
        manifest.write_bytes(manifest.read_bytes().replace(b"Heart", name.encode()))
        run("qr", "--atlas", atlas, "--structures", name, "-o", sheet)
        link_id = re.findall(r"/s/(\w+)", sheet.read_text(encoding="utf-8"))[-1]
        assert client.get(f"/api/links/{link_id}").json["caption"] == name


def test_a_code_that_no_phone_can_follow_comes_with_a_warning(run, snapshot, tmp_path):
    link_id = snapshot(1).rpartition("/")[2]
    code = ["qr", link_id, "-o", tmp_path / "code.svg"]
    assert not run(*code).stderr
    assert "no phone" in run(*code, "--public-url", "http://localhost:8000").stderr
    assert "only on this network" in run(*code, "--public-url", "http://192.168.1.5:8000").stderr


def test_bad_input_gets_one_message_and_writes_nothing(run, atlas, tmp_path):
    for words, message in [
        (["unknown", "-o", tmp_path / "out.svg"], "not a short link"),
        ([PUBLIC, "-o", tmp_path / "out.pdf"], ".svg or .png"),
        ([f"{PUBLIC}/#!{'x' * 3000}", "-o", tmp_path / "out.svg"], "too long"),
        (["--atlas", atlas, "-o", tmp_path / "out.html"], "nothing to print"),
        (["--atlas", atlas, "--structures", "Hart", "-o", tmp_path / "out.html"], "Heart"),
    ]:
        result = run("qr", *words)
        assert (result.exit_code, message in result.stderr) == (2, True)
    assert not list(tmp_path.glob("out.*"))


def test_the_page_never_repoints_a_printed_link_by_accident(client, snapshot):
    form = {"atlas": "phantom", "name": "poster", "target": snapshot(1)}
    assert client.post("/author/links", data=form, headers=client.author).status_code == 303
    again = client.post("/author/links", data=form | {"target": snapshot(2)}, headers=client.author)
    assert (again.status_code, "exists already" in again.text) == (400, True)
    assert client.get("/api/links/poster").json["caption"] == "At 1"


def test_the_page_prints_all_structures_or_the_ticked_ones(client):
    form = {"atlas": "phantom", "structures": ""}
    for ticked, names in [([], ["Heart", "Lung"]), (["órgans 1:2"], ["Lung"])]:
        page = client.post(
            "/author/sheet", data=form | {"structure": ticked}, headers=client.author
        )
        assert re.findall("<strong>(.*?)<", page.text) == names
