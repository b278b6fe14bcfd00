"""`/data/`, through granian where its behaviour matters, and in this process elsewhere."""

import gzip
import http.client
import json
import os
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import requests
import tensorstore

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.conversion.build import build
from atlaspress.server.limits import MOST_DOWNLOADS
from tests.projects import write_project
from tests.serving import client_of, serving

DATA = "/data/phantom/"
GIGABYTE = 1 << 30


@pytest.fixture(scope="module")
def folder(built, tmp_path_factory):
    copy = shutil.copytree(built, tmp_path_factory.mktemp("served") / "atlas")
    with (copy / "large.bin").open("wb") as file:
        file.seek(GIGABYTE)
        file.write(b"far from the start")
    (copy / "medium.bin").write_bytes(np.random.default_rng(0).bytes(5_000_001))
    (copy / ".hidden").write_text("secret")
    (copy.parent / "outside.txt").write_text("secret")
    if os.name != "nt":
        (copy / "link.txt").symlink_to(copy.parent / "outside.txt")
        (copy / "up").symlink_to(copy.parent)
    return copy


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, state=folder.parent / "state") as running:
        yield running


@pytest.fixture(scope="module")
def shard(folder, manifest):
    file = max((folder / manifest.layers[0].data).rglob("*.shard"), key=lambda f: f.stat().st_size)
    return DATA + file.relative_to(folder).as_posix(), file.read_bytes()


