"""The elastic solve: every section's displacement at once, from the fine matches of neighbours.

Cosine waves across the plane turn the one large problem into a small one along z for each wave,
which `mounting` solves. Long waves are mostly stretching on the slide, and are undone; short
ones are mostly anatomy, and are kept. The series itself says where the one turns into the other.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy import fft

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.grids import Grid, Stack
from atlaspress.conversion.registration.matches import Match
from atlaspress.conversion.registration.mounting import elastic_mountings, relative_scatter
from atlaspress.conversion.registration.pictures import fit_rigid
from atlaspress.conversion.registration.poses import Poses

_ROUNDS = 2
_BANDS_AN_OCTAVE = 3


def solve_elastic(
    poses: Poses, matches: Mapping[tuple[int, int], Match], grid: Grid, depths: Array
) -> Stack:
    """The transforms of a chain of sections, each of which is matched to the next."""
    poses = dict(poses)
    fields = np.zeros((len(poses), *grid.shape, 2), np.float32)
    scatter = np.ones(len(poses))
    for _ in range(_ROUNDS if matches else 0):
        steps, weights = _measure_steps(poses, fields, matches, grid)
        fields = _mountings(steps, grid, depths, scatter)
        energies = np.einsum("zyxc,zyxc,yx->z", fields, fields, weights)
        scatter = relative_scatter(energies, 8)
    if matches:
        _measure_steps(poses, fields, matches, grid)
    return {n: grid.transform(poses[n], field) for n, field in zip(poses, fields, strict=True)}


def _measure_steps(
    poses: Poses, fields: Array, matches: Mapping[tuple[int, int], Match], grid: Grid
) -> tuple[Array, Array]:
    """What each field would have to add to the one before for a perfect match; and the mean trust.

    Whatever turn and shift is left between two sections goes into `poses` on the way.
    """
    nodes = grid.nodes_nm
    steps = np.empty((len(poses) - 1, *grid.shape, 2), np.float32)
    total = np.zeros(grid.shape, np.float32)
    for rank, (a, b) in enumerate(pairwise(poses)):
        match = matches[a, b]
        on_first = apply_affine(poses[a], nodes + fields[rank])
        trust = match.trust_at(on_first)
        reached = apply_affine(np.linalg.inv(poses[b]), match.to_moving(on_first))
        expected = nodes + fields[rank + 1]
        change = _robust_rigid(expected, reached, trust)
        poses[b] = poses[b] @ change
        steps[rank] = apply_affine(np.linalg.inv(change), reached) - nodes - fields[rank]
        total += trust
    return steps, total / len(steps)


def _robust_rigid(source: Floats, target: Floats, trust: Array) -> Floats:
    """A rigid fit that follows the tissue that stays, rather than the outlines that change."""
    weights = trust
    for _ in range(2):
        misses = np.square(apply_affine(fit_rigid(source, target, weights), source) - target).sum(
            -1
        )
        usual = float((misses * weights).sum() / (weights.sum() + 1e-12))
        weights = trust / (1 + misses / (usual + 1e-12))
    return fit_rigid(source, target, weights)


def _mountings(steps: Array, grid: Grid, depths: Array, scatter: Array) -> Array:
    rows, columns = grid.shape
    cycles = np.hypot(np.arange(rows)[:, None] / rows, np.arange(columns) / columns) * max(
        grid.shape
    )
    bands = np.round(_BANDS_AN_OCTAVE * np.log2(np.maximum(cycles, 1.4))).astype(int)
    waves = fft.dctn(steps, axes=(1, 2), norm="ortho", overwrite_x=True).reshape(len(steps), -1)
    mountings = elastic_mountings(waves, np.repeat(bands.ravel(), 2), depths, scatter)
    mountings = mountings.reshape(-1, rows, columns, 2)
    return np.asarray(fft.idctn(mountings, axes=(1, 2), norm="ortho", overwrite_x=True))
