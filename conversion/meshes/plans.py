"""The grid that each structure is meshed on.

Simplifying costs far more than anything else, so triangles that it would remove are never made.
A *cell* is a box of voxels, as large as the structure's size and thickness allow. The share of it
that is filled places the surface to a small part of a cell. Meshes are built in cell coordinates:
x, y, z, with cell centres on whole numbers, counted from the plan's `origin`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from atlaspress.atlas.geometry import Array, Floats, IntXYZ, index_to_nm, nm_to_index
from atlaspress.atlas.precomputed import Level
from atlaspress.atlas.voxels import as_xyz
from atlaspress.conversion.meshes.census import Span

# All of these count triangles before simplification.
_PER_LAYER = 1_000_000
_LEAST_PER_MESH = 8_000
_ENOUGH_PER_MESH = 400_000
_KEEP_RESOLUTION = 100_000  # below this, cells are no larger than the longest side of a voxel
_PER_BLOCK = 200_000
_MOST_PER_MESH = 12_000_000  # above this, even a thin structure gets larger cells

_CELLS_PER_BLOCK = 4_000_000
_CELLS_ACROSS = 2  # the mean thickness of a structure spans at least this many

_BYTES_PER_CELL, _BYTES_PER_TRIANGLE = 12, 400  # measured


@dataclass(frozen=True)
class Plan:
    """How one union of ids is meshed."""

    spans: tuple[Span, ...]
    level: Level
    cell: IntXYZ  # in voxels
    low: IntXYZ  # the box around its voxels
    high: IntXYZ
    triangles: int  # expected, before simplification
    block: IntXYZ  # in cells

    @cached_property
    def origin(self) -> Array:
        """The first cell of the grid, which is empty."""
        first: Array = np.array(self.low) // self.cell - 1
        return first

    @cached_property
    def extent(self) -> Array:
        """The last cell of the grid, which is empty too, counted from the origin."""
        last: Array = (np.array(self.high) - 1) // self.cell + 1 - self.origin
        return last

    @cached_property
    def cell_nm(self) -> Floats:
        sides: Floats = np.array(self.cell) * np.array(self.level.voxel_size_nm)
        return sides

    @property
    def bounds_nm(self) -> Floats:
        return index_to_nm(np.array([self.low, self.high]) - 0.5, self.level.voxel_size_nm)

    @property
    def block_bytes(self) -> int:
        """About the most that the meshing of one block holds."""
        cells = int(np.prod(self.block))
        return _BYTES_PER_CELL * cells + _BYTES_PER_TRIANGLE * min(self.triangles, _PER_BLOCK)

    def to_nm(self, cells: Array) -> Floats:
        return index_to_nm(cells + self.origin, self.cell_nm)

    def to_cells(self, position_nm: Array) -> Floats:
        cells: Floats = nm_to_index(position_nm, self.cell_nm) - self.origin
        return cells

    def blocks(self) -> list[IntXYZ]:
        """The blocks that may hold some surface. Neighbours share a plane of cell centres."""
        found: set[tuple[int, ...]] = set()
        for span in self.spans:
            first = (np.array(span.low) // self.cell - self.origin - 1) // self.block
            last = ((np.array(span.high) - 1) // self.cell - self.origin) // self.block
            found.update(product(*map(range, first, last + 1)))
        return [(x, y, z) for x, y, z in sorted(found)]

    def near(self, start: Array, stop: Array) -> "Plan":
        """The plan with only the spans that meet the cells `[start, stop)`."""
        (x0, y0, z0), (x1, y1, z1) = ((np.array([start, stop]) + self.origin) * self.cell).tolist()
        kept = tuple(
            span
            for span in self.spans
            if span.low[2] < z1 and span.high[2] > z0
            if span.low[1] < y1 and span.high[1] > y0
            if span.low[0] < x1 and span.high[0] > x0
        )
        return replace(self, spans=kept)


def plan_mesh(spans: tuple[Span, ...], faces: Array, level: Level, meshes: int) -> Plan:
    """The plan for one of a layer's `meshes`, with about `faces` voxel faces across x, y, z."""
    voxel = np.array(level.voxel_size_nm)
    thickness = 2 * sum(span.voxels for span in spans) / (faces / voxel).sum()
    share = min(max(_PER_LAYER // meshes, _LEAST_PER_MESH), _ENOUGH_PER_MESH)
    cell, side = np.ones(3, int), voxel.min()
    while (triangles := int(2 * (faces * cell).sum() / cell.prod())) > share:
        side = max(side + voxel.min(), side * 1.15)
        coarser = np.maximum(1, (side / voxel + 0.2).astype(int))
        too_thin = side > thickness / _CELLS_ACROSS and triangles <= _MOST_PER_MESH
        if too_thin or (coarser.min() > 1 and triangles <= _KEEP_RESOLUTION):
            break
        cell = coarser
    low = as_xyz(np.min([span.low for span in spans], axis=0))
    high = as_xyz(np.max([span.high for span in spans], axis=0))
    plan = Plan(spans, level, as_xyz(cell), low, high, triangles, (1, 1, 1))
    return replace(plan, block=_block_size(plan))


def _block_size(plan: Plan) -> IntXYZ:
    """The whole grid, or the largest halving of it that one task can hold."""
    block = plan.extent.copy()
    boxes = sum(np.prod(np.subtract(s.high, s.low) / plan.cell + 1) for s in plan.spans)
    occupied = min(boxes, block.prod(dtype=float))
    while (cells := block.prod(dtype=float)) > _CELLS_PER_BLOCK or (
        plan.triangles * min(1, cells / occupied) > _PER_BLOCK
    ):
        longest = np.argmax(np.where(block > 8, block * plan.cell_nm, 0))
        block[longest] = -(-block[longest] // 2)
    return as_xyz(block)
