"""Aligns one picture to another with the matcher of a series, whatever their stains."""

from dataclasses import replace

import numpy as np

from atlaspress.atlas.geometry import Array, index_to_nm, nm_to_index
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.grids import unfolded
from atlaspress.conversion.registration.matches import link_pair
from atlaspress.conversion.registration.pictures import lattice
from atlaspress.conversion.registration.portraits import portrait_of_pixels
from atlaspress.conversion.registration.refinement import refine


def match_pair(fixed: Array, moving: Array, *, elastic: bool = True) -> Transform:
    """The way from `fixed` to `moving`, at any rotation but with no mirroring.

    Both are `(rows, columns[, channels])` with one pixel size, which is the transform's unit.
    """
    (first, first_detail), (second, second_detail) = map(portrait_of_pixels, (fixed, moving))
    details = (first_detail, second_detail) if first_detail and second_detail else None
    match = refine(first, second, link_pair(first, second).same, details)
    if not elastic:
        return Transform(match.affine)
    return replace(match.transform, grid_nm=unfolded(match.field_nm, match.cell_nm))


def align_pair(fixed: Array, moving: Array, *, elastic: bool = True) -> Array:
    """For each pixel of `fixed`, its float32 x, y index in `moving`, as `cv2.remap` takes it."""
    centres = index_to_nm(lattice(*fixed.shape[:2]), 1.0)
    reached = match_pair(fixed, moving, elastic=elastic).to_section(centres)
    return nm_to_index(reached, 1.0).astype(np.float32)
