"""The connected pieces of each structure. Voxels that touch, even at a corner, are connected."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.voxels import NM_TO_MM, Grid
from atlaspress.conversion.blocks import cut_blocks
from atlaspress.conversion.measurements.results import Table, rounded
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_BLOCK_XYZ = (256, 256, 128)


class _Pieces(NamedTuple):
    """The pieces within one block, which shares its last plane on each axis with the next."""

    ids: Array
    voxels: Array  # outside the shared planes
    walls: dict[tuple[int, ...], Array]  # by axis and corner: the piece under each patch of a plane


def pieces_table(
    atlas: AtlasFolder, chosen: Sequence[tuple[Layer, Structure]], workshop: Workshop
) -> Table:
    """For the structures that have voxels of their own."""
    layers = {layer.name: layer for layer, _ in chosen}
    found = {name: _find_pieces(Grid.of(atlas, la), name, workshop) for name, la in layers.items()}
    rows = []
    for layer, structure in chosen:
        if (volumes := found[layer.name].get(structure.id)) is not None:
            sizes = (rounded(v) for v in (volumes.max(), np.median(volumes), volumes.min()))
            rows.append((layer.name, structure.id, structure.name, len(volumes), *sizes))
    header = ("layer", "id", "name", "pieces", "largest_mm3", "median_mm3", "smallest_mm3")
    note = "In the aligned volume, with gaps bridged. Voxels that touch at a corner are connected."
    return Table("pieces.csv", "Connected pieces", note, header, rows)


def _find_pieces(grid: Grid, name: str, workshop: Workshop) -> dict[int, Array]:
    """The volume in mm³ of each piece of each id."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    folder = workshop.folder("pieces", grid)
    blocks = enumerate(cut_blocks(0, grid.level.size_xyz, _BLOCK_XYZ, overlap=1))
    tasks = (Task(partial(_label, grid, *box), folder / str(number)) for number, box in blocks)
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
    _, whole = connected_components(coo_array((np.ones(len(a)), (a, b)), (count, count)), False)
    voxels = np.bincount(whole, np.concatenate([block.voxels for block in found]))
    ids = np.concatenate([block.ids for block in found])[np.unique(whole, return_index=True)[1]]
    order, voxel_mm3 = np.argsort(ids), abs(np.linalg.det(NM_TO_MM @ grid.to_world_nm))
    labels, firsts = np.unique(ids[order], return_index=True)
    return dict(zip(labels.tolist(), np.split(voxels[order] * voxel_mm3, firsts[1:]), strict=True))


def number_pieces(ids: Array) -> tuple[Array, int]:
    """Each connected piece of each id numbered from 1, and how many there are."""
    from skimage.measure import label

    pieces, count = label(ids, return_num=True)  # type: ignore[no-untyped-call]
    return pieces, count


def _label(grid: Grid, start: Array, stop: Array) -> _Pieces:
    ids = grid.read(start, stop)[..., 0]
    if not ids.any():
        return _Pieces(np.zeros(0, ids.dtype), np.zeros(0, int), {})
    pieces, count = number_pieces(ids)
    shared = (stop < grid.level.size_xyz)[::-1]
    own = pieces[tuple(slice(-1 if beyond else None) for beyond in shared)]
    walls: dict[tuple[int, ...], Array] = {}
    for axis in range(3):
        for end, corner in ((0, start), (-1, np.where(np.arange(3) == axis, stop - 1, start))):
            if shared[2 - axis] if end else start[axis] > 0:
                # Both blocks see the same plane, and so number its patches alike.
                patches, number = number_pieces(ids.take(end, 2 - axis))
                under = _value_of_each(patches, number, pieces.take(end, 2 - axis))
                walls[axis, *corner.tolist()] = under - 1
    voxels = np.bincount(own.reshape(-1), minlength=count + 1)[1:]
    return _Pieces(_value_of_each(pieces, count, ids), voxels, walls)


def _value_of_each(pieces: Array, count: int, values: Array) -> Array:
    each = np.zeros(count + 1, values.dtype)
    each[pieces] = values
    return each[1:]