def ask(server, path, method="GET", **headers):
    """The path goes as it is written, and the body comes as it was sent."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def first_chunk(atlas, address):
    scale = json.loads((atlas / address / "info").read_text())["scales"][0]
    stops = map(min, scale["chunk_sizes"][0], scale["size"])
    return f"{DATA}chunks/{address}/{scale['key']}/" + "_".join(f"0-{stop}" for stop in stops)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("0-0", slice(0, 1)),
        ("100-1099", slice(100, 1100)),
        ("500-", slice(500, None)),
        ("-20", slice(-20, None)),
        ("7-99999999999", slice(7, None)),
    ],
)
def test_a_range_gets_206_and_exactly_its_bytes(server, shard, asked, expected):
    path, content = shard
    start, stop, _ = expected.indices(len(content))
    answer = ask(server, path, Range=f"bytes={asked}", Accept_Encoding="gzip")
    assert (answer.status, answer.body) == (206, content[expected])
    assert answer.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{len(content)}"
    assert answer.headers["Content-Length"] == str(stop - start)
    assert "Content-Encoding" not in answer.headers


def test_a_range_a_gigabyte_in_is_exact(server):
    answer = ask(server, f"{DATA}large.bin", Range=f"bytes={GIGABYTE + 4}-{GIGABYTE + 7}")
    assert (answer.status, answer.body) == (206, b"from")


@pytest.mark.parametrize("asked", ["99999999999-", "-0", "9-3"])
def test_an_impossible_range_gets_416(server, shard, asked):
    answer = ask(server, shard[0], Range=f"bytes={asked}")
    assert (answer.status, answer.headers["Content-Range"]) == (416, f"bytes */{len(shard[1])}")


@pytest.mark.parametrize("headers", [{}, {"Range": "bytes=0-3"}, {"Range": "bytes=-0"}])
def test_head_states_the_whole_length_and_sends_no_body(server, shard, headers):
    answer = ask(server, shard[0], "HEAD", **headers)
    assert (answer.status, answer.headers["Content-Length"]) == (200, str(len(shard[1])))
    assert answer.headers["Accept-Ranges"] == "bytes"


@pytest.mark.parametrize(
    ("conditions", "status"),
    [
        ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"older", W/{}'}, 304),
        ({"If-None-Match": '"older"'}, 206),
        ({"If-Match": "*"}, 206),
        ({"If-Match": '"older", {}'}, 206),
        ({"If-Match": "W/{}"}, 412),
        ({"If-Match": '"older"', "If-None-Match": "{}"}, 412),
        ({"If-Range": "{}"}, 206),
        ({"If-Range": "W/{}"}, 200),
    ],
)
def test_preconditions_go_as_in_section_13_of_rfc_9110(server, shard, conditions, status):
    tag = ask(server, shard[0], "HEAD").headers["ETag"]
    sent = {name: value.format(tag) for name, value in conditions.items()}
    assert ask(server, shard[0], Range="bytes=0-3", **sent).status == status


def test_a_download_resumes_from_a_server_with_another_copy(server, shard, client, atlas):
    os.utime(atlas / shard[0].removeprefix(DATA), (1, 1))
    headers = {"Range": "bytes=9-", "If-Range": ask(server, shard[0]).headers["ETag"]}
    assert client.get(shard[0], headers=headers).data == shard[1][9:]


def test_another_origin_may_read_ranges_and_may_not_write(server, shard):
    preflight = ask(server, shard[0], "OPTIONS", Origin="http://other.example")
    assert preflight.status == 204
    assert "Range" in preflight.headers["Access-Control-Allow-Headers"]
    for path in (shard[0], f"{DATA}no-such-file"):
        assert ask(server, path).headers["Access-Control-Allow-Origin"] == "*"
    assert ask(server, shard[0], "PUT").status == 405


def test_parts_are_cached_for_ever_and_the_manifest_is_revalidated(server, shard):
    assert "immutable" in ask(server, shard[0]).headers["Cache-Control"]
    for path in ("atlas.json", "layers/scan/info"):
        first = ask(server, DATA + path)
        assert "no-cache" in first.headers["Cache-Control"]
        assert ask(server, DATA + path, If_None_Match=first.headers["ETag"]).status == 304
    assert ask(server, shard[0], Range="bytes=0-3", If_Range='"older"').body == shard[1]


def test_every_body_decodes_exactly_once_by_its_headers(server, folder, manifest):
    for path in (f"{DATA}atlas.json", first_chunk(folder, manifest.layers[0].data)):
        plain, packed = ask(server, path), ask(server, path, Accept_Encoding="br, gzip")
        assert "Content-Encoding" not in plain.headers
        assert not plain.body.startswith(b"\x1f\x8b")
        assert packed.headers["Content-Encoding"] == "gzip"
        assert gzip.decompress(packed.body) == plain.body
        assert ask(server, path, Accept_Encoding="gzip;q=0").body == plain.body
    jpeg = first_chunk(folder, manifest.layers[0].display[0].blocks)
    assert ask(server, jpeg, Accept_Encoding="gzip").body.startswith(b"\xff\xd8")


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("chunked", [False, True])
def test_tensorstore_reads_the_source_through_the_server(server, project, manifest, index, chunked):
    layer = manifest.layers[index]
    path = f"chunks/{layer.data}/" if chunked else f"layers/{layer.name}/"
    store = {"driver": "http", "base_url": server.url, "path": DATA + path}
    volume = tensorstore.open({"driver": "neuroglancer_precomputed", "kvstore": store}).result()
    with np.load(project / "truth.npz") as truth:
        np.testing.assert_array_equal(volume.read().result()[..., 0].T, truth[layer.name])


def test_a_mesh_is_offered_as_its_manifest_and_its_fragments(server, manifest):
    import DracoPy

    part = f"{server.url}{DATA}chunks/{manifest.layers[1].meshes}"
    assert "sharding" not in requests.get(f"{part}/info").json()
    index, fragments = requests.get(f"{part}/1.index").content, requests.get(f"{part}/1").content
    (levels,) = struct.unpack_from("<I", index, 24)
    (count,) = struct.unpack_from("<I", index, 28 + 16 * levels)
    first = max(struct.unpack_from("<I", index, 28 + 20 * levels + 12 * count))
    assert len(DracoPy.decode(fragments[:first]).faces) > 0
    assert requests.get(f"{part}/77.index").status_code == 404


def test_an_empty_chunk_is_not_found_or_on_request_has_no_content(client, atlas, manifest):
    address = manifest.layers[1].data
    volume = AtlasFolder.open(atlas).volume(address)
    level = volume.levels[0]
    chunks = level.chunks((0, 0, 0), level.size_xyz)
    start, stop = next((a, b) for _, a, b in chunks if not volume.read(a, b).any())
    name = "_".join(f"{a}-{b}" for a, b in zip(start, stop, strict=True))
    path = f"{DATA}chunks/{address}/{level.key}/{name}"
    assert client.get(path).status_code == 404
    assert client.get(f"{path}?empty").status_code == 204


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "%2e%2e/outside.txt",
        "layers/..%2f..%2foutside.txt",
        "..%5coutside.txt",
        "chunks/../../outside.txt",
        "chunks/../0123456789ab/info",
        "../state/author-token",
        "link.txt",
        "up/outside.txt",
        ".hidden",
        "layers",
        "",
        "atlas.json%00",
        "%ff",
        "x" * 400,
    ],
    ids=lambda path: path[:30],
)
def test_nothing_outside_the_atlas_or_hidden_in_it_is_served(server, folder, path):
    for asked in (DATA + path, f"{DATA}{folder.parent.as_posix()}/outside.txt"):
        answer = ask(server, asked)
        assert (answer.status, answer.body) == (404, b"")


def test_stalled_downloads_leave_room_for_other_visitors(server, folder):
    assert ask(server, f"{DATA}medium.bin").body == (folder / "medium.bin").read_bytes()
    stalled = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(20)]
    try:
        for connection in stalled:
            connection.sendall(f"GET {DATA}large.bin HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        statuses = [connection.recv(12)[-3:] for connection in stalled]
        assert statuses.count(b"200") <= MOST_DOWNLOADS
        assert set(statuses) == {b"200", b"503"}
        assert ask(server, "/healthz").status == 200
    finally:
        for connection in stalled:
            connection.close()


@pytest.mark.parametrize("lost", ["part", "shards", "tail"])
def test_data_that_is_gone_is_never_served_as_empty(client, atlas, manifest, lost):
    part = atlas / manifest.layers[0].data
    chunk, shards = first_chunk(atlas, manifest.layers[0].data), list(part.rglob("*.shard"))
    for shard in shards:
        if lost == "tail":
            os.truncate(shard, shard.stat().st_size // 2)
        else:
            shard.unlink()
    if lost == "part":
        shutil.rmtree(part)
    paths = [chunk, f"{chunk}?empty", DATA + shards[0].relative_to(atlas).as_posix()]
    for answer in map(client.get, paths):
        assert (answer.status_code, answer.headers["Cache-Control"]) == (410, "no-store")


def test_the_server_keeps_answering_while_its_atlas_is_rebuilt(tmp_path):
    atlas, volumes = tmp_path / "atlas", []

    def rebuild(seed):
        volumes.append(write_project(tmp_path, shape=(6, 40, 50), seed=seed)[0].tobytes())
        build(tmp_path / "atlas.toml", atlas, workers=1, quiet=True)

    def visit(client):
        address = client.get(f"{DATA}atlas.json").json["layers"][0]["data"]
        answer = client.get(f"{DATA}chunks/{address}/info")
        if answer.status_code == 200:
            key = answer.json["scales"][0]["key"]
            answer = client.get(f"{DATA}chunks/{address}/{key}/0-50_0-40_0-6?empty")
        assert answer.status_code == 410 or answer.data in volumes
        return answer.data

    rebuild(0)
    with client_of(atlas, state=tmp_path / "state") as client, ThreadPoolExecutor(1) as pool:
        assert visit(client) == volumes[0]
        job = pool.submit(rebuild, 1)
        while not wait([job], timeout=0.01).done:
            visit(client)
        job.result()
        assert visit(client) == volumes[1]
