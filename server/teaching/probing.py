"""Which structures lie at or near a point, read from the segmentation itself."""

from dataclasses import dataclass

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.views import layer_to_frame

_RINGS = 32  # samples from the middle of a disc to its rim


@dataclass(frozen=True)
class Find:
    layer: Layer
    structure: Structure
    distance_nm: float


def structures_near(
    atlas: AtlasFolder, point_nm: Floats, reach_nm: float, normal: Floats | None
) -> list[Find]:
    """The structures that a disc of the view frame touches: the nearest first, then the smallest.

    Without a `normal`, three crossed discs stand for a ball.
    """
    normals = np.eye(3) if normal is None else [normal]
    offsets = np.concatenate([_disc(one) for one in normals]) * reach_nm
    distances = np.linalg.norm(offsets, axis=1)
    order = np.argsort(distances, kind="stable")
    finds = []
    for layer in (layer for layer in atlas.manifest.layers if layer.structures):
        ids = _sample(atlas, layer, point_nm + offsets[order], reach_nm / _RINGS)
        nearest = dict(zip(*(a.tolist() for a in np.unique(ids, return_index=True)), strict=True))
        finds += [
            Find(layer, one, float(distances[order[nearest[one.id]]]))
            for one in layer.structures
            if one.id and one.id in nearest
        ]
    return sorted(finds, key=lambda find: (find.distance_nm, _bulk(find)))


def _bulk(find: Find) -> float:
    return find.structure.voxels * float(np.prod(find.layer.voxel_size_nm))


def _disc(normal: Floats) -> Floats:
    """`(n, 3)` points that fill the unit disc across `normal`."""
    across = np.linalg.svd(normal[None])[2][1:]
    grid = np.mgrid[-_RINGS : _RINGS + 1, -_RINGS : _RINGS + 1].reshape(2, -1).T / _RINGS
    points: Floats = grid[np.linalg.norm(grid, axis=1) <= 1] @ across
    return points


def _sample(atlas: AtlasFolder, layer: Layer, frame_nm: Floats, step_nm: float) -> np.ndarray:
    """The ids at points `step_nm` apart, from the finest level in which they skip no voxel."""
    drawn = [one for one in layer.structures if one.voxels]
    volume = atlas.volume(layer.data)
    sides = [min(scale.voxel_size_nm) for scale in volume.levels]
    level = next((index for index, side in enumerate(sides) if side >= step_nm), len(sides) - 1)
    # Reduced ids lose thin structures. A mask's coverage keeps them, as it does on screen.
    covered = level > 0 and len(drawn) == 1 and layer.coverage
    if covered:
        volume = atlas.volume(covered)
    scale = volume.levels[level]
    at_nm = apply_affine(np.linalg.inv(layer_to_frame(atlas.manifest, layer)), frame_nm)
    index = np.floor(np.clip(at_nm / scale.voxel_size_nm, -1, scale.size_xyz)).astype(np.int64)
    low = index.min(axis=0)
    box = volume.read(tuple(low.tolist()), tuple((index.max(axis=0) + 1).tolist()), level)
    x, y, z = (index - low).T
    values: np.ndarray = box[z, y, x, 0]
    return np.where(values > 0, drawn[0].id, 0) if covered else values
