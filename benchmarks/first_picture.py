"""The first picture on a phone with a slow connection, beside stock Neuroglancer on igneous's data.

The phone is 390×844 at three times the density; the link is 1.6 Mbit/s with 150 ms round trips; the
cache is cold. "Live" is when the section has about one voxel for each CSS pixel, which is all that
stock Neuroglancer ever shows. With `--atlas`, only that atlas is timed.
"""

import argparse
import gzip
import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np
import tifffile

import atlaspress
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.server.client import assets, client_file
from atlaspress.server.media_types import media_type
from benchmarks.slow_link import slow_link
from benchmarks.timing import QUIET_LIBRARIES, print_table, run_timed
from tests.browser import PHONE, Visit, launched
from tests.serving import serving

SHAPE_ZYX = 32, 1200, 1600
CASES = {"One 8-bit channel": (1, "uint8"), "Four 16-bit channels": (4, "uint16")}
_PATIENCE_MS = 180_000
_NOTE_STILL = """new PerformanceObserver((list) => {
  window.stillAt ??= list.getEntries().find((entry) => entry.url.includes(".jpg"))?.startTime;
}).observe({ type: "largest-contentful-paint", buffered: true })"""
_READY_AT = "window.viewer?.isReady() && viewer.display.panels.size && performance.now()"


@dataclass(frozen=True)
class Arrival:
    still_s: float
    live_s: float
    complete_s: float  # at the screen's density, with structures
    first_bytes: int
    second_bytes: int


