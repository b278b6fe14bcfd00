"""Preparing a label-free map for a stain's network: the same code in training and in use."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, JsonValue, ValidationError

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.models.card import Entry
from atlaspress.conversion.sections import Box, Section
from atlaspress.conversion.staining.levels import (
    EMPTY,
    equalising_table,
    histogram,
    overview_shrink,
    smoothed,
    tightened,
    tissue_outline,
    triangle_threshold,
)

_BAND_PIXELS = 2_000_000
_REPAIR_HALO = 16
_MOST_SATURATED = 0.2
_FAINTEST = 0.1


class Preparation(Entry):
    """How a map becomes a network's input. Every stain's card holds one."""

    bright_tissue: bool = True  # as in a scattering map; otherwise it is dark on a light ground
    # The lowest and highest data values, and their type. With None, each section's own.
    limits: tuple[float, float] | None = None
    dtype: str | None = None
    # The input for each level. With None, each section is equalised on its own, as published.
    table: Annotated[tuple[float, ...], Field(min_length=256, max_length=256)] | None = None
    # Smoothed levels above this are background. With None, each section's triangle threshold.
    background: Annotated[int, Field(ge=0, le=255)] | None = None
    repair_vessels: bool = False


@dataclass(frozen=True, kw_only=True)
class PreparedMap(Section):
    """A map as the network takes it: one channel in 0–1, dense tissue dark, background 1."""

    source: Section
    preparation: Preparation  # with nothing left to decide
    # Masks that are `shrink` times smaller, 255 inside and fading to 0:
    outline: Array  # of the tissue with a margin, so that the network sees its whole edge
    tight_outline: Array
    shrink: int

    def tissue(self, box: Box, *, tight: bool = False) -> Array:
        """Which pixels of a box within the section are tissue."""
        n, outline = self.shrink, self.tight_outline if tight else self.outline
        coarse = Box(box.top // n, box.left // n, -(-box.bottom // n), -(-box.right // n))
        coarse = coarse.grown(1).clipped(Box(0, 0, *outline.shape))
        fine = cv2.resize(outline[coarse.slices], None, fx=n, fy=n)
        return fine[box.within(Box(*(n * side for side in coarse))).slices] >= 128

    def levels(self, box: Box) -> Array:
        """The repaired levels of a box within the section, with the background removed."""
        halo = _REPAIR_HALO if self.preparation.repair_vessels else 1
        around = box.grown(halo).clipped(self.box)
        levels = repair_zeros(to_levels(self.source.read(around), self.preparation))
        if self.preparation.repair_vessels:
            levels = repair_vessel_edges(levels)
        background = ~self.tissue(box)
        return np.maximum(levels[box.within(around).slices], background.view(np.uint8) * EMPTY)

    @cached_property
    def table(self) -> Array:
        return np.asarray(self.preparation.table, np.float32)

    def read_inside(self, box: Box) -> Array:
        return cv2.LUT(self.levels(box), self.table)[..., None]


@dataclass(frozen=True, kw_only=True)
class _Tissue(Section):
    prepared: PreparedMap

    def read_inside(self, box: Box) -> Array:
        return self.prepared.tissue(box, tight=True).view(np.uint8)[..., None]


def prepare(section: Section, options: Mapping[str, JsonValue]) -> tuple[Section, Section]:
    """What the network sees of a section, and where its tissue is, by the options in a card."""
    try:
        preparation = Preparation.model_validate(options)
    except ValidationError as error:
        raise InputError(
            f"The model asks for a preparation ({error.errors()[0]['loc'][0]}) that this "
            "Atlaspress does not know. Upgrade, or train the stain again."
        ) from None
    prepared = prepare_map(section, preparation)
    stamp, dtype = fingerprint(prepared.stamp, "tissue"), np.dtype(np.uint8)
    return prepared, _Tissue.like(prepared, prepared=prepared, dtype=dtype, stamp=stamp)


def prepare_map(section: Section, preparation: Preparation) -> PreparedMap:
    """Measure what `preparation` leaves to each section, and give the section prepared."""
    stamp = fingerprint(section.stamp, preparation)
    shrink = overview_shrink(section.shape)
    overview = section.overview(shrink)
    if preparation.limits is None:
        preparation = preparation.model_copy(update={"limits": _own_limits(section)})
    else:
        _check_units(section, overview, preparation)
    levels = to_levels(overview, preparation)
    threshold = preparation.background
    if threshold is None:
        threshold = triangle_threshold(histogram(smoothed(levels)))
    outline = tissue_outline(levels, threshold)
    prepared = PreparedMap(
        shape=(*section.shape[:2], 1),
        dtype=np.dtype(np.float32),
        stamp=stamp,
        origin=section.origin,
        source=section,
        preparation=preparation,
        outline=smoothed(outline * np.uint8(255)),
        tight_outline=smoothed(tightened(outline, levels, threshold) * np.uint8(255)),
        shrink=shrink,
    )
    if preparation.table is not None:
        return prepared
    counts: Floats = np.sum([histogram(prepared.levels(band)) for band in _bands(section)], axis=0)
    table = tuple(equalising_table(counts).tolist())
    return replace(prepared, preparation=preparation.model_copy(update={"table": table}))


def to_grey(pixels: Array) -> Array:
    """`(rows, columns, channels)` pixels as float32 grey."""
    if pixels.shape[2] < 3:
        return pixels[..., 0].astype(np.float32, copy=False)
    return np.asarray(pixels[..., :3].mean(axis=2, dtype=np.float32))


def to_levels(pixels: Array, preparation: Preparation) -> Array:
    """Data values as levels. What is not a number is empty."""
    low, high = preparation.limits or (0.0, 1.0)
    empty, dense = (low, high) if preparation.bright_tissue else (high, low)
    scaled = to_grey(pixels) - np.float32(dense)
    scaled *= np.float32(EMPTY / (empty - dense))
    cv2.patchNaNs(scaled, EMPTY)
    return np.asarray(np.clip(scaled, 0, EMPTY, out=scaled), np.uint8)


def repair_zeros(levels: Array) -> Array:
    """Give each pixel where the fit failed the median of its neighbours."""
    return cv2.copyTo(cv2.medianBlur(levels, 3), (levels == EMPTY).view(np.uint8), levels.copy())


def repair_vessel_edges(levels: Array) -> Array:
    """Raise the dim rim that a fit leaves around each vessel to the local maximum."""
    signal = (EMPTY - levels).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(signal, (0, 0), sigma) for sigma in (0.7, 2.0))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    highest = cv2.dilate(fine, disc)
    lumen = (fine < 0.35 * highest) & (coarse - fine > 0.08 * highest)
    near = cv2.dilate(lumen.view(np.uint8), disc).view(bool)
    rim = near & (signal > 0.4 * highest) & (fine < 0.85 * highest)
    return np.where(rim, EMPTY - np.rint(highest).astype(np.uint8), levels)


def _bands(section: Section) -> list[Box]:
    return section.box.tiles(max(1, _BAND_PIXELS // section.shape[1]), section.shape[1])


def _own_limits(section: Section) -> tuple[float, float]:
    """The section's range, short of a few wild pixels that would squeeze all the others."""
    step = overview_shrink(section.shape)
    greys = (to_grey(section.read(band)[::step, ::step]) for band in _bands(section))
    sample = np.concatenate([grey[np.isfinite(grey)] for grey in greys])
    if not sample.size or sample.min() == sample.max():
        flat = float(sample[0]) if sample.size else 0.0
        return flat, flat + max(1.0, abs(flat))
    low, high = np.percentile(sample, (0.1, 99.9))
    span = high - low or np.inf
    return float(max(sample.min(), low - span)), float(min(sample.max(), high + span))


def _check_units(section: Section, overview: Array, preparation: Preparation) -> None:
    """Refuse values so unlike those of training that they must be on another scale."""
    grey = to_grey(overview)[::2, ::2]
    grey = grey[np.isfinite(grey)]
    if preparation.limits is None or not grey.size or grey.min() == grey.max():
        return
    low, high = preparation.limits
    rescaled = section.dtype.name != preparation.dtype or grey.max() <= 1
    faint = grey.max() < low + rescaled * _FAINTEST * (high - low)
    if faint or np.mean(grey > high + _FAINTEST * (high - low)) > _MOST_SATURATED:
        raise InputError(
            f"{section.origin} holds values from {grey.min():.3g} to {grey.max():.3g}, but the "
            f"stain was trained on {preparation.dtype} values from {low:.3g} to {high:.3g}. "
            "Give it images on that scale, or train it with --equalise each."
        )
