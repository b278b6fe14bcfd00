"""Sections seen through their transforms, resampled tile by tile when they are read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from atlaspress.atlas.geometry import Array, Floats, index_to_nm, nm_to_index
from atlaspress.atlas.transforms import Transform, read_transform
from atlaspress.conversion.sections import Box, Section

# Tiles lie on a fixed lattice, so that a pixel meets the same arithmetic whatever box is read.
_TILE_ROWS, _TILE_COLUMNS = 256, 512
_SOURCE_BYTES = 24_000_000  # the most that is read at once, unless a single tile needs more
_REMAPPED_TYPES = ("uint8", "uint16", "int16", "float32")


@dataclass(frozen=True, kw_only=True)
class PaddedSection(Section):
    """A section with zeros added at the bottom and right."""

    scan: Section

    def read_inside(self, box: Box) -> Array:
        return self.scan.read(box)


@dataclass(frozen=True, kw_only=True)
class WarpedSection(Section):
    """A section in the atlas's frame: interpolated linearly, or sampled if it holds labels."""

    turned = True

    scan: Section
    transforms: Path
    number: int
    pixel_size_nm: tuple[float, float]
    fill: tuple[float, ...]  # for each channel, what lies beyond the scan
    labels: bool

    def read_inside(self, box: Box) -> Array:
        transform = read_transform(self.transforms, self.number)
        return warp(self.scan, transform, box, self.pixel_size_nm, self.fill, labels=self.labels)


def warp(
    scan: Section,
    transform: Transform,
    box: Box,
    pixel_size_nm: tuple[float, float],
    fill: tuple[float, ...],
    *,
    labels: bool = False,
) -> Array:
    """The `(rows, columns, channels)` pixels of a box of the atlas's plane, taken from a scan."""
    mapping = _PixelMap(transform, pixel_size_nm)
    warped = np.empty((*box.shape, scan.shape[2]), scan.dtype)
    for block, source_box in _blocks(mapping, box, scan):
        scanned = None if 0 in source_box.shape else scan.read_inside(source_box)
        if scanned is None or (labels and not scanned.any()):
            warped[block.within(box).slices] = fill
            continue
        source = _remappable(scanned, labels)
        for whole, tile in _tiles(block):
            kept = tile.clipped(block)
            if labels:
                drawn_on = mapping.reach(kept).clipped(source_box).within(source_box)
                if not scanned[drawn_on.slices].any():
                    warped[kept.within(box).slices] = 0
                    continue
            positions = mapping.positions(whole, tile)
            positions -= np.array([source_box.left, source_box.top], np.float32)[:, None, None]
            pixels = _remap(source, positions, fill, labels)[kept.within(tile).slices]
            warped[kept.within(box).slices] = _restored(pixels, scan.dtype, labels)
    return warped


def _tiles(block: Box) -> Iterator[tuple[Box, Box]]:
    """The tiles of the lattice that cover a block, each with the part of it to compute."""
    # Vector and scalar code round differently, so widths stay a multiple of 64.
    right = block.right + -block.right % 64
    for top in range(block.top - block.top % _TILE_ROWS, block.bottom, _TILE_ROWS):
        for left in range(block.left - block.left % _TILE_COLUMNS, block.right, _TILE_COLUMNS):
            whole = Box(top, left, top + _TILE_ROWS, left + _TILE_COLUMNS)
            yield whole, whole.clipped(Box(block.top, left, block.bottom, right))


