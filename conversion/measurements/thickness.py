"""Local thickness of a layer's structures, computed in blocks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.voxels import Grid
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.measurements.spheres import distances_inside, local_thickness, subplanes
from atlaspress.conversion.measurements.spreads import Spread, spread_of
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

WHOLE = -1  # in place of a region's id

_VOXELS_AT_ONCE = 12_000_000  # with margins, and with thick sections divided
_BYTES_PER_VOXEL = 20
_MOST_VOXELS = 1_500_000_000  # likewise, in all blocks; a larger structure gets a coarser level
_SURVEY_VOXELS = 4_000_000
_SUMMED_AT_ONCE = 500_000


class Block(NamedTuple):
    """A finished block. Its file exists if it has any `spreads`."""

    start: Array
    stop: Array
    path: Path
    spreads: dict[tuple[int, int], Spread]  # by structure and region
    plane_voxels: Array

    def read_um(self) -> Array:
        """The `(z, y, x)` thicknesses."""
        shape = (self.stop - self.start)[::-1]
        if not self.spreads:
            return np.zeros(shape, np.float32)
        return np.ndarray(
            shape,
            np.float32,
            isal_zlib.decompress(self.path.read_bytes(), bufsize=4 * shape.prod()),
        )


@dataclass(frozen=True)
class Survey:
    """What is measured, and on which voxels."""

    grid: Grid
    members: Mapping[int, Sequence[int]]  # the ids that make up each structure
    bounds_nm: Floats  # of them all, in layer space
    regions: Grid | None
    in_plane: bool
    skipped_planes: Sequence[int]  # of level 0: bridged ones, which are no sections to measure in

    @property
    def box(self) -> tuple[Array, Array]:
        """The voxels of the structures, with one more on each side."""
        low, high = self.bounds_nm / self.grid.level.voxel_size_nm
        start, stop = np.clip([np.floor(low) - 1, np.ceil(high) + 1], 0, self.grid.level.size_xyz)
        return start.astype(int), stop.astype(int)

    def on(self, grid: Grid) -> "Survey":
        """The same survey on a coarser level, with the regions no finer than they need be."""
        voxel = 1.01 * grid.spacing_nm.prod()
        levels = self.regions.levels() if self.regions else []
        fine = [self.regions, *(level for level in levels if level.spacing_nm.prod() <= voxel)]
        merged = grid.level.size_xyz[2] < self.grid.level.size_xyz[2]
        skipped = () if merged else self.skipped_planes
        return replace(self, grid=grid, regions=fine[-1], skipped_planes=skipped)

    def numbered(self, start: Array, stop: Array) -> Array:
        """A box in which the structures are numbered from 1."""
        import fastremap

        table = {label: n for n, ids in enumerate(self.members.values(), 1) for label in ids}
        ids = fastremap.mask_except(self.grid.read(start, stop)[..., 0], list(table), True)
        numbers: Array = fastremap.remap(ids, {0: 0, **table}, in_place=True)
        return numbers.astype(np.min_scalar_type(len(self.members)), copy=False)


def measure_thickness(survey: Survey, title: str, workshop: Workshop) -> tuple[Survey, list[Block]]:
    """The survey at the finest level that is affordable, and its blocks."""
    folder = workshop.folder("thickness", survey)
    radius_nm = Task(partial(_largest_radius, survey), folder / "radius")()
    for grid in survey.grid.levels():
        chosen = survey.on(grid)
        size, margin, voxels = _layout(chosen, radius_nm)
        if voxels <= _MOST_VOXELS:
            break
    else:
        return chosen, []
    tasks = (
        Task(partial(_measure, chosen, *box, margin, folder / f"{n}.um"), folder / f"{n}.done")
        for n, box in enumerate(cut_blocks(*chosen.box, size))
    )
    done = workshop.run(title, tasks, memory=_BYTES_PER_VOXEL * _VOXELS_AT_ONCE)
    return chosen, [b._replace(path=folder / b.path.name) for b in done]


def _largest_radius(survey: Survey) -> float:
    """An upper estimate, from a coarse level."""
    for grid in survey.grid.levels():
        coarse = survey.on(grid)
        start, stop = coarse.box
        if np.prod(stop - start, dtype=float) <= _SURVEY_VOXELS:
            break
    numbers, steps = coarse.numbered(start, stop), grid.spacing_nm[::-1]
    if survey.in_plane:
        return float(max(distances_inside(plane, steps[1:]).max() for plane in numbers) + steps[1])
    return float(distances_inside(numbers, steps).max() + steps.min())


def _layout(survey: Survey, radius_nm: float) -> tuple[Array, Array, float]:
    """The size of a block and of its margin, and the voxels that all blocks would hold."""
    start, stop = survey.box
    extent = stop - start
    # A sphere that reaches into a block is bounded by surfaces up to its diameter away.
    margin = np.ceil(2 * radius_nm / survey.grid.spacing_nm).astype(int) + 1
    margin[2] *= not survey.in_plane
    weight = 1 if survey.in_plane else subplanes(survey.grid.spacing_nm)
    size = extent.copy()
    while (held := weight * np.minimum(size + 2 * margin, extent).prod()) > _VOXELS_AT_ONCE:
        axis = np.argmax(size / (margin + 0.01) * (size > 1))
        if size[axis] <= max(margin[axis], 1):
            return size, margin, np.inf
        size[axis] = -(-size[axis] // 2)
    return size, margin, float(held * np.ceil(extent / size).prod())


def _measure(survey: Survey, start: Array, stop: Array, margin: Array, path: Path) -> Block:
    low, high = np.maximum(start - margin, survey.box[0]), np.minimum(stop + margin, survey.box[1])
    own = tuple(map(slice, (start - low)[::-1], (stop - low)[::-1]))
    numbers = survey.numbered(low, high)
    if survey.in_plane:
        numbers[np.isin(np.arange(low[2], high[2]), survey.skipped_planes)] = 0
    if not numbers[own].any():
        return Block(start, stop, path, {}, np.zeros(stop[2] - start[2]))
    thickness = _thickness_of_each(numbers, survey.grid.spacing_nm[::-1], survey.in_plane)
    thickness, numbers = np.ascontiguousarray(thickness[own]), np.ascontiguousarray(numbers[own])
    spreads = _spreads(survey, start, numbers, thickness)
    thickness /= 1000
    write_bytes(path, isal_zlib.compress(thickness.data, 1))
    return Block(start, stop, path, spreads, np.count_nonzero(numbers, axis=(1, 2)))


def _thickness_of_each(numbers: Array, spacing_zyx: Floats, in_plane: bool) -> Array:
    from scipy.ndimage import find_objects

    thickness = np.zeros(numbers.shape, np.float32)
    for ids, out in zip(numbers, thickness, strict=True) if in_plane else [(numbers, thickness)]:
        for number, box in enumerate(find_objects(ids), 1):
            if box is not None:
                around = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
                out[around] += local_thickness(ids[around] == number, spacing_zyx[-ids.ndim :])
    return thickness


def _spreads(
    survey: Survey, start: Array, numbers: Array, thickness: Array
) -> dict[tuple[int, int], Spread]:
    from scipy.ndimage import value_indices

    ids = [0, *survey.members]
    spreads: dict[tuple[int, int], Spread] = defaultdict(Counter)
    for at in range(0, numbers.size, _SUMMED_AT_ONCE):
        places = np.flatnonzero(numbers.reshape(-1)[at : at + _SUMMED_AT_ONCE]) + at
        if not len(places):
            continue
        values, regions = thickness.take(places), np.zeros(len(places), int)
        if survey.regions:
            indices = np.transpose(np.unravel_index(places, numbers.shape)[::-1]) + start
            regions = survey.regions.sample(apply_affine(survey.grid.to_world_nm, indices))[:, 0]
        for number, (own,) in value_indices(numbers.take(places)).items():
            spreads[ids[number], WHOLE].update(spread_of(values[own]))
            for region in set(np.unique(regions[own]).tolist()) - {0}:
                spreads[ids[number], region].update(spread_of(values[own[regions[own] == region]]))
    return dict(spreads)
