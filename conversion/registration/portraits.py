"""Portraits: all that registration needs of a section, from one reading of its pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats, index_to_nm
from atlaspress.conversion.registration.pictures import Picture, blurred
from atlaspress.conversion.registration.stains import (
    DETAIL_BYTES,
    OUTLINE_SIDE,
    Reading,
    read_cover,
    read_stain,
    rim_of,
)
from atlaspress.conversion.sections import Box, Section, Series

TONE_QUANTILES = (0.03, 0.15, 0.35, 0.6, 0.8, 0.93, 0.99)
_OVERVIEW_SIDE = 1100
_MARGIN = 0.07  # of the tissue's longer side, kept around it
_FAINTEST = 0.07  # of the strongest stain: what still counts as tissue


@dataclass(frozen=True, eq=False, slots=True)
class Tone:
    """How strongly one layer of a section is stained, in data values."""

    background: Floats  # (channels,)
    quantiles: Floats  # (channels, TONE_QUANTILES), over the tissue


@dataclass(frozen=True, eq=False, slots=True)
class Sketch:
    """The few numbers of a portrait that the whole series is planned with."""

    size_nm: Floats  # of the scan
    outline_nm: Floats  # (corners, xy): the convex hull of the tissue
    centre_nm: Floats
    extent_nm: float  # the tissue's longest diameter
    area_nm2: float
    contrast: float  # of the tissue against the slide, in data values
    grain: float  # the share of that contrast that is pixel noise
    fills_scan: bool  # no empty slide is to be seen
    brightfield: bool
    tones: tuple[Tone | None, ...]  # for each image layer


@dataclass(frozen=True, eq=False)
class Portrait:
    """A section cropped to its tissue, as stain: 0 on the empty slide, about 1 where strongest."""

    sketch: Sketch
    channels: Picture  # of every image layer
    tissue: Picture  # 0 or 1, coarse
    guide: Picture | None  # the share of each pixel that the guiding structures cover

    def stain(self, pixel_nm: float) -> Picture:
        """The mean of the channels, on pixels of any size."""
        pixels = self.channels.pixels
        mean = np.einsum("yxc->yx", pixels, dtype=np.float32) / pixels.shape[2]
        return self.channels.showing(mean).resampled(pixel_nm)


def take_portrait(
    images: Sequence[Series], guides: Sequence[Series], counts: Sequence[int], number: int
) -> tuple[Portrait, Picture | None]:
    """The portrait of a section, and, if its scan is larger, one uint8 plane of finer detail.

    `counts` holds the channels of each image layer, since a layer may lack this section.
    """
    present = [layer for layer in images if number in layer.sections]
    size_nm = np.max([_size_nm(layer, number) for layer in present], axis=0)
    finest_nm = min(min(layer.pixel_size_nm) for layer in present)
    pixel_nm = finest_nm * math.ceil(size_nm.max() / finest_nm / _OVERVIEW_SIDE)
    columns, rows = np.maximum(np.ceil(size_nm / pixel_nm - 1e-6), 8).astype(int)
    frame = Picture(np.zeros((rows, columns), np.float32), np.zeros(2), pixel_nm)
    readings = [read_stain(s, number, frame) if number in s.sections else None for s in images]
    read = [reading for reading in readings if reading]
    stain = np.dstack(
        [
            reading.stain if reading else np.zeros((rows, columns, count), np.float32)
            for count, reading in zip(counts, readings, strict=True)
        ]
    )
    mean = frame.showing(np.einsum("yxc->yx", stain) / stain.shape[2])
    tissue, fills_scan = _find_tissue(mean)
    sketch = _sketch(size_nm, mean, tissue, fills_scan, readings)
    covers = [read_cover(layer, number, frame) for layer in guides if number in layer.sections]
    guide = _cropped(frame.showing(np.max(covers, axis=0)), sketch) if covers else None
    channels = _cropped(frame.showing(stain), sketch)
    portrait = Portrait(sketch, channels, _cropped(tissue, sketch), guide)
    details = [reading.detail for reading in read if reading.detail]
    return portrait, _cropped(_merged(details), sketch) if details else None


def working_bytes(images: Sequence[Series]) -> int:
    """About the most that portraying a section of these layers, or matching two, holds at once."""
    pixels = max(math.prod(layer.shape) for layer in images)
    overview = min(pixels, _OVERVIEW_SIDE**2) * (80 + 30 * sum(layer.channels for layer in images))
    scanned = max(pixels * layer.channels * layer.dtype.itemsize for layer in images)
    return overview + min(scanned, DETAIL_BYTES)


def _size_nm(layer: Series, number: int) -> Floats:
    return np.multiply(layer.sections[number].shape[1::-1], layer.pixel_size_nm, dtype=float)


def _merged(details: Sequence[Picture]) -> Picture:
    """The mean of those layers' detail that is the finest."""
    finest = min(details, key=lambda detail: detail.pixel_nm)
    alike = [d for d in details if (d.pixel_nm, d.size) == (finest.pixel_nm, finest.size)]
    total = sum(detail.pixels.astype(np.uint16) for detail in alike) // len(alike)
    return finest.showing(np.asarray(total, np.uint8))


