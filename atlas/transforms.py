"""Where each section lies in the atlas: the transforms that registration yields, and their files.

A transform takes a point of the atlas's plane to the section as it was scanned, which is the
direction that resampling needs. Both are in layer space: x, y in nanometres.

    section = affine @ (atlas + displacement(atlas))

The displacement is bilinear between the nodes of a square grid, and constant beyond its edge.

On disk, `info` holds the version and every affine, and `<section>.npy` a section's grid.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_json
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, apply_affine

TRANSFORMS_VERSION = 1
_NEWTON_STEPS = 60


@dataclass(frozen=True, eq=False)
class Transform:
    """The way from the atlas to one section, and back."""

    affine: Floats = field(default_factory=lambda: np.eye(3))  # 3×3
    grid_nm: Array | None = None  # (rows, columns, xy), at least 2×2; None for a rigid transform
    cell_nm: float = 1.0
    corner_nm: Floats = field(default_factory=lambda: np.zeros(2))  # where the first node lies

    def to_section(self, xy_nm: ArrayLike) -> Floats:
        """Move `(..., 2)` points from the atlas to the section."""
        return apply_affine(self.affine, self._displaced(np.asarray(xy_nm, float)))

    def to_atlas(self, xy_nm: ArrayLike) -> Floats:
        """Move `(..., 2)` points from the section to the atlas."""
        target = apply_affine(np.linalg.inv(self.affine), xy_nm)
        if self.grid_nm is None:
            return target
        return self._undisplaced(target.reshape(-1, 2)).reshape(target.shape)

    def _displaced(self, points: Floats) -> Floats:
        if self.grid_nm is None:
            return points
        return points + _sample(self.grid_nm, (points - self.corner_nm) / self.cell_nm)

    def _undisplaced(self, target: Floats) -> Floats:
        """Newton's method, with a point's step halved whenever it would not bring it closer."""
        points = 2 * target - self._displaced(target)
        miss = target - self._displaced(points)
        stride = np.ones(len(points))
        nudge = 1e-6 * self.cell_nm
        for _ in range(_NEWTON_STEPS):
            far = np.flatnonzero(np.hypot(*miss.T) > nudge)
            if not far.size:
                break
            at, reached = points[far], target[far] - miss[far]
            slopes = [(self._displaced(at + nudge * axis) - reached) / nudge for axis in np.eye(2)]
            step = np.linalg.solve(np.stack(slopes, -1), miss[far, :, None])[..., 0]
            tried = at + stride[far, None] * step
            left = target[far] - self._displaced(tried)
            # A step that has stalled on the edge of a cell is taken, to get across.
            closer = (np.hypot(*left.T) < np.hypot(*miss[far].T)) | (stride[far] < 0.05)
            points[far[closer]], miss[far[closer]] = tried[closer], left[closer]
            stride[far] = np.where(closer, 1.0, stride[far] / 2)
        return points


def _sample(grid: Array, xy: Array) -> Floats:
    """A `(rows, columns, values)` grid at `(..., 2)` node indices; constant beyond its edge."""
    rows, columns, values = grid.shape
    x, y = np.clip(xy[..., 0], 0, columns - 1), np.clip(xy[..., 1], 0, rows - 1)
    left, top = np.minimum(x.astype(int), columns - 2), np.minimum(y.astype(int), rows - 2)
    across, down = (x - left)[..., None], (y - top)[..., None]
    nodes, corner = grid.reshape(-1, values), top * columns + left
    upper, lower = (
        nodes.take(first, 0) * (1 - across) + nodes.take(first + 1, 0) * across
        for first in (corner, corner + columns)
    )
    sampled: Floats = upper + (lower - upper) * down
    return sampled


def to_section(atlas: AtlasFolder, section: int, xy_nm: ArrayLike) -> Floats:
    """Where `(..., 2)` points of the atlas lie on a section as it was scanned."""
    return section_transform(atlas, section).to_section(xy_nm)


def to_atlas(atlas: AtlasFolder, section: int, xy_nm: ArrayLike) -> Floats:
    """Where `(..., 2)` points of a section as it was scanned lie in the atlas."""
    return section_transform(atlas, section).to_atlas(xy_nm)


def section_transform(atlas: AtlasFolder, section: int) -> Transform:
    """The transform for any section number; the identity if the atlas is not registered."""
    sections = atlas.manifest.sections
    if sections is None or sections.transforms is None:
        return Transform()
    return read_transform(atlas.path / sections.transforms, section)


def read_transform(folder: Path, section: int) -> Transform:
    """A stored transform. A number that has none borrows that of the nearest section.

    Mountings are unrelated, so a blend of two (one of them half-turned, say) could collapse.
    """
    info = _read_info(folder)
    if str(section) not in info["sections"]:
        section = min(map(int, info["sections"]), key=lambda number: abs(number - section))
    entry = info["sections"][str(section)]
    affine = np.array([*entry["affine"], [0, 0, 1]], float)
    if "cell_nm" not in entry:
        return Transform(affine)
    grid_nm = np.load(folder / f"{section}.npy")
    return Transform(affine, grid_nm, entry["cell_nm"], np.array(entry["corner_nm"]))


def write_transforms(folder: Path, transforms: Mapping[int, Transform]) -> None:
    """Store the transforms of a series, by section number."""
    entries: dict[int, dict[str, object]] = {}
    for number in sorted(transforms):
        transform = transforms[number]
        entries[number] = {"affine": transform.affine[:2].tolist()}
        if transform.grid_nm is not None:
            entries[number]["cell_nm"] = transform.cell_nm
            entries[number]["corner_nm"] = transform.corner_nm.tolist()
            np.save(folder / f"{number}.npy", transform.grid_nm.astype("<f4"))
    info = {"@type": "atlaspress_transforms", "version": TRANSFORMS_VERSION, "sections": entries}
    write_json(folder / "info", info)


@lru_cache(maxsize=16)  # a part never changes under its address
def _read_info(folder: Path) -> dict[str, Any]:
    info: dict[str, Any] = json.loads((folder / "info").read_bytes())
    if info["version"] > TRANSFORMS_VERSION:
        raise InputError(
            f"{folder} holds transforms of version {info['version']}, and this Atlaspress reads "
            f"up to {TRANSFORMS_VERSION}. Update Atlaspress."
        )
    return info
