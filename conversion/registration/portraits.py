"""Portraits: all that registration needs of a section, from one reading of its pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats, index_to_nm
from atlaspress.conversion.registration.pictures import Picture, blurred, padded
from atlaspress.conversion.sections import Box, Section, Series, shrunk

TONE_QUANTILES = (0.03, 0.15, 0.35, 0.6, 0.8, 0.93, 0.99)
_OVERVIEW_SIDE = 1100
_DETAIL_PIXELS = 16_000_000
_DETAIL_BYTES = 128_000_000
_OUTLINE_SIDE = 256
_MARGIN = 0.07  # of the tissue's longer side, kept around it
_FAINTEST = 0.07  # of the strongest stain: what still counts as tissue


@dataclass(frozen=True, eq=False)
class Tone:
    """How strongly one layer of a section is stained, in data values."""

    background: Floats  # (channels,)
    quantiles: Floats  # (channels, TONE_QUANTILES), over the tissue


@dataclass(frozen=True, eq=False)
class Sketch:
    """The few numbers of a portrait that the whole series is planned with."""

    size_nm: Floats  # of the scan
    outline_nm: Floats  # (corners, xy): the convex hull of the tissue
    centre_nm: Floats
    area_nm2: float
    contrast: float  # of the tissue against the slide, in data values
    grain: float  # the share of that contrast that is pixel noise
    fills_scan: bool  # no empty slide is to be seen
    brightfield: bool
    tones: tuple[Tone | None, ...]  # for each image layer

    @property
    def extent_nm(self) -> float:
        """The tissue's longest diameter."""
        spans = self.outline_nm[:, None] - self.outline_nm
        return float(np.hypot(spans[..., 0], spans[..., 1]).max())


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


@dataclass(frozen=True, eq=False)
class _Reading:
    """One layer of a section on the overview's pixels, and finer if the scan is."""

    values: Array
    stain: Array
    background: Floats
    contrast: float
    brightfield: bool
    detail: Picture | None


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
    readings = [_read(s, number, frame) if number in s.sections else None for s in images]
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
    covers = [_cover(layer, number, frame) for layer in guides if number in layer.sections]
    guide = _cropped(frame.showing(np.max(covers, axis=0)), sketch) if covers else None
    channels = _cropped(frame.showing(stain), sketch)
    portrait = Portrait(sketch, channels, _cropped(tissue, sketch), guide)
    details = [reading.detail for reading in read if reading.detail]
    return portrait, _cropped(_merged(details), sketch) if details else None


def _size_nm(layer: Series, number: int) -> Floats:
    return np.multiply(layer.sections[number].shape[1::-1], layer.pixel_size_nm, dtype=float)


def _read(layer: Series, number: int, frame: Picture) -> _Reading:
    section = layer.sections[number]
    shrink = _detail_shrink(section)
    fine = section.overview(shrink, labels=layer.labels)
    fine_nm = np.multiply(layer.pixel_size_nm, shrink)
    if layer.labels:
        # Neighbouring ids may be any distance apart, so each gets an unrelated shade.
        fine = np.where(fine, 96 + fine % 251 * np.uint16(97) % 160, 0).astype(np.uint8)
    elif fine.dtype.kind == "f":
        fine = np.nan_to_num(fine, posinf=0, neginf=0)
    values = _onto(fine, fine_nm, frame.pixel_nm)
    background = _slide(_rim(values))
    light = layer.rgb and fine.dtype == np.uint8 and background.min() > 190
    step = math.ceil(max(values.shape[:2]) / _OUTLINE_SIDE)
    away = values[::step, ::step].reshape(-1, values.shape[2]) - background
    low, high = np.quantile(away, [0.002, 0.998], axis=0)
    # The tip of a specimen may cover less of its slide than the quantiles reach.
    spots = shrunk(values, 2 * step).reshape(-1, values.shape[2]) - background
    if np.ptp(spots, axis=0).sum() > 4 * (high - low).sum():
        low, high = spots.min(axis=0), spots.max(axis=0)
    brightfield = bool(light or -low.sum() > high.sum())
    contrasts = np.maximum(-low if brightfield else high, 0)
    # Colours share one scale; fluorescence channels each have their own exposure.
    scales = np.maximum(contrasts, contrasts.max() * (1 if layer.rgb else 0.01)) + 1e-30
    gains = (-1 if brightfield else 1) / scales
    stain = np.clip((values - background.astype(np.float32)) * gains.astype(np.float32), -1, 1.5)
    if brightfield and not layer.labels:
        stain[_unscanned(values)] = 0
    if light:  # whatever is brighter than the slide is the scanner's own white
        stain = np.maximum(stain, -0.03)
    detail = None
    if fine_nm.max() < 0.7 * frame.pixel_nm:
        detail = _detail(fine, fine_nm, background, gains)
    rows, columns = frame.pixels.shape
    values, stain = (padded(a, rows, columns)[:rows, :columns] for a in (values, stain))
    return _Reading(values, stain, background, float(contrasts.max()), brightfield, detail)


