"""The voxels of a layer's levels in world space."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats, IntXYZ, apply_affine, index_to_layer
from atlaspress.atlas.precomputed import Level, Volume

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.atlas.folder import AtlasFolder
    from atlaspress.atlas.manifest import Layer

NM_PER_MM = 1e6
NM_TO_MM = np.diag([1e-6, 1e-6, 1e-6, 1.0])

_SAMPLED_XYZ = (256, 256, 32)  # the most voxels that `Grid.sample` reads at once


def layer_to_world(layer: "Layer") -> Floats:
    """The 4×4 matrix from layer space to world space."""
    matrix: Floats = np.array(layer.voxel_to_world_nm) @ np.linalg.inv(
        index_to_layer(layer.voxel_size_nm)
    )
    return matrix


def section_numbers_of(atlas: "AtlasFolder", layer: "Layer") -> range:
    """The section number of each of a layer's planes. Those of a volume count from zero."""
    sections = atlas.manifest.sections
    first, step = (sections.first, sections.step) if sections and layer.on_sections else (0, 1)
    return range(first, first + step * layer.size_xyz[2], step)


def as_xyz(values: Array) -> IntXYZ:
    x, y, z = map(int, values)
    return x, y, z


@dataclass(frozen=True)
class Grid:
    """One level of a layer's lossless data. It is small and can be pickled."""

    volume: Volume
    number: int
    layer_to_world_nm: Floats

    @classmethod
    def of(cls, atlas: "AtlasFolder", layer: "Layer", level: int = 0) -> Self:
        volume = atlas.volume(layer.data)
        if not 0 <= level < len(volume.levels):
            raise InputError(
                f"'{layer.name}' has no level {level}. Choose from 0 to {len(volume.levels) - 1}."
            )
        return cls(volume, level, layer_to_world(layer))

    @property
    def stamp(self) -> object:
        return self.volume.path.name, self.number, self.layer_to_world_nm

    @property
    def level(self) -> Level:
        return self.volume.levels[self.number]

    @property
    def to_world_nm(self) -> Floats:
        """The 4×4 matrix from this level's indices."""
        return self.layer_to_world_nm @ index_to_layer(self.level.voxel_size_nm)

    @property
    def spacing_nm(self) -> Floats:
        """The sides of a voxel in world space, along the level's x, y and z."""
        sides: Floats = np.linalg.norm(self.to_world_nm[:3, :3], axis=0)
        return sides

    def levels(self) -> list["Grid"]:
        """This level and the coarser ones."""
        numbers = range(self.number, len(self.volume.levels))
        return [Grid(self.volume, number, self.layer_to_world_nm) for number in numbers]

    def read(self, start_xyz: Array, stop_xyz: Array) -> Array:
        """`(z, y, x, channel)` voxels; zero outside the volume."""
        return self.volume.read(as_xyz(start_xyz), as_xyz(stop_xyz), self.number)

    def sample(self, world_nm: Array) -> Array:
        """`(n, channel)` values at points: the nearest ids, or interpolated intensities."""
        from scipy.ndimage import map_coordinates, value_indices

        labels, size = self.volume.kind == "segmentation", self.level.size_xyz
        at = apply_affine(np.linalg.inv(self.to_world_nm), world_nm).clip(-1, size)
        corners = (np.rint if labels else np.floor)(at).astype(int)
        boxes = np.ravel_multi_index(tuple((corners.clip(0) // _SAMPLED_XYZ).T), np.add(size, 1))
        values = np.empty((len(at), self.volume.channels), self.volume.dtype if labels else float)
        for (some,) in value_indices(np.unique(boxes, return_inverse=True)[1]).values():
            near = corners[some]
            start = near.min(axis=0)
            voxels = self.read(start, near.max(axis=0) + (1 if labels else 2))
            if labels:
                values[some] = voxels[tuple((near - start).T[::-1])]
                continue
            for index, channel in enumerate(np.moveaxis(voxels, 3, 0)):
                values[some, index] = map_coordinates(channel, (at[some] - start).T[::-1], float, 1)
        return values
