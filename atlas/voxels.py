"""The voxels of a layer's levels in world space."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, IntXYZ, apply_affine, index_to_layer
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.precomputed import Level, Volume

NM_PER_MM = 1e6
NM_TO_MM = np.diag([1e-6, 1e-6, 1e-6, 1.0])


def layer_to_world(layer: Layer) -> Floats:
    """The 4×4 matrix from layer space to world space."""
    matrix: Floats = np.array(layer.voxel_to_world_nm) @ np.linalg.inv(
        index_to_layer(layer.voxel_size_nm)
    )
    return matrix


def section_numbers_of(atlas: AtlasFolder, layer: Layer) -> range:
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
    def of(cls, atlas: AtlasFolder, layer: Layer, level: int = 0) -> Self:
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

    def levels(self) -> list["Grid"]:
        """This level and the coarser ones."""
        numbers = range(self.number, len(self.volume.levels))
        return [Grid(self.volume, number, self.layer_to_world_nm) for number in numbers]

    def read(self, start_xyz: Array, stop_xyz: Array) -> Array:
        """`(z, y, x, channel)` voxels; zero outside the volume."""
        return self.volume.read(as_xyz(start_xyz), as_xyz(stop_xyz), self.number)

    def box_around(self, world_nm: Array) -> tuple[Array, Array]:
        """The start and stop of the voxels that `(n, 3)` points can be interpolated from."""
        indices = apply_affine(np.linalg.inv(self.to_world_nm), world_nm)
        start = np.floor(indices.min(axis=0)).astype(int).clip(-1, self.level.size_xyz)
        stop = np.floor(indices.max(axis=0)).astype(int).clip(-1, self.level.size_xyz) + 2
        return start, stop

    def sample(self, world_nm: Array, most_voxels: int) -> Array:
        """`(n, channel)` values at points: the nearest ids, or interpolated intensities.

        They come from the finest level at which the points span no more than `most_voxels`.
        """
        from scipy.ndimage import map_coordinates

        for grid in self.levels():
            start, stop = grid.box_around(world_nm)
            if np.prod(stop - start, dtype=float) <= most_voxels:
                break
        voxels = grid.read(start, stop)
        at = (apply_affine(np.linalg.inv(grid.to_world_nm), world_nm) - start)[:, ::-1]
        if self.volume.kind == "segmentation":
            z, y, x = np.rint(at).astype(int).clip(0, np.array(voxels.shape[:3]) - 1).T
            nearest: Array = voxels[z, y, x]
            return nearest
        channels = np.moveaxis(voxels, 3, 0)
        return np.transpose(
            [map_coordinates(channel, at.T, float, order=1) for channel in channels]
        )
