"""A slow mobile connection in front of a loopback server.

A browser's own throttling misses what its workers fetch, so this works on the connection itself.
"""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

_PACKET_BYTES = 1400


@dataclass
class SlowLink:
    """All connections share the downward bandwidth, and opening one takes a round trip."""

    target_port: int
    bits_per_second: float = 1.6e6
    round_trip_s: float = 0.15
    port: int = 0
    received_bytes: int = 0
    _free_at: float = 0.0

    async def connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(self.round_trip_s)
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.target_port)
            await asyncio.gather(self._up(reader, to_server), self._down(from_server, writer))

    async def _up(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(1 << 16):
            await asyncio.sleep(self.round_trip_s)
            writer.write(data)
        writer.close()

    async def _down(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while (packet := await reader.read(_PACKET_BYTES)) and not writer.is_closing():
            # Oversleeping by a few milliseconds must not lower the bandwidth.
            start = max(self._free_at, time.monotonic() - 0.005)
            self._free_at = start + 8 * len(packet) / self.bits_per_second
            await asyncio.sleep(self._free_at - time.monotonic())
            self.received_bytes += len(packet)
            writer.write(packet)
        writer.close()


@contextmanager
def slow_link(target_port: int) -> Iterator[SlowLink]:
    link, listening, done = SlowLink(target_port), threading.Event(), threading.Event()

    async def relay() -> None:
        server = await asyncio.start_server(link.connect, "127.0.0.1", 0)
        link.port = server.sockets[0].getsockname()[1]
        listening.set()
        await asyncio.to_thread(done.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(relay(),))
    thread.start()
    listening.wait()
    try:
        yield link
    finally:
        done.set()
        thread.join()
