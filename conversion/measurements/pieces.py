"""The connected pieces of each structure. Voxels that touch, even at a corner, are connected."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.voxels import NM_TO_MM, Grid
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.connected import find_pieces, linked_groups
from atlaspress.conversion.measurements.choices import Choice, Merged, merge
from atlaspress.conversion.measurements.results import Table, rounded
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_BLOCK_SIDE, _DEEPEST_BLOCK = 256, 128
_BYTES_PER_VOXEL = 60  # held where the labels are noise


class _Block(NamedTuple):
    """The pieces within one block, which shares its last plane on each axis with the next."""

    ids: Array
    voxels: Array  # outside the shared planes
    walls: dict[tuple[int, ...], Array]  # by axis and corner: the piece under each patch of a plane


def pieces_table(atlas: AtlasFolder, chosen: Sequence[Choice], workshop: Workshop) -> Table:
    """How many pieces each structure has, and their sizes."""
    found = {
        source: _piece_volumes(Grid.of(atlas, layer), *source, workshop)
        for source, layer in {choice.source: choice.layer for choice in chosen}.items()
    }
    rows: list[tuple[object, ...]] = []
    for choice in chosen:
        where = choice.layer.name, choice.structure.id, choice.structure.name
        if (volumes := found[choice.source].get(choice.label)) is None:
            rows.append((*where, 0, "", "", ""))
        else:
            sizes = (rounded(v) for v in (volumes.max(), np.median(volumes), volumes.min()))
            rows.append((*where, len(volumes), *sizes))
    header = ("layer", "id", "name", "pieces", "largest_mm3", "median_mm3", "smallest_mm3")
    note = "In the aligned volume, with gaps bridged. Voxels that touch at a corner are connected."
    return Table("pieces.csv", "Connected pieces", note, header, rows)


def _piece_volumes(grid: Grid, name: str, merged: Merged, workshop: Workshop) -> dict[int, Array]:
    """The volume in mm³ of each piece of each id."""
    depth = workshop.task_memory // (_BYTES_PER_VOXEL * _BLOCK_SIDE**2)
    size = _BLOCK_SIDE, _BLOCK_SIDE, min(max(depth, 1), _DEEPEST_BLOCK)
    folder = workshop.folder("pieces", grid, merged, size)
    blocks = enumerate(cut_blocks(0, grid.level.size_xyz, size, overlap=1))
    tasks = (
        Task(partial(_label, grid, merged, *box), folder / str(number)) for number, box in blocks
    )
    found = workshop.run(f"Pieces of {name}", tasks)
    links, count = [np.zeros((2, 0), int)], 0
    waiting: dict[tuple[int, ...], Array] = {}
    for block in found:
        for wall, pieces in block.walls.items():
            if wall in waiting:
                links.append(np.array([waiting.pop(wall), pieces + count]))
            else:
                waiting[wall] = pieces + count
        count += len(block.ids)
    a, b = np.hstack(links)
    whole = linked_groups(a, b, count)
    voxels = np.bincount(whole, np.concatenate([block.voxels for block in found]))
    ids = np.concatenate([block.ids for block in found])[np.unique(whole, return_index=True)[1]]
    order, voxel_mm3 = np.argsort(ids), abs(np.linalg.det(NM_TO_MM @ grid.to_world_nm))
    labels, firsts = np.unique(ids[order], return_index=True)
    return dict(zip(labels.tolist(), np.split(voxels[order] * voxel_mm3, firsts)[1:], strict=True))


def _label(grid: Grid, merged: Merged, start: Array, stop: Array) -> _Block:
    ids = merge(grid.read(start, stop)[..., 0], merged)
    pieces, shared = find_pieces(ids), stop < grid.level.size_xyz
    (z, y), runs = np.divmod(pieces.runs.row, ids.shape[1]), pieces.runs
    width, height, depth = stop - start - shared
    own = (np.minimum(runs.stop, width) - runs.start) * ((y < height) & (z < depth))
    walls: dict[tuple[int, ...], Array] = {}
    if len(own):
        numbers = pieces.painted()
        for axis in range(3):
            far = np.where(np.arange(3) == axis, stop - 1, start)
            for end, corner, inner in ((0, start, start[axis] > 0), (-1, far, shared[axis])):
                if inner and len(under := _under_patches(ids, numbers, 2 - axis, end)):
                    walls[axis, *corner.tolist()] = under
    return _Block(pieces.ids, np.bincount(pieces.of_run, own), walls)


def _under_patches(ids: Array, numbers: Array, axis: int, end: int) -> Array:
    """Two blocks see the same plane, and so number its patches alike."""
    patches = find_pieces(ids.take(end, axis))
    firsts = patches.runs.row[patches.first_run], patches.runs.start[patches.first_run]
    under: Array = numbers.take(end, axis)[firsts]
    return under