def _find_tissue(stain: Picture) -> tuple[Picture, bool]:
    """A coarse mask of the tissue without dust, and whether it fills the scan."""
    small = stain.resampled(stain.pixel_nm * math.ceil(max(stain.size) / OUTLINE_SIDE))
    smooth = blurred(small.pixels, 1.0)
    rim = rim_of(smooth)
    unrest = float(np.median(np.abs(rim - np.median(rim))))
    strongest = max(float(np.quantile(smooth, 0.998)), 0.3 * float(smooth.max()))
    mask = (smooth > max(_FAINTEST * strongest, 5 * unrest)).astype(np.uint8)
    if unrest > 0.05 * strongest or not mask.any():
        return small.showing(np.ones_like(smooth)), True
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[:, cv2.CC_STAT_AREA]
    kept = areas >= 0.01 * areas[1:].max()
    kept[0] = False
    return small.showing(kept[pieces].astype(np.float32)), False


def _sketch(
    size_nm: Floats,
    stain: Picture,
    tissue: Picture,
    fills_scan: bool,
    readings: Sequence[Reading | None],
) -> Sketch:
    points = np.argwhere(tissue.pixels)[:, ::-1].astype(np.int32)
    hull = cv2.convexHull(points)[:, 0]
    on_tissue = cv2.resize(tissue.pixels, stain.size, interpolation=cv2.INTER_NEAREST) > 0
    step = math.ceil(math.sqrt(on_tissue.sum() / 20_000))
    sampled = on_tissue[::step, ::step]
    tones = [
        _tone(reading.values[::step, ::step][sampled], reading.background) if reading else None
        for reading in readings
    ]
    strongest = max(filter(None, readings), key=lambda reading: reading.contrast)
    return Sketch(
        size_nm=size_nm,
        outline_nm=index_to_nm(hull, tissue.pixel_nm),
        centre_nm=index_to_nm(points.mean(axis=0), tissue.pixel_nm),
        extent_nm=float(np.linalg.norm(hull[:, None] - hull, axis=2).max()) * tissue.pixel_nm,
        area_nm2=len(points) * tissue.pixel_nm**2,
        contrast=strongest.contrast,
        grain=1 - float(blurred(stain.pixels, 1.5).var() / (stain.pixels.var() + 1e-20)),
        fills_scan=fills_scan,
        brightfield=strongest.brightfield,
        tones=tuple(tones),
    )


def _tone(values: Array, background: Floats) -> Tone:
    values = values if len(values) else background[None]
    return Tone(background, np.quantile(values, TONE_QUANTILES, axis=0).T.astype(float))


def _cropped(picture: Picture, sketch: Sketch) -> Picture:
    low, high = sketch.outline_nm.min(axis=0), sketch.outline_nm.max(axis=0)
    margin = max(_MARGIN * (high - low).max(), 6 * picture.pixel_nm)
    left, top = np.maximum((low - margin) / picture.pixel_nm, 0).astype(int)
    right, bottom = np.ceil((high + margin) / picture.pixel_nm).astype(int)
    pixels = picture.pixels[top:bottom, left:right].copy()
    return Picture(pixels, np.array([left, top]) * picture.pixel_nm, picture.pixel_nm)


@dataclass(frozen=True, kw_only=True)
class _Pixels(Section):
    pixels: Array

    def read_inside(self, box: Box) -> Array:
        return self.pixels[box.slices]


def portrait_of_pixels(pixels: Array, pixel_nm: float = 1.0) -> tuple[Portrait, Picture | None]:
    """As `take_portrait`, for a `(rows, columns[, channels])` picture in memory."""
    pixels = np.atleast_3d(pixels)
    rows, columns, channels = pixels.shape
    section = _Pixels(
        pixels=pixels, shape=(rows, columns, channels), dtype=pixels.dtype, stamp="", origin=""
    )
    layer = Series(
        name="",
        sections={0: section},
        pixel_size_nm=(pixel_nm, pixel_nm),
        spacing_nm=1.0,
        rgb=channels == 3,
    )
    return take_portrait([layer], [], [channels], 0)
