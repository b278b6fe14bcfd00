"""The simplified surface within one block of a plan's grid, in cell coordinates."""

from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array, Floats, IntXYZ, index_to_nm, nm_to_index
from atlaspress.atlas.meshes import Mesh
from atlaspress.conversion.meshes import fields
from atlaspress.conversion.meshes.crossings import find_crossings, margins, slide
from atlaspress.conversion.meshes.plans import Plan
from atlaspress.conversion.meshes.shaping import (
    confined,
    enclosed_volume,
    inflated,
    reaching,
    restricted,
)
from atlaspress.conversion.meshes.simplify import simplify

TOLERANCE_CELLS = 0.15
_SHORTFALL_VOXELS = 0.55
_SPECK_TRIANGLES = 64  # too few for a cut face with a rim
_OVERSHOOT_VOXELS = 0.45  # beyond its bounds; a single voxel needs it to keep its volume


class Anchor(NamedTuple):
    """The centre of a voxel of the structure, and about how many cells deep it lies."""

    depth: int
    position_nm: tuple[float, ...]


def block_walls(plan: Plan, block: IntXYZ, size: int = 1) -> Array:
    """Two corners of a block, or of a node that is `size` blocks wide."""
    walls: Array = (np.array([[0], [1]]) + block) * plan.block * size
    return walls


def block_window(plan: Plan, block: IntXYZ) -> tuple[Array, Array]:
    """The cells `[start, stop)` that decide a block's surface."""
    (low, high), margin = block_walls(plan, block), margins(plan.cell_nm) + 1
    return np.maximum(low - margin, -2), np.minimum(high + margin, plan.extent + 2) + 1


def mesh_block(plan: Plan, block: IntXYZ) -> tuple[Mesh, Anchor] | None:
    """The block's surface, if it has any, and a point within the structure."""
    start, stop = block_window(plan, block)
    coverage = fields.sample_coverage(plan, start, stop)
    inside = fields.inside_cells(coverage, coarse=max(plan.cell) > 1)
    walls = block_walls(plan, block)
    # Closing the surface just beyond the walls gives it a volume to compare with the labels'.
    first, last = walls[0] - start, np.minimum(walls[1], plan.extent) - start
    own = tuple(map(slice, first[::-1], last[::-1] + 1))
    if not inside[own].any():
        return None
    faces, cells, steps = find_crossings(np.pad(inside[own], 1))
    cells += first - 1
    field = _continued(coverage, plan, start) if len(faces) > _SPECK_TRIANGLES else coverage
    along = slide(field, inside, cells, steps, plan.cell_nm)
    beyond = (cells + steps + start + plan.origin) * plan.cell
    cut = (cells + steps < first) | (cells + steps > last)
    along[(cut | (beyond < 0) | (beyond == plan.level.size_xyz)).any(axis=1)] = 0.5
    closed = Mesh((cells + start + steps * along[:, None]).astype(np.float32), faces)
    mesh = restricted(closed, ~cut.any(axis=1)[faces].any(axis=1))
    if not len(mesh.faces):
        return None
    labelled = int(coverage[own].sum(dtype=np.int64)) / fields.FULL
    outside = enclosed_volume(closed, walls[0]) - enclosed_volume(mesh, walls[0])
    mesh = inflated(simplify(mesh, TOLERANCE_CELLS, walls), labelled - outside, walls)
    if max(plan.cell) > 1:
        mesh = _fitted_to_bounds(mesh, plan, walls)
    depth, deepest = fields.deepest_cell(inside[own])
    return mesh, Anchor(depth, tuple(_nearest_voxel(plan, plan.to_nm(deepest + walls[0])).tolist()))


def _fitted_to_bounds(mesh: Mesh, plan: Plan, walls: Array) -> Mesh:
    """Cells of several voxels round off the outermost tips, and may bulge beyond flat ends."""
    bounds, voxel = plan.to_cells(plan.bounds_nm), 1 / np.array(plan.cell)
    mesh = confined(mesh, bounds, _OVERSHOOT_VOXELS * voxel, walls)
    gaps = np.abs([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)] - bounds) / voxel
    for side, axis in np.argwhere(gaps > _SHORTFALL_VOXELS).tolist():
        limit = (plan.low, plan.high)[side][axis]
        for span in [s for s in plan.spans if (s.low, s.high)[side][axis] == limit][:1]:
            start, stop, y, z = span.read()
            voxels = np.stack([stop - 1 if side else start, y, z], axis=1)
            tips = voxels[voxels[:, axis] == limit - side]
            tip = plan.to_cells(index_to_nm(tips[len(tips) // 2], plan.level.voxel_size_nm))
            if ((tip > walls[0]) & (tip < walls[1])).all():
                mesh = reaching(mesh, tip, axis, walls)
    return mesh


def _continued(coverage: Array, plan: Plan, start: Array) -> Array:
    """The coverage carried on past the volume's border, so that a cut face keeps its sharp rim."""
    continued = coverage.copy()
    for axis, size in enumerate(plan.level.size_xyz):
        planes = np.moveaxis(continued, 2 - axis, 0)
        first = -(start[axis] + plan.origin[axis])
        cells, partly = divmod(size, plan.cell[axis])
        if 0 < first < len(planes):
            planes[:first] = planes[first]
        if not partly and 0 < first + cells < len(planes):
            planes[first + cells :] = planes[first + cells - 1]
    return continued


def _nearest_voxel(plan: Plan, position_nm: Floats) -> Floats:
    """The centre of the structure's voxel that is nearest to a point in one of its cells."""
    voxel_nm, cell = plan.level.voxel_size_nm, np.rint(plan.to_cells(position_nm)).astype(int)
    index = nm_to_index(position_nm, voxel_nm)
    start, stop, y, z = np.hstack([span.read() for span in plan.near(cell, cell + 1).spans])
    voxels = np.stack([np.clip(round(index[0]), start, stop - 1), y, z], axis=1)
    nearest = voxels[np.square((voxels - index) * voxel_nm).sum(axis=1).argmin()]
    return index_to_nm(nearest, voxel_nm)
