"""The grid on which the displacements of all sections are solved, and its guard against folds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.pictures import blurred, fit_rigid, is_mirrored, nodes_of
from atlaspress.conversion.registration.portraits import Sketch
from atlaspress.conversion.registration.shelves import Stack

_MOST_CELLS = 160
_LEAST_AREA = 0.15  # of its own, that a corner of a cell may be squeezed to


@dataclass(frozen=True, eq=False)
class Grid:
    """Nodes over the plane of a stack."""

    corner_nm: Floats
    cell_nm: float
    shape: tuple[int, int]

    @classmethod
    def around(
        cls, poses: Mapping[int, Floats], sketches: Mapping[int, Sketch], cells_nm: Iterable[float]
    ) -> Self:
        """A grid that covers the tissue of posed sections, about as fine as most of these cells."""
        outlines = [
            apply_affine(np.linalg.inv(p), sketches[n].outline_nm) for n, p in poses.items()
        ]
        points = np.concatenate(outlines)
        low, high = points.min(axis=0), points.max(axis=0)
        span = max(float((high - low).max()), 1e-6)
        cell_nm = max(float(np.median([*cells_nm] or [span / 24])), 1.1 * span / _MOST_CELLS)
        columns, rows = (math.ceil((side + 0.1 * span) / cell_nm) + 1 for side in high - low)
        return cls(low - 0.05 * span, cell_nm, (rows, columns))

    @cached_property
    def nodes_nm(self) -> Floats:
        return nodes_of(self.corner_nm, self.cell_nm, self.shape)

    def transform(self, pose: Floats, field_nm: Array) -> Transform:
        """The transform with this displacement, eased wherever it would fold."""
        field_nm = unfolded(field_nm.astype(np.float32, copy=False), self.cell_nm)
        return Transform(pose, field_nm, self.cell_nm, self.corner_nm)

    def reaching(self, pose: Floats, reached_nm: Floats) -> Transform:
        """The transform with this pose that takes the nodes to these places."""
        return self.transform(pose, apply_affine(np.linalg.inv(pose), reached_nm) - self.nodes_nm)

    def through(self, reached_nm: Floats, weights: Array, like: Floats, elastic: bool) -> Transform:
        """The transform that takes the nodes to these places, with the face of the pose `like`."""
        pose = fit_rigid(self.nodes_nm, reached_nm, weights, mirrored=is_mirrored(like))
        return self.reaching(pose, reached_nm) if elastic else Transform(pose)


def grid_of(stack: Stack, poses: Mapping[int, Floats], sketches: Mapping[int, Sketch]) -> Grid:
    """A grid around posed sections that is as fine as those of a stack."""
    return Grid.around(
        poses, sketches, (t.cell_nm for t in stack.values() if t.grid_nm is not None)
    )


def rebase(stack: Stack, changes: Mapping[int, Floats], sketches: Mapping[int, Sketch]) -> None:
    """Take a stack to another frame, from which `changes` lead to the present one."""
    poses = {number: stack.poses[number] @ changes[number] for number in stack}
    grid = grid_of(stack, poses, sketches)
    for number, transform in stack.items():
        if transform.grid_nm is None:
            stack[number] = Transform(poses[number])
        else:
            reached = transform.to_section(apply_affine(changes[number], grid.nodes_nm))
            stack[number] = grid.reaching(poses[number], reached)


def unfolded(field_nm: Array, cell_nm: float) -> Array:
    """A field, smoothed wherever it would fold or crush a cell, so that it can be inverted."""
    for attempt in range(200):
        crushed = least_areas(field_nm / cell_nm) < _LEAST_AREA
        if not crushed.any():
            break
        near = np.pad(crushed, ((0, 1), (0, 1))).astype(np.float32)
        share = np.minimum(8 * blurred(near, 1 + attempt / 10), 1)[..., None]
        field_nm = field_nm + share * (blurred(field_nm, 1.0) - field_nm)
        if attempt > 40:  # smoothing has failed, but no displacement at all cannot fold
            field_nm = field_nm * np.float32(0.9)
    return field_nm


def least_areas(field: Array) -> Array:
    """The least Jacobian of each cell of a field in cells, which is found at one of its corners.

    The ring of cells beyond the edge, where the field is constant, counts for the cell inside it.
    """
    field = np.pad(field, ((1, 1), (1, 1), (0, 0)), "edge")
    across, down = np.diff(field, axis=1), np.diff(field, axis=0)
    corners = [
        (1 + a[..., 0]) * (1 + d[..., 1]) - a[..., 1] * d[..., 0]
        for a in (across[:-1], across[1:])
        for d in (down[:, :-1], down[:, 1:])
    ]
    least: Array = np.min(corners, axis=0)
    for lines in (least, least.T):
        lines[1], lines[-2] = np.minimum(lines[1], lines[0]), np.minimum(lines[-2], lines[-1])
    return least[1:-1, 1:-1]