@dataclass(frozen=True)
class _PixelMap:
    """A transform from pixel to pixel. It is bilinear between the lines of its grid."""

    transform: Transform
    pixel_size_nm: tuple[float, float]

    def at(self, xs: Array, ys: Array) -> Floats:
        """The scan's `(len(ys), len(xs), 2)` pixel indices for a lattice of the atlas's."""
        points_nm = index_to_nm(np.stack(np.meshgrid(xs, ys), -1), self.pixel_size_nm)
        return nm_to_index(self.transform.to_section(points_nm), self.pixel_size_nm)

    def kinks(self, axis: int, start: int, stop: int) -> Floats:
        """Both ends of a run of pixels, and the grid's lines between them."""
        grid = self.transform.grid_nm
        lines_nm = np.arange(0 if grid is None else grid.shape[1 - axis]) * self.transform.cell_nm
        lines = nm_to_index(self.transform.corner_nm[axis] + lines_nm, self.pixel_size_nm[axis])
        return np.concatenate([[start], lines[(lines > start) & (lines < stop)], [stop]])

    def reach(self, box: Box) -> Box:
        """The pixels of the scan that a box of the atlas draws on."""
        at = self.at(self.kinks(0, box.left, box.right), self.kinks(1, box.top, box.bottom))
        (left, top), (right, bottom) = at.min((0, 1)), at.max((0, 1))
        return Box(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right)).grown(2)

    def positions(self, whole: Box, tile: Box) -> Array:
        """The float32 `(xy, rows, columns)` indices in the scan for part of a whole tile."""
        xs, ys = self.kinks(0, whole.left, whole.right), self.kinks(1, whole.top, whole.bottom)
        knots = self.at(xs, ys).transpose(0, 2, 1)
        columns = np.arange(tile.left, tile.right)
        before = np.searchsorted(xs, columns, "right") - 1
        slopes = np.diff(knots, axis=2) / np.diff(xs)
        lines = knots.take(before, 2) + slopes.take(before, 2) * (columns - xs[before])
        positions = np.empty((2, *tile.shape), np.float32)
        for (y0, upper), (y1, lower) in pairwise(zip(ys, lines, strict=True)):
            start = math.ceil(y0)
            top, bottom = max(start, tile.top), min(math.ceil(y1), tile.bottom)
            if top < bottom:
                slope = (lower - upper)[:, None] / (y1 - y0)
                rows = positions[:, top - tile.top : bottom - tile.top]
                steps = np.arange(top - start, bottom - start, dtype=np.float32)[:, None]
                np.multiply(steps, slope.astype(np.float32), out=rows)
                rows += (upper[:, None] + (start - y0) * slope).astype(np.float32)
        return positions


def _blocks(mapping: _PixelMap, box: Box, scan: Section) -> Iterator[tuple[Box, Box]]:
    """Parts of a box, each with the part of the scan that it needs, small enough to read whole."""
    source = mapping.reach(box).clipped(scan.box)
    size = math.prod(source.shape) * scan.shape[2] * scan.dtype.itemsize
    rows, columns = box.shape
    # cv2.remap counts pixels in 16 bits.
    if (size <= _SOURCE_BYTES and max(source.shape) < 32_000) or max(box.shape) <= _TILE_COLUMNS:
        yield box, source
        return
    if columns > rows:
        middle = round((box.left + box.right) / 2 / _TILE_COLUMNS) * _TILE_COLUMNS
        halves = box._replace(right=middle), box._replace(left=middle)
    else:
        middle = round((box.top + box.bottom) / 2 / _TILE_ROWS) * _TILE_ROWS
        halves = box._replace(bottom=middle), box._replace(top=middle)
    for half in halves:
        yield from _blocks(mapping, half, scan)


def _remappable(pixels: Array, labels: bool) -> list[Array]:
    """Pixels in types and groups of channels that OpenCV resamples without loss."""
    if labels:
        pixels = np.ascontiguousarray(pixels).view(np.uint8)
    elif pixels.dtype.name not in _REMAPPED_TYPES:
        pixels = pixels.astype(np.float64)
    return [np.ascontiguousarray(pixels[..., c : c + 4]) for c in range(0, pixels.shape[2], 4)]


def _remap(groups: list[Array], positions: Array, fill: tuple[float, ...], labels: bool) -> Array:
    import cv2

    order = cv2.INTER_NEAREST if labels else cv2.INTER_LINEAR
    parts = [
        cv2.remap(
            group, positions[0], positions[1], order, borderValue=fill[4 * i : 4 * i + 4] or (0,)
        ).reshape(*positions.shape[1:], -1)
        for i, group in enumerate(groups)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


def _restored(pixels: Array, dtype: np.dtype[np.generic], labels: bool) -> Array:
    if labels:
        return pixels.view(dtype)
    return pixels if pixels.dtype == dtype else np.rint(pixels)
