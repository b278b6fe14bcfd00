"""Sections of 0 and 1 that are computed from others as they are read."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce

import edt  # type: ignore[import-not-found]
import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box, Section

_TILE, _WIDEST_TILE = 1024, 2048  # of a closing, without its margins
_BAND_PIXELS = 4_000_000


@dataclass(frozen=True, kw_only=True)
class _Banded(Section):
    """A mask that holds one byte a pixel of a box, however much its sources take."""

    @abstractmethod
    def _band(self, box: Box) -> Array:
        """The `(rows, columns, 1)` booleans or bytes of a box."""

    def read_inside(self, box: Box) -> Array:
        mask, columns = np.empty((*box.shape, 1), np.uint8), box.shape[1]
        for band in box.tiles(max(1, _BAND_PIXELS // columns), columns):
            mask[band.within(box).slices] = self._band(band)
        return mask


@dataclass(frozen=True, kw_only=True)
class Selection(_Banded):
    """The pixels that hold one of some ids, or any id if none are given."""

    source: Section
    ids: tuple[int, ...]

    def _band(self, box: Box) -> Array:
        pixels = self.source.read(box)
        return np.isin(pixels, self.ids) if self.ids else pixels != 0


@dataclass(frozen=True, kw_only=True)
class Threshold(_Banded):
    """The pixels strictly between two values, in one channel or else in the mean of all."""

    source: Section
    channel: int | None
    above: float
    below: float

    def _band(self, box: Box) -> Array:
        pixels = self.source.read(box)
        values = pixels.mean(2, np.float32) if self.channel is None else pixels[..., self.channel]
        kept: Array = (values > self.above) & (values < self.below)
        return kept[..., None]


@dataclass(frozen=True, kw_only=True)
class Enlarged(_Banded):
    """A mask on finer pixels: each takes the value under its centre."""

    source: Section
    steps: tuple[float, float]  # source pixels per pixel, down and across

    def _band(self, box: Box) -> Array:
        rows, columns = (
            ((np.arange(side.start, side.stop) + 0.5) * step).astype(int)
            for side, step in zip(box.slices, self.steps, strict=True)
        )
        needed = Box(int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)
        enlarged: Array = self.source.read(needed)[rows - needed.top][:, columns - needed.left]
        return enlarged


@dataclass(frozen=True, kw_only=True)
class Combination(_Banded):
    """The intersection or union of masks, or the first without the others."""

    operands: tuple[Section, ...]
    kind: str

    def _band(self, box: Box) -> Array:
        if not self.operands:
            return np.zeros((*box.shape, 1), bool)
        combine = {"intersection": np.logical_and, "difference": np.greater}
        masks = (operand.read(box).view(bool) for operand in self.operands)
        combined: Array = reduce(combine.get(self.kind, np.logical_or), masks)
        return combined


@dataclass(frozen=True, kw_only=True)
class Closing(Section):
    """A mask dilated and then eroded by a disk, at a cost that does not grow with the disk."""

    source: Section
    radius: float  # in pixel widths
    height: float  # of a pixel, likewise

    def read_inside(self, box: Box) -> Array:
        margin = 2 * int(self.radius / min(1, self.height)) + 2
        around = box.grown(margin)
        mask, closed = self.source.read(around)[..., 0], np.zeros((*box.shape, 1), np.uint8)
        for tile in box.tiles(*(min(max(_TILE, 4 * margin), _WIDEST_TILE),) * 2):
            near = mask[tile.grown(margin).within(around).slices]
            if near.any():
                whole = self._beyond_disk(~self._beyond_disk(near == 0))
                closed[tile.within(box).slices] = whole[margin:-margin, margin:-margin, None]
        return closed

    def _beyond_disk(self, mask: Array) -> Array:
        """Erosion: the pixels whose disk lies wholly within the mask."""
        if mask.all():
            return mask
        far: Array = edt.edtsq(mask, (self.height, 1.0)) > self.radius**2 * (1 + 1e-6)
        return far
