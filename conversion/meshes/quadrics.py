"""Garland and Heckbert's error quadrics, for many vertices at once.

A quadric gives the area-weighted sum of squared distances to some planes, as `d'Ad + 2b'd + c` for
a displacement `d` from its own vertex, which keeps float32 precise. Its ten rows are xx, yy, zz,
xy, xz and yz of `A`, then `b`, then `c`. Vectors have x, y and z in their first axis.
"""

import numpy as np

from atlaspress.atlas.geometry import Array

_PULL = 0.003  # towards the start, where the planes leave a direction free


def face_normals(points: Array, faces: Array) -> Array:
    """Twice the area vector of each face."""
    a, b, c = (points.take(corner, axis=1) for corner in faces)
    (ux, uy, uz), (vx, vy, vz) = b - a, c - a
    return np.array([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx])


def dot(u: Array, v: Array) -> Array:
    product: Array = u[0] * v[0] + u[1] * v[1] + u[2] * v[2]
    return product


def sum_at_corners(values: Array, faces: Array, vertices: int) -> Array:
    """For each row of values on faces, their sum around each vertex."""
    sums = np.zeros((len(values), vertices), values.dtype)
    for total, row in zip(sums, values, strict=True):
        for corner in faces:
            np.add.at(total, corner, row)
    return sums


def vertex_quadrics(normals: Array, faces: Array, vertices: int) -> Array:
    """The quadric of the faces around each vertex, which take a third of each."""
    weighted = normals / (6 * np.sqrt(dot(normals, normals)) + 1e-12)
    products = weighted[[0, 1, 2, 0, 0, 1]] * normals[[0, 1, 2, 1, 2, 2]]
    return np.pad(sum_at_corners(products, faces, vertices), ((0, 4), (0, 0)))


def area(quadrics: Array) -> Array:
    trace: Array = quadrics[0] + quadrics[1] + quadrics[2]
    return trace


def shifted(quadrics: Array, by: Array) -> Array:
    """The same errors as seen from moved vertices, so that the last row is the error there."""
    xx, yy, zz, xy, xz, yz = quadrics[:6]
    result = quadrics.copy()
    result[6] += dot(np.array([xx, xy, xz]), by)
    result[7] += dot(np.array([xy, yy, yz]), by)
    result[8] += dot(np.array([xz, yz, zz]), by)
    result[9] += dot(quadrics[6:9] + result[6:9], by)
    return result


def best_move(quadrics: Array) -> Array:
    """The displacement with the least error, by Cramer's rule."""
    (xx, yy, zz), (xy, xz, yz) = (
        quadrics[:3] / area(quadrics) + _PULL,
        quadrics[3:6] / area(quadrics),
    )
    xy_, xz_, yz_ = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    adjugate = np.array(
        [
            [yy * zz - yz * yz, xy_, xz_],
            [xy_, xx * zz - xz * xz, yz_],
            [xz_, yz_, xx * yy - xy * xy],
        ]
    )
    determinant = xx * adjugate[0, 0] + xy * xy_ + xz * xz_
    move: Array = dot(adjugate, quadrics[6:9]) / (-determinant * area(quadrics))
    return move
