"""The server as a process: starting, stopping, being killed, and standing behind nginx."""

import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from atlaspress.atlas.errors import InputError
from atlaspress.server.serving import serve
from tests.hosts import nginx
from tests.serving import client_of, decode_qr, free_port, serving, wait_for_port


def test_kill_9_during_writes_loses_no_acknowledged_link(built, state):
    acknowledged, enough, numbers = {}, threading.Event(), itertools.count()

    def write(url):
        with suppress(requests.RequestException), requests.Session() as session:
            for number in numbers:
                body = {"atlas": "phantom", "state": {"title": str(number)}}
                answer = session.post(f"{url}/api/links", json=body)
                acknowledged[answer.json()["id"]] = body["state"]
                if len(acknowledged) >= 60:
                    enough.set()

    with serving(built, state=state, workers=2) as first, ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, first.url) for _ in range(4)]
        assert enough.wait(120)
        first.kill()
    for writer in writers:
        writer.result()
    with serving(built, state=state, port=first.port) as second:
        for link_id, sent in acknowledged.items():
            assert requests.get(f"{second.url}/api/links/{link_id}").json()["state"] == sent
        assert second.token in first.greeting
        assert second.token not in second.greeting
        assert os.name == "nt" or (state / "author-token").stat().st_mode & 0o077 == 0

        with pytest.raises(InputError, match=f"Port {second.port} is in use"):
            serve(built, port=second.port, state=state)
        second.process.kill()
        wait_for_port(second.port, listening=False)


def test_a_plain_script_can_serve(built, state, tmp_path):
    port, script = free_port(), tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom atlaspress.server.serving import serve\nprint('once', flush=True)\n"
        f"serve(sys.argv[1], state=sys.argv[2], port={port}, workers=1)\n"
    )
    command = [sys.executable, script, built, state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for_port(port)
            assert requests.get(f"http://127.0.0.1:{port}/healthz").status_code == 200
        finally:
            process.terminate()
        assert process.stdout.read().count("once") == 1


def test_the_server_works_behind_nginx_under_a_prefix(private, state, tmp_path):
    port = free_port()
    public = f"http://127.0.0.1:{port}/lab/atlas"
    with serving(private, state=state, options=["--public-url", public, "--proxies", 1]) as server:
        rule = f"location /lab/atlas/ {{ proxy_pass {server.url}/; }}"
        with nginx(tmp_path / "nginx", rule, port), requests.Session() as browser:
            form = {"data": {"token": server.token}, "headers": {"Origin": public[:-10]}}
            assert browser.post(f"{public}/author/sign-in", **form).url == f"{public}/author/"
            made = browser.post(f"{public}/api/links", json={"atlas": "secret", "state": {}}).json()
            assert made["url"] == f"{public}/s/{made['id']}"
            assert decode_qr(browser.get(made["qr_png"]).content) == made["url"]
            page = browser.get(made["url"])
            assert (page.status_code, page.url) == (200, f"{public}/v/secret/?link={made['id']}")
            assert browser.get(f"{public}/v/secret").url == f"{public}/v/secret/"
            data = browser.get(f"{public}/data/secret/atlas.json", headers={"Range": "bytes=0-0"})
            assert (data.status_code, data.text) == (206, "{")


def test_a_proxy_may_also_leave_the_prefix_on(built, state):
    with client_of(built, state=state, url="https://example.org/lab") as client:
        for path in ("/lab/", "/lab/v/phantom/", "/lab/data/phantom/atlas.json", "/healthz"):
            assert client.get(path).status_code == 200
        assert client.get("/lab").location == "/lab/"


def test_bad_input_is_refused_before_anything_starts(built, atlas, state, tmp_path):
    for atlases, options, message in [
        ([tmp_path], {}, "is not an atlas"),
        ([], {}, "at least one"),
        ([built, atlas], {}, "both have the id"),
        ([built], {"public_url": "https://example.org/data"}, "uses itself"),
        ([built], {"database": "mysql://me:hunter2@host/db"}, "as postgresql://"),
    ]:
        with pytest.raises(InputError, match=message) as refusal:
            serve(atlases, state=state, port=0, **options)
        assert "hunter2" not in str(refusal.value)
