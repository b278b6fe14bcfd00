"""Local thickness of a layer's structures, computed in blocks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.voxels import Grid
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.measurements.spheres import distances_inside, local_thickness, subplanes
from atlaspress.conversion.measurements.spreads import Spread, spread_of
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

WHOLE = -1  # in place of a region's id

_VOXELS_AT_ONCE = 14_000_000  # with margins, and with thick sections divided
_MOST_VOXELS = 1_500_000_000  # likewise, in all blocks; a larger structure gets a coarser level
_SURVEY_VOXELS = 4_000_000
_REGION_SAMPLES = 1_000_000  # per block


class Block(NamedTuple):
    """A finished block. Its file holds thicknesses in µm, and exists if it has any `spreads`."""

    start: Array
    stop: Array
    path: Path
    spreads: dict[tuple[int, int], Spread]  # by structure and region
    plane_voxels: Array


@dataclass(frozen=True)
class Survey:
    """What is measured, and on which voxels."""

    grid: Grid
    members: Mapping[int, Sequence[int]]  # the ids that make up each structure
    bounds_nm: Floats  # of them all, in layer space
    regions: Grid | None
    in_plane: bool
    skipped_planes: Sequence[int]  # bridged ones, which are no sections to measure in

    @property
    def spacing_nm(self) -> Floats:
        """In x, y, z order."""
        sides: Floats = np.linalg.norm(self.grid.to_world_nm[:3, :3], axis=0)
        return sides

    @property
    def box(self) -> tuple[Array, Array]:
        """The voxels of the structures, with one more on each side."""
        low, high = self.bounds_nm / self.grid.level.voxel_size_nm
        size = self.grid.level.size_xyz
        return (np.floor(low) - 1).clip(0).astype(int), (np.ceil(high) + 1).clip(0, size).astype(
            int
        )

    def numbered(self, start: Array, stop: Array) -> Array:
        """A box in which the structures are numbered from 1."""
        import fastremap

        table = {label: n for n, ids in enumerate(self.members.values(), 1) for label in ids}
        ids = fastremap.mask_except(self.grid.read(start, stop)[..., 0], list(table))
        numbers: Array = fastremap.remap(ids, {0: 0, **table})
        return numbers


def measure_thickness(survey: Survey, title: str, workshop: Workshop) -> tuple[Survey, list[Block]]:
    """The survey at the finest level that is affordable, and its blocks."""
    folder = workshop.folder("thickness", survey)
    radius_nm = Task(partial(_largest_radius, survey), folder / "radius")()
    for grid in survey.grid.levels():
        chosen = replace(survey, grid=grid)
        size, margin, voxels = _layout(chosen, radius_nm)
        if voxels <= _MOST_VOXELS:
            break
    else:
        return chosen, []
    tasks = (
        Task(partial(_measure, chosen, *box, margin, folder / f"{n}.npz"), folder / f"{n}.done")
        for n, box in enumerate(cut_blocks(*chosen.box, size))
    )
    blocks = (b._replace(path=folder / b.path.name) for b in workshop.run(title, tasks))
    return chosen, [block for block in blocks if block.spreads]


def _largest_radius(survey: Survey) -> float:
    """An upper estimate, from a coarse level."""
    for grid in survey.grid.levels():
        coarse = replace(survey, grid=grid)
        start, stop = coarse.box
        if np.prod(stop - start, dtype=float) <= _SURVEY_VOXELS:
            break
    numbers, steps = coarse.numbered(start, stop), coarse.spacing_nm[::-1]
    if survey.in_plane:
        return float(max(distances_inside(plane, steps[1:]).max() for plane in numbers) + steps[1])
    return float(distances_inside(numbers, steps).max() + steps.min())


def _layout(survey: Survey, radius_nm: float) -> tuple[Array, Array, float]:
    """The size of a block and of its margin, and the voxels that all blocks would hold."""
    start, stop = survey.box
    extent = stop - start
    # A sphere that reaches into a block is bounded by surfaces up to its diameter away.
    margin = np.ceil(2 * radius_nm / survey.spacing_nm).astype(int) + 1
    margin[2] *= not survey.in_plane
    weight = 1 if survey.in_plane else subplanes(survey.spacing_nm)
    size = extent.copy()
    while (held := weight * np.minimum(size + 2 * margin, extent).prod()) > _VOXELS_AT_ONCE:
        axis = np.argmax(size / (margin + 0.01) * (size > 1))
        if size[axis] <= max(margin[axis], 1):
            return size, margin, np.inf
        size[axis] = -(-size[axis] // 2)
    return size, margin, float(held * np.ceil(extent / size).prod())


def _measure(survey: Survey, start: Array, stop: Array, margin: Array, path: Path) -> Block:
    from scipy.ndimage import find_objects

    low, high = np.maximum(start - margin, survey.box[0]), np.minimum(stop + margin, survey.box[1])
    own = tuple(map(slice, (start - low)[::-1], (stop - low)[::-1]))
    numbers = survey.numbered(low, high)
    if survey.in_plane:
        numbers[np.isin(np.arange(low[2], high[2]), survey.skipped_planes)] = 0
    if not numbers[own].any():
        return Block(start, stop, path, {}, np.zeros(0))
    thickness, spacing = np.zeros(numbers.shape, np.float32), survey.spacing_nm[::-1]
    for number, box in enumerate(find_objects(numbers), 1):
        if box is not None:
            around = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
            mask = numbers[around] == number
            if survey.in_plane:
                thickness[around] += [local_thickness(plane, spacing[1:]) for plane in mask]
            else:
                thickness[around] += local_thickness(mask, spacing)
    with replacing(path) as partial_path:
        np.savez_compressed(partial_path, um=thickness[own] / 1000)
    spreads = _spreads(survey, start, numbers[own], thickness[own])
    return Block(start, stop, path, spreads, np.count_nonzero(numbers[own], axis=(1, 2)))


def _spreads(
    survey: Survey, start: Array, numbers: Array, thickness: Array
) -> dict[tuple[int, int], Spread]:
    places, ids = np.flatnonzero(numbers), [0, *survey.members]
    spreads: dict[tuple[int, int], Spread] = defaultdict(Counter)
    for some in np.array_split(places, -(-len(places) // _REGION_SAMPLES)):
        indices = np.transpose(np.unravel_index(some, numbers.shape)[::-1]) + start
        which, values = numbers[tuple((indices - start).T[::-1])], thickness.flat[some]
        regions = np.zeros(len(some), int)
        if survey.regions:
            world = apply_affine(survey.grid.to_world_nm, indices)
            regions = survey.regions.sample(world)[:, 0]
        for number in np.unique(which).tolist():
            mine = which == number
            spreads[ids[number], WHOLE] += spread_of(values[mine])
            for region in set(np.unique(regions[mine]).tolist()) - {0}:
                spreads[ids[number], region] += spread_of(values[mine & (regions == region)])
    return dict(spreads)
