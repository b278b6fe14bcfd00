import codecs
import csv
import gzip
import io
import json
import re
import shutil
import zipfile
from html.parser import HTMLParser
from urllib.parse import urljoin

import brotli
import pytest

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.server import about, rendering
from atlaspress.server.hosting.archive import zipped
from atlaspress.server.page_data import Hosting
from atlaspress.server.rendering import render_about, render_gallery, render_viewer, site_pages
from tests.serving import change_manifest, client_of

SITE = Hosting(api=False, chunked=False, public_url="https://example.org/lab")
HOSTILE = '</script><img src=x onerror="alert(1)">'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.data = [], {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip() and self.tags[-1][0] == "script":
            self.data[self.tags[-1][1]["type"]] = json.loads(data)

    def addresses(self):
        return [a[key] for _, a in self.tags for key in ("href", "src", "srcset") if key in a]


@pytest.fixture(scope="module")
def atlas(phantom):
    return AtlasFolder.open(phantom)


@pytest.fixture(scope="module")
def client(phantom, tmp_path_factory):
    with client_of(phantom, state=tmp_path_factory.mktemp("state")) as client:
        yield client


def test_every_address_in_a_site_is_relative_and_leads_somewhere(atlas):
    files = dict(site_pages([atlas], SITE))
    for name in (name for name in files if name.endswith(".html")):
        for address in Page(files[name].decode()).addresses():
            if address.startswith("https://creativecommons.org/"):
                continue
            assert not re.match(r"/|\w+:", address)
            path = urljoin(f"/{name}", address)[1:]
            stored = atlas.path / path.removeprefix("data/phantom/")
            assert path in files or f"{path}index.html" in files or stored.is_file(), address


def test_an_authors_words_stay_text(atlas):
    words = dict.fromkeys(("title", "description", "license", "citation"), HOSTILE)
    hostile = AtlasFolder(atlas.path, atlas.manifest.model_copy(update=words))
    pages = (
        render_gallery([hostile], SITE),
        render_about(hostile, SITE),
        render_viewer(hostile, SITE),
    )
    for page in map(Page, pages):
        assert not any("onerror" in attributes for _, attributes in page.tags)
    assert Page(pages[2]).data["application/json"]["title"] == HOSTILE


def test_the_atlas_page_describes_a_dataset_and_previews_itself(atlas):
    text = render_about(atlas, SITE)
    page = Page(text)
    record = page.data["application/ld+json"]
    assert (record["@type"], record["name"]) == ("Dataset", "Phantom <b>&")
    assert record["license"] == "https://creativecommons.org/licenses/by/4.0/"
    assert record["url"] == "https://example.org/lab/a/phantom/"
    (image,) = (a["content"] for _, a in page.tags if a.get("property") == "og:image")
    assert (atlas.path / image.removeprefix("https://example.org/lab/data/phantom/")).is_file()
    assert "48, of which 1 filled in" in text


def test_the_atlas_page_shows_the_measurements(atlas):
    (volumes, *_), plots, _ = about.measurements(atlas)
    ball = next(row for row in volumes.rows if ("Ball", False) in row)
    shown, _ = ball[volumes.header.index("volume_mm3")]
    assert float(shown) == pytest.approx(4 / 3 * 3.1416 * 0.18**3, rel=0.02)
    text = render_about(atlas, SITE)
    assert all(part in text for part in (shown, "Volume (mm³)", plots[0]["address"]))


def test_a_table_groups_the_digits_of_amounts_and_not_of_ids(phantom, tmp_path):
    atlas = AtlasFolder.open(shutil.copytree(phantom, tmp_path / "atlas"))
    file = atlas.path / atlas.manifest.measurements / "volumes.csv"
    file.write_bytes(b"id,voxels,area\n312782,439408,47464.5001\n".ljust(file.stat().st_size))
    row = about.measurements(atlas)[0][0].rows[0]
    assert [text for text, _ in row] == ["312782", "439,408", "47,465"]


def test_the_downloads_hold_the_atlas_and_its_structures(client, tmp_path):
    zipfile.ZipFile(io.BytesIO(client.get("/a/phantom/atlas.zip").data)).extractall(tmp_path)
    copy = AtlasFolder.open(tmp_path / "phantom")
    assert set(copy.volume(copy.layer("organs").data).read().flat) == {0, 1, 2}
    table = client.get("/a/phantom/structures.csv").data
    assert table.startswith(codecs.BOM_UTF8)
    text = table.decode("utf-8-sig")
    assert {row["name"]: row["parent"] for row in csv.DictReader(text.splitlines())}["Rod"] == "3"


def test_a_download_breaks_off_rather_than_lack_a_file(phantom, tmp_path):
    atlas = AtlasFolder.open(shutil.copytree(phantom, tmp_path / "atlas"))
    pieces = zipped(atlas)
    next(pieces)
    shutil.rmtree(atlas.path / atlas.manifest.pictures)
    with pytest.raises(FileNotFoundError):
        list(pieces)


@pytest.mark.parametrize("way", ["link", "name"])
def test_no_page_or_download_brings_a_file_from_outside_the_atlas(phantom, tmp_path, way):
    atlas = AtlasFolder.open(shutil.copytree(phantom, tmp_path / "atlas"))
    part, outside = atlas.path / atlas.manifest.measurements, tmp_path / "outside.csv"
    outside.write_bytes(b"confidential\n".ljust((part / "volumes.csv").stat().st_size))
    if way == "link":
        (part / "volumes.csv").unlink()
        (part / "volumes.csv").symlink_to(outside)
    for file in (part / "index.json", part / "checksums.json") if way == "name" else ():
        file.write_text(file.read_text().replace("volumes.csv", "../../../outside.csv"))
    if way == "name":
        listed = json.loads((part / "checksums.json").read_text())
        listed["index.json"][0] = (part / "index.json").stat().st_size
        (part / "checksums.json").write_text(json.dumps(listed))
    with client_of(atlas.path, state=tmp_path / "state") as client:
        for path in ("/a/phantom/", "/a/phantom/atlas.zip"):
            assert b"confidential" not in client.get(path).data


def test_a_page_that_meets_a_rebuild_is_asked_for_again(phantom, tmp_path, monkeypatch):
    atlas, describe = shutil.copytree(phantom, tmp_path / "atlas"), rendering.describe_atlas

    def rebuild_first(*arguments):
        monkeypatch.undo()
        layers = json.loads((atlas / "atlas.json").read_text())["layers"]
        change_manifest(atlas, title="Rebuilt", layers=layers[1:])
        shutil.rmtree(atlas / layers[0]["data"])
        return describe(*arguments)

    monkeypatch.setattr(rendering, "describe_atlas", rebuild_first)
    with client_of(atlas, state=tmp_path / "state") as client:
        assert "Rebuilt" in client.get("/v/phantom/", follow_redirects=True).text


def test_assets_are_compressed_and_kept_for_ever_while_pages_are_checked(client):
    page = client.get("/v/phantom/")
    assert (
        client.get("/v/phantom/", headers={"If-None-Match": page.headers["ETag"]}).status_code
        == 304
    )
    (script,) = {address for address in Page(page.text).addresses() if "visitor" in address}
    path = urljoin("/v/phantom/", script)
    plain = client.get(path)
    assert "immutable" in plain.headers["Cache-Control"]
    for encoding, decode in (("br", brotli.decompress), ("gzip", gzip.decompress)):
        packed = client.get(path, headers={"Accept-Encoding": encoding})
        assert packed.content_encoding == encoding
        assert decode(packed.data) == plain.data
    assert client.get(re.sub(r"assets/\w+", "assets/older", path)).status_code == 404
