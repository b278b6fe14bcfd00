"""Preparing stained slides: background removal, white balance and Reinhard's colour transfer.

A slide is `(rows, columns, 3)` uint8 RGB.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.sections import shrunk
from atlaspress.conversion.staining.levels import (
    EMPTY,
    histogram,
    overview_shrink,
    smoothed,
    tissue_outline,
    triangle_threshold,
)

_DENSITY = -np.log10(np.maximum(np.arange(256), 1) / 255).astype(np.float32)
_SQUARE = np.ones((5, 5), np.uint8)
_LEAST_GLASS = 0.02  # of a slide's area
_FLAT = 5  # the range of grey within a 5×5 square of glass
_BLACK = 12


@dataclass(frozen=True)
class Slide:
    """A white-balanced slide whose background is pure white."""

    pixels: Array
    tissue: Array
    glass: Floats | None  # the colour that was made white, if it shows any glass

    def sample(self) -> Array:
        """Some `(n, 1, 3)` pixels of its tissue, evenly spread."""
        step = overview_shrink(self.tissue.shape, 512)
        return np.asarray(self.pixels[::step, ::step][self.tissue[::step, ::step]][:, None])


def prepare_slide(pixels: Array) -> Slide:
    """Balance a slide on its glass, and remove all that is not tissue."""
    overview = shrunk(pixels, overview_shrink(pixels.shape))
    glass = glass_colour(overview)
    if glass is None:
        return Slide(pixels, np.full(pixels.shape[:2], overview.max() >= _BLACK), None)
    # The channel that is absorbed most shows pale tissue best.
    darkest = _balanced(overview, glass).min(axis=2)
    darkest[_padding(overview)] = EMPTY
    outline = tissue_outline(darkest, triangle_threshold(histogram(smoothed(darkest))))
    tissue = cv2.resize(outline.view(np.uint8) * np.uint8(255), pixels.shape[1::-1]) >= 128
    return Slide(np.where(tissue[..., None], _balanced(pixels, glass), 255), tissue, glass)


def density_levels(pixels: Array) -> Array:
    """The levels of 1 − optical density, the mean of −log₁₀ over the three colours."""
    density = cv2.transform(cv2.LUT(pixels, _DENSITY), np.full((1, 3), 1 / 3))
    return np.asarray(np.rint(EMPTY * (1 - np.clip(density, 0, 1))), np.uint8)


def to_lab(pixels: Array) -> Array:
    """sRGB bytes as CIELAB."""
    return cv2.cvtColor(pixels.astype(np.float32) / np.float32(255), cv2.COLOR_RGB2Lab)


def colour_statistics(pixels: Array) -> Floats:
    """The `(2, 3)` mean and standard deviation of L, a and b."""
    lab = to_lab(pixels).reshape(-1, 3)
    return np.stack([lab.mean(axis=0, dtype=float), lab.std(axis=0, dtype=float) + 0.1])


def transfer_colour(slide: Slide, wanted: Floats) -> Slide:
    """Give the tissue the `wanted` colour statistics, after Reinhard et al. (2001).

    The change fades out towards white, so that holes in the tissue stay unstained.
    """
    sample = slide.sample()
    mean, deviation = colour_statistics(sample)
    gain = wanted[1] / deviation
    lab = to_lab(slide.pixels)
    change = cv2.transform(lab, np.column_stack([np.diag(gain - 1), wanted[0] - gain * mean]))
    pale = max(1.0, 0.5 * (EMPTY - float(np.median(density_levels(sample)))))
    weight = np.minimum((EMPTY - density_levels(slide.pixels)) / np.float32(pale), 1)
    rgb = cv2.cvtColor(lab + weight[..., None] * change, cv2.COLOR_Lab2RGB)
    return replace(slide, pixels=np.rint(255 * np.clip(rgb, 0, 1)).astype(np.uint8))


def _balanced(pixels: Array, glass: Floats) -> Array:
    return cv2.transform(pixels, np.diag(255 / glass))


def glass_colour(pixels: Array) -> Floats | None:
    """The commonest colour that is both bright and flat, or None where tissue fills the slide.

    The paper takes the brightest pixel, but that is often a glint or a scanner's white padding.
    """
    overview = shrunk(pixels, overview_shrink(pixels.shape))
    grey = smoothed(cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY))
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARE) <= _FLAT
    candidates = flat & (grey >= np.percentile(grey, 75) - 2 * _FLAT) & (grey > 4 * _BLACK)
    counts = np.convolve(histogram(grey[candidates]), np.ones(_FLAT), "same")
    if counts.max() < _LEAST_GLASS * grey.size:
        return None
    glass = candidates & (np.abs(grey.astype(np.int16) - counts.argmax()) <= _FLAT // 2)
    return np.asarray(np.maximum(np.median(overview[glass], axis=0), 1.0))


def best_glass(colours: Sequence[Floats | None]) -> Floats:
    """The glass of the better-lit half of some slides; white if none shows any."""
    by_light = sorted((colour for colour in colours if colour is not None), key=np.sum)
    return np.asarray(np.median(by_light[len(by_light) // 2 :] or [np.full(3, 255.0)], axis=0))


def _padding(overview: Array) -> Array:
    """The black that reaches a slide's edge, which scanners and rotations leave."""
    black = np.pad((overview.max(axis=2) < _BLACK).view(np.uint8), 1, constant_values=1)
    cv2.floodFill(black, np.zeros(np.add(black.shape, 2), np.uint8), (0, 0), (2,))
    return cv2.dilate((black[1:-1, 1:-1] == 2).view(np.uint8), _SQUARE).view(bool)
