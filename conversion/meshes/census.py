"""The one pass over a label volume. It leaves each id's runs on disk, for any grid to sample."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import Array, IntXYZ
from atlaspress.atlas.precomputed import Volume
from atlaspress.conversion.runs import Runs, find_runs
from atlaspress.conversion.tasks import Task

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.conversion.workshop import Workshop

MOST_STRUCTURES = 200_000

_BLOCK_XYZ = (512, 512, 32)
_LEAST_BLOCKS_PER_TASK = 6
_MOST_TASKS = 2000
_RUN_BYTES = 8  # start, stop, y and z within the block, as uint16


class Span(NamedTuple):
    """The runs of one id within one block."""

    path: Path
    first: int
    runs: int
    corner: IntXYZ  # of the block
    low: IntXYZ  # of the box around the voxels
    high: IntXYZ
    voxels: int

    def read(self) -> Array:
        """Four rows: start, stop, y and z of each run, in the voxels of the whole volume."""
        with self.path.open("rb") as file:
            file.seek(_RUN_BYTES * self.first)
            local = np.frombuffer(file.read(_RUN_BYTES * self.runs), np.uint16).reshape(-1, 4)
        runs: Array = np.add(local.T, np.array(self.corner)[[0, 0, 1, 2], None], order="C")
        return runs


@dataclass(frozen=True)
class Census:
    """Where each id lies, and about how much it touches each other id."""

    spans: dict[int, list[Span]]
    contacts: dict[int, dict[int, Array]]  # voxel faces across x, y and z; 0 is the background

    def faces(self, members: Iterable[int]) -> Array:
        """About how many voxel faces across x, y and z the union of some ids has."""
        inner = set(members)
        outer = (n for i in inner for other, n in self.contacts[i].items() if other not in inner)
        total: Array = sum(outer, np.full(3, 2.0))
        return total


class Counts(NamedTuple):
    """How many voxels each id has."""

    voxels: dict[int, int]
    by_plane: Array  # uint64 rows of plane, id and voxels; a plane and id may have several


class _Block(NamedTuple):
    """What one block holds."""

    corner: IntXYZ
    ids: Array
    spans: Array  # for each id: its first run, its runs, its box's low and high, and its voxels
    by_plane: Array
    contacts: tuple[Array, Array, Array]  # pairs of ids, and their faces across x, y and z


def count_voxels(name: str, volume: Volume, workshop: "Workshop") -> Counts:
    """The counts in a stored layer, whose path names its content."""

    def count() -> Counts:
        rows = [block.by_plane for block in _blocks(name, volume, workshop)]
        by_plane = np.concatenate([np.empty((0, 3), np.uint64), *rows])
        ids, places = np.unique(by_plane[:, 1], return_inverse=True)
        _check_number(name, len(ids))
        voxels = np.bincount(places, by_plane[:, 2].astype(float)).astype(np.int64)
        return Counts(dict(zip(ids.tolist(), voxels.tolist(), strict=True)), by_plane)

    return Task(count, _folder(volume, workshop) / "counts")()


def take_census(name: str, volume: Volume, workshop: "Workshop") -> Census:
    """The census, from the same pass as `count_voxels`."""
    census, folder = Census(defaultdict(list), defaultdict(dict)), _folder(volume, workshop)
    for block in _blocks(name, volume, workshop):
        path = _runs_file(folder, block.corner)
        for label, row in zip(block.ids.tolist(), block.spans.tolist(), strict=True):
            low, high = tuple(row[2:5]), tuple(row[5:8])
            census.spans[label].append(Span(path, row[0], row[1], block.corner, low, high, row[8]))
        own, others, faces = block.contacts
        for label, other, more in zip(own.tolist(), others.tolist(), faces, strict=True):
            census.contacts[label][other] = census.contacts[label].get(other, 0) + more
    return census


def _folder(volume: Volume, workshop: "Workshop") -> Path:
    return workshop.folder("census", volume.path.name)


def _runs_file(folder: Path, corner: IntXYZ) -> Path:
    return folder / "runs" / "-".join(map(str, corner))


def _check_number(name: str, ids: int) -> None:
    if ids > MOST_STRUCTURES:
        raise InputError(
            f"'{name}' holds over {MOST_STRUCTURES:,} different ids, which is the limit. "
            "If it is a picture, list it under [images]."
        )


def _blocks(name: str, volume: Volume, workshop: "Workshop") -> Iterator[_Block]:
    steps = (range(0, n, b) for n, b in zip(volume.levels[0].size_xyz, _BLOCK_XYZ, strict=True))
    corners, folder = [(x, y, z) for x, y, z in product(*steps)], _folder(volume, workshop)
    each = max(_LEAST_BLOCKS_PER_TASK, len(corners) // _MOST_TASKS)
    tasks = (
        Task(partial(_survey, name, volume, corners[at : at + each], folder), folder / str(at))
        for at in range(0, len(corners), each)
    )
    for blocks in workshop.run(f"{name}: tracing outlines", tasks):
        yield from blocks


def _survey(name: str, volume: Volume, corners: list[IntXYZ], folder: Path) -> list[_Block]:
    blocks = []
    for x, y, z in corners:
        across, down, deep = _BLOCK_XYZ
        if box := volume.occupied((x, y, z), (x + across, y + down, z + deep)):
            labels, corner = volume.read(*box)[..., 0], box[0]
            runs = find_runs(labels)
            ids, spans, by_plane = _store(runs, labels.shape[1], corner, folder)
            _check_number(name, len(ids))
            contacts = _contacts(runs, labels, corner, volume.levels[0].size_xyz)
            blocks.append(_Block(corner, ids, spans, by_plane, contacts))
    return blocks


def _store(runs: Runs, rows: int, corner: IntXYZ, folder: Path) -> tuple[Array, Array, Array]:
    order = np.argsort(runs.ids, kind="stable")
    ids, row, start, stop = (column[order] for column in runs)
    z, y = np.divmod(row, rows)
    table = np.stack([start, stop, y, z], axis=1, dtype=np.uint16, casting="unsafe")
    write_bytes(_runs_file(folder, corner), table.tobytes())
    new_id, lengths = np.r_[True, ids[1:] != ids[:-1]], stop - start
    firsts, planes = np.flatnonzero(new_id), np.flatnonzero(new_id | np.r_[True, z[1:] != z[:-1]])
    lows = np.transpose([np.minimum.reduceat(c, firsts) for c in (start, y, z)]) + corner
    highs = np.transpose([np.maximum.reduceat(c, firsts) for c in (stop - 1, y, z)]) + corner + 1
    sizes = np.add.reduceat(lengths, firsts)
    spans = np.c_[firsts, np.diff(firsts, append=len(ids)), lows, highs, sizes]
    by_plane = z[planes] + corner[2], ids[planes], np.add.reduceat(lengths, planes)
    return ids[firsts], spans, np.stack(by_plane, axis=1, dtype=np.uint64, casting="unsafe")


def _contacts(
    runs: Runs, labels: Array, corner: IntXYZ, size: IntXYZ
) -> tuple[Array, Array, Array]:
    """Estimated from one voxel of each of a sample of runs, which is enough to plan by."""
    stride = 1 + 2 * (len(runs.ids) // 2500)
    ids, row, start, stop = (column[::stride] for column in runs)
    z, y = np.divmod(row, labels.shape[1])
    probe = start + np.arange(len(ids)) * 7919 % (stop - start)
    others, faces = [], []
    for axis, step in product(range(3), (-1, 1)):
        at = [probe, y, z]
        at[axis] = (start - 1 if step < 0 else stop) if axis == 0 else at[axis] + step
        beyond = (at[axis] + corner[axis] < 0) | (at[axis] + corner[axis] >= size[axis])
        at[axis] = at[axis].clip(0, labels.shape[2 - axis] - 1)
        others.append(np.where(beyond, 0, labels[at[2], at[1], at[0]]))
        faces.append(np.outer(stop - start if axis else np.ones(len(ids)), np.eye(3)[axis]))
    own, other = np.tile(ids, 6), np.concatenate(others)
    touching = own != other
    names, codes = np.unique(np.stack([own[touching], other[touching]]), return_inverse=True)
    pairs, group = np.unique(codes[0] * len(names) + codes[1], return_inverse=True)
    totals = np.zeros((len(pairs), 3))
    np.add.at(totals, group, stride * np.concatenate(faces)[touching])
    first, second = np.divmod(pairs, max(len(names), 1))
    return names[first], names[second], totals
