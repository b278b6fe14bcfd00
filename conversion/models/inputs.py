"""Sections as a model reads them: channels side by side, scaled, and decoded only once."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.models.card import Scaling
from atlaspress.conversion.sections import Box, Section

_LARGEST_OVERVIEWED = (
    128_000_000  # bytes; above it a file's own pyramid serves, whatever the budget
)


def stacked(parts: Sequence[Section]) -> Section:
    """One section with the channels of all, in order."""
    first = parts[0]
    for part in parts[1:]:
        if part.shape[:2] != first.shape[:2]:
            raise InputError(
                f"{part.origin} is {part.shape[1]} × {part.shape[0]} pixels, but {first.origin} is "
                f"{first.shape[1]} × {first.shape[0]}. Channels of a section must be of one size."
            )
    if len(parts) == 1:
        return first
    return _Stacked.like(
        first,
        parts=tuple(parts),
        shape=(*first.shape[:2], sum(part.shape[2] for part in parts)),
        dtype=np.result_type(*(part.dtype for part in parts)),
        stamp=fingerprint(*parts),
    )


def scale(pixels: Array, scaling: Scaling) -> Array:
    """`(rows, columns, channels)` pixels as a network sees them. What is not a number is zero."""
    planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    if pixels.dtype.kind == "f":
        planes[~np.isfinite(planes)] = 0
    planes -= np.array(scaling.offset, np.float32)[:, None, None]
    planes *= 1 / np.array(scaling.scale, np.float32)[:, None, None]
    return planes.transpose(1, 2, 0)


def scaled(section: Section, scaling: Scaling) -> Section:
    """A section that reads as `scale` gives it."""
    stamp, dtype = fingerprint(section, scaling), np.dtype(np.float32)
    return _Scaled.like(section, source=section, scaling=scaling, dtype=dtype, stamp=stamp)


def buffered(section: Section, memory: int) -> Section:
    """A section for reading tile after tile, row by row, that holds about `memory` bytes.

    Most files are stored in strips, which each tile of a row would otherwise decode anew.
    """
    return _Buffered.like(section, source=section, memory=memory)


@dataclass(frozen=True, kw_only=True)
class _Stacked(Section):
    parts: tuple[Section, ...]

    def read_inside(self, box: Box) -> Array:
        planes = np.empty((self.shape[2], *box.shape), self.dtype)
        np.concatenate([part.read(box).transpose(2, 0, 1) for part in self.parts], out=planes)
        return planes.transpose(1, 2, 0)

    def overview(self, shrink: int, *, labels: bool = False) -> Array:
        return np.concatenate([part.overview(shrink, labels=labels) for part in self.parts], 2)


@dataclass(frozen=True, kw_only=True)
class _Scaled(Section):
    source: Section
    scaling: Scaling

    def read_inside(self, box: Box) -> Array:
        return scale(self.source.read(box), self.scaling)


@dataclass(frozen=True, kw_only=True)
class _Buffered(Section):
    source: Section
    memory: int
    held: deque[tuple[Box, Array]] = field(default_factory=lambda: deque(maxlen=2))
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def _bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read_inside(self, box: Box) -> Array:
        if self._ahead(box) == box != self.box:
            return self.source.read(box)
        with self.lock:
            found = next((held for held in self.held if box.clipped(held[0]) == box), None)
            if found is None:
                ahead = self._ahead(box)
                found = ahead, self.source.read(ahead)
                self.held.append(found)
        return found[1][box.within(found[0]).slices]

    def overview(self, shrink: int, *, labels: bool = False) -> Array:
        if self._bytes <= _LARGEST_OVERVIEWED:
            return super().overview(shrink, labels=labels)
        return self.source.overview(shrink, labels=labels)

    def _ahead(self, box: Box) -> Box:
        if self._bytes <= min(self.memory, _LARGEST_OVERVIEWED):
            return self.box
        columns = self.memory // (3 * box.shape[0] * self.shape[2] * self.dtype.itemsize)
        left = 0 if columns >= self.shape[1] else box.left  # threads may ask out of order
        return Box(box.top, left, box.bottom, max(box.right, left + columns)).clipped(self.box)
