"""Poses: each section's face, turn and shift, solved over all pairs at once.

A pose is the 3×3 matrix from the atlas to a section.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.matches import Link, Pair
from atlaspress.conversion.registration.pictures import angle_of, shift, turn
from atlaspress.conversion.registration.portraits import Sketch

Poses = dict[int, Floats]

_FACE_WINDOW = 3  # how many sections apart a link may be and still vote on their faces
# In units of a match's score: what mirroring one more section must gain, and what each change
# of face along the series must gain.
_MIRROR_COST = 0.02
_CHANGE_COST = 0.06
_CERTAIN = 1e6


def find_face_down(
    numbers: Sequence[int],
    links: Mapping[Pair, Link],
    face_down: Collection[int],
    face_up: Collection[int],
) -> set[int]:
    """The sections that must be mirrored for their links to score best, by dynamic programming.

    Mirroring has a cost, so that a near-symmetric section is mirrored only on decisive evidence,
    and most of a series stays as it is.
    """
    # For the faces of the last few sections: the least cost, and a bit for each mirrored rank.
    paths: dict[tuple[bool, ...], tuple[float, int]] = {(): (0.0, 0)}
    for rank, number in enumerate(numbers):
        earlier = numbers[max(0, rank - _FACE_WINDOW) : rank]
        gains = [_gain_if_opposite(links.get((other, number))) for other in earlier]
        own = -_CERTAIN if number in face_down else _CERTAIN if number in face_up else _MIRROR_COST
        grown: dict[tuple[bool, ...], tuple[float, int]] = {}
        for (faces, (cost, bits)), down in itertools.product(paths.items(), (False, True)):
            cost += own * down + _CHANGE_COST * (bool(faces) and faces[-1] != down)
            cost -= sum(gain for gain, face in zip(gains, faces, strict=True) if face != down)
            state = (*faces, down)[-_FACE_WINDOW:]
            if state not in grown or cost < grown[state][0]:
                grown[state] = cost, bits | down << rank
        paths = grown
    _, bits = min(paths.values())
    return {number for rank, number in enumerate(numbers) if bits >> rank & 1}


def _gain_if_opposite(link: Link | None) -> float:
    return link.opposite.score - link.same.score if link else 0.0


def solve_poses(
    sketches: Mapping[int, Sketch],
    affines: Mapping[Pair, Floats],
    trust: Floats,
    mirrored: Collection[int],
) -> Poses:
    """The poses that agree best with fits that connect all sections. A few may be wrong."""
    numbers = list(sketches)
    faces = {n: shift(sketches[n].centre_nm) @ turn(0, mirrored=n in mirrored) for n in numbers}
    if not affines:
        return faces
    rank = {number: index for index, number in enumerate(numbers)}
    edges = np.array([(rank[a], rank[b]) for a, b in affines])
    between = [np.linalg.inv(faces[b]) @ m @ faces[a] for (a, b), m in affines.items()]
    turns = np.array([[angle_of(matrix)] for matrix in between])
    angles, agreement = _solve_differences(edges, turns, trust, np.radians(3), period=2 * np.pi)
    # The first section's centre, seen from the second's, along the atlas's axes.
    steps = np.array(
        [
            apply_affine(turn(-angles[b, 0]), m[:2, 2])
            for (_, b), m in zip(edges, between, strict=True)
        ]
    )
    tolerance = 0.02 * float(np.median([sketch.extent_nm for sketch in sketches.values()]))
    shifts, _ = _solve_differences(edges, steps, trust * agreement, tolerance)
    return {n: faces[n] @ turn(angles[i, 0]) @ shift(shifts[i]) for n, i in rank.items()}


def _solve_differences(
    edges: Array, steps: Floats, trust: Floats, tolerance: float, period: float | None = None
) -> tuple[Floats, Floats]:
    """Values whose differences along `(first, second)` edges are `steps`, and each edge's fit.

    The most trusted spanning tree gives the start, and reweighted least squares the rest.
    """
    count, rows = edges.max() + 1, np.arange(len(edges))
    signs = np.tile([-1.0, 1.0], len(edges))
    differences = sparse.csr_array((signs, (np.repeat(rows, 2), edges.ravel())))
    anchor = sparse.diags_array(np.eye(1, count)[0])
    graph = sparse.csr_array((1 / (trust + 1e-9), tuple(edges.T)), shape=(count, count))
    tree = csgraph.minimum_spanning_tree(graph).tocsr()
    weights = (np.asarray(tree[edges[:, 0], edges[:, 1]]).ravel() > 0).astype(float)
    values, misses = np.zeros((count, steps.shape[1])), steps
    for _ in range(8):
        weighted = differences.T @ sparse.diags_array(weights)
        change = spsolve((weighted @ differences + anchor).tocsc(), weighted @ misses)
        values += change.reshape(values.shape)
        misses = steps - differences @ values
        if period:
            misses = (misses + period / 2) % period - period / 2
        agreement = 1 / (1 + np.square(misses / tolerance).sum(axis=1)) ** 2
        weights = np.maximum(trust * agreement, 1e-7)
    return values, agreement
