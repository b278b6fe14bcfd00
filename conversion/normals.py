"""The normals with which meshes are shaded."""

import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.atlas.meshes import Mesh


def at_vertices(mesh: Mesh, area_vectors: Array) -> Array:
    """For each vertex, the sum of the vectors of the faces around it."""
    corners, count = mesh.faces.ravel(), len(mesh.vertices)
    return np.stack([np.bincount(corners, part.repeat(3), count) for part in area_vectors.T], 1)


def unit(vectors: Array) -> Array:
    """Float32 rows of length one. A row of zeros points along z."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled = np.where(lengths > 0, vectors / np.where(lengths > 0, lengths, 1), (0, 0, 1))
    return scaled.astype("<f4")
