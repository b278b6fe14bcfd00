"""Small corrections that put a smoothed, simplified mesh back on its labels.

`walls` holds two corners of a box around a mesh. Vertices on it are shared with other blocks and
never move, and no other vertex reaches it.
"""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.meshes import Mesh
from atlaspress.conversion.meshes.quadrics import dot, face_normals, sum_at_corners

_INFLATION_CELLS = (-0.3, 0.7)  # the limits; a lone voxel needs most of the upper one
_FULL_EDGE_CELLS = 0.7
_LONGEST_REACH_CELLS = 8
_GAP = 0.04


def restricted(mesh: Mesh, faces_kept: Array) -> Mesh:
    """Some of the faces, with only their vertices."""
    faces, used = mesh.faces[faces_kept], np.zeros(len(mesh.vertices), bool)
    used[faces] = True
    return Mesh(mesh.vertices[used], (np.cumsum(used) - 1)[faces])


def enclosed_volume(mesh: Mesh, apex: Array) -> float:
    """The volume within a closed mesh, or within the cone from `apex` to an open one."""
    points, faces = np.ascontiguousarray((mesh.vertices - apex).T), mesh.faces.T
    return float(dot(points.take(faces[0], axis=1), face_normals(points, faces)).sum() / 6)


def free_vertices(mesh: Mesh, walls: Array) -> Array:
    free: Array = ((mesh.vertices > walls[0]) & (mesh.vertices < walls[1])).all(axis=1)
    return free


def kept_off(points: Array, walls: Array) -> Array:
    """Points, axes last, moved to the inside of the walls."""
    inner: Array = points.clip(walls[0] + _GAP, walls[1] - _GAP).astype(np.float32)
    return inner


def inflated(mesh: Mesh, volume: float, walls: Array) -> Mesh:
    """The mesh with its faces moved evenly in or out, so that it encloses `volume`."""
    faces, total = mesh.faces.T, 0.0
    # Where edges are short, vertices move less, or a speck could be turned inside out.
    weights = (_shortest_edges(mesh) / _FULL_EDGE_CELLS).clip(max=1) * free_vertices(mesh, walls)
    free = weights > 0
    for _ in range(4 if free.any() else 0):
        normals = face_normals(np.ascontiguousarray(mesh.vertices.T), faces)
        gradient = sum_at_corners(normals / 6, faces, len(free))
        lengths = np.sqrt(dot(gradient, gradient)) + 1e-9
        wanted = (volume - enclosed_volume(mesh, walls[0])) / (lengths * weights).sum()
        step = np.clip(total + wanted, *_INFLATION_CELLS) - total
        moved = kept_off(mesh.vertices + (step * weights * gradient / lengths).T, walls)
        mesh, total = Mesh(np.where(free[:, None], moved, mesh.vertices), mesh.faces), total + step
        if abs(step) < 0.03:
            break
    return mesh


def _shortest_edges(mesh: Mesh) -> Array:
    tails, heads = mesh.faces.reshape(-1), mesh.faces[:, [1, 2, 0]].reshape(-1)
    edges = (mesh.vertices[tails] - mesh.vertices[heads]).T
    shortest = np.full(len(mesh.vertices), np.inf, edges.dtype)
    np.minimum.at(shortest, tails, dot(edges, edges))
    return np.sqrt(shortest)


def confined(mesh: Mesh, bounds: Array, slack: Array, walls: Array) -> Mesh:
    """The mesh squeezed to within `slack` of `bounds`. Clipping would make vertices coincide."""
    within = mesh.vertices.clip(*bounds)
    squeezed = kept_off(within + slack * np.tanh((mesh.vertices - within) / slack), walls)
    return Mesh(np.where(free_vertices(mesh, walls)[:, None], squeezed, mesh.vertices), mesh.faces)


def reaching(mesh: Mesh, tip: Array, axis: int, walls: Array) -> Mesh:
    """The mesh with its vertex nearest to `tip` drawn out to it along one axis."""
    distances = np.where(
        free_vertices(mesh, walls), np.abs(mesh.vertices - tip).max(axis=1), np.inf
    )
    vertices, nearest = mesh.vertices.copy(), distances.argmin()
    if distances[nearest] < _LONGEST_REACH_CELLS:
        vertices[nearest, axis] = kept_off(tip, walls)[axis]
    return Mesh(vertices, mesh.faces)
