"""Sections on another grid of pixels. Any box equals that part of the resampled whole."""

import math
from dataclasses import dataclass

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Box, Section

_SOURCE_VALUES = 8_000_000  # read at once, however strong the reduction


def resampled(section: Section, shape: tuple[int, int]) -> Section:
    """The same extent in `(rows, columns)` pixels: averaged over areas, or enlarged linearly."""
    if shape == section.shape[:2]:
        return section
    return _Resampled(
        source=section,
        shape=(*shape, section.shape[2]),
        dtype=section.dtype,
        stamp=fingerprint(section, shape),
        origin=section.origin,
    )


def scaled_shape(section: Section, shrink_xy: tuple[float, float]) -> tuple[int, int]:
    """The rows and columns of a section whose pixels are made so many times wider and higher."""
    rows, columns, _ = section.shape
    return max(1, round(rows / shrink_xy[1])), max(1, round(columns / shrink_xy[0]))


@dataclass(frozen=True, kw_only=True)
class _Resampled(Section):
    source: Section

    def read_inside(self, box: Box) -> Array:
        values = math.prod(self.source.shape) / math.prod(self.shape[:2]) * box.shape[1]
        bands = box.tiles(max(1, int(_SOURCE_VALUES / values)), box.shape[1])
        return np.concatenate([self._band(band) for band in bands])

    def _band(self, box: Box) -> Array:
        rows, down = _taps(box.top, box.bottom, self.shape[0], self.source.shape[0])
        columns, across = _taps(box.left, box.right, self.shape[1], self.source.shape[1])
        needed = Box(
            int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1
        )
        pixels = _blend(self.source.read(needed), rows - needed.top, down)
        pixels = _blend(pixels.swapaxes(0, 1), columns - needed.left, across).swapaxes(0, 1)
        return (pixels if self.dtype.kind == "f" else np.rint(pixels)).astype(self.dtype)


def _taps(start: int, stop: int, size: int, source_size: int) -> tuple[Array, Array]:
    """The `(taps, pixels)` source indices and weights of the pixels in `[start, stop)`."""
    step = source_size / size
    width = max(step, 1.0)  # a window one source pixel wide interpolates linearly
    low = (np.arange(start, stop) + 0.5) * step - width / 2
    index = np.floor(low) + np.arange(math.ceil(width) + 1)[:, None]
    overlap = np.clip(np.minimum(index + 1, low + width) - np.maximum(index, low), 0, None)
    return np.clip(index, 0, source_size - 1).astype(int), (overlap / width).astype(np.float32)


def _blend(pixels: Array, index: Array, weights: Array) -> Array:
    total: Array = pixels[index[0]] * weights[0, :, None, None]
    for rows, weight in zip(index[1:], weights[1:], strict=True):
        total += pixels[rows] * weight[:, None, None]
    return total
