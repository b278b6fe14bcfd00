"""A live class on loopback: how long each change takes to reach 300 followers.

Each follower has a connection of its own, joins by the code and polls as its browser would.
Meanwhile another process fetches picture chunks as fast as the server gives them, the teacher
moves the view ten times a second, and halfway through everybody answers a question at once.
A change is timed from before the teacher sends it until a follower has read it, or a later one.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
import tifffile

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.conversion.build import build
from benchmarks.timing import print_table

TARGET_MS = 500
WORKERS = 2
CHUNK_CONNECTIONS = 32
CHANGE_S = 0.1
RECIPE = """\
title = "Noise"
id = "noise"
[sections]
pixel_size = "1 um"
spacing = "1 um"
register = "none"
[images.noise]
source = "noise.tif"
[labels.halves]
source = "halves.tif"
"""


@dataclass
class Connection:
    """The least of HTTP/1.1, so that the clients leave the processors to the server."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    headers: str

    @classmethod
    async def open(cls, port: int, token: str = "") -> Self:
        headers = "Host: 127.0.0.1\r\n" + (f"Authorization: Bearer {token}\r\n" if token else "")
        return cls(*await asyncio.open_connection("127.0.0.1", port), headers)

    async def request(self, method: str, path: str, body: object = None) -> bytes:
        """Any refusal, and any broken connection, ends the benchmark."""
        sent = "" if body is None else json.dumps(body)
        kind = f"Content-Type: application/json\r\nContent-Length: {len(sent)}\r\n" if sent else ""
        self.writer.write(f"{method} {path} HTTP/1.1\r\n{self.headers}{kind}\r\n{sent}".encode())
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        status, length = int(head[9:12]), head.partition(b"content-length:")[2].split()[:1]
        if status >= 400 or not (length or status == 204):
            raise RuntimeError(f"{method} {path}: {head.decode()}")
        return await self.reader.readexactly(int(length[0])) if length else b""


