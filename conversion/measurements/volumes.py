"""Volumes and areas of a layer's structures, and what sparser sections would make of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.hierarchy import families
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.voxels import NM_PER_MM
from atlaspress.conversion.measurements.areas import Surface, measure_surfaces
from atlaspress.conversion.measurements.settings import Split
from atlaspress.conversion.measurements.splits import sides_of
from atlaspress.conversion.measurements.tallies import scanned_planes, tally_sections
from atlaspress.conversion.sections import Series
from atlaspress.conversion.workshop import Workshop


class Amounts(NamedTuple):
    """A sparse table of how much of each structure lies in each plane."""

    planes: Array
    structures: Array  # places in the layer's list
    values: Array

    def weighted(self, weights: Floats, count: int) -> Floats:
        totals = np.bincount(self.structures, self.values * weights[self.planes], count)
        return totals.astype(float)


@dataclass(frozen=True)
class Sizes:
    """The measures of a layer. Each array has a value for each of its structures."""

    layer: Layer
    sides: tuple[str, ...]  # "" is the whole
    planes: Array  # those that were scanned
    pixels: Mapping[str, Amounts]  # by side, without children
    surfaces: Sequence[Surface]

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(np.array(self.layer.voxel_to_world_nm)[:3, :3] / NM_PER_MM)))

    def own_voxels(self, side: str = "", planes: Array | None = None) -> Floats:
        """With the planes that are missing, or not among `planes`, interpolated linearly."""
        return self.pixels[side].weighted(self._weights(planes), len(self.layer.structures))

    def volumes_mm3(self, side: str = "", planes: Array | None = None) -> Floats:
        """Likewise, but with children."""
        heads, members = self._families
        voxels = np.bincount(heads, self.own_voxels(side, planes)[members])
        return (voxels * self.voxel_mm3).astype(float)

    def areas_mm2(self, side: str = "") -> Floats:
        place = self.sides.index(side)
        return np.array([surface.areas_mm2[place] for surface in self.surfaces])

    def outlines(self, planes: Array | None = None) -> Floats:
        """The summed outlines, in proportion to what the area would be from these planes."""
        return self._outlines.weighted(self._weights(planes), len(self.surfaces))

    def _weights(self, planes: Array | None) -> Floats:
        return _plane_weights(self.planes if planes is None else planes, self.planes, self.layer)

    @cached_property
    def _families(self) -> tuple[Array, Array]:
        places = {structure.id: place for place, structure in enumerate(self.layer.structures)}
        trees = families(self.layer.structures).items()
        heads, members = np.transpose([(places[h], places[m]) for h, tree in trees for m in tree])
        return heads, members

    @cached_property
    def _outlines(self) -> Amounts:
        return Amounts(
            np.concatenate([surface.planes for surface in self.surfaces]),
            np.repeat(np.arange(len(self.surfaces)), [len(s.planes) for s in self.surfaces]),
            np.concatenate([surface.outlines for surface in self.surfaces]),
        )


def _plane_weights(used: Array, scanned: Array, layer: Layer) -> Floats:
    """How many planes each stands for, if the others are interpolated from the `used` ones.

    The total is that from the first to the last of the `scanned` planes.
    """
    borders = np.r_[scanned[0] - 0.5, (used[1:] + used[:-1]) / 2, scanned[-1] + 0.5]
    weights = np.zeros(layer.size_xyz[2])
    weights[used] = np.diff(borders)
    return weights


def measure_sizes(
    atlas: AtlasFolder,
    layer: Layer,
    series: Series,
    counted: Array | None,
    splits: Mapping[str, Split],
    workshop: Workshop,
) -> Sizes:
    """Volumes come from the sections as scanned, and areas from the meshes.

    The sections are read again only for sides, or if the whole is not `counted` already.
    """
    sides = sides_of(atlas, layer, splits)
    tallies = [] if counted is None else [counted]
    if uncounted := list(sides.values())[len(tallies) :]:
        tallies += tally_sections(atlas, layer, series, uncounted, workshop)
    pixels = {side: _amounts(layer, rows) for side, rows in zip(sides, tallies, strict=True)}
    surfaces = measure_surfaces(atlas, layer, list(sides.values()), workshop)
    planes = np.array(list(scanned_planes(atlas, layer, series)))
    return Sizes(layer, tuple(sides), planes, pixels, surfaces)


def _amounts(layer: Layer, rows: Array) -> Amounts:
    """From rows of plane, id and pixels. A speck that registration lost is no structure."""
    ids = np.array([structure.id for structure in layer.structures], np.uint64)
    order = np.argsort(ids)
    places = order[np.searchsorted(ids, rows[:, 1], sorter=order).clip(max=len(ids) - 1)]
    known = ids[places] == rows[:, 1]
    return Amounts(rows[known, 0].astype(np.intp), places[known], rows[known, 2].astype(float))
