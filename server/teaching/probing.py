"""Which structures lie at or near a point, read from the segmentation itself."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Self

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.precomputed import Volume
from atlaspress.atlas.views import layer_to_frame

_RINGS = 16  # samples from the middle of a disc to its rim
_SQUARE = np.mgrid[-_RINGS : _RINGS + 1, -_RINGS : _RINGS + 1].reshape(2, -1).T / _RINGS
_DISC = _SQUARE[np.linalg.norm(_SQUARE, axis=1) <= 1]


@dataclass(frozen=True)
class Find:
    layer: Layer
    structure: Structure
    distance_nm: float


@dataclass(frozen=True)
class _Labels:
    """One label layer, ready to be read at points of the view frame."""

    layer: Layer
    drawn: dict[int, Structure]  # those with voxels of their own
    from_frame: Floats
    ids: Volume
    coverage: Volume | None  # of a mask

    @classmethod
    def open(cls, atlas: AtlasFolder, layer: Layer) -> Self:
        drawn = {one.id: one for one in layer.structures if one.voxels}
        coverage = atlas.volume(layer.coverage) if layer.coverage and len(drawn) == 1 else None
        from_frame = np.asarray(np.linalg.inv(layer_to_frame(atlas.manifest, layer)), float)
        return cls(layer, drawn, from_frame, atlas.volume(layer.data), coverage)

    def sample(self, frame_nm: Floats, step_nm: float) -> Array:
        """The ids at points `step_nm` apart, from the finest level in which they skip no voxel."""
        sides = [min(scale.voxel_size_nm) for scale in self.ids.levels]
        level = next((index for index, side in enumerate(sides) if side >= step_nm), len(sides) - 1)
        # Reduced ids lose thin structures. A mask's coverage keeps them, as it does on screen.
        volume = self.coverage if level and self.coverage else self.ids
        scale = volume.levels[level]
        voxels = apply_affine(self.from_frame, frame_nm) / scale.voxel_size_nm
        index = np.floor(np.clip(voxels, -1, scale.size_xyz)).astype(np.int64)
        low = index.min(axis=0)
        box = volume.read(tuple(low.tolist()), tuple((index.max(axis=0) + 1).tolist()), level)
        x, y, z = (index - low).T
        values: Array = box[z, y, x, 0]
        return values if volume is self.ids else np.where(values > 0, next(iter(self.drawn)), 0)


_opened: dict[str, tuple[AtlasFolder, list[_Labels]]] = {}


def structures_near(
    atlas: AtlasFolder,
    point_nm: Floats,
    reach_nm: float,
    normal: Floats | None,
    layers: Container[str] | None = None,
) -> list[Find]:
    """The structures that a disc of the view frame touches: the nearest first, then the smallest.

    Without a `normal`, three crossed discs stand for a ball. `layers` narrows the search.
    """
    normals = np.eye(3) if normal is None else normal[None]
    offsets = np.concatenate([_DISC @ np.linalg.svd(one[None])[2][1:] for one in normals])
    distances = np.linalg.norm(offsets, axis=1) * reach_nm
    order = np.argsort(distances, kind="stable")
    finds = []
    for labels in _labels_of(atlas):
        if layers is None or labels.layer.name in layers:
            ids = labels.sample(point_nm + offsets[order] * reach_nm, reach_nm / _RINGS)
            finds += [
                Find(labels.layer, labels.drawn[found], float(distances[order[first]]))
                for found, first in zip(*np.unique(ids, return_index=True), strict=True)
                if found in labels.drawn
            ]
    return sorted(finds, key=lambda find: (find.distance_nm, _bulk(find)))


def _labels_of(atlas: AtlasFolder) -> list[_Labels]:
    """A whole class answers in the same few seconds, so each build is opened only once."""
    kept = _opened.get(atlas.manifest.id)
    if not kept or kept[0] is not atlas:
        layers = (layer for layer in atlas.manifest.layers if layer.structures)
        kept = _opened[atlas.manifest.id] = atlas, [_Labels.open(atlas, one) for one in layers]
    return kept[1]


def _bulk(find: Find) -> float:
    return find.structure.voxels * float(np.prod(find.layer.voxel_size_nm))
