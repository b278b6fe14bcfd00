"""Simplification that keeps a surface closed, manifold and of the same topology.

The fast simplifiers on offer tear closed meshes, and the one that does not is several times slower
and cannot hold a block's border still. Here each round contracts a matching of cheap edges all at
once, and then takes back the contractions that folded a face or pinched the surface.
"""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.meshes import Mesh
from atlaspress.conversion.meshes import quadrics as q
from atlaspress.conversion.meshes.shaping import free_vertices, kept_off

_FEWEST_FACES = 64
_WORTHWHILE_SHARE, _WORTHWHILE_FACES = 0.08, 300  # what a round must remove to earn another
_MATCHING_ROUNDS = 3
_LEAST_COSINE = 0.4  # between a face's normals before and after a round
_AVERAGING_AREA = 40  # error is averaged over no more than this, or a long fibre could lose its tip
_LENGTH_COST = 0.002  # prefers short edges, and so well-shaped faces, where the surface is flat


def simplify(mesh: Mesh, tolerance: float, walls: Array) -> Mesh:
    """Fewer faces, whose vertices lie within `tolerance` (RMS) of the planes that they replace.

    `walls` holds two corners of a box around the mesh. Vertices on it stay exactly as they are.
    """
    points = np.array(mesh.vertices.T, np.float32, order="C")
    faces = np.array(mesh.faces.T, np.intp, order="C")

    free = free_vertices(mesh, walls)
    normals = q.face_normals(points, faces)
    quadrics = q.vertex_quadrics(normals, faces, len(free))
    quadrics[:3] += 1e-9
    chance = np.random.default_rng(0)
    while (before := faces.shape[1]) > _FEWEST_FACES:
        keep, drop = _match(points, faces, quadrics, free, tolerance, chance)
        a, b = points.take(keep, axis=1), points.take(drop, axis=1)
        half = (b - a) / 2
        merged = q.shifted(quadrics.take(keep, axis=1), half)
        merged += q.shifted(quadrics.take(drop, axis=1), -half)
        places = kept_off((a + half + q.best_move(merged)).T, walls).T
        merged = q.shifted(merged, places - a - half)
        wanted = merged[9] <= _allowed_error(q.area(merged), tolerance)
        done, faces, normals = _contract(points, faces, normals, keep, drop, places, wanted)
        points[:, keep[done]], quadrics[:, keep[done]] = places[:, done], merged[:, done]
        alive = np.ones(len(free), bool)
        alive[drop[done]] = False
        points, quadrics = points.compress(alive, axis=1), quadrics.compress(alive, axis=1)
        faces, free = (np.cumsum(alive) - 1).take(faces), free[alive]
        if before - faces.shape[1] < max(_WORTHWHILE_SHARE * before, _WORTHWHILE_FACES):
            break
    return Mesh(np.ascontiguousarray(points.T), np.ascontiguousarray(faces.T))


def _allowed_error(area: Array, tolerance: float) -> Array:
    allowed: Array = tolerance**2 * np.minimum(area, _AVERAGING_AREA * max(1, 5 * tolerance) ** 2)
    return allowed


def _edges(faces: Array) -> tuple[Array, Array]:
    """Each inner edge of a manifold once."""
    tails, heads = faces.reshape(-1), faces[[1, 2, 0]].reshape(-1)
    rising = np.flatnonzero(tails < heads)
    return tails.take(rising), heads.take(rising)