def _detail_shrink(section: Section) -> int:
    pixels = section.shape[0] * section.shape[1]
    size = pixels * section.shape[2] * section.dtype.itemsize
    by_area = math.sqrt(max(pixels / _DETAIL_PIXELS, size / _DETAIL_BYTES))
    return math.ceil(max(by_area, max(section.shape[:2]) / 16_000))


def _onto(pixels: Array, pixel_size_nm: Floats, pixel_nm: float) -> Array:
    """`(rows, columns, channels)` pixels as float32 on square pixels of another size."""
    whole = int(pixel_nm / pixel_size_nm.max() + 1e-6)
    if whole > 1:
        pixels, pixel_size_nm = shrunk(pixels, whole), pixel_size_nm * whole
    pixels = pixels.astype(np.float32)
    if np.allclose(pixel_size_nm, pixel_nm, rtol=1e-6):
        return pixels
    return np.dstack([_squared(p, pixel_size_nm, pixel_nm) for p in np.moveaxis(pixels, 2, 0)])


def _squared(plane: Array, pixel_size_nm: Floats, pixel_nm: float) -> Array:
    fx, fy = pixel_size_nm / pixel_nm
    plane = padded(plane, math.ceil(1 / fy), math.ceil(1 / fx))
    order = cv2.INTER_AREA if max(fx, fy) <= 1 else cv2.INTER_LINEAR
    return cv2.resize(plane, None, fx=fx, fy=fy, interpolation=order)


def _rim(pixels: Array) -> Array:
    """A sample of the pixels along the edges, a little inside any strip that a scanner left."""
    depth = max(1, min(pixels.shape[:2]) // 30)
    step = max(1, depth // 3)
    sides = pixels[:depth], pixels[-depth:], pixels[:, :depth], pixels[:, -depth:]
    return np.concatenate([side[::step, ::step].reshape(-1, *pixels.shape[2:]) for side in sides])


def _slide(rim: Array) -> Floats:
    """The colour of the empty slide, rather than of the white that a scanner pads with."""
    scanned = rim[(rim < 253).any(axis=1)]
    if len(scanned) > len(rim) / 4 and np.quantile(scanned, 0.25) > 190 and rim.max() <= 255:
        rim = scanned
    return np.asarray(np.median(rim, axis=0), float)


def _unscanned(values: Array) -> Array:
    """The pure black areas, open to the edge, that a brightfield scanner leaves where it skips."""
    black = np.asarray(~values.any(axis=2))
    if not _rim(black).any():
        return np.zeros_like(black)
    _, areas = cv2.connectedComponents(black.astype(np.uint8))
    outer = np.isin(areas, _rim(areas)) & black
    return cv2.dilate(outer.astype(np.uint8), np.ones((5, 5), np.uint8)).astype(bool)


def _detail(fine: Array, fine_nm: Floats, background: Floats, gains: Floats) -> Picture:
    plane = np.empty(fine.shape[:2], np.uint8)
    weights = (160 * gains / len(gains)).astype(np.float32)
    offset = np.float32(32.5 - weights @ background)
    for band in Box(0, 0, len(fine), fine.shape[1]).tiles(64, fine.shape[1]):
        plane[band.slices] = np.clip(
            fine[band.slices].astype(np.float32) @ weights + offset, 0, 255
        )
    if fine_nm[0] != fine_nm[1]:
        plane = _squared(plane, fine_nm, fine_nm.max())
    return Picture(plane, np.zeros(2), float(fine_nm.max()))


def _merged(details: Sequence[Picture]) -> Picture:
    """The mean of those layers' detail that is the finest."""
    finest = min(details, key=lambda detail: detail.pixel_nm)
    alike = [d for d in details if (d.pixel_nm, d.size) == (finest.pixel_nm, finest.size)]
    total = sum(detail.pixels.astype(np.uint16) for detail in alike) // len(alike)
    return finest.showing(np.asarray(total, np.uint8))


def _cover(layer: Series, number: int, frame: Picture) -> Array:
    section = layer.sections[number]
    shrink = _detail_shrink(section)
    mask = (section.overview(shrink, labels=True) != 0).astype(np.uint8) * np.uint8(255)
    cover = _onto(mask, np.multiply(layer.pixel_size_nm, shrink), frame.pixel_nm)[..., 0] / 255
    rows, columns = frame.pixels.shape
    return padded(cover, rows, columns)[:rows, :columns]


def _find_tissue(stain: Picture) -> tuple[Picture, bool]:
    """A coarse mask of the tissue without dust, and whether it fills the scan."""
    small = stain.resampled(stain.pixel_nm * math.ceil(max(stain.size) / _OUTLINE_SIDE))
    smooth = blurred(small.pixels, 1.0)
    rim = _rim(smooth)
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
    readings: Sequence[_Reading | None],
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
