"""Levels: bytes in which 255 is empty and 0 is densest. Maps and slides meet in this form."""

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats

EMPTY = 255
_OVERVIEW_SIDE = 1024
_DIMMEST_BACKGROUND = 200
_LEAST_CONTRAST = 6  # between the background's peak and tissue
_SMALLEST_PIECE = 24  # overview pixels
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def overview_shrink(shape: tuple[int, ...], side: int = _OVERVIEW_SIDE) -> int:
    """The power of two that brings a picture down to at most `side` pixels a side."""
    return 1 << ((max(shape[:2]) - 1) // side).bit_length()


def histogram(levels: Array) -> Floats:
    """How often each of the 256 levels occurs."""
    return np.bincount(levels.ravel(), minlength=256).astype(float)


def smoothed(levels: Array) -> Array:
    """Levels with the speckle taken out, as thresholds need them."""
    return cv2.GaussianBlur(levels, (0, 0), 1.0)


def triangle_threshold(counts: Floats) -> int:
    """The lightest level of tissue by Zack's triangle method; `EMPTY` if there is no background.

    The triangle starts at the background's peak, even where tissue has a higher one.
    """
    peak = _DIMMEST_BACKGROUND + int(counts[_DIMMEST_BACKGROUND:].argmax())
    far = int(np.flatnonzero(counts)[0])
    if peak - far <= _LEAST_CONTRAST:
        return peak - _LEAST_CONTRAST
    line = np.linspace(0, counts[peak], peak - far + 1)
    threshold = far + int((line - counts[far : peak + 1]).argmax())
    if counts[threshold] > 0.3 * counts[peak] or counts[peak - 24 : peak].max() > counts[peak]:
        return EMPTY
    return min(threshold, peak - _LEAST_CONTRAST)


def tissue_outline(overview: Array, threshold: int) -> Array:
    """The mask of the tissue in an overview of levels, without dust and with its holes filled."""
    mask = (smoothed(overview) <= threshold).astype(np.uint8)
    return _solid(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _DISC))


def tightened(outline: Array, overview: Array, threshold: int) -> Array:
    """An outline without the clearly empty rim and clefts that smoothing has added to it."""
    return _solid((outline & (cv2.medianBlur(overview, 3) < (threshold + 256) / 2)).view(np.uint8))


def _solid(mask: Array) -> Array:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    pieces = [outline for outline in outlines if cv2.contourArea(outline) >= _SMALLEST_PIECE]
    filled: Array = cv2.drawContours(np.zeros_like(mask), pieces, -1, (1,), cv2.FILLED)
    return filled.view(bool)


def equalising_table(counts: Floats) -> Array:
    """The value in 0–1 for each level, with the whole-number steps of torchvision and Pillow."""
    whole = counts.astype(np.int64)
    step = whole[whole > 0][:-1].sum() // 255
    table = (np.cumsum(whole) - whole + step // 2) // step if step else np.arange(256)
    return np.asarray(np.minimum(table, 255) / 255, np.float32)


def ranks(counts: Floats) -> Floats:
    """For each level, the share of pixels that are denser, counting half of its own."""
    return np.asarray((np.cumsum(counts) - counts / 2) / max(counts.sum(), 1.0))


def matching_levels(counts: Floats, wanted: Floats) -> Floats:
    """For each level of one histogram, the fractional level of the same rank in another."""
    present = np.flatnonzero(wanted)
    return np.interp(ranks(counts), ranks(wanted)[present], present)
