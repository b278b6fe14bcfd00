"""Random 32 kB ranges from `atlaspress serve` beside nginx, and the time until it is ready.

Needs `wrk` and `nginx`. Both servers have two workers and share the machine with wrk. The runs
alternate, and the median of each is given.
"""

import argparse
import json
import random
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import tifffile

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.conversion.build import build
from atlaspress.server.author.desk import add_reviewer
from benchmarks.timing import print_table

RANGE_BYTES = 32_768
WORKERS = 2
RECIPE = """\
title = "Noise"
id = "public"
[sections]
pixel_size = "1 um"
spacing = "1 um"
[images.noise]
source = "noise.tif"
"""
NGINX = """
daemon off; user {user}; worker_processes {workers}; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port} reuseport;
        location /healthz {{ return 200; }}
        location /data/public/ {{ alias {atlas}/; add_header Access-Control-Allow-Origin *; }}
    }}
}}
"""
WRK = """
local ready, at = {{}}, 0
function init()
  for i, one in ipairs({{{requests}}}) do ready[i] = wrk.format("GET", one[1], one[2]) end
end
function request() at = at % #ready + 1; return ready[at] end
"""

Request = tuple[str, dict[str, str]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (shutil.which("wrk") and shutil.which("nginx")):
        raise SystemExit("This benchmark needs wrk and nginx.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        atlas = _build_atlases(folder)
        starts = [_seconds_until_ready(folder) for _ in range(4)]
        _compare(folder, atlas, options.seconds, options.rounds)
    ready = [("first start", starts[0]), ("later starts", statistics.median(starts[1:]))]
    print_table(["`serve` ready", "Seconds"], [(case, f"{time:.2f}") for case, time in ready])


def _build_atlases(folder: Path) -> AtlasFolder:
    noise = np.random.default_rng(0).integers(0, 256, (64, 1024, 1024), np.uint8)
    tifffile.imwrite(folder / "noise.tif", noise)
    (folder / "atlas.toml").write_text(RECIPE)
    atlas = build(folder / "atlas.toml", folder / "public", quiet=True)
    manifest = shutil.copytree(atlas.path, folder / "private") / "atlas.json"
    closed = json.loads(manifest.read_bytes()) | {"id": "private", "private": True}
    manifest.write_text(json.dumps(closed))
    return atlas


def _compare(folder: Path, atlas: AtlasFolder, seconds: int, rounds: int) -> None:
    with _ours(folder) as ours, _nginx(folder, atlas.path) as theirs:
        secret = add_reviewer(folder / "private", state=folder / "state").rpartition("/")[2]
        cookie = {"Cookie": f"atlaspress-review-private={secret}"}
        cases = {
            "nginx, ranges": (theirs, _ranges(atlas, "public", {})),
            "Atlaspress, ranges": (ours, _ranges(atlas, "public", {})),
            "Atlaspress, ranges of a private atlas": (ours, _ranges(atlas, "private", cookie)),
            "Atlaspress, JPEG chunks by their own addresses": (ours, _chunks(atlas)),
        }
        runs = [[_load(folder, *case, seconds) for case in cases.values()] for _ in range(rounds)]
    rates, delays_ms = np.median(runs, axis=0).T
    rows = zip(cases, rates, delays_ms, strict=True)
    print_table(
        ["Server and requests", "Requests/s", "p99 ms", "Of nginx"],
        [(case, f"{rate:,.0f}", f"{ms:.1f}", f"{rate / rates[0]:.0%}") for case, rate, ms in rows],
    )


def _ranges(atlas: AtlasFolder, atlas_id: str, headers: dict[str, str]) -> list[Request]:
    shards = sorted((atlas.path / atlas.manifest.layers[0].data).rglob("*.shard"))
    room = [max(shard.stat().st_size - RANGE_BYTES, 0) for shard in shards]
    rng, requests = random.Random(0), []
    for shard, size in rng.choices(list(zip(shards, room, strict=True)), room, k=4000):
        start = rng.randrange(size)
        path = f"/data/{atlas_id}/{shard.relative_to(atlas.path).as_posix()}"
        requests.append((path, headers | {"Range": f"bytes={start}-{start + RANGE_BYTES - 1}"}))
    return requests


def _chunks(atlas: AtlasFolder) -> list[Request]:
    address = atlas.manifest.layers[0].display[0].planes
    level = atlas.volume(address).levels[0]
    names = [
        "_".join(f"{low}-{high}" for low, high in zip(start, stop, strict=True))
        for _, start, stop in level.chunks((0, 0, 0), level.size_xyz)
    ]
    random.Random(0).shuffle(names)
    return [(f"/data/public/chunks/{address}/{level.key}/{name}", {}) for name in names]


def _load(folder: Path, url: str, requests: list[Request], seconds: int) -> tuple[float, float]:
    """Requests a second, and their 99th percentile in milliseconds."""
    path, headers = requests[0]
    with urllib.request.urlopen(urllib.request.Request(url + path, headers=headers)) as answer:
        if "Range" in headers and len(answer.read()) != RANGE_BYTES:
            raise SystemExit(f"{url} did not answer the range")
    listed = ",".join(
        f'{{"{path}", {{{",".join(f"{name}={value!r}" for name, value in headers.items())}}}}}'
        for path, headers in requests
    )
    (folder / "requests.lua").write_text(WRK.format(requests=listed))
    command = ["wrk", "-t1", "-c32", f"-d{seconds}", "--latency", "-s", "requests.lua", url]
    report = subprocess.check_output(command, cwd=folder, text=True)
    found = re.search(r"99%\s+([\d.]+)(us|ms|s).*Requests/sec:\s+([\d.]+)", report, re.S)
    if not found or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"Requests failed:\n{report}")
    return float(found[3]), float(found[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[found[2]]


def _seconds_until_ready(folder: Path) -> float:
    started = time.perf_counter()
    with _ours(folder):
        return time.perf_counter() - started


@contextmanager
def _ours(folder: Path) -> Iterator[str]:
    port = _free_port()
    command = [sys.executable, "-m", "atlaspress", "serve", "public", "private", "--state=state"]
    with _running([*command, f"--port={port}", f"--workers={WORKERS}"], folder, port) as url:
        yield url


@contextmanager
def _nginx(folder: Path, atlas: Path) -> Iterator[str]:
    port = _free_port()
    settings = NGINX.format(user=folder.owner(), workers=WORKERS, port=port, atlas=atlas)
    (folder / "nginx.conf").write_text(settings)
    command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "nginx.log"]
    with _running(command, folder, port) as url:
        yield url


@contextmanager
def _running(command: Sequence[str], folder: Path, port: int) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            while not _healthy(url):
                if process.poll() is not None:
                    raise SystemExit(f"{command} did not start")
                time.sleep(0.02)
            yield url
        finally:
            process.terminate()


def _healthy(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"{url}/healthz"):
        return True
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


if __name__ == "__main__":
    main()
