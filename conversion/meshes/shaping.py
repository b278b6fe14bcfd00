"""Small corrections that put a smoothed, simplified mesh back on its labels.

`walls` holds two corners of a box around a mesh. Vertices on it are shared with other blocks and
never move, and no other vertex reaches it.
"""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.meshes import Mesh
from atlaspress.conversion.meshes.quadrics import dot, face_normals, sum_at_corners

_INFLATION_CELLS = (-0.3, 0.7)  # the limits; a lone voxel needs most of the upper one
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
    free, faces, total = free_vertices(mesh, walls), mesh.faces.T, 0.0
    for _ in range(4):
        normals = face_normals(np.ascontiguousarray(mesh.vertices.T), faces)
        gradient = sum_at_corners(normals / 6, faces, len(free))[:, free]
        lengths = np.sqrt(dot(gradient, gradient)) + 1e-9
        if not free.any():
            break
        missing = volume - enclosed_volume(mesh, walls[0])
        step = np.clip(total + missing / lengths.sum(), *_INFLATION_CELLS) - total
        vertices, total = mesh.vertices.copy(), total + step
        vertices[free] = kept_off(vertices[free] + (step * gradient / lengths).T, walls)
        mesh = Mesh(vertices, mesh.faces)
        if abs(step) < 0.03:
            break
    return mesh


def reaching(mesh: Mesh, bounds: Array, slack: Array, walls: Array) -> Mesh:
    """The mesh with its outermost vertices within `slack` of the `bounds` that they are near."""
    free = free_vertices(mesh, walls)
    points = mesh.vertices[free].astype(float)
    for axis, (side, sign) in ((axis, end) for axis in range(3) for end in enumerate((-1, 1))):
        over = sign * (points[:, axis] - bounds[side, axis])
        if len(over) and -1 < over.max() < -slack[axis]:
            points[over.argmax(), axis] -= sign * (over.max() + slack[axis])
        # Squeezed rather than clipped, so that no two vertices come to coincide.
        squeezed = slack[axis] * np.tanh(over.clip(0) / slack[axis])
        points[:, axis] += sign * (squeezed - over.clip(0))
    vertices = mesh.vertices.copy()
    vertices[free] = kept_off(points, walls)
    return Mesh(vertices, mesh.faces)
