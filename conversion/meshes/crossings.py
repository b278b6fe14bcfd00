"""Marching cubes, with each vertex placed so that the surface is smooth.

A vertex lies on the line from the centre of an inside cell to that of an outside one, and smoothing
only slides it along that line. So no part vanishes or merges, every cell centre stays on its own
side, and no triangle crosses a plane of cell centres, where blocks are cut.
"""

import numpy as np
import zmesh

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.meshes.fields import BLURRED_FULL, FULL, blurred

_CLEARANCE = 0.08  # from cell centres; it keeps vertices apart after quantisation
_THICK = 1.6  # cells this much longer than wide are treated as sections
_RAMP_SPACINGS = 5  # outlines of neighbouring sections are joined by a slope up to this far apart
_LONGEST_RAMP_CELLS = 32
_BLUR_SLOPE = 0.375  # per cell, across a straight edge


def margins(cell_nm: Floats) -> Array:
    """How many cells around a vertex, in x, y and z, decide where it lies."""
    needed = np.full(3, 4)
    if (axis := _section_axis(cell_nm)) is not None:
        needed[np.arange(3) != axis] += _ramp_cells(cell_nm)
    return needed


def find_crossings(inside: Array) -> tuple[Array, Array, Array]:
    """The faces, and for each vertex its inside cell and the step to its outside one (x, y, z).

    The outermost cells must be outside.
    """
    mesher = zmesh.Mesher((1, 1, 1))
    mesher.mesh(inside.view(np.uint8).T)
    mesh = mesher.get(1)
    below = mesh.vertices.astype(np.intp)
    step = (mesh.vertices != below).astype(np.intp)
    downward = ~inside[below[:, 2], below[:, 1], below[:, 0], None]
    return mesh.faces.astype(np.intp), below + step * downward, np.where(downward, -step, step)


def slide(coverage: Array, inside: Array, cells: Array, steps: Array, cell_nm: Floats) -> Array:
    """How far each vertex lies along its step, between 0 and 1."""
    axis = _section_axis(cell_nm)
    field = blurred(coverage, [2 - other for other in range(3) if other != axis])
    strides = np.cumprod([1, *coverage.shape[:0:-1]])
    ends = np.stack([cells @ strides, (cells + steps) @ strides])
    smooth = field.take(ends) / BLURRED_FULL - 0.5
    along = _by_blur(smooth, coverage.take(ends) / FULL)
    if axis is not None:
        across = np.flatnonzero(steps[:, axis])
        found = _outline_distances(inside, 2 - axis).take(ends[:, across])
        # Rounding removes the last digits, which may depend on the block.
        distances = np.round(found.clip(max=2 * _LONGEST_RAMP_CELLS), 2) - 0.5
        along[across] = _by_outlines(distances, smooth[:, across], cell_nm)
    return along.clip(_CLEARANCE, 1 - _CLEARANCE)


def _by_blur(smooth: Array, shares: Array) -> Array:
    """Where the blurred coverage crosses one half, unless blurring has erased the part."""
    offset = smooth.sum(axis=0) / (2 * np.maximum(smooth[0] - smooth[1], 1e-3))
    erased = ((np.abs(offset) - 0.55) / 0.5).clip(0, 1)
    unblurred = np.where(shares[0] < 0.5, 0.7 * np.sqrt(shares[0]), shares.sum(axis=0) - 0.5)
    along: Array = (1 - erased) * (0.5 + offset).clip(0, 1) + erased * unblurred
    return along


def _by_outlines(distances: Array, smooth: Array, cell_nm: Floats) -> Array:
    """A straight slope from one section's outline to the next one's, or else a rounded cap."""
    reach = _ramp_cells(cell_nm)
    distances = distances.clip(max=reach)
    exact = (smooth * [[1], [-1]] / _BLUR_SLOPE).clip(0.05)
    near = np.where(distances < 1.2, exact, distances)
    rounding = np.sqrt((distances / min(reach, cell_nm.max() / cell_nm.min() / 2)).clip(max=1))
    apart = (2 * distances.sum(axis=0) / reach - 1).clip(0, 1)
    cap = (1 + rounding[0] - rounding[1]) / 2
    along: Array = (1 - apart) * near[0] / near.sum(axis=0) + apart * cap
    return along


def _outline_distances(inside: Array, array_axis: int) -> Array:
    """Within each section, the distance to the nearest cell on the other side of the outline."""
    import cv2

    distances = np.zeros(inside.shape, np.float32)
    planes = zip(*(np.moveaxis(a, array_axis, 0) for a in (inside, distances)), strict=True)
    for plane, result in planes:
        for side in (plane, ~plane):
            mask = np.ascontiguousarray(side).view(np.uint8)
            # This mask errs by 2%, and is several times faster than the precise one.
            result += cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5)
    return distances


def _section_axis(cell_nm: Floats) -> int | None:
    return int(cell_nm.argmax()) if cell_nm.max() >= _THICK * sorted(cell_nm)[1] else None


def _ramp_cells(cell_nm: Floats) -> int:
    return min(round(_RAMP_SPACINGS * cell_nm.max() / cell_nm.min()), _LONGEST_RAMP_CELLS)
