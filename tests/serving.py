"""Servers for tests: `atlaspress serve` on loopback, or its application in the test's process."""

import base64
import io
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import zxingcpp
from PIL import Image
from werkzeug.test import Client

from atlaspress.atlas.files import write_json
from atlaspress.server.application import create_application
from atlaspress.server.keys import Keys
from atlaspress.server.state import State

PUBLIC = "https://atlas.example"


@dataclass
class RunningServer:
    url: str  # where it listens, with no slash at the end
    port: int
    state: Path
    process: subprocess.Popen
    greeting: str

    @property
    def token(self):
        return (self.state / "author-token").read_text().strip()

    @property
    def author(self):
        """The headers of the author's requests."""
        return {"Authorization": f"Bearer {self.token}"}

    def kill(self):
        """`kill -9` for the server and all its workers."""
        parent = psutil.Process(self.process.pid)
        for process in [*reversed(parent.children(recursive=True)), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_for_port(self.port, listening=False)


@contextmanager
def serving(*atlases, state, port=0, workers=1, options=()):
    """Serve until the block ends. To restart, enter again with the same `state` and `port`."""
    port = port or free_port()
    command = [sys.executable, "-m", "atlaspress", "serve", *atlases, "--state", state]
    command += ["--port", port, "--workers", workers, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            greeting = ""
            while "Ctrl-C" not in greeting:
                line = process.stdout.readline()
                assert line, f"the server did not start: {greeting}"
                greeting += line
            yield RunningServer(f"http://127.0.0.1:{port}", port, Path(state), process, greeting)
        finally:
            process.terminate()


@contextmanager
def client_of(*atlases, state, url=PUBLIC, proxies=0):
    """The same application in this process, with no socket. `.author` is as for a server."""
    place = State.locate(state)
    with place.open(create=True) as engine:
        token = place.token(Keys(engine)) or place.renew_token(Keys(engine))
    application = create_application(map(str, atlases), url, place.database_url, proxies)
    client = Client(application)
    client.token, client.author = token, {"Authorization": f"Bearer {token}"}
    place.remember(application.server.address)
    try:
        yield client
    finally:
        application.server.database.dispose()


def change_manifest(atlas, **changes):
    """Swap in an edited `atlas.json`, as a rebuild would."""
    write_json(atlas / "atlas.json", json.loads((atlas / "atlas.json").read_bytes()) | changes)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port, listening=True):
    deadline = time.monotonic() + 60
    while True:
        with socket.socket() as probe:
            if (probe.connect_ex(("127.0.0.1", port)) == 0) == listening:
                return
        assert time.monotonic() < deadline, f"port {port} did not change"
        time.sleep(0.03)


def decode_qr(picture):
    """The text of the QR code in the bytes of a picture, by an independent reader."""
    (code,) = zxingcpp.read_barcodes(Image.open(io.BytesIO(picture)).convert("L"))
    return code.text


def data_url(size=(40, 30), kind="PNG", tail=b""):
    file = io.BytesIO()
    Image.new("RGB", size, "red").save(file, kind)
    return "data:image/png;base64," + base64.b64encode(file.getvalue() + tail).decode()