def write_channel(folder: Path, channel: int, dtype: str) -> None:
    """Sections with cells, shading and shot noise, on an empty slide."""
    rng = np.random.default_rng(channel)
    depth, rows, columns = SHAPE_ZYX
    cells = cv2.GaussianBlur((rng.random((rows, columns)) < 0.01).astype(np.float32), (0, 0), 2.5)
    shading = cv2.resize(rng.random((12, 16), np.float32), (columns, rows), None, 0, 0, 2).clip(0)
    signal = (0.08 + 14 * cells).clip(0, 1) * (0.25 + 0.6 * shading)
    noisy = (signal + rng.normal(0, 0.03, signal.shape) * np.sqrt(signal)).clip(0, 1)
    texture = (noisy * (255 if dtype == "uint8" else 4095)).astype(dtype)
    middle, radii = (columns // 2, rows // 2), (int(0.45 * columns), int(0.42 * rows))
    tissue = cv2.ellipse(np.zeros((rows, columns), np.uint8), middle, radii, 0, 0, 360, (1,), -1)
    folder.mkdir(parents=True)
    for z in range(depth):
        tifffile.imwrite(folder / f"{z:03d}.tif", np.roll(texture, 211 * z, axis=1) * tissue)


def time_ours(browser: Any, atlas: Path, state: Path) -> Arrival:
    name = AtlasFolder.open(atlas).manifest.id
    with serving(atlas, state=state) as server, slow_link(server.port) as link:
        path = f"/v/{name}/"
        visit = _phone(browser)
        visit.open(server.url + path).context.close()  # the server compresses its assets once
        visit = _phone(browser)
        visit.page.add_init_script(_NOTE_STILL)
        visit.page.goto(f"http://127.0.0.1:{link.port}{path}", wait_until="commit")
        complete = visit.page.wait_for_function(_READY_AT, polling=100).json_value()
        live = visit.page.evaluate("performance.getEntriesByName('live')[0].startTime")
        still = visit.page.evaluate("stillAt")
        _check_picture(visit)
        first = link.received_bytes
        visit.page.goto("about:blank")
        visit.open(f"http://127.0.0.1:{link.port}{path}").context.close()
        return Arrival(still / 1e3, live / 1e3, complete / 1e3, first, link.received_bytes - first)


def time_stock(browser: Any, folder: Path, channels: int, dtype: str) -> tuple[float, int]:
    """One panel that shows the same field, with the client compressed as most hosts do."""
    with _plain_host(folder) as port, slow_link(port) as link:
        url = f"http://127.0.0.1:{link.port}"
        controls = {"normalized": {"range": [0, 255 if dtype == "uint8" else 4095]}}
        layer = {"type": "image", "blend": "additive", "opacity": 1, "shaderControls": controls}
        layers = [
            layer | {"name": f"c{i}", "source": f"precomputed://{url}/c{i}"}
            for i in range(channels)
        ]
        state = {"layers": layers, "layout": "xy", "crossSectionScale": 1.06 * SHAPE_ZYX[2] / 390}
        state["dimensions"] = {"x": [1e-6, "m"], "y": [1e-6, "m"], "z": [1e-5, "m"]}
        visit = _phone(browser)
        visit.page.goto(f"{url}/#!{quote(json.dumps(state))}", wait_until="commit")
        live = visit.page.wait_for_function(_READY_AT, polling=100).json_value()
        received = link.received_bytes
        _check_picture(visit)
        visit.context.close()
        return live / 1e3, received


def _phone(browser: Any) -> Any:
    visit = Visit(browser, PHONE, device_scale_factor=3)
    visit.context.set_default_timeout(_PATIENCE_MS)
    return visit


def _check_picture(visit: Any) -> None:
    middle = visit.screen()[900:1300, 400:800].max(axis=2)
    if np.abs(np.diff(middle.astype(int))).mean() < 0.2:
        raise SystemExit("The page was ready, but shows no tissue.")


@contextmanager
def _plain_host(folder: Path) -> Iterator[int]:
    scripts = [*map(client_file, ("822", "213", "205", "191")), "engine/expert.js"]
    page = '<!doctype html><meta name="viewport" content="width=device-width">'
    page += f'<link rel="stylesheet" href="{client_file("main", ".css")}">'
    page += "".join(f'<script defer src="{name}"></script>' for name in scripts) + "<body></body>"
    texts = {"index.html": page.encode(), **assets()}
    texts |= {f"{info.parent.name}/info": info.read_bytes() for info in folder.glob("*/info")}
    packed = {name: gzip.compress(text, 6) for name, text in texts.items()}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            name = self.path[1:] or "index.html"
            chunk = folder / f"{name}.gz"
            body = packed.get(name) or (chunk.read_bytes() if chunk.is_file() else b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", media_type(name))
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "max-age=3600")
            if body:
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *values: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield host.server_port
        host.shutdown()


def _prepare(folder: Path, channels: int, dtype: str) -> Path:
    recipe = 'title = "Generated"\n[sections]\nregister = "none"\n'
    recipe += 'pixel_size = "1 um"\nspacing = "10 um"\n'
    for channel in range(channels):
        name = f"c{channel}"
        write_channel(folder / name, channel, dtype)
        recipe += f'[images.{name}]\nsource = "{name}"\n'
        peer = [sys.executable, "-m", "benchmarks.igneous_pyramid"]
        run_timed([*peer, folder / name, folder / "peer" / name, "image"])
    (folder / "atlas.toml").write_text(recipe)
    return atlaspress.build(folder, folder / "atlas", quiet=True).path


def _cells(ours: Arrival) -> list[str]:
    times = (f"{seconds:.1f} s" for seconds in (ours.still_s, ours.live_s, ours.complete_s))
    return [*times, f"{ours.first_bytes / 1e3:.0f} kB", f"{ours.second_bytes / 1e3:.1f} kB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlas", type=Path)
    atlas = parser.parse_args().atlas
    os.environ |= QUIET_LIBRARIES
    header = ["Data", "Still", "Live", "Complete", "First visit", "Second visit"]
    with tempfile.TemporaryDirectory() as scratch, launched() as browser:
        state = Path(scratch, "state")
        if atlas:
            print_table(header, [[atlas.name, *_cells(time_ours(browser, atlas, state))]])
            return
        rows = []
        for case, (channels, dtype) in CASES.items():
            folder = Path(scratch, dtype)
            ours = time_ours(browser, _prepare(folder, channels, dtype), state)
            stock_s, stock_bytes = time_stock(browser, folder / "peer", channels, dtype)
            stock = f"{stock_s:.1f} s, {stock_bytes / 1e3:.0f} kB"
            rows.append([case, *_cells(ours), stock, f"{stock_s / ours.live_s:.1f}×"])
        print_table([*header, "Stock Neuroglancer", "Live sooner"], rows)


if __name__ == "__main__":
    main()
