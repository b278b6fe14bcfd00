"""Outlines, and the pixels that they enclose.

Coordinates are those of QuPath and ImageJ: pixel i spans `[i, i + 1)`. A pixel is enclosed when
its centre is, so outlines that share an edge share no pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.sections import Box, Section

_TILE = 2048


@dataclass(frozen=True)
class Outline:
    """One drawn area. Where an even number of its rings enclose a point, there is a hole."""

    rings: tuple[Floats, ...]  # each `(n, 2)`, x and y
    name: str = ""
    color: str | None = None
    plane: int | None = None  # counted from 0, if it was drawn on a stack

    @cached_property
    def box(self) -> Box:
        points = np.concatenate(self.rings)
        (left, top), (right, bottom) = np.floor(points.min(0)), np.ceil(points.max(0))
        return Box(int(top), int(left), int(bottom), int(right))

    def scaled(self, factors: Sequence[float]) -> "Outline":
        return replace(self, rings=tuple(ring * factors for ring in self.rings))

    def enclosed(self, box: Box) -> Array:
        """Which pixels of a box it encloses. The answer for a pixel does not depend on the box."""
        starts = np.concatenate(self.rings) - 0.5
        ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in self.rings]) - 0.5
        rising = (starts[:, 1] <= ends[:, 1])[:, None]
        (x0, y0), (x1, y1) = np.where(rising, starts, ends).T, np.where(rising, ends, starts).T
        first, last = (np.clip(np.ceil(y), box.top, box.bottom).astype(int) for y in (y0, y1))
        edge = np.repeat(np.arange(len(first)), last - first)
        rows = last[edge] - (np.cumsum(last - first)[edge] - np.arange(len(edge)))
        x = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        columns = np.clip(np.ceil(x), box.left, box.right).astype(int)
        crossings = np.zeros((box.shape[0], box.shape[1] + 1), bool)
        np.logical_xor.at(crossings, (rows - box.top, columns - box.left), True)
        return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


@dataclass(frozen=True, kw_only=True)
class DrawnSection(Section):
    """Outlines filled with ids."""

    outlines: tuple[Outline, ...]
    ids: tuple[int, ...]

    def read_inside(self, box: Box) -> Array:
        pixels = np.zeros((*box.shape, 1), self.dtype)
        for n in _touching(self._boxes, box):
            part = self.outlines[n].box.clipped(box)
            pixels[part.within(box).slices][self.outlines[n].enclosed(part)] = self.ids[n]
        return pixels

    @cached_property
    def _boxes(self) -> Array:
        return np.array([outline.box for outline in self.outlines]).reshape(-1, 4)


def structures_overlap(section: DrawnSection) -> bool:
    """Whether any pixel is enclosed by outlines with different ids."""
    for tile in section.box.tiles(_TILE, _TILE):
        near = _touching(section._boxes, tile)
        if len({section.ids[n] for n in near}) < 2:
            continue
        owner = np.zeros(tile.shape, section.dtype)
        for n in near:
            part = section.outlines[n].box.clipped(tile)
            owners, inside = owner[part.within(tile).slices], section.outlines[n].enclosed(part)
            if (inside & (owners != 0) & (owners != section.ids[n])).any():
                return True
            owners[inside] = section.ids[n]
    return False


def _touching(boxes: Array, box: Box) -> list[int]:
    lows, highs = np.maximum(boxes[:, :2], box[:2]), np.minimum(boxes[:, 2:], box[2:])
    return [int(n) for n in np.flatnonzero((lows < highs).all(axis=1))]
