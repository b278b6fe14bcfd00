"""Copies of sections as compressed blocks in a scratch file, for quick crops from any place."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import numpy as np
from isal import isal_zlib

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box, Section

BLOCK = 256
_HELD_BYTES = 500_000_000
_BAND_BYTES = 100_000_000


class BlockStore:
    """Keeps in memory only the blocks read last, so sections may be of any size and number."""

    def __init__(self, scratch: IO[bytes], pixel_bytes: int) -> None:
        self._scratch = scratch
        self._lock = threading.Lock()
        self.block = lru_cache(_HELD_BYTES // (BLOCK**2 * pixel_bytes))(self._decode)

    def copy(self, section: Section) -> Section:
        """Read a section once, in bands, and give one with the same pixels."""
        _, columns, channels = section.shape
        rows = BLOCK * max(1, _BAND_BYTES // (BLOCK * columns * channels * section.dtype.itemsize))
        places = {}
        for band in section.box.tiles(rows, columns):
            pixels = section.read(band)
            for block in band.tiles(BLOCK, BLOCK):
                encoded = isal_zlib.compress(pixels[block.within(band).slices].tobytes(), 1)
                places[block] = self._scratch.seek(0, os.SEEK_END), self._scratch.write(encoded)
        return _Copy.like(section, store=self, places=places)

    def _decode(self, start: int, size: int) -> bytes:
        with self._lock:
            self._scratch.seek(start)
            encoded = self._scratch.read(size)
        return isal_zlib.decompress(encoded)


@dataclass(frozen=True, kw_only=True)
class _Copy(Section):
    store: BlockStore
    places: dict[Box, tuple[int, int]]

    def read_inside(self, box: Box) -> Array:
        pixels = np.empty((*box.shape, self.shape[2]), self.dtype)
        for top in range(box.top // BLOCK * BLOCK, box.bottom, BLOCK):
            for left in range(box.left // BLOCK * BLOCK, box.right, BLOCK):
                block = Box(top, left, top + BLOCK, left + BLOCK).clipped(self.box)
                held = np.frombuffer(self.store.block(*self.places[block]), self.dtype)
                part = block.clipped(box)
                held = held.reshape(*block.shape, -1)[part.within(block).slices]
                pixels[part.within(box).slices] = held
        return pixels
