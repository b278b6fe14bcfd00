"""Coordinate conventions, in their one home.

- Arrays are indexed `[z, y, x, channel]`. Points, sizes and matrices are in x, y, z order.
- An *index* puts a voxel's centre on a whole number: the first voxel's centre is (0, 0, 0).
- *Layer space* is in nanometres from the outer corner of the first voxel, as in Neuroglancer:
  voxel i spans `[i, i + 1) * voxel_size_nm`. All pyramid levels and the meshes share it.
- *World space* is in nanometres, and all layers share it. In an oriented atlas its axes point to
  the specimen's right, anterior and superior (RAS, as in NIfTI).
"""

import re
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from atlaspress.atlas.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.float64]
IntXYZ = tuple[int, int, int]
FloatXYZ = tuple[float, float, float]

_DIRECTIONS = {
    **dict.fromkeys(("r", "right"), "R"),
    **dict.fromkeys(("l", "left"), "L"),
    **dict.fromkeys(("a", "anterior", "rostral"), "A"),
    **dict.fromkeys(("p", "posterior", "caudal"), "P"),
    **dict.fromkeys(("s", "superior", "dorsal"), "S"),
    **dict.fromkeys(("i", "inferior", "ventral"), "I"),
}


def index_to_nm(index: ArrayLike, voxel_size_nm: ArrayLike) -> Floats:
    """Indices, axes last, as positions in layer space."""
    return (np.asarray(index, np.float64) + 0.5) * np.asarray(voxel_size_nm, np.float64)


def nm_to_index(position_nm: ArrayLike, voxel_size_nm: ArrayLike) -> Floats:
    """Positions in layer space, axes last, as fractional indices."""
    return np.asarray(position_nm, np.float64) / np.asarray(voxel_size_nm, np.float64) - 0.5


def index_to_layer(voxel_size_nm: ArrayLike) -> Floats:
    """`index_to_nm` as a 4×4 matrix."""
    matrix = np.diag([*np.asarray(voxel_size_nm, float), 1.0])
    matrix[:3, 3] = index_to_nm((0, 0, 0), voxel_size_nm)
    return matrix


def apply_affine(matrix: ArrayLike, points: ArrayLike) -> Floats:
    """Move `(..., n)` points by an `(n + 1, n + 1)` or `(n, n + 1)` matrix."""
    at, rows = np.asarray(points, float), np.asarray(matrix, float)
    n = at.shape[-1]
    moved: Floats = at @ rows[:n, :n].T + rows[:n, n]
    return moved


def parse_orientation(text: str) -> str:
    """Where x, y and z grow towards, as three letters: from "RIP" or "right, ventral, caudal"."""
    words = re.findall(r"[a-z]+", text.lower())
    code = "".join(_DIRECTIONS.get(word, "?") for word in (words[0] if len(words) == 1 else words))
    if sorted("RLAPSI".find(letter) // 2 for letter in code) != [0, 1, 2]:
        raise InputError(
            f"'{text}' is not an orientation. Say which way the columns, the rows and the section "
            'numbers run, one from each pair of directions: "right, ventral, posterior" or "RIP".'
        )
    return code


def orientation_matrix(code: str) -> Floats:
    """The 4×4 rotation or reflection that takes axes of orientation `code` to RAS."""
    matrix = np.diag([0.0, 0.0, 0.0, 1.0])
    for column, letter in enumerate(code):
        axis, backwards = divmod("RLAPSI".index(letter), 2)
        matrix[axis, column] = -1.0 if backwards else 1.0
    return matrix


def nearest_axes(affine: Floats) -> Floats:
    """The 4×4 signed permutation that is closest to the directions of a 3×3 or 4×4 matrix."""
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    columns = [0, 1, 2]
    rows = list(max(permutations(columns), key=lambda r: abs(directions[r, columns]).sum()))
    nearest = np.diag([0.0, 0.0, 0.0, 1.0])
    nearest[rows, columns] = np.sign(directions[rows, columns])
    return nearest
