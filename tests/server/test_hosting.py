"""Static sites: what they hold, how they are uploaded, and how a host is diagnosed."""

import json
import re
import shutil
from contextlib import nullcontext

import boto3
import numpy as np
import pytest
import requests

from atlaspress.atlas.errors import InputError
from atlaspress.server.hosting.upload import upload
from atlaspress.server.hosts import check_host
from atlaspress.server.site import export_site
from tests.hosts import nginx, object_store, python_http_server
from tests.projects import contents
from tests.readers import read_with_tensorstore
from tests.serving import change_manifest, decode_qr, free_port

SITE = "https://lab.example/deep/down"


@pytest.fixture(scope="module")
def www(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("www")
    export_site(built, folder / "sharded", state=folder / "none")
    export_site(built, folder / "unsharded", unsharded=True, state=folder / "none")
    return folder


def test_an_unsharded_site_holds_the_exact_data_in_plain_files(www, project, manifest):
    paths = list(contents(www / "unsharded"))
    assert not [path for path in paths if path.endswith((".gz", ".shard")) or ":" in path]
    assert len({path.lower() for path in paths}) == len(paths)
    assert "Apache License" in next(www.glob("unsharded/assets/*/engine/NOTICE.txt")).read_text()
    with np.load(project / "truth.npz") as truth:
        for layer in manifest.layers:
            read = read_with_tensorstore(www / "unsharded/data/phantom/chunks" / layer.data)
            np.testing.assert_array_equal(read[..., 0], truth[layer.name])


def test_a_site_carries_the_authors_links_and_nothing_else(client, atlas, state, tmp_path):
    body = {"atlas": "phantom", "state": {"layout": "3d"}, "caption": "<b>"}
    visitors = client.post("/api/links", json=body).json["id"]
    client.post("/api/links", json=body | {"name": "poster"}, headers=client.author)
    (atlas / "notes.txt").write_text("not for the public")
    site = tmp_path / "site"
    assert "left out: 1" in " ".join(export_site(atlas, site, public_url=SITE, state=state))
    assert decode_qr((site / "s/poster/qr.png").read_bytes()) == f"{SITE}/s/poster"
    assert json.loads((site / "api/links/poster").read_text())["state"] == body["state"]
    assert "<b>" not in (site / "s/poster/index.html").read_text()
    assert not [path for path in contents(site) if visitors in path or "notes.txt" in path]
    for file in filter(lambda path: path.is_file(), site.rglob("*")):
        assert not any(text.encode() in file.read_bytes() for text in (client.token, str(tmp_path)))

    (site / "CNAME").write_text("lab.example")
    client.post("/api/links", json=body | {"name": "draft"}, headers=client.author)
    export_site(atlas, site, state=state)
    assert (site / "s/draft").exists()
    client.post("/author/links/draft/delete", headers=client.author)
    export_site(atlas, site, state=state)
    assert (site / "CNAME").exists()
    assert not (site / "s/draft").exists()

    before = contents(site)
    with pytest.raises(InputError, match="from another state folder"):
        export_site(atlas, site, state=tmp_path / "forgotten")
    change_manifest(atlas, id="another")
    with pytest.raises(InputError, match="holds the atlas 'phantom'"):
        export_site(atlas, site, state=state)
    assert contents(site) == before


def test_a_name_that_looks_like_a_hash_is_still_brought_up_to_date(client, atlas, state, tmp_path):
    name, site = "202701041200", tmp_path / "site"
    body = {"atlas": "phantom", "state": {}, "name": name, "caption": "Before"}
    client.post("/api/links", json=body, headers=client.author)
    export_site(atlas, site, state=state)
    client.put(f"/api/links/{name}", json=body | {"caption": "After"}, headers=client.author)
    export_site(atlas, site, state=state)
    assert "After" in (site / "s" / name / "index.html").read_text()
    (atlas / "notes" / name).mkdir(parents=True)
    (atlas / "notes" / name / "day.txt").write_text("mine")
    assert client.get(f"/data/phantom/notes/{name}/day.txt").text == "mine"


def test_an_export_holds_the_build_that_it_began_with(atlas, state, tmp_path):
    def rebuild_meanwhile(title, total):
        change_manifest(atlas, title="Unpublished", private=True)
        (atlas / "layers/scan/info").write_text('{"title": "Unpublished"}')
        return nullcontext(lambda: None)

    export_site(atlas, tmp_path / "site", state=state, progress=rebuild_meanwhile)
    for name in ("atlas.json", "layers/scan/info"):
        assert "Unpublished" not in (tmp_path / "site/data/phantom" / name).read_text()


def test_an_export_neither_leaks_nor_overwrites(built, private, state, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/index.html").write_text("mine")
    for atlas, destination, message in [
        (private, tmp_path / "site", "is private"),
        (built, tmp_path / "papers", "did not put there"),
        (built, private / "site", "lies in an atlas"),
    ]:
        before = contents(tmp_path)
        with pytest.raises(InputError, match=message):
            export_site(atlas, destination, state=state)
        assert contents(tmp_path) == before
    with pytest.raises(InputError, match="is private"):
        upload(private, "s3://bucket")


def test_check_names_each_fault_of_a_host(www, manifest, tmp_path):
    broken = shutil.copytree(www / "sharded", tmp_path / "broken")
    shutil.rmtree(broken / "data/phantom" / manifest.layers[0].data)
    for shard in (broken / "data/phantom" / manifest.layers[1].data).rglob("*.shard"):
        shard.write_bytes(shard.read_bytes()[::-1])
    sharded = f"alias {www}/sharded/;"
    rules = f"""
        location /good/ {{ {sharded} }}
        location /open/ {{ {sharded} add_header Access-Control-Allow-Origin *; }}
        location /whole/ {{ {sharded} max_ranges 0; }}
        location /stale/ {{ {sharded} expires 30d; }}
        location /untyped/ {{ {sharded} types {{ text/html html; }} }}
        location /fallback/ {{ {sharded} error_page 404 =200 /good/index.html; }}
        location /encoded/ {{ {sharded} add_header Content-Encoding gzip; }}
        location /broken/ {{ alias {broken}/; }}
    """
    with nginx(tmp_path / "nginx", rules) as url:
        for path in ("good", "good/v/phantom/", "open/data/phantom/atlas.json"):
            assert check_host(f"{url}/{path}") == []
        for path, expected in [
            ("good/data/phantom", "^[^|]*CORS[^|]*$"),
            ("whole/", "^[^|]*ignores Range[^|]*$"),
            ("stale/", "^[^|]*no-cache[^|]*$"),
            ("untyped/", "text/javascript"),
            ("fallback/", "fallback page"),
            ("encoded/", "Content-Encoding"),
            ("broken/", "(?=.*is missing)(?=.*differs)"),
            ("good/nothing/", "No public atlas"),
        ]:
            assert re.search(expected, "|".join(check_host(f"{url}/{path}"))), path
    with pytest.raises(InputError, match="cannot be reached"):
        check_host(f"http://127.0.0.1:{free_port()}/")


def test_pythons_own_server_is_sound_for_the_unsharded_site_alone(www):
    with python_http_server(www) as url:
        assert check_host(f"{url}/unsharded/") == []
        assert "--unsharded" in " ".join(check_host(f"{url}/sharded/"))


def test_an_upload_has_the_right_headers_and_sends_data_once(www, built, monkeypatch):
    pytest.importorskip("moto")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    site = www / "sharded"
    with object_store() as endpoint:
        s3 = boto3.client("s3", endpoint_url=endpoint)
        s3.create_bucket(Bucket="lab")
        s3.put_object(Bucket="lab", Key="papers/draft.txt", Body=b"mine")
        first = upload(site, "s3://lab/atlas/", endpoint=endpoint)
        for pattern, kind, caching in [
            ("v/phantom/index.html", "text/html", "no-cache"),
            ("data/phantom/atlas.json", "application/json", "no-cache"),
            ("assets/*/viewer/main.js", "text/javascript", "immutable"),
            ("data/phantom/layers/órgans 1/**/*.shard", "application/octet-stream", "immutable"),
        ]:
            file = next(site.glob(pattern))
            stored = s3.get_object(Bucket="lab", Key=f"atlas/{file.relative_to(site).as_posix()}")
            assert stored["Body"].read() == file.read_bytes()
            assert stored["ContentType"].startswith(kind)
            assert stored["CacheControl"].endswith(caching)
            assert "ContentEncoding" not in stored
        assert upload(site, "s3://lab/atlas", endpoint=endpoint) < first / 4

        upload(built, "s3://lab/data", endpoint=endpoint)
        everyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
        policy = {"Statement": [everyone | {"Resource": "arn:aws:s3:::lab/*"}]}
        s3.put_bucket_policy(Bucket="lab", Policy=json.dumps(policy))
        assert requests.get(f"{endpoint}/lab/data/atlas.json").json()["id"] == "phantom"
        assert check_host(f"{endpoint}/lab/data/") == []

        for destination, message in [
            ("s3://lab/papers", "draft.txt"),
            ("s3://lab/data", "holds the atlas"),
            ("s3://none", "NoSuchBucket"),
        ]:
            with pytest.raises(InputError, match=message):
                upload(site, destination, endpoint=endpoint)