def _match(
    points: Array,
    faces: Array,
    quadrics: Array,
    free: Array,
    tolerance: float,
    chance: np.random.Generator,
) -> tuple[Array, Array]:
    """The ends of cheap edges, of which no two share a vertex."""
    a, b = _edges(faces)
    x, y, z = half = (points.take(b, axis=1) - points.take(a, axis=1)) / 2
    xx, yy, zz, xy, xz, yz, _, _, _, error = quadrics.take(a, axis=1) + quadrics.take(b, axis=1)
    error += x * (x * xx + 2 * (y * xy + z * xz)) + y * (y * yy + 2 * z * yz) + z * z * zz
    error /= _allowed_error(xx + yy + zz, tolerance)  # at the middle, so above the best place's
    cheap = np.flatnonzero((error < 2.5) & free.take(a) & free.take(b))
    cost = (np.abs(error) + _LENGTH_COST / tolerance**2 * q.dot(half, half)).take(cheap)
    # Chance keeps an edge that was taken back from blocking its neighbours in every round.
    cost *= 1 + 2 * chance.random(len(cheap), np.float32)
    rank = cost.view(np.int32).astype(np.int64) << 32 | cheap
    tails, heads, taken, chosen = a.take(cheap), b.take(cheap), np.zeros(len(free), bool), []
    for _ in range(_MATCHING_ROUNDS):
        best = np.full(len(free), np.iinfo(np.int64).max)
        np.minimum.at(best, tails, rank)
        np.minimum.at(best, heads, rank)
        won = np.flatnonzero((best.take(tails) == rank) & (best.take(heads) == rank))
        chosen.append(rank.take(won) & 0xFFFFFFFF)
        taken[tails.take(won)] = taken[heads.take(won)] = True
        left = np.flatnonzero(~(taken.take(tails) | taken.take(heads)))
        tails, heads, rank = tails.take(left), heads.take(left), rank.take(left)
    edges = np.concatenate(chosen)
    return a.take(edges), b.take(edges)


def _contract(
    points: Array,
    faces: Array,
    normals: Array,
    keep: Array,
    drop: Array,
    places: Array,
    wanted: Array,
) -> tuple[Array, Array, Array]:
    """Which of the wanted contractions are safe together, and the faces and normals after them."""
    count = points.shape[1]
    keeps, drops, numbers = keep[wanted], drop[wanted], np.flatnonzero(wanted)
    contraction, target, moved = np.full(count, -1), np.arange(count), points.copy()
    contraction[keeps] = contraction[drops] = numbers
    target[drops], moved[:, keeps] = keeps, places[:, wanted]
    new_faces, new_normals = faces.copy(), normals.copy()
    changed = contraction >= 0
    while changed.any():
        touched = np.flatnonzero(changed.take(faces).any(axis=0))
        corners = target.take(faces.take(touched, axis=1))
        old, new = normals.take(touched, axis=1), q.face_normals(moved, corners)
        new_faces[:, touched], new_normals[:, touched] = corners, new
        lengths = np.sqrt(q.dot(old, old) * q.dot(new, new))
        folded = (q.dot(old, new) <= _LEAST_COSINE * lengths) & _proper(corners)
        undo = contraction.take(corners[:, folded]).max(axis=0)
        if not (undo >= 0).any():
            undo = _pinching(new_faces.compress(_proper(new_faces), axis=1), contraction, target)
        undo = undo[undo >= 0]
        ends = np.concatenate([keep[undo], drop[undo]])
        contraction[ends], target[ends], moved[:, ends] = -1, ends, points[:, ends]
        changed = np.zeros(count, bool)
        changed[ends] = True
    proper = _proper(new_faces)
    done = contraction[keep] >= 0
    return done, new_faces.compress(proper, axis=1), new_normals.compress(proper, axis=1)


def _proper(faces: Array) -> Array:
    proper: Array = (faces[0] != faces[1]) & (faces[1] != faces[2]) & (faces[2] != faces[0])
    return proper


def _pinching(faces: Array, contraction: Array, target: Array) -> Array:
    """The contractions that gave an edge more than two faces, or flattened a tetrahedron."""
    tails, heads = _edges(faces)
    edges = np.sort(tails << 32 | heads)
    repeated = edges[1:][edges[1:] == edges[:-1]]
    doubled = np.maximum(contraction[repeated >> 32], contraction[repeated & 0xFFFFFFFF])
    starved = np.bincount(faces.reshape(-1), minlength=len(target)).take(target) < 3
    return np.concatenate([doubled, contraction[starved]])
