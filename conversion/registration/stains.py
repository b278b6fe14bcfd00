"""Reads one layer of a section as stain: its distance from the colour of the empty slide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.registration.pictures import Picture, padded
from atlaspress.conversion.sections import Box, Section, Series, measured, shrunk

DETAIL_BYTES = 64_000_000
OUTLINE_SIDE = 256
_DETAIL_PIXELS = 16_000_000


@dataclass(frozen=True, eq=False)
class Reading:
    """One layer of a section on the overview's pixels, and finer if the scan is."""

    values: Array
    stain: Array
    background: Floats
    contrast: float
    brightfield: bool
    detail: Picture | None


def read_stain(layer: Series, number: int, frame: Picture) -> Reading:
    """One layer of a section on the pixels of `frame`."""
    section = layer.sections[number]
    shrink = _detail_shrink(section)
    fine = section.overview(shrink, labels=layer.labels)
    fine_nm = np.multiply(layer.pixel_size_nm, shrink)
    if layer.labels:
        # Neighbouring ids may be any distance apart, so each gets an unrelated shade.
        fine = np.where(fine, 96 + fine % 251 * np.uint16(97) % 160, 0).astype(np.uint8)
    else:
        fine = measured(fine, 0)
    values = _onto(fine, fine_nm, frame.pixel_nm)
    background = _slide(rim_of(values))
    light = layer.rgb and fine.dtype == np.uint8 and background.min() > 190
    low, high = _extremes(values, background)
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
    return Reading(values, stain, background, float(contrasts.max()), brightfield, detail)


def _extremes(values: Array, background: Floats) -> tuple[Floats, Floats]:
    """How far each channel reaches below and above the slide, dust apart."""
    step = math.ceil(max(values.shape[:2]) / OUTLINE_SIDE)
    away = values[::step, ::step].reshape(-1, values.shape[2]) - background
    low, high = np.quantile(away, [0.002, 0.998], axis=0)
    # The tip of a specimen may cover less of its slide than the quantiles reach.
    spots = shrunk(values, 2 * step).reshape(-1, values.shape[2]) - background
    if np.ptp(spots, axis=0).sum() > 4 * (high - low).sum():
        return spots.min(axis=0), spots.max(axis=0)
    return low, high


def _detail_shrink(section: Section) -> int:
    """A power of two: a file's own pyramid has those, and halving is by far the quickest mean."""
    pixels = section.shape[0] * section.shape[1]
    size = pixels * section.shape[2] * section.dtype.itemsize
    by_area = math.sqrt(max(pixels / _DETAIL_PIXELS, size / DETAIL_BYTES))
    return 1 << math.ceil(math.log2(max(1, by_area, max(section.shape[:2]) / 16_000)))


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


def rim_of(pixels: Array) -> Array:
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
    if not rim_of(black).any():
        return np.zeros_like(black)
    _, areas = cv2.connectedComponents(black.astype(np.uint8))
    outer = np.isin(areas, rim_of(areas)) & black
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


def read_cover(layer: Series, number: int, frame: Picture) -> Array:
    """The share of each pixel of `frame` that a label layer covers."""
    section = layer.sections[number]
    shrink = _detail_shrink(section)
    mask = (section.overview(shrink, labels=True) != 0).astype(np.uint8) * np.uint8(255)
    cover = _onto(mask, np.multiply(layer.pixel_size_nm, shrink), frame.pixel_nm)[..., 0] / 255
    rows, columns = frame.pixels.shape
    return padded(cover, rows, columns)[:rows, :columns]
