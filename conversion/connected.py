"""The connected pieces of labels. Voxels of one id that touch, even at a corner, are connected.

They are found among runs, which is many times quicker than a search of every voxel.
"""

from typing import NamedTuple

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.runs import Runs, find_runs


class Pieces(NamedTuple):
    """The pieces of an array, numbered from 0 in the order of their first voxels."""

    shape: tuple[int, ...]
    runs: Runs
    of_run: Array
    first_run: Array  # of each piece

    @property
    def ids(self) -> Array:
        ids: Array = self.runs.ids[self.first_run]
        return ids

    def painted(self) -> Array:
        """The array with each voxel's piece, and -1 in the background."""
        begins = self.runs.row * self.shape[-1]
        edges = np.stack([begins + self.runs.start, begins + self.runs.stop], axis=1).ravel()
        values = np.full(len(edges) + 1, -1, np.int32)
        values[1::2] = self.of_run
        lengths = np.diff(edges, prepend=0, append=np.prod(self.shape))
        return values.repeat(lengths).reshape(self.shape)


def find_pieces(ids: Array) -> Pieces:
    """In a `(y, x)` or `(z, y, x)` array."""
    runs, (height, width) = find_runs(ids), ids.shape[-2:]
    # A spare column and a spare row keep the end of one row or plane away from the next one.
    line, plane = width + 1, (width + 1) * (height + 1)
    begins = (runs.row + runs.row // height) * line
    start, stop = begins + runs.start, begins + runs.stop
    of_run = np.arange(len(start))
    for shift in (line, plane, plane - line, plane + line)[: 4 if ids.ndim == 3 else 1]:
        first = np.searchsorted(stop, start + shift)
        run, place = counted_out(np.searchsorted(start, stop + shift, "right") - first)
        other = first[run] + place
        alike = runs.ids[run] == runs.ids[other]
        of_run = linked_groups(of_run[run[alike]], of_run[other[alike]], len(start))[of_run]
    _, first_run, of_run = np.unique(of_run, return_index=True, return_inverse=True)
    return Pieces(ids.shape, runs, of_run, first_run)


def linked_groups(a: Array, b: Array, count: int) -> Array:
    """The group of each of `count` things, where thing `a[i]` is linked to thing `b[i]`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(a), bool), (a, b)), (count, count))
    groups: Array = connected_components(links, directed=False)[1]
    return groups


def counted_out(counts: Array) -> tuple[Array, Array]:
    """For each of `counts.sum()` items, the index of its count, and its place within that."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts).repeat(counts)