@dataclass
class Follower:
    id: str
    versions: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    answering: asyncio.Task[float] | None = None
    polls: int = 0

    async def join(self, port: int, desk: dict[str, Any]) -> None:
        self.port, self.room = port, desk["id"]
        self.line = await Connection.open(port)
        await self.line.request("GET", f"/j/{desk['code']}")
        seat = await self.line.request("PUT", f"/api/classes/{self.room}/students/{self.id}", {})
        self.poll_s = json.loads(seat)["poll_ms"] / 1000

    async def follow(self, until: asyncio.Event) -> None:
        await asyncio.sleep(random.uniform(0, self.poll_s))
        while not until.is_set():
            began, seen = time.perf_counter(), self.versions[-1] if self.versions else -1
            path = f"/live/{self.room}?seen={seen}&student={self.id}"
            if news := json.loads(await self.line.request("GET", path) or "{}"):
                self.versions.append(news["version"])
                self.times.append(time.perf_counter())
                if news.get("card") and not self.answering:
                    self.answering = asyncio.create_task(self._answer())
            self.polls += 1
            await asyncio.sleep(began + self.poll_s - time.perf_counter())

    async def _answer(self) -> float:
        await asyncio.sleep(random.uniform(0, 3))
        line, began = await Connection.open(self.port), time.perf_counter()
        point = [random.uniform(0, 512), random.uniform(0, 512), 16]
        tap = {"point": point, "normal": [0, 0, 1], "reach_nm": 10_000}
        body = {"student": self.id, "number": 1, "answer": tap}
        await line.request("POST", f"/api/classes/{self.room}/answers", body)
        return time.perf_counter() - began

    def delay(self, version: int, sent: float) -> float:
        index = bisect_left(self.versions, version)
        return self.times[index] - sent if index < len(self.times) else float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--followers", type=int, default=300)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        atlas = _build_atlas(folder)
        command = [sys.executable, "-m", "atlaspress", "serve", "atlas", "--state=state"]
        command += ["--port=0", f"--workers={WORKERS}"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = urlsplit(server.stdout.readline().split()[-1]).port or 0
                token = (folder / "state" / "author-token").read_text().strip()
                rows = asyncio.run(_lesson(port, token, atlas, options.followers, options.seconds))
            finally:
                server.terminate()
    print_table([f"A class of {options.followers}, for {options.seconds:g} s", "Measured"], rows)


def _build_atlas(folder: Path) -> AtlasFolder:
    shape = 32, 512, 512
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    halves = np.broadcast_to(1 + (np.arange(512) >= 256), shape).astype(np.uint8)
    tifffile.imwrite(folder / "noise.tif", noise)
    tifffile.imwrite(folder / "halves.tif", halves)
    (folder / "atlas.toml").write_text(RECIPE)
    return build(folder / "atlas.toml", folder / "atlas", quiet=True)


async def _lesson(
    port: int, token: str, atlas: AtlasFolder, count: int, seconds: float
) -> list[tuple[str, str]]:
    teacher = await Connection.open(port, token)
    desk = json.loads(await teacher.request("POST", "/api/classes", {"atlas": "noise"}))
    followers, over = [Follower(f"{number:032x}") for number in range(count)], asyncio.Event()
    began = time.perf_counter()
    await asyncio.gather(*(follower.join(port, desk) for follower in followers))
    joining_s = time.perf_counter() - began
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(pool, _fetch_chunks, port, _chunk_paths(atlas), 0.1)
        chunks = loop.run_in_executor(pool, _fetch_chunks, port, _chunk_paths(atlas), seconds + 2)
        following = asyncio.gather(*(follower.follow(over) for follower in followers))
        changes = await _teach(teacher, f"/api/classes/{desk['id']}", seconds)
        await asyncio.sleep(2)
        answers = await asyncio.gather(*(one.answering for one in followers if one.answering))
        desk = json.loads(await teacher.request("GET", f"/api/classes/{desk['id']}"))
        over.set()
        await following
        fetched, fetched_bytes = await chunks
    delays = [1000 * one.delay(*change) for one in followers for change in changes]
    median, p95, worst = np.percentile(delays, [50, 95, 100], method="higher")
    return [
        (f"A change reaches a follower, p95 (target {TARGET_MS} ms)", f"{p95:.0f} ms"),
        ("The same, median and worst", f"{median:.0f} ms, {worst:.0f} ms"),
        ("Changes, and polls", f"{len(changes)}, {sum(one.polls for one in followers):,}"),
        ("Chunks served meanwhile", f"{fetched:,.0f} a second, {fetched_bytes / 1e6:.0f} MB/s"),
        ("All have joined after", f"{joining_s:.1f} s"),
        ("A tap is judged and stored, p95", f"{1000 * np.percentile(answers, 95):.0f} ms"),
        (
            "Present, and answers, as the teacher sees them",
            f"{desk['present']}, {desk['answered']}",
        ),
    ]


async def _teach(teacher: Connection, room: str, seconds: float) -> list[tuple[int, float]]:
    """The version of each change, and when the teacher began to send it."""
    changes, began, asked = [], time.perf_counter(), False
    while (sent := time.perf_counter()) < began + seconds:
        point = [random.uniform(0, 512), random.uniform(0, 512), 16]
        view = {"position": point, "layout": "xy", "atlaspress": {"caption": "x" * 600}}
        body = {"view": view, "pointer": {"point": point, "solid": False}}
        reply = await teacher.request("PUT", f"{room}/view", body)
        changes.append((json.loads(reply)["version"], sent))
        if not asked and sent > began + seconds / 2:
            asked, question = True, {"kind": "tap", "layer": "halves", "id": 1, "name": ""}
            await teacher.request("PUT", f"{room}/card", {"question": question, "view": view})
        await asyncio.sleep(sent + CHANGE_S - time.perf_counter())
    return changes


def _chunk_paths(atlas: AtlasFolder) -> list[str]:
    address = atlas.layer("noise").display[0].planes
    level = atlas.volume(address).levels[0]
    names = (
        "_".join(f"{low}-{high}" for low, high in zip(start, stop, strict=True))
        for _, start, stop in level.chunks((0, 0, 0), level.size_xyz)
    )
    return [f"/data/noise/chunks/{address}/{level.key}/{name}" for name in names]


def _fetch_chunks(port: int, paths: list[str], seconds: float) -> tuple[float, float]:
    """Chunks and bytes a second."""
    sizes: list[int] = []
    waiting, end = cycle(paths), time.perf_counter() + seconds

    async def fetch() -> None:
        line = await Connection.open(port)
        while time.perf_counter() < end:
            sizes.append(len(await line.request("GET", next(waiting))))

    async def fetch_all() -> None:
        await asyncio.gather(*(fetch() for _ in range(CHUNK_CONNECTIONS)))

    asyncio.run(fetch_all())
    return len(sizes) / seconds, sum(sizes) / seconds


if __name__ == "__main__":
    main()
