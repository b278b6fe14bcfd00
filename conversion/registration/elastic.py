"""The elastic solve: every section's displacement at once, from the fine matches of neighbours.

Cosine waves across the plane turn the one large problem into a small one along z for each wave,
which `mounting` solves. Long waves are mostly stretching on the slide, and are undone; short
ones are mostly anatomy, and are kept. The series itself says where the one turns into the other.
"""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import fft

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.grids import Grid
from atlaspress.conversion.registration.matches import Match, Pair
from atlaspress.conversion.registration.mounting import elastic_filter, relative_scatter
from atlaspress.conversion.registration.pictures import fit_rigid
from atlaspress.conversion.registration.poses import Poses
from atlaspress.conversion.registration.shelves import Stack, Table

_ROUNDS = 2
_BANDS_AN_OCTAVE = 3
_SAMPLED_WAVES = 48  # of a band, for its statistics
_HELD_VALUES = 250_000


@dataclass(frozen=True)
class _Waves:
    """A field for each section, as cosine waves in the order of their length."""

    table: Table
    shape: tuple[int, int]

    @cached_property
    def _bands(self) -> Array:
        rows, columns = self.shape
        cycles = np.hypot(np.arange(rows)[:, None] / rows, np.arange(columns) / columns)
        octaves = np.log2(np.maximum(cycles * max(self.shape), 1.4))
        return np.repeat(np.round(_BANDS_AN_OCTAVE * octaves), 2)

    @cached_property
    def _order(self) -> Array:
        # Shuffled within each band, so that its first waves are a fair sample.
        return np.lexsort((np.arange(len(self._bands)) * 0.618034 % 1, self._bands))

    def field(self, rank: int) -> Array:
        waves = np.empty(self.table.width, np.float32)
        waves[self._order] = self.table.read(range(rank, rank + 1))[0]
        return np.asarray(fft.idctn(waves.reshape(*self.shape, 2), axes=(0, 1), norm="ortho"))

    def put(self, rank: int, field: Array) -> None:
        waves = fft.dctn(field.astype(np.float32), axes=(0, 1), norm="ortho")
        self.table.write(rank, 0, waves.ravel()[None, self._order])

    def filter(self, depths: Array, scatter: Array) -> None:
        """Replace the steps from each section to the next by the mountings behind them."""
        steps, width = range(len(depths) - 1), max(1, _HELD_VALUES // len(depths))
        ends = np.unique(self._bands, return_counts=True)[1].cumsum().tolist()
        for band in map(range, [0, *ends], ends):
            sample = self.table.read(steps, band[:_SAMPLED_WAVES])
            mountings = elastic_filter(sample, depths, scatter)
            for start in range(0, len(band), width):
                some = band[start : start + width]
                self.table.write(0, some.start, mountings(self.table.read(steps, some)))


def solve_elastic(
    stack: Stack, poses: Poses, matches: Mapping[Pair, Match], grid: Grid, depths: Array
) -> None:
    """Put the transforms of a chain of sections on the stack. Each is matched to the next."""
    poses, ranks = dict(poses), range(len(poses))
    with tempfile.TemporaryFile(dir=stack.folder) as file:
        waves = _Waves(Table(file, grid.nodes_nm.size), grid.shape)
        for rank in ranks:
            waves.put(rank, np.zeros_like(grid.nodes_nm))
        scatter = np.ones(len(poses))
        for _ in range(_ROUNDS):
            weights = np.zeros(grid.shape)
            for rank, (step, trust) in enumerate(_steps(poses, waves, matches, grid)):
                waves.put(rank, step)
                weights += trust
            waves.filter(depths, scatter)
            energies = [np.einsum("yxc,yx->", waves.field(rank) ** 2, weights) for rank in ranks]
            scatter = relative_scatter(np.array(energies), 8)
        for _ in _steps(poses, waves, matches, grid):
            pass
        for rank, (number, pose) in enumerate(poses.items()):
            stack[number] = grid.transform(pose, waves.field(rank))


def _steps(
    poses: Poses, waves: _Waves, matches: Mapping[Pair, Match], grid: Grid
) -> Iterator[tuple[Array, Array]]:
    """What each field would have to add to the one before for a perfect match; and its trust.

    Whatever turn and shift is left between two sections goes into `poses` on the way.
    """
    places = (grid.nodes_nm + waves.field(rank) for rank in range(len(poses)))
    for (a, b), (first, second) in zip(pairwise(poses), pairwise(places), strict=True):
        match, on_first = matches[a, b], apply_affine(poses[a], first)
        trust = match.trust_at(on_first)
        reached = apply_affine(np.linalg.inv(poses[b]), match.to_moving(on_first))
        change = _robust_rigid(second, reached, trust)
        poses[b] = poses[b] @ change
        yield apply_affine(np.linalg.inv(change), reached) - first, trust


def _robust_rigid(source: Floats, target: Floats, trust: Array) -> Floats:
    """A rigid fit that follows the tissue that stays, rather than the outlines that change."""
    weights = trust
    for _ in range(2):
        reached = apply_affine(fit_rigid(source, target, weights), source)
        misses = np.square(reached - target).sum(axis=-1)
        usual = float((misses * weights).sum() / (weights.sum() + 1e-12))
        weights = trust / (1 + misses / (usual + 1e-12))
    return fit_rigid(source, target, weights)
