"""Which tiles of a section hold nothing but empty slide.

The outline errs towards tissue. It is filled, because unstained bone and lumens are as dark as the
slide, and a section with no even border, such as an electron micrograph, is tissue throughout.
"""

import math
from collections.abc import Sequence

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box, Section, measured

_LEAST_SHRINK = 8
_OVERVIEW_SIDE = 2048
_MARGIN = 64  # pixels of the section; it also closes gaps of twice this in a wall of tissue
_NOISE_SIGMAS = 6
_MOST_OF_RANGE = 0.02  # a border that varies by more than this is not noise


def tiles_outside_tissue(section: Section, tiles: Sequence[Box], whole: Box) -> set[Box]:
    """Those of `tiles` that do not touch the filled, dilated outline of the tissue.

    They are parts of `whole`, which covers the section with pixels of any size.
    """
    import cv2

    shrink = max(_LEAST_SHRINK, math.ceil(max(section.shape[:2]) / _OVERVIEW_SIDE))
    unlike = _unlike_slide(section.overview(shrink)).astype(np.uint8)
    side = 2 * math.ceil(_MARGIN / shrink) + 1
    framed = np.pad(cv2.dilate(unlike, np.ones((side, side), np.uint8)), 1)
    cv2.floodFill(framed, None, (0, 0), (2,))
    slide = framed[1:-1, 1:-1] == 2

    def covering(tile: Box) -> Box:
        corners = np.reshape(tile, (2, 2)) * section.shape[:2] / whole.shape / shrink
        return Box(*map(math.floor, corners[0]), *map(math.ceil, corners[1]))

    return {tile for tile in tiles if slide[covering(tile).slices].all()}


def _unlike_slide(overview: Array) -> Array:
    unlike = np.zeros(overview.shape[:2], bool)
    for channel in range(overview.shape[2]):
        plane = measured(overview[..., channel].astype(np.float32), 0)
        border = np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
        level = np.median(border)
        sigma = 1.4826 * np.median(np.abs(border - level))
        rounding = 0 if overview.dtype.kind == "f" else 1
        allowed = min(_NOISE_SIGMAS * sigma + rounding, _MOST_OF_RANGE * np.ptp(plane))
        unlike |= np.abs(plane - level) > allowed
    return unlike
