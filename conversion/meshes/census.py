"""The one pass over a label volume. It leaves each id's runs on disk, for any grid to sample."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import Array, IntXYZ
from atlaspress.atlas.precomputed import Volume
from atlaspress.conversion.runs import Runs, find_runs
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_BLOCK_XYZ = (512, 512, 32)
_BLOCKS_PER_TASK = 6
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


Findings = tuple[list[tuple[int, Span]], list[tuple[int, int, Array]]]


def take_census(volume: Volume, scratch: Path, workshop: Workshop, title: str) -> Census:
    """Read the finest level once."""
    steps = (range(0, n, b) for n, b in zip(volume.levels[0].size_xyz, _BLOCK_XYZ, strict=True))
    corners = [(x, y, z) for x, y, z in product(*steps)]
    tasks = (
        Task(
            partial(_survey, volume, corners[at : at + _BLOCKS_PER_TASK], scratch),
            scratch / f"census-{at}",
        )
        for at in range(0, len(corners), _BLOCKS_PER_TASK)
    )
    census = Census(defaultdict(list), defaultdict(dict))
    for spans, contacts in workshop.run(title, tasks):
        for label, span in spans:
            census.spans[label].append(span)
        for label, other, faces in contacts:
            census.contacts[label][other] = census.contacts[label].get(other, 0) + faces
    return census


def _survey(volume: Volume, corners: list[IntXYZ], scratch: Path) -> Findings:
    found: Findings = ([], [])
    for corner in corners:
        x, y, z = np.minimum(np.add(corner, _BLOCK_XYZ), volume.levels[0].size_xyz).tolist()
        labels = volume.read(corner, (x, y, z))[..., 0]
        runs = find_runs(labels)
        if len(runs.ids):
            path = scratch / "runs" / "-".join(map(str, corner))
            found[0].extend(_store(runs, labels.shape[1], corner, path))
            found[1].extend(_contacts(runs, labels, corner, volume.levels[0].size_xyz))
    return found


def _store(runs: Runs, rows: int, corner: IntXYZ, path: Path) -> Iterator[tuple[int, Span]]:
    order = np.argsort(runs.ids, kind="stable")
    ids, row, start, stop = (column[order] for column in runs)
    z, y = np.divmod(row, rows)
    table = np.stack([start, stop, y, z], axis=1, dtype=np.uint16, casting="unsafe")
    write_bytes(path, table.tobytes())
    firsts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]])
    lows = np.transpose([np.minimum.reduceat(c, firsts) for c in (start, y, z)]) + corner
    highs = np.transpose([np.maximum.reduceat(c, firsts) for c in (stop - 1, y, z)]) + corner + 1
    columns = ids[firsts], firsts, np.diff(firsts, append=len(ids)), lows, highs
    sizes = np.add.reduceat(stop - start, firsts).tolist()
    for label, first, count, low, high, size in zip(
        *(column.tolist() for column in columns), sizes, strict=True
    ):
        yield label, Span(path, first, count, corner, tuple(low), tuple(high), size)


def _contacts(
    runs: Runs, labels: Array, corner: IntXYZ, size: IntXYZ
) -> Iterator[tuple[int, int, Array]]:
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
    labels_of, others_of = (names[code].tolist() for code in np.divmod(pairs, max(len(names), 1)))
    return zip(labels_of, others_of, totals, strict=True)
