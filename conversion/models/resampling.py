"""Sections on another grid of pixels. Any box equals that part of the resampled whole."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Box, Section

_SOURCE_VALUES = 8_000_000  # read at once, however strong the reduction


def resampled(section: Section, shape: tuple[int, int]) -> Section:
    """The same extent in `(rows, columns)` pixels: averaged over areas, or enlarged linearly."""
    if shape == section.shape[:2]:
        return section
    stamp = fingerprint(section, shape)
    return _Resampled.like(section, source=section, shape=(*shape, section.shape[2]), stamp=stamp)


def scaled_shape(section: Section, shrink_xy: tuple[float, float]) -> tuple[int, int]:
    """The rows and columns of a section whose pixels are made so many times wider and higher."""
    rows, columns, _ = section.shape
    return max(1, round(rows / shrink_xy[1])), max(1, round(columns / shrink_xy[0]))


def exceeds(section: Section, box: Box, thresholds: Array) -> Array:
    """`section.read(box) > thresholds`, without resampling a plane that lies all on one side."""
    if not isinstance(section, _Resampled):
        return np.asarray(section.read(box) > thresholds)
    masks = np.zeros((len(thresholds), *box.shape), bool)
    for band, source, blend in section.bands(box):
        for mask, plane, threshold in zip(masks, source, thresholds, strict=True):
            if plane.max() > threshold:
                mask[band.slices] = plane.min() > threshold or blend(plane) > threshold
    return masks.transpose(1, 2, 0)


@dataclass(frozen=True, kw_only=True)
class _Resampled(Section):
    source: Section

    def read_inside(self, box: Box) -> Array:
        planes = np.empty((self.shape[2], *box.shape), self.dtype)
        for band, source, blend in self.bands(box):
            for plane, pixels in zip(planes, source, strict=True):
                plane[band.slices] = (
                    blend(pixels) if self.dtype.kind == "f" else np.rint(blend(pixels))
                )
        return planes.transpose(1, 2, 0)

    def bands(self, box: Box) -> Iterator[tuple[Box, Array, Callable[[Array], Array]]]:
        """Parts of a box, each with the source's planes there and what resamples one of them."""
        reducing = self.shape[0] < self.source.shape[0]
        columns, across = _weights(box.left, box.right, self.shape[1], self.source.shape[1])
        values = math.prod(self.source.shape) / math.prod(self.shape[:2]) * box.shape[1]
        for band in box.tiles(max(1, int(_SOURCE_VALUES / values)), box.shape[1]):
            rows, down = _weights(band.top, band.bottom, self.shape[0], self.source.shape[0])
            source = self.source.read(Box(rows.start, columns.start, rows.stop, columns.stop))
            yield (
                band.within(box),
                source.transpose(2, 0, 1),
                partial(_blend, down, across, reducing),
            )


def _weights(start: int, stop: int, size: int, source_size: int) -> tuple[range, Any]:
    """The source pixels that those in `[start, stop)` need, and the sparse matrix between them."""
    from scipy.sparse import csr_array

    step = source_size / size
    width = max(step, 1.0)  # a window one source pixel wide interpolates linearly
    low = (np.arange(start, stop)[:, None] + 0.5) * step - width / 2
    taps = np.floor(low) + np.arange(math.ceil(width) + 1)
    overlap = np.clip(np.minimum(taps + 1, low + width) - np.maximum(taps, low), 0, None)
    index = np.clip(taps, 0, source_size - 1).astype(int).ravel()
    needed = range(index.min(), index.max() + 1)
    entries = (overlap / width).ravel(), index - needed.start, range(0, taps.size + 1, len(taps[0]))
    return needed, csr_array(entries, shape=(stop - start, len(needed)), dtype=np.float32)


def _blend(down: Any, across: Any, reducing: bool, plane: Array) -> Array:
    """Mixing columns needs a transposed copy, so it is done where there are fewer rows."""
    plane = plane.astype(np.float32, copy=False)
    if reducing:
        return np.asarray((across @ (down @ plane).T).T)
    return np.asarray(down @ (across @ plane.T).T)
