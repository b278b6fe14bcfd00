"""Measures tears and folds: places where a section differs from two neighbours that agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.registration.matches import Fit, match_near, pair_extent_nm
from atlaspress.conversion.registration.matching import Stored
from atlaspress.conversion.registration.pictures import TISSUE, blurred

_ACROSS_PX = 144
_AGREEING = 0.4  # the least score of the two neighbours


@dataclass(frozen=True)
class Damage:
    """The largest fault of each kind, as a share of the tissue."""

    gap: float
    fold: float
    doubt: float  # 1, or more where anatomy itself changes much between the other two


def measure_damage(
    first: Stored,
    own: Stored,
    second: Stored,
    to_own: Fit,
    to_second: Fit,
    between: bool,
    apart: float,
) -> Damage | None:
    """Compare a section with two others, in the frame of the first; None if they cannot tell.

    Unless it lies `between` them, its outline may shrink or grow with the anatomy, so only gaps
    within it count. The outer two of the three lie `apart` sections from each other.
    """
    portraits = [stored.load() for stored in (first, own, second)]
    if to_second.score < _AGREEING:
        return None
    if any(p.sketch.fills_scan for p in portraits) or {to_own.look, to_second.look} != {"stain"}:
        return None
    pixel_nm = max(pair_extent_nm(*portraits[:2]) / _ACROSS_PX, portraits[0].channels.pixel_nm)
    frame = portraits[0].stain(pixel_nm)
    centres = frame.centres()
    before = frame.pixels
    section, after = (
        other.stain(pixel_nm).at(match_near(portraits[0], other, fit).to_moving(centres))
        for other, fit in zip(portraits[1:], (to_own, to_second), strict=True)
    )
    least = np.minimum(before, after)
    area = int((least > TISSUE).sum())
    shared = (least > TISSUE) & (section > TISSUE / 3)
    if shared.sum() < 100:
        return None
    section, after = (_stained_like(plane, before, shared) for plane in (section, after))
    least, most = np.minimum(before, after), np.maximum(before, after)
    # Along the outline, a slight misfit or the anatomy's own change would pass for a gap.
    body = cv2.morphologyEx((least > TISSUE).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7)))
    inner = cv2.erode(body, np.ones((5, 5))) > 0
    gaps = inner & (least > TISSUE) & (section < 0.25 * least)
    if not between:
        gaps &= cv2.morphologyEx(section, cv2.MORPH_CLOSE, np.ones((13, 13), np.uint8)) > TISSUE
    nearby = cv2.dilate(most, np.ones((3, 3), np.uint8))
    folds = (least > TISSUE / 2) & (blurred(section, 0.7) > 1.25 * nearby + 0.08) & between
    return Damage(_largest(gaps) / area, _largest(folds) / area, max(1, apart / 3) ** 0.5)


def _stained_like(plane: Array, model: Array, where: Array) -> Array:
    """A plane with the same quartiles as another on their common tissue."""
    own, wanted = (np.quantile(p[where], (0.25, 0.5, 0.75)) for p in (plane, model))
    knots = [[0, *quartiles, 10 * quartiles[-1]] for quartiles in (own, wanted)]
    return np.asarray(np.interp(plane, knots[0], knots[1]), np.float32)


def _largest(mask: Array) -> int:
    """The pixels in the largest patch, with pieces joined across the specimen's own clefts."""
    solid = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    _, patches = cv2.connectedComponents(cv2.dilate(solid, np.ones((4, 4), np.uint8)))
    return int(np.bincount(patches[solid > 0], minlength=1).max())
